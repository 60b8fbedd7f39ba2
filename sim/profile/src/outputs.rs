//! What is wanted of a run.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use ttsim_traces::{typed, whole_file};

/// A setting or an output that cannot be used. The text names the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    pub(crate) fn writing(path: &Path, error: &io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self(format!("cannot write {}: its folder does not exist", path.display())),
            _ => Self(format!("cannot write {}: {error}", path.display())),
        }
    }
}

fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.into())
}

/// The outputs of a run. The default is none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outputs {
    /// The statistics, as JSON.
    pub stats: Option<PathBuf>,
    /// The launches, as CSV.
    pub stats_csv: Option<PathBuf>,
    /// The HTML page.
    pub profile: Option<PathBuf>,
    /// The Perfetto trace.
    pub perfetto: Option<PathBuf>,
    /// A folder for each launch's NoC trace.
    pub noc_trace: Option<PathBuf>,
    /// A table of this many of the longest launches.
    pub top: Option<usize>,
}

impl Outputs {
    /// The variable for [`Self::stats`].
    pub const STATS: &str = "TTSIM_STATS";
    /// The variable for [`Self::stats_csv`].
    pub const STATS_CSV: &str = "TTSIM_STATS_CSV";
    /// The variable for [`Self::profile`].
    pub const PROFILE: &str = "TTSIM_PROFILE";
    /// The variable for [`Self::perfetto`].
    pub const PERFETTO: &str = "TTSIM_PERFETTO";
    /// The variable for [`Self::noc_trace`].
    pub const NOC_TRACE: &str = "TTSIM_NOC_TRACE";
    /// The variable for [`Self::top`].
    pub const TOP: &str = "TTSIM_TOP";

    /// The outputs that some variables ask for. An empty variable is an unset one.
    pub fn from_variables(variable: impl Fn(&'static str) -> Option<OsString>) -> Result<Self, Error> {
        let value = |name| variable(name).filter(|value| !value.is_empty());
        // A host program may change its directory.
        let path = |name| value(name).map(|path| absolute(path.as_ref()));
        let count = |value: OsString| {
            typed::number(&value.to_string_lossy()).map_err(|why| Error(format!("{} is {value:?}; {why}", Self::TOP)))
        };
        Ok(Self {
            stats: path(Self::STATS),
            stats_csv: path(Self::STATS_CSV),
            profile: path(Self::PROFILE),
            perfetto: path(Self::PERFETTO),
            noc_trace: path(Self::NOC_TRACE),
            top: value(Self::TOP).map(count).transpose()?,
        })
    }

    /// The same as variables that hold in any directory, each `None` if it is to be unset.
    pub fn variables(&self) -> [(&'static str, Option<OsString>); 6] {
        let path = |path: &Option<PathBuf>| path.as_deref().map(|path| absolute(path).into());
        [
            (Self::STATS, path(&self.stats)),
            (Self::STATS_CSV, path(&self.stats_csv)),
            (Self::PROFILE, path(&self.profile)),
            (Self::PERFETTO, path(&self.perfetto)),
            (Self::NOC_TRACE, path(&self.noc_trace)),
            (Self::TOP, self.top.map(|count| count.to_string().into())),
        ]
    }

    /// Makes the folder of NoC traces, and fails if an output could not be written at the end of the run.
    pub fn check(&self) -> Result<(), Error> {
        if let Some(folder) = &self.noc_trace {
            let made = std::fs::create_dir_all(folder).and_then(|()| whole_file::check(&folder.join("noc_trace.json")));
            made.map_err(|error| Error::writing(folder, &error))?;
        }
        let files: Vec<_> =
            [&self.stats, &self.stats_csv, &self.profile, &self.perfetto].into_iter().flatten().collect();
        for (nth, path) in files.iter().enumerate() {
            whole_file::check(path).map_err(|error| Error::writing(path, &error))?;
            if files[..nth].iter().any(|other| absolute(other) == absolute(path)) && !path.starts_with("/dev") {
                return Err(Error(format!("{} is named for two outputs", path.display())));
            }
        }
        Ok(())
    }
}
