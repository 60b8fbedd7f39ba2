//! The arithmetic of the Vector Unit (SFPU), one lane at a time. Values are raw bits; floats are FP32.
//!
//! The lane functions are free of data-dependent control flow, so a loop over [`LANES`] of them vectorises.

mod approximate;
mod integer;
mod multiply_add;
#[cfg(target_arch = "x86_64")]
mod multiply_add_avx2;
mod round;

pub use crate::fp32::{EXPONENT, HIDDEN_BIT, MANTISSA, ONE, SIGN, exponent, flush_denormal};
pub use approximate::{approximate_exponential, approximate_reciprocal, lut8_to_fp32, lut16_to_fp32};
pub use integer::{multiply_23, negate_if_negative, order_key, shift, shift_add_23};
pub use multiply_add::{multiply_add, multiply_add_lanes};
pub use round::{
    ROUND_NEAREST, ROUND_TO_ZERO, float_to_integer, integer_to_float, integer_to_float_stochastic, narrow_float,
    narrow_integer, next_random,
};

use crate::fp32::significand;

/// Lanes in an LReg.
pub const LANES: usize = 32;
/// The contents of an LReg.
pub type Vector = [u32; LANES];
