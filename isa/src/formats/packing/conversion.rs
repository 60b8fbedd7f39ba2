//! The stages of a packer's conversion, in order.

use super::datum::{Kind, MANTISSA_BITS, SHORT_MAX, from_fp16, narrow_exponent};
use super::early::{self, Early, Step};
use super::late::Late;
use super::relu::Relu;
use super::settings::Settings;
use crate::formats::DataFormat;
use crate::fp32::{EXPONENT, SIGN};

/// Every step from a datum of Dst to its bits in L1. The methods on single datums are the specification.
#[derive(Clone, Copy, Debug)]
pub struct Conversion {
    pub(super) early: Early,
    pub(super) relu: Option<Relu>,
    pub(super) late: Late,
    pub(super) undefined: Option<&'static str>,
    pub(super) shortcut: Option<Shortcut>,
}

/// The commonest conversions, which have loops of their own on 16-bit halves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shortcut {
    /// Dst holds BF16, and L1 gets it with nothing done but its rounding.
    SameBf16,
    /// L1 gets FP32 as it is.
    SameFp32,
    /// Rounding to BF16, and perhaps a plain ReLU.
    ToBf16,
    /// Likewise to BFP8.
    ToBfp8,
}

impl Conversion {
    /// The conversion that `settings` select.
    pub fn new(settings: &Settings) -> Self {
        let mut undefined = None;
        let early = Early::select(settings, &mut undefined);
        let late = Late::select(settings, early.kind(), &mut undefined);
        let relu = Relu::select(settings, early.kind_at_relu());
        let conversion = Self { early, relu, late, undefined, shortcut: None };
        Self { shortcut: conversion.find_shortcut(settings.read_32b_data), ..conversion }
    }

    fn find_shortcut(&self, wide: bool) -> Option<Shortcut> {
        let Self { early, relu, late, .. } = self;
        let rounds_bf16 = matches!(early.step, Step::Round(_)) && early.kind() == Kind::Long(7);
        let keeps_fp32 = early.step == Step::Truncate(u32::MAX) && early.kind() == Kind::Long(MANTISSA_BITS);
        match late.format {
            _ if late.threshold != 0 || relu.is_some_and(|relu| !relu.is_plain()) => None,
            DataFormat::Bf16 if rounds_bf16 && !wide && relu.is_none() => Some(Shortcut::SameBf16),
            DataFormat::Fp32 if keeps_fp32 && relu.is_none() => Some(Shortcut::SameFp32),
            DataFormat::Bf16 if early.rounds_to(7) => Some(Shortcut::ToBf16),
            DataFormat::Bfp8 if early.rounds_to(6) => Some(Shortcut::ToBfp8),
            _ => None,
        }
    }

    /// What the manual leaves undefined about this conversion, if anything.
    pub fn undefined(&self) -> Option<&'static str> {
        self.undefined
    }

    /// The format in L1.
    #[inline]
    pub fn output(&self) -> DataFormat {
        self.late.format
    }

    /// The early conversion of a datum in Dst's layout, whose `low` half is zero if it has 16 bits. `shift` descales
    /// integers, and random bits in `noise` make rounding stochastic.
    #[inline]
    pub fn early(&self, high: u16, low: u16, shift: u32, noise: Option<u32>) -> u32 {
        self.early.apply(high, low, shift, noise)
    }

    /// What takes the place of the early conversion for a datum of L1. That of a BFP format has no exponent.
    pub fn read_l1(format: DataFormat, stored: u32) -> u32 {
        match format {
            DataFormat::Fp16 | DataFormat::Fp8 => from_fp16((stored << (16 - format.bits())) as u16),
            DataFormat::Int16 => early::read_long(stored as u16, 0),
            _ if format.is_bfp() => (stored & 0x80) << 24 | (stored & 0x7F) << 16,
            _ => stored << (32 - format.bits()),
        }
    }

    /// What an edge mask puts in place of a datum. `Packers/EdgeMasking.md`
    #[inline]
    pub fn masked(&self, minus_infinity: bool) -> u32 {
        match self.early.kind_at_relu() {
            _ if !minus_infinity => 0,
            Kind::Long(_) => SIGN | EXPONENT,
            Kind::Short(_) => SIGN | SHORT_MAX,
            Kind::Integer(_) => u32::MAX,
        }
    }

    /// ReLU of a datum from `column` of Dst, then any narrowing of its exponent that the early conversion still owes.
    #[inline]
    pub fn activate(&self, datum: u32, column: usize) -> u32 {
        let datum = self.relu.map_or(datum, |relu| relu.apply(datum, column));
        if self.early.narrows { narrow_exponent(datum) } else { datum }
    }

    /// The exponent that the histogram counts. `Packers/ExponentHistogram.md`
    #[inline]
    pub fn exponent(datum: u32) -> u8 {
        (datum >> MANTISSA_BITS) as u8
    }

    /// Exponent thresholding, and the part of the late conversion that looks at one datum only.
    #[inline]
    pub fn late(&self, datum: u32) -> u32 {
        self.late.apply(datum)
    }

    /// The bits in L1 of a result of [`Self::late`]. Only a BFP format uses `shared_exponent`, the largest
    /// [`Self::exponent`] of the block, and `noise`.
    #[inline]
    pub fn encode(&self, datum: u32, shared_exponent: u8, noise: Option<u32>) -> u32 {
        self.late.encode(datum, shared_exponent, noise)
    }
}
