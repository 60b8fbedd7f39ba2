//! Host threads that share the work of a window.
//!
//! A window lasts tens of microseconds, which is less than it takes to wake a thread, and the host may have fewer free
//! cores than it seems. So the caller always works too, takes over whatever the others have not begun, and never waits
//! for a thread that has not turned up. General pools, which wait for each task that they hand out, cannot do that.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, RwLock, TryLockError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// A worker that has had no job for this long goes to sleep.
const PATIENCE: Duration = Duration::from_micros(300);
/// A wait is spent spinning for this long, since giving way to the host's scheduler costs a good part of a window.
const EAGERNESS: Duration = Duration::from_micros(20);
/// Past this, threads spend more on meeting than they save.
const MOST_THREADS: usize = 16;

/// Passes a moment of a wait that has lasted for `waited`.
fn pause(waited: Duration) {
    if waited < EAGERNESS { std::hint::spin_loop() } else { thread::yield_now() }
}

/// Called with the number of the worker, from 1.
type Job<'a> = &'a (dyn Fn(usize) + Sync);

#[derive(Default)]
struct Board {
    /// Workers hold this for reading while they are in the job.
    job: RwLock<Option<Job<'static>>>,
    /// Counts the jobs posted.
    posted: AtomicU64,
    closed: AtomicBool,
}

impl Board {
    fn set(&self, job: Option<Job<'static>>) {
        let mut since = None;
        loop {
            match self.job.try_write() {
                Ok(mut slot) => return *slot = job,
                Err(TryLockError::Poisoned(slot)) => return *slot.into_inner() = job,
                Err(TryLockError::WouldBlock) => pause(since.get_or_insert_with(Instant::now).elapsed()),
            }
        }
    }

    fn work(&self, number: usize) {
        let (mut seen, mut idle_since) = (0, Instant::now());
        while !self.closed.load(Ordering::Acquire) {
            if std::mem::replace(&mut seen, self.posted.load(Ordering::Acquire)) != seen {
                // If the job is being taken down, it is finished.
                if let Ok(Some(job)) = self.job.try_read().as_deref() {
                    job(number);
                }
                idle_since = Instant::now();
                continue;
            }
            match idle_since.elapsed() {
                waited if waited < PATIENCE => pause(waited),
                _ => thread::park(),
            }
        }
    }
}

/// Takes the job down, and so waits for those that are in it, even if the caller's share panics.
struct Posted<'a>(&'a Board);

impl Drop for Posted<'_> {
    fn drop(&mut self) {
        self.0.set(None);
    }
}

struct Crew {
    board: Arc<Board>,
    workers: Vec<JoinHandle<()>>,
    /// Threads do not survive `fork`.
    process: u32,
}

impl Crew {
    fn new(threads: usize) -> Self {
        let board = Arc::new(Board::default());
        let spawn = |number: usize| {
            let board = Arc::clone(&board);
            // If the host will not give a thread, the others do its share.
            thread::Builder::new().name(format!("ttsim-{number}")).spawn(move || board.work(number)).ok()
        };
        Self { workers: (1..threads).filter_map(spawn).collect(), board, process: std::process::id() }
    }

