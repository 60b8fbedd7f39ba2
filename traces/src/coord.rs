//! The coordinates of a tile, with a type for each way to count them. `NoC/Coordinates.md`
//!
//! Files hold each as a pair of numbers.

use borsh::{BorshDeserialize, BorshSerialize};
use serde::Serialize;
use std::fmt;

/// A tile's physical place, as NoC 0 counts its routers. Every tile has one, even if it is fused off.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, BorshSerialize, BorshDeserialize, Serialize,
)]
#[serde(into = "[u8; 2]")]
pub struct Noc0Coord {
    /// The column.
    pub x: u8,
    /// The row.
    pub y: u8,
}

/// The coordinates by which kernels and the host address a tile. An NIU translates them to a router of its NoC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct TranslatedCoord {
    /// The column.
    pub x: u8,
    /// The row.
    pub y: u8,
}

/// A Tensix tile's column and row among those that work, as users name it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(into = "[u8; 2]")]
pub struct LogicalCoord {
    /// The column.
    pub column: u8,
    /// The row.
    pub row: u8,
}

impl TranslatedCoord {
    /// From six bits of `x` with six bits of `y` above them, as registers hold it.
    #[inline]
    pub fn from_bits(bits: u32) -> Self {
        Self { x: bits as u8 & 63, y: (bits >> 6) as u8 & 63 }
    }

    /// The inverse of [`Self::from_bits`].
    #[inline]
    pub fn bits(self) -> u32 {
        u32::from(self.x) | u32::from(self.y) << 6
    }
}

impl From<Noc0Coord> for [u8; 2] {
    fn from(Noc0Coord { x, y }: Noc0Coord) -> Self {
        [x, y]
    }
}

impl From<LogicalCoord> for [u8; 2] {
    fn from(LogicalCoord { column, row }: LogicalCoord) -> Self {
        [column, row]
    }
}

impl fmt::Display for Noc0Coord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({},{})", self.x, self.y)
    }
}

impl fmt::Display for TranslatedCoord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({},{})", self.x, self.y)
    }
}

impl fmt::Display for LogicalCoord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{},{}", self.column, self.row)
    }
}
