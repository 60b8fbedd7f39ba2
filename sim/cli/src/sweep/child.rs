//! Child processes that end with the sweep.

use rustix::process::{Pid, Signal, kill_process};
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};
use std::{io, thread};
use ttsim_session::Signals;

const MAX_PAUSE: Duration = Duration::from_millis(50);

/// Runs a command to its end, or gives `None` if it had to be stopped for a signal.
///
/// A terminal's Ctrl-C reaches the child too, but a SIGTERM for the sweep does not.
pub fn run(command: &mut Command, signals: &Signals) -> io::Result<Option<ExitStatus>> {
    let (mut child, began) = (command.spawn()?, Instant::now());
    loop {
        match (child.try_wait()?, signals.should_stop()) {
            (Some(status), has_come) => return Ok((status.success() || !has_come).then_some(status)),
            (None, true) => {
                kill_process(Pid::from_child(&child), Signal::TERM)?;
                return child.wait().map(|_| None);
            }
            (None, false) => thread::sleep((began.elapsed() / 16).min(MAX_PAUSE)),
        }
    }
}
