//! The Matrix Unit's data layouts and bit-exact arithmetic. `MatrixUnitArithmetic.md`

#[cfg(target_arch = "x86_64")]
mod avx2;
mod bfp8;
mod float;
mod integer;
mod layout;
mod pool;
#[cfg(test)]
mod tests;

use crate::simd::{Simd, vectorised};
pub use bfp8::rows_from_bfp8;
use layout::each_column;
pub use layout::{
    COLUMNS, LOW_HALVES, Row16, SrcRow, Truncation, dst_decode_bf16, dst_decode_fp16, dst_decode_fp32, dst_encode_bf16,
    dst_encode_fp16, dst_encode_fp32,
};
pub use pool::{MaxPool, PoolFormat};

/// The types of the operands and of Dst.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// BF16 or TF32 into BF16.
    Bf16,
    /// FP16 into FP16.
    Fp16,
    /// BF16 or TF32 into FP32.
    Fp32,
    /// FP16 into FP32.
    Fp32FromFp16,
    /// Integer "8" into integer "32".
    Int32,
}

impl Precision {
    /// Whether Dst's datums have 32 bits.
    #[inline]
    pub const fn is_wide(self) -> bool {
        !matches!(self, Self::Bf16 | Self::Fp16)
    }

    /// The exponent of an operand whose value is one.
    #[inline]
    const fn exponent_of_one(self) -> i32 {
        if matches!(self, Self::Fp16 | Self::Fp32FromFp16) { 15 } else { 127 }
    }
}

/// What an element-wise instruction does with its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Elementwise {
    /// `SrcA + SrcB`, at full precision.
    Add,
    /// `SrcA - SrcB`, at full precision.
    Subtract,
    /// `SrcA * SrcB`, from the bits that the fidelity phase selects.
    Multiply,
}

/// The rows of Dst that an instruction accumulates onto.
#[derive(Debug)]
pub struct Accumulator<'a> {
    /// Dst's storage.
    pub storage: &'a mut [Row16],
    /// The row of storage for each row of the result, at most eight and no two alike. Low halves are
    /// [`LOW_HALVES`] further on.
    pub rows: &'a [usize],
    /// A bit for each row of the result that starts from what is stored, not from zero.
    pub read: u8,
}

impl Accumulator<'_> {
    /// Replaces each datum with `new(row, column, old)`. A 16-bit datum is the high half of the word.
    #[inline(always)]
    fn update(self, wide: bool, new: impl Fn(usize, usize, u32) -> u32) {
        for (row, &stored) in self.rows.iter().enumerate() {
            let keep = if self.read >> row & 1 != 0 { u32::MAX } else { 0 };
            let (high, low) =
                (self.storage[stored], if wide { self.storage[stored + LOW_HALVES] } else { [0; COLUMNS] });
            let old = |column: usize| (u32::from(high[column]) << 16 | u32::from(low[column])) & keep;
            let datums = each_column(|column| new(row, column, old(column)));
            self.storage[stored] = each_column(|column| (datums[column] >> 16) as u16);
            if wide {
                self.storage[stored + LOW_HALVES] = each_column(|column| datums[column] as u16);
            }
        }
    }
}

/// How the multipliers and adders are set up for one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arithmetic {
    /// The data types.
    pub precision: Precision,
    /// Bit 0 selects the low part of SrcA's significand, and bit 1 that of SrcB's.
    pub fidelity_phase: u8,
    /// `ALU_ACC_CTRL_Zero_Flag_disabled_src`: an exponent of zero in SrcB is an ordinary exponent.
    pub keep_src_b_denormals: bool,
    /// Makes the last rounding of floating-point results stochastic, with random bits that follow from this seed.
    pub noise: Option<u32>,
    /// The bits of SrcA and of SrcB that floating-point arithmetic reads.
    pub truncations: [Truncation; 2],
    /// Wormhole's erratum: a 32-bit sum of minus one last place comes out 2^27 times too large.
    pub misnormalises_minus_one: bool,
}

impl Arithmetic {
    /// The first fidelity phase, with no option or erratum.
    pub const fn new(precision: Precision) -> Self {
        Self {
            precision,
            fidelity_phase: 0,
            keep_src_b_denormals: false,
            noise: None,
            truncations: [Truncation::NONE; 2],
            misnormalises_minus_one: false,
        }
    }

    /// `dst += b @ a`, for as many rows of `b` as `dst` has.
    pub fn matrix_product(self, simd: Simd, a: &[SrcRow; COLUMNS], b: &[SrcRow; 8], dst: Accumulator) {
        match self.precision {
            Precision::Int32 => vectorised(
                simd,
                #[inline(always)]
                || integer::matrix_product(self, a, b, dst),
            ),
            // SAFETY: the host has AVX2.
            #[cfg(target_arch = "x86_64")]
            _ if simd.avx2() && self.noise.is_none() => unsafe { avx2::matrix_product(&self, a, b, &mut { dst }) },
            _ => float::matrix_product(self, a, b, dst),
        }
    }

    /// `dst += a ∘ b`, element by element.
    pub fn elementwise(self, simd: Simd, operation: Elementwise, a: &[SrcRow; 8], b: &[SrcRow; 8], dst: Accumulator) {
        match self.precision {
            Precision::Int32 => vectorised(
                simd,
                #[inline(always)]
                || integer::elementwise(self, operation, a, b, dst),
            ),
            // SAFETY: the host has AVX2.
            #[cfg(target_arch = "x86_64")]
            _ if simd.avx2() && self.noise.is_none() => unsafe { avx2::elementwise(self, operation, a, b, dst) },
            _ => float::elementwise(self, operation, a, b, dst),
        }
    }

    #[inline]
    const fn low_part_of_a(self) -> bool {
        self.fidelity_phase & 1 != 0
    }

    #[inline]
    const fn low_part_of_b(self) -> bool {
        self.fidelity_phase & 2 != 0
    }

    /// What turns the sum of two operands' exponents into an exponent of Dst.
    #[inline]
    const fn rebias(self) -> i32 {
        let dst_bias = if matches!(self.precision, Precision::Fp16) { 15 } else { 127 };
        let skipped_bits = 5 * self.low_part_of_a() as i32 + 7 * self.low_part_of_b() as i32;
        dst_bias - 2 * self.precision.exponent_of_one() - skipped_bits
    }
}
