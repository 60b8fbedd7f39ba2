//! The specification of floating-point arithmetic, a datum at a time. `MatrixUnitArithmetic.md`
//!
//! A lane sums up to eight terms in fixed point, aligned to the largest of their exponents. The sums of one or two
//! lanes and the old datum of Dst are then aligned again, added, and rounded to Dst's format.

use super::{
    Accumulator, Arithmetic, COLUMNS, Elementwise, Precision, SrcRow, Truncation, dst_decode_fp32, dst_encode_fp32,
};
use std::array::from_fn;

/// Products that one lane sums.
pub(super) const LANE_TERMS: usize = 8;
/// A lane's exponent has nine bits, and a larger one reads as an underflow.
pub(super) const LANE_EXPONENT_LIMIT: i32 = 512;
/// What a sum of minus one is taken for, where it is normalised wrongly.
pub(super) const MISNORMALISED_MINUS_ONE: i32 = -1 << 27;

/// A signed fixed-point number, and the biased exponent that scales it.
#[derive(Clone, Copy, Default)]
struct Term {
    value: i32,
    exponent: i32,
}

/// A datum of Src.
#[derive(Clone, Copy)]
struct Operand {
    sign: i32,
    /// Eleven bits, with the implicit one.
    significand: i32,
    exponent: i32,
    zero: bool,
}

impl Operand {
    fn read(row: &SrcRow, column: usize, kept: Truncation) -> Self {
        let fraction = i32::from(row.fractions[column] & kept.fractions);
        let exponent = i32::from(row.exponents[column] & kept.exponents);
        let sign = if fraction & 0x8000 == 0 { 1 } else { -1 };
        Self { sign, significand: 0x400 | (fraction >> 5) & 0x3FF, exponent, zero: exponent == 0 }
    }
}

/// `value / 2^places` to the nearest integer, with ties towards positive infinity.
fn round_half_up(value: i32, places: i32) -> i32 {
    ((value << 1 >> places.min(31)) + 1) >> 1
}

/// `value / 2^places` to the nearest integer, with ties away from zero.
fn round_half_away(value: i32, places: i32) -> i32 {
    value.signum() * round_half_up(value.abs(), places)
}

impl Arithmetic {
    /// The same set-up, with random bits of its own for one datum. The hardware's generator is not published.
    fn for_datum(self, row: usize, column: usize) -> Self {
        let mix = |bits: u32| (bits ^ bits >> 16).wrapping_mul(0x9E37_79B1);
        let draw = |seed| mix(mix(mix(seed) ^ (row * COLUMNS + column) as u32)) >> 8;
        Self { noise: self.noise.map(draw), ..self }
    }

    /// Five bits of `a` times seven of `b`, with ten fractional bits.
    fn product(self, a: Operand, b: Operand) -> Term {
        if a.zero || (b.zero && !self.keep_src_b_denormals) {
            return Term::default();
        }
        let a_bits = if self.low_part_of_a() { (a.significand >> 1) & 0x1F } else { a.significand >> 6 };
        let b_bits = if self.low_part_of_b() { (b.significand & 0xF) << 3 } else { b.significand >> 4 };
        Term { value: a.sign * b.sign * a_bits * b_bits, exponent: a.exponent + b.exponent }
    }

    /// An operand that bypasses the multiplier, as if times one.
    fn addend(self, operand: Operand) -> Term {
        let exponent = operand.exponent + self.precision.exponent_of_one();
        if operand.zero { Term::default() } else { Term { value: operand.sign * operand.significand, exponent } }
    }

    /// The sum of a lane's terms, with ten fractional bits and an exponent of Dst's bias.
    fn lane(self, terms: &[Term]) -> Term {
        let largest = terms.iter().fold(0, |largest, term| term.exponent.max(largest));
        let value = terms.iter().map(|term| round_half_away(term.value, largest - term.exponent)).sum();
        let exponent = largest + self.rebias();
        if (1..LANE_EXPONENT_LIMIT).contains(&exponent) { Term { value, exponent } } else { Term::default() }
    }

