//! Output files that are replaced whole or not at all.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// Writes a file so that it is either replaced whole or left as it was. Pipes and devices are written in place, and a
/// read-only file is refused.
pub fn write(path: &Path, contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    refuse_read_only(path).and_then(|()| refresh(path, contents))
}

/// [`write()`] for a file that only sums up others, which stay. Root may then replace it though it is read-only.
pub fn refresh(path: &Path, contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let fill = |file: &File| {
        let mut writer = BufWriter::new(file);
        contents(&mut writer).and_then(|()| writer.flush())
    };
    match temporary_for(path)? {
        Some((temporary, target)) => {
            // A network file system may tell only now that it is full.
            fill(temporary.as_file()).and_then(|()| temporary.as_file().sync_data())?;
            temporary.persist(target).map(drop).map_err(|failure| failure.error)
        }
        None => fill(&File::options().append(true).open(path)?),
    }
}

/// Fails if [`write()`] could not create the file, so that a long run does not end in that discovery.
pub fn check(path: &Path) -> io::Result<()> {
    refuse_read_only(path).and_then(|()| check_refresh(path))
}

/// The same for [`refresh`].
pub fn check_refresh(path: &Path) -> io::Result<()> {
    temporary_for(path).map(drop)
}

/// A file that is written as a run goes, so that it can be followed and outlives a killed process.
///
/// An earlier file waits beside it, as `<name>.earlier-<letters>`, until the stream is dropped. If a write fails, the
/// earlier file is put back.
pub struct Stream {
    file: File,
    /// `None` for a pipe or a device, and once it is decided which file stays.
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
        refuse_read_only(path)?;
        let Some((temporary, target)) = temporary_for(path)? else {
            return Ok(Self { file: File::options().append(true).open(path)?, replacement: None });
        };
        // Not every file system has locks.
        let is_taken = |file: &File| matches!(file.try_lock(), Err(TryLockError::WouldBlock));
        if is_taken(temporary.as_file()) || File::options().write(true).open(&target).is_ok_and(|file| is_taken(&file))
        {
            return Err(io::Error::other("another process is writing it"));
        }
        let mut backup = target.clone().into_os_string();
        backup.push(".earlier-");
        backup.push(temporary.path().file_name().unwrap_or_default().to_string_lossy().trim_start_matches(".tmp"));
        let earlier = target.exists().then(|| fs::rename(&target, &backup).map(|()| backup.into())).transpose()?;
        let (file, temporary) = temporary.into_parts();
        let replacement = Replacement { target: target.clone(), earlier, process: std::process::id() };
        let mut stream = Self { file, replacement: Some(replacement) };
        temporary.persist(target).map_err(|failure| failure.error).inspect_err(|_| stream.abandon())?;
        Ok(stream)
    }

    /// Makes sure that the disk has taken all that was written.
    pub fn sync(&mut self) -> io::Result<()> {
        if self.replacement.is_some() { self.file.sync_data().inspect_err(|_| self.abandon()) } else { Ok(()) }
    }

    /// Leaves things as they were before the stream began.
    pub fn abandon(&mut self) {
        if let Some(Replacement { target, earlier, .. }) = self.take_replacement() {
            // There is worse to report than a failure of this.
            let _ = earlier.map_or_else(|| fs::remove_file(&target), |earlier| fs::rename(earlier, &target));
        }
    }

    fn take_replacement(&mut self) -> Option<Replacement> {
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
        if let Some(earlier) = self.take_replacement().and_then(|replacement| replacement.earlier) {
            let _ = fs::remove_file(earlier);
        }
    }
}

/// Whether the path names a file that the process has open already, as `/dev/stdout` and `/dev/fd/63` do.
pub fn is_descriptor(path: &Path) -> bool {
    let folder = path.parent().unwrap_or(path);
    ["/dev", "/dev/fd"].map(Path::new).contains(&folder) || folder.starts_with("/proc") && folder.ends_with("fd")
}

/// Whether it is a file that nobody may write. The system would let root replace it all the same.
pub(crate) fn is_read_only(path: &Path) -> bool {
    path.metadata().is_ok_and(|status| status.is_file() && status.permissions().readonly())
}

/// Like [`fs::canonicalize`], for a file whose name, folders or link's target need not exist yet.
pub(crate) fn resolve(path: &Path) -> io::Result<PathBuf> {
    match fs::canonicalize(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let path = std::path::absolute(path)?;
            let folder = resolve(path.parent().ok_or(error)?)?;
            match (fs::read_link(&path), path.file_name()) {
                (Ok(target), _) => resolve(&folder.join(target)),
                (_, Some(name)) => Ok(folder.join(name)),
                // The path ends in `..`.
                (_, None) => Ok(folder.parent().unwrap_or(&folder).into()),
            }
        }
        resolved => resolved,
    }
}

fn refuse_read_only(path: &Path) -> io::Result<()> {
    match is_read_only(path) && !is_descriptor(path) {
        true => Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is read-only")),
        false => Ok(()),
    }
}

/// A temporary file beside the file that it will replace, or nothing if `path` cannot be replaced by renaming.
fn temporary_for(path: &Path) -> io::Result<Option<(NamedTempFile, PathBuf)>> {
    let permissions = match fs::metadata(path) {
        Ok(existing) if existing.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
        // /dev/stdout may lead to a file that also takes the guest's output.
        Ok(existing) if !existing.is_file() || is_descriptor(path) => return Ok(None),
        // A rename needs no right to the file, so this asks for one.
        Ok(existing) => File::options().write(true).open(path).map(|_| existing.permissions())?,
        Err(_) if path.as_os_str().as_encoded_bytes().ends_with(b"/") => return Err(io::ErrorKind::IsADirectory.into()),
        Err(_) => Permissions::from_mode(0o666),
    };
    let target = resolve(path)?;
    let folder = target.parent().unwrap_or(&target);
    let temporary = tempfile::Builder::new().permissions(permissions).tempfile_in(folder);
    // The error's own text would name the temporary file, which the user never asked for.
    Ok(Some((temporary.map_err(|error| error.kind())?, target)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_leaves_the_earlier_file_whole_and_no_temporary_file() {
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
