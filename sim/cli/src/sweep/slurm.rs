//! A sweep's points as Slurm job arrays.
//!
//! A task runs one point. One array is in the queue at a time, and it is no larger than the cluster allows.

use super::child;
use super::point::{Outcome, Plan};
use crate::terminal::{self, Status};
use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Seek};
use std::ops::Range;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};
use ttsim_job::Error;
use ttsim_session::Signals;

/// Paths reach it as arguments, so no user's text is ever read by a shell.
const SCRIPT: &str = "#!/bin/sh\nexec \"$1\" sweep-point \"$2\" \"$(($3 + SLURM_ARRAY_TASK_ID))\"\n";
/// The controller is asked less and less often, down to once in this time.
const MAX_PAUSE: Duration = Duration::from_secs(30);
const MIN_PAUSE: Duration = Duration::from_millis(250);
/// Failures of a command in a row that are put down to a busy controller.
const MAX_FAILURES: u32 = 5;

#[derive(clap::Args)]
pub struct Task {
    plan: PathBuf,
    index: usize,
}

impl Task {
    pub fn main(&self) -> Result<Status, Error> {
        let read = || serde_json::from_slice::<Plan>(&fs::read(&self.plan)?).map_err(io::Error::from);
        let plan = read().map_err(|error| Error::new(error).within(self.plan.display()))?;
        let point = plan.points.get(self.index).ok_or_else(|| Error::new("the plan has no such point"))?;
        let signals = Signals::catch_progress()?;
        signals.catch_stops()?;
        let outcome = plan.run(point, &signals)?;
        Ok(if matches!(outcome, Outcome::Done(_)) { Status::SUCCESS } else { Status::MISMATCH })
    }
}

/// Runs one of Slurm's commands, and returns its output. With `interrupt`, it is stopped when that comes.
fn slurm(command: &mut Command, signals: Option<&Signals>) -> Result<String, Error> {
    let name = command.get_program().to_string_lossy().into_owned();
    let mut run = || {
        let [stdout, stderr] = [tempfile::tempfile()?, tempfile::tempfile()?];
        command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
        let status = match signals {
            Some(signals) => child::run(command, signals)?,
            None => Some(command.status()?),
        };
        let succeeded = status.is_some_and(|status| status.success());
        let (mut file, mut text) = (if succeeded { stdout } else { stderr }, Vec::new());
        file.rewind().and_then(|()| file.read_to_end(&mut text))?;
        io::Result::Ok((succeeded, String::from_utf8_lossy(&text).trim().to_owned()))
    };
    match run().map_err(|error| Error::new(format_args!("cannot run {name}, which --slurm needs: {error}")))? {
        (true, output) => Ok(output),
        (false, complaint) => Err(Error::new(complaint).within(format_args!("{name} failed"))),
    }
}

/// What the cluster's configuration allows a sweep.
struct Limits {
    /// The tasks of one array.
    array_tasks: usize,
    /// The tasks that the controller may know at once. It keeps each for `MinJobAge` after its end.
    known_tasks: usize,
}

impl Limits {
    fn read() -> Result<Self, Error> {
        let configuration = slurm(Command::new("scontrol").args(["show", "config"]), None)?;
        // Lines are `Key = value`, and that of SchedulerParameters is a list of `key=value`.
        let items = configuration.lines().flat_map(|line| line.split(','));
        let value = |key: &str| {
            let mut items = items.clone().filter_map(|item| item.rsplit_once('='));
            items.find(|(name, _)| name.split_whitespace().last() == Some(key))?.1.trim().parse().ok()
        };
        let [array_size, array_tasks, jobs] =
            ["MaxArraySize", "max_array_tasks", "MaxJobCount"].map(|key| value(key).unwrap_or(usize::MAX));
        if array_size == 0 {
            return Err(Error::new("this cluster has no job arrays (its MaxArraySize is 0), which --slurm needs"));
        }
        // MaxJobCount is for all users together, so half of it is left to the others.
        let known_tasks = (jobs / 2).max(1);
        Ok(Self { array_tasks: array_size.min(array_tasks).min(known_tasks), known_tasks })
    }
}

/// One sweep's jobs, which all have the same name.
struct Jobs<'a> {
    name: String,
    folder: &'a Path,
    signals: &'a Signals,
}

pub fn run(plan: &Plan, at_once: Option<usize>, options: &[OsString], signals: &Signals) -> Result<(), Error> {
    if plan.unfinished().is_empty() {
        return Ok(());
    }
    let limits = Limits::read()?;
    let mut hasher = DefaultHasher::new();
    serde_json::to_vec(plan).map_err(Error::new)?.hash(&mut hasher);
    let jobs = Jobs { name: format!("ttsim-{:016x}", hasher.finish()), folder: plan.folder.as_ref(), signals };

    let ran = jobs.run(plan, &limits, at_once, options);
    if ran.is_err() || signals.should_stop() {
        jobs.cancel();
    }
    for extension in ["plan", "sh"] {
        let _ = fs::remove_file(jobs.file(extension));
    }
    // Ctrl-C also ends whichever of Slurm's commands was running.
    if signals.should_stop() {
        return Ok(());
    }
    ran?;
    if plan.points.iter().any(|point| matches!(plan.outcome(point), Outcome::NotRun)) {
        terminal::say(format_args!(
            "warning: some Slurm tasks wrote no result; see {}. Every node needs access to that directory and to the \
             ttsim executable",
            jobs.log().display()
        ));
    }
    Ok(())
}

