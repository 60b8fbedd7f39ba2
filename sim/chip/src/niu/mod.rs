//! NoC interface units: they turn commands into flits, and flits into reads and writes. `NoC/README.md`
//!
//! Bytes move with their flits: a source is read as its flits leave, and a destination is written as they arrive.

mod command;
mod counters;
mod effects;
mod initiator;
mod instant;
mod jitter;
mod reads;
mod receive;
mod registers;
mod remote_notes;
mod requests;
mod send;
mod translation;
mod variant;

pub(crate) use instant::{Outgoing, Step};
pub(crate) use registers::NiuRegisters;
pub(crate) use remote_notes::RemoteNotes;
pub use requests::Progress;

use crate::network::{Issuer, Lane, Links, Outbox, Packets, Transfer};
use crate::spec::{ChipSpec, Layout, NiuTiming};
use borsh::{BorshDeserialize, BorshSerialize};
use jitter::Stage;
pub(crate) use jitter::store_delay;
use reads::Reads;
use receive::{Receiver, Train};
use send::Sender;
use ttsim_base::{Access, Breach, EventLog, Fault, Origin, TileId};
use ttsim_noc::{Event, Node};
use ttsim_traces::Cycle;

/// The address space behind an NIU.
pub(crate) trait Endpoint {
    fn registers(&mut self) -> &mut NiuRegisters;

    /// The tile's log, if it has cores.
    fn events(&mut self) -> Option<&mut EventLog> {
        None
    }

    /// Learns that a request begins to arrive.
    fn admit(&mut self, _now: Cycle, _issuer: Issuer) {}

    /// Claims the memory's bandwidth for an access that can start at `at`, and returns when it is done.
    fn book(&mut self, access: Access, at: Cycle, address: u64, bytes: u32) -> Cycle;

    /// Cycles between a request and the start of its response, which overlap with those of other requests.
    fn latency(&self, _access: Access) -> u32 {
        0
    }

    fn read(&mut self, origin: Origin, address: u64, into: &mut [u8]) -> Result<(), Breach>;

    fn write(&mut self, origin: Origin, address: u64, data: &[u8]) -> Result<(), Breach>;
}

/// What an NIU works with in one step.
struct Surroundings<'a, E> {
    now: Cycle,
    endpoint: E,
    packets: &'a Packets,
    outbox: &'a mut Outbox,
}

/// The data paths of an NIU. Its registers belong to its endpoint, since packets can reach them.
#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) struct Niu {
    noc: usize,
    node: Node,
    timing: NiuTiming,
    /// For requests, then for responses.
    senders: [Sender; 2],
    receivers: [Receiver; 2],
    /// When the link to the router, which both senders use, is free.
    link_free: Cycle,
    reads: Reads,
    /// The last cycle in which a packet arrived whole.
    pub(crate) last_arrival: Cycle,
    /// What decides its random delays, if it has any.
    pub(crate) jitter: Option<u64>,
}

impl Niu {
    /// The NIU of a NoC in a tile, as a board's firmware leaves it.
    pub(crate) fn with_registers(spec: &ChipSpec, noc: usize, tile: TileId) -> (Self, NiuRegisters) {
        let (node, timing) = (spec.layout.node(noc, tile.place), spec.timings.niu);
        let senders = [(); 2].map(|()| Sender::new(timing.injection_flits, spec.timings.noc.train_flits));
        let (link_free, last_arrival) = (Cycle::ZERO, Cycle::ZERO);
        let (receivers, reads) = (Default::default(), Reads::new(spec, tile));
        let niu = Self { noc, node, timing, senders, receivers, link_free, reads, last_arrival, jitter: None };
        (niu, NiuRegisters::new(spec, noc, tile))
    }

    fn lane(&self, response: bool) -> Lane {
        Lane { node: self.node, response }
    }

    /// Takes an event from the router.
    pub(crate) fn deliver(&mut self, event: Event) {
        let crossing = self.timing.crossing();
        match event {
            Event::Delivered { at, tag, class, first, count, .. } => {
                let at = if first == 0 { self.jittered(Stage::Arrival, at) } else { at };
                self.receivers[usize::from(class == 3)].arrive(Train { at: at + crossing, tag, first, count });
            }
            Event::Drained { at, response, count, .. } => {
                self.senders[usize::from(response)].credit(at + crossing, count)
            }
        }
    }

    /// The next cycle in which [`Self::step`] has work.
    pub(crate) fn due(&self, registers: &NiuRegisters) -> Cycle {
        let sending = self.senders[0].due().min(self.senders[1].due());
        let sending = if self.senders[0].is_empty() { sending.min(registers.command_due()) } else { sending };
        let receiving = self.receivers[0].due(self.takes_requests()).min(self.receivers[1].due(true));
        receiving.min(sending.max(self.link_free)).min(self.senders[0].departure_due())
    }

    /// The packets and commands of which nothing has been sent.
    pub(crate) fn queued(&self, registers: &NiuRegisters, layout: &Layout) -> Vec<Transfer> {
        let waiting = self.senders.iter().flat_map(Sender::unsent).chain(registers.commands.iter().map(|it| it.rest()));
        waiting.map(|(destination, packet)| Transfer::new(layout, self.noc, destination, packet, false)).collect()
    }

    /// Whether it holds no packet.
    pub(crate) fn is_empty(&self) -> bool {
        self.senders.iter().all(|it| it.is_empty() && !it.holds_packets())
            && self.receivers.iter().all(|it| it.due(true) == Cycle::NEVER)
    }

    fn takes_requests(&self) -> bool {
        self.senders[1].len() < self.reads.queued_responses as usize
    }

    /// Does all that is due by `now`.
    pub(crate) fn step(&mut self, now: Cycle, endpoint: impl Endpoint, links: &mut Links) -> Result<(), Fault> {
        let (packets, outbox) = (&links.nocs[self.noc].packets, &mut *links.outboxes[self.noc]);
        let around = &mut Surroundings { now, endpoint, packets, outbox };
        self.receive(true, around)?;
        self.receive(false, around)?;
        let took_requests = self.takes_requests();
        self.send(around)?;
        if !took_requests {
            self.receive(false, around)?;
        }
        Ok(())
    }
}
