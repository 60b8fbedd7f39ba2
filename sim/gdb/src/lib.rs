//! The GDB server and the instruction trace.
//!
//! [`Debuggers`] runs a chip in the caller's stead. Both tools work from the chip's log of retired instructions, and
//! neither changes a result or a cycle count.

mod control;
mod monitor;
mod server;
mod settings;
mod target;
mod trace;

pub use settings::{CoreFilter, GdbSettings, Settings, TraceSettings};

use server::{Next, Server};
use std::io::Write;
use trace::Trace;
use ttsim_chip::{Chip, Fault, HostMemory, Stop};
use ttsim_debug::Sources;
use ttsim_job::Error;
use ttsim_traces::Cycle;

/// Why a debugger has ended the run.
#[derive(Debug)]
pub enum Abort {
    /// GDB has killed it.
    Killed,
    /// The port or the trace's file cannot be used.
    Failed(Error),
}

impl From<Error> for Abort {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// Writes a line to stderr. If that is closed, there is nobody left to tell.
fn say(line: std::fmt::Arguments) {
    let _ = std::io::stderr().write_all(format!("ttsim: {line}\n").as_bytes());
}

/// The tools that the settings ask for, which may be none.
pub struct Debuggers {
    server: Option<Box<Server>>,
    trace: Option<Trace>,
    /// Whether the chip logs the server's cores, and the trace's.
    logging: (bool, bool),
}

impl Debuggers {
    /// The trace goes to stderr at first. The server begins to listen when one of its cores leaves reset.
    pub fn new(settings: Settings, chip: &Chip, sources: &Sources) -> Result<Self, Error> {
        Ok(Self {
            server: settings.gdb.map(|gdb| Server::new(&gdb, chip, sources.clone()).map(Box::new)).transpose()?,
            trace: settings.trace.map(Trace::new),
            logging: (false, false),
        })
    }

    /// Whether there is any tool.
    pub fn are_on(&self) -> bool {
        self.server.is_some() || self.trace.is_some()
    }

    /// [`Chip::run`], except that it may return [`Stop::Reached`] early, so that the caller can pass on the guest's
    /// output before GDB has the word.
    pub fn run(&mut self, chip: &mut Chip, until: Cycle) -> Result<Stop, Abort> {
        self.run_by(chip, until, false, &mut Chip::run)
    }

    /// [`Chip::wait`].
    pub fn wait(
        &mut self,
        chip: &mut Chip,
        cycles: u32,
        host: &mut dyn HostMemory,
    ) -> Result<Result<(), Fault>, Abort> {
        let mut abort = None;
        let waited = chip.wait_by(cycles, |chip, until| {
            self.run_with_host(chip, until, host).unwrap_or_else(|cause| {
                abort = Some(cause);
                Stop::Stuck
            })
        });
        abort.map_or(Ok(waited), Err)
    }

    /// [`Chip::run_with_host`].
    pub fn run_with_host(&mut self, chip: &mut Chip, until: Cycle, host: &mut dyn HostMemory) -> Result<Stop, Abort> {
        loop {
            let stop = self.run_by(chip, until, true, &mut |chip, until| chip.run_with_host(until, host))?;
            if !self.server.as_ref().is_some_and(|server| server.is_stopping()) {
                return Ok(stop);
            }
        }
    }

    /// Offers GDB a hang that was found under a host, and tells whether the run should go on for its sake.
    pub fn stop_at_hang(&mut self, chip: &Chip) -> bool {
        self.server.as_mut().is_some_and(|server| server.stop_at_hang(chip))
    }

    /// Sends the trace to `file`, which errors call `name`.
    pub fn trace_to(&mut self, file: Box<dyn Write + Send>, name: String) {
        if let Some(trace) = &mut self.trace {
            trace.output = (file, name);
        }
    }

    /// Ends the trace, and drops its file.
    pub fn end_trace(&mut self) {
        self.trace = None;
    }

    /// Tells GDB that the run has ended with this status.
    pub fn finish(&mut self, status: u8) {
        if let Some(server) = self.server.take() {
            server.finish(status);
        }
    }

    fn run_by(
        &mut self,
        chip: &mut Chip,
        until: Cycle,
        has_host: bool,
        advance: &mut dyn FnMut(&mut Chip, Cycle) -> Stop,
    ) -> Result<Stop, Abort> {
        if !self.are_on() {
            return Ok(advance(chip, until));
        }
        loop {
            let mut end = self.trace.as_ref().map_or(until, |trace| trace.slice_end(chip.horizon()).min(until));
            match self.server.as_mut().map(|server| server.attend(chip, has_host)).transpose()? {
                Some(Next::Return(stop)) => return Ok(stop),
                Some(Next::Run(limit)) => end = end.min(limit),
                None => {}
            }
            self.choose_logs(chip);
            let mut stop = advance(chip, end);
            if let Some(server) = &mut self.server {
                stop = server.control().follow_spins(chip, stop, end);
            }
            chip.observed().instructions.sort_by_key(|executed| (executed.at, executed.core));
            if let Some(trace) = &mut self.trace {
                trace.write(chip, &stop)?;
            }
            let ended = (stop != Stop::Reached || chip.horizon() >= until).then_some(stop);
            match (&mut self.server, ended) {
                (Some(server), ended) => server.ran(chip, ended),
                (None, ended) => {
                    chip.observed().instructions.clear();
                    if let Some(stop) = ended {
                        return Ok(stop);
                    }
                }
            }
        }
    }

    /// Has the chip log the cores that a tool now needs.
    fn choose_logs(&mut self, chip: &mut Chip) {
        let control = self.server.as_mut().map(|server| &*server.control()).filter(|control| control.is_watchful());
        let trace = self.trace.as_ref().filter(|trace| trace.covers(chip.horizon()));
        if std::mem::replace(&mut self.logging, (control.is_some(), trace.is_some())) != self.logging {
            for core in chip.cores().collect::<Vec<_>>() {
                chip.log(core, control.is_some_and(|it| it.has(core)) || trace.is_some_and(|it| it.has(core)));
            }
        }
    }
}
