//! How Dst and Src lay out their data. Both put the exponent below the mantissa. `Dst.md`, `SrcASrcB.md`

use crate::data_format::DataFormat;
use borsh::{BorshDeserialize, BorshSerialize};
use bytemuck::cast;
use wide::{i16x8, u8x16, u16x16};

/// Datums in a row of Dst, SrcA or SrcB.
pub const COLUMNS: usize = 16;

/// Rows of storage from the high halves of a 32-bit row of Dst to its low halves.
pub const LOW_HALVES: usize = 8;

/// Sixteen 16-bit datums, or halves of 32-bit ones, in Dst's layout.
pub type Row16 = [u16; COLUMNS];

/// A value for each column. A plain loop vectorises in the caller, where `from_fn` may not.
#[inline(always)]
pub(super) fn each_column<T: Copy + Default>(value: impl Fn(usize) -> T) -> [T; COLUMNS] {
    let mut row = [T::default(); COLUMNS];
    #[expect(clippy::needless_range_loop, reason = "an iterator may not be inlined either")]
    for column in 0..COLUMNS {
        row[column] = value(column);
    }
    row
}

/// The low byte of each column.
#[inline(always)]
fn low_bytes(row: u16x16) -> [u8; COLUMNS] {
    let [low, high]: [i16x8; 2] = cast(row & u16x16::splat(0xFF));
    u8x16::narrow_i16x8(low, high).to_array()
}

/// BF16 from Dst's layout (sign, mantissa, exponent) to the usual one.
#[inline]
pub const fn dst_decode_bf16(datum: u16) -> u16 {
    (datum & 0x8000) | (datum & 0xFF) << 7 | (datum >> 8) & 0x7F
}

/// BF16 from the usual layout to Dst's.
#[inline]
pub const fn dst_encode_bf16(value: u16) -> u16 {
    (value & 0x8000) | (value & 0x7F) << 8 | (value >> 7) & 0xFF
}

/// FP16 from Dst's layout (sign, mantissa, exponent) to the usual one.
#[inline]
pub const fn dst_decode_fp16(datum: u16) -> u16 {
    (datum & 0x8000) | (datum & 0x1F) << 10 | (datum >> 5) & 0x3FF
}

/// FP16 from the usual layout to Dst's.
#[inline]
pub const fn dst_encode_fp16(value: u16) -> u16 {
    (value & 0x8000) | (value & 0x3FF) << 5 | (value >> 10) & 0x1F
}

/// FP32 or a sign-magnitude integer from Dst's layout, whose high half is that of BF16, to the usual one.
#[inline]
pub const fn dst_decode_fp32(datum: u32) -> u32 {
    (datum & 0x8000_FFFF) | (datum & 0x00FF_0000) << 7 | (datum & 0x7F00_0000) >> 8
}

/// FP32 or a sign-magnitude integer from the usual layout to Dst's.
#[inline]
pub const fn dst_encode_fp32(value: u32) -> u32 {
    (value & 0x8000_FFFF) | (value & 0x7F80_0000) >> 7 | (value & 0x007F_0000) << 8
}

/// The bits of a Src datum that the Matrix Unit reads: the manual's `TruncateSrc`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Truncation {
    pub(super) fractions: u16,
    pub(super) exponents: u8,
}

impl Truncation {
    /// Every bit is read.
    pub const NONE: Self = Self { fractions: 0xFFE0, exponents: 0xFF };

    /// Only the bits that `format` can fill are read.
    #[inline]
    pub const fn to(format: DataFormat) -> Self {
        match format {
            DataFormat::Tf32 => Self::NONE,
            DataFormat::Fp16 | DataFormat::Fp8 | DataFormat::Bfp8a | DataFormat::Int8 => {
                Self { exponents: 0x1F, ..Self::NONE }
            }
            DataFormat::Bfp4a | DataFormat::Bfp2a => Self { fractions: 0xFF00, exponents: 0x1F },
            _ => Self { fractions: 0xFF00, ..Self::NONE },
        }
    }
}

