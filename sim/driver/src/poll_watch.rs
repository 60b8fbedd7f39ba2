//! Whether the host is polling the memory that it has pinned.
//!
//! A kernel that cannot move has hung only if the host waits for it, and under fast dispatch that wait makes no call
//! and no access to the device. But Linux tells which pages a process has touched: `MADV_COLD` clears their bits, and
//! `/proc/self/smaps` counts those that are set again. `madvise(2)`, `proc_pid_smaps(5)`

use crate::memory_map;
use rustix::mm::{Advice, madvise};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::time::{Duration, Instant};

/// The time between two samples. One costs some 50 ms for each pinned GiB that is in use.
const PERIOD: Duration = Duration::from_secs(1);
/// How long a sample gives the host to touch its memory.
const WINDOW: Duration = Duration::from_millis(100);

pub(crate) struct PollWatch {
    due: Instant,
    /// The pages of the sample that is under way.
    cleared: Option<Vec<Range<u64>>>,
    is_polling: bool,
}

/// Clears the bits of the largest pinned regions, which hold the queues, and returns those. A smaller region may have a
/// thread that always polls it, as that of TT-Metalium's real-time profiler does. Huge pages cannot be cleared.
fn clear_bits() -> Vec<Range<u64>> {
    let mut ranges = Vec::from_iter(memory_map::lock().pinned.iter().map(|(range, it)| it.virtual_range(range)));
    let largest = ranges.iter().map(|range| range.end - range.start).max();
    ranges.retain(|range| Some(range.end - range.start) >= largest.map(|bytes| bytes / 2));
    // SAFETY: the advice changes no memory.
    ranges.retain(|it| unsafe { madvise(it.start as *mut _, (it.end - it.start) as usize, Advice::LinuxCold) }.is_ok());
    ranges
}

fn any_is_referenced(ranges: &[Range<u64>]) -> bool {
    let Ok(smaps) = File::open("/proc/self/smaps") else { return false };
    let mut is_within = false;
    BufReader::new(smaps).split(b'\n').map_while(Result::ok).any(|line| {
        let line = String::from_utf8_lossy(&line);
        if let Some(start) = line.split_once('-').and_then(|(start, _)| u64::from_str_radix(start, 16).ok()) {
            is_within = ranges.iter().any(|range| range.contains(&start));
        }
        is_within && line.strip_prefix("Referenced:").is_some_and(|size| size.trim() != "0 kB")
    })
}

impl PollWatch {
    pub(crate) fn new() -> Self {
        Self { due: Instant::now() + PERIOD, cleared: None, is_polling: false }
    }

    /// What the last sample has found. A new one is taken from time to time, while `is_needed` says so.
    pub(crate) fn is_polling(&mut self, is_needed: impl FnOnce() -> bool) -> bool {
        if Instant::now() >= self.due {
            match self.cleared.take() {
                Some(ranges) => self.is_polling = !ranges.is_empty() && any_is_referenced(&ranges),
                None if is_needed() => self.cleared = Some(clear_bits()),
                None => self.is_polling = false,
            }
            self.due = Instant::now() + if self.cleared.is_some() { WINDOW } else { PERIOD };
        }
        self.is_polling
    }
}
