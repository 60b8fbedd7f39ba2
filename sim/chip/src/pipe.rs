//! A data path of a fixed rate, as DRAM and PCIe have.

use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_traces::Cycle;

/// A data path that serves accesses one after another.
#[derive(Default, BorshSerialize, BorshDeserialize)]
pub(crate) struct Pipe {
    /// When it is free, in 1/65536 of a cycle.
    free: u128,
    /// The time that it has been busy, in the same unit.
    busy: u128,
}

impl Pipe {
    /// Returns when `bytes` that are ready at `at` have passed.
    pub(crate) fn book(&mut self, at: Cycle, bytes: u32, bytes_per_kilocycle: u32) -> Cycle {
        let duration = u128::from((u64::from(bytes) << 16) * 1000 / u64::from(bytes_per_kilocycle));
        // An access that follows the last one within a cycle takes up the fraction that it left.
        let at = u128::from(at.0) << 16;
        self.free = if at < self.free + (1 << 16) { self.free } else { at } + duration;
        self.busy += duration;
        self.busy_until()
    }

    /// Stays closed for `cycles` after its last access. That counts as busy in so far as it delays one ready at `at`.
    pub(crate) fn pause(&mut self, at: Cycle, cycles: u32) {
        let could_start = self.free.max(u128::from(at.0) << 16);
        self.free += u128::from(cycles) << 16;
        self.busy += self.free.saturating_sub(could_start);
    }

    /// When all that has been booked has passed.
    pub(crate) fn busy_until(&self) -> Cycle {
        Cycle(self.free.div_ceil(1 << 16) as u64)
    }

    pub(crate) fn busy_cycles(&self) -> u64 {
        (self.busy >> 16) as u64
    }
}
