//! Output files that are replaced whole or not at all.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// Writes a file so that it is either replaced whole or left as it was. Pipes and devices are written in place.
pub fn write(path: &Path, contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let fill = |file: &File| {
        let mut writer = BufWriter::new(file);
        contents(&mut writer).and_then(|()| writer.flush())
    };
    match stage(path)? {
        Some((draft, target)) => {
            // A network file system may tell only now that it is full.
            fill(draft.as_file()).and_then(|()| draft.as_file().sync_data())?;
            draft.persist(target).map(drop).map_err(|failure| failure.error)
        }
        None => fill(&File::options().append(true).open(path)?),
    }
}

/// Fails if [`write()`] could not create the file, so that a long run does not end in that discovery.
pub fn check(path: &Path) -> io::Result<()> {
    stage(path).map(drop)
}

/// A file that is written as a run goes, so that it can be followed and outlives a killed process.
///
/// An earlier file waits beside it, as `<name>.earlier-<letters>`, until the stream is dropped. If a write fails, the
/// earlier file is put back.
pub struct Stream {
    file: File,
    /// `None` for a pipe or a device, and once it is settled which file stays.
    replacement: Option<Replacement>,
}

struct Replacement {
    target: PathBuf,
    earlier: Option<PathBuf>,
    /// The child of a fork leaves the decision to its parent.
    process: u32,
}

impl Stream {
    /// Begins the file, unless another stream is writing it.
    pub fn create(path: &Path) -> io::Result<Self> {
        let Some((draft, target)) = stage(path)? else {
            return Ok(Self { file: File::options().append(true).open(path)?, replacement: None });
        };
        // Not every file system has locks.
        let is_taken = |file: &File| matches!(file.try_lock(), Err(TryLockError::WouldBlock));
        if is_taken(draft.as_file()) || File::options().write(true).open(&target).is_ok_and(|file| is_taken(&file)) {
            return Err(io::Error::other("another process is writing it"));
        }
        let mut aside = target.clone().into_os_string();
        aside.push(".earlier-");
        aside.push(draft.path().file_name().unwrap_or_default().to_string_lossy().trim_start_matches(".tmp"));
        let earlier = target.exists().then(|| fs::rename(&target, &aside).map(|()| aside.into())).transpose()?;
        let (file, draft) = draft.into_parts();
        let replacement = Replacement { target: target.clone(), earlier, process: std::process::id() };
        let mut stream = Self { file, replacement: Some(replacement) };
        draft.persist(target).map_err(|failure| failure.error).inspect_err(|_| stream.abandon())?;
        Ok(stream)
    }

    /// Makes sure that the disk has taken all that was written.
    pub fn sync(&mut self) -> io::Result<()> {
        if self.replacement.is_some() { self.file.sync_data().inspect_err(|_| self.abandon()) } else { Ok(()) }
    }

    /// Leaves things as they were before the stream began.
    pub fn abandon(&mut self) {
        if let Some(Replacement { target, earlier, .. }) = self.settle() {
            // There is worse to report than a failure of this.
            let _ = earlier.map_or_else(|| fs::remove_file(&target), |earlier| fs::rename(earlier, &target));
        }
    }

    fn settle(&mut self) -> Option<Replacement> {
        self.replacement.take().filter(|replacement| replacement.process == std::process::id())
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write_all(bytes).map(|()| bytes.len()).inspect_err(|_| self.abandon())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if let Some(earlier) = self.settle().and_then(|replacement| replacement.earlier) {
            let _ = fs::remove_file(earlier);
        }
    }
}

/// A draft beside the file that it will replace, or nothing if `path` cannot be replaced by renaming.
fn stage(path: &Path) -> io::Result<Option<(NamedTempFile, PathBuf)>> {
    let (target, permissions) = match fs::metadata(path) {
        Ok(existing) if existing.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
        // /dev/stdout may lead to a file that also takes the guest's output.
        Ok(existing) if !existing.is_file() || path.parent() == Some(Path::new("/dev")) => return Ok(None),
        Ok(existing) => (fs::canonicalize(path)?, existing.permissions()),
        Err(_) => (std::path::absolute(path)?, Permissions::from_mode(0o666)),
    };
    let folder = target.parent().unwrap_or(&target);
    let draft = tempfile::Builder::new().permissions(permissions).tempfile_in(folder);
    // The error's own text would name the draft, which the user never asked for.
    Ok(Some((draft.map_err(|error| error.kind())?, target)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_leaves_the_earlier_file_whole_and_no_draft() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        fs::write(&path, "earlier").unwrap();
        let failed = write(&path, |file| {
            file.write_all(&[0; 100_000])?;
            Err(io::ErrorKind::StorageFull.into())
        });
        assert_eq!(failed.unwrap_err().kind(), io::ErrorKind::StorageFull);
        assert_eq!(fs::read(&path).unwrap(), b"earlier");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
