//! The host's memory, as the chip reaches it.

use std::ffi::c_void;
use ttsim_base::Breach;
use ttsim_chip::HostMemory;

/// The functions that the host has given.
#[derive(Clone, Copy)]
pub(crate) struct DmaCallbacks {
    pub(crate) read: Option<unsafe extern "C" fn(u64, *mut c_void, u32)>,
    pub(crate) write: Option<unsafe extern "C" fn(u64, *const c_void, u32)>,
}

fn no_callbacks() -> Breach {
    Breach::rule("an access to host memory, but the host has not called libttsim_set_pci_dma_mem_callbacks")
}

impl HostMemory for DmaCallbacks {
    fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), Breach> {
        // SAFETY: the host promised that its callback writes just these bytes.
        self.read
            .map(|read| unsafe { read(address, into.as_mut_ptr().cast(), into.len() as u32) })
            .ok_or_else(no_callbacks)
    }

    fn write(&mut self, address: u64, data: &[u8]) -> Result<(), Breach> {
        // SAFETY: the host promised that its callback reads just these bytes.
        self.write
            .map(|write| unsafe { write(address, data.as_ptr().cast(), data.len() as u32) })
            .ok_or_else(no_callbacks)
    }
}
