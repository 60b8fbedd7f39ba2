//! The tools on one machine, from its first cycle to its exit status.

use crate::config::Config;
use crate::console;
use crate::findings::Findings;
use crate::shared_run::{SharedRun, cannot_write};
use crate::signals::Signal;
use crate::status::Status;
use crate::trace_file::TraceFile;
use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;
use ttsim_base::{Breach, Fault};
use ttsim_debug::{Finding, Sources, cycle_name};
use ttsim_gdb::{Abort, Debuggers};
use ttsim_job::Error;
use ttsim_machine::Machine;
use ttsim_profile::{Numbering, Outputs, Profile, Profiler};
use ttsim_traces::Cycle;

/// Why a session ends.
#[derive(Debug)]
pub enum End {
    /// The guest has exited, or the host has closed the device, with this status.
    Exited(Status),
    /// A kernel broke a rule, or used what is not modelled.
    Fault(Fault),
    /// An access of the host's did.
    BadAccess(Breach),
    /// Nothing can move any more.
    Hang,
    /// `--max-cycles` has been reached.
    CycleLimit,
    /// A signal has asked for it.
    Signal(Signal),
    /// GDB has killed the run.
    Killed,
    /// Bad usage, or a file that cannot be read or written.
    Failed(Error),
}

impl End {
    /// Whether it is the guest's or the host's own doing, and not the user's wish or a limit.
    pub fn is_fault(&self) -> bool {
        matches!(self, Self::Fault(_) | Self::BadAccess(_) | Self::Hang)
    }
}

impl From<Error> for End {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<Breach> for End {
    fn from(breach: Breach) -> Self {
        Self::BadAccess(breach)
    }
}

impl From<Abort> for End {
    fn from(abort: Abort) -> Self {
        match abort {
            Abort::Killed => Self::Killed,
            Abort::Failed(error) => Self::Failed(error),
        }
    }
}

/// The tools that a [`Config`] asks for, on one machine. The caller keeps the machine, and runs it through
/// [`Self::debuggers`].
pub struct Session {
    /// What runs the machine, with GDB and the trace if they are wanted.
    pub debuggers: Debuggers,
    pub(crate) sources: Sources,
    pub(crate) run: Arc<SharedRun>,
    pub(crate) has_host: bool,
    opening: u32,
    limit: Cycle,
    pub(crate) findings: Findings,
    profiler: Profiler,
    outputs: Outputs,
    trace_file: TraceFile,
    is_finished: bool,
    /// What `ttsim exec` waits for after SIGTERM.
    open_lock: Option<File>,
}

fn numbering(run: &Arc<SharedRun>, opening: u32) -> Numbering {
    let [taker, reader] = [run; 2].map(Arc::clone);
    Numbering {
        opening,
        next_launch: Box::new(move || taker.next_launch()),
        launches: Box::new(move || reader.advance().launches),
    }
}

impl Session {
    /// Attaches the tools to a machine whose loader, if any, has started its cores. No output is touched yet.
    pub fn start(
        config: &Config,
        machine: &mut Machine,
        sources: &Sources,
        run: Arc<SharedRun>,
    ) -> Result<Self, Error> {
        let debuggers = Debuggers::new(config.debugging.settings(machine.cluster())?, machine, sources)?;
        let findings = Findings::attach(&config.checking, machine, sources)?;
        let (outputs, opening) = (config.outputs(), run.next_opening());
        Ok(Self {
            debuggers,
            sources: sources.clone(),
            has_host: false,
            opening,
            limit: config.max_cycles.map_or(Cycle::NEVER, Cycle).min(Cycle::NEVER),
            findings,
            profiler: Profiler::attach(machine, sources, &outputs, numbering(&run, opening)),
            outputs,
            trace_file: TraceFile::new(config.debugging.trace_file.clone()),
            is_finished: false,
            open_lock: run.lock_open(),
            run,
        })
    }

    /// The cycle at which `--max-cycles` ends the session.
    pub fn limit(&self) -> Cycle {
        self.limit
    }

