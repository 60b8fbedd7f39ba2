//! The conversion of whole rows: one loop for each step, so that every loop vectorises.
#![allow(clippy::needless_range_loop, reason = "indexed loops vectorise even where iterators are not inlined")]

use super::conversion::{Conversion, Shortcut};
use super::datum::narrow_exponent;
use super::early::{Step, read_long, read_short};
use super::late::{self, Encoding, Rebias};
use crate::Simd;
use crate::fp32::{SIGN, flush_denormal};
use crate::matrix::COLUMNS;
use bytemuck::cast;
use wide::{i16x16, u16x16};

/// The most rows that are converted together.
pub const BATCH_ROWS: usize = 4;
const BATCH: usize = BATCH_ROWS * COLUMNS;

/// Rows on their way out of Dst. Past the first `count`, datums are zero and masks are full.
#[derive(Clone, Copy, Debug)]
pub struct DstRows<'a> {
    /// How many rows there are.
    pub count: usize,
    /// The datums, or their high halves.
    pub high: &'a [u16; BATCH],
    /// The low halves, which are zero for 16-bit datums.
    pub low: &'a [u16; BATCH],
    /// The edge masks: a column whose bit is clear is replaced.
    pub masks: [u16; BATCH_ROWS],
    /// What replaces it.
    pub masked: u32,
}

/// Room for the output of [`DstRows`]. What follows that output is overwritten with anything.
pub struct Packed<'a> {
    /// For the datums.
    pub data: &'a mut [u8; 4 * BATCH],
    /// For a shared exponent for each row.
    pub exponents: &'a mut [u8; BATCH_ROWS],
}

impl Conversion {
    /// Whether [`Self::convert_rows`] covers this conversion.
    #[inline]
    pub fn works_on_rows(&self) -> bool {
        matches!(self.early.step, Step::Truncate(_) | Step::Round(_))
    }

    /// Converts every datum with deterministic rounding, and returns the largest exponent that the histogram sees.
    #[inline]
    pub fn convert_rows(&self, simd: Simd, rows: &DstRows, packed: Packed) -> u8 {
        let shortcut = self.shortcut.filter(|_| rows.masks == [u16::MAX; _]);
        if shortcut == Some(Shortcut::SameBf16) {
            return round_bf16(rows, packed.data);
        }
        #[cfg(target_arch = "x86_64")]
        if simd.avx2() {
            #[target_feature(enable = "avx2")]
            fn with_avx2<const N: usize>(conversion: &Conversion, rows: &DstRows, packed: Packed) -> u8 {
                conversion.run_steps::<N>(rows, packed)
            }
            // SAFETY: `Simd::avx2` has found the instructions on this host.
            return unsafe {
                use super::rows_avx2::{copy_fp32, to_bf16, to_bfp8};
                let (high, low, relu) =
                    (&rows.high.as_chunks().0[..rows.count], rows.low.as_chunks().0, self.relu.is_some());
                match (shortcut, rows.count) {
                    (Some(Shortcut::SameFp32), _) => copy_fp32(high, low, packed.data),
                    (Some(Shortcut::ToBf16), _) => to_bf16(high, low, relu, packed.data),
                    (Some(Shortcut::ToBfp8), _) => to_bfp8(high, relu, packed.data, packed.exponents),
                    (_, ..=2) => with_avx2::<{ BATCH / 2 }>(self, rows, packed),
                    _ => with_avx2::<BATCH>(self, rows, packed),
                }
            };
        }
        let _ = simd;
        self.convert_rows_portably(rows, packed)
    }

    #[inline(never)]
    fn convert_rows_portably(&self, rows: &DstRows, packed: Packed) -> u8 {
        self.run_steps::<BATCH>(rows, packed)
    }

    /// Converts the first `N` datums.
    #[inline(always)]
    fn run_steps<const N: usize>(&self, rows: &DstRows, packed: Packed) -> u8 {
        let mut datums = [0; N];
        self.early_steps(rows, &mut datums);
        let largest = largest_exponent(&datums, 0, N);
        self.late_steps(&mut datums);
        self.encode_all(&mut datums, packed);
        largest
    }

