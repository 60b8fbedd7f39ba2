//! The launches as CSV, a row for each.

use crate::{Report, Spool};
use std::io::{self, BufRead, Write};
use std::path::Path;
use ttsim_traces::{Cause, Stats, Summary, Utilisation};

const COLUMNS: &str = "index,kernels,start,cycles,finished,tiles,verdict,evidence,unpack,fpu,sfpu,pack,noc,dram,\
                       hottest_link,dram_read_bytes,dram_written_bytes,l1_bank_conflicts";

/// A cell that holds `text` as text. Spreadsheets take one that starts with some signs for a formula, even in quotes.
pub fn text_cell(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']);
    format!("\"{}{}\"", if is_formula { "'" } else { "" }, text.replace('"', "\"\""))
}

/// The file of `--stats-csv` as it grows.
pub struct CsvFile(Spool);

impl CsvFile {
    /// A file with no launches, to be written at `path`.
    pub fn new(path: &Path) -> Self {
        Self(Spool::beside(path))
    }

    /// Adds a launch.
    pub fn add(&mut self, launch: &Summary) -> io::Result<()> {
        let Summary { index, start, cycles, finished, tile_count, verdict, hottest_link, .. } = launch;
        let Summary { dram_read_bytes, dram_written_bytes, l1_bank_conflicts, .. } = launch;
        let Utilisation { unpack, fpu, sfpu, pack, noc, dram } = launch.utilisation;
        let (kernels, evidence) = (text_cell(&launch.kernels.join(" ")), text_cell(&verdict.text));
        write!(self.0, "{index},{kernels},{start},{cycles},{finished},{tile_count},{},{evidence},", verdict.kind)?;
        write!(self.0, "{unpack},{fpu},{sfpu},{pack},{noc},{dram},{hottest_link},")?;
        write!(self.0, "{dram_read_bytes},{dram_written_bytes},{l1_bank_conflicts}")?;
        for group in Cause::GROUPS.map(Cause::group) {
            let members = launch.causes.iter().filter(|(cause, _)| cause.group() == group);
            write!(self.0, ",{}", members.map(|(_, cycles)| cycles).sum::<u64>())?;
        }
        writeln!(self.0, ",{}", launch.opening)
    }
}

impl Report for CsvFile {
    fn write(&mut self, _: &Stats, earlier: Option<&mut dyn BufRead>, to: &mut dyn Write) -> io::Result<()> {
        match earlier {
            Some(earlier) => io::copy(earlier, to).map(drop),
            None => writeln!(to, "{COLUMNS},{},opening", Cause::GROUPS.map(Cause::group).join(",")),
        }?;
        self.0.copy_to(to)
    }
}
