//! The choice between scalar and vectorised arithmetic.

use borsh::{BorshDeserialize, BorshSerialize};

/// Which form of an operation runs. Both give the same bits; the scalar form is the specification.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Simd {
    /// Always the scalar form.
    Off,
    /// The vectorised form, if the host has the instructions.
    Auto,
}

impl Simd {
    /// Whether code compiled for AVX2 and FMA may and should be called.
    #[inline]
    pub fn avx2(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        return self == Self::Auto && is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
        #[cfg(not(target_arch = "x86_64"))]
        false
    }
}