    /// The errors that `--check` has found in this session.
    pub fn errors(&self) -> u64 {
        self.findings.errors
    }

    /// To be called before the machine runs. It opens the trace's file, unless that has been done.
    #[inline]
    pub fn before_run(&mut self) -> Result<(), Error> {
        self.trace_file.open(&self.run, self.opening, &mut self.debuggers)
    }

    /// Shows the notes and the sanitizer's findings since the last call. `before` is called before each message, so
    /// that a progress bar can be cleared.
    pub fn report(&mut self, machine: &mut Machine, before: impl FnMut()) -> Result<(), Error> {
        self.findings.report(machine, &self.run, before)
    }

    /// Acts on the host's annotations since the last call. To be called before the machine runs on.
    pub fn follow_annotations(&mut self, machine: &mut Machine) -> Result<(), Error> {
        if !self.outputs.only.is_empty() {
            self.profiler.plan_speed(machine);
        }
        let notes = self.sources.annotations().take_notes();
        self.show_findings(notes.iter().map(|text| Finding::note(text)).collect())
    }

    /// Shows notes and warnings from before the session began.
    pub fn show_findings(&mut self, findings: Vec<Finding>) -> Result<(), Error> {
        self.findings.show_all(findings, &self.run, || {})
    }

    /// See [`SharedRun::is_terminated`].
    pub fn is_terminated(&self) -> bool {
        self.run.is_terminated()
    }

    /// A line, after a newline, for each group of cores that is in a kernel.
    pub(crate) fn core_positions(&self, machine: &Machine) -> String {
        let unknown = self.has_host.then(|| ttsim_debug::unknown_positions(&self.sources, machine));
        ttsim_debug::core_positions(&self.sources, machine) + &unknown.unwrap_or_default()
    }

    /// Answers [`Signal::Progress`].
    pub fn show_positions(&self, machine: &Machine) {
        let cores = self.core_positions(machine);
        let remark = if cores.is_empty() { ", with no kernel running" } else { "" };
        console::say(format_args!("note: the run is in {}{remark}{cores}", cycle_name(machine, machine.now())));
    }

    /// In the child of a fork, makes this the session of a new opening. What has been gathered is the parent's to write.
    pub(crate) fn restart(&mut self, machine: &mut Machine) {
        (self.opening, self.findings.errors) = (self.run.next_opening(), 0);
        self.open_lock = self.run.lock_open();
        self.trace_file.leave_to_parent();
        self.profiler.restart(machine, &self.outputs, numbering(&self.run, self.opening));
    }

    /// Ends a session in which no time has passed, and leaves every output as it was.
    pub(crate) fn discard(&mut self) {
        if !std::mem::replace(&mut self.is_finished, true) {
            self.trace_file = TraceFile::default();
            self.run.return_opening(self.opening);
            self.unlock();
        }
    }

    /// Closing the file would not do, since the child of a fork has it too.
    fn unlock(&mut self) {
        let _ = self.open_lock.take().map(|file| file.unlock());
    }

    /// Reports the end, writes the outputs and returns the exit status. A second call only reports.
    pub fn finish(&mut self, machine: &mut Machine, end: End) -> Status {
        let (mut status, report) = self.describe(machine, &end);
        report.into_iter().for_each(|text| self.findings.report_end(end.is_fault(), text));
        let is_first = !std::mem::replace(&mut self.is_finished, true);
        for failure in if is_first { self.write_outputs(machine) } else { Vec::new() } {
            console::error(failure);
            if matches!(end, End::Exited(_)) {
                status = Status::BAD_INPUT;
            }
        }
        self.debuggers.finish(machine, status.0);
        // This runs the machine on, so it comes after the outputs.
        if matches!(end, End::Hang) {
            let report = ttsim_debug::explain_hang(&self.sources, machine);
            self.findings.report_end(true, report);
        }
        match (is_first, self.run.is_supervised()) {
            (true, true) => self.run.remove_stale_files(),
            (true, false) => self.run.say_closing_lines(self.has_host),
            (false, _) => {}
        }
        self.unlock();
        status
    }

