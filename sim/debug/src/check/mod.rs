//! The sanitizer. It follows the tiles' journals, and finds races by order and not by time: an access must come after
//! what it depends on through a chain of barriers and signals, whichever was first in this run.

mod bounds;
mod buffers;
mod calls;
mod clock;
mod dst;
mod finding;
mod kernels;
mod memory;
mod private;
mod signals;
mod spans;
mod transfers;

pub use finding::{Finding, Kind, Suppression};

use crate::launch::Launch;
use crate::metalium::Firmware;
use crate::sources::Sources;
use calls::{Position, Stack, Trace};
use clock::{Clock, CoreId, Stamp};
use finding::Reports;
use memory::{Access, Agent, Memory, Shadow};
use signals::{Signal, SignalKey};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use ttsim_base::{Client, CoreKind, Event, Origin, SemaphoreUse, Site};
use ttsim_chip::{Chip, Coord, Register, TileKind, TileView};
use ttsim_traces::Cycle;

/// The sanitizer of one chip.
pub struct Checker {
    findings: Receiver<Finding>,
    log: Option<(PathBuf, File)>,
    found_errors: bool,
}

fn log_error(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot write {}: {error}", path.display()))
}

impl Checker {
    /// Starts to check a chip that has not run yet. Findings are appended to `log` too, which processes may share.
    pub fn attach(
        chip: &mut Chip,
        sources: &Sources,
        suppressions: &[Suppression],
        log: Option<&Path>,
    ) -> io::Result<Self> {
        let open = |path: &Path| match File::options().append(true).create(true).open(path) {
            Ok(file) => Ok((path.into(), file)),
            Err(error) => Err(log_error(path, &error)),
        };
        let log = log.map(open).transpose()?;
        let (sender, findings) = mpsc::channel();
        let (spec, layout) = (chip.spec(), &chip.spec().layout);
        let workers: Vec<_> =
            chip.tiles().map(TileView::place).filter(|&place| spec.logical(place).is_some()).collect();
        let memory = |place: Coord| match layout.kind(place)? {
            TileKind::Dram(channel) => Some(Memory::Dram(channel)),
            _ => workers.iter().position(|&worker| worker == place).map(|tile| Memory::L1(tile as u16)),
        };
        let mut state = State {
            sources: sources.clone(),
            width: layout.width.into(),
            memories: layout.places().map(memory).collect(),
            l1_bytes: spec.l1_bytes.into(),
            tiles: (0..workers.len() as u16).map(Tile::new).collect(),
            dram: (0..spec.dram_channels()).map(|_| Shadow::default()).collect(),
            finished: Clock::on(u16::MAX),
            reports: Reports::new(spec, workers, suppressions.to_vec(), sender),
        };
        chip.tiles().for_each(|view| state.adopt_started_cores(view));
        chip.observe(Box::new(move |view, events| state.follow(view, events)));
        Ok(Self { findings, log, found_errors: false })
    }

    /// The oldest finding that has not been taken, or the failure to log it.
    pub fn next_finding(&mut self) -> Option<io::Result<Finding>> {
        let finding = self.findings.try_recv().ok()?;
        self.found_errors |= finding.is_error();
        let logged = self.log.as_mut().map_or(Ok(()), |(path, file)| {
            file.write_all(format!("ttsim: {finding}\n").as_bytes()).map_err(|error| log_error(path, &error))
        });
        Some(logged.map(|()| finding))
    }

    /// Whether any finding taken so far was an error.
    pub fn found_errors(&self) -> bool {
        self.found_errors
    }
}

struct State {
    sources: Sources,
    /// What is at each place of the grid, row by row.
    memories: Vec<Option<Memory>>,
    width: usize,
    l1_bytes: u64,
    tiles: Vec<Tile>,
    dram: Vec<Shadow>,
    /// All that launches did which have been reported done. The host orders the next launch after them.
    finished: Clock,
    reports: Reports,
}

