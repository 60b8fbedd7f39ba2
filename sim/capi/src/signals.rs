//! Signals under a host. Python acts on one only between calls, so it cannot end a launch that never finishes.
//!
//! This library's handler notes the signal and calls the host's own. It is removed with the device, since the library
//! may then be unloaded. A host with no handler would die at once, so for such a host a thread waits to finish the
//! reports first.

use libc::{SIG_DFL, SIG_IGN, c_int, c_void, siginfo_t};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use ttsim_session::Signal;

/// How often the waiting thread looks for a signal.
const WATCH_PERIOD: Duration = Duration::from_millis(50);

/// What is known of one signal.
struct Slot {
    hosts_handler: AtomicUsize,
    hosts_takes_info: AtomicBool,
    is_pending: AtomicBool,
}

static SLOTS: [Slot; Signal::ALL.len()] = [const {
    Slot {
        hosts_handler: AtomicUsize::new(SIG_DFL),
        hosts_takes_info: AtomicBool::new(false),
        is_pending: AtomicBool::new(false),
    }
}; Signal::ALL.len()];
static WAS_INTERRUPTED: AtomicBool = AtomicBool::new(false);
static WAS_TERMINATED: AtomicBool = AtomicBool::new(false);
/// The waiting thread, and its process or 0. The child of a fork has the handle but not the thread.
static WATCHER: Mutex<Option<JoinHandle<()>>> = Mutex::new(None);
static WATCHED: AtomicU32 = AtomicU32::new(0);

type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

extern "C" fn on_signal(number: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let Some(signal) = Signal::ALL.into_iter().find(|signal| signal.number() == number) else { return };
    let slot = &SLOTS[signal as usize];
    WAS_INTERRUPTED.fetch_or(signal == Signal::Interrupt, SeqCst);
    WAS_TERMINATED.fetch_or(signal == Signal::Terminate, SeqCst);
    let is_second_ctrl_c = slot.is_pending.swap(true, SeqCst) && signal == Signal::Interrupt;
    // SAFETY: `signal` and `raise` may be called here, and the host's handler has the type that its flags gave.
    unsafe {
        match slot.hosts_handler.load(SeqCst) {
            // The waiting thread, or the call that is under way, answers it.
            SIG_DFL if signal == Signal::Progress || is_watched() && !is_second_ctrl_c => {}
            SIG_DFL => {
                libc::signal(number, SIG_DFL);
                libc::raise(number);
            }
            hosts if slot.hosts_takes_info.load(SeqCst) => {
                std::mem::transmute::<usize, Handler>(hosts)(number, info, context)
            }
            hosts => std::mem::transmute::<usize, extern "C" fn(c_int)>(hosts)(number),
        }
    }
}

/// Replaces a signal's handler, and whether it takes three arguments, by what `change` makes of them.
fn change_handler(signal: Signal, change: impl FnOnce(usize, bool) -> Option<(usize, bool)>) {
    // SAFETY: all zeros is a valid `sigaction`, and the callers pair each handler with its own type.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal.number(), null(), &raw mut action);
        if let Some((handler, takes_info)) = change(action.sa_sigaction, action.sa_flags & libc::SA_SIGINFO != 0) {
            // A host with no handler does not expect its system calls to be interrupted.
            action.sa_flags |= if action.sa_sigaction == SIG_DFL { libc::SA_RESTART } else { 0 };
            action.sa_flags = action.sa_flags & !libc::SA_SIGINFO | if takes_info { libc::SA_SIGINFO } else { 0 };
            action.sa_sigaction = handler;
            libc::sigaction(signal.number(), &raw const action, null_mut());
        }
    }
}

fn is_watched() -> bool {
    WATCHED.load(SeqCst) == std::process::id()
}

fn replace_watcher(watcher: Option<JoinHandle<()>>) -> Option<JoinHandle<()>> {
    std::mem::replace(&mut WATCHER.lock().unwrap_or_else(PoisonError::into_inner), watcher)
}

