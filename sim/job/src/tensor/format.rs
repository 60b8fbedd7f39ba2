//! The formats that the host converts numbers to and from.

use super::float::Float;
use crate::error::{Error, Result, ensure};
use crate::names;
use half::{bf16, f16};
use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;
use ttsim_isa::formats::DataFormat;

/// Elements in a tile of 32x32.
pub(super) const TILE_ELEMENTS: usize = 1024;
/// Elements that share an exponent in a block format.
const BLOCK: usize = 16;
const EXPONENT_BYTES: usize = TILE_ELEMENTS / BLOCK;

/// How a tensor's elements are stored on the chip. The values are those of `enum tt_format` in the launch block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// IEEE single precision.
    Fp32 = 0,
    /// IEEE half precision.
    Fp16 = 1,
    /// The upper half of an fp32.
    Bf16 = 5,
    /// A sign and seven bits of magnitude, with an exponent for every 16 elements.
    Bfp8 = 6,
    /// A sign and three bits of magnitude, with an exponent for every 16 elements.
    Bfp4 = 7,
    /// Two's complement.
    Int32 = 8,
    /// Unsigned.
    Uint16 = 9,
    /// Unsigned.
    Uint32 = 24,
    /// Unsigned.
    Uint8 = 30,
}

use Format::*;

impl Format {
    const ALL: [Self; 9] = [Fp32, Fp16, Bf16, Bfp8, Bfp4, Int32, Uint32, Uint16, Uint8];

    /// The manifest's name, TT-NN's name, and the hardware's format.
    fn facts(self) -> (&'static str, &'static str, DataFormat) {
        match self {
            Fp32 => ("fp32", "float32", DataFormat::Fp32),
            Fp16 => ("fp16", "float16", DataFormat::Fp16),
            Bf16 => ("bf16", "bfloat16", DataFormat::Bf16),
            Bfp8 => ("bfp8", "bfloat8_b", DataFormat::Bfp8),
            Bfp4 => ("bfp4", "bfloat4_b", DataFormat::Bfp4),
            Int32 => ("int32", "int32", DataFormat::Int32),
            Uint32 => ("uint32", "uint32", DataFormat::Int32),
            Uint16 => ("uint16", "uint16", DataFormat::Int16),
            Uint8 => ("uint8", "uint8", DataFormat::Int8),
        }
    }

    pub(super) fn bits(self) -> usize {
        self.facts().2.bits() as usize
    }

    pub(super) fn shares_exponents(self) -> bool {
        self.facts().2.is_bfp()
    }

    /// The size of a tile of 32x32.
    pub fn tile_bytes(self) -> u32 {
        (TILE_ELEMENTS * self.bits() / 8 + if self.shares_exponents() { EXPONENT_BYTES } else { 0 }) as u32
    }

    /// The values of an integer format.
    pub(crate) fn integers(self) -> Option<RangeInclusive<f64>> {
        match self {
            Int32 => Some(i32::MIN.into()..=i32::MAX.into()),
            Uint32 | Uint16 | Uint8 => Some(0.0..=((1u64 << self.bits()) - 1) as f64),
            _ => None,
        }
    }

    /// Refuses a value that would not merely be rounded.
    pub(crate) fn check(self, value: f64) -> Result<()> {
        let fits = match self.integers() {
            Some(range) => range.contains(&value) && value.fract() == 0.0,
            None if self == Fp16 => !value.is_finite() || f16::from_f32(value as f32).is_finite(),
            None if self == Bf16 => !value.is_finite() || bf16::from_f32(value as f32).is_finite(),
            None if self.shares_exponents() => (value as f32).is_finite(),
            None => !value.is_finite() || (value as f32).is_finite(),
        };
        ensure!(fits, "{self} cannot hold {value:?}");
        Ok(())
    }

    /// Fills a zeroed page with values that have passed [`Self::check`], rounding to nearest even.
    pub(super) fn encode(self, values: &[f64], page: &mut [u8]) {
        if self.shares_exponents() {
            return self.encode_blocks(values, page);
        }
        for (&value, element) in values.iter().zip(page.chunks_exact_mut(self.bits() / 8)) {
            let bits = match self {
                Fp32 => f32::narrow(value).to_bits(),
                Fp16 => f16::narrow(value).to_bits().into(),
                Bf16 => bf16::narrow(value).to_bits().into(),
                _ => value as i64 as u32,
            };
            element.copy_from_slice(&bits.to_le_bytes()[..element.len()]);
        }
    }

