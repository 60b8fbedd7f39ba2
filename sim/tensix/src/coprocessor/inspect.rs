//! Dst, SrcA and SrcB as numbers, for a debugger.

use super::Coprocessor;
use crate::fpu::{Formats, Style};
use std::array::from_fn;
use ttsim_isa::formats::DataFormat;
use ttsim_isa::matrix::{COLUMNS, dst_decode_bf16, dst_decode_fp16, dst_decode_fp32};

/// The thread that by convention drives the Matrix Unit, and whose configuration therefore tells the formats.
const MATH: usize = 1;

/// A bank of SrcA or SrcB.
pub struct SrcContents {
    /// Whether the unpacker has handed it to the Matrix Unit.
    pub valid: bool,
    /// Whether it is the Matrix Unit's current bank.
    pub current: bool,
    /// Its datums.
    pub rows: Vec<[f64; COLUMNS]>,
}

fn signed(negative: bool, magnitude: f64) -> f64 {
    if negative { -magnitude } else { magnitude }
}

/// A number with ten bits of mantissa. The Matrix Unit has no denormals, and no exponent is special.
fn float(negative: bool, exponent: u32, bias: i32, mantissa: u32) -> f64 {
    let magnitude = f64::from(1024 + mantissa) * 2_f64.powi(exponent as i32 - bias - 10);
    signed(negative, if exponent == 0 { 0.0 } else { magnitude })
}

impl Coprocessor {
    /// The format in which the Matrix Unit would now write Dst.
    pub fn dst_format(&self) -> DataFormat {
        let shared = &self.backend.shared;
        match Formats::of(shared.config.view(MATH), &shared.src[0]) {
            Formats { integer: true, .. } => DataFormat::Int32,
            Formats { wide: true, .. } => DataFormat::Fp32,
            Formats { style: Style::Fp16, .. } => DataFormat::Fp16,
            _ => DataFormat::Bf16,
        }
    }

    /// A row of Dst, unless it has been cleared. Formats other than the four of [`Self::dst_format`] give 16 raw bits.
    pub fn dst_row(&self, format: DataFormat, row: usize) -> Option<[f64; COLUMNS]> {
        let (dst, config) = (&self.backend.shared.dst, self.backend.shared.config.view(MATH));
        let map = dst.map(config);
        let (narrow, wide) = (dst.read16(map, row), dst.read32(map, row).map(dst_decode_fp32));
        let (_, flag) = map.locate(matches!(format, DataFormat::Fp32 | DataFormat::Int32), row);
        let datum = |column: usize| match format {
            DataFormat::Fp32 => f32::from_bits(wide[column]).into(),
            DataFormat::Int32 => signed(wide[column] >> 31 != 0, (wide[column] & u32::MAX >> 1).into()),
            DataFormat::Bf16 => f32::from_bits(u32::from(dst_decode_bf16(narrow[column])) << 16).into(),
            DataFormat::Fp16 => {
                let bits = u32::from(dst_decode_fp16(narrow[column]));
                float(bits >> 15 != 0, bits >> 10 & 31, 15, bits & 0x3FF)
            }
            _ => narrow[column].into(),
        };
        dst.is_valid(flag).then(|| from_fn(datum))
    }

    /// The two banks of SrcA (0) or SrcB (1), in the format in which the Matrix Unit would now read that file.
    pub fn src_contents(&self, file: usize) -> [SrcContents; 2] {
        let src = &self.backend.shared.src[file % 2];
        let formats = Formats::of(self.backend.shared.config.view(MATH), src);
        let number = |datum: u32| {
            let (negative, mantissa) = (datum >> 18 != 0, datum >> 8 & 0x3FF);
            match formats {
                Formats { integer: true, .. } => signed(negative, mantissa.into()),
                Formats { style: Style::Fp16, .. } => float(negative, datum & 31, 15, mantissa),
                _ => float(negative, datum & 0xFF, 127, mantissa),
            }
        };
        from_fn(|bank| {
            let (rows, valid, current) = src.inspect(bank);
            let rows = rows.iter().map(|row| from_fn(|column| number(row.get(column)))).collect();
            SrcContents { valid, current, rows }
        })
    }
}
