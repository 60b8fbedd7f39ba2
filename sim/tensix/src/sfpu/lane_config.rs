//! `LaneConfig` and `LoadMacroConfig`. `SFPCONFIG.md`

use super::lanes::{ALL_LANES, COLUMNS, Mask, has, lanes_where};
use borsh::{BorshDeserialize, BorshSerialize};
use std::array::from_fn;

/// Words of the configuration, by the numbers that `SFPCONFIG` and `SFPMOV` use.
pub(super) const TEMPLATES: u8 = 0;
pub(super) const SEQUENCES: u8 = 4;
pub(super) const MISC: u8 = 8;
pub(super) const LANE_CONFIG: u8 = 15;

/// The one-bit fields of `LaneConfig`, from bit 0.
#[derive(Clone, Copy)]
pub(super) enum Switch {
    EnableFp16aInf,
    DisableBackdoorLoad,
    EnableDestIndex,
    CaptureDefaultDestIndex,
    BlockDestWrite,
    BlockDestRead,
    ReadColumnExchange,
    WriteColumnExchange,
    ExchangeSrcbSrcc,
}

const SWITCHES: usize = Switch::ExchangeSrcbSrcc as usize + 1;
const BLOCK_DEST_MOV_SHIFT: usize = 9;
const ROW_MASK_SHIFT: usize = 12;

/// The lanes of a column always share their configuration.
#[derive(Default, BorshSerialize, BorshDeserialize)]
pub(super) struct LaneConfig {
    /// The lanes in which each switch is on, and those that `ROW_MASK` turns off: `LaneConfig`, decoded.
    switches: [Mask; SWITCHES],
    masked_rows: Mask,
    /// The columns do not all have the same `LoadMacroConfig`.
    macros_differ: bool,
    words: [[u32; COLUMNS]; 16],
}

impl LaneConfig {
    #[inline(always)]
    pub(super) fn lanes_with(&self, switch: Switch) -> Mask {
        self.switches[switch as usize]
    }

    #[inline(always)]
    pub(super) fn masked_rows(&self) -> Mask {
        self.masked_rows
    }

    /// A word of the configuration in each column; zeros for a number that names none.
    #[inline(always)]
    pub(super) fn word(&self, number: u8) -> &[u32; COLUMNS] {
        &self.words[usize::from(number)]
    }

    /// The lanes whose `LoadMacroConfig` equals that of `column`.
    #[inline(always)]
    pub(super) fn lanes_with_macros_of(&self, column: usize) -> Mask {
        if !self.macros_differ {
            return ALL_LANES;
        }
        lanes_where!(|lane| self.macro_words().iter().all(|word| word[lane % COLUMNS] == word[column]))
    }

    fn macro_words(&self) -> &[[u32; COLUMNS]] {
        &self.words[..=MISC.into()]
    }

    /// Replaces a word in `columns`, given each column and its old value.
    #[inline(never)]
    pub(super) fn change(&mut self, number: u8, columns: Mask, new: impl Fn(usize, u32) -> u32) {
        for (column, word) in self.words[usize::from(number)].iter_mut().enumerate() {
            if has(columns, column) {
                *word = new(column, *word);
            }
        }
        self.macros_differ = self.macro_words().iter().any(|word| *word != [word[0]; COLUMNS]);
    }

    /// Decodes `LaneConfig`, and returns the columns of Dst that `BLOCK_DEST_MOV` guards.
    pub(super) fn decode(&mut self) -> u16 {
        let words = *self.word(LANE_CONFIG);
        self.switches = from_fn(|bit| lanes_where!(|lane| has(words[lane % COLUMNS], bit)));
        self.masked_rows = lanes_where!(|lane| has(words[lane % COLUMNS], ROW_MASK_SHIFT + lane / COLUMNS));
        words.iter().rev().fold(0, |columns, word| columns << 2 | (word >> BLOCK_DEST_MOV_SHIFT & 3) as u16)
    }
}