/// Puts this library's handlers before the host's, and starts the thread that calls `watch` while the host makes no
/// calls. A signal that the host ignores is left alone, and so is a SIGUSR1 that it handles.
pub(crate) fn listen(watch: fn()) {
    WATCHED.store(std::process::id(), SeqCst);
    let watcher = thread::Builder::new().name("ttsim-signals".into()).spawn(move || {
        while is_watched() {
            watch();
            thread::park_timeout(WATCH_PERIOD);
        }
    });
    match watcher {
        // Any earlier handle is a parent's, and must not be touched.
        Ok(watcher) => std::mem::forget(replace_watcher(Some(watcher))),
        Err(_) => WATCHED.store(0, SeqCst),
    }
    let own = on_signal as Handler as usize;
    for (signal, slot) in Signal::ALL.into_iter().zip(&SLOTS) {
        change_handler(signal, |hosts, takes_info| {
            (hosts == SIG_DFL || signal != Signal::Progress && hosts != SIG_IGN && hosts != own).then(|| {
                slot.hosts_handler.store(hosts, SeqCst);
                slot.hosts_takes_info.store(takes_info, SeqCst);
                (own, true)
            })
        });
    }
}

/// Gives the signals back to the host. One that came too late to be answered now does what it would have done.
pub(crate) fn stop_listening() {
    if WATCHED.swap(0, SeqCst) == std::process::id()
        && let Some(watcher) = replace_watcher(None)
    {
        watcher.thread().unpark();
        let _ = watcher.join();
    }
    let own = on_signal as Handler as usize;
    for (signal, slot) in Signal::ALL.into_iter().zip(&SLOTS) {
        let hosts = (slot.hosts_handler.load(SeqCst), slot.hosts_takes_info.load(SeqCst));
        change_handler(signal, |handler, _| (handler == own).then_some(hosts));
        if slot.is_pending.swap(false, SeqCst) && hosts.0 == SIG_DFL && signal != Signal::Progress {
            // SAFETY: it has no preconditions.
            unsafe { libc::raise(signal.number()) };
        }
    }
}

/// Sends this process SIGTERM, unless it has had that.
pub(crate) fn terminate_once() {
    if !WAS_TERMINATED.swap(true, SeqCst) {
        // SAFETY: neither call has preconditions. `raise` would signal this thread, and not wake a host that sleeps.
        unsafe { libc::kill(libc::getpid(), Signal::Terminate.number()) };
    }
}

/// To be called before another program replaces this one. It would inherit the calling thread's mask, and the driver
/// calls with every signal blocked.
pub(crate) fn unblock_all() {
    // SAFETY: all zeros is an empty set.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &std::mem::zeroed(), null_mut()) };
}

/// The child of a fork has not had its parent's signals.
pub(crate) fn forget_pending() {
    SLOTS.iter().for_each(|slot| slot.is_pending.store(false, SeqCst));
}

/// A signal that has come since the last call, and whether the host handles it.
#[inline]
pub(crate) fn take() -> Option<(Signal, bool)> {
    let has_come = |slot: &Slot| slot.is_pending.load(SeqCst) && slot.is_pending.swap(false, SeqCst);
    let (signal, slot) = Signal::ALL.into_iter().zip(&SLOTS).find(|(_, slot)| has_come(slot))?;
    Some((signal, slot.hosts_handler.load(SeqCst) != SIG_DFL))
}

/// Whether [`take`] has one that asks to stop.
pub(crate) fn asks_to_stop() -> bool {
    [Signal::Interrupt, Signal::Terminate].into_iter().any(|signal| SLOTS[signal as usize].is_pending.load(SeqCst))
}

/// Whether the process has ever had Ctrl-C.
pub(crate) fn was_interrupted() -> bool {
    WAS_INTERRUPTED.load(SeqCst)
}
