//! Whether the host is polling the memory that it has pinned.
//!
//! A kernel that cannot move has hung only if the host waits for it, and under fast dispatch that wait makes no call
//! and no access to the device. But Linux tells which pages a process has touched: `clear_refs` clears their accessed
//! bits, and `smaps` counts those that are set again. `proc_pid_clear_refs(5)`, `proc_pid_smaps(5)`

use crate::memory_map;
use memmap2::MmapMut;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::ops::Range;
use std::time::{Duration, Instant};

/// The time before each sample. One costs some 50 ms for each GiB that the host uses.
const PERIOD: Duration = Duration::from_secs(1);
/// How long a sample gives the host to touch its memory.
const WINDOW: Duration = Duration::from_millis(100);
/// Linux flushes all of a process's TLB entries when it unmaps more than 33 pages.
const FLUSHING_BYTES: usize = 1 << 20;

pub(crate) struct PollWatch {
    due: Instant,
    is_sampling: bool,
    is_polling: bool,
}

fn clear_accessed_bits() -> io::Result<()> {
    fs::write("/proc/self/clear_refs", "1")?;
    // A CPU that still has a page in its TLB would not set the bit again.
    MmapMut::map_anon(FLUSHING_BYTES).map(|mut pages| pages.fill(1))
}

/// The largest pinned regions, which hold the queues. A smaller one may have a thread that always polls it, as that of
/// TT-Metalium's real-time profiler does.
fn queue_regions() -> Vec<Range<u64>> {
    let mut ranges = Vec::from_iter(memory_map::lock().pinned.iter().map(|(range, it)| it.virtual_range(range)));
    let largest = ranges.iter().map(|range| range.end - range.start).max().unwrap_or(0);
    ranges.retain(|range| range.end - range.start >= largest / 2);
    ranges
}

/// Huge pages never count as accessed.
fn any_is_accessed(ranges: &[Range<u64>]) -> bool {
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
    /// To be made anew whenever a chip has accessed the host's memory. That sets the bits too, and may end the wait.
    pub(crate) fn new() -> Self {
        Self { due: Instant::now() + PERIOD, is_sampling: false, is_polling: false }
    }

    /// What the last sample has found. A new one is taken from time to time, while `is_needed` says so.
    pub(crate) fn is_polling(&mut self, is_needed: impl FnOnce() -> bool) -> bool {
        if Instant::now() >= self.due {
            if std::mem::take(&mut self.is_sampling) {
                self.is_polling = any_is_accessed(&queue_regions());
            } else {
                self.is_sampling = !queue_regions().is_empty() && is_needed() && clear_accessed_bits().is_ok();
                self.is_polling &= self.is_sampling;
            }
            self.due = Instant::now() + if self.is_sampling { WINDOW } else { PERIOD };
        }
        self.is_polling
    }
}
