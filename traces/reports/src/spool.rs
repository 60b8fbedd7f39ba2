//! Output that grows during a run, kept on disk until the file that it belongs in is written whole.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

const BUFFER_BYTES: usize = 1 << 16;

/// Bytes in a nameless file, which is made once they outgrow a buffer.
pub struct Spool {
    folder: PathBuf,
    /// The file, and the process that made it.
    file: Option<(File, u32)>,
    file_bytes: u64,
    buffer: Vec<u8>,
}

impl Spool {
    /// An empty spool that uses the folder of `output` if it can, since a temporary folder may be in memory.
    pub fn beside(output: &Path) -> Self {
        let folder = std::path::absolute(output).ok().and_then(|path| Some(path.parent()?.to_owned()));
        let folder = folder.filter(|folder| !folder.starts_with("/dev")).unwrap_or_else(std::env::temp_dir);
        Self { folder, file: None, file_bytes: 0, buffer: Vec::new() }
    }

    /// Whether nothing has been written.
    pub fn is_empty(&self) -> bool {
        self.file_bytes == 0 && self.buffer.is_empty()
    }

    /// Writes all of its bytes to `to`.
    pub fn copy_to(&self, to: &mut dyn Write) -> io::Result<()> {
        self.copy_file_to(to).and_then(|()| to.write_all(&self.buffer))
    }

    fn copy_file_to(&self, to: &mut dyn Write) -> io::Result<()> {
        let Some((file, _)) = &self.file else { return Ok(()) };
        let mut chunk = vec![0; BUFFER_BYTES];
        (0..self.file_bytes).step_by(BUFFER_BYTES).try_for_each(|offset| {
            let chunk = &mut chunk[..(self.file_bytes - offset).min(BUFFER_BYTES as u64) as usize];
            file.read_exact_at(chunk, offset).and_then(|()| to.write_all(chunk))
        })
    }

    /// Moves the buffer's bytes to the file.
    fn spill(&mut self) -> io::Result<()> {
        // The child of a fork goes on in a copy, and leaves its parent's file alone.
        let file = match &self.file {
            Some((file, owner)) if *owner == std::process::id() => file,
            _ => {
                let mut file = tempfile::tempfile_in(&self.folder).or_else(|_| tempfile::tempfile())?;
                self.copy_file_to(&mut file)?;
                &self.file.insert((file, std::process::id())).0
            }
        };
        file.write_all_at(&self.buffer, self.file_bytes)?;
        self.file_bytes += self.buffer.len() as u64;
        self.buffer.clear();
        Ok(())
    }
}

impl Write for Spool {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffer.len() >= BUFFER_BYTES {
            self.spill()?;
        }
        self.buffer.extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spool_gives_back_all_its_bytes_holds_few_and_leaves_no_file() {
        let folder = tempfile::tempdir().unwrap();
        let (mut spool, mut copy) = (Spool::beside(&folder.path().join("out")), Vec::new());
        let bytes: Vec<u8> = (0..300_000_u32).map(|n| (n % 251) as u8).collect();
        bytes.chunks(1001).for_each(|chunk| spool.write_all(chunk).unwrap());
        assert!(spool.buffer.len() < BUFFER_BYTES + 1001);
        spool.copy_to(&mut copy).unwrap();
        assert!(copy == bytes);
        assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);
    }
}
