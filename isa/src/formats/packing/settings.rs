//! What chooses a conversion: the configuration and the chip.

use crate::Arch;
use crate::formats::DataFormat;

/// The configuration fields that choose a [`super::Conversion`], by the manual's names.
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
pub(super) struct Variant {
    /// `Round_10b_mant` has the early conversion to FP16 narrow an 8-bit exponent.
    pub(super) narrows_early: bool,
    /// The bits that `Round_10b_mant` adds to BF16 reach every late conversion, and not only that to FP16.
    pub(super) keeps_10_bits: bool,
    /// The columns in which ReLU may keep an FP16 datum that equals its minimum threshold.
    pub(super) keep_equal: u16,
}

impl Variant {
    pub(super) fn of(arch: Arch) -> Self {
        match arch {
            Arch::Blackhole => Self { narrows_early: true, keeps_10_bits: true, keep_equal: 0x00FF },
            Arch::Wormhole => Self { narrows_early: false, keeps_10_bits: false, keep_equal: 0x0F0F },
        }
    }
}