struct Tile {
    cores: [Core; 5],
    /// Not looked for until the tile runs something.
    firmware: Option<Option<Arc<Firmware>>>,
    /// The launch in progress.
    launch: Option<Arc<Launch>>,
    /// The cycle in which it began.
    launched_at: Cycle,
    shadow: Shadow,
    private: private::PrivateBlocks,
    signals: BTreeMap<SignalKey, Signal>,
    channels: signals::Channels,
    nius: [transfers::Niu; 2],
    buffers: BTreeMap<u8, buffers::Queue>,
    dst: dst::Handover,
    /// The formats of the two unpackers and of the packer.
    formats: [u8; 3],
}

struct Core {
    role: kernels::Role,
    clock: Clock,
    position: Position,
    recent_writes: bounds::RecentWrites,
}

impl Tile {
    fn new(index: u16) -> Self {
        let core = |kind| {
            let mut clock = Clock::on(index);
            clock.tick(kind);
            let (role, recent_writes) = Default::default();
            Core { role, clock, position: Position::new(Stack::default()), recent_writes }
        };
        Self {
            cores: CoreKind::ALL.map(core),
            firmware: None,
            launch: None,
            launched_at: Cycle::ZERO,
            shadow: Shadow::default(),
            private: Default::default(),
            signals: BTreeMap::new(),
            channels: signals::Channels::default(),
            nius: Default::default(),
            buffers: BTreeMap::new(),
            dst: dst::Handover::default(),
            formats: [0; 3],
        }
    }
}

fn widen(range: &Range<u32>) -> Range<u64> {
    range.start.into()..range.end.into()
}

impl State {
    fn memory_at(&self, [x, y]: [u8; 2]) -> Option<Memory> {
        *self.memories.get(usize::from(y) * self.width + usize::from(x))?
    }

    fn worker_at(&self, place: [u8; 2]) -> Option<u16> {
        if let Memory::L1(tile) = self.memory_at(place)? { Some(tile) } else { None }
    }

    fn tile(&self, index: u16) -> &Tile {
        &self.tiles[usize::from(index)]
    }

    fn tile_mut(&mut self, index: u16) -> &mut Tile {
        &mut self.tiles[usize::from(index)]
    }

    fn core(&self, id: CoreId) -> &Core {
        &self.tile(id.tile).cores[id.kind as usize]
    }

    fn core_mut(&mut self, id: CoreId) -> &mut Core {
        &mut self.tile_mut(id.tile).cores[id.kind as usize]
    }

    fn stamp(&self, core: CoreId) -> Stamp {
        Stamp { core, epoch: self.core(core).clock.epoch(core.kind) }
    }

    /// The trace of something that a kernel's core did itself, or else through the coprocessor.
    fn trace(&self, tile: u16, site: Site, at: Cycle, pushed: bool) -> Option<Trace> {
        let id = CoreId { tile, kind: site.core };
        let core = Some(self.core(id)).filter(|core| core.role.answers_for(site.pc, pushed))?;
        let stack = if pushed { core.position.pushed_from(site.pc) } else { core.position.stack };
        Some(Trace { core: id, pc: site.pc, stack, at })
    }

    fn follow(&mut self, view: TileView, events: &[(Cycle, Event)]) {
        let Some(tile) = self.worker_at([view.place().x, view.place().y]) else { return };
        for (at, event) in events {
            self.take(view, tile, *at, event);
        }
    }

