//! The one stream through which tools learn what the hardware does.
//!
//! A unit adds an [`Event`] to its tile's [`EventLog`] if the log's [`EventMask`] asks for that class. Otherwise an event
//! costs one test of the mask. No event changes a value or a cycle count.

mod details;
mod log;

pub use details::{
    Attempt, Executed, HostAccess, LateConfig, LinkRequest, LinkTicket, MemoryAccess, NonFinite, RegisterChange,
    Request, SemaphoreUse, Snapshot, Ticket, TileCounters, Verb,
};
pub use log::{EventLog, Interest, Tracepoint};

use crate::{Client, CoreKind, Note, Origin, Site};
use std::ops::Range;
use ttsim_traces::Cycle;

/// One row gives a class of events its bit in the mask and its variants.
macro_rules! events {
    ($($(#[doc = $class_doc:literal])+ $class:ident = $bit:literal { $($(#[$doc:meta])* $variant:ident($($field:ty),*),)* })*) => {
        bitflags::bitflags! {
            /// Classes of events.
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
            pub struct EventMask: u32 {
                $($(#[doc = $class_doc])+ const $class = 1 << $bit;)*
            }
        }

        /// One thing that happened in a tile.
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub enum Event {
            $($($(#[$doc])* $variant($($field),*),)*)*
        }

        impl Event {
            /// The class that it belongs to.
            #[inline]
            pub fn class(&self) -> EventMask {
                match self {
                    $($(Self::$variant(..))|* => EventMask::$class,)*
                }
            }
        }
    };
}

events! {
    /// What a core does as a program. These are always logged, since the run's output and its end depend on them.
    PROGRAM = 0 {
        /// A core left reset.
        Started(Site),
        /// A core printed these bytes.
        Printed(CoreKind, Box<[u8]>),
        /// A core made the exit call, with this status.
        Exited(Site, i32),
    }
    /// What a card would not do as written. These are always logged, once for each text and site until a core starts
    /// or an instruction cache is invalidated.
    NOTES = 1 {
        /// An instruction did something that the user should know of.
        Note(Box<Note>),
    }
    /// Calls and returns.
    CALLS = 2 {
        /// A call, and its target.
        Call(Site, u32),
        /// A return, and its target.
        Return(Site, u32),
    }
    /// Changes of the stack pointer.
    STACK = 3 {
        /// An instruction computed the stack pointer from itself: the old value, and the new.
        StackMove(Site, u32, u32),
    }
    /// Accesses to L1 by any unit.
    L1 = 4 {
        /// A read of these bytes.
        Read(Origin, Range<u32>),
        /// A write of these bytes.
        Write(Origin, Range<u32>),
        /// In place of a `Read`: a core's load has taken these bytes from its L0 cache, and L1 holds others by now.
        StaleLoad(Site, Range<u32>),
        /// The store at the first site goes to a register, while that at the second is still on its way to the word
        /// of L1 at this address. It comes before the event of what the register does.
        Overtake(Site, Site, u32),
        /// The write that follows, of a word or less, leaves its bytes as they were.
        Unchanged(),
        /// An unpacker's or packer's accesses are in the format with this code from now on.
        Format(Client, u8),
    }
    /// Accesses by the tile's own instructions to its registers.
    REGISTERS = 5 {
        /// A core's load: the address, and the value.
        Load(Site, u32, u32),
        /// A core's store, other than to an NIU: the address, and the value.
        Store(Site, u32, u32),
        /// The same by the coprocessor.
        PushedStore(Site, u32, u32),
    }
    /// Tensix instructions on their way through the coprocessor.
    COPROCESSOR = 6 {
        /// A core pushed one by `.ttinsn`.
        Push(Site),
        /// The first instruction from a push reached its unit.
        Issue(Site),
        /// A use of the Tensix semaphore with this index.
        Semaphore(Site, u8, SemaphoreUse),
        /// The Matrix or Vector Unit wrote to the lower (0) or upper (1) half of Dst. Repeats may be left out.
        DstWrite(Site, u8),
        /// A packer read Dst. Repeats may be left out.
        DstRead(Site),
        /// A field of the configuration has changed while a unit that reads it was at work.
        LateConfig(Box<LateConfig>),
    }
    /// Where the coprocessor's values and settings come from.
    OPERANDS = 24 {
        /// The Matrix Unit begins to use a bank of Src that has these bytes of L1, other than to broadcast a row or a
        /// column of it or to scale a reduction; or an unpacker has moved them to Dst.
        Operand(Site, Range<u32>),
        /// The word of configuration with this unpacker's or packer's format has been written since its last access.
        Configured(Client),
        /// An instruction accumulates onto Dst or packs it, and nothing has cleared or written Dst since power-on.
        UnwrittenDst(Site),
    }
    /// NaNs and infinities. The Matrix Unit runs far slower.
    NON_FINITE = 25 {
        /// The Matrix or Vector Unit has written one to Dst that it has not merely passed on. This is the instruction's first.
        NonFinite(Site, NonFinite),
    }
    /// Commands to the NIUs.
    NOC_COMMANDS = 7 {
        /// An NIU took a command.
        Command(Box<Request>),
    }
    /// The packets of those commands.
    NOC_PACKETS = 8 {
        /// A packet of a command has left the tile.
        Sent(Ticket),
        /// A packet of a write or an atomic from that site has changed this tile: the address, and the bytes from there.
        Landed(Ticket, Site, u32, u16),
        /// A response has arrived whole.
        Answered(Ticket),
    }
    /// Changes to the NoC overlay's streams.
    STREAMS = 9 {
        /// Any unit or the host wrote to a stream's register: the address, and the value.
        StreamWrite(u32, u32),
    }
    /// What tells where a core loses time.
    STALLS = 10 {
        /// A core tries a load, a store or a push that leaves its own RAM. It tries again after each stall.
        Attempt(Attempt),
        /// A core waits for an instruction until this cycle. Last is its [`Attempt::conflict_cycles`].
        FetchStall(CoreKind, Cycle, u32),
    }
    /// The timing of every instruction.
    INSTRUCTIONS = 11 {
        /// An instruction starts, or starts again after a stall.
        Instruction(Site),
    }
    /// Every instruction of the cores in [`Interest::retiring`], with its effects. These cores run far slower.
    RETIRED = 12 {
        /// An instruction has retired.
        Retired(Box<Executed>),
    }
    /// Arrivals at [`Interest::breakpoints`].
    BREAKPOINTS = 31 {
        /// A core pauses before an instruction, after it has retired so many. The tile's window ends in this cycle.
        Breakpoint(Site, u64),
    }
    /// Samples of the tile's counters.
    COUNTERS = 13 {
        /// The totals so far, at most every 64 cycles and only while a core runs.
        Counters(Box<TileCounters>),
    }
    /// Accesses from outside the chip, to a tile of any kind.
    HOST = 14 {
        /// A host, a loader or a replay has read or is about to write.
        Host(Box<HostAccess>),
    }
    /// Loads from the bytes in [`Interest::tracepoints`].
    TRACEPOINTS = 15 {
        /// A load that a [`Tracepoint`] covers is tried. This follows its `Attempt`.
        TracepointHit(Box<Snapshot>),
    }
    /// Transfers over an Ethernet tile's link.
    LINK = 16 {
        /// A TX queue took a command.
        LinkCommand(Box<LinkRequest>),
        /// The last packet of a command has been read from L1.
        LinkSent(LinkTicket),
        /// A packet from that site, in the tile at the other end, has changed this tile: the address in L1 or of a
        /// register, and the bytes from there. Packets land in the order in which they were sent.
        LinkLanded(LinkTicket, Site, u32, u16),
    }
}
