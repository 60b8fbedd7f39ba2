//! Output files that are replaced whole or not at all.

use std::fs::{self, File, Permissions};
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
            fill(draft.as_file())?;
            draft.persist(target).map(drop).map_err(|failure| failure.error)
        }
        None => fill(&File::options().append(true).open(path)?),
    }
}

/// Fails if [`write()`] could not create the file, so that a long run does not end in that discovery.
pub fn check(path: &Path) -> io::Result<()> {
    stage(path).map(drop)
}

/// A draft beside the file that it will replace, or nothing if `path` cannot be replaced by renaming.
fn stage(path: &Path) -> io::Result<Option<(NamedTempFile, PathBuf)>> {
    let target = match fs::metadata(path) {
        Ok(existing) if existing.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
        // /dev/stdout may lead to a file that also takes the guest's output.
        Ok(existing) if !existing.is_file() || path.parent() == Some(Path::new("/dev")) => return Ok(None),
        Ok(_) => fs::canonicalize(path)?,
        Err(_) => std::path::absolute(path)?,
    };
    let folder = target.parent().unwrap_or(&target);
    let draft = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder);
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
