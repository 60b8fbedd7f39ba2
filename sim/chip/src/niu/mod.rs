//! NoC interface units: they turn commands into flits, and flits into reads and writes. `NoC/README.md`
//!
//! Bytes move with their flits: a source is read as its flits leave, and a destination is written as they arrive.

mod atomic;
mod command;
mod counters;
mod initiator;
mod jitter;
mod journal;
mod packet;
mod receive;
mod registers;
mod remote_notes;
mod send;
mod transfers;
mod translation;
mod variant;

pub use journal::Progress;
pub(crate) use packet::{Issuer, Packet, Packets};
pub(crate) use registers::NiuRegisters;
pub(crate) use remote_notes::RemoteNotes;
pub use transfers::Transfer;

use crate::chip::Fault;
use crate::fabric::Noc;
use crate::parcel::{Lane, Parcel};
use crate::spec::{ChipSpec, Coord, Layout, TileKind};
use borsh::{BorshDeserialize, BorshSerialize};
use jitter::Stage;
use receive::{Receiver, Train};
use send::Sender;
use ttsim_base::{Access, Breach, Journal, Origin};
use ttsim_noc::{Event, Node};
use ttsim_traces::{Cycle, parameters};

parameters! {
    /// The timing of an NIU.
    pub(crate) struct NiuTiming in "niu" {
        /// Cycles between an NIU and its router, either way.
        link_cycles in 1..=100 = 5, Approximate, "NoC/README.md#performance";
        /// Cycles that a flit spends inside an NIU, either way.
        pipeline_cycles in 1..=100 = 7, Fitted, "silicon/noc.csv, noc_pair";
        /// Flits of requests, and of responses, that can be on their way into the router.
        injection_flits in 1..=4096 = 96, Fitted, "assumed: enough to keep the link busy";
        /// Responses that can wait to be sent before the NIU stops taking requests.
        queued_responses in 1..=1024 = 8, Fitted, "silicon/dram.csv, dram_stream: reads that share links";
        /// Cycles that a thousand flits lose as they are read from L1, as to the polls of waiting cores.
        l1_lost_cycles in 0..=10_000 = 28, Fitted, "silicon/noc.csv: long transfers take 3% more than their flits";
        /// Cycles from a read request to its first data from L1, beyond the pipeline's.
        l1_read_latency in 0..=1000 = 15, Fitted, "silicon/noc.csv, noc_pair: single reads against writes",
            wormhole = 0, Fitted, "silicon/noc.csv, noc_pair: single reads against writes";
        /// The fewest cycles from one response to a read of L1 to the next.
        l1_read_interval in 1..=1000 = 34, Fitted, "silicon/noc.csv, noc_pair: short reads",
            wormhole = 1, Fitted, "assumed: no limit shows";
        /// The longest that jitter holds a packet, at each end.
        most_jitter in 1..=10_000 = 512, Fitted, "assumed: a few crossings of the chip";
    }
}

impl NiuTiming {
    /// Cycles from a tile's side of the NIU to the router, and from the router to there.
    pub(crate) fn crossing(&self) -> u32 {
        self.link_cycles + self.pipeline_cycles
    }
}

/// The address space behind an NIU.
pub(crate) trait Endpoint {
    fn registers(&mut self) -> &mut NiuRegisters;

    fn journal(&mut self) -> Option<&mut Journal> {
        None
    }

    /// Learns which tile has asked for the next accesses.
    fn act_for(&mut self, _issuer: Coord) {}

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
    parcel: &'a mut Parcel,
}

/// An agent's ends of both networks, during a window.
pub(crate) struct Links<'a> {
    pub(crate) nocs: &'a [Noc; 2],
    pub(crate) parcels: &'a mut [Parcel; 2],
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
    /// When it can next answer a read, if it is in a tile with L1.
    next_read: Option<Cycle>,
    /// Thousandths of a cycle that reads of L1 have lost, and that have not delayed a train yet.
    lost: u32,
    /// The last cycle in which a packet arrived whole.
    pub(crate) last_arrival: Cycle,
    /// What decides its random delays, if it has any.
    jitter: Option<u64>,
}

impl Niu {
    /// The NIU of a NoC at `place`, as a board's firmware leaves it.
    pub(crate) fn with_registers(spec: &ChipSpec, noc: usize, place: Coord) -> (Self, NiuRegisters) {
        let (node, timing) = (spec.layout.node(noc, place), spec.timings.niu);
        let senders = [(); 2].map(|()| Sender::new(timing.injection_flits, spec.timings.noc.train_flits));
        let (link_free, last_arrival) = (Cycle::ZERO, Cycle::ZERO);
        let has_l1 = matches!(spec.layout.kind(place), Some(TileKind::Tensix(_) | TileKind::Ethernet(_)));
        let (receivers, next_read) = (Default::default(), has_l1.then_some(Cycle::ZERO));
        let niu =
            Self { noc, node, timing, senders, receivers, link_free, next_read, lost: 0, last_arrival, jitter: None };
        (niu, NiuRegisters::new(spec, noc, place))
    }

    fn lane(&self, response: bool) -> Lane {
        Lane { node: self.node, response }
    }

    /// Takes news from the router.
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
        receiving.min(sending.max(self.link_free))
    }

    /// The packets and commands of which nothing has been sent.
    pub(crate) fn queued(&self, registers: &NiuRegisters, layout: &Layout) -> Vec<Transfer> {
        let waiting = self.senders.iter().flat_map(Sender::unsent).chain(registers.commands.iter().map(|it| it.rest()));
        waiting.map(|(destination, packet)| Transfer::new(layout, self.noc, destination, packet, false)).collect()
    }

    fn takes_requests(&self) -> bool {
        self.senders[1].len() < self.timing.queued_responses as usize
    }

    /// Does all that is due by `now`.
    pub(crate) fn step(&mut self, now: Cycle, endpoint: impl Endpoint, links: &mut Links) -> Result<(), Fault> {
        let (packets, parcel) = (&links.nocs[self.noc].packets, &mut links.parcels[self.noc]);
        let around = &mut Surroundings { now, endpoint, packets, parcel };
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
