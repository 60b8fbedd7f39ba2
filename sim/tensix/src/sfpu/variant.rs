//! What tells one chip's Vector Unit from the other's. The modes that Wormhole lacks are in `operation`.

use ttsim_isa::Arch;

#[derive(Clone, Copy)]
pub(super) struct Variant {
    /// The unit waits for the results of the MAD sub-unit and of shuffles. Otherwise software must leave a gap.
    pub(super) stalls: bool,
    /// Loads and stores can convert between sign-magnitude and two's complement, a load of "8" takes seven bits, and
    /// a store of FP32 keeps denormals. `SFPLOAD.md`, `SFPSTORE.md`
    pub(super) has_older_formats: bool,
    /// Shifting lanes sideways brings in what the last rotation did, and not zero. `SFPSHFT2.md`
    pub(super) shifts_in_stale_lanes: bool,
    /// Looking at the top of a full stack of flags copies it to the bottom. `SFPPOPC.md`
    pub(super) corrupts_full_stack: bool,
    /// The steps that a seed takes before the last lane's generator gets it. Blackhole's were measured on cards, and
    /// Wormhole's are those of Tenstorrent's simulator.
    pub(super) seed_steps: u32,
    /// A seed from the Configuration Unit restarts the generators. On Blackhole cards only a core's store does.
    pub(super) instructions_seed: bool,
}

impl Variant {
    const BLACKHOLE: Self = Self {
        stalls: true,
        has_older_formats: false,
        shifts_in_stale_lanes: false,
        corrupts_full_stack: false,
        seed_steps: 36,
        instructions_seed: false,
    };
    const WORMHOLE: Self = Self {
        stalls: false,
        has_older_formats: true,
        shifts_in_stale_lanes: true,
        corrupts_full_stack: true,
        seed_steps: 34,
        instructions_seed: true,
    };

    #[inline(always)]
    pub(super) const fn of(arch: Arch) -> Self {
        arch.pick(Self::BLACKHOLE, Self::WORMHOLE)
    }
}
