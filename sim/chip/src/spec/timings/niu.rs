//! The parameters of an NIU.

use ttsim_traces::parameters;

parameters! {
    /// The timing of an NIU.
    pub(crate) struct NiuTiming in "niu" {
        /// Cycles between an NIU and its router, either way.
        link_cycles in 1..=100 = 5, Approximate, "NoC/README.md#performance";
        /// Cycles that a flit spends inside an NIU, either way.
        pipeline_cycles in 1..=100 = 5, Fitted(noc, noc_pair), "single short transfers";
        /// Flits of requests, and of responses, that can be on their way into the router.
        injection_flits in 1..=4096 = 96, Assumed, "enough to keep the link busy";
        /// Responses that can wait to be sent before the NIU stops taking requests.
        queued_responses in 1..=1024 = 8, Fitted(dram, dram_stream), "reads that share links";
        /// Cycles from a read request to its first data from L1, beyond the pipeline's. An NIU fetches for one read at a time.
        l1_read_latency in 0..=1000 = 19, Fitted(noc, noc_pair), "single reads against writes, and runs of short reads",
            wormhole = 0, Fitted(noc, noc_pair), "single reads against writes";
        /// The longest that jitter holds a packet, at each end.
        most_jitter in 1..=10_000 = 512, Simulator, "a few crossings of the chip";
    }
}

impl NiuTiming {
    /// Cycles from a tile's side of the NIU to the router, and from the router to there.
    pub(crate) fn crossing(&self) -> u32 {
        self.link_cycles + self.pipeline_cycles
    }
}
