//! The rows of a product that repeat the row before. Padding that is not zero is mostly one row, many times over.

use super::Row;
use crate::matrix::{Accumulator, LOW_HALVES, SrcRow};
use bytemuck::cast;
use std::arch::x86_64::*;
use std::ops::Range;

/// The first of `rows` from which all have the operands of the row before, in SrcB and in Dst.
#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn first_repeat(wide: bool, b: &[SrcRow; 8], dst: &Accumulator, rows: Range<usize>) -> usize {
    let (low_halves, last) = (if wide { LOW_HALVES } else { 0 }, rows.end - 1);
    let differences = |a: Row, b: Row| _mm256_xor_si256(a, b);
    let is_like_last = |row: usize| {
        let mut bits = differences(cast(b[row].fractions), cast(b[last].fractions));
        if _mm256_testz_si256(bits, bits) == 0 || b[row].exponents != b[last].exponents {
            return false;
        }
        let (read, stored, of_last) = (u32::from(dst.read), dst.rows[row], dst.rows[last]);
        for half in [0, low_halves] {
            bits =
                _mm256_or_si256(bits, differences(cast(dst.storage[stored + half]), cast(dst.storage[of_last + half])));
        }
        match (read >> row & 1 != 0, read >> last & 1 != 0) {
            (true, true) => _mm256_testz_si256(bits, bits) != 0,
            (first, second) => first == second,
        }
    };
    let mut first = last;
    while first > rows.start && is_like_last(first - 1) {
        first -= 1;
    }
    first + 1
}

/// Copies the result of the row before `rows` to each of them.
#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn repeat(wide: bool, dst: &mut Accumulator, rows: Range<usize>) {
    let (low_halves, from) = (if wide { LOW_HALVES } else { 0 }, dst.rows[rows.start - 1]);
    let (high, low): (Row, Row) = (cast(dst.storage[from]), cast(dst.storage[from + low_halves]));
    for &stored in &dst.rows[rows] {
        (dst.storage[stored], dst.storage[stored + low_halves]) = (cast(high), cast(low));
    }
}
