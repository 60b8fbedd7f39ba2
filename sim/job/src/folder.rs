//! The folder in which a guest may use the host's files.
//!
//! A name is followed one component at a time from the open folder, and never through a symbolic link, so that nothing
//! leads out of it, on any kernel and whatever other processes do meanwhile.

use crate::error::{Error, Result};
use rustix::fs::{AtFlags, Mode, OFlags};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use ttsim_chip::{Errno, GuestFiles};

/// Three for each tile, and half of what a process may usually have open.
const MAX_OPEN: usize = 512;
/// A guest's offsets are signed words.
const MAX_FILE_BYTES: u64 = i32::MAX as u64;
const MAX_NAME_BYTES: usize = 1024;

const EIO: Errno = Errno(5);
const EINVAL: Errno = Errno(22);
const EMFILE: Errno = Errno(24);
const EFBIG: Errno = Errno(27);
const ENAMETOOLONG: Errno = Errno(91);
/// Up to this, Linux and the guest's C library use the same numbers.
const LAST_COMMON_ERRNO: i32 = 34;

type Outcome<T> = std::result::Result<T, Errno>;

/// A folder of the host's in which semihosting may open, remove and rename files.
#[derive(Debug)]
pub struct Folder {
    root: OwnedFd,
    /// By handle.
    open: Mutex<Vec<Option<File>>>,
}

fn errno(error: impl Into<io::Error>) -> Errno {
    let common = error.into().raw_os_error().filter(|&number| number <= LAST_COMMON_ERRNO);
    common.map_or(EIO, |number| Errno(number as u32))
}

/// Opens an entry of a folder, unless it is a symbolic link.
fn open_entry(folder: &OwnedFd, name: &[u8], flags: OFlags) -> Outcome<OwnedFd> {
    let flags = flags | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    rustix::fs::openat(folder, name, flags, Mode::from_raw_mode(0o666)).map_err(|error| {
        let is_link = rustix::fs::readlinkat(folder, name, Vec::new()).is_ok();
        if is_link { Errno::FORBIDDEN } else { errno(error) }
    })
}

impl Folder {
    /// Opens an existing folder, for [`Options::files`](crate::Options::files).
    pub fn allow(path: &Path) -> Result<Arc<dyn GuestFiles>> {
        match rustix::fs::open(path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()) {
            Ok(root) => Ok(Arc::new(Self { root, open: Mutex::default() })),
            Err(error) => {
                Err(Error::new(error).within(format_args!("cannot use the directory {} for --files", path.display())))
            }
        }
    }

    /// The folder that holds a name's last component, and that component.
    fn locate<'a>(&self, name: &'a [u8]) -> Outcome<(OwnedFd, &'a [u8])> {
        if name.len() > MAX_NAME_BYTES {
            return Err(ENAMETOOLONG);
        }
        if name.starts_with(b"/") {
            return Err(Errno::FORBIDDEN);
        }
        let mut components = Vec::new();
        for component in name.split(|&byte| byte == b'/') {
            match component {
                b"" | b"." => {}
                b".." => _ = components.pop().ok_or(Errno::FORBIDDEN)?,
                _ => components.push(component),
            }
        }
        let last = components.pop().ok_or(EINVAL)?;
        let enter = |folder: OwnedFd, name: &[u8]| open_entry(&folder, name, OFlags::DIRECTORY);
        Ok((components.into_iter().try_fold(self.root.try_clone().map_err(errno)?, enter)?, last))
    }

    fn table(&self) -> MutexGuard<'_, Vec<Option<File>>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn with<T>(&self, handle: u32, act: impl FnOnce(&mut File) -> io::Result<T>) -> Outcome<T> {
        act(self.table().get_mut(handle as usize).and_then(Option::as_mut).ok_or(Errno::BAD_HANDLE)?).map_err(errno)
    }
}

impl GuestFiles for Folder {
    fn open(&self, name: &[u8], mode: u32) -> Outcome<u32> {
        let (access, effect) = match mode / 4 {
            0 => (OFlags::RDONLY, OFlags::empty()),
            1 => (OFlags::WRONLY, OFlags::CREATE | OFlags::TRUNC),
            2 => (OFlags::WRONLY, OFlags::CREATE | OFlags::APPEND),
            _ => return Err(EINVAL),
        };
        let access = if mode & 2 == 0 { access } else { OFlags::RDWR };
        let mut table = self.table();
        let handle = table.iter().position(Option::is_none).unwrap_or(table.len());
        if handle == MAX_OPEN {
            return Err(EMFILE);
        }
        let (folder, name) = self.locate(name)?;
        // A pipe or a device could keep the host waiting.
        let file = File::from(open_entry(&folder, name, access | effect | OFlags::NONBLOCK | OFlags::NOCTTY)?);
        if !file.metadata().map_err(errno)?.is_file() {
            return Err(EINVAL);
        }
        match table.get_mut(handle) {
            Some(free) => *free = Some(file),
            None => table.push(Some(file)),
        }
        Ok(handle as u32)
    }

    fn close(&self, handle: u32) -> Outcome<()> {
        self.table().get_mut(handle as usize).and_then(Option::take).map(drop).ok_or(Errno::BAD_HANDLE)
    }

    fn read(&self, handle: u32, length: u32) -> Outcome<Vec<u8>> {
        let mut data = Vec::new();
        self.with(handle, |file| file.take(length.into()).read_to_end(&mut data)).map(|_| data)
    }

    fn write(&self, handle: u32, data: &[u8]) -> Outcome<()> {
        let start = self.with(handle, |file| {
            let appends = rustix::fs::fcntl_getfl(&*file)?.contains(OFlags::APPEND);
            file.seek(if appends { SeekFrom::End(0) } else { SeekFrom::Current(0) })
        })?;
        if start + data.len() as u64 > MAX_FILE_BYTES {
            return Err(EFBIG);
        }
        self.with(handle, |file| file.write_all(data))
    }

    fn seek(&self, handle: u32, position: u32) -> Outcome<()> {
        let position = Some(u64::from(position)).filter(|&position| position <= MAX_FILE_BYTES).ok_or(EINVAL)?;
        self.with(handle, |file| file.seek(SeekFrom::Start(position))).map(drop)
    }

    fn length(&self, handle: u32) -> Outcome<u32> {
        let bytes = self.with(handle, |file| file.metadata())?.len();
        if bytes <= MAX_FILE_BYTES { Ok(bytes as u32) } else { Err(EFBIG) }
    }

    fn remove(&self, name: &[u8]) -> Outcome<()> {
        let (folder, name) = self.locate(name)?;
        rustix::fs::unlinkat(folder, name, AtFlags::empty()).map_err(errno)
    }

    fn rename(&self, from: &[u8], to: &[u8]) -> Outcome<()> {
        let ((from_folder, from), (to_folder, to)) = (self.locate(from)?, self.locate(to)?);
        rustix::fs::renameat(from_folder, from, to_folder, to).map_err(errno)
    }
}
