//! `LaneConfig` and `LoadMacroConfig`. `SFPCONFIG.md`

use super::lanes::{ALL_LANES, COLUMNS, Mask, has, lanes_where, lanewise, whole_columns};
use super::lreg::{PROGRAMMABLE, PROGRAMMABLE_DEFAULTS};
use super::operation::{Operation, mode_bits};
use super::{Context, Datapath};
use borsh::{BorshDeserialize, BorshSerialize};
use std::array::from_fn;
use ttsim_isa::tensix::sfpu::SfpConfig;

/// Words of the configuration, by the numbers that `SFPCONFIG` and `SFPMOV` use.
pub(super) const TEMPLATES: u8 = 0;
pub(super) const SEQUENCES: u8 = 4;
pub(super) const MISC: u8 = 8;
const LANE_CONFIG: u8 = 15;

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
    fn decode(&mut self) -> u16 {
        let words = *self.word(LANE_CONFIG);
        self.switches = from_fn(|bit| lanes_where!(|lane| has(words[lane % COLUMNS], bit)));
        self.masked_rows = lanes_where!(|lane| has(words[lane % COLUMNS], ROW_MASK_SHIFT + lane / COLUMNS));
        words.iter().rev().fold(0, |columns, word| columns << 2 | (word >> BLOCK_DEST_MOV_SHIFT & 3) as u16)
    }
}

impl Datapath {
    /// `SFPCONFIG`.
    #[inline(never)]
    pub(super) fn configure(
        &mut self,
        operation: &Operation,
        SfpConfig { imm16, mod1, .. }: SfpConfig,
        context: &mut Context,
    ) {
        let [immediate_value, or, and, immediate_mask] = mode_bits(mod1);
        let chosen = lanes_where!(|lane| !immediate_mask || has(imm16, lane % COLUMNS * 2));
        let lanes = chosen & whole_columns(self.flags.enabled()) & operation.lanes;
        let (number, first_row) = (operation.vd, self.lregs[0]);
        let value = |column: usize| if immediate_value { imm16 } else { first_row[column] };
        let combined = |column, old: u32| match (or, and) {
            (false, false) => value(column),
            (true, false) => old | value(column),
            (false, true) => old & value(column),
            (true, true) => old ^ value(column),
        };
        match number {
            TEMPLATES..SEQUENCES => self.config.change(number, lanes, |column, _| first_row[column]),
            SEQUENCES..MISC => self.config.change(number, lanes, |column, _| value(column)),
            MISC => self.config.change(number, lanes, |column, old| combined(column, old) & 0xFFF),
            PROGRAMMABLE..LANE_CONFIG => {
                let default = PROGRAMMABLE_DEFAULTS[usize::from(number - PROGRAMMABLE)];
                let values = lanewise!(|lane| if immediate_value { default } else { first_row[lane % COLUMNS] });
                self.lregs.write_any(number, lanes, values);
            }
            LANE_CONFIG => {
                let out_of_reach = if immediate_value { !0xFFFF } else { 0 };
                self.config
                    .change(number, lanes, |column, old| (combined(column, old) | old & out_of_reach) & 0x3_FFFF);
                context.shared.dst.unmoved_columns = self.config.decode();
            }
            _ => operation.undefined(context, "SFPCONFIG.md", "SFPCONFIG wrote to word 9 or 10, which does not exist"),
        }
    }
}
