//! The partly fused multiply-add of the Vector Unit, which Blackhole's RISC-V cores share. `Miscellaneous/FMA`

use crate::fp32::{EXPONENT, HIDDEN_BIT, MANTISSA, SIGN, exponent, flush_denormal, significand};

/// The only NaN that Blackhole's arithmetic produces.
pub(super) const NAN: u32 = 0x7FC0_0000;
/// Bits below the binary point in the adder: the mantissa's, then guard, round and sticky.
pub(super) const FRACTION_BITS: i32 = 26;

/// Blackhole's `a * b + c`, rounded to nearest even.
///
/// It departs from IEEE 754 in that denormals count as zeros, the product keeps only three bits more than a float,
/// and a product that is out of range by itself overflows or vanishes whatever `c` is.
pub fn multiply_add(a: u32, b: u32, c: u32) -> u32 {
    let [a, b, c] = [a, b, c].map(flush_denormal);
    let [a_exponent, b_exponent, c_exponent] = [a, b, c].map(|float| exponent(float) as i32);
    let (product_sign, product_exponent) = ((a ^ b) & SIGN, a_exponent + b_exponent - 127);
    if a_exponent.max(b_exponent).max(c_exponent) == 255 {
        return not_finite(a, b, c);
    }
    if product_exponent >= 255 {
        return product_sign | EXPONENT;
    }
    let zero = product_sign & c;
    if a_exponent.min(b_exponent) == 0 || product_exponent < 0 {
        return if c_exponent == 0 { zero } else { c };
    }

    let (sum, scale) = aligned_sum(sticky_product(a, b), product_sign, product_exponent, c);
    if sum == 0 { zero } else { sum as u32 & SIGN | rounded(sum.unsigned_abs(), scale) }
}

/// Wormhole's `a * b + c`. Every zero is positive, a sum that grows by two places loses the higher of the bits that
/// it sheds, and a NaN is one bit of mantissa laid over whatever the adder makes of the operands.
pub(super) fn wormhole_multiply_add(a: u32, b: u32, c: u32) -> u32 {
    let [a, b, c] = [a, b, c].map(flush_denormal);
    let (smaller, larger) = ((a & !SIGN).min(b & !SIGN), (a & !SIGN).max(b & !SIGN));
    let (product_sign, product_exponent) = ((a ^ b) & SIGN, (exponent(a) + exponent(b)) as i32 - 127);
    let (infinite_product, overflows) = (product_sign | EXPONENT, larger >= EXPONENT || product_exponent >= 255);
    let invalid = larger > EXPONENT || larger == EXPONENT && smaller == 0 || overflows && c == infinite_product ^ SIGN;
    let nan = match c & !SIGN {
        _ if invalid => infinite_product | 1,
        EXPONENT => return c,
        magnitude if magnitude > EXPONENT => c & !MANTISSA | 1,
        _ if overflows => return infinite_product,
        _ => 0,
    };
    let (sum, scale) = if smaller == 0 || product_exponent < 0 {
        aligned_sum(0, 0, 0, c)
    } else {
        aligned_sum(sticky_product(a, b), product_sign, product_exponent.min(255), c)
    };
    let Some(top) = sum.unsigned_abs().checked_ilog2() else { return nan };
    let (magnitude, growth) = (sum.unsigned_abs(), top as i32 - FRACTION_BITS);
    let bits = if growth > 0 { magnitude >> growth | magnitude & 1 } else { magnitude << -growth };
    let unsigned = match scale + growth {
        ..0 => 0,
        255.. => EXPONENT,
        exponent => nearest(exponent, bits),
    };
    if unsigned < HIDDEN_BIT { nan } else { unsigned | if nan == 0 { sum as u32 & SIGN } else { nan } }
}

/// The product of the significands, at the adder's precision.
fn sticky_product(a: u32, b: u32) -> u32 {
    let exact = u64::from(significand(a)) * u64::from(significand(b));
    (exact >> 20) as u32 | u32::from(exact & 0xF_FFFF != 0)
}

