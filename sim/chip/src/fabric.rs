//! The two networks, and the packets in them.

use crate::niu::Packets;
use crate::outbox::{Lane, Message, Outbox};
use crate::spec::{ChipSpec, TileKind};
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_noc::{Axis, Header, Network};
use ttsim_traces::Cycle;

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
        let layout = spec.layout;
        let networks = [(0, Axis::X), (1, Axis::Y)].map(|(noc, first_axis)| {
            let mut network = Network::new(layout.width, layout.height, first_axis, spec.timings.noc);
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
        let mut data = outbox.data.as_slice();
        for message in outbox.messages.drain(..) {
            match message {
                Message::Open(lane, header, packet) => {
                    let receivers = self.networks[lane.noc].receivers(&header) as u32;
                    let tag = self.packets.insert(packet, (lane.noc, header.destination), receivers);
                    *self.sending(lane) = tag;
                    self.networks[lane.noc].open(Header { tag, ..header });
                }
                Message::Supply { lane, at, count, bytes } => {
                    let (tag, (train, rest)) = (*self.sending(lane), data.split_at(bytes as usize));
                    self.packets.supply(tag, count, train);
                    self.networks[lane.noc].supply(lane.node, lane.response, at, count);
                    data = rest;
                }
                Message::Release { lane, at, count, finished } => {
                    self.networks[lane.noc].release(lane.node, lane.response, at, count);
                    finished.into_iter().for_each(|tag| self.packets.finish(tag));
                }
            }
        }
        outbox.data.clear();
    }
}
