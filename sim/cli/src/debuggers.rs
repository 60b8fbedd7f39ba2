//! The options of the GDB server and the instruction trace.

use crate::options::anchored;
use std::ffi::OsString;
use std::path::PathBuf;
use ttsim_gdb::Settings;
use ttsim_job::{ChipSpec, Error};
use ttsim_traces::typed;

#[derive(clap::Args)]
#[command(next_help_heading = "Debuggers")]
pub struct Debugging {
    /// Wait for GDB on this port of 127.0.0.1 before the first instruction; 0 picks a free one
    #[arg(long, env = Settings::GDB, value_name = "PORT")]
    gdb: Option<OsString>,
    /// The tiles whose cores GDB sees, as in 3,2 or 0-3,0-1 [default: all]
    #[arg(long, env = Settings::GDB_TILES, value_name = "RANGE")]
    gdb_tiles: Option<OsString>,
    /// Log each instruction to stderr; the other --trace options imply this one
    #[arg(long, env = Settings::TRACE, value_parser = typed::switch)]
    trace: bool,
    /// Write the log to this file instead
    #[arg(long, env = Settings::TRACE_FILE, value_name = "FILE")]
    pub trace_file: Option<PathBuf>,
    /// Log only these tiles, as in 3,2 or 0-3,0-1
    #[arg(long, env = Settings::TRACE_TILES, value_name = "RANGE")]
    trace_tiles: Option<OsString>,
    /// Log only these cores, as in brisc,trisc1
    #[arg(long, env = Settings::TRACE_CORES, value_name = "CORES")]
    trace_cores: Option<OsString>,
    /// Log only these cycles, as in 1000-2000 or 1000-
    #[arg(long, env = Settings::TRACE_CYCLES, value_name = "RANGE")]
    trace_cycles: Option<OsString>,
}

impl Debugging {
    pub fn has_gdb(&self) -> bool {
        self.gdb.is_some()
    }

    /// The options as variables, each `None` if it is to be unset.
    pub fn variables(&self) -> Result<[(&'static str, Option<OsString>); 7], Error> {
        Ok([
            (Settings::GDB, self.gdb.clone()),
            (Settings::GDB_TILES, self.gdb_tiles.clone()),
            (Settings::TRACE, self.trace.then(|| "1".into())),
            (Settings::TRACE_FILE, anchored(&self.trace_file)?),
            (Settings::TRACE_TILES, self.trace_tiles.clone()),
            (Settings::TRACE_CORES, self.trace_cores.clone()),
            (Settings::TRACE_CYCLES, self.trace_cycles.clone()),
        ])
    }

    pub fn settings(&self, spec: &ChipSpec) -> Result<Settings, Error> {
        let variables = self.variables()?;
        Settings::parse(spec, |name| variables.iter().find(|variable| variable.0 == name)?.1.clone())
    }
}
