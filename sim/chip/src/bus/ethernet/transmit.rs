//! The TX queues. `EthernetTile/EthernetTxRx.md#tx-queues`
//!
//! A command is cut into packets. Each is read from L1 shortly before the wire is free for it, so software that reuses
//! a buffer too early sends the new bytes, as on a card. All queues share the wire in the order of their commands.

use super::packet::{LinkPacket, Target};
use super::{Connection, LinkStatus, Memories};
use crate::bus::FIRST_REGISTER;
use crate::pipe::Pipe;
use crate::spec::EthernetTiming;
use borsh::{BorshDeserialize, BorshSerialize};
use std::collections::VecDeque;
use ttsim_base::{Access, Breach, Client, Event, EventMask, LinkRequest, LinkTicket, Origin, ROW_BYTES, Site};
use ttsim_isa::Arch;
use ttsim_traces::Cycle;

// The offsets of a queue's registers. `ACCEPT_AHEAD` is only in the vendor's `tt_eth_ss_regs.h`.
const CONTROL: u32 = 0x00;
pub(super) const COMMAND: u32 = 0x04;
const STATUS: u32 = 0x08;
const MAX_PACKET_BYTES: u32 = 0x0C;
const SOURCE: u32 = 0x14;
const SIZE: u32 = 0x18;
const DESTINATION: u32 = 0x1C;
const TRANSFERS: u32 = 0x30;
const PACKETS_BEGUN: u32 = 0x34;
const PACKETS_ENDED: u32 = 0x3C;
const WORDS: u32 = 0x40;
const REGISTER_DATA: u32 = 0x44;
const ACCEPT_AHEAD: u32 = 0x6C;
const END: u32 = 0x8C;

/// `ETH_TXQ_CTRL_KEEPALIVE`, which firmware sets for queue 0.
const TT_LINK_MODE: u32 = 1;
/// Blackhole's `ETH_TXQ_STATUS_CMD_ONGOING_BIT`.
const ONGOING: u32 = 1 << 16;
const MOST_ACCEPTED: u32 = 255;

#[derive(Clone, BorshSerialize, BorshDeserialize)]
struct Queue {
    words: [u32; END as usize / 4],
    /// The queue takes no command before this cycle, nor before so many packets have been sent.
    busy_until: Option<(Cycle, u64)>,
}

impl Queue {
    fn word(&mut self, offset: u32) -> &mut u32 {
        &mut self.words[offset as usize / 4]
    }

    fn count(&mut self, counter: u32, more: u32) {
        *self.word(counter) = self.word(counter).wrapping_add(more);
    }
}

/// A packet that has yet to be read from L1.
#[derive(BorshSerialize, BorshDeserialize)]
struct Pending {
    ready: Cycle,
    source: u32,
    bytes: u32,
    is_last: bool,
    /// Only a write to a register has its data already.
    packet: LinkPacket,
}

#[derive(BorshSerialize, BorshDeserialize)]
pub(super) struct Transmitter {
    pub(super) due: Cycle,
    arch: Arch,
    pub(super) timing: EthernetTiming,
    queues: [Queue; 3],
    pending: VecDeque<Pending>,
    /// When the next packet can be read: little is then left that waits for the wire.
    next_read: Cycle,
    wire: Pipe,
    pub(super) outbox: Vec<LinkPacket>,
    commands: u32,
    packets: u64,
    bytes: u64,
    /// Those of the packets that the link lost. None is sent after one, since it is never acknowledged.
    lost: u64,
}

impl Transmitter {
    pub(super) fn new(arch: Arch, timing: EthernetTiming) -> Self {
        let mut queue = Queue { words: [0; _], busy_until: None };
        *queue.word(MAX_PACKET_BYTES) = timing.packet_bytes;
        *queue.word(ACCEPT_AHEAD) = timing.packets_ahead;
        let mut queues = [queue.clone(), queue.clone(), queue];
        *queues[0].word(CONTROL) = TT_LINK_MODE;
        Self {
            due: Cycle::NEVER,
            arch,
            timing,
            queues,
            pending: VecDeque::new(),
            next_read: Cycle::ZERO,
            wire: Pipe::default(),
            outbox: Vec::new(),
            commands: 0,
            packets: 0,
            bytes: 0,
            lost: 0,
        }
    }

