//! `ttsim replay`.

use crate::run_loop;
use crate::terminal::{self, Status};
use crate::workload::{OnProgress, Workload};
use indicatif::HumanCount;
use std::path::{Path, PathBuf};
use ttsim_debug::{Annotation, HostEvent, Sources};
use ttsim_gdb::{Abort, Bookmark, Debuggers, Repeatable};
use ttsim_job::{Cycle, Ending, Error, HostState, Replay, ReplayChips, Resumed, Stop};
use ttsim_machine::Machine;
use ttsim_session::Signals;
use ttsim_traces::FileRoles;

#[derive(clap::Args)]
pub struct Arguments {
    /// A recording written by `ttsim exec --record`
    recording: PathBuf,
    /// Extract the recording's ELF files into this directory [default with --gdb: a temporary directory]
    #[arg(long, value_name = "DIR")]
    elfs: Option<PathBuf>,
    #[command(flatten)]
    pub common: run_loop::Arguments,
}

impl Arguments {
    /// All that the replay reads and writes, but for its ELFs.
    fn other_files(&self) -> FileRoles {
        let mut files = self.common.config.file_roles();
        files.extend(&self.common.checkpoints.file_roles()).input("the recording", [&self.recording]);
        files
    }

    /// All that the replay reads and writes.
    pub fn file_roles(&self) -> FileRoles {
        let mut files = self.other_files();
        files.output_folder("--elfs", &self.elfs, |file| file.extension().is_some_and(|it| it == "elf"));
        files
    }

    /// Checks the recording and makes its chips.
    pub fn open(&self) -> Result<Replay, Error> {
        self.file_roles().check().map_err(Error::new)?;
        let config = &self.common.config;
        let chips = ReplayChips {
            choice: config.chip.choice(),
            described: config.chip.described()?,
            links: config.chip.link.clone(),
        };
        let mut replay = Replay::open(&self.recording, chips, &config.what_if.overrides()?, config.chip_options()?)?;
        if config.plans_speed() {
            replay.leave_speed_to_caller();
        }
        replay.on_annotation(|_, sources, bytes| {
            let damaged = |error| Error::new(error).within("the file is damaged: an annotation cannot be read");
            Annotation::from_bytes(bytes).map(|annotation| sources.annotations().add(annotation)).map_err(damaged)
        });
        replay.notes.iter().for_each(|note| terminal::say(format_args!("note: {note}")));
        for key in &replay.retired_keys {
            terminal::say(format_args!("warning: {}: {key}", self.recording.display()));
        }
        Ok(replay)
    }

    /// Takes over the `--only` and `--timed` of the recorded run, unless the user chooses the speed. Under other timings, that run's
    /// switches of speed would come at other launches.
    fn inherit_speed_plan(&mut self, replay: &mut Replay) {
        let run_loop::Arguments { config, checkpoints, .. } = &mut self.common;
        let first = replay.first_annotation().and_then(|bytes| Annotation::from_bytes(&bytes).ok());
        if let Some(Annotation { event: HostEvent::Only { patterns, launches }, .. }) = first
            && !(config.instant || config.plans_speed() || checkpoints.are_used())
        {
            (config.only, config.timed) = (patterns, launches);
            replay.leave_speed_to_caller();
        }
    }
}

pub fn main(mut arguments: Arguments) -> Result<Status, Error> {
    let signals = Signals::catch_progress()?;
    let mut replay = arguments.open()?;
    arguments.inherit_speed_plan(&mut replay);
    let needs_elfs = arguments.elfs.is_none() && arguments.common.config.debugging.gdb.is_some();
    let temporary = needs_elfs.then(|| tempfile::tempdir().map_err(Error::new)).transpose()?;
    if let Some(folder) = arguments.elfs.as_deref().or(temporary.as_ref().map(AsRef::as_ref)) {
        replay.write_elfs_to(std::path::absolute(folder).map_err(Error::new)?, arguments.other_files());
    }
    run_loop::run(&mut Replayed { replay, quiet: arguments.common.quiet }, &arguments.common, &signals)
}

struct Replayed {
    replay: Replay,
    quiet: bool,
}

impl Repeatable for Replayed {
    fn machine(&mut self) -> &mut Machine {
        &mut self.replay.chip
    }

    fn advance(&mut self, debuggers: &mut Debuggers, until: Cycle) -> Result<Stop, Abort> {
        self.replay.is_repeating = debuggers.is_in_past();
        if !debuggers.traces() {
            self.replay.chip.leave_idle_tiles_behind();
        }
        let stop =
            self.replay.advance(until, |machine, until, memory| debuggers.run_with_host(machine, until, memory))?;
        Ok(if stop == Stop::Stuck && debuggers.stop_at_hang(&self.replay.chip) { Stop::Reached } else { stop })
    }

    fn bookmark(&self) -> Bookmark {
        let state = self.replay.host_state();
        Bookmark { bytes: state.bytes(), state: Box::new(state) }
    }

    fn return_to(&mut self, bookmark: &Bookmark) {
        let state: &HostState = bookmark.state.downcast_ref().expect("a run is given its own bookmarks");
        self.replay.set_host_state(state.clone());
    }
}

impl Workload for Replayed {
    fn parts(&mut self) -> (&mut Machine, &Sources) {
        (&mut self.replay.chip, &self.replay.sources)
    }

    fn conclude(&mut self, code: i32) -> Result<Status, Error> {
        let Replay { chip: machine, sources, .. } = &self.replay;
        let unfinished = match self.replay.ending() {
            Some(Ending::Cut) => Some("the recording is truncated, perhaps because the recorded run was killed"),
            Some(Ending::Stopped) => Some("the recorded run was stopped before its end"),
            Some(Ending::Hung) => Some("the recorded run hung, but the replay does not"),
            Some(Ending::Closed) | None => None,
        };
        if let Some(why) = unfinished {
            let cores = ttsim_debug::core_positions(sources, machine);
            let now = ttsim_debug::cycle_name(machine, machine.now());
            terminal::say(format_args!("warning: {why}; the replay ends in {now}{cores}"));
        }
        let mismatches = self.replay.mismatches();
        mismatches.iter().for_each(terminal::error);
        if !mismatches.is_empty() {
            return Ok(Status::MISMATCH);
        }
        if !self.quiet {
            terminal::say(format_args!("{} reads agree with the recording", HumanCount(self.replay.reads())));
        }
        Ok(Status::of_guest(code))
    }

    fn save(&self, path: &Path, output: &[u8]) -> Result<(), Error> {
        self.replay.save(path, output)
    }

    fn resume(&mut self, path: &Path, progress: OnProgress) -> Result<Resumed, Error> {
        self.replay.resume(path, progress)
    }
}
