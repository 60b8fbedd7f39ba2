//! The early format conversion, which reads Dst and rounds. `Packers/FormatConversion.md`

use super::datum::{Kind, MANTISSA_BITS, SHORT_MAX, from_fp16};
use super::settings::{Settings, Variant};
use crate::formats::DataFormat;
use crate::fp32::{EXPONENT, MANTISSA, SIGN};
use crate::matrix::{dst_decode_bf16, dst_decode_fp16};

/// Drops the low bits of a mantissa.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Rounding {
    /// The bits that remain.
    kept: u32,
    /// What rounds to nearest with ties away from zero.
    pub(super) half: u32,
    /// The largest magnitude of a result: infinity, so that NaNs become infinite.
    limit: u32,
}

impl Rounding {
    /// Adds `increment` to the magnitude and truncates. A result with no exponent is +0.
    #[inline(always)]
    pub(super) fn apply(self, datum: u32, increment: u32) -> u32 {
        let magnitude = (((datum & !SIGN) + increment) & self.kept).min(self.limit);
        if magnitude as i32 > MANTISSA as i32 { datum & SIGN | magnitude } else { 0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    /// Keeps these bits.
    Truncate(u32),
    Round(Rounding),
    /// The identity on BF16, but that -0 becomes minus infinity.
    RawBfp8,
    /// A sign-magnitude word to a byte.
    Byte {
        raw: bool,
        unsigned: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Early {
    pub(super) step: Step,
    kind: Kind,
    /// The exponent is narrowed to five bits after ReLU.
    pub(super) narrows: bool,
}

impl Early {
    pub(super) fn select(settings: &Settings, undefined: &mut Option<&'static str>) -> Self {
        use DataFormat::*;
        use Kind::*;
        let &Settings { read_32b_data: wide, read_raw: raw, round_10b_mant: round_10b, .. } = settings;
        let (format, variant) = (settings.intermediate, Variant::of(settings.arch));
        let sign_only = Self { step: Step::Truncate(SIGN), ..Self::truncate(Integer(8)) };
        let narrowed = |early| Self { narrows: true, ..early };
        let mut remark = |applies: bool, what| *undefined = undefined.or(applies.then_some(what));
        remark(format.bits() < 8, "a packer's input format is BFP4 or BFP2; ttsim reads it as BFP8");
        match format {
            Int32 => {
                remark(!wide, "a packer reads 16-bit Dst as INT32; ttsim fills the low halves with zeros");
                Self::truncate(Integer(32))
            }
            Int16 => Self::truncate(Integer(16)),
            Int8 if wide => {
                let step = Step::Byte { raw, unsigned: settings.read_unsigned };
                Self { step, ..Self::truncate(Integer(8)) }
            }
            Int8 => {
                remark(
                    !raw || settings.read_unsigned,
                    "a packer reads 16-bit Dst as bytes; ttsim keeps only the signs",
                );
                sign_only
            }
            Fp32 | Tf32 if !raw && (round_10b || format == Tf32) => Self::round(Long(10)),
            Fp32 | Tf32 => {
                remark(!wide, "a packer reads 16-bit Dst as FP32; ttsim fills the low halves with zeros");
                Self::truncate(Long(MANTISSA_BITS))
            }
            Bfp8 | Bfp4 | Bfp2 if raw && !wide => Self { step: Step::RawBfp8, ..Self::truncate(Long(7)) },
            Bf16 | Bfp8 | Bfp4 | Bfp2 if raw => Self::truncate(Long(7)),
            Bf16 if !round_10b => Self::round(Long(7)),
            Bf16 if variant.keeps_10_bits || settings.output == Fp16 => Self::round(Long(10)),
            Bf16 => Self::round_and_truncate(Long(10), Long(7)),
            Bfp8 | Bfp4 | Bfp2 => Self::round(Long(6)),
            Fp16 if round_10b && variant.narrows_early && wide && !raw => narrowed(Self::round(Long(10))),
            Fp16 if round_10b && variant.narrows_early => narrowed(Self::truncate(Long(10))),
            _ if wide => {
                remark(true, "a packer reads 32-bit Dst in a format with a 5-bit exponent; ttsim truncates to FP16");
                narrowed(Self::truncate(Long(10)))
            }
            Fp16 if raw => Self::truncate(Short(10)),
            Fp16 => Self::round(Short(10)),
            Bfp8a | Bfp4a | Bfp2a if raw => Self::truncate(Short(7)),
            Bfp8a | Bfp4a | Bfp2a => Self::round(Short(6)),
            Fp8 => {
                remark(!raw, "a packer's early conversion to FP8 is set to round; ttsim truncates");
                Self::truncate(Short(2))
            }
        }
    }

    fn kept_bits(kind: Kind) -> u32 {
        match kind {
            Kind::Long(mantissa) | Kind::Short(mantissa) => u32::MAX << (MANTISSA_BITS - mantissa),
            Kind::Integer(bits) => u32::MAX << (32 - bits),
        }
    }

    fn truncate(kind: Kind) -> Self {
        Self { step: Step::Truncate(Self::kept_bits(kind)), kind, narrows: false }
    }

    fn round(kind: Kind) -> Self {
        Self::round_and_truncate(kind, kind)
    }

    fn round_and_truncate(rounded: Kind, kind: Kind) -> Self {
        let (kept, half) = (Self::kept_bits(kind), Self::kept_bits(rounded).wrapping_neg() / 2);
        let limit = if matches!(kind, Kind::Short(_)) { SHORT_MAX & kept } else { EXPONENT };
        Self { step: Step::Round(Rounding { kept, half, limit }), kind, narrows: false }
    }

    /// Whether it rounds an 8-bit exponent's mantissa straight to `bits` bits.
    pub(super) fn rounds_to(&self, bits: u32) -> bool {
        self.kind() == Kind::Long(bits) && self.step == Self::round(Kind::Long(bits)).step
    }

    /// What edge masking and ReLU see.
    #[inline]
    pub(super) fn kind_at_relu(&self) -> Kind {
        self.kind
    }

    /// What the later stages see.
    pub(super) fn kind(&self) -> Kind {
        if self.narrows { Kind::Short(10) } else { self.kind }
    }

    /// Whether Dst is read as FP16.
    #[inline(always)]
    pub(super) fn reads_fp16(&self) -> bool {
        matches!(self.kind, Kind::Short(_))
    }

    #[inline]
    pub(super) fn apply(&self, high: u16, low: u16, shift: u32, noise: Option<u32>) -> u32 {
        let datum = if self.reads_fp16() { read_short(high) } else { read_long(high, low) };
        match self.step {
            Step::Truncate(kept) => datum & kept,
            // The random increment is never zero, which is the bias towards larger magnitudes that the manual reports.
            Step::Round(rounding) => {
                rounding.apply(datum, noise.map_or(rounding.half, |noise| (noise & !rounding.kept) + 1))
            }
            Step::RawBfp8 if datum == SIGN => SIGN | EXPONENT,
            Step::RawBfp8 => datum,
            Step::Byte { raw, unsigned } => to_byte(datum, raw, unsigned, shift & 31) << 24,
        }
    }
}

/// A datum of Dst in the layout of BF16 or FP32. INT16 goes this way too, and the late conversion undoes it.
#[inline(always)]
pub(super) fn read_long(high: u16, low: u16) -> u32 {
    u32::from(dst_decode_bf16(high)) << 16 | u32::from(low)
}

/// A datum of Dst in the layout of FP16.
#[inline(always)]
pub(super) fn read_short(bits: u16) -> u32 {
    from_fp16(dst_decode_fp16(bits))
}

fn to_byte(datum: u32, raw: bool, unsigned: bool, shift: u32) -> u32 {
    let sign = datum >> 31 << 7;
    let descaled = ((datum & !SIGN) + (1 << shift >> 1)) >> shift;
    match (raw, unsigned) {
        (true, true) => datum & 0xFF,
        (true, false) => sign | datum & 0x7F,
        (false, true) => descaled.min(0xFF),
        (false, false) if descaled == 0 => 0,
        (false, false) => sign | descaled.min(0x7F),
    }
}
