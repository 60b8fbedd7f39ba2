//! `ttsim diff`.

use crate::terminal::{self, Status};
use std::path::{Path, PathBuf};
use ttsim_job::{ChipSpec, Error, open_regular};
use ttsim_reports::{diff::Comparison, json::SavedRun};

/// The regressions that are named. The tables have them all.
const NAMED: usize = 10;

#[derive(clap::Args)]
pub struct Arguments {
    /// Statistics of the baseline run, written by --stats
    a: PathBuf,
    /// Statistics of the run to compare with the baseline
    b: PathBuf,
    /// List every pair of launches, however many there are
    #[arg(long)]
    launches: bool,
    /// Exit with status 1 if the run, a region or an op is more than PERCENT slower in B than in A
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    fail_above: Option<f64>,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').parse().ok();
    number.filter(|number| (0.0..f64::INFINITY).contains(number)).ok_or("it must be a percentage, such as 2 or 0.5")
}

/// A run, and its clock in MHz, which files before version 3 do not state.
fn read(path: &Path) -> Result<(SavedRun, u32), Error> {
    let read = || {
        let run = SavedRun::read(open_regular(path)?).map_err(Error::new)?;
        let clock = match run.clock_mhz.or(run.overrides.get("chip.clock_mhz").copied()) {
            Some(clock) => clock,
            None => ChipSpec::named(&run.arch).map_err(Error::new)?.clock_mhz,
        };
        Ok((run, clock))
    };
    read().map_err(|error: Error| error.within(path.display()))
}

pub fn main(arguments: &Arguments) -> Result<Status, Error> {
    let ((a, clock_a), (b, clock_b)) = (read(&arguments.a)?, read(&arguments.b)?);
    let comparison = Comparison::new([&a, &b], [clock_a, clock_b]);
    let status = terminal::output(|stdout| stdout.write_all(comparison.text(arguments.launches).as_bytes()))?;
    let Some(limit) = arguments.fail_above else { return Ok(status) };
    let mut found = comparison.regressions(limit).map_err(|why| Error::new(why).within("--fail-above"))?;
    if found.is_empty() {
        return Ok(status);
    }
    if found.len() > NAMED + 1 {
        let others = found.split_off(NAMED).len();
        found.push(format!("and {others} more"));
    }
    terminal::error(format_args!("{} fails --fail-above {limit}:\n  {}", arguments.b.display(), found.join("\n  ")));
    Ok(Status::MISMATCH)
}
