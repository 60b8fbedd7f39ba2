//! The interface cannot return an error, so one is reported and ends the process.

use crate::device::Device;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use ttsim_base::Breach;
use ttsim_gdb::Abort;
use ttsim_job::Ending;

/// Why the process has to end.
pub(crate) enum Failure {
    /// A bad setting, or a misuse of the interface.
    Usage(String),
    /// An access of the host's broke a rule.
    Access(Breach),
    /// The report of a fault.
    Fault(String),
    /// A launch cannot end.
    Hang,
    /// `TTSIM_MAX_CYCLES` has been reached; the report.
    CycleLimit(String),
    /// Ctrl-C, which has been reported.
    Interrupted,
    /// GDB has killed the run.
    Killed,
    /// A bug in the simulator.
    Panic,
}

impl From<Breach> for Failure {
    fn from(breach: Breach) -> Self {
        Self::Access(breach)
    }
}

impl From<ttsim_job::Error> for Failure {
    fn from(error: ttsim_job::Error) -> Self {
        Self::usage(error)
    }
}

impl From<Abort> for Failure {
    fn from(abort: Abort) -> Self {
        match abort {
            Abort::Killed => Self::Killed,
            Abort::Failed(error) => error.into(),
        }
    }
}

/// Writes a line to stderr. If that is closed, there is nobody left to tell.
pub(crate) fn say(line: std::fmt::Arguments) {
    let _ = writeln!(std::io::stderr(), "ttsim: {line}");
}

impl Failure {
    /// A bad setting, or a file that cannot be used.
    pub(crate) fn usage(cause: impl ToString) -> Self {
        Self::Usage(cause.to_string())
    }

    fn report(&self) {
        match self {
            Self::Usage(what) | Self::Fault(what) | Self::CycleLimit(what) => say(format_args!("error: {what}")),
            Self::Access(breach) => say(format_args!("error: in an access by the host: {breach}")),
            Self::Hang | Self::Interrupted | Self::Killed => {}
            Self::Panic => say(format_args!("error: the simulator has a bug; please report the lines above")),
        }
    }

    /// Reports the failure, finishes the device's reports, and ends the process.
    pub(crate) fn end_process(self, mut device: Option<&mut Device>) -> ! {
        self.report();
        let ending = if matches!(self, Self::Hang) { Ending::Hung } else { Ending::Stopped };
        let intact = device.as_deref_mut().filter(|_| !matches!(self, Self::Panic));
        if let Some(Err(failure)) = intact.map(|device| device.finish(ending)) {
            failure.report();
        }
        let status = match self {
            Self::Usage(_) => 2,
            Self::CycleLimit(_) => 124,
            Self::Interrupted => 130,
            Self::Killed => Abort::KILLED_STATUS,
            _ => 125,
        };
        if let Some(device) = &mut device {
            device.debuggers.finish(status);
        }
        // This runs the chip on, so it comes after the other reports.
        if let (Self::Hang, Some(Device { sources, chip, .. })) = (&self, device) {
            match catch_unwind(AssertUnwindSafe(|| ttsim_debug::explain_hang(sources, chip))) {
                Ok(report) => say(format_args!("error: {report}")),
                Err(_) => Self::Panic.report(),
            }
        }
        // SAFETY: neither call has preconditions. The host's exit handlers must not run: they would call the library.
        unsafe {
            libc::fflush(std::ptr::null_mut());
            libc::_exit(status.into())
        }
    }
}
