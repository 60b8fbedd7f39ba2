//! The instruction cache. `BabyRISCV/InstructionCache.md`
//!
//! As on the chip, a write to L1 does not reach it: code that is replaced without an invalidation goes on running.

use super::decode_cache::{LINE_BYTES, RawLine};
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_traces::Cycle;

/// A tag is a line's number, and below it the way that has its bytes. These name no line, and way 0 is filled first.
const EMPTY: [u32; 2] = [u32::MAX, u32::MAX - 1];
const NO_LINE: u32 = u32::MAX;
/// As many as the largest cache of a real core has.
const BANK_SETS: usize = 128;

/// Tags and bytes lie apart, so that an invalidation touches little, and lines that follow each other lie together.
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
    /// The line after the one last filled.
    next_line: u32,
    /// When the prefetcher can have another line, and how long each takes, in tenths of a cycle.
    next_fill: u64,
    interval: u32,
    /// The sets that only a what-if has. The first bank is part of the core, so as to lie in the tiles' huge pages.
    further: Vec<Bank>,
    first: Bank,
}

impl InstructionCache {
    pub(super) fn new(sets: u32, interval: u32) -> Self {
        let further = vec![Bank::EMPTY; (sets as usize - 1) / BANK_SETS];
        Self { set_mask: sets - 1, next_line: NO_LINE, next_fill: 0, interval, further, first: Bank::EMPTY }
    }

    pub(super) fn invalidate(&mut self) {
        self.first.tags[..=self.set_mask as usize % BANK_SETS].fill(EMPTY);
        self.further.iter_mut().for_each(|bank| bank.tags.fill(EMPTY));
        self.next_line = NO_LINE;
    }

    #[inline(always)]
    pub(super) fn line(&self, number: u32) -> Option<&RawLine> {
        let set = (number & self.set_mask) as usize;
        let bank = if set < BANK_SETS { &self.first } else { &self.further[set / BANK_SETS - 1] };
        let [newer, older] = bank.tags[set % BANK_SETS];
        let tag = if newer >> 1 == number { newer } else { older };
        (tag >> 1 == number).then(|| &bank.lines[tag as usize % 2][set % BANK_SETS])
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
        bank.tags[set % BANK_SETS] = [number << 1 | (older % 2), newer];
        bank.lines[older as usize % 2][set % BANK_SETS] = *raw;
        let filled = if self.next_fill() == at { self.next_fill } else { at.0.saturating_mul(10) };
        (self.next_line, self.next_fill) = (number + 1, filled.saturating_add(self.interval.into()));
    }
}
