//! The progress of a long `ttsim exec`, from the counters that the run's processes share.

use super::status_line::StatusLine;
use super::supervisor::is_ignored;
use indicatif::HumanCount;
use rustix::process::{getpgrp, getsid};
use signal_hook::consts::SIGTSTP;
use signal_hook::iterator::Signals;
use std::collections::VecDeque;
use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};
use ttsim_session::{Advance, SharedRun};

/// Runs shorter than this show no progress.
const QUIET_TIME: Duration = Duration::from_secs(3);
const PERIOD: Duration = Duration::from_millis(250);
/// The rate is that of this many periods. The line goes when the chip has stood still for as long.
const RATE_PERIODS: usize = 12;

/// What the thread that draws the line is told.
enum Message {
    /// Ctrl-Z has been pressed.
    Suspend,
    End,
}

/// Does `work`, and meanwhile shows the run's progress if stderr is a terminal that can.
pub fn show_during<T>(run: &SharedRun, clock_mhz: u32, work: impl FnOnce() -> T) -> T {
    if !io::stderr().is_terminal() || std::env::var_os("TERM").is_none_or(|name| name == "dumb") {
        return work();
    }
    let (sender, messages) = mpsc::channel();
    let mut stops = catch_ctrl_z();
    let handle = stops.as_ref().map(Signals::handle);
    thread::scope(|scope| {
        scope.spawn(move || draw(run, clock_mhz, &messages));
        scope.spawn(|| stops.iter_mut().flat_map(Signals::forever).try_for_each(|_| sender.send(Message::Suspend)));
        let result = work();
        let _ = sender.send(Message::End);
        handle.inspect(|handle| handle.close());
        result
    })
}

/// The shell must get its terminal back whole. Ctrl-Z does nothing if it is ignored, or if no shell has made this
/// process group, and that has to stay so.
fn catch_ctrl_z() -> Option<Signals> {
    let stops = !is_ignored(SIGTSTP).ok()? && getsid(None).ok()? != getpgrp();
    stops.then(|| Signals::new([SIGTSTP]).ok())?
}

fn draw(run: &SharedRun, clock_mhz: u32, messages: &Receiver<Message>) {
    let (began, mut line, mut samples) = (Instant::now(), StatusLine::default(), VecDeque::new());
    loop {
        match messages.recv_timeout(PERIOD) {
            Ok(Message::Suspend) => {
                line.hide();
                let _ = signal_hook::low_level::emulate_default_handler(SIGTSTP);
                samples.clear();
            }
            Ok(Message::End) | Err(RecvTimeoutError::Disconnected) => return,
            Err(RecvTimeoutError::Timeout) => {}
        }
        let (elapsed, advance) = (began.elapsed(), run.advance());
        samples.push_front((elapsed, advance.cycles));
        samples.truncate(RATE_PERIODS + 1);
        let (then, cycles_then) = samples[samples.len() - 1];
        if elapsed < QUIET_TIME || advance.cycles == cycles_then {
            line.hide();
        } else {
            let rate = advance.cycles.saturating_sub(cycles_then) as f64 / (elapsed - then).as_secs_f64();
            line.show(&text(advance, clock_mhz, elapsed, rate as u64));
        }
    }
}

fn text(Advance { cycles, is_nominal, launches }: Advance, clock_mhz: u32, elapsed: Duration, rate: u64) -> String {
    let done = match is_nominal {
        true => format!("{} nominal cycles", HumanCount(cycles)),
        false => format!("{:.2} ms, {} cycles", cycles as f64 / f64::from(clock_mhz) / 1e3, HumanCount(cycles)),
    };
    // Launches are counted only if an option needs them.
    let launches = launches.checked_sub(1).map(|last| format!(", launch {last}")).unwrap_or_default();
    format!("ttsim: {done} after {} s ({} a second){launches}", elapsed.as_secs(), HumanCount(rate))
}
