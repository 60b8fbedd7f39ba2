//! What NIUs and a network say to each other between two windows.

use crate::niu::Packet;
use ttsim_noc::{Event, Header, Node};
use ttsim_traces::Cycle;

/// One of the two lanes between an NIU and its router.
#[derive(Clone, Copy)]
pub(crate) struct Lane {
    pub(crate) node: Node,
    pub(crate) response: bool,
}

/// A lane's next `count` flits reach the router from `at`, with this data.
pub(crate) struct Supply {
    pub(crate) lane: Lane,
    /// They begin the next packet of [`Parcel::opened`].
    pub(crate) opens: bool,
    pub(crate) at: Cycle,
    pub(crate) count: u16,
    pub(crate) data: Vec<u8>,
}

/// An NIU is done with `count` flits from flit `first` and, if they were its last, with a packet.
pub(crate) struct Release {
    pub(crate) lane: Lane,
    pub(crate) at: Cycle,
    pub(crate) first: u16,
    pub(crate) count: u16,
    pub(crate) finished: Option<u64>,
}

/// An agent of a group, and which of its endpoints: a DRAM channel has three.
#[derive(Clone, Copy)]
pub(crate) struct Addressee {
    pub(crate) member: u16,
    pub(crate) endpoint: u8,
}

/// All that passes between a group of agents and one network, which take turns at it.
///
/// Their threads thus share a few short lists, and nothing of a tile or a router: to pass a cache line from one host
/// core to another can take as long as to run a tile for a whole window.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Parcel {
    pub(crate) opened: Vec<(Header, Packet)>,
    pub(crate) supplies: Vec<Supply>,
    pub(crate) releases: Vec<Release>,
    /// Used buffers, for the data of further flits.
    pub(crate) spares: Vec<Vec<u8>>,
    pub(crate) arrivals: Vec<(Addressee, Event)>,
}

impl Parcel {
    /// Grows whenever an NIU says something to the network.
    #[inline]
    pub(crate) fn messages(&self) -> usize {
        self.supplies.len() + self.releases.len()
    }
}
