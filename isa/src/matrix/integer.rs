//! Integer arithmetic: exact products of sign-magnitude operands, and a saturating sum. `MatrixUnit.md`
//!
//! It is written on whole rows for the compiler to vectorise, so it has only one form.

use super::layout::each_column;
use super::{Accumulator, Arithmetic, COLUMNS, Elementwise, SrcRow, dst_decode_fp32, dst_encode_fp32};

type Integers = [i16; COLUMNS];

const WHOLE_MAGNITUDE: u16 = 0x3FF;

/// The bits `selected` of each magnitude, with its sign. Inlined, it is split into single datums.
#[inline(never)]
fn read(row: &SrcRow, selected: u16, keep_denormals: bool) -> Integers {
    each_column(|i| {
        // Masks in place of branches let the compiler vectorise this.
        let (present, negative) = (-i16::from((row.exponents[i] != 0) | keep_denormals), row.fractions[i] as i16 >> 15);
        ((row.fractions[i] >> 5 & selected) as i16 & present ^ negative) - negative
    })
}

impl Arithmetic {
    #[inline(always)]
    fn factors_of_a(self, row: &SrcRow) -> Integers {
        read(row, if self.low_part_of_a() { 0x1F } else { 0xE0 }, false)
    }

    #[inline(always)]
    fn factors_of_b(self, row: &SrcRow) -> Integers {
        read(row, if self.low_part_of_b() { 0xF } else { 0x3F0 }, self.keep_src_b_denormals)
    }
}

#[inline(always)]
fn accumulate(terms: &[[i32; COLUMNS]; 8], dst: Accumulator) {
    dst.update(
        true,
        #[inline(always)]
        |row, column, datum| {
            let magnitude = dst_decode_fp32(datum) as i32 & i32::MAX;
            let old = if datum >> 31 == 0 { magnitude } else { -magnitude };
            let sum = old.saturating_add(terms[row][column]).max(-i32::MAX);
            dst_encode_fp32(sum as u32 & 1 << 31 | sum.unsigned_abs())
        },
    );
}

#[inline(always)]
pub(super) fn matrix_product(unit: Arithmetic, a: &[SrcRow; COLUMNS], b: &[SrcRow; 8], dst: Accumulator) {
    let a = each_column(
        #[inline(always)]
        |k| unit.factors_of_a(&a[k]),
    );
    let mut products = [[0; COLUMNS]; 8];
    for (row, sums) in products.iter_mut().enumerate() {
        let b = unit.factors_of_b(&b[row]);
        for (k, a) in a.iter().enumerate() {
            *sums = each_column(|i| sums[i] + i32::from(a[i]) * i32::from(b[k]));
        }
    }
    accumulate(&products, dst);
}

#[inline(always)]
pub(super) fn elementwise(
    unit: Arithmetic,
    operation: Elementwise,
    a: &[SrcRow; 8],
    b: &[SrcRow; 8],
    dst: Accumulator,
) {
    let mut results = [[0; COLUMNS]; 8];
    for (row, result) in results.iter_mut().enumerate() {
        *result = if operation == Elementwise::Multiply {
            let (a, b) = (unit.factors_of_a(&a[row]), unit.factors_of_b(&b[row]));
            each_column(|i| i32::from(a[i]) * i32::from(b[i]))
        } else {
            let (a, b) =
                (read(&a[row], WHOLE_MAGNITUDE, false), read(&b[row], WHOLE_MAGNITUDE, unit.keep_src_b_denormals));
            let sign = if operation == Elementwise::Subtract { -1 } else { 1 };
            each_column(|i| i32::from(a[i] + sign * b[i]))
        };
    }
    accumulate(&results, dst);
}
