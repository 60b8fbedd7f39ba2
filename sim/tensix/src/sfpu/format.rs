//! The formats in which the Vector Unit loads and stores Dst. `SFPLOAD.md`, `SFPSTORE.md`

use super::fields;
use super::variant::Variant;
use crate::config::View;
use crate::fpu::configured_format;
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_isa::formats::DataFormat;

/// The conversion that `Mod0` selects.
#[derive(Clone, Copy, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(super) enum Format {
    Fp16,
    Bf16,
    Fp32,
    Int32,
    Int8,
    Uint16,
    Hi16,
    Int16,
    Lo16,
    /// Every lane, whatever its flags, at the stack pointer.
    Int32All,
    #[default]
    Zero,
    Int8Comp,
    Lo16Only,
    Hi16Only,
    /// Wormhole's `INT8`, `INT8_COMP` and `INT32_SM`.
    Int7,
    Int8Complement,
    Int32Complement,
}

impl Format {
    #[inline(always)]
    pub(super) fn new(mod0: u8, config: View) -> Self {
        let older = Variant::of(config.arch).has_older_formats;
        match mod0 {
            0 if !config.is(fields::SFPU_FP32_ENABLED) => Self::configured(config),
            0 | 3 if older => Self::Int32,
            5 if older => Self::Int7,
            12 if older => Self::Int32Complement,
            13 if older => Self::Int8Complement,
            1 => Self::Fp16,
            2 => Self::Bf16,
            0 | 3 => Self::Fp32,
            4 | 12 => Self::Int32,
            5 => Self::Int8,
            6 => Self::Uint16,
            7 => Self::Hi16,
            8 => Self::Int16,
            9 => Self::Lo16,
            10 => Self::Int32All,
            11 => Self::Zero,
            13 => Self::Int8Comp,
            14 => Self::Lo16Only,
            _ => Self::Hi16Only,
        }
    }

    /// Whether a load with this `Mod0` reads its destination.
    #[inline(always)]
    pub(super) fn keeps_a_half(mod0: u8) -> bool {
        mod0 >= 14
    }

    #[inline(always)]
    pub(super) fn configured(config: View) -> Self {
        use DataFormat::{Bf16, Bfp2, Bfp4, Bfp8, Fp32, Int16, Int32, Tf32};
        let code = if config.own(fields::SFPU_DEST_FMT_ENABLE) != 0 {
            config.own(fields::SFPU_DEST_FMT_BASE)
        } else {
            configured_format(config, 1)
        };
        match DataFormat::from_code(code) {
            Some(Fp32 | Tf32 | Bf16 | Bfp8 | Bfp4 | Bfp2 | Int32 | Int16) => Self::Bf16,
            _ => Self::Fp16,
        }
    }

    #[inline(always)]
    pub(super) fn loads_32_bits(self) -> bool {
        matches!(self, Self::Fp32 | Self::Int32 | Self::Int32All | Self::Int32Complement)
    }

    #[inline(always)]
    pub(super) fn stores_32_bits(self) -> bool {
        self.loads_32_bits() || matches!(self, Self::Lo16 | Self::Hi16)
    }
}
