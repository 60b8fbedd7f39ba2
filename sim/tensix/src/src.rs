//! The SrcA and SrcB register files. `SrcASrcB.md`
//!
//! A row is a [`SrcRow`], which has constructors from whole rows of each format and datum access in the manual's
//! 19-bit layout.

use borsh::{BorshDeserialize, BorshSerialize};
use std::ops::Range;
use ttsim_isa::matrix::SrcRow;

/// Rows in a bank.
pub(crate) const SRC_ROWS: usize = 64;

pub(crate) type SrcBank = [SrcRow; SRC_ROWS];

/// One of the two register files.
#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) struct Src {
    banks: [SrcBank; 2],
    /// The banks whose `AllowedClient` is the Matrix Unit; the vendor's "dvalid".
    valid: [bool; 2],
    /// The data format code that came with each bank, which Blackhole's Matrix Unit prefers to its configuration.
    formats: [u8; 2],
    fpu_bank: bool,
    unpacker_bank: bool,
    /// The unpacker's `SrcRow`, for each thread.
    pub(crate) unpacker_row: [u8; 3],
    /// The bytes of L1 that were last moved to each bank, until `Event::Operand` has told of them.
    #[borsh(skip)]
    sources: [Range<u32>; 2],
}

impl Default for Src {
    fn default() -> Self {
        Self {
            banks: [[SrcRow::ZERO; SRC_ROWS]; 2],
            valid: [false; 2],
            formats: [0; 2],
            fpu_bank: false,
            unpacker_bank: false,
            unpacker_row: [0; 3],
            sources: Default::default(),
        }
    }
}

impl Src {
    /// A bank's rows, whether the Matrix Unit owns it, and whether it is that unit's current one.
    pub(crate) fn inspect(&self, bank: usize) -> (&SrcBank, bool, bool) {
        (&self.banks[bank], self.valid[bank], usize::from(self.fpu_bank) == bank)
    }

    pub(crate) fn all_rows(&mut self) -> &mut [SrcRow] {
        self.banks.as_flattened_mut()
    }

    /// Records what has been moved to the unpacker's current bank. Only the last unbroken run of bytes is kept.
    pub(crate) fn add_source(&mut self, bytes: Range<u32>) {
        let source = &mut self.sources[usize::from(self.unpacker_bank)];
        *source = if source.end == bytes.start { source.start..bytes.end } else { bytes };
    }

    /// Whether the Matrix Unit has a bank for which [`Self::take_source`] has any bytes.
    #[inline]
    pub(crate) fn has_source(&self) -> bool {
        !self.sources[usize::from(self.fpu_bank)].is_empty() && self.fpu_may_read()
    }

    pub(crate) fn take_source(&mut self) -> Range<u32> {
        std::mem::take(&mut self.sources[usize::from(self.fpu_bank)])
    }
}

/// The unpacker's side.
impl Src {
    /// Whether the unpacker's current bank is the unpacker's to write.
    #[inline]
    pub(crate) fn unpacker_may_write(&self) -> bool {
        !self.valid[usize::from(self.unpacker_bank)]
    }

    /// The unpacker's current bank, whoever owns it.
    #[inline]
    pub(crate) fn unpacker_rows(&mut self) -> &mut SrcBank {
        &mut self.banks[usize::from(self.unpacker_bank)]
    }

    /// Records the format of the data in the unpacker's current bank.
    #[inline]
    pub(crate) fn set_unpacker_format(&mut self, format: u8) {
        self.formats[usize::from(self.unpacker_bank)] = format;
    }

    /// Gives the unpacker's current bank to the Matrix Unit, and moves the unpacker to the other one.
    #[inline]
    pub(crate) fn hand_to_fpu(&mut self) {
        self.valid[usize::from(self.unpacker_bank)] = true;
        self.unpacker_bank ^= true;
    }

    /// Sets every row of both banks.
    pub(crate) fn fill_both_banks(&mut self, row: SrcRow) {
        self.banks.as_flattened_mut().fill(row);
    }
}

/// The Matrix Unit's side.
impl Src {
    /// Whether the Matrix Unit's current bank has been handed to it.
    #[inline]
    pub(crate) fn fpu_may_read(&self) -> bool {
        self.valid[usize::from(self.fpu_bank)]
    }

    /// The Matrix Unit's current bank, whoever owns it.
    #[inline]
    pub(crate) fn fpu_rows(&self) -> &SrcBank {
        &self.banks[usize::from(self.fpu_bank)]
    }

    #[inline]
    pub(crate) fn fpu_rows_mut(&mut self) -> &mut SrcBank {
        &mut self.banks[usize::from(self.fpu_bank)]
    }

    #[inline]
    pub(crate) fn fpu_format(&self) -> u8 {
        self.formats[usize::from(self.fpu_bank)]
    }

    /// Gives the Matrix Unit's current bank back to the unpacker.
    #[inline]
    pub(crate) fn hand_to_unpacker(&mut self) {
        self.valid[usize::from(self.fpu_bank)] = false;
    }

    #[inline]
    pub(crate) fn flip_fpu_bank(&mut self) {
        self.fpu_bank ^= true;
    }

    /// Zeroes some columns of every row of both banks.
    pub(crate) fn clear_columns(&mut self, columns: Range<usize>) {
        for row in self.banks.as_flattened_mut() {
            columns.clone().for_each(|column| row.set(column, 0));
        }
    }

    /// Gives both banks to the unpacker, and points both clients at bank 0.
    pub(crate) fn reset_ownership(&mut self) {
        (self.valid, self.fpu_bank, self.unpacker_bank) = ([false; 2], false, false);
    }
}

/// The debug bus's side.
impl Src {
    /// Which banks the Matrix Unit owns, then its current bank, then the unpacker's.
    pub(crate) fn bank_state(&self) -> ([bool; 2], bool, bool) {
        (self.valid, self.fpu_bank, self.unpacker_bank)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_unpacker_runs_at_most_two_banks_ahead() {
        let mut src = Src::default();
        for format in [5, 1] {
            assert!(src.unpacker_may_write());
            src.set_unpacker_format(format);
            src.hand_to_fpu();
        }
        assert!(!src.unpacker_may_write() && src.fpu_may_read());
        assert_eq!(src.fpu_format(), 5);
        src.hand_to_unpacker();
        src.flip_fpu_bank();
        assert!(src.unpacker_may_write() && src.fpu_may_read());
        assert_eq!(src.fpu_format(), 1);
    }
}
