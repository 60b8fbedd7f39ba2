//! The temporary folder through which the processes of one run work together.
//!
//! Each process holds a shared lock on it for as long as it takes part. A folder that nobody holds is left over from
//! a finished run, and the next run removes it, so a process that is killed leaves nothing for long.

use memmap2::MmapRaw;
use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;

/// The variable in which `ttsim exec` names its folder.
pub(crate) const VARIABLE: &str = "TTSIM_RUN";
/// The file that is held, and that has the counters.
const COUNTERS: &str = "counters";
const STATE: &str = "state.json";
const LOCK: &str = "lock";
/// Each session holds a shared lock on it until it has written its outputs.
const SESSIONS: &str = "sessions";
/// What `ttsim exec` is to copy to its stderr. It exists only while that command waits.
const MESSAGES: &str = "messages";

pub(crate) type Counters = [AtomicU64; 6];

pub(crate) struct RunFolder {
    pub(crate) path: PathBuf,
    counters: MmapRaw,
    pub(crate) held: File,
}

/// Locks a folder against other processes, until the result is dropped.
fn lock(folder: &Path) -> io::Result<File> {
    let file = File::options().append(true).create(true).open(folder.join(LOCK))?;
    file.lock().map(|()| file)
}

/// The folder of all of this user's runs.
pub(crate) fn root() -> PathBuf {
    let root = std::env::temp_dir().join(format!("ttsim-{}", rustix::process::geteuid().as_raw()));
    std::path::absolute(&root).unwrap_or(root)
}

/// Removes the folders of finished runs, and returns the lock that keeps others from doing so.
pub(crate) fn remove_finished() -> io::Result<File> {
    let root = root();
    DirBuilder::new().recursive(true).mode(0o700).create(&root)?;
    let status = root.symlink_metadata()?;
    if !status.is_dir() || status.uid() != rustix::process::geteuid().as_raw() {
        return Err(io::Error::other("the directory belongs to another user"));
    }
    let lock = lock(&root)?;
    for folder in root.read_dir()?.flatten().map(|entry| entry.path()).filter(|path| path.is_dir()) {
        let counters = File::options().write(true).open(folder.join(COUNTERS));
        if counters.as_ref().map_or(true, |file| file.try_lock().is_ok()) {
            // The next run tries again.
            let _ = fs::remove_dir_all(folder);
        }
    }
    Ok(lock)
}

/// The folder of the `ttsim exec` that this process descends from.
pub(crate) fn inherited() -> Option<PathBuf> {
    std::env::var_os(VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from)
}

pub(crate) fn messages(folder: &Path) -> PathBuf {
    folder.join(MESSAGES)
}

pub(crate) fn sessions(folder: &Path) -> io::Result<File> {
    File::options().read(true).append(true).create(true).open(folder.join(SESSIONS))
}

/// A file that exists if the stderr of `ttsim exec` is the file that `status` describes.
pub(crate) fn stderr_marker(folder: &Path, status: &fs::Metadata) -> PathBuf {
    folder.join(format!("stderr-{}-{}", status.dev(), status.ino()))
}

impl RunFolder {
    /// Joins the run of this name if it is going on, and otherwise begins it. With no name, it begins one.
    pub(crate) fn open(name: Option<OsString>) -> io::Result<Self> {
        let _lock = remove_finished()?;
        let path = match name {
            Some(name) => root().join(name),
            None => tempfile::Builder::new().prefix("exec-").tempdir_in(root())?.keep(),
        };
        if !path.join(COUNTERS).exists() {
            fs::create_dir_all(&path)?;
            File::create(path.join(COUNTERS))?.write_all(&[0; size_of::<Counters>()])?;
        }
        Self::join(path)
    }

    /// Joins a run that is going on.
    pub(crate) fn join(path: PathBuf) -> io::Result<Self> {
        let held = File::options().read(true).write(true).open(path.join(COUNTERS))?;
        held.lock_shared()?;
        let status = held.metadata()?;
        if status.nlink() == 0 || status.len() != size_of::<Counters>() as u64 {
            return Err(io::ErrorKind::NotFound.into());
        }
        Ok(Self { path, counters: MmapRaw::map_raw(&held)?, held })
    }

    pub(crate) fn counters(&self) -> &Counters {
        // SAFETY: the mapping starts on a page, has this size and lives as long as `self`. Every process that maps
        // the file uses it through this type alone.
        unsafe { &*self.counters.as_ptr().cast() }
    }

    /// Gives the stored state, which is empty at first, to `change`, and stores what that returns.
    pub(crate) fn update(&self, change: impl FnOnce(&[u8]) -> io::Result<Vec<u8>>) -> io::Result<()> {
        let (_lock, path) = (lock(&self.path)?, self.path.join(STATE));
        let before = if path.exists() { fs::read(&path)? } else { Vec::new() };
        let (after, draft) = (change(&before)?, path.with_extension("new"));
        if after == before { Ok(()) } else { fs::write(&draft, after).and_then(|()| fs::rename(draft, path)) }
    }
}
