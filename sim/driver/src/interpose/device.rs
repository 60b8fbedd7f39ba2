//! The calls on an open device, and `munmap`.

use super::errno::fail;
use super::open::handle;
use crate::kmd::{Handle, MAGIC, MapTarget, PAGE_BYTES};
use crate::memory_map::{self, Mapping};
use crate::signal_mask::{self, Blocked};
use crate::{board, trap};
use libc::{MAP_FAILED, c_int, c_ulong, c_void, off_t, size_t};
use rustix::io::Errno;
use std::ops::Range;
use std::time::Duration;

/// How often a thread that waits for one of the driver's locks tries again.
const LOCK_PERIOD: Duration = Duration::from_millis(1);
/// Once a device is in use, the pages of a mapping this large are made only as they are touched.
const LARGE_BYTES: usize = 1 << 30;

fn control(handle: Handle, request: u8, argument: u64) -> Result<(), Errno> {
    loop {
        let blocked = Blocked::new();
        match board::with(false, |board| board.kmd.ioctl(handle, request, argument)) {
            Err(Errno::AGAIN) => drop(blocked),
            result => return result,
        }
        std::thread::sleep(LOCK_PERIOD);
    }
}

fn pages(address: *mut c_void, bytes: size_t) -> Option<Range<u64>> {
    let end = (address as u64).checked_add((bytes as u64).checked_next_multiple_of(PAGE_BYTES)?)?;
    Some(address as u64..end).filter(|range| !range.is_empty() && range.start.is_multiple_of(PAGE_BYTES))
}

/// To be called before pages are unmapped or replaced.
fn forget(address: *mut c_void, bytes: size_t) {
    if let Some(range) = pages(address, bytes).filter(|_| memory_map::is_used()) {
        let _blocked = Blocked::new();
        memory_map::lock().unmap(range);
    }
}

/// Maps a part of a device with `map`, which takes a descriptor and an offset.
fn map_device(
    (descriptor, handle): (c_int, Handle),
    offset: u64,
    bytes: size_t,
    map: impl FnOnce(c_int, off_t) -> *mut c_void,
) -> *mut c_void {
    // The process may have inherited a mask that blocks the trap.
    signal_mask::replace(signal_mask::replace(u64::MAX) & !signal_mask::TRAP);
    let _blocked = Blocked::new();
    let (address, physical, window) =
        match board::with(false, |board| board.kmd.map_target(handle, offset, bytes as u64)) {
            Ok(MapTarget::Bar(physical, window)) => (map(descriptor, offset as off_t), Some(physical), window),
            Ok(MapTarget::Buffer(file, offset)) => (map(file, offset as off_t), None, None),
            Err(errno) => return fail(errno, MAP_FAILED),
        };
    if let Some(range) = pages(address, bytes) {
        trap::install();
        let to_physical = physical.map(|physical| physical.wrapping_sub(range.start));
        memory_map::lock().mappings.insert(range, Mapping { file: handle.file, to_physical, window });
    }
    address
}

replace! {
    fn [ioctl] (descriptor: c_int, request: c_ulong, argument: u64) -> c_int, next {
        match (request as u32 >> 8 == MAGIC).then(|| handle(descriptor)).flatten() {
            Some(handle) => control(handle, request as u8, argument).map_or_else(|errno| fail(errno, -1), |()| 0),
            None => next(descriptor, request, argument),
        }
    }

    fn [mmap | mmap64] (at: *mut c_void, bytes: size_t, access: c_int, flags: c_int, descriptor: c_int, offset: off_t)
        -> *mut c_void, _next
    {
        // tt-umd asks for up to 4 GiB a chip to be filled in advance, and uses little of it.
        let flags = if bytes >= LARGE_BYTES && memory_map::is_used() { flags & !libc::MAP_POPULATE } else { flags };
        // An allocator calls this, and `dlsym` may call the allocator. So this and `munmap` make the system call.
        let map = |descriptor: c_int, offset: off_t| {
            if flags & libc::MAP_FIXED != 0 {
                forget(at, bytes);
            }
            libc::syscall(libc::SYS_mmap, at, bytes, access, flags, descriptor, offset) as *mut c_void
        };
        match (flags & libc::MAP_ANONYMOUS == 0).then(|| handle(descriptor)).flatten() {
            Some(handle) => map_device((descriptor, handle), offset as u64, bytes, map),
            None => map(descriptor, offset),
        }
    }

    fn [munmap] (address: *mut c_void, bytes: size_t) -> c_int, _next {
        forget(address, bytes);
        libc::syscall(libc::SYS_munmap, address, bytes) as c_int
    }
}
