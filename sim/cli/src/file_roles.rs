//! The files that the options of a simulation name.

use crate::options::Simulation;
use ttsim_traces::FileRoles;

impl Simulation {
    pub fn file_roles(&self) -> FileRoles {
        let (outputs, mut files) = (self.profiling.outputs(), self.what_if.file_roles());
        files.output("--stats", &outputs.stats).output("--stats-csv", &outputs.stats_csv);
        files.output("--profile", &outputs.profile).output("--perfetto", &outputs.perfetto);
        files.output_folder("--noc-trace", &outputs.noc_trace, ttsim_reports::npe::is_file_name);
        files.output("--trace-file", &self.debugging.trace_file).log("--check-log", &self.check_log);
        files
    }
}
