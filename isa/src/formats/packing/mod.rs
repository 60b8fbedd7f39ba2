//! What a packer does to a datum between Dst and L1. `Packers/FormatConversion.md`
//!
//! Between its early and its late conversion a datum is a `u32` with the fields of FP32. A 5-bit exponent sits
//! unchanged in the low bits of the exponent field, and a narrow integer sits at the top of the word, so that masking,
//! ReLU, thresholding and the sharing of exponents need not know the format.

mod accumulate;
mod early;
mod late;
mod relu;
mod rows;
#[cfg(test)]
mod tests;

pub use accumulate::Adder;
pub use rows::{BATCH_ROWS, DstRows, Packed};

use super::DataFormat;
use crate::Arch;
use crate::fp32::{EXPONENT, MANTISSA, SIGN};
use early::Early;
use late::Late;
use relu::Relu;

const MANTISSA_BITS: u32 = 23;
/// The largest magnitude with a 5-bit exponent, which stands for infinity.
const SHORT_MAX: u32 = 0x7FFF << 13;
/// The difference between the biases of 8-bit and 5-bit exponents.
const REBIAS: u32 = (127 - 15) << MANTISSA_BITS;

/// The configuration fields that choose a [`Conversion`], by the manual's names.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// The chip, on which a few corners depend.
    pub arch: Arch,
    /// The format between the two conversions.
    pub intermediate: DataFormat,
    /// The format in L1.
    pub output: DataFormat,
    /// Dst holds 32-bit datums.
    pub read_32b_data: bool,
    /// The early conversion truncates.
    pub read_raw: bool,
    /// `Int8` means an unsigned byte.
    pub read_unsigned: bool,
    /// The early conversion goes through TF32.
    pub round_10b_mant: bool,
    /// `Fp8` in L1 has a 4-bit exponent.
    pub lf8_4b_exp: bool,
    /// The ReLU mode, in the low two bits.
    pub apply_relu: u32,
    /// BF16 or FP16, as the intermediate format's exponent is wide.
    pub relu_threshold: u16,
    /// Datums with a smaller exponent become zero.
    pub exp_threshold: u8,
}

impl Settings {
    /// The settings for datums that come from L1, which skip the early conversion and ReLU.
    pub fn without_early_stages(self) -> Self {
        let read_32b_data = self.intermediate.bits() == 32;
        Self { read_32b_data, read_raw: true, read_unsigned: false, round_10b_mant: false, apply_relu: 0, ..self }
    }
}

/// The corners in which the chips' packers differ.
struct Corners {
    /// `Round_10b_mant` has the early conversion to FP16 narrow an 8-bit exponent.
    narrows_early: bool,
    /// The bits that `Round_10b_mant` adds to BF16 reach every late conversion, and not only that to FP16.
    keeps_10_bits: bool,
    /// The columns in which ReLU may keep an FP16 datum that equals its minimum threshold.
    keep_equal: u16,
}

impl Corners {
    fn of(arch: Arch) -> Self {
        match arch {
            Arch::Blackhole => Self { narrows_early: true, keeps_10_bits: true, keep_equal: 0x00FF },
            Arch::Wormhole => Self { narrows_early: false, keeps_10_bits: false, keep_equal: 0x0F0F },
        }
    }
}

/// Every step from a datum of Dst to its bits in L1. The methods on single datums are the specification.
#[derive(Clone, Copy, Debug)]
pub struct Conversion {
    early: Early,
    relu: Option<Relu>,
    late: Late,
    undefined: Option<&'static str>,
    /// Dst holds BF16, and L1 gets it with nothing done but its rounding.
    cleans_bf16: bool,
}

impl Conversion {
    /// The conversion that `settings` select.
    pub fn new(settings: &Settings) -> Self {
        let mut undefined = None;
        let early = Early::select(settings, &mut undefined);
        let late = Late::select(settings, early.kind(), &mut undefined);
        let relu = Relu::select(settings, early.kind_at_relu());
        let conversion = Self { early, relu, late, undefined, cleans_bf16: false };
        Self { cleans_bf16: !settings.read_32b_data && conversion.only_cleans_bf16(), ..conversion }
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

/// The sort of value that the early conversion yields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    /// An 8-bit exponent and this many bits of mantissa.
    Long(u32),
    /// A 5-bit exponent and this many bits of mantissa.
    Short(u32),
    /// An integer of this many bits.
    Integer(u32),
}

/// From an 8-bit exponent to a 5-bit one. The binade below the least normal keeps its mantissa, as in the hardware.
#[inline(always)]
fn narrow_exponent(datum: u32) -> u32 {
    let magnitude = (datum & !SIGN) as i32 - REBIAS as i32;
    datum & SIGN | magnitude.clamp(0, SHORT_MAX as i32) as u32 & SHORT_MAX
}

/// FP16's bits as a datum.
#[inline(always)]
fn from_fp16(bits: u16) -> u32 {
    u32::from(bits & 0x8000) << 16 | u32::from(bits & 0x7FFF) << 13
}
