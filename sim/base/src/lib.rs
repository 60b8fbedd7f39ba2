//! What the units of a Tensix tile share: L1, core names and faults.

mod banks;
mod fault;
mod journal;
mod l1;
mod note;
mod origin;
mod watch;

pub use banks::{Access, L1Counters, L1Timing, ROW_BYTES};
pub use fault::{Blame, Breach};
pub use journal::{Event, Journal, Request, SemaphoreUse, Ticket, Verb};
pub use l1::L1;
pub use note::{Hang, Note, NoteKind, Notes};
pub use origin::{Client, CoreKind, Origin, Site};
pub use watch::WatchHit;
