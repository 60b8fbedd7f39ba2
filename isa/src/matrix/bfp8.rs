//! BFP8 straight into the rows of Src, which is most of an unpacker's work in a matmul of that format.
//! `UnpackConversion::Bfp8` is its specification.

use super::{COLUMNS, SrcRow};
use crate::Simd;

/// Converts each row of `datums` with its exponent, if the host has the instructions. Tells whether it has.
#[inline]
pub fn rows_from_bfp8(simd: Simd, datums: &[[u8; COLUMNS]], exponents: &[u8], rows: &mut [SrcRow]) -> bool {
    #[cfg(target_arch = "x86_64")]
    if simd.avx2() {
        // SAFETY: the host has AVX2.
        unsafe { with_avx2(datums, exponents, rows) };
        return true;
    }
    let _ = (simd, datums, exponents, rows);
    false
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn with_avx2(datums: &[[u8; COLUMNS]], exponents: &[u8], rows: &mut [SrcRow]) {
    use bytemuck::cast;
    use std::arch::x86_64::*;
    // How far a magnitude's leading one is below bit 6, by its high three bits or, if those are clear, its low four.
    let by_high = _mm_setr_epi8(7, 2, 1, 1, 0, 0, 0, 0, 7, 2, 1, 1, 0, 0, 0, 0);
    let by_low = _mm_setr_epi8(7, 6, 5, 5, 4, 4, 4, 4, 3, 3, 3, 3, 3, 3, 3, 3);
    let multipliers = _mm_setr_epi8(2, 4, 8, 16, 32, 64, -128, 0, 0, 0, 0, 0, 0, 0, 0, 0);
    for index in 0..rows.len().min(datums.len()).min(exponents.len()) {
        let (bytes, nibble) = (cast(datums[index]), _mm_set1_epi8(15));
        let shifts = _mm_min_epu8(
            _mm_shuffle_epi8(by_high, _mm_and_si128(_mm_srli_epi16::<4>(bytes), nibble)),
            _mm_shuffle_epi8(by_low, _mm_and_si128(bytes, nibble)),
        );
        let raised = _mm256_slli_epi16::<8>(_mm256_cvtepu8_epi16(bytes));
        let normalised = _mm256_mullo_epi16(raised, _mm256_cvtepu8_epi16(_mm_shuffle_epi8(multipliers, shifts)));
        let sign = _mm256_set1_epi16(i16::MIN);
        let fractions = _mm256_or_si256(_mm256_and_si256(sign, raised), _mm256_andnot_si256(sign, normalised));
        // The negative zero stands for minus infinity.
        let of_zero = _mm_cmpgt_epi8(_mm_setzero_si128(), bytes);
        let scaled = _mm_sub_epi8(_mm_set1_epi8(exponents[index] as i8), shifts);
        let exponents = _mm_blendv_epi8(scaled, of_zero, _mm_cmpeq_epi8(shifts, _mm_set1_epi8(7)));
        rows[index] = SrcRow { fractions: cast(fractions), exponents: cast(exponents) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::UnpackConversion;

    #[test]
    fn every_datum_with_every_exponent_converts_as_the_scalar_form_does() {
        let datums: [u8; 256] = std::array::from_fn(|datum| datum as u8);
        for exponent in 0..=u8::MAX {
            let (datums, mut rows) = (datums.as_chunks().0, [SrcRow::ZERO; 16]);
            let converted = rows_from_bfp8(Simd::Auto, datums, &[exponent; 16], &mut rows);
            let scalar = |row: &[u8; COLUMNS]| row.map(|it| UnpackConversion::Bfp8.datum(it.into(), exponent) as u16);
            let expected = datums.iter().map(|row| SrcRow::from_bf16(&scalar(row)));
            assert_eq!((converted, expected.eq(rows)), (Simd::Auto.avx2(), converted), "exponent {exponent}");
        }
    }
}
