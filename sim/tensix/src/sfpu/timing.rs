//! The Vector Unit's parameters.

ttsim_traces::parameters! {
    /// Timing of the Vector Unit.
    pub struct SfpuTiming in "sfpu" {
        /// Cycles from an instruction of the MAD sub-unit until its result can be read. Blackhole stalls a dependent
        /// instruction for this long if it detects the dependency.
        mad_cycles in 1..=100 = 2, Documented, "TensixCoprocessor/SFPMAD.md#instruction-scheduling";
        /// What happens on Wormhole when an instruction reads a MAD result too early. With 0 the instruction gets the
        /// old value, as on a card. With 1 the instruction stalls.
        missing_nop_waits in 0..=1 = 0, Simulator, "TensixCoprocessor/SFPMAD.md: a Wormhole card never stalls";
        /// Cycles from SFPSWAP, or on Blackhole an SFPSHFT2 that moves lanes sideways, to any instruction but SFPNOP.
        shuffle_cycles in 1..=100 = 2, Documented, "TensixCoprocessor/SFPSWAP.md#instruction-scheduling";
        /// Cycles from SFPSTORE until the Matrix Unit or a packer may read that block of Dst.
        store_cycles in 1..=100 = 5, Documented, "TensixCoprocessor/Dst.md#instruction-scheduling";
        /// Cycles from an SFPU instruction until STALLWAIT sees that the instruction has left the pipeline.
        drain_cycles in 1..=100 = 5, Assumed, "the same as a write to Dst";
    }
}
