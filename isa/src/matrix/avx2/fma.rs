//! The matrix product of BF16 or TF32 operands of ordinary size, with one fused multiply-add for eight terms.
//!
//! A float between 2^23 and 2^24 times some last place rounds whatever is added to it to that place. So a lane starts
//! from such a float, its *offset*, and each multiply-add rounds one product as the hardware does. The offset comes from
//! the lane's largest exponent, which is found first, in bytes.

use super::{Row, fill, fill_from, room, splat};
use crate::matrix::float::{LANE_TERMS, MISNORMALISED_MINUS_ONE};
use crate::matrix::{Accumulator, Arithmetic, COLUMNS, LOW_HALVES, Precision, SrcRow};
use bytemuck::cast;
use std::arch::x86_64::*;
use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ops::RangeInclusive;

/// The exponents, besides zero, that operands may have: 2^-95 to 2^40. A product's exponent is found less the greatest
/// of these, with saturation, so that a factor of zero makes it zero.
pub(super) const SRC_EXPONENTS: RangeInclusive<u8> = 32..=167;
/// Those of them, from 2^-43, with which no other product's exponent saturates.
pub(super) const ORDINARY_EXPONENTS: RangeInclusive<u8> = *SRC_EXPONENTS.end() / 2 + 1..=*SRC_EXPONENTS.end();
/// Those of Dst. The least is what an empty lane gets here, and the greatest leaves room for an offset.
pub(super) const DST_EXPONENTS: RangeInclusive<u8> = *SRC_EXPONENTS.end() - 127..=240;
/// How far an offset's exponent is above that of a sum with ten fractional bits.
const OFFSET_PLACES: i16 = 23 - 10;
/// A factor that turns the host's ties to even into ties away from zero, and moves nothing else of twelve bits.
const AWAY_FROM_ZERO: f32 = 1.0 + 1.0 / 65536.0;
/// Rows that are summed together, to share the loads of SrcA and hide each other's latency.
const GROUP: usize = 4;
/// The exponent of BF16 in the usual layout.
const EXPONENT: i16 = 0x7F80;

/// A row as its even and its odd columns.
type Floats = [__m256; 2];

/// From BF16 in the usual layout.
#[inline]
#[target_feature(enable = "avx2")]
fn floats(row: Row) -> Floats {
    cast([_mm256_slli_epi32::<16>(row), _mm256_and_si256(row, _mm256_set1_epi32(-1 << 16))])
}

/// The same with stray low bits in the odd columns, which do an offset no harm.
#[inline]
#[target_feature(enable = "avx2")]
fn offsets(row: Row) -> Floats {
    cast([_mm256_slli_epi32::<16>(row), row])
}

/// The least and the greatest of some bytes, not counting zeros.
#[derive(Clone, Copy)]
struct Extremes {
    least_less_one: Row,
    greatest: Row,
}

impl Extremes {
    #[inline]
    #[target_feature(enable = "avx2")]
    fn new() -> Self {
        Self { least_less_one: splat(-1), greatest: splat(0) }
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn include(&mut self, bytes: Row) {
        self.least_less_one = _mm256_min_epu8(self.least_less_one, _mm256_add_epi8(bytes, splat(-1)));
        self.greatest = _mm256_max_epu8(self.greatest, bytes);
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn are_within(self, range: RangeInclusive<u8>) -> bool {
        let below = _mm256_subs_epu8(_mm256_set1_epi8((range.start() - 1) as i8), self.least_less_one);
        let above = _mm256_subs_epu8(self.greatest, _mm256_set1_epi8(*range.end() as i8));
        _mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_or_si256(below, above), splat(0))) == -1
    }
}

/// How to move the bits of an operand that the fidelity phase selects to the top of a BF16's mantissa.
#[derive(Clone, Copy)]
struct Selection {
    /// A multiply-high by this shifts to the right, and keeps the sign.
    multiplier: Row,
    mask: Row,
}

