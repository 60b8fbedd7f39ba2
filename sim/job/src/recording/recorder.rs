//! Turns what a host does into events.
//!
//! Between two writes, a host that reads an address again is polling it. Only the read that first returned the last
//! value is kept, so reads are held back until the next write. So is what the chip writes to the host's memory. Writes
//! reach the file before any time passes.

use super::event::{Ending, Event, PART_BYTES, RecordedRead, Target, WORD_BYTES, digest, try_count_program};
use super::header::Header;
use super::stream::EventWriter;
use super::written::Written;
use crate::error::{Error, Result};
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use ttsim_base::{Breach, ChipId, CoreKind, EventMask, HostAccess, TileId};
use ttsim_chip::{Activity, HostMemory, Speed, TileKind, TileView};
use ttsim_debug::Sources;
use ttsim_machine::{Batch, HostPort, Machine, Subscriber, Subscription};
use ttsim_traces::whole_file::Stream;

/// Reads that are held back at most.
const MAX_PENDING_READS: usize = 1 << 16;
/// The same for bytes that the chip has written to the host's memory.
const MAX_PENDING_BYTES: usize = 16 << 20;
/// A horizon is announced this far ahead, and renewed when half of that is left, which is more than any one wait.
const HORIZON_CYCLES: u64 = 1 << 20;
/// A write that starts a core or a launch is no longer than this.
const SIGNAL_BYTES: usize = 16;

/// A read, unless a later one has replaced it, and the time after it.
#[derive(Default)]
struct PendingRead {
    seen: Option<(ChipId, RecordedRead)>,
    /// The bytes that the chip had read of the host's memory.
    fetched: u64,
    own: u64,
    polling: u64,
}

/// The host's accesses, each with whether it was a write over a word of L1 that held zero.
#[derive(Default)]
struct AccessQueue(Vec<(TileId, HostAccess, bool)>);

impl Subscriber for AccessQueue {
    fn receive(&mut self, batch: &mut Batch) {
        for (_, event) in batch.events() {
            let ttsim_base::Event::Host(access) = event else { continue };
            // A write is told before it is made.
            let l1 = batch.view().filter(|_| access.writes && access.data.len() <= WORD_BYTES).map(|tile| tile.l1());
            let old = l1.and_then(|l1| l1.get(usize::try_from(access.address).ok()?..)?.get(..access.data.len()));
            self.0.push((batch.tile, (**access).clone(), old.is_some_and(|old| digest(old) == 0)));
        }
    }
}

/// Keeps a host's accesses for a [`Recorder`], whose file may be made later than the first of them.
pub struct HostAccesses {
    queue: Subscription<AccessQueue>,
    early_annotations: Vec<Vec<u8>>,
}

impl HostAccesses {
    /// Starts to listen to a new machine.
    pub fn listen(machine: &mut Machine) -> Self {
        // ARC and the PCIe tile answer the host, and have no part in what the chip does.
        let interest =
            |kind| if let TileKind::Arc | TileKind::Pcie = kind { EventMask::empty() } else { EventMask::HOST };
        Self { queue: machine.subscribe(AccessQueue::default(), interest), early_annotations: Vec::new() }
    }

    /// Keeps an annotation that comes before the file is made.
    pub fn annotate(&mut self, bytes: &[u8]) {
        self.early_annotations.push(bytes.into());
    }

    /// Stops listening.
    pub fn leave(self, machine: &mut Machine) {
        machine.unsubscribe(self.queue);
    }
}

/// Writes a recording of a machine under a host program.
pub struct Recorder {
    path: PathBuf,
    events: EventWriter,
    accesses: HostAccesses,
    /// The length of the file when the process last forked.
    bytes_at_fork: u64,
    pending: Vec<PendingRead>,
    /// Where in `pending` each address and length is.
    reads: HashMap<(ChipId, Target, u32), usize>,
    /// Whether the last access was a read that showed nothing new.
    is_polling: bool,
    /// The short writes since time last passed.
    signals: Vec<(TileId, u64)>,
    /// The cycle that the events, held or written, add up to.
    cycle: u64,
    horizon: u64,
    program_bytes: usize,
    /// The speed that the events so far give a replay, and whether they say that the clock is nominal.
    speed: Speed,
    is_nominal: bool,
    /// The bytes that the chip has read of the host's memory.
    fetched: u64,
    written: Written,
    /// Whether the chip has used that memory in the present wait, and the first failure to record this.
    has_used_memory: bool,
    failure: Option<io::Error>,
}

