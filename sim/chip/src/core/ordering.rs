//! Where a core's accesses lose their order: what an observer is told, and what jitter makes of it.
//! `BabyRISCV/MemoryOrdering.md`

use super::Core;
use super::load_store::{shift, word_at};
use crate::bus::{Bus, QueuedStore, Region};
use crate::niu::store_delay;
use ttsim_base::{Event, EventMask, Site};
use ttsim_traces::Cycle;

/// Whether stores are followed until they land.
#[inline(always)]
pub(super) fn follows_stores(bus: &Bus) -> bool {
    bus.io.events.wants(EventMask::L1) || bus.options.jitter.is_some()
}

impl Core {
    /// Follows a store that has replaced the word `old`, and that can go to L1 in cycle `start`.
    #[cold]
    pub(super) fn follow_store(&self, bus: &mut Bus, site: Site, (address, old): (u32, u32), at: Cycle, start: Cycle) {
        let (done, new) = (start + bus.spec.timings.l1.read_modify_write_cycles, word_at(&bus.io.l1, address));
        // An Ethernet tile's idle loops are skipped, and their stores with them.
        let is_late = bus.options.jitter.is_some() && bus.tensix.is_some();
        let lands = if is_late { done } else { Cycle::ZERO };
        let store = QueuedStore { site, address: address & !3, old, new: new.unwrap_or(0), done, lands, followers: 0 };
        bus.io.queued_stores.add(at, store);
    }

    /// To be called before a store to a register. One that starts a transfer or fills a mailbox takes effect at once,
    /// whatever is still on its way to L1.
    #[cold]
    pub(super) fn overtake_stores(&self, bus: &mut Bus, site: Site, address: u32, at: Cycle) {
        if !matches!(Region::of(address), Region::Niu(_) | Region::Mailbox) {
            return;
        }
        let seed = bus.options.jitter.filter(|_| bus.tensix.is_some());
        let delay = seed.map_or(0, |seed| store_delay(seed, at, bus.spec.timings.niu.most_jitter));
        for store in bus.io.queued_stores.overtake(self.kind, at, delay) {
            bus.io.events.emit(EventMask::L1, || Event::Overtake(site, store.site, store.address));
        }
    }

    /// The row that a load sees, where other cores' stores have yet to land.
    #[cold]
    pub(super) fn row_behind_stores(&mut self, bus: &Bus, address: u32, row: [u32; 4], at: Cycle) -> [u32; 4] {
        let mut bytes = row.map(u32::to_le_bytes);
        // The word will change with no further write, so the core must not be parked on it.
        self.spin.disturb_if(bus.io.queued_stores.hide(at, Some(self.kind), address & !15, bytes.as_flattened_mut()));
        bytes.map(u32::from_le_bytes)
    }

    /// Whether the L0 cache holds other values for these bytes than L1 does.
    pub(super) fn is_stale(&self, bus: &Bus, address: u32, bytes: u32) -> bool {
        let words = self.l0.word(address).zip(word_at(&bus.io.l1, address));
        words.is_some_and(|(cached, word)| (cached ^ word) >> shift(address, bytes) << (32 - 8 * bytes) != 0)
    }

    /// The word that the L0 cache holds for an address.
    pub(crate) fn cached_word(&self, address: u32) -> Option<u32> {
        self.l0.word(address)
    }
}
