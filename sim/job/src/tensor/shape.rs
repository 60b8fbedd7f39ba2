//! A tensor's dimensions.

use crate::error::{Result, ensure};

/// The side of a tile.
pub(crate) const TILE: usize = 32;
pub(super) const MAX_ELEMENTS: usize = 1 << 28;
/// The most that numpy allows.
const MAX_RANK: usize = 64;

/// A shape as a stack of matrices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Matrices {
    pub batches: usize,
    pub rows: usize,
    pub columns: usize,
}

impl Matrices {
    pub fn of(shape: &[usize]) -> Result<Self> {
        ensure!(shape.len() <= MAX_RANK, "the shape has {} dimensions; the limit is {MAX_RANK}", shape.len());
        ensure!(!shape.contains(&0), "the shape {shape:?} has no elements");
        let mut sizes = shape.iter().rev().copied();
        let (columns, rows) = (sizes.next().unwrap_or(1), sizes.next().unwrap_or(1));
        let matrices = Self { batches: sizes.fold(1, usize::saturating_mul), rows, columns };
        ensure!(
            matrices.elements() <= MAX_ELEMENTS,
            "the shape {shape:?} exceeds the limit of {MAX_ELEMENTS} elements"
        );
        Ok(matrices)
    }

    pub fn elements(self) -> usize {
        self.batches.saturating_mul(self.rows).saturating_mul(self.columns)
    }

    /// The rows and columns of the grid of blocks that covers every batch, one below the other.
    pub fn blocks(self, [rows, columns]: [usize; 2]) -> [usize; 2] {
        [self.batches * self.rows.div_ceil(rows), self.columns.div_ceil(columns)]
    }

    /// The number of the block that holds an element, and the element's row and column within it.
    pub fn locate(self, index: usize, [rows, columns]: [usize; 2]) -> (usize, usize, usize) {
        let (line, column) = (index / self.columns, index % self.columns);
        let (batch, row) = (line / self.rows, line % self.rows);
        let block_row = batch * self.rows.div_ceil(rows) + row / rows;
        (block_row * self.columns.div_ceil(columns) + column / columns, row % rows, column % columns)
    }
}

/// An element by its subscripts, for messages.
pub(crate) fn element_name(shape: &[usize], mut index: usize) -> String {
    let mut subscripts = shape.to_vec();
    for size in subscripts.iter_mut().rev() {
        (index, *size) = (index / *size, index % *size);
    }
    format!("element {subscripts:?}")
}
