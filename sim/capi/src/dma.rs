//! The host's memory, as the chip reaches it.

use std::ffi::c_void;
use ttsim_base::Breach;
use ttsim_chip::HostMemory;

/// The functions that the host has given.
#[derive(Clone, Copy)]
pub(crate) struct DmaCallbacks {
    pub(crate) read: Option<unsafe extern "C" fn(u64, *mut c_void, u32)>,
    pub(crate) write: Option<unsafe extern "C" fn(u64, *const c_void, u32)>,
    /// Whether an IOMMU lets the chip reach so many bytes at an address; the flag is set for a write.
    pub(crate) allows: Option<extern "C" fn(u64, u32, bool) -> bool>,
}

impl DmaCallbacks {
    fn check(&self, address: u64, bytes: usize, is_write: bool) -> Result<(), Breach> {
        if self.allows.is_none_or(|allows| allows(address, bytes as u32, is_write)) {
            return Ok(());
        }
        let (access, purpose) = if is_write { ("write", "writing") } else { ("read", "reading") };
        Err(Breach::rule(format!(
            "a {access} of {bytes} bytes of host memory at {address:#x}, which the host has not pinned for {purpose}"
        )))
    }
}

fn no_callbacks() -> Breach {
    Breach::rule("an access to host memory, but the host has not called libttsim_set_pci_dma_mem_callbacks")
}

impl HostMemory for DmaCallbacks {
    fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), Breach> {
        self.check(address, into.len(), false)?;
        // SAFETY: the host promised that its callback writes just these bytes.
        self.read
            .map(|read| unsafe { read(address, into.as_mut_ptr().cast(), into.len() as u32) })
            .ok_or_else(no_callbacks)
    }

    fn write(&mut self, address: u64, data: &[u8]) -> Result<(), Breach> {
        self.check(address, data.len(), true)?;
        // SAFETY: the host promised that its callback reads just these bytes.
        self.write
            .map(|write| unsafe { write(address, data.as_ptr().cast(), data.len() as u32) })
            .ok_or_else(no_callbacks)
    }
}
