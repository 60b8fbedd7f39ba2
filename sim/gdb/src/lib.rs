//! The GDB server and the instruction trace.
//!
//! [`Debuggers`] runs a machine in the caller's stead. Both tools work from the events of retired instructions, and
//! neither changes a result or a cycle count.

mod control;
mod log;
mod monitor;
mod server;
mod settings;
mod target;
mod trace;

pub use settings::{CoreFilter, GdbSettings, Settings, TraceSettings};

use log::Log;
use server::{Next, Server};
use std::io::Write;
use std::ops::Range;
use trace::Trace;
use ttsim_base::{EventMask, Interest};
use ttsim_chip::{HostMemory, TileView};
use ttsim_debug::Sources;
use ttsim_job::Error;
use ttsim_machine::{Machine, Stop, Subscription};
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
    /// From the first run on.
    log: Option<Subscription<Log>>,
    /// Whether the log has the server's cores, and the trace's.
    logging: (bool, bool),
}

impl Debuggers {
    /// The trace goes to stderr at first. The server begins to listen when one of its cores leaves reset.
    pub fn new(settings: Settings, machine: &Machine, sources: &Sources) -> Result<Self, Error> {
        Ok(Self {
            server: settings.gdb.map(|gdb| Server::new(&gdb, machine, sources.clone()).map(Box::new)).transpose()?,
            trace: settings.trace.map(Trace::new),
            log: None,
            logging: (false, false),
        })
    }

    /// Whether there is any tool.
    pub fn are_on(&self) -> bool {
        self.server.is_some() || self.trace.is_some()
    }

    /// [`Machine::run`], except that it may return [`Stop::Reached`] early, so that the caller can pass on the guest's
    /// output before GDB has the word.
    pub fn run(&mut self, machine: &mut Machine, until: Cycle) -> Result<Stop, Abort> {
        self.run_by(machine, until, false, &mut Machine::run)
    }

    /// [`Machine::run_with_host`].
    pub fn run_with_host(
        &mut self,
        machine: &mut Machine,
        until: Cycle,
        host: &mut dyn HostMemory,
    ) -> Result<Stop, Abort> {
        loop {
            let stop = self.run_by(machine, until, true, &mut |machine, until| machine.run_with_host(until, host))?;
            if !self.server.as_ref().is_some_and(|server| server.is_stopping()) {
                return Ok(stop);
            }
        }
    }

    /// Offers GDB a hang that was found under a host, and tells whether the run should go on for its sake.
    pub fn stop_at_hang(&mut self, machine: &Machine) -> bool {
        self.server.as_mut().is_some_and(|server| server.stop_at_hang(machine))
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
        machine: &mut Machine,
        until: Cycle,
        has_host: bool,
        advance: &mut dyn FnMut(&mut Machine, Cycle) -> Stop,
    ) -> Result<Stop, Abort> {
        if !self.are_on() {
            return Ok(advance(machine, until));
        }
        loop {
            let mut end = self.trace.as_ref().map_or(until, |trace| trace.slice_end(machine.horizon()).min(until));
            match self.server.as_mut().map(|server| server.attend(machine, has_host)).transpose()? {
                Some(Next::Return(stop)) => return Ok(stop),
                Some(Next::Run(limit)) => end = end.min(limit),
                None => {}
            }
            self.choose_logs(machine);
            let mut stop = advance(machine, end);
            if let Some(server) = &mut self.server {
                stop = server.control().follow_spins(machine, stop, end);
            }
            let mut log = std::mem::take(self.log(machine));
            log.instructions.sort_by_key(|retired| (retired.at, retired.core));
            let traced = self.trace.as_mut().map_or(Ok(()), |trace| trace.write(machine, &log.instructions, &stop));
            let ended = (stop != Stop::Reached || machine.horizon() >= until).then_some(stop);
            let returned = match &mut self.server {
                Some(server) => {
                    server.ran(machine, &mut log, ended);
                    None
                }
                None => ended,
            };
            log.clear();
            *self.log(machine) = log;
            traced?;
            if let Some(stop) = returned {
                return Ok(stop);
            }
        }
    }

    fn log<'a>(&mut self, machine: &'a mut Machine) -> &'a mut Log {
        let log = self.log.get_or_insert_with(|| machine.subscribe(Log::default(), |_| EventMask::empty()));
        machine.subscriber(log)
    }

    /// Subscribes to the cores and the accesses that a tool now needs.
    fn choose_logs(&mut self, machine: &mut Machine) {
        // GDB's own writes meet no watchpoint.
        if self.server.as_mut().is_some_and(|server| std::mem::take(&mut server.control().has_written)) {
            self.log(machine).clear();
        }
        let watchpoints = self.server.iter_mut().flat_map(|server| &server.control().watchpoints);
        let watched: Vec<Range<u32>> = watchpoints.map(|(range, _)| range.clone()).collect();
        let watches = !watched.is_empty();
        let watched_before = !std::mem::replace(&mut self.log(machine).watched, watched).is_empty();

        let control = self.server.as_mut().map(|server| &*server.control()).filter(|control| control.is_watchful());
        let trace = self.trace.as_ref().filter(|trace| trace.covers(machine.horizon()));
        let logged_before = std::mem::replace(&mut self.logging, (control.is_some(), trace.is_some()));
        let Some(log) = self.log.as_ref().filter(|_| (logged_before, watched_before) != (self.logging, watches)) else {
            return;
        };
        let interest = |tile: TileView| {
            let mut interest = Interest::default();
            for core in tile.cores() {
                let is_debugged = control.is_some_and(|control| control.has(core));
                if is_debugged || trace.is_some_and(|trace| trace.has(core)) {
                    interest.mask |= if is_debugged && watches { EventMask::L1 } else { EventMask::empty() };
                    interest.mask |= EventMask::RETIRED;
                    interest.retiring |= 1 << core.kind.index();
                }
            }
            (tile.id(), interest)
        };
        for (tile, interest) in machine.tiles().map(interest).collect::<Vec<_>>() {
            machine.set_interest(log, tile, interest);
        }
    }
}
