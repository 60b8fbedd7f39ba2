//! The configuration that the Matrix Unit reads, and the data formats that follow from it.

use super::variant::Variant;
use crate::config::{Field, ThreadField, View};
use crate::src::Src;
use ttsim_isa::Arch;
use ttsim_isa::formats::DataFormat;
use ttsim_isa::matrix::Truncation;

/// For SrcA, then SrcB: the format, whether it is overridden, and by what.
const SRC_FORMATS: [[Field; 3]; 2] = [
    [Field::new(1, 17, 4), Field::new(0, 4, 1), Field::new(0, 0, 4)],
    [Field::new(1, 21, 4), Field::new(0, 9, 1), Field::new(0, 5, 4)],
];
pub(super) const STOCHASTIC_ROUNDING: Field = Field::new(1, 0, 1);
pub(super) const GS_LF: Field = Field::new(1, 13, 1);
pub(super) const FP32_ENABLED: Field = Field::new(1, 29, 1);
pub(super) const INT8_MATH_ENABLED: Field = Field::new(1, 31, 1);
pub(super) const ZERO_FLAG_DISABLED_SRC: Field = Field::new(2, 0, 1);
pub(super) const ZERO_FLAG_DISABLED_DST: Field = Field::new(2, 1, 1);
pub(super) const ZEROACC_ABSOLUTE_TILE_MODE: Field = Field::new(220, 3, 1).only(Arch::Blackhole);

const DISABLE_IMPLIED_SRC_A_FORMAT: ThreadField = ThreadField::new(2, 0, 1).only(Arch::Blackhole);
/// For SrcA, then SrcB.
pub(super) const CLR_DVALID_DISABLE: [ThreadField; 2] =
    [ThreadField::new(7, 0, 1).wormhole_word(5), ThreadField::new(7, 1, 1).wormhole_word(5)];
pub(super) const FIDELITY_BASE_PHASE: ThreadField = ThreadField::new(11, 0, 2).wormhole_word(6);
const FP16A_FORCE: ThreadField = ThreadField::new(55, 0, 1).wormhole_word(56);

/// The code of the format that is configured for SrcA (0) or SrcB (1).
#[inline(always)]
pub(crate) fn configured_format(config: View, src: usize) -> u32 {
    let [format, overridden, replacement] = SRC_FORMATS[src];
    if config.is(overridden) { config.get(replacement) } else { config.get(format) }
}

/// The bits that the unit reads of SrcA (0) or SrcB (1).
#[inline(always)]
pub(super) fn truncation(config: View, src: usize) -> Truncation {
    if !Variant::of(config.arch).truncates_src {
        return Truncation::NONE;
    }
    let configured = DataFormat::from_code(configured_format(config, src)).unwrap_or(DataFormat::Bf16);
    Truncation::to(if config.own(FP16A_FORCE) != 0 { DataFormat::Fp16 } else { configured })
}

/// The layouts in which Src holds floating-point data: the manual's `SrcAStyle`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Style {
    Bf16,
    Tf32,
    Fp16,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Formats {
    pub(crate) style: Style,
    pub(crate) integer: bool,
    /// The manual's `UseDst32b`.
    pub(crate) wide: bool,
}

impl Formats {
    /// SrcA's configuration serves both register files. Unless that is disabled, the format that came with the data
    /// of `src` takes its place.
    #[inline]
    pub(crate) fn of(config: View, src: &Src) -> Self {
        if config.own(FP16A_FORCE) != 0 {
            return Self { style: Style::Fp16, integer: false, wide: false };
        }
        let code = if Variant::of(config.arch).implies_formats && config.own(DISABLE_IMPLIED_SRC_A_FORMAT) == 0 {
            src.fpu_format().into()
        } else {
            configured_format(config, 0)
        };
        let style = match DataFormat::from_code(code) {
            Some(DataFormat::Tf32) => Style::Tf32,
            Some(format) if format.has_short_exponent() || format == DataFormat::Int8 => Style::Fp16,
            _ => Style::Bf16,
        };
        let integer = config.is(INT8_MATH_ENABLED);
        Self { style, integer, wide: integer || config.is(FP32_ENABLED) }
    }
}
