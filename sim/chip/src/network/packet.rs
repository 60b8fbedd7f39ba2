//! Packets, and the table that holds them while their flits are in a network.

use super::Transfer;
use super::atomic::Atomic;
use crate::spec::Layout;
use borsh::{BorshDeserialize, BorshSerialize};
use std::ops::Range;
use ttsim_base::{Breach, Client, Fault, Origin, Site, Ticket, TileId};
use ttsim_noc::{Destination, Node};
use ttsim_traces::Cycle;

/// The instruction that started a transaction.
#[derive(Clone, Copy, Debug, BorshSerialize, BorshDeserialize)]
pub(crate) struct Issuer {
    pub(crate) tile: TileId,
    pub(crate) site: Site,
    /// The commands that its NIU took before it.
    pub(crate) serial: u32,
}

impl Issuer {
    pub(crate) fn origin(self, noc: usize) -> Origin {
        Origin { client: Client::Noc(noc as u8, self.tile.place), site: self.site }
    }

    pub(crate) fn ticket(self, noc: usize) -> Ticket {
        Ticket { tile: self.tile, noc: noc as u8, serial: self.serial }
    }

    /// Blames the issuer for what went wrong at either end of its transaction.
    pub(crate) fn fault(self, at: Cycle, breach: Breach) -> Fault {
        Fault { at, tile: self.tile, breach: breach.at(self.site) }
    }
}

#[derive(Clone, Copy, Debug, BorshSerialize, BorshDeserialize)]
pub(crate) enum Kind {
    Read {
        bytes: u32,
    },
    /// `enables` has a bit for each byte to write; `header_copy` is where the first 16 bytes go as well.
    Write {
        enables: Option<u64>,
        header_copy: Option<u32>,
    },
    /// Byte `i` from the packet's address takes byte `i % 4` of `word`, if bit `i` of `enables` is set.
    InlineWrite {
        word: u32,
        enables: u16,
    },
    Atomic(Atomic),
    ReadResponse,
    WriteAcknowledgement,
    AtomicResponse(u32),
}

#[derive(Clone, Copy, Debug, BorshSerialize, BorshDeserialize)]
pub(crate) struct Packet {
    pub(crate) kind: Kind,
    /// The address at the receiver.
    pub(crate) address: u64,
    /// Bytes in the data flits.
    pub(crate) bytes: u32,
    /// The binary logarithm of the bytes in a flit.
    pub(crate) flit_shift: u8,
    pub(crate) multicast: bool,
    /// Where the response goes, unless the request is posted.
    pub(crate) reply: Option<(Node, u64)>,
    pub(crate) transaction: u8,
    pub(crate) issuer: Issuer,
}

impl Packet {
    pub(crate) fn flits(&self) -> u16 {
        1 + self.bytes.div_ceil(1 << self.flit_shift) as u16
    }

    /// The response to a request that is not posted, and where it goes. `answer` is what an atomic found.
    #[inline]
    pub(crate) fn response(&self, answer: u32) -> Option<(Node, Self)> {
        let (node, address) = self.reply?;
        let (kind, bytes) = match self.kind {
            Kind::Read { bytes } => (Kind::ReadResponse, bytes),
            Kind::Atomic(_) => (Kind::AtomicResponse(answer), 0),
            _ => (Kind::WriteAcknowledgement, 0),
        };
        Some((node, Self { kind, address, bytes, multicast: false, reply: None, ..*self }))
    }

    /// The bytes from its address on that a write or an atomic may change.
    pub(crate) fn extent(&self) -> u32 {
        match self.kind {
            Kind::InlineWrite { enables, .. } => u16::BITS - enables.leading_zeros(),
            Kind::Atomic(_) => 4,
            _ => self.bytes,
        }
    }

    /// The data that `count` flits carry, from flit `first` on. Flit 0 is the header.
    pub(crate) fn span(&self, first: u16, count: u16) -> Range<u32> {
        let offset = |flit: u16| (u32::from(flit.saturating_sub(1)) << self.flit_shift).min(self.bytes);
        offset(first)..offset(first + count)
    }
}

#[derive(BorshSerialize, BorshDeserialize)]
struct Entry {
    packet: Packet,
    /// The data of each train that has been sent, and where in the packet it starts.
    trains: Vec<(u32, Vec<u8>)>,
    destination: Destination,
    unsent_flits: u16,
    /// The receivers that have not finished with it, and its sender likewise.
    users: u32,
}

/// The packets in flight, by tag. Tiles only read it; it changes between windows.
#[derive(Default, BorshSerialize, BorshDeserialize)]
pub(crate) struct Packets {
    entries: Vec<Entry>,
    free: Vec<u64>,
    pub(crate) inserted: u64,
    /// The buffers of finished packets. Data is handed on in its buffer, and so is copied only at its two ends.
    #[borsh(skip)]
    pub(crate) spares: Vec<Vec<u8>>,
}

impl Packets {
    pub(crate) fn insert(&mut self, packet: Packet, destination: Destination, receivers: u32) -> u64 {
        self.inserted += 1;
        let mut entry =
            Entry { packet, trains: Vec::new(), destination, unsent_flits: packet.flits(), users: receivers + 1 };
        let Some(tag) = self.free.pop() else {
            self.entries.push(entry);
            return self.entries.len() as u64 - 1;
        };
        let old = &mut self.entries[tag as usize];
        entry.trains = std::mem::take(&mut old.trains);
        *old = entry;
        tag
    }

    /// Adds the data of the packet's next `flits` flits.
    pub(crate) fn supply(&mut self, tag: u64, flits: u16, data: Vec<u8>) {
        let entry = &mut self.entries[tag as usize];
        if !data.is_empty() {
            let start = entry.trains.last().map_or(0, |(start, data)| start + data.len() as u32);
            entry.trains.push((start, data));
        }
        entry.unsent_flits -= flits;
        if entry.unsent_flits == 0 {
            self.finish(tag);
        }
    }

    pub(crate) fn finish(&mut self, tag: u64) {
        let entry = &mut self.entries[tag as usize];
        entry.users -= 1;
        if entry.users == 0 {
            self.spares.extend(entry.trains.drain(..).map(|(_, data)| data));
            self.free.push(tag);
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.free.len() == self.entries.len()
    }

    /// In an order that does not depend on their tags, which the host's threads have a say in.
    pub(crate) fn under_way(&self, layout: &Layout, noc: usize) -> impl Iterator<Item = Transfer> {
        let mut live: Vec<_> = self.entries.iter().filter(|entry| entry.users > 0).collect();
        live.sort_by_key(|Entry { packet, .. }| (packet.issuer.tile, packet.issuer.serial, packet.address));
        live.into_iter().map(move |entry| Transfer::new(layout, noc, entry.destination, entry.packet, true))
    }

    pub(crate) fn get(&self, tag: u64) -> &Packet {
        &self.entries[tag as usize].packet
    }

    /// Asks for a train's data, which another of the host's cores may have written.
    pub(crate) fn prefetch(&self, tag: u64, first: u16, count: u16) {
        let data = self.data(tag, self.get(tag).span(first, count));
        data.chunks(64).for_each(|line| ttsim_base::prefetch(line.as_ptr().addr()));
    }

    /// The data of a train that has arrived. A network may split the trains that it is given, but joins none.
    pub(crate) fn data(&self, tag: u64, span: Range<u32>) -> &[u8] {
        if span.is_empty() {
            return &[];
        }
        let trains = &self.entries[tag as usize].trains;
        let (start, data) = &trains[trains.partition_point(|&(start, _)| start <= span.start) - 1];
        &data[(span.start - start) as usize..][..span.len()]
    }
}
