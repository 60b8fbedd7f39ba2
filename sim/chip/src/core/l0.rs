//! The L0 data cache: four lines of 16 bytes, not coherent with L1. `BabyRISCV/README.md#l0-data-cache`

use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::CoreKind;

const EMPTY: u32 = u32::MAX;

/// Which lines the cache holds, and which it replaces next.
#[derive(Clone, Copy, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(super) struct Tags {
    lines: [u32; 4],
    victim: u8,
}

impl Default for Tags {
    fn default() -> Self {
        Self { lines: [EMPTY; 4], victim: 0 }
    }
}

#[derive(BorshSerialize, BorshDeserialize)]
pub(super) struct L0Cache {
    pub(super) tags: Tags,
    words: [[u32; 4]; 4],
    pub(super) random: u32,
}

impl L0Cache {
    pub(super) fn new(core: CoreKind) -> Self {
        Self { tags: Tags::default(), words: [[0; 4]; 4], random: core.index() as u32 }
    }

    #[inline]
    pub(super) fn flush(&mut self) {
        self.tags = Tags::default();
    }

    /// Flushes the cache once in `period` calls, at random, and tells whether it did.
    #[inline]
    pub(super) fn maybe_flush(&mut self, period: u32) -> bool {
        // A linear congruential step, of which the high bits are good enough.
        self.random = self.random.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        let flushes = (u64::from(self.random) * u64::from(period)) >> 32 == 0;
        if flushes {
            self.flush();
        }
        flushes
    }

    #[inline]
    pub(super) fn word(&self, address: u32) -> Option<u32> {
        // One test for all four ways: which of them hits is more than the host can predict.
        let hits = |way: usize| u32::from(self.tags.lines[way] == address >> 4) << way;
        let way = (hits(0) | hits(1) | hits(2) | hits(3)).trailing_zeros() as usize;
        self.words.get(way).map(|words| words[(address >> 2) as usize % 4])
    }

    #[inline]
    pub(super) fn fill(&mut self, address: u32, words: [u32; 4]) {
        let way = usize::from(self.tags.victim) % 4;
        (self.tags.lines[way], self.words[way]) = (address >> 4, words);
        self.tags.victim = (way as u8 + 1) % 4;
    }

    #[inline]
    pub(super) fn evict(&mut self, address: u32) {
        for line in &mut self.tags.lines {
            *line = if *line == address >> 4 { EMPTY } else { *line };
        }
    }
}
