//! The queues between a router and its NIU.

use crate::channel::Route;
use crate::grid::ChannelId;
use crate::{Destination, Header, NocTiming};
use borsh::{BorshDeserialize, BorshSerialize};
use std::collections::VecDeque;
use ttsim_traces::Cycle;

/// A node's queue of requests, or of responses.
#[derive(Clone, Debug, Default, BorshSerialize, BorshDeserialize)]
pub(crate) struct Lane {
    /// The packets that have flits still to come.
    pub packets: VecDeque<Header>,
    /// The cycle after the last flit that the NIU has announced.
    pub supplied_until: Cycle,
    /// The flits of the first packet that have come.
    pub injected: u16,
    /// The transaction that has begun and not ended.
    pub transaction: Option<(Destination, Route)>,
}

/// An NIU's buffer for the flits of requests, or of responses.
#[derive(Clone, Debug, BorshSerialize, BorshDeserialize)]
pub(crate) struct ReceiveBuffer {
    pub room: u32,
    /// The room that the shortest train with a header takes.
    pub least: u32,
    /// The channels whose front trains did not fit, in order of arrival.
    pub awaiting_credits: Vec<ChannelId>,
}

impl ReceiveBuffer {
    pub fn new(timing: &NocTiming, response: bool) -> Self {
        let least = if response { 1 } else { timing.ejection_flits / timing.ejection_requests };
        Self { room: timing.ejection_flits, least, awaiting_credits: Vec::new() }
    }

    #[inline]
    pub fn room_for(&self, first: u16, count: u16) -> u32 {
        if first == 0 && count > 0 { self.least.max(count.into()) } else { count.into() }
    }
}
