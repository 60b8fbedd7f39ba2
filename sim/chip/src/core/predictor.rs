//! The branch predictor. Its design is not published; this is the plainest one that fits cards. On both chips a warm
//! loop pays for two mispredictions, its first branch and its last, so a branch is taken to do what it did last.

use borsh::{BorshDeserialize, BorshSerialize};

const MOST_ENTRIES: usize = 32;

/// The taken branches and jumps, by address. An entry has 16 bits of that address above 16 of the target.
#[derive(Clone, Copy, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(super) struct Predictor([u32; MOST_ENTRIES]);

impl Predictor {
    #[inline]
    fn entry(&mut self, entries: u32, pc: u32) -> &mut u32 {
        &mut self.0[(pc >> 2 & entries.wrapping_sub(1)) as usize % MOST_ENTRIES]
    }

    #[inline]
    fn tag(pc: u32) -> u32 {
        pc >> 2 << 16
    }

    /// Learns that the instruction at `pc` went to `target`, and tells whether that was predicted.
    #[inline]
    pub(super) fn taken(&mut self, entries: u32, pc: u32, target: u32) -> bool {
        let learnt = Self::tag(pc) | target >> 2 & 0xFFFF;
        std::mem::replace(self.entry(entries, pc), learnt) == learnt
    }

    /// Likewise for a branch that was not taken. With `evicts`, it clears its entry even of another branch.
    #[inline]
    pub(super) fn not_taken(&mut self, entries: u32, pc: u32, evicts: bool) -> bool {
        let entry = self.entry(entries, pc);
        let was_taken = *entry != 0 && *entry & !0xFFFF == Self::tag(pc);
        if was_taken || evicts {
            *entry = 0;
        }
        !was_taken
    }
}
