//! The GDB server and the instruction trace.
//!
//! [`Debuggers`] runs a machine in the caller's stead. Both tools work from the machine's events, and neither changes a
//! result or a cycle count.

mod control;
mod history;
mod link;
mod listener;
mod log;
mod monitor;
mod server;
mod settings;
mod symbols;
mod target;
mod threads;
mod trace;
mod trail;
mod travel;

pub use history::Bookmark;
pub use settings::{CoreFilter, GdbSettings, Notice, Settings, TraceSettings};
pub use travel::Repeatable;

use control::Control;
use listener::Listener;
use server::{Next, Server};
use std::io::Write;
use std::sync::Arc;
use std::time::Instant;
use trace::Trace;
use travel::Present;
use ttsim_chip::HostMemory;
use ttsim_debug::Sources;
use ttsim_job::Error;
use ttsim_machine::{Machine, Stop};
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
    listener: Listener,
    /// While GDB is in the past.
    present: Option<Present>,
    /// The machine's horizon at the last call of [`Self::travel`].
    travelled_at: Cycle,
}

impl Debuggers {
    /// The trace goes to stderr at first. The server begins to listen when one of its cores leaves reset.
    pub fn new(settings: Settings, machine: &Machine, sources: &Sources) -> Result<Self, Error> {
        Ok(Self {
            server: settings.gdb.map(|gdb| Server::new(gdb, machine, sources.clone()).map(Box::new)).transpose()?,
            trace: settings.trace.map(Trace::new),
            listener: Listener::default(),
            present: None,
            travelled_at: Cycle::ZERO,
        })
    }

    /// Whether there is any tool.
    pub fn are_on(&self) -> bool {
        self.server.is_some() || self.trace.is_some()
    }

    /// Whether the trace is on, which has to see idle tiles too.
    pub fn traces(&self) -> bool {
        self.trace.is_some()
    }

    /// Whether the caller's machine is a stand-in that repeats earlier cycles. No other tool may use that.
    pub fn is_in_past(&self) -> bool {
        self.present.is_some()
    }

    /// Lets GDB go backwards, for a caller that will call [`Self::travel`]. It cannot if a tool chooses the speed.
    pub fn keep_history(&mut self, machine: &Machine, plans_speed: bool) {
        self.server.iter_mut().for_each(|server| server.keep_history(machine, plans_speed));
    }

    /// Gives up any wait for GDB once `should_stop` says that a signal has asked the run to stop.
    pub fn stop_waiting_when(&mut self, should_stop: impl Fn() -> bool + Send + Sync + 'static) {
        if let Some(server) = &mut self.server {
            server.should_stop = Arc::new(should_stop);
        }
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
            if self.server.as_ref().is_none_or(|server| server.event.is_none()) {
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
    pub fn finish(&mut self, machine: &Machine, status: u8) {
        if let Some(server) = self.server.take() {
            server.finish(machine, status);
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
            self.listener.reach = self.listener.reach.max(until);
            return Ok(advance(machine, until));
        }
        if let Some(server) = self.server.as_mut().filter(|server| server.is_attached()) {
            server.control().threads.symbols.add_new_kernels();
        }
        loop {
            let mut end = self.trace.as_ref().map_or(until, |trace| trace.slice_end(machine.horizon()).min(until));
            match self.server.as_mut().map(|server| server.attend(machine, has_host)).transpose()? {
                Some(Next::Return(stop)) => return Ok(stop),
                Some(Next::Run(limit)) => end = end.min(limit),
                None => {}
            }
            self.choose_events(machine);
            let began = Instant::now();
            self.listener.reach = self.listener.reach.max(end);
            let mut stop = advance(machine, end);
            if let Some(server) = &mut self.server {
                server.history.effort += began.elapsed();
                stop = server.control().follow_spins(machine, stop, end);
            }
            let mut log = std::mem::take(self.listener.log(machine));
            log.instructions.sort_by_key(|retired| (retired.at, retired.core));
            let traced = self.trace.as_mut().map_or(Ok(()), |trace| trace.write(machine, &log.instructions, &stop));
            let ended = (stop != Stop::Reached || machine.horizon() >= until).then_some(stop);
            let returned = match &mut self.server {
                Some(server) => {
                    server.ran(machine, &log, ended);
                    None
                }
                None => ended,
            };
            log.clear();
            *self.listener.log(machine) = log;
            traced?;
            if let Some(stop) = returned {
                return Ok(stop);
            }
        }
    }

    fn choose_events(&mut self, machine: &mut Machine) {
        // GDB's own writes meet no watchpoint.
        if self.server.as_mut().is_some_and(|server| std::mem::take(&mut server.has_own_events)) {
            self.listener.log(machine).clear();
        }
        let trace = self.trace.as_ref().filter(|trace| trace.covers(machine.horizon()));
        match self.server.as_ref().map(|server| &server.inferior.control) {
            Some(Control { wanted, threads, .. }) => {
                self.listener.choose(machine, Some((wanted, (&|core| threads.has(core), &threads.symbols))), trace);
            }
            None => self.listener.choose(machine, None, trace),
        }
    }
}
