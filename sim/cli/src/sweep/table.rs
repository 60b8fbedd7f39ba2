//! A sweep's CSV file.

use super::point::{Figures, Outcome, Plan};
use std::collections::{HashMap, HashSet};
use std::io::{self, Read, Write};
use std::path::Path;
use ttsim_job::Axis;
use ttsim_reports::csv::Writer;

/// These follow a column for each axis, and come before two for each region.
const COLUMNS: [&str; 8] =
    ["status", "cycles", "launches", "launch_cycles", "launch_microseconds", "verdict", "stats", "error"];

/// Whether [`write()`] has written the file.
pub fn is_table(path: &Path) -> bool {
    let Ok(file) = ttsim_job::open_regular(path) else { return false };
    let has_columns = |names: Vec<&[u8]>| names.windows(COLUMNS.len()).any(|names| names == COLUMNS.map(str::as_bytes));
    csv::Reader::from_reader(file.take(1 << 16)).byte_headers().is_ok_and(|names| has_columns(names.iter().collect()))
}

/// The regions of all points, in the order in which they first appear.
fn region_names(outcomes: &[Outcome]) -> Vec<&str> {
    let done = outcomes.iter().filter_map(|outcome| if let Outcome::Done(it) = outcome { Some(it) } else { None });
    let mut seen = HashSet::new();
    done.flat_map(|figures| &figures.regions).map(|(name, _)| name.as_str()).filter(|&name| seen.insert(name)).collect()
}

/// The cells for a count of cycles and for its microseconds.
fn time(cycles: Option<u64>, clock_mhz: u32) -> [String; 2] {
    cycles.map(|it| [it.to_string(), format!("{:.3}", it as f64 / f64::from(clock_mhz))]).unwrap_or_default()
}

fn region_cells(names: &[&str], outcome: &Outcome) -> Vec<String> {
    let Outcome::Done(Figures { regions, clock_mhz, .. }) = outcome else {
        return vec![String::new(); 2 * names.len()];
    };
    let cycles: HashMap<_, _> = regions.iter().map(|(name, cycles)| (name.as_str(), *cycles)).collect();
    names.iter().flat_map(|name| time(cycles.get(name).copied().flatten(), *clock_mhz)).collect()
}

pub fn write(to: &mut dyn Write, axes: &[Axis], plan: &Plan, outcomes: &[Outcome]) -> io::Result<()> {
    let mut table = Writer::new(to);
    let regions = region_names(outcomes);
    let headings = regions.iter().flat_map(|name| [format!("cycles:{name}"), format!("microseconds:{name}")]);
    table.row(axes.iter().map(|axis| axis.key).chain(COLUMNS).map(String::from).chain(headings))?;
    for (point, outcome) in plan.points.iter().zip(outcomes) {
        let without_figures = |status: &str, error: &str| [status, "", "", "", "", "", "", error].map(String::from);
        let cells = match outcome {
            Outcome::Done(Figures { cycles, launches, launch_cycles, clock_mhz, verdict, .. }) => {
                let [sum, microseconds] = time(*launch_cycles, *clock_mhz);
                [
                    "ok".into(),
                    cycles.map(|it| it.to_string()).unwrap_or_default(),
                    launches.to_string(),
                    sum,
                    microseconds,
                    verdict.clone(),
                    plan.file(point, "json").display().to_string(),
                    String::new(),
                ]
            }
            Outcome::Failed(why) => without_figures("failed", why),
            Outcome::NotRun => without_figures("not run", ""),
        };
        table.row(point.values.iter().map(u32::to_string).chain(cells).chain(region_cells(&regions, outcome)))?;
    }
    table.flush().map(drop)
}
