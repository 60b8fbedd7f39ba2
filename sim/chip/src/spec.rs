//! A chip as data: its grid, its memories and its timings.

use crate::{core::CoreTiming, dram::DramTiming, niu::NiuTiming, pcie::PcieTiming};
use borsh::{BorshDeserialize, BorshSerialize};
use std::fmt;
use std::ops::Range;
use ttsim_base::{CoreKind, L1Timing};
use ttsim_isa::Arch;
use ttsim_noc::{NocTiming, Node};
use ttsim_tensix::TensixTiming;
use ttsim_traces::{Parameter, Parameters};

/// A tile's coordinates as software gives them on NoC 0. For Tensix tiles, these are also the physical ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, BorshSerialize, BorshDeserialize)]
pub struct Coord {
    /// The column.
    pub x: u8,
    /// The row.
    pub y: u8,
}

impl Coord {
    /// From six bits of `x` with six bits of `y` above them, as registers hold it.
    pub(crate) fn from_bits(bits: u32) -> Self {
        Self { x: bits as u8 & 63, y: (bits >> 6) as u8 & 63 }
    }

    pub(crate) fn bits(self) -> u32 {
        u32::from(self.x) | u32::from(self.y) << 6
    }
}

impl fmt::Display for Coord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({},{})", self.x, self.y)
    }
}

const fn at(x: u8, y: u8) -> Coord {
    Coord { x, y }
}

/// What sits at a place in the grid. The numbers count tiles or channels of that kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TileKind {
    /// A worker, counted row by row.
    Tensix(usize),
    /// An Ethernet tile.
    Ethernet(usize),
    /// One of the endpoints of a DRAM channel.
    Dram(usize),
    /// The PCIe tile that is connected to the host.
    Pcie,
    /// The management processor.
    Arc,
    /// A router with nothing behind it that is modelled.
    Other,
}

/// Where the tiles are, in physical NoC 0 coordinates, and how the board's firmware numbers them.
#[derive(Debug)]
pub struct Layout {
    /// Routers in a row.
    pub width: u8,
    /// Routers in a column.
    pub height: u8,
    /// The columns that hold workers.
    pub worker_columns: &'static [u8],
    /// The rows that hold workers.
    pub worker_rows: &'static [u8],
    /// The endpoints of each DRAM channel.
    pub dram: &'static [[Coord; 3]],
    /// For each DRAM channel, the endpoints that software should use on NoC 0 and on NoC 1.
    pub dram_endpoint_by_noc: &'static [[usize; 2]],
    /// The Ethernet tiles, by channel.
    pub ethernet: &'static [Coord],
    /// A bit for each Ethernet channel that is fused off.
    pub ethernet_harvested: u32,
    /// The PCIe tiles; the first is connected to the host.
    pub pcie: &'static [Coord],
    /// The ARC tile.
    pub arc: Coord,
    /// The translated coordinates of the first DRAM endpoint.
    pub(crate) translated_dram: Coord,
    /// The translated coordinates of the first Ethernet tile.
    pub(crate) translated_ethernet: Coord,
    pub(crate) translated_pcie: Coord,
}

