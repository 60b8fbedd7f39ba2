//! What happens in a tile, in order, for checkers. A tile keeps no journal unless one is asked for.

use crate::{Client, Origin, Site};
use borsh::{BorshDeserialize, BorshSerialize};
use std::ops::Range;
use ttsim_traces::Cycle;

/// Names a NoC command, in all of its packets and their responses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Ticket {
    /// The physical x and y of the tile that issued it.
    pub tile: [u8; 2],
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
    /// The physical x and y of each far end: several for a multicast.
    pub ends: Vec<[u8; 2]>,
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

/// One thing that happened.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// A core left reset.
    Started(Site),
    /// A core made the exit call.
    Exited(Site),
    /// A call, and its target.
    Call(Site, u32),
    /// A return, and its target.
    Return(Site, u32),
    /// An instruction computed the stack pointer from itself: the old value, and the new.
    StackMove(Site, u32, u32),
    /// A read of L1.
    Read(Origin, Range<u32>),
    /// A write to L1.
    Write(Origin, Range<u32>),
    /// A load from a register outside L1: the address, and the value.
    Load(Site, u32, u32),
    /// A core's store to such a register, other than an NIU's.
    Store(Site, u32, u32),
    /// The same by the coprocessor.
    PushedStore(Site, u32, u32),
    /// A core pushed a Tensix instruction.
    Push(Site),
    /// The first instruction from a push passed its Wait Gate.
    Issue(Site),
    /// A use of the Tensix semaphore with this index.
    Semaphore(Site, u8, SemaphoreUse),
    /// The Matrix or Vector Unit wrote to the lower (0) or upper (1) half of Dst. Repeats may be left out.
    DstWrite(Site, u8),
    /// A packer read Dst. Repeats may be left out.
    DstRead(Site),
    /// An unpacker's or packer's accesses to L1 are in the format with this code from now on.
    Format(Client, u8),
    /// An NIU took a command.
    Command(Box<Request>),
    /// A packet of a command has left the tile.
    Sent(Ticket),
    /// A packet of a write or an atomic from that site has changed these bytes of this tile.
    Landed(Ticket, Site, Range<u64>),
    /// A response has arrived whole.
    Answered(Ticket),
}

/// Events that nobody has looked at yet.
#[derive(Debug, Default)]
pub struct Journal {
    /// The cycle that new events are stamped with.
    pub now: Cycle,
    /// In the order of their effects. A core's private instructions run ahead, so the cycles are not sorted.
    pub events: Vec<(Cycle, Event)>,
}

impl Journal {
    /// Adds an event. It is kept out of line, since most runs never get here.
    #[inline(never)]
    pub fn record(&mut self, event: Event) {
        self.events.push((self.now, event));
    }
}
