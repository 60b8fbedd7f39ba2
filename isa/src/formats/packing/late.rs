//! Exponent thresholding and the late format conversion. `Packers/ExponentThresholding.md`,
//! `Packers/FormatConversion.md`

use super::datum::{Kind, MANTISSA_BITS, REBIAS, narrow_exponent};
use super::settings::Settings;
use crate::formats::DataFormat;
use crate::fp32::{EXPONENT, SIGN, flush_denormal};
use crate::matrix::dst_encode_bf16;

/// What happens to a datum's exponent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rebias {
    None,
    Widen,
    Narrow,
}

/// How a datum is laid out in L1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Encoding {
    /// The datum's top bits.
    Top,
    Tf32,
    /// The top bits of FP16.
    Short,
    E4m3,
    Int16,
    Block,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Late {
    pub(super) format: DataFormat,
    pub(super) bits: u32,
    /// The least exponent that survives, in place.
    pub(super) threshold: u32,
    pub(super) flushes_denormals: bool,
    pub(super) rebias: Rebias,
    pub(super) encoding: Encoding,
}

impl Late {
    pub(super) fn select(settings: &Settings, from: Kind, undefined: &mut Option<&'static str>) -> Self {
        use DataFormat::*;
        let format = settings.output;
        let (to, encoding) = match format {
            Fp32 => (Kind::Long(MANTISSA_BITS), Encoding::Top),
            Tf32 => (Kind::Long(10), Encoding::Tf32),
            Bf16 => (Kind::Long(7), Encoding::Top),
            Bfp8 | Bfp4 | Bfp2 => (Kind::Long(7), Encoding::Block),
            Fp16 => (Kind::Short(10), Encoding::Short),
            Fp8 if settings.lf8_4b_exp => (Kind::Short(3), Encoding::E4m3),
            Fp8 => (Kind::Short(2), Encoding::Short),
            Bfp8a | Bfp4a | Bfp2a => (Kind::Short(7), Encoding::Block),
            Int16 => (Kind::Integer(16), Encoding::Int16),
            Int32 | Int8 => (Kind::Integer(format.bits()), Encoding::Top),
        };
        let (rebias, flushes_denormals) = match (from, to) {
            (Kind::Long(_), Kind::Short(_)) => (Rebias::Narrow, false),
            (Kind::Short(from), Kind::Long(to)) => (Rebias::Widen, to < from),
            (Kind::Long(from), Kind::Long(to)) | (Kind::Short(from), Kind::Short(to)) => (Rebias::None, to < from),
            _ => (Rebias::None, false),
        };
        let integers = matches!((from, to), (Kind::Integer(_), _) | (_, Kind::Integer(_)));
        let bitcast = settings.intermediate.bits() == 32 && format.bits() == 32;
        if integers && from != to && !bitcast {
            *undefined = Some("a packer's late conversion changes an integer's format; ttsim keeps the top bits");
        } else if from == Kind::Long(MANTISSA_BITS) && format == Tf32 {
            *undefined = Some("a packer's late conversion is from FP32 to TF32; ttsim truncates");
        }
        let threshold = if matches!(from, Kind::Integer(_)) { 0 } else { settings.exp_threshold };
        Self {
            format,
            bits: format.bits(),
            threshold: u32::from(threshold) << MANTISSA_BITS,
            flushes_denormals,
            rebias,
            encoding,
        }
    }

    #[inline]
    pub(super) fn apply(&self, datum: u32) -> u32 {
        let datum = apply_threshold(datum, self.threshold);
        let datum = if self.flushes_denormals { flush_denormal(datum) } else { datum };
        match self.rebias {
            Rebias::None => datum,
            Rebias::Widen => widen_exponent(datum),
            Rebias::Narrow => narrow_exponent(datum),
        }
    }

    #[inline]
    pub(super) fn encode(&self, datum: u32, shared_exponent: u8, noise: Option<u32>) -> u32 {
        let bits = self.bits;
        match self.encoding {
            Encoding::Top => datum >> (32 - bits),
            Encoding::Tf32 => to_tf32(datum),
            Encoding::Short => to_fp16(datum) >> (16 - bits),
            Encoding::E4m3 => to_e4m3(datum),
            Encoding::Int16 => to_int16(datum),
            Encoding::Block => {
                let shared_exponent = shared_exponent.into();
                let magnitude = match noise {
                    None => block_magnitude(datum, shared_exponent),
                    Some(noise) => stochastic_block_magnitude(datum, shared_exponent, noise),
                };
                to_block_datum(datum, magnitude, bits)
            }
        }
    }
}

#[inline(always)]
pub(super) fn apply_threshold(datum: u32, threshold: u32) -> u32 {
    if ((datum & EXPONENT) as i32) < threshold as i32 { 0 } else { datum }
}

/// From a 5-bit exponent to an 8-bit one. A denormal is not rescaled, as in the hardware.
#[inline(always)]
pub(super) fn widen_exponent(datum: u32) -> u32 {
    if datum & EXPONENT == 0 { datum } else { datum + REBIAS }
}

#[inline(always)]
pub(super) fn to_fp16(datum: u32) -> u32 {
    (datum & SIGN) >> 16 | (datum >> 13) & 0x7FFF
}

#[inline(always)]
pub(super) fn to_int16(datum: u32) -> u32 {
    dst_encode_bf16((datum >> 16) as u16).into()
}

#[inline(always)]
pub(super) fn to_tf32(datum: u32) -> u32 {
    datum & u32::MAX << 13
}

#[inline(always)]
pub(super) fn to_e4m3(datum: u32) -> u32 {
    let magnitude = ((datum & !SIGN) >> 20).saturating_sub((15 - 7) << 3);
    datum >> 31 << 7 | magnitude.min(0x7F)
}

/// The top seven bits of the mantissa below the implicit one, and how far a shared exponent moves them down.
#[inline(always)]
fn align(datum: u32, shared_exponent: u32) -> (u32, u32) {
    let exponent = (datum & EXPONENT) >> MANTISSA_BITS;
    ((datum >> 16) & 0x7F | exponent.min(1) << 7, shared_exponent.wrapping_sub(exponent).min(16))
}

/// BFP8's magnitude: to nearest with ties away from zero, and clamped where it would carry.
#[inline(always)]
pub(super) fn block_magnitude(datum: u32, shared_exponent: u32) -> u32 {
    let (significand, shift) = align(datum, shared_exponent);
    (((significand >> shift) + 1) >> 1).min(0x7F)
}

/// Stochastic rounding has no clamp, so a carry out of the magnitude leaves zero.
fn stochastic_block_magnitude(datum: u32, shared_exponent: u32, noise: u32) -> u32 {
    let (significand, shift) = align(datum, shared_exponent);
    let fixed_point = (significand << 6) >> shift;
    if fixed_point == 0 { 0 } else { ((fixed_point + (noise & 0x7F) + 1) >> 7) & 0x7F }
}

/// Truncates BFP8's magnitude to a datum of `bits` bits. Zero has no sign, since that pattern means minus infinity.
#[inline(always)]
pub(super) fn to_block_datum(datum: u32, magnitude: u32, bits: u32) -> u32 {
    let magnitude = magnitude >> (8 - bits);
    if magnitude == 0 { 0 } else { datum >> 31 << (bits - 1) | magnitude }
}
