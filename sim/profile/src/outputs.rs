//! What is wanted of the profiler, and what it has gathered at the end.

use std::io;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use ttsim_reports::top::Top;
use ttsim_reports::{Report, Totals};

/// The outputs that are wanted. The default is none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outputs {
    /// The statistics, as JSON.
    pub stats: Option<PathBuf>,
    /// Whether the statistics and the visualizer's folder tell of each core.
    pub stats_detail: bool,
    /// The launches, as CSV.
    pub stats_csv: Option<PathBuf>,
    /// The launches, as tt-perf-report reads them.
    pub ops_csv: Option<PathBuf>,
    /// A folder for ttnn-visualizer.
    pub visualizer: Option<PathBuf>,
    /// The HTML page.
    pub profile: Option<PathBuf>,
    /// The Perfetto trace.
    pub perfetto: Option<PathBuf>,
    /// A folder for each launch's NoC trace.
    pub noc_trace: Option<PathBuf>,
    /// Tables of this many of the dearest ops, lines and launches.
    pub top: Option<usize>,
    /// The indices of the launches to time. If there are any, the others run in instant mode.
    pub timed: Vec<RangeInclusive<u64>>,
    /// Patterns for the names of regions whose launches are to be timed too.
    pub only: Vec<String>,
}

/// The place of one chip's launches in a run, which may open the device many times and in several processes.
pub struct Numbering {
    /// The number of this opening.
    pub opening: u32,
    /// Gives the index of a launch as it begins.
    pub next_launch: Box<dyn FnMut() -> u64 + Send>,
    /// Tells the index that the next launch would get.
    pub launches: Box<dyn Fn() -> u64 + Send>,
}

/// What the profiler has gathered.
pub struct Profile {
    /// The totals of this opening.
    pub totals: Totals,
    /// Each file that is yet to be written, by the path that was asked for, or the failure that has spoiled it.
    pub reports: Vec<(PathBuf, io::Result<Box<dyn Report>>)>,
    /// The NoC traces, which have been written.
    pub noc_traces: Vec<PathBuf>,
    /// The tables of `--top`.
    pub top: Option<Top>,
    /// What the user must be warned of.
    pub warnings: Vec<String>,
}
