//! What NIUs leave for their network during a window.

use super::Packet;
use ttsim_noc::{Header, Node};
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
    /// They begin the next packet of [`Outbox::opened`].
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

/// The messages of some NIUs to one network, which [collects](super::Noc::collect) them between two windows.
#[derive(Default)]
pub struct Outbox {
    pub(crate) opened: Vec<(Header, Packet)>,
    pub(crate) supplies: Vec<Supply>,
    pub(crate) releases: Vec<Release>,
    /// Used buffers, for the data of further flits.
    pub(crate) spares: Vec<Vec<u8>>,
}

impl Outbox {
    /// Grows whenever an NIU adds a message.
    #[inline]
    pub fn messages(&self) -> usize {
        self.supplies.len() + self.releases.len()
    }
}
