//! Floating-point arithmetic on any operands, in integers, with a whole row in each register.
//!
//! AVX2 cannot shift 16-bit elements by separate amounts. A rounding multiply-high by a power of two does it, and a
//! byte shuffle looks the power up.

use super::{Row, fill, fill_from, room, splat};
use crate::matrix::float::{LANE_EXPONENT_LIMIT, LANE_TERMS, MISNORMALISED_MINUS_ONE};
use crate::matrix::{Accumulator, Arithmetic, COLUMNS, Elementwise, LOW_HALVES, Precision, SrcRow, Truncation};
use bytemuck::cast;
use std::arch::x86_64::*;

/// Added to the exponent of each non-zero factor, so that a product with a zero is far below every other.
const NON_ZERO: i16 = 1024;

/// A row of factors. The multiply-high of two significands is four times their product, less one if it is negative,
/// which makes a later rounding with ties upwards send ties away from zero.
#[derive(Clone, Copy)]
struct Factors {
    significands: Row,
    exponents: Row,
}

/// A lane's sums, negated for [`align`], and their exponents.
#[derive(Clone, Copy)]
struct Lane {
    negated: Row,
    exponents: Row,
}

#[inline]
#[target_feature(enable = "avx2")]
fn planes(row: &SrcRow, kept: Truncation) -> (Row, Row) {
    let exponents = _mm256_and_si256(_mm256_cvtepu8_epi16(cast(row.exponents)), splat(kept.exponents.into()));
    (_mm256_and_si256(cast(row.fractions), splat(kept.fractions as i16)), exponents)
}

/// Negates the values whose `signs` have the top bit set.
#[inline]
#[target_feature(enable = "avx2")]
fn with_signs(values: Row, signs: Row) -> Row {
    _mm256_sign_epi16(values, _mm256_or_si256(signs, splat(1)))
}

/// The low or the high bytes of the first sixteen powers of two, as a table for a shuffle.
const fn powers(high: bool) -> Row {
    let bytes: u128 = 0x8040_2010_0804_0201 << if high { 64 } else { 0 };
    // SAFETY: both types are 32 plain bytes.
    unsafe { std::mem::transmute([bytes; 2]) }
}

/// `-negated / 2^(common - exponents)` to the nearest integer, with ties upwards. The multiplier is negative too,
/// since only then can it reach 2^15, for no shift at all.
#[inline]
#[target_feature(enable = "avx2")]
fn align(negated: Row, exponents: Row, common: Row) -> Row {
    let kept = _mm256_subs_epu16(_mm256_add_epi16(exponents, splat(16)), common);
    let indices = _mm256_sub_epi8(_mm256_mullo_epi16(kept, splat(0x0101)), splat(0x0901));
    let power = _mm256_shuffle_epi8(const { powers(false) }, indices);
    _mm256_mulhrs_epi16(negated, _mm256_sub_epi16(splat(0), power))
}

/// The bits of a row of SrcA or SrcB that the fidelity phase selects, from bit 14 down.
#[inline]
#[target_feature(enable = "avx2")]
fn factors<const SRC_B: bool>(unit: Arithmetic, row: &SrcRow) -> Factors {
    let (fractions, exponents) = planes(row, unit.truncations[usize::from(SRC_B)]);
    let (low_part, low_shift, low_bits, high_bits) =
        if SRC_B { (unit.low_part_of_b(), 7, 0x7800, 0x3F00) } else { (unit.low_part_of_a(), 5, 0x7C00, 0x3C00) };
    let (shift, bits, implicit) = if low_part { (low_shift, low_bits, 0) } else { (0, high_bits, 0x4000) };
    let shifted = _mm256_sllv_epi32(_mm256_srli_epi16::<1>(fractions), _mm256_set1_epi32(shift));
    let magnitudes = _mm256_and_si256(shifted, splat(bits));
    // A last bit in SrcB's factor adds less than one to the multiply-high, which only a negative product shows.
    let significands = with_signs(_mm256_or_si256(magnitudes, splat(implicit | i16::from(SRC_B))), fractions);
    let raised = _mm256_add_epi16(exponents, splat(NON_ZERO));
    let present = _mm256_or_si256(exponents, splat((SRC_B && unit.keep_src_b_denormals).into()));
    Factors { significands, exponents: _mm256_sign_epi16(raised, present) }
}

