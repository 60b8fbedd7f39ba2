//! Ctrl-C under a host. Python acts on it only between calls, so it cannot end a launch that never finishes.
//!
//! The host's own handler still runs. This one is removed with the device, since the library may then be unloaded.
//! A host with no handler would die at once, so for such a host a thread waits to finish the reports first.

use crate::LIBRARY;
use libc::{SIG_DFL, SIG_IGN, SIGINT, c_int, c_void, siginfo_t};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

/// How often the waiting thread looks for an interrupt.
const WATCH_PERIOD: Duration = Duration::from_millis(50);

/// The host's handler.
static HOSTS: AtomicUsize = AtomicUsize::new(SIG_DFL);
static HOSTS_TAKES_INFO: AtomicBool = AtomicBool::new(false);
static PENDING: AtomicBool = AtomicBool::new(false);
static EVER: AtomicBool = AtomicBool::new(false);
/// The waiting thread, and its process or 0. The child of a fork has the handle but not the thread.
static WATCHER: Mutex<Option<JoinHandle<()>>> = Mutex::new(None);
static WATCHED: AtomicU32 = AtomicU32::new(0);

type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

extern "C" fn on_interrupt(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    EVER.store(true, SeqCst);
    let again = PENDING.swap(true, SeqCst);
    // SAFETY: `signal` and `raise` may be called here, and the host's handler has the type that its flags gave.
    unsafe {
        match HOSTS.load(SeqCst) {
            // The waiting thread, or the call that is under way, ends the process.
            SIG_DFL if !again && (is_watched() || LIBRARY.try_lock().is_err()) => {}
            SIG_DFL => {
                libc::signal(SIGINT, SIG_DFL);
                libc::raise(SIGINT);
            }
            hosts if HOSTS_TAKES_INFO.load(SeqCst) => {
                std::mem::transmute::<usize, Handler>(hosts)(signal, info, context)
            }
            hosts => std::mem::transmute::<usize, extern "C" fn(c_int)>(hosts)(signal),
        }
    }
}

/// Replaces the handler, and whether it takes three arguments, by what `change` makes of them.
fn change_handler(change: impl FnOnce(usize, bool) -> Option<(usize, bool)>) {
    // SAFETY: all zeros is a valid `sigaction`, and the callers pair each handler with its own type.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(SIGINT, null(), &raw mut action);
        if let Some((handler, takes_info)) = change(action.sa_sigaction, action.sa_flags & libc::SA_SIGINFO != 0) {
            action.sa_sigaction = handler;
            action.sa_flags = action.sa_flags & !libc::SA_SIGINFO | if takes_info { libc::SA_SIGINFO } else { 0 };
            libc::sigaction(SIGINT, &raw const action, null_mut());
        }
    }
}

fn is_watched() -> bool {
    WATCHED.load(SeqCst) == std::process::id()
}

fn watch() {
    while is_watched() {
        if PENDING.load(SeqCst)
            && let Ok(mut library) = LIBRARY.try_lock()
            && let Some(device) = &mut library.device
            && let Err(failure) = device.heed_interrupt()
        {
            // So that this thread does not wait for itself.
            WATCHED.store(0, SeqCst);
            failure.end_process(Some(device));
        }
        thread::park_timeout(WATCH_PERIOD);
    }
}

fn replace_watcher(watcher: Option<JoinHandle<()>>) -> Option<JoinHandle<()>> {
    std::mem::replace(&mut WATCHER.lock().unwrap_or_else(PoisonError::into_inner), watcher)
}

/// Puts this library's handler before the host's, unless the host ignores the signal.
pub(crate) fn listen() {
    let mut host_would_die = false;
    let own = on_interrupt as Handler as usize;
    change_handler(|hosts, takes_info| {
        (hosts != SIG_IGN && hosts != own).then(|| {
            host_would_die = hosts == SIG_DFL;
            HOSTS.store(hosts, SeqCst);
            HOSTS_TAKES_INFO.store(takes_info, SeqCst);
            (own, true)
        })
    });
    if host_would_die {
        WATCHED.store(std::process::id(), SeqCst);
        match thread::Builder::new().name("ttsim-ctrl-c".into()).spawn(watch) {
            // Any earlier handle is a parent's, and must not be touched.
            Ok(watcher) => std::mem::forget(replace_watcher(Some(watcher))),
            Err(_) => WATCHED.store(0, SeqCst),
        }
    }
}

/// Gives the signal back to the host.
pub(crate) fn stop_listening() {
    if WATCHED.swap(0, SeqCst) == std::process::id()
        && let Some(watcher) = replace_watcher(None)
    {
        watcher.thread().unpark();
        let _ = watcher.join();
    }
    let own = on_interrupt as Handler as usize;
    change_handler(|handler, _| (handler == own).then(|| (HOSTS.load(SeqCst), HOSTS_TAKES_INFO.load(SeqCst))));
}

/// Whether an interrupt has come since the last call and, if so, whether the host handles it.
pub(crate) fn take() -> Option<bool> {
    (PENDING.load(SeqCst) && PENDING.swap(false, SeqCst)).then(|| HOSTS.load(SeqCst) != SIG_DFL)
}

/// Whether the process has had any interrupt.
pub(crate) fn has_ever_come() -> bool {
    EVER.load(SeqCst)
}