    fn describe(&self, machine: &Machine, end: &End) -> (Status, Option<String>) {
        match end {
            // A host runs on, so it is for its exit to fail.
            End::Exited(status) if self.errors() > 0 && !self.has_host && *status != Status::CLOSED_PIPE => {
                (Status::FAULT, None)
            }
            End::Exited(status) => (*status, None),
            End::Fault(fault) => (Status::FAULT, Some(self.sources.fault(machine, fault))),
            End::BadAccess(breach) => (Status::FAULT, Some(format!("in an access by the host: {breach}"))),
            End::Hang => (Status::FAULT, None),
            End::CycleLimit => {
                let (limit, cores) = (self.limit, self.core_positions(machine));
                let option = if self.has_host { "TTSIM_MAX_CYCLES" } else { "--max-cycles" };
                let cycles = if machine.has_nominal_clock() { "nominal cycles" } else { "cycles" };
                (Status::OUT_OF_CYCLES, Some(format!("the limit of {limit} {cycles} ({option}) was reached{cores}")))
            }
            End::Signal(signal) => {
                (signal.status(), Some(interruption(machine, *signal) + &self.core_positions(machine)))
            }
            End::Killed => (Status::KILLED, None),
            End::Failed(error) => (Status::BAD_INPUT, Some(error.to_string())),
        }
    }

    /// Writes every output that can be written, and returns the failures.
    fn write_outputs(&mut self, machine: &mut Machine) -> Vec<Error> {
        let traced = std::mem::take(&mut self.trace_file).close(&self.run, self.opening, &mut self.debuggers);
        let profiled = self.profiler.finish(machine).map(|profile| self.write_profile(machine, profile));
        traced.err().into_iter().chain(profiled.into_iter().flatten()).collect()
    }

    fn write_profile(&self, machine: &Machine, profile: Profile) -> Vec<Error> {
        let Profile { totals, reports, noc_traces, top, warnings } = profile;
        let mut failures = Vec::new();
        let mut check =
            |path: &Path, done: io::Result<()>| failures.extend(done.err().map(|it| cannot_write(path, &it)));
        // Earlier traces stay if none could take their place.
        let has_failed = |folder| noc_traces.is_empty() && reports.iter().any(|(path, _)| path == folder);
        if let Some(folder) = self.outputs.noc_trace.as_ref().filter(|&folder| !has_failed(folder)) {
            check(folder, self.run.add_noc_traces(folder, &noc_traces));
        }
        // Openings share a file only if their cycles mean the same.
        let cluster = machine.cluster();
        let kind = format!(
            "{:?}",
            (cluster.wiring(), cluster.link_changes(), machine.spec().overrides(), machine.options().jitter)
        );
        for (path, report) in reports {
            check(&path, report.and_then(|mut report| self.run.write(&path, &kind, &totals, report.as_mut())));
        }
        if let Some(top) = top {
            check("the table of --top".as_ref(), self.run.add_top(top));
        }
        if let Some(last) = self.outputs.timed.iter().map(|range| *range.start()).max() {
            check("the launches of --timed".as_ref(), self.run.expect_launch(last));
        }
        if !self.outputs.only.is_empty() {
            let annotations = self.sources.annotations();
            let names = Vec::from_iter(annotations.regions().iter().map(|region| region.id.name.as_str()));
            check("the regions of --only".as_ref(), self.run.expect_regions(&self.outputs.only, &names));
        }
        warnings.iter().for_each(|warning| console::say(format_args!("warning: {warning}")));
        failures
    }
}

pub(crate) fn interruption(machine: &Machine, signal: Signal) -> String {
    let cause = if signal == Signal::Terminate { " by SIGTERM" } else { "" };
    format!("interrupted in {}{cause}", cycle_name(machine, machine.now()))
}
