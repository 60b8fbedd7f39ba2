//! The file of `--stats`.

use crate::breakdown::Region;
use crate::launch::{ChannelStats, LaunchStats, Summary};
use crate::mesh::Merger;
use crate::op::{Op, Tensor};
use crate::report::Report;
use crate::spool::Spool;
use crate::totals::Totals;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufRead, Read, Write};
use std::path::Path;

/// Leaves a launch under 5 KB, with its share of the totals and of the regions.
const BRIEF_BYTES: usize = 4500;
/// The line that follows the regions' in a file.
const LAUNCHES: &str = "  \"launches\": [";

/// The file of `--stats` as it grows: the totals, then a line for each region, and one for each launch.
pub struct StatsFile {
    clock_mhz: u32,
    has_detail: bool,
    launches: Spool,
    regions: Vec<Region>,
}

impl StatsFile {
    /// A file with no launches, to be written at `path`. If it `has_detail`, each launch lists its tiles and links.
    pub fn new(path: &Path, clock_mhz: u32, has_detail: bool) -> Self {
        Self { clock_mhz, has_detail, launches: Spool::beside(path), regions: Vec::new() }
    }

    /// Adds a launch.
    pub fn add(&mut self, launch: &LaunchStats) -> io::Result<()> {
        let separator = if self.launches.is_empty() { "\n    " } else { ",\n    " };
        self.launches.write_all(separator.as_bytes())?;
        match self.has_detail {
            true => Ok(serde_json::to_writer(&mut self.launches, launch)?),
            false => self.launches.write_all(&brief(launch)?),
        }
    }

    /// Sets the regions of this opening.
    pub fn set_regions(&mut self, regions: Vec<Region>) {
        self.regions = regions;
    }
}

/// A launch without its tiles and links.
#[derive(Serialize)]
struct Brief<'a> {
    #[serde(flatten)]
    summary: Summary,
    dram: &'a [ChannelStats],
    /// The lists of its op that have lost entries.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    shortened: BTreeSet<&'static str>,
}

/// Drops some of what tells least of an op, and names the list that had it.
fn shorten(op: &mut Op) -> Option<&'static str> {
    let halve = |name, tensors: &mut Vec<Tensor>| {
        tensors.truncate(tensors.len().div_ceil(2));
        Some(name)
    };
    if op.callers.len() > 1 {
        op.callers.truncate(op.callers.len() / 2);
        Some("callers")
    } else if let Some((name, _)) = op.attributes.iter().max_by_key(|(name, value)| name.len() + value.len()) {
        op.attributes.remove(&name.clone());
        Some("attributes")
    } else if op.outputs.len() > 1 {
        halve("outputs", &mut op.outputs)
    } else if op.inputs.len() > 1 {
        halve("inputs", &mut op.inputs)
    } else {
        None
    }
}

/// A launch's line without the detail, in at most [`BRIEF_BYTES`] unless its names alone take more.
fn brief(launch: &LaunchStats) -> io::Result<Vec<u8>> {
    let mut brief = Brief { summary: launch.summary.clone(), dram: &launch.dram, shortened: BTreeSet::new() };
    loop {
        let line = serde_json::to_vec(&brief)?;
        match brief.summary.op.as_mut().filter(|_| line.len() > BRIEF_BYTES).and_then(shorten) {
            Some(list) => _ = brief.shortened.insert(list),
            None => return Ok(line),
        }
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
        write!(
            to,
            "{},\n  \"clock_mhz\": {},\n  \"regions\": [",
            totals.trim_end_matches('}').trim_end(),
            self.clock_mhz
        )?;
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
    /// Its clock. Versions 1 and 2 do not state it.
    pub clock_mhz: Option<u32>,
    /// The constants that differ from the real chip's.
    #[serde(default)]
    pub overrides: BTreeMap<String, u32>,
    /// The number of chips, if there are several.
    pub chips: Option<u32>,
    /// What `--link` has changed.
    #[serde(default)]
    pub link_changes: Vec<String>,
    /// Simulated cycles, unless any of the run was in instant mode.
    #[serde(deserialize_with = "Option::deserialize")]
    pub cycles: Option<u64>,
    /// The passes through regions. Versions 1 and 2 have none.
    #[serde(default)]
    pub regions: Vec<Region>,
    /// The launches, in the order in which they began. One that ran on several chips is here once.
    pub launches: Vec<Summary>,
}

impl SavedRun {
    /// Reads such a file, of any size, in the memory that the summaries take.
    pub fn read(from: impl Read) -> io::Result<Self> {
        let mut run: Self = serde_json::from_reader(io::BufReader::new(from)).map_err(|error| match error.is_io() {
            true => error.into(),
            false => io::Error::other(format!("not a statistics file written by --stats: {error}")),
        })?;
        let (found, latest) = (run.version, Totals::VERSION);
        if !(1..=latest).contains(&found) {
            let why = format!("the statistics file has version {found}; this release reads versions 1 to {latest}");
            return Err(io::Error::other(why));
        }
        if run.chips.is_some() {
            let (mut merger, launches) = (Merger::default(), run.launches.chunk_by(|a, b| a.index == b.index));
            run.launches = launches.map(|parts| merger.merge(&Vec::from_iter(parts))).collect();
        }
        run.launches.sort_by_key(|launch| launch.index);
        Ok(run)
    }
}
