//! The tools on one chip, from its first cycle to its exit status.

use crate::config::Config;
use crate::console;
use crate::output_files::OutputFile;
use crate::shared_run::{SharedRun, cannot_write};
use crate::signals::Signal;
use crate::status::Status;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use ttsim_base::{Breach, Fault};
use ttsim_debug::{Checker, Finding, NoteReporter, Severity, Sources};
use ttsim_gdb::{Abort, Debuggers};
use ttsim_job::Error;
use ttsim_machine::{Machine, Subscription};
use ttsim_profile::{Numbering, Outputs, Profiler};
use ttsim_traces::Cycle;
use ttsim_traces::whole_file::Stream;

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

/// The file of the instruction trace, while it grows.
struct TraceFile {
    file: OutputFile,
    /// After a failed write, the path leads to the earlier file again.
    inode: Option<u64>,
}

fn inode(path: &Path) -> Option<u64> {
    path.metadata().ok().map(|status| status.ino())
}

/// The tools that a [`Config`] asks for, on one chip. The caller keeps the chip, and runs it through
/// [`Self::debuggers`].
pub struct Session {
    /// What runs the chip, with GDB and the trace if they are wanted.
    pub debuggers: Debuggers,
    pub(crate) sources: Sources,
    pub(crate) run: Arc<SharedRun>,
    pub(crate) has_host: bool,
    opening: u32,
    limit: Cycle,
    notes: Subscription<NoteReporter>,
    checker: Option<Checker>,
    only_warns: bool,
    lists_vendor_notes: bool,
    errors: u64,
    log: Option<(PathBuf, File)>,
    profiler: Profiler,
    outputs: Outputs,
    /// What `--trace-file` names, and the file that this session has taken for it.
    trace_path: Option<PathBuf>,
    trace_file: Option<TraceFile>,
    is_finished: bool,
}

fn numbering(run: &Arc<SharedRun>, opening: u32) -> Numbering {
    let run = run.clone();
    Numbering { opening, next_launch: Box::new(move || run.next_launch()) }
}

impl Session {
    /// Attaches the tools to a chip whose loader, if any, has started its cores. No output is touched yet.
    pub fn start(config: &Config, chip: &mut Machine, sources: &Sources, run: Arc<SharedRun>) -> Result<Self, Error> {
        let (checking, outputs) = (&config.checking, config.profiling.outputs());
        let debuggers = Debuggers::new(config.debugging.settings(chip.spec())?, chip, sources)?;
        let open_log = |path: &PathBuf| match File::options().append(true).create(true).open(path) {
            Ok(file) => Ok((path.clone(), file)),
            Err(error) => Err(cannot_write(path, &error)),
        };
        let log = checking.check_log.as_ref().map(open_log).transpose()?;
        let (checks, opening) = (checking.check || checking.check_warn, run.next_opening());
        Ok(Self {
            debuggers,
            sources: sources.clone(),
            has_host: false,
            opening,
            limit: config.max_cycles.map_or(Cycle::NEVER, Cycle).min(Cycle::NEVER),
            notes: NoteReporter::attach(chip, sources, &checking.suppress, checks),
            checker: checks.then(|| Checker::attach(chip, sources, &checking.suppress)),
            only_warns: checking.check_warn,
            lists_vendor_notes: checking.vendor_notes,
            errors: 0,
            log,
            profiler: Profiler::attach(chip, sources, &outputs, numbering(&run, opening)),
            outputs,
            trace_path: config.debugging.trace_file.clone(),
            trace_file: None,
            is_finished: false,
            run,
        })
    }

    /// The cycle at which `--max-cycles` ends the session.
    pub fn limit(&self) -> Cycle {
        self.limit
    }

    /// The errors that `--check` has found in this session.
    pub fn errors(&self) -> u64 {
        self.errors
    }

