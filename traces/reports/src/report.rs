//! What all the files of launches have in common.

use crate::totals::Totals;
use std::io::{self, BufRead, Write};

/// A file that has gathered the launches of one opening of the device.
pub trait Report {
    /// Writes the whole file. `earlier` is what this method wrote for the run's earlier openings, whose launches are
    /// kept. `totals` covers those openings too.
    fn write(&mut self, totals: &Totals, earlier: Option<&mut dyn BufRead>, to: &mut dyn Write) -> io::Result<()>;
}
