//! A sweep's CSV file.

use super::point::{Figures, Outcome, Plan};
use std::io::{self, Read, Write};
use std::path::Path;
use ttsim_job::Axis;
use ttsim_reports::csv::Writer;

/// These follow a column for each axis.
const COLUMNS: [&str; 8] =
    ["status", "cycles", "launches", "launch_cycles", "launch_microseconds", "verdict", "stats", "error"];

/// Whether [`write()`] has written the file.
pub fn is_table(path: &Path) -> bool {
    let Ok(file) = ttsim_job::open_regular(path) else { return false };
    csv::Reader::from_reader(file.take(1 << 16)).headers().is_ok_and(|names| Vec::from_iter(names).ends_with(&COLUMNS))
}

pub fn write(to: &mut dyn Write, axes: &[Axis], plan: &Plan, outcomes: &[Outcome]) -> io::Result<()> {
    let mut table = Writer::new(to);
    table.row(axes.iter().map(|axis| axis.key).chain(COLUMNS))?;
    for (point, outcome) in plan.points.iter().zip(outcomes) {
        let without_figures = |status: &str, error: &str| [status, "", "", "", "", "", "", error].map(String::from);
        let cells = match outcome {
            Outcome::Done(Figures { cycles, launches, launch_cycles, clock_mhz, verdict }) => [
                "ok".into(),
                cycles.map(|it| it.to_string()).unwrap_or_default(),
                launches.to_string(),
                launch_cycles.map(|it| it.to_string()).unwrap_or_default(),
                launch_cycles.map(|it| format!("{:.3}", it as f64 / f64::from(*clock_mhz))).unwrap_or_default(),
                verdict.clone(),
                plan.file(point, "json").display().to_string(),
                String::new(),
            ],
            Outcome::Failed(why) => without_figures("failed", why),
            Outcome::NotRun => without_figures("not run", ""),
        };
        table.row(point.values.iter().map(u32::to_string).chain(cells))?;
    }
    table.flush().map(drop)
}
