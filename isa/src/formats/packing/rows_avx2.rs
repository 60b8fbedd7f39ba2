//! The commonest conversions, with a row's high halves in one register. Each returns the largest exponent.

use crate::matrix::Row16;
use bytemuck::cast;
use std::arch::x86_64::*;

type Row = __m256i;

/// The bits of BF16's infinity.
const INFINITY: i16 = 0x7F80;

#[inline]
#[target_feature(enable = "avx2")]
fn splat(value: i16) -> Row {
    _mm256_set1_epi16(value)
}

/// From Dst's layout to the usual one, without the sign.
#[inline]
#[target_feature(enable = "avx2")]
fn magnitudes(stored: Row) -> Row {
    let exponents = _mm256_and_si256(_mm256_slli_epi16::<7>(stored), splat(INFINITY));
    _mm256_or_si256(exponents, _mm256_and_si256(_mm256_srli_epi16::<8>(stored), splat(0x7F)))
}

#[inline]
#[target_feature(enable = "avx2")]
fn with_signs(magnitudes: Row, stored: Row) -> Row {
    _mm256_or_si256(magnitudes, _mm256_and_si256(stored, splat(i16::MIN)))
}

#[inline]
#[target_feature(enable = "avx2")]
fn largest_exponent(magnitudes: Row) -> u8 {
    let eight = _mm_max_epu16(_mm256_castsi256_si128(magnitudes), _mm256_extracti128_si256::<1>(magnitudes));
    // The host has only a horizontal minimum.
    (!_mm_cvtsi128_si32(_mm_minpos_epu16(_mm_xor_si128(eight, _mm_set1_epi16(-1)))) >> 7) as u8
}

/// Makes NaNs infinite, and makes zero of what has no exponent or what `relu` removes.
#[inline]
#[target_feature(enable = "avx2")]
fn clamped(rounded: Row, stored: Row, relu: bool) -> Row {
    let magnitudes = _mm256_min_epu16(rounded, splat(INFINITY));
    let negative_if_removed = _mm256_or_si256(magnitudes, _mm256_and_si256(stored, splat(i16::from(relu) << 15)));
    _mm256_and_si256(magnitudes, _mm256_cmpgt_epi16(negative_if_removed, splat(0x7F)))
}

#[target_feature(enable = "avx2")]
pub(super) fn copy_fp32(high: &[Row16], low: &[Row16], data: &mut [u8]) -> u8 {
    let mut largest = splat(0);
    for ((&high, &low), packed) in high.iter().zip(low).zip(data.as_chunks_mut::<64>().0) {
        // Unpacking takes four columns from each half of a register.
        let (high, low) = (_mm256_permute4x64_epi64::<0xD8>(cast(high)), _mm256_permute4x64_epi64::<0xD8>(cast(low)));
        largest = _mm256_max_epu16(largest, magnitudes(high));
        let high = with_signs(magnitudes(high), high);
        *packed = cast([_mm256_unpacklo_epi16(low, high), _mm256_unpackhi_epi16(low, high)]);
    }
    largest_exponent(largest)
}

#[target_feature(enable = "avx2")]
pub(super) fn to_bf16(high: &[Row16], low: &[Row16], relu: bool, data: &mut [u8]) -> u8 {
    let mut largest = splat(0);
    for ((&high, &low), packed) in high.iter().zip(low).zip(data.as_chunks_mut::<32>().0) {
        let rounded = _mm256_add_epi16(magnitudes(cast(high)), _mm256_srli_epi16::<15>(cast(low)));
        let magnitudes = clamped(rounded, cast(high), relu);
        largest = _mm256_max_epu16(largest, magnitudes);
        *packed = cast(_mm256_sign_epi16(with_signs(magnitudes, cast(high)), magnitudes));
    }
    largest_exponent(largest)
}

/// Rounding to six bits never looks at the low halves.
#[target_feature(enable = "avx2")]
pub(super) fn to_bfp8(high: &[Row16], relu: bool, data: &mut [u8], exponents: &mut [u8]) -> u8 {
    // For each distance below the shared exponent, 2^(7 - distance), or zero from eight on. A rounding multiply-high by it
    // aligns a significand, whose last bit is clear, so that it cannot round up to 128.
    let powers = cast([0x0102_0408_1020_4080_u128; 2]);
    let mut largest = 0;
    for ((&high, packed), shared) in high.iter().zip(data.as_chunks_mut::<16>().0).zip(exponents) {
        let rounded = _mm256_and_si256(_mm256_add_epi16(magnitudes(cast(high)), splat(1)), splat(!1));
        let magnitudes = clamped(rounded, cast(high), relu);
        *shared = largest_exponent(magnitudes);
        largest = largest.max(*shared);
        let distances = _mm256_sub_epi16(splat((*shared).into()), _mm256_srli_epi16::<7>(magnitudes));
        let indices = _mm256_or_si256(_mm256_min_epu16(distances, splat(8)), splat(i16::MIN));
        let significands =
            _mm256_slli_epi16::<7>(_mm256_or_si256(_mm256_and_si256(magnitudes, splat(0x7F)), splat(0x80)));
        let aligned =
            _mm256_mulhrs_epi16(_mm256_sign_epi16(significands, magnitudes), _mm256_shuffle_epi8(powers, indices));
        let signs = _mm256_and_si256(_mm256_srli_epi16::<8>(cast(high)), splat(0x80));
        let datums = _mm256_sign_epi16(_mm256_or_si256(aligned, signs), aligned);
        *packed = cast(_mm_packus_epi16(_mm256_castsi256_si128(datums), _mm256_extracti128_si256::<1>(datums)));
    }
    largest
}
