//! Plays the host's part from a recording.

use super::blocks;
use super::event::{ALL_PROGRAM_BYTES, Ending, Event, PROGRAM_BYTES, RecordedRead, Target, digest, try_count_program};
use super::stream::EventReader;
use crate::Overrides;
use crate::checkpoint::{self, Resumable, Resumed};
use crate::error::{Error, Result, ensure};
use borsh::{BorshDeserialize, BorshSerialize};
use std::ops::ControlFlow;
use std::path::{Component, Path, PathBuf};
use ttsim_base::{Breach, Fault};
use ttsim_chip::{Chip, Choice, NoHost, Options, Speed, TileKind, TileView};
use ttsim_debug::{HostProgram, Sources};
use ttsim_machine::{Machine, Stop};
use ttsim_traces::{Cycle, FileRoles};

/// How often a value that is waited for is read: about as often as a host can.
const POLL_CYCLES: u32 = 1024;
/// The most that a busy chip runs in one call.
const SLICE_CYCLES: u32 = 16_384;
/// A chip on which only Ethernet cores still run is at rest after this many cycles, and after this many times as long as
/// the recorded host waited.
const REST_CYCLES: u64 = 1 << 20;
const REST_FACTOR: u64 = 16;
/// The longest recording: days of a chip's time.
const MAX_CYCLES: u64 = 1 << 48;
/// Wrong reads that get a message; the others are counted.
const MAX_MESSAGES: usize = 5;
/// The folders above an ELF that tell its kernel's name, and the file itself.
const PATH_COMPONENTS: usize = 5;

/// How far a replay has come.
#[derive(Default, BorshSerialize, BorshDeserialize)]
pub(crate) struct Position {
    events: u64,
    /// The cycle that the recorded run had reached with those events, and the one that it did not get beyond.
    recorded: u64,
    horizon: u64,
    /// When the host next acts.
    next_step_at: Cycle,
    /// The chip will do nothing more unless it is written to.
    is_idle: bool,
    awaited: Option<RecordedRead>,
    /// How the recording has ended, and until when the chip may run on.
    end: Option<(Ending, Cycle)>,
    reads: u64,
    wrong_reads: u64,
    messages: Vec<String>,
}

type AnnotationReader = dyn FnMut(&mut Machine, &Sources, &[u8]) -> Result<()>;

/// A chip whose host is a recording.
pub struct Replay {
    /// [`Self::advance`] runs it.
    pub chip: Machine,
    /// Knows the kernels that the recording has carried so far.
    pub sources: Sources,
    /// What the user should know of how the recording was read.
    pub notes: Vec<String>,
    path: PathBuf,
    events: EventReader,
    /// With the recorded timings, each access comes in the cycle that it was recorded in. Nominal cycles differ from
    /// run to run and from release to release, so that ends where either run first uses the instant speed.
    as_recorded: bool,
    /// Whether it changes speed where the recorded run did.
    follows_speeds: bool,
    position: Position,
    /// The cycle of the recorded run's last write.
    recorded_write: u64,
    /// The packets so far and the workers' resting points, and since when they have been so.
    rest: Option<((u64, u64), Cycle)>,
    program_bytes: usize,
    /// Where ELFs are written, and the files that they must not replace.
    elf_folder: Option<(PathBuf, FileRoles)>,
    annotation_reader: Option<Box<AnnotationReader>>,
}

impl Replay {
    /// Whether the file starts as a recording does.
    pub fn recognises(path: &Path) -> bool {
        blocks::is_recording(path)
    }

