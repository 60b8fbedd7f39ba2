//! The names of a machine's chips, tiles and cores.

use borsh::{BorshDeserialize, BorshSerialize};
use std::fmt;
use ttsim_traces::Noc0Coord;

/// A chip's number in its machine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, BorshSerialize, BorshDeserialize)]
pub struct ChipId(pub u8);

impl ChipId {
    /// The chip that every machine has.
    pub const FIRST: Self = Self(0);

    /// The number, to index a list of chips.
    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }

    /// The chip's tile at `place`.
    #[inline]
    pub const fn tile(self, place: Noc0Coord) -> TileId {
        TileId { chip: self, place }
    }
}

/// A tile of any kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, BorshSerialize, BorshDeserialize)]
pub struct TileId {
    /// Its chip.
    pub chip: ChipId,
    /// Its place there.
    pub place: Noc0Coord,
}

impl TileId {
    /// One of the tile's cores.
    #[inline]
    pub const fn core(self, kind: CoreKind) -> CoreId {
        CoreId { tile: self, kind }
    }
}

/// A RISC-V core.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, BorshSerialize, BorshDeserialize)]
pub struct CoreId {
    /// Its tile.
    pub tile: TileId,
    /// Which of the tile's cores it is.
    pub kind: CoreKind,
}

/// One of a tile's RISC-V cores. The low three bits of a discriminant are the core's [index](Self::index).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, BorshSerialize, BorshDeserialize)]
#[borsh(use_discriminant = true)]
pub enum CoreKind {
    /// RISCV B.
    #[default]
    Brisc = 0,
    /// RISCV T0, by convention the unpack thread.
    Trisc0 = 1,
    /// RISCV T1, by convention the math thread.
    Trisc1 = 2,
    /// RISCV T2, by convention the pack thread.
    Trisc2 = 3,
    /// RISCV NC.
    Ncrisc = 4,
    /// The first core of an Ethernet tile, which on Wormhole is the only one.
    Erisc0 = 8,
    /// The second core of Blackhole's Ethernet tiles.
    Erisc1 = 9,
}

impl CoreKind {
    /// All five cores of a Tensix tile, by index.
    pub const ALL: [Self; 5] = [Self::Brisc, Self::Trisc0, Self::Trisc1, Self::Trisc2, Self::Ncrisc];
    /// The cores that an Ethernet tile can have, by index.
    pub const ETHERNET: [Self; 2] = [Self::Erisc0, Self::Erisc1];

    /// Its number among the cores of its tile, which is below five.
    #[inline(always)]
    pub const fn index(self) -> usize {
        self as usize & 7
    }

    /// The Tensix thread that a TRISC feeds.
    #[inline]
    pub fn thread(self) -> Option<usize> {
        matches!(self, Self::Trisc0 | Self::Trisc1 | Self::Trisc2).then(|| self as usize - 1)
    }

    /// Whether it is one of the cores that have an instruction RAM on Wormhole.
    #[inline(always)]
    pub fn may_have_instruction_ram(self) -> bool {
        matches!(self, Self::Ncrisc | Self::Erisc0)
    }

    /// The name in lower case, as flags and file names spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Brisc => "brisc",
            Self::Trisc0 => "trisc0",
            Self::Trisc1 => "trisc1",
            Self::Trisc2 => "trisc2",
            Self::Ncrisc => "ncrisc",
            Self::Erisc0 => "erisc0",
            Self::Erisc1 => "erisc1",
        }
    }
}

impl fmt::Display for CoreKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.name().to_uppercase())
    }
}
