//! Rectangles of worker tiles.

use crate::error::{Error, Result, bail, ensure};
use std::str::FromStr;
use ttsim_chip::ChipSpec;
use ttsim_traces::{LogicalCoord, Noc0Coord, parse};

/// Worker tiles in logical coordinates, written `column,row`: `3,2`, `0-3,0-1`, `1-,0` (to the last column) or `all`.
/// The default is the first tile.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TileRange {
    columns: Span,
    rows: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Span {
    first: u8,
    /// `None` reaches to the grid's edge.
    last: Option<u8>,
}

impl Default for Span {
    fn default() -> Self {
        Self { first: 0, last: Some(0) }
    }
}

impl Span {
    const ALL: Self = Self { first: 0, last: None };

    fn parse(text: &str) -> Option<Self> {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        let last = if last.trim().is_empty() { None } else { Some(parse::number(last).ok()?) };
        Some(Self { first: parse::number(first).ok()?, last }).filter(|span| last.is_none_or(|last| span.first <= last))
    }

    fn length(self, axis: &str, size: u8) -> Result<u8> {
        let last = self.last.unwrap_or(size - 1).max(self.first);
        ensure!(last < size, "there is no {axis} {last}: the grid's {axis}s are 0 to {}", size - 1);
        Ok(last - self.first + 1)
    }
}

impl TileRange {
    /// The whole grid.
    pub const ALL: Self = Self { columns: Span::ALL, rows: Span::ALL };

    /// The places of its tiles on NoC 0.
    pub fn places(self, spec: &ChipSpec) -> Result<Vec<Noc0Coord>> {
        Ok(self.on(spec)?.tiles().filter_map(|tile| spec.worker(tile)).collect())
    }

    pub(crate) fn on(self, spec: &ChipSpec) -> Result<Rectangle> {
        let (columns, rows) = spec.worker_grid();
        Ok(Rectangle {
            column: self.columns.first,
            row: self.rows.first,
            columns: self.columns.length("column", columns)?,
            rows: self.rows.length("row", rows)?,
        })
    }
}

impl FromStr for TileRange {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.trim().eq_ignore_ascii_case("all") {
            return Ok(Self::ALL);
        }
        match text.split_once(',').map(|(columns, rows)| (Span::parse(columns), Span::parse(rows))) {
            Some((Some(columns), Some(rows))) => Ok(Self { columns, rows }),
            _ => bail!("`{text}` is not a range of tiles; write columns then rows, as in `3,2` or `0-3,0-1`, or `all`"),
        }
    }
}

/// A range that lies on the chip. It is `struct tt_range` in the launch block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, borsh::BorshSerialize)]
pub(crate) struct Rectangle {
    column: u8,
    row: u8,
    columns: u8,
    rows: u8,
}

impl Rectangle {
    pub fn count(self) -> usize {
        usize::from(self.columns) * usize::from(self.rows)
    }

    /// Row by row.
    pub fn tiles(self) -> impl Iterator<Item = LogicalCoord> {
        let row_of =
            move |row| (self.column..self.column + self.columns).map(move |column| LogicalCoord { column, row });
        (self.row..self.row + self.rows).flat_map(row_of)
    }

    /// The tile's place in [`Self::tiles`].
    pub fn index_of(self, LogicalCoord { column, row }: LogicalCoord) -> Option<usize> {
        let (column, row) = (column.checked_sub(self.column)?, row.checked_sub(self.row)?);
        (column < self.columns && row < self.rows)
            .then(|| usize::from(row) * usize::from(self.columns) + usize::from(column))
    }

    pub fn contains(self, tile: LogicalCoord) -> bool {
        self.index_of(tile).is_some()
    }

    /// The first tile that is in both.
    pub fn shared_with(self, other: Self) -> Option<LogicalCoord> {
        self.tiles().find(|&tile| other.contains(tile))
    }
}
