//! The files and tables that tell of a run's launches: JSON, CSV, an HTML page, Perfetto and tt-npe traces.

pub mod csv;
pub mod json;
pub mod npe;
pub mod page;
pub mod perfetto;
mod spool;
pub mod table;

pub use spool::Spool;

use std::io::{self, BufRead, Write};
use ttsim_traces::Stats;

/// A file that has gathered the launches of one opening of the device.
pub trait Report {
    /// Writes the whole file. `earlier` is what this method wrote for the run's earlier openings, whose launches are
    /// kept. `totals` covers those openings too.
    fn write(&mut self, totals: &Stats, earlier: Option<&mut dyn BufRead>, to: &mut dyn Write) -> io::Result<()>;
}
