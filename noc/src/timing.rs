//! The network's latencies and depths.

ttsim_traces::parameters! {
    /// Timing of one torus.
    pub struct NocTiming in "noc" {
        /// Cycles from a router to its neighbour.
        hop_cycles = 9, Documented, "NoC/README.md#performance";
        /// Flits that a virtual channel holds for one hop, those still on the link included.
        channel_flits = 24, Fitted, "assumed: enough for one channel to keep a link busy";
        /// Cycles from a flit leaving a full buffer to the restart of the router that feeds it.
        credit_cycles = 7, Fitted, "assumed equal to reservation_reply_cycles";
        /// Flits in an NIU's receive buffer, for each of requests and responses.
        ejection_flits = 128, Fitted, "assumed: enough for an NIU to keep its link busy";
        /// The most flits that cross a link before it is arbitrated again; 1 interleaves single flits.
        train_flits = 8, Fitted, "the model's granularity; the hardware's is 1";
        /// Cycles for each hop that the reply to a path reservation takes back to the source.
        reservation_reply_cycles = 7, Fitted, "published timings of unlinked multicasts: 16 cycles a hop in all";
        /// Cycles that a path reservation takes besides its hops.
        reservation_cycles = 5, Fitted, "published timings of unlinked multicasts";
    }
}

impl NocTiming {
    /// The nearest values with which flits can move: time passes on a hop, and a train fits every buffer.
    pub(crate) fn workable(self) -> Self {
        let (channel_flits, ejection_flits) = (self.channel_flits.max(1), self.ejection_flits.max(1));
        Self {
            hop_cycles: self.hop_cycles.max(1),
            credit_cycles: self.credit_cycles.max(1),
            train_flits: self.train_flits.clamp(1, channel_flits.min(ejection_flits).min(u16::MAX.into())),
            channel_flits,
            ejection_flits,
            ..self
        }
    }
}
