//! The host's threads, and when one that polls the host's own memory may let time pass.
//!
//! Under fast dispatch one thread posts commands. Another polls the host's memory for their results, and asks for a cycle
//! after each look. If time passed at each such call, the race of the two would decide in which cycle a command
//! arrives. So it passes only once every other thread has gone to sleep or polls too: the host has then posted all that
//! it can, as a host of unlimited speed would have.

use std::fs;
use std::path::{Path, PathBuf};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

/// A poller looks, calls, and only then tests what it saw. After a change, its first call may follow a stale look and
/// its second a successful one. The third proves that it still waits.
const POLLS_THAT_PROVE_A_WAIT: u32 = 3;
/// A thread that uses this much CPU time without a call is taken to be spinning, or busy with other work.
const MOST_CPU_TIME: Duration = Duration::from_millis(25);
/// The driver holds a lock during each call. Between two looks at a running thread, that thread can get the lock.
const LOOK_PERIOD: Duration = Duration::from_micros(100);
/// Time is held back for no longer than this, whatever the other threads do.
const LONGEST_HOLD: Duration = Duration::from_secs(10);
/// A longer gap between two calls is not polling, and counts only as this much.
const LONGEST_GAP: Duration = Duration::from_millis(10);

/// What a call for time is to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wait {
    /// Let the cycles pass that it asks for, or those of the read before it.
    Plain,
    /// Let time pass until a chip writes to the host's memory.
    ForMemory,
    /// Nothing. A thread that needs time to pass will call again.
    Held,
}

/// What Linux tells of a thread. `proc_pid_stat(5)`, and `scheduler/sched-stats.rst` in its documentation
struct Sample {
    is_asleep: bool,
    cpu_time: Duration,
    /// How often it has been given a CPU.
    runs: u64,
}

impl Sample {
    /// `None` for a thread that has ended.
    fn of(folder: &Path) -> Option<Self> {
        // The state follows the name, which may hold any bytes.
        let stat = fs::read(folder.join("stat")).ok()?;
        let state = *stat.rsplit(|&byte| byte == b')').next()?.get(1)?;
        let counts = fs::read_to_string(folder.join("schedstat")).ok()?;
        let mut counts = counts.split_whitespace().map_while(|count| count.parse().ok());
        let (nanoseconds, runs) = (counts.next()?, counts.nth(1)?);
        Some(Self { is_asleep: !matches!(state, b'R' | b'D'), cpu_time: Duration::from_nanos(nanoseconds), runs })
    }
}

struct HostThread {
    id: ThreadId,
    /// Its folder under `/proc`.
    folder: PathBuf,
    has_ever_read: bool,
    has_ever_polled: bool,
    /// It has read the chip since it last asked for time.
    has_read: bool,
    /// Its polls in a row, since the host's memory last changed.
    polls: u32,
    /// The number of its last poll that has returned.
    last_poll: u64,
    /// If it slept at the last look: its [`Sample::runs`], and the poll in which it was first seen so.
    sleep: Option<(u64, u64)>,
    /// Its CPU time at the first look since it could last have got work.
    cpu_time: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum State {
    /// It will make no access before time has passed.
    Waiting,
    /// It has slept since the poll with this number, but perhaps only on the driver's lock.
    AsleepSince(u64),
    Running,
}

impl HostThread {
    fn is_polling(&self) -> bool {
        self.polls >= POLLS_THAT_PROVE_A_WAIT
    }

    fn state(&mut self, poll: u64) -> State {
        let sample = (!self.is_polling()).then(|| Sample::of(&self.folder)).flatten();
        let Some(Sample { is_asleep, cpu_time, runs }) = sample else { return State::Waiting };
        self.sleep = is_asleep.then(|| self.sleep.filter(|&(before, _)| before == runs).unwrap_or((runs, poll)));
        if cpu_time.saturating_sub(*self.cpu_time.get_or_insert(cpu_time)) >= MOST_CPU_TIME {
            return State::Waiting;
        }
        self.sleep.map_or(State::Running, |(_, since)| State::AsleepSince(since))
    }
}

/// The threads that have used the device.
#[derive(Default)]
pub(crate) struct HostThreads {
    threads: Vec<HostThread>,
    /// Whether there has been more than one.
    are_several: bool,
    /// All were found waiting, and nothing has happened since that could change this.
    all_wait: bool,
    next_look: Option<Instant>,
    /// The polls of all threads so far.
    polls: u64,
    /// For how long time has been held back, and the last call that it was held back in.
    held: Duration,
    last_held: Option<Instant>,
}

impl HostThreads {
    fn caller(&mut self) -> &mut HostThread {
        let id = thread::current().id();
        let index = self.threads.iter().position(|thread| thread.id == id).unwrap_or_else(|| {
            self.are_several |= !self.threads.is_empty();
            self.threads.retain(|thread| thread.folder.exists());
            self.threads.push(HostThread {
                id,
                // With no `/proc`, the thread is never waited for.
                folder: fs::canonicalize("/proc/thread-self").unwrap_or_else(|_| "/".into()),
                has_ever_read: false,
                has_ever_polled: false,
                has_read: false,
                polls: 0,
                last_poll: 0,
                sleep: None,
                cpu_time: None,
            });
            self.threads.len() - 1
        });
        &mut self.threads[index]
    }

    /// The calling thread reads the chip.
    pub(crate) fn read(&mut self) {
        let caller = self.caller();
        (caller.has_ever_read, caller.has_read, caller.polls, caller.cpu_time) = (true, true, 0, None);
        self.all_wait = false;
    }

