//! What sets an Ethernet tile apart: its queues, its link and a few registers. `EthernetTile/README.md`
//!
//! A link is trained from the first cycle, and loses no packet until it is taken down.

mod boot;
mod packet;
mod receive;
mod transmit;

pub(crate) use boot::BASE_FIRMWARE;
pub use packet::LinkPacket;
pub(crate) use receive::Landing;

use super::Signals;
use super::instruction_ram::InstructionRam;
use crate::spec::{ChipSpec, EthernetTiming, INSTRUCTION_RAM, Link};
use borsh::{BorshDeserialize, BorshSerialize};
use receive::Receiver;
use std::ops::Range;
use transmit::Transmitter;
use ttsim_base::{Access, Breach, Client, CoreKind, EventLog, L1, Origin, ROW_BYTES, Site, TileId};
use ttsim_isa::Arch;
use ttsim_traces::Cycle;

const TX_QUEUES: u32 = 0xFFB9_0000;
const QUEUE_BYTES: u32 = 0x1000;
/// The MAC's configuration, which software only switches off and on again.
const MAC: Range<u32> = 0xFFBA_0000..0xFFBA_0008;

/// `BabyRISCV/README.md#memory-map`, `EthernetTxRx.md`
struct Variant {
    queues: u32,
    rx_queues: u32,
    /// Registers that only hold a value.
    registers: Range<u32>,
    /// Those of them that say where each core starts.
    reset_pcs: &'static [u32],
    /// Reads 1 while the link is up.
    link_status: Option<u32>,
    instruction_ram_load: Option<u32>,
}

const BLACKHOLE: Variant = Variant {
    queues: 3,
    rx_queues: 0xFFB9_4000,
    // The cores' reset addresses, then the interrupt controller's configuration.
    registers: 0xFFB1_4000..0xFFB1_4064,
    reset_pcs: &[0xFFB1_4000, 0xFFB1_4008],
    link_status: Some(0xFFB9_800C),
    instruction_ram_load: None,
};

/// `TileControlDebugStatus.md`, `SoftReset.md`, `BabyRISCV/InstructionRAM.md`
const WORMHOLE: Variant = Variant {
    queues: 2,
    rx_queues: 0xFFB9_2000,
    // From the scratch registers to the reset address.
    registers: 0xFFB9_4084..0xFFB9_40A0,
    reset_pcs: &[0xFFB9_409C],
    link_status: None,
    instruction_ram_load: Some(0xFFB9_4098),
};

/// A tile's end of a link.
#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
struct Connection {
    own: TileId,
    peer: TileId,
    down_at: Cycle,
}

/// What a tile's link is, and the running totals of what the tile has sent over it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LinkStatus {
    /// The tile at the other end.
    pub peer: TileId,
    /// The cycle from which the link carries nothing, if it is taken down.
    pub down_at: Option<Cycle>,
    /// Packets sent.
    pub packets: u64,
    /// The bytes of data in them.
    pub bytes: u64,
    /// The cycles for which they, with their headers, have taken the link.
    pub busy_cycles: u64,
    /// Packets that will never arrive, because the link is down.
    pub lost: u64,
}

/// A register of the queues, by its queue and its offset there.
enum QueueRegister {
    Tx(usize, u32),
    Rx(usize, u32),
}

#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) struct Ethernet {
    arch: Arch,
    words: [u32; 25],
    mac: [u32; 2],
    /// When the copy to the instruction RAM is done.
    loaded_at: Cycle,
    connection: Option<Connection>,
    transmitter: Transmitter,
    receiver: Receiver,
}

/// The parts of a tile that its link works on.
pub(crate) struct Memories<'a> {
    pub(crate) l1: &'a mut L1,
    pub(crate) instruction_ram: &'a mut InstructionRam,
    pub(crate) events: &'a mut EventLog,
}

impl Ethernet {
    /// Of a tile with no link, as the board's firmware leaves it.
    pub(crate) fn new(spec: &ChipSpec, l1: &mut L1) -> Result<Self, Breach> {
        boot::write_results(spec.arch, false, l1)?;
        let timing: EthernetTiming = spec.reclocked(spec.timings.ethernet);
        Ok(Self {
            arch: spec.arch,
            words: [0; 25],
            mac: [0; 2],
            loaded_at: Cycle::ZERO,
            connection: None,
            transmitter: Transmitter::new(spec.arch, timing),
            receiver: Receiver::new(spec.arch, timing),
        })
    }

    /// Makes the tile `own` one end of a link.
    pub(crate) fn connect(
        &mut self,
        spec: &ChipSpec,
        link: &Link,
        [own, peer]: [TileId; 2],
        l1: &mut L1,
    ) -> Result<(), Breach> {
        self.connection = Some(Connection { own, peer, down_at: link.down_at.unwrap_or(Cycle::NEVER) });
        let timing = &mut self.transmitter.timing;
        if let Some(gbit) = link.gbit {
            timing.bytes_per_kilocycle = (gbit * 125_000).div_ceil(spec.clock_mhz);
        }
        timing.latency += link.delay;
        boot::write_results(spec.arch, true, l1)
    }

