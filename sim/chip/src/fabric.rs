//! The two networks, and the packets in them.

use crate::chip::Chip;
use crate::niu::Packets;
use crate::outbox::{Lane, Message, Outbox};
use crate::spec::{ChipSpec, Coord, TileKind};
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_noc::{Axis, Header, LinkCounters, Network, Port};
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
        self.fabric.networks.iter().zip(0..).flat_map(move |(network, noc)| {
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

#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) struct Fabric {
    pub(crate) networks: [Network; 2],
    pub(crate) packets: Packets,
    /// The tag of the packet that each lane is sending.
    sending: Vec<u64>,
    width: u8,
}

impl Fabric {
    pub(crate) fn new(spec: &ChipSpec) -> Self {
        let layout = &spec.layout;
        let networks = [0, 1].map(|noc| {
            let mut network = spec.network(noc);
            for place in layout.places() {
                network.set_accepts_multicast(
                    layout.node(noc, place),
                    matches!(layout.kind(place), Some(TileKind::Tensix(_))),
                );
            }
            network
        });
        Self {
            networks,
            packets: Packets::default(),
            sending: vec![0; 4 * layout.places().count()],
            width: layout.width,
        }
    }

    pub(crate) fn due(&self) -> Cycle {
        self.networks[0].next_event().min(self.networks[1].next_event())
    }

    fn sending(&mut self, lane: Lane) -> &mut u64 {
        let router = usize::from(lane.node.y) * usize::from(self.width) + usize::from(lane.node.x);
        &mut self.sending[4 * router + 2 * lane.noc + usize::from(lane.response)]
    }

    /// Takes the messages out of an outbox.
    pub(crate) fn collect(&mut self, outbox: &mut Outbox) {
        for message in outbox.messages.drain(..) {
            match message {
                Message::Open(lane, header, packet) => {
                    let receivers = self.networks[lane.noc].receivers(&header) as u32;
                    let tag = self.packets.insert(packet, (lane.noc, header.destination), receivers);
                    *self.sending(lane) = tag;
                    self.networks[lane.noc].open(Header { tag, ..header });
                }
                Message::Supply { lane, at, count, data } => {
                    if !data.is_empty() {
                        outbox.spares.extend(self.packets.spares.pop());
                    }
                    let tag = *self.sending(lane);
                    self.packets.supply(tag, count, data);
                    self.networks[lane.noc].supply(lane.node, lane.response, at, count);
                }
                Message::Release { lane, at, first, count, finished } => {
                    self.networks[lane.noc].release(lane.node, lane.response, at, first, count);
                    finished.into_iter().for_each(|tag| self.packets.finish(tag));
                }
            }
        }
    }
}
