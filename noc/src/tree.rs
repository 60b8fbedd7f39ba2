//! A multicast in flight, and its claims on virtual channels.

use crate::grid::ChannelId;
use crate::{Node, Rectangle};
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_traces::Cycle;

/// A multicast transaction: one packet, or several linked ones.
#[derive(Clone, Debug, BorshSerialize, BorshDeserialize)]
pub(crate) struct Tree {
    pub source: Node,
    pub rectangle: Rectangle,
    pub buddy: Option<bool>,
    /// For each router, the channels that leave it by [`crate::Port`]. Empty until they are claimed.
    pub forks: Vec<[ChannelId; 3]>,
    /// Routers that the transaction's last train has yet to pass.
    pub routers_left: u32,
    /// Claims that stand behind another transaction's.
    pub claims_queued: u32,
    /// When the replies to all the claims granted so far have reached the source.
    pub reserved_at: Cycle,
}

/// A tree's place in the queue for a channel. The first in the queue holds the channel.
#[derive(Clone, Copy, Debug, BorshSerialize, BorshDeserialize)]
pub(crate) struct Claim {
    pub tree: u32,
    /// Hops from the source to the router that the channel leaves.
    pub depth: u32,
    /// The channel whose front train waits for this claim's turn.
    pub waiting: ChannelId,
}
