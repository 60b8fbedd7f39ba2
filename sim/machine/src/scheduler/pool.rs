//! Host threads that share the work of a window.
//!
//! A window lasts tens of microseconds, which is less than it takes to wake a thread, and the host may have fewer free
//! cores than it seems. So the caller always works too, takes over the tasks that the others have not begun, and never
//! waits for a thread that has not turned up. General pools, which wait for each task that they hand out, cannot do that.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// A worker that has had no job for this long goes to sleep.
const IDLE_BEFORE_SLEEP: Duration = Duration::from_micros(300);
/// A wait is spent spinning for this long, since giving way to the host's scheduler costs a good part of a window.
const SPIN_BEFORE_YIELD: Duration = Duration::from_micros(20);
/// Past this, threads spend more on meeting than they save.
const MOST_THREADS: usize = 16;

/// Passes a moment of a wait that has lasted for `waited`.
fn pause(waited: Duration) {
    if waited < SPIN_BEFORE_YIELD { std::hint::spin_loop() } else { thread::yield_now() }
}

type Task<'a> = &'a mut (dyn FnMut() + Send);

/// What is in a [`WorkerSlot`]. Only the worker ends `BEGUN`, and only the caller ends `FAILED`.
const EMPTY: u8 = 0;
const OFFERED: u8 = 1;
const BEGUN: u8 = 2;
const FAILED: u8 = 3;

/// All that the caller shares with one worker, in one cache line.
#[derive(Default)]
#[repr(align(128))]
struct WorkerSlot {
    state: AtomicU8,
    closed: AtomicBool,
    task: Mutex<Option<Task<'static>>>,
}

impl WorkerSlot {
    fn task(&self) -> MutexGuard<'_, Option<Task<'static>>> {
        self.task.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes the task, if it is on offer.
    fn claim(&self, state: u8) -> Option<Task<'static>> {
        let is_ours = self.state.load(Ordering::Relaxed) == OFFERED
            && self.state.compare_exchange(OFFERED, state, Ordering::Acquire, Ordering::Relaxed).is_ok();
        if is_ours { self.task().take() } else { None }
    }

    fn work(&self) {
        let mut idle_since = Instant::now();
        while !self.closed.load(Ordering::Acquire) {
            if let Some(task) = self.claim(BEGUN) {
                let failed = catch_unwind(AssertUnwindSafe(task)).is_err();
                self.state.store(if failed { FAILED } else { EMPTY }, Ordering::Release);
                idle_since = Instant::now();
                continue;
            }
            match idle_since.elapsed() {
                waited if waited < IDLE_BEFORE_SLEEP => pause(waited),
                _ => thread::park(),
            }
        }
    }

    /// Withdraws the task, or waits for its end. Tells whether it has panicked.
    fn clear(&self) -> bool {
        let mut since = None;
        self.claim(EMPTY);
        loop {
            match self.state.load(Ordering::Acquire) {
                BEGUN => pause(since.get_or_insert_with(Instant::now).elapsed()),
                FAILED => return self.state.swap(EMPTY, Ordering::Relaxed) == FAILED,
                _ => return false,
            }
        }
    }
}

/// Clears the slots even if the caller's own task panics.
struct Offers<'a>(&'a [(Arc<WorkerSlot>, JoinHandle<()>)]);

impl Drop for Offers<'_> {
    fn drop(&mut self) {
        let failed = self.0.iter().filter(|(slot, _)| slot.clear()).count();
        assert!(failed == 0 || thread::panicking(), "a worker thread panicked");
    }
}

struct Workers {
    threads: Vec<(Arc<WorkerSlot>, JoinHandle<()>)>,
    /// Threads do not survive `fork`.
    process: u32,
}

impl Workers {
    fn new(threads: usize) -> Self {
        let spawn = |number: usize| {
            let (slot, builder) =
                (Arc::new(WorkerSlot::default()), thread::Builder::new().name(format!("ttsim-{number}")));
            // If the host will not give a thread, the caller does its share.
            Some((Arc::clone(&slot), builder.spawn(move || slot.work()).ok()?))
        };
        Self { threads: (1..threads).filter_map(spawn).collect(), process: std::process::id() }
    }

