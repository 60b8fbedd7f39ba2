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
    let table = |bytes: [u8; 16]| cast([bytes; 2]);
    let by_high = table([7, 2, 1, 1, 0, 0, 0, 0, 7, 2, 1, 1, 0, 0, 0, 0]);
    let by_low = table([7, 6, 5, 5, 4, 4, 4, 4, 3, 3, 3, 3, 3, 3, 3, 3]);
    let multipliers = table([2, 4, 8, 16, 32, 64, 128, 0, 0, 0, 0, 0, 0, 0, 0, 0]);
    let two_rows = |datums: [[u8; COLUMNS]; 2], shared: [u8; 2]| {
        let (bytes, nibble, zero) = (cast(datums), _mm256_set1_epi8(15), _mm256_setzero_si256());
        let shifts = _mm256_min_epu8(
            _mm256_shuffle_epi8(by_high, _mm256_and_si256(_mm256_srli_epi16::<4>(bytes), nibble)),
            _mm256_shuffle_epi8(by_low, _mm256_and_si256(bytes, nibble)),
        );
        // Each 16-bit multiply normalises an even or an odd column, in its high byte.
        let multipliers = _mm256_shuffle_epi8(multipliers, shifts);
        let even = _mm256_mullo_epi16(bytes, multipliers);
        let odd =
            _mm256_mullo_epi16(_mm256_and_si256(bytes, _mm256_set1_epi16(!0xFF)), _mm256_srli_epi16::<8>(multipliers));
        let normalised = _mm256_or_si256(
            _mm256_and_si256(even, _mm256_set1_epi16(0x7F)),
            _mm256_and_si256(odd, _mm256_set1_epi16(0x7F00)),
        );
        let signed = _mm256_or_si256(normalised, _mm256_and_si256(bytes, _mm256_set1_epi8(i8::MIN)));
        let signed = _mm256_permute4x64_epi64::<0xD8>(signed);
        // The negative zero stands for minus infinity.
        let of_zero = _mm256_cmpgt_epi8(zero, bytes);
        let shared = _mm256_shuffle_epi8(_mm256_set1_epi16(i16::from_le_bytes(shared)), cast([[0_u8; 16], [1; 16]]));
        let is_zero = _mm256_cmpeq_epi8(shifts, _mm256_set1_epi8(7));
        let [first, second] = cast(_mm256_blendv_epi8(_mm256_sub_epi8(shared, shifts), of_zero, is_zero));
        [
            SrcRow { fractions: cast(_mm256_unpacklo_epi8(zero, signed)), exponents: first },
            SrcRow { fractions: cast(_mm256_unpackhi_epi8(zero, signed)), exponents: second },
        ]
    };
    let count = rows.len().min(datums.len()).min(exponents.len());
    let (pairs, rest) = rows[..count].as_chunks_mut();
    for ((pair, &datums), &shared) in pairs.iter_mut().zip(datums.as_chunks().0).zip(exponents.as_chunks().0) {
        *pair = two_rows(datums, shared);
    }
    if let [last] = rest {
        *last = two_rows([datums[count - 1]; 2], [exponents[count - 1]; 2])[0];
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
            // Each row has its own exponent, and an odd count leaves a row without a partner.
            let (datums, exponents) = (datums.as_chunks().0, [exponent, !exponent].repeat(8));
            for count in [15, 16] {
                let mut rows = vec![SrcRow::ZERO; count];
                let converted = rows_from_bfp8(Simd::Auto, datums, &exponents, &mut rows);
                let expected = datums.iter().zip(&exponents).take(count).map(|(row, &exponent)| {
                    SrcRow::from_bf16(&row.map(|it| UnpackConversion::Bfp8.datum(it.into(), exponent) as u16))
                });
                assert_eq!((converted, expected.eq(rows)), (Simd::Auto.avx2(), converted), "exponent {exponent}");
            }
        }
    }
}
