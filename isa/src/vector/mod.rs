//! The arithmetic of the Vector Unit (SFPU), one lane at a time. Values are raw bits; floats are FP32.
//!
//! The lane functions are free of data-dependent control flow, so a loop over [`LANES`] of them vectorises.

mod approximate;
#[cfg(target_arch = "x86_64")]
mod avx2;
mod integer;
mod lanes;
mod multiply_add;
mod round;

pub use crate::fp32::{EXPONENT, HIDDEN_BIT, MANTISSA, ONE, SIGN, exponent, flush_denormal};
pub use approximate::{approximate_exponential, approximate_reciprocal, lut8_to_fp32, lut16_to_fp32};
pub use integer::{multiply_23, negate_if_negative, order_key, shift, shift_add_23};
pub use lanes::{LANES, Vector};
pub use multiply_add::multiply_add;
pub use round::{
    ROUND_NEAREST, ROUND_TO_ZERO, float_to_integer, integer_to_float, integer_to_float_stochastic, narrow_float,
    narrow_integer, next_random,
};

use crate::{Arch, Simd};

/// The chip's multiply-add in every lane.
#[inline]
pub fn multiply_add_lanes(arch: Arch, simd: Simd, a: &Vector, b: &Vector, c: &Vector) -> Vector {
    #[cfg(target_arch = "x86_64")]
    if simd.avx2() {
        use avx2::multiply_add_lanes;
        // SAFETY: the host has AVX2 and FMA.
        return unsafe {
            match arch {
                Arch::Blackhole => multiply_add_lanes::<false>(a, b, c),
                Arch::Wormhole => multiply_add_lanes::<true>(a, b, c),
            }
        };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = simd;
    let scalar = arch.pick::<fn(_, _, _) -> _>(multiply_add, multiply_add::wormhole_multiply_add);
    std::array::from_fn(|lane| scalar(a[lane], b[lane], c[lane]))
}
