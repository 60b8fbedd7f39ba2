//! The multiply-add over whole vectors, in AVX2.

mod any;
mod ordinary;

use super::lanes::Vector;
use super::multiply_add::FRACTION_BITS;
use crate::fp32::{EXPONENT, ONE, SIGN};
use bytemuck::cast;
use std::arch::x86_64::*;

/// With a factor of one or an addend of zero, the hardware rounds as the host does.
#[derive(Clone, Copy)]
enum Form {
    /// `a` or `b` has magnitude one in every lane.
    Add,
    /// `c` is zero or denormal in every lane.
    Multiply,
    General,
}

#[target_feature(enable = "avx2,fma")]
pub(super) fn multiply_add_lanes<const WORMHOLE: bool>(a: &Vector, b: &Vector, c: &Vector) -> Vector {
    let (form, result) = if all_match(a, !SIGN, ONE) || all_match(b, !SIGN, ONE) {
        (Form::Add, ordinary::add::<WORMHOLE>(a, b, c))
    } else if all_match(c, EXPONENT, 0) {
        (Form::Multiply, ordinary::multiply::<WORMHOLE>(a, b, c))
    } else {
        (Form::General, ordinary::general::<WORMHOLE>(a, b, c))
    };
    match result {
        Some(result) => cast(result),
        None => any::multiply_add_lanes::<WORMHOLE>(form, a, b, c),
    }
}

/// One of the four host registers that hold a vector.
#[inline(always)]
fn quarter(vector: &Vector, nth: usize) -> __m256i {
    cast(vector.as_chunks::<8>().0[nth])
}

#[inline]
#[target_feature(enable = "avx2")]
fn splat(bits: u32) -> __m256i {
    _mm256_set1_epi32(bits as i32)
}

#[inline]
#[target_feature(enable = "avx2")]
fn all_match(vector: &Vector, mask: u32, bits: u32) -> bool {
    let mut differences = splat(0);
    for nth in 0..4 {
        differences = _mm256_or_si256(differences, _mm256_xor_si256(quarter(vector, nth), splat(bits)));
    }
    vector[0] & mask == bits && _mm256_testz_si256(differences, splat(mask)) != 0
}

/// On Wormhole, a sum that has grown by two places loses its second bit.
#[inline]
#[target_feature(enable = "avx2")]
fn without_second_bit(sum: __m256i) -> __m256i {
    let magnitude = _mm256_abs_epi32(sum);
    let lost = _mm256_and_si256(_mm256_srli_epi32::<{ FRACTION_BITS + 1 }>(magnitude), splat(2));
    _mm256_sign_epi32(_mm256_andnot_si256(lost, magnitude), sum)
}
