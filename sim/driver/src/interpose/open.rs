//! The functions that open a file.

use super::errno::fail;
use super::redirect::Target;
use crate::kmd::Handle;
use crate::root::root;
use libc::{AT_FDCWD, FILE, c_char, c_int, mode_t};
use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, fstat, memfd_create};
use rustix::io::Errno;
use std::ffi::{CStr, CString};
use std::fs::File;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::ptr::null_mut;
use ttsim_devfs::node;

/// tt-umd's locks and TT-Metalium's statistics, which are named after a device. Shared with other processes, they
/// would make this one wait for the users of a real card, and those for this one.
const PER_DEVICE_MEMORY: [&str; 2] = ["TT_UMD_LOCK.", "tt_device_"];

/// The open device that a descriptor stands for.
pub(super) fn handle(descriptor: c_int) -> Option<Handle> {
    // SAFETY: a descriptor that is not open only makes the call fail.
    let status = fstat((descriptor >= 0).then(|| unsafe { BorrowedFd::borrow_raw(descriptor) })?).ok()?;
    Some(Handle { file: status.st_ino, device: node::number(status.st_mode, status.st_mtime)? })
}

/// If a descriptor has just been opened on a node, gives it a file of its own with the same mark. The driver can then
/// tell the openings apart by their inodes, through any `dup` or `fork`. The file is sealed, so that it stays empty.
fn open_node(descriptor: c_int) -> std::io::Result<()> {
    let Some(Handle { device, .. }) = handle(descriptor) else { return Ok(()) };
    let file = File::from(memfd_create("tenstorrent", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?);
    fcntl_add_seals(&file, SealFlags::GROW)?;
    node::mark(&file, device)?;
    // SAFETY: the host has yet to learn of the descriptor.
    let replaced = unsafe {
        let closes = libc::fcntl(descriptor, libc::F_GETFD) & libc::FD_CLOEXEC != 0;
        libc::dup3(file.as_raw_fd(), descriptor, if closes { libc::O_CLOEXEC } else { 0 })
    };
    if replaced < 0 { Err(std::io::Error::last_os_error()) } else { Ok(()) }
}

/// Whether a path leads to a node. Within the root, a node may be opened by its number alone.
///
/// # Safety
/// `target` has a C string.
unsafe fn is_node(folder: c_int, target: &Target) -> bool {
    // SAFETY: the caller's promise. A descriptor that is not open only makes the call fail.
    let (folder, path) = unsafe {
        (BorrowedFd::borrow_raw(if folder == -1 { AT_FDCWD } else { folder }), CStr::from_ptr(target.as_ptr()))
    };
    let is_number =
        path.to_bytes().rsplit(|&byte| byte == b'/').next().is_some_and(|name| name.iter().all(u8::is_ascii_digit));
    let status = || rustix::fs::statat(folder, path, rustix::fs::AtFlags::empty());
    (target.is_redirected() || is_number) && status().is_ok_and(|it| node::number(it.st_mode, it.st_mtime).is_some())
}

/// Opens a path with `open`, which takes it and the flags.
///
/// # Safety
/// `path` is null or a C string.
unsafe fn open_with(
    folder: c_int,
    path: *const c_char,
    flags: c_int,
    open: impl FnOnce(*const c_char, c_int) -> c_int,
) -> c_int {
    // SAFETY: the caller's promise.
    let target = unsafe { Target::at(folder, path) };
    // SAFETY: as above.
    if !path.is_null() && unsafe { is_node(folder, &target) } {
        // Truncating the node would change its time, and so lose its mark.
        let descriptor = open(target.as_ptr(), flags & !libc::O_TRUNC);
        return open_node(descriptor).map_or_else(
            |error| {
                // SAFETY: the host has yet to learn of the descriptor.
                unsafe { libc::close(descriptor) };
                fail(Errno::from_io_error(&error).unwrap_or(Errno::IO), -1)
            },
            |()| descriptor,
        );
    }
    if target.is_redirected() && flags & (libc::O_ACCMODE | libc::O_CREAT | libc::O_TRUNC) != libc::O_RDONLY {
        // A write to sysfs would have no effect here. On a real machine it takes root.
        return fail(Errno::ACCESS, -1);
    }
    open(target.as_ptr(), flags)
}

/// # Safety
/// `name` is a C string.
unsafe fn private_memory(name: *const c_char) -> Option<CString> {
    // SAFETY: the caller's promise.
    let name = unsafe { CStr::from_ptr(name) }.to_str().ok()?.trim_start_matches('/');
    let root = root().filter(|_| PER_DEVICE_MEMORY.iter().any(|start| name.starts_with(start)))?;
    CString::new(root.join(format!("dev/shm/{name}.{}", std::process::id())).as_os_str().as_bytes()).ok()
}

replace! {
    fn [open | open64] (path: *const c_char, flags: c_int, mode: mode_t) -> c_int, next {
        open_with(AT_FDCWD, path, flags, |path, flags| next(path, flags, mode))
    }

    fn [__open_2 | __open64_2] (path: *const c_char, flags: c_int) -> c_int, next {
        open_with(AT_FDCWD, path, flags, next)
    }

    fn [openat | openat64] (folder: c_int, path: *const c_char, flags: c_int, mode: mode_t) -> c_int, next {
        open_with(folder, path, flags, |path, flags| next(folder, path, flags, mode))
    }

    fn [__openat_2 | __openat64_2] (folder: c_int, path: *const c_char, flags: c_int) -> c_int, next {
        open_with(folder, path, flags, |path, flags| next(folder, path, flags))
    }

    fn [fopen | fopen64] (path: *const c_char, mode: *const c_char) -> *mut FILE, next {
        if path.is_null() || !Target::of(path).is_redirected() {
            return next(path, mode);
        }
        let letters = CStr::from_ptr(mode).to_bytes();
        let access = if letters.starts_with(b"r") && !letters.contains(&b'+') { libc::O_RDONLY } else { libc::O_RDWR };
        let descriptor = open(path, access | if letters.contains(&b'e') { libc::O_CLOEXEC } else { 0 }, 0);
        if descriptor < 0 { null_mut() } else { libc::fdopen(descriptor, mode) }
    }

    fn [shm_open] (name: *const c_char, flags: c_int, mode: mode_t) -> c_int, next {
        private_memory(name).map_or_else(|| next(name, flags, mode), |path| open(path.as_ptr(), flags | libc::O_CLOEXEC, mode))
    }

    fn [shm_unlink] (name: *const c_char) -> c_int, next {
        private_memory(name).map_or_else(|| next(name), |path| libc::unlink(path.as_ptr()))
    }
}
