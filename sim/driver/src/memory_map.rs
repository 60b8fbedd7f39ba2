//! What the driver knows of the host's address space: where devices are mapped, and what the chips may reach.
//!
//! It has a lock of its own, since `munmap` needs it and the simulator's threads call that too. Signals must be
//! blocked while the lock is held.

use rangemap::RangeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// An open device, by the inode of its file.
pub(crate) type FileId = u64;

/// One `mmap` of a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Mapping {
    /// The mapping keeps this open.
    pub(crate) file: FileId,
    /// What to add to an address to get the physical one. `None` for a DMA buffer, which is ordinary memory.
    pub(crate) to_physical: Option<u64>,
    /// The TLB window, if it was mapped as one.
    pub(crate) window: Option<u32>,
}

/// Memory that the chips may reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Pinned {
    /// What to add to the chips' address to get the host's.
    pub(crate) to_virtual: u64,
    pub(crate) is_writable: bool,
}

impl Pinned {
    pub(crate) fn virtual_range(&self, range: &Range<u64>) -> Range<u64> {
        range.start.wrapping_add(self.to_virtual)..range.end.wrapping_add(self.to_virtual)
    }
}

pub(crate) struct MemoryMap {
    /// By the host's addresses.
    pub(crate) mappings: RangeMap<u64, Mapping>,
    /// By the chips' addresses, as in an IOMMU.
    pub(crate) pinned: RangeMap<u64, Pinned>,
}

static MAP: Mutex<MemoryMap> = Mutex::new(MemoryMap { mappings: RangeMap::new(), pinned: RangeMap::new() });
static IS_USED: AtomicBool = AtomicBool::new(false);

pub(crate) fn lock() -> MutexGuard<'static, MemoryMap> {
    IS_USED.store(true, SeqCst);
    MAP.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether the map may hold anything. Most processes never use a device.
pub(crate) fn is_used() -> bool {
    IS_USED.load(SeqCst)
}

impl MemoryMap {
    /// The physical address of a byte of a device, and how many bytes of the mapping begin there.
    pub(crate) fn device_at(&self, address: u64) -> Option<(u64, u64)> {
        let (range, mapping) = self.mappings.get_key_value(&address)?;
        Some((address.wrapping_add(mapping.to_physical?), range.end - address))
    }

    /// Forgets addresses that the host unmaps. The chips must not write to whatever comes to lie there next.
    pub(crate) fn unmap(&mut self, unmapped: Range<u64>) {
        let overlap = |(range, pinned): (&Range<u64>, &Pinned)| {
            let own = pinned.virtual_range(range);
            let (start, end) = (own.start.max(unmapped.start), own.end.min(unmapped.end));
            (start < end).then(|| start.wrapping_sub(pinned.to_virtual)..end.wrapping_sub(pinned.to_virtual))
        };
        for range in Vec::from_iter(self.pinned.iter().filter_map(overlap)) {
            self.pinned.remove(range);
        }
        self.mappings.remove(unmapped);
    }
}