    /// Offers `job` to the workers for as long as the caller is in `own`.
    fn run<R>(&self, job: Job, own: impl FnOnce() -> R) -> R {
        // SAFETY: only the lifetime changes. Workers use the job only under the read lock, and `Posted` removes it
        // under the write lock before this function returns or unwinds. Scoped threads would need no `unsafe`, but
        // starting them costs more than a window's work.
        self.board.set(Some(unsafe { std::mem::transmute::<Job, Job<'static>>(job) }));
        let _posted = Posted(&self.board);
        self.board.posted.fetch_add(1, Ordering::Release);
        self.workers.iter().for_each(|worker| worker.thread().unpark());
        own()
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        if self.process != std::process::id() {
            return std::mem::forget(std::mem::take(&mut self.workers));
        }
        self.board.closed.store(true, Ordering::Release);
        for worker in self.workers.drain(..) {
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
struct Governor {
    jobs: u32,
    /// The time that the caller has spent on items, and waiting for workers afterwards.
    working: Duration,
    waiting: Duration,
    /// The items that the caller has done, and all of them.
    items: [u64; 2],
    resting: u32,
    last_rest: u32,
}

impl Governor {
    fn note(&mut self, working: Duration, waiting: Duration, [own, all]: [u64; 2]) {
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
pub(crate) struct Pool {
    threads: usize,
    crew: Option<Crew>,
    governor: Governor,
}

impl Pool {
    /// `threads` counts the caller; 0 means one for each core.
    pub(crate) fn new(threads: usize) -> Self {
        let threads = if threads == 0 { thread::available_parallelism().map_or(1, usize::from) } else { threads };
        Self { threads: threads.min(MOST_THREADS), crew: None, governor: Governor::default() }
    }

    /// Lets go of threads that `fork` has left behind. A system call, so it is made once for many windows.
    pub(crate) fn mind_fork(&mut self) {
        self.crew.take_if(|crew| crew.process != std::process::id());
    }

    /// Whether to share the work of the window that begins.
    pub(crate) fn shares_next_window(&mut self) -> bool {
        self.governor.resting = self.governor.resting.saturating_sub(1);
        self.threads > 1 && self.governor.resting == 0
    }

    /// Calls `work` on each item. An item's number decides which thread begins with it, so that from one call to the
    /// next it tends to stay in one core's cache.
    pub(crate) fn for_each<T: Send>(&mut self, items: &mut [(usize, T)], work: impl Fn(&mut T) + Sync) {
        /// Keeps the stretches in separate cache lines.
        #[repr(align(128))]
        struct Stretch<'a, T>(Mutex<std::vec::IntoIter<&'a mut T>>);
        let (threads, total) = (self.threads, items.len());
        let mut lists: Vec<_> = (0..threads).map(|_| Vec::with_capacity(total)).collect();
        items.iter_mut().for_each(|(number, item)| lists[*number % threads].push(item));
        let stretches: Vec<_> = lists.into_iter().map(|list| Stretch(Mutex::new(list.into_iter()))).collect();
        let share = |number: usize| {
            let mut done = 0;
            for index in (number..threads).chain(0..number) {
                let take = || {
                    let mut rest = stretches[index].0.lock().ok()?;
                    if index == number { rest.next() } else { rest.next_back() }
                };
                done += std::iter::from_fn(take).map(&work).count() as u64;
            }
            done
        };
        let (started, by_workers) = (Instant::now(), AtomicU64::new(0));
        let job = |number: usize| _ = by_workers.fetch_add(share(number), Ordering::Relaxed);
        let crew = self.crew.get_or_insert_with(|| Crew::new(threads));
        let (own, working) = crew.run(&job, || (share(0), started.elapsed()));
        assert_eq!(own + by_workers.into_inner(), total as u64, "a worker thread panicked");
        self.governor.note(working, started.elapsed() - working, [own, total as u64]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_item_is_worked_on_once_at_any_count_of_threads() {
        for threads in [1, 2, 5] {
            let mut pool = Pool::new(threads);
            for count in (0..200).map(|round| round % 23) {
                let mut items: Vec<_> = (0..count).map(|index| (index * index, 0)).collect();
                pool.for_each(&mut items, |item| *item += 1);
                assert!(items.iter().all(|item| item.1 == 1));
            }
        }
    }

    #[test]
    fn workers_rest_when_they_do_not_turn_up_or_keep_the_caller_waiting() {
        let micros = Duration::from_micros;
        for (case, waiting, own, rests) in [("free", 2, 10, false), ("absent", 0, 20, true), ("late", 50, 10, true)] {
            let mut governor = Governor::default();
            (0..TRIAL_JOBS).for_each(|_| governor.note(micros(40), micros(waiting), [own, 20]));
            assert_eq!(governor.resting > 0, rests, "{case}");
        }
    }
}
