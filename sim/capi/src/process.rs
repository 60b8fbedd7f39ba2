//! What the library does when its host forks, or ends without `libttsim_exit`.

use crate::{LIBRARY, Library, library};
use std::cell::RefCell;
use std::sync::{MutexGuard, OnceLock};

/// The process that registered the handlers.
static FIRST_PROCESS: OnceLock<u32> = OnceLock::new();

thread_local! {
    /// Held across `fork`, so that the child gets no device that another thread is halfway through changing. It has
    /// no destructor, which would keep the library from being unloaded.
    static HELD: RefCell<Option<std::mem::ManuallyDrop<MutexGuard<'static, Library>>>> = const { RefCell::new(None) };
}

extern "C" fn before_fork() {
    HELD.set(Some(std::mem::ManuallyDrop::new(library())));
}

extern "C" fn after_fork() {
    drop(HELD.take().map(std::mem::ManuallyDrop::into_inner));
}

extern "C" fn at_exit() {
    crate::interrupt::stop_listening();
    // A child's reports would replace its parent's, and another thread may be inside the library.
    if FIRST_PROCESS.get() == Some(&std::process::id())
        && let Ok(mut library) = LIBRARY.try_lock()
        && let Some(Err(failure)) = library.device.as_mut().map(|device| device.finish(ttsim_job::Ending::Closed))
    {
        failure.report();
    }
}

pub(crate) fn register_handlers() {
    FIRST_PROCESS.get_or_init(|| {
        // SAFETY: the handlers take no arguments, and the C library removes them when this library is unloaded.
        unsafe {
            libc::pthread_atfork(Some(before_fork), Some(after_fork), Some(after_fork));
            libc::atexit(at_exit);
        }
        std::process::id()
    });
}
