//! The network's latencies and depths.

ttsim_traces::parameters! {
    /// Timing of one torus.
    pub struct NocTiming in "noc" {
        /// Bytes of data in a flit. An NIU moves no more in a cycle than `l1.noc_width` allows.
        flit_bytes in 8..=1024 by doubling = 64, Documented, "NoC/README.md", wormhole = 32, Documented, "NoC/README.md";
        /// Cycles from a router to its neighbour.
        hop_cycles in 1..=100 = 9, Documented, "NoC/README.md#performance";
        /// Flits in a virtual channel, those still on the link included, at which it takes no further train.
        channel_flits in 1..=4096 = 26, Fitted(dram, dram_stream), "writes that share links",
            wormhole = 16, Documented, "DRAMTile/README.md#performance: 32 bytes, and 480 from a shared pool";
        /// Flits that the virtual channels of a router's input share. Each also has one flit of its own.
        pool_flits in 0..=16_384 = 66, Fitted(dram, dram_place), "reads that share links",
            wormhole = 44, Fitted(dram, dram_place), "of the 48 in DRAMTile/README.md, some await their credits";
        /// Cycles from a stopped packet's restart until the flits behind its buffer arrive. A shorter buffer runs dry.
        restart_cycles in 0..=1000 = 28, Fitted(dram, dram_stream), "writes that share links";
        /// Cycles from a flit leaving a full buffer to the restart of the router that feeds it.
        credit_cycles in 1..=100 = 7, Assumed, "equal to reservation_reply_cycles";
        /// Flits in an NIU's receive buffer, for each of requests and responses.
        ejection_flits in 1..=4096 = 66, Fitted(dram, dram_stream), "writes that share links";
        /// The most requests in that buffer, however short. The others wait in the routers, and block those behind them.
        ejection_requests in 1..=4096 = 16, Fitted(dram, dram_stream), "reads that share links";
        /// The most flits that cross a link before it is arbitrated again; 1 interleaves single flits.
        train_flits in 1..=257 = 33, Simulator,
            "the model's granularity, a header and a bf16 tile; the hardware's is 1";
        /// Cycles for each hop that the reply to a path reservation takes back to the source.
        reservation_reply_cycles in 1..=100 = 7, Fitted(noc, noc_mcast), "unlinked multicasts: 16 cycles a hop in all";
        /// Cycles that a path reservation takes besides its hops.
        reservation_cycles in 1..=100 = 5, Fitted(noc, noc_mcast), "unlinked multicasts";
    }
}

impl NocTiming {
    /// The nearest values with which flits can move: time passes on a hop, and a train fits a receive buffer.
    pub(crate) fn clamped(self) -> Self {
        // Twice this fits the 16 bits in which a channel counts.
        const MOST_FLITS: u32 = 1 << 14;
        let ejection_flits = self.ejection_flits.max(1);
        Self {
            hop_cycles: self.hop_cycles.max(1),
            credit_cycles: self.credit_cycles.max(1),
            train_flits: self.train_flits.clamp(1, ejection_flits.min(MOST_FLITS)),
            channel_flits: self.channel_flits.clamp(1, MOST_FLITS),
            ejection_flits,
            ejection_requests: self.ejection_requests.max(1),
            ..self
        }
    }
}
