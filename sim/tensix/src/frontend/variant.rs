//! What tells one chip's frontend from the other's.

use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_isa::Arch;

#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
pub(super) struct Variant {
    /// The pushes that a TRISC can make in one cycle.
    pub(super) fused_pushes: u8,
    /// The first FIFO keeps a push until it has passed the Wait Gate, and takes `RESOURCEDECL`. `AutoTTSync.md`
    pub(super) has_auto_sync: bool,
    /// The width of template 1's loop counts. `MOPExpander.md`
    pub(super) count_bits: u8,
    /// A `MOP` of template 1 can carry those counts itself.
    pub(super) mop_has_counts: bool,
    /// A loop of one closing instruction runs once too often.
    pub(super) repeats_lone_end: bool,
    /// Any latched wait holds `SEMWAIT` back, and not just one that blocks the Sync Unit. `STALLWAIT.md`
    pub(super) any_wait_holds_semwait: bool,
}

impl Variant {
    const BLACKHOLE: Self = Self {
        fused_pushes: 4,
        has_auto_sync: true,
        count_bits: 10,
        mop_has_counts: true,
        repeats_lone_end: true,
        any_wait_holds_semwait: true,
    };
    const WORMHOLE: Self = Self {
        fused_pushes: 1,
        has_auto_sync: false,
        count_bits: 7,
        mop_has_counts: false,
        repeats_lone_end: false,
        any_wait_holds_semwait: false,
    };

    #[inline]
    pub(super) const fn of(arch: Arch) -> Self {
        arch.pick(Self::BLACKHOLE, Self::WORMHOLE)
    }
}