/// The host's memory, with the chip's accesses going into a recording as well.
pub struct RecordedMemory<'a> {
    recorder: &'a mut Recorder,
    host: &'a mut dyn HostMemory,
}

impl HostMemory for RecordedMemory<'_> {
    fn read(&mut self, address: u64, into: &mut [u8]) -> std::result::Result<(), Breach> {
        self.host.read(address, into)?;
        let Recorder { events, fetched, has_used_memory, failure, .. } = self.recorder;
        (*fetched, *has_used_memory) = (*fetched + into.len() as u64, true);
        if failure.is_none() {
            *failure = events.add(&Event::Fetch(address, into.into())).err();
        }
        Ok(())
    }

    fn write(&mut self, address: u64, data: &[u8]) -> std::result::Result<(), Breach> {
        self.recorder.has_used_memory = true;
        self.host.write(address, data).map(|()| self.recorder.written.write(address, data))
    }
}

impl Recorder {
    /// Begins the recording of a machine on which no time has passed.
    pub fn begin(path: &Path, machine: &Machine, mut accesses: HostAccesses) -> Result<Self> {
        let header = Header::of(machine);
        let failed = |error| cannot_record(path, error);
        let file = Stream::create(path).map_err(failed)?;
        let mut events = EventWriter::new(file, &header).map_err(failed)?;
        accesses.early_annotations.drain(..).try_for_each(|bytes| events.add_annotation(&bytes)).map_err(failed)?;
        Ok(Self {
            path: path.into(),
            events,
            accesses,
            bytes_at_fork: 0,
            pending: Vec::new(),
            reads: HashMap::new(),
            is_polling: false,
            signals: Vec::new(),
            cycle: 0,
            horizon: 0,
            program_bytes: 0,
            speed: machine.speed(),
            is_nominal: header.instant,
            fetched: 0,
            written: Written::default(),
            has_used_memory: false,
            failure: None,
        })
    }

    /// To be called before the process forks.
    pub fn before_fork(&mut self) {
        self.bytes_at_fork = self.path.metadata().map_or(0, |status| status.len());
    }

    /// In the child of a fork, goes on in a file of its own. That starts as a copy of what the parent had written,
    /// since a replay must get to the state that the child inherited.
    pub fn continue_in(&mut self, path: &Path) -> Result<()> {
        let copy = || {
            let mut inherited = File::open(&self.path)?.take(self.bytes_at_fork);
            let mut file = Stream::create(path)?;
            io::copy(&mut inherited, &mut file).map(|_| file)
        };
        *self.events.file() = copy().map_err(|error| cannot_record(path, error))?;
        self.path = path.into();
        Ok(())
    }

    /// Stops listening, and leaves the file as it is.
    pub fn leave(self, machine: &mut Machine) {
        self.accesses.leave(machine);
    }

    /// Records the time that has passed and the accesses since. To be called after each access.
    pub fn follow(&mut self, machine: &mut Machine) -> Result<()> {
        self.record_accesses(machine).map_err(|error| cannot_record(&self.path, error))
    }

    /// To be called before the host lets `cycles` pass, in which the process may end in any way.
    pub fn before_wait(&mut self, machine: &mut Machine, sources: &Sources, cycles: u32) -> Result<()> {
        self.follow(machine)?;
        self.flush_before_wait(machine, sources, cycles).map_err(|error| cannot_record(&self.path, error))
    }

    /// The memory to give the chip during a wait, which [`Self::after_wait`] then follows.
    pub fn memory<'a>(&'a mut self, host: &'a mut dyn HostMemory) -> RecordedMemory<'a> {
        RecordedMemory { recorder: self, host }
    }

