//! The multiply-add in the host's floats. Each form declines a vector in which denormals, NaNs or the ends of the
//! exponent's range may matter.

use super::{quarter, splat, without_second_bit};
use crate::fp32::{EXPONENT, HIDDEN_BIT, ONE, SIGN};
use crate::vector::lanes::Vector;
use crate::vector::multiply_add::FRACTION_BITS;
use bytemuck::cast;
use std::arch::x86_64::*;

type Quarters = [__m256; 4];

/// The least sum, 2^-95, that no denormal term can change.
const LEAST_SUM: u32 = 32 << 23;
/// The exponents of operands, from 2^-47 to 2^47, with which the general form's scaled terms stay normal.
const LEAST_EXPONENT: u32 = 80;
const GREATEST_EXPONENT: u32 = 174;

/// The least of some unsigned numbers besides zero, less one.
#[derive(Clone, Copy)]
struct Least(__m256i);

impl Least {
    #[inline]
    #[target_feature(enable = "avx2")]
    fn new() -> Self {
        Self(splat(u32::MAX))
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn include(&mut self, numbers: __m256i) {
        self.0 = _mm256_min_epu32(self.0, _mm256_sub_epi32(numbers, splat(1)));
    }

    /// All ones where no number was below `bound`.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn reaches(self, bound: u32) -> __m256i {
        _mm256_cmpeq_epi32(_mm256_max_epu32(self.0, splat(bound - 1)), self.0)
    }
}

#[inline]
#[target_feature(enable = "avx2")]
fn magnitudes(floats: __m256) -> __m256i {
    _mm256_and_si256(cast(floats), splat(!SIGN))
}

/// The results, if all lanes are `good` and none is NaN.
#[inline]
#[target_feature(enable = "avx2")]
fn checked(results: Quarters, good: __m256i) -> Option<Quarters> {
    let [first, second, third, fourth] = results;
    let numbers = _mm256_and_ps(_mm256_cmp_ps::<_CMP_ORD_Q>(first, second), _mm256_cmp_ps::<_CMP_ORD_Q>(third, fourth));
    (_mm256_movemask_ps(_mm256_and_ps(numbers, cast(good))) == 0xFF).then_some(results)
}

#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn add<const WORMHOLE: bool>(a: &Vector, b: &Vector, c: &Vector) -> Option<Quarters> {
    let (mut sums, mut least) = ([_mm256_setzero_ps(); 4], Least::new());
    for (nth, result) in sums.iter_mut().enumerate() {
        let product = _mm256_xor_si256(_mm256_xor_si256(quarter(a, nth), quarter(b, nth)), splat(ONE));
        let sum = _mm256_add_ps(cast(product), cast(quarter(c, nth)));
        least.include(magnitudes(sum));
        // Adding zero makes every zero positive.
        *result = if WORMHOLE { _mm256_add_ps(sum, _mm256_setzero_ps()) } else { sum };
    }
    checked(sums, least.reaches(LEAST_SUM))
}

#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn multiply<const WORMHOLE: bool>(a: &Vector, b: &Vector, c: &Vector) -> Option<Quarters> {
    let (mut products, mut least) = ([_mm256_setzero_ps(); 4], Least::new());
    for (nth, result) in products.iter_mut().enumerate() {
        let (a, b) = (cast(quarter(a, nth)), cast(quarter(b, nth)));
        let product = _mm256_mul_ps(a, b);
        // This is zero only for a factor of zero, and not for a product that has vanished.
        let smaller = _mm256_min_epu32(magnitudes(a), magnitudes(b));
        least.include(_mm256_min_epu32(smaller, _mm256_or_si256(magnitudes(product), splat(1))));
        let zero = _mm256_and_si256(quarter(c, nth), splat(if WORMHOLE { 0 } else { SIGN }));
        *result = _mm256_add_ps(product, cast(zero));
    }
    // From 2^-124 on, a product's exponents add up to a normal one.
    checked(products, least.reaches(3 * HIDDEN_BIT))
}