    fn encode_blocks(self, values: &[f64], page: &mut [u8]) {
        let (exponents, data) = page.split_at_mut(EXPONENT_BYTES);
        let sign = 1u8 << (self.bits() - 1);
        for (block, values) in values.chunks(BLOCK).enumerate() {
            let exponent = values.iter().map(|&value| ((value as f32).to_bits() >> 23) as u8).max().unwrap_or(0);
            exponents[block] = exponent;
            if exponent == 0 {
                continue;
            }
            let step = self.step(exponent);
            for (index, value) in values.iter().enumerate() {
                let magnitude = ((value.abs() / step).round_ties_even() as u8).min(sign - 1);
                // A sign with no magnitude would mean minus infinity.
                let datum = if *value < 0.0 && magnitude != 0 { sign | magnitude } else { magnitude };
                let bit = (block * BLOCK + index) * self.bits();
                data[bit / 8] |= datum << (bit % 8);
            }
        }
    }

    /// What one unit of magnitude is worth in a block format. Spec: `FloatBitPatterns.md`.
    fn step(self, exponent: u8) -> f64 {
        2f64.powi(i32::from(exponent) - 127 - (self.bits() as i32 - 2))
    }

    /// The value of a page's `index`-th element.
    pub(super) fn decode(self, page: &[u8], index: usize) -> f64 {
        if self.shares_exponents() {
            let (sign, bit) = (1u8 << (self.bits() - 1), index * self.bits());
            let datum = page[EXPONENT_BYTES + bit / 8] >> (bit % 8);
            let size = f64::from(datum & (sign - 1)) * self.step(page[index / BLOCK]);
            return match datum & sign {
                0 => size,
                _ if size == 0.0 => f64::NEG_INFINITY,
                _ => -size,
            };
        }
        let width = self.bits() / 8;
        let bits = page[index * width..][..width].iter().rfold(0, |bits, &byte| bits << 8 | u32::from(byte));
        match self {
            Fp32 => f32::from_bits(bits).widen(),
            Fp16 => f16::from_bits(bits as u16).widen(),
            Bf16 => bf16::from_bits(bits as u16).widen(),
            Int32 => (bits as i32).into(),
            _ => bits.into(),
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.facts().0)
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let by_long_name = Self::ALL.into_iter().find(|format| format.facts().1.eq_ignore_ascii_case(name));
        by_long_name.map_or_else(|| names::choose("format", name, Self::ALL.map(|it| (it.facts().0, it))), Ok)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encoded(format: Format, values: &[f64]) -> Vec<u8> {
        let mut page = vec![0; format.tile_bytes() as usize];
        format.encode(values, &mut page);
        page
    }

    #[test]
    fn bf16_rounds_ties_to_even() {
        assert_eq!(encoded(Bf16, &[1.00390625, 1.01171875])[..4], [0x80, 0x3f, 0x82, 0x3f]);
    }

    #[test]
    fn a_bfp8_block_takes_its_largest_exponent_and_never_encodes_minus_zero() {
        let page = encoded(Bfp8, &[4.0, -1.0, 7.999, -0.001]);
        assert_eq!((page.len(), page[0]), (1088, 129));
        assert_eq!(page[64..68], [64, 0x80 | 16, 127, 0]);
        assert_eq!([0, 1, 2, 3].map(|index| Bfp8.decode(&page, index)), [4.0, -1.0, 7.9375, 0.0]);
    }

    #[test]
    fn bfp4_keeps_the_earlier_element_in_the_low_half_of_a_byte() {
        let page = encoded(Bfp4, &[1.0, -1.75]);
        assert_eq!((page.len(), page[0], page[64]), (576, 127, 0xf4));
        assert_eq!([0, 1].map(|index| Bfp4.decode(&page, index)), [1.0, -1.75]);
    }

    #[test]
    fn values_out_of_a_formats_reach_are_refused() {
        let cases =
            [(Int32, 2f64.powi(31)), (Int32, 0.5), (Uint8, -1.0), (Fp16, 7e4), (Bf16, 3.4e38), (Bfp8, f64::NAN)];
        for (format, value) in cases {
            assert!(format.check(value).is_err(), "{format} {value}");
        }
    }
}
