//! This library, as the dynamic loader knows it.

use std::ffi::{CStr, c_void};

/// The name by which the host loaded this library.
pub(crate) fn library_name() -> Option<&'static CStr> {
    // SAFETY: all zeros is a valid `Dl_info`, and on success `dli_fname` is a C string that lives as long as the library.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let found = libc::dladdr(library_name as *const c_void, &raw mut info) != 0 && !info.dli_fname.is_null();
        found.then(|| CStr::from_ptr(info.dli_fname))
    }
}

/// Keeps the library from being unloaded, for a handler that cannot be taken back. Returns whether that worked.
pub(crate) fn stay_loaded() -> bool {
    let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
    // SAFETY: the name is a C string, and nothing is loaded.
    library_name().is_some_and(|name| !unsafe { libc::dlopen(name.as_ptr(), flags) }.is_null())
}
