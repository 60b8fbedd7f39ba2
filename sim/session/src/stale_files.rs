//! The files that a run has written under names of its own choosing, so that the next run can remove them.
//!
//! A name alone does not show that a file is ours: the user may have a `job.2.ttrec`, and TT-Metalium names its NoC
//! traces as we do. So a hidden list beside the files has the size and time of each, and only a file that still has
//! both is removed.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use ttsim_traces::whole_file;

const LIST: &str = ".ttsim-files";
const VERSION: u32 = 1;

/// What changes when a file is written to or replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    bytes: u64,
    /// Seconds and nanoseconds.
    modified: [i64; 2],
}

impl Stamp {
    pub(crate) fn of(path: &Path) -> Option<Self> {
        let status = path.metadata().ok().filter(fs::Metadata::is_file)?;
        Some(Self { bytes: status.len(), modified: [status.mtime(), status.mtime_nsec()] })
    }
}

#[derive(Serialize, Deserialize)]
struct Contents {
    version: u32,
    files: BTreeMap<String, Stamp>,
}

/// The list of one output's further files.
pub(crate) struct FileList {
    path: PathBuf,
    files: BTreeMap<String, Stamp>,
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

impl FileList {
    /// That of the numbered files of an output.
    pub(crate) fn beside(output: &Path) -> Self {
        let parts = [".".as_ref(), output.file_name().unwrap_or_default(), LIST.as_ref()];
        Self::read(output.with_file_name(OsString::from_iter::<[&std::ffi::OsStr; 3]>(parts)))
    }

    /// That of the files in a folder which is an output.
    pub(crate) fn within(folder: &Path) -> Self {
        Self::read(folder.join(LIST))
    }

    /// A list that cannot be read names no file.
    fn read(path: PathBuf) -> Self {
        let contents = || serde_json::from_slice::<Contents>(&fs::read(&path).ok()?).ok();
        let contents = path.is_file().then(contents).flatten().filter(|contents| contents.version == VERSION);
        Self { files: contents.map(|contents| contents.files).unwrap_or_default(), path }
    }

    /// Whether a file in the list's folder is as a run left it.
    pub(crate) fn has(&self, path: &Path) -> bool {
        self.files.get(&name(path)).is_some_and(|&stamp| !path.is_symlink() && Stamp::of(path) == Some(stamp))
    }

    /// Lists `files` from now on, and removes the others that it has, unless they are `in_use`.
    pub(crate) fn replace(self, files: &[&Path], in_use: impl Fn(&Path) -> bool) -> io::Result<()> {
        let files: BTreeMap<_, _> = files.iter().filter_map(|path| Some((name(path), Stamp::of(path)?))).collect();
        if files == self.files {
            return Ok(());
        }
        for path in self.path.parent().unwrap_or(&self.path).read_dir()?.flatten().map(|entry| entry.path()) {
            if !files.contains_key(&name(&path)) && self.has(&path) && !in_use(&path) {
                fs::remove_file(path)?;
            }
        }
        if files.is_empty() {
            return fs::remove_file(&self.path);
        }
        whole_file::write(&self.path, |file| Ok(serde_json::to_writer(file, &Contents { version: VERSION, files })?))
    }
}
