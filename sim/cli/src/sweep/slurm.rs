//! A sweep's points as Slurm job arrays.

use super::point::{Outcome, Plan};
use crate::terminal::{self, Interrupt, Status};
use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};
use ttsim_job::Error;

/// Paths reach it as arguments, so no user's text is ever read by a shell.
const SCRIPT: &str = "#!/bin/sh\nexec \"$1\" sweep-point \"$2\" \"$(($3 + SLURM_ARRAY_TASK_ID))\"\n";
/// Slurm's default `MaxArraySize` allows no more.
const ARRAY_TASKS: usize = 1000;
/// The controller is asked less and less often, down to once in this time.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
/// Failures of `squeue` in a row that are put down to a busy controller.
const MOST_FAILURES: u32 = 5;

#[derive(clap::Args)]
pub struct Task {
    plan: PathBuf,
    index: usize,
}

impl Task {
    pub fn main(&self) -> Result<Status, Error> {
        let read = || serde_json::from_slice::<Plan>(&fs::read(&self.plan)?).map_err(std::io::Error::from);
        let plan = read().map_err(|error| Error::new(error).within(self.plan.display()))?;
        let point = plan.points.get(self.index).ok_or_else(|| Error::new("the plan has no such point"))?;
        Ok(if matches!(plan.run(point)?, Outcome::Done(_)) { Status::SUCCESS } else { Status::MISMATCH })
    }
}

/// Runs one of Slurm's commands, and returns its output.
fn slurm(command: &mut Command) -> Result<String, Error> {
    let name = command.get_program().to_string_lossy().into_owned();
    let output = command.stdin(Stdio::null()).output();
    let output = output.map_err(|error| Error::new(format_args!("cannot run {name}, which --slurm needs: {error}")))?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).trim().into()),
        false => Err(Error::new(String::from_utf8_lossy(&output.stderr).trim()).within(format_args!("{name} failed"))),
    }
}

pub fn run(plan: &Plan, jobs: Option<usize>, options: &[OsString], interrupt: &Interrupt) -> Result<(), Error> {
    if plan.unfinished().is_empty() {
        return Ok(());
    }
    let json = serde_json::to_vec(plan).map_err(Error::new)?;
    let mut hasher = DefaultHasher::new();
    json.hash(&mut hasher);
    let (name, folder) = (format!("ttsim-{:016x}", hasher.finish()), Path::new(&plan.folder));
    if !queued(&name)?.is_empty() {
        terminal::say("waiting for the jobs that an earlier start of this sweep has left");
        wait(&name, interrupt)?;
    }

    let (plan_file, script) = (folder.join(&name).with_extension("plan"), folder.join("task.sh"));
    ttsim_job::write_atomically(&plan_file, |file| file.write_all(&json))?;
    ttsim_job::write_atomically(&script, |file| file.write_all(SCRIPT.as_bytes()))?;
    let open = if interrupt.has_come() { Vec::new() } else { plan.unfinished() };
    let mut earlier = None;
    for indices in open.chunk_by(|a, b| a / ARRAY_TASKS == b / ARRAY_TASKS) {
        let first = indices[0] - indices[0] % ARRAY_TASKS;
        let tasks: Vec<_> = indices.iter().map(|index| (index - first).to_string()).collect();
        let limit = jobs.map(|jobs| format!("%{jobs}")).unwrap_or_default();
        let mut sbatch = Command::new("sbatch");
        sbatch.args(["--open-mode=append", "--output"]).arg(literal_pattern(&folder.join("slurm.log")));
        sbatch.args(options).args(["--parsable", "--job-name", &name]);
        sbatch.arg(format!("--array={}{limit}", tasks.join(",")));
        // A limit holds for one array, so the arrays then take turns.
        sbatch.args(earlier.iter().filter(|_| jobs.is_some()).map(|id| format!("--dependency=afterany:{id}")));
        let answer = slurm(sbatch.arg(&script).arg(&plan.executable).arg(&plan_file).arg(first.to_string()))?;
        let id = answer.split(';').next().unwrap_or_default().to_owned();
        terminal::say(format_args!("Slurm's job {id} has {} points", tasks.len()));
        earlier = Some(id);
    }
    wait(&name, interrupt)?;
    if !interrupt.has_come() && plan.points.iter().any(|point| matches!(plan.outcome(point), Outcome::NotRun)) {
        let log = folder.join("slurm.log");
        terminal::say(format_args!(
            "warning: some tasks left nothing; see {}. The nodes must share that folder and the command",
            log.display()
        ));
    }
    Ok(())
}

/// A path as `--output` takes it, where `%` starts a field unless there is a backslash anywhere.
fn literal_pattern(path: &Path) -> OsString {
    let bytes = path.as_os_str().as_encoded_bytes();
    let special = if bytes.contains(&b'\\') { b'\\' } else { b'%' };
    OsString::from_vec(
        bytes.iter().flat_map(|&byte| std::iter::repeat_n(byte, 1 + usize::from(byte == special))).collect(),
    )
}

/// The IDs of this user's jobs with that name.
fn queued(name: &str) -> Result<Vec<String>, Error> {
    let ids = slurm(Command::new("squeue").args(["--me", "--all", "--noheader", "--format=%F", "--name", name]))?;
    Ok(ids.split_whitespace().map(String::from).collect())
}

/// Waits until no job has that name. Ctrl-C cancels them.
fn wait(name: &str, interrupt: &Interrupt) -> Result<(), Error> {
    let (began, mut failures) = (Instant::now(), 0);
    loop {
        match queued(name) {
            Ok(ids) if ids.is_empty() => return Ok(()),
            Ok(ids) if interrupt.has_come() => return slurm(Command::new("scancel").args(ids)).map(drop),
            Ok(_) => failures = 0,
            Err(error) if failures == MOST_FAILURES => return Err(error),
            Err(_) => failures += 1,
        }
        let next = Instant::now() + (began.elapsed() / 8).min(LONGEST_PAUSE);
        thread::sleep(SHORTEST_PAUSE);
        while Instant::now() < next && !interrupt.has_come() {
            thread::sleep(SHORTEST_PAUSE);
        }
    }
}