    /// Checks a recording and makes its chip. `chip` has to agree with it. `overrides` and `options` add to those
    /// that it was made with. Unless `options` ask for the instant speed, it has the speeds of the recorded run.
    pub fn open(path: &Path, chip: &Choice, overrides: &Overrides, options: Options) -> Result<Self> {
        let open = || {
            let (events, header) = EventReader::open(path)?;
            let migrated = |choice: &Choice| choice.in_version_1().filter(|_| events.version() == 1);
            let spec_of = |choice: &Choice| migrated(choice).as_ref().unwrap_or(choice).spec().map_err(Error::new);
            let spec = spec_of(&header.chip)?;
            let wanted = spec_of(&chip.or(&header.chip).map_err(Error::new)?)?;
            let note = migrated(&header.chip).map(|_| format!("{}: {}", path.display(), Choice::VERSION_1_NOTE));
            ensure!(wanted.choice() == spec.choice(), "it was recorded on {spec}, so it cannot run on {wanted}");
            let recorded = header.overrides.parse::<Overrides>()?.apply(spec)?;
            let spec = overrides.apply(recorded.clone())?;
            let (jitter, instant) = (options.jitter.or(header.jitter), options.instant || header.instant);
            Ok(Self {
                as_recorded: !instant && (spec.overrides(), jitter) == (recorded.overrides(), header.jitter),
                follows_speeds: !options.instant,
                chip: Machine::new(spec, Options { jitter, instant, ..options }).map_err(Error::new)?,
                sources: Sources::of_recording(),
                notes: Vec::from_iter(note),
                path: path.into(),
                events,
                position: Position::default(),
                recorded_write: 0,
                rest: None,
                program_bytes: 0,
                elf_folder: None,
                annotation_reader: None,
            })
        };
        open().map_err(|error| cannot_replay(path, error))
    }

    /// Has each ELF written under `folder` when its turn comes, where a debugger can load it. None may replace one of
    /// `others`.
    pub fn write_elfs_to(&mut self, folder: PathBuf, others: FileRoles) {
        self.elf_folder = Some((folder, others));
    }

    /// Has `reader` called with each of the host's annotations when its turn comes, and with those before a
    /// checkpoint when that is restored.
    pub fn on_annotation(&mut self, reader: impl FnMut(&mut Machine, &Sources, &[u8]) -> Result<()> + 'static) {
        self.annotation_reader = Some(Box::new(reader));
    }

    /// Ignores the speeds of the recorded run, for a caller that will switch the chip's speed itself.
    pub fn leave_speed_to_caller(&mut self) {
        (self.follows_speeds, self.as_recorded) = (false, false);
    }

    /// A checksum of the recording.
    pub fn checksum(&self) -> u32 {
        self.events.checksum
    }

    /// Plays the host's part until it next waits, and then lets some time pass, at most up to `until`, through `run`:
    /// [`Machine::run_with_host`] or a debugger's form of it.
    ///
    /// [`Stop::Reached`] means that there is more to do, `Exited(0)` that the recording has ended, and
    /// [`Stop::Stuck`] that a launch hangs.
    pub fn advance<E: From<Error>>(
        &mut self,
        until: Cycle,
        run: impl FnOnce(&mut Machine, Cycle) -> std::result::Result<Stop, E>,
    ) -> std::result::Result<Stop, E> {
        while self.chip.now() >= self.position.next_step_at {
            if let Some(stop) = self.host_step().map_err(|error| cannot_replay(&self.path, error))? {
                return Ok(stop);
            }
        }
        let goal = self.position.next_step_at.min(until);
        let slice_end = goal.min(self.chip.now() + SLICE_CYCLES);
        let stop = run(&mut self.chip, slice_end)?;
        self.position.is_idle = stop == Stop::Stuck;
        if self.position.is_idle {
            self.chip.skip_to(goal);
            return Ok(Stop::Reached);
        }
        Ok(stop)
    }

    /// How the recorded run ended, once the replay has come that far.
    pub fn ending(&self) -> Option<Ending> {
        self.position.end.map(|(ending, _)| ending)
    }

    /// The number of reads that have been held against the recording.
    pub fn reads(&self) -> u64 {
        self.position.reads
    }

    /// A sentence for each of the first reads that differ from the recording, and one for the others.
    pub fn mismatches(&self) -> Vec<String> {
        let Position { wrong_reads, messages, .. } = &self.position;
        let more = wrong_reads.saturating_sub(messages.len() as u64);
        messages.iter().cloned().chain((more > 0).then(|| format!("{more} more reads differ"))).collect()
    }

    /// As [`Run::save`](crate::Run::save).
    pub fn save(&self, path: &Path, output: &[u8]) -> Result<()> {
        checkpoint::save(path, &self.chip, self.checksum(), output, &self.position)
    }

    /// As [`Run::resume`](crate::Run::resume).
    pub fn resume(
        &mut self,
        path: &Path,
        progress: impl FnMut(&mut Machine, Cycle) -> ControlFlow<()>,
    ) -> Result<Resumed> {
        checkpoint::resume(self, path, progress)
    }

