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
        /// Cycles that a controller loses when it turns from reading to writing, or back.
        turnaround_cycles in 0..=10_000 = 40, Fitted(ops, op_profile),
            "operations on the p100 that read and write at once",
            wormhole = 56, Fitted(ops, op_pipe), "ReLU on 64 cores";
        /// Bytes of waiting reads, or of waiting writes, that a controller serves together, for one turnaround.
        batch_bytes in 0..=1_048_576 = 4096, Assumed, "cards lose the same share on pages of 1 and 2 KiB";
        /// Bytes of writes that a channel takes, and acknowledges, before its controller has served them.
        write_buffer_bytes in 0..=1_048_576 = 16_384, Fitted(dram, dram_stream), "a stream of writes ends early by this",
            wormhole = 0, Documented, "DRAMTile/README.md#ordering: the controller acknowledges";
        /// The fewest cycles between two reads that an endpoint takes from one NoC.
        request_interval in 0..=1000 = 16, Measured, "silicon/dram.csv, dram_request",
            wormhole = 7, Measured, "silicon/dram.csv, dram_request";
        /// Responses that can wait in an endpoint's NIU before it stops taking requests.
        queued_responses in 1..=1024 = 8, Fitted(dram, dram_stream), "reads that share links",
            wormhole = 16, Approximate, "the read latency over the interval of requests";
        /// Cycles from a read request to its first data.
        read_latency in 1..=100_000 = 114, Fitted(dram, dram_core), "single reads",
            wormhole = 104, Fitted(dram, dram_core), "single reads";
        /// Cycles from a write's last data to its acknowledgement, beyond the NIU's own.
        write_latency in 0..=100_000 = 0, Fitted(dram, dram_core), "single writes: the write buffer answers at once",
            wormhole = 130, Fitted(dram, dram_core), "single writes";
    }
}
