//! L1's adders on sums that the host's addition gets right unaided: zeros, and finite sums so large that a denormal
//! term cannot change them.

use crate::fp32::{EXPONENT, SIGN};
use bytemuck::cast;
use std::arch::x86_64::*;

/// The least such magnitude, 2^-95.
const LEAST: u32 = 32 << 23;

/// Replaces each vector of `l1` with its sum, up to the first that has none. Returns the bytes done.
#[inline(always)]
fn add_vectors(l1: &mut [u8], terms: &[u8], add: impl Fn(__m256i, __m256i) -> Option<__m256i>) -> usize {
    let mut done = 0;
    for (stored, term) in l1.as_chunks_mut::<32>().0.iter_mut().zip(terms.as_chunks::<32>().0) {
        let Some(sum) = add(cast(*stored), cast(*term)) else { break };
        *stored = cast(sum);
        done += 32;
    }
    done
}

#[inline]
#[target_feature(enable = "avx2")]
fn splat(bits: u32) -> __m256i {
    _mm256_set1_epi32(bits as i32)
}

#[inline]
#[target_feature(enable = "avx2")]
fn sum(a: __m256i, b: __m256i) -> __m256i {
    cast(_mm256_add_ps(cast(a), cast(b)))
}

/// The magnitudes of the sums that are not ordinary, and zero for the others.
#[inline]
#[target_feature(enable = "avx2")]
fn unusual(sums: __m256i) -> __m256i {
    // Those that are not finite become negative.
    let magnitudes = _mm256_and_si256(sums, splat(!SIGN));
    let lifted = _mm256_add_epi32(magnitudes, splat(SIGN - EXPONENT));
    _mm256_and_si256(_mm256_cmpgt_epi32(splat(LEAST + (SIGN - EXPONENT)), lifted), magnitudes)
}

/// Adds the first FP32 datums, as far as their sums are ordinary, and returns their size in bytes.
#[target_feature(enable = "avx2")]
pub(super) fn add_ordinary_fp32(l1: &mut [u8], terms: &[u8]) -> usize {
    add_vectors(l1, terms, |stored, term| {
        let sums = sum(stored, term);
        (_mm256_testz_si256(unusual(sums), unusual(sums)) != 0).then_some(sums)
    })
}

/// Likewise for BF16.
#[target_feature(enable = "avx2")]
pub(super) fn add_ordinary_bf16(l1: &mut [u8], terms: &[u8]) -> usize {
    add_vectors(l1, terms, |stored, term| {
        let even = sum(_mm256_slli_epi32::<16>(stored), _mm256_slli_epi32::<16>(term));
        let odd = sum(_mm256_and_si256(stored, splat(!0xFFFF)), _mm256_and_si256(term, splat(!0xFFFF)));
        let high = _mm256_blend_epi16::<0xAA>(_mm256_srli_epi32::<16>(even), odd);
        let low = _mm256_blend_epi16::<0xAA>(even, _mm256_slli_epi32::<16>(odd));
        // A sum rounds up if the dropped bits are above a half, or for an odd sum above one less.
        let odd_bound = _mm256_srai_epi16::<15>(_mm256_slli_epi16::<15>(high));
        let rounds_up = _mm256_cmpgt_epi16(_mm256_xor_si256(low, _mm256_set1_epi16(i16::MIN)), odd_bound);
        let rounded = _mm256_sub_epi16(high, rounds_up);
        // `unusual`, on the high halves. The least sum besides zero shows in them.
        let (magnitudes, lift) = (_mm256_and_si256(high, _mm256_set1_epi16(i16::MAX)), (SIGN - EXPONENT) >> 16);
        let lifted = _mm256_add_epi16(magnitudes, _mm256_set1_epi16(lift as i16));
        let outside = _mm256_cmpgt_epi16(_mm256_set1_epi16(((LEAST >> 16) + lift) as i16), lifted);
        (_mm256_testz_si256(outside, magnitudes) != 0).then_some(rounded)
    })
}
