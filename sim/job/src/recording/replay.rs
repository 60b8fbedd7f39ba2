//! Plays the host's part from a recording.

use super::blocks;
use super::event::{
    ALL_PROGRAM_BYTES, Ending, Event, PROGRAM_BYTES, RecordedRead, Target, WORD_BYTES, WrittenKind, WrittenRange,
    digest, try_count_program,
};
use super::header::ReplayChips;
use super::memory::{Failure, MemoryState, ReplayedMemory};
use super::rest::RestWatch;
use super::stream::EventReader;
use crate::checkpoint::{self, Resumable, Resumed};
use crate::error::{Error, Result, ensure};
use crate::{Overrides, RetiredKey};
use borsh::{BorshDeserialize, BorshSerialize};
use std::ops::ControlFlow;
use std::path::{Component, Path, PathBuf};
use ttsim_base::{Breach, ChipId, Fault, TileId};
use ttsim_chip::{BarRegister, BarTarget, Choice, Cluster, HostMemory, Options, Speed, TileKind};
use ttsim_debug::{HostProgram, LivelockWatch, Sources};
use ttsim_machine::{HostPort, Machine, Stop};
use ttsim_traces::{Cycle, FileRoles};

/// How often a value that is waited for is read: about as often as a host can.
const POLL_CYCLES: u32 = 1024;
/// The most that a busy chip runs in one call.
const SLICE_CYCLES: u32 = 16_384;
/// The longest recording: days of a chip's time.
const MAX_CYCLES: u64 = 1 << 48;
/// Wrong reads that get a message; the others are counted.
const MAX_MESSAGES: usize = 5;
/// The folders above an ELF that tell its kernel's name, and the file itself.
const PATH_COMPONENTS: usize = 5;

/// What the host waits for.
#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
enum Awaited {
    /// A value, or else more than so many bytes read of the host's memory.
    Read(RecordedRead, Option<u64>),
    /// A zero, which the host has not read itself.
    Zero(RecordedRead),
    Written(WrittenRange),
}

/// The outcome of a look at it: the cycles until the next look, none if the wait is over, or the end of the replay.
type Looked = std::result::Result<Option<u32>, Stop>;

/// How far a replay has come.
#[derive(Clone, Default, BorshSerialize, BorshDeserialize)]
pub(crate) struct Position {
    events: u64,
    /// The cycle that the recorded run had reached with those events, and the one that it did not get beyond.
    recorded: u64,
    horizon: u64,
    /// When the host next acts.
    next_step_at: Cycle,
    /// The chip will do nothing more unless it is written to.
    is_idle: bool,
    /// The chip of the latest target, and so of the one that is awaited.
    chip: ChipId,
    awaited: Option<Awaited>,
    /// When the host last wrote, and the order of the last write of the data that it has taken from its memory.
    written_at: Cycle,
    last_data: u64,
    /// How the recording has ended, and until when the chip may run on.
    end: Option<(Ending, Cycle)>,
    reads: u64,
    wrong_reads: u64,
    messages: Vec<String>,
}

impl Position {
    fn check(&mut self, awaited: Awaited) {
        (self.awaited, self.reads) = (Some(awaited), self.reads + 1);
    }
}

/// All of a replay that changes as it runs, but for its machine and what it has told the sources.
#[derive(Clone)]
pub struct HostState {
    events: EventReader,
    memory: ReplayedMemory,
    position: Position,
    rest: RestWatch,
    as_recorded: bool,
    recorded_write: u64,
}

impl HostState {
    /// Roughly the memory that it takes.
    pub fn bytes(&self) -> usize {
        self.events.bytes() + self.memory.bytes()
    }
}

type AnnotationReader = dyn FnMut(&mut Machine, &Sources, &[u8]) -> Result<()>;

/// A machine whose host is a recording.
pub struct Replay {
    /// [`Self::advance`] runs it.
    pub chip: Machine,
    /// Knows the kernels that the recording has carried so far.
    pub sources: Sources,
    /// What the user should know of how the recording was read.
    pub notes: Vec<String>,
    /// The keys that the recording set, and that are now ignored.
    pub retired_keys: Vec<RetiredKey>,
    /// Whether `chip` is for now a stand-in that goes over earlier cycles again. Nothing then subscribes to it.
    pub is_repeating: bool,
    path: PathBuf,
    events: EventReader,
    memory: ReplayedMemory,
    /// With the recorded timings, each access comes in the cycle that it was recorded in. Nominal cycles differ from
    /// run to run and from release to release, so that ends where either run first uses instant mode.
    as_recorded: bool,
    /// Whether it changes speed where the recorded run did.
    follows_speeds: bool,
    position: Position,
    /// The cycle of the recorded run's last write.
    recorded_write: u64,
    rest: RestWatch,
    livelocks: LivelockWatch,
    /// The most events that have ever been taken.
    events_seen: u64,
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

