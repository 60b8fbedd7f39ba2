//! The maximum down each column. `GMPOOL.md`
//!
//! The unit compares keys: a sign, then nine bits of exponent with twice the usual bias, then ten of mantissa.

use super::layout::each_column;
use super::{COLUMNS, SrcRow, dst_decode_fp32, dst_encode_fp32};
use crate::simd::{Simd, vectorised};

/// How a register's datums are read by `GMPOOL`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PoolFormat {
    /// BF16; in Dst, the high half of the word.
    Bf16,
    /// TF32.
    Tf32,
    /// FP16; in Dst, the high half of the word.
    Fp16,
    /// Integer "8" in Src, and integer "32" in Dst.
    Integer,
}

/// The set-up of one `GMPOOL`.
#[derive(Clone, Copy, Debug)]
pub struct MaxPool {
    /// The format of SrcA and SrcB.
    pub src: PoolFormat,
    /// The format of Dst.
    pub dst: PoolFormat,
    /// The low bits of Dst track where the maximum was found.
    pub arg_max: bool,
}

const LEAST_KEY: i32 = -0x7_FFFF;
/// The order in which rows are compared; the last of equals wins.
const ROW_ORDER: [usize; COLUMNS] = [4, 5, 6, 7, 0, 1, 2, 3, 8, 9, 10, 11, 12, 13, 14, 15];
/// Only these first rows have an index.
const INDEXED_ROWS: usize = 8;

#[inline]
fn signed(negative: bool, magnitude: u32) -> i32 {
    (magnitude as i32 ^ -i32::from(negative)) + i32::from(negative)
}

impl MaxPool {
    /// The bits of an index that count the instructions so far, after one more.
    #[inline]
    pub fn next_index_phase(datum: u32) -> u32 {
        datum.wrapping_add(0x100) & 0xF00
    }

    /// The new first row of Dst, from its old datums, 16 rows of SrcA, and the row of SrcB that scales those.
    pub fn reduce(self, simd: Simd, old: &[u32; COLUMNS], a: &[SrcRow; COLUMNS], scales: &SrcRow) -> [u32; COLUMNS] {
        vectorised(
            simd,
            #[inline(always)]
            || self.reduce_rows(old, a, scales),
        )
    }

    #[inline(always)]
    fn reduce_rows(self, old: &[u32; COLUMNS], a: &[SrcRow; COLUMNS], scales: &SrcRow) -> [u32; COLUMNS] {
        let mut best = each_column(|column| self.key_of_dst(old[column]));
        let mut indices = each_column(|column| old[column] & 0xFF);
        for row in ROW_ORDER {
            let scale = scales.exponents[row];
            let keys = if scale == 0 { [LEAST_KEY; COLUMNS] } else { self.keys_of_src(&a[row], scale) };
            if self.arg_max && row < INDEXED_ROWS {
                for column in (0..COLUMNS).filter(|&column| keys[column] >= best[column]) {
                    indices[column] = Self::next_index_phase(old[column]) >> 4 | (3 * row % INDEXED_ROWS) as u32;
                }
            }
            best = each_column(|column| best[column].max(keys[column]));
        }
        each_column(|column| {
            let index = Self::next_index_phase(old[column]) | indices[column];
            match (self.arg_max, self.dst) {
                (false, _) => self.datum_of_key(best[column]),
                (true, PoolFormat::Integer) => index,
                (true, _) => self.datum_of_key(best[column]) | index,
            }
        })
    }

    #[inline(always)]
    fn keys_of_src(self, row: &SrcRow, scale: u8) -> [i32; COLUMNS] {
        let (exponent_bits, mantissa_bits, rebias) = match (self.src, self.dst) {
            (PoolFormat::Bf16, _) => (0xFF, 0x3F8, 0),
            (PoolFormat::Tf32, _) => (0xFF, 0x3FF, 0),
            (PoolFormat::Fp16, PoolFormat::Tf32) => (0x1F, 0x3FF, 2 * (127 - 15)),
            (PoolFormat::Fp16, _) => (0x1F, 0x3FF, 0),
            (PoolFormat::Integer, _) => (0, 0x3FF, 0),
        };
        let scale = u32::from(scale & exponent_bits) + rebias;
        each_column(|i| {
            let exponent = u32::from(row.exponents[i] & exponent_bits) + scale;
            let magnitude = exponent << 10 | u32::from(row.fractions[i] >> 5 & mantissa_bits);
            signed(row.fractions[i] & 0x8000 != 0, magnitude) & -i32::from(row.exponents[i] != 0)
        })
    }

    #[inline(always)]
    fn key_of_dst(self, datum: u32) -> i32 {
        let usual = dst_decode_fp32(datum) & 0x7FFF_FFFF;
        let magnitude = match self.dst {
            PoolFormat::Bf16 => (usual >> 13 & !7) + (127 << 10),
            PoolFormat::Tf32 => (usual >> 13) + (127 << 10),
            PoolFormat::Fp16 => ((datum >> 16 & 0x1F) + 15) << 10 | datum >> 21 & 0x3FF,
            PoolFormat::Integer => usual & 0x7_FFFF,
        };
        signed(datum >> 31 != 0, magnitude)
    }

    /// An exponent that leaves Dst's range wraps.
    #[inline(always)]
    fn datum_of_key(self, key: i32) -> u32 {
        let (sign, exponent, mantissa) = (key as u32 & 1 << 31, key.unsigned_abs() >> 10, key.unsigned_abs() & 0x3FF);
        let fp32 = dst_encode_fp32(sign | (exponent.wrapping_sub(127) & 0xFF) << 23 | mantissa << 13);
        match self.dst {
            PoolFormat::Integer => sign | key.unsigned_abs() & 0x1FFF,
            PoolFormat::Fp16 if exponent & 0x3F != 0 => {
                sign | mantissa << 21 | (exponent.wrapping_sub(15) & 0x1F) << 16
            }
            PoolFormat::Bf16 if exponent != 0 => fp32 & 0xFFFF_0000,
            PoolFormat::Tf32 if exponent != 0 => fp32,
            _ => 0,
        }
    }
}
