//! What the library does when its host forks, or ends without `libttsim_exit`.

use crate::{LIBRARY, Library, interrupt, library};
use std::cell::RefCell;
use std::ffi::{CStr, c_int, c_void};
use std::sync::{MutexGuard, Once};
use ttsim_job::Ending;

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

/// Finishes the reports of a device that the host has left open.
fn finish(library: &mut Library) {
    // A child's reports would replace its parent's.
    if let Some(device) = library.device.as_mut().filter(|device| device.process == std::process::id())
        && let Err(failure) = device.heed_interrupt().and_then(|()| device.finish(Ending::Closed))
    {
        failure.end_process(Some(device));
    }
}

extern "C" fn at_exit() {
    interrupt::stop_listening();
    // Another thread may be inside the library.
    if let Ok(mut library) = LIBRARY.try_lock() {
        finish(&mut library);
    }
}

/// After an uncaught `KeyboardInterrupt`, Python kills itself, and runs only its own exit handlers first.
extern "C" fn at_python_exit() {
    if interrupt::has_ever_come() {
        finish(&mut library());
    }
}

/// The name by which the host loaded this library.
pub(crate) fn library_name() -> Option<&'static CStr> {
    // SAFETY: all zeros is a valid `Dl_info`, and on success `dli_fname` is a C string that lives as long as the library.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let found = libc::dladdr(library_name as *const c_void, &raw mut info) != 0 && !info.dli_fname.is_null();
        found.then(|| CStr::from_ptr(info.dli_fname))
    }
}

/// Python cannot take a handler back, so under Python the library stays loaded.
fn register_with_python() {
    // SAFETY: both functions have these types in every release of Python, and need none of its locks.
    unsafe {
        let [is_running, register] =
            [c"Py_IsInitialized", c"Py_AtExit"].map(|name| libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()));
        let stay = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
        if !(is_running.is_null() || register.is_null())
            && std::mem::transmute::<*mut c_void, extern "C" fn() -> c_int>(is_running)() != 0
            && library_name().is_some_and(|name| !libc::dlopen(name.as_ptr(), stay).is_null())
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
            libc::pthread_atfork(Some(before_fork), Some(after_fork), Some(after_fork));
            libc::atexit(at_exit);
        }
        register_with_python();
    });
}
