//! The C interface through which a host stack drives the simulator: the `libttsim_*` functions that tt-umd loads.
//!
//! The interface has no handle and no way to report an error. So there is one device for each process, and a fault
//! is printed and ends the process.

mod descriptors;
mod device;
mod dma;
mod failure;
mod interrupt;
mod positions;
mod process;
mod settings;

use device::Device;
use dma::DmaCallbacks;
use failure::Failure;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};
use ttsim_chip::Coord;
use ttsim_job::Ending;

struct Library {
    device: Option<Device>,
    dma: DmaCallbacks,
}

static LIBRARY: Mutex<Library> = Mutex::new(Library { device: None, dma: DmaCallbacks { read: None, write: None } });

fn library() -> MutexGuard<'static, Library> {
    LIBRARY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs the body of an entry point. No failure, and no panic, returns to the host.
fn enter<T>(body: impl FnOnce(&mut Library) -> Result<T, Failure>) -> T {
    let mut library = library();
    let outcome = catch_unwind(AssertUnwindSafe(|| body(&mut library)));
    outcome.unwrap_or(Err(Failure::Panic)).unwrap_or_else(|failure| failure.end_process(library.device.as_mut()))
}

fn with_device<T>(body: impl FnOnce(&mut Device, DmaCallbacks) -> Result<T, Failure>) -> T {
    enter(|library| {
        let missing = || Failure::Usage("the library was called before libttsim_init".into());
        let device = library.device.as_mut().ok_or_else(missing)?;
        device.leave_parents_recording();
        let result = body(device, library.dma)?;
        device.after_call().map(|()| result)
    })
}

/// Checks what can be checked of a buffer from the host.
fn non_null(pointer: *const c_void) -> Result<(), Failure> {
    if pointer.is_null() { Err(Failure::Usage("the library was given a null buffer".into())) } else { Ok(()) }
}

/// # Safety
/// `pointer` is null or has `size` readable bytes for `'a`.
unsafe fn source<'a>(pointer: *const c_void, size: u32) -> Result<&'a [u8], Failure> {
    if size == 0 {
        Ok(&[])
    } else {
        // SAFETY: the caller's promise.
        non_null(pointer).map(|()| unsafe { std::slice::from_raw_parts(pointer.cast(), size as usize) })
    }
}

/// # Safety
/// `pointer` is null or has `size` writable bytes for `'a`.
unsafe fn destination<'a>(pointer: *mut c_void, size: u32) -> Result<&'a mut [u8], Failure> {
    if size == 0 {
        Ok(&mut [])
    } else {
        // SAFETY: the caller's promise.
        non_null(pointer).map(|()| unsafe { std::slice::from_raw_parts_mut(pointer.cast(), size as usize) })
    }
}

fn coord(x: u32, y: u32) -> Result<Coord, Failure> {
    let bad = |_| Failure::Usage(format!("no tile is at ({x},{y})"));
    Ok(Coord { x: x.try_into().map_err(bad)?, y: y.try_into().map_err(bad)? })
}

/// Makes the device. It can be called again after `libttsim_exit`.
#[unsafe(no_mangle)]
pub extern "C" fn libttsim_init() {
    process::register_handlers();
    enter(|library| match library.device {
        Some(_) => Err(Failure::Usage("libttsim_init was called twice".into())),
        None => Device::from_environment().map(|device| library.device = Some(device)),
    });
}

/// Writes the reports and drops the device.
#[unsafe(no_mangle)]
pub extern "C" fn libttsim_exit() {
    enter(|library| {
        let Some(device) = &mut library.device else { return Ok(()) };
        device.heed_interrupt()?;
        device.finish(Ending::Closed)?;
        device.debuggers.finish(0);
        library.device = None;
        Ok(())
    });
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
    library().dma = DmaCallbacks { read, write };
}

/// Reads a word of a device's configuration space. Only device 0 exists.
#[unsafe(no_mangle)]
pub extern "C" fn libttsim_pci_config_rd32(bus_device_function: u32, offset: u32) -> u32 {
    with_device(|device, _| Ok(if bus_device_function == 0 { device.chip.config_read(offset) } else { u32::MAX }))
}

/// Ends the process: the BARs cannot be moved, and nothing else in the configuration space has an effect.
#[unsafe(no_mangle)]
pub extern "C" fn libttsim_pci_config_wr32(_bus_device_function: u32, offset: u32, _value: u32) {
    with_device(|_, _| {
        Err(ttsim_base::Breach::not_modelled(format!("a write to offset {offset:#x} of the PCI configuration space"))
            .into())
    })
}

/// Reads from one of the BARs.
///
/// # Safety
/// `into` has `size` writable bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn libttsim_pci_mem_rd_bytes(address: u64, into: *mut c_void, size: u32) {
    // SAFETY: the caller's promise.
    with_device(|device, _| Ok(device.chip.bar_read(address, unsafe { destination(into, size) }?)?));
}

/// Writes to one of the BARs.
///
/// # Safety
/// `data` has `size` readable bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn libttsim_pci_mem_wr_bytes(address: u64, data: *const c_void, size: u32) {
    with_device(|device, dma| {
        // SAFETY: the caller's promise.
        device.chip.bar_write(address, unsafe { source(data, size) }?)?;
        device.after_write(dma)
    });
}

/// Reads from the tile at translated coordinates, with no TLB window.
///
/// # Safety
/// `into` has `size` writable bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn libttsim_tile_rd_bytes(x: u32, y: u32, address: u64, into: *mut c_void, size: u32) {
    // SAFETY: the caller's promise.
    with_device(|device, _| Ok(device.chip.read(coord(x, y)?, address, unsafe { destination(into, size) }?)?));
}

/// Writes to the tile at translated coordinates, with no TLB window.
///
/// # Safety
/// `data` has `size` readable bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn libttsim_tile_wr_bytes(x: u32, y: u32, address: u64, data: *const c_void, size: u32) {
    with_device(|device, dma| {
        // SAFETY: the caller's promise.
        device.chip.write(coord(x, y)?, address, unsafe { source(data, size) }?)?;
        device.after_write(dma)
    });
}

/// Lets at least `cycles` cycles pass. Time passes nowhere else, except after a write to a core's debug interface.
#[unsafe(no_mangle)]
pub extern "C" fn libttsim_clock(cycles: u32) {
    with_device(|device, dma| device.clock(cycles, dma));
}
