//! The parameters of an NIU.

use ttsim_traces::parameters;

parameters! {
    /// The timing of an NIU.
    pub(crate) struct NiuTiming in "niu" {
        /// Cycles between an NIU and its router, in either direction.
        link_cycles in 1..=100 = 5, Approximate, "NoC/README.md#performance";
        /// Cycles that a flit spends inside an NIU, in either direction.
        pipeline_cycles in 1..=100 = 5, Fitted(noc, noc_pair), "single short transfers";
        /// Flits that can be in flight from an NIU to its router. Requests and responses each have this limit.
        injection_flits in 1..=4096 = 96, Assumed, "enough to keep the link busy";
        /// Responses that can be queued in an NIU before the NIU stops accepting requests.
        queued_responses in 1..=1024 = 8, Fitted(dram, dram_stream), "reads that share links";
        /// Cycles from a read request to its first data from L1, in addition to `niu.pipeline_cycles`. An NIU fetches
        /// data for one read at a time.
        l1_read_latency in 0..=1000 = 19, Fitted(noc, noc_pair),
            "single reads compared with single writes, and sequences of short reads",
            wormhole = 0, Fitted(noc, noc_pair), "single reads compared with single writes";
        /// Maximum cycles by which `--jitter` delays a packet, at the sender and again at the receiver.
        most_jitter in 1..=10_000 = 512, Simulator, "the time to cross the chip a few times";
    }
}

impl NiuTiming {
    /// Cycles from a tile's side of the NIU to the router, and from the router to there.
    pub(crate) fn crossing(&self) -> u32 {
        self.link_cycles + self.pipeline_cycles
    }
}
