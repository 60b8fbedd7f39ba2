//! What the simulator's debuggers see and do. Looking changes no result and no cycle count.

use crate::chip::Chip;
use crate::niu::Transfer;
use crate::spec::Coord;
use crate::tile::Tile;
use std::ops::Range;
use ttsim_base::{Breach, CoreKind, WatchHit};
use ttsim_isa::rv32::Instruction;
use ttsim_tensix::Coprocessor;
use ttsim_traces::Cycle;

/// One core of the chip.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CoreId {
    /// Its tile's place.
    pub tile: Coord,
    /// Which of the tile's cores it is.
    pub kind: CoreKind,
}

/// A core's integer registers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Registers {
    /// `x0` to `x31`.
    pub x: [u32; 32],
    /// The address of the next instruction.
    pub pc: u32,
}

/// A write to an integer register.
#[derive(Clone, Copy, Debug)]
pub struct RegisterChange {
    /// Its number.
    pub register: u8,
    /// Its value before.
    pub old: u32,
    /// Its value after.
    pub new: u32,
}

/// A load, a store or an atomic.
#[derive(Clone, Copy, Debug)]
pub struct MemoryAccess {
    /// The address, as the core has aligned it.
    pub address: u32,
    /// The width.
    pub bytes: u32,
    /// Whether it reads.
    pub loads: bool,
    /// The value stored, or an atomic's operand.
    pub stored: Option<u32>,
    /// The aligned word around the address before the access, if that is in L1 or the core's own RAM.
    pub old_word: Option<u32>,
    /// Whether the value stored is a Tensix instruction.
    pub pushes: bool,
}

/// An instruction that has retired.
#[derive(Clone, Copy, Debug)]
pub struct Executed {
    /// The cycle in which it entered EX1.
    pub at: Cycle,
    /// The core that ran it.
    pub core: CoreId,
    /// Its address.
    pub pc: u32,
    /// The address of the instruction after it.
    pub next_pc: u32,
    /// The instruction, as the core's cache holds it.
    pub instruction: Instruction,
    /// Its encoding, unless L1 holds something else by now.
    pub word: Option<u32>,
    /// Its result.
    pub change: Option<RegisterChange>,
    /// Its access to memory.
    pub access: Option<MemoryAccess>,
    /// It is part of a spin, of which the simulator may leave out any number of rounds.
    pub in_spin: bool,
    /// It ends a round that the core will repeat until a word that it reads changes.
    pub begins_spin: bool,
}

/// A read or write from outside the chip.
#[derive(Debug)]
pub struct HostAccess {
    /// The physical place of the tile.
    pub place: Coord,
    /// The address there.
    pub address: u64,
    /// Whether it is a write.
    pub writes: bool,
    /// The bytes read or written. The tiles of a multicast share them.
    pub data: std::sync::Arc<[u8]>,
}

/// What has been logged, in order of time for each core and each tile.
#[derive(Debug, Default)]
pub struct Observed {
    /// The instructions of the cores that [`Chip::log`] has chosen.
    pub instructions: Vec<Executed>,
    /// The accesses to what [`Chip::watch`] has chosen, by tile.
    pub hits: Vec<(Coord, WatchHit)>,
    /// The accesses from outside, which are logged once this is no longer `None`.
    pub host: Option<Vec<HostAccess>>,
}

impl Observed {
    #[inline]
    pub(crate) fn log_host(&mut self, place: Coord, address: u64, writes: bool, data: &[u8]) {
        if let Some(log) = &mut self.host {
            let data =
                log.last().filter(|last| *last.data == *data).map_or_else(|| data.into(), |last| last.data.clone());
            log.push(HostAccess { place, address, writes, data });
        }
    }

    #[cold]
    pub(crate) fn collect(&mut self, tile: &mut Tile) {
        let place = tile.place;
        let placed = |executed: Executed| Executed { core: CoreId { tile: place, ..executed.core }, ..executed };
        self.instructions.extend(tile.io.log.drain(..).map(placed));
        self.hits.extend(tile.io.l1.take_watch_hits().into_iter().map(|hit| (place, hit)));
    }
}

