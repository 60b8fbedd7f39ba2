//! The Vector Unit's parameters.

ttsim_traces::parameters! {
    /// Timing of the Vector Unit.
    pub struct SfpuTiming in "sfpu" {
        /// Cycles from an instruction of the MAD sub-unit to one that Blackhole sees to read its result.
        mad_cycles in 1..=100 = 2, Documented, "TensixCoprocessor/SFPMAD.md#instruction-scheduling";
        /// On Wormhole, 0 gives an instruction that reads such a result too soon the old value, as cards do. 1 holds it.
        missing_nop_waits in 0..=1 = 0, Simulator, "no card waits: TensixCoprocessor/SFPMAD.md";
        /// Cycles from SFPSWAP, or on Blackhole an SFPSHFT2 that moves lanes sideways, to any instruction but SFPNOP.
        shuffle_cycles in 1..=100 = 2, Documented, "TensixCoprocessor/SFPSWAP.md#instruction-scheduling";
        /// Cycles from SFPSTORE until the Matrix Unit or a packer may read that block of Dst.
        store_cycles in 1..=100 = 5, Documented, "TensixCoprocessor/Dst.md#instruction-scheduling";
        /// Cycles from an instruction until STALLWAIT finds that it has left the pipeline.
        drain_cycles in 1..=100 = 5, Assumed, "as long as a write to Dst";
    }
}
