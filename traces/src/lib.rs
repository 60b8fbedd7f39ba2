//! Simulated time, named parameters, counters and their file formats.

mod parameters;
mod stats;
mod time;
pub mod whole_file;

pub use parameters::{Basis, Evidence, Parameter, Parameters};
pub use stats::{Stats, Utilisation};
pub use time::Cycle;
