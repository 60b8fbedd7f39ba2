//! The NIU's way out: it reads a packet's data and feeds the router as fast as credits come back.

use super::effects::count_departure;
use super::jitter::Stage;
use super::{Endpoint, Niu, Surroundings};
use crate::network::{Packet, Supply};
use borsh::{BorshDeserialize, BorshSerialize};
use std::collections::VecDeque;
use ttsim_base::{Access, Fault};
use ttsim_noc::{Destination, Header};
use ttsim_traces::Cycle;

#[derive(BorshSerialize, BorshDeserialize)]
struct Outgoing {
    header: Header,
    packet: Packet,
    /// Where the data comes from.
    source: u64,
    /// When its next flits can be read.
    ready: Cycle,
    sent: u16,
}

impl Outgoing {
    fn next_train(&self, train_flits: u16) -> u16 {
        (self.header.flits - self.sent).min(train_flits)
    }
}

/// One lane's packets, in order.
#[derive(BorshSerialize, BorshDeserialize)]
pub(super) struct Sender {
    queue: VecDeque<Outgoing>,
    /// The most flits that move in one step.
    train_flits: u16,
    capacity: u32,
    credits: u32,
    /// Credits on their way back, and when they arrive.
    returning: VecDeque<(Cycle, u16)>,
    /// For the last packet but one and the last, if they reserve a path: the flits sent after their headers.
    reserving: [Option<u32>; 2],
    /// Whether the last packet was linked to the next.
    linked: bool,
    /// All flits so far.
    injected: u64,
    /// Whether a packet has reserved a path since the buffer was last empty.
    is_backed_up: bool,
    /// The packets that have entered the buffer since then, each with `injected` as of its last flit. On a card no data
    /// leaves the NIU during a reservation (`NoC/README.md`), so they count as sent only when they have drained.
    held: VecDeque<(u64, Packet)>,
}