impl Selection {
    /// For `count` bits of the mantissa after the first `skipped`, of those that truncation has `kept`.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn new(skipped: u32, count: u32, kept: u16) -> Self {
        let mask = (kept as i16 >> (8 - skipped)) & (i16::MIN | (0x80 - (0x80 >> count)));
        Self { multiplier: splat(0x100 << skipped), mask: splat(mask) }
    }

    /// A row's factors. A `LOW` part has no implicit one, so it is half of what the multiplier takes it for.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn factors<const LOW: bool>(self, row: &SrcRow) -> Floats {
        let exponents = _mm256_cvtepu8_epi16(cast(row.exponents));
        let fractions = _mm256_and_si256(_mm256_mulhi_epi16(cast(row.fractions), self.multiplier), self.mask);
        let values = _mm256_or_si256(fractions, _mm256_slli_epi16::<7>(exponents));
        let [even, odd] = floats(_mm256_sign_epi16(values, exponents));
        let without_one = |value| _mm256_sub_ps(value, _mm256_and_ps(value, _mm256_set1_ps(f32::NEG_INFINITY)));
        if LOW { [without_one(even), without_one(odd)] } else { [even, odd] }
    }
}

/// The two rows of SrcA that are the same term of the two lanes.
struct Terms {
    factors: [Floats; 2],
    /// How far their exponents are below the greatest allowed, side by side in each column.
    shortfalls: Row,
}

#[inline(never)]
#[target_feature(enable = "avx2")]
fn prepare_a<'a, const LOW: bool>(
    room: &'a mut [MaybeUninit<Terms>; LANE_TERMS],
    a: &[SrcRow; COLUMNS],
    kept: u16,
    extremes: &mut Extremes,
) -> &'a [Terms; LANE_TERMS] {
    let selection = if LOW { Selection::new(4, 5, kept) } else { Selection::new(0, 4, kept) };
    fill(room, |k| {
        let (first, second) = (&a[k], &a[k + LANE_TERMS]);
        let widened = |row: &SrcRow| _mm256_cvtepu8_epi16(cast(row.exponents));
        let exponents = _mm256_or_si256(widened(first), _mm256_slli_epi16::<8>(widened(second)));
        extremes.include(exponents);
        let shortfalls = _mm256_sub_epi8(_mm256_set1_epi8(*SRC_EXPONENTS.end() as i8), exponents);
        Terms { factors: [selection.factors::<LOW>(first), selection.factors::<LOW>(second)], shortfalls }
    })
}

/// A row of SrcB, laid out so that a plain load broadcasts what a term needs.
#[repr(align(32))]
struct Scalars {
    /// The even columns, then the odd.
    factors: [[f32; COLUMNS / 2]; 2],
    /// For each term, the exponents of the two lanes, twice over.
    exponents: [i32; LANE_TERMS],
}

#[inline]
#[target_feature(enable = "avx2")]
fn prepare_b<'a, const LOW: bool>(
    room: &'a mut [MaybeUninit<Scalars>; 8],
    b: &[SrcRow],
    unit: &Arithmetic,
    extremes: &mut Extremes,
) -> &'a [Scalars] {
    let kept = unit.truncations[1].fractions;
    // The low parts of SrcA and SrcB belong four and six places further down than they are put.
    let (selection, scale) = match LOW {
        true => (Selection::new(6, 4, kept), AWAY_FROM_ZERO / 64.0),
        false => (Selection::new(0, 6, kept), AWAY_FROM_ZERO),
    };
    let scale = _mm256_set1_ps(if unit.low_part_of_a() { scale / 16.0 } else { scale });
    let order: [u32; LANE_TERMS] = [0, 1, 2, 3, 4, 5, 6, 7].map(|k| 0x0800_0800 + 0x0101_0101 * k);
    fill_from(room, b, |row| {
        let [even, odd] = selection.factors::<LOW>(row);
        let exponents = _mm256_shuffle_epi8(cast([row.exponents; 2]), cast(order));
        extremes.include(exponents);
        Scalars { factors: cast([_mm256_mul_ps(even, scale), _mm256_mul_ps(odd, scale)]), exponents: cast(exponents) }
    })
}

/// A lane of each column.
#[derive(Clone, Copy)]
struct Lane {
    /// The offsets, as BF16.
    offsets: Row,
    /// The offsets plus the products so far.
    totals: Floats,
}

impl Lane {
    #[inline]
    #[target_feature(enable = "avx2")]
    fn new(bf16: Row) -> Self {
        Self { offsets: bf16, totals: offsets(bf16) }
    }

    /// For the even or the odd columns. Negated, so that the host can subtract straight from memory.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn negated_sums(&self, half: usize) -> __m256 {
        _mm256_sub_ps(offsets(self.offsets)[half], self.totals[half])
    }
}