/// A product plus `c`, and the biased exponent of the larger, to which both are aligned.
fn aligned_sum(product: u32, product_sign: u32, product_exponent: i32, c: u32) -> (i32, i32) {
    let c_exponent = exponent(c) as i32;
    let addend = if c_exponent == 0 { 0 } else { significand(c) << 3 };
    let scale = product_exponent.max(c_exponent);
    (aligned(product, product_sign, scale - product_exponent) + aligned(addend, c & SIGN, scale - c_exponent), scale)
}

/// The result when an operand is infinite or NaN.
fn not_finite(a: u32, b: u32, c: u32) -> u32 {
    let (smaller, larger) = ((a & !SIGN).min(b & !SIGN), (a & !SIGN).max(b & !SIGN));
    let infinite_product = (a ^ b) & SIGN | EXPONENT;
    if larger.max(c & !SIGN) > EXPONENT {
        NAN
    } else if larger < EXPONENT {
        c
    } else if smaller == 0 || c == infinite_product ^ SIGN {
        NAN
    } else {
        infinite_product
    }
}

/// A term shifted to the adder's scale. Lost bits stick to the lowest, unless nothing else is left.
fn aligned(magnitude: u32, sign: u32, distance: i32) -> i32 {
    let kept = match magnitude.unbounded_shr(distance as u32) {
        0 => 0,
        _ => shift_right_sticky(magnitude, distance) as i32,
    };
    if sign == 0 { kept } else { -kept }
}

fn shift_right_sticky(bits: u32, distance: i32) -> u32 {
    bits >> distance | u32::from(bits & ((1 << distance) - 1) != 0)
}

/// The float nearest to `magnitude`, which has `FRACTION_BITS` below the point at the biased exponent `scale`.
fn rounded(magnitude: u32, scale: i32) -> u32 {
    let growth = magnitude.ilog2() as i32 - FRACTION_BITS;
    let exponent = scale + growth;
    // However deep an underflow is, the hardware denormalises by one place only.
    let distance = growth + i32::from(exponent <= 0);
    let bits = if distance > 0 { shift_right_sticky(magnitude, distance) } else { magnitude << -distance };
    let float = nearest(exponent.max(0), bits);
    if float < HIDDEN_BIT { 0 } else { float.min(EXPONENT) }
}

