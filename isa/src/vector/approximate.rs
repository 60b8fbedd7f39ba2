//! The look-up tables and coefficient formats behind approximate functions.

use crate::fp32::{EXPONENT, HIDDEN_BIT, ONE, exponent};

/// The hardware's table holds the reciprocal of the middle of each interval, rounded to seven bits.
static RECIPROCAL_MANTISSAS: [u32; 128] = {
    let (mut table, mut index) = ([0; 128], 0);
    while index < table.len() {
        let middle = 257 + 2 * index as u32;
        table[index] = ((2 * 65536 + middle) / (2 * middle) - 128) << 16;
        index += 1;
    }
    table
};

/// The BF16 numbers that the exponential's table covers: 1/64 up to 2.
const TABULATED: std::ops::Range<u32> = 0x3C80..0x4000;

/// The hardware's table holds the exponential of each of them, truncated to BF16.
static EXPONENTIALS: [u16; (TABULATED.end - TABULATED.start) as usize] = {
    let (mut table, mut index) = ([0; _], 0);
    while index < table.len() {
        let x = f32::from_bits((TABULATED.start + index as u32) << 16) as f64;
        let (mut series, mut term) = (1.0, 24);
        while term > 0 {
            series = 1.0 + series * x / term as f64;
            term -= 1;
        }
        table[index] = ((series as f32).to_bits() >> 16) as u16;
        index += 1;
    }
    table
};

/// `1 / x` to seven bits, for `x` without its sign. `SFPARECIP.md`
#[inline(always)]
pub fn approximate_reciprocal(x: u32) -> u32 {
    let ordinary = 253_u32.saturating_sub(exponent(x)) << 23 | RECIPROCAL_MANTISSAS[(x >> 16) as usize % 128];
    match exponent(x) {
        0 => EXPONENT,
        253.. => 0,
        _ => ordinary,
    }
}

/// `e^x` to seven bits, for `x` below 2 and without its sign. The low half of `x` leaks through. `SFPARECIP.md`
#[inline(always)]
pub fn approximate_exponential(x: u32) -> u32 {
    let high = match x >> 16 {
        _ if x < HIDDEN_BIT => return ONE,
        high if high < TABULATED.start => 0x3F81,
        high if high < TABULATED.end => EXPONENTIALS[(high - TABULATED.start) as usize],
        _ => 0x4080,
    };
    u32::from(high) << 16 | x & 0xFFFF
}

/// The coefficient in the low byte of `bits`. `SFPLUT.md`
#[inline(always)]
pub fn lut8_to_fp32(bits: u32) -> u32 {
    if bits & 0xFF == 0xFF { 0 } else { (bits & 0x80) << 24 | (127 - (bits >> 4 & 7)) << 23 | (bits & 15) << 19 }
}

/// The coefficient in the low half of `bits`: FP16, but with no denormals, and zero for infinity. `SFPLUTFP32.md`
#[inline(always)]
pub fn lut16_to_fp32(bits: u32) -> u32 {
    let exponent = bits >> 10 & 31;
    (bits & 0x8000) << 16 | (if exponent == 31 { 0 } else { exponent + 112 }) << 23 | (bits & 0x3FF) << 13
}

#[cfg(test)]
mod tests {
    use super::*;

    fn apply(function: fn(u32) -> u32, x: f32) -> f32 {
        f32::from_bits(function(x.to_bits()))
    }

    #[test]
    fn the_approximations_give_the_manuals_values() {
        assert_eq!([1.0, 0.0, 1e38].map(|x| apply(approximate_reciprocal, x)), [255.0 / 256.0, f32::INFINITY, 0.0]);
        assert_eq!([1.0, 0.0, 2.0].map(|x| apply(approximate_exponential, x)), [2.703_125, 1.0, 4.0]);
    }

    #[test]
    fn the_approximations_keep_to_the_manuals_bounds() {
        for x in (0x3A00_0000..0x4000_0000).step_by(0x1001).map(f32::from_bits) {
            assert!((0.9944..1.0054).contains(&(apply(approximate_reciprocal, x) * x)), "1 / {x}");
            assert!((0.9922..1.016).contains(&(apply(approximate_exponential, x) / x.exp())), "exp {x}");
        }
    }

    #[test]
    fn coefficients_widen_as_the_manuals_tables_show() {
        assert_eq!(
            [0x0F, 0x90, 0x70, 0xFF].map(|bits| f32::from_bits(lut8_to_fp32(bits))),
            [1.9375, -0.5, 0.0078125, 0.0]
        );
        assert_eq!([0x3C00, 0, 0x7C00].map(|bits| f32::from_bits(lut16_to_fp32(bits))), [1.0, 1.0 / 32768.0, 0.0]);
    }
}