/// Sources: `BlackholeA0/NoC/Coordinates.md`, and TT-Metalium's `blackhole_140_arch.yaml` for the order of channels.
const BLACKHOLE_LAYOUT: Layout = Layout {
    width: 17,
    height: 12,
    worker_columns: &[1, 2, 3, 4, 5, 6, 7, 10, 11, 12, 13, 14, 15, 16],
    worker_rows: &[2, 3, 4, 5, 6, 7, 8, 9, 10, 11],
    dram: &[
        [at(0, 0), at(0, 1), at(0, 11)],
        [at(0, 2), at(0, 10), at(0, 3)],
        [at(0, 9), at(0, 4), at(0, 8)],
        [at(0, 5), at(0, 7), at(0, 6)],
        [at(9, 0), at(9, 1), at(9, 11)],
        [at(9, 2), at(9, 10), at(9, 3)],
        [at(9, 9), at(9, 4), at(9, 8)],
        [at(9, 5), at(9, 7), at(9, 6)],
    ],
    dram_endpoint_by_noc: &[[2, 1], [0, 1], [0, 1], [0, 1], [2, 1], [2, 1], [2, 1], [2, 1]],
    #[rustfmt::skip]
    ethernet: &[
        at(1, 1), at(16, 1), at(2, 1), at(15, 1), at(3, 1), at(14, 1), at(4, 1),
        at(13, 1), at(5, 1), at(12, 1), at(6, 1), at(11, 1), at(7, 1), at(10, 1),
    ],
    // Every part has two channels fused off; these are the two that tt-umd assumes of a simulator.
    ethernet_harvested: 0x120,
    pcie: &[at(2, 0), at(11, 0)],
    arc: at(8, 0),
    translated_dram: at(17, 12),
    translated_ethernet: at(20, 25),
    translated_pcie: at(19, 24),
};

impl Layout {
    /// What is at the physical NoC 0 coordinates `place`; `None` outside the grid.
    pub fn kind(&self, place: Coord) -> Option<TileKind> {
        let column = self.worker_columns.iter().position(|&x| x == place.x);
        let row = self.worker_rows.iter().position(|&y| y == place.y);
        Some(if place.x >= self.width || place.y >= self.height {
            return None;
        } else if let (Some(column), Some(row)) = (column, row) {
            TileKind::Tensix(row * self.worker_columns.len() + column)
        } else if let Some(channel) = self.dram.iter().position(|endpoints| endpoints.contains(&place)) {
            TileKind::Dram(channel)
        } else if let Some(channel) = self.ethernet.iter().position(|&tile| tile == place) {
            TileKind::Ethernet(channel)
        } else if place == self.pcie[0] {
            TileKind::Pcie
        } else if place == self.arc {
            TileKind::Arc
        } else {
            TileKind::Other
        })
    }

    /// Every place in the grid, row by row.
    pub fn places(&self) -> impl Iterator<Item = Coord> {
        let width = self.width;
        (0..self.height).flat_map(move |y| (0..width).map(move |x| at(x, y)))
    }

    /// Pairs of physical and translated coordinates, for all tiles that firmware gives translated ones.
    pub(crate) fn translations(&self) -> impl Iterator<Item = (Coord, Coord)> {
        let workers = self.worker_rows.iter().flat_map(|&y| self.worker_columns.iter().map(move |&x| at(x, y)));
        let rows = 3 * self.dram.len() / 2;
        let dram = self.dram.iter().flatten().enumerate().map(move |(index, &place)| {
            (place, at(self.translated_dram.x + (index / rows) as u8, self.translated_dram.y + (index % rows) as u8))
        });
        let live = self.ethernet.iter().enumerate().filter(|(channel, _)| self.ethernet_harvested >> channel & 1 == 0);
        let first = self.translated_ethernet;
        let ethernet = live.zip(first.x..).map(move |((_, &place), x)| (place, at(x, first.y)));
        workers.map(|place| (place, place)).chain(dram).chain(ethernet).chain([(self.pcie[0], self.translated_pcie)])
    }

    /// The coordinates that software uses for the tile at `place`.
    pub fn translated(&self, place: Coord) -> Coord {
        self.translations().find(|&(physical, _)| physical == place).map_or(place, |(_, translated)| translated)
    }

    /// A place in the coordinates of a NoC. NoC 1 counts from the opposite corner.
    pub(crate) fn node(&self, noc: usize, place: Coord) -> Node {
        let Coord { x, y } = if noc == 0 { place } else { at(self.width - 1 - place.x, self.height - 1 - place.y) };
        Node { x, y }
    }

    /// The inverse of [`Self::node`].
    pub(crate) fn place(&self, noc: usize, node: Node) -> Coord {
        let Node { x, y } = self.node(noc, at(node.x, node.y));
        at(x, y)
    }
}