/// Rebiases a lane's exponents, and drops the sums that underflow.
#[inline]
#[target_feature(enable = "avx2")]
fn lane(negated: Row, largest: Row, rebias: i32) -> Lane {
    let exponents = _mm256_add_epi16(largest, splat(rebias as i16));
    let below_limit = _mm256_cmpgt_epi16(splat(LANE_EXPONENT_LIMIT as i16), exponents);
    let in_range = _mm256_and_si256(_mm256_cmpgt_epi16(exponents, splat(0)), below_limit);
    Lane { negated: _mm256_and_si256(negated, in_range), exponents: _mm256_and_si256(exponents, in_range) }
}

/// A row of SrcB's factors with each one doubled into a word, which a plain load can broadcast.
#[repr(align(32))]
struct Scalars {
    significands: [i32; COLUMNS],
    exponents: [i32; COLUMNS],
}

impl Scalars {
    #[inline]
    #[target_feature(enable = "avx2")]
    fn new(row: Factors) -> Self {
        let doubled = |row| cast([_mm256_unpacklo_epi16(row, row), _mm256_unpackhi_epi16(row, row)]);
        Self { significands: doubled(row.significands), exponents: doubled(row.exponents) }
    }

    /// Where unpacking leaves a column.
    #[inline]
    const fn place(column: usize) -> usize {
        (column & 3) | (column & 4) << 1 | (column & 8) >> 1
    }
}

/// The lane that sums the first or the second eight products.
#[inline]
#[target_feature(enable = "avx2")]
fn sum_of_products<const HALF: usize>(a: &[Factors; COLUMNS], b: &Scalars, rebias: i32) -> Lane {
    let a: &[_; LANE_TERMS] = &a.as_chunks().0[HALF];
    let place = |k| Scalars::place(LANE_TERMS * HALF + k);
    let mut exponents = room::<_, LANE_TERMS>();
    let exponents =
        fill(&mut exponents, |k| _mm256_add_epi16(a[k].exponents, _mm256_set1_epi32(b.exponents[place(k)])));
    let mut largest = splat(2 * NON_ZERO);
    for sum in exponents {
        largest = _mm256_max_epi16(largest, *sum);
    }
    // Products carry two extra bits, so the largest is multiplied by 2^13. A negative index looks up zero.
    let base = _mm256_sub_epi16(largest, splat(13));
    let mut negated = splat(0);
    for pair in 0..LANE_TERMS / 2 {
        let (even, odd) = (exponents[2 * pair], exponents[2 * pair + 1]);
        let indices = _mm256_packs_epi16(_mm256_sub_epi16(even, base), _mm256_sub_epi16(odd, base));
        let low = _mm256_shuffle_epi8(const { powers(false) }, indices);
        let high = _mm256_shuffle_epi8(const { powers(true) }, indices);
        let first = 2 * pair;
        for (k, power) in [(first, _mm256_unpacklo_epi8(low, high)), (first + 1, _mm256_unpackhi_epi8(low, high))] {
            let product = _mm256_mulhi_epi16(a[k].significands, _mm256_set1_epi32(b.significands[place(k)]));
            negated = _mm256_sub_epi16(negated, _mm256_mulhrs_epi16(product, power));
        }
    }
    lane(negated, largest, rebias - 2 * i32::from(NON_ZERO))
}

/// The lane that holds one product.
#[inline]
#[target_feature(enable = "avx2")]
fn product(unit: Arithmetic, a: &SrcRow, b: &SrcRow) -> Lane {
    let (a, b) = (factors::<false>(unit, a), factors::<true>(unit, b));
    let exponents = _mm256_subs_epu16(_mm256_add_epi16(a.exponents, b.exponents), splat(2 * NON_ZERO));
    let negated = _mm256_mulhrs_epi16(_mm256_mulhi_epi16(a.significands, b.significands), splat(-1 << 13));
    lane(_mm256_sign_epi16(negated, exponents), exponents, unit.rebias())
}

/// The signed significands of a row, aligned with ties away from zero; zero where `present` is.
#[inline]
#[target_feature(enable = "avx2")]
fn align_operand(fractions: Row, exponents: Row, present: Row, common: Row) -> Row {
    let magnitudes = _mm256_srli_epi16::<5>(_mm256_or_si256(fractions, splat(i16::MIN)));
    let negated = _mm256_sub_epi16(splat(0), _mm256_sign_epi16(magnitudes, present));
    with_signs(align(negated, exponents, common), fractions)
}

