//! Ranges of chips, and rectangles of worker tiles.

use crate::error::{Error, Result, bail, ensure};
use std::str::FromStr;
use ttsim_base::{ChipId, TileId};
use ttsim_chip::{ChipSpec, Cluster};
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
        Ok(self.in_grid(spec.worker_grid())?.tiles().filter_map(|tile| spec.worker(tile)).collect())
    }

    pub(crate) fn in_grid(self, (columns, rows): (u8, u8)) -> Result<Rectangle> {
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

    /// The same tiles on one chip.
    pub fn workers(self, cluster: &Cluster, chip: ChipId) -> impl Iterator<Item = TileId> {
        let spec = &cluster.chips()[chip.index()];
        self.tiles().map(move |tile| chip.tile(spec.worker(tile).expect("ranges are checked against the grid")))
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

/// Chips by their numbers: `2`, `0-3`, `1-` (to the last chip) or `all`. The default is the first chip.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ChipRange(Span);

impl ChipRange {
    /// Every chip.
    pub const ALL: Self = Self(Span::ALL);

    pub(crate) fn on(self, cluster: &Cluster) -> Result<Chips> {
        let Span { first, last } = self.0;
        let last = last.unwrap_or((cluster.chips().len() - 1) as u8).max(first);
        check_chip(cluster, last.into()).map(|()| Chips { first, last })
    }
}

impl FromStr for ChipRange {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let span = if text.trim().eq_ignore_ascii_case("all") { Some(Span::ALL) } else { Span::parse(text) };
        let wrong = || Error::new(format_args!("`{text}` is not a range of chips; write `2`, `0-3`, `1-` or `all`"));
        span.map(Self).ok_or_else(wrong)
    }
}

pub(crate) fn check_chip(cluster: &Cluster, chip: usize) -> Result<()> {
    match cluster.chips().len() {
        count if chip < count => Ok(()),
        1 => bail!(
            "there is no chip {chip}: only one chip is simulated; choose a board with several, such as n300 or p300"
        ),
        count => bail!("there is no chip {chip}: the simulated chips are 0 to {}", count - 1),
    }
}

/// A range of chips that the machine has. The default is the first chip.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, borsh::BorshSerialize)]
pub(crate) struct Chips {
    first: u8,
    last: u8,
}

impl Chips {
    pub fn iter(self) -> impl Iterator<Item = ChipId> {
        (self.first..=self.last).map(ChipId)
    }

    pub fn count(self) -> usize {
        usize::from(self.last - self.first) + 1
    }

    /// The chip's place in [`Self::iter`].
    pub fn index_of(self, ChipId(chip): ChipId) -> Option<usize> {
        (self.first..=self.last).contains(&chip).then(|| usize::from(chip - self.first))
    }

    pub fn contains(self, chip: ChipId) -> bool {
        self.index_of(chip).is_some()
    }

    /// The first chip that is in both.
    pub fn shared_with(self, other: Self) -> Option<ChipId> {
        Some(ChipId(self.first.max(other.first))).filter(|&chip| self.contains(chip) && other.contains(chip))
    }

    pub fn specs(self, cluster: &Cluster) -> &[ChipSpec] {
        &cluster.chips()[self.first.into()..=self.last.into()]
    }

    /// The columns and rows of workers that all of them have.
    pub fn grid(self, cluster: &Cluster) -> (u8, u8) {
        let grids = self.specs(cluster).iter().map(ChipSpec::worker_grid);
        grids.fold((u8::MAX, u8::MAX), |least, grid| (least.0.min(grid.0), least.1.min(grid.1)))
    }
}
