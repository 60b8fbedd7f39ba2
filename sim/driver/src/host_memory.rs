//! The host's own memory. Copies go through the kernel, so a bad address is an error here and not a crash.

use crate::memory_map;
use bytemuck::Pod;
use rustix::io::Errno;
use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static HAD_DMA: AtomicBool = AtomicBool::new(false);

fn copy(address: u64, own: *mut u8, bytes: usize, is_write: bool) -> Result<(), Errno> {
    let [own, other] = [own.cast(), address as *mut c_void].map(|iov_base| libc::iovec { iov_base, iov_len: bytes });
    let call = if is_write { libc::process_vm_writev } else { libc::process_vm_readv };
    // SAFETY: the callers pass a buffer of that size, and the kernel checks the other address.
    let copied =
        unsafe { call(rustix::thread::gettid().as_raw_nonzero().get(), &raw const own, 1, &raw const other, 1, 0) };
    if copied == bytes as isize { Ok(()) } else { Err(Errno::FAULT) }
}

pub(crate) fn read(address: u64, into: &mut [u8]) -> Result<(), Errno> {
    copy(address, into.as_mut_ptr(), into.len(), false)
}

pub(crate) fn write(address: u64, data: &[u8]) -> Result<(), Errno> {
    copy(address, data.as_ptr().cast_mut(), data.len(), true)
}

pub(crate) fn read_value<T: Pod>(address: u64) -> Result<T, Errno> {
    let mut value = T::zeroed();
    read(address, bytemuck::bytes_of_mut(&mut value)).map(|()| value)
}

/// The host's address for bytes that a chip accesses, if they are all pinned.
fn translate(address: u64, bytes: u32, is_write: bool) -> Option<u64> {
    let map = memory_map::lock();
    let (range, pinned) = map.pinned.get_key_value(&address)?;
    (u64::from(bytes) <= range.end - address && (pinned.is_writable || !is_write))
        .then(|| address.wrapping_add(pinned.to_virtual))
}

/// Whether a chip has accessed the host's memory since the last call.
pub(crate) fn take_had_dma() -> bool {
    HAD_DMA.swap(false, Relaxed)
}

pub(crate) extern "C" fn allows_dma(address: u64, bytes: u32, is_write: bool) -> bool {
    HAD_DMA.store(true, Relaxed);
    translate(address, bytes, is_write).is_some()
}

/// If the host has just freed the memory, the chip reads all ones, as after any failed read on PCIe.
///
/// # Safety
/// `into` has `bytes` writable bytes.
pub(crate) unsafe extern "C" fn dma_read(address: u64, into: *mut c_void, bytes: u32) {
    if translate(address, bytes, false).is_none_or(|at| copy(at, into.cast(), bytes as usize, false).is_err()) {
        // SAFETY: the caller's promise.
        unsafe { into.write_bytes(0xFF, bytes as usize) };
    }
}

/// If the host has just freed the memory, nobody can miss the write.
///
/// # Safety
/// `data` has `bytes` readable bytes.
pub(crate) unsafe extern "C" fn dma_write(address: u64, data: *const c_void, bytes: u32) {
    let _ = translate(address, bytes, true).map(|at| copy(at, data.cast_mut().cast(), bytes as usize, true));
}
