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

#[inline(always)]
pub(super) fn lanewise(value: impl Fn(usize) -> u32) -> Vector {
    let mut vector = [0; LANES];
    for (lane, slot) in vector.iter_mut().enumerate() {
        *slot = value(lane);
    }
    vector
}

#[inline(always)]
pub(super) fn lanes_where(holds: impl Fn(usize) -> bool) -> Mask {
    let mut mask = 0;
    for lane in 0..LANES {
        mask |= all_if(holds(lane)) & 1 << lane;
    }
    mask
}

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
    lanewise(|lane| merge(all_if(has(mask, lane)), chosen[lane], other[lane]))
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
