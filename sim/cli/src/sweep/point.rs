//! One point of a sweep: running it, and the files that it leaves.

use super::child;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fmt};
use ttsim_job::{ChipSpec, Error, Overrides};
use ttsim_reports::json::SavedRun;
use ttsim_reports::region_totals;
use ttsim_session::{Signals, variables};

/// How much of a log is searched for a message.
const LOG_BYTES: u64 = 16 << 20;
/// Spreadsheets take 16,384 columns, and each region has two.
const MAX_REGIONS: usize = 8000;

/// All that a process on another machine needs to run any point.
#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    pub executable: OsString,
    pub working_folder: OsString,
    /// Where the points' files are.
    pub folder: OsString,
    pub command: Vec<OsString>,
    /// The only variables of the simulator's that a point gets, whatever the machine that runs it has.
    pub variables: Vec<(OsString, OsString)>,
    pub points: Vec<Point>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Point {
    pub name: String,
    /// As `--set` takes them.
    pub settings: String,
    /// One for each axis.
    pub values: Vec<u32>,
}

#[derive(Serialize, Deserialize)]
pub enum Outcome {
    Done(Figures),
    Failed(String),
    NotRun,
}

#[derive(Serialize, Deserialize)]
pub struct Figures {
    /// `None` if any of the run was in instant mode.
    pub cycles: Option<u64>,
    /// The launches that were timed.
    pub launches: usize,
    /// Their sum. `None` if instant mode has left none of them.
    pub launch_cycles: Option<u64>,
    pub clock_mhz: u32,
    /// The verdict of the launches that take the most cycles together.
    pub verdict: String,
    /// The regions by name, with their cycles if every pass through them was timed.
    #[serde(default)]
    pub regions: Vec<(String, Option<u64>)>,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Done(Figures { launch_cycles: None, .. }) => {
                f.write_str("ran in instant mode, which counts no cycles")
            }
            Self::Done(Figures { launch_cycles: Some(sum), cycles, .. }) => {
                let timed = if cycles.is_none() { "timed " } else { "" };
                write!(f, "{} cycles in {timed}launches", indicatif::HumanCount(*sum))
            }
            Self::Failed(why) => write!(f, "failed: {why}"),
            Self::NotRun => f.write_str("not run"),
        }
    }
}

impl Figures {
    fn read(path: &Path) -> io::Result<Self> {
        let run = SavedRun::read(File::open(path)?)?;
        let mut overrides = Overrides::default();
        run.overrides.iter().try_for_each(|(key, &value)| overrides.set(key, value)).map_err(io::Error::other)?;
        let spec = overrides.apply(ChipSpec::named(&run.arch).map_err(io::Error::other)?).map_err(io::Error::other)?;
        let timed: Vec<_> = run.launches.iter().filter_map(|launch| launch.measured.as_ref()).collect();
        let mut verdicts = BTreeMap::<_, u64>::new();
        for launch in &timed {
            *verdicts.entry(launch.verdict.kind.to_string()).or_default() += launch.cycles;
        }
        let regions = region_totals(&run.regions).into_iter().take(MAX_REGIONS);
        Ok(Self {
            cycles: run.cycles,
            launches: timed.len(),
            launch_cycles: (run.cycles.is_some() || !timed.is_empty()).then(|| verdicts.values().sum()),
            clock_mhz: spec.clock_mhz,
            verdict: verdicts.into_iter().max_by_key(|(_, cycles)| *cycles).unwrap_or_default().0,
            regions: regions.map(|it| (it.name, (it.timed == it.passes).then_some(it.cycles))).collect(),
        })
    }
}

/// Whether a sweep may write a file of this name in its folder: a point's, or one for Slurm.
pub fn is_file_name(path: &Path) -> bool {
    let stem = path.with_extension("").to_string_lossy().trim_start_matches("ttsim-").to_owned();
    stem.len() == 16 && u64::from_str_radix(&stem, 16).is_ok() || path == Path::new("slurm.log")
}

impl Plan {
    pub fn file(&self, point: &Point, extension: &str) -> PathBuf {
        Path::new(&self.folder).join(&point.name).with_extension(extension)
    }

    pub fn outcome(&self, point: &Point) -> Outcome {
        let saved = fs::read(self.file(point, "result")).ok();
        saved.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or(Outcome::NotRun)
    }

    /// The indices of the points that have failed or have not run.
    pub fn unfinished(&self) -> Vec<usize> {
        (0..self.points.len()).filter(|&index| !matches!(self.outcome(&self.points[index]), Outcome::Done(_))).collect()
    }

    /// The first line of the first error or warning in a point's log.
    pub fn first_message(&self, point: &Point, severity: &str) -> Option<String> {
        let (log, prefix) = (File::open(self.file(point, "log")).ok()?, format!("ttsim: {severity}: "));
        let mut lines = BufReader::new(log.take(LOG_BYTES)).split(b'\n').map_while(Result::ok);
        lines.find_map(|line| Some(String::from_utf8_lossy(&line).split_once(&prefix)?.1.into()))
    }

    /// Runs a point and saves its outcome. Only a failure to save that is an error.
    pub fn run(&self, point: &Point, signals: &Signals) -> Result<Outcome, Error> {
        let outcome = self.simulate(point, signals).unwrap_or_else(|error| Outcome::Failed(error.to_string()));
        ttsim_job::write_atomically(&self.file(point, "result"), |file| Ok(serde_json::to_writer(file, &outcome)?))?;
        Ok(outcome)
    }

    fn simulate(&self, point: &Point, signals: &Signals) -> io::Result<Outcome> {
        let (log, stats) = (self.file(point, "log"), self.file(point, "json"));
        let mut command = Command::new(&self.executable);
        command.args(&self.command).args(["--set", &point.settings, "--stats"]).arg(&stats);
        for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"TTSIM_")) {
            command.env_remove(name);
        }
        ttsim_job::check_writable(&log).map_err(io::Error::other)?;
        let output = File::create(&log)?;
        command.env(variables::THREADS, "1").envs(self.variables.iter().cloned()).current_dir(&self.working_folder);
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        let Some(status) = child::run(&mut command, signals)? else { return Ok(Outcome::NotRun) };
        if status.success() {
            return Figures::read(&stats).map(Outcome::Done);
        }
        let error = self.first_message(point, "error");
        Err(io::Error::other(error.map_or_else(|| status.to_string(), |error| format!("{error} ({status})"))))
    }
}
