//! Rounding, conversion and the pseudo-random generator.
//!
//! `SFPSTOCHRND` rounds a magnitude up when the 23 bits below the rounding point are at least `threshold`: random
//! bits, or one of the two constants here. Rounding up on equality is the hardware's documented bug.

use crate::fp32::{EXPONENT, MANTISSA, SIGN, exponent, significand};

/// The threshold that rounds to nearest, with ties away from zero.
pub const ROUND_NEAREST: u32 = 0x40_0000;
/// The threshold that rounds towards zero, unless every discarded bit is set.
pub const ROUND_TO_ZERO: u32 = MANTISSA;

/// One step of a lane's shift register. `VectorUnit.md#prng`
#[inline(always)]
pub fn next_random(state: u32) -> u32 {
    !(state ^ state << 10 ^ state << 30 ^ state << 31) & SIGN | state >> 1
}

/// Rounds away the low `discarded` bits of a float. Denormals become +0 and NaNs infinite. `SFPSTOCHRND_FloatFloat.md`
#[inline(always)]
pub fn narrow_float(float: u32, discarded: u32, threshold: u32) -> u32 {
    let (unit, remainder) = (1 << discarded, float & ((1 << discarded) - 1));
    let rounded = (float - remainder).wrapping_add(if remainder >= threshold >> (23 - discarded) { unit } else { 0 });
    let finite = if float & EXPONENT == 0 { 0 } else { rounded };
    if float & EXPONENT == EXPONENT { float & !MANTISSA } else { finite }
}

/// Rounds a float to a sign-magnitude integer of at most `limit`, which is below 2^16. `SFPSTOCHRND_FloatInt.md`
#[inline(always)]
pub fn float_to_integer(float: u32, limit: u32, threshold: u32) -> u32 {
    // From one half, below which even stochastic rounding gives zero, up to 2^16.
    let whole_bits = exponent(float).clamp(126, 143) - 126;
    let (whole, fraction) = (significand(float) >> (24 - whole_bits), significand(float) << (8 + whole_bits) >> 9);
    let magnitude = if exponent(float) < 126 { 0 } else { whole + u32::from(fraction >= threshold) };
    signed(float, magnitude.min(limit))
}

/// Shifts a sign-magnitude integer right, rounds it and limits its magnitude. `SFPSTOCHRND_IntInt.md`
#[inline(always)]
pub fn narrow_integer(integer: u32, distance: u32, limit: u32, threshold: u32) -> u32 {
    let (whole, fraction) = ((integer & !SIGN) >> (distance % 32), integer << 1 << (31 - distance % 32) >> 9);
    signed(integer, (whole + u32::from(fraction >= threshold)).min(limit))
}

#[inline(always)]
fn signed(sign: u32, magnitude: u32) -> u32 {
    if magnitude == 0 { 0 } else { sign & SIGN | magnitude }
}

/// The float nearest to a sign-magnitude integer, with ties to even. `SFPCAST_IntFloat.md`
#[inline(always)]
pub fn integer_to_float(integer: u32) -> u32 {
    integer & SIGN | ((integer & !SIGN) as i32 as f32).to_bits()
}

/// The same conversion, rounded by seven bits of `random`.
#[inline(always)]
pub fn integer_to_float_stochastic(integer: u32, random: u32) -> u32 {
    let zeros = (integer & !SIGN | 1).leading_zeros();
    let normalised = integer << zeros;
    let truncated = (158 - zeros) << 23 | normalised >> 8 & MANTISSA;
    let magnitude = truncated + u32::from(normalised & 0xFE > random >> 9 & 0xFE);
    integer & SIGN | if integer & !SIGN == 0 { 0 } else { magnitude }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_generator_feeds_back_the_inverted_parity_of_four_taps() {
        for state in [0, 1, 3, 0x20_0000, SIGN, 0x1234_5679, u32::MAX] {
            assert_eq!(next_random(state), !(state & 0x8020_0003).count_ones() << 31 | state >> 1);
        }
    }

    #[test]
    fn narrowing_a_float_rounds_ties_away_and_loses_nans() {
        let narrowed = [0x3F80_8000, 0x3F80_7FFF, 0xFFC0_0000, SIGN | 1].map(|x| narrow_float(x, 16, ROUND_NEAREST));
        assert_eq!(narrowed, [0x3F81_0000, 0x3F80_0000, 0xFF80_0000, 0]);
    }

    #[test]
    fn floats_round_to_bounded_integers() {
        let rounded = [0.49, -0.5, 2.5, -300.0, f32::NAN].map(|x| float_to_integer(x.to_bits(), 127, ROUND_NEAREST));
        assert_eq!(rounded, [0, SIGN | 1, 3, SIGN | 127, 127]);
    }

    #[test]
    fn rounding_to_zero_goes_wrong_for_the_three_documented_floats() {
        let floats = [0x3F7F_FFFD, 0x3F7F_FFFE, 0x3F7F_FFFF, 0x3FFF_FFFE, 0x3FFF_FFFF, 0x407F_FFFF];
        assert_eq!(floats.map(|float| float_to_integer(float, 255, ROUND_TO_ZERO)), [0, 1, 1, 1, 2, 3]);
    }

    #[test]
    fn narrowing_an_integer_rounds_by_the_bits_shifted_out() {
        let narrowed = [(5, 0), (SIGN | 6, 2), (SIGN | 1, 2), (9999, 1)];
        assert_eq!(
            narrowed.map(|(x, distance)| narrow_integer(x, distance, 127, ROUND_NEAREST)),
            [5, SIGN | 2, 0, 127]
        );
    }

    #[test]
    fn a_stochastic_cast_picks_either_neighbour_and_leaves_exact_values() {
        let cast = |integer, random| f32::from_bits(integer_to_float_stochastic(integer, random));
        assert_eq!([cast(0x100_0001, 0), cast(0x100_0001, u32::MAX)], [16_777_218.0, 16_777_216.0]);
        assert_eq!([cast(SIGN | 7, 0), cast(0, 0)], [-7.0, 0.0]);
    }
}
