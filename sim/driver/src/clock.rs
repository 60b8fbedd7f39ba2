//! The thread that runs the chips while the host makes no accesses, as when it polls its own memory.
//!
//! A host that polls the chip needs no such thread, since each of its reads lets time pass.

use crate::host_memory;
use crate::host_threads::HostThreads;
use crate::poll_watch::PollWatch;
use crate::simulator::Simulator;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};
use std::time::Duration;

/// How often the thread looks whether the host has paused.
const PAUSE: Duration = Duration::from_micros(500);
/// How often it wakes while a kernel is blocked, to find out whether that is a hang.
const HANG_PERIOD: Duration = Duration::from_millis(20);
/// Some of TT-Metalium's own kernels count while they wait, so the chips never come to rest. After this many runs in
/// which nothing else has happened, the thread naps between runs, twice as long each time.
const RUNS_BEFORE_NAPS: u32 = 8;
const SHORTEST_NAP: Duration = Duration::from_millis(1);
const MOST_DOUBLINGS: u32 = 10;
/// That of a main thread, on which the simulator runs under other hosts.
pub(crate) const STACK_BYTES: usize = 8 << 20;

#[derive(Default)]
pub(crate) struct Clock {
    /// `None` until the first access of this process.
    thread: Option<Thread>,
    host: HostThreads,
    /// There has been an access since the thread last looked.
    is_disturbed: bool,
}

/// Whoever holds it may use the chips. Signals must be blocked meanwhile.
static CLOCK: Mutex<Option<Clock>> = Mutex::new(None);
/// The host's threads that wait for that lock. They are asleep, but not paused.
static WAITERS: AtomicU32 = AtomicU32::new(0);

pub(crate) type Stopped = MutexGuard<'static, Option<Clock>>;

/// Keeps the chips from running until the result is dropped.
pub(crate) fn stop() -> Stopped {
    WAITERS.fetch_add(1, SeqCst);
    let clock = CLOCK.lock().unwrap_or_else(PoisonError::into_inner);
    WAITERS.fetch_sub(1, SeqCst);
    clock
}

/// The child of a fork has none of its parent's other threads.
pub(crate) fn forget_threads(stopped: &mut Stopped) {
    **stopped = None;
    WAITERS.store(0, SeqCst);
}

/// Tells that the calling thread accesses the chips, which may give them work.
pub(crate) fn note_access(stopped: &mut Stopped, simulator: Simulator) {
    let clock = stopped.get_or_insert_default();
    clock.host.note_access();
    // The new thread inherits the mask, so it takes none of the host's signals.
    let thread = clock.thread.get_or_insert_with(|| {
        let builder = thread::Builder::new().name("ttsim-clock".into()).stack_size(STACK_BYTES);
        let spawned = builder.spawn(move || run(simulator));
        spawned
            .unwrap_or_else(|error| simulator.refuse(format_args!("a host that cannot start a thread ({error})")))
            .thread()
            .clone()
    });
    if !std::mem::replace(&mut clock.is_disturbed, true) {
        thread.unpark();
    }
}

enum State {
    HostIsBusy,
    Running,
    /// Only firmware and its like are running.
    Housekeeping,
    /// Nothing moves, but a kernel has not ended.
    Blocked,
    Idle,
}

fn step(simulator: Simulator, is_polling: bool) -> State {
    let mut stopped = CLOCK.lock().unwrap_or_else(PoisonError::into_inner);
    let clock = stopped.get_or_insert_default();
    if is_polling {
        (simulator.note_poll)();
    }
    // A thread is counted as a waiter before it falls asleep, so the count is read last.
    if std::mem::take(&mut clock.is_disturbed) || clock.host.any_is_busy() || WAITERS.load(SeqCst) != 0 {
        State::HostIsBusy
    } else if (simulator.run)() {
        if (simulator.runs_only_system_code)() { State::Housekeeping } else { State::Running }
    } else if (simulator.runs_a_kernel)() {
        State::Blocked
    } else {
        State::Idle
    }
}

fn run(simulator: Simulator) {
    let (mut polls, mut quiet_runs) = (PollWatch::new(), 0_u32);
    loop {
        let state = step(simulator, polls.is_polling(|| (simulator.runs_a_kernel)()));
        let had_dma = host_memory::take_had_dma();
        if had_dma {
            polls = PollWatch::new();
        }
        quiet_runs = if matches!(state, State::Housekeeping) && !had_dma { quiet_runs.saturating_add(1) } else { 0 };
        match state {
            State::Housekeeping if quiet_runs > RUNS_BEFORE_NAPS => {
                thread::park_timeout(SHORTEST_NAP * (1 << (quiet_runs - RUNS_BEFORE_NAPS).min(MOST_DOUBLINGS)));
            }
            State::HostIsBusy => thread::sleep(PAUSE),
            State::Running | State::Housekeeping => {}
            State::Blocked => thread::park_timeout(HANG_PERIOD),
            State::Idle => {
                thread::park();
                polls = PollWatch::new();
            }
        }
    }
}
