//! The part of the V extension that TRISC2 has: registers of 16 bytes and elements of up to 32 bits, with no division
//! or square root. Tails and masked elements are always undisturbed. `BabyRISCV/InstructionSet.md`

mod compute;
mod element;
mod memory;
mod table;

pub use compute::Compute;
pub use memory::{Memory, Transfer};

use super::File;
use super::disassemble::register_name;
use borsh::{BorshDeserialize, BorshSerialize};
use std::fmt;

/// Bytes in a vector register.
pub const REGISTER_BYTES: u32 = 16;
const REGISTER_BITS: u32 = 8 * REGISTER_BYTES;
const WIDEST: u32 = 32;

/// Why an instruction cannot run with the present `vtype`.
pub type Illegal = &'static str;

/// The vector registers and their CSRs.
#[derive(Clone, Default, BorshSerialize, BorshDeserialize)]
pub struct State {
    /// `vl`. Software can write it directly, so it may be over the maximum.
    pub length: u32,
    /// `vtype`.
    pub vtype: u32,
    /// `vxrm`.
    pub rounding: u32,
    /// `vxsat`.
    pub saturated: u32,
    registers: Registers,
}

#[derive(Clone, Copy, Default, BorshSerialize, BorshDeserialize)]
struct Registers([u128; 32]);

/// A group of registers, as elements of some width.
#[derive(Clone, Copy, Debug)]
struct Group {
    first: u32,
    count: u32,
    width: u32,
}

impl Group {
    const MASK: Self = Self::single(0, 1);

    const fn single(first: u32, width: u32) -> Self {
        Self { first, count: 1, width }
    }

    fn whole(first: u32, count: u32, width: u32) -> Result<Self, Illegal> {
        if !(8..=WIDEST).contains(&width) {
            Err("an operand's elements are not of 8, 16 or 32 bits")
        } else if count > 8 || !first.is_multiple_of(count) {
            Err("a group has over 8 registers, or does not start at a multiple of its size")
        } else {
            Ok(Self { first, count, width })
        }
    }

    /// A bit for each register.
    fn bits(self) -> u32 {
        (((1_u64 << self.count) - 1) << self.first) as u32
    }

    /// The register that holds an element, and its first bit there.
    fn locate(self, index: u32) -> (usize, u32) {
        ((self.first + index * self.width / REGISTER_BITS) as usize % 32, index * self.width % REGISTER_BITS)
    }
}

impl Registers {
    fn get(&self, group: Group, index: u32) -> u32 {
        let (register, bit) = group.locate(index);
        (self.0[register] >> bit) as u32 & u32::MAX >> (32 - group.width)
    }

    fn set(&mut self, group: Group, index: u32, value: u32) {
        let (register, bit) = group.locate(index);
        let change = (self.get(group, index) ^ value) & u32::MAX >> (32 - group.width);
        self.0[register] ^= u128::from(change) << bit;
    }
}

impl State {
    /// SEW, in bits.
    fn width(&self) -> u32 {
        8 << (self.vtype >> 3 & 7)
    }

    /// VLMAX, which is zero if the core lacks the type.
    fn most_elements(&self) -> u32 {
        let bits = match self.vtype & 7 {
            whole @ 0..4 => REGISTER_BITS << whole,
            4 => 0,
            fraction => REGISTER_BITS >> (8 - fraction),
        };
        if self.width() > WIDEST { 0 } else { bits / self.width() }
    }

    /// The number of elements that an instruction works on.
    fn elements(&self) -> Result<u32, Illegal> {
        match self.most_elements() {
            0 => Err("vtype is reserved, or has elements of over 32 bits"),
            most => Ok(self.length.min(most)),
        }
    }

    /// The group from register `first` that holds VLMAX elements of `width` bits.
    fn group(&self, first: u32, width: u32) -> Result<Group, Illegal> {
        Group::whole(first, (self.most_elements() * width / REGISTER_BITS).max(1), width)
    }

    fn is_active(&self, word: Word, index: u32) -> bool {
        !word.is_masked() || self.registers.get(Group::MASK, index) != 0
    }
}

/// The fields that vector instructions share.
#[derive(Clone, Copy, Debug)]
struct Word(u32);

impl Word {
    fn vd(self) -> u32 {
        self.0 >> 7 & 31
    }

    fn funct3(self) -> u32 {
        self.0 >> 12 & 7
    }

    fn vs1(self) -> u32 {
        self.0 >> 15 & 31
    }

    fn vs2(self) -> u32 {
        self.0 >> 20 & 31
    }

    fn is_masked(self) -> bool {
        self.0 >> 25 & 1 == 0
    }

    fn mask_text(self) -> &'static str {
        if self.is_masked() { ", v0.t" } else { "" }
    }
}

/// What an instruction occupies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Footprint {
    /// A bit for each vector register that it reads or writes.
    pub uses: u32,
    /// A bit for each that it writes.
    pub writes: u32,
    /// The micro-operations that it is split into.
    pub steps: u32,
}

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
        state.length = wanted.min(state.most_elements());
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
