//! The part of the V extension that TRISC2 has: registers of 16 bytes and elements of up to 32 bits, with no division
//! or square root. Tails and masked elements are always undisturbed. `BabyRISCV/InstructionSet.md`

mod compute;
mod element;
mod memory;
mod state;
mod table;
mod word;

pub use compute::Compute;
pub use memory::{Memory, Transfer};
pub use state::{Footprint, Illegal, REGISTER_BYTES, State};

use super::registers::{File, register_name};
use std::fmt;
use word::Word;

/// `vsetvli`, `vsetivli` or `vsetvl`.
#[derive(Clone, Copy, Debug)]
pub struct Configure(Word);

impl Configure {
    fn has_immediate_length(self) -> bool {
        self.0.0 >> 30 == 3
    }

    fn immediate_type(self) -> Option<u32> {
        (self.0.0 >> 30 != 2).then_some(self.0.0 >> 20 & 0xFF)
    }

    /// Executes it on the values of its scalar sources, and returns the new `vl`.
    pub fn execute(self, state: &mut State, [length, vtype]: [u32; 2]) -> u32 {
        state.vtype = self.immediate_type().unwrap_or(vtype & 0xFF);
        let wanted = match (self.0.vs1(), self.0.vd()) {
            (immediate, _) if self.has_immediate_length() => immediate,
            (0, 0) => state.length,
            (0, _) => u32::MAX,
            _ => length,
        };
        state.length = wanted.min(state.vlmax());
        state.length
    }
}

impl fmt::Display for Configure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [rd, rs1, rs2] = [self.0.vd(), self.0.vs1(), self.0.vs2()].map(|number| register_name(number as u8));
        let Some(vtype) = self.immediate_type() else { return write!(f, "vsetvl {rd}, {rs1}, {rs2}") };
        if self.has_immediate_length() {
            write!(f, "vsetivli {rd}, {}, ", self.0.vs1())?;
        } else {
            write!(f, "vsetvli {rd}, {rs1}, ")?;
        }
        let policy = |bit: u32| if vtype >> bit & 1 == 0 { 'u' } else { 'a' };
        match (["m1", "m2", "m4", "m8", "", "mf8", "mf4", "mf2"][vtype as usize % 8], 8 << (vtype >> 3 & 7)) {
            ("", _) | (_, 128..) => write!(f, "{vtype}"),
            (multiplier, width) => write!(f, "e{width}, {multiplier}, t{}, m{}", policy(6), policy(7)),
        }
    }
}

/// A decoded instruction.
#[derive(Clone, Copy)]
pub enum Instruction {
    /// It sets `vl` and `vtype`.
    Configure(Configure),
    /// It works on registers.
    Compute(Compute),
    /// It loads or stores.
    Memory(Memory),
}

impl Instruction {
    /// Decodes a word, if it is one of these.
    pub fn decode(word: u32) -> Option<Self> {
        match (word & 0x7F, Word(word).funct3(), word >> 25) {
            (0x07 | 0x27, ..) => Memory::decode(Word(word)).map(Self::Memory),
            (0x57, 7, 0x41..0x60) => None,
            (0x57, 7, _) => Some(Self::Configure(Configure(Word(word)))),
            (0x57, ..) => Compute::decode(Word(word)).map(Self::Compute),
            _ => None,
        }
    }

    /// Its scalar destination and sources, numbered as in [`super::float::Instruction`].
    pub fn scalars(self) -> (u8, [u8; 2]) {
        let x_if = |used| if used { File::X } else { File::None };
        let (word, [rd, rs1, rs2]) = match self {
            Self::Configure(it) => (it.0, [true, !it.has_immediate_length(), it.immediate_type().is_none()].map(x_if)),
            Self::Compute(it) => (it.word, it.scalar_files()),
            Self::Memory(it) => (it.word, [false, true, it.is_strided()].map(x_if)),
        };
        (rd.destination(word.vd()), [rs1.source(word.vs1()), rs2.source(word.vs2())])
    }
}

impl fmt::Display for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Configure(it) => it.fmt(f),
            Self::Compute(it) => it.fmt(f),
            Self::Memory(it) => it.fmt(f),
        }
    }
}
