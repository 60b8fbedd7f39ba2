//! The branch predictor. Its design is not published; this is the plainest one that fits the timings of loops.

use borsh::{BorshDeserialize, BorshSerialize};

#[derive(Clone, Copy, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(super) struct Predictor {
    /// 32 two-bit counters; 2 and 3 predict that the branch is taken.
    counters: u64,
    /// Where each jump went last.
    targets: [u32; 8],
}

impl Predictor {
    /// Learns a conditional branch's outcome, and tells whether it was predicted.
    #[inline]
    pub(super) fn branch(&mut self, pc: u32, taken: bool) -> bool {
        let shift = (pc >> 1) & 62;
        let counter = (self.counters >> shift) & 3;
        if taken && counter < 3 {
            self.counters += 1 << shift;
        } else if !taken && counter > 0 {
            self.counters -= 1 << shift;
        }
        (counter >= 2) == taken
    }

    /// Learns a jump's target, and tells whether it was predicted.
    #[inline]
    pub(super) fn jump(&mut self, pc: u32, target: u32) -> bool {
        std::mem::replace(&mut self.targets[(pc >> 2) as usize % 8], target) == target
    }
}
