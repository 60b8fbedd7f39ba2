//! What a tile, a DRAM channel or the PCIe tile says to the rest of the chip while it runs alone.

use crate::niu::Packet;
use ttsim_base::{CoreKind, Site};
use ttsim_noc::{Header, Node};
use ttsim_traces::Cycle;

/// One of the two lanes between an NIU and its router.
#[derive(Clone, Copy)]
pub(crate) struct Lane {
    pub(crate) noc: usize,
    pub(crate) node: Node,
    pub(crate) response: bool,
}

/// A message to a network.
pub(crate) enum Message {
    /// A packet follows on the lane.
    Open(Lane, Header, Packet),
    /// Its next `count` flits reach the router from `at`, with this data.
    Supply { lane: Lane, at: Cycle, count: u16, data: Vec<u8> },
    /// The NIU is done with `count` flits from flit `first` and, if they were its last, with a packet.
    Release { lane: Lane, at: Cycle, first: u16, count: u16, finished: Option<u64> },
}

/// The scheduler empties this after every window.
#[derive(Default)]
pub(crate) struct Outbox {
    pub(crate) messages: Vec<Message>,
    /// Used buffers, for the data of further flits.
    pub(crate) spares: Vec<Vec<u8>>,
    /// The guest's output.
    pub(crate) prints: Vec<(Cycle, CoreKind, Vec<u8>)>,
    /// Exit calls, with their statuses.
    pub(crate) exits: Vec<(Cycle, Site, i32)>,
}
