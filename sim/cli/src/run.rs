//! `ttsim run`.

use crate::checkpoint::{self, Checkpoints};
use crate::options::Simulation;
use crate::summary::summary;
use crate::terminal::{self, Status};
use clap::ArgGroup;
use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use ttsim_debug::Checker;
use ttsim_gdb::{Abort, Debuggers};
use ttsim_job::{CoreKind, Cycle, Error, Job, Kernel, Manifest, Program, Results, Run, Stop, TileRange};
use ttsim_profile::Profiler;

/// The cycles between looks at the guest's output. It is fixed, so that no result depends on the host's speed.
const SLICE_CYCLES: u64 = 16_384;
/// Runs shorter than this show no progress.
const QUIET_TIME: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
#[command(group = ArgGroup::new("programs").required(true).multiple(true))]
pub struct Arguments {
    /// An ELF, or a manifest (*.toml)
    #[arg(group = "programs")]
    file: Option<PathBuf>,
    /// An ELF for BRISC
    #[arg(long, group = "programs", value_name = "ELF")]
    brisc: Option<PathBuf>,
    /// An ELF for NCRISC
    #[arg(long, group = "programs", value_name = "ELF")]
    ncrisc: Option<PathBuf>,
    /// An ELF for TRISC0
    #[arg(long, group = "programs", value_name = "ELF")]
    trisc0: Option<PathBuf>,
    /// An ELF for TRISC1
    #[arg(long, group = "programs", value_name = "ELF")]
    trisc1: Option<PathBuf>,
    /// An ELF for TRISC2
    #[arg(long, group = "programs", value_name = "ELF")]
    trisc2: Option<PathBuf>,
    /// The tiles that run the ELFs, as logical columns and rows: 3,2 or 0-3,0-1 or all [default: 0,0]
    #[arg(long, value_name = "RANGE")]
    tiles: Option<TileRange>,
    /// Show no progress and no summary
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    simulation: Simulation,
    #[command(flatten)]
    checkpoints: checkpoint::Arguments,
}

impl Arguments {
    fn manifest(&self) -> Result<Manifest, Error> {
        let paths = [&self.brisc, &self.trisc0, &self.trisc1, &self.trisc2, &self.ncrisc];
        let by_core =
            CoreKind::ALL.into_iter().zip(paths).filter_map(|(core, path)| Some((Some(core), path.as_ref()?)));
        if let Some(path) = self.file.as_ref().filter(|path| is_manifest(path)) {
            if self.tiles.is_some() || by_core.count() > 0 {
                return Err(Error::new("a manifest names its own kernels and tiles; leave out --tiles and other ELFs"));
            }
            let mut manifest = Manifest::read(path, &self.simulation.chip.choice())?;
            manifest.job.set(&self.simulation.what_if.overrides()?)?;
            return Ok(manifest);
        }
        let mut job = Job::new(self.simulation.spec()?);
        for (core, path) in self.file.iter().map(|path| (None, path)).chain(by_core) {
            job.add_kernel(Kernel {
                core,
                tiles: self.tiles.unwrap_or_default(),
                ..Kernel::new(Program::read(path)?)
            })?;
        }
        Ok(Manifest { job, results: Results::default() })
    }
}

