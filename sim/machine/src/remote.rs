//! A host's way to a Wormhole chip that is not on PCIe: the queues in the Ethernet tiles of one that is.
//! `WormholeB0/EthernetTile/BaselineDataMovementService.md`
//!
//! On a card, firmware passes each request from link to link. Here it is served at once, like a host's other accesses.

use crate::machine::Machine;
use std::collections::BTreeSet;
use std::ops::Range;
use ttsim_base::{Breach, ChipId, TileId};
use ttsim_chip::{Arch, ChipSpec, HostMemory, TileKind, TileView};
use ttsim_traces::TranslatedCoord;

const QUEUES: Range<u64> = 0x1_1000..0x1_8000;
const REQUESTS: u64 = QUEUES.start + 0x80;
const RESPONSES: u64 = REQUESTS + 2 * 0xC0;
const BUFFERS: u64 = QUEUES.start + 0x1000;
const BUFFER_BYTES: u32 = 1024;
const ENTRY_COUNT: u32 = 4;
// Within a queue. The counters of writes come first, and then those of reads: each of requests, and then of responses.
const ERRORS: u64 = 0x10;
const WRITE_INDEX: u64 = 0x20;
const READ_INDEX: u64 = 0x30;
const ENTRIES: u64 = 0x40;

const WRITE: u32 = 1 << 0;
const READ: u32 = 1 << 2;
const READ_DATA: u32 = 1 << 3;
const IN_HOST_MEMORY: u32 = 1 << 4;
const BLOCK: u32 = 1 << 6;
/// The manual lacks it. tt-umd's `ethernet_broadcast.cpp` shows the header that then precedes the data.
const BROADCAST: u32 = 1 << 7;
const NOC_1: u32 = 1 << 9;
const SCATTER: u32 = 1 << 13;
const UNREACHABLE: u32 = 1 << 31;

/// Where the NoC finds the host's memory in the PCIe tile.
const HOST_MEMORY: u64 = 0x8_0000_0000;
/// tt-umd's blocks are far smaller.
const MOST_BLOCK_BYTES: u32 = 16 << 20;

/// An access that a request has made on its far chip.
pub(crate) enum Served {
    Read(TileId, u64, Vec<u8>),
    Write(TileId),
}

/// Whether an address is in the queues of a tile that has them. With no remote chip, software may use their memory.
/// So may a program that the host has put at address 0 of a tile with no link, in the place of the card's firmware.
pub(crate) fn is_queue(machine: &Machine, tile: TileId, address: u64) -> bool {
    let serves = |it: TileView| {
        it.spec.arch == Arch::Wormhole && it.logical().is_none() && (it.link().is_some() || it.peek(0) == Some(0))
    };
    QUEUES.contains(&address)
        && machine.tile(tile).is_some_and(serves)
        && machine.cluster().sockets().iter().any(|socket| !socket.is_on_pcie)
}

/// Whether a write to the queues may let a request be served.
pub(crate) fn is_doorbell(written: Range<u64>) -> bool {
    written.contains(&(REQUESTS + WRITE_INDEX)) || written.contains(&(RESPONSES + READ_INDEX))
}

/// `routing_cmd_t`
#[derive(Clone, Copy)]
struct Entry([u32; 8]);

impl Entry {
    fn target(self) -> u64 {
        u64::from(self.0[0]) | u64::from(self.0[1]) << 32
    }

    fn address(self) -> u64 {
        self.target() % (1 << 36)
    }

    fn has(self, flag: u32) -> bool {
        self.0[3] & flag != 0
    }

    /// The x, y, rack and shelf of its chip.
    fn position(self) -> [u8; 4] {
        let [rack, shelf, ..] = self.0[4].to_le_bytes();
        [(self.target() >> 48 & 63) as u8, (self.target() >> 54 & 63) as u8, rack, shelf]
    }

    fn bytes(self) -> Result<usize, Breach> {
        let most = if self.has(IN_HOST_MEMORY) { MOST_BLOCK_BYTES } else { BUFFER_BYTES };
        let bytes = if self.has(BLOCK) { self.0[2] } else { 4 };
        let too_long = || Breach::rule(format!("a request of {bytes} bytes for a remote chip; the limit is {most}"));
        (bytes <= most).then_some(bytes as usize).ok_or_else(too_long)
    }
}

