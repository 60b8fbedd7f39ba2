//! Host threads that share the work of a window.
//!
//! A window lasts tens of microseconds, which is less than it takes to wake a thread, and the host may have fewer free
//! cores than it seems. So the caller always works too, takes over whatever the others have not begun, and never waits
//! for a thread that has not turned up. General pools, which wait for each task that they hand out, cannot do that.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, RwLock, TryLockError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// A worker that has had no job for this long goes to sleep.
const PATIENCE: Duration = Duration::from_micros(300);
/// Past this, threads spend more on meeting than they save.
const MOST_THREADS: usize = 16;

/// Called with the number of the thread; the caller's is 0.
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
        loop {
            match self.job.try_write() {
                Ok(mut slot) => return *slot = job,
                Err(TryLockError::Poisoned(slot)) => return *slot.into_inner() = job,
                Err(TryLockError::WouldBlock) => thread::yield_now(),
            }
        }
    }

    fn work(&self, number: usize) {
        let (mut seen, mut idle_since) = (0, Instant::now());
        while !self.closed.load(Ordering::Acquire) {
            if std::mem::replace(&mut seen, self.posted.load(Ordering::Acquire)) != seen {
                if let Some(job) = *self.job.read().unwrap_or_else(PoisonError::into_inner) {
                    job(number);
                }
                idle_since = Instant::now();
            } else if idle_since.elapsed() < PATIENCE {
                thread::yield_now();
            } else {
                thread::park();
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

    fn run(&self, job: Job) {
        // SAFETY: only the lifetime changes. Workers use the job only under the read lock, and `Posted` removes it
        // under the write lock before this function returns or unwinds. Scoped threads would need no `unsafe`, but
        // starting them costs more than a window's work.
        self.board.set(Some(unsafe { std::mem::transmute::<Job, Job<'static>>(job) }));
        let _posted = Posted(&self.board);
        self.board.posted.fetch_add(1, Ordering::Release);
        self.workers.iter().for_each(|worker| worker.thread().unpark());
        job(0);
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

/// Threads are started when they are first needed, and joined when this is dropped.
pub(crate) struct Pool {
    threads: usize,
    crew: Option<Crew>,
}

impl Pool {
    /// `threads` counts the caller; 0 means one for each core.
    pub(crate) fn new(threads: usize) -> Self {
        let threads = if threads == 0 { thread::available_parallelism().map_or(1, usize::from) } else { threads };
        Self { threads: threads.min(MOST_THREADS), crew: None }
    }

    pub(crate) fn has_workers(&self) -> bool {
        self.threads > 1
    }

    /// Calls `work` on each item. Each thread begins with its own stretch of them, so that from one call to the next
    /// an item tends to stay in one core's cache.
    pub(crate) fn for_each<T: Send>(&mut self, items: &mut [T], work: impl Fn(&mut T) + Sync) {
        let threads = self.threads;
        self.crew.take_if(|crew| crew.process != std::process::id());
        let crew = self.crew.get_or_insert_with(|| Crew::new(threads));
        /// Keeps the stretches in separate cache lines.
        #[repr(align(128))]
        struct Stretch<'a, T>(Mutex<std::slice::IterMut<'a, T>>);
        let (total, finished) = (items.len(), AtomicU64::new(0));
        let stretches: Vec<_> = items
            .chunks_mut(total.div_ceil(threads).max(1))
            .map(|items| Stretch(Mutex::new(items.iter_mut())))
            .collect();
        crew.run(&|number| {
            let mut done = 0;
            for index in (0..stretches.len()).map(|offset| (number + offset) % stretches.len()) {
                let take = || {
                    stretches[index]
                        .0
                        .lock()
                        .ok()
                        .and_then(|mut rest| if index == number { rest.next() } else { rest.next_back() })
                };
                done += std::iter::from_fn(take).map(&work).count();
            }
            finished.fetch_add(done as u64, Ordering::Relaxed);
        });
        assert_eq!(finished.into_inner(), total as u64, "a worker thread panicked");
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
                let mut items = vec![0; count];
                pool.for_each(&mut items, |item| *item += 1);
                assert_eq!(items, vec![1; count]);
            }
        }
    }
}
