//! The two networks, and the packets in them.

use crate::chip::Chip;
use crate::niu::Packets;
use crate::parcel::{Parcel, Release, Supply};
use crate::spec::{ChipSpec, Coord, TileKind};
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_noc::{Axis, Event, Header, LinkCounters, Network, Node, Port};
use ttsim_traces::Cycle;

/// What a link has carried so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LinkLoad {
    /// The NoC. Flits go towards greater physical coordinates on NoC 0, and towards lesser ones on NoC 1.
    pub noc: u8,
    /// The physical place of the router.
    pub tile: Coord,
    /// Which of its links.
    pub port: Port,
    /// Flits, each of which took the link for a cycle.
    pub flits: u64,
    /// The cycles for which flits waited for the link, or for room beyond it, summed over the router's buffers.
    pub stalled_cycles: u64,
}

impl Chip {
    /// The running totals of every link of both NoCs, always in the same order.
    pub fn link_loads(&self) -> impl Iterator<Item = LinkLoad> {
        self.fabric.nocs.iter().zip(0..).flat_map(move |(Noc { network, .. }, noc)| {
            network.link_counters().map(move |LinkCounters { node, port, flits, stalled_cycles }| LinkLoad {
                noc,
                tile: self.spec().layout.place(noc.into(), node),
                port,
                flits,
                stalled_cycles,
            })
        })
    }
}

impl ChipSpec {
    /// Bytes of data in a flit.
    pub fn flit_bytes(&self) -> u32 {
        self.timings.noc.flit_bytes
    }

    /// An empty torus with the size, routes and timing of NoC 0 or NoC 1.
    pub fn network(&self, noc: usize) -> Network {
        let first_axis = if noc == 0 { Axis::X } else { Axis::Y };
        Network::new(self.layout.width, self.layout.height, first_axis, self.timings.noc)
    }
}

/// A network with its packets. The two can run on different threads.
#[derive(BorshSerialize, BorshDeserialize)]
#[repr(align(128))]
pub(crate) struct Noc {
    pub(crate) network: Network,
    pub(crate) packets: Packets,
    /// For each router, the tag of the packet that each of its lanes is sending.
    sending: Vec<[u64; 2]>,
    width: u8,
    /// What came out of it in the last window.
    #[borsh(skip)]
    pub(crate) events: Vec<Event>,
}

impl Noc {
    fn new(spec: &ChipSpec, noc: usize) -> Self {
        let (layout, mut network) = (&spec.layout, spec.network(noc));
        for place in layout.places() {
            let is_worker = matches!(layout.kind(place), Some(TileKind::Tensix(_)));
            network.set_accepts_multicast(layout.node(noc, place), is_worker);
        }
        let sending = layout.places().map(|_| [0; 2]).collect();
        Self { network, packets: Packets::default(), sending, width: layout.width, events: Vec::new() }
    }

    /// The number of a router, counted along the rows.
    pub(crate) fn router(&self, node: Node) -> usize {
        usize::from(node.y) * usize::from(self.width) + usize::from(node.x)
    }

    /// Takes the messages out of a parcel.
    pub(crate) fn collect(&mut self, parcel: &mut Parcel) {
        for Release { lane, at, first, count, finished } in parcel.releases.drain(..) {
            self.network.release(lane.node, lane.response, at, first, count);
            finished.into_iter().for_each(|tag| self.packets.finish(tag));
        }
        let mut opened = parcel.opened.drain(..);
        for Supply { lane, opens, at, count, data } in parcel.supplies.drain(..) {
            let router = self.router(lane.node);
            let tag = &mut self.sending[router][usize::from(lane.response)];
            if opens && let Some((header, packet)) = opened.next() {
                *tag = self.packets.insert(packet, header.destination, self.network.receivers(&header) as u32);
                self.network.open(Header { tag: *tag, ..header });
            }
            if !data.is_empty() {
                parcel.spares.extend(self.packets.spares.pop());
            }
            self.packets.supply(*tag, count, data);
            self.network.supply(lane.node, lane.response, at, count);
        }
    }
}

#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) struct Fabric {
    pub(crate) nocs: [Noc; 2],
}

impl Fabric {
    pub(crate) fn new(spec: &ChipSpec) -> Self {
        Self { nocs: [0, 1].map(|noc| Noc::new(spec, noc)) }
    }

    pub(crate) fn due(&self) -> Cycle {
        self.nocs[0].network.next_event().min(self.nocs[1].network.next_event())
    }

    /// Whether no packet is in flight.
    pub(crate) fn is_empty(&self) -> bool {
        self.nocs.iter().all(|noc| noc.packets.is_empty())
    }
}
