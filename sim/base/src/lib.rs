//! What the units of a tile share: L1, the names of chips, tiles and cores, faults, notes and events.

mod banks;
mod breakpoint;
mod event;
mod fault;
mod id;
mod l1;
mod noise;
mod note;
mod origin;
mod prefetch;

pub use banks::{Access, L1Counters, L1Timing, ROW_BYTES};
pub use breakpoint::Breakpoint;
pub use event::{
    Attempt, Event, EventLog, EventMask, Executed, HostAccess, Interest, LateConfig, LinkRequest, LinkTicket,
    MemoryAccess, NonFinite, RegisterChange, Request, SemaphoreUse, Snapshot, Ticket, TileCounters, Tracepoint, Verb,
};
pub use fault::{Blame, Breach, Fault};
pub use id::{ChipId, CoreId, CoreKind, TileId};
pub use l1::L1;
pub use noise::Noise;
pub use note::{Hang, Note, NoteKind};
pub use origin::{Client, Origin, Site};
pub use prefetch::{Distance, NextTile, prefetch};
