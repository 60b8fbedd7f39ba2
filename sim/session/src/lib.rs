//! A machine's tools, reports and exit status, behind the command and the C library.
//!
//! A [`Config`] says what is wanted, from flags or from variables. A [`Session`] attaches those tools to one machine,
//! passes on what they find, and turns the machine's [`End`] into reports, files and a [`Status`]. The command drives a
//! session's machine itself, and a [`HostSession`] lets a host program do so. A host may open the device many times, in
//! many processes: each opening is a session, and together they are one [`SharedRun`].
//!
//! Nothing here ends the process, so a caller may start another session after any end.

mod annotator;
mod bad_accesses;
mod config;
pub mod console;
mod environment;
mod findings;
mod host;
mod host_threads;
mod output_files;
mod recording;
mod region_patterns;
mod run_folder;
mod session;
mod shared_run;
mod signals;
mod stale_files;
mod status;
mod test_runner;
mod trace_file;

pub use annotator::Annotator;
pub use config::{Checking, ChipChoice, Config, Debugging, HostConfig, Profiling, WhatIf, variables};
pub use environment::{ignore_empty_variables, usage_error};
pub use host::HostSession;
pub use session::{End, Session};
pub use shared_run::{Advance, SharedRun};
pub use signals::{Signal, Signals};
pub use status::Status;
pub use test_runner::{Restart, RunningTest};
