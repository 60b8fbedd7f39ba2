//! A chip as data: its grid, its memories and its timings.

mod board;
mod choice;
mod constants;
mod coord;
mod floorplan;
mod harvesting;
mod layout;
mod numbering;
#[cfg(test)]
mod tests;
mod timings;

pub use board::Board;
pub use choice::{Choice, ChoiceError};
pub use constants::Constant;
pub use coord::Coord;
pub(crate) use floorplan::Translation;
pub use floorplan::{DramView, Floorplan};
pub use harvesting::Harvesting;
pub use layout::{Layout, TileKind};
pub(crate) use numbering::FIRST_SEPARABLE;
pub use timings::Timings;

use constants::Clock;
use coord::at;
use std::ops::Range;
use ttsim_base::CoreKind;
use ttsim_isa::Arch;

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
}

/// Where a core finds its own RAM.
pub(crate) const LOCAL_RAM_BASE: u32 = 0xFFB0_0000;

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
            },
        }
    }

    /// Columns and rows of workers.
    pub fn worker_grid(&self) -> (u8, u8) {
        (self.layout.worker_columns.len() as u8, self.layout.worker_rows.len() as u8)
    }

    /// The physical place of the worker at a logical column and row.
    pub fn worker(&self, column: u8, row: u8) -> Option<Coord> {
        Some(at(*self.layout.worker_columns.get(usize::from(column))?, *self.layout.worker_rows.get(usize::from(row))?))
    }

    /// The logical column and row of the worker at a physical place.
    pub fn logical(&self, worker: Coord) -> Option<(u8, u8)> {
        let TileKind::Tensix(index) = self.layout.kind(worker)? else { return None };
        let columns = self.layout.worker_columns.len();
        Some(((index % columns) as u8, (index / columns) as u8))
    }

    /// What to say of an access to the fused-off tile at `coord`.
    pub(crate) fn lacks(&self, coord: Coord) -> String {
        format!("the tile at {coord} is fused off (harvested); this is {self}")
    }

    /// The number of DRAM channels.
    pub fn dram_channels(&self) -> usize {
        self.layout.dram.len()
    }

    /// The translated coordinates of one of a channel's three endpoints.
    ///
    /// # Panics
    /// If there is no such channel or endpoint.
    pub fn dram_endpoint(&self, channel: usize, endpoint: usize) -> Coord {
        self.layout.translated(self.layout.dram[channel][endpoint])
    }

    /// The addresses of a Tensix core's local RAM.
    pub fn local_ram(&self, core: CoreKind) -> Range<u32> {
        LOCAL_RAM_BASE..LOCAL_RAM_BASE + self.local_ram_bytes[core as usize]
    }
}
