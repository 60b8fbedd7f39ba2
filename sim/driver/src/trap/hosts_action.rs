//! What the host wants done about SIGBUS, once the driver's handler has taken that signal.

use crate::memory_map;
use crate::signal_mask::{self, Blocked};
use libc::{SIG_DFL, SIG_IGN, SIGBUS, c_int, c_void, sigaction, siginfo_t, ucontext_t};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Mutex, PoisonError};

unsafe extern "C" {
    /// glibc's second name for `sigaction`, which this library does not replace.
    fn __sigaction(signal: c_int, new: *const sigaction, old: *mut sigaction) -> c_int;
}

pub(super) type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

/// `None` until the driver's handler is installed.
static ACTION: Mutex<Option<sigaction>> = Mutex::new(None);
/// The process that it belongs to, or 0. The child of a `vfork` shares the memory, but has handlers of its own.
static OWNER: AtomicU32 = AtomicU32::new(0);

fn with_action<T>(work: impl FnOnce(&mut Option<sigaction>) -> T) -> T {
    // A fork waits for the map's lock, and so for this one.
    let (_blocked, _map) = (Blocked::new(), memory_map::lock());
    work(&mut ACTION.lock().unwrap_or_else(PoisonError::into_inner))
}

extern "C" fn take_ownership() {
    OWNER.store(std::process::id(), SeqCst);
}

fn default_action() -> sigaction {
    // SAFETY: all zeros is the default action.
    unsafe { std::mem::zeroed() }
}

/// Puts `handler` in the place of the host's, unless that has been done. It runs with every signal blocked.
pub(super) fn install(handler: Handler) {
    let is_new = with_action(|action| {
        let (mut own, mut hosts) = (default_action(), default_action());
        (own.sa_sigaction, own.sa_flags) = (handler as usize, libc::SA_SIGINFO | libc::SA_RESTART);
        // SAFETY: the handler has the type that the flags give.
        action.is_none()
            && unsafe {
                libc::sigfillset(&raw mut own.sa_mask);
                __sigaction(SIGBUS, &raw const own, &raw mut hosts);
                take_ownership();
                action.replace(hosts).is_none()
            }
    });
    if is_new {
        // SAFETY: the handler takes no arguments, and this library is never unloaded.
        unsafe { libc::pthread_atfork(None, None, Some(take_ownership)) };
    }
}

/// Sets the host's action, and returns the earlier one. `None` means that the signal is still the host's own.
pub(crate) fn exchange(new: Option<sigaction>) -> Option<sigaction> {
    (OWNER.load(SeqCst) == std::process::id())
        .then(|| with_action(|action| std::mem::replace(action, new.or(*action))))
        .flatten()
}

/// Does what Linux would have done with a SIGBUS that is not from a device.
///
/// # Safety
/// The arguments are those of the driver's handler.
pub(super) unsafe fn deliver(info: *mut siginfo_t, context: *mut ucontext_t) {
    let action = exchange(None).unwrap_or_else(default_action);
    // SAFETY: the caller's promise, and the host's handler has the type that its flags give.
    unsafe {
        match action.sa_sigaction {
            // A fault cannot be ignored, but a signal from another process can.
            SIG_IGN if (*info).si_code <= 0 => {}
            SIG_DFL | SIG_IGN => {
                __sigaction(SIGBUS, &default_action(), std::ptr::null_mut());
                libc::raise(SIGBUS);
            }
            handler => {
                exchange((action.sa_flags & libc::SA_RESETHAND != 0).then(default_action));
                let mask = signal_mask::bits(&(*context).uc_sigmask) | signal_mask::bits(&action.sa_mask);
                signal_mask::replace(mask & !signal_mask::TRAP);
                // A handler that takes one argument ignores the registers with the other two.
                std::mem::transmute::<usize, Handler>(handler)(SIGBUS, info, context.cast());
            }
        }
    }
}
