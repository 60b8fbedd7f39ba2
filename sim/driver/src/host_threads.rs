//! Whether the host is in the middle of its accesses, so that the chips should not run.
//!
//! A host starts a launch with a write to each tile. If the chips ran whenever Linux gave its CPU to another process,
//! some tiles would start thousands of cycles late. So they run only once each thread that has used the device is
//! asleep, or has computed for a while with no access.

use std::collections::BTreeMap;
use std::time::Duration;

/// A thread that uses this much CPU time with no access is polling its own memory, or busy with other work.
const MOST_CPU_TIME: Duration = Duration::from_millis(2);

/// The threads that may be between two accesses, each with its CPU time at the first look since its last.
#[derive(Default)]
pub(crate) struct HostThreads(BTreeMap<i32, Option<Duration>>);

/// `None` for a thread that has ended.
fn cpu_time(thread: i32) -> Option<Duration> {
    // The clock that `pthread_getcpuclockid` gives, which takes no thread ID.
    let (clock, mut time) = (!thread << 3 | 6, libc::timespec { tv_sec: 0, tv_nsec: 0 });
    // SAFETY: it only writes `time`.
    (unsafe { libc::clock_gettime(clock, &raw mut time) } == 0)
        .then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

/// A thread that waits for a CPU or a disk counts as running. `proc_pid_stat(5)`
fn is_running(thread: i32) -> bool {
    let stat = std::fs::read(format!("/proc/self/task/{thread}/stat")).unwrap_or_default();
    // The state follows the name, which may hold any bytes.
    matches!(stat.rsplit(|&byte| byte == b')').next(), Some([_, b'R' | b'D', ..]))
}

impl HostThreads {
    /// The calling thread uses the device.
    pub(crate) fn note_access(&mut self) {
        self.0.insert(rustix::thread::gettid().as_raw_nonzero().get(), None);
    }

    pub(crate) fn any_is_busy(&mut self) -> bool {
        let mut is_busy = false;
        self.0.retain(|&thread, since| {
            let may_go_on = cpu_time(thread).is_some_and(|now| now - *since.get_or_insert(now) < MOST_CPU_TIME);
            is_busy = is_busy || may_go_on && is_running(thread);
            may_go_on
        });
        is_busy
    }
}