    /// Adds the lanes' sums to a datum of Dst.
    fn accumulate(self, lanes: &[Term], datum: u32) -> u32 {
        let fraction_bits = if self.precision.is_wide() { 23 } else { 10 };
        let (exponent, mantissa) = match self.precision {
            Precision::Fp16 => (datum >> 16 & 0x1F, (datum >> 8) & 0x7F_E000),
            _ => (datum >> 16 & 0xFF, dst_decode_fp32(datum) & 0x7F_FFFF),
        };
        let magnitude = if exponent == 0 { 0 } else { (0x80_0000 | mantissa as i32) >> (23 - fraction_bits) };
        let old = Term { value: if datum >> 31 == 0 { magnitude } else { -magnitude }, exponent: exponent as i32 };

        let common = lanes.iter().fold(old.exponent, |common, lane| lane.exponent.max(common));
        let aligned =
            lanes.iter().map(|lane| round_half_up(lane.value << (fraction_bits - 10), common - lane.exponent));
        let sum = aligned.sum::<i32>() + round_half_away(old.value, common - old.exponent);
        match sum {
            0 => 0,
            -1 if self.misnormalises_minus_one && self.precision.is_wide() => {
                self.encode(MISNORMALISED_MINUS_ONE, common - fraction_bits)
            }
            _ => self.encode(sum, common - fraction_bits),
        }
    }

    /// Rounds `value`, whose last bit has the biased exponent `unit`, to a datum of Dst.
    fn encode(self, value: i32, unit: i32) -> u32 {
        let kept = match self.precision {
            Precision::Bf16 => 7,
            Precision::Fp16 => 10,
            _ => 23,
        };
        let top = value.abs().ilog2() as i32;
        let dropped = 28 - kept;
        let increment = self.noise.map_or(1 << (dropped - 1), |noise| noise as i32 & ((1 << dropped) - 1));
        let rounded = ((value.abs() << (28 - top)) + increment) >> dropped;
        let exponent = unit + top + (rounded >> (kept + 1));
        let (sign, mantissa) = (value as u32 & 1 << 31, (rounded as u32) << (23 - kept) & 0x7F_FFFF);
        match (self.precision, exponent) {
            (_, ..=0) => 0,
            (Precision::Fp16, 32..) => sign | 0x7FFF << 16,
            (Precision::Fp16, _) => sign | mantissa << 8 | (exponent as u32) << 16,
            (_, 255..) => sign | 0xFF << 16,
            _ => dst_encode_fp32(sign | (exponent as u32) << 23 | mantissa),
        }
    }
}

pub(super) fn matrix_product(unit: Arithmetic, a: &[SrcRow; COLUMNS], b: &[SrcRow; 8], dst: Accumulator) {
    let [of_a, of_b] = unit.truncations;
    dst.update(unit.precision.is_wide(), |row, column, datum| {
        let products: [Term; COLUMNS] =
            from_fn(|k| unit.product(Operand::read(&a[k], column, of_a), Operand::read(&b[row], k, of_b)));
        let (first, second) = products.split_at(LANE_TERMS);
        unit.for_datum(row, column).accumulate(&[unit.lane(first), unit.lane(second)], datum)
    });
}

pub(super) fn elementwise(
    unit: Arithmetic,
    operation: Elementwise,
    a: &[SrcRow; 8],
    b: &[SrcRow; 8],
    dst: Accumulator,
) {
    let [of_a, of_b] = unit.truncations;
    dst.update(unit.precision.is_wide(), |row, column, datum| {
        let (a, mut b) = (Operand::read(&a[row], column, of_a), Operand::read(&b[row], column, of_b));
        let lane = if operation == Elementwise::Multiply {
            unit.lane(&[unit.product(a, b)])
        } else {
            b.sign *= if operation == Elementwise::Subtract { -1 } else { 1 };
            // Where denormals are kept, the vendor's simulator still adds `+0` as zero; the manual is silent.
            b.zero &= !unit.keep_src_b_denormals || b.sign * b.significand == 0x400;
            unit.lane(&[unit.addend(a), unit.addend(b)])
        };
        unit.for_datum(row, column).accumulate(&[lane], datum)
    });
}
