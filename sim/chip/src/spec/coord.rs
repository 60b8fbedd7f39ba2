//! Coordinates of tiles.

use borsh::{BorshDeserialize, BorshSerialize};
use std::fmt;

/// A column and a row: a tile's physical place on NoC 0, or the translated coordinates by which software names it.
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

pub(super) const fn at(x: u8, y: u8) -> Coord {
    Coord { x, y }
}
