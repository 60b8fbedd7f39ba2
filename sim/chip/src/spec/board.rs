//! The cards on which the chips are sold.

use super::Harvesting;
use ttsim_isa::Arch;

/// A product, with the harvesting of one real card. Cards of one product differ in which tiles they lack.
#[derive(Debug, PartialEq, Eq)]
pub struct Board {
    /// The name that `--board` takes.
    pub name: &'static str,
    /// Its chip.
    pub arch: Arch,
    /// The letters after the name by which the product's variants are sold.
    variants: &'static [char],
    /// The field of a board's ID that tells the product.
    product: u64,
    pub(super) harvesting: Harvesting,
}

/// The masks are those of the cards in tt-umd's `cluster_descriptor_examples`. A p150 has two columns fused off since
/// firmware 19.5.0.
pub(super) static BOARDS: [Board; 3] = [
    Board {
        name: "p100",
        arch: Arch::Blackhole,
        variants: &['a'],
        product: 0x43,
        harvesting: Harvesting { tensix: 0xC0, dram: 8, ethernet: 0x3FFF, pcie: 2 },
    },
    Board {
        name: "p150",
        arch: Arch::Blackhole,
        variants: &['a', 'b', 'c'],
        product: 0x40,
        harvesting: Harvesting { tensix: 0xC0, dram: 0, ethernet: 0x120, pcie: 2 },
    },
    Board {
        name: "n150",
        arch: Arch::Wormhole,
        variants: &['d', 's'],
        product: 0x18,
        harvesting: Harvesting { tensix: 0x40, dram: 0, ethernet: 0, pcie: 0 },
    },
];

impl Board {
    pub(super) fn named(name: &str) -> Option<&'static Self> {
        let lower = name.trim().to_lowercase();
        BOARDS.iter().find(|board| board.name == lower.strip_suffix(board.variants).unwrap_or(&lower))
    }

    /// The ID of such a card, with serial number 1.
    pub(super) fn id(&self) -> u64 {
        self.product << 36 | 1
    }
}
