//! Conversions between `f64` and narrower floats that keep the bits of a NaN.
//!
//! The processor's own conversions make a signalling NaN quiet, and Rust does not promise that they keep its payload.

use half::{bf16, f16};

const WIDE_MANTISSA_BITS: u32 = f64::MANTISSA_DIGITS - 1;

/// A float that is narrower than `f64`.
pub(super) trait Float {
    /// The same value. A NaN keeps its sign, and its payload becomes the top of the wider one.
    fn widen(self) -> f64;
    /// The inverse of [`Self::widen`]. Other values are rounded to `f32` first, to nearest even.
    fn narrow(value: f64) -> Self;
}

macro_rules! impl_float {
    ($float:ty, $bits:ty, $from_f32:expr) => {
        impl Float for $float {
            fn widen(self) -> f64 {
                if !self.is_nan() {
                    return self.into();
                }
                let mantissa_bits = Self::MANTISSA_DIGITS - 1;
                let payload = u64::from(self.to_bits()) & ((1 << mantissa_bits) - 1);
                let infinity = if self.is_sign_negative() { f64::NEG_INFINITY } else { f64::INFINITY };
                f64::from_bits(infinity.to_bits() | payload << (WIDE_MANTISSA_BITS - mantissa_bits))
            }

            fn narrow(value: f64) -> Self {
                if !value.is_nan() {
                    return $from_f32(value as f32);
                }
                let mantissa_bits = Self::MANTISSA_DIGITS - 1;
                let payload = (value.to_bits() >> (WIDE_MANTISSA_BITS - mantissa_bits)) & ((1 << mantissa_bits) - 1);
                // With no payload it would be an infinity, so it becomes the quiet NaN.
                let payload = if payload == 0 { 1 << (mantissa_bits - 1) } else { payload as $bits };
                let infinity = if value.is_sign_negative() { Self::NEG_INFINITY } else { Self::INFINITY };
                Self::from_bits(infinity.to_bits() | payload)
            }
        }
    };
}

impl_float!(f32, u32, f32::from);
impl_float!(f16, u16, f16::from_f32);
impl_float!(bf16, u16, bf16::from_f32);
