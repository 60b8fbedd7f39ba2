//! A sweep's CSV file.

use super::point::{Figures, Outcome, Plan};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use ttsim_job::Axis;
use ttsim_reports::csv::text_cell;

const COLUMNS: &str = "status,cycles,launches,launch_cycles,launch_microseconds,verdict,stats,error";

/// Whether [`write()`] has written the file.
pub fn is_table(path: &Path) -> bool {
    let first_line = |file: File| BufReader::new(file.take(1 << 16)).lines().next()?.ok();
    ttsim_job::open_regular(path).ok().and_then(first_line).is_some_and(|heading| heading.ends_with(COLUMNS))
}

pub fn write(to: &mut dyn Write, axes: &[Axis], plan: &Plan, outcomes: &[Outcome]) -> io::Result<()> {
    axes.iter().try_for_each(|axis| write!(to, "{},", axis.key))?;
    writeln!(to, "{COLUMNS}")?;
    for (point, outcome) in plan.points.iter().zip(outcomes) {
        point.values.iter().try_for_each(|value| write!(to, "{value},"))?;
        match outcome {
            Outcome::Done(Figures { cycles, launches, launch_cycles, clock_mhz, verdict }) => {
                let microseconds = *launch_cycles as f64 / f64::from(*clock_mhz);
                let stats = text_cell(&plan.file(point, "json").to_string_lossy());
                writeln!(to, "ok,{cycles},{launches},{launch_cycles},{microseconds:.3},{verdict},{stats},")
            }
            Outcome::Failed(why) => writeln!(to, "failed,,,,,,,{}", text_cell(why)),
            Outcome::NotRun => writeln!(to, "not run,,,,,,,"),
        }?;
    }
    Ok(())
}
