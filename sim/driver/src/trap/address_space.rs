//! The host's address space as a trapped instruction sees it: devices, and ordinary memory beside them.

use crate::kmd::PAGE_BYTES;
use crate::simulator::Simulator;
use crate::{board, host_memory, memory_map};
use std::ops::Range;

/// An address that the host itself could not have accessed.
#[derive(Clone, Copy, Debug)]
pub(super) struct BadAddress {
    pub(super) address: u64,
    pub(super) is_write: bool,
}

pub(super) trait Memory {
    fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), BadAddress>;
    fn write(&mut self, address: u64, data: &[u8]) -> Result<(), BadAddress>;
}

pub(super) struct AddressSpace {
    pub(super) simulator: Simulator,
    pub(super) has_read_device: bool,
}

/// The frame of the interrupted function, which is ordinary memory and so needs no system call.
pub(super) struct Stack;

impl Memory for Stack {
    fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), BadAddress> {
        // SAFETY: the thread's next instruction would have read these bytes, and the signal's frame lies below them.
        unsafe { into.as_mut_ptr().copy_from(address as *const u8, into.len()) };
        Ok(())
    }

    fn write(&mut self, address: u64, data: &[u8]) -> Result<(), BadAddress> {
        // SAFETY: likewise, it would have written them.
        unsafe { data.as_ptr().copy_to(address as *mut u8, data.len()) };
        Ok(())
    }
}

/// Cuts an access into parts that each lie in one mapping of a device, or in one ordinary page. Each comes with its
/// address, its physical address if it has one, and its place in the data.
fn parts(address: u64, bytes: usize) -> impl Iterator<Item = (u64, Option<u64>, Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let at = (done < bytes).then(|| address.wrapping_add(done as u64))?;
        let device = memory_map::lock().device_at(at);
        let room = device.map_or(PAGE_BYTES - at % PAGE_BYTES, |(_, room)| room);
        let range = done..bytes.min(done + room as usize);
        done = range.end;
        Some((at, device.map(|(physical, _)| physical), range))
    })
}

impl Memory for AddressSpace {
    fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), BadAddress> {
        for (address, physical, range) in parts(address, into.len()) {
            self.has_read_device |= physical.is_some();
            match physical {
                Some(physical) => self.simulator.read(physical, &mut into[range]),
                None => {
                    host_memory::read(address, &mut into[range]).or(Err(BadAddress { address, is_write: false }))?
                }
            }
        }
        Ok(())
    }

    fn write(&mut self, address: u64, data: &[u8]) -> Result<(), BadAddress> {
        for (address, physical, range) in parts(address, data.len()) {
            match physical {
                Some(physical) => {
                    board::note_write();
                    self.simulator.write(physical, &data[range]);
                }
                None => host_memory::write(address, &data[range]).or(Err(BadAddress { address, is_write: true }))?,
            }
        }
        Ok(())
    }
}
