//! What an operation sees of one element. Values are wide enough that nothing overflows before it is stored.

use super::state::{Group, Registers};
use crate::rv32::float::{Exceptions, Precision};

/// An operand's bits and width.
#[derive(Clone, Copy)]
pub(super) struct Value {
    /// A scalar keeps all 32, which slides and gathers use.
    pub(super) bits: u32,
    pub(super) width: u32,
}

impl Value {
    /// As an unsigned integer.
    pub(super) fn u(self) -> i128 {
        (self.bits & u32::MAX >> (32 - self.width)).into()
    }

    /// As a signed integer.
    pub(super) fn s(self) -> i128 {
        ((self.bits << (32 - self.width)) as i32 >> (32 - self.width)).into()
    }

    /// As a negated float.
    pub(super) fn negated(self) -> u32 {
        self.bits ^ Precision::SINGLE.sign()
    }
}

pub(super) struct Element<'a> {
    /// From `vs2`.
    pub(super) a: Value,
    /// From `vs1`, a scalar or the immediate; in a reduction, the result so far.
    pub(super) b: Value,
    /// What the destination held.
    pub(super) d: Value,
    /// The bit of `v0`, where that is an operand.
    pub(super) carry: i128,
    pub(super) index: i128,
    /// How many active elements before this one had an `a` that is not zero.
    pub(super) seen: i128,
    /// `vl` and VLMAX.
    pub(super) length: i128,
    pub(super) most: i128,
    /// All of `vs2`.
    pub(super) source: (&'a Registers, Group),
    pub(super) rounding: u32,
    pub(super) saturated: bool,
    pub(super) raised: &'a mut Exceptions,
}

impl Element<'_> {
    /// Another element of `vs2`, or zero past its end.
    pub(super) fn at(&self, index: i128) -> i128 {
        if (0..self.most).contains(&index) { self.source.0.get(self.source.1, index as u32).into() } else { 0 }
    }

    /// The distance of a slide, or the index of a gather.
    pub(super) fn offset(&self) -> i128 {
        self.b.bits.into()
    }

    pub(super) fn shift(&self) -> u32 {
        self.b.bits % self.a.width
    }

    /// Shifts right, rounding as `vxrm` says.
    pub(super) fn rounded(&self, value: i128, shift: u32) -> i128 {
        let kept = value >> shift;
        let (lost, whole, odd) = (value - (kept << shift), 1 << shift, kept & 1);
        kept + i128::from(match self.rounding & 3 {
            0 => 2 * lost >= whole,
            1 => 2 * lost + odd > whole,
            2 => false,
            _ => odd == 0 && lost != 0,
        })
    }

    pub(super) fn unsigned(&mut self, value: i128) -> i128 {
        self.saturate(value, 0)
    }

    pub(super) fn signed(&mut self, value: i128) -> i128 {
        self.saturate(value, -1 << (self.d.width - 1))
    }

    fn saturate(&mut self, value: i128, least: i128) -> i128 {
        let result = value.clamp(least, least + (1 << self.d.width) - 1);
        self.saturated |= result != value;
        result
    }
}