    /// To be called before the chip runs. It opens the trace's file, unless that has been done.
    #[inline]
    pub fn before_run(&mut self) -> Result<(), Error> {
        match &self.trace_path {
            Some(path) if self.trace_file.is_none() => {
                let path = path.clone();
                let failed = |error| Error::new(format_args!("cannot write the trace to {}: {error}", path.display()));
                self.open_trace(&path).map_err(failed).inspect_err(|_| self.trace_path = None)
            }
            _ => Ok(()),
        }
    }

    fn open_trace(&mut self, requested: &Path) -> io::Result<()> {
        let file = self.run.begin_stream(requested, Some("instructions"))?;
        let opened: io::Result<Box<dyn Write + Send>> = if file.openings == 0 {
            Stream::create(file.path()).map(|stream| Box::new(stream) as _)
        } else {
            let appended = File::options().append(true).open(file.path());
            appended.and_then(|mut to| writeln!(to, "# opening {}", self.opening).map(|()| Box::new(to) as _))
        };
        let to = opened.inspect_err(|_| _ = self.run.end_stream(file.clone(), false))?;
        self.debuggers.trace_to(to, file.path().display().to_string());
        self.trace_file = Some(TraceFile { inode: inode(file.path()), file });
        Ok(())
    }

    /// Shows what the chip's notes and the sanitizer have found since the last call. `make_way` is called before each
    /// message.
    pub fn report(&mut self, chip: &mut Machine, mut make_way: impl FnMut()) -> Result<(), Error> {
        for finding in chip.subscriber(&self.notes).take_findings() {
            self.show(finding, &mut make_way)?;
        }
        while let Some(finding) = self.checker.as_mut().and_then(Checker::next_finding) {
            self.show(finding, &mut make_way)?;
        }
        Ok(())
    }

    fn show(&mut self, mut finding: Finding, make_way: impl FnOnce()) -> Result<(), Error> {
        if self.only_warns {
            finding.severity = finding.severity.min(Severity::Warning);
        }
        if finding.severity == Severity::Error {
            self.errors += 1;
            self.run.count_error();
        } else if !self.run.admit(&finding, finding.is_vendors && !self.lists_vendor_notes) {
            return Ok(());
        }
        make_way();
        console::say(&finding);
        if finding.severity == Severity::Note { Ok(()) } else { self.append_to_log(&finding) }
    }

    /// Processes may share the log, so a message is one write. A log that fails is given up.
    fn append_to_log(&mut self, text: impl Display) -> Result<(), Error> {
        let Some((path, file)) = &mut self.log else { return Ok(()) };
        let written = file.write_all(format!("ttsim: {text}\n").as_bytes());
        written.map_err(|error| cannot_write(path, &error)).inspect_err(|_| self.log = None)
    }

    fn report_error(&mut self, text: impl Display) {
        console::error(&text);
        if let Err(error) = self.append_to_log(format_args!("error: {text}")) {
            console::error(error);
        }
    }

    /// A line, after a newline, for each group of cores that is in a kernel.
    pub(crate) fn core_positions(&self, chip: &Machine) -> String {
        let unknown = self.has_host.then(|| ttsim_debug::unknown_positions(&self.sources, chip));
        ttsim_debug::core_positions(&self.sources, chip) + &unknown.unwrap_or_default()
    }

    /// Answers [`Signal::Progress`].
    pub fn show_positions(&self, chip: &Machine) {
        let cores = self.core_positions(chip);
        let remark = if cores.is_empty() { ", with no kernel running" } else { "" };
        console::say(format_args!("note: the run is in cycle {}{remark}{cores}", chip.now()));
    }

    /// In the child of a fork, makes this the session of a new opening. What has been gathered is the parent's to write.
    pub(crate) fn restart(&mut self, chip: &mut Machine) {
        (self.opening, self.errors, self.trace_file) = (self.run.next_opening(), 0, None);
        self.profiler.restart(chip, &self.outputs, numbering(&self.run, self.opening));
    }

    /// Ends a session in which no time has passed, and leaves every output as it was.
    pub(crate) fn discard(&mut self) {
        if !std::mem::replace(&mut self.is_finished, true) {
            self.trace_path = None;
            self.run.return_opening(self.opening);
        }
    }

