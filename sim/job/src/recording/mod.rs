//! The host's side of a run, in a file. `docs/outputs.md` describes the format.

mod blocks;
mod event;
mod header;
mod memory;
mod recorder;
mod replay;
mod rest;
mod stream;
mod written;

pub use event::Ending;
pub use header::ReplayChips;
pub use recorder::{HostAccesses, RecordedMemory, Recorder};
pub use replay::{HostState, Replay};