/// A row of SrcA or SrcB.
///
/// The manual's 19-bit datum is sign (bit 18), mantissa (17 to 8) and exponent (7 to 0). A row keeps it as two
/// planes, each of which is one vector load.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
#[repr(C, align(16))]
pub struct SrcRow {
    /// The sign in bit 15 and the mantissa in bits 14 to 5.
    pub(super) fractions: [u16; COLUMNS],
    pub(super) exponents: [u8; COLUMNS],
}

impl SrcRow {
    /// A row of zeros.
    pub const ZERO: Self = Self { fractions: [0; COLUMNS], exponents: [0; COLUMNS] };

    /// The fractions and the exponents. The commonest moves work on these, since the compiler does not reliably
    /// vectorise a loop over columns of two widths.
    #[inline(always)]
    fn planes(&self) -> (u16x16, u16x16) {
        (u16x16::new(self.fractions), u8x16::new(self.exponents).into())
    }

    /// A row with every bit set, which `GMPOOL` reads as the least value.
    pub const NEGATIVE_INFINITY: Self = Self { fractions: [0xFFE0; COLUMNS], exponents: [0xFF; COLUMNS] };

    /// From each column's fraction and exponent.
    #[inline(always)]
    fn from_columns(column: impl Fn(usize) -> (u16, u8)) -> Self {
        Self { fractions: each_column(|i| column(i).0), exponents: each_column(|i| column(i).1) }
    }

    /// From datums in the manual's 19-bit layout.
    #[inline(always)]
    pub fn from_bits(datums: &[u32; COLUMNS]) -> Self {
        Self::from_columns(|i| ((datums[i] >> 3) as u16 & 0xFFE0, datums[i] as u8))
    }

    /// From BF16 values in the usual layout.
    #[inline(always)]
    pub fn from_bf16(values: &[u16; COLUMNS]) -> Self {
        let values = u16x16::new(*values);
        let fractions = values & u16x16::splat(0x8000) | (values & u16x16::splat(0x7F)) << 8_u32;
        Self { fractions: fractions.to_array(), exponents: low_bytes(values >> 7_u32) }
    }

    /// From FP16 values in the usual layout, or integers overlaid on them.
    #[inline(always)]
    pub fn from_fp16(values: &[u16; COLUMNS]) -> Self {
        let values = u16x16::new(*values);
        let fractions = values & u16x16::splat(0x8000) | (values & u16x16::splat(0x3FF)) << 5_u32;
        Self { fractions: fractions.to_array(), exponents: low_bytes(values >> 10_u32 & u16x16::splat(0x1F)) }
    }

    /// From FP32 values in the usual layout, truncated to TF32.
    #[inline(always)]
    pub fn from_fp32(values: &[u32; COLUMNS]) -> Self {
        Self::from_columns(|i| {
            (((values[i] >> 16) & 0x8000 | (values[i] >> 8) & 0x7FE0) as u16, (values[i] >> 23) as u8)
        })
    }

    /// A datum in the manual's 19-bit layout. The column wraps.
    #[inline]
    pub fn get(&self, column: usize) -> u32 {
        u32::from(self.fractions[column % COLUMNS]) << 3 | u32::from(self.exponents[column % COLUMNS])
    }

    /// Sets a datum from the manual's 19-bit layout. The column wraps.
    #[inline]
    pub fn set(&mut self, column: usize, datum: u32) {
        self.fractions[column % COLUMNS] = (datum >> 3) as u16 & 0xFFE0;
        self.exponents[column % COLUMNS] = datum as u8;
    }
}

/// What the Matrix Unit's moves do to a row.
impl SrcRow {
    /// From Dst's BF16, or the high halves of its FP32 with `low` as the low halves, truncated to TF32.
    #[inline(always)]
    pub fn from_dst_tf32(high: &Row16, low: &Row16) -> Self {
        Self {
            fractions: each_column(|i| (high[i] & 0xFF00) | (low[i] >> 8) & 0xE0),
            exponents: each_column(|i| high[i] as u8),
        }
    }

