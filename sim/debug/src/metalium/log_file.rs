//! One of the logs of TT-Metalium's inspector.
//!
//! It is in `generated/inspector`, which each process clears when it starts. So it is reached through this
//! process's own descriptor, and processes that share a folder do not read each other's.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use yaml_rust2::{Yaml, YamlLoader};

/// How often the descriptors are searched while the log is not among them. Starting a device takes longer.
const SEARCH_PERIOD: Duration = Duration::from_millis(10);
/// What starts an entry's last line.
const LAST_LINE: &str = "\n    timestamp_ns:";

pub(super) struct LogFile {
    name: &'static str,
    /// The kinds of entry that are wanted.
    kinds: &'static [&'static str],
    /// Whether the file is to leave the user's folder.
    is_private: bool,
    /// The host's descriptor, and the same file for reading.
    open: Option<(PathBuf, File)>,
    pub(super) searched: Option<Instant>,
    /// What has been read of an entry that is not whole yet.
    rest: Vec<u8>,
}

impl LogFile {
    pub(super) fn new(name: &'static str, kinds: &'static [&'static str], is_private: bool) -> Self {
        Self { name, kinds, is_private, open: None, searched: None, rest: Vec::new() }
    }

    pub(super) fn is_open(&self) -> bool {
        self.open.is_some()
    }

    /// The entries since the last call, each with its kind.
    pub(super) fn take(&mut self) -> Vec<(&'static str, Yaml)> {
        let mut entries = self.read();
        // The host starts the log anew when it starts the device with other settings.
        if !self.is_hosts() && self.searched.is_none_or(|at| at.elapsed() >= SEARCH_PERIOD) {
            (self.open, self.searched, self.rest) = (self.search(), Some(Instant::now()), Vec::new());
            entries.extend(self.read());
        }
        entries
    }

    /// Whether the open file is the one that the host writes.
    fn is_hosts(&self) -> bool {
        let identity = |status: fs::Metadata| (status.dev(), status.ino());
        self.open.as_ref().is_some_and(|(descriptor, file)| {
            fs::metadata(descriptor).is_ok_and(|host| file.metadata().is_ok_and(|own| identity(own) == identity(host)))
        })
    }

    fn search(&self) -> Option<(PathBuf, File)> {
        let ending = format!("/inspector/{}", self.name);
        let (descriptor, path) = fs::read_dir("/proc/self/fd").ok()?.flatten().find_map(|entry| {
            let path = fs::read_link(entry.path()).ok()?;
            let is_it = path.to_string_lossy().trim_end_matches(" (deleted)").ends_with(&ending);
            // A link has the permissions that its file was opened with, so this passes over readers.
            (is_it && entry.metadata().ok()?.mode() & 0o200 != 0).then(|| (entry.path(), path))
        })?;
        let file = File::open(&descriptor).ok()?;
        // An op takes a kilobyte. This leaves the empty file that the folder would have without the simulator.
        if self.is_private && fs::remove_file(&path).is_ok() {
            let _ = File::create_new(&path);
        }
        Some((descriptor, file))
    }

    /// The log is a list in YAML. Each entry is parsed alone, so that one of an unknown kind does no harm.
    fn read(&mut self) -> Vec<(&'static str, Yaml)> {
        // An unreadable log is an empty one.
        if self.open.as_mut().is_none_or(|(_, file)| file.read_to_end(&mut self.rest).unwrap_or(0) == 0) {
            return Vec::new();
        }
        let text = String::from_utf8_lossy(&self.rest).into_owned();
        let lines = &text[..text.rfind('\n').map_or(0, |end| end + 1)];
        let end_of_line = |start: usize| Some(start + 1 + lines[start + 1..].find('\n')? + 1);
        let (whole, rest) = text.split_at(lines.rfind(LAST_LINE).and_then(end_of_line).unwrap_or(0));
        self.rest = rest.into();
        let parse = |entry: &str| {
            let (kind, body) = entry.split_once(":\n")?;
            Some((*self.kinds.iter().find(|&&wanted| wanted == kind)?, YamlLoader::load_from_str(body).ok()?.pop()?))
        };
        whole.trim_start_matches("- ").split("\n- ").filter_map(parse).collect()
    }
}
