//! Loops over the 32 lanes, shaped so that the compiler vectorises them.

use ttsim_isa::Simd;
use ttsim_isa::vector::{LANES, Vector};

/// A set of lanes, lane 0 in bit 0.
pub(super) type Mask = u32;
pub(super) const ALL_LANES: Mask = Mask::MAX;
/// The lanes form a grid of this many columns.
pub(super) const COLUMNS: usize = 8;
pub(super) const ROWS: usize = LANES / COLUMNS;

/// Which of the two builds of the lane loops runs.
#[derive(Clone, Copy)]
pub(super) struct Build {
    avx2: bool,
}

impl Build {
    #[inline(always)]
    pub(super) fn new(simd: Simd) -> Self {
        Self { avx2: simd.avx2() }
    }

    /// Runs `work` as a function of its own. Only what is inlined into it is built twice.
    #[inline(always)]
    pub(super) fn run(self, work: impl FnOnce()) {
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx2,fma")]
        fn with_avx2(work: impl FnOnce()) {
            work();
        }
        #[inline(never)]
        fn without_simd(work: impl FnOnce()) {
            work();
        }
        match self.avx2 {
            // SAFETY: `Simd::avx2` has found AVX2 and FMA on the host.
            #[cfg(target_arch = "x86_64")]
            true => unsafe { with_avx2(work) },
            _ => without_simd(work),
        }
    }
}

/// Runs an expression in the chosen [`Build`]. The compiler vectorises many small functions better than one large.
macro_rules! vectorised {
    ($build:expr, $work:expr) => {
        $build.run(
            #[inline(always)]
            || $work,
        )
    };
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
pub(super) use {lanes_where, lanewise, vectorised};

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