    /// Reports the end, writes the outputs and returns the exit status. A second call only reports.
    pub fn finish(&mut self, chip: &mut Machine, end: End) -> Status {
        let (mut status, report) = self.describe(chip, &end);
        report.into_iter().for_each(|text| self.report_error(text));
        let is_first = !std::mem::replace(&mut self.is_finished, true);
        for failure in if is_first { self.write_outputs(chip) } else { Vec::new() } {
            console::error(failure);
            if matches!(end, End::Exited(_)) {
                status = Status::BAD_INPUT;
            }
        }
        self.debuggers.finish(status.0);
        // This runs the chip on, so it comes after the outputs.
        if matches!(end, End::Hang) {
            let report = ttsim_debug::explain_hang(&self.sources, chip);
            self.report_error(report);
        }
        match (is_first, self.run.is_supervised()) {
            (true, true) => self.run.remove_stale_files(),
            (true, false) => self.run.say_closing_lines(self.has_host),
            (false, _) => {}
        }
        status
    }

    fn describe(&self, chip: &Machine, end: &End) -> (Status, Option<String>) {
        match end {
            // A host runs on, so it is for its exit to fail.
            End::Exited(status) if self.errors > 0 && !self.has_host && *status != Status::CLOSED_PIPE => {
                (Status::FAULT, None)
            }
            End::Exited(status) => (*status, None),
            End::Fault(fault) => (Status::FAULT, Some(self.sources.fault(chip, fault))),
            End::BadAccess(breach) => (Status::FAULT, Some(format!("in an access by the host: {breach}"))),
            End::Hang => (Status::FAULT, None),
            End::CycleLimit => {
                let (limit, cores) = (self.limit, self.core_positions(chip));
                let option = if self.has_host { "TTSIM_MAX_CYCLES" } else { "--max-cycles" };
                (Status::OUT_OF_CYCLES, Some(format!("the limit of {limit} cycles ({option}) is reached{cores}")))
            }
            End::Signal(signal) => (signal.status(), Some(interruption(chip, *signal) + &self.core_positions(chip))),
            End::Killed => (Status::KILLED, None),
            End::Failed(error) => (Status::BAD_INPUT, Some(error.to_string())),
        }
    }

    /// Writes every output that can be written, and returns the failures.
    fn write_outputs(&mut self, chip: &mut Machine) -> Vec<Error> {
        let mut failures = Vec::from_iter(self.before_run().err());
        let mut check =
            |path: &Path, done: io::Result<()>| failures.extend(done.err().map(|it| cannot_write(path, &it)));
        self.trace_path = None;
        self.debuggers.end_trace();
        if let Some(TraceFile { file, inode: own }) = self.trace_file.take() {
            let path = file.path().to_owned();
            check(&path, self.run.end_stream(file, inode(&path) == own));
        }
        if let Some(profile) = self.profiler.finish(chip) {
            let options = chip.options();
            let kind =
                format!("{} {:?} {:?}", chip.spec(), profile.totals.overrides, (options.instant, options.jitter));
            let mut has_all_traces = true;
            for (path, report) in profile.reports {
                has_all_traces &= self.outputs.noc_trace.as_ref() != Some(&path);
                check(&path, report.and_then(|mut it| self.run.write(&path, &kind, &profile.totals, it.as_mut())));
            }
            // Earlier traces stay if none could take their place.
            if let Some(folder) =
                self.outputs.noc_trace.as_ref().filter(|_| has_all_traces || !profile.noc_traces.is_empty())
            {
                check(folder, self.run.add_noc_traces(folder, &profile.noc_traces));
            }
            if let Some(longest) = profile.longest {
                check("the table of --top".as_ref(), self.run.add_longest(longest));
            }
            profile.warning.into_iter().for_each(|warning| console::say(format_args!("warning: {warning}")));
        }
        failures
    }
}

pub(crate) fn interruption(chip: &Machine, signal: Signal) -> String {
    format!("interrupted in cycle {}{}", chip.now(), if signal == Signal::Terminate { " by SIGTERM" } else { "" })
}
