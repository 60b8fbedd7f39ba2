//! What passes over a link. `EthernetTile/EthernetTxRx.md`

use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::{LinkTicket, Site};
use ttsim_traces::Cycle;

/// What a packet's data is for.
#[derive(Clone, Copy, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(super) enum Target {
    /// The buffer of the RX queue.
    Raw,
    /// L1 at this address.
    Memory(u32),
    /// The register at this address.
    Register(u32),
}

/// A packet on its way to the other end of a link.
#[derive(BorshSerialize, BorshDeserialize)]
pub struct LinkPacket {
    /// When all of it is there.
    pub(super) arrives: Cycle,
    /// A TX queue sends to the RX queue of the same number.
    pub(super) queue: usize,
    pub(super) target: Target,
    pub(super) data: Vec<u8>,
    pub(super) ticket: LinkTicket,
    pub(super) site: Site,
}
