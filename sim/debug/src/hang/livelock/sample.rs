//! A few thousand instructions of each busy core, and all else that happens meanwhile in its tile.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use ttsim_base::{Client, CoreId, Event, EventMask, Executed, Interest, MemoryAccess, Request, TileId, Verb};
use ttsim_chip::TileView;
use ttsim_isa::rv32::{Instruction, Op, float};
use ttsim_machine::{Batch, Subscriber};

const CLASSES: EventMask = EventMask::PROGRAM
    .union(EventMask::L1)
    .union(EventMask::NOC_COMMANDS)
    .union(EventMask::NOC_PACKETS)
    .union(EventMask::LINK);
/// A loop makes no more distinct transfers than this, and no more packets land for them.
const MOST_TRANSFERS: usize = 64;
const MOST_LANDINGS: usize = 1 << 14;

/// An instruction that has retired.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub(super) pc: u32,
    pub(super) instruction: Instruction,
    /// Registers, with `f0` as 32.
    pub(super) sources: [u8; 3],
    pub(super) destination: u8,
    /// The index of the transfer that it began.
    pub(super) transfer: Option<u8>,
    pub(super) result: u32,
    pub(super) access: Option<MemoryAccess>,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Transfer {
    pub(super) verb: Verb,
    pub(super) ends: Vec<TileId>,
    pub(super) far: Range<u64>,
    pub(super) near: Range<u64>,
}

#[derive(Default)]
pub(super) struct Trace {
    pub(super) steps: Vec<Step>,
    pub(super) transfers: Vec<Transfer>,
    /// A command's event comes before that of its store.
    next_transfer: Option<u8>,
}

impl Trace {
    /// `None` for an instruction whose effects are not followed, which counts as progress.
    fn add(&mut self, &Executed { site, instruction, result, access, .. }: &Executed) -> Option<()> {
        let (sources, destination) = match instruction.op {
            Op::Ttinsn | Op::Ecall | Op::Ebreak | Op::Mret => return None,
            Op::Extension => float::Instruction::decode(instruction.imm).map(|it| (it.sources, it.rd))?,
            _ if access.is_some_and(|access| access.pushes) => return None,
            _ => ([instruction.rs1, instruction.rs2, 0], instruction.rd),
        };
        let transfer = self.next_transfer.take();
        self.steps.push(Step { pc: site.pc, instruction, sources, destination, transfer, result, access });
        Some(())
    }

    fn command(&mut self, Request { verb, ends, far, near, .. }: &Request) -> Option<()> {
        let transfer = Transfer { verb: *verb, ends: ends.clone(), far: far.clone(), near: near.clone() };
        let index = self.transfers.iter().position(|known| *known == transfer).unwrap_or_else(|| {
            self.transfers.push(transfer);
            self.transfers.len() - 1
        });
        self.next_transfer = Some(index as u8);
        (index < MOST_TRANSFERS).then_some(())
    }
}

pub(super) struct Sample {
    /// Whether it keeps to the first tile in which a core runs, and takes no notice of other writers.
    is_probe: bool,
    /// The length of a whole trace.
    steps: usize,
    pub(super) traces: BTreeMap<CoreId, Trace>,
    /// What anything but a tile's own cores has written: the first address, and the end.
    pub(super) landings: BTreeSet<(TileId, u32, u32)>,
    /// Whether something has happened that is no part of a livelock.
    pub(super) is_disturbed: bool,
}

impl Sample {
    pub(super) fn new(is_probe: bool, steps: usize) -> Self {
        Self { is_probe, steps, traces: BTreeMap::new(), landings: BTreeSet::new(), is_disturbed: false }
    }

    pub(super) fn is_whole(&self, trace: &Trace) -> bool {
        trace.steps.len() >= self.steps
    }

    fn wants(&self, core: CoreId) -> bool {
        !self.traces.get(&core).is_some_and(|trace| self.is_whole(trace))
    }

    fn leaves_out(&self, tile: TileId) -> bool {
        self.is_disturbed || self.is_probe && self.traces.keys().next().is_some_and(|core| core.tile != tile)
    }

    /// What it has yet to learn of a tile.
    pub(super) fn interest(&self, tile: TileView) -> Interest {
        if self.leaves_out(tile.id()) {
            return Interest::default();
        }
        let retiring = tile.cores().filter(|&core| self.wants(core)).map(|core| 1 << core.kind.index()).sum();
        Interest { mask: CLASSES | EventMask::RETIRED, retiring, ..Interest::default() }
    }

    fn take(&mut self, tile: TileId, event: &Event) -> Option<()> {
        let landed = match *event {
            Event::Retired(ref executed) if self.wants(tile.core(executed.site.core)) => {
                return self.traces.entry(tile.core(executed.site.core)).or_default().add(executed);
            }
            Event::Command(ref request) if self.wants(tile.core(request.site.core)) => {
                return self.traces.entry(tile.core(request.site.core)).or_default().command(request);
            }
            Event::Started(_) | Event::Printed(..) | Event::Exited(..) | Event::LinkLanded(..) => return None,
            Event::Write(origin, ref range) if !matches!(origin.client, Client::Core(_)) => range.clone(),
            Event::Landed(_, _, address, bytes) => address..address.saturating_add(bytes.into()),
            _ => return Some(()),
        };
        self.landings.extend((!self.is_probe).then_some((tile, landed.start, landed.end)));
        (self.landings.len() < MOST_LANDINGS).then_some(())
    }
}

impl Subscriber for Sample {
    fn receive(&mut self, batch: &mut Batch) {
        let Some(view) = batch.view() else { return };
        if !self.leaves_out(batch.tile) {
            self.is_disturbed |= batch.events().any(|(_, event)| self.take(batch.tile, event).is_none());
        }
        batch.set_interest(self.interest(view));
    }
}