    /// To be called after a wait for `cycles`. `polls_memory` says that the host was only polling its own memory.
    pub fn after_wait(
        &mut self,
        machine: &mut Machine,
        sources: &Sources,
        cycles: u32,
        polls_memory: bool,
    ) -> Result<()> {
        self.record_wait(machine, sources, cycles, polls_memory).map_err(|error| cannot_record(&self.path, error))
    }

    /// Records what the host has told of its own work, for [`Replay::on_annotation`](super::Replay::on_annotation).
    pub fn annotate(&mut self, machine: &mut Machine, bytes: &[u8]) -> Result<()> {
        self.follow(machine)?;
        self.events.add_annotation(bytes).map_err(|error| cannot_record(&self.path, error))
    }

    /// Ends the file.
    pub fn finish(&mut self, machine: &mut Machine, ending: Ending) -> Result<()> {
        self.follow(machine)?;
        // What was being polled when the run was stopped is not what the host waited for.
        let released = if ending == Ending::Closed { self.write_pending_reads() } else { Ok(()) };
        let ended = released.and_then(|()| self.events.add(&Event::End(ending))).and_then(|()| self.events.flush());
        ended.and_then(|()| self.events.file().sync()).map_err(|error| cannot_record(&self.path, error))
    }

    fn record_wait(
        &mut self,
        machine: &mut Machine,
        sources: &Sources,
        cycles: u32,
        polls_memory: bool,
    ) -> io::Result<()> {
        self.failure.take().map_or(Ok(()), Err)?;
        let has_used_memory = std::mem::take(&mut self.has_used_memory);
        // A host that feeds a queue goes at the chip's pace, so that time is not its own either.
        self.is_polling |= polls_memory || has_used_memory && cycles <= 1;
        self.record_accesses(machine)?;
        if has_used_memory {
            // The chip starts kernels by itself, so any that the host has built may run.
            sources.find_listed_programs();
            self.write_programs(sources)?;
        }
        if self.written.bytes() > MAX_PENDING_BYTES { self.write_pending_reads() } else { Ok(()) }
    }

    fn record_accesses(&mut self, machine: &mut Machine) -> io::Result<()> {
        // The time that has passed is held back with the reads, so this comes before it.
        if machine.has_nominal_clock() && !std::mem::replace(&mut self.is_nominal, true) {
            self.events.add(&Event::Nominal)?;
        }
        let passed = machine.horizon().0 - std::mem::replace(&mut self.cycle, machine.horizon().0);
        if self.pending.is_empty() {
            self.pending.push(PendingRead::default());
        }
        if let Some(last) = self.pending.last_mut() {
            *if self.is_polling { &mut last.polling } else { &mut last.own } += passed;
        }
        for ((chip, address), value) in HostPort::take_iatu_writes(machine) {
            self.write_pending_reads()?;
            self.events.add_on(chip, &Event::Iatu(address, value))?;
        }
        for (tile, access, was_zero) in std::mem::take(&mut machine.subscriber(&self.accesses.queue).0) {
            let HostAccess { address, writes, data } = access;
            // Each poll of a remote chip writes to these queues, and would count as the end of a wait.
            if HostPort::is_for_remote_chips(machine, tile, address) {
                continue;
            }
            if was_zero && self.fetched != 0 && digest(&data) != 0 {
                self.write_pending_reads()?;
                self.events
                    .add_on(tile.chip, &Event::AwaitZero(Target { place: tile.place, address }, data.len() as u8))?;
            }
            for (part, offset) in data.chunks(PART_BYTES).zip((0..).step_by(PART_BYTES)) {
                let target = Target { place: tile.place, address: address.wrapping_add(offset) };
                if writes {
                    self.write(tile.chip, target, part, machine.speed())
                } else {
                    self.read(tile.chip, target, part)
                }?;
            }
        }
        Ok(())
    }

    fn write(&mut self, chip: ChipId, target: Target, data: &[u8], speed: Speed) -> io::Result<()> {
        self.write_pending_reads()?;
        // Only here is no poll under way. A launch begins with a write, so it gets its speed in time.
        if std::mem::replace(&mut self.speed, speed) != speed {
            self.events.add(&Event::Speed { instant: speed == Speed::Instant })?;
        }
        self.is_polling = false;
        if data.len() <= SIGNAL_BYTES && self.signals.len() < MAX_PENDING_READS {
            self.signals.push((target.tile(chip), target.address));
        }
        self.events.add_write(chip, target, data)
    }

