//! The signals that a session answers.

use crate::status::Status;
use signal_hook::consts::{SIGINT, SIGTERM, SIGUSR1};
use signal_hook::flag;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use ttsim_job::Error;

/// A signal that a session answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// SIGINT, or Ctrl-C: stop.
    Interrupt,
    /// SIGTERM: stop. A repeat means no more than the first, since `timeout` and its like send it twice.
    Terminate,
    /// SIGUSR1: say where the cores are, and go on.
    Progress,
}

impl Signal {
    /// Every one, in the order of their variants.
    pub const ALL: [Self; 3] = [Self::Interrupt, Self::Terminate, Self::Progress];

    /// Its number.
    pub const fn number(self) -> i32 {
        [SIGINT, SIGTERM, SIGUSR1][self as usize]
    }

    /// The status of a run that it has stopped.
    pub const fn status(self) -> Status {
        Status::of_signal(self.number())
    }
}

/// The signals that have come, in a process of the simulator's own. A second Ctrl-C ends that process at once.
#[derive(Clone)]
pub struct Signals([Arc<AtomicBool>; 3]);

impl Signals {
    /// Installs the handler of [`Signal::Progress`], for good. The others still end the process at once.
    pub fn catch_progress() -> Result<Self, Error> {
        let signals = Self(Default::default());
        signals.catch(Signal::Progress).map(|()| signals)
    }

    /// Installs the other handlers, for good.
    pub fn catch_stops(&self) -> Result<(), Error> {
        flag::register_conditional_default(SIGINT, self.0[Signal::Interrupt as usize].clone()).map_err(Error::new)?;
        self.catch(Signal::Interrupt).and_then(|()| self.catch(Signal::Terminate))
    }

    fn catch(&self, signal: Signal) -> Result<(), Error> {
        flag::register(signal.number(), self.0[signal as usize].clone()).map(drop).map_err(Error::new)
    }

    /// The signal that has asked the process to stop, if any has.
    pub fn stop(&self) -> Option<Signal> {
        [Signal::Interrupt, Signal::Terminate].into_iter().find(|&signal| self.0[signal as usize].load(Relaxed))
    }

    /// Whether any has.
    pub fn should_stop(&self) -> bool {
        self.stop().is_some()
    }

    /// Whether [`Signal::Progress`] has come since the last call.
    pub fn take_progress(&self) -> bool {
        self.0[Signal::Progress as usize].swap(false, Relaxed)
    }
}
