//! What the command can simulate by itself.

use std::ops::ControlFlow;
use std::path::Path;
use ttsim_debug::Sources;
use ttsim_gdb::{Abort, Debuggers};
use ttsim_job::{Cycle, Error, Resumed, Stop};
use ttsim_machine::Machine;
use ttsim_session::Status;

/// What is called before each slice of a run that is repeated up to a checkpoint's cycle.
pub type OnProgress<'a> = &'a mut dyn FnMut(&mut Machine, Cycle) -> ControlFlow<()>;

/// A job or a recording, on its chip.
pub trait Workload {
    /// The chip, and what is known of its programs.
    fn parts(&mut self) -> (&mut Machine, &Sources);
    /// Runs for a short while, and at most to `until`. No result may depend on the host's speed.
    fn advance(&mut self, debuggers: &mut Debuggers, until: Cycle) -> Result<Stop, Abort>;
    /// Judges the results of a run that has come to its end with this exit code.
    fn conclude(&mut self, code: i32) -> Result<Status, Error>;
    /// Writes a checkpoint that carries the guest's output so far.
    fn save(&self, path: &Path, output: &[u8]) -> Result<(), Error>;
    /// Goes to a checkpoint's cycle, as [`ttsim_job::Run::resume`] does.
    fn resume(&mut self, path: &Path, progress: OnProgress) -> Result<Resumed, Error>;
}
