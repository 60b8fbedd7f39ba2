//! Simulated time, named parameters, counters, and the safe writing of files.

mod coord;
mod file_roles;
mod parameters;
pub mod parse;
mod stats;
mod time;
pub mod whole_file;

pub use coord::{LogicalCoord, Noc0Coord, TranslatedCoord};
pub use file_roles::FileRoles;
pub use parameters::{Basis, Evidence, Parameter, Parameters, Rows};
pub use stats::{Stats, Utilisation};
pub use time::Cycle;
