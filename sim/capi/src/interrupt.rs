//! Ctrl-C under a host. Python acts on it only between calls, so it cannot end a launch that never finishes.
//!
//! The host's own handler still runs. This one is removed with the device, since the library may then be unloaded.

use crate::LIBRARY;
use libc::{SIG_DFL, SIG_IGN, SIGINT, c_int, c_void, siginfo_t};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

/// The host's handler.
static HOSTS: AtomicUsize = AtomicUsize::new(SIG_DFL);
static HOSTS_TAKES_INFO: AtomicBool = AtomicBool::new(false);
static PENDING: AtomicBool = AtomicBool::new(false);

type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

extern "C" fn on_interrupt(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let again = PENDING.swap(true, SeqCst);
    // SAFETY: `signal` and `raise` may be called here, and the host's handler has the type that its flags gave.
    unsafe {
        match HOSTS.load(SeqCst) {
            // The call that is under way ends the process.
            SIG_DFL if !again && LIBRARY.try_lock().is_err() => {}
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

pub(crate) fn listen() {
    let own = on_interrupt as Handler as usize;
    change_handler(|hosts, takes_info| {
        (hosts != SIG_IGN && hosts != own).then(|| {
            HOSTS.store(hosts, SeqCst);
            HOSTS_TAKES_INFO.store(takes_info, SeqCst);
            (own, true)
        })
    });
}

pub(crate) fn stop_listening() {
    let own = on_interrupt as Handler as usize;
    change_handler(|handler, _| (handler == own).then(|| (HOSTS.load(SeqCst), HOSTS_TAKES_INFO.load(SeqCst))));
}

/// Whether an interrupt has come since the last call and, if so, whether the host handles it.
pub(crate) fn take() -> Option<bool> {
    (PENDING.load(SeqCst) && PENDING.swap(false, SeqCst)).then(|| HOSTS.load(SeqCst) != SIG_DFL)
}