fn is_manifest(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

pub fn main(arguments: &Arguments) -> Result<Status, Error> {
    let simulation = &arguments.simulation;
    let Manifest { job, results } = arguments.manifest()?;
    let outputs = simulation.profiling.outputs();
    outputs.check().map_err(Error::new)?;
    let mut run = job.start(simulation.chip_options())?;
    let mut debuggers = Debuggers::new(simulation.debugging.settings(run.chip.spec())?, &run.chip, &run.sources)?;
    let mut checkpoints = Checkpoints::begin(&arguments.checkpoints, &mut run)?;
    let attach = || Checker::attach(&mut run.chip, &run.sources, &simulation.suppress, simulation.check_log.as_deref());
    let mut checker = simulation.check.then(attach).transpose().map_err(Error::new)?;
    let mut profiler = Profiler::attach(&mut run.chip, &run.sources, &outputs).map_err(Error::new)?;

    let began = Instant::now();
    let stop = match simulate(
        &mut run,
        checker.as_mut(),
        &mut debuggers,
        &mut checkpoints,
        simulation.max_cycles,
        arguments.quiet,
    ) {
        Ok(stop) => stop,
        Err(Abort::Killed) => return Ok(Status(Abort::KILLED_STATUS)),
        Err(Abort::Failed(error)) => return Err(error),
    };
    let host_time = began.elapsed();

    // Explaining a hang runs the chip on.
    let (stats, profiled) = (run.chip.stats(), profiler.finish(&mut run.chip));
    let status = stop.as_ref().map_or(Ok(Status::CLOSED_PIPE), |stop| conclude(&mut run, stop, &results));
    let found_errors = matches!(stop, Some(Stop::Exited(_))) && checker.is_some_and(|checker| checker.found_errors());
    let status = status.map(|status| if found_errors { Status::FAULT } else { status });
    checkpoints.end();
    debuggers.finish(status.as_ref().unwrap_or(&Status::BAD_INPUT).0);
    profiled.map_err(Error::new)?.into_iter().for_each(terminal::say);
    if !arguments.quiet && status != Ok(Status::CLOSED_PIPE) {
        summary(&stats, run.chip.spec(), host_time).into_iter().for_each(terminal::say);
    }
    status
}

/// Runs to the end, passing on output, notes and findings. `None` means that the output's reader has left.
fn simulate(
    run: &mut Run,
    mut checker: Option<&mut Checker>,
    debuggers: &mut Debuggers,
    checkpoints: &mut Checkpoints,
    max_cycles: Option<u64>,
    quiet: bool,
) -> Result<Option<Stop>, Abort> {
    let limit = max_cycles.map_or(Cycle::NEVER, Cycle).min(Cycle::NEVER);
    // The bar would get in the way of a debugger's messages.
    let quiet = quiet || debuggers.are_on();
    let mut progress = Progress { began: Instant::now(), bar: None, wanted: !quiet };
    let mut noted = HashSet::new();
    loop {
        let slice_end = Cycle((run.chip.now().0 + 1).next_multiple_of(SLICE_CYCLES));
        let stop = debuggers.run(&mut run.chip, slice_end.min(limit).min(checkpoints.due()))?;
        let output = checkpoints.take_output(run);
        if let Some(&last) = output.last() {
            progress.clear();
            // The bar would overwrite an unfinished line.
            progress.wanted = !quiet && last == b'\n';
            if terminal::output(|stdout| stdout.write_all(&output))? == Status::CLOSED_PIPE {
                return Ok(None);
            }
        }
        for (tile, note) in run.chip.take_notes() {
            if noted.insert(note.what.clone()) {
                progress.clear();
                terminal::say(format_args!("note: {}", run.sources.note(&run.chip, tile, &note)));
            }
        }
        while let Some(finding) = checker.as_mut().and_then(|checker| checker.next_finding()) {
            progress.clear();
            terminal::say(finding.map_err(Error::new)?);
        }
        if stop == Stop::Reached {
            checkpoints.save_if_due(run)?;
        }
        if !matches!(stop, Stop::Reached) || run.chip.now() >= limit {
            progress.clear();
            return Ok(Some(stop));
        }
        progress.show(run.chip.now());
    }
}

/// Reports why the run stopped, and handles its tensors if it ran to its end.
fn conclude(run: &mut Run, stop: &Stop, results: &Results) -> Result<Status, Error> {
    match *stop {
        Stop::Exited(code) => {
            results.write_outputs(run)?;
            let mismatches = if code == 0 { results.mismatches(run)? } else { Vec::new() };
            mismatches.iter().for_each(terminal::error);
            Ok(if mismatches.is_empty() { Status::of_guest(code) } else { Status::MISMATCH })
        }
        Stop::Reached => {
            let (now, cores) = (run.chip.now(), ttsim_debug::core_positions(&run.sources, &run.chip));
            terminal::error(format_args!("the limit of {now} cycles (--max-cycles) is reached{cores}"));
            Ok(Status::OUT_OF_CYCLES)
        }
        Stop::Stuck => {
            terminal::error(ttsim_debug::explain_hang(&run.sources, &mut run.chip));
            Ok(Status::FAULT)
        }
        Stop::Fault(ref fault) => {
            terminal::error(run.sources.fault(&run.chip, fault));
            Ok(Status::FAULT)
        }
    }
}

/// A line on stderr while a long run lasts. Indicatif draws it only on a terminal.
struct Progress {
    began: Instant,
    bar: Option<ProgressBar>,
    wanted: bool,
}

impl Progress {
    fn show(&mut self, now: Cycle) {
        let elapsed = self.began.elapsed();
        if self.wanted && elapsed >= QUIET_TIME {
            let style = || ProgressStyle::with_template("ttsim: {msg}").expect("the template is valid");
            let bar = self.bar.get_or_insert_with(|| ProgressBar::no_length().with_style(style()));
            let rate = HumanCount((now.0 as f64 / elapsed.as_secs_f64()) as u64);
            bar.set_message(format!("cycle {} after {} s ({rate} a second)", HumanCount(now.0), elapsed.as_secs()));
        }
    }

    fn clear(&mut self) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
    }
}
