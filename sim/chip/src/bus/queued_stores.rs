//! The cores' last stores to L1, which a card has yet to carry out. `BabyRISCV/MemoryOrdering.md`
//!
//! A store changes L1 as it issues, and these are kept only for an observer or for jitter. With jitter, other cores and
//! the NoC see the old word until the store has landed.

use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::{CoreKind, Site};
use ttsim_traces::Cycle;

#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
pub(crate) struct QueuedStore {
    pub(crate) site: Site,
    /// That of the aligned word.
    pub(crate) address: u32,
    pub(crate) old: u32,
    pub(crate) new: u32,
    /// When it reaches L1 by the usual timing.
    pub(crate) done: Cycle,
    /// Others see the old word before this cycle.
    pub(crate) lands: Cycle,
    /// The stores to registers that have followed it.
    pub(crate) followers: u8,
}

/// Oldest first. Each core's stores land in its order.
#[derive(Default, BorshSerialize, BorshDeserialize)]
pub(crate) struct QueuedStores(Vec<QueuedStore>);

impl QueuedStores {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn of(&mut self, core: CoreKind) -> impl Iterator<Item = &mut QueuedStore> {
        self.0.iter_mut().filter(move |store| store.site.core == core)
    }

    pub(crate) fn add(&mut self, now: Cycle, store: QueuedStore) {
        self.0.retain(|earlier| now < earlier.done.max(earlier.lands));
        self.of(store.site.core).for_each(|earlier| earlier.lands = earlier.lands.min(store.lands));
        self.0.push(store);
    }

    /// A load has gone through the core's port behind all of its stores.
    pub(crate) fn land(&mut self, core: CoreKind) {
        self.0.retain(|store| store.site.core != core);
    }

    /// The core stores to a register. A queue's worth of such stores pushes one to L1 out.
    #[cold]
    pub(crate) fn follow(&mut self, core: CoreKind, depth: u8) {
        self.of(core).for_each(|store| store.followers += 1);
        self.0.retain(|store| store.followers <= depth);
    }

    /// That store starts something in cycle `now`. Returns the stores that this overtakes, which land `delay` later.
    pub(crate) fn overtake(&mut self, core: CoreKind, now: Cycle, delay: u32) -> Vec<QueuedStore> {
        self.0.retain(|store| store.site.core != core || now < store.done);
        let delayed = |store: &mut QueuedStore| {
            store.lands = if delay == 0 { store.lands } else { store.done + delay };
            *store
        };
        self.of(core).map(delayed).collect()
    }

    /// Puts the old words back into bytes that were read from `address`, by `reader` if a core has. Tells whether any was.
    #[cold]
    pub(crate) fn hide(&self, now: Cycle, reader: Option<CoreKind>, address: u32, bytes: &mut [u8]) -> bool {
        let mut is_changed = false;
        for store in self.0.iter().rev().filter(|store| now < store.lands && Some(store.site.core) != reader) {
            for ((at, old), new) in (store.address..).zip(store.old.to_le_bytes()).zip(store.new.to_le_bytes()) {
                // If the byte is another, someone else has written it since.
                if let Some(byte) = bytes.get_mut(at.wrapping_sub(address) as usize).filter(|byte| **byte == new) {
                    (*byte, is_changed) = (old, is_changed || old != new);
                }
            }
        }
        is_changed
    }
}