    /// Returns `None` for an event that is no kernel's.
    #[inline]
    fn take(&mut self, view: TileView, tile: u16, at: Cycle, event: &Event) -> Option<()> {
        let id = |site: Site| CoreId { tile, kind: site.core };
        match *event {
            Event::Started(site) => self.restart(view, id(site), site.pc, at),
            Event::Call(site, target) => self.call(view, id(site), site.pc, target, at),
            Event::Return(site, _) => self.leave(id(site), site, at),
            Event::Exited(site) => self.end_kernel(self.trace(tile, site, at, false)?),
            Event::StackMove(site, from, to) => self.move_stack(self.trace(tile, site, at, false)?, from, to),
            Event::Read(Origin { client: Client::Core(kind), .. }, ref range)
            | Event::Write(Origin { client: Client::Core(kind), .. }, ref range)
                if self.tile(tile).private.allows(kind, range.start, matches!(event, Event::Write(..))) => {}
            Event::Read(origin, ref range) => self.touch(tile, origin, range, false, at)?,
            Event::Write(origin, ref range) => self.touch(tile, origin, range, true, at)?,
            Event::Load(site, address, value) => {
                self.load(self.trace(tile, site, at, false)?, view.register(address), address, value);
            }
            Event::Store(site, address, value) => match view.register(address) {
                Register::Push => self.core_mut(id(site)).position.push(site.pc),
                Register::Niu(_) | Register::Counter(..) | Register::Other => {}
                register => self.store(self.trace(tile, site, at, false)?, register, address, value),
            },
            Event::PushedStore(site, address, value) => {
                self.store(self.trace(tile, site, at, true)?, view.register(address), address, value);
            }
            Event::Push(site) => self.core_mut(id(site)).position.push(site.pc),
            Event::Issue(site) => self.core_mut(id(site)).position.issue(site.pc),
            Event::Semaphore(site, index, what) => self.use_semaphore(self.trace(tile, site, at, true)?, index, what),
            Event::DstWrite(site, half) => self.use_dst(self.trace(tile, site, at, true)?, Some(half)),
            Event::DstRead(site) => self.use_dst(self.trace(tile, site, at, true)?, None),
            Event::Format(Client::Unpacker(unpacker), code) => {
                self.tile_mut(tile).formats[usize::from(unpacker % 2)] = code
            }
            Event::Format(_, code) => self.tile_mut(tile).formats[2] = code,
            Event::Command(ref request) => self.command(self.trace(tile, request.site, at, false)?, request),
            Event::Sent(ticket) => self.sent(ticket)?,
            Event::Landed(ticket, _, ref range) => self.landed(tile, ticket, range),
            Event::Answered(ticket) => self.answered(ticket)?,
        }
        Some(())
    }

    fn touch(
        &mut self,
        tile: u16,
        Origin { client, site }: Origin,
        range: &Range<u32>,
        write: bool,
        at: Cycle,
    ) -> Option<()> {
        let formats = self.tile(tile).formats;
        let agent = match client {
            Client::Core(_) => Agent::Core,
            Client::Unpacker(unpacker) => Agent::Unpacker(formats[usize::from(unpacker % 2)]),
            Client::Packer => Agent::Packer(formats[2]),
            Client::Scalar | Client::Mover => Agent::Scalar,
            // A transfer is checked as a whole, at its command.
            Client::Noc(_) => return None,
            Client::Host => return write.then(|| self.tile_mut(tile).shadow.forget(&widen(range))),
        };
        let trace = self.trace(tile, site, at, agent != Agent::Core);
        if agent == Agent::Core {
            self.touch_go_message(CoreId { tile, kind: site.core }, range.start, write);
        }
        self.access(&Access { trace: trace?, agent, memory: Memory::L1(tile), range: widen(range), write });
        Some(())
    }

    fn load(&mut self, trace: Trace, register: Register, address: u32, value: u32) {
        let core = trace.core;
        match register {
            Register::Counter(noc, progress) => self.observe(core, noc, progress),
            Register::Niu(_) | Register::Push | Register::Other => {}
            Register::Mailbox(from) => self.acquire(core, SignalKey::Mailbox(from, core.kind)),
            Register::Semaphore(index) => self.acquire(core, SignalKey::Semaphore(index)),
            Register::PcBuf => self.acquire(core, SignalKey::PcBuf),
            Register::StreamSize(_) | Register::StreamStart(_) | Register::Stream => {
                self.read_count(core, register, value);
                self.acquire(core, SignalKey::word(address.into()));
            }
        }
    }

    fn store(&mut self, trace: Trace, register: Register, address: u32, value: u32) {
        let core = trace.core;
        match register {
            Register::Counter(..) | Register::Niu(_) | Register::Push | Register::Other => {}
            Register::Mailbox(to) => self.release(core, SignalKey::Mailbox(core.kind, to)),
            Register::Semaphore(index) => {
                self.use_semaphore(trace, index, if value & 1 == 0 { SemaphoreUse::Post } else { SemaphoreUse::Get });
            }
            Register::PcBuf if core.kind != CoreKind::Brisc => {}
            Register::PcBuf => self.release(core, SignalKey::PcBuf),
            Register::StreamSize(_) | Register::StreamStart(_) | Register::Stream => {
                self.write_count(trace, register, value);
                self.release(core, SignalKey::word(address.into()));
            }
        }
    }
}
