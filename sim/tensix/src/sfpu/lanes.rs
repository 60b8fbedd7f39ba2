//! Loops over the 32 lanes, shaped so that the compiler vectorises them.

use ttsim_isa::Simd;
use ttsim_isa::vector::{LANES, Vector};

/// A set of lanes, lane 0 in bit 0.
pub(super) type Mask = u32;
pub(super) const ALL_LANES: Mask = Mask::MAX;
/// The lanes form a grid of this many columns.
pub(super) const COLUMNS: usize = 8;
pub(super) const ROWS: usize = LANES / COLUMNS;

/// Runs `work` as compiled for the instructions that `simd` allows. Only what is inlined into it gains.
#[inline(always)]
pub(super) fn compiled_for(simd: Simd, work: impl FnOnce()) {
    #[cfg(target_arch = "x86_64")]
    if simd.avx2() {
        #[target_feature(enable = "avx2,fma")]
        fn with_avx2(work: impl FnOnce()) {
            work();
        }
        // SAFETY: the host has AVX2 and FMA.
        return unsafe { with_avx2(work) };
    }
    #[inline(never)]
    fn plainly(_: Simd, work: impl FnOnce()) {
        work();
    }
    plainly(simd, work);
}

/// The vector with this value in each lane. A macro, since the compiler does not always inline a closure.
macro_rules! lanewise {
    (|$lane:ident| $value:expr) => {{
        let (mut vector, mut $lane) = ([0_u32; ttsim_isa::vector::LANES], 0);
        while $lane < ttsim_isa::vector::LANES {
            vector[$lane] = $value;
            $lane += 1;
        }
        vector
    }};
}

/// The lanes in which a condition holds.
macro_rules! lanes_where {
    (|$lane:ident| $holds:expr) => {{
        let (mut mask, mut $lane) = (0_u32, 0);
        while $lane < ttsim_isa::vector::LANES {
            mask |= u32::from($holds).wrapping_neg() & 1 << $lane;
            $lane += 1;
        }
        mask
    }};
}
pub(super) use {lanes_where, lanewise};

#[inline(always)]
pub(super) fn has(mask: Mask, lane: usize) -> bool {
    mask & 1 << lane != 0
}

/// All bits, or none.
#[inline(always)]
pub(super) fn all_if(condition: bool) -> u32 {
    u32::from(condition).wrapping_neg()
}

/// The bits of `chosen` where `mask` is set, and those of `other` elsewhere.
#[inline(always)]
pub(super) fn merge(mask: u32, chosen: u32, other: u32) -> u32 {
    chosen & mask | other & !mask
}

/// The lanes of `chosen` that are in `mask`, and those of `other` elsewhere.
#[inline(always)]
pub(super) fn select(mask: Mask, chosen: &Vector, other: &Vector) -> Vector {
    lanewise!(|lane| merge(all_if(has(mask, lane)), chosen[lane], other[lane]))
}

/// Every lane in the columns that the first row of `mask` names.
#[inline(always)]
pub(super) fn whole_columns(mask: Mask) -> Mask {
    (mask & 0xFF) * 0x0101_0101
}

#[inline(always)]
pub(super) fn overwrite(old: &mut Vector, lanes: Mask, new: &Vector) {
    *old = if lanes == ALL_LANES { *new } else { select(lanes, new, old) };
}
