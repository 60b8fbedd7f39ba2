//! When a run or a replay saves and resumes.

use crate::progress::Progress;
use crate::terminal;
use crate::workload::Workload;
use std::ops::ControlFlow;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use ttsim_debug::{Finding, NoteReporter};
use ttsim_job::{Choice, Cycle, Error, OutputTail, Resumed, Stop};
use ttsim_machine::Machine;
use ttsim_session::{Config, Signals};
use ttsim_traces::{FileRoles, parse};

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Checkpoints")]
pub struct Arguments {
    /// Save a checkpoint to this file at the cycle given by --checkpoint-at, and keep running
    #[arg(long, value_name = "FILE", requires = "checkpoint_at", conflicts_with = "files")]
    checkpoint: Option<PathBuf>,
    /// Cycle at which to save the checkpoint (a nominal cycle in instant mode)
    #[arg(long, value_name = "CYCLE", requires = "checkpoint", value_parser = parse::number::<u64>)]
    checkpoint_at: Option<u64>,
    /// Resume from a checkpoint that was saved with the same programs and options
    #[arg(long, value_name = "FILE", conflicts_with = "files")]
    resume: Option<PathBuf>,
}

impl Arguments {
    pub fn file_roles(&self) -> FileRoles {
        let mut files = FileRoles::default();
        files.input("the checkpoint to resume", &self.resume).output("--checkpoint", &self.checkpoint);
        files
    }

    pub fn are_used(&self) -> bool {
        self.resume.is_some() || self.checkpoint.is_some()
    }

    /// The chip that the options meant when the checkpoint to resume was saved, and a note if that is another now.
    pub fn migrate(&self, chip: Choice) -> (Choice, Option<String>) {
        let migrated = self.resume.as_ref().and_then(|it| Some((it, ttsim_job::migrate_checkpoint_chip(it, &chip)?)));
        match migrated {
            Some((path, then)) => (then, Some(format!("{}: {}", path.display(), Choice::VERSION_1_NOTE))),
            None => (chip, None),
        }
    }

    /// Does `run`, which resumes the checkpoint if there is one.
    ///
    /// The checksum finds damage, but a file can be forged to pass it, and the state has too many invariants to check.
    /// The model's own checks stop at an impossible one, and this makes an error of that.
    pub fn guard<T>(&self, run: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        static CAUSE: OnceLock<String> = OnceLock::new();
        let Some(path) = &self.resume else { return run() };
        panic::set_hook(Box::new(|info| _ = CAUSE.set(info.to_string().lines().last().unwrap_or_default().to_owned())));
        panic::catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|_| {
            let cause = CAUSE.get().map_or("", String::as_str);
            let what = format!(
                "the checkpoint holds an impossible state ({cause}); if ttsim wrote the file, please \
                         report this as a bug"
            );
            Err(Error::new(what).within(format_args!("cannot resume {}", path.display())))
        })
    }
}

/// A run's checkpoints, and the guest's output that travels with them.
pub struct Checkpoints<'a> {
    /// The checkpoint that has yet to be saved.
    wanted: Option<(&'a Path, Cycle)>,
    /// The output for it to carry.
    printed: OutputTail,
    /// The output that came with the checkpoint resumed, until it has been printed again.
    earlier: Vec<u8>,
    /// How the run ended, if it did on the way to the checkpoint that was resumed.
    pub early_stop: Option<Stop>,
    /// The notes and warnings that it met on that way.
    pub early_findings: Vec<Finding>,
}