/// For both lanes of each column, by how much the largest sum of exponents exceeds the greatest of an operand.
#[inline]
#[target_feature(enable = "avx2")]
fn largest_exponents(a: &[Terms; LANE_TERMS], b: &Scalars) -> Row {
    let mut largest = splat(0);
    for (a, b) in a.iter().zip(&b.exponents) {
        largest = _mm256_max_epu8(largest, _mm256_subs_epu8(_mm256_set1_epi32(*b), a.shortfalls));
    }
    largest
}

/// Whether a lane would pass for empty because its products are all tiny. Trained weights do hold tiny values, but a
/// lane seldom holds nothing else.
#[cold]
#[target_feature(enable = "avx2")]
fn loses_a_lane(a: &[Terms; LANE_TERMS], b: &[Scalars]) -> bool {
    for b in b {
        let saturated = _mm256_cmpeq_epi8(largest_exponents(a, b), splat(0));
        if _mm256_movemask_epi8(saturated) != 0 {
            let mut present = splat(0);
            for (a, b) in a.iter().zip(&b.exponents) {
                let a = _mm256_sub_epi8(_mm256_set1_epi8(*SRC_EXPONENTS.end() as i8), a.shortfalls);
                present = _mm256_or_si256(present, _mm256_min_epu8(a, _mm256_set1_epi32(*b)));
            }
            if _mm256_testz_si256(saturated, present) == 0 {
                return true;
            }
        }
    }
    false
}

/// A row's lanes before any product is added. Each offset's mantissa is the other lane's exponent, which is far enough
/// from zero and from 255 that no sum carries into the exponent.
#[inline]
#[target_feature(enable = "avx2")]
fn empty_lanes(a: &[Terms; LANE_TERMS], b: &Scalars, rebias: Row) -> [Lane; 2] {
    let exponents = _mm256_add_epi8(largest_exponents(a, b), rebias);
    let swapped = _mm256_or_si256(_mm256_slli_epi16::<8>(exponents), _mm256_srli_epi16::<8>(exponents));
    [Lane::new(_mm256_srli_epi16::<1>(swapped)), Lane::new(_mm256_srli_epi16::<1>(exponents))]
}

/// Adds its products to the first or the second lane of each row.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn sum_lane<const LANE: usize, const ROWS: usize>(
    a: &[Terms; LANE_TERMS],
    b: &[Scalars; ROWS],
    lanes: &mut [[Lane; 2]; ROWS],
) {
    for (k, a) in (LANE * LANE_TERMS..).zip(a) {
        for row in 0..ROWS {
            let (a, b) = (a.factors[LANE], _mm256_set1_ps(b[row].factors[k % 2][k / 2]));
            let totals = &mut lanes[row][LANE].totals;
            *totals = [_mm256_fmadd_ps(a[0], b, totals[0]), _mm256_fmadd_ps(a[1], b, totals[1])];
        }
    }
}

#[inline(never)]
#[target_feature(enable = "avx2,fma")]
fn sum_lanes<const ROWS: usize>(a: &[Terms; LANE_TERMS], b: &[Scalars; ROWS], lanes: &mut [[Lane; 2]; ROWS]) {
    sum_lane::<0, ROWS>(a, b, lanes);
    sum_lane::<1, ROWS>(a, b, lanes);
}

/// Dst's BF16 in the usual layout, and its exponents alone.
#[inline]
#[target_feature(enable = "avx2")]
fn decode(datums: Row) -> (Row, Row) {
    let exponents = _mm256_and_si256(_mm256_slli_epi16::<7>(datums), splat(EXPONENT));
    (_mm256_or_si256(_mm256_and_si256(_mm256_srai_epi16::<8>(datums), splat(!EXPONENT)), exponents), exponents)
}

/// The high halves of floats, in Dst's layout.
#[inline]
#[target_feature(enable = "avx2")]
fn encode([even, odd]: [Row; 2]) -> Row {
    let values = _mm256_blend_epi16::<0xAA>(_mm256_srli_epi32::<16>(even), odd);
    let fractions = _mm256_mullo_epi16(_mm256_and_si256(values, splat(!EXPONENT)), splat(0x0101));
    _mm256_blendv_epi8(fractions, _mm256_srli_epi16::<7>(values), splat(0xFF))
}

