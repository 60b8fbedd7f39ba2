//! The arithmetic of the Vector Unit (SFPU), one lane at a time. Values are raw bits; floats are FP32.
//!
//! The lane functions are free of data-dependent control flow, so a loop over [`LANES`] of them vectorises.

mod approximate;
mod integer;
mod multiply_add;
#[cfg(target_arch = "x86_64")]
mod multiply_add_avx2;
mod round;

pub use approximate::{approximate_exponential, approximate_reciprocal, lut8_to_fp32, lut16_to_fp32};
pub use integer::{multiply_23, negate_if_negative, order_key, shift, shift_add_23};
pub use multiply_add::{multiply_add, multiply_add_lanes};
pub use round::{
    ROUND_NEAREST, ROUND_TO_ZERO, float_to_integer, integer_to_float, integer_to_float_stochastic, narrow_float,
    narrow_integer, next_random,
};

/// Lanes in an LReg.
pub const LANES: usize = 32;
/// The contents of an LReg.
pub type Vector = [u32; LANES];

/// The sign bit of a float or a sign-magnitude integer.
pub const SIGN: u32 = 1 << 31;
/// A float's exponent field, and the bits of infinity.
pub const EXPONENT: u32 = 0x7F80_0000;
/// A float's mantissa field.
pub const MANTISSA: u32 = 0x007F_FFFF;
/// The mantissa's implied leading bit, and the bits of the least normal float.
pub const HIDDEN_BIT: u32 = 1 << 23;
/// The float 1.0.
pub const ONE: u32 = 0x3F80_0000;

/// A float's biased exponent.
#[inline(always)]
pub const fn exponent(float: u32) -> u32 {
    float >> 23 & 0xFF
}

/// Turns a denormal into a zero of the same sign.
#[inline(always)]
pub const fn flush_denormal(float: u32) -> u32 {
    if float & EXPONENT == 0 { float & SIGN } else { float }
}

/// A normal float's 24-bit significand.
#[inline(always)]
const fn significand(float: u32) -> u32 {
    float & MANTISSA | HIDDEN_BIT
}
