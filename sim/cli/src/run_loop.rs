//! What `ttsim run` and `ttsim replay` share: the loop that takes a workload through a session.

use crate::checkpoint::{self, Checkpoints};
use crate::progress::Progress;
use crate::summary::summary;
use crate::terminal::{self, Status};
use crate::workload::Workload;
use std::sync::Arc;
use std::time::Instant;
use ttsim_job::{Error, Stop};
use ttsim_session::{Config, End, Session, SharedRun, Signal, Signals, variables};
use ttsim_traces::parse;

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// Do not show progress or the final summary
    #[arg(short, long, env = variables::QUIET, value_parser = parse::switch)]
    pub quiet: bool,
    #[command(flatten)]
    pub config: Config,
    #[command(flatten)]
    pub checkpoints: checkpoint::Arguments,
}

/// Runs the workload to its end, and writes every report.
pub fn run(workload: &mut dyn Workload, arguments: &Arguments, signals: &Signals) -> Result<Status, Error> {
    arguments.checkpoints.guard(|| run_and_report(workload, arguments, signals))
}

fn run_and_report(workload: &mut dyn Workload, arguments: &Arguments, signals: &Signals) -> Result<Status, Error> {
    let config = &arguments.config;
    config.check(workload.parts().0.cluster())?;
    signals.catch_stops()?;
    // A checkpoint that is refused must not cost the user an earlier trace.
    let mut checkpoints = Checkpoints::begin(&arguments.checkpoints, workload, config, signals, arguments.quiet)?;
    let (machine, sources) = workload.parts();
    let mut session = Session::start(config, machine, sources, Arc::new(SharedRun::of_command()))?;
    let caught = signals.clone();
    session.debuggers.stop_waiting_when(move || caught.should_stop());
    session.debuggers.keep_history(machine, config.plans_speed());
    session.before_run()?;
    session.show_findings(std::mem::take(&mut checkpoints.early_findings))?;

    let began = Instant::now();
    let exited = simulate(workload, &mut session, &mut checkpoints, signals, arguments.quiet);
    let machine = workload.parts().0;
    machine.catch_up();
    let summary = summary(machine, began.elapsed());
    let unfinished_lines = machine.take_last_output();
    let printed = terminal::output(|stdout| stdout.write_all(&unfinished_lines));
    let end =
        exited.and_then(|code| Ok(printed.and_then(|_| workload.conclude(code))?)).map_or_else(|end| end, End::Exited);
    let has_summary = !matches!(end, End::Exited(Status::CLOSED_PIPE) | End::Killed | End::Failed(_));
    let status = session.finish(workload.parts().0, end);
    checkpoints.end();
    if has_summary && !arguments.quiet {
        summary.into_iter().for_each(terminal::say);
    }
    Ok(status)
}

/// Runs until the guest exits with a code, passing on its output and what the tools find.
fn simulate(
    workload: &mut dyn Workload,
    session: &mut Session,
    checkpoints: &mut Checkpoints,
    signals: &Signals,
    quiet: bool,
) -> Result<i32, End> {
    // The bar would get in the way of a debugger's messages.
    let quiet = quiet || session.debuggers.are_on();
    let (mut progress, limit) = (Progress::new(!quiet), session.limit());
    loop {
        let stop = match checkpoints.early_stop.take().or(session.debuggers.travel(workload)?) {
            Some(stop) => stop,
            None => workload.advance(&mut session.debuggers, limit.min(checkpoints.due()))?,
        };
        let machine = workload.parts().0;
        let (output, now) = (checkpoints.take_output(machine), machine.now());
        if let Some(&last) = output.last() {
            progress.clear();
            // The bar would overwrite an unfinished line.
            progress.wanted = !quiet && last == b'\n';
            if terminal::output(|stdout| stdout.write_all(&output))? == Status::CLOSED_PIPE {
                return Err(End::Exited(Status::CLOSED_PIPE));
            }
        }
        session.report(machine, || progress.clear())?;
        session.follow_annotations(machine)?;
        if signals.take_progress() {
            progress.clear();
            machine.catch_up();
            session.show_positions(machine);
        }
        match stop {
            Stop::Reached => checkpoints.save_if_due(workload, now)?,
            Stop::Exited(code) => return Ok(code),
            Stop::Stuck => return Err(End::Hang),
            Stop::Fault(fault) => return Err(End::Fault(fault)),
        }
        if now >= limit {
            return Err(End::CycleLimit);
        }
        if let Some(signal) = signals.stop().or_else(|| session.is_terminated().then_some(Signal::Terminate)) {
            return Err(End::Signal(signal));
        }
        progress.show(workload.parts().0);
    }
}
