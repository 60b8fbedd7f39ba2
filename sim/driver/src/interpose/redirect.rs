//! Leads a host's paths into the root, and back.

use crate::root::root;
use libc::{AT_FDCWD, c_char, c_int};
use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStrExt;
use ttsim_devfs::paths;

/// A path to hand to the C library.
pub(super) struct Target {
    given: *const c_char,
    redirected: Option<CString>,
}

fn in_root(folder: c_int, path: &[u8]) -> Option<CString> {
    let root = root()?.as_os_str().as_bytes();
    let base = match folder {
        _ if path.starts_with(b"/") => CString::default(),
        AT_FDCWD => rustix::fs::readlink("/proc/thread-self/cwd", Vec::new()).ok()?,
        _ => rustix::fs::readlink(format!("/proc/thread-self/fd/{folder}"), Vec::new()).ok()?,
    };
    CString::new([root, &paths::redirect(&[base.as_bytes(), b"/", path].concat())?].concat()).ok()
}

impl Target {
    /// Where a path leads that may be relative to the open `folder`. Other files' paths cost no allocation and no
    /// system call, since the caller may be a signal handler.
    ///
    /// # Safety
    /// `path` is null or a C string.
    pub(super) unsafe fn at(folder: c_int, path: *const c_char) -> Self {
        // SAFETY: the caller's promise.
        let bytes = (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) }.to_bytes());
        let redirected = bytes.filter(|bytes| paths::may_redirect(bytes)).and_then(|bytes| in_root(folder, bytes));
        Self { given: path, redirected }
    }

    /// # Safety
    /// As for [`Self::at`].
    pub(super) unsafe fn of(path: *const c_char) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::at(AT_FDCWD, path) }
    }

    pub(super) fn is_redirected(&self) -> bool {
        self.redirected.is_some()
    }

    pub(super) fn as_ptr(&self) -> *const c_char {
        self.redirected.as_deref().map_or(self.given, CStr::as_ptr)
    }
}

/// Turns a path in the root into the one by which the host knows it, in place.
///
/// # Safety
/// `path` is null or a writable C string.
pub(super) unsafe fn leave_root(path: *mut c_char) -> *mut c_char {
    let Some(root) = root().filter(|_| !path.is_null()) else { return path };
    // SAFETY: the caller's promise, and the result is shorter.
    unsafe {
        let rest = CStr::from_ptr(path).to_bytes().strip_prefix(root.as_os_str().as_bytes());
        if let Some(bytes) = rest.filter(|rest| paths::redirect(rest).is_some()).map(<[u8]>::len) {
            path.copy_from(path.add(root.as_os_str().len()), bytes + 1);
        }
    }
    path
}
