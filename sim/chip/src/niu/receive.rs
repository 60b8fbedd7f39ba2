//! The NIU's way in: it writes arriving data, carries out requests and queues their responses.

use super::jitter::Stage;
use super::{Endpoint, Niu, Surroundings};
use crate::network::{Kind, Packet, Release};
use borsh::{BorshDeserialize, BorshSerialize};
use std::collections::VecDeque;
use ttsim_base::{Access, Breach, Event, EventLog, EventMask, Fault};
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
                let answer = self.land(around, packet, train).map_err(|breach| packet.issuer.fault(now, breach))?;
                if last {
                    self.last_arrival = now;
                    around.endpoint.registers().counters.received(packet);
                    if let Some(log) = around.endpoint.events().filter(|log| log.wants(EventMask::NOC_PACKETS)) {
                        self.emit_arrival(log, packet);
                    }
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

    #[cold]
    fn emit_arrival(&self, log: &mut EventLog, packet: &Packet) {
        let (ticket, site) = (packet.issuer.ticket(self.noc), packet.issuer.site);
        match packet.kind {
            Kind::Read { .. } => {}
            Kind::Write { .. } | Kind::InlineWrite { .. } | Kind::Atomic(_) => {
                log.push(Event::Landed(ticket, site, packet.address as u32, packet.extent() as u16))
            }
            _ => log.push(Event::Answered(ticket)),
        }
    }

    /// Makes a train's effect on memory. Returns what an atomic found there.
    fn land<E: Endpoint>(&self, around: &mut Surroundings<E>, packet: &Packet, train: Train) -> Result<u32, Breach> {
        let (origin, endpoint) = (packet.issuer.origin(self.noc), &mut around.endpoint);
        let span = packet.span(train.first, train.count);
        let (address, data) =
            (packet.address.wrapping_add(span.start.into()), around.packets.data(train.tag, span.clone()));
        match packet.kind {
            Kind::InlineWrite { word, enables: 0xF } | Kind::AtomicResponse(word) => {
                endpoint.write(origin, address, &word.to_le_bytes())?
            }
            Kind::InlineWrite { word, enables } => {
                for index in (0..16).filter(|index| enables >> index & 1 != 0) {
                    endpoint.write(origin, address + index, &[word.to_le_bytes()[index as usize % 4]])?;
                }
            }
            Kind::Atomic(atomic) => {
                let mut row = [0; 16];
                endpoint.read(origin, address & !15, &mut row)?;
                let old: [u32; 4] = std::array::from_fn(|index| u32::from_le_bytes(row.as_chunks().0[index]));
                let mut new = old;
                atomic.apply(&mut new)?;
                for index in (0..4).filter(|&index| new[index] != old[index]) {
                    endpoint.write(origin, address & !15 | (index as u64) << 2, &new[index].to_le_bytes())?;
                }
                return Ok(old[(address >> 2) as usize % 4]);
            }
            _ if data.is_empty() => {}
            Kind::Write { enables: Some(enables), .. } => {
                for index in (0..data.len()).filter(|index| enables >> index & 1 != 0) {
                    endpoint.write(origin, address.wrapping_add(index as u64), &data[index..=index])?;
                }
            }
            Kind::Write { header_copy: Some(copy), .. } if span.start == 0 => {
                endpoint.write(origin, address, data)?;
                endpoint.write(origin, copy.into(), &data[..data.len().min(16)])?;
            }
            _ => endpoint.write(origin, address, data)?,
        }
        Ok(0)
    }

    fn respond<E: Endpoint>(&mut self, around: &Surroundings<E>, request: &Packet, answer: u32) {
        let Some((node, address)) = request.reply else { return };
        let (kind, bytes, access) = match request.kind {
            Kind::Read { bytes } => (Kind::ReadResponse, bytes, Access::Read),
            Kind::Atomic(_) => (Kind::AtomicResponse(answer), 0, Access::Write),
            _ => (Kind::WriteAcknowledgement, 0, Access::Write),
        };
        let packet = Packet { kind, address, bytes, multicast: false, reply: None, ..*request };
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
        let mut ready = around.now + around.endpoint.latency(access);
        if let Some(next_read) = self.next_read.as_mut().filter(|_| access == Access::Read) {
            ready = (ready + self.timing.l1_read_latency).max(*next_read);
            *next_read = ready + self.timing.l1_read_interval;
        }
        let ready = self.jittered(Stage::Response, ready);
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
