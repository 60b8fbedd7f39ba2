//! Auto TTSync: holds a TRISC's loads and stores behind the instructions that it pushed earlier. `AutoTTSync.md`
//!
//! The converse needs nothing here, since a core's access takes effect before its next push.

use super::Frontend;
use crate::config::{BANK_WORDS, Layout, STATE_ID_WORD, ThreadField, View};
use crate::unit::opcode;
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_isa::Arch;
use ttsim_isa::tensix::control::*;
use ttsim_isa::tensix::{Unit, pack::Pacr, row};

const TRACK_CONFIG: ThreadField = ThreadField::new(56, 0, 1);
const SUBDIVIDE_CONFIG: ThreadField = ThreadField::new(56, 1, 1);
const TRACK_GPRS: ThreadField = ThreadField::new(56, 2, 1);
const TRACK_TDMA: ThreadField = ThreadField::new(56, 3, 1);
/// Wormhole has no Auto TTSync, so nothing here applies to it.
const TRACK_INSTRUCTIONS: ThreadField = ThreadField::new(56, 4, 1).only(Arch::Blackhole);

// The bits of `RESOURCEDECL`'s resources. A resource's write bit is the one above its read bit.
const READS_CONFIG: u16 = 1 << 0;
const UNPACKER_0: u16 = 1 << 2;
const UNPACKER_1: u16 = 1 << 3;
const REMAINDER: u16 = 1 << 4;
const ALL_PARTS: u16 = UNPACKER_0 | UNPACKER_1 | REMAINDER;
const READS_GPRS: u16 = 1 << 5;
const READS_TDMA: u16 = 1 << 7;
/// Not declared: the bank that the thread will have selected.
const BANK_1: u16 = 1 << 9;

const UNPACK_CLASS: u8 = 11;

/// The resources that an instruction reads and writes.
#[derive(Clone, Copy, Debug, Default, BorshSerialize, BorshDeserialize)]
pub(super) struct Uses(u16);

/// The class of each opcode; 16 uses nothing.
static CLASSES: [u8; 256] = {
    let mut classes = [15; 256];
    let mut index = 0;
    while index < classes.len() {
        classes[index] = match index as u8 {
            Nop::OPCODE | MopCfg::OPCODE | ResourceDecl::OPCODE => 16,
            AddDmaReg::OPCODE..=CmpDmaReg::OPCODE | SetDmaReg::OPCODE => 0,
            AtIncGet::OPCODE..=AtCas::OPCODE => 1,
            Reg2Flop::OPCODE => 2,
            LoadInd::OPCODE | StoreInd::OPCODE => 3,
            StreamWrCfg::OPCODE | CfgShiftMask::OPCODE => 4,
            StoreReg::OPCODE => 5,
            LoadReg::OPCODE => 6,
            FlushDma::OPCODE => 7,
            WrCfg::OPCODE => 8,
            RdCfg::OPCODE => 9,
            Xmov::OPCODE => 10,
            Pacr::OPCODE => 12,
            Mop::OPCODE => 13,
            Replay::OPCODE => 14,
            _ => match row(Arch::Blackhole, (index as u32) << 24) {
                Some(row) if matches!(row.unit, Unit::Unpack) => UNPACK_CLASS,
                _ => 15,
            },
        };
        index += 1;
    }
    classes
};

/// What each class uses, and the bank that pushes so far have selected.
#[derive(BorshSerialize, BorshDeserialize)]
pub(super) struct Declarations {
    classes: [u16; 17],
    bank: u16,
}

impl Default for Declarations {
    #[allow(clippy::unusual_byte_groupings, reason = "the groups are TDMA, GPRs, parts and configuration")]
    fn default() -> Self {
        #[rustfmt::skip]
        let classes = [
            0b00_11_000_00, 0b00_11_000_00, 0b11_11_000_00, 0b00_11_000_00, 0b00_00_111_11, 0b00_01_000_00,
            0b00_10_000_00, 0b10_00_000_00, 0b00_01_111_10, 0b00_10_111_01, 0b00_11_111_11, 0b11_00_111_01,
            0b11_00_100_01, 0b11_11_111_11, 0b11_11_111_11, 0b00_00_100_01, 0,
        ];
        Self { classes, bank: 0 }
    }
}

impl Declarations {
    /// Notes a push, and returns what it uses.
    #[inline]
    pub(super) fn observe(&mut self, word: u32) -> Uses {
        let uses = Uses(self.classes[usize::from(CLASSES[usize::from(opcode(word))])] | self.bank);
        match opcode(word) {
            ResourceDecl::OPCODE => {
                let declaration = ResourceDecl::decode(word);
                self.classes[declaration.class] = declaration.resources;
            }
            SetC16::OPCODE if SetC16::decode(word).cfg_index == STATE_ID_WORD => {
                self.bank = if word & 1 == 0 { 0 } else { BANK_1 };
            }
            _ => {}
        }
        uses
    }
}

/// What a core's load or store touches.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Resource {
    Gprs,
    Tdma,
    /// The word at this index from `TENSIX_CFG_BASE`.
    Config(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CoreAccess {
    Load,
    Store,
}

/// The parts of the configuration that a word belongs to when it is subdivided.
fn parts_of(index: usize) -> u16 {
    const THREAD_0_MATH_OFFSET: usize = 3 * BANK_WORDS + 1;
    match index {
        THREAD_0_MATH_OFFSET => UNPACKER_0 | UNPACKER_1,
        _ if index >= 2 * BANK_WORDS => REMAINDER,
        _ => match index % BANK_WORDS {
            44 | 51..=53 | 64 | 72..=87 | 92..=95 | 104 | 105 => UNPACKER_0,
            46 | 47 | 58..=63 | 112 | 120 | 121 | 124 | 125 | 140 | 141 => UNPACKER_1,
            45 => UNPACKER_0 | UNPACKER_1,
            48..=50 => ALL_PARTS,
            _ => REMAINDER,
        },
    }
}

impl Frontend {
    /// Whether the TRISC's access must wait for one of its pushes to pass the gate.
    #[inline]
    pub(crate) fn holds_back(&self, config: View, access: CoreAccess, resource: Resource) -> bool {
        config.own(TRACK_INSTRUCTIONS) != 0 && self.conflicts(config, access, resource)
    }

    fn conflicts(&self, config: View, access: CoreAccess, resource: Resource) -> bool {
        let (tracked, reads) = match resource {
            Resource::Gprs => (TRACK_GPRS, READS_GPRS),
            Resource::Tdma => (TRACK_TDMA, READS_TDMA),
            Resource::Config(_) => (TRACK_CONFIG, READS_CONFIG),
        };
        let clashing = reads << 1 | if access == CoreAccess::Store { reads } else { 0 };
        let subdivided = config.own(SUBDIVIDE_CONFIG) != 0;
        let overlaps = |word: u32, uses: u16| {
            let Resource::Config(index) = resource else { return true };
            let in_one_bank = index < 2 * BANK_WORDS && index % BANK_WORDS < Layout::BLACKHOLE.global_base;
            let is_unpack = CLASSES[usize::from(opcode(word))] == UNPACK_CLASS;
            let parts = if subdivided && is_unpack { UNPACKER_0 << (word >> 23 & 1) } else { uses };
            (!in_one_bank || (index >= BANK_WORDS) == (uses & BANK_1 != 0))
                && parts & if subdivided { parts_of(index) } else { ALL_PARTS } != 0
        };
        config.own(tracked) != 0
            && self.tracked_pushes().any(|push| push.uses.0 & clashing != 0 && overlaps(push.word, push.uses.0))
    }
}
