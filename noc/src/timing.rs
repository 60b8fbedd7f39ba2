//! The network's latencies and depths.

ttsim_traces::parameters! {
    /// Timing of one torus.
    pub struct NocTiming in "noc" {
        /// Bytes of data in a flit. `l1.noc_width` also limits the bytes that an NIU moves per cycle.
        flit_bytes in 8..=1024 by doubling = 64, Documented, "NoC/README.md", wormhole = 32, Documented, "NoC/README.md";
        /// Cycles from a router to its neighbour.
        hop_cycles in 1..=100 = 9, Documented, "NoC/README.md#performance";
        /// Depth of a virtual channel in flits, including flits still on the link. A full channel accepts no further
        /// train (see `noc.train_flits`).
        channel_flits in 1..=4096 = 26, Fitted(dram, dram_stream), "writes that share links",
            wormhole = 16, Documented, "DRAMTile/README.md#performance: 32 bytes, and 480 from a shared pool";
        /// Flits of buffer that the virtual channels of a router's input share. Each channel also has one flit of its
        /// own.
        pool_flits in 0..=16_384 = 66, Fitted(dram, dram_place), "reads that share links",
            wormhole = 44, Fitted(dram, dram_place),
                "DRAMTile/README.md gives 48, but some of those slots are waiting for credits";
        /// Cycles from the restart of a stalled packet until the flits upstream of its buffer arrive. If
        /// `noc.channel_flits` is smaller, the buffer empties and the link idles for the difference.
        restart_cycles in 0..=1000 = 28, Fitted(dram, dram_stream), "writes that share links";
        /// Cycles from a flit leaving a full buffer until the upstream router resumes sending.
        credit_cycles in 1..=100 = 7, Assumed, "equal to noc.reservation_reply_cycles";
        /// Flits in an NIU's receive buffer. Requests and responses each have a buffer of this size.
        ejection_flits in 1..=4096 = 66, Fitted(dram, dram_stream), "writes that share links";
        /// Maximum requests in an NIU's receive buffer, however short they are. Further requests wait in the routers
        /// and block the packets behind them.
        ejection_requests in 1..=4096 = 16, Fitted(dram, dram_stream), "reads that share links";
        /// Maximum flits in a train: the flits that cross a link together before the link is arbitrated again. 1
        /// interleaves single flits.
        train_flits in 1..=257 = 33, Simulator,
            "the model's granularity: a header and a BF16 tile; the hardware arbitrates every flit";
        /// Cycles per hop for the reply to a multicast's path reservation to return to the source.
        reservation_reply_cycles in 1..=100 = 7, Fitted(noc, noc_mcast),
            "unlinked multicasts, which take 16 cycles per hop in total";
        /// Fixed cycles of a multicast's path reservation, in addition to the cycles per hop.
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
