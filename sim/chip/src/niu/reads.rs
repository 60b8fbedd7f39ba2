//! How fast an NIU takes up read requests, which depends on the memory behind it.

use crate::spec::{ChipSpec, TileKind};
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::TileId;
use ttsim_traces::Cycle;

#[derive(BorshSerialize, BorshDeserialize)]
pub(super) struct Reads {
    pub(super) are_from_l1: bool,
    /// Cycles that a read takes besides the endpoint's own latency.
    latency: u32,
    /// The fewest cycles from the start of one read to the start of the next.
    interval: u32,
    next_start: Cycle,
    /// Responses that can wait to be sent before the NIU stops taking requests.
    pub(super) queued_responses: u32,
}

impl Reads {
    pub(super) fn new(spec: &ChipSpec, tile: TileId) -> Self {
        let (niu, dram) = (spec.timings.niu, spec.reclocked(spec.timings.dram));
        let kind = spec.layout.kind(tile.place);
        let are_from_l1 = matches!(kind, Some(TileKind::Tensix(_) | TileKind::Ethernet(_)));
        let (latency, interval, queued_responses) = match kind {
            // The next fetch starts when the router has taken the response's header, and word of that has come back.
            _ if are_from_l1 => {
                (niu.l1_read_latency, niu.l1_read_latency + niu.crossing() + niu.link_cycles, niu.queued_responses)
            }
            Some(TileKind::Dram(..)) => (0, dram.request_interval, dram.queued_responses),
            _ => (0, 0, niu.queued_responses),
        };
        Self { are_from_l1, latency, interval, next_start: Cycle::ZERO, queued_responses }
    }

    /// Takes a request that has arrived by `now`, and returns when the NIU has done its part.
    pub(super) fn take(&mut self, now: Cycle) -> Cycle {
        let start = now.max(self.next_start);
        self.next_start = start + self.interval;
        start + self.latency
    }
}
