//! The files that a run has written, and which of them the next opening of the device goes to.
//!
//! The first opening replaces the file that was asked for. A later one is added to it if the format and the chip
//! allow that and nobody else has touched it. Otherwise it gets the next free number: `job.2.ttrec`, `job.3.ttrec`.

use crate::stale_files::{FileList, Stamp};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use ttsim_reports::Totals;
use ttsim_traces::whole_file;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct OutputFile {
    /// Paths are absolute, and are kept as bytes, since JSON has no others than UTF-8.
    requested: OsString,
    path: OsString,
    /// What an opening must have in common with it to be added; `None` if the format holds only one.
    kind: Option<String>,
    pub(crate) openings: u32,
    /// The totals of those openings, in a format that has any.
    pub(crate) totals: Option<Totals>,
    /// `None` while it is being written.
    stamp: Option<Stamp>,
}

impl OutputFile {
    pub(crate) fn path(&self) -> &Path {
        self.path.as_ref()
    }

    /// Notes that one more opening has been written to it.
    pub(crate) fn finished(self) -> Self {
        Self { openings: self.openings + 1, stamp: Stamp::of(self.path()), ..self }
    }

    /// Notes that an opening is writing to it.
    pub(crate) fn in_progress(self) -> Self {
        Self { stamp: None, ..self }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct OutputFiles {
    files: Vec<OutputFile>,
    /// Each folder of NoC traces, with the names of its files.
    noc_traces: Vec<(OsString, Vec<String>)>,
    /// Whether files that exist may be this run's own, as for a process that has outlived `ttsim exec`.
    pub(crate) keeps_existing: bool,
}

/// Whether a path leads to a pipe or a device, which every opening writes to in turn.
pub(crate) fn is_special(path: &Path) -> bool {
    path.metadata().is_ok_and(|status| !status.is_file()) || whole_file::is_descriptor(path)
}

fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.into())
}

fn numbered(path: &Path, number: u32) -> PathBuf {
    let mut extension = OsString::from(number.to_string());
    extension.extend(path.extension().into_iter().flat_map(|extension| [".".as_ref(), extension]));
    if number == 1 { path.into() } else { path.with_extension(extension) }
}

impl OutputFiles {
    /// The file for an opening's output. Unless it has no openings yet, this one is to be added to it.
    pub(crate) fn choose(&mut self, requested: &Path, kind: Option<&str>) -> OutputFile {
        let requested = absolute(requested);
        // The user's script may move each file away before the next opening.
        self.files.retain(|file| file.stamp.is_none() || file.path().exists());
        let takes_more = |file: &&OutputFile| {
            let is_untouched = file.stamp.is_some() && file.stamp == Stamp::of(file.path());
            file.requested == requested && kind.is_some() && file.kind.as_deref() == kind && is_untouched
        };
        self.files.iter().find(takes_more).cloned().unwrap_or_else(|| {
            let (earlier_run, mut path) = (FileList::beside(&requested), requested.clone());
            let is_replaceable = |path: &Path| !self.keeps_existing && (path == requested || earlier_run.has(path));
            let is_free = |path: &Path| !self.has(path) && (path.symlink_metadata().is_err() || is_replaceable(path));
            if !is_special(&requested) {
                path = (1..).map(|number| numbered(&requested, number)).find(|path| is_free(path)).unwrap_or(path);
            }
            let (requested, path, kind) = (requested.into(), path.into(), kind.map(String::from));
            OutputFile { requested, path, kind, openings: 0, totals: None, stamp: None }
        })
    }

    fn has(&self, path: &Path) -> bool {
        self.files.iter().any(|file| file.path() == path)
    }

    pub(crate) fn insert(&mut self, file: OutputFile) {
        match self.files.iter_mut().find(|known| known.path == file.path) {
            Some(known) => *known = file,
            None => self.files.extend((!is_special(file.path())).then_some(file)),
        }
    }

    pub(crate) fn remove(&mut self, file: &OutputFile) {
        self.files.retain(|known| known.path != file.path);
    }

    pub(crate) fn add_noc_traces(&mut self, folder: &Path, files: &[PathBuf]) {
        let folder = OsString::from(absolute(folder));
        let names = files.iter().filter_map(|path| Some(path.file_name()?.to_str()?.to_owned()));
        match self.noc_traces.iter_mut().find(|(known, _)| *known == folder) {
            Some((_, known)) => known.extend(names),
            None => self.noc_traces.push((folder, names.collect())),
        }
    }

    /// Removes the further files that an earlier run left for the outputs that this one has replaced.
    pub(crate) fn remove_stale(&self) -> io::Result<()> {
        if self.keeps_existing {
            return Ok(());
        }
        for requested in self.files.iter().map(|file| &file.requested).collect::<BTreeSet<_>>() {
            let further = self.files.iter().filter(|file| file.requested == *requested && file.path != *requested);
            let further: Vec<_> = further.map(OutputFile::path).collect();
            FileList::beside(requested.as_ref()).replace(&further, |path| self.has(path))?;
        }
        for (folder, names) in &self.noc_traces {
            let paths: Vec<_> = names.iter().map(|name| Path::new(folder).join(name)).collect();
            let paths: Vec<_> = paths.iter().map(PathBuf::as_path).collect();
            FileList::within(folder.as_ref()).replace(&paths, |path| self.has(path))?;
        }
        Ok(())
    }

    /// Each file or folder, as the user is told of it.
    pub(crate) fn descriptions(&self) -> Vec<String> {
        let here = std::env::current_dir().unwrap_or_default();
        let shown = |path: &Path| match path.strip_prefix(&here).unwrap_or(path) {
            path if path.as_os_str().is_empty() => ".".into(),
            path => path.display().to_string(),
        };
        let files = self.files.iter().filter(|file| file.path().exists()).map(|file| match file.openings {
            0 | 1 => shown(file.path()),
            openings => format!("{} ({openings} device sessions)", shown(file.path())),
        });
        let traces = self.noc_traces.iter().map(|(folder, names)| {
            let plural = if names.len() == 1 { "" } else { "s" };
            format!("{} NoC trace{plural} in {}", names.len(), shown(folder.as_ref()))
        });
        files.chain(traces).collect()
    }
}
