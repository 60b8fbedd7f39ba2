//! Backend configuration: two banks of shared words, and each thread's own. `BackendConfiguration.md`

mod field;
mod layout;
mod tag_search;

pub(crate) use field::{Field, ThreadField};
pub(crate) use layout::{BANK_WORDS, Layout};

use borsh::{BorshDeserialize, BorshSerialize};
use layout::THREAD_WORDS;
use tag_search::TagSearch;
use ttsim_isa::Arch;

/// The word of `CFG_STATE_ID_StateID`, among a thread's own.
pub(crate) const STATE_ID_WORD: usize = 0;
const STATE_RESET: usize = 4;

#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) struct Config {
    pub(crate) arch: Arch,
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
    /// A bit for each word that has been stored to, until `Event::Configured` has told of that.
    #[borsh(skip)]
    stored: [u64; 4],
}

/// The configuration as one thread sees it.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub(crate) bank: &'a [u32; BANK_WORDS],
    pub(crate) own: &'a [u16; THREAD_WORDS],
    pub(crate) arch: Arch,
}

impl View<'_> {
    /// The whole word that holds a field.
    #[inline(always)]
    pub(crate) fn word_of(self, field: Field) -> u32 {
        self.bank[usize::from(field.place(self.arch).word)]
    }

    #[inline(always)]
    pub(crate) fn get(self, field: Field) -> u32 {
        field.place(self.arch).of(self.word_of(field))
    }

    #[inline(always)]
    pub(crate) fn is(self, field: Field) -> bool {
        self.get(field) != 0
    }

    #[inline(always)]
    pub(crate) fn own(self, field: ThreadField) -> u32 {
        let place = field.place(self.arch);
        place.of(self.own[usize::from(place.word)].into())
    }
}

impl Config {
    pub(crate) fn new(arch: Arch) -> Self {
        Self {
            arch,
            banks: [[0; BANK_WORDS]; 2],
            threads: [[0; THREAD_WORDS]; 3],
            version: 1,
            thcon_held: false,
            new_seed: None,
            icache_invalidations: 0,
            tag_search: TagSearch::default(),
            stored: [0; 4],
        }
    }

    #[inline]
    pub(crate) fn layout(&self) -> &'static Layout {
        self.arch.pick(&Layout::BLACKHOLE, &Layout::WORMHOLE)
    }

    /// The bank that `thread` has selected.
    #[inline]
    pub(crate) fn bank_of(&self, thread: usize) -> usize {
        usize::from(self.threads[thread][STATE_ID_WORD] & 1)
    }

    #[inline]
    pub(crate) fn view(&self, thread: usize) -> View<'_> {
        View { bank: &self.banks[self.bank_of(thread)], own: &self.threads[thread], arch: self.arch }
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
            (0..self.layout().global_base).for_each(|word| self.write(bank, word, 0));
        } else {
            self.store_bits(bank, word, u32::MAX, value);
        }
    }

    /// Writes the bits of `mask`, which unlike a whole word never resets the bank.
    #[inline]
    pub(crate) fn store_bits(&mut self, bank: usize, word: usize, mask: u32, bits: u32) {
        let value = self.banks[bank][word] & !mask | bits & mask;
        let layout = self.layout();
        self.stored[word / 64 % 4] |= 1 << (word % 64);
        if word < layout.global_base {
            if word < layout.thcon_base || !self.thcon_held {
                self.write(bank, word, value);
            }
            return;
        } else if word == layout.icache_invalidate {
            self.icache_invalidations |= value as u8 & 0x1F;
        } else if word == layout.prng_seed {
            self.new_seed = Some(value);
        }
        (0..2).for_each(|bank| self.write(bank, word, value));
        if (tag_search::FIRST_WORD..=tag_search::LAST_WORD).contains(&word) {
            self.tag_search.configure(&self.banks[bank]);
        }
    }

    /// Whether the word of a field has been stored to since the last call.
    #[inline]
    pub(crate) fn take_stored(&mut self, field: Field) -> bool {
        let word = usize::from(field.place(self.arch).word);
        let (words, bit) = (&mut self.stored[word / 64], 1 << (word % 64));
        std::mem::replace(words, *words & !bit) & bit != 0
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

    /// The word at `index` from `TENSIX_CFG_BASE`: the two banks, any joint alias, then each thread's own words.
    pub(crate) fn load_mapped(&self, index: usize) -> Option<u32> {
        let layout @ &Layout { thread_words, mapped_thread_stride, .. } = self.layout();
        match layout.split(index) {
            (bank @ 0..3, word) => Some(self.banks[bank % 2][word]),
            (_, offset) => {
                let own = offset / mapped_thread_stride;
                let word = self.threads.get(own / thread_words)?[own % thread_words];
                Some(if offset.is_multiple_of(mapped_thread_stride) { word.into() } else { 0 })
            }
        }
    }

    /// Writes the word at `index` from `TENSIX_CFG_BASE`; false if that is not writable.
    #[inline]
    pub(crate) fn store_mapped(&mut self, index: usize, value: u32) -> bool {
        match self.layout().split(index) {
            (bank @ 0..2, word) => self.store(bank, word, value),
            (2, word) => (0..2).for_each(|bank| self.store(bank, word, value)),
            _ => return false,
        }
        true
    }

    /// Enters or leaves the soft reset of the `THCON_` words. `SoftReset.md`
    pub(crate) fn hold_thcon_in_reset(&mut self, held: bool) {
        self.thcon_held = held;
        for word in (self.layout().thcon_base..self.layout().global_base).filter(|_| held) {
            (0..2).for_each(|bank| self.write(bank, word, 0));
        }
    }
}

#[cfg(test)]
impl Config {
    /// Sets a field of bank 0.
    pub(crate) fn set(&mut self, field: Field, value: u32) {
        let place = field.place(self.arch);
        self.write(0, place.word.into(), place.inserted(self.word(0, place.word.into()), value));
    }

    pub(crate) fn set_own(&mut self, thread: usize, field: ThreadField, value: u32) {
        let (place, own) = (field.place(self.arch), self.threads[thread]);
        self.write_own(thread, place.word.into(), place.inserted(own[usize::from(place.word)].into(), value) as u16);
    }
}
