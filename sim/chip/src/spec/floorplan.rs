//! Where the tiles of each chip are, before any is fused off.

use super::at;
use ttsim_traces::Noc0Coord;

/// A part of a DRAM channel that software treats as a bank, and the endpoints that it should use on NoC 0 and NoC 1.
#[derive(Clone, Copy, Debug)]
pub struct DramView {
    /// The channel, counted with those that are fused off.
    pub channel: usize,
    /// The endpoints for Tensix tiles.
    pub for_workers: [usize; 2],
    /// The endpoints for Ethernet tiles.
    pub for_ethernet: [usize; 2],
}

const fn view(channel: usize, for_workers: [usize; 2], for_ethernet: [usize; 2]) -> DramView {
    DramView { channel, for_workers, for_ethernet }
}

/// The direction in which Tensix tiles are fused off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lines {
    Columns,
    Rows,
}

/// How NIUs translate coordinates, and so how firmware numbers the tiles. `NoC/Coordinates.md`
#[derive(Clone, Copy, Debug, PartialEq, Eq, borsh::BorshSerialize, borsh::BorshDeserialize)]
pub(crate) enum Translation {
    /// Tensix tiles take the numbers of the first Tensix columns; the other kinds have blocks of their own.
    Combined,
    /// Columns and rows are each numbered from 16, and lower numbers are the NoC's own.
    Separable,
}

/// The tiles of a die, in physical NoC 0 coordinates.
#[derive(Debug)]
pub struct Floorplan {
    pub(super) width: u8,
    pub(super) height: u8,
    /// The columns that hold Tensix tiles.
    pub worker_columns: &'static [u8],
    /// The rows that hold Tensix tiles.
    pub worker_rows: &'static [u8],
    /// The endpoints of each DRAM channel.
    pub dram: &'static [[Noc0Coord; 3]],
    /// The views of a channel are adjacent, and share its addresses equally.
    pub dram_views: &'static [DramView],
    /// The Ethernet tiles, by channel.
    pub ethernet: &'static [Noc0Coord],
    /// The PCIe tiles.
    pub pcie: &'static [Noc0Coord],
    pub(super) arc: Noc0Coord,
    pub(crate) harvests: Lines,
    /// Those lines in the order of their fuses, which is their order on the die.
    pub(crate) fuse_order: &'static [u8],
    /// How many DRAM channels can be fused off.
    pub(super) spare_dram: u32,
    /// The numbers of Ethernet tiles that can be fused off.
    pub(super) spare_ethernet: &'static [u32],
    pub(crate) translation: Translation,
}

impl Floorplan {
    /// The columns or rows that can be fused off.
    pub(crate) fn lines(&self) -> &'static [u8] {
        match self.harvests {
            Lines::Columns => self.worker_columns,
            Lines::Rows => self.worker_rows,
        }
    }
}

/// Sources: `BlackholeA0/NoC/Coordinates.md`, the vendor's `blackhole_140_arch.yaml` for the order of channels, and
/// tt-umd's `blackhole_implementation.hpp` for that of the fuses.
pub(super) static BLACKHOLE: Floorplan = Floorplan {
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
    dram_views: &[
        view(0, [2, 1], [2, 1]),
        view(1, [0, 1], [0, 1]),
        view(2, [0, 1], [0, 1]),
        view(3, [0, 1], [0, 1]),
        view(4, [2, 1], [2, 1]),
        view(5, [2, 1], [2, 1]),
        view(6, [2, 1], [2, 1]),
        view(7, [2, 1], [2, 1]),
    ],
    #[rustfmt::skip]
    ethernet: &[
        at(1, 1), at(16, 1), at(2, 1), at(15, 1), at(3, 1), at(14, 1), at(4, 1),
        at(13, 1), at(5, 1), at(12, 1), at(6, 1), at(11, 1), at(7, 1), at(10, 1),
    ],
    pcie: &[at(2, 0), at(11, 0)],
    arc: at(8, 0),
    harvests: Lines::Columns,
    fuse_order: &[1, 16, 2, 15, 3, 14, 4, 13, 5, 12, 6, 11, 7, 10],
    spare_dram: 1,
    spare_ethernet: &[2, 14],
    translation: Translation::Combined,
};

/// Sources: `WormholeB0/NoC/Coordinates.md`, the vendor's `wormhole_b0_80_arch.yaml` and tt-umd's
/// `wormhole_implementation.hpp`.
pub(super) static WORMHOLE: Floorplan = Floorplan {
    width: 10,
    height: 12,
    worker_columns: &[1, 2, 3, 4, 6, 7, 8, 9],
    worker_rows: &[1, 2, 3, 4, 5, 7, 8, 9, 10, 11],
    dram: &[
        [at(0, 0), at(0, 1), at(0, 11)],
        [at(0, 5), at(0, 6), at(0, 7)],
        [at(5, 0), at(5, 1), at(5, 11)],
        [at(5, 2), at(5, 9), at(5, 10)],
        [at(5, 3), at(5, 4), at(5, 8)],
        [at(5, 5), at(5, 6), at(5, 7)],
    ],
    dram_views: &[
        view(0, [2, 2], [0, 0]),
        view(0, [1, 1], [0, 0]),
        view(1, [0, 0], [1, 1]),
        view(1, [2, 2], [1, 1]),
        view(2, [1, 1], [0, 0]),
        view(2, [2, 2], [0, 0]),
        view(3, [0, 0], [2, 2]),
        view(3, [1, 1], [2, 2]),
        view(4, [2, 2], [1, 1]),
        view(4, [0, 0], [1, 1]),
        view(5, [0, 0], [1, 1]),
        view(5, [2, 2], [1, 1]),
    ],
    #[rustfmt::skip]
    ethernet: &[
        at(9, 0), at(1, 0), at(8, 0), at(2, 0), at(7, 0), at(3, 0), at(6, 0), at(4, 0),
        at(9, 6), at(1, 6), at(8, 6), at(2, 6), at(7, 6), at(3, 6), at(6, 6), at(4, 6),
    ],
    pcie: &[at(0, 3)],
    arc: at(0, 10),
    harvests: Lines::Rows,
    fuse_order: &[11, 1, 10, 2, 9, 3, 8, 4, 7, 5],
    spare_dram: 0,
    spare_ethernet: &[0],
    translation: Translation::Separable,
};
