//! A line on stderr while a long run lasts. Indicatif draws it only on a terminal.

use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use std::time::{Duration, Instant};
use ttsim_machine::Machine;

/// Runs shorter than this show no progress.
const QUIET_TIME: Duration = Duration::from_millis(500);

pub struct Progress {
    began: Instant,
    bar: Option<ProgressBar>,
    /// Whether it may be drawn.
    pub wanted: bool,
}

impl Progress {
    pub fn new(wanted: bool) -> Self {
        Self { began: Instant::now(), bar: None, wanted }
    }

    /// Draws it, if the run has lasted.
    pub fn show(&mut self, machine: &Machine) {
        let (elapsed, now) = (self.began.elapsed(), machine.now());
        if self.wanted && elapsed >= QUIET_TIME {
            let style = || ProgressStyle::with_template("ttsim: {msg}").expect("the template is valid");
            let bar = self.bar.get_or_insert_with(|| ProgressBar::no_length().with_style(style()));
            let rate = HumanCount((now.0 as f64 / elapsed.as_secs_f64()) as u64);
            let cycle = if machine.has_nominal_clock() { "nominal cycle" } else { "cycle" };
            bar.set_message(format!("{cycle} {} after {} s ({rate} a second)", HumanCount(now.0), elapsed.as_secs()));
        }
    }

    /// Makes way for other output.
    pub fn clear(&mut self) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.clear();
    }
}
