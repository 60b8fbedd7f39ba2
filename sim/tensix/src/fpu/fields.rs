//! The configuration that the Matrix Unit reads, and the data formats that follow from it.

use crate::config::{Field, ThreadField, View};
use crate::src::Src;
use ttsim_isa::Arch;
use ttsim_isa::formats::DataFormat;

const SRC_A_FORMAT_VALUE: Field = Field::new(0, 0, 4);
const SRC_A_FORMAT_OVERRIDE: Field = Field::new(0, 4, 1);
pub(super) const STOCHASTIC_ROUNDING: Field = Field::new(1, 0, 1);
pub(super) const GS_LF: Field = Field::new(1, 13, 1);
const SRC_A_FORMAT: Field = Field::new(1, 17, 4);
pub(super) const FP32_ENABLED: Field = Field::new(1, 29, 1);
const INT8_MATH_ENABLED: Field = Field::new(1, 31, 1);
pub(super) const ZERO_FLAG_DISABLED_SRC: Field = Field::new(2, 0, 1);
pub(super) const ZERO_FLAG_DISABLED_DST: Field = Field::new(2, 1, 1);
pub(super) const ZEROACC_ABSOLUTE_TILE_MODE: Field = Field::new(220, 3, 1).only(Arch::Blackhole);

const DISABLE_IMPLIED_SRC_A_FORMAT: ThreadField = ThreadField::new(2, 0, 1);
/// For SrcA, then SrcB.
pub(super) const CLR_DVALID_DISABLE: [ThreadField; 2] =
    [ThreadField::new(7, 0, 1).wormhole_word(5), ThreadField::new(7, 1, 1).wormhole_word(5)];
pub(super) const FIDELITY_BASE_PHASE: ThreadField = ThreadField::new(11, 0, 2).wormhole_word(6);
const FP16A_FORCE: ThreadField = ThreadField::new(55, 0, 1).wormhole_word(56);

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
        let code = if config.own(DISABLE_IMPLIED_SRC_A_FORMAT) == 0 {
            src.fpu_format().into()
        } else {
            config.get(if config.is(SRC_A_FORMAT_OVERRIDE) { SRC_A_FORMAT_VALUE } else { SRC_A_FORMAT })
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
