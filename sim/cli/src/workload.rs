//! What the command can simulate by itself.

use std::ops::ControlFlow;
use std::path::Path;
use ttsim_debug::Sources;
use ttsim_gdb::Repeatable;
use ttsim_job::{Cycle, Error, Resumed};
use ttsim_machine::Machine;
use ttsim_session::Status;

/// What is called before each slice of a run that is repeated up to a checkpoint's cycle.
pub type OnProgress<'a> = &'a mut dyn FnMut(&mut Machine, Cycle) -> ControlFlow<()>;

/// A job or a recording, on its chip. No result may depend on the host's speed.
pub trait Workload: Repeatable {
    /// The chip, and what is known of its programs.
    fn parts(&mut self) -> (&mut Machine, &Sources);
    /// Judges the results of a run that has come to its end with this exit code.
    fn conclude(&mut self, code: i32) -> Result<Status, Error>;
    /// Writes a checkpoint that carries the guest's output so far.
    fn save(&self, path: &Path, output: &[u8]) -> Result<(), Error>;
    /// Goes to a checkpoint's cycle, as [`ttsim_job::Run::resume`] does.
    fn resume(&mut self, path: &Path, progress: OnProgress) -> Result<Resumed, Error>;
}
