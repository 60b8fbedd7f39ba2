//! The instruction cache. `BabyRISCV/InstructionCache.md`
//!
//! It holds its lines decoded, and is all the decode cache there is. As on the chip, a write to L1 does not reach it:
//! code that is replaced without an invalidation goes on running.

use super::Variant;
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_isa::rv32::{Instruction, decode};
use ttsim_traces::Cycle;

pub(super) const LINE_BYTES: u32 = 16;
pub(super) type Line = [Instruction; 4];

/// No line has this number.
const EMPTY: u32 = u32::MAX;

#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
#[repr(C)]
struct Entry {
    number: u32,
    line: Line,
}

#[derive(Default, BorshSerialize, BorshDeserialize)]
pub(super) struct InstructionCache {
    /// The newer line of each set, then the older. Straight code thus lies together in the host's cache.
    ways: [Vec<Entry>; 2],
    /// The line after the one last filled.
    next_line: u32,
    /// When the prefetcher can have another line, and how long each takes, in tenths of a cycle.
    next_fill: u64,
    interval: u32,
}

impl InstructionCache {
    pub(super) fn new(sets: u32, interval: u32) -> Self {
        let empty = vec![Entry { number: EMPTY, line: [decode(u32::MAX); 4] }; sets as usize];
        Self { ways: [empty.clone(), empty], next_line: EMPTY, next_fill: 0, interval }
    }

    pub(super) fn invalidate(&mut self) {
        self.ways.iter_mut().flatten().for_each(|entry| entry.number = EMPTY);
        self.next_line = EMPTY;
    }

    #[inline(always)]
    fn set(&self, number: u32) -> usize {
        number as usize & self.ways[0].len().wrapping_sub(1)
    }

    #[inline(always)]
    pub(super) fn line(&self, number: u32) -> Option<&Line> {
        let hit = |way: usize| self.ways[way].get(self.set(number)).filter(|entry| entry.number == number);
        hit(0).or_else(|| hit(1)).map(|entry| &entry.line)
    }

    /// The frontend has gone the wrong way, so no line comes before cycle `first`, unless `pc` is in the next one.
    #[inline]
    pub(super) fn restart(&mut self, pc: u32, first: Cycle) {
        if pc / LINE_BYTES != self.next_line {
            self.next_fill = first.0.saturating_mul(10);
        }
    }

    /// When the prefetcher, which follows the predicted path, can have another line.
    pub(super) fn next_fill(&self) -> Cycle {
        Cycle(self.next_fill / 10)
    }

    pub(super) fn delay(&mut self, cycles: u64) {
        self.next_fill = self.next_fill.saturating_add(cycles.saturating_mul(10));
    }

    /// Replaces the older line of the set. A hit changes nothing, which lets a loop in the cache be parked.
    pub(super) fn fill(&mut self, variant: Variant, number: u32, bytes: &[u8], at: Cycle) {
        let (set, [newer, older]) = (self.set(number), &mut self.ways);
        (older[set], newer[set].number) = (newer[set], number);
        for (slot, word) in newer[set].line.iter_mut().zip(bytes.as_chunks().0) {
            *slot = variant.decode(u32::from_le_bytes(*word));
        }
        let filled = if self.next_fill() == at { self.next_fill } else { at.0.saturating_mul(10) };
        (self.next_line, self.next_fill) = (number + 1, filled.saturating_add(self.interval.into()));
    }
}
