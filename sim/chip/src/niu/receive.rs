//! The NIU's way in: it writes arriving data, carries out requests and queues their responses.

use super::effects::{count_arrival, land};
use super::jitter::Stage;
use super::{Endpoint, Niu, Surroundings};
use crate::network::{Kind, Packet, Release};
use borsh::{BorshDeserialize, BorshSerialize};
use std::collections::VecDeque;
use ttsim_base::{Access, Fault};
use ttsim_noc::{Destination, Header};
use ttsim_traces::Cycle;

/// Consecutive flits of one packet, of which the first arrives in cycle `at`.
#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
pub(super) struct Train {
    pub(super) at: Cycle,
    pub(super) tag: u64,
    pub(super) first: u16,
    pub(super) count: u16,
}

/// One lane's flits, in order.
#[derive(Default, BorshSerialize, BorshDeserialize)]
pub(super) struct Receiver {
    queue: VecDeque<Train>,
    /// When the first train, whose write has been booked, takes effect.
    lands: Option<Cycle>,
}

impl Receiver {
    pub(super) fn arrive(&mut self, train: Train) {
        self.queue.push_back(train);
    }

    pub(super) fn due(&self, may_start: bool) -> Cycle {
        self.lands.or(self.queue.front().filter(|_| may_start).map(|train| train.at)).unwrap_or(Cycle::NEVER)
    }
}

impl Niu {
    pub(super) fn receive<E: Endpoint>(&mut self, response: bool, around: &mut Surroundings<E>) -> Result<(), Fault> {
        let (now, lane, packets) = (around.now, usize::from(response), around.packets);
        while self.receivers[lane].due(response || self.takes_requests()) <= now {
            let receiver = &mut self.receivers[lane];
            let train = receiver.queue[0];
            let packet = packets.get(train.tag);
            if receiver.lands.take().is_none() {
                if !response && train.first == 0 {
                    around.endpoint.admit(now, packet.issuer);
                }
                receiver.lands = Some(book(&mut around.endpoint, now, packet, train));
                continue;
            }
            receiver.queue.pop_front();
            let last = train.first + train.count == packet.flits();
            // The networks bring a multicast to every Tensix tile of its rectangle, which may have opted out.
            if !packet.multicast || around.endpoint.registers().accepts_multicast() {
                let span = packet.span(train.first, train.count);
                let landed = land(&mut around.endpoint, self.noc, packet, span.start, packets.data(train.tag, span));
                let answer = landed.map_err(|breach| packet.issuer.fault(now, breach))?;
                if last {
                    self.last_arrival = now;
                    count_arrival(&mut around.endpoint, self.noc, packet);
                    self.respond(around, packet, answer);
                }
            }
            let (at, finished) = (now + self.timing.crossing(), last.then_some(train.tag));
            around.outbox.releases.push(Release {
                lane: self.lane(response),
                at,
                first: train.first,
                count: train.count,
                finished,
            });
        }
        Ok(())
    }

    fn respond<E: Endpoint>(&mut self, around: &Surroundings<E>, request: &Packet, answer: u32) {
        let Some((node, packet)) = request.response(answer) else { return };
        let access = if let Kind::Read { .. } = request.kind { Access::Read } else { Access::Write };
        let header = Header {
            source: self.node,
            destination: Destination::One(node),
            class: 3,
            buddy: None,
            linked: false,
            priority: 0,
            flits: packet.flits(),
            tag: 0,
        };
        let taken = if access == Access::Read { self.reads.take(around.now) } else { around.now };
        let ready = self.jittered(Stage::Response, taken + around.endpoint.latency(access));
        self.senders[1].push(header, packet, request.address, ready);
    }
}

/// Books the memory for a train whose first flit is here, and returns when its effect lands.
fn book(endpoint: &mut impl Endpoint, now: Cycle, packet: &Packet, train: Train) -> Cycle {
    let span = packet.span(train.first, train.count);
    let (address, bytes) = (packet.address.wrapping_add(span.start.into()), span.len() as u32);
    let written = match packet.kind {
        Kind::InlineWrite { .. } | Kind::Atomic(_) | Kind::AtomicResponse(_) => {
            endpoint.book(Access::ReadModifyWrite, now, address, 4)
        }
        _ if bytes == 0 => now,
        _ if bytes < 16 => endpoint.book(Access::ReadModifyWrite, now, address, bytes),
        _ => endpoint.book(Access::Write, now, address, bytes),
    };
    written.max(now + u32::from(train.count))
}