impl Sender {
    pub(super) fn new(credits: u32, train_flits: u32) -> Self {
        let train_flits = train_flits.min(credits).clamp(1, u16::MAX.into()) as u16;
        Self {
            queue: VecDeque::new(),
            train_flits,
            capacity: credits,
            credits,
            returning: VecDeque::new(),
            reserving: [None; 2],
            linked: false,
            injected: 0,
            is_backed_up: false,
            held: VecDeque::new(),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.queue.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    pub(super) fn push(&mut self, header: Header, packet: Packet, source: u64, ready: Cycle) {
        self.queue.push_back(Outgoing { header, packet, source, ready, sent: 0 });
    }

    /// The packets of which no flit has left.
    pub(super) fn unsent(&self) -> impl Iterator<Item = (Destination, Packet)> {
        self.queue.iter().filter(|it| it.sent == 0).map(|it| (it.header.destination, it.packet))
    }

    pub(super) fn credit(&mut self, at: Cycle, count: u16) {
        self.returning.push_back((at, count));
    }

    pub(super) fn holds_packets(&self) -> bool {
        !self.held.is_empty()
    }

    fn take_credits(&mut self, now: Cycle) {
        while let Some(&(_, count)) = self.returning.front().filter(|credit| credit.0 <= now) {
            self.credits += u32::from(count);
            self.returning.pop_front();
        }
    }

    /// When the first of the held packets has drained.
    #[inline]
    pub(super) fn departure_due(&self) -> Cycle {
        let Some(&(end, _)) = self.held.front() else { return Cycle::NEVER };
        self.credits_due(self.capacity.saturating_sub((self.injected - end) as u32), Cycle::ZERO)
    }

    /// When the next train is ready and has its credits.
    pub(super) fn due(&self) -> Cycle {
        let Some(front) = self.queue.front() else { return Cycle::NEVER };
        let mut needed = front.next_train(self.train_flits).into();
        // On cards, a core cannot issue packets in the shadow of a path reservation, but for the one that follows it.
        if let (0, Some(since)) = (front.sent, self.reserving[0]) {
            needed = self.capacity.saturating_sub(since).max(needed);
        }
        self.credits_due(needed, front.ready)
    }

    /// The first cycle from `at` in which it has so many credits.
    #[inline]
    fn credits_due(&self, needed: u32, mut at: Cycle) -> Cycle {
        let (mut credits, mut returning) = (self.credits, self.returning.iter());
        while credits < needed {
            let Some(&(arrives, count)) = returning.next() else { return Cycle::NEVER };
            (credits, at) = (credits + u32::from(count), at.max(arrives));
        }
        at
    }
}

impl Niu {
    pub(super) fn send<E: Endpoint>(&mut self, around: &mut Surroundings<E>) -> Result<(), Fault> {
        let now = around.now;
        while self.senders[0].departure_due() <= now
            && let Some((_, packet)) = self.senders[0].held.pop_front()
        {
            count_departure(&mut around.endpoint, self.noc, &packet);
        }
        if now < self.link_free {
            return Ok(());
        }
        if self.senders[0].is_empty()
            && around.endpoint.registers().command_due() <= now
            && let Some((header, packet, source)) = around.endpoint.registers().start_packet()
        {
            let ready = self.jittered(Stage::Request, now);
            self.senders[0].push(header, packet, source, ready);
        }
        // The lane that has been ready for longer gets the link.
        let [request, response] = [self.senders[0].due(), self.senders[1].due()];
        if request.min(response) <= now { self.send_train(response <= request, around) } else { Ok(()) }
    }

    fn send_train<E: Endpoint>(&mut self, response: bool, around: &mut Surroundings<E>) -> Result<(), Fault> {
        let (now, lane) = (around.now, self.lane(response));
        let sender = &mut self.senders[usize::from(response)];
        sender.take_credits(now);
        let Some(outgoing) = sender.queue.front_mut() else { return Ok(()) };
        let (packet, count) = (outgoing.packet, outgoing.next_train(sender.train_flits));
        sender.reserving = sender.reserving.map(|since| since.map(|flits| flits + u32::from(count)));
        sender.injected += u64::from(count);
        sender.is_backed_up &= sender.credits < sender.capacity;
        if outgoing.sent == 0 {
            let continues = std::mem::replace(&mut sender.linked, outgoing.header.linked);
            let reserves = matches!(outgoing.header.destination, Destination::Rectangle(area) if area.reserve_path);
            sender.reserving = [sender.reserving[1], (reserves && !continues).then_some(u32::from(count) - 1)];
            sender.is_backed_up |= reserves && !continues;
            around.outbox.opened.push((outgoing.header, packet));
        }
        let span = packet.span(outgoing.sent, count);
        let (address, bytes) = (outgoing.source.wrapping_add(span.start.into()), span.len() as u32);
        let mut done = now + u32::from(count);
        let mut data = Vec::new();
        if bytes > 0 {
            data = around.outbox.spares.pop().unwrap_or_default();
            data.resize(bytes as usize, 0);
            let origin = packet.issuer.origin(self.noc);
            around.endpoint.read(origin, address, &mut data).map_err(|breach| packet.issuer.fault(now, breach))?;
            // L1 is read as the flits leave, so the header's cycle cannot make up for a conflict.
            let start = now + u32::from(self.reads.are_from_l1 && outgoing.sent == 0 && count > 1);
            done = done.max(around.endpoint.book(Access::Read, start, address, bytes));
        }
        let at = Cycle(done.0 - u64::from(count)) + self.timing.crossing();
        around.outbox.supplies.push(Supply { lane, opens: outgoing.sent == 0, at, count, data });
        sender.credits -= u32::from(count);
        (outgoing.sent, outgoing.ready, self.link_free) = (outgoing.sent + count, done, done);
        if outgoing.sent == outgoing.header.flits {
            sender.queue.pop_front();
            if sender.is_backed_up {
                sender.held.push_back((sender.injected, packet));
            } else {
                count_departure(&mut around.endpoint, self.noc, &packet);
            }
        }
        Ok(())
    }
}
