//! The C interface through which a host stack drives the simulator: the `libttsim_*` functions that tt-umd loads, and
//! `libttsim_set_speed` and `libttsim_annotate`, which a host program calls itself. `driver.rs` has a few more for
//! `libttsim_driver.so`.
//!
//! The interface has no handle and no way to report an error. So there is one machine for each process, and a fault
//! is printed and ends the process.

mod descriptors;
mod dma;
mod driver;
mod exit_status;
mod library;
mod loader;
mod process;
mod signals;

use dma::DmaCallbacks;
use library::{Library, misuse};
use std::ffi::c_void;
use ttsim_chip::Speed;
use ttsim_session::{End, HostSession};
use ttsim_traces::TranslatedCoord;

fn call<T>(body: impl FnOnce(&mut HostSession, &mut DmaCallbacks) -> Result<T, End>) -> T {
    library::lock().guard(|library| library.call(body))
}

/// Checks what can be checked of a buffer from the host.
fn non_null(pointer: *const c_void) -> Result<(), End> {
    if pointer.is_null() { Err(misuse("the library was given a null buffer")) } else { Ok(()) }
}

/// # Safety
/// `pointer` is null or has `size` readable bytes for `'a`.
unsafe fn source<'a>(pointer: *const c_void, size: u32) -> Result<&'a [u8], End> {
    if size == 0 {
        Ok(&[])
    } else {
        // SAFETY: the caller's promise.
        non_null(pointer).map(|()| unsafe { std::slice::from_raw_parts(pointer.cast(), size as usize) })
    }
}

/// # Safety
/// `pointer` is null or has `size` writable bytes for `'a`.
unsafe fn destination<'a>(pointer: *mut c_void, size: u32) -> Result<&'a mut [u8], End> {
    if size == 0 {
        Ok(&mut [])
    } else {
        // SAFETY: the caller's promise.
        non_null(pointer).map(|()| unsafe { std::slice::from_raw_parts_mut(pointer.cast(), size as usize) })
    }
}

fn coord(x: u32, y: u32) -> Result<TranslatedCoord, End> {
    let bad = |_| misuse(format_args!("there is no tile at ({x},{y})"));
    Ok(TranslatedCoord { x: x.try_into().map_err(bad)?, y: y.try_into().map_err(bad)? })
}

/// Makes the device. It can be called again after `libttsim_exit`.
#[unsafe(no_mangle)]
pub extern "C" fn libttsim_init() {
    process::register_handlers();
    library::lock().guard(Library::open);
}

/// Writes the reports and drops the device.
#[unsafe(no_mangle)]
pub extern "C" fn libttsim_exit() {
    library::lock().guard(|library| library.finish().map(|()| library.session = None));
}

/// Sets the functions through which the device reads and writes the host's memory.
///
/// # Safety
/// Until they are replaced, each must transfer exactly the given number of bytes, and must not call the library.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn libttsim_set_pci_dma_mem_callbacks(
    read: Option<unsafe extern "C" fn(u64, *mut c_void, u32)>,
    write: Option<unsafe extern "C" fn(u64, *const c_void, u32)>,
) {
    let dma = &mut library::lock().dma;
    (dma.read, dma.write) = (read, write);
}

/// Reads a word of a device's configuration space. Chip n is device n of bus 0.
#[unsafe(no_mangle)]
pub extern "C" fn libttsim_pci_config_rd32(bus_device_function: u32, offset: u32) -> u32 {
    call(|session, _| Ok(session.config_read(bus_device_function, offset)))
}

/// Writes a word of a device's configuration space. This can size and move its BARs.
#[unsafe(no_mangle)]
pub extern "C" fn libttsim_pci_config_wr32(bus_device_function: u32, offset: u32, value: u32) {
    call(|session, _| {
        session.config_write(bus_device_function, offset, value);
        Ok(())
    });
}

/// Reads from one of the BARs.
///
/// # Safety
/// `into` has `size` writable bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn libttsim_pci_mem_rd_bytes(address: u64, into: *mut c_void, size: u32) {
    // SAFETY: the caller's promise.
    call(|session, _| session.bar_read(address, unsafe { destination(into, size) }?));
}

/// Writes to one of the BARs.
///
/// # Safety
/// `data` has `size` readable bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn libttsim_pci_mem_wr_bytes(address: u64, data: *const c_void, size: u32) {
    // SAFETY: the caller's promise.
    call(|session, dma| session.bar_write(address, unsafe { source(data, size) }?, dma));
}

/// Reads from the first chip's tile at translated coordinates, with no TLB window.
///
/// # Safety
/// `into` has `size` writable bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn libttsim_tile_rd_bytes(x: u32, y: u32, address: u64, into: *mut c_void, size: u32) {
    // SAFETY: the caller's promise.
    call(|session, _| session.read(coord(x, y)?, address, unsafe { destination(into, size) }?));
}

/// Writes to the first chip's tile at translated coordinates, with no TLB window.
///
/// # Safety
/// `data` has `size` readable bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn libttsim_tile_wr_bytes(x: u32, y: u32, address: u64, data: *const c_void, size: u32) {
    // SAFETY: the caller's promise.
    call(|session, dma| session.write(coord(x, y)?, address, unsafe { source(data, size) }?, dma));
}

/// Lets at least `cycles` cycles pass. Time passes nowhere else, except after a write to a core's debug interface or
/// to a linked Ethernet tile.
///
/// In a host with several threads, a request for one cycle that follows no read is a poll of the host's own memory. It
/// passes time only when it is repeated and the other threads wait too, so that their race decides nothing.
#[unsafe(no_mangle)]
pub extern "C" fn libttsim_clock(cycles: u32) {
    library::lock().guard(|library| {
        library.annotator.mark_wait();
        library.call(|session, dma| session.clock(cycles, dma))
    });
}

/// Sets the speed from now on: 0 for timed, and 1 for instant. It can be called before `libttsim_init`, and holds for
/// later openings of the device. `TTSIM_TIMED` and `TTSIM_ONLY` outrank it.
///
/// A launch has cycles only if all of it is timed, so the host should first wait for those that it has started.
#[unsafe(no_mangle)]
pub extern "C" fn libttsim_set_speed(speed: u32) {
    library::lock().guard(|library| match speed {
        0 => library.set_speed(Speed::Timed),
        1 => library.set_speed(Speed::Instant),
        _ => Err(misuse(format_args!(
            "libttsim_set_speed was given {speed}; use 0 for timed mode or 1 for instant mode"
        ))),
    });
}

/// Tells what the host program is doing, as the Python package does: one annotation in JSON. It lets no time pass,
/// and can be called while the device is closed.
///
/// # Safety
/// `data` has `size` readable bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn libttsim_annotate(data: *const c_void, size: u32) {
    // SAFETY: the caller's promise.
    library::lock().annotate(unsafe { source(data, size) });
}