    #[inline(always)]
    fn early_steps<const N: usize>(&self, rows: &DstRows, datums: &mut [u32; N]) {
        let &DstRows { high, low, masks, masked, .. } = rows;
        if self.early.reads_fp16() {
            each(datums, |_, at| read_short(high[at]));
        } else {
            each(datums, |_, at| read_long(high[at], low[at]));
        }
        match self.early.step {
            Step::Truncate(kept) => each(datums, |datum, _| datum & kept),
            Step::Round(rounding) => each(datums, |datum, _| rounding.apply(datum, rounding.half)),
            Step::RawBfp8 | Step::Byte { .. } => debug_assert!(self.works_on_rows()),
        }
        if masks != [u16::MAX; _] {
            let is_kept = |at: usize| u32::from(masks[at / COLUMNS]) & 1 << (at % COLUMNS) != 0;
            each(datums, |datum, at| if is_kept(at) { datum } else { masked });
        }
        if let Some(relu) = self.relu {
            each(datums, |datum, at| relu.apply(datum, at % COLUMNS));
        }
        if self.early.narrows {
            each(datums, |datum, _| narrow_exponent(datum));
        }
    }

    #[inline(always)]
    fn late_steps<const N: usize>(&self, datums: &mut [u32; N]) {
        if self.late.threshold != 0 {
            each(datums, |datum, _| late::apply_threshold(datum, self.late.threshold));
        }
        if self.late.flushes_denormals {
            each(datums, |datum, _| flush_denormal(datum));
        }
        match self.late.rebias {
            Rebias::None => {}
            Rebias::Widen => each(datums, |datum, _| late::widen_exponent(datum)),
            Rebias::Narrow => each(datums, |datum, _| narrow_exponent(datum)),
        }
    }

    #[inline(always)]
    fn encode_all<const N: usize>(&self, datums: &mut [u32; N], Packed { data, exponents }: Packed) {
        let bits = self.late.bits;
        match self.late.encoding {
            Encoding::Top => each(datums, |datum, _| datum >> (32 - bits)),
            Encoding::Tf32 => each(datums, |datum, _| late::to_tf32(datum)),
            Encoding::Short => each(datums, |datum, _| late::to_fp16(datum) >> (16 - bits)),
            Encoding::E4m3 => each(datums, |datum, _| late::to_e4m3(datum)),
            Encoding::Int16 => each(datums, |datum, _| late::to_int16(datum)),
            Encoding::Block => {
                for row in 0..N / COLUMNS {
                    let shared = largest_exponent(datums, row * COLUMNS, COLUMNS);
                    for at in row * COLUMNS..(row + 1) * COLUMNS {
                        let magnitude = late::block_magnitude(datums[at], shared.into());
                        datums[at] = late::to_block_datum(datums[at], magnitude, bits);
                    }
                    exponents[row] = shared;
                }
            }
        }
        match bits {
            32 => store(data, N, |at| datums[at].to_le_bytes()),
            16 => store(data, N, |at| (datums[at] as u16).to_le_bytes()),
            8 => store(data, N, |at| [datums[at] as u8]),
            4 => store(data, N / 2, |at| [(datums[2 * at] | datums[2 * at + 1] << 4) as u8]),
            _ => {
                let pair = |at: usize| datums[at] | datums[at + 1] << 2;
                store(data, N / 4, |at| [(pair(4 * at) | pair(4 * at + 2) << 4) as u8]);
            }
        }
    }
}

#[inline(always)]
fn each<const N: usize>(datums: &mut [u32; N], step: impl Fn(u32, usize) -> u32) {
    for at in 0..N {
        datums[at] = step(datums[at], at);
    }
}

#[inline(always)]
fn store<const BYTES: usize>(data: &mut [u8], count: usize, item: impl Fn(usize) -> [u8; BYTES]) {
    let items = &mut data.as_chunks_mut().0[..count];
    for at in 0..count {
        items[at] = item(at);
    }
}

#[inline(always)]
fn largest_exponent(datums: &[u32], first: usize, count: usize) -> u8 {
    let mut largest = 0;
    for at in first..first + count {
        largest = largest.max(datums[at] & !SIGN);
    }
    Conversion::exponent(largest)
}

/// Rounding that drops no bits only flushes denormals and makes NaNs infinite.
#[inline]
fn round_bf16(rows: &DstRows, data: &mut [u8; 4 * BATCH]) -> u8 {
    let (bits, mut largest) = (i16x16::splat, i16x16::splat(0));
    for (&stored, packed) in rows.high.as_chunks().0.iter().zip(data.as_chunks_mut::<32>().0).take(rows.count) {
        let stored = u16x16::new(stored);
        let magnitude: i16x16 = cast((stored << 8_u32) >> 1_u32 | (stored << 1_u32) >> 9_u32);
        let magnitude = magnitude.min(bits(0x7F80));
        let value = (cast::<_, i16x16>(stored) & bits(i16::MIN) | magnitude) & magnitude.simd_gt(bits(0x7F));
        *packed = cast(value.to_array().map(i16::to_le));
        largest = largest.max(magnitude);
    }
    (largest.reduce_max() >> 7) as u8
}
