//! What the library does when its host forks, or ends without `libttsim_exit`.

use crate::library::{self, LIBRARY, Library};
use crate::{exit_status, loader, signals};
use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{MutexGuard, Once};
use std::time::Duration;

/// How often, and how long apart, the exit handler tries to get the library from another thread.
const LOCK_TRIES: u32 = 5000;
const LOCK_PERIOD: Duration = Duration::from_millis(1);

thread_local! {
    /// Held across `fork`, so that the child gets no device that another thread is halfway through changing. It has
    /// no destructor, which would keep the library from being unloaded.
    static HELD: RefCell<Option<ManuallyDrop<MutexGuard<'static, Library>>>> = const { RefCell::new(None) };
}

extern "C" fn before_fork() {
    let mut library = library::lock();
    // A device that this process has not used is still as it was at the first fork.
    if !library.is_inherited
        && let Some(session) = &mut library.session
    {
        session.before_fork();
    }
    HELD.set(Some(ManuallyDrop::new(library)));
}

extern "C" fn after_fork_in_parent() {
    drop(HELD.take().map(ManuallyDrop::into_inner));
}

extern "C" fn after_fork_in_child() {
    signals::forget_pending();
    exit_status::forget_errors();
    // The threads that waited for the library are the parent's.
    library::WAITERS.store(0, SeqCst);
    if let Some(mut library) = HELD.take().map(ManuallyDrop::into_inner) {
        library.is_inherited = true;
    }
}

extern "C" fn at_exit() {
    // Another thread may be inside the library. A print server's calls are short, but one that waits for GDB is not.
    let try_lock = |_| LIBRARY.try_lock().inspect_err(|_| std::thread::sleep(LOCK_PERIOD)).ok();
    match library::queue(|| (0..LOCK_TRIES).find_map(try_lock)) {
        Some(mut library) => library.guard(Library::finish),
        None => signals::stop_listening(),
    }
}

/// After an uncaught `KeyboardInterrupt`, Python kills itself, and runs only its own exit handlers first.
extern "C" fn at_python_exit() {
    if signals::was_interrupted() {
        library::lock().guard(Library::finish);
    }
}

/// Python cannot take a handler back, so under Python the library stays loaded.
fn register_with_python() {
    // SAFETY: both functions have these types in every release of Python, and need none of its locks.
    unsafe {
        let [is_running, register] =
            [c"Py_IsInitialized", c"Py_AtExit"].map(|name| libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()));
        if !(is_running.is_null() || register.is_null())
            && std::mem::transmute::<*mut c_void, extern "C" fn() -> c_int>(is_running)() != 0
            && loader::stay_loaded()
        {
            std::mem::transmute::<*mut c_void, extern "C" fn(extern "C" fn()) -> c_int>(register)(at_python_exit);
        }
    }
}

pub(crate) fn register_handlers() {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| {
        // SAFETY: the handlers take no arguments, and the C library removes them when this library is unloaded.
        unsafe {
            libc::pthread_atfork(Some(before_fork), Some(after_fork_in_parent), Some(after_fork_in_child));
            libc::atexit(at_exit);
        }
        register_with_python();
    });
}