    fn read(&mut self, chip: ChipId, target: Target, data: &[u8]) -> io::Result<()> {
        let seen = RecordedRead { target, bytes: data.len() as u32, digest: digest(data) };
        let earlier = self.reads.get(&(chip, target, seen.bytes)).map(|&index| &mut self.pending[index]);
        self.is_polling = earlier.as_ref().is_some_and(|earlier| earlier.seen == Some((chip, seen)));
        if self.is_polling {
            return Ok(());
        }
        if let Some(earlier) = earlier {
            *earlier = PendingRead { polling: earlier.own + earlier.polling, ..PendingRead::default() };
        }
        if self.pending.len() >= MAX_PENDING_READS {
            self.write_pending_reads()?;
        }
        self.reads.insert((chip, target, seen.bytes), self.pending.len());
        self.pending.push(PendingRead { seen: Some((chip, seen)), fetched: self.fetched, ..PendingRead::default() });
        Ok(())
    }

    /// Makes events of what has been held back.
    fn write_pending_reads(&mut self) -> io::Result<()> {
        self.reads.clear();
        let mut pending = self.pending.drain(..).peekable();
        while let Some(PendingRead { seen, fetched, mut own, mut polling }) = pending.next() {
            while let Some(replaced) = pending.next_if(|it| it.seen.is_none()) {
                (own, polling) = (own + replaced.own, polling + replaced.polling);
            }
            if let Some((chip, seen)) = seen {
                let is_pointer = fetched != 0 && seen.bytes as usize <= WORD_BYTES;
                self.events
                    .add_on(chip, &if is_pointer { Event::AwaitProgress(seen, fetched) } else { Event::Await(seen) })?;
            }
            if own + polling > 0 {
                self.events.add(&Event::Pass { own, polling })?;
            }
        }
        self.written.take_ranges().into_iter().try_for_each(|range| self.events.add(&Event::AwaitWritten(range)))
    }

    fn write_programs(&mut self, sources: &Sources) -> io::Result<()> {
        for program in sources.take_programs() {
            if try_count_program(&mut self.program_bytes, &program) {
                self.events.add(&Event::Program(program))?;
            }
        }
        sources.take_numbers().into_iter().try_for_each(|number| self.events.add(&Event::Number(number)))
    }

    /// Puts all in the file that a replay needs to get through the coming wait.
    fn flush_before_wait(&mut self, machine: &Machine, sources: &Sources, cycles: u32) -> io::Result<()> {
        if !self.signals.is_empty() {
            for (tile, address) in self.signals.drain(..) {
                machine.tile(tile).into_iter().for_each(|tile| find_programs(sources, tile, address));
            }
            self.write_programs(sources)?;
        }
        let asked = self.cycle + u64::from(cycles);
        if self.horizon < asked + HORIZON_CYCLES / 2 {
            self.horizon = asked + HORIZON_CYCLES;
            self.events.add(&Event::Horizon(self.horizon))?;
        }
        self.events.flush()
    }
}

/// Has the sources find the programs that a short write at `address` may have started. Asking for them does that.
fn find_programs(sources: &Sources, tile: TileView, address: u64) {
    let is_running = |&core: &CoreKind| tile.activity(core) != Activity::Stopped;
    if tile.link().is_some() {
        // Nothing tells which kernel an Ethernet tile is about to run, so any that the host has built may.
        sources.find_listed_programs();
        tile.cores().map(|core| core.kind).filter(is_running).for_each(|core| _ = sources.code(tile, tile.site(core)));
    } else if is_running(&CoreKind::Brisc)
        && sources.launch_protocol(tile).is_some_and(|it| it.go.contains(&(address as u32)))
    {
        sources.launch(tile);
    }
}

fn cannot_record(path: &Path, error: io::Error) -> Error {
    Error::new(error).within(format_args!("cannot record to {}", path.display()))
}