    pub(super) fn status(&self, Connection { peer, down_at, .. }: Connection) -> LinkStatus {
        LinkStatus {
            peer,
            down_at: (down_at != Cycle::NEVER).then_some(down_at),
            packets: self.packets,
            bytes: self.bytes,
            busy_cycles: self.wire.busy_cycles(),
            lost: if self.lost == 0 { 0 } else { self.lost + self.pending.len() as u64 },
        }
    }

    pub(super) fn peek(&self, queue: usize, offset: u32) -> Option<u32> {
        let (queue, tells_in_status) = (&self.queues[queue], self.arch == Arch::Blackhole);
        match (offset, queue.busy_until.is_some()) {
            (COMMAND, is_busy) => Some((is_busy && !tells_in_status).into()),
            (STATUS, is_busy) => Some(if is_busy && tells_in_status { ONGOING } else { 0 }),
            _ => queue.words.get(offset as usize / 4).copied(),
        }
    }

    /// A register that only holds a value. Addresses and timeouts change nothing on a link that loses no packet.
    pub(super) fn register(&mut self, queue: usize, offset: u32) -> Option<&mut u32> {
        self.queues[queue].words.get_mut(offset as usize / 4)
    }

    /// What a command is to write, and the range of L1 that it reads.
    fn decode(&mut self, queue: usize, command: u32, l1_bytes: u32) -> Result<(Target, u32, u32), Breach> {
        let [source, bytes, destination] = [SOURCE, SIZE, DESTINATION].map(|offset| *self.queues[queue].word(offset));
        let broken = |what: String| Err(Breach::rule(format!("{what} (EthernetTile/EthernetTxRx.md)")));
        let fits = |address: u32| address.checked_add(bytes).is_some_and(|end| end <= l1_bytes);
        let copy = format!("a send of {bytes} bytes from {source:#x}");
        match command {
            _ if self.queues[queue].busy_until.is_some() => {
                broken("a command for a TX queue that is still busy".into())
            }
            1 | 2 if !fits(source) => broken(format!("{copy} runs past the end of L1 at {l1_bytes:#x}")),
            1 => Ok((Target::Raw, source, bytes)),
            2 if !fits(destination) => {
                broken(format!("{copy} to {destination:#x} runs past the end of the other tile's L1 at {l1_bytes:#x}"))
            }
            2 if !(source | bytes | destination).is_multiple_of(ROW_BYTES) => {
                broken(format!("{copy} to {destination:#x}: the size and both addresses must be multiples of 16"))
            }
            2 => Ok((Target::Memory(destination), source, bytes)),
            4 if queue >= self.arch.pick(2, 1) => broken(format!("TX queue {queue} cannot write to a register")),
            4 if destination < FIRST_REGISTER || !destination.is_multiple_of(4) => {
                broken(format!("a register write over the link to {destination:#x}, which is not a register address"))
            }
            4 => Ok((Target::Register(destination), 0, 0)),
            _ => Err(Breach::not_modelled(format!("the command {command:#x} of a TX queue"))),
        }
    }