/// Adds lanes to a row of BF16. One more offset aligns all three terms.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn accumulate_bf16(lanes: &[Lane; 2], old: Row) -> Row {
    let (old, exponents) = decode(old);
    let of_old = _mm256_add_epi16(exponents, splat(OFFSET_PLACES << 7 | 0x40));
    let common = offsets(_mm256_max_epi16(_mm256_max_epi16(lanes[0].offsets, lanes[1].offsets), of_old));
    let half = |half: usize| {
        let mut sum = _mm256_fmadd_ps(floats(old)[half], _mm256_set1_ps(AWAY_FROM_ZERO), common[half]);
        for lane in lanes {
            // Up to a quarter of the lane's last place sends ties upwards.
            let quarter = _mm256_set1_ps(f32::EPSILON / 8.0);
            sum = _mm256_add_ps(sum, _mm256_fmsub_ps(offsets(lane.offsets)[half], quarter, lane.negated_sums(half)));
        }
        _mm256_add_epi32(cast(_mm256_sub_ps(sum, common[half])), _mm256_set1_epi32(0x8000))
    };
    encode([half(0), half(1)])
}

/// Adds lanes to half of a row of FP32, in integers. `scale` makes the common last place one.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn add_fp32(negated_sums: [__m256; 2], old: __m256, scale: __m256, misnormalises_minus_one: bool) -> Row {
    let almost_half = _mm256_or_ps(_mm256_and_ps(old, _mm256_set1_ps(-0.0)), _mm256_set1_ps(0.5_f32.next_down()));
    let mut total = _mm256_cvttps_epi32(_mm256_fmadd_ps(old, scale, almost_half));
    for negated in negated_sums {
        let aligned = _mm256_floor_ps(_mm256_fnmadd_ps(negated, scale, _mm256_set1_ps(0.5)));
        total = _mm256_add_epi32(total, _mm256_cvttps_epi32(aligned));
    }
    if misnormalises_minus_one {
        let minus_one = _mm256_cmpeq_epi32(total, splat(-1));
        total = _mm256_xor_si256(total, _mm256_and_si256(minus_one, _mm256_set1_epi32(!MISNORMALISED_MINUS_ONE)));
    }
    // A total is below 2^29. From 2^23 on it gets a quarter away from zero, which breaks ties and is otherwise lost.
    let quarter = _mm256_sign_epi32(_mm256_set1_epi32(1), _mm256_mulhrs_epi16(total, _mm256_set1_epi32(128 << 16)));
    let quarters = _mm256_cvtepi32_ps(_mm256_add_epi32(_mm256_slli_epi32::<2>(total), quarter));
    let quarter_place = _mm256_sub_epi32(_mm256_set1_epi32((2 * 127 - 2) << 23), cast(scale));
    cast(_mm256_mul_ps(quarters, cast(quarter_place)))
}

/// Adds lanes to the high and low halves of a row of FP32.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn accumulate_fp32(lanes: &[Lane; 2], high: Row, low: Row, misnormalises_minus_one: bool) -> [Row; 2] {
    let (high, exponents) = decode(high);
    // Stale low halves would be denormals, which some hosts are slow to multiply.
    let low = _mm256_sign_epi16(low, exponents);
    let old: Floats = cast([
        _mm256_blend_epi16::<0xAA>(low, _mm256_slli_epi32::<16>(high)),
        _mm256_blend_epi16::<0xAA>(_mm256_srli_epi32::<16>(low), high),
    ]);
    let largest = _mm256_and_si256(_mm256_max_epi16(lanes[0].offsets, lanes[1].offsets), splat(EXPONENT));
    let common = _mm256_max_epi16(_mm256_sub_epi16(largest, splat(OFFSET_PLACES << 7)), exponents);
    let scales = floats(_mm256_sub_epi16(splat(((2 * 127 + 23) << 7) as i16), common));
    let half = |half: usize| {
        add_fp32(
            [lanes[0].negated_sums(half), lanes[1].negated_sums(half)],
            old[half],
            scales[half],
            misnormalises_minus_one,
        )
    };
    let [even, odd] = [half(0), half(1)];
    [encode([even, odd]), _mm256_blend_epi16::<0xAA>(even, _mm256_slli_epi32::<16>(odd))]
}

