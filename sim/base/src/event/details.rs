//! What the larger events carry.

use crate::{CoreKind, Site, TileId};
use borsh::{BorshDeserialize, BorshSerialize};
use std::ops::Range;
use std::sync::Arc;
use ttsim_isa::rv32::Instruction;

/// Names a NoC command, in all of its packets and their responses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Ticket {
    /// The tile that issued it.
    pub tile: TileId,
    /// The NoC that it went on.
    pub noc: u8,
    /// The commands that the NIU took before it.
    pub serial: u32,
}

/// What a NoC command does at its far end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    /// Copies from there.
    Read,
    /// Copies or stores to there.
    Write,
    /// Changes a word there.
    Atomic,
}

/// A NoC command that an NIU has taken.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    /// Its name in later events.
    pub ticket: Ticket,
    /// The store that issued it.
    pub site: Site,
    /// What it does.
    pub verb: Verb,
    /// Each far end: several for a multicast.
    pub ends: Vec<TileId>,
    /// The bytes at a far end.
    pub far: Range<u64>,
    /// The bytes of this tile that it copies from or to, if any.
    pub near: Range<u64>,
    /// The packets that it is cut into.
    pub packets: u32,
    /// Whether each packet gets a response from each end.
    pub answered: bool,
    /// Its virtual channel, if that is fixed. Only then does it stay behind earlier commands.
    pub channel: Option<u8>,
    /// Its transaction ID.
    pub transaction: u8,
    /// The request initiator whose registers held it.
    pub initiator: u8,
    /// For an atomic, the address in this tile at which the old value lands, if it does.
    pub answer: Option<u32>,
}

/// Names a command to an Ethernet tile's TX queues, in all of its packets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, BorshSerialize, BorshDeserialize)]
pub struct LinkTicket {
    /// The tile that issued it.
    pub tile: TileId,
    /// The commands that the tile took before it.
    pub serial: u32,
}

/// A command that a TX queue has taken.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LinkRequest {
    /// Its name in later events.
    pub ticket: LinkTicket,
    /// The store that issued it.
    pub site: Site,
    /// The tile at the other end.
    pub peer: TileId,
    /// The bytes of this tile's L1 that it copies, which are none for a write to a register.
    pub near: Range<u32>,
    /// The bytes of L1, or the register, that it writes there. For a raw packet the receiver chooses them.
    pub far: Option<Range<u32>>,
}

/// What a thread does to a Tensix semaphore.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SemaphoreUse {
    /// `SEMINIT`.
    Init {
        /// The new value.
        value: u8,
        /// The new maximum.
        max: u8,
    },
    /// An increment.
    Post,
    /// A decrement.
    Get,
    /// A `SEMWAIT` has found it above zero.
    FoundPosted,
    /// A `SEMWAIT` has found it below its maximum.
    FoundRoom,
}

/// A change of the configuration under a busy unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LateConfig {
    /// The instruction that made it.
    pub site: Site,
    /// Whether that was a Tensix instruction, and not a core's store.
    pub is_pushed: bool,
    /// The field, by the manual's name.
    pub field: &'static str,
    /// The unit, as in "the packer".
    pub unit: &'static str,
}

/// A NaN or an infinity in Dst.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NonFinite {
    /// The value, as FP32.
    pub bits: u32,
    /// Its row of `Dst16b` or `Dst32b`.
    pub row: u16,
    /// Its column.
    pub column: u8,
    /// The Vector Unit's lane, unless the Matrix Unit has written it.
    pub lane: Option<u8>,
}

/// A core's try at an access. The counts wrap, so only their differences mean anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attempt {
    /// The core.
    pub core: CoreKind,
    /// Whether the access is a load.
    pub loads: bool,
    /// Whether the core has gone round a spin since its last attempt. The simulator may have skipped those rounds.
    pub after_spin: bool,
    /// The instruction's address.
    pub pc: u32,
    /// The address that it reaches for.
    pub address: u32,
    /// The instructions that the core has retired, which is the same in each attempt of one instruction.
    pub retired: u32,
    /// The cycles for which the core's own accesses have waited for ports and banks of L1.
    pub conflict_cycles: u32,
}

/// The running totals of a tile's units.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TileCounters {
    /// Cycles of work of the unpackers, the Matrix Unit, the Vector Unit and the packers.
    pub busy: [u64; 4],
    /// Accesses to L1 that found a bank taken.
    pub bank_conflicts: u64,
    /// Cycles that they waited.
    pub conflict_cycles: u64,
}

/// What a [`Tracepoint`](super::Tracepoint) collects at a load. L1 may have changed by the time that it is delivered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snapshot {
    /// The load.
    pub attempt: Attempt,
    /// The byte of L1 at its address.
    pub byte: u8,
    /// The word that the tracepoint asks for.
    pub word: u32,
    /// The tile's totals.
    pub counters: TileCounters,
}

/// A write to an integer register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RegisterChange {
    /// Its number.
    pub register: u8,
    /// Its value before.
    pub old: u32,
    /// Its value after.
    pub new: u32,
}

/// A load, a store or an atomic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryAccess {
    /// The address, as the core has aligned it.
    pub address: u32,
    /// The width.
    pub bytes: u32,
    /// Whether it reads.
    pub loads: bool,
    /// The value stored, or an atomic's operand.
    pub stored: Option<u32>,
    /// The aligned word around the address before the access, if that is in L1 or the core's own RAM.
    pub old_word: Option<u32>,
    /// Whether the value stored is a Tensix instruction.
    pub pushes: bool,
}

/// An instruction that has retired. Its event has the cycle in which it entered EX1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Executed {
    /// The core that ran it, and its address.
    pub site: Site,
    /// The instructions that the core has retired before it.
    pub serial: u64,
    /// The address of the instruction after it.
    pub next_pc: u32,
    /// The instruction, as the core's cache holds it.
    pub instruction: Instruction,
    /// Its encoding, unless L1 holds something else by now.
    pub word: Option<u32>,
    /// Its result.
    pub change: Option<RegisterChange>,
    /// What its destination holds now, be that an integer or a floating-point register.
    pub result: u32,
    /// Its access to memory.
    pub access: Option<MemoryAccess>,
    /// It is part of a spin, of which the simulator may leave out any number of rounds.
    pub in_spin: bool,
    /// It ends a round that the core will repeat until a word that it reads changes.
    pub begins_spin: bool,
}

/// A read or write from outside the chip.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostAccess {
    /// The address in the tile.
    pub address: u64,
    /// Whether it is a write.
    pub writes: bool,
    /// The bytes read or written. The tiles of a multicast share them.
    pub data: Arc<[u8]>,
}