#[inline]
#[target_feature(enable = "avx2")]
fn exponents(floats: __m256i) -> __m256i {
    _mm256_and_si256(floats, splat(EXPONENT))
}

/// Twice `a * b`, rounded to odd, which is what a sticky bit does. The product must be below 2^30.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn sticky_product(a: __m256, b: __m256) -> __m256i {
    let near = _mm256_cvtps_epi32(_mm256_mul_ps(a, b));
    let rest = _mm256_fmsub_ps(a, b, _mm256_cvtepi32_ps(near));
    let odd = _mm256_cvtps_epi32(_mm256_add_ps(_mm256_floor_ps(rest), _mm256_ceil_ps(rest)));
    _mm256_add_epi32(_mm256_add_epi32(near, near), odd)
}

/// Twice `c`, rounded to odd, or zero if nothing but the sticky bit would be left. The hardware drops such a product
/// too, but that one bit cannot change the rounding of `c`.
#[inline]
#[target_feature(enable = "avx2")]
fn sticky_addend(c: __m256) -> __m256i {
    let doubled = _mm256_cvtps_epi32(_mm256_add_ps(_mm256_floor_ps(c), _mm256_ceil_ps(c)));
    _mm256_sign_epi32(doubled, _mm256_subs_epu16(exponents(cast(c)), splat(125 << 23)))
}

#[inline]
#[target_feature(enable = "avx2,fma")]
pub(super) fn general<const WORMHOLE: bool>(a: &Vector, b: &Vector, c: &Vector) -> Option<Quarters> {
    let (mut results, mut least, mut greatest) = ([_mm256_setzero_ps(); 4], Least::new(), splat(0));
    for (nth, result) in results.iter_mut().enumerate() {
        let (a, b, c) = (quarter(a, nth), quarter(b, nth), quarter(c, nth));
        let (a_exponent, b_exponent, c_exponent) = (exponents(a), exponents(b), exponents(c));
        let smaller = _mm256_min_epi32(a_exponent, b_exponent);
        least.include(smaller);
        least.include(c_exponent);
        greatest = _mm256_max_epi32(_mm256_max_epi32(greatest, c_exponent), _mm256_max_epi32(a_exponent, b_exponent));

        let product_exponent = _mm256_sub_epi32(_mm256_add_epi32(a_exponent, b_exponent), splat(ONE));
        let larger = _mm256_max_epi32(_mm256_sign_epi32(product_exponent, smaller), c_exponent);
        let common = _mm256_max_epi32(larger, splat((2 * LEAST_EXPONENT - 127) << 23));
        // This makes the adder's last place a half.
        let scale = cast(_mm256_sub_epi32(splat((2 * 127 + FRACTION_BITS as u32 - 1) << 23), common));
        let product = sticky_product(_mm256_mul_ps(cast(_mm256_sign_epi32(a, smaller)), scale), cast(b));
        let sum = _mm256_add_epi32(product, sticky_addend(_mm256_mul_ps(cast(c), scale)));

        let rounded = _mm256_cvtepi32_ps(if WORMHOLE { without_second_bit(sum) } else { sum });
        let last_place = cast(_mm256_sub_epi32(common, splat((FRACTION_BITS as u32) << 23)));
        let zero =
            _mm256_and_si256(_mm256_and_si256(_mm256_xor_si256(a, b), c), splat(if WORMHOLE { 0 } else { SIGN }));
        *result = _mm256_or_ps(_mm256_mul_ps(rounded, last_place), cast(zero));
    }
    let small_enough = _mm256_cmpgt_epi32(splat((GREATEST_EXPONENT + 1) << 23), greatest);
    let good = _mm256_and_si256(small_enough, least.reaches(LEAST_EXPONENT << 23));
    (_mm256_movemask_ps(cast(good)) == 0xFF).then_some(results)
}
