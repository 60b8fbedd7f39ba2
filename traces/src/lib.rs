//! Simulated time, named parameters, counters and their file formats.

mod parameters;
mod time;

pub use parameters::{Basis, Parameter, Parameters};
pub use time::Cycle;
