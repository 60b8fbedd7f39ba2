//! The vector registers, and how instructions group them.

use super::word::Word;
use borsh::{BorshDeserialize, BorshSerialize};

/// Bytes in a vector register.
pub const REGISTER_BYTES: u32 = 16;

pub(super) const REGISTER_BITS: u32 = 8 * REGISTER_BYTES;

pub(super) const WIDEST: u32 = 32;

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
    pub(super) registers: Registers,
}

#[derive(Clone, Copy, Default, BorshSerialize, BorshDeserialize)]
pub(super) struct Registers(pub(super) [u128; 32]);

/// A group of registers, as elements of some width.
#[derive(Clone, Copy, Debug)]
pub(super) struct Group {
    pub(super) first: u32,
    pub(super) count: u32,
    pub(super) width: u32,
}

impl Group {
    pub(super) const MASK: Self = Self::single(0, 1);

    pub(super) const fn single(first: u32, width: u32) -> Self {
        Self { first, count: 1, width }
    }

    pub(super) fn whole(first: u32, count: u32, width: u32) -> Result<Self, Illegal> {
        if !(8..=WIDEST).contains(&width) {
            Err("an operand's elements must be 8, 16 or 32 bits wide")
        } else if count > 8 || !first.is_multiple_of(count) {
            Err("a register group has more than 8 registers, or does not start at a multiple of its size")
        } else {
            Ok(Self { first, count, width })
        }
    }

    /// A bit for each register.
    pub(super) fn bits(self) -> u32 {
        (((1_u64 << self.count) - 1) << self.first) as u32
    }

    /// The register that holds an element, and its first bit there.
    pub(super) fn locate(self, index: u32) -> (usize, u32) {
        ((self.first + index * self.width / REGISTER_BITS) as usize % 32, index * self.width % REGISTER_BITS)
    }
}

impl Registers {
    pub(super) fn get(&self, group: Group, index: u32) -> u32 {
        let (register, bit) = group.locate(index);
        (self.0[register] >> bit) as u32 & u32::MAX >> (32 - group.width)
    }

    pub(super) fn set(&mut self, group: Group, index: u32, value: u32) {
        let (register, bit) = group.locate(index);
        let change = (self.get(group, index) ^ value) & u32::MAX >> (32 - group.width);
        self.0[register] ^= u128::from(change) << bit;
    }
}

impl State {
    /// SEW, in bits.
    pub(super) fn width(&self) -> u32 {
        8 << (self.vtype >> 3 & 7)
    }

    /// VLMAX, which is zero if the core lacks the type.
    pub(super) fn vlmax(&self) -> u32 {
        let bits = match self.vtype & 7 {
            whole @ 0..4 => REGISTER_BITS << whole,
            4 => 0,
            fraction => REGISTER_BITS >> (8 - fraction),
        };
        if self.width() > WIDEST { 0 } else { bits / self.width() }
    }

    /// The number of elements that an instruction works on.
    pub(super) fn elements(&self) -> Result<u32, Illegal> {
        match self.vlmax() {
            0 => Err("vtype is reserved, or selects elements wider than 32 bits"),
            most => Ok(self.length.min(most)),
        }
    }

    /// The group from register `first` that holds VLMAX elements of `width` bits.
    pub(super) fn group(&self, first: u32, width: u32) -> Result<Group, Illegal> {
        Group::whole(first, (self.vlmax() * width / REGISTER_BITS).max(1), width)
    }

    pub(super) fn is_active(&self, word: Word, index: u32) -> bool {
        !word.is_masked() || self.registers.get(Group::MASK, index) != 0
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
