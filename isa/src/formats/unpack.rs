//! What an unpacker does to each datum. `Unpackers/FormatConversion.md`, `UNPACR_Regular.md`

use super::DataFormat;
use crate::matrix::{COLUMNS, dst_decode_bf16};
use borsh::{BorshDeserialize, BorshSerialize};

/// The type of an unpacked value, in its usual bit layout. Src and Dst each rearrange it in their own way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unpacked {
    /// FP32, or a 32-bit integer. Src keeps the top 19 bits.
    Fp32,
    /// BF16, or 16 opaque bits arranged so that Dst receives them unchanged.
    Bf16,
    /// FP16, or a small integer overlaid on it.
    Fp16,
}

/// The configuration that chooses among the meanings of a format's code.
#[derive(Clone, Copy, Debug, Default)]
pub struct FormatVariants {
    /// `INT8` means an unsigned byte.
    pub unsigned: bool,
    /// `FP8` has four bits of exponent.
    pub exponent_4b: bool,
    /// The unpacker runs at x4, which changes BFP4a's largest value.
    pub at_x4: bool,
    /// The largest values of FP8 and of the BFP formats with five bits of exponent become FP16's largest, as on
    /// Blackhole.
    pub saturates: bool,
}

/// One of the unpackers' format conversions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum UnpackConversion {
    /// FP32, TF32 or INT32, unchanged.
    Keep32,
    /// FP32 truncated to BF16.
    Fp32ToBf16,
    /// FP32 truncated to FP16.
    Fp32ToFp16,
    /// BF16, unchanged.
    Bf16,
    /// FP16, unchanged.
    Fp16,
    /// Opaque 16-bit data.
    Int16,
    /// FP8 with five bits of exponent, to FP16.
    Fp8E5M2,
    /// FP8 with four bits of exponent, to FP16.
    Fp8E4M3,
    /// A sign-magnitude byte.
    Int8,
    /// An unsigned byte.
    Uint8,
    /// BFP8 to BF16.
    Bfp8,
    /// BFP4 to BF16.
    Bfp4,
    /// BFP2 to BF16.
    Bfp2,
    /// BFP8a to FP16.
    Bfp8a,
    /// BFP4a to FP16.
    Bfp4a,
    /// BFP4a to FP16, at the x4 rate.
    Bfp4aAtX4,
    /// BFP2a to FP16.
    Bfp2a,
    /// FP8 with five bits of exponent, to FP16, with no special case for its largest value.
    PlainFp8,
    /// BFP8a to FP16, likewise.
    PlainBfp8a,
    /// BFP4a to FP16, likewise.
    PlainBfp4a,
    /// BFP2a to FP16, likewise.
    PlainBfp2a,
}

/// Rows in a face, which is square.
pub const FACE_ROWS: usize = COLUMNS;
/// Datums in a face.
pub const FACE_DATUMS: usize = FACE_ROWS * COLUMNS;

const SIGN: u16 = 0x8000;

impl UnpackConversion {
    /// The conversion that a pair of formats selects. Only FP32 has a choice; other inputs ignore `output`.
    #[inline]
    pub fn select(input: DataFormat, output: DataFormat, variants: FormatVariants) -> Self {
        match input {
            DataFormat::Fp32 if output == DataFormat::Bf16 => Self::Fp32ToBf16,
            DataFormat::Fp32 if output == DataFormat::Fp16 => Self::Fp32ToFp16,
            DataFormat::Fp32 | DataFormat::Tf32 | DataFormat::Int32 => Self::Keep32,
            DataFormat::Bf16 => Self::Bf16,
            DataFormat::Fp16 => Self::Fp16,
            DataFormat::Int16 => Self::Int16,
            DataFormat::Fp8 if !variants.saturates => Self::PlainFp8,
            DataFormat::Bfp8a if !variants.saturates => Self::PlainBfp8a,
            DataFormat::Bfp4a if !variants.saturates => Self::PlainBfp4a,
            DataFormat::Bfp2a if !variants.saturates => Self::PlainBfp2a,
            DataFormat::Fp8 if variants.exponent_4b => Self::Fp8E4M3,
            DataFormat::Fp8 => Self::Fp8E5M2,
            DataFormat::Int8 if variants.unsigned => Self::Uint8,
            DataFormat::Int8 => Self::Int8,
            DataFormat::Bfp8 => Self::Bfp8,
            DataFormat::Bfp4 => Self::Bfp4,
            DataFormat::Bfp2 => Self::Bfp2,
            DataFormat::Bfp8a => Self::Bfp8a,
            DataFormat::Bfp4a if variants.at_x4 => Self::Bfp4aAtX4,
            DataFormat::Bfp4a => Self::Bfp4a,
            DataFormat::Bfp2a => Self::Bfp2a,
        }
    }

