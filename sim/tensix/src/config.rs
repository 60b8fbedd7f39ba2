//! Backend configuration: two banks of shared words, and each thread's own. `BackendConfiguration.md`

use crate::tag_search::{self, TagSearch};
use borsh::{BorshDeserialize, BorshSerialize};

/// Words in a bank.
pub(crate) const BANK_WORDS: usize = 224;
/// Words of a thread's own configuration.
pub(crate) const THREAD_WORDS: usize = 68;

/// A field of a shared bank: word, lowest bit, width.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Field(pub u8, pub u8, pub u8);

/// A field of a thread's own configuration: word, lowest bit, width.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ThreadField(pub u8, pub u8, pub u8);

pub(crate) const STATE_ID: ThreadField = ThreadField(0, 0, 1);
/// The first of the `THCON_` words, which end where the global words start.
pub(crate) const THCON_BASE: usize = 64;
/// The first of the words that have one value for both banks.
pub(crate) const GLOBAL_BASE: usize = 180;
const STATE_RESET: usize = 4;
const ICACHE_INVALIDATE: usize = 185;
const PRNG_SEED: usize = 186;

#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) struct Config {
    banks: [[u32; BANK_WORDS]; 2],
    threads: [[u16; THREAD_WORDS]; 3],
    version: u64,
    /// Whether soft reset holds the `THCON_` words at zero.
    thcon_held: bool,
    /// A seed that the PRNGs have yet to take.
    pub(crate) new_seed: Option<u32>,
    /// The cores whose instruction caches have yet to be invalidated.
    pub(crate) icache_invalidations: u8,
    pub(crate) tag_search: TagSearch,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            banks: [[0; BANK_WORDS]; 2],
            threads: [[0; THREAD_WORDS]; 3],
            version: 1,
            thcon_held: false,
            new_seed: None,
            icache_invalidations: 0,
            tag_search: TagSearch::default(),
        }
    }
}

/// The configuration as one thread sees it.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub(crate) bank: &'a [u32; BANK_WORDS],
    pub(crate) own: &'a [u16; THREAD_WORDS],
}

impl View<'_> {
    #[inline]
    pub(crate) fn get(self, Field(word, shift, width): Field) -> u32 {
        (self.bank[usize::from(word)] >> shift) & (u32::MAX >> (32 - width))
    }

    #[inline]
    pub(crate) fn is(self, field: Field) -> bool {
        self.get(field) != 0
    }

    #[inline]
    pub(crate) fn own(self, ThreadField(word, shift, width): ThreadField) -> u32 {
        u32::from(self.own[usize::from(word)] >> shift) & ((1 << width) - 1)
    }
}

impl Config {
    /// The bank that `thread` has selected.
    #[inline]
    pub(crate) fn bank_of(&self, thread: usize) -> usize {
        usize::from(self.threads[thread][usize::from(STATE_ID.0)] & 1)
    }

    #[inline]
    pub(crate) fn view(&self, thread: usize) -> View<'_> {
        View { bank: &self.banks[self.bank_of(thread)], own: &self.threads[thread] }
    }

    /// Grows whenever any word changes, and is never 0. A unit that decodes its fields once keeps this beside them.
    #[inline]
    pub(crate) fn version(&self) -> u64 {
        self.version
    }

    /// Sets one word of one bank, with no side effect.
    #[inline]
    pub(crate) fn write(&mut self, bank: usize, word: usize, value: u32) {
        if std::mem::replace(&mut self.banks[bank][word], value) != value {
            self.version += 1;
        }
    }

    #[inline]
    pub(crate) fn write_own(&mut self, thread: usize, word: usize, value: u16) {
        if std::mem::replace(&mut self.threads[thread][word], value) != value {
            self.version += 1;
        }
    }
}

/// Accesses by instructions and cores, with their side effects.
impl Config {
    #[inline]
    pub(crate) fn word(&self, bank: usize, word: usize) -> u32 {
        self.banks[bank][word]
    }

    /// Writes a whole word.
    #[inline]
    pub(crate) fn store(&mut self, bank: usize, word: usize, value: u32) {
        if word == STATE_RESET {
            (0..GLOBAL_BASE).for_each(|word| self.write(bank, word, 0));
        } else {
            self.store_bits(bank, word, u32::MAX, value);
        }
    }

    /// Writes the bits of `mask`, which unlike a whole word never resets the bank.
    #[inline]
    pub(crate) fn store_bits(&mut self, bank: usize, word: usize, mask: u32, bits: u32) {
        let value = self.banks[bank][word] & !mask | bits & mask;
        match word {
            THCON_BASE..GLOBAL_BASE if self.thcon_held => return,
            ..GLOBAL_BASE => return self.write(bank, word, value),
            ICACHE_INVALIDATE => self.icache_invalidations |= value as u8 & 0x1F,
            PRNG_SEED => self.new_seed = Some(value),
            _ => {}
        }
        (0..2).for_each(|bank| self.write(bank, word, value));
        if (tag_search::FIRST_WORD..=tag_search::LAST_WORD).contains(&word) {
            self.tag_search.configure(&self.banks[bank]);
        }
    }

    /// Writes a GPR to a word, or an aligned group of four to another.
    #[inline]
    pub(crate) fn store_gprs(&mut self, bank: usize, word: usize, gprs: &[u32; 64], gpr: usize, four: bool) {
        if four {
            (0..4).for_each(|index| self.store(bank, (word & !3) + index, gprs[(gpr & !3) + index]));
        } else {
            self.store(bank, word, gprs[gpr]);
        }
    }

    /// The word at `index` from `TENSIX_CFG_BASE`: the two banks, their joint alias, then each thread's own words.
    pub(crate) fn load_mapped(&self, index: usize) -> Option<u32> {
        match index.checked_sub(3 * BANK_WORDS) {
            None => Some(self.banks[index / BANK_WORDS % 2][index % BANK_WORDS]),
            Some(own) => self.threads.as_flattened().get(own).map(|&word| word.into()),
        }
    }

    /// Writes the word at `index` from `TENSIX_CFG_BASE`; false if that is not writable.
    #[inline]
    pub(crate) fn store_mapped(&mut self, index: usize, value: u32) -> bool {
        match index / BANK_WORDS {
            bank @ 0..2 => self.store(bank, index % BANK_WORDS, value),
            2 => (0..2).for_each(|bank| self.store(bank, index % BANK_WORDS, value)),
            _ => return false,
        }
        true
    }

    /// Enters or leaves the soft reset of the `THCON_` words. `SoftReset.md`
    pub(crate) fn hold_thcon_in_reset(&mut self, held: bool) {
        self.thcon_held = held;
        for word in (THCON_BASE..GLOBAL_BASE).filter(|_| held) {
            (0..2).for_each(|bank| self.write(bank, word, 0));
        }
    }
}
