//! The entry points that only `libttsim_driver.so` uses. They may change in any release.

use crate::library::{self, WAITERS};
use std::ffi::{CStr, c_char};
use std::sync::atomic::Ordering::SeqCst;
use ttsim_base::Breach;

/// Has the chip ask `allows` before each access to the host's memory. An access that it refuses is a fault.
#[unsafe(no_mangle)]
pub extern "C" fn libttsim_driver_set_iommu(allows: extern "C" fn(u64, u32, bool) -> bool) {
    library::lock().dma.allows = Some(allows);
}

/// To be called after `libttsim_init`. It starts the firmware that a host on a card finds running.
#[unsafe(no_mangle)]
pub extern "C" fn libttsim_driver_boot() {
    library::lock().guard(|library| library.call(|session, _| session.start_link_firmware()));
}

/// Runs the chips for a while with no request of the host's, and tells whether they have more to do.
#[unsafe(no_mangle)]
pub extern "C" fn libttsim_driver_run() -> bool {
    if WAITERS.load(SeqCst) != 0 {
        std::thread::yield_now();
        return true;
    }
    library::lock().guard(|library| {
        library.annotator.mark_wait();
        library.call(|session, dma| session.run_unasked(dma))
    })
}

/// Whether any core is in a user's kernel.
#[unsafe(no_mangle)]
pub extern "C" fn libttsim_driver_runs_a_kernel() -> bool {
    library::lock().session.as_ref().is_some_and(|session| session.runs_a_kernel())
}

/// Whether all that runs is known to be TT-Metalium's own firmware, dispatchers and routers.
#[unsafe(no_mangle)]
pub extern "C" fn libttsim_driver_runs_only_system_code() -> bool {
    library::lock().session.as_ref().is_some_and(|session| session.runs_only_system_code())
}

/// Tells that the host is polling its own memory. If that goes on while a kernel cannot move, the run has hung.
#[unsafe(no_mangle)]
pub extern "C" fn libttsim_driver_note_poll() {
    library::lock().guard(|library| {
        library.annotator.mark_wait();
        library.call(|session, _| session.note_memory_poll())
    });
}

/// Writes the reports and ends the process, because the host has used something that is not modelled.
///
/// # Safety
/// `what` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn libttsim_driver_refuse(what: *const c_char) {
    // SAFETY: the caller's promise.
    let what = unsafe { CStr::from_ptr(what) }.to_string_lossy().into_owned();
    library::lock().guard(|library| library.call(|_, _| Err(Breach::not_modelled(what).into())))
}
