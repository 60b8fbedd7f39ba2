//! The sanitizer. It follows the tiles' events, and finds races by order and not by time: an access must come after
//! what it depends on through a chain of barriers and signals, whichever was first in this run.

mod bounds;
mod buffers;
mod calls;
mod clock;
mod dst;
mod events;
mod finding;
mod kernels;
mod memory;
mod private;
mod signals;
mod spans;
mod transfers;

pub use finding::{Kind, Suppression};

use crate::finding::Finding;
use crate::launch::Launch;
use crate::metalium::Firmware;
use crate::sources::Sources;
use calls::{Position, Stack, Trace};
use clock::{Clock, CoreIndex, Stamp};
use finding::Reports;
use memory::{Memory, Shadow};
use signals::{Signal, SignalKey};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use ttsim_base::{ChipId, CoreKind, EventMask, Site, TileId};
use ttsim_chip::{TileKind, TileView};
use ttsim_machine::{Machine, Subscription};
use ttsim_traces::Cycle;

/// The sanitizer of a machine's first chip.
pub struct Checker(Subscription<State>);

impl Checker {
    /// Starts to check a machine that has not run yet.
    pub fn attach(machine: &mut Machine, sources: &Sources, suppressions: &[Suppression]) -> Self {
        let (spec, layout) = (machine.spec(), &machine.spec().layout);
        let workers: Vec<_> = machine
            .tiles()
            .map(TileView::id)
            .filter(|tile| tile.chip == ChipId::FIRST && spec.logical(tile.place).is_some())
            .collect();
        let memory = |place| match layout.kind(place)? {
            TileKind::Dram(channel) => Some(Memory::Dram(channel)),
            _ => workers.iter().position(|&worker| worker.place == place).map(|tile| Memory::L1(tile as u16)),
        };
        let mut state = State {
            sources: sources.clone(),
            width: layout.width.into(),
            memories: layout.places().map(memory).collect(),
            l1_bytes: spec.l1_bytes.into(),
            tiles: (0..workers.len() as u16).map(Tile::new).collect(),
            dram: (0..spec.dram_channels()).map(|_| Shadow::default()).collect(),
            finished: Clock::on(u16::MAX),
            reports: Reports::new(machine.cluster(), sources, workers, suppressions.to_vec()),
        };
        machine.tiles().for_each(|view| state.adopt_started_cores(view));
        let interest = |kind| if let TileKind::Tensix(_) = kind { events::CLASSES } else { EventMask::empty() };
        Self(machine.subscribe(state, interest))
    }

    /// The findings since the last call.
    pub fn take_findings(&self, machine: &mut Machine) -> Vec<Finding> {
        std::mem::take(&mut machine.subscriber(&self.0).reports.findings)
    }

    /// Has what was found so far reported again when it is next met.
    pub fn forget_findings(&self, machine: &mut Machine) {
        machine.subscriber(&self.0).reports.forget();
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

fn overlaps(l1: &Range<u32>, range: &Range<u64>) -> bool {
    u64::from(l1.start) < range.end && range.start < u64::from(l1.end)
}

impl State {
    fn memory_at(&self, tile: TileId) -> Option<Memory> {
        let index = usize::from(tile.place.y) * self.width + usize::from(tile.place.x);
        *self.memories.get(index).filter(|_| tile.chip == ChipId::FIRST)?
    }

    fn worker_at(&self, tile: TileId) -> Option<u16> {
        if let Memory::L1(tile) = self.memory_at(tile)? { Some(tile) } else { None }
    }

    fn tile(&self, index: u16) -> &Tile {
        &self.tiles[usize::from(index)]
    }

    fn tile_mut(&mut self, index: u16) -> &mut Tile {
        &mut self.tiles[usize::from(index)]
    }

    fn core(&self, id: CoreIndex) -> &Core {
        &self.tile(id.tile).cores[id.kind.index()]
    }

    fn core_mut(&mut self, id: CoreIndex) -> &mut Core {
        &mut self.tile_mut(id.tile).cores[id.kind.index()]
    }

    fn stamp(&self, core: CoreIndex) -> Stamp {
        Stamp { core, epoch: self.core(core).clock.epoch(core.kind) }
    }

    /// The trace of something that a kernel's core did itself, or else through the coprocessor.
    fn trace(&self, tile: u16, site: Site, at: Cycle, pushed: bool) -> Option<Trace> {
        let id = CoreIndex { tile, kind: site.core };
        let core = Some(self.core(id)).filter(|core| core.role.answers_for(site.pc, pushed))?;
        let stack = if pushed { core.position.pushed_from(site.pc) } else { core.position.stack };
        Some(Trace { core: id, pc: site.pc, stack, at })
    }
}
