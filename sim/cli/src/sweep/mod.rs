//! `ttsim sweep`.
//!
//! Each point is a `ttsim run` or `ttsim replay` of its own, and leaves its files in one folder under a name that is
//! made from all that decides its result. So a sweep resumes by leaving out the points that have a result there.

mod child;
mod point;
mod slurm;
mod table;
mod work;

pub use slurm::Task;

use crate::terminal::{self, Status};
use point::{Outcome, Plan, Point};
use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;
use std::{env, fs, thread};
use ttsim_job::{Axis, Error, Replay};
use ttsim_session::{ChipChoice, Signals, WhatIf, variables};
use ttsim_traces::{parse, whole_file};
use work::Work;

const MAX_POINTS: usize = 100_000;
/// How often a sweep looks for SIGUSR1.
const SIGNAL_PERIOD: Duration = Duration::from_millis(10);

#[derive(clap::Args)]
pub struct Arguments {
    /// An ELF, a manifest or a recording
    file: PathBuf,
    /// Values to try for a constant that `ttsim timings` lists; may be repeated. Each combination of values is one run,
    /// called a point
    #[arg(long, value_name = "KEY=A,B,..", required_unless_present = "grid")]
    vary: Vec<Axis>,
    /// Read the values to try from a TOML file, with one array per constant
    #[arg(long, value_name = "FILE")]
    grid: Option<PathBuf>,
    /// CSV file to write, with one row per point
    #[arg(short, long, value_name = "FILE", default_value = "sweep.csv")]
    out: PathBuf,
    /// Directory for each point's statistics and log [default: the CSV file's name with the extension .points]
    #[arg(long, value_name = "DIR")]
    points: Option<PathBuf>,
    /// Number of points to run in parallel [default: one per CPU, or no limit with --slurm]
    #[arg(short, long, value_name = "N", value_parser = parse::threads)]
    jobs: Option<usize>,
    /// Run the points as a Slurm job array, and wait for it
    #[arg(long)]
    slurm: bool,
    /// Pass an option to sbatch, such as --sbatch=--time=30; may be repeated
    #[arg(long, value_name = "OPTION", requires = "slurm", allow_hyphen_values = true)]
    sbatch: Vec<OsString>,
    /// Fail a point that runs for more than N cycles
    #[arg(long, env = variables::MAX_CYCLES, value_name = "N", value_parser = parse::number::<u64>)]
    max_cycles: Option<u64>,
    /// More options for `ttsim run` or `ttsim replay`, applied to every point
    #[arg(last = true, value_name = "OPTIONS")]
    options: Vec<OsString>,
    #[command(flatten)]
    chip: ChipChoice,
    #[command(flatten)]
    what_if: WhatIf,
}

impl Arguments {
    fn axes(&self) -> Result<Vec<Axis>, Error> {
        let (mut axes, retired) = self.grid.as_deref().map(Axis::read_all).transpose()?.unwrap_or_default();
        retired.iter().for_each(|key| terminal::say(format_args!("warning: {key}")));
        axes.extend(self.vary.iter().cloned());
        for (index, Axis { key, values }) in axes.iter().enumerate() {
            if axes[..index].iter().any(|earlier| earlier.key == *key) {
                return Err(Error::new(format_args!("{key} is varied twice")));
            }
            if values.iter().collect::<std::collections::HashSet<_>>().len() < values.len() {
                return Err(Error::new(format_args!("{key} is given the same value twice")));
            }
        }
        match axes.iter().try_fold(1_usize, |points, axis| points.checked_mul(axis.values.len())) {
            _ if axes.is_empty() => Err(Error::new("the --grid file lists no constant to vary")),
            Some(..=MAX_POINTS) => Ok(axes),
            _ => Err(Error::new(format_args!("the grid has more than the limit of {MAX_POINTS} points"))),
        }
    }

    /// The arguments that all points share.
    fn command(&self) -> Result<Vec<OsString>, Error> {
        let mut inputs = self.chip.cluster.iter().chain([&self.file]);
        if let Some(path) =
            inputs.find(|it| whole_file::is_descriptor(it) || it.metadata().is_ok_and(|it| !it.is_file()))
        {
            return Err(Error::new("this must be a regular file, because every point of the sweep reads it again")
                .within(path.display()));
        }
        let verb = if Replay::recognises(&self.file) { "replay" } else { "run" };
        let (choice, overrides) = (self.chip.choice(), self.what_if.overrides()?.to_string());
        let options = [
            ("arch", choice.arch),
            ("board", choice.board),
            ("harvest", choice.harvest),
            ("set", Some(overrides)),
            ("max-cycles", self.max_cycles.map(|cycles| cycles.to_string())),
        ];
        let options = options.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?).into()));
        let file = std::path::absolute(&self.file).map_err(Error::new)?;
        let cluster = self.chip.cluster.iter().flat_map(|path| ["--cluster".into(), path.into()]);
        let links = self.chip.link.iter().map(|change| format!("--link={change}").into());
        Ok([verb.into(), file.into()]
            .into_iter()
            .chain(options)
            .chain(cluster)
            .chain(links)
            .chain(self.options.iter().cloned())
            .collect())
    }
}