    /// Takes the host's next step. Returns why the replay is over, if it is.
    fn host_step(&mut self) -> Result<Option<Stop>> {
        let (now, position) = (self.chip.now(), &mut self.position);
        match (position.awaited, position.end) {
            (Some(read), _) => Ok(self.poll(read)),
            (None, Some((_, latest))) if now < latest && !position.is_idle => {
                position.next_step_at = latest.min(now + POLL_CYCLES);
                Ok(None)
            }
            (None, Some((Ending::Hung, _))) => Ok(self.detect_hang().or(Some(Stop::Exited(0)))),
            (None, Some(_)) => Ok(Some(Stop::Exited(0))),
            (None, None) => self.take_event(),
        }
    }

    fn take_event(&mut self) -> Result<Option<Stop>> {
        let (event, now, position) = (self.events.next_event()?, self.chip.now(), &mut self.position);
        position.events += 1;
        if let Event::Write(target, _) | Event::Rewrite(target, _) | Event::Await(RecordedRead { target, .. }) = &event
        {
            let place = target.place;
            ensure!(self.chip.spec().layout.kind(place).is_some(), "it is damaged: no tile is at {place}");
        }
        let mut write = |target: Target, data: &[u8]| {
            (position.is_idle, self.recorded_write, self.rest) = (false, position.recorded, None);
            Ok(self.chip.write(target.tile(), target.address, data).err().map(|it| fault(now, target, it)))
        };
        match event {
            Event::Write(target, data) => return write(target, &data),
            Event::Rewrite(target, slot) => return write(target, self.events.cached(slot)),
            Event::Await(read) => (position.awaited, position.reads) = (Some(read), position.reads + 1),
            Event::Pass { own, polling } => {
                position.recorded = position.recorded.saturating_add(own).saturating_add(polling);
                ensure!(position.recorded <= MAX_CYCLES, "it is longer than the limit of {MAX_CYCLES} cycles");
                position.next_step_at = Cycle(now.0 + own + if self.as_recorded { polling } else { 0 });
            }
            Event::Horizon(cycle) => position.horizon = cycle.min(MAX_CYCLES),
            Event::Program(program) => self.add_program(program)?,
            Event::Number(number) => self.sources.add_number(number),
            // The caller may want to change the speed before any time passes.
            Event::Annotation(bytes) => return self.annotate(&bytes).map(|()| Some(Stop::Reached)),
            Event::Nominal => self.as_recorded = false,
            Event::Speed { instant } => {
                self.as_recorded = false;
                if self.follows_speeds {
                    self.chip.set_speed(if instant { Speed::Instant } else { Speed::Timed });
                }
            }
            Event::End(Ending::Closed) => position.end = Some((Ending::Closed, now)),
            Event::End(ending) => {
                position.end = Some((ending, Cycle(now.0 + position.horizon.saturating_sub(position.recorded))));
            }
        }
        Ok(None)
    }

    /// Reads what is waited for. It is wrong only if the chip has come to rest without it.
    fn poll(&mut self, read: RecordedRead) -> Option<Stop> {
        let (address, now) = (read.target.address, self.chip.now());
        let mut data = vec![0; read.bytes as usize];
        if let Err(breach) = self.chip.read(read.target.tile(), address, &mut data) {
            return Some(fault(now, read.target, breach));
        }
        let found = digest(&data);
        if found != read.digest {
            if !self.position.is_idle && !self.workers_are_at_rest() {
                self.position.next_step_at = now + POLL_CYCLES;
                return None;
            }
            // A register may count time.
            let is_register = self.chip.tile(read.target.tile()).is_some_and(|tile| address >= tile.l1().len() as u64);
            if self.as_recorded || !is_register {
                if let Some(hang) = self.detect_hang() {
                    return Some(hang);
                }
                self.add_mismatch(read, found);
            }
        }
        self.position.awaited = None;
        None
    }

