//! Where each chip has its configuration words.

/// Words in Blackhole's bank, which is the larger.
pub(crate) const BANK_WORDS: usize = 224;

/// Words of a thread's own configuration on Blackhole, which has more.
pub(super) const THREAD_WORDS: usize = 68;

/// A chip's sizes and special words. `cfg_defines.h`
pub(crate) struct Layout {
    pub(crate) bank_words: usize,
    pub(crate) thread_words: usize,
    /// The first of the `THCON_` words, which end where the global words start.
    pub(crate) thcon_base: usize,
    /// The first of the words that have one value for both banks.
    pub(crate) global_base: usize,
    pub(super) icache_invalidate: usize,
    pub(super) prng_seed: usize,
    /// The banks in the cores' address space; a third is an alias of both.
    pub(super) mapped_banks: usize,
    /// The words that each of a thread's own takes up there.
    pub(super) mapped_thread_stride: usize,
}

impl Layout {
    pub(crate) const BLACKHOLE: Self = Self {
        bank_words: BANK_WORDS,
        thread_words: THREAD_WORDS,
        thcon_base: 64,
        global_base: 180,
        icache_invalidate: 185,
        prng_seed: 186,
        mapped_banks: 3,
        mapped_thread_stride: 1,
    };
    pub(super) const WORMHOLE: Self = Self {
        bank_words: 188,
        thread_words: 57,
        thcon_base: 52,
        global_base: 152,
        icache_invalidate: 157,
        prng_seed: 164,
        mapped_banks: 2,
        mapped_thread_stride: 4,
    };

    /// The bank that an index from `TENSIX_CFG_BASE` falls in, or 3 for what follows, and the index within it.
    #[inline]
    pub(super) fn split(&self, index: usize) -> (usize, usize) {
        match (0..self.mapped_banks).find(|bank| index < (bank + 1) * self.bank_words) {
            Some(bank) => (bank, index - bank * self.bank_words),
            None => (3, index - self.mapped_banks * self.bank_words),
        }
    }
}