    /// The size of an input datum.
    #[inline]
    pub const fn input_bits(self) -> u32 {
        match self {
            Self::Keep32 | Self::Fp32ToBf16 | Self::Fp32ToFp16 => 32,
            Self::Bf16 | Self::Fp16 | Self::Int16 => 16,
            Self::Fp8E5M2 | Self::Fp8E4M3 | Self::PlainFp8 | Self::Int8 | Self::Uint8 => 8,
            Self::Bfp8 | Self::Bfp8a | Self::PlainBfp8a => 8,
            Self::Bfp4 | Self::Bfp4a | Self::Bfp4aAtX4 | Self::PlainBfp4a => 4,
            Self::Bfp2 | Self::Bfp2a | Self::PlainBfp2a => 2,
        }
    }

    /// The type of the result.
    #[inline]
    pub const fn output(self) -> Unpacked {
        match self {
            Self::Keep32 => Unpacked::Fp32,
            Self::Fp32ToBf16 | Self::Bf16 | Self::Int16 | Self::Bfp8 | Self::Bfp4 | Self::Bfp2 => Unpacked::Bf16,
            _ => Unpacked::Fp16,
        }
    }

    /// Whether the input is a block format with five bits of exponent.
    #[inline]
    pub const fn is_short_block(self) -> bool {
        matches!(self, Self::Bfp8a | Self::Bfp4a | Self::Bfp4aAtX4 | Self::Bfp2a)
            || matches!(self, Self::PlainBfp8a | Self::PlainBfp4a | Self::PlainBfp2a)
    }

    /// Whether a datum's normalised exponent falls outside FP16's five bits, which the manual leaves undefined.
    #[inline]
    pub fn leaves_exponent_range(self, bits: u32, exponent: u8) -> bool {
        let normalised = |magnitude: u8| exponent.wrapping_sub(magnitude.leading_zeros() as u8);
        self.is_short_block() && {
            let magnitude = (bits << (9 - self.input_bits())) as u8;
            magnitude != 0 && normalised(magnitude) > 31
        }
    }

    /// Converts one datum. Only the block formats use `exponent`.
    #[inline(always)]
    pub fn datum(self, bits: u32, exponent: u8) -> u32 {
        let (low, exponent) = (bits as u16, u16::from(exponent));
        u32::from(match self {
            Self::Keep32 => return bits,
            Self::Fp32ToBf16 => fp32_to_bf16(bits),
            Self::Fp32ToFp16 => fp32_to_fp16(bits),
            Self::Bf16 | Self::Fp16 => low,
            Self::Int16 => dst_decode_bf16(low),
            Self::Fp8E5M2 => low << 8 | if low & 0x7F == 0x7F { 0xFF } else { 0 },
            Self::Fp8E4M3 => e4m3_to_fp16(low),
            Self::Int8 => (low << 8) & SIGN | overlay_integer(low & 0x7F),
            Self::Uint8 => overlay_integer(low),
            Self::Bfp8 => bfp_to_bf16(low, exponent),
            Self::Bfp4 => bfp_to_bf16(low << 4, exponent),
            Self::Bfp2 => bfp_to_bf16(low << 6, exponent),
            Self::Bfp8a => bfp_to_fp16(low, exponent, 0x7F, 0x7FFF),
            Self::Bfp4a => bfp_to_fp16(low << 4, exponent, 0x70, 0x7FFF),
            Self::Bfp4aAtX4 => bfp_to_fp16(low << 4, exponent, 0x70, 0x7F80),
            Self::Bfp2a => bfp_to_fp16(low << 6, exponent, 0x40, 0x7FFF),
            Self::PlainFp8 => low << 8,
            Self::PlainBfp8a => plain_bfp_to_fp16(low, exponent),
            Self::PlainBfp4a => plain_bfp_to_fp16(low << 4, exponent),
            Self::PlainBfp2a => plain_bfp_to_fp16(low << 6, exponent),
        })
    }