    pub(super) fn take_command(
        &mut self,
        connection: Option<Connection>,
        (now, site): (Cycle, Site),
        (number, command): (usize, u32),
        Memories { l1, events, .. }: Memories,
    ) -> Result<(), Breach> {
        let no_link = || Breach::rule("a send on an Ethernet tile that has no link; `ttsim info` lists the links");
        let Connection { own, peer, .. } = connection.ok_or_else(no_link)?;
        let (target, source, bytes) = self.decode(number, command, l1.size())?;
        let (queue, ticket) = (&mut self.queues[number], LinkTicket { tile: own, serial: self.commands });
        let (ready, most) = (now + self.timing.command_cycles, *queue.word(MAX_PACKET_BYTES));
        let most = (most - most % ROW_BYTES).clamp(ROW_BYTES, 1 << 15);
        for offset in (0..bytes.max(1)).step_by(most as usize) {
            let (target, data) = match target {
                Target::Memory(address) => (Target::Memory(address + offset), Vec::new()),
                Target::Register(_) => (target, queue.word(REGISTER_DATA).to_le_bytes().into()),
                Target::Raw => (target, Vec::new()),
            };
            self.pending.push_back(Pending {
                ready,
                source: source + offset,
                bytes: most.min(bytes - offset),
                is_last: bytes - offset <= most,
                packet: LinkPacket { arrives: Cycle::NEVER, queue: number, target, data, ticket, site },
            });
        }
        let ahead = if target == Target::Raw { 0 } else { MOST_ACCEPTED.min(*queue.word(ACCEPT_AHEAD)) };
        queue.busy_until = Some((ready, (self.packets + self.pending.len() as u64).saturating_sub(ahead.into())));
        (self.commands, self.due) = (self.commands.wrapping_add(1), self.due.min(ready));
        let far = match target {
            Target::Raw => None,
            Target::Memory(address) => Some(address..address + bytes),
            Target::Register(address) => Some(address..address.saturating_add(4)),
        };
        if events.wants(EventMask::LINK) {
            let request = LinkRequest { ticket, site, peer, near: source..source + bytes, far };
            events.push_at(now, Event::LinkCommand(Box::new(request)));
        }
        Ok(())
    }

    /// When the next packet can be read.
    fn next_packet(&self) -> Cycle {
        self.pending.front().filter(|_| self.lost == 0).map_or(Cycle::NEVER, |next| next.ready.max(self.next_read))
    }

    pub(super) fn step(
        &mut self,
        connection: Connection,
        now: Cycle,
        is_instant: bool,
        mut memories: Memories,
    ) -> Result<(), Breach> {
        let has_come = |cycle: Cycle| cycle <= now || is_instant && cycle != Cycle::NEVER;
        while has_come(self.next_packet())
            && let Some(pending) = self.pending.pop_front()
        {
            self.send(pending, connection, now, is_instant, &mut memories)?;
        }
        self.due = self.next_packet();
        for queue in &mut self.queues {
            match queue.busy_until {
                Some((ready, _)) if !has_come(ready) => self.due = self.due.min(ready),
                Some((_, packets)) if packets <= self.packets => {
                    queue.busy_until = None;
                    queue.count(TRANSFERS, 1);
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn send(
        &mut self,
        Pending { source, bytes, is_last, mut packet, .. }: Pending,
        connection: Connection,
        now: Cycle,
        is_instant: bool,
        Memories { l1, events, .. }: &mut Memories,
    ) -> Result<(), Breach> {
        if bytes > 0 {
            let origin = Origin { client: Client::Link, site: packet.site };
            packet.data = l1.read(events, origin, source, bytes as usize)?.into();
        }
        // A register's value takes a whole row in its packet.
        let framed = bytes.max(ROW_BYTES) + self.timing.overhead_bytes;
        packet.arrives = now;
        if !is_instant {
            let read = if bytes > 0 { l1.book(Client::Link, Access::Read, now, source, bytes) } else { now + 1 };
            let EthernetTiming { bytes_per_kilocycle, latency, read_ahead_bytes, .. } = self.timing;
            let sent = self.wire.book(read, framed, bytes_per_kilocycle);
            let lead = u64::from(read_ahead_bytes) * 1000 / u64::from(bytes_per_kilocycle);
            (self.next_read, packet.arrives) = (read.max(Cycle(sent.0.saturating_sub(lead))), sent + latency);
        }
        let queue = &mut self.queues[packet.queue];
        [PACKETS_BEGUN, PACKETS_ENDED].into_iter().for_each(|counter| queue.count(counter, 1));
        queue.count(WORDS, framed.div_ceil(self.timing.word_bytes));
        (self.packets, self.bytes) = (self.packets + 1, self.bytes + u64::from(bytes));
        if is_last {
            events.emit(EventMask::LINK, || Event::LinkSent(packet.ticket));
        }
        if packet.arrives < connection.down_at {
            self.outbox.push(packet);
        } else {
            self.lost += 1;
        }
        Ok(())
    }
}
