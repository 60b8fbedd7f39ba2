//! The host's files, as semihosting offers them to a guest. The chip itself opens none.

/// Why a call has failed, in the numbers of picolibc and newlib.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Errno(pub u32);

impl Errno {
    /// `EPERM`: the name is outside what the user has allowed.
    pub const FORBIDDEN: Self = Self(1);
    /// `EBADF`: no file is open with that handle.
    pub const BAD_HANDLE: Self = Self(9);
}

/// Files that all cores share. Handles count from 0.
pub trait GuestFiles: std::fmt::Debug + Send + Sync {
    /// Opens a file. `mode` counts through those of `fopen`: `r`, `rb`, `r+`, `r+b`, and likewise for `w` and `a`.
    fn open(&self, name: &[u8], mode: u32) -> Result<u32, Errno>;
    /// Closes a file.
    fn close(&self, handle: u32) -> Result<(), Errno>;
    /// Reads `length` bytes, or fewer at the end of the file.
    fn read(&self, handle: u32, length: u32) -> Result<Vec<u8>, Errno>;
    /// Writes all of `data`.
    fn write(&self, handle: u32, data: &[u8]) -> Result<(), Errno>;
    /// Moves to a position from the start of the file.
    fn seek(&self, handle: u32, position: u32) -> Result<(), Errno>;
    /// The bytes in a file.
    fn length(&self, handle: u32) -> Result<u32, Errno>;
    /// Removes a file.
    fn remove(&self, name: &[u8]) -> Result<(), Errno>;
    /// Renames a file.
    fn rename(&self, from: &[u8], to: &[u8]) -> Result<(), Errno>;
}