/// The lane that holds `a + b`, after `b`'s signs are flipped by `flip`.
#[inline]
#[target_feature(enable = "avx2")]
fn sum(unit: Arithmetic, a: &SrcRow, b: &SrcRow, flip: Row) -> Lane {
    let ((a_fractions, a_exponents), (b_fractions, b_exponents)) =
        (planes(a, unit.truncations[0]), planes(b, unit.truncations[1]));
    let b_fractions = _mm256_xor_si256(b_fractions, flip);
    let denormals = if unit.keep_src_b_denormals { _mm256_srli_epi16::<1>(b_fractions) } else { splat(0) };
    let b_present = _mm256_or_si256(b_exponents, denormals);
    let largest = _mm256_max_epi16(a_exponents, b_exponents);
    let negated = _mm256_sub_epi16(splat(0), align_operand(a_fractions, a_exponents, a_exponents, largest));
    let negated = _mm256_sub_epi16(negated, align_operand(b_fractions, b_exponents, b_present, largest));
    let times_one = _mm256_add_epi16(largest, splat(unit.precision.exponent_of_one() as i16));
    lane(negated, _mm256_sign_epi16(times_one, _mm256_or_si256(a_exponents, b_present)), unit.rebias())
}

#[inline]
#[target_feature(enable = "avx2")]
fn common_exponents(lanes: &[Lane], mut common: Row) -> Row {
    for lane in lanes {
        common = _mm256_max_epi16(common, lane.exponents);
    }
    common
}

/// The bits of the host's `f32` for each integer, which is how a sum is normalised.
#[inline]
#[target_feature(enable = "avx2")]
fn normalised(integers: Row) -> Row {
    _mm256_castps_si256(_mm256_cvtepi32_ps(integers))
}

/// Dst's BF16 from unsigned BF16 in the usual layout, after `scale` is added to the exponent; and which datums
/// neither underflowed nor overflowed.
#[inline]
#[target_feature(enable = "avx2")]
fn encode_bf16(magnitudes: Row, scale: Row, signs: Row) -> (Row, Row) {
    let exponents = _mm256_sign_epi16(_mm256_add_epi16(_mm256_srli_epi16::<7>(magnitudes), scale), magnitudes);
    let (non_zero, finite) = (_mm256_cmpgt_epi16(exponents, splat(0)), _mm256_cmpgt_epi16(splat(255), exponents));
    let mantissas = _mm256_and_si256(_mm256_slli_epi16::<8>(magnitudes), _mm256_and_si256(finite, splat(0x7F00)));
    let unsigned = _mm256_or_si256(mantissas, _mm256_min_epi16(exponents, splat(255)));
    let datums = _mm256_or_si256(unsigned, _mm256_and_si256(signs, splat(i16::MIN)));
    (_mm256_and_si256(datums, non_zero), _mm256_and_si256(non_zero, finite))
}

/// Adds lanes to a row of BF16 or FP16.
#[inline]
#[target_feature(enable = "avx2")]
fn accumulate_narrow<const FP16: bool, const LANES: usize>(lanes: &[Lane; LANES], old: Row) -> Row {
    let exponent_bits = splat(if FP16 { 0x1F } else { 0xFF });
    let (fractions, exponents) = (_mm256_andnot_si256(exponent_bits, old), _mm256_and_si256(old, exponent_bits));
    let common = common_exponents(lanes, exponents);
    // The sum needs seventeen bits: the wrapping sum has its magnitude, and the saturating one its sign.
    let (mut sum, mut signs) = (splat(0), splat(0));
    for lane in lanes {
        let term = align(lane.negated, lane.exponents, common);
        (sum, signs) = (_mm256_add_epi16(sum, term), _mm256_adds_epi16(signs, term));
    }
    let term = align_operand(fractions, exponents, exponents, common);
    (sum, signs) = (_mm256_add_epi16(sum, term), _mm256_adds_epi16(signs, term));
    encode_narrow::<FP16>(_mm256_sign_epi16(sum, signs), signs, common)
}

