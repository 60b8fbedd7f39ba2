//! `stat` and its kin, which show a node as a character device.
//!
//! They make the system call themselves. glibc has had two sets of these functions, and no release has all of both.

use super::redirect::Target;
use libc::{AT_FDCWD, AT_SYMLINK_NOFOLLOW, c_char, c_int, c_uint};
use ttsim_devfs::node;

const MODE: u32 = libc::S_IFCHR | 0o666;

type Path = *const c_char;
type Status = *mut libc::stat;

/// # Safety
/// If `result` is 0, `status` has been filled.
unsafe fn show_node(result: libc::c_long, status: Status) -> c_int {
    // SAFETY: the caller's promise.
    if let Some(status) = (result == 0).then(|| unsafe { &mut *status })
        && let Some(number) = node::number(status.st_mode, status.st_mtime)
    {
        (status.st_mode, status.st_rdev) = (MODE, libc::makedev(node::MAJOR, number.into()));
    }
    result as c_int
}

replace! {
    fn [fstatat | fstatat64] (folder: c_int, path: Path, status: Status, flags: c_int) -> c_int, _next {
        show_node(libc::syscall(libc::SYS_newfstatat, folder, Target::at(folder, path).as_ptr(), status, flags), status)
    }

    fn [fstat | fstat64] (descriptor: c_int, status: Status) -> c_int, _next {
        show_node(libc::syscall(libc::SYS_fstat, descriptor, status), status)
    }

    fn [stat | stat64] (path: Path, status: Status) -> c_int, _next {
        fstatat(AT_FDCWD, path, status, 0)
    }

    fn [lstat | lstat64] (path: Path, status: Status) -> c_int, _next {
        fstatat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW)
    }

    fn [__fxstatat | __fxstatat64] (_version: c_int, folder: c_int, path: Path, status: Status, flags: c_int) -> c_int, _next {
        fstatat(folder, path, status, flags)
    }

    fn [__fxstat | __fxstat64] (_version: c_int, descriptor: c_int, status: Status) -> c_int, _next {
        fstat(descriptor, status)
    }

    fn [__xstat | __xstat64] (_version: c_int, path: Path, status: Status) -> c_int, _next {
        stat(path, status)
    }

    fn [__lxstat | __lxstat64] (_version: c_int, path: Path, status: Status) -> c_int, _next {
        lstat(path, status)
    }

    fn [statx] (folder: c_int, path: Path, flags: c_int, fields: c_uint, status: *mut libc::statx) -> c_int, _next {
        let fields = fields | libc::STATX_MODE | libc::STATX_MTIME;
        let result = libc::syscall(libc::SYS_statx, folder, Target::at(folder, path).as_ptr(), flags, fields, status);
        if let Some(status) = (result == 0).then(|| &mut *status)
            && let Some(number) = node::number(status.stx_mode.into(), status.stx_mtime.tv_sec)
        {
            (status.stx_mode, status.stx_rdev_major, status.stx_rdev_minor) = (MODE as u16, node::MAJOR, number.into());
        }
        result as c_int
    }
}
