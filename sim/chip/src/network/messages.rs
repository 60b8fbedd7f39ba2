//! The networks of instant mode: lists of whole packets, each of which arrives in the window after its own.

use super::Packet;
use ttsim_noc::{Destination, Node};

struct Envelope {
    /// The number of the tile that sent it.
    sender: u16,
    noc: u8,
    from: Node,
    destination: Destination,
    packet: Packet,
    /// Where its data starts.
    data: usize,
}

/// The packets that some agents have sent in one window.
#[derive(Default)]
#[repr(align(128))]
pub struct Messages {
    envelopes: Vec<Envelope>,
    /// It never shrinks, so that room need not be cleared again.
    data: Vec<u8>,
    used: usize,
    /// The number of the tile that sends now.
    pub sender: u16,
}

/// One of them.
#[derive(Clone, Copy)]
pub struct Message<'a> {
    envelope: &'a Envelope,
    messages: &'a Messages,
}

impl Messages {
    /// How many there are.
    #[inline]
    pub fn count(&self) -> usize {
        self.envelopes.len()
    }

    /// The one with this index.
    #[inline]
    pub fn get(&self, index: usize) -> Message<'_> {
        Message { envelope: &self.envelopes[index], messages: self }
    }

    /// Forgets them all.
    pub fn clear(&mut self) {
        self.envelopes.clear();
        self.used = 0;
    }

    /// Where the next message's data goes.
    #[inline]
    pub(crate) fn room(&mut self, bytes: u32) -> &mut [u8] {
        let end = self.used + bytes as usize;
        if self.data.len() < end {
            self.data.resize(end, 0);
        }
        &mut self.data[self.used..end]
    }

    /// Adds a packet whose data is in that room.
    #[inline]
    pub(crate) fn add(&mut self, noc: usize, from: Node, destination: Destination, packet: Packet) {
        self.envelopes.push(Envelope {
            sender: self.sender,
            noc: noc as u8,
            from,
            destination,
            packet,
            data: self.used,
        });
        self.used += packet.bytes as usize;
    }
}

impl<'a> Message<'a> {
    /// The number of the tile that sent it.
    #[inline]
    pub fn sender(self) -> u16 {
        self.envelope.sender
    }

    #[inline]
    pub(crate) fn noc(self) -> usize {
        usize::from(self.envelope.noc & 1)
    }

    #[inline]
    pub(crate) fn route(self) -> (Node, &'a Destination) {
        (self.envelope.from, &self.envelope.destination)
    }

    #[inline]
    pub(crate) fn packet(self) -> &'a Packet {
        &self.envelope.packet
    }

    #[inline]
    pub(crate) fn data(self) -> &'a [u8] {
        &self.messages.data[self.envelope.data..][..self.envelope.packet.bytes as usize]
    }
}
