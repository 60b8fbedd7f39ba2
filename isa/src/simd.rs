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

/// Runs plain code on whole rows, compiled for AVX2 where that may be used. `work` must be inlined to gain from it.
#[inline(always)]
pub(crate) fn vectorised<T>(simd: Simd, work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if simd.avx2() {
        #[target_feature(enable = "avx2")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: the host has AVX2.
        return unsafe { with_avx2(work) };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = simd;
    work()
}
