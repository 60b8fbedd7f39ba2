//! The parameters of a DRAM channel.

use ttsim_traces::parameters;

parameters! {
    /// The timing of a DRAM channel.
    pub(crate) struct DramTiming in "dram" {
        /// GDDR6 controllers in a channel, each with its own bandwidth and an equal, contiguous share of the addresses.
        controllers in 1..=16 by doubling = 1, Approximate, "silicon/dram.csv: a channel acts as one",
            wormhole = 2, Documented, "DRAMTile/README.md";
        /// Bytes that a controller moves in a thousand cycles, after refresh and other overheads.
        bytes_per_kilocycle in 100..=10_000_000 = 47_100, Measured, "silicon/dram.csv, dram_stream",
            wormhole = 22_200, Measured, "DRAMTile/README.md#performance";
        /// The least that an access occupies a controller for, in bytes.
        burst_bytes in 16..=4096 = 64, Approximate, "the alignment of reads in the vendor's noc_parameters.h",
            wormhole = 32, Approximate, "the alignment of reads in NoC/Alignment.md";
        /// What a controller loses before an access that follows one in the other direction, in percent of its time.
        turnaround_percent in 0..=1000 = 37, Fitted(ops, op_profile),
            "operations on the p100 that read and write at once",
            wormhole = 28, Fitted(ops, op_pipe), "ReLU on 64 cores";
        /// Cycles from a read request to its first data.
        read_latency in 1..=100_000 = 110, Fitted(dram, dram_core), "single reads";
        /// Cycles from a write's last data to its acknowledgement.
        write_latency in 1..=100_000 = 1, Fitted(dram, dram_core), "single writes",
            wormhole = 130, Fitted(dram, dram_core), "single writes";
    }
}