impl<'a> Checkpoints<'a> {
    /// Resumes the run, if that is asked for.
    pub fn begin(
        arguments: &'a Arguments,
        run: &mut dyn Workload,
        config: &Config,
        signals: &Signals,
        quiet: bool,
    ) -> Result<Self, Error> {
        if arguments.resume.is_some() && config.checking.is_on() {
            return Err(Error::new("--resume cannot be used with --check or --check-warn, which need the whole run"));
        }
        if config.plans_speed() && arguments.are_used() {
            let option = if config.timed.is_empty() { "--only follows" } else { "--timed counts" };
            return Err(Error::new(format_args!(
                "{option} launches from the start, so it cannot be used with a checkpoint"
            )));
        }
        arguments.checkpoint.as_deref().map(ttsim_job::check_writable).transpose()?;
        let resumed = arguments.resume.as_deref().map(|path| resume(run, path, config, signals, quiet)).transpose()?;
        let (resumed, early_findings) = resumed.map_or((None, Vec::new()), |(it, findings)| (Some(it), findings));
        for (path, key) in arguments.resume.iter().cycle().zip(resumed.iter().flat_map(|it| &it.retired_keys)) {
            terminal::say(format_args!("warning: {}: {key}", path.display()));
        }
        let (earlier, stop) = resumed.map_or((Vec::new(), Stop::Reached), |it| (it.output, it.stop));
        let early_stop = (stop != Stop::Reached).then_some(stop);
        let wanted = arguments.checkpoint.as_deref().zip(arguments.checkpoint_at.map(Cycle));
        let now = run.parts().0.now();
        match wanted {
            Some((_, at)) if at < now => {
                Err(Error::new(format_args!("--checkpoint-at is {at}, but the run resumes at cycle {now}")))
            }
            _ => Ok(Self { wanted, printed: OutputTail::default(), earlier, early_stop, early_findings }),
        }
    }

    /// The cycle at which the run has to pause.
    pub fn due(&self) -> Cycle {
        self.wanted.map_or(Cycle::NEVER, |(_, at)| at)
    }

    /// What is to be printed next.
    pub fn take_output(&mut self, machine: &mut Machine) -> Vec<u8> {
        let mut output = std::mem::take(&mut self.earlier);
        output.extend(machine.take_output());
        if self.wanted.is_some() {
            self.printed.extend(&output);
        }
        output
    }

    /// Saves the run, once, if it has reached the cycle.
    pub fn save_if_due(&mut self, run: &mut dyn Workload, now: Cycle) -> Result<(), Error> {
        let Some((path, _)) = self.wanted.take_if(|(_, at)| *at <= now) else { return Ok(()) };
        run.parts().0.catch_up();
        run.save(path, self.printed.bytes())
    }

    /// Warns of a checkpoint that was never due.
    pub fn end(self) {
        if let Some((path, at)) = self.wanted {
            terminal::say(format_args!("warning: the run ended before cycle {at}, so {} is not saved", path.display()));
        }
    }
}

/// Resumes the run, and tells the user if that takes running it again. Returns the notes and warnings of that part too,
/// since the build that saved the file may have had none.
fn resume(
    run: &mut dyn Workload,
    path: &Path,
    config: &Config,
    signals: &Signals,
    quiet: bool,
) -> Result<(Resumed, Vec<Finding>), Error> {
    let (sources, mut repeat) = (run.parts().1.clone(), None);
    let resumed = run.resume(path, &mut |machine, cycle| {
        let (progress, _) = repeat.get_or_insert_with(|| {
            let (path, nominal) = (path.display(), if machine.options().instant { "nominal " } else { "" });
            terminal::say(format_args!(
                "note: another build of ttsim saved {path}, so the run is repeated from the start up to \
                 {nominal}cycle {cycle}"
            ));
            (Progress::new(!quiet), NoteReporter::attach(machine, &sources, &config.checking.suppress, false))
        });
        if signals.take_progress() {
            progress.clear();
            let cores = ttsim_debug::core_positions(&sources, machine);
            let now = ttsim_debug::cycle_name(machine, machine.now());
            terminal::say(format_args!("note: the run is in {now}, on the way to the checkpoint at {cycle}{cores}"));
        }
        progress.show(machine);
        // The session answers the signal.
        if signals.should_stop() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    let findings = repeat.map(|(_, notes)| run.parts().0.unsubscribe(notes).take_findings());
    if resumed.stop != Stop::Reached {
        terminal::say(format_args!(
            "warning: with this build, the run ends before the cycle at which {} was saved",
            path.display()
        ));
    }
    Ok((resumed, findings.unwrap_or_default()))
}