    /// Whether nothing but Ethernet cores has moved for long. Wormhole's firmware counts a heartbeat there, so such a
    /// chip is never idle.
    fn workers_are_at_rest(&mut self) -> bool {
        let workers = self.chip.tiles().filter(|tile| tile.logical().is_some());
        let packets = self.chip.chips().iter().map(Chip::packets_delivered).sum::<Option<u64>>();
        let (state, now) = (packets.zip(workers.map(TileView::resting_point).sum()), self.chip.now());
        let waited = self.position.recorded.saturating_sub(self.recorded_write);
        match self.rest {
            Some((before, since)) if Some(before) == state => now.since(since) >= REST_CYCLES.max(REST_FACTOR * waited),
            _ => {
                self.rest = state.map(|state| (state, now));
                false
            }
        }
    }

    fn detect_hang(&mut self) -> Option<Stop> {
        // A debugger may yet get it going.
        let hangs = ttsim_debug::runs_a_kernel(&self.sources, &self.chip);
        self.position.is_idle &= !hangs;
        hangs.then_some(Stop::Stuck)
    }

    fn add_mismatch(&mut self, read: RecordedRead, found: u32) {
        let (RecordedRead { target: Target { place, address }, bytes, digest }, spec) = (read, self.chip.spec());
        self.position.wrong_reads += 1;
        if self.position.messages.len() < MAX_MESSAGES {
            let memory = match spec.layout.kind(place) {
                Some(TileKind::Dram(channel)) => format!("DRAM channel {channel}"),
                _ => ttsim_debug::tile_name(spec, read.target.tile()),
            };
            let (what, now) = (
                if bytes > 4 { "have the checksum" } else { "are" },
                ttsim_debug::cycle_name(&self.chip, self.chip.now()),
            );
            self.position.messages.push(format!(
                "the {bytes} bytes at {address:#x} of {memory} {what} {found:#x} in {now}, \
                 and the recording has {digest:#x}"
            ));
        }
    }

    fn annotate(&mut self, bytes: &[u8]) -> Result<()> {
        self.annotation_reader.as_mut().map_or(Ok(()), |read| read(&mut self.chip, &self.sources, bytes))
    }

    fn add_program(&mut self, mut program: HostProgram) -> Result<()> {
        let (one, all) = (PROGRAM_BYTES >> 20, ALL_PROGRAM_BYTES >> 20);
        ensure!(
            try_count_program(&mut self.program_bytes, &program),
            "its ELFs pass the limit of {one} MiB each or {all} in all"
        );
        if let Some((folder, others)) = &self.elf_folder {
            // The path is the file's word, so only plain names are taken from it.
            let names = Path::new(&program.path).components().filter(|it| matches!(it, Component::Normal(_)));
            let names: Vec<_> = names.collect();
            let mut path = folder.join(PathBuf::from_iter(&names[names.len().saturating_sub(PATH_COMPONENTS)..]));
            ensure!(!names.is_empty(), "it is damaged: an ELF has no name");
            path.set_extension("elf");
            others.clone().output("--elfs", [&path]).check().map_err(Error::new)?;
            std::fs::create_dir_all(path.parent().unwrap_or(folder))
                .map_err(|it| Error::new(it).within(path.display()))?;
            crate::write_atomically(&path, |file| file.write_all(&program.elf))?;
            program.copy = Some(path.display().to_string());
        }
        self.sources.add_program(program);
        Ok(())
    }
}

impl Resumable for Replay {
    type Position = Position;
    const IS_REPLAY: bool = true;

    fn chip(&mut self) -> &mut Machine {
        &mut self.chip
    }

    fn work_checksum(&self, _version: u32) -> Result<u32> {
        Ok(self.checksum())
    }

    fn restore_position(&mut self, position: Position) -> Result<()> {
        for _ in 0..position.events {
            match self.events.next_event()? {
                Event::Program(program) => self.add_program(program)?,
                Event::Number(number) => self.sources.add_number(number),
                Event::Annotation(bytes) => self.annotate(&bytes)?,
                Event::Nominal | Event::Speed { .. } => self.as_recorded = false,
                Event::End(_) => break,
                _ => {}
            }
        }
        self.position = position;
        Ok(())
    }

    fn run_slice(&mut self, until: Cycle) -> Result<Stop> {
        self.advance(until, |machine, until| Ok(machine.run_with_host(until, &mut NoHost)))
    }
}

fn fault(at: Cycle, target: Target, breach: Breach) -> Stop {
    Stop::Fault(Fault { at, tile: target.tile(), breach })
}

fn cannot_replay(path: &Path, error: Error) -> Error {
    error.within(format_args!("cannot replay {}", path.display()))
}