/// The queues of one tile.
pub(crate) struct Service<'a> {
    pub(crate) machine: &'a mut Machine,
    pub(crate) tile: TileId,
    pub(crate) host: &'a mut dyn HostMemory,
}

impl Service<'_> {
    fn word(&self, address: u64) -> u32 {
        self.machine.tile(self.tile).and_then(|tile| tile.peek(address as u32)).unwrap_or(0)
    }

    fn set_word(&mut self, address: u64, value: u32) -> Result<(), Breach> {
        self.machine.write(self.tile, address, &value.to_le_bytes())
    }

    fn count(&mut self, counter: u64) -> Result<(), Breach> {
        self.set_word(REQUESTS + counter, self.word(REQUESTS + counter).wrapping_add(1))
    }

    /// Moves an index on. Indices count to twice the entries.
    fn advance(&mut self, index: u64) -> Result<(), Breach> {
        self.set_word(index, self.word(index).wrapping_add(1) % (2 * ENTRY_COUNT))
    }

    fn filled(&self, queue: u64) -> u32 {
        self.word(queue + WRITE_INDEX).wrapping_sub(self.word(queue + READ_INDEX)) % (2 * ENTRY_COUNT)
    }

    /// The addresses of the entry that an index points to, and of its buffer.
    fn slot(&self, queue: u64, index: u64) -> (u64, u64) {
        let slot = u64::from(self.word(queue + index) % ENTRY_COUNT);
        (queue + ENTRIES + slot * size_of::<Entry>() as u64, BUFFERS + slot * u64::from(BUFFER_BYTES))
    }

    /// Serves the requests in order, as far as there is room for their responses.
    pub(crate) fn serve(&mut self) -> Result<Vec<Served>, Breach> {
        let mut served = Vec::new();
        for _ in 0..self.filled(REQUESTS) {
            let (at, buffer) = self.slot(REQUESTS, READ_INDEX);
            let entry = Entry(std::array::from_fn(|word| self.word(at + 4 * word as u64)));
            let (is_reached, counters) = match entry.0[3] & (WRITE | READ | SCATTER) {
                WRITE => (self.write(entry, buffer, &mut served)?, 0),
                READ if self.filled(RESPONSES) >= ENTRY_COUNT => break,
                READ => (self.read(entry, &mut served)?, 8),
                _ => return Err(Breach::not_modelled(format!("a remote request with the flags {:#x}", entry.0[3]))),
            };
            self.advance(REQUESTS + READ_INDEX)?;
            let counters = [counters, counters + 4].into_iter().chain((!is_reached).then_some(ERRORS));
            counters.into_iter().try_for_each(|counter| self.count(counter))?;
        }
        Ok(served)
    }

    /// The chips that links which are up lead to, with their positions.
    fn reachable(&self) -> Vec<(ChipId, [u8; 4])> {
        let (cluster, now) = (self.machine.cluster(), self.machine.horizon());
        let (mut chips, mut count) = (BTreeSet::from([self.tile.chip]), 0);
        while std::mem::replace(&mut count, chips.len()) != chips.len() {
            for link in cluster.links().iter().filter(|link| link.down_at.is_none_or(|down| now < down)) {
                if link.ends.iter().any(|end| chips.contains(&end.chip)) {
                    chips.extend(link.ends.map(|end| end.chip));
                }
            }
        }
        chips.into_iter().filter_map(|chip| Some((chip, cluster.sockets()[chip.index()].position?))).collect()
    }

    /// The tile that a request is for, unless its chip cannot be reached.
    fn destination(&self, entry: Entry) -> Result<Option<TileId>, Breach> {
        let chip = self.reachable().into_iter().find(|&(_, position)| position == entry.position());
        let coord = TranslatedCoord::from_bits((entry.target() >> 36) as u32);
        chip.map(|(chip, _)| self.machine.chip(chip).resolve_on(entry.has(NOC_1).into(), coord)).transpose()
    }

    fn host_address(&self, entry: Entry) -> Result<u64, Breach> {
        self.machine.chip(self.tile.chip).pcie.host_address(HOST_MEMORY + u64::from(entry.0[7]))
    }

    /// Tells whether the request has reached a chip.
    fn write(&mut self, entry: Entry, buffer: u64, served: &mut Vec<Served>) -> Result<bool, Breach> {
        let mut data = vec![0; entry.bytes()?];
        match (entry.has(BLOCK), entry.has(IN_HOST_MEMORY)) {
            (false, _) => data.copy_from_slice(&entry.0[2].to_le_bytes()),
            (true, false) => self.machine.read(self.tile, buffer, &mut data)?,
            (true, true) => self.host.read(self.host_address(entry)?, &mut data)?,
        }
        let (tiles, data) = match data.split_first_chunk().filter(|_| entry.has(BROADCAST)) {
            Some((header, data)) => (self.broadcast(header), data),
            None => (Vec::from_iter(self.destination(entry)?), data.as_slice()),
        };
        for &tile in &tiles {
            self.machine.write(tile, entry.address(), data)?;
            served.push(Served::Write(tile));
        }
        Ok(!tiles.is_empty() || entry.has(BROADCAST))
    }

    /// The tiles of a broadcast. Its header has a bit set for each chip, row and column that is left out.
    fn broadcast(&self, header: &[u8; 32]) -> Vec<TileId> {
        const TRANSLATED: u32 = 1 << 15;
        let [chips, lines] = [3, 4].map(|word| u32::from_le_bytes(header.as_chunks().0[word]));
        let is_in = |mask: u32, bit: u32| mask.checked_shr(bit).is_some_and(|rest| rest & 1 == 0);
        // Rows and columns are those of a chip with nothing fused off.
        let whole = ChipSpec::of(Arch::Wormhole).layout;
        let places =
            whole.places().filter(|place| is_in(lines, place.y.into()) && is_in(lines, 16 + u32::from(place.x)));
        let places = Vec::from_iter(places);
        let mut tiles = Vec::new();
        for (id, [x, y, ..]) in self.reachable() {
            let chip = self.machine.chip(id);
            for &place in places.iter().filter(|_| is_in(chips, 8 * u32::from(x) + u32::from(y))) {
                let tile = if lines & TRANSLATED != 0 {
                    chip.resolve(whole.translated(place)).ok()
                } else {
                    Some(id.tile(place))
                };
                let kind = tile.and_then(|tile| chip.spec().layout.kind(tile.place));
                let has_memory = matches!(kind, Some(TileKind::Tensix(_) | TileKind::Ethernet(_) | TileKind::Dram(_)));
                tiles.extend(tile.filter(|_| has_memory));
            }
        }
        tiles
    }

    /// Tells whether the request has reached a chip.
    fn read(&mut self, entry: Entry, served: &mut Vec<Served>) -> Result<bool, Breach> {
        let ((at, buffer), tile) = (self.slot(RESPONSES, WRITE_INDEX), self.destination(entry)?);
        let (mut data, mut response) = (vec![0; entry.bytes()?], entry);
        response.0[3] =
            READ_DATA | entry.0[3] & (BLOCK | IN_HOST_MEMORY) | if tile.is_some() { 0 } else { UNREACHABLE };
        if let Some(tile) = tile {
            self.machine.read_for_host(tile, entry.address(), &mut data)?;
            match (entry.has(BLOCK), entry.has(IN_HOST_MEMORY)) {
                (false, _) => response.0[2] = u32::from_le_bytes(data.as_chunks().0[0]),
                (true, false) => self.machine.write(self.tile, buffer, &data)?,
                (true, true) => self.host.write(self.host_address(entry)?, &data)?,
            }
            served.push(Served::Read(tile, entry.address(), data));
        }
        self.machine.write(self.tile, at, response.0.map(u32::to_le_bytes).as_flattened())?;
        self.advance(RESPONSES + WRITE_INDEX).map(|()| tile.is_some())
    }
}
