//! The functions for signals. The host can set a handler for SIGBUS as usual, but cannot block that signal.

use crate::trap::hosts_action;
use libc::{SIGBUS, c_int, sighandler_t, sigset_t};
use std::ptr::{from_ref, null};

fn without_trap(mut set: sigset_t) -> sigset_t {
    // SAFETY: it is a whole set.
    unsafe { libc::sigdelset(&raw mut set, SIGBUS) };
    set
}

/// `signal`, with the flags that one of its kinds stands for. `None` if the call is to be passed on.
fn set_handler(signal: c_int, handler: sighandler_t, flags: c_int) -> Option<sighandler_t> {
    // SAFETY: all zeros is a valid action.
    let action = libc::sigaction { sa_sigaction: handler, sa_flags: flags, ..unsafe { std::mem::zeroed() } };
    (signal == SIGBUS).then(|| hosts_action::exchange(Some(action)))?.map(|earlier| earlier.sa_sigaction)
}

replace! {
    fn [sigaction] (signal: c_int, new: *const libc::sigaction, old: *mut libc::sigaction) -> c_int, next {
        let new = new.as_ref().map(|new| libc::sigaction { sa_mask: without_trap(new.sa_mask), ..*new });
        match (signal == SIGBUS).then(|| hosts_action::exchange(new)).flatten() {
            Some(earlier) => {
                old.as_mut().into_iter().for_each(|old| *old = earlier);
                0
            }
            None => next(signal, new.as_ref().map_or(null(), from_ref), old),
        }
    }

    fn [signal | bsd_signal] (number: c_int, handler: sighandler_t) -> sighandler_t, next {
        set_handler(number, handler, libc::SA_RESTART).unwrap_or_else(|| next(number, handler))
    }

    fn [sysv_signal | __sysv_signal] (number: c_int, handler: sighandler_t) -> sighandler_t, next {
        set_handler(number, handler, libc::SA_RESETHAND | libc::SA_NODEFER).unwrap_or_else(|| next(number, handler))
    }

    fn [sigprocmask | pthread_sigmask] (how: c_int, new: *const sigset_t, old: *mut sigset_t) -> c_int, next {
        let allowed = new.as_ref().filter(|_| how != libc::SIG_UNBLOCK).copied().map(without_trap);
        next(how, allowed.as_ref().map_or(new, from_ref), old)
    }

    fn [sigsuspend] (mask: *const sigset_t) -> c_int, next {
        next(mask.as_ref().copied().map(without_trap).as_ref().map_or(null(), from_ref))
    }
}
