//! The calling thread's real signal mask, which the host's own calls cannot see whole.

/// Sets the mask, in which bit 0 is signal 1, and returns the earlier one.
pub(crate) fn replace(mask: u64) -> u64 {
    let mut earlier = 0_u64;
    // SAFETY: both sets have the size that is given.
    unsafe { libc::syscall(libc::SYS_rt_sigprocmask, libc::SIG_SETMASK, &raw const mask, &raw mut earlier, 8) };
    earlier
}

/// The signals of a set that Linux knows.
pub(crate) fn bits(set: &libc::sigset_t) -> u64 {
    // SAFETY: a set is an array of such words.
    unsafe { *std::ptr::from_ref(set).cast() }
}

/// The signal that an access to a device raises. Were it blocked, the access would kill the process.
pub(crate) const TRAP: u64 = 1 << (libc::SIGBUS - 1);
/// glibc's own two signals. While a thread blocks the second, no other can change the process's user.
const GLIBC: u64 = 0b11 << 31;

/// Holds signals back while it lives. A handler that used the device would otherwise wait for its own thread's lock.
pub(crate) struct Blocked(u64);

impl Blocked {
    pub(crate) fn new() -> Self {
        Self(replace(!GLIBC))
    }
}

impl Drop for Blocked {
    fn drop(&mut self) {
        replace(self.0);
    }
}
