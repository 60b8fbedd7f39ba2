//! The conversion of whole rows: one loop for each step, so that every loop vectorises.

use super::early::{Step, read_long, read_short};
use super::late::{self, Encoding, Rebias};
use super::{Conversion, SIGN, narrow_exponent};
use crate::Simd;
use crate::matrix::COLUMNS;
use std::array::from_fn;

/// A row on its way out of Dst.
#[derive(Clone, Copy, Debug)]
pub struct DstRow<'a> {
    /// The datums' high halves, then their low halves, which are zero for 16-bit datums.
    pub halves: [&'a [u16; COLUMNS]; 2],
    /// The edge mask: a column whose bit is clear is replaced.
    pub mask: u16,
}

impl Conversion {
    /// Whether [`Self::convert_rows`] covers this conversion.
    #[inline]
    pub fn works_on_rows(&self) -> bool {
        matches!(self.early.step, Step::Truncate(_) | Step::Round(_))
    }

    /// Converts every datum of `rows` with deterministic rounding, `masked` replacing those that are masked. Appends to
    /// the two sections of the output, and returns the largest exponent that the histogram would see.
    #[inline]
    pub fn convert_rows(&self, simd: Simd, rows: &[DstRow], masked: u32, sections: [&mut Vec<u8>; 2]) -> u8 {
        #[cfg(target_arch = "x86_64")]
        if simd.avx2() {
            #[target_feature(enable = "avx2")]
            fn with_avx2(conversion: &Conversion, rows: &[DstRow], masked: u32, sections: [&mut Vec<u8>; 2]) -> u8 {
                conversion.convert_each_row(rows, masked, sections)
            }
            // SAFETY: `Simd::avx2` has found the instructions on this host.
            return unsafe { with_avx2(self, rows, masked, sections) };
        }
        let _ = simd;
        self.convert_each_row(rows, masked, sections)
    }

    #[inline(always)]
    fn convert_each_row(&self, rows: &[DstRow], masked: u32, [data, exponents]: [&mut Vec<u8>; 2]) -> u8 {
        let mut largest = [0; COLUMNS];
        for row in rows {
            let mut datums = self.read_row(row, masked);
            largest = from_fn(|column| largest[column].max(datums[column] & !SIGN));
            self.late_row(&mut datums);
            self.encode_row(&datums, data, exponents);
        }
        Self::exponent(largest.into_iter().fold(0, u32::max))
    }

    #[inline(always)]
    fn read_row(&self, &DstRow { halves: [high, low], mask }: &DstRow, masked: u32) -> Row {
        let mut datums = [0; COLUMNS];
        if self.early.reads_fp16() {
            each(&mut datums, |_, column| read_short(high[column]));
        } else {
            each(&mut datums, |_, column| read_long(high[column], low[column]));
        }
        match self.early.step {
            Step::Truncate(kept) => each(&mut datums, |datum, _| datum & kept),
            Step::Round(rounding) => each(&mut datums, |datum, _| rounding.apply(datum, rounding.half())),
            Step::RawBfp8 | Step::Byte { .. } => debug_assert!(self.works_on_rows()),
        }
        if mask != u16::MAX {
            each(&mut datums, |datum, column| if u32::from(mask) & 1 << column == 0 { masked } else { datum });
        }
        if let Some(relu) = self.relu {
            each(&mut datums, |datum, column| relu.apply(datum, column));
        }
        if self.early.narrows {
            each(&mut datums, |datum, _| narrow_exponent(datum));
        }
        datums
    }

    #[inline(always)]
    fn late_row(&self, datums: &mut Row) {
        if self.late.threshold != 0 {
            each(datums, |datum, _| late::apply_threshold(datum, self.late.threshold));
        }
        if self.late.flushes_denormals {
            each(datums, |datum, _| late::flush_denormal(datum));
        }
        match self.late.rebias {
            Rebias::None => {}
            Rebias::Widen => each(datums, |datum, _| late::widen_exponent(datum)),
            Rebias::Narrow => each(datums, |datum, _| narrow_exponent(datum)),
        }
    }

    #[inline(always)]
    fn encode_row(&self, datums: &Row, data: &mut Vec<u8>, exponents: &mut Vec<u8>) {
        match (self.late.encoding, self.late.format.bits()) {
            (Encoding::Top, 32) => append(data, datums, |datum| datum.to_le_bytes()),
            (Encoding::Top, 16) => append(data, datums, |datum| ((datum >> 16) as u16).to_le_bytes()),
            (Encoding::Short, 16) => append(data, datums, |datum| (late::to_fp16(datum) as u16).to_le_bytes()),
            (Encoding::Int16, _) => append(data, datums, |datum| (late::to_int16(datum) as u16).to_le_bytes()),
            (Encoding::Block, bits) => {
                let shared = Self::exponent(datums.iter().fold(0, |largest, datum| largest.max(datum & !SIGN)));
                exponents.push(shared);
                let mut codes = *datums;
                each(&mut codes, |datum, _| {
                    late::to_block_datum(datum, late::block_magnitude(datum, shared.into()), bits)
                });
                match bits {
                    8 => append(data, &codes, |code| [code as u8]),
                    4 => data.extend_from_slice(&squeeze::<8>(&codes)),
                    _ => data.extend_from_slice(&squeeze::<4>(&codes)),
                }
            }
            (_, 32) => append(data, datums, |datum| self.late.encode(datum, 0, None).to_le_bytes()),
            _ => append(data, datums, |datum| [self.late.encode(datum, 0, None) as u8]),
        }
    }
}

type Row = [u32; COLUMNS];

#[inline(always)]
fn each(datums: &mut Row, step: impl Fn(u32, usize) -> u32) {
    for (column, datum) in datums.iter_mut().enumerate() {
        *datum = step(*datum, column);
    }
}

#[inline(always)]
fn append<const BYTES: usize>(data: &mut Vec<u8>, datums: &Row, encode: impl Fn(u32) -> [u8; BYTES]) {
    let mut bytes = [[0; BYTES]; COLUMNS];
    for (bytes, &datum) in bytes.iter_mut().zip(datums) {
        *bytes = encode(datum);
    }
    data.extend_from_slice(bytes.as_flattened());
}

/// Packs a row of codes narrower than a byte, the first in the low bits.
#[inline(always)]
fn squeeze<const BYTES: usize>(codes: &Row) -> [u8; BYTES] {
    let per_byte = COLUMNS / BYTES;
    from_fn(|byte| (0..per_byte).fold(0, |bits, at| bits | codes[byte * per_byte + at] << (at * 8 / per_byte)) as u8)
}
