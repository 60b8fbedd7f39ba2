//! The packer's ReLU. `Packers/ReLU.md`

use super::datum::{Kind, from_fp16};
use super::settings::{Settings, Variant};
use crate::formats::DataFormat;
use crate::fp32::{MANTISSA, SIGN};

/// Every mode as two comparisons. Read as a signed integer, a datum with its sign set is below any other, and the
/// rest are in order of magnitude.
#[derive(Clone, Copy, Debug)]
pub(super) struct Relu {
    /// The largest datum that becomes zero.
    floor: i32,
    /// The columns in which that very datum is kept.
    keep_equal: u32,
    /// The largest datum that stays as it is.
    ceiling: i32,
    /// What a larger one becomes.
    threshold: u32,
}

impl Relu {
    pub(super) fn select(settings: &Settings, kind: Kind) -> Option<Self> {
        let threshold = match kind {
            Kind::Short(_) => from_fp16(settings.relu_threshold),
            _ => u32::from(settings.relu_threshold) << 16,
        };
        // A negative threshold acts through its exponent alone.
        let bound = if threshold & SIGN == 0 { threshold } else { threshold & !SIGN | MANTISSA } as i32;
        let plain = Self { floor: 0, keep_equal: 0, ceiling: i32::MAX, threshold };
        match settings.apply_relu & 3 {
            0 => None,
            _ if kind == Kind::Integer(8) && settings.read_unsigned => None,
            1 => Some(plain),
            2 => {
                let fp16 = settings.intermediate == DataFormat::Fp16 && !settings.round_10b_mant;
                let keeps_equal = fp16 && settings.relu_threshold & 7 != 0 && threshold & SIGN == 0;
                let keep_equal = if keeps_equal { Variant::of(settings.arch).keep_equal.into() } else { 0 };
                Some(Self { floor: bound, keep_equal, ..plain })
            }
            // Only the bits that TF32 has are compared.
            _ => Some(Self { ceiling: bound | 0x1FFF, ..plain }),
        }
    }

    /// Whether all that it does is to make negative datums zero.
    pub(super) fn is_plain(self) -> bool {
        (self.floor, self.keep_equal, self.ceiling) == (0, 0, i32::MAX)
    }

    #[inline(always)]
    pub(super) fn apply(self, datum: u32, column: usize) -> u32 {
        let floor = self.floor - (self.keep_equal >> column & 1) as i32;
        let clamped = if datum as i32 > self.ceiling { self.threshold } else { datum };
        if datum as i32 > floor { clamped } else { 0 }
    }
}
