//! Simulated time, named parameters, counters and their file formats.

mod coord;
mod file_roles;
mod launch;
mod parameters;
pub mod parse;
mod stats;
mod time;
pub mod whole_file;

pub use coord::{LogicalCoord, Noc0Coord, TranslatedCoord};
pub use file_roles::FileRoles;
pub use launch::{
    Bottleneck, BufferStats, Cause, Causes, ChannelStats, CoreStats, LaunchStats, LinkPort, LinkStats, Measurements,
    Summary, TileStats, Units, Verdict,
};
pub use parameters::{Basis, Evidence, Parameter, Parameters, Rows};
pub use stats::{Stats, Totals, Utilisation};
pub use time::Cycle;
