//! The multiply-add of any operands. Lanes at the ends of the exponent's range fall back on the scalar form.

use super::{Form, quarter, splat, without_second_bit};
use crate::fp32::{EXPONENT, ONE, SIGN};
use crate::vector::lanes::Vector;
use crate::vector::multiply_add::{FRACTION_BITS, NAN, multiply_add, wormhole_multiply_add};
use bytemuck::cast;
use std::arch::x86_64::*;

#[inline(never)]
#[target_feature(enable = "avx2")]
pub(super) fn multiply_add_lanes<const WORMHOLE: bool>(form: Form, a: &Vector, b: &Vector, c: &Vector) -> Vector {
    let (mut results, mut unsure) = ([splat(0); 4], 0);
    macro_rules! each_quarter {
        ($operation:expr) => {
            for nth in 0..4 {
                let (result, doubt) = $operation(quarter(a, nth), quarter(b, nth), quarter(c, nth));
                let (result, doubt) = if WORMHOLE { for_wormhole(result, doubt) } else { (result, doubt) };
                results[nth] = result;
                unsure |= (_mm256_movemask_ps(cast(doubt)) as u32) << (8 * nth);
            }
        };
    }
    match form {
        Form::Add => each_quarter!(add),
        Form::Multiply => each_quarter!(multiply),
        Form::General => each_quarter!(general::<WORMHOLE>),
    }
    let mut results: Vector = cast(results);
    while unsure != 0 {
        let lane = unsure.trailing_zeros() as usize;
        results[lane] = (if WORMHOLE { wormhole_multiply_add } else { multiply_add })(a[lane], b[lane], c[lane]);
        unsure &= unsure - 1;
    }
    results
}

#[inline]
#[target_feature(enable = "avx2")]
fn is_zero(lanes: __m256i) -> __m256i {
    _mm256_cmpeq_epi32(lanes, splat(0))
}

#[inline]
#[target_feature(enable = "avx2")]
fn exponents(floats: __m256i) -> __m256i {
    _mm256_srli_epi32::<24>(_mm256_add_epi32(floats, floats))
}

#[inline]
#[target_feature(enable = "avx2")]
fn flushed(floats: __m256i) -> __m256 {
    let denormal = is_zero(_mm256_and_si256(floats, splat(EXPONENT)));
    cast(_mm256_andnot_si256(_mm256_srli_epi32::<1>(denormal), floats))
}

#[inline]
#[target_feature(enable = "avx2")]
fn canonical(floats: __m256) -> __m256i {
    cast(_mm256_blendv_ps(floats, cast(splat(NAN)), _mm256_cmp_ps::<_CMP_UNORD_Q>(floats, floats)))
}

/// Makes zeros positive, and leaves NaNs to the scalar form.
#[inline]
#[target_feature(enable = "avx2")]
fn for_wormhole(results: __m256i, unsure: __m256i) -> (__m256i, __m256i) {
    let nan = _mm256_cmpeq_epi32(results, splat(NAN));
    (_mm256_andnot_si256(_mm256_cmpeq_epi32(results, splat(SIGN)), results), _mm256_or_si256(unsure, nan))
}

/// For `a` or `b` of magnitude one. Returns, as its siblings do, the results and the lanes in which they may be wrong.
#[inline]
#[target_feature(enable = "avx2")]
fn add(a: __m256i, b: __m256i, c: __m256i) -> (__m256i, __m256i) {
    let product = _mm256_xor_si256(_mm256_xor_si256(a, b), splat(ONE));
    let sum = _mm256_add_ps(flushed(product), flushed(c));
    (canonical(flushed(cast(sum))), splat(0))
}

/// For `c` zero or denormal.
#[inline]
#[target_feature(enable = "avx2")]
fn multiply(a: __m256i, b: __m256i, c: __m256i) -> (__m256i, __m256i) {
    let (a_exponent, b_exponent) = (exponents(a), exponents(b));
    let tiny = _mm256_cmpgt_epi32(splat(128), _mm256_add_epi32(a_exponent, b_exponent));
    let product = _mm256_mul_ps(flushed(a), flushed(b));
    let sum = _mm256_add_ps(product, cast(_mm256_and_si256(c, splat(SIGN))));
    (canonical(sum), _mm256_andnot_si256(is_zero(_mm256_min_epi32(a_exponent, b_exponent)), tiny))
}

