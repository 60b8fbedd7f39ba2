//! What `ttsim run` and `ttsim replay` share: a chip run to its end with the tools that the options ask for.

use crate::checkpoint::{self, Checkpoints};
use crate::options::Simulation;
use crate::progress::Progress;
use crate::summary::summary;
use crate::terminal::{self, Interrupt, Status};
use std::collections::HashSet;
use std::path::Path;
use std::time::Instant;
use ttsim_chip::Chip;
use ttsim_debug::{Checker, Sources};
use ttsim_gdb::{Abort, Debuggers};
use ttsim_job::{Cycle, Error, Resumed, Stop};
use ttsim_profile::Profiler;

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// Show no progress and no summary
    #[arg(short, long)]
    pub quiet: bool,
    #[command(flatten)]
    pub simulation: Simulation,
    #[command(flatten)]
    pub checkpoints: checkpoint::Arguments,
}

/// A job or a recording, on its chip.
pub trait Workload {
    /// The chip, and what is known of its programs.
    fn parts(&mut self) -> (&mut Chip, &Sources);
    /// Runs for a short while, and at most to `until`. No result may depend on the host's speed.
    fn advance(&mut self, debuggers: &mut Debuggers, until: Cycle) -> Result<Stop, Abort>;
    /// Judges the results of a run that has come to its end with this exit code.
    fn conclude(&mut self, code: i32) -> Result<Status, Error>;
    /// Writes a checkpoint that carries the guest's output so far.
    fn save(&self, path: &Path, output: &[u8]) -> Result<(), Error>;
    /// Goes to a checkpoint's cycle, as [`ttsim_job::Run::resume`] does.
    fn resume(&mut self, path: &Path, progress: &mut dyn FnMut(Cycle, Cycle)) -> Result<Resumed, Error>;
}

/// Why the simulation is over.
enum End {
    Stop(Stop),
    Interrupted,
    /// The output's reader has left.
    ClosedPipe,
}

struct Session<'a> {
    arguments: &'a Arguments,
    workload: &'a mut dyn Workload,
    checker: Option<Checker>,
    debuggers: Debuggers,
    checkpoints: Checkpoints<'a>,
}

/// Runs the workload to its end, and writes every report.
pub fn run(workload: &mut dyn Workload, arguments: &Arguments) -> Result<Status, Error> {
    arguments.checkpoints.guard(|| run_and_report(workload, arguments))
}

fn run_and_report(workload: &mut dyn Workload, arguments: &Arguments) -> Result<Status, Error> {
    let simulation = &arguments.simulation;
    let outputs = simulation.profiling.outputs();
    outputs.check().map_err(Error::new)?;
    let settings = simulation.debugging.settings(workload.parts().0.spec())?;
    // A checkpoint that is refused must not cost the user an earlier trace.
    let checkpoints = Checkpoints::begin(&arguments.checkpoints, workload, arguments.quiet)?;
    let (chip, sources) = workload.parts();
    let debuggers = Debuggers::new(settings, chip, sources)?;
    let attach = || Checker::attach(chip, sources, &simulation.suppress, simulation.check_log.as_deref());
    let checker = simulation.check.then(attach).transpose().map_err(Error::new)?;
    let mut profiler = Profiler::attach(chip, sources, &outputs).map_err(Error::new)?;
    let mut session = Session { arguments, workload, checker, debuggers, checkpoints };

    let began = Instant::now();
    let end = match session.simulate() {
        Ok(end) => end,
        Err(Abort::Killed) => return Ok(Status(Abort::KILLED_STATUS)),
        Err(Abort::Failed(error)) => return Err(error),
    };
    let host_time = began.elapsed();

    // Explaining a hang runs the chip on.
    let chip = session.workload.parts().0;
    let (summary, profiled) = (summary(&chip.stats(), chip.spec(), host_time), profiler.finish(chip));
    let status = session.conclude(&end);
    session.checkpoints.end();
    session.debuggers.finish(status.as_ref().unwrap_or(&Status::BAD_INPUT).0);
    profiled.map_err(Error::new)?.into_iter().for_each(terminal::say);
    if !arguments.quiet && status != Ok(Status::CLOSED_PIPE) {
        summary.into_iter().for_each(terminal::say);
    }
    status
}

impl Session<'_> {
    /// Runs to the end, passing on output, notes and findings.
    fn simulate(&mut self) -> Result<End, Abort> {
        let Self { arguments, workload, checker, debuggers, checkpoints } = self;
        let limit = arguments.simulation.max_cycles.map_or(Cycle::NEVER, Cycle).min(Cycle::NEVER);
        // The bar would get in the way of a debugger's messages.
        let quiet = arguments.quiet || debuggers.are_on();
        let mut progress = Progress::new(!quiet);
        let mut noted = HashSet::new();
        // A run that waits for GDB would not notice.
        let interrupt = (!arguments.simulation.debugging.has_gdb()).then(Interrupt::catch).transpose()?;
        loop {
            let stop = match checkpoints.early_stop.take() {
                Some(stop) => stop,
                None => workload.advance(debuggers, limit.min(checkpoints.due()))?,
            };
            let (chip, sources) = workload.parts();
            let (output, now) = (checkpoints.take_output(chip), chip.now());
            if let Some(&last) = output.last() {
                progress.clear();
                // The bar would overwrite an unfinished line.
                progress.wanted = !quiet && last == b'\n';
                if terminal::output(|stdout| stdout.write_all(&output))? == Status::CLOSED_PIPE {
                    return Ok(End::ClosedPipe);
                }
            }
            for (tile, note) in chip.take_notes() {
                if noted.insert(note.what.clone()) {
                    progress.clear();
                    terminal::say(format_args!("note: {}", sources.note(chip, tile, &note)));
                }
            }
            while let Some(finding) = checker.as_mut().and_then(Checker::next_finding) {
                progress.clear();
                terminal::say(finding.map_err(Error::new)?);
            }
            if stop == Stop::Reached {
                checkpoints.save_if_due(*workload, now)?;
            }
            if stop != Stop::Reached || now >= limit {
                return Ok(End::Stop(stop));
            }
            if interrupt.as_ref().is_some_and(Interrupt::has_come) {
                return Ok(End::Interrupted);
            }
            progress.show(now);
        }
    }

    /// Reports why the run stopped.
    fn conclude(&mut self, end: &End) -> Result<Status, Error> {
        let (chip, sources) = self.workload.parts();
        let unfinished_lines = chip.take_last_output();
        terminal::output(|stdout| stdout.write_all(&unfinished_lines))?;
        let (now, cores) = (chip.now(), || ttsim_debug::core_positions(sources, chip));
        let (status, report) = match end {
            End::ClosedPipe => return Ok(Status::CLOSED_PIPE),
            End::Stop(Stop::Exited(code)) => {
                let status = self.workload.conclude(*code)?;
                return Ok(if self.checker.as_ref().is_some_and(Checker::found_errors) {
                    Status::FAULT
                } else {
                    status
                });
            }
            End::Interrupted => (Status::INTERRUPTED, format!("interrupted in cycle {now}{}", cores())),
            End::Stop(Stop::Reached) => {
                (Status::OUT_OF_CYCLES, format!("the limit of {now} cycles (--max-cycles) is reached{}", cores()))
            }
            End::Stop(Stop::Stuck) => (Status::FAULT, ttsim_debug::explain_hang(sources, chip)),
            End::Stop(Stop::Fault(fault)) => (Status::FAULT, sources.fault(chip, fault)),
        };
        terminal::error(report);
        Ok(status)
    }
}
