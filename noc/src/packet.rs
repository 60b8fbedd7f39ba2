//! What the NIUs hand to the network, and what it tells them.

use crate::{Node, Rectangle};
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_traces::Cycle;

/// The class bits of a multicast request's virtual channel.
pub(crate) const MULTICAST_CLASS: u8 = 2;
/// The class bits of a response's virtual channel.
pub(crate) const RESPONSE_CLASS: u8 = 3;

/// Where a packet goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Destination {
    /// One node. A packet for a node outside the grid is dropped at its source.
    One(Node),
    /// Many nodes, along a tree. Only requests can be multicast.
    Rectangle(Rectangle),
}

/// The part of a header flit that routers read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Header {
    /// The node that injects the packet.
    pub source: Node,
    /// Where it goes.
    pub destination: Destination,
    /// The virtual channel's class: 0 or 1 for a unicast request, 2 for a multicast, 3 for a response. A request
    /// whose class does not suit its destination travels in one that does.
    pub class: u8,
    /// A static buddy bit, or `None` to let each router choose.
    pub buddy: Option<bool>,
    /// Keeps the virtual channels of the route for the lane's next packet. If that one goes elsewhere, which the
    /// hardware does not survive, the route is given up first.
    pub linked: bool,
    /// Wins a contested virtual channel from any packet with a lower priority other than zero.
    pub priority: u8,
    /// The packet's length, with its header flit: at least 1.
    pub flits: u16,
    /// Opaque, and returned with each delivery.
    pub tag: u64,
}

impl Header {
    /// Whether the packet uses the lanes and buffers of responses.
    pub fn is_response(&self) -> bool {
        self.class == RESPONSE_CLASS
    }
}

/// Something that an NIU must act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// Flits of a packet leave a router for its NIU, one a cycle.
    Delivered {
        /// The receiver.
        node: Node,
        /// When the first of them leaves.
        at: Cycle,
        /// The header's tag.
        tag: u64,
        /// The header's class.
        class: u8,
        /// The index in the packet of the first of them; the header flit is 0.
        first: u16,
        /// How many they are.
        count: u16,
    },
    /// Flits have left a lane's injection buffer.
    Drained {
        /// The sender.
        node: Node,
        /// When all of them have left.
        at: Cycle,
        /// Whether it is the lane of responses.
        response: bool,
        /// How many they are.
        count: u16,
    },
}
