//! The folder of `--visualizer`, which ttnn-visualizer opens as a performance report.
//!
//! It must have the file of `--ops-csv` and a device log, as in `csv_queries.py` of ttnn-visualizer 0.108.

use crate::chip::ChipFacts;
use crate::csv::Writer;
use crate::launch::LaunchStats;
use crate::npe::{processor_and_zone, runtime_id};
use crate::ops_csv::OWN_COLUMNS;
use crate::report::Report;
use crate::spool::Spool;
use crate::totals::Totals;
use std::fmt::Display;
use std::io::{self, BufRead, Write};
use std::path::{Path, PathBuf};

const COLUMNS: &str = "PCIe slot, core_x, core_y, RISC processor type, timer_id, time[cycles since reset], data, \
                       run host ID, zone name, type, source line, source file, meta data";

/// The paths of the ops' file and of the device log.
pub fn files(folder: &Path) -> [PathBuf; 2] {
    ["ops_perf_results.csv", "profile_log_device.csv"].map(|name| folder.join(name))
}

/// Whether the folder has files of these names from another source, such as a card.
pub fn has_another_report(folder: &Path) -> bool {
    let [ops, log] = files(folder);
    let is_own = || csv::Reader::from_path(&ops).ok()?.headers().ok()?.iter().position(|name| name == OWN_COLUMNS[0]);
    if ops.is_file() { is_own().is_none() } else { log.is_file() }
}

/// The device log as it grows: the chip, and then the start and the end of each kernel on each core.
pub struct DeviceLog {
    chip: ChipFacts,
    rows: Writer<Spool>,
}

impl DeviceLog {
    /// A log with no launches, to be written at `path`.
    pub fn new(path: &Path, chip: ChipFacts) -> Self {
        Self { chip, rows: Writer::new(Spool::beside(path)) }
    }

    /// Adds the kernels of a launch. The cells that only a card's instrumentation has are empty.
    pub fn add(&mut self, launch: &LaunchStats) -> io::Result<()> {
        let (id, chip) = (runtime_id(&launch.summary), launch.summary.chip.unwrap_or(0));
        for (place, core) in launch.tiles.iter().flat_map(|tile| tile.cores.iter().map(|core| (tile.place, core))) {
            let (processor, zone) = processor_and_zone(core.core);
            for (at, phase) in [(core.start, "ZONE_START"), (core.start + core.cycles, "ZONE_END")] {
                let cells: [&dyn Display; 13] =
                    [&chip, &place.x, &place.y, &processor, &"", &at, &"", &id, &zone, &phase, &"", &"", &""];
                self.rows.row(cells)?;
            }
        }
        Ok(())
    }
}

impl Report for DeviceLog {
    fn write(&mut self, _: &Totals, earlier: Option<&mut dyn BufRead>, to: &mut dyn Write) -> io::Result<()> {
        let ChipFacts { clock_mhz, tiles, .. } = self.chip;
        match earlier {
            Some(earlier) => _ = io::copy(earlier, to)?,
            None => {
                writeln!(to, "ARCH: {}, CHIP_FREQ[MHz]: {clock_mhz}, Max Compute Cores: {tiles}", self.chip.arch())?;
                writeln!(to, "{COLUMNS}")?;
            }
        }
        self.rows.flush()?.copy_to(to)
    }
}