    /// Converts the whole rows in `bytes`, at most a face, to 16-bit values. Each row has its own exponent.
    ///
    /// It is always inlined, so that it vectorises with the caller's target features.
    #[inline(always)]
    pub fn rows(self, bytes: &[u8], exponents: &[u8; FACE_ROWS], face: &mut [u16; FACE_DATUMS]) {
        // Each conversion gets its own loop, in which the choice is a constant.
        macro_rules! specialise {
            ($($name:ident)+) => {
                match self { $(Self::$name => Self::$name.rows_of_one_kind(bytes, exponents, face),)+ }
            };
        }
        specialise!(Keep32 Fp32ToBf16 Fp32ToFp16 Bf16 Fp16 Int16 Fp8E5M2 Fp8E4M3 Int8 Uint8
            Bfp8 Bfp4 Bfp2 Bfp8a Bfp4a Bfp4aAtX4 Bfp2a PlainFp8 PlainBfp8a PlainBfp4a PlainBfp2a);
    }

    /// Flat loops over all of the datums vectorise more surely than a loop for each row.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "zipped iterators are not always inlined")]
    fn rows_of_one_kind(self, bytes: &[u8], exponents: &[u8; FACE_ROWS], face: &mut [u16; FACE_DATUMS]) {
        let bits = self.input_bits() as usize;
        let count = if bits < 8 { bytes.len() * (8 / bits) } else { bytes.len() / (bits / 8) }.min(FACE_DATUMS);
        let mut own_exponents = [0; FACE_DATUMS];
        for row in 0..FACE_ROWS {
            own_exponents.as_chunks_mut().0[row] = [exponents[row]; COLUMNS];
        }
        // Small datums fill a byte from its low end.
        let mut spread = [0; FACE_DATUMS];
        if bits < 8 {
            let per_byte = 8 / bits;
            for byte in 0..(count / per_byte).min(bytes.len()) {
                for part in 0..per_byte {
                    spread[byte * per_byte + part] = bytes[byte] >> (part * bits);
                }
            }
        }
        let (words, halves) = (bytes.as_chunks().0, bytes.as_chunks().0);
        for index in 0..count {
            let stored = match bits {
                32 => u32::from_le_bytes(words[index]),
                16 => u16::from_le_bytes(halves[index]).into(),
                8 => bytes[index].into(),
                _ => u32::from(spread[index]) & ((1 << bits) - 1),
            };
            face[index] = self.datum(stored, own_exponents[index]) as u16;
        }
    }
}

#[inline(always)]
fn fp32_to_bf16(bits: u32) -> u16 {
    let high = (bits >> 16) as u16;
    if high & 0x7F80 == 0 { high & SIGN } else { high }
}

/// Truncates and saturates. An exponent of exactly zero keeps its mantissa, though that changes the value.
#[inline(always)]
fn fp32_to_fp16(bits: u32) -> u16 {
    let rebiased = ((bits & 0x7FFF_FFFF) >> 13) as i32 - ((127 - 15) << 10);
    (bits >> 16) as u16 & SIGN | rebiased.clamp(0, 0x7FFF) as u16
}

#[inline(always)]
fn e4m3_to_fp16(byte: u16) -> u16 {
    let rebias = if byte & 0x78 == 0 { 0 } else { (15 - 7) << 10 };
    let padding = if byte & 0x7F == 0x7F { 0x7F } else { 0 };
    (byte << 8) & SIGN | (((byte & 0x7F) << 7) + rebias) | padding
}

/// Integers ride on FP16 with an exponent of 16, so that only zero looks like zero.
#[inline(always)]
fn overlay_integer(magnitude: u16) -> u16 {
    if magnitude == 0 { 0 } else { 16 << 10 | magnitude }
}

/// What a block datum's magnitude, as an integer, has for an exponent when its top bit is set.
const UNSHIFTED_EXPONENT: u16 = 127 + 6;

/// The seven bits of a block datum's magnitude, which fit BF16 exactly. The host's conversion does the normalising,
/// since it vectorises where a count of leading zeros does not.
#[inline(always)]
fn magnitude_as_bf16(byte: u16) -> u16 {
    (f32::from(byte & 0x7F).to_bits() >> 16) as u16
}

/// An exponent that underflows wraps, and the negative zero stands for minus infinity.
#[inline(always)]
fn bfp_to_bf16(byte: u16, exponent: u16) -> u16 {
    let scaled = magnitude_as_bf16(byte).wrapping_add(exponent.wrapping_sub(UNSHIFTED_EXPONENT) << 7) & !SIGN;
    let of_zero = if byte == 0 { 0 } else { 0x7F80 };
    (byte << 8) & SIGN | if byte & 0x7F == 0 { of_zero } else { scaled }
}