/// Rounds sums with ten fractional bits to BF16 or FP16.
#[inline]
#[target_feature(enable = "avx2")]
fn encode_narrow<const FP16: bool>(magnitudes: Row, signs: Row, common: Row) -> Row {
    // The host's bias is cut to one, so that FP16 fits as well, and zero saturates to zero.
    let round = |integers| {
        let half = if FP16 { 1 << 12 } else { 1 << 15 };
        let bits = _mm256_add_epi32(normalised(integers), _mm256_set1_epi32(half - (126 << 23)));
        if FP16 { _mm256_srai_epi32::<13>(bits) } else { _mm256_srai_epi32::<16>(bits) }
    };
    let (low, high) = (_mm256_unpacklo_epi16(magnitudes, splat(0)), _mm256_unpackhi_epi16(magnitudes, splat(0)));
    let rounded = _mm256_packus_epi32(round(low), round(high));
    let scale = _mm256_sub_epi16(common, splat(1 + 10));
    if !FP16 {
        return encode_bf16(rounded, scale, signs).0;
    }
    let exponents = _mm256_sign_epi16(_mm256_add_epi16(_mm256_srli_epi16::<10>(rounded), scale), rounded);
    let unsigned = _mm256_or_si256(_mm256_slli_epi16::<5>(rounded), exponents);
    let saturated = _mm256_or_si256(unsigned, _mm256_cmpgt_epi16(exponents, splat(31)));
    let datums =
        _mm256_or_si256(_mm256_and_si256(saturated, splat(i16::MAX)), _mm256_and_si256(signs, splat(i16::MIN)));
    _mm256_and_si256(datums, _mm256_cmpgt_epi16(exponents, splat(0)))
}

/// Joins halves into 32-bit elements, for the `UPPER` or the lower four columns of each eight.
#[inline]
#[target_feature(enable = "avx2")]
fn join<const UPPER: bool>(high: Row, low: Row) -> Row {
    if UPPER { _mm256_unpackhi_epi16(low, high) } else { _mm256_unpacklo_epi16(low, high) }
}

/// For half of a row of FP32: the sums, and the host's `f32` for twice their magnitudes, with ties away from zero.
#[inline]
#[target_feature(enable = "avx2")]
fn wide_sums<const UPPER: bool, const LANES: usize>(
    lanes: &[Lane; LANES],
    common: Row,
    [leading, low, exponents, signs]: [Row; 4],
    misnormalises_minus_one: bool,
) -> (Row, Row) {
    let align = |doubled, exponents| {
        let shifted = _mm256_srav_epi32(doubled, join::<UPPER>(splat(0), _mm256_sub_epi16(common, exponents)));
        _mm256_srai_epi32::<1>(_mm256_add_epi32(shifted, _mm256_set1_epi32(1)))
    };
    let old = align(_mm256_slli_epi32::<1>(join::<UPPER>(leading, low)), exponents);
    let mut sums = _mm256_sign_epi32(old, join::<UPPER>(signs, exponents));
    for lane in lanes {
        let values = join::<UPPER>(_mm256_sub_epi16(splat(0), lane.negated), splat(0));
        sums = _mm256_add_epi32(sums, align(_mm256_srai_epi32::<2>(values), lane.exponents));
    }
    if misnormalises_minus_one {
        let minus_one = _mm256_cmpeq_epi32(sums, splat(-1));
        sums = _mm256_xor_si256(sums, _mm256_and_si256(minus_one, _mm256_set1_epi32(!MISNORMALISED_MINUS_ONE)));
    }
    // The host sends ties to even, so a magnitude that it will round gets a last bit, which leaves no ties.
    let magnitudes = _mm256_abs_epi32(sums);
    let inexact = _mm256_cmpgt_epi32(magnitudes, _mm256_set1_epi32((1 << 24) - 1));
    (sums, normalised(_mm256_sub_epi32(_mm256_add_epi32(magnitudes, magnitudes), inexact)))
}

/// Adds lanes to the high and low halves of a row of FP32.
#[inline]
#[target_feature(enable = "avx2")]
fn accumulate_wide<const LANES: usize>(unit: Arithmetic, lanes: &[Lane; LANES], high: Row, low: Row) -> (Row, Row) {
    let exponents = _mm256_and_si256(high, splat(0xFF));
    let common = common_exponents(lanes, exponents);
    // The joined sign and exponent are zero exactly where the old datum is.
    let leading = _mm256_or_si256(_mm256_srli_epi16::<8>(high), splat(0x80));
    let signs = _mm256_andnot_si256(_mm256_cmpeq_epi16(exponents, splat(0)), high);
    let old = [leading, low, exponents, signs];
    let lower = wide_sums::<false, LANES>(lanes, common, old, unit.misnormalises_minus_one);
    let upper = wide_sums::<true, LANES>(lanes, common, old, unit.misnormalises_minus_one);
    let scale = _mm256_sub_epi16(common, splat(127 + 23 + 1));
    split_wide(lower.1, upper.1, scale, _mm256_packs_epi32(lower.0, upper.0))
}

