//! Tensors as the chip stores them: padded, cut into pages and encoded.

use super::format::{Format, TILE_ELEMENTS};
use super::shape::{MAX_ELEMENTS, Matrices, TILE, element_name};
use crate::error::{Error, Result, ensure};
use crate::names;
use std::str::FromStr;

/// The side of one of a tile's four faces.
pub(super) const FACE: usize = 16;
/// On the chip, pages start at multiples of this, which satisfies every NoC transfer.
pub(crate) const PAGE_ALIGNMENT: usize = 64;
/// A page must fit in L1 to be of any use.
const MAX_ROW_BYTES: usize = 1 << 20;

/// What a tensor's pages are. The values are those of `enum tt_layout` in the launch block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Layout {
    /// Tiles of 32x32, each four faces of 16x16. The last two dimensions are padded with zeros to whole tiles.
    #[default]
    Tiled = 0,
    /// Rows.
    RowMajor = 1,
}

impl FromStr for Layout {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        names::choose("layout", name, [("tiled", Self::Tiled), ("row_major", Self::RowMajor)])
    }
}

/// A tensor in one of the chip's formats and layouts. Elements are indexed in row-major order, without padding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tensor {
    pub(crate) format: Format,
    pub(crate) layout: Layout,
    pub(crate) matrices: Matrices,
    pub(crate) page_bytes: usize,
    /// The pages, row by row.
    pub(crate) bytes: Vec<u8>,
    shape: Vec<usize>,
}

impl Tensor {
    /// A tensor of zeros.
    pub fn zeros(format: Format, layout: Layout, shape: &[usize]) -> Result<Self> {
        let sized = Self::without_data(format, layout, shape)?;
        Ok(Self { bytes: vec![0; sized.page_count() * sized.page_bytes], ..sized })
    }

    /// A tensor with its sizes checked, and no bytes yet.
    pub(crate) fn without_data(format: Format, layout: Layout, shape: &[usize]) -> Result<Self> {
        let matrices = Matrices::of(shape)?;
        let page_bytes = match layout {
            Layout::Tiled => format.tile_bytes() as usize,
            Layout::RowMajor => matrices.columns * format.bits() / 8,
        };
        ensure!(layout == Layout::Tiled || !format.shares_exponents(), "{format} exists only in the tiled layout");
        ensure!(page_bytes <= MAX_ROW_BYTES, "a row has {page_bytes} bytes; the limit is {MAX_ROW_BYTES}");
        let tensor = Self { format, layout, matrices, page_bytes, bytes: Vec::new(), shape: shape.to_vec() };
        let [rows, columns] = tensor.page_shape();
        ensure!(
            tensor.page_count() * (rows * columns).max(FACE) <= MAX_ELEMENTS,
            "with padding, the shape {shape:?} exceeds the limit of {MAX_ELEMENTS} elements"
        );
        Ok(tensor)
    }

    /// A tensor of `value(index)`, rounded to the format. A value out of the format's reach is an error.
    pub fn from_fn(format: Format, layout: Layout, shape: &[usize], value: impl Fn(usize) -> f64) -> Result<Self> {
        let mut tensor = Self::zeros(format, layout, shape)?;
        let Matrices { rows, columns, .. } = tensor.matrices;
        let ([height, width], [_, page_columns]) = (tensor.page_shape(), tensor.page_grid());
        let mut values = vec![0.0; height * width];
        for (number, page) in tensor.bytes.chunks_exact_mut(tensor.page_bytes).enumerate() {
            let (page_row, left) = (number / page_columns, number % page_columns * width);
            let (batch, top) = (page_row / rows.div_ceil(height), page_row % rows.div_ceil(height) * height);
            values.fill(0.0);
            for row in 0..height.min(rows - top) {
                for column in 0..width.min(columns - left) {
                    let index = (batch * rows + top + row) * columns + left + column;
                    let element = value(index);
                    format.check(element).map_err(|error| error.within(element_name(shape, index)))?;
                    values[place_in_page(layout, row, column)] = element;
                }
            }
            format.encode(&values, page);
        }
        Ok(tensor)
    }

    /// Its dimensions, without padding.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// An element's exact value.
    ///
    /// # Panics
    /// If there is no such element.
    pub fn get(&self, index: usize) -> f64 {
        assert!(index < self.matrices.elements(), "no element {index} in a tensor of shape {:?}", self.shape);
        let (page, row, column) = self.matrices.locate(index, self.page_shape());
        self.format.decode(&self.bytes[page * self.page_bytes..], place_in_page(self.layout, row, column))
    }

    /// Every element, in row-major order.
    pub fn values(&self) -> impl Iterator<Item = f64> {
        (0..self.matrices.elements()).map(|index| self.get(index))
    }

    /// The rows and columns of elements in a page.
    pub(crate) fn page_shape(&self) -> [usize; 2] {
        match self.layout {
            Layout::Tiled => [TILE, TILE],
            Layout::RowMajor => [1, self.matrices.columns],
        }
    }

    /// The rows and columns of pages.
    pub(crate) fn page_grid(&self) -> [usize; 2] {
        self.matrices.blocks(self.page_shape())
    }

    /// The bytes from one page to the next on the chip.
    pub(crate) fn page_stride(&self) -> usize {
        self.page_bytes.next_multiple_of(PAGE_ALIGNMENT)
    }

    pub(crate) fn page_count(&self) -> usize {
        self.page_grid().iter().product()
    }
}

fn place_in_page(layout: Layout, row: usize, column: usize) -> usize {
    match layout {
        Layout::Tiled => (row / FACE * 2 + column / FACE) * (TILE_ELEMENTS / 4) + row % FACE * FACE + column % FACE,
        Layout::RowMajor => column,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tile_is_four_faces_and_each_batch_is_padded_with_zeros() {
        let tensor = Tensor::from_fn(Format::Int32, Layout::Tiled, &[2, 17, 33], |index| index as f64 + 1.0).unwrap();
        let words: Vec<_> = tensor.bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
        assert_eq!(words.len(), 4 * 1024);
        let cases = [
            ("row 1 follows 16 elements of row 0", 16, 34),
            ("face 1 starts at column 16", 256, 17),
            ("face 2 starts at row 16", 512, 16 * 33 + 1),
            ("row 17 is padding", 528, 0),
            ("tile 1 starts at column 32", 1024, 33),
            ("column 33 is padding", 1025, 0),
            ("batch 1 starts a tile", 2048, 17 * 33 + 1),
        ];
        for (case, word, expected) in cases {
            assert_eq!(words[word], expected, "{case}");
        }
        assert!(tensor.values().eq((1..=2 * 17 * 33).map(f64::from)));
    }
}
