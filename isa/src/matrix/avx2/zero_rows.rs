//! The rows of a product to which nothing is added. A model that decodes one token pads it with 31 rows of zeros.

use super::{Row, splat};
use crate::matrix::{Accumulator, Arithmetic, COLUMNS, LOW_HALVES, Precision, SrcRow};
use bytemuck::cast;
use std::arch::x86_64::*;

/// A bit for each row to which something may be added. In the others every product has a factor of zero.
#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn live_rows(unit: &Arithmetic, a: &[SrcRow; COLUMNS], b: &[SrcRow; 8]) -> u32 {
    // Here an empty lane's exponent is positive, and Dst is rounded to it.
    if unit.precision == Precision::Fp32FromFp16 {
        return 0xFF;
    }
    // Packing saturates, so it leaves a word for each row that is zero only if all of its exponents are.
    let pair = |row: usize| cast([b[row].exponents, b[row + 4].exponents]);
    let words = _mm256_packs_epi16(_mm256_packs_epi16(pair(0), pair(1)), _mm256_packs_epi16(pair(2), pair(3)));
    let zero = _mm256_movemask_ps(cast(_mm256_cmpeq_epi32(words, splat(0)))) as u32;
    let live = if unit.keep_src_b_denormals { 0xFF } else { zero ^ 0xFF };
    if live == 0 || a[0].exponents == [0; COLUMNS] && is_zero(a) { 0 } else { live }
}

/// Out of line, so that it is not evaluated for a SrcA whose first row settles the matter.
#[inline(never)]
#[target_feature(enable = "avx2")]
fn is_zero(a: &[SrcRow; COLUMNS]) -> bool {
    let mut exponents = _mm_setzero_si128();
    for row in a {
        exponents = _mm_or_si128(exponents, cast(row.exponents));
    }
    _mm_testz_si128(exponents, exponents) != 0
}

/// Adds zero to `dst`.
#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn normalise(precision: Precision, dst: Accumulator) {
    // Padding is usually zero in Dst too, and then stays as it is.
    let low_halves = if precision.is_wide() { LOW_HALVES } else { 0 };
    let (mut bits, highs, lows) = (splat(0), &*dst.storage, &dst.storage[low_halves..]);
    for &stored in dst.rows.iter().take(8) {
        bits = _mm256_or_si256(bits, _mm256_or_si256(cast(lows[stored]), cast(highs[stored])));
    }
    if _mm256_movemask_epi8(_mm256_cmpeq_epi8(bits, splat(0))) != -1 {
        rewrite(precision, dst);
    }
}

/// A denormal or a row that is not read becomes `+0`, and a NaN becomes an infinity.
#[inline(never)]
#[target_feature(enable = "avx2")]
fn rewrite(precision: Precision, dst: Accumulator) {
    let exponent_bits = splat(if precision == Precision::Fp16 { 0x1F } else { 0xFF });
    for (row, &stored) in dst.rows.iter().enumerate().take(8) {
        let high: Row = if dst.read >> row & 1 != 0 { cast(dst.storage[stored]) } else { splat(0) };
        let exponents = _mm256_and_si256(high, exponent_bits);
        let infinite = _mm256_cmpeq_epi16(exponents, splat(0xFF));
        let high = _mm256_andnot_si256(_mm256_and_si256(infinite, splat(0x7F00)), high);
        dst.storage[stored] = cast(_mm256_sign_epi16(high, exponents));
        if precision.is_wide() {
            let low = &mut dst.storage[stored + LOW_HALVES];
            *low = cast(_mm256_sign_epi16(_mm256_andnot_si256(infinite, cast(*low)), exponents));
        }
    }
}
