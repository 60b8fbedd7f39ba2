//! The options of the statistics, the profile and the traces.

use std::path::PathBuf;
use ttsim_profile::Outputs;
use ttsim_traces::typed;

#[derive(clap::Args)]
#[command(next_help_heading = "Profiling")]
pub struct Profiling {
    /// Write the statistics of the run and of each launch to this file, as JSON
    #[arg(long, env = Outputs::STATS, value_name = "FILE")]
    stats: Option<PathBuf>,
    /// Write a row for each launch to this file, as CSV
    #[arg(long, env = Outputs::STATS_CSV, value_name = "FILE")]
    stats_csv: Option<PathBuf>,
    /// At the end, show this many of the longest launches and what limits each
    #[arg(long, env = Outputs::TOP, value_name = "N", value_parser = typed::number::<usize>)]
    top: Option<usize>,
    /// Write a profile to this file, as one HTML page
    #[arg(long, env = Outputs::PROFILE, value_name = "FILE")]
    profile: Option<PathBuf>,
    /// Write a Perfetto trace to this file
    #[arg(long, env = Outputs::PERFETTO, value_name = "FILE")]
    perfetto: Option<PathBuf>,
    /// Write each launch's NoC commands to a file in this folder, as tt-npe reads them
    #[arg(long, env = Outputs::NOC_TRACE, value_name = "FOLDER")]
    noc_trace: Option<PathBuf>,
}

impl Profiling {
    pub fn outputs(&self) -> Outputs {
        Outputs {
            stats: self.stats.clone(),
            stats_csv: self.stats_csv.clone(),
            profile: self.profile.clone(),
            perfetto: self.perfetto.clone(),
            noc_trace: self.noc_trace.clone(),
            top: self.top,
        }
    }
}
