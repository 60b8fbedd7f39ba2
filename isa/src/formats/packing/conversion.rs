//! The stages of a packer's conversion, in order.

use super::datum::{Kind, MANTISSA_BITS, SHORT_MAX, from_fp16, narrow_exponent};
use super::early::{self, Early};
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
    /// Dst holds BF16, and L1 gets it with nothing done but its rounding.
    pub(super) rounds_bf16_only: bool,
}

impl Conversion {
    /// The conversion that `settings` select.
    pub fn new(settings: &Settings) -> Self {
        let mut undefined = None;
        let early = Early::select(settings, &mut undefined);
        let late = Late::select(settings, early.kind(), &mut undefined);
        let relu = Relu::select(settings, early.kind_at_relu());
        let conversion = Self { early, relu, late, undefined, rounds_bf16_only: false };
        Self { rounds_bf16_only: !settings.read_32b_data && conversion.only_rounds_bf16(), ..conversion }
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
