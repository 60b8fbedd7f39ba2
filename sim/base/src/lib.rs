//! What the units of a Tensix tile share: L1, core names and faults.

mod banks;
mod fault;
mod journal;
mod l1;
mod origin;
mod watch;

pub use banks::{Access, L1Counters, L1Timing, ROW_BYTES};
pub use fault::{Blame, Breach, Note, Notes};
pub use journal::{Event, Journal, Request, SemaphoreUse, Ticket, Verb};
pub use l1::L1;
pub use origin::{Client, CoreKind, Origin, Site};
pub use watch::WatchHit;