    /// The calling thread writes to the chip. Tells whether it is one that only takes results from the host's memory.
    pub(crate) fn write(&mut self) -> bool {
        self.all_wait = false;
        let caller = self.caller();
        (caller.polls, caller.cpu_time) = (0, None);
        let takes_results = caller.has_ever_polled && !caller.has_ever_read;
        if takes_results {
            // It acknowledges a result, and then hands that to a thread which may have been spinning.
            self.threads.iter_mut().for_each(|thread| thread.cpu_time = None);
        }
        takes_results
    }

    /// A chip has written to the host's memory.
    pub(crate) fn memory_changed(&mut self) {
        self.threads.iter_mut().for_each(|thread| thread.polls = 0);
        (self.all_wait, self.held) = (false, Duration::ZERO);
    }

    /// Decides on the calling thread's request for `cycles`.
    pub(crate) fn wait(&mut self, cycles: u32) -> Wait {
        let has_read = std::mem::take(&mut self.caller().has_read);
        if has_read || cycles != 1 || !self.are_several {
            self.held = Duration::ZERO;
            return Wait::Plain;
        }
        let caller = self.caller();
        (caller.has_ever_polled, caller.polls) = (true, caller.polls.saturating_add(1));
        caller.cpu_time = None;
        let (is_proven, now) = (caller.is_polling(), Instant::now());
        self.polls += 1;
        if is_proven && !self.all_wait && self.next_look.is_none_or(|next| now >= next) {
            self.look();
        }
        self.caller().last_poll = self.polls;
        if is_proven && self.all_wait {
            self.held = Duration::ZERO;
            return Wait::ForMemory;
        }
        self.held += self.last_held.replace(now).map_or(Duration::ZERO, |last| (now - last).min(LONGEST_GAP));
        if self.held < LONGEST_HOLD { Wait::Held } else { Wait::ForMemory }
    }

    fn look(&mut self) {
        let state = self.threads.iter_mut().map(|thread| thread.state(self.polls)).max().unwrap_or(State::Waiting);
        // Each return from a call wakes the first in line for the lock. So one that sleeps on it has been woken once every
        // poller has had a turn.
        let mut pollers = self.threads.iter().filter(|thread| thread.is_polling());
        self.all_wait = pollers.all(|poller| state <= State::AsleepSince(poller.last_poll));
        if state == State::Running {
            // It may be waiting for this CPU.
            thread::yield_now();
        }
        self.next_look = (state == State::Running).then(|| Instant::now() + LOOK_PERIOD);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::atomic::{AtomicBool, Ordering};
    use std::sync::{Barrier, Mutex, mpsc};

    /// Polls as a driver does, which holds its lock during a call, until time may pass.
    fn poll_until_time_passes(threads: &Mutex<HostThreads>) {
        while threads.lock().unwrap().wait(1) == Wait::Held {}
    }

    #[test]
    fn a_single_thread_and_a_thread_that_has_read_or_names_its_cycles_are_never_held() {
        let mut threads = HostThreads::default();
        threads.write();
        assert_eq!(threads.wait(1), Wait::Plain);
        thread::scope(|scope| _ = scope.spawn(|| threads.write()));
        threads.read();
        assert_eq!([1, 1, 2].map(|cycles| threads.wait(cycles)), [Wait::Plain, Wait::Held, Wait::Plain]);
    }

    #[test]
    fn a_poller_that_may_have_seen_its_result_passes_no_time() {
        let mut threads = HostThreads::default();
        threads.write();
        thread::scope(|scope| _ = scope.spawn(|| threads.write()));
        let threads = Mutex::new(threads);
        poll_until_time_passes(&threads);
        let mut threads = threads.into_inner().unwrap();
        assert_eq!(threads.wait(1), Wait::ForMemory);
        threads.memory_changed();
        assert_eq!([1, 1].map(|cycles| threads.wait(cycles)), [Wait::Held; 2]);
    }

    #[test]
    fn time_passes_only_after_the_last_write_of_a_thread_that_then_sleeps() {
        for pollers in [1, 2, 3].repeat(10) {
            let (threads, has_written_all) = (Mutex::new(HostThreads::default()), AtomicBool::new(false));
            threads.lock().unwrap().write();
            let ((answer, answered), start) = (mpsc::channel(), Barrier::new(pollers + 1));
            thread::scope(|scope| {
                let poll = || {
                    threads.lock().unwrap().write();
                    start.wait();
                    poll_until_time_passes(&threads);
                    answer.send(has_written_all.load(Ordering::SeqCst)).unwrap();
                };
                (0..pollers).for_each(|_| _ = scope.spawn(poll));
                start.wait();
                (0..200).for_each(|_| _ = threads.lock().unwrap().write());
                has_written_all.store(true, Ordering::SeqCst);
                assert!(answered.iter().take(pollers).all(|it| it), "{pollers} pollers");
            });
        }
    }

    #[test]
    fn a_thread_that_spins_does_not_hold_time_back_for_good() {
        let (threads, has_passed) = (Mutex::new(HostThreads::default()), AtomicBool::new(false));
        threads.lock().unwrap().write();
        thread::scope(|scope| {
            scope.spawn(|| {
                poll_until_time_passes(&threads);
                has_passed.store(true, Ordering::SeqCst);
            });
            while !has_passed.load(Ordering::SeqCst) {
                std::hint::spin_loop();
            }
        });
        assert!(threads.into_inner().unwrap().all_wait);
    }
}
