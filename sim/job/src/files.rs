//! Bounded reads and all-or-nothing writes.

use crate::error::{Error, Result, ensure};
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use ttsim_traces::whole_file;

/// Enough of a file for a parser to say what it is instead.
const HEAD_BYTES: u64 = 64;

/// Reads the file and parses it. Errors of either step name the file. If it does not start with `magic`, the parser
/// gets only its head, and is to refuse it.
pub(crate) fn read<T>(
    path: &Path,
    limit_mib: u64,
    magic: &[u8],
    parse: impl FnOnce(Vec<u8>) -> Result<T>,
) -> Result<T> {
    let bytes = Source::open(path).and_then(|source| source.read_to_end(limit_mib, magic));
    bytes.and_then(parse).map_err(|error| error.within(path.display()))
}

/// A file or pipe of which the first bytes have been read.
pub(crate) struct Source {
    head: Vec<u8>,
    rest: File,
}

impl Source {
    pub fn open(path: &Path) -> Result<Self> {
        let (mut head, rest) = (Vec::new(), File::open(path).map_err(Error::new)?);
        (&rest).take(HEAD_BYTES).read_to_end(&mut head).map_err(Error::new)?;
        Ok(Self { head, rest })
    }

    pub fn head(&self) -> &[u8] {
        &self.head
    }

    /// The length that the file states, which is 0 for a pipe or a device. Refuses one past the limit.
    pub fn stated_bytes(&self, limit_mib: u64) -> Result<u64> {
        let stated = self.rest.metadata().map_err(Error::new)?.len();
        check_length(stated, limit_mib).map(|()| stated)
    }

    /// A reader from the first byte.
    pub fn into_reader(self) -> impl Read {
        io::Cursor::new(self.head).chain(self.rest)
    }

    /// All of it, or only its head if it does not start with `magic`.
    pub fn read_to_end(self, limit_mib: u64, magic: &[u8]) -> Result<Vec<u8>> {
        let (stated, mut bytes) = (self.stated_bytes(limit_mib)?, Vec::new());
        if !self.head.starts_with(magic) {
            return Ok(self.head);
        }
        bytes.try_reserve_exact(stated as usize).map_err(Error::new)?;
        self.into_reader().take((limit_mib << 20) + 1).read_to_end(&mut bytes).map_err(Error::new)?;
        check_length(bytes.len() as u64, limit_mib).map(|()| bytes)
    }
}

fn check_length(bytes: u64, limit_mib: u64) -> Result<()> {
    ensure!(bytes <= limit_mib << 20, "the file is larger than the limit of {limit_mib} MiB");
    Ok(())
}

/// Opens a file that has no limit of size, or that is read twice, and so must not be a pipe or a device.
pub fn open_regular(path: &Path) -> Result<File> {
    ensure!(path.metadata().map_err(Error::new)?.is_file(), "not a regular file");
    File::open(path).map_err(Error::new)
}

/// Writes a file so that it is either replaced whole or left as it was. Pipes and devices are written in place.
pub fn write_atomically(path: &Path, contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    whole_file::write(path, contents).map_err(|error| cannot_write(path, &error))
}

/// Fails if [`write_atomically`] could not create the file, so that a long run does not end in that discovery.
pub fn check_writable(path: &Path) -> Result<()> {
    whole_file::check(path).map_err(|error| cannot_write(path, &error))
}

/// The error for an output that cannot be written.
pub fn cannot_write(path: &Path, error: &io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::NotFound => Error::new("its directory does not exist"),
        _ => Error::new(error),
    }
    .within(format_args!("cannot write {}", path.display()))
}