/// Each float's significand, with its leading bit at the top of the lane.
#[inline]
#[target_feature(enable = "avx2")]
fn significands(floats: __m256i) -> __m256i {
    _mm256_or_si256(_mm256_slli_epi32::<8>(floats), splat(SIGN))
}

/// The product of the significands at the adder's precision.
#[inline]
#[target_feature(enable = "avx2")]
fn sticky_product(a: __m256i, b: __m256i) -> __m256i {
    // Scaled so that the high half of each 64-bit product is what the adder keeps.
    let (a, b) = (significands(a), _mm256_srli_epi32::<4>(significands(b)));
    let even = _mm256_mul_epu32(a, b);
    let odd = _mm256_mul_epu32(_mm256_srli_epi64::<32>(a), _mm256_srli_epi64::<32>(b));
    let kept = _mm256_blend_epi32::<0xAA>(_mm256_srli_epi64::<32>(even), odd);
    let lost = _mm256_blend_epi32::<0xAA>(even, _mm256_slli_epi64::<32>(odd));
    _mm256_or_si256(kept, _mm256_min_epu32(lost, splat(1)))
}

/// A term at the adder's scale, negated where `sign` has its top bit set.
#[inline]
#[target_feature(enable = "avx2")]
fn aligned(magnitude: __m256i, sign: __m256i, distance: __m256i) -> __m256i {
    let kept = _mm256_srlv_epi32(magnitude, distance);
    let lost = _mm256_xor_si256(magnitude, _mm256_sllv_epi32(kept, distance));
    let sticky = _mm256_min_epu32(_mm256_min_epu32(lost, kept), splat(1));
    _mm256_sign_epi32(_mm256_or_si256(kept, sticky), _mm256_or_si256(sign, splat(1)))
}

#[inline]
#[target_feature(enable = "avx2")]
fn general<const WORMHOLE: bool>(a: __m256i, b: __m256i, c: __m256i) -> (__m256i, __m256i) {
    let (a_exponent, b_exponent, c_exponent) = (exponents(a), exponents(b), exponents(c));
    // A zero factor makes this negative, so that one test finds every product that vanishes.
    let exponent_sum =
        _mm256_sign_epi32(_mm256_add_epi32(a_exponent, b_exponent), _mm256_min_epi32(a_exponent, b_exponent));
    let product_exponent = _mm256_sub_epi32(exponent_sum, splat(127));
    let product = _mm256_andnot_si256(_mm256_srai_epi32::<31>(product_exponent), sticky_product(a, b));
    let addend = _mm256_sign_epi32(_mm256_srli_epi32::<5>(significands(c)), c_exponent);

    let (product_sign, scale) = (_mm256_xor_si256(a, b), _mm256_max_epi32(product_exponent, c_exponent));
    let mut sum = _mm256_add_epi32(
        aligned(product, product_sign, _mm256_sub_epi32(scale, product_exponent)),
        aligned(addend, c, _mm256_sub_epi32(scale, c_exponent)),
    );
    if WORMHOLE {
        sum = without_second_bit(sum);
    }

    // The conversion normalises and rounds to nearest even; only the exponent is left to mend.
    let rescale = _mm256_slli_epi32::<23>(_mm256_sub_epi32(scale, splat(127 + FRACTION_BITS as u32)));
    let rounded = _mm256_add_epi32(cast(_mm256_cvtepi32_ps(sum)), rescale);
    let (cancelled, zero) = (is_zero(sum), _mm256_and_si256(_mm256_and_si256(product_sign, c), splat(SIGN)));
    let result = _mm256_blendv_ps(cast(rounded), cast(zero), cast(cancelled));

    // Only sign bits count from here on. A sum grows by two places at most.
    let not_finite = _mm256_sub_epi32(splat(254), _mm256_max_epi32(a_exponent, b_exponent));
    let may_overflow = _mm256_sub_epi32(splat(252), scale);
    let may_underflow = _mm256_andnot_si256(cancelled, _mm256_sub_epi32(scale, splat(FRACTION_BITS as u32 + 1)));
    (cast(result), _mm256_or_si256(_mm256_or_si256(not_finite, may_overflow), may_underflow))
}