    /// Offers each worker one of the last tasks, and does the rest. Returns how many that were, and when they ended.
    fn run(&self, tasks: &mut [impl FnMut() + Send]) -> (usize, Instant) {
        let (own, offered) = tasks.split_at_mut(tasks.len().saturating_sub(self.threads.len()).max(1));
        let offers = Offers(&self.threads[..offered.len()]);
        for ((slot, worker), task) in offers.0.iter().zip(offered) {
            // SAFETY: only the lifetime changes. `Offers` withdraws the task, or waits for its end, before this function
            // returns or unwinds. Scoped threads would need no `unsafe`, but starting them costs more than a window.
            *slot.task() = Some(unsafe { std::mem::transmute::<Task, Task<'static>>(task) });
            slot.state.store(OFFERED, Ordering::Release);
            worker.thread().unpark();
        }
        own.iter_mut().for_each(|task| task());
        let left = offers.0.iter().filter_map(|(slot, _)| slot.claim(EMPTY)).map(|task| task()).count();
        (own.len() + left, Instant::now())
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        if self.process != std::process::id() {
            return std::mem::forget(std::mem::take(&mut self.threads));
        }
        for (slot, worker) in self.threads.drain(..) {
            slot.closed.store(true, Ordering::Release);
            worker.thread().unpark();
            // A worker's panic has been passed on already.
            let _ = worker.join();
        }
    }
}

/// Jobs after which sharing is judged.
const TRIAL_JOBS: u32 = 512;
/// The shortest and the longest rest, in windows.
const RESTS: [u32; 2] = [1 << 10, 1 << 16];

/// Finds out whether the host has cores to spare, and rests the workers while it has not.
#[derive(Default)]
struct SharingMonitor {
    jobs: u32,
    /// The time that the caller has spent on items, and waiting for workers afterwards.
    working: Duration,
    waiting: Duration,
    /// The items that the caller has done, and all of them.
    items: [u64; 2],
    resting: u32,
    last_rest: u32,
}

impl SharingMonitor {
    fn add_job(&mut self, working: Duration, waiting: Duration, [own, all]: [u64; 2]) {
        (self.jobs, self.items) = (self.jobs + 1, [self.items[0] + own, self.items[1] + all]);
        (self.working, self.waiting) = (self.working + working, self.waiting + waiting);
        if self.jobs == TRIAL_JOBS {
            // Alone, the caller would have taken this much longer over the items.
            let saved = self.working.mul_f64((self.items[1] - self.items[0]) as f64 / self.items[0].max(1) as f64);
            let pays = saved > self.waiting + self.working / 8;
            let rest = if pays { 0 } else { (2 * self.last_rest).clamp(RESTS[0], RESTS[1]) };
            *self = Self { resting: rest, last_rest: rest, ..Self::default() };
        }
    }
}

/// Threads are started when they are first needed, and joined when this is dropped.
pub(super) struct Pool {
    threads: usize,
    workers: Option<Workers>,
    monitor: SharingMonitor,
}

impl Pool {
    /// `threads` counts the caller; 0 means one for each core.
    pub(super) fn new(threads: usize) -> Self {
        let threads = if threads == 0 { thread::available_parallelism().map_or(1, usize::from) } else { threads };
        Self { threads: threads.min(MOST_THREADS), workers: None, monitor: SharingMonitor::default() }
    }

    pub(super) fn threads(&self) -> usize {
        self.threads
    }

    /// Lets go of threads that `fork` has left behind. A system call, so it is made once for many windows.
    pub(super) fn drop_workers_after_fork(&mut self) {
        self.workers.take_if(|workers| workers.process != std::process::id());
    }

    /// Whether to share the work of the window that begins.
    pub(super) fn shares_next_window(&mut self) -> bool {
        self.monitor.resting = self.monitor.resting.saturating_sub(1);
        self.threads > 1 && self.monitor.resting == 0
    }

    /// Runs the tasks, of which there is at least one. Each has the same thread in every call.
    pub(super) fn run_all(&mut self, tasks: impl Iterator<Item = impl FnMut() + Send>) {
        let (mut tasks, started) = (Vec::from_iter(tasks), Instant::now());
        let (own, done) = self.workers.get_or_insert_with(|| Workers::new(self.threads)).run(&mut tasks);
        self.monitor.add_job(done - started, done.elapsed(), [own as u64, tasks.len() as u64]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_task_is_run_once_at_any_count_of_threads() {
        for threads in [1, 2, 5] {
            let mut pool = Pool::new(threads);
            for count in (0..200).map(|round| 1 + round % 7) {
                let mut runs = vec![0; count];
                pool.run_all(runs.iter_mut().map(|runs| move || *runs += 1));
                assert_eq!(runs, vec![1; count]);
            }
        }
    }

    #[test]
    fn a_panic_in_any_task_reaches_the_caller_and_leaves_the_pool_usable() {
        let mut pool = Pool::new(2);
        for faulty in [0, 1, 2] {
            let task = |number| {
                move || {
                    thread::sleep(Duration::from_millis(5));
                    assert_ne!(number, faulty);
                }
            };
            assert_eq!(catch_unwind(AssertUnwindSafe(|| pool.run_all((0..2).map(task)))).is_err(), faulty < 2);
        }
    }

    #[test]
    fn workers_rest_when_they_do_not_turn_up_or_keep_the_caller_waiting() {
        let micros = Duration::from_micros;
        for (case, waiting, own, rests) in [("free", 2, 10, false), ("absent", 0, 20, true), ("late", 50, 10, true)] {
            let mut monitor = SharingMonitor::default();
            (0..TRIAL_JOBS).for_each(|_| monitor.add_job(micros(40), micros(waiting), [own, 20]));
            assert_eq!(monitor.resting > 0, rests, "{case}");
        }
    }
}
