//! The host's side of a run, in a file. `docs/outputs.md` describes the format.

mod blocks;
mod event;
mod recorder;
mod replay;
mod stream;

pub use event::Ending;
pub use recorder::{HostAccesses, Recorder};
pub use replay::Replay;
