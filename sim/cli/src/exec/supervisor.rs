//! Runs the host program as a child that takes this process's place as far as it can.
//!
//! The child has the same streams, terminal and process group. A signal that is sent to this process alone is passed
//! on. One that is sent to the group, as Ctrl-C is, has reached the child already, and must not come twice.

use super::watchdog::{FORWARDED, Watchdog};
use crate::terminal::Status;
use rustix::process::{self, Pid, Resource, Rlimit, Signal};
use signal_hook::consts::SIGCHLD;
use signal_hook::iterator::Signals;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::process::{Command, ExitStatus};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

/// Slurm and systemd signal a job's processes one by one, within this time.
const DELIVERY_TIME: Duration = Duration::from_millis(20);
/// How often the messages of the child's processes are copied.
const MESSAGE_PERIOD: Duration = Duration::from_millis(50);

pub struct Supervisor {
    signals: Signals,
    watchdog: Watchdog,
}

/// The signals that this process was started with ignored, as under `nohup`. Bit 0 is signal 1.
fn ignored_signals() -> io::Result<u64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:")).unwrap_or("0");
    u64::from_str_radix(mask.trim(), 16).map_err(io::Error::other)
}

/// Whether this process ignores a signal.
pub fn is_ignored(signal: i32) -> io::Result<bool> {
    Ok(ignored_signals()? >> (signal - 1) & 1 != 0)
}

impl Supervisor {
    pub fn new() -> io::Result<Self> {
        // The child inherits an ignored signal only if it has no handler here yet. If SIGCHLD were ignored, the
        // child's status would be lost.
        let ignored = ignored_signals()?;
        let caught = FORWARDED.into_iter().filter(|signal| ignored >> (signal - 1) & 1 == 0);
        signal_hook::flag::register(SIGCHLD, Default::default())?;
        Ok(Self { watchdog: Watchdog::start()?, signals: Signals::new(caught)? })
    }

    /// Runs the command to its end.
    pub fn run(self, command: &mut Command) -> io::Result<ExitStatus> {
        let Self { mut signals, mut watchdog } = self;
        let mut child = command.spawn()?;
        let (pid, handle) = (Pid::from_child(&child), signals.handle());
        // Without the watchdog, every signal is passed on.
        let _ = watchdog.guard(pid);
        FORWARDED.into_iter().try_for_each(|signal| handle.add_signal(signal))?;
        thread::scope(|scope| {
            scope.spawn(|| forward(&mut signals, &mut watchdog, pid));
            let status = child.wait();
            handle.close();
            status
        })
    }
}

/// Does `work`, and meanwhile copies what is added to `messages` to stderr.
pub fn relay_messages<T>(mut messages: File, work: impl FnOnce() -> T) -> T {
    let (is_running, has_ended) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            let mut is_last = false;
            while !is_last {
                is_last = has_ended.recv_timeout(MESSAGE_PERIOD) != Err(RecvTimeoutError::Timeout);
                // If stderr fails, there is nobody left to tell.
                let _ = io::copy(&mut messages, &mut io::stderr());
            }
        });
        let result = work();
        drop(is_running);
        result
    })
}

fn forward(signals: &mut Signals, watchdog: &mut Watchdog, child: Pid) {
    while let Some(first) = signals.forever().next() {
        thread::sleep(DELIVERY_TIME);
        let of_group = watchdog.take_signals().unwrap_or_default();
        let is_in_group = process::getpgid(Some(child)) == Ok(process::getpgrp());
        let received: BTreeSet<_> = signals.pending().chain([first]).collect();
        let missed = received.into_iter().filter(|signal| !(is_in_group && of_group.contains(signal)));
        for signal in missed.filter_map(Signal::from_named_raw).filter(|_| !signals.is_closed()) {
            // The child may have ended.
            let _ = process::kill_process(child, signal);
        }
    }
}

/// Ends this process by the signal that ended the child. Returns a shell's status for it if that is not possible.
pub fn die_of(signal: i32) -> Status {
    // A core dump of this process could replace the child's.
    let _ = process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
    let _ = signal_hook::low_level::emulate_default_handler(signal);
    Status::of_signal(signal)
}
