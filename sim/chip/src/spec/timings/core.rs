//! The parameters of a core.

use ttsim_traces::parameters;

parameters! {
    /// The pipeline and caches of a core.
    pub(crate) struct CoreTiming in "core" {
        /// Cycles lost to a mispredicted branch.
        mispredict_bubble in 0..=100 = 4, Documented, "BabyRISCV/README.md#ex1",
            wormhole = 2, Documented, "BabyRISCV/README.md#integer-unit";
        /// Branches that the predictor remembers.
        predictor_entries in 1..=32 by doubling = 32, Assumed, "twice Wormhole's",
            wormhole = 16, Approximate, "BabyRISCV/InstructionRAM.md: 28 branches overwrite them all";
        /// Cycles for which a multiplication holds up the next instruction.
        multiply_cycles in 1..=100 = 1, Documented, "BabyRISCV/README.md#ex2",
            wormhole = 2, Documented, "BabyRISCV/README.md#integer-unit";
        /// Latency of a multiplication.
        multiply_latency in 1..=100 = 2, Documented, "BabyRISCV/README.md#ex2";
        /// Latency of a floating-point operation.
        float_latency in 1..=100 = 2, Documented, "BabyRISCV/README.md#ex2";
        /// Latency of a vector micro-operation: three stages, then retirement, since nothing is forwarded.
        vector_latency in 1..=100 = 4, Approximate, "BabyRISCV/README.md#retire-unit";
        /// Cycles that a vector load's data takes to retire, beyond a scalar load's latency.
        vector_load_delay in 1..=100 = 1, Approximate, "BabyRISCV/README.md#retire-unit";
        /// Cycles for a division by zero or one, or one that overflows.
        trivial_divide_cycles in 1..=100 = 2, Documented, "BabyRISCV/README.md#ex1";
        /// Cycles for any other division, beyond one for each bit of the dividend, taken in groups of four.
        divide_overhead in 1..=100 = 2, Measured, "silicon/riscv.csv, rv_brisc";
        /// Cycles for the slowest division.
        slowest_divide_cycles in 1..=100 = 33, Documented, "BabyRISCV/README.md#ex1";
        /// Cycles for a fence or CSR instruction, which the next instruction waits for.
        serializing_cycles in 1..=100 = 4, Measured, "silicon/riscv.csv, rv_bare";
        /// Latency of a load from local RAM or the L0 cache.
        local_load_latency in 1..=100 = 2, Documented, "BabyRISCV/README.md#loadstore-unit";
        /// Latency of a load from a mailbox, a PCBuf, TTSync or a Tensix semaphore.
        fifo_load_latency in 1..=100 = 3, Documented, "BabyRISCV/README.md#loadstore-unit";
        /// Latency of a load from Tensix GPRs or Tensix configuration.
        tensix_load_latency in 1..=100 = 4, Documented, "BabyRISCV/README.md#loadstore-unit";
        /// Latency of a load from TDMA-RISC.
        tdma_load_latency in 1..=100 = 4, Documented, "BabyRISCV/README.md#loadstore-unit",
            wormhole = 7, Documented, "BabyRISCV/README.md#loadstore-unit";
        /// Latency of a load from a NoC, overlay, interrupt or debug register.
        register_load_latency in 1..=100 = 7, Documented, "BabyRISCV/README.md#loadstore-unit";
        /// Latency of a load from L1 that meets no conflict.
        l1_load_latency in 1..=100 = 8, Documented, "BabyRISCV/README.md#loadstore-unit";
        /// Latency of an atomic that meets no conflict.
        atomic_latency in 1..=100 = 12, Documented, "BabyRISCV/README.md#loadstore-unit";
        /// Instructions that can be issued and not yet retired.
        retire_queue in 1..=64 = 8, Documented, "BabyRISCV/README.md#retire-unit";
        /// Sets in the instruction caches of BRISC, TRISC0 and TRISC2, each of two 16-byte lines.
        icache_sets in 1..=4096 by doubling = 128, Measured, "mesham/tt-sim, riscvbench; assumed for BRISC",
            wormhole = 64, Documented, "BabyRISCV/InstructionCache.md";
        /// Likewise for TRISC1, NCRISC and an Ethernet tile's cores.
        small_icache_sets in 1..=4096 by doubling = 128, Measured, "silicon/riscv.csv, rv_loop; assumed for NCRISC",
            wormhole = 16, Documented, "BabyRISCV/InstructionCache.md";
        /// Tenths of a cycle between the lines that are prefetched for BRISC, TRISC0 and TRISC2.
        prefetch_tenths in 10..=1000 = 50, Measured, "mesham/tt-sim, riscvbench; assumed for BRISC",
            wormhole = 46, Measured, "silicon/riscv.csv, rv_loop on TRISC0";
        /// Likewise for TRISC1, NCRISC and an Ethernet tile's cores.
        small_prefetch_tenths in 10..=1000 = 50, Measured, "silicon/riscv.csv, rv_loop; assumed for NCRISC",
            wormhole = 56, Measured, "silicon/riscv.csv, rv_loop; assumed for NCRISC";
        /// One access to the L0 cache in this many flushes it.
        l0_flush_period in 1..=65_536 = 128, Approximate, "BabyRISCV/README.md#l0-data-cache";
        /// Step commands that the debug interface needs for one instruction.
        debug_step_commands in 1..=2 = 2, Measured, "tt-exalens, hardware/blackhole/baby_risc_debug.py",
            wormhole = 1, Documented, "BabyRISCV/DebugInterface.md";
        /// Bytes of local RAM that are zeroed in a cycle after reset.
        local_clear_bytes in 1..=100 = 4, Approximate, "BabyRISCV/README.md#local-data-ram";
    }
}
