//! Backend configuration: two banks of shared words, and each thread's own. `BackendConfiguration.md`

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

const STATE_ID: ThreadField = ThreadField(0, 0, 1);

#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) struct Config {
    banks: [[u32; BANK_WORDS]; 2],
    threads: [[u16; THREAD_WORDS]; 3],
    version: u64,
    /// The value of `version` when each word last changed, in either bank.
    changed: [u64; BANK_WORDS],
    /// The value of `version` when each thread's own words last changed.
    thread_changed: [u64; 3],
}

impl Default for Config {
    fn default() -> Self {
        Self {
            banks: [[0; BANK_WORDS]; 2],
            threads: [[0; THREAD_WORDS]; 3],
            version: 1,
            changed: [1; BANK_WORDS],
            thread_changed: [1; 3],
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

    /// Whether any of `words` has changed since `version`.
    #[inline]
    pub(crate) fn changed_since(&self, version: u64, words: std::ops::Range<usize>) -> bool {
        self.changed[words].iter().any(|&changed| changed > version)
    }

    /// Whether any of the thread's own words has changed since `version`.
    #[inline]
    pub(crate) fn own_changed_since(&self, version: u64, thread: usize) -> bool {
        self.thread_changed[thread] > version
    }

    pub(crate) fn write(&mut self, bank: usize, word: usize, value: u32) {
        if std::mem::replace(&mut self.banks[bank][word], value) != value {
            self.version += 1;
            self.changed[word] = self.version;
        }
    }

    pub(crate) fn write_own(&mut self, thread: usize, word: usize, value: u16) {
        if std::mem::replace(&mut self.threads[thread][word], value) != value {
            self.version += 1;
            self.thread_changed[thread] = self.version;
        }
    }
}
