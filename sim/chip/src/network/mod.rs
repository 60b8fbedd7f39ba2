//! One NoC with the packets in it. The routers are those of `ttsim_noc`, which move flits and know nothing of data.

mod atomic;
mod messages;
mod outbox;
mod packet;
mod transfers;

pub(crate) use atomic::Atomic;
pub use messages::{Message, Messages};
pub use outbox::Outbox;
pub(crate) use outbox::{Lane, Release, Supply};
pub(crate) use packet::{Issuer, Kind, Packet, Packets};
pub use transfers::Transfer;

use crate::spec::{ChipSpec, Layout, TileKind};
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_noc::{Event, Header, LinkCounters, Network, Node, Port};
use ttsim_traces::{Cycle, Noc0Coord};

/// What a link has carried so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LinkLoad {
    /// The NoC. Flits go towards greater physical coordinates on NoC 0, and towards lesser ones on NoC 1.
    pub noc: u8,
    /// The place of the router.
    pub place: Noc0Coord,
    /// Which of its links.
    pub port: Port,
    /// Flits, each of which took the link for a cycle.
    pub flits: u64,
    /// The cycles for which flits waited for the link, or for room beyond it, summed over the router's buffers.
    pub stalled_cycles: u64,
}

/// An agent's ends of both networks, during a window.
pub struct Links<'a> {
    /// The networks, which do not change until the window ends.
    pub nocs: &'a [Noc; 2],
    /// Where the agent's NIUs leave their messages for each.
    pub outboxes: [&'a mut Outbox; 2],
}

/// A network with its packets. The two of a chip can run on different threads.
#[derive(BorshSerialize, BorshDeserialize)]
#[repr(align(128))]
pub struct Noc {
    network: Network,
    pub(crate) packets: Packets,
    /// For each router, the tag of the packet that each of its lanes is sending.
    sending: Vec<[u64; 2]>,
    width: u8,
    #[borsh(skip)]
    arrivals: Vec<Event>,
}

impl Noc {
    pub(crate) fn new(spec: &ChipSpec, noc: usize) -> Self {
        let (layout, mut network) = (&spec.layout, spec.network(noc));
        for place in layout.places() {
            let is_worker = matches!(layout.kind(place), Some(TileKind::Tensix(_)));
            network.set_accepts_multicast(layout.node(noc, place), is_worker);
        }
        let sending = layout.places().map(|_| [0; 2]).collect();
        Self { network, packets: Packets::default(), sending, width: layout.width, arrivals: Vec::new() }
    }

    /// The number of a router, in the order of [`Layout::routers`].
    #[inline]
    pub fn router(&self, node: Node) -> usize {
        usize::from(node.y) * usize::from(self.width) + usize::from(node.x)
    }

    /// The next cycle in which a router has work.
    #[inline]
    pub fn due(&self) -> Cycle {
        self.network.next_event()
    }

    /// Takes the messages out of an outbox.
    pub fn collect(&mut self, outbox: &mut Outbox) {
        for Release { lane, at, first, count, finished } in outbox.releases.drain(..) {
            self.network.release(lane.node, lane.response, at, first, count);
            finished.into_iter().for_each(|tag| self.packets.finish(tag));
        }
        let mut opened = outbox.opened.drain(..);
        for Supply { lane, opens, at, count, data } in outbox.supplies.drain(..) {
            let router = self.router(lane.node);
            let tag = &mut self.sending[router][usize::from(lane.response)];
            if opens && let Some((header, packet)) = opened.next() {
                *tag = self.packets.insert(packet, header.destination, self.network.receivers(&header) as u32);
                self.network.open(Header { tag: *tag, ..header });
            }
            if !data.is_empty() {
                outbox.spares.extend(self.packets.spares.pop());
            }
            self.packets.supply(*tag, count, data);
            self.network.supply(lane.node, lane.response, at, count);
        }
    }

    /// Runs the routers up to cycle `until`.
    #[inline]
    pub fn advance(&mut self, until: Cycle) {
        self.arrivals.clear();
        self.network.advance(until, &mut self.arrivals);
    }

    /// What came out of the routers in the last [`Self::advance`], for the NIUs.
    #[inline]
    pub fn arrivals(&self) -> &[Event] {
        &self.arrivals
    }

    /// Has the host fetch an arrival's data into its cache, since another of its cores may have written that.
    #[inline]
    pub fn prefetch(&self, arrival: Event) {
        if let Event::Delivered { tag, first, count, .. } = arrival {
            self.packets.prefetch(tag, first, count);
        }
    }

    pub(crate) fn link_loads<'a>(&'a self, layout: &'a Layout, noc: u8) -> impl Iterator<Item = LinkLoad> + 'a {
        self.network.link_counters().map(move |LinkCounters { node, port, flits, stalled_cycles }| LinkLoad {
            noc,
            place: layout.place(noc.into(), node),
            port,
            flits,
            stalled_cycles,
        })
    }
}
