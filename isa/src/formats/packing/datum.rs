//! A datum between the early and the late conversion.

use crate::fp32::SIGN;

pub(super) const MANTISSA_BITS: u32 = 23;

/// The largest magnitude with a 5-bit exponent, which stands for infinity.
pub(super) const SHORT_MAX: u32 = 0x7FFF << 13;

/// The difference between the biases of 8-bit and 5-bit exponents.
pub(super) const REBIAS: u32 = (127 - 15) << MANTISSA_BITS;

/// The sort of value that the early conversion yields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// An 8-bit exponent and this many bits of mantissa.
    Long(u32),
    /// A 5-bit exponent and this many bits of mantissa.
    Short(u32),
    /// An integer of this many bits.
    Integer(u32),
}

/// From an 8-bit exponent to a 5-bit one. The binade below the least normal keeps its mantissa, as in the hardware.
#[inline(always)]
pub(super) fn narrow_exponent(datum: u32) -> u32 {
    let magnitude = (datum & !SIGN) as i32 - REBIAS as i32;
    datum & SIGN | magnitude.clamp(0, SHORT_MAX as i32) as u32 & SHORT_MAX
}

/// FP16's bits as a datum.
#[inline(always)]
pub(super) fn from_fp16(bits: u16) -> u32 {
    u32::from(bits & 0x8000) << 16 | u32::from(bits & 0x7FFF) << 13
}
