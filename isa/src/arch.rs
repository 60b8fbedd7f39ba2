//! The generations of the instruction set.

use borsh::{BorshDeserialize, BorshSerialize};

/// A generation of Tensix. It selects encodings and the variants of units; sizes and timings are data of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
pub enum Arch {
    /// Blackhole A0.
    Blackhole,
    /// Wormhole B0.
    Wormhole,
}

impl Arch {
    /// Every generation.
    pub const ALL: [Self; 2] = [Self::Blackhole, Self::Wormhole];

    /// This generation's one of two values.
    #[inline(always)]
    pub const fn pick<T: Copy>(self, blackhole: T, wormhole: T) -> T {
        match self {
            Self::Blackhole => blackhole,
            Self::Wormhole => wormhole,
        }
    }

    /// The name that `--arch` takes.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Blackhole => "blackhole",
            Self::Wormhole => "wormhole",
        }
    }
}