    /// From Dst's FP16.
    #[inline(always)]
    pub fn from_dst_fp16(datums: &Row16) -> Self {
        Self { fractions: each_column(|i| datums[i] & 0xFFE0), exponents: each_column(|i| datums[i] as u8 & 0x1F) }
    }

    /// As Dst's BF16, without the last three bits of mantissa.
    #[inline(always)]
    pub fn to_dst_bf16(&self) -> Row16 {
        let (fractions, exponents) = self.planes();
        (fractions & u16x16::splat(0xFF00) | exponents).to_array()
    }

    /// As Dst's FP16, without the first three bits of exponent.
    #[inline(always)]
    pub fn to_dst_fp16(&self) -> Row16 {
        let (fractions, exponents) = self.planes();
        (fractions | exponents & u16x16::splat(0x1F)).to_array()
    }

    /// The last three bits of mantissa, as the low halves of Dst's FP32.
    #[inline(always)]
    pub fn to_dst_low_halves(&self) -> Row16 {
        each_column(|i| self.fractions[i] << 8)
    }

    /// With `+0` for every datum whose exponent is zero.
    #[inline(always)]
    pub fn without_denormals(&self) -> Self {
        let (fractions, exponents) = self.planes();
        Self { fractions: (fractions & !exponents.simd_eq(u16x16::splat(0))).to_array(), exponents: self.exponents }
    }

    /// Without the bits that are not read.
    #[inline(always)]
    pub fn truncated(&self, kept: Truncation) -> Self {
        Self {
            fractions: (u16x16::new(self.fractions) & u16x16::splat(kept.fractions)).to_array(),
            exponents: (u8x16::new(self.exponents) & u8x16::splat(kept.exponents)).to_array(),
        }
    }

    /// With the first datum in every column.
    #[inline(always)]
    pub fn first_column_broadcast(&self) -> Self {
        Self { fractions: [self.fractions[0]; COLUMNS], exponents: [self.exponents[0]; COLUMNS] }
    }

    /// Moves every datum `columns` towards column 0, round the end.
    pub fn rotate_left(&mut self, columns: usize) {
        self.fractions.rotate_left(columns % COLUMNS);
        self.exponents.rotate_left(columns % COLUMNS);
    }

    /// The transpose of a square matrix.
    pub fn transposed(rows: &[Self; COLUMNS]) -> [Self; COLUMNS] {
        std::array::from_fn(|column| Self {
            fractions: each_column(|row| rows[row].fractions[column]),
            exponents: each_column(|row| rows[row].exponents[column]),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dst_keeps_the_exponent_below_the_mantissa() {
        // Minus one and a half in each format.
        assert_eq!((dst_encode_bf16(0xBFC0), dst_decode_bf16(0xC07F)), (0xC07F, 0xBFC0));
        assert_eq!((dst_encode_fp16(0xBE00), dst_decode_fp16(0xC00F)), (0xC00F, 0xBE00));
        assert_eq!((dst_encode_fp32(0xBFC0_1234), dst_decode_fp32(0xC07F_1234)), (0xC07F_1234, 0xBFC0_1234));
    }

    #[test]
    fn a_src_datum_is_sign_then_mantissa_then_exponent() {
        assert_eq!(SrcRow::from_bf16(&[0xBFC1; COLUMNS]).get(3), 1 << 18 | 0x208 << 8 | 127);
        assert_eq!(SrcRow::from_fp16(&[0xBE01; COLUMNS]).get(3), 1 << 18 | 0x201 << 8 | 15);
        assert_eq!(SrcRow::from_fp32(&[0xBFC0_3FFF; COLUMNS]).get(3), 1 << 18 | 0x201 << 8 | 127);
        assert_eq!(SrcRow::from_bits(&[0x5_A5A5; COLUMNS]).get(3), 0x5_A5A5);
    }
}
