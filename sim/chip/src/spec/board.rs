//! The cards and systems in which the chips are sold.

use super::Harvesting;
use super::systems::System;
use ttsim_isa::Arch;

/// A product, with the harvesting of one real sample. Samples of one product differ in which tiles they lack.
#[derive(Debug, PartialEq, Eq)]
pub struct Board {
    /// The name that `--board` takes.
    pub name: &'static str,
    /// Its kind of chip.
    pub arch: Arch,
    /// The letters after the name by which the product's variants are sold.
    variants: &'static [char],
    /// What a cluster descriptor calls its cards.
    pub(super) card: &'static str,
    /// The field of a card's ID that tells the product.
    product: u64,
    /// Of its first chip.
    pub(super) harvesting: Harvesting,
    /// `None` for one chip.
    pub(super) system: Option<System>,
}

const P150: Board = Board {
    name: "p150",
    arch: Arch::Blackhole,
    variants: &['a', 'b', 'c'],
    card: "p150",
    product: 0x40,
    harvesting: Harvesting { tensix: 0xC0, dram: 0, ethernet: 0x120, pcie: 2 },
    system: None,
};

const P300: Board = Board {
    name: "p300",
    card: "p300",
    product: 0x45,
    harvesting: Harvesting { tensix: 0x2080, ..P150.harvesting },
    system: Some(System::P300),
    ..P150
};

const N150: Board = Board {
    name: "n150",
    arch: Arch::Wormhole,
    variants: &['d', 's'],
    card: "n150",
    product: 0x18,
    harvesting: Harvesting { tensix: 0x40, dram: 0, ethernet: 0, pcie: 0 },
    system: None,
};

const N300: Board = Board {
    name: "n300",
    card: "n300",
    product: 0x14,
    harvesting: Harvesting { tensix: 0x41, ..N150.harvesting },
    system: Some(System::N300),
    ..N150
};

/// The masks are those of the samples in tt-umd's `cluster_descriptor_examples`. A p150 has two columns fused off since
/// firmware 19.5.0.
pub(super) static BOARDS: [Board; 9] = [
    Board {
        name: "p100",
        variants: &['a'],
        card: "p100",
        product: 0x43,
        harvesting: Harvesting { dram: 8, ethernet: 0x3FFF, ..P150.harvesting },
        ..P150
    },
    P150,
    P300,
    Board { name: "quietbox", variants: &[], system: Some(System::QuietBox), ..P300 },
    Board {
        name: "galaxy-blackhole",
        variants: &[],
        card: "ubb_blackhole",
        product: 0x47,
        harvesting: Harvesting { tensix: 0x1000, pcie: 1, ..P150.harvesting },
        system: Some(System::BlackholeGalaxy),
        ..P150
    },
    N150,
    N300,
    Board {
        name: "t3k",
        variants: &[],
        harvesting: Harvesting { tensix: 0x220, ..N150.harvesting },
        system: Some(System::T3k),
        ..N300
    },
    Board {
        name: "galaxy",
        variants: &[],
        card: "ubb",
        product: 0x35,
        harvesting: Harvesting { tensix: 0, ..N150.harvesting },
        system: Some(System::Galaxy),
        ..N150
    },
];

impl Board {
    pub(super) fn named(name: &str) -> Option<&'static Self> {
        let lower = name.trim().to_lowercase().replace('_', "-");
        BOARDS.iter().find(|board| board.name == lower.strip_suffix(board.variants).unwrap_or(&lower))
    }

    /// The card for a chip that has no board: the most complete one with a single chip.
    pub(super) fn usual(arch: Arch) -> &'static Self {
        arch.pick(&P150, &N150)
    }

    /// The ID of such a card with this serial number.
    pub(super) fn id(&self, serial: u32) -> u64 {
        self.product << 36 | u64::from(serial)
    }
}
