//! The parameters of a DRAM channel.

use ttsim_traces::parameters;

parameters! {
    /// The timing of a DRAM channel.
    pub(crate) struct DramTiming in "dram" {
        /// GDDR6 controllers in a channel. Each has its own bandwidth and an equal, contiguous share of the addresses.
        controllers in 1..=16 by doubling = 1, Approximate,
            "tests/calibration/tables/dram.csv, dram_stream: a channel behaves like a single controller",
            wormhole = 2, Documented, "DRAMTile/README.md";
        /// Bytes that a controller moves per 1,000 cycles, after refresh and other overheads.
        bytes_per_kilocycle in 100..=10_000_000 = 47_100, Measured,
            "tests/calibration/tables/dram.csv, dram_stream.bh.read.bank0.48cores",
            wormhole = 22_200, Measured, "DRAMTile/README.md#performance";
        /// Burst size in bytes. The time that an access occupies a controller is rounded up to whole bursts.
        burst_bytes in 16..=4096 = 64, Approximate, "the alignment of reads in tt-metal's noc_parameters.h",
            wormhole = 32, Approximate, "the alignment of reads in NoC/Alignment.md";
        /// Cycles that a controller loses when it switches from reading to writing, or back.
        turnaround_cycles in 0..=10_000 = 40, Fitted(ops, op_profile),
            "ops on the p100 that read and write DRAM at the same time",
            wormhole = 56, Fitted(ops, op_pipe), "ReLU on 64 cores";
        /// Bytes of queued reads, or of queued writes, that a controller serves as one batch. Each batch costs one
        /// turnaround.
        batch_bytes in 0..=1_048_576 = 4096, Assumed,
            "cards lose the same share of bandwidth with pages of 1 KiB and of 2 KiB";
        /// Bytes of writes that a channel accepts and acknowledges before its controller has served them.
        write_buffer_bytes in 0..=1_048_576 = 16_384, Fitted(dram, dram_stream),
            "how much earlier a stream of writes ends than its bandwidth allows",
            wormhole = 0, Documented, "DRAMTile/README.md#ordering: the controller itself acknowledges writes";
        /// Minimum cycles between two read requests that an endpoint accepts from one NoC.
        request_interval in 0..=1000 = 16, Measured, "tests/calibration/tables/dram.csv, dram_request.bh.interval",
            wormhole = 7, Measured, "tests/calibration/tables/dram.csv, dram_request.wh.interval";
        /// Responses that can be queued in an endpoint's NIU before the NIU stops accepting requests.
        queued_responses in 1..=1024 = 8, Fitted(dram, dram_stream), "reads that share links",
            wormhole = 16, Approximate, "dram.read_latency divided by dram.request_interval";
        /// Cycles from a read request to its first data.
        read_latency in 1..=100_000 = 114, Fitted(dram, dram_core), "single reads",
            wormhole = 104, Fitted(dram, dram_core), "single reads";
        /// Cycles from a write's last data to its acknowledgement, not counting the NIU's own cycles.
        write_latency in 0..=100_000 = 0, Fitted(dram, dram_core),
            "single writes; the write buffer acknowledges at once",
            wormhole = 130, Fitted(dram, dram_core), "single writes";
    }
}