/// Every latency, width and depth of a chip.
#[derive(Clone, Copy, Debug, BorshSerialize, BorshDeserialize)]
pub struct Timings {
    pub(crate) core: CoreTiming,
    pub(crate) l1: L1Timing,
    pub(crate) tensix: TensixTiming,
    pub(crate) niu: NiuTiming,
    pub(crate) noc: NocTiming,
    pub(crate) dram: DramTiming,
    pub(crate) pcie: PcieTiming,
}

impl Parameters for Timings {
    fn visit(&mut self, visit: &mut dyn FnMut(&Parameter, &mut u32)) {
        let Self { core, l1, tensix, niu, noc, dram, pcie } = self;
        let tables: [&mut dyn Parameters; 7] = [core, l1, tensix, niu, noc, dram, pcie];
        tables.into_iter().for_each(|table| table.visit(visit));
    }
}

/// The description of a chip.
#[derive(Clone, Debug)]
pub struct ChipSpec {
    /// The generation of its instruction set and units.
    pub arch: Arch,
    /// The name that `--arch` takes.
    pub name: &'static str,
    /// The nominal clock of the Tensix tiles and the NoC.
    pub clock_mhz: u32,
    /// Bytes of L1 in a Tensix tile.
    pub l1_bytes: u32,
    /// Bytes of L1 in an Ethernet tile.
    pub ethernet_l1_bytes: u32,
    /// Bytes in a DRAM channel.
    pub dram_channel_bytes: u64,
    /// Where the tiles are.
    pub layout: &'static Layout,
    /// How long things take.
    pub timings: Timings,
    pub(crate) pci_device_id: u16,
    pub(crate) local_ram_bytes: [u32; 5],
}

/// Where a core finds its own RAM.
pub(crate) const LOCAL_RAM_BASE: u32 = 0xFFB0_0000;

const CHIPS: [ChipSpec; 1] = [ChipSpec {
    arch: Arch::Blackhole,
    name: "blackhole",
    clock_mhz: 1350,
    l1_bytes: 1536 << 10,
    ethernet_l1_bytes: 512 << 10,
    dram_channel_bytes: 4 << 30,
    layout: &BLACKHOLE_LAYOUT,
    timings: Timings {
        core: CoreTiming::BLACKHOLE,
        l1: L1Timing::BLACKHOLE,
        tensix: TensixTiming::BLACKHOLE,
        niu: NiuTiming::BLACKHOLE,
        noc: NocTiming::BLACKHOLE,
        dram: DramTiming::BLACKHOLE,
        pcie: PcieTiming::BLACKHOLE,
    },
    pci_device_id: 0xB140,
    local_ram_bytes: [8 << 10, 4 << 10, 4 << 10, 4 << 10, 8 << 10],
}];

/// A name that is no chip's.
#[derive(Clone, Debug, thiserror::Error)]
#[error("unknown chip {0:?}; the choices are: {choices}", choices = CHIPS.map(|chip| chip.name).join(", "))]
pub struct UnknownArch(String);

impl ChipSpec {
    /// The chip called `arch`, in any letter case.
    pub fn named(arch: &str) -> Result<Self, UnknownArch> {
        CHIPS.into_iter().find(|chip| chip.name.eq_ignore_ascii_case(arch)).ok_or_else(|| UnknownArch(arch.into()))
    }

    /// Columns and rows of workers.
    pub fn worker_grid(&self) -> (u8, u8) {
        (self.layout.worker_columns.len() as u8, self.layout.worker_rows.len() as u8)
    }

    /// The worker at a logical column and row.
    pub fn worker(&self, column: u8, row: u8) -> Option<Coord> {
        Some(at(*self.layout.worker_columns.get(usize::from(column))?, *self.layout.worker_rows.get(usize::from(row))?))
    }

    /// The logical column and row of a worker.
    pub fn logical(&self, worker: Coord) -> Option<(u8, u8)> {
        let TileKind::Tensix(index) = self.layout.kind(worker)? else { return None };
        let columns = self.layout.worker_columns.len();
        Some(((index % columns) as u8, (index / columns) as u8))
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