/// Rounds normalised `bits` to a float, with ties to even.
fn nearest(exponent: i32, bits: u32) -> u32 {
    let truncated = (exponent as u32) << 23 | bits >> 3 & MANTISSA;
    truncated + u32::from((bits & 7) + (truncated & 1) > 4)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vector::ONE;
    use crate::vector::{Vector, multiply_add_lanes};
    use crate::{Arch, Simd};
    use rand::{Rng, SeedableRng, rngs::SmallRng};
    use std::array::from_fn;

    #[test]
    fn the_documented_departures_from_ieee_754_hold() {
        let cases = [
            ("a denormal factor is zero", [1, 0x7F00_0000, 0], 0),
            ("a denormal times infinity is NaN", [1, EXPONENT, 0], NAN),
            ("a denormal result keeps its sign", [SIGN | HIDDEN_BIT, 0x3F00_0000, 0], SIGN),
            ("every NaN is canonical", [0xFFFF_FFFF, ONE, ONE], NAN),
            ("opposed infinities give NaN", [EXPONENT, ONE, SIGN | EXPONENT], NAN),
            ("an infinite addend beats an overflow", [0x7F00_0000, 0x7F00_0000, SIGN | EXPONENT], SIGN | EXPONENT),
            ("a product overflows by itself", [0x7F00_0000, 0x4000_0000, 0xFF7F_FFFF], EXPONENT),
            ("cancellation shows the sticky bit, 2^-26 for 2^-46", [ONE + 1, ONE + 1, SIGN | (ONE + 2)], 0x3280_0000),
            ("adding +0 makes -0 positive", [SIGN, ONE, 0], 0),
        ];
        for (case, [a, b, c], expected) in cases {
            assert_eq!(multiply_add(a, b, c), expected, "{case}");
        }
    }

    #[test]
    fn wormholes_documented_departures_from_blackhole_hold() {
        let cases = [
            ("a zero is positive", [SIGN, ONE, SIGN], 0),
            ("so is an underflow", [SIGN | HIDDEN_BIT, 0x3F00_0000, 0], 0),
            ("infinity times zero is the least NaN", [SIGN | EXPONENT, 0, 0], SIGN | EXPONENT | 1),
            ("the addend leaks into that NaN", [EXPONENT, 0, 0x3FC0_0000], 0x7FC0_0001),
            (
                "an overflow against an infinite addend is NaN",
                [0x7F00_0000, 0x7F00_0000, SIGN | EXPONENT],
                EXPONENT | 1,
            ),
        ];
        for (case, [a, b, c], expected) in cases {
            assert_eq!(wormhole_multiply_add(a, b, c), expected, "{case}");
        }
    }

    /// The sum is 4.25 and one bit more than half of a last place; Wormhole drops that bit, and sees a tie.
    #[test]
    fn wormhole_loses_a_sticky_bit_when_the_sum_grows_by_two_places() {
        let [a, b, c] = [0x3FC0_0003, 0x3FE0_0000, 0x3FCF_FFFD];
        assert_eq!([multiply_add(a, b, c), wormhole_multiply_add(a, b, c)], [0x4088_0001, 0x4088_0000]);
    }

    #[test]
    fn a_lone_add_or_multiply_is_ieee_754() {
        let mut random = SmallRng::seed_from_u64(1);
        for _ in 0..100_000 {
            let [x, y] = from_fn(|_| random.random::<u32>() & !EXPONENT | random.random_range(100..150) << 23);
            assert_eq!(multiply_add(x, ONE, y), (f32::from_bits(x) + f32::from_bits(y)).to_bits());
            assert_eq!(multiply_add(x, y, 0), (f32::from_bits(x) * f32::from_bits(y)).to_bits());
        }
    }

    /// Its exponent is up to seven more than one of `bases`, or now and then zero.
    fn awkward_float(random: &mut SmallRng, bases: &[u32]) -> u32 {
        let exponent = bases[random.random_range(0..bases.len())] + random.random_range(0..8);
        if random.random_ratio(1, 16) {
            return random.random::<u32>() & if random.random_ratio(1, 64) { !EXPONENT } else { SIGN };
        }
        let mantissa = match random.random_range(0..5) {
            0 => 0,
            1 => MANTISSA - random.random_range(0..3),
            2 => random.random::<u32>() << random.random_range(0..23),
            _ => random.random(),
        };
        random.random::<u32>() & SIGN | exponent << 23 | mantissa & MANTISSA
    }

    #[test]
    fn the_vector_form_gives_the_scalar_forms_bits() {
        let mut random = SmallRng::seed_from_u64(2);
        for round in 0..60_000 {
            // One extreme lane changes the form for the whole vector, so most vectors keep to a part of the range.
            let bases: [&[u32]; _] =
                [&[0, 60, 120, 124, 188, 248], &[124], &[100, 112, 120, 124, 136], &[80, 104, 167], &[60], &[32, 188]];
            let bases = bases[random.random_range(0..bases.len())];
            let [mut a, mut b, mut c]: [Vector; 3] = from_fn(|_| from_fn(|_| awkward_float(&mut random, bases)));
            let edge = [0, 1, 2, 3, 31, 32, 79, 175, 254, 255, 127, 127, 127][random.random_range(0..13)];
            let operands = [&mut a, &mut b, &mut c];
            let lane = &mut operands[random.random_range(0..3)][random.random_range(0..32)];
            *lane = *lane & !EXPONENT | edge << 23;
            let product = |lane: usize| multiply_add(a[lane], b[lane], 0);
            match round % 7 {
                0 => a = a.map(|float| float & SIGN | ONE),
                1 => b = b.map(|float| float & SIGN | ONE),
                2 => c = c.map(|float| float & !EXPONENT),
                3 => c = from_fn(|lane| (product(lane) ^ SIGN).wrapping_add_signed(random.random_range(-4..5))),
                4 => c = from_fn(|lane| product(lane).wrapping_add_signed(random.random_range(-1 << 28..1 << 28))),
                5 => c = from_fn(|lane| product(lane) ^ SIGN ^ random.random_range(0..1 << 26)),
                _ => {}
            }
            let arch = Arch::ALL[round % 2];
            let [scalar, vector] = [Simd::Off, Simd::Auto].map(|simd| multiply_add_lanes(arch, simd, &a, &b, &c));
            assert_eq!(vector, scalar, "{arch:?} {a:x?} {b:x?} {c:x?}");
        }
    }
}
