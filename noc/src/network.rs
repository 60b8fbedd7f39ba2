//! The network's state, its interface to the NIUs, and the passage of time.

use crate::buffers::{Lane, ReceiveBuffer};
use crate::channel::{Channel, Link, ReadyQueue, Train};
use crate::grid::{ChannelId, Grid, NONE, Port};
use crate::packet::RESPONSE_CLASS;
use crate::slab::Slab;
use crate::tree::{Claim, Tree};
use crate::wheel::Wheel;
use crate::{Axis, Destination, Event, Header, NocTiming, Node};
use borsh::{BorshDeserialize, BorshSerialize};
use std::collections::VecDeque;
use std::mem;
use ttsim_traces::Cycle;

/// The traffic on one of a router's links.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LinkCounters {
    /// The router.
    pub node: Node,
    /// Which of its links.
    pub port: Port,
    /// The flits that it has carried.
    pub flits: u64,
    /// The cycles for which flits at the front of the router's buffers waited for it, summed over those buffers.
    pub stalled_cycles: u64,
}

/// What an NIU has announced for a cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, BorshSerialize, BorshDeserialize)]
enum Input {
    Release { node: Node, response: bool, room: u32 },
    Supply { node: Node, response: bool, count: u16 },
}

/// One torus, from router to router.
///
/// Inputs are stamped with a cycle no earlier than the last [`Network::advance`] reached. The flits' timing, and how
/// they are grouped into events, depend neither on how time is cut into calls nor on how early inputs were given.
#[derive(Clone, Debug, BorshSerialize, BorshDeserialize)]
pub struct Network {
    pub(crate) grid: Grid,
    pub(crate) first_axis: Axis,
    pub(crate) timing: NocTiming,
    /// The cycle being simulated, or the first that has not been.
    pub(crate) now: Cycle,
    pub(crate) channels: Vec<Channel>,
    /// For each channel, the one that waits behind it for the same pair of buddies.
    pub(crate) next_waiter: Vec<ChannelId>,
    pub(crate) links: Vec<Link>,
    pub(crate) trains: Slab<Train>,
    pub(crate) lanes: Vec<Lane>,
    pub(crate) open_packets: u64,
    pub(crate) receive_buffers: Vec<ReceiveBuffer>,
    pub(crate) accepts_multicast: Vec<bool>,
    pub(crate) trees: Slab<Tree>,
    /// The queue for each channel of the multicast class.
    pub(crate) claims: Vec<VecDeque<Claim>>,
    /// The channels whose front trains may be able to move.
    pub(crate) ready_queue: ReadyQueue,
    inputs: Wheel<Input, 4>,
    /// The caller's list, during [`Network::advance`].
    #[borsh(skip)]
    pub(crate) events: Vec<Event>,
    #[borsh(skip)]
    due_channels: Vec<ChannelId>,
    #[borsh(skip)]
    due_inputs: Vec<Input>,
}

impl Network {
    /// An empty torus whose unicasts travel along `first_axis` first, and whose nodes all accept multicasts.
    ///
    /// It has fewer than 1024 nodes.
    pub fn new(width: u8, height: u8, first_axis: Axis, timing: NocTiming) -> Self {
        let (grid, timing) = (Grid::new(width, height), timing.clamped());
        let mut channels = Vec::with_capacity(grid.links() * 16);
        for _class in 0..=RESPONSE_CLASS {
            for dateline in [false, true] {
                for (port, node) in Port::ALL.into_iter().flat_map(|port| grid.nodes().map(move |node| (port, node))) {
                    let (link, end) = (grid.link(node, port), grid.beyond(node, port));
                    let channel = Channel::new(link, end, port, dateline);
                    channels.extend([channel.clone(), channel]);
                }
            }
        }
        Self {
            grid,
            first_axis,
            timing,
            now: Cycle::ZERO,
            next_waiter: vec![NONE; channels.len()],
            channels,
            links: vec![Link::default(); grid.links()],
            trains: Slab::new(),
            lanes: vec![Lane::default(); grid.routers() * 2],
            open_packets: 0,
            receive_buffers: (0..grid.routers() * 2).map(|lane| ReceiveBuffer::new(&timing, lane % 2 == 1)).collect(),
            accepts_multicast: vec![true; grid.routers()],
            trees: Slab::new(),
            claims: vec![VecDeque::new(); grid.links() * 4],
            ready_queue: Wheel::new(),
            inputs: Wheel::new(),
            events: Vec::new(),
            due_channels: Vec::new(),
            due_inputs: Vec::new(),
        }
    }

