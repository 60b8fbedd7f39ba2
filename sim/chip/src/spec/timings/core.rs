//! The parameters of a core.

use ttsim_traces::parameters;

parameters! {
    /// The pipeline and caches of a core.
    pub(crate) struct CoreTiming in "core" {
        /// Cycles lost to a mispredicted branch.
        mispredict_bubble in 0..=100 = 4, Documented, "BabyRISCV/README.md#ex1",
            wormhole = 2, Documented, "BabyRISCV/README.md#integer-unit";
        /// Branches that the branch predictor remembers.
        predictor_entries in 1..=32 by doubling = 32, Assumed, "twice Wormhole's value",
            wormhole = 16, Approximate, "BabyRISCV/InstructionRAM.md: 28 branches overwrite all entries";
        /// Cycles from a multiplication until the next instruction can issue.
        multiply_cycles in 1..=100 = 1, Documented, "BabyRISCV/README.md#ex2",
            wormhole = 2, Documented, "BabyRISCV/README.md#integer-unit";
        /// Latency of a multiplication.
        multiply_latency in 1..=100 = 2, Documented, "BabyRISCV/README.md#ex2";
        /// Latency of a floating-point operation.
        float_latency in 1..=100 = 2, Documented, "BabyRISCV/README.md#ex2";
        /// Latency of a vector micro-operation. Results are not forwarded, so this is three stages plus retirement.
        vector_latency in 1..=100 = 4, Approximate, "BabyRISCV/README.md#retire-unit";
        /// Extra latency of a vector load over a scalar load, for retiring the data.
        vector_load_delay in 1..=100 = 1, Approximate, "BabyRISCV/README.md#retire-unit";
        /// Cycles for a division by zero, a division by one, or a division that overflows.
        trivial_divide_cycles in 1..=100 = 2, Documented, "BabyRISCV/README.md#ex1";
        /// Fixed cycles of an ordinary division. A division also takes one cycle for each significant bit of the
        /// dividend, rounded up to a multiple of four.
        divide_overhead in 1..=100 = 2, Measured, "tests/calibration/tables/riscv.csv, rv_brisc.bh.div_small";
        /// Cycles for the slowest division.
        slowest_divide_cycles in 1..=100 = 33, Documented, "BabyRISCV/README.md#ex1";
        /// Cycles from a fence or CSR instruction until the next instruction can issue.
        serializing_cycles in 1..=100 = 4, Measured,
            "tests/calibration/tables/riscv.csv, rv_bare.bh.fence and rv_bare.bh.csr_cycle";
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
        /// Latency of a load from L1 with no conflict.
        l1_load_latency in 1..=100 = 8, Documented, "BabyRISCV/README.md#loadstore-unit";
        /// Latency of an atomic with no conflict.
        atomic_latency in 1..=100 = 12, Documented, "BabyRISCV/README.md#loadstore-unit";
        /// Maximum number of instructions that are issued but not yet retired.
        retire_queue in 1..=64 = 8, Documented, "BabyRISCV/README.md#retire-unit";
        /// Sets in the instruction caches of BRISC, TRISC0 and TRISC2. Each set has two 16-byte lines.
        icache_sets in 1..=4096 by doubling = 128, Measured,
            "the riscvbench results in github.com/mesham/tt-sim; assumed for BRISC",
            wormhole = 64, Documented, "BabyRISCV/InstructionCache.md";
        /// Sets in the instruction caches of TRISC1, NCRISC and an Ethernet tile's cores. Each set has two 16-byte
        /// lines.
        small_icache_sets in 1..=4096 by doubling = 128, Measured,
            "tests/calibration/tables/riscv.csv, rv_loop.bh.addi1024 and rv_loop.bh.addi1280: TRISC1; assumed for \
             NCRISC",
            wormhole = 16, Documented, "BabyRISCV/InstructionCache.md";
        /// Interval between instruction lines prefetched for BRISC, TRISC0 and TRISC2, in tenths of a cycle.
        prefetch_tenths in 10..=1000 = 50, Measured,
            "the riscvbench results in github.com/mesham/tt-sim; assumed for BRISC",
            wormhole = 46, Measured, "tests/calibration/tables/riscv.csv, rv_loop.wh.addi1024.3cores.trisc0";
        /// Interval between instruction lines prefetched for TRISC1, NCRISC and an Ethernet tile's cores, in tenths of
        /// a cycle.
        small_prefetch_tenths in 10..=1000 = 50, Measured,
            "tests/calibration/tables/riscv.csv, rv_loop.bh.addi2048: TRISC1; assumed for NCRISC",
            wormhole = 56, Measured,
                "tests/calibration/tables/riscv.csv, rv_loop.wh.addi2048: TRISC1; assumed for NCRISC";
        /// Average number of accesses to the L0 data cache between its automatic flushes.
        l0_flush_period in 1..=65_536 = 128, Approximate, "BabyRISCV/README.md#l0-data-cache";
        /// Step commands that the debug interface needs to execute one instruction.
        debug_step_commands in 1..=2 = 2, Measured, "tt-exalens, hardware/blackhole/baby_risc_debug.py",
            wormhole = 1, Documented, "BabyRISCV/DebugInterface.md";
        /// Bytes of local RAM that are zeroed per cycle after a reset.
        local_clear_bytes in 1..=100 = 4, Approximate, "BabyRISCV/README.md#local-data-ram";
    }
}
