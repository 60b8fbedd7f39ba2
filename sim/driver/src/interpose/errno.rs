//! Errors as the C library reports them.

use rustix::io::Errno;

/// Sets `errno`, and returns `failure`.
pub(super) fn fail<T>(errno: Errno, failure: T) -> T {
    // SAFETY: the location is the calling thread's own.
    unsafe { *libc::__errno_location() = errno.raw_os_error() };
    failure
}
