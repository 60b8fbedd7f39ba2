//! The file of `--stats`.

use crate::breakdown::Region;
use crate::launch::{LaunchStats, Summary};
use crate::report::Report;
use crate::spool::Spool;
use crate::totals::Totals;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::io::{self, BufRead, Read, Write};
use std::path::Path;

/// The line that follows the regions' in a file.
const LAUNCHES: &str = "  \"launches\": [";

/// The file of `--stats` as it grows: the totals, then a line for each region, and one for each launch.
pub struct StatsFile {
    launches: Spool,
    regions: Vec<Region>,
}

impl StatsFile {
    /// A file with no launches, to be written at `path`.
    pub fn new(path: &Path) -> Self {
        Self { launches: Spool::beside(path), regions: Vec::new() }
    }

    /// Adds a launch.
    pub fn add(&mut self, launch: &LaunchStats) -> io::Result<()> {
        let separator = if self.launches.is_empty() { "\n    " } else { ",\n    " };
        self.launches.write_all(separator.as_bytes())?;
        Ok(serde_json::to_writer(&mut self.launches, launch)?)
    }

    /// Sets the regions of this opening.
    pub fn set_regions(&mut self, regions: Vec<Region>) {
        self.regions = regions;
    }
}

/// Copies the elements of a list from the lines of an earlier file. Tells whether there were any.
fn copy_elements(lines: impl Iterator<Item = io::Result<String>>, to: &mut dyn Write) -> io::Result<bool> {
    let mut separator = "";
    for line in lines {
        // Only the line of an element starts with a brace at this depth.
        if let Some(element) = line?.strip_prefix("    {") {
            write!(to, "{separator}\n    {{{}", element.trim_end_matches(','))?;
            separator = ",";
        }
    }
    Ok(!separator.is_empty())
}

impl Report for StatsFile {
    fn write(&mut self, totals: &Totals, earlier: Option<&mut dyn BufRead>, to: &mut dyn Write) -> io::Result<()> {
        let totals = serde_json::to_string_pretty(&totals.keys())?;
        let mut earlier = earlier.into_iter().flat_map(BufRead::lines);
        write!(to, "{},\n  \"regions\": [", totals.trim_end_matches('}').trim_end())?;
        let regions = earlier.by_ref().take_while(|line| !line.as_ref().is_ok_and(|line| line == LAUNCHES));
        let own = self.regions.iter().map(|region| Ok(format!("    {}", serde_json::to_string(region)?)));
        copy_elements(regions.chain(own), to)?;
        write!(to, "\n  ],\n{LAUNCHES}")?;
        if copy_elements(earlier, to)? && !self.launches.is_empty() {
            to.write_all(b",")?;
        }
        self.launches.copy_to(to)?;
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
    /// The passes through regions. Versions 1 and 2 have none.
    #[serde(default)]
    pub regions: Vec<Region>,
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
        let (found, latest) = (run.version, Totals::VERSION);
        if !(1..=latest).contains(&found) {
            let why = format!("its statistics have version {found}; this release reads versions 1 to {latest}");
            return Err(io::Error::other(why));
        }
        run.launches.sort_by_key(|launch| launch.index);
        Ok(run)
    }
}
