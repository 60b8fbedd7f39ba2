//! The formats and their codes.

use borsh::{BorshDeserialize, BorshSerialize};
use std::fmt;

/// A format as four bits of configuration name it. `Unpackers/FormatConversion.md`
///
/// Unsigned bytes and FP8 with a four-bit exponent have no code of their own: other fields modify `Int8` and `Fp8`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
#[borsh(use_discriminant = true)]
#[repr(u8)]
pub enum DataFormat {
    /// Sign, 8 bits of exponent, 23 of mantissa.
    #[default]
    Fp32 = 0,
    /// Sign, 5 bits of exponent, 10 of mantissa.
    Fp16 = 1,
    /// Sign and 7 bits of magnitude; 16 datums share a 5-bit exponent.
    Bfp8a = 2,
    /// Sign and 3 bits of magnitude; 16 datums share a 5-bit exponent.
    Bfp4a = 3,
    /// Sign, 8 bits of exponent, 10 of mantissa; laid out as FP32 in L1.
    Tf32 = 4,
    /// Sign, 8 bits of exponent, 7 of mantissa.
    Bf16 = 5,
    /// Sign and 7 bits of magnitude; 16 datums share an 8-bit exponent.
    Bfp8 = 6,
    /// Sign and 3 bits of magnitude; 16 datums share an 8-bit exponent.
    Bfp4 = 7,
    /// Sign and 31 bits of magnitude.
    Int32 = 8,
    /// 16 opaque bits.
    Int16 = 9,
    /// Sign, then 5 bits of exponent and 2 of mantissa, or 4 and 3.
    Fp8 = 10,
    /// Sign and 1 bit of magnitude; 16 datums share a 5-bit exponent.
    Bfp2a = 11,
    /// Sign and 7 bits of magnitude, or an unsigned byte.
    Int8 = 14,
    /// Sign and 1 bit of magnitude; 16 datums share an 8-bit exponent.
    Bfp2 = 15,
}

impl DataFormat {
    /// Every format, in order of code.
    pub const ALL: [Self; 14] = {
        use DataFormat::*;
        [Fp32, Fp16, Bfp8a, Bfp4a, Tf32, Bf16, Bfp8, Bfp4, Int32, Int16, Fp8, Bfp2a, Int8, Bfp2]
    };

    /// The format that the low four bits of `code` name; 12 and 13 name none.
    #[inline]
    pub const fn from_code(code: u32) -> Option<Self> {
        match code as usize & 15 {
            code @ ..12 => Some(Self::ALL[code]),
            12 | 13 => None,
            code => Some(Self::ALL[code - 2]),
        }
    }

    /// The four bits that name this format.
    #[inline]
    pub const fn code(self) -> u32 {
        self as u32
    }

    /// The size of a datum in L1, without any shared exponent.
    #[inline]
    pub const fn bits(self) -> u32 {
        match self {
            Self::Bfp2 | Self::Bfp2a => 2,
            Self::Bfp4 | Self::Bfp4a => 4,
            Self::Bfp8 | Self::Bfp8a | Self::Fp8 | Self::Int8 => 8,
            Self::Fp16 | Self::Bf16 | Self::Int16 => 16,
            Self::Fp32 | Self::Tf32 | Self::Int32 => 32,
        }
    }

    /// Whether groups of 16 datums share an exponent.
    #[inline]
    pub const fn is_bfp(self) -> bool {
        matches!(self, Self::Bfp8 | Self::Bfp4 | Self::Bfp2 | Self::Bfp8a | Self::Bfp4a | Self::Bfp2a)
    }

    /// Whether this is a floating-point format that Src and Dst hold as FP16.
    #[inline]
    pub const fn has_short_exponent(self) -> bool {
        matches!(self, Self::Fp16 | Self::Fp8 | Self::Bfp8a | Self::Bfp4a | Self::Bfp2a)
    }
}

/// The manual's name.
impl fmt::Display for DataFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Fp32 => "FP32",
            Self::Fp16 => "FP16",
            Self::Bfp8a => "BFP8a",
            Self::Bfp4a => "BFP4a",
            Self::Tf32 => "TF32",
            Self::Bf16 => "BF16",
            Self::Bfp8 => "BFP8",
            Self::Bfp4 => "BFP4",
            Self::Int32 => "INT32",
            Self::Int16 => "INT16",
            Self::Fp8 => "FP8",
            Self::Bfp2a => "BFP2a",
            Self::Int8 => "INT8",
            Self::Bfp2 => "BFP2",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_name_the_formats_in_the_manuals_table() {
        let names: Vec<_> =
            (0..16).map(|code| DataFormat::from_code(code).map_or("-".into(), |f| f.to_string())).collect();
        assert_eq!(names.join(" "), "FP32 FP16 BFP8a BFP4a TF32 BF16 BFP8 BFP4 INT32 INT16 FP8 BFP2a - - INT8 BFP2");
        assert!(DataFormat::ALL.iter().all(|&format| DataFormat::from_code(format.code()) == Some(format)));
    }
}
