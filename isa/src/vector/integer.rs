//! Integer arithmetic.

use crate::fp32::{MANTISSA, SIGN, exponent, significand};

/// Orders floats and sign-magnitude integers: -NaN < -Inf < -0 < +0 < +Inf < +NaN. `SFPGT.md`
#[inline(always)]
pub fn order_key(bits: u32) -> i32 {
    (if bits & SIGN == 0 { bits } else { bits ^ !SIGN }) as i32
}

/// The magnitude of a two's complement integer; -2^31 stays as it is. `SFPABS.md`
#[inline(always)]
pub fn negate_if_negative(bits: u32) -> u32 {
    (bits as i32).unsigned_abs()
}

/// Shifts left by a positive `amount` and right by a negative one, modulo 32. `SFPSHFT.md`
#[inline(always)]
pub fn shift(bits: u32, amount: u32, arithmetic: bool) -> u32 {
    let distance = negate_if_negative(amount) % 32;
    let right = if arithmetic { (bits as i32 >> distance) as u32 } else { bits >> distance };
    if amount & SIGN == 0 { bits << distance } else { right }
}

/// The upper or lower 23 bits of the product of the low 23 bits of `a` and `b`. `SFPMUL24.md`
#[inline(always)]
pub fn multiply_23(a: u32, b: u32, upper: bool) -> u32 {
    if upper {
        ((u64::from(a & MANTISSA) * u64::from(b & MANTISSA)) >> 23) as u32
    } else {
        a.wrapping_mul(b) & MANTISSA
    }
}

/// What the float adder does to such a product when the addend `c` is not zero. `SFPMUL24.md`
#[inline(always)]
pub fn shift_add_23(product: u32, c: u32) -> u32 {
    const PRODUCT_EXPONENT: u32 = 129;
    let scale = exponent(c).max(PRODUCT_EXPONENT);
    let (product, distance) = (product >> ((scale - PRODUCT_EXPONENT) % 32), (scale - exponent(c)) % 32);
    let addend = significand(c) << 3;
    let (kept, lost) = (addend >> distance, addend & ((1 << distance) - 1));
    if exponent(c) == 0 || kept == 0 { product } else { (product + kept + (u32::from(lost > 0xFFFF) << 16)) & MANTISSA }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_order_is_total_with_nans_at_its_ends() {
        let ascending = [0xFFC0_0000, 0xFF80_0000, 0xBF80_0000, SIGN, 0, 0x3F80_0000, 0x7F80_0000, 0x7FC0_0000];
        assert!(ascending.map(order_key).is_sorted_by(|left, right| left < right));
    }

    #[test]
    fn a_negative_amount_shifts_right() {
        let by = |amount: i32, arithmetic| shift(0x8000_0010, amount as u32, arithmetic);
        assert_eq!([by(33, false), by(-4, false), by(-4, true)], [0x20, 0x0800_0001, 0xF800_0001]);
    }

    #[test]
    fn the_multiplier_is_23_bits_wide() {
        assert_eq!([false, true].map(|upper| multiply_23(u32::MAX, MANTISSA, upper)), [1, MANTISSA - 1]);
    }
}