    /// Opts a node in to or out of the multicasts that have not yet reached the front of their lanes.
    pub fn set_accepts_multicast(&mut self, node: Node, accepts: bool) {
        self.accepts_multicast[self.grid.router(node)] = accepts;
    }

    /// How many nodes will get a packet.
    pub fn receivers(&self, header: &Header) -> usize {
        match header.destination {
            Destination::One(node) => self.grid.contains(node).into(),
            Destination::Rectangle(rectangle) => (self.grid.nodes().zip(&self.accepts_multicast))
                .filter(|&(node, &accepts)| {
                    accepts && rectangle.covers(node) && (rectangle.include_source || node != header.source)
                })
                .count(),
        }
    }

    /// Queues a packet on its source's lane of requests or of responses. Its flits come through [`Network::supply`].
    pub fn open(&mut self, header: Header) {
        assert!(header.flits > 0, "a packet has a header flit");
        assert!(!header.is_response() || matches!(header.destination, Destination::One(_)), "a response is unicast");
        self.lanes[self.grid.lane(header.source, header.is_response())].packets.push_back(header);
        self.open_packets += 1;
    }

    /// The lane's next `count` flits reach the router one a cycle from `at`, or as soon after as its link is free.
    ///
    /// The injection buffer has no limit of its own: the NIU keeps one by counting [`Event::Drained`].
    pub fn supply(&mut self, node: Node, response: bool, at: Cycle, count: u16) {
        let lane = &mut self.lanes[self.grid.lane(node, response)];
        let at = at.max(self.now).max(lane.supplied_until);
        lane.supplied_until = at + u32::from(count);
        self.inputs.push(self.now, at, Input::Supply { node, response, count });
    }

    /// The NIU has consumed the flits of an [`Event::Delivered`], of responses or of requests, as of `at`.
    ///
    /// Without this the receive buffer fills, and backpressure builds up to the senders.
    pub fn release(&mut self, node: Node, response: bool, at: Cycle, first: u16, count: u16) {
        let room = self.receive_buffers[self.grid.lane(node, response)].room_for(first, count);
        self.inputs.push(self.now, at.max(self.now), Input::Release { node, response, room });
    }

    /// The next cycle in which something may move, or [`Cycle::NEVER`].
    #[inline]
    pub fn next_event(&self) -> Cycle {
        self.ready_queue.earliest().min(self.inputs.earliest())
    }

    /// Simulates all cycles before `until`, and appends what the NIUs must know.
    ///
    /// No event is earlier than the previous call's `until`, though some are later than this one's. Those of one node
    /// and kind are in time order.
    pub fn advance(&mut self, until: Cycle, events: &mut Vec<Event>) {
        mem::swap(&mut self.events, events);
        while self.next_event() < until.min(Cycle::NEVER) {
            self.now = self.next_event();
            if self.inputs.earliest() == self.now {
                self.take_inputs();
            }
            if self.ready_queue.earliest() == self.now {
                let mut due = mem::take(&mut self.due_channels);
                self.ready_queue.take_earliest(&mut due);
                due.iter().for_each(|&channel| self.forward(channel));
                due.clear();
                self.due_channels = due;
            }
        }
        self.now = self.now.max(until);
        mem::swap(&mut self.events, events);
    }

    #[inline(never)]
    fn take_inputs(&mut self) {
        let mut due = mem::take(&mut self.due_inputs);
        self.inputs.take_earliest(&mut due);
        // The order in which they were announced must not show.
        due.sort_unstable();
        for input in due.drain(..) {
            match input {
                Input::Release { node, response, room } => self.return_credits(node, response, room),
                Input::Supply { node, response, count } => self.inject(node, response, count),
            }
        }
        self.due_inputs = due;
    }

    /// Whether every flit of every opened packet has been delivered.
    pub fn is_empty(&self) -> bool {
        self.open_packets == 0 && self.trains.is_empty()
    }

    /// The traffic so far on every link.
    pub fn link_counters(&self) -> impl Iterator<Item = LinkCounters> {
        self.grid.nodes().flat_map(move |node| {
            Port::ALL.map(|port| {
                let Link { flits, stalled_cycles, .. } = self.links[self.grid.link(node, port)];
                LinkCounters { node, port, flits, stalled_cycles }
            })
        })
    }
}
