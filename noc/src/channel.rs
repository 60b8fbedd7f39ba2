//! Trains of flits, the virtual channels that buffer them, and the links that those share.

use crate::Node;
use crate::grid::{ChannelId, NONE, Port};
use crate::slab::Slab;
use crate::wheel::Wheel;
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_traces::Cycle;

/// The channels whose front trains may be able to move, by the cycle in which to try.
pub(crate) type ReadyQueue = Wheel<ChannelId, 4>;

/// Ends a channel's list of trains.
pub(crate) const NO_TRAIN: u32 = u32::MAX;

/// How the routers steer a transaction.
#[derive(Clone, Copy, Debug, BorshSerialize, BorshDeserialize)]
pub(crate) enum Route {
    /// In dimension order, taking a virtual channel of `class` at each hop.
    Unicast { to: Node, class: u8, buddy: Option<bool>, priority: u8 },
    /// Along a tree, whose virtual channels are claimed at its source. Its index is in bytes, to keep a train small.
    Multicast { tree: [u8; 4], include_source: bool },
}

/// Consecutive flits of one packet that move as one. A train of no flits only ends a transaction.
#[derive(Clone, Copy, Debug, BorshSerialize, BorshDeserialize)]
#[repr(align(32))]
pub(crate) struct Train {
    /// When its first flit reaches the router at the end of its channel.
    pub arrival: Cycle,
    pub tag: u64,
    pub route: Route,
    /// The train behind it in its channel.
    pub next: u32,
    pub first: u16,
    pub count: u16,
    pub class: u8,
    /// Ends its transaction, and so frees each virtual channel that it enters.
    pub last: bool,
}

/// A virtual channel of a link, with its buffer in the router at the link's end.
///
/// A channel that holds trains is either in the ready queue, once, or waits in the one place that will put it back there.
#[derive(Clone, Debug, BorshSerialize, BorshDeserialize)]
#[repr(align(32))]
pub(crate) struct Channel {
    /// When the train that was forwarded last has left the buffer.
    pub clear_at: Cycle,
    pub front: u32,
    pub back: u32,
    /// The flits of its trains, for which the sending router has spent credits.
    pub held: u16,
    /// The channel whose front train waits for those credits.
    pub awaiting_credits: ChannelId,
    /// The channel that the unicast transaction at the front has been assigned for its next hop.
    pub onward: ChannelId,
    /// In the first of two buddies: the first of the channels that wait to be assigned either.
    pub first_waiter: ChannelId,
    pub link: u16,
    /// Where the link ends.
    pub node: Node,
    pub port: Port,
    pub dateline: bool,
    /// Whether a unicast transaction has been assigned this channel.
    pub assigned: bool,
}

impl Channel {
    pub fn new(link: usize, node: Node, port: Port, dateline: bool) -> Self {
        Self {
            clear_at: Cycle::ZERO,
            front: NO_TRAIN,
            back: NO_TRAIN,
            held: 0,
            awaiting_credits: NONE,
            onward: NONE,
            first_waiter: NONE,
            link: link as u16,
            node,
            port,
            dateline,
            assigned: false,
        }
    }

    /// The flits that it has taken from its link's pool, if a channel can hold `depth`.
    #[inline(always)]
    pub fn pooled(&self, depth: u32) -> u32 {
        u32::from(self.held).min(depth).saturating_sub(1)
    }

    /// Puts a train that arrives at `arrival` at the back. If it is the only one, tells when it can move on.
    #[inline(always)]
    pub fn push(&mut self, trains: &mut Slab<Train>, train: u32, arrival: Cycle) -> Option<Cycle> {
        let joining = &mut trains[train];
        (joining.arrival, joining.next) = (arrival, NO_TRAIN);
        let back = std::mem::replace(&mut self.back, train);
        if self.front != NO_TRAIN {
            trains[back].next = train;
            return None;
        }
        self.front = train;
        Some(arrival.max(self.clear_at))
    }
}

const _: () = assert!(size_of::<Train>() == 32 && size_of::<Channel>() == 32, "a hop touches few cache lines");

/// A physical link, which carries one flit a cycle.
#[derive(Clone, Copy, Debug, Default, BorshSerialize, BorshDeserialize)]
pub(crate) struct Link {
    free_at: Cycle,
    /// The flits that its channels have taken from the pool at its end.
    pub pooled: u32,
    pub flits: u64,
    pub stalled_cycles: u64,
}

impl Link {
    /// Gives a train that has waited since `ready` the link's next turn, and tells when that starts.
    ///
    /// A channel asks for one train at a time, so serving them in order is round-robin between virtual channels.
    #[inline]
    pub fn book(&mut self, now: Cycle, ready: Cycle, count: u16) -> Cycle {
        let start = now.max(self.free_at);
        self.free_at = start + u32::from(count);
        self.flits += u64::from(count);
        self.stalled_cycles += start - ready;
        start
    }
}
