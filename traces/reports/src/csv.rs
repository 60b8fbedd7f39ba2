//! CSV files, and that of `--stats-csv`, which has a row for each launch.

use crate::launch::{Cause, Measurements, Summary};
use crate::op::Op;
use crate::report::Report;
use crate::spool::Spool;
use crate::totals::Totals;
use std::fmt::Display;
use std::io::{self, BufRead, Write};
use std::path::Path;

/// Writes rows in which no cell is a formula.
pub struct Writer<W: Write>(csv::Writer<W>);

impl<W: Write> Writer<W> {
    /// A writer with no rows yet.
    pub fn new(to: W) -> Self {
        Self(csv::Writer::from_writer(to))
    }

    /// Adds a row. Spreadsheets take a cell that starts with some signs for a formula, even in quotes, so such a cell
    /// gets a `'` in front.
    pub fn row(&mut self, cells: impl IntoIterator<Item: Display>) -> io::Result<()> {
        let as_text = |text: String| {
            let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']);
            if is_formula { format!("'{text}") } else { text }
        };
        Ok(self.0.write_record(cells.into_iter().map(|cell| as_text(cell.to_string())))?)
    }

    /// Passes on the rows so far, and returns what they went to.
    pub fn flush(&mut self) -> io::Result<&W> {
        self.0.flush().map(|()| self.0.get_ref())
    }
}

/// The first columns. One for each group of causes follows, and then the [`LAST_COLUMNS`].
const COLUMNS: [&str; 18] = [
    "index",
    "kernels",
    "start",
    "cycles",
    "finished",
    "tiles",
    "verdict",
    "evidence",
    "unpack",
    "fpu",
    "sfpu",
    "pack",
    "noc",
    "dram",
    "hottest_link",
    "dram_read_bytes",
    "dram_written_bytes",
    "l1_bank_conflicts",
];

const LAST_COLUMNS: [&str; 7] = ["opening", "op", "shapes", "line", "region", "gap", "gap_cause"];

/// Those that follow if the machine has several chips.
const MESH_COLUMNS: [&str; 5] =
    ["chip", "ethernet_sent_bytes", "ethernet_received_bytes", "ethernet_hottest_link", "ethernet_wait"];

/// The file of `--stats-csv` as it grows.
pub struct CsvFile {
    rows: Writer<Spool>,
    is_mesh: bool,
}

impl CsvFile {
    /// A file with no launches, to be written at `path`. `is_mesh` says that the machine has several chips.
    pub fn new(path: &Path, is_mesh: bool) -> Self {
        Self { rows: Writer::new(Spool::beside(path)), is_mesh }
    }

    /// Adds a launch. What was not measured is empty.
    pub fn add(&mut self, launch: &Summary) -> io::Result<()> {
        let measured = |figure: fn(&Measurements) -> &dyn Display| {
            launch.measured.as_ref().map(|measured| figure(measured).to_string()).unwrap_or_default()
        };
        let totals: [String; COLUMNS.len()] = [
            launch.index.to_string(),
            launch.kernels.join(" "),
            measured(|it| &it.start),
            measured(|it| &it.cycles),
            launch.finished.to_string(),
            launch.tile_count.to_string(),
            measured(|it| &it.verdict.kind),
            measured(|it| &it.verdict.text),
            measured(|it| &it.utilisation.unpack),
            measured(|it| &it.utilisation.fpu),
            measured(|it| &it.utilisation.sfpu),
            measured(|it| &it.utilisation.pack),
            measured(|it| &it.utilisation.noc),
            measured(|it| &it.utilisation.dram),
            measured(|it| &it.hottest_link),
            measured(|it| &it.dram_read_bytes),
            measured(|it| &it.dram_written_bytes),
            measured(|it| &it.l1_bank_conflicts),
        ];
        let causes = Cause::GROUPS.map(|group| {
            let Some(measured) = &launch.measured else { return String::new() };
            let members = measured.causes.iter().filter(|(cause, _)| cause.group() == group.group());
            members.map(|(_, cycles)| cycles).sum::<u64>().to_string()
        });
        let (op, gap) = (launch.op.as_ref(), launch.gap);
        let last: [Option<String>; LAST_COLUMNS.len()] = [
            Some(launch.opening.to_string()),
            op.map(|op| op.name.clone()),
            op.map(Op::shapes),
            op.and_then(|op| op.source.as_ref()).map(|source| format!("{}:{}", source.file, source.line)),
            launch.regions.last().map(|region| region.name.clone()),
            gap.map(|gap| gap.cycles.to_string()),
            gap.map(|gap| gap.cause.to_string()),
        ];
        let ethernet = launch.measured.as_ref().and_then(|it| it.ethernet);
        let mesh: [Option<String>; MESH_COLUMNS.len()] = [
            launch.chip.map(|chip| chip.to_string()),
            ethernet.map(|it| it.sent_bytes.to_string()),
            ethernet.map(|it| it.received_bytes.to_string()),
            ethernet.map(|it| it.hottest_link.to_string()),
            ethernet.map(|it| it.wait.to_string()),
        ];
        let last = last.into_iter().chain(mesh.into_iter().filter(|_| self.is_mesh));
        self.rows.row(totals.into_iter().chain(causes).chain(last.map(Option::unwrap_or_default)))
    }
}

impl Report for CsvFile {
    fn write(&mut self, _: &Totals, earlier: Option<&mut dyn BufRead>, to: &mut dyn Write) -> io::Result<()> {
        if let Some(earlier) = earlier {
            io::copy(earlier, to)?;
        } else {
            let mut heading = Writer::new(&mut *to);
            let last = LAST_COLUMNS.into_iter().chain(MESH_COLUMNS.into_iter().filter(|_| self.is_mesh));
            heading.row(COLUMNS.into_iter().chain(Cause::GROUPS.map(Cause::group)).chain(last))?;
            heading.flush()?;
        }
        self.rows.flush()?.copy_to(to)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text_in_a_spreadsheet() {
        let mut writer = Writer::new(Vec::new());
        writer.row(["a-b", "=1+1", " @x", "\t1", "+\"a\",\nb", ""]).unwrap();
        assert_eq!(str::from_utf8(writer.flush().unwrap()).unwrap(), "a-b,'=1+1,' @x,'\t1,\"'+\"\"a\"\",\nb\",\n");
    }
}
