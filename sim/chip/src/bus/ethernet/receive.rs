//! The RX queues. `EthernetTile/EthernetTxRx.md#rx-queues`
//!
//! A packet takes effect only once it has arrived whole, and after all that were sent before it. So a write to a
//! register never overtakes data.

use super::packet::{LinkPacket, Target};
use crate::spec::EthernetTiming;
use borsh::{BorshDeserialize, BorshSerialize};
use std::collections::VecDeque;
use ttsim_base::{Access, Breach, Client, L1, LinkTicket, ROW_BYTES, Site};
use ttsim_isa::Arch;
use ttsim_traces::Cycle;

// A queue's registers, by their offsets in words.
const CONTROL: usize = 0;
const BYTES: usize = 1;
const POINTER: usize = 0x08 / 4;
const BUFFER_ROW: usize = 0x0C / 4;
const BUFFER_ROWS: usize = 0x10 / 4;
const WORDS: usize = 0x14 / 4;
const STRIPPED_BYTES: usize = 0x18 / 4;
const PACKETS_BEGUN: usize = 0x24 / 4;
const PACKETS_ENDED: usize = 0x28 / 4;
const DROPPED: usize = 0x4C / 4;
const END: usize = 0x54 / 4;

const TT_LINK_MODE: u32 = 1 << 1;
const WRAPS: u32 = 1 << 2;
/// The addresses and the type, which Blackhole strips from a raw packet unless it is told otherwise.
const HEADER_BYTES: u32 = 14;

/// A write that a packet makes, to L1 or to a register.
pub(crate) struct Landing {
    pub(crate) address: u32,
    pub(crate) data: Vec<u8>,
    pub(crate) ticket: LinkTicket,
    pub(crate) site: Site,
}

#[derive(BorshSerialize, BorshDeserialize)]
pub(super) struct Receiver {
    arch: Arch,
    timing: EthernetTiming,
    queues: [[u32; END]; 3],
    pub(super) inbox: VecDeque<LinkPacket>,
    /// When the first packet, whose write has been booked, takes effect.
    lands: Option<Cycle>,
    pub(super) landed: u64,
    pub(super) last_landing: Cycle,
}

impl Receiver {
    pub(super) fn new(arch: Arch, timing: EthernetTiming) -> Self {
        let mut queues = [[0; END]; 3];
        queues.iter_mut().for_each(|queue| queue[STRIPPED_BYTES] = arch.pick(HEADER_BYTES, 0));
        queues[0][CONTROL] = TT_LINK_MODE;
        Self { arch, timing, queues, inbox: VecDeque::new(), lands: None, landed: 0, last_landing: Cycle::ZERO }
    }

    pub(super) fn peek(&self, queue: usize, offset: u32) -> Option<u32> {
        self.queues[queue].get(offset as usize / 4).copied()
    }

    pub(super) fn register(&mut self, queue: usize, offset: u32) -> Option<&mut u32> {
        self.queues[queue].get_mut(offset as usize / 4)
    }

    #[inline]
    pub(super) fn due(&self) -> Cycle {
        self.lands.or(self.inbox.front().map(|packet| packet.arrives)).unwrap_or(Cycle::NEVER)
    }

    pub(super) fn next_landing(
        &mut self,
        now: Cycle,
        is_instant: bool,
        l1: &mut L1,
    ) -> Result<Option<Landing>, Breach> {
        if let Some(packet) = self.inbox.front().filter(|it| it.arrives <= now && self.lands.is_none() && !is_instant) {
            let bytes = packet.data.len() as u32;
            let written = match packet.target {
                Target::Memory(address) if bytes > 0 => l1.book(Client::Link, Access::Write, now, address, bytes),
                _ => now,
            };
            self.lands = Some(written.max(now + bytes.div_ceil(self.timing.word_bytes).max(1)));
        }
        if !is_instant && self.lands.is_none_or(|lands| lands > now) {
            return Ok(None);
        }
        let Some(mut packet) = self.inbox.pop_front() else { return Ok(None) };
        (self.lands, self.last_landing) = (None, now);
        let is_tt_link = self.queues[packet.queue][CONTROL] & TT_LINK_MODE != 0;
        let (address, rest) = match packet.target {
            Target::Memory(address) | Target::Register(address) if is_tt_link => (address, Vec::new()),
            Target::Raw if !is_tt_link => self.append(&mut packet)?,
            _ => {
                let (queue, [mode, other]) =
                    (packet.queue, if is_tt_link { ["TT-link", "raw"] } else { ["raw", "TT-link"] });
                return Err(Breach::rule(format!(
                    "a {other} packet reached RX queue {queue}, which is in {mode} mode"
                )));
            }
        };
        let LinkPacket { queue, data, ticket, site, .. } = packet;
        let framed = data.len() as u32 + self.timing.overhead_bytes;
        let packets = u32::from(rest.is_empty());
        let counts = [(BYTES, data.len() as u32), (WORDS, framed.div_ceil(self.timing.word_bytes))];
        for (counter, more) in counts.into_iter().chain([(PACKETS_BEGUN, packets), (PACKETS_ENDED, packets)]) {
            self.queues[queue][counter] = self.queues[queue][counter].wrapping_add(more);
        }
        if !rest.is_empty() {
            self.inbox.push_front(LinkPacket { data: rest, ..packet });
        }
        self.landed += 1;
        Ok(Some(Landing { address, data, ticket, site }))
    }

    /// Cuts a raw packet down to what fits before the end of its buffer. Returns where that goes, and the bytes that
    /// then go to the buffer's start.
    fn append(&mut self, packet: &mut LinkPacket) -> Result<(u32, Vec<u8>), Breach> {
        let queue = &mut self.queues[packet.queue];
        if self.arch == Arch::Blackhole && queue[STRIPPED_BYTES] != HEADER_BYTES {
            return Err(Breach::not_modelled("an RX queue that keeps part of each packet's header"));
        }
        let [start, size] = [BUFFER_ROW, BUFFER_ROWS].map(|register| queue[register].saturating_mul(ROW_BYTES));
        let pointer = queue[POINTER].min(size);
        let mut rest = packet.data.split_off(packet.data.len().min((size - pointer) as usize));
        queue[POINTER] = pointer + packet.data.len() as u32;
        if queue[CONTROL] & WRAPS != 0 && size > 0 {
            queue[POINTER] %= size;
        } else if !std::mem::take(&mut rest).is_empty() {
            queue[DROPPED] = queue[DROPPED].wrapping_add(1);
        }
        Ok((start.saturating_add(pointer), rest))
    }
}