/// Whether each of a row's exponents is zero or in [`DST_EXPONENTS`].
#[inline]
#[target_feature(enable = "avx2")]
fn dst_is_in_range(datums: Row) -> bool {
    // Those that are too large become negative.
    let (exponents, lift) = (decode(datums).1, 255 - i16::from(*DST_EXPONENTS.end()));
    let least = splat((i16::from(*DST_EXPONENTS.start()) + lift) << 7);
    _mm256_testz_si256(_mm256_cmpgt_epi16(least, _mm256_add_epi16(exponents, splat(lift << 7))), exponents) != 0
}

/// Adds lanes to each row of Dst up to the first that is out of range, and returns how many it has done.
#[inline(never)]
#[target_feature(enable = "avx2,fma")]
fn accumulate<const WIDE: bool, const MISNORMALISES: bool>(lanes: &[[Lane; 2]], dst: Accumulator) -> usize {
    let highs = Cell::from_mut(dst.storage).as_slice_of_cells();
    let lows = &highs[if WIDE { LOW_HALVES } else { 0 }..];
    for (row, (lanes, &stored)) in lanes.iter().zip(dst.rows).enumerate() {
        let (low, high) = (&lows[stored], &highs[stored]);
        let old = if u32::from(dst.read) >> row & 1 != 0 { cast(high.get()) } else { splat(0) };
        if !dst_is_in_range(old) {
            return row;
        }
        if WIDE {
            let new = accumulate_fp32(lanes, old, cast(low.get()), MISNORMALISES);
            high.set(cast(new[0]));
            low.set(cast(new[1]));
        } else {
            high.set(cast(accumulate_bf16(lanes, old)));
        }
    }
    lanes.len()
}

/// Adds the product to the first rows of `dst`, as many as this form covers, and returns their number. `b` has a row
/// for each row of `dst`. Each step is done for all rows before the next, which gives the host work to overlap, and
/// most are out of line, or the compiler mixes them and runs out of registers.
#[inline]
#[target_feature(enable = "avx2,fma")]
pub(super) fn matrix_product(unit: &Arithmetic, a: &[SrcRow; COLUMNS], b: &[SrcRow], dst: Accumulator) -> usize {
    let [of_a, of_b] = unit.truncations;
    let is_plain = !unit.keep_src_b_denormals && of_a.exponents & of_b.exponents == 0xFF;
    if !is_plain || !matches!(unit.precision, Precision::Bf16 | Precision::Fp32) {
        return 0;
    }
    let (mut a_room, mut b_room, mut lanes, mut extremes) = (room(), room(), room::<_, 8>(), Extremes::new());
    let b = match unit.low_part_of_b() {
        true => prepare_b::<true>(&mut b_room, b, unit, &mut extremes),
        false => prepare_b::<false>(&mut b_room, b, unit, &mut extremes),
    };
    let a = match unit.low_part_of_a() {
        true => prepare_a::<true>(&mut a_room, a, of_a.fractions, &mut extremes),
        false => prepare_a::<false>(&mut a_room, a, of_a.fractions, &mut extremes),
    };
    if !extremes.are_within(ORDINARY_EXPONENTS) && (!extremes.are_within(SRC_EXPONENTS) || loses_a_lane(a, b)) {
        return 0;
    }
    let rebias = _mm256_set1_epi8((i32::from(*SRC_EXPONENTS.end()) + unit.rebias() + i32::from(OFFSET_PLACES)) as i8);
    let lanes = fill_from(&mut lanes, b, |b| empty_lanes(a, b, rebias));
    let (groups, rest) = lanes.as_chunks_mut::<GROUP>();
    let (b_groups, b_rest) = b.as_chunks::<GROUP>();
    for (lanes, b) in groups.iter_mut().zip(b_groups) {
        sum_lanes(a, b, lanes);
    }
    for (lanes, b) in rest.iter_mut().zip(b_rest) {
        sum_lanes(a, std::array::from_ref(b), std::array::from_mut(lanes));
    }
    match (unit.precision.is_wide(), unit.misnormalises_minus_one) {
        (false, _) => accumulate::<false, false>(lanes, dst),
        (true, false) => accumulate::<true, false>(lanes, dst),
        (true, true) => accumulate::<true, true>(lanes, dst),
    }
}