    /// Checks a recording and makes its chips. `chips` has to agree with it. `overrides` and `options` add to those
    /// that it was made with. Unless `options` ask for instant mode, it has the speeds of the recorded run.
    pub fn open(path: &Path, chips: impl Into<ReplayChips>, overrides: &Overrides, options: Options) -> Result<Self> {
        let chips = chips.into();
        let open = || {
            let (events, header) = EventReader::open(path)?;
            let note =
                header.is_migrated(events.version()).then(|| format!("{}: {}", path.display(), Choice::VERSION_1_NOTE));
            let recorded = header.cluster(events.version(), &chips)?;
            let retired_keys = Vec::from_iter(Overrides::from_stored(&header.overrides)?.retired());
            let mut cluster = overrides.apply_to_all(recorded.clone())?;
            chips.links.iter().try_for_each(|change| cluster.change_links(change)).map_err(Error::new)?;
            let timings = |cluster: &Cluster| (cluster.first().overrides(), cluster.link_changes());
            let (jitter, instant) = (options.jitter.or(header.jitter), options.instant || header.instant);
            let poison = options.poison.or(header.poison);
            Ok(Self {
                as_recorded: !instant
                    && retired_keys.is_empty()
                    && (timings(&cluster), jitter, poison) == (timings(&recorded), header.jitter, header.poison),
                follows_speeds: !options.instant,
                chip: Machine::new(cluster, Options { jitter, poison, instant, ..options }).map_err(Error::new)?,
                sources: Sources::of_recording(),
                notes: Vec::from_iter(note),
                retired_keys,
                path: path.into(),
                memory: ReplayedMemory::new(events.clone()),
                events,
                position: Position::default(),
                recorded_write: 0,
                rest: RestWatch::default(),
                livelocks: LivelockWatch::default(),
                is_repeating: false,
                events_seen: 0,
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

    /// The annotation that the recording starts with, if it does. To be called before the replay advances.
    pub fn first_annotation(&self) -> Option<Vec<u8>> {
        if let Ok(Event::Annotation(bytes)) = self.events.clone().next_event() { Some(bytes) } else { None }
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
        run: impl FnOnce(&mut Machine, Cycle, &mut dyn HostMemory) -> std::result::Result<Stop, E>,
    ) -> std::result::Result<Stop, E> {
        while self.chip.now() >= self.position.next_step_at {
            if let Some(stop) = self.host_step().map_err(|error| cannot_replay(&self.path, error))? {
                return Ok(stop);
            }
        }
        let goal = self.position.next_step_at.min(until);
        let slice_end = goal.min(self.chip.now() + SLICE_CYCLES);
        let stop = run(&mut self.chip, slice_end, &mut self.memory)?;
        match self.memory.failure.take() {
            Some(Failure::Unreadable(error)) => return Err(cannot_replay(&self.path, error).into()),
            Some(Failure::Ended(ending)) => {
                self.position.end = Some((ending, self.chip.now()));
                return Ok(Stop::Exited(0));
            }
            None => {}
        }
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

    /// Where the host is now.
    pub fn host_state(&self) -> HostState {
        let Self { events, memory, position, rest, .. } = self;
        let (events, memory, position, rest) = (events.clone(), memory.clone(), position.clone(), rest.clone());
        HostState { events, memory, position, rest, as_recorded: self.as_recorded, recorded_write: self.recorded_write }
    }

    /// Takes the host to where it once was. The caller does the same with the machine.
    pub fn set_host_state(&mut self, state: HostState) {
        HostState {
            events: self.events,
            memory: self.memory,
            position: self.position,
            rest: self.rest,
            as_recorded: self.as_recorded,
            recorded_write: self.recorded_write,
        } = state;
    }

    /// As [`Run::save`](crate::Run::save).
    pub fn save(&self, path: &Path, output: &[u8]) -> Result<()> {
        checkpoint::save(path, &self.chip, self.checksum(), output, &(&self.position, &self.memory.state))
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
            (Some(awaited), _) => Ok(self.poll(awaited)),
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
        let (chip, is_repeated) = (position.chip, position.events <= self.events_seen);
        self.events_seen = self.events_seen.max(position.events);
        if let Event::Write(target, _)
        | Event::Rewrite(target, _)
        | Event::AwaitZero(target, _)
        | Event::Await(RecordedRead { target, .. })
        | Event::AwaitProgress(RecordedRead { target, .. }, _) = &event
        {
            let place = target.place;
            ensure!(
                self.chip.chip(chip).spec().layout.kind(place).is_some(),
                "the file is damaged: there is no tile at {place}"
            );
        }
        let mut write = |target: Target, data: &[u8]| {
            (position.is_idle, position.written_at, self.recorded_write) = (false, now, position.recorded);
            self.rest.disturb();
            if !self.is_repeating {
                self.livelocks.disturb(&mut self.chip);
            }
            Ok(self
                .chip
                .write(target.tile(chip), target.address, data)
                .err()
                .map(|it| fault(now, target.tile(chip), it)))
        };
        match event {
            Event::Write(target, data) => return write(target, &data),
            Event::Rewrite(target, slot) => return write(target, self.events.cached(slot)),
            Event::Await(read) => position.check(Awaited::Read(read, None)),
            Event::AwaitProgress(read, fetched) => position.check(Awaited::Read(read, Some(fetched))),
            Event::AwaitWritten(range) => position.check(Awaited::Written(range)),
            Event::AwaitZero(target, bytes) => {
                position.awaited = Some(Awaited::Zero(RecordedRead { target, bytes: bytes.into(), digest: 0 }));
            }
            Event::Chip(chip) => {
                ensure!(chip.index() < self.chip.chips().len(), "the file is damaged: there is no chip {}", chip.0);
                position.chip = chip;
            }
            Event::Iatu(address, value) => {
                let is_iatu =
                    matches!(self.chip.chip(chip).bar_target(address), Ok(BarTarget::Register(BarRegister::Iatu(_))));
                let mut write = || HostPort::default().write(&mut self.chip, chip, address, &value.to_le_bytes());
                ensure!(is_iatu && write().is_ok(), "the file is damaged: there is no iATU register at {address:#x}");
            }
            // The memory reads these for itself.
            Event::Fetch(..) => {}
            Event::Pass { own, polling } => {
                position.recorded = position.recorded.saturating_add(own).saturating_add(polling);
                ensure!(
                    position.recorded <= MAX_CYCLES,
                    "the recording is longer than the limit of {MAX_CYCLES} cycles"
                );
                position.next_step_at = Cycle(now.0 + own + if self.as_recorded { polling } else { 0 });
            }
            Event::Horizon(cycle) => position.horizon = cycle.min(MAX_CYCLES),
            Event::Program(_) | Event::Annotation(_) if is_repeated => {}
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

    /// Looks at what is waited for. It is wrong only if the chip has come to rest without it.
    fn poll(&mut self, awaited: Awaited) -> Option<Stop> {
        let looked = match awaited {
            Awaited::Read(_, Some(fetched)) if self.memory.state.fetched > fetched => Ok(None),
            Awaited::Read(read, _) => self.poll_read(read, true),
            Awaited::Zero(read) => self.poll_read(read, false),
            Awaited::Written(range) => self.poll_written(range),
        };
        match looked {
            Ok(None) => self.position.awaited = None,
            Ok(Some(cycles)) => self.position.next_step_at = self.chip.now() + cycles,
            Err(stop) => return Some(stop),
        }
        None
    }

    fn poll_read(&mut self, read: RecordedRead, is_checked: bool) -> Looked {
        let (RecordedRead { target, bytes, digest: recorded }, now) = (read, self.chip.now());
        let (tile, mut data) = (target.tile(self.position.chip), vec![0; bytes as usize]);
        self.chip.read(tile, target.address, &mut data).map_err(|breach| fault(now, tile, breach))?;
        let found = digest(&data);
        // The ARC's telemetry is no result of a kernel's: it tells of the board, and counts the host's polls.
        if found == recorded || tile.place == self.chip.chip(tile.chip).spec().layout.arc {
            return Ok(None);
        }
        if !self.is_at_rest() {
            return Ok(Some(POLL_CYCLES));
        }
        // A register may count time.
        let is_register = self.chip.tile(tile).is_some_and(|tile| target.address >= tile.l1().len() as u64);
        if self.as_recorded || !is_register {
            self.detect_hang().map_or(Ok(()), Err)?;
            let memory = match self.chip.chip(tile.chip).spec().layout.kind(tile.place) {
                Some(TileKind::Dram(channel)) if self.chip.chips().len() > 1 => {
                    format!("DRAM channel {channel} of chip {}", tile.chip.0)
                }
                Some(TileKind::Dram(channel)) => format!("DRAM channel {channel}"),
                _ => ttsim_debug::tile_name(self.chip.cluster(), tile),
            };
            if is_checked {
                self.add_mismatch((&memory, target.address, bytes), Some(found), recorded);
            }
        }
        Ok(None)
    }

    fn poll_written(&mut self, WrittenRange { address, bytes, digest, kind }: WrittenRange) -> Looked {
        let (found, order) = self.memory.state.written.find(address, bytes).unzip();
        let has_arrived = match kind {
            WrittenKind::Once => found.is_some(),
            WrittenKind::Latest => found == Some(digest),
            WrittenKind::Pointer => found == Some(digest) || order > Some(self.position.last_data),
        };
        if !has_arrived {
            if !self.is_at_rest() {
                let waited = self.chip.now().since(self.position.written_at);
                return Ok(Some(HostPort::memory_slice(&self.chip, waited)));
            }
            self.detect_hang().map_or(Ok(()), Err)?;
        }
        if found != Some(digest) && !(kind == WrittenKind::Pointer && found.is_some()) {
            self.add_mismatch(("the host's memory", address, bytes), found, digest);
        }
        if bytes as usize > WORD_BYTES {
            self.position.last_data = order.unwrap_or(self.position.last_data);
            self.memory.state.written.remove(address, bytes);
        }
        Ok(None)
    }

    fn is_at_rest(&mut self) -> bool {
        let waited = self.position.recorded.saturating_sub(self.recorded_write);
        let traffic = self.memory.state.fetched + HostPort::memory_writes(&self.chip);
        self.position.is_idle
            || !self.is_repeating && self.livelocks.has_found_one(&self.sources, &mut self.chip)
            || self.rest.is_at_rest(&self.chip, &self.sources, traffic, waited)
    }

    fn detect_hang(&mut self) -> Option<Stop> {
        // A debugger may yet get it going.
        let hangs = ttsim_debug::runs_a_kernel(&self.sources, &self.chip);
        self.position.is_idle &= !hangs;
        hangs.then_some(Stop::Stuck)
    }

    fn add_mismatch(&mut self, (memory, address, bytes): (&str, u64, u32), found: Option<u32>, recorded: u32) {
        self.position.wrong_reads += 1;
        if self.position.messages.len() < MAX_MESSAGES {
            let what = match found {
                Some(found) if bytes as usize > WORD_BYTES => format!("have the checksum {found:#x}"),
                Some(found) => format!("are {found:#x}"),
                None => "have not been written".into(),
            };
            let now = ttsim_debug::cycle_name(&self.chip, self.chip.now());
            self.position.messages.push(format!(
                "the {bytes} bytes at {address:#x} of {memory} {what} in {now}, but the recording has {recorded:#x}"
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
            "the recording's ELFs exceed the limit of {one} MiB each or {all} MiB in total"
        );
        if let Some((folder, others)) = &self.elf_folder {
            // The path is the file's word, so only plain names are taken from it.
            let names = Path::new(&program.path).components().filter(|it| matches!(it, Component::Normal(_)));
            let names: Vec<_> = names.collect();
            let mut path = folder.join(PathBuf::from_iter(&names[names.len().saturating_sub(PATH_COMPONENTS)..]));
            ensure!(!names.is_empty(), "the file is damaged: an ELF has no name");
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
    type Position = (Position, MemoryState);
    const IS_REPLAY: bool = true;

    fn chip(&mut self) -> &mut Machine {
        &mut self.chip
    }

    fn work_checksum(&self, _version: u32) -> Result<u32> {
        Ok(self.checksum())
    }

    fn restore_position(&mut self, (position, memory): Self::Position) -> Result<()> {
        self.memory.restore(memory)?;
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
        ensure!(
            position.chip.index() < self.chip.chips().len(),
            "the file is damaged: there is no chip {}",
            position.chip.0
        );
        self.position = position;
        Ok(())
    }

    fn run_slice(&mut self, until: Cycle) -> Result<Stop> {
        self.advance(until, |machine, until, memory| Ok(machine.run_with_host(until, memory)))
    }
}

fn fault(at: Cycle, tile: TileId, breach: Breach) -> Stop {
    Stop::Fault(Fault { at, tile, breach })
}

fn cannot_replay(path: &Path, error: Error) -> Error {
    error.within(format_args!("cannot replay {}", path.display()))
}
