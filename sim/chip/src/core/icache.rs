//! The instruction cache. `BabyRISCV/InstructionCache.md`
//!
//! As on the chip, a write to L1 does not reach it: code that is replaced without an invalidation goes on running.

use super::decode_cache::{LINE_BYTES, RawLine};
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::Distance;
use ttsim_traces::Cycle;

/// A tag has a generation, a line's number, and in its lowest bit the way that has the line's bytes. An invalidation
/// begins a new generation. These tags are of none.
const EMPTY: [u32; 2] = [1, 0];
/// Lines come from L1, which is smaller than this.
pub(super) const REACH: u32 = 1 << 21;
const GENERATION: u32 = 2 * REACH / LINE_BYTES;
const NO_LINE: u32 = u32::MAX;
/// As many as the largest cache of a real core has.
const BANK_SETS: usize = 128;

/// Tags and bytes lie apart, so that lines which follow each other lie together.
#[derive(Clone, BorshSerialize, BorshDeserialize)]
#[repr(C, align(64))]
struct Bank {
    /// For each set, the newer line first.
    tags: [[u32; 2]; BANK_SETS],
    /// By way, and then by set.
    lines: [[RawLine; BANK_SETS]; 2],
}

impl Bank {
    const EMPTY: Self = Self { tags: [EMPTY; BANK_SETS], lines: [[[0; _]; BANK_SETS]; 2] };
}

#[derive(BorshSerialize, BorshDeserialize)]
#[repr(C)]
pub(super) struct InstructionCache {
    /// One less than the number of sets.
    set_mask: u32,
    generation: u32,
    /// The line after the one last filled.
    next_line: u32,
    /// When the prefetcher can have another line, and how long each takes, in tenths of a cycle.
    next_fill: u64,
    interval: u32,
    /// The lines filled so far. It wraps.
    pub(super) fills: u32,
    pub(super) last_fill: Cycle,
    /// The sets that only a what-if has. The first bank is part of the core, so as to lie in the tiles' huge pages.
    further: Vec<Bank>,
    first: Bank,
}

impl InstructionCache {
    pub(super) fn new(sets: u32, interval: u32) -> Self {
        let further = vec![Bank::EMPTY; (sets as usize - 1) / BANK_SETS];
        Self {
            set_mask: sets - 1,
            generation: GENERATION,
            next_line: NO_LINE,
            next_fill: 0,
            interval,
            fills: 0,
            last_fill: Cycle::ZERO,
            further,
            first: Bank::EMPTY,
        }
    }

    pub(super) fn invalidate(&mut self) {
        self.generation = self.generation.checked_add(GENERATION).unwrap_or_else(|| {
            self.further.iter_mut().chain([&mut self.first]).for_each(|bank| bank.tags.fill(EMPTY));
            GENERATION
        });
        self.next_line = NO_LINE;
    }

    #[inline(always)]
    pub(super) fn line(&self, number: u32, next: Distance) -> Option<&RawLine> {
        let set = (number & self.set_mask) as usize;
        let bank = if set < BANK_SETS { &self.first } else { &self.further[set / BANK_SETS - 1] };
        let (tags @ [newer, older], key) = (&bank.tags[set % BANK_SETS], self.generation | number << 1);
        let tag = if newer & !1 == key { newer } else { older };
        let raw = &bank.lines[*tag as usize % 2][set % BANK_SETS];
        next.prefetch(tags);
        next.prefetch(raw);
        (tag & !1 == key).then_some(raw)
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
    #[inline]
    pub(super) fn fill(&mut self, number: u32, raw: &RawLine, at: Cycle) {
        let set = (number & self.set_mask) as usize;
        let bank = if set < BANK_SETS { &mut self.first } else { &mut self.further[set / BANK_SETS - 1] };
        let [newer, older] = bank.tags[set % BANK_SETS];
        bank.tags[set % BANK_SETS] = [self.generation | number << 1 | (older % 2), newer];
        bank.lines[older as usize % 2][set % BANK_SETS] = *raw;
        (self.fills, self.last_fill) = (self.fills.wrapping_add(1), at);
        let filled = if self.next_fill() == at { self.next_fill } else { at.0.saturating_mul(10) };
        (self.next_line, self.next_fill) = (number + 1, filled.saturating_add(self.interval.into()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_stays_until_two_later_ones_take_its_set_and_never_outlasts_an_invalidation() {
        for sets in [1, 16, 128, 512] {
            let mut cache = InstructionCache::new(sets, 10);
            let first_byte =
                |cache: &InstructionCache, nth| cache.line(200 + nth * sets, Distance::default()).map(|raw| raw[0]);
            (0..3).for_each(|nth| cache.fill(200 + nth * sets, &[nth as u8; _], Cycle::ZERO));
            assert_eq!([0, 1, 2].map(|nth| first_byte(&cache, nth)), [None, Some(1), Some(2)]);
            for _ in 0..=u32::MAX / GENERATION {
                cache.invalidate();
                assert_eq!([1, 2].map(|nth| first_byte(&cache, nth)), [None; 2]);
            }
        }
    }
}
