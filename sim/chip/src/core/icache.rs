//! The instruction cache. `BabyRISCV/InstructionCache.md`
//!
//! It holds its lines decoded, and is all the decode cache there is. As on the chip, a write to L1 does not reach it:
//! code that is replaced without an invalidation goes on running.

use super::Variant;
use crate::bus::{LINE_BYTES, Line};
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_isa::rv32::decode;
use ttsim_traces::Cycle;

/// No line has this number.
const EMPTY: u32 = u32::MAX;

/// Two lines with their numbers, the newer first.
#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
#[repr(C)]
struct Set {
    numbers: [u32; 2],
    lines: [Line; 2],
}

#[derive(Default, BorshSerialize, BorshDeserialize)]
pub(super) struct InstructionCache {
    sets: Vec<Set>,
    /// The line after the one last filled.
    next_line: u32,
    /// When the prefetcher can have another line, and how long each takes, in tenths of a cycle.
    next_fill: u64,
    interval: u32,
}

impl InstructionCache {
    pub(super) fn new(sets: u32, interval: u32) -> Self {
        let empty = Set { numbers: [EMPTY; 2], lines: [[decode(u32::MAX); 4]; 2] };
        Self { sets: vec![empty; sets as usize], next_line: EMPTY, next_fill: 0, interval }
    }

    pub(super) fn invalidate(&mut self) {
        self.sets.iter_mut().for_each(|set| set.numbers = [EMPTY; 2]);
        self.next_line = EMPTY;
    }

    #[inline(always)]
    fn set(&self, number: u32) -> usize {
        number as usize & self.sets.len().wrapping_sub(1)
    }

    #[inline(always)]
    pub(super) fn line(&self, number: u32) -> Option<&Line> {
        let set = self.sets.get(self.set(number))?;
        let way = usize::from(set.numbers[0] != number);
        (set.numbers[way] == number).then_some(&set.lines[way])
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
        let set = self.set(number);
        let Set { numbers, lines: [newer, older] } = &mut self.sets[set];
        (*numbers, *older) = ([number, numbers[0]], *newer);
        for (slot, word) in newer.iter_mut().zip(bytes.as_chunks().0) {
            *slot = variant.decode(u32::from_le_bytes(*word));
        }
        let filled = if self.next_fill() == at { self.next_fill } else { at.0.saturating_mul(10) };
        (self.next_line, self.next_fill) = (number + 1, filled.saturating_add(self.interval.into()));
    }
}