    fn variant(&self) -> &'static Variant {
        self.arch.pick(&BLACKHOLE, &WORMHOLE)
    }

    pub(crate) fn status(&self) -> Option<LinkStatus> {
        self.connection.map(|connection| self.transmitter.status(connection))
    }

    /// The least cycles in which a packet reaches the other end, if there is one.
    pub(crate) fn latency(&self) -> Option<u32> {
        self.connection.map(|_| self.transmitter.timing.latency)
    }

    /// The packets that have landed, and the cycle in which the last did.
    pub(crate) fn arrivals(&self) -> (u64, Cycle) {
        (self.receiver.landed, self.receiver.last_landing)
    }

    fn index(&self, address: u32) -> Option<usize> {
        let registers = &self.variant().registers;
        registers.contains(&address).then(|| (address - registers.start) as usize / 4)
    }

    fn queue_register(&self, address: u32) -> Option<QueueRegister> {
        let Variant { queues, rx_queues, .. } = *self.variant();
        let queue = |first: u32| Some(address.checked_sub(first)? / QUEUE_BYTES).filter(|&queue| queue < queues);
        let offset = address % QUEUE_BYTES;
        let tx = queue(TX_QUEUES).map(|queue| QueueRegister::Tx(queue as usize, offset));
        tx.or_else(|| queue(rx_queues).map(|queue| QueueRegister::Rx(queue as usize, offset)))
    }

    /// Whether `address` is a register of a TX queue.
    pub(crate) fn is_transmitter(&self, address: u32) -> bool {
        matches!(self.queue_register(address), Some(QueueRegister::Tx(..)))
    }

    /// A register of the queues. Each change to one is signalled.
    pub(crate) fn peek(&self, address: u32) -> Option<u32> {
        match self.queue_register(address)? {
            QueueRegister::Tx(queue, offset) => self.transmitter.peek(queue, offset),
            QueueRegister::Rx(queue, offset) => self.receiver.peek(queue, offset),
        }
    }

    /// Reads any register that only an Ethernet tile has.
    pub(crate) fn load(&self, now: Cycle, address: u32) -> Option<u32> {
        let variant = self.variant();
        match Some(address) {
            at if at == variant.link_status => Some(self.connection.is_some_and(|it| now < it.down_at).into()),
            at if at == variant.instruction_ram_load => Some((now < self.loaded_at).into()),
            _ if MAC.contains(&address) => Some(self.mac[(address - MAC.start) as usize / 4]),
            _ => self.index(address).map(|index| self.words[index]).or_else(|| self.peek(address)),
        }
    }

    /// Writes one, if there is one at `address`. Returns what the rest of the tile has to act on.
    pub(crate) fn store(
        &mut self,
        (now, site): (Cycle, Site),
        (address, value): (u32, u32),
        memories: Memories,
    ) -> Option<Result<Signals, Breach>> {
        let plain = match self.queue_register(address) {
            Some(QueueRegister::Tx(queue, transmit::COMMAND)) => {
                let taken = self.transmitter.take_command(self.connection, (now, site), (queue, value), memories);
                return Some(taken.map(|()| Signals::COMMAND | Signals::CONTROL));
            }
            Some(QueueRegister::Tx(queue, offset)) => self.transmitter.register(queue, offset)?,
            Some(QueueRegister::Rx(queue, offset)) => self.receiver.register(queue, offset)?,
            None if Some(address) == self.variant().instruction_ram_load => {
                return Some(self.load_instruction_ram(now, site, value, memories).map(|()| Signals::COMMAND));
            }
            None if MAC.contains(&address) => &mut self.mac[(address - MAC.start) as usize / 4],
            None => &mut self.words[self.index(address)?],
        };
        *plain = value;
        Some(Ok(Signals::CONTROL))
    }

    fn load_instruction_ram(&mut self, now: Cycle, site: Site, row: u32, memories: Memories) -> Result<(), Breach> {
        let (address, bytes) = (row.saturating_mul(ROW_BYTES), INSTRUCTION_RAM.len());
        let code = memories.l1.read(memories.events, Origin { client: Client::Link, site }, address, bytes)?;
        memories.instruction_ram.replace(code);
        self.loaded_at = memories.l1.book(Client::Link, Access::Read, now, address, bytes as u32);
        Ok(())
    }

    /// Where a core starts, unless that is in the board's firmware. That has address 0, until a host puts a jump there.
    pub(crate) fn reset_pc(&self, core: CoreKind, l1: &L1) -> Option<u32> {
        let &register = self.variant().reset_pcs.get(core.index())?;
        let jumps = || core == CoreKind::Erisc0 && !l1.peek().starts_with(&[0; 4]);
        Some(self.words[self.index(register)?]).filter(|&pc| pc != 0 || jumps())
    }

    /// When the queues next have work.
    #[inline]
    pub(crate) fn due(&self) -> Cycle {
        self.transmitter.due.min(self.receiver.due())
    }

    /// Sends what is due in cycle `now`, or all if the speed `is_instant`. Tells whether a register may have changed.
    pub(crate) fn transmit(&mut self, now: Cycle, is_instant: bool, memories: Memories) -> Result<bool, Breach> {
        let is_due = self.transmitter.due <= now || is_instant && self.transmitter.due != Cycle::NEVER;
        let Some(connection) = self.connection.filter(|_| is_due) else { return Ok(false) };
        self.transmitter.step(connection, now, is_instant, memories).map(|()| true)
    }

    /// The next write that a packet makes, if it is due in the same sense.
    pub(crate) fn next_landing(
        &mut self,
        now: Cycle,
        is_instant: bool,
        l1: &mut L1,
    ) -> Result<Option<Landing>, Breach> {
        self.receiver.next_landing(now, is_instant, l1)
    }

    /// Whether packets have left that the other end has yet to be given.
    #[inline]
    pub(crate) fn has_sent(&self) -> bool {
        !self.transmitter.outbox.is_empty()
    }

    /// Takes those packets, with the tile that they go to.
    pub(crate) fn take_sent(&mut self) -> Option<(TileId, Vec<LinkPacket>)> {
        let peer = self.connection.filter(|_| self.has_sent())?.peer;
        Some((peer, std::mem::take(&mut self.transmitter.outbox)))
    }

    /// Takes what the other end has sent.
    pub(crate) fn deliver(&mut self, packets: Vec<LinkPacket>) {
        self.receiver.inbox.extend(packets);
    }
}