/// The negative zero, and the `largest` magnitude with the largest exponent, become `saturated`. The manual leaves
/// an exponent outside five bits undefined: here its high bits are dropped, and underflow gives zero.
#[inline(always)]
fn bfp_to_fp16(byte: u16, exponent: u16, largest: u16, saturated: u16) -> u16 {
    let scaled = (magnitude_as_bf16(byte) + ((exponent & 31) << 7)).saturating_sub(UNSHIFTED_EXPONENT << 7) << 3;
    let saturates = (byte == 0x80) | (exponent == 31) & (byte & 0x7F == largest);
    (byte << 8) & SIGN | if saturates { saturated } else { scaled }
}

/// No magnitude saturates, and the negative zero has the largest exponent and no mantissa.
#[inline(always)]
fn plain_bfp_to_fp16(byte: u16, exponent: u16) -> u16 {
    bfp_to_fp16(byte, exponent, u16::MAX, 0x7C00)
}

#[cfg(test)]
mod tests {
    use super::UnpackConversion::*;
    use half::{bf16, f16};

    #[test]
    fn a_block_datum_is_its_magnitude_scaled_by_the_shared_exponent() {
        for (to_bf16, to_fp16, bits) in [(Bfp8, Bfp8a, 8), (Bfp4, Bfp4a, 4), (Bfp2, Bfp2a, 2)] {
            let sign = 1 << (bits - 1);
            for datum in (0..2 * sign).filter(|&datum| datum != sign) {
                let magnitude = (datum % sign) as f32 / (sign / 2) as f32;
                let expected = if datum > sign { -8.0 * magnitude } else { 8.0 * magnitude };
                assert_eq!(bf16::from_bits(to_bf16.datum(datum, 127 + 3) as u16).to_f32(), expected);
                assert_eq!(f16::from_bits(to_fp16.datum(datum, 15 + 3) as u16).to_f32(), expected);
            }
        }
    }

    #[test]
    fn special_values_convert_as_the_manual_lists() {
        let cases = [
            ("negative zero is minus infinity", Bfp8, 0x80, 5, 0xFF80),
            ("the exponent wraps", Bfp8, 0x01, 2, 0x7E00),
            ("negative zero saturates", Bfp8a, 0x80, 5, 0xFFFF),
            ("the largest value saturates", Bfp2a, 0x1, 31, 0x7FFF),
            ("x4 saturates lower", Bfp4aAtX4, 0xF, 31, 0xFF80),
            ("negative zero has no mantissa", PlainBfp4a, 0x8, 5, 0xFC00),
            ("the largest value is ordinary", PlainBfp8a, 0x7F, 31, 0x7FF0),
            ("the largest value is ordinary", PlainBfp2a, 0x1, 31, 0x7C00),
            ("all ones are not padded", PlainFp8, 0xFF, 0, 0xFF00),
            ("denormals flush", Fp32ToBf16, 0x807F_FFFF, 0, 0x8000),
            ("no rounding", Fp32ToBf16, 0x3F80_FFFF, 0, 0x3F80),
            ("no rounding", Fp32ToFp16, 0xBF80_3FFF, 0, 0xBC01),
            ("infinity saturates", Fp32ToFp16, 0x7F80_0000, 0, 0x7FFF),
            ("exponent 31 is ordinary", Fp32ToFp16, 0x4780_0000, 0, 0x7C00),
            ("exponent 0 keeps its mantissa", Fp32ToFp16, 0x3840_0000, 0, 0x0200),
            ("smaller values vanish", Fp32ToFp16, 0xB7FF_FFFF, 0, 0x8000),
            ("one", Fp8E5M2, 0x3C, 0, 0x3C00),
            ("all ones are padded", Fp8E5M2, 0xFF, 0, 0xFFFF),
            ("one", Fp8E4M3, 0x38, 0, 0x3C00),
            ("denormals keep exponent 0", Fp8E4M3, 0x83, 0, 0x8180),
            ("all ones are padded", Fp8E4M3, 0x7F, 0, 0x5FFF),
            ("minus five", Int8, 0x85, 0, 0xC005),
            ("zero has no exponent", Int8, 0x80, 0, 0x8000),
            ("no sign", Uint8, 0x85, 0, 0x4085),
        ];
        for (case, conversion, bits, exponent, expected) in cases {
            assert_eq!(conversion.datum(bits, exponent), expected, "{conversion:?}: {case}");
        }
    }
}
