//! The functions of `libttsim.so`.

use crate::host_memory;
use std::ffi::{CString, c_char, c_void};
use std::fmt::Display;
use std::path::Path;

type DmaRead = unsafe extern "C" fn(u64, *mut c_void, u32);
type DmaWrite = unsafe extern "C" fn(u64, *const c_void, u32);

/// The library, which stays loaded. It ends the process itself after a fault.
#[derive(Clone, Copy)]
pub(crate) struct Simulator {
    init: extern "C" fn(),
    boot: extern "C" fn(),
    exit: extern "C" fn(),
    config_read: extern "C" fn(u32, u32) -> u32,
    read: unsafe extern "C" fn(u64, *mut c_void, u32),
    write: unsafe extern "C" fn(u64, *const c_void, u32),
    clock: extern "C" fn(u32),
    refuse: unsafe extern "C" fn(*const c_char),
    /// Runs the chips for a while, and tells whether they have more to do.
    pub(crate) run: extern "C" fn() -> bool,
    pub(crate) runs_a_kernel: extern "C" fn() -> bool,
    pub(crate) runs_only_system_code: extern "C" fn() -> bool,
    /// Tells it that the host is polling its own memory.
    pub(crate) note_poll: extern "C" fn(),
}

impl Simulator {
    /// Loads the library, and makes the chips.
    pub(crate) fn start(path: &Path) -> Result<Self, libloading::Error> {
        // SAFETY: the library is ours, and each function has the type that `sim/capi` gives it.
        let simulator = unsafe {
            let library = Box::leak(Box::new(libloading::Library::new(path)?));
            let set_dma = library.get::<extern "C" fn(DmaRead, DmaWrite)>(b"libttsim_set_pci_dma_mem_callbacks")?;
            set_dma(host_memory::dma_read, host_memory::dma_write);
            library.get::<extern "C" fn(extern "C" fn(u64, u32, bool) -> bool)>(b"libttsim_driver_set_iommu")?(
                host_memory::allows_dma,
            );
            Self {
                init: *library.get(b"libttsim_init")?,
                boot: *library.get(b"libttsim_driver_boot")?,
                exit: *library.get(b"libttsim_exit")?,
                config_read: *library.get(b"libttsim_pci_config_rd32")?,
                read: *library.get(b"libttsim_pci_mem_rd_bytes")?,
                write: *library.get(b"libttsim_pci_mem_wr_bytes")?,
                clock: *library.get(b"libttsim_clock")?,
                refuse: *library.get(b"libttsim_driver_refuse")?,
                run: *library.get(b"libttsim_driver_run")?,
                runs_a_kernel: *library.get(b"libttsim_driver_runs_a_kernel")?,
                runs_only_system_code: *library.get(b"libttsim_driver_runs_only_system_code")?,
                note_poll: *library.get(b"libttsim_driver_note_poll")?,
            }
        };
        (simulator.init)();
        (simulator.boot)();
        Ok(simulator)
    }

    /// Writes the reports so far, and makes all chips anew.
    pub(crate) fn reset(&self) {
        (self.exit)();
        (self.init)();
        (self.boot)();
    }

    /// A word of a chip's configuration space. It is all ones for a chip that is not on PCIe.
    pub(crate) fn config_word(&self, chip: u8, offset: u32) -> u32 {
        (self.config_read)(u32::from(chip) << 3, offset)
    }

    /// Reads at a physical address.
    pub(crate) fn read(&self, address: u64, into: &mut [u8]) {
        // SAFETY: the buffer has that size.
        unsafe { (self.read)(address, into.as_mut_ptr().cast(), into.len() as u32) }
    }

    /// Lets the time pass that a read takes on a card.
    pub(crate) fn wait_for_read(&self) {
        (self.clock)(1);
    }

    /// Writes at a physical address.
    pub(crate) fn write(&self, address: u64, data: &[u8]) {
        // SAFETY: the buffer has that size.
        unsafe { (self.write)(address, data.as_ptr().cast(), data.len() as u32) }
    }

    /// Ends the process with a report that `what` is not modelled.
    pub(crate) fn refuse(&self, what: impl Display) -> ! {
        let what = CString::new(what.to_string()).unwrap_or_default();
        // SAFETY: it is a C string.
        unsafe { (self.refuse)(what.as_ptr()) };
        unreachable!("the library ends the process")
    }
}