/// Every combination of values, with the last axis changing fastest.
fn combinations(axes: &[Axis]) -> Vec<Vec<u32>> {
    axes.iter().fold(vec![Vec::new()], |earlier, axis| {
        earlier
            .iter()
            .flat_map(|values| axis.values.iter().map(move |&value| [values, &[value][..]].concat()))
            .collect()
    })
}

fn make_plan(arguments: &Arguments, axes: &[Axis]) -> Result<Plan, Error> {
    let (command, executable) = (arguments.command()?, env::current_exe().map_err(Error::new)?);
    let build = fs::metadata(&executable).map(|status| (status.len(), status.modified().ok())).ok();
    let mut shared = DefaultHasher::new();
    let Work { checksum, wiring, mut files, variables } = work::load(&command)?;
    // No result depends on the number of threads, or on what is shown.
    let decides = |name: &OsString| name != variables::THREADS && name != variables::QUIET;
    let deciding = Vec::from_iter(variables.iter().filter(|(name, _)| decides(name)));
    (checksum, wiring, &command, deciding, build).hash(&mut shared);
    let point = |values: Vec<u32>| {
        let mut settings: Vec<_> = axes.iter().zip(&values).map(|(it, value)| format!("{}={value}", it.key)).collect();
        settings.sort();
        let mut name = shared.clone();
        settings.hash(&mut name);
        Point { name: format!("{:016x}", name.finish()), settings: settings.join(","), values }
    };

    let folder = arguments.points.clone().unwrap_or_else(|| arguments.out.with_extension("points"));
    files.extend(&arguments.what_if.file_roles()).input("the grid", &arguments.grid);
    files.output("--out", [&arguments.out]).output_folder("--points", [&folder], point::is_file_name);
    files.check().map_err(Error::new)?;
    // The table of a sweep that is resumed only sums up its points.
    let check =
        if folder.is_dir() && table::is_table(&arguments.out) { whole_file::check_refresh } else { whole_file::check };
    check(&arguments.out).map_err(|error| ttsim_job::cannot_write(&arguments.out, &error))?;
    fs::create_dir_all(&folder).map_err(|error| Error::new(error).within(folder.display()))?;
    Ok(Plan {
        executable: executable.into(),
        working_folder: env::current_dir().map_err(Error::new)?.into(),
        folder: std::path::absolute(folder).map_err(Error::new)?.into(),
        command,
        variables,
        points: combinations(axes).into_iter().map(point).collect(),
    })
}

pub fn main(arguments: &Arguments) -> Result<Status, Error> {
    let signals = Signals::catch_progress()?;
    let axes = arguments.axes()?;
    let plan = make_plan(arguments, &axes)?;
    let (all, open) = (plan.points.len(), plan.unfinished().len());
    terminal::say(format_args!("{all} points, of which {} are done already", all - open));

    signals.catch_stops()?;
    let ran = thread::scope(|scope| {
        let running = scope.spawn(|| match arguments.slurm {
            true => slurm::run(&plan, arguments.jobs, &arguments.sbatch, &signals),
            false => run_locally(&plan, arguments.jobs, &signals),
        });
        while !running.is_finished() {
            if signals.take_progress() {
                terminal::say(format_args!("note: {} of {all} points are done", all - plan.unfinished().len()));
            }
            thread::sleep(SIGNAL_PERIOD);
        }
        running.join().unwrap_or_else(|it| std::panic::resume_unwind(it))
    });
    let outcomes: Vec<_> = plan.points.iter().map(|point| plan.outcome(point)).collect();
    whole_file::refresh(&arguments.out, |file| table::write(file, &axes, &plan, &outcomes))
        .map_err(|error| ttsim_job::cannot_write(&arguments.out, &error))?;
    ran?;
    show_warnings(&plan);
    let done = outcomes.iter().filter(|outcome| matches!(outcome, Outcome::Done(_))).count();
    terminal::say(format_args!("wrote {}, with results for {done} of {all} points", arguments.out.display()));
    if done == all {
        return Ok(Status::SUCCESS);
    }
    terminal::error("some points have no result; repeat the command to run only those points");
    Ok(signals.stop().map_or(Status::MISMATCH, |signal| signal.status()))
}

/// A point's warnings go to its log, where nobody would look if it has a result.
fn show_warnings(plan: &Plan) {
    let mut warned = plan.points.iter().filter_map(|point| Some((point, plan.first_message(point, "warning")?)));
    if let Some((point, warning)) = warned.next() {
        let (count, all, log) = (warned.count() + 1, plan.points.len(), plan.file(point, "log"));
        terminal::say(format_args!(
            "warning: {warning}\n  {count} of {all} points have warnings; see {}",
            log.display()
        ));
    }
}

fn run_locally(plan: &Plan, jobs: Option<usize>, signals: &Signals) -> Result<(), Error> {
    let open = plan.unfinished();
    let jobs = jobs.unwrap_or_else(|| thread::available_parallelism().map_or(1, usize::from)).min(open.len());
    let queue = Mutex::new(open.into_iter());
    let work = || {
        let next = || queue.lock().ok()?.next().filter(|_| !signals.should_stop());
        std::iter::from_fn(next).try_for_each(|index| {
            let point = &plan.points[index];
            plan.run(point, signals).map(|outcome| terminal::say(format_args!("{}: {outcome}", point.settings)))
        })
    };
    thread::scope(|scope| {
        let workers: Vec<_> = (0..jobs).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().unwrap_or_else(|it| std::panic::resume_unwind(it)))
    })
}
