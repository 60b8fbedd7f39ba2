//! A chip as data: its grid, its memories and its timings.

mod board;
mod choice;
mod cluster;
mod constants;
mod floorplan;
mod harvesting;
mod layout;
mod link;
mod numbering;
mod systems;
#[cfg(test)]
mod tests;
mod timings;

pub use board::Board;
pub use choice::{Choice, ChoiceError};
pub use cluster::{Cluster, Socket};
pub use constants::Constant;
pub(crate) use floorplan::Translation;
pub use floorplan::{DramView, Floorplan};
pub use harvesting::Harvesting;
pub use layout::{Layout, TileKind};
pub use link::{Link, LinkChange, LinkEnd};
pub(crate) use numbering::FIRST_SEPARABLE;
pub use timings::Timings;
pub(crate) use timings::{CoreTiming, DramTiming, EthernetTiming, NiuTiming, PcieTiming};

use constants::Clock;
use std::ops::Range;
use ttsim_base::CoreKind;
use ttsim_isa::Arch;
use ttsim_noc::{Axis, Network};
use ttsim_traces::{LogicalCoord, Noc0Coord, TranslatedCoord};

/// The description of a chip.
#[derive(Clone, Debug)]
pub struct ChipSpec {
    /// The generation of its instruction set and units.
    pub arch: Arch,
    /// The name that `--arch` takes.
    pub name: &'static str,
    /// The board, if one was named.
    pub board: Option<&'static Board>,
    /// The clock of the Tensix tiles and the NoC.
    pub clock_mhz: u32,
    /// Bytes of L1 in a Tensix tile.
    pub l1_bytes: u32,
    /// Bytes of L1 in an Ethernet tile.
    pub ethernet_l1_bytes: u32,
    /// Bytes in a DRAM channel.
    pub dram_channel_bytes: u64,
    /// Where the tiles are.
    pub layout: Layout,
    /// How long things take.
    pub timings: Timings,
    pub(crate) pci_device_id: u16,
    pub(crate) local_ram_bytes: [u32; 5],
    /// One for each core of an Ethernet tile.
    pub(crate) ethernet_local_ram_bytes: &'static [u32],
    /// Whether NCRISC and an Ethernet tile's core have an instruction RAM.
    pub(crate) has_instruction_ram: bool,
}

/// Where a core finds its own RAM.
pub(crate) const LOCAL_RAM_BASE: u32 = 0xFFB0_0000;
/// Where a core finds its instruction RAM, if it has one.
pub(crate) const INSTRUCTION_RAM: Range<u32> = 0xFFC0_0000..0xFFC0_4000;

const fn at(x: u8, y: u8) -> Noc0Coord {
    Noc0Coord { x, y }
}

impl ChipSpec {
    /// The chip as tt-umd assumes it of a simulator: with all its Tensix tiles and DRAM channels.
    pub fn of(arch: Arch) -> Self {
        match arch {
            Arch::Blackhole => Self {
                arch,
                name: arch.name(),
                board: None,
                clock_mhz: Clock::BLACKHOLE.clock_mhz,
                l1_bytes: 1536 << 10,
                ethernet_l1_bytes: 512 << 10,
                dram_channel_bytes: 4 << 30,
                // Every part has at least two Ethernet tiles fused off.
                layout: Layout::new(&floorplan::BLACKHOLE, Harvesting { ethernet: 0x120, ..Harvesting::default() }),
                timings: Timings::BLACKHOLE,
                pci_device_id: 0xB140,
                local_ram_bytes: [8 << 10, 4 << 10, 4 << 10, 4 << 10, 8 << 10],
                ethernet_local_ram_bytes: &[8 << 10, 8 << 10],
                has_instruction_ram: false,
            },
            Arch::Wormhole => Self {
                arch,
                name: arch.name(),
                board: None,
                clock_mhz: Clock::WORMHOLE.clock_mhz,
                l1_bytes: 1464 << 10,
                ethernet_l1_bytes: 256 << 10,
                dram_channel_bytes: 2 << 30,
                layout: Layout::new(&floorplan::WORMHOLE, Harvesting::default()),
                timings: Timings::WORMHOLE,
                pci_device_id: 0x401E,
                local_ram_bytes: [4 << 10, 2 << 10, 2 << 10, 2 << 10, 4 << 10],
                ethernet_local_ram_bytes: &[4 << 10],
                has_instruction_ram: true,
            },
        }
    }

    /// Columns and rows of workers.
    pub fn worker_grid(&self) -> (u8, u8) {
        (self.layout.worker_columns.len() as u8, self.layout.worker_rows.len() as u8)
    }

    /// The physical place of the worker at a logical column and row.
    pub fn worker(&self, LogicalCoord { column, row }: LogicalCoord) -> Option<Noc0Coord> {
        Some(at(*self.layout.worker_columns.get(usize::from(column))?, *self.layout.worker_rows.get(usize::from(row))?))
    }

    /// The logical column and row of the worker at a physical place.
    pub fn logical(&self, worker: Noc0Coord) -> Option<LogicalCoord> {
        let TileKind::Tensix(index) = self.layout.kind(worker)? else { return None };
        let columns = self.layout.worker_columns.len();
        Some(LogicalCoord { column: (index % columns) as u8, row: (index / columns) as u8 })
    }

    /// What to say of an access to the fused-off tile at `coord`.
    pub(crate) fn lacks(&self, coord: TranslatedCoord) -> String {
        format!("the tile at {coord} is fused off (harvested); the chip is {self}")
    }

    /// The number of DRAM channels.
    pub fn dram_channels(&self) -> usize {
        self.layout.dram.len()
    }

    /// The translated coordinates of one of a channel's three endpoints.
    ///
    /// # Panics
    /// If there is no such channel or endpoint.
    pub fn dram_endpoint(&self, channel: usize, endpoint: usize) -> TranslatedCoord {
        self.layout.translated(self.layout.dram[channel][endpoint])
    }

    /// The addresses of a core's local RAM, which are none if the chip has no such core.
    pub fn local_ram(&self, core: CoreKind) -> Range<u32> {
        let sizes =
            if CoreKind::ETHERNET.contains(&core) { self.ethernet_local_ram_bytes } else { &self.local_ram_bytes };
        LOCAL_RAM_BASE..LOCAL_RAM_BASE + sizes.get(core.index()).unwrap_or(&0)
    }

    /// The addresses of a core's instruction RAM, which are none for most.
    pub fn instruction_ram(&self, core: CoreKind) -> Range<u32> {
        if core.may_have_instruction_ram() && self.has_instruction_ram { INSTRUCTION_RAM } else { 0..0 }
    }

    /// Bytes of data in a flit.
    pub fn flit_bytes(&self) -> u32 {
        self.timings.noc.flit_bytes
    }

    /// Cycles from a tile's side of an NIU to its router, and likewise back.
    pub fn niu_crossing_cycles(&self) -> u32 {
        self.timings.niu.crossing()
    }

    /// An empty torus with the size, routes and timing of NoC 0 or NoC 1.
    pub fn network(&self, noc: usize) -> Network {
        let first_axis = if noc == 0 { Axis::X } else { Axis::Y };
        Network::new(self.layout.width, self.layout.height, first_axis, self.timings.noc)
    }
}
