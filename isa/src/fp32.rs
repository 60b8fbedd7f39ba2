//! The fields of FP32, as raw bits.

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
pub(crate) const fn significand(float: u32) -> u32 {
    float & MANTISSA | HIDDEN_BIT
}
