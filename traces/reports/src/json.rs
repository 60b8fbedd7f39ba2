//! The file of `--stats`.

use crate::report::Report;
use crate::spool::Spool;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::io::{self, BufRead, Read, Write};
use std::path::Path;
use ttsim_traces::{LaunchStats, Stats, Summary, Totals};

/// The file of `--stats` as it grows: the totals, then a line for each launch.
pub struct StatsFile(Spool);

impl StatsFile {
    /// A file with no launches, to be written at `path`.
    pub fn new(path: &Path) -> Self {
        Self(Spool::beside(path))
    }

    /// Adds a launch.
    pub fn add(&mut self, launch: &LaunchStats) -> io::Result<()> {
        let separator = if self.0.is_empty() { "\n    " } else { ",\n    " };
        self.0.write_all(separator.as_bytes())?;
        Ok(serde_json::to_writer(&mut self.0, launch)?)
    }
}

impl Report for StatsFile {
    fn write(&mut self, totals: &Totals, earlier: Option<&mut dyn BufRead>, to: &mut dyn Write) -> io::Result<()> {
        let totals = serde_json::to_string_pretty(&totals.keys())?;
        write!(to, "{},\n  \"launches\": [", totals.trim_end_matches('}').trim_end())?;
        let mut separator = "";
        for line in earlier.into_iter().flat_map(BufRead::lines) {
            // Only the line of a launch starts with a brace at this depth.
            if let Some(launch) = line?.strip_prefix("    {") {
                write!(to, "{separator}\n    {{{}", launch.trim_end_matches(','))?;
                separator = ",";
            }
        }
        to.write_all(if self.0.is_empty() { b"" } else { separator.as_bytes() })?;
        self.0.copy_to(to)?;
        to.write_all(b"\n  ]\n}\n")
    }
}

/// The totals of a file of `--stats`, and of each of its launches.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct SavedRun {
    version: u32,
    /// The chip.
    pub arch: String,
    /// The constants that differ from the real chip's.
    #[serde(default)]
    pub overrides: BTreeMap<String, u32>,
    /// Simulated cycles, unless any of the run was at the instant speed.
    #[serde(deserialize_with = "Option::deserialize")]
    pub cycles: Option<u64>,
    /// The launches, in the order in which they began.
    pub launches: Vec<Summary>,
}

impl SavedRun {
    /// Reads such a file, of any size, in the memory that the summaries take.
    pub fn read(from: impl Read) -> io::Result<Self> {
        let mut run: Self = serde_json::from_reader(io::BufReader::new(from)).map_err(|error| match error.is_io() {
            true => error.into(),
            false => io::Error::other(format!("not a file that --stats has written: {error}")),
        })?;
        let (found, latest) = (run.version, Stats::VERSION_WITH_NULLS);
        if !(1..=latest).contains(&found) {
            let why = format!("its statistics have version {found}; this release reads versions 1 to {latest}");
            return Err(io::Error::other(why));
        }
        run.launches.sort_by_key(|launch| launch.index);
        Ok(run)
    }
}
