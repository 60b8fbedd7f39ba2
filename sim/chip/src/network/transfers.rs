//! The traffic in flight, as a debugger lists it.

use super::packet::{Kind, Packet};
use crate::spec::Layout;
use std::fmt;
use ttsim_base::{Site, TileId};
use ttsim_noc::Destination;
use ttsim_traces::Noc0Coord;

/// A request or a response that has not arrived whole. It displays as what it does.
#[derive(Clone, Debug)]
pub struct Transfer {
    /// The tile that issued the request.
    pub issuer: TileId,
    /// The instruction that did.
    pub site: Site,
    packet: Packet,
    noc: usize,
    /// The receiver, or the two corners of a multicast.
    to: (Noc0Coord, Option<Noc0Coord>),
    /// Whether its first flit has left its NIU.
    sent: bool,
}

impl Transfer {
    pub(crate) fn new(layout: &Layout, noc: usize, destination: Destination, packet: Packet, sent: bool) -> Self {
        let to = match destination {
            Destination::One(node) => (layout.place(noc, node), None),
            Destination::Rectangle(area) => (layout.place(noc, area.start), Some(layout.place(noc, area.end))),
        };
        Self { issuer: packet.issuer.tile, site: packet.issuer.site, packet, noc, to, sent }
    }
}

impl fmt::Display for Transfer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Packet { kind, address, bytes, reply, .. } = self.packet;
        let to = match self.to {
            (first, Some(last)) => format!("NoC {},{} to {},{}", first.x, first.y, last.x, last.y),
            (only, None) => format!("NoC {},{}", only.x, only.y),
        };
        let posted = if reply.is_none() { "posted " } else { "" };
        match kind {
            Kind::Read { bytes } => write!(f, "request to read {bytes} bytes at {address:#x} of {to}"),
            Kind::Write { .. } => write!(f, "{posted}write of {bytes} bytes at {address:#x} of {to}"),
            Kind::InlineWrite { word, .. } => write!(f, "{posted}write of {word:#x} at {address:#x} of {to}"),
            Kind::Atomic(_) => write!(f, "{posted}atomic at {address:#x} of {to}"),
            Kind::ReadResponse => write!(f, "response with {bytes} bytes read, for {address:#x} of {to}"),
            Kind::WriteAcknowledgement => write!(f, "acknowledgement of a write, for {to}"),
            Kind::AtomicResponse(_) => write!(f, "result of an atomic, for {address:#x} of {to}"),
        }?;
        write!(f, "; {} NoC {}", if self.sent { "in flight on" } else { "waiting to enter" }, self.noc)
    }
}
