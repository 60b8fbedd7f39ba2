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
mod kind;
mod links;
mod memory;
mod nius;
mod ordering;
mod padding;
mod polls;
mod private;
mod races;
mod signals;
mod suppression;
mod sweeps;
mod transfers;
mod values;
mod words;

pub use kind::Kind;
pub use suppression::Suppression;

use crate::finding::Finding;
use crate::launch::Launch;
use crate::metalium::Firmware;
use crate::sources::Sources;
use calls::{Position, Stack, Trace};
use clock::{Clock, CoreIndex, History, Stamp};
use finding::Reports;
use memory::{Memory, Shadow};
use signals::{SignalKey, Signals};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;
use ttsim_base::{ChipId, CoreKind, Site, TileId};
use ttsim_chip::{Chip, TileKind, TileView};
use ttsim_machine::{Machine, Subscription};
use ttsim_traces::Cycle;

/// The sanitizer of a machine's chips.
pub struct Checker(Subscription<State>);

impl Checker {
    /// Starts to check a machine that has not run yet.
    pub fn attach(machine: &mut Machine, sources: &Sources, suppressions: &[Suppression]) -> Self {
        // Any other Ethernet tile idles or dispatches, and would be far slower with its events.
        let is_checked =
            |view: &TileView| view.logical().is_some() || view.link().is_some() || sources.is_loaded(view.id());
        let checked = Vec::from_iter(machine.tiles().filter(is_checked).map(TileView::id));
        let indices = BTreeMap::from_iter(checked.iter().copied().zip(0..=u16::MAX));
        let memories = |chip: &Chip| {
            let memory = |place| match chip.spec().layout.kind(place)? {
                TileKind::Dram(channel) => Some(Memory::Dram(chip.id(), channel)),
                _ => indices.get(&chip.id().tile(place)).map(|&index| Memory::L1(index)),
            };
            chip.spec().layout.places().map(memory).collect()
        };
        let dram = |chip: &Chip| (0..chip.spec().dram_channels()).map(|_| Shadow::default()).collect();
        let mut state = State {
            sources: sources.clone(),
            width: machine.spec().layout.width.into(),
            memories: machine.chips().iter().map(memories).collect(),
            l1_bytes: machine.spec().l1_bytes.into(),
            has_links: !machine.cluster().links().is_empty(),
            tiles: machine.tiles().filter(is_checked).zip(0..=u16::MAX).map(Tile::new).collect(),
            routers: BTreeSet::new(),
            dram: machine.chips().iter().map(dram).collect(),
            values: values::Values::new(machine, sources, &checked),
            finished: Clock::on(u16::MAX),
            purposes: Default::default(),
            is_unchanged: false,
            will_be_unchanged: false,
            reports: Reports::new(machine.cluster(), sources, checked.clone(), suppressions.to_vec()),
        };
        machine.tiles().for_each(|view| state.adopt_started_cores(view));
        let subscription = machine.subscribe(state, values::classes_of);
        checked.into_iter().for_each(|tile| machine.set_interest(&subscription, tile, events::CLASSES));
        Self(subscription)
    }

    /// The findings since the last call.
    pub fn take_findings(&self, machine: &mut Machine) -> Vec<Finding> {
        std::mem::take(&mut machine.subscriber(&self.0).reports.findings)
    }

    /// Has what was found so far reported again when it is next met.
    pub fn forget_findings(&self, machine: &mut Machine) {
        machine.subscriber(&self.0).reports.forget();
        machine.subscriber(&self.0).values.forget_findings();
    }
}

struct State {
    sources: Sources,
    /// For each chip, what is at each place of the grid, row by row.
    memories: Vec<Vec<Option<Memory>>>,
    width: usize,
    l1_bytes: u64,
    has_links: bool,
    tiles: Vec<Tile>,
    /// The Ethernet tiles in which a router has begun.
    routers: BTreeSet<u16>,
    /// By chip and channel.
    dram: Vec<Vec<Shadow>>,
    /// All that launches did which have been reported done. The host orders the next launch after them.
    finished: Clock,
    values: values::Values,
    purposes: polls::Purposes,
    /// Whether the last write to L1 has left its bytes as they were, and whether the next will.
    is_unchanged: bool,
    will_be_unchanged: bool,
    reports: Reports,
}

struct Tile {
    chip: ChipId,
    is_ethernet: bool,
    /// In an Ethernet tile, the targets of calls that are known to begin no kernel.
    firmware_functions: BTreeSet<u32>,
    cores: [Core; 5],
    /// Not looked for until the tile runs something.
    firmware: Option<Option<Arc<Firmware>>>,
    /// The launch in progress.
    launch: Option<Arc<Launch>>,
    /// The cycle in which it began.
    launched_at: Cycle,
    /// The end of the last bytes that it protects.
    protected_end: u32,
    shadow: Shadow,
    private: private::PrivateBlocks,
    signals: Signals,
    /// The words that have been polled in this launch.
    flags: BTreeSet<SignalKey>,
    channels: signals::Channels,
    /// The last stands for the TX queues.
    nius: [transfers::Niu; 3],
    niu_users: [nius::Users; 2],
    buffers: buffers::Queues,
    padding: padding::Padding,
    /// For the two unpackers and the packer.
    sweeps: [Option<sweeps::Sweep>; 3],
    dst: dst::Handover,
    /// The formats of the two unpackers and of the packer.
    formats: [u8; 3],
}

struct Core {
    role: kernels::Role,
    clock: Clock,
    /// The last of its epochs that another core can know of.
    published: u32,
    history: History,
    position: Position,
    recent_writes: bounds::RecentWrites,
    overtaken: ordering::Overtaken,
}

impl Core {
    /// Follows a signal, through which other cores can learn of all that it has done so far.
    fn end_epoch(&mut self, kind: CoreKind) {
        self.published = self.clock.epoch(kind);
        self.clock.tick(kind);
    }
}

impl Tile {
    fn new((view, index): (TileView, u16)) -> Self {
        let core = |kind| {
            let mut clock = Clock::on(index);
            clock.tick(kind);
            let (role, published, history, recent_writes, overtaken) = Default::default();
            let position = Position::new(Stack::default());
            Core { role, clock, published, history, position, recent_writes, overtaken }
        };
        Self {
            chip: view.id().chip,
            is_ethernet: view.logical().is_none(),
            firmware_functions: BTreeSet::new(),
            cores: CoreKind::ALL.map(core),
            firmware: None,
            launch: None,
            launched_at: Cycle::ZERO,
            protected_end: 0,
            shadow: Shadow::default(),
            private: Default::default(),
            signals: Signals::default(),
            flags: BTreeSet::new(),
            channels: signals::Channels::default(),
            nius: Default::default(),
            niu_users: Default::default(),
            buffers: Default::default(),
            padding: Default::default(),
            sweeps: Default::default(),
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
        *self.memories.get(tile.chip.index())?.get(index)?
    }

    fn tile_at(&self, tile: TileId) -> Option<u16> {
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
