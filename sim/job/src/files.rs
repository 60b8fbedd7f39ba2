//! Bounded reads and all-or-nothing writes.

use crate::error::{Error, Result, ensure};
use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// Reads the file and parses it. Errors of either step name the file.
pub(crate) fn read<T>(path: &Path, limit_mib: u64, parse: impl FnOnce(Vec<u8>) -> Result<T>) -> Result<T> {
    read_bounded(path, limit_mib).and_then(parse).map_err(|error| error.within(path.display()))
}

fn read_bounded(path: &Path, limit_mib: u64) -> Result<Vec<u8>> {
    let limit = limit_mib << 20;
    let file = File::open(path).map_err(Error::new)?;
    // A pipe or device states no length, so the read is bounded too.
    let stated = file.metadata().map_err(Error::new)?.len();
    let mut bytes = Vec::new();
    if stated <= limit {
        bytes.reserve_exact(stated as usize);
        file.take(limit + 1).read_to_end(&mut bytes).map_err(Error::new)?;
    }
    ensure!(stated.max(bytes.len() as u64) <= limit, "the file is larger than the limit of {limit_mib} MiB");
    Ok(bytes)
}

/// Writes a file so that it is either replaced whole or left as it was. Pipes and devices are written in place.
pub fn write_atomically(path: &Path, contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let fill = |file: &File| {
        let mut writer = BufWriter::new(file);
        contents(&mut writer).and_then(|()| writer.flush())
    };
    let written = stage(path).and_then(|staged| match staged {
        Some((draft, target)) => {
            fill(draft.as_file())?;
            draft.persist(target).map(drop).map_err(|failure| failure.error)
        }
        None => fill(&File::options().append(true).open(path)?),
    });
    written.map_err(|error| cannot_write(path, &error))
}

/// Fails if [`write_atomically`] could not create the file, so that a long run does not end in that discovery.
pub fn check_writable(path: &Path) -> Result<()> {
    stage(path).map(drop).map_err(|error| cannot_write(path, &error))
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

fn cannot_write(path: &Path, error: &io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::NotFound => Error::new("its folder does not exist"),
        _ => Error::new(error),
    }
    .within(format_args!("cannot write {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_leaves_the_earlier_file_whole_and_no_draft() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        fs::write(&path, "earlier").unwrap();
        let failed = write_atomically(&path, |file| {
            file.write_all(&[0; 100_000])?;
            Err(io::ErrorKind::StorageFull.into())
        });
        assert!(failed.unwrap_err().to_string().starts_with("cannot write"));
        assert_eq!(fs::read(&path).unwrap(), b"earlier");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