/// Dst's high and low halves from unsigned floats, after `scale` is added to the exponent.
#[inline]
#[target_feature(enable = "avx2")]
fn split_wide(lower: Row, upper: Row, scale: Row, signs: Row) -> (Row, Row) {
    let high = _mm256_packus_epi32(_mm256_srli_epi32::<16>(lower), _mm256_srli_epi32::<16>(upper));
    let low_half = |bits| _mm256_and_si256(bits, _mm256_set1_epi32(0xFFFF));
    let (high, ordinary) = encode_bf16(high, scale, signs);
    (high, _mm256_and_si256(_mm256_packus_epi32(low_half(lower), low_half(upper)), ordinary))
}

/// The high and low halves of FP32 for a lone lane, which need no rounding.
#[inline]
#[target_feature(enable = "avx2")]
fn encode_wide(magnitudes: Row, signs: Row, exponents: Row) -> (Row, Row) {
    let (lower, upper) = (join::<false>(splat(0), magnitudes), join::<true>(splat(0), magnitudes));
    split_wide(normalised(lower), normalised(upper), _mm256_sub_epi16(exponents, splat(127 + 10)), signs)
}

/// Replaces each row of Dst with its lane, to which there is nothing to align.
#[inline]
#[target_feature(enable = "avx2")]
fn overwrite(precision: Precision, lanes: &[Lane; 8], dst: Accumulator) {
    for (&Lane { negated, exponents }, &stored) in lanes.iter().zip(dst.rows) {
        let (magnitudes, signs) = (_mm256_abs_epi16(negated), _mm256_sub_epi16(splat(0), negated));
        dst.storage[stored] = cast(match precision {
            Precision::Bf16 => encode_narrow::<false>(magnitudes, signs, exponents),
            Precision::Fp16 => encode_narrow::<true>(magnitudes, signs, exponents),
            _ => {
                let (high, low) = encode_wide(magnitudes, signs, exponents);
                dst.storage[stored + LOW_HALVES] = cast(low);
                high
            }
        });
    }
}

/// Adds the lanes of each row to Dst.
#[inline]
#[target_feature(enable = "avx2")]
fn accumulate<const LANES: usize>(unit: Arithmetic, lanes: [&[Lane]; LANES], dst: Accumulator) {
    for (row, &stored) in dst.rows.iter().enumerate() {
        let mut gathered = room::<_, LANES>();
        let lanes = fill(&mut gathered, |nth| lanes[nth][row]);
        let keep = _mm256_set1_epi32(-i32::from(dst.read >> row & 1));
        let old = _mm256_and_si256(cast(dst.storage[stored]), keep);
        dst.storage[stored] = cast(match unit.precision {
            Precision::Bf16 => accumulate_narrow::<false, LANES>(lanes, old),
            Precision::Fp16 => accumulate_narrow::<true, LANES>(lanes, old),
            _ => {
                let low = &mut dst.storage[stored + LOW_HALVES];
                let new = accumulate_wide(unit, lanes, old, cast(*low));
                *low = cast(new.1);
                new.0
            }
        });
    }
}

/// `b` has a row for each row of `dst`.
#[inline(never)]
#[target_feature(enable = "avx2")]
pub(super) fn matrix_product(unit: Arithmetic, a: &[SrcRow; COLUMNS], b: &[SrcRow], dst: Accumulator) {
    let (mut a_room, mut b_room, mut first, mut second) = (room(), room::<_, 8>(), room::<_, 8>(), room::<_, 8>());
    let a = fill(&mut a_room, |k| factors::<false>(unit, &a[k]));
    let b = fill_from(&mut b_room, b, |row| Scalars::new(factors::<true>(unit, row)));
    let first = fill_from(&mut first, b, |row| sum_of_products::<0>(a, row, unit.rebias()));
    let second = fill_from(&mut second, b, |row| sum_of_products::<1>(a, row, unit.rebias()));
    accumulate(unit, [first, second], dst);
}

#[target_feature(enable = "avx2")]
pub(in crate::matrix) fn elementwise(
    unit: Arithmetic,
    operation: Elementwise,
    a: &[SrcRow; 8],
    b: &[SrcRow; 8],
    dst: Accumulator,
) {
    let flip = splat(if operation == Elementwise::Subtract { i16::MIN } else { 0 });
    let mut lanes = room::<_, 8>();
    let lanes = match operation {
        Elementwise::Multiply => fill(&mut lanes, |row| product(unit, &a[row], &b[row])),
        _ => fill(&mut lanes, |row| sum(unit, &a[row], &b[row], flip)),
    };
    if dst.read == 0 { overwrite(unit.precision, lanes, dst) } else { accumulate(unit, [lanes], dst) }
}
