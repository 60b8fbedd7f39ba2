//! `ttsim run`.

use crate::run_loop;
use crate::terminal::{self, Status};
use crate::workload::{OnProgress, Workload};
use clap::ArgGroup;
use std::path::{Path, PathBuf};
use ttsim_debug::{LivelockWatch, Sources};
use ttsim_gdb::{Abort, Bookmark, Debuggers, Repeatable};
use ttsim_job::{
    ChipRange, Choice, CoreKind, Cycle, Error, Input, Job, Kernel, Manifest, OnChips, Program, Replay, Results,
    Resumed, Run, Stop, TileRange,
};
use ttsim_machine::Machine;
use ttsim_session::Signals;
use ttsim_traces::FileRoles;

/// The cycles between looks at the guest's output. It is fixed, so that no result depends on the host's speed.
const SLICE_CYCLES: u64 = 16_384;

#[derive(clap::Args)]
#[command(group = ArgGroup::new("programs").required(true).multiple(true))]
pub struct Arguments {
    /// An ELF, or a TOML manifest that describes a job's kernels, tensors and buffers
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
    /// Tiles to run the ELFs on, as logical COLUMNS,ROWS: 3,2 or 0-3,0-1 or all [default: 0,0]
    #[arg(long, value_name = "RANGE")]
    tiles: Option<TileRange>,
    /// Chips to run the ELFs on, if the board has several: 2 or 0-3 or all [default: 0]
    #[arg(long, value_name = "RANGE")]
    chips: Option<ChipRange>,
    #[command(flatten)]
    pub common: run_loop::Arguments,
}

impl Arguments {
    /// Loads the job onto its chips.
    pub fn start(&self) -> Result<Started, Error> {
        if let Some(path) = self.file.as_ref().filter(|path| Replay::recognises(path)) {
            return Err(Error::new("this file is a recording; use `ttsim replay`").within(path.display()));
        }
        let run_loop::Arguments { config, checkpoints, .. } = &self.common;
        if !config.only.is_empty() {
            return Err(Error::new(
                "an ELF or a manifest has no regions; --only (TTSIM_ONLY) is for `ttsim exec` and `ttsim replay`",
            ));
        }
        let (chip, note) = checkpoints.migrate(config.chip.choice());
        let Manifest { mut job, results, notes, mut files } = self.manifest(&chip)?;
        files.extend(&config.file_roles()).extend(&checkpoints.file_roles()).check().map_err(Error::new)?;
        note.iter().chain(&notes).for_each(|note| terminal::say(format_args!("note: {note}")));
        job.set(&config.what_if.overrides()?)?;
        config.chip.link.iter().try_for_each(|change| job.change_links(change))?;
        Ok(Started { run: job.start(config.chip_options()?)?, results, files, livelocks: LivelockWatch::default() })
    }

    fn manifest(&self, chip: &Choice) -> Result<Manifest, Error> {
        let paths = [&self.brisc, &self.trisc0, &self.trisc1, &self.trisc2, &self.ncrisc];
        let by_core = CoreKind::ALL.into_iter().zip(paths).filter_map(|(core, path)| Some((core, path.as_ref()?)));
        let described = self.common.config.chip.described()?;
        let program = match self.file.as_ref().map(|path| Input::read(path, chip, described.as_ref())).transpose()? {
            Some(Input::Manifest(_)) if self.chips.is_some() => {
                return Err(Error::new("a manifest names the chips of its own kernels; leave out --chips"));
            }
            Some(Input::Manifest(manifest)) if self.tiles.is_none() && by_core.clone().count() == 0 => {
                return Ok(*manifest);
            }
            Some(Input::Manifest(_)) => {
                return Err(Error::new("a manifest names its own kernels and tiles; leave out --tiles and other ELFs"));
            }
            Some(Input::Program(program)) => Some(Ok((None, program))),
            None => None,
        };
        let cluster = described.map_or_else(|| chip.cluster().map_err(Error::new), Ok)?;
        let (mut job, mut files) = (Job::new(cluster), FileRoles::default());
        files.input("the program", paths.into_iter().chain([&self.file]).flatten());
        for kernel in program.into_iter().chain(by_core.map(|(core, path)| Ok((Some(core), Program::read(path)?)))) {
            let (core, program) = kernel?;
            let on = OnChips { chips: self.chips.unwrap_or_default(), ..OnChips::default() };
            job.add_kernel_on(on, Kernel { core, tiles: self.tiles.unwrap_or_default(), ..Kernel::new(program) })?;
        }
        Ok(Manifest { job, results: Results::default(), notes: Vec::new(), files })
    }
}

pub fn main(arguments: &Arguments) -> Result<Status, Error> {
    let signals = Signals::catch_progress()?;
    run_loop::run(&mut arguments.start()?, &arguments.common, &signals)
}

/// A job on its chips, and what is to be done with its tensors.
pub struct Started {
    pub run: Run,
    results: Results,
    /// All that the run reads and writes.
    pub files: FileRoles,
    livelocks: LivelockWatch,
}

impl Repeatable for Started {
    fn machine(&mut self) -> &mut Machine {
        &mut self.run.chip
    }

    fn advance(&mut self, debuggers: &mut Debuggers, until: Cycle) -> Result<Stop, Abort> {
        let slice_end = Cycle((self.run.chip.now().0 + 1).next_multiple_of(SLICE_CYCLES));
        let Run { chip: machine, sources, .. } = &mut self.run;
        let stop = debuggers.run(machine, slice_end.min(until))?;
        let hangs = stop == Stop::Reached && !debuggers.is_in_past() && self.livelocks.has_found_one(sources, machine);
        Ok(if hangs && !debuggers.stop_at_hang(machine) { Stop::Stuck } else { stop })
    }

    fn bookmark(&self) -> Bookmark {
        Bookmark { state: Box::new(()), bytes: 0 }
    }

    fn return_to(&mut self, _: &Bookmark) {}
}

impl Workload for Started {
    fn parts(&mut self) -> (&mut Machine, &Sources) {
        (&mut self.run.chip, &self.run.sources)
    }

    fn conclude(&mut self, code: i32) -> Result<Status, Error> {
        self.results.write_outputs(&mut self.run)?;
        let mismatches = if code == 0 { self.results.mismatches(&mut self.run)? } else { Vec::new() };
        mismatches.iter().for_each(terminal::error);
        Ok(if mismatches.is_empty() { Status::of_guest(code) } else { Status::MISMATCH })
    }

    fn save(&self, path: &Path, output: &[u8]) -> Result<(), Error> {
        self.run.save(path, output)
    }

    fn resume(&mut self, path: &Path, progress: OnProgress) -> Result<Resumed, Error> {
        self.run.resume(path, progress)
    }
}