/// These calls name tiles by their place on NoC 0, and ignore a place that has no cores.
impl Chip {
    /// Every core of the Tensix and Ethernet tiles.
    pub fn cores(&self) -> impl Iterator<Item = CoreId> {
        let cores = self.tiles.iter().flat_map(|tile| CoreKind::ALL.map(|kind| (tile, kind)));
        cores
            .filter(|(tile, kind)| !tile.io.local_ram(*kind).is_empty())
            .map(|(tile, kind)| CoreId { tile: tile.place, kind })
    }

    /// The first cycle that has not been simulated, even once the run has ended.
    pub fn horizon(&self) -> Cycle {
        self.now
    }

    /// Nothing but spins happens before this cycle.
    pub fn next_activity(&self) -> Cycle {
        self.first_due().min(self.fabric.due()).max(self.now)
    }

    /// Starts or stops logging a core's instructions.
    pub fn log(&mut self, core: CoreId, logged: bool) {
        if let Some(index) = self.tile_index(core.tile) {
            let cores = &mut self.tiles[index].io.logged;
            *cores = *cores & !(1 << core.kind as u8) | u8::from(logged) << core.kind as u8;
        }
    }

    /// Logs every access to these parts of a tile's L1, for as long as one of its cores is logged.
    pub fn watch(&mut self, tile: Coord, ranges: Vec<Range<u32>>) {
        if let Some(index) = self.tile_index(tile) {
            self.tiles[index].io.l1.watch(ranges);
        }
    }

    /// The logs, for the caller to drain.
    pub fn observed(&mut self) -> &mut Observed {
        &mut self.observed
    }

    /// A core's registers, if it has ever left reset. Those of a parked core are as it was last seen.
    pub fn registers(&self, core: CoreId) -> Option<Registers> {
        let core = &self.tiles[self.tile_index(core.tile)?].cores[core.kind as usize];
        core.has_started().then(|| core.registers())
    }

    /// The cycles that one round takes, if the core spins or is about to.
    pub fn spin_period(&self, core: CoreId) -> Option<u64> {
        self.tiles[self.tile_index(core.tile)?].cores[core.kind as usize].spin_period()
    }

    /// Brings a parked core up to the present.
    pub fn follow_spin(&mut self, core: CoreId) {
        if let Some(index) = self.tile_index(core.tile) {
            self.tiles[index].follow_spin(&self.setup, core.kind, self.now);
            self.observed.collect(&mut self.tiles[index]);
        }
    }

    /// Writes a core's own RAM, L1 or registers. The tile's caches forget what they held.
    pub fn write_as(&mut self, core: CoreId, address: u32, data: &[u8]) -> Result<(), Breach> {
        let index = self.tile_index(core.tile).ok_or_else(|| Breach::rule(format!("{} has no cores", core.tile)))?;
        let written = self.tiles[index].write_as(&self.setup, core.kind, self.now, address, data);
        self.reschedule(index);
        written
    }

    /// Sets a core's registers.
    pub fn set_registers(&mut self, core: CoreId, registers: &Registers) {
        if let Some(index) = self.tile_index(core.tile) {
            self.tiles[index].start_afresh(&self.setup, core.kind, self.now);
            self.tiles[index].cores[core.kind as usize].set_registers(registers);
            self.reschedule(index);
        }
    }

    /// A tile's coprocessor.
    pub fn coprocessor(&self, tile: Coord) -> Option<&Coprocessor> {
        self.tiles[self.tile_index(tile)?].tensix.as_ref()
    }

    /// The NoC requests and responses that have been issued and have not arrived whole.
    pub fn transfers(&self) -> Vec<Transfer> {
        let layout = &self.setup.spec.layout;
        let tiles = self.tiles.iter().flat_map(|tile| tile.nius.iter().zip(&tile.io.nius));
        let others = self.dram.iter().flat_map(|channel| &channel.nius).chain(&self.pcie.nius);
        let nius = tiles.chain(others.map(|(niu, registers)| (niu, registers)));
        nius.flat_map(|(niu, registers)| niu.queued(registers, layout))
            .chain((0..2).flat_map(|noc| self.fabric.nocs[noc].packets.under_way(layout, noc)))
            .collect()
    }
}