impl Jobs<'_> {
    fn file(&self, extension: &str) -> PathBuf {
        self.folder.join(&self.name).with_extension(extension)
    }

    fn log(&self) -> PathBuf {
        self.folder.join("slurm.log")
    }

    /// Submits the unfinished points, and waits for them or for a signal.
    fn run(&self, plan: &Plan, limits: &Limits, at_once: Option<usize>, options: &[OsString]) -> Result<(), Error> {
        let (is_interrupted, is_idle) = (|| self.signals.should_stop(), || Ok(self.count(&[])? == 0));
        if !is_idle()? {
            terminal::say("waiting for the Slurm jobs left by an earlier run of this sweep");
            wait_until(is_idle, is_interrupted)?;
        }
        let points = Vec::from_iter(plan.unfinished().into_iter().map(|index| plan.points[index].clone()));
        let open = Plan { points, ..plan.clone() };
        ttsim_job::write_atomically(&self.file("plan"), |file| Ok(serde_json::to_writer(file, &open)?))?;
        ttsim_job::write_atomically(&self.file("sh"), |file| file.write_all(SCRIPT.as_bytes()))?;

        let (mut first, mut most) = (0, limits.array_tasks);
        while first < open.points.len() {
            let tasks = most.min(open.points.len() - first);
            wait_until(|| Ok(self.count(&["--states=all"])? + tasks <= limits.known_tasks), is_interrupted)?;
            if is_interrupted() {
                break;
            }
            match self.submit(&open, first..first + tasks, at_once, options) {
                Ok(id) => {
                    terminal::say(format_args!("Slurm job {id} has {tasks} points"));
                    first += tasks;
                }
                // An account, a QOS or a site's plugin may limit submitted jobs too, which only a refusal shows.
                Err(_) if tasks > 1 => most = tasks / 2,
                Err(error) => return Err(error),
            }
            wait_until(is_idle, is_interrupted)?;
        }
        Ok(())
    }

    /// Submits an array, and returns its ID.
    fn submit(
        &self,
        plan: &Plan,
        points: Range<usize>,
        at_once: Option<usize>,
        options: &[OsString],
    ) -> Result<String, Error> {
        let limit = at_once.map(|tasks| format!("%{tasks}")).unwrap_or_default();
        let mut sbatch = Command::new("sbatch");
        sbatch.args(["--open-mode=append", "--output"]).arg(literal_pattern(&self.log()));
        sbatch.args(options).args(["--parsable", "--job-name", &self.name]);
        sbatch.arg(format!("--array=0-{}{limit}", points.len() - 1));
        sbatch.arg(self.file("sh")).arg(&plan.executable).arg(self.file("plan")).arg(points.start.to_string());
        // While the controller is full, sbatch tries again for minutes.
        let answer = slurm(&mut sbatch, Some(self.signals))?;
        Ok(answer.split(';').next().unwrap_or_default().into())
    }

    /// The tasks that `squeue` lists with these options. With none, those are the tasks that have not ended.
    fn count(&self, options: &[&str]) -> Result<usize, Error> {
        let mut squeue = Command::new("squeue");
        squeue.args(["--me", "--all", "--array", "--noheader", "--format=%i", "--name", &self.name]).args(options);
        slurm(&mut squeue, None).map(|ids| ids.lines().count())
    }

    /// Cancels the jobs by their name, which also finds one whose ID never arrived, and waits until they have ended.
    fn cancel(&self) {
        let cancel = || slurm(Command::new("scancel").args(["--me", "--name", &self.name]), None);
        if let Err(error) = wait_until(|| cancel().and_then(|_| Ok(self.count(&[])? == 0)), || false) {
            terminal::say(format_args!(
                "warning: Slurm jobs may still be running; run `scancel --me --name {}` ({error})",
                self.name
            ));
        }
    }
}

/// A path as `--output` takes it, where `%` starts a field unless there is a backslash anywhere.
fn literal_pattern(path: &Path) -> OsString {
    let bytes = path.as_os_str().as_encoded_bytes();
    let special = if bytes.contains(&b'\\') { b'\\' } else { b'%' };
    OsString::from_vec(
        bytes.iter().flat_map(|&byte| std::iter::repeat_n(byte, 1 + usize::from(byte == special))).collect(),
    )
}

/// Asks the controller until the answer is yes, or the wait is given up.
fn wait_until(is_so: impl Fn() -> Result<bool, Error>, gives_up: impl Fn() -> bool) -> Result<(), Error> {
    let (began, mut failures) = (Instant::now(), 0);
    while !gives_up() {
        match is_so() {
            Ok(true) => break,
            Ok(false) => failures = 0,
            Err(error) if failures == MAX_FAILURES => return Err(error),
            Err(_) => failures += 1,
        }
        let next = Instant::now() + (began.elapsed() / 8).clamp(MIN_PAUSE, MAX_PAUSE);
        while Instant::now() < next && !gives_up() {
            thread::sleep(MIN_PAUSE);
        }
    }
    Ok(())
}
