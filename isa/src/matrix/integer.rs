//! Integer arithmetic: exact products of sign-magnitude operands, and a saturating sum. `MatrixUnit.md`
//!
//! It is written on whole rows for the compiler to vectorise, so it has only one form.

use super::layout::each_column;
use super::{Accumulator, Arithmetic, COLUMNS, Elementwise, SrcRow, dst_decode_fp32, dst_encode_fp32};
use std::array::from_fn;

type Integers = [i16; COLUMNS];

const WHOLE_MAGNITUDE: u16 = 0x3FF;

/// The bits `selected` of each magnitude, with its sign.
#[inline]
fn read(row: &SrcRow, selected: u16, keep_denormals: bool) -> Integers {
    each_column(|i| {
        let magnitude =
            if row.exponents[i] != 0 || keep_denormals { (row.fractions[i] >> 5 & selected) as i16 } else { 0 };
        if row.fractions[i] & 0x8000 == 0 { magnitude } else { -magnitude }
    })
}

impl Arithmetic {
    fn factors_of_a(self, row: &SrcRow) -> Integers {
        read(row, if self.low_part_of_a() { 0x1F } else { 0xE0 }, false)
    }

    fn factors_of_b(self, row: &SrcRow) -> Integers {
        read(row, if self.low_part_of_b() { 0xF } else { 0x3F0 }, self.keep_src_b_denormals)
    }
}

fn accumulate(terms: &[[i32; COLUMNS]; 8], dst: Accumulator) {
    dst.update(true, |row, column, datum| {
        let magnitude = dst_decode_fp32(datum) as i32 & i32::MAX;
        let old = if datum >> 31 == 0 { magnitude } else { -magnitude };
        let sum = old.saturating_add(terms[row][column]).max(-i32::MAX);
        dst_encode_fp32(sum as u32 & 1 << 31 | sum.unsigned_abs())
    });
}

pub(super) fn matrix_product(unit: Arithmetic, a: &[SrcRow; COLUMNS], b: &[SrcRow; 8], dst: Accumulator) {
    let a = a.each_ref().map(|row| unit.factors_of_a(row));
    let products = b.each_ref().map(|row| {
        let terms = a.iter().zip(unit.factors_of_b(row));
        terms.fold([0; COLUMNS], |sums, (a, b)| each_column(|i| sums[i] + i32::from(a[i]) * i32::from(b)))
    });
    accumulate(&products, dst);
}

pub(super) fn elementwise(
    unit: Arithmetic,
    operation: Elementwise,
    a: &[SrcRow; 8],
    b: &[SrcRow; 8],
    dst: Accumulator,
) {
    let results = from_fn(|row| {
        if operation == Elementwise::Multiply {
            let (a, b) = (unit.factors_of_a(&a[row]), unit.factors_of_b(&b[row]));
            return each_column(|i| i32::from(a[i]) * i32::from(b[i]));
        }
        let (a, b) = (read(&a[row], WHOLE_MAGNITUDE, false), read(&b[row], WHOLE_MAGNITUDE, unit.keep_src_b_denormals));
        let sign = if operation == Elementwise::Subtract { -1 } else { 1 };
        each_column(|i| i32::from(a[i] + sign * b[i]))
    });
    accumulate(&results, dst);
}
