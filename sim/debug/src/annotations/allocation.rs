//! One buffer of the host's or tensor of a manifest's: its bytes, its elements, and its lines in a report.

use super::message::{Call, Place};
use crate::paths;
use std::ops::Range;
use std::sync::Arc;
use ttsim_reports::Tensor;
use ttsim_reports::table::printable;

const TILE_SIDE: u64 = 32;
const FACE_SIDE: u64 = 16;
const TILE_ELEMENTS: u64 = TILE_SIDE * TILE_SIDE;
/// A tile of a block format begins with so many bytes of exponents.
const EXPONENT_BYTES: u64 = 64;

/// Memory that has been set aside at the same address of each bank.
#[derive(Clone, Debug, Default)]
pub struct Allocation {
    /// Whether it is in L1, and not in DRAM.
    pub in_l1: bool,
    /// Of its place, only the address is known until the host has described a tensor there.
    pub place: Place,
    /// What it holds.
    pub tensor: Option<Tensor>,
    /// Its name in a manifest.
    pub name: Option<String>,
    /// Its size, over all banks.
    pub(crate) bytes: u64,
    /// When it was allocated and freed, on the clock of [`Allocations`](super::allocations::Allocations).
    pub(crate) born: u64,
    pub(super) freed: Option<u64>,
    pub(super) made_by: Option<Arc<Call>>,
    pub(super) first_passed_to: Option<Arc<Call>>,
    pub(super) freed_by: Option<Arc<Call>>,
}

impl Allocation {
    /// A tensor that a loader has placed.
    pub fn loaded(name: String, in_l1: bool, place: Place, tensor: Tensor) -> Self {
        Self { in_l1, place, tensor: Some(tensor), name: Some(name), ..Self::default() }
    }

    /// Its addresses in each bank, if they are known.
    pub(crate) fn range(&self) -> Option<Range<u64>> {
        let Place { address, bank_pages, page_stride, .. } = self.place;
        (bank_pages != 0).then(|| address..address.saturating_add(u64::from(bank_pages) * u64::from(page_stride)))
    }

    pub(super) fn is_live_at(&self, moment: u64) -> bool {
        self.born <= moment && self.freed.is_none_or(|freed| moment < freed)
    }

    /// Whether the byte at an address of a bank is sure to be part of an element, and so is no padding.
    pub(crate) fn has_element_at(&self, bank: u64, address: u64) -> bool {
        let judge = || {
            let (place, tensor) = (self.place, self.tensor.as_ref()?);
            let offset = address.checked_sub(place.address)?;
            let (slot, byte) = (offset.checked_div(place.page_stride.into())?, offset % u64::from(place.page_stride));
            let page = slot.checked_mul(place.banks.into())? + bank;
            if byte >= place.page_bytes.into() || place.banks != 0 && page >= place.pages.into() {
                return None;
            }
            if tensor.shape == tensor.padded_shape {
                let is_interleaved = place.banks != 0 || tensor.memory_layout == "INTERLEAVED";
                return Some(is_interleaved || place.pages.checked_rem(place.bank_pages)? == 0);
            }
            let (&[rows, columns], &[padded_rows, padded_columns]) =
                (tensor.shape.last_chunk()?, tensor.padded_shape.last_chunk()?);
            let (row, column) = place_in_tile(place.page_bytes.into(), byte).filter(|_| tensor.layout == "TILE")?;
            let across = Some(padded_columns / TILE_SIDE).filter(|&across| across != 0 && place.banks != 0)?;
            let top = (page / across).checked_rem(padded_rows / TILE_SIDE)? * TILE_SIDE;
            Some(top + row < rows && page % across * TILE_SIDE + column < columns)
        };
        judge().unwrap_or(false)
    }

    /// "tensor `x`", "a tensor" or "a buffer".
    pub(crate) fn noun(&self) -> String {
        match (&self.name, &self.tensor) {
            (Some(name), _) => format!("tensor `{}`", printable(name)),
            (None, Some(_)) => "a tensor".into(),
            (None, None) => "a buffer".into(),
        }
    }

    /// Lines, each after a newline, on what it is and on the host's calls that made and freed it.
    pub(crate) fn lines(&self, heading: &str) -> String {
        let what = match &self.tensor {
            Some(Tensor { shape, dtype, layout, buffer_type, memory_layout, .. }) => {
                format!("{shape:?} {dtype}, {layout}, {buffer_type} {memory_layout}")
            }
            None => format!("{} bytes of {}", self.bytes, if self.in_l1 { "L1" } else { "DRAM" }),
        };
        let end = self.range().map(|range| format!("..{:#x}", range.end)).unwrap_or_default();
        let mut lines = vec![format!("  {heading}: {what}, at {:#x}{end} of each bank", self.place.address)];
        let first_use = self.first_passed_to.as_ref().filter(|_| self.made_by.is_none());
        let calls =
            [("made by", self.made_by.as_ref()), ("first passed to", first_use), ("freed by", self.freed_by.as_ref())];
        for (deed, call) in calls.into_iter().filter_map(|(deed, call)| Some((deed, call?))) {
            let (name, frame) = (call.name.as_deref().unwrap_or("a call"), call.stack.first());
            let place =
                frame.map(|it| format!(" in {} at {}:{}", it.function, paths::shorten(it.file.as_ref()), it.line));
            lines.push(format!("    {deed} {name}{}", place.unwrap_or_default()));
            lines.extend(
                frame.and_then(|it| paths::source_text(it.file.as_ref(), it.line)).map(|it| format!("      | {it}")),
            );
        }
        lines.iter().map(|line| format!("\n{}", printable(line))).collect()
    }
}

/// The row and column of the element that has a byte of a tile, unless that is an exponent or the tile is not 32x32.
fn place_in_tile(page_bytes: u64, byte: u64) -> Option<(u64, u64)> {
    let exponents = if page_bytes.is_multiple_of(TILE_ELEMENTS) { 0 } else { EXPONENT_BYTES };
    let data_bytes = page_bytes.checked_sub(exponents).filter(|bytes| bytes.is_power_of_two() && *bytes >= 512)?;
    let element = byte.checked_sub(exponents)? * TILE_ELEMENTS / data_bytes;
    let (face, within) = (element / (FACE_SIDE * FACE_SIDE), element % (FACE_SIDE * FACE_SIDE));
    Some((face / 2 * FACE_SIDE + within / FACE_SIDE, face % 2 * FACE_SIDE + within % FACE_SIDE))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn padding_is_told_from_elements_by_bank_page_face_and_row() {
        let (shape, padded_shape) = (vec![2, 17, 33], vec![2, 32, 64]);
        let tensor = Tensor { shape, padded_shape, layout: "TILE".into(), ..Tensor::default() };
        let place = Place { address: 0x1000, pages: 4, page_bytes: 2048, page_stride: 2048, bank_pages: 2, banks: 3 };
        let allocation = Allocation::loaded("x".into(), false, place, tensor);
        for (case, bank, offset, expected) in [
            ("the first element", 0, 0, true),
            ("row 16", 0, 1024, true),
            ("row 17", 0, 1024 + 32, false),
            ("column 32", 1, 0, true),
            ("column 33", 1, 2, false),
            ("the second batch", 2, 0, true),
            ("its column 32", 0, 2048 + 1, true),
            ("a fifth page", 1, 2048, false),
        ] {
            assert_eq!(allocation.has_element_at(bank, 0x1000 + offset), expected, "{case}");
        }
    }
}
