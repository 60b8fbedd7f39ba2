//! The C library's functions that this library replaces. Each has the C library's contract, and passes on whatever does
//! not concern a device.
//!
//! On x86-64 a variadic argument travels like a fixed one, so `open` and `ioctl` simply declare it.
//! The calls through `rustix` go straight to the kernel, and so see files as they really are.

/// The definition of a C function that this library's own one hides, with the given type.
macro_rules! next {
    ($name:ident: $type:ty) => {{
        use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
        static NEXT: AtomicPtr<libc::c_void> = AtomicPtr::new(std::ptr::null_mut());
        if NEXT.load(Relaxed).is_null() {
            NEXT.store(libc::dlsym(libc::RTLD_NEXT, concat!(stringify!($name), "\0").as_ptr().cast()), Relaxed);
        }
        let next = std::mem::transmute::<*mut libc::c_void, Option<$type>>(NEXT.load(Relaxed));
        next.expect(concat!("the C library has ", stringify!($name)))
    }};
}

/// Defines functions that the C library has under several names. `$next` is the hidden one of the same name.
macro_rules! replace {
    ($(fn [$($name:ident)|+] $arguments:tt -> $result:ty, $next:ident $body:block)*) => {$(
        $(replace!(@one $name $arguments $result, $next $body);)+
    )*};
    (@one $name:ident ($($argument:ident: $type:ty),*) $result:ty, $next:ident $body:block) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> $result {
            // SAFETY: the caller keeps the C library's contract for this function, and the hidden one has this type.
            let $next = |$($argument: $type),*| unsafe {
                next!($name: unsafe extern "C" fn($($type),*) -> $result)($($argument),*)
            };
            // SAFETY: the same contract holds for what the body does with the arguments.
            #[allow(unused_unsafe)]
            unsafe { $body }
        }
    };
}

mod device;
mod errno;
mod lookup;
mod open;
mod redirect;
mod signals;
mod status;
