//! The functions that look a path up without opening it, and those that list a folder.

use super::redirect::{Target, leave_root};
use libc::{DIR, c_char, c_int, c_void, dirent64, size_t, ssize_t};
use rustix::fs::{AtFlags, statat};
use std::ffi::CStr;
use std::os::fd::BorrowedFd;
use ttsim_devfs::node;

type Path = *const c_char;

replace! {
    fn [access | eaccess | euidaccess] (path: Path, mode: c_int) -> c_int, next {
        next(Target::of(path).as_ptr(), mode)
    }

    fn [faccessat] (folder: c_int, path: Path, mode: c_int, flags: c_int) -> c_int, next {
        next(folder, Target::at(folder, path).as_ptr(), mode, flags)
    }

    fn [chdir] (path: Path) -> c_int, next {
        next(Target::of(path).as_ptr())
    }

    fn [statfs | statfs64 | statvfs | statvfs64] (path: Path, into: *mut c_void) -> c_int, next {
        next(Target::of(path).as_ptr(), into)
    }

    fn [readlink | listxattr | llistxattr] (path: Path, into: *mut c_char, room: size_t) -> ssize_t, next {
        next(Target::of(path).as_ptr(), into, room)
    }

    fn [__readlink_chk] (path: Path, into: *mut c_char, room: size_t, known_room: size_t) -> ssize_t, next {
        next(Target::of(path).as_ptr(), into, room, known_room)
    }

    fn [readlinkat] (folder: c_int, path: Path, into: *mut c_char, room: size_t) -> ssize_t, next {
        next(folder, Target::at(folder, path).as_ptr(), into, room)
    }

    fn [getxattr | lgetxattr] (path: Path, name: *const c_char, into: *mut c_void, room: size_t) -> ssize_t, next {
        next(Target::of(path).as_ptr(), name, into, room)
    }

    fn [canonicalize_file_name] (path: Path) -> *mut c_char, next {
        leave_root(next(Target::of(path).as_ptr()))
    }

    fn [realpath] (path: Path, into: *mut c_char) -> *mut c_char, next {
        // Before glibc 2.36 the hidden function is the oldest version, which needs a buffer.
        if into.is_null() { canonicalize_file_name(path) } else { leave_root(next(Target::of(path).as_ptr(), into)) }
    }

    fn [__realpath_chk] (path: Path, into: *mut c_char, known_room: size_t) -> *mut c_char, next {
        leave_root(next(Target::of(path).as_ptr(), into, known_room))
    }

    fn [opendir] (path: Path) -> *mut DIR, next {
        next(Target::of(path).as_ptr())
    }

    fn [readdir | readdir64] (folder: *mut DIR) -> *mut dirent64, next {
        let entry = next(folder);
        // The entry is only as long as its name, so no reference to the whole of it may be made.
        if !entry.is_null() && (*entry).d_type == libc::DT_REG {
            let name = CStr::from_ptr((&raw const (*entry).d_name).cast());
            let status = || statat(BorrowedFd::borrow_raw(libc::dirfd(folder)), name, AtFlags::empty());
            let is_number = name.to_str().is_ok_and(|name| name.parse::<u8>().is_ok());
            if is_number && status().is_ok_and(|it| node::number(it.st_mode, it.st_mtime).is_some()) {
                (*entry).d_type = libc::DT_CHR;
            }
        }
        entry
    }

    fn [scandir | scandir64] (path: Path, list: *mut c_void, filter: *const c_void, order: *const c_void) -> c_int, next {
        next(Target::of(path).as_ptr(), list, filter, order)
    }

    fn [glob | glob64] (pattern: Path, flags: c_int, on_error: *const c_void, found: *mut libc::glob_t) -> c_int, next {
        let target = Target::of(pattern);
        let result = next(target.as_ptr(), flags, on_error, found);
        if result == 0 && target.is_redirected() {
            let first = if flags & libc::GLOB_DOOFFS != 0 { (*found).gl_offs } else { 0 };
            (first..first + (*found).gl_pathc).for_each(|index| _ = leave_root(*(*found).gl_pathv.add(index)));
        }
        result
    }
}
