//! Trains of flits, the virtual channels that buffer them, and the links that those share.

use crate::grid::{ChannelId, NONE, Port};
use crate::{Network, Node};
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_traces::Cycle;

/// How the routers steer a transaction.
#[derive(Clone, Copy, Debug, BorshSerialize, BorshDeserialize)]
pub(crate) enum Route {
    /// In dimension order, taking a virtual channel of `class` at each hop.
    Unicast { to: Node, class: u8, buddy: Option<bool>, priority: u8 },
    /// Along a tree, whose virtual channels are claimed at its source.
    Multicast { tree: u32, include_source: bool },
}

/// Consecutive flits of one packet that move as one. A train of no flits only ends a transaction.
#[derive(Clone, Copy, Debug, BorshSerialize, BorshDeserialize)]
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
/// A channel that holds trains is either on the agenda, once, or waits in the one place that will put it back there.
#[derive(Clone, Debug, BorshSerialize, BorshDeserialize)]
pub(crate) struct Channel {
    /// When the train that was forwarded last has left the buffer.
    pub clear_at: Cycle,
    pub front: u32,
    pub back: u32,
    /// The credits that the sending router holds.
    pub room: u32,
    /// The channel whose front train waits for those credits.
    pub starved: ChannelId,
    /// The channel that the unicast transaction at the front has been assigned for its next hop.
    pub onward: ChannelId,
    /// In the first of two buddies: the first of the channels that wait to be assigned either.
    pub first_contender: ChannelId,
    /// The channel that waits behind this one for the same buddies.
    pub next_contender: ChannelId,
    pub link: u32,
    /// Where the link ends.
    pub node: Node,
    pub port: Port,
    pub dateline: bool,
    /// Whether a unicast transaction has been assigned this channel.
    pub assigned: bool,
}

impl Channel {
    pub fn new(link: usize, node: Node, port: Port, dateline: bool, room: u32) -> Self {
        Self {
            clear_at: Cycle::ZERO,
            front: NONE,
            back: NONE,
            room,
            starved: NONE,
            onward: NONE,
            first_contender: NONE,
            next_contender: NONE,
            link: link as u32,
            node,
            port,
            dateline,
            assigned: false,
        }
    }
}

/// A physical link, which carries one flit a cycle.
#[derive(Clone, Copy, Debug, Default, BorshSerialize, BorshDeserialize)]
pub(crate) struct Link {
    free_at: Cycle,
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

impl Network {
    /// Has the router look at a channel's front train at `at`.
    #[inline(always)]
    pub(crate) fn schedule(&mut self, channel: ChannelId, at: Cycle) {
        self.agenda.push(self.now, at, channel);
    }

    /// Puts a train that arrives at `arrival` at the back of a channel.
    #[inline(always)]
    pub(crate) fn enqueue(&mut self, id: ChannelId, train: u32, arrival: Cycle) {
        let joining = &mut self.trains[train];
        (joining.arrival, joining.next) = (arrival, NONE);
        let channel = &mut self.channels[id as usize];
        let back = std::mem::replace(&mut channel.back, train);
        if channel.front == NONE {
            channel.front = train;
            let at = arrival.max(channel.clear_at);
            self.schedule(id, at);
        } else {
            self.trains[back].next = train;
        }
    }

    /// Takes away a channel's front train, which starts to leave at `start`, and tells when it has gone.
    #[inline(always)]
    pub(crate) fn dequeue(&mut self, id: ChannelId, start: Cycle) -> Cycle {
        let channel = &mut self.channels[id as usize];
        let Train { next, count, .. } = self.trains[channel.front];
        let gone = start + u32::from(count.max(1));
        (channel.front, channel.clear_at) = (next, gone);
        let starved = std::mem::replace(&mut channel.starved, NONE);
        if channel.port != Port::Injection {
            channel.room += u32::from(count);
        } else if count > 0 {
            self.events.push(crate::Event::Drained { node: channel.node, at: gone, response: id & 1 == 1, count });
        }
        if next != NONE {
            self.schedule(id, gone.max(self.trains[next].arrival));
        }
        if starved != NONE {
            self.schedule(starved, start + self.timing.credit_cycles);
        }
        gone
    }
}
