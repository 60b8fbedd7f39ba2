//! Device nodes. Only root can make a real one, so a node is an empty file with a mark: an odd mode, and a time of
//! modification that holds its number. One `stat` then tells a node from any other file, whatever path led to it.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, SystemTime};

/// The major number that the nodes show. Linux keeps it for local use.
pub const MAJOR: u32 = 60;

/// A regular file that is sticky, and that all may read and write.
const MODE: u32 = 0o10_1666;
/// The time of node 0, in seconds.
const FIRST_TIME: i64 = 0x1E52_0000;

/// Makes an empty file the node with this number.
pub fn mark(file: &File, number: u8) -> io::Result<()> {
    file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(FIRST_TIME as u64 + u64::from(number)))?;
    file.set_permissions(Permissions::from_mode(MODE & 0o7777))
}

/// The number of the node that has this `st_mode` and `st_mtime`.
pub fn number(mode: u32, modified: i64) -> Option<u8> {
    modified.checked_sub(FIRST_TIME).filter(|_| mode == MODE)?.try_into().ok()
}
