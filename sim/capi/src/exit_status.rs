//! Fails a host that `ttsim exec` did not start, at its exit, if `--check` has found an error.

use crate::loader;
use std::ffi::{c_int, c_void};
use std::sync::Once;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use ttsim_session::SharedRun;

static ERRORS: AtomicU64 = AtomicU64::new(0);

unsafe extern "C" {
    /// glibc's `atexit` for a handler that needs the status.
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

extern "C" fn fail_if_successful(status: c_int, _: *mut c_void) {
    let errors = ERRORS.swap(0, SeqCst);
    if errors > 0 && status as u8 == 0 {
        // SAFETY: glibc lets a handler call `exit`. It runs the remaining handlers, and ends with the later status.
        unsafe { libc::exit(SharedRun::fail_for_errors(errors).0.into()) }
    }
}

pub(crate) fn add_errors(errors: u64) {
    static REGISTERED: Once = Once::new();
    ERRORS.fetch_add(errors, SeqCst);
    REGISTERED.call_once(|| {
        if loader::stay_loaded() {
            // SAFETY: the handler has this type, and its code stays loaded.
            unsafe { on_exit(fail_if_successful, std::ptr::null_mut()) };
        }
    });
}

/// The child of a fork does not fail for its parent's errors.
pub(crate) fn forget_errors() {
    ERRORS.store(0, SeqCst);
}
