//! Cases for the packer: a tile of 32-bit datums, unpacked straight to Dst and packed through each conversion.

use crate::differential::Case;
use crate::differential::operands::{self, Mix, pick};
use crate::differential::pipeline::{self, Packing, ROWS, Register};
use rand::rngs::SmallRng;
use ttsim_isa::formats::DataFormat::{self, *};

/// Dst's format, the intermediate one, and the one in L1.
const CONVERSIONS: &[[DataFormat; 3]] = &[
    [Fp32, Fp32, Fp32],
    [Fp32, Fp32, Fp16],
    [Fp32, Fp32, Bfp8],
    [Fp32, Fp32, Bfp4],
    [Fp32, Fp32, Bfp2],
    [Fp32, Bf16, Bf16],
    [Fp32, Bfp8, Bfp8],
    [Fp32, Bfp8, Bfp4],
    [Int32, Int32, Int32],
    [Int32, Int8, Int8],
];

pub(super) fn generate(case: &mut Case, rng: &mut SmallRng) {
    let ([held, intermediate, output], mix) = (pick(rng, CONVERSIONS), Mix::random(rng));
    case.note(format!("{mix:?} {held:?} through {intermediate:?} to {output:?}"));
    pipeline::unpack(case, Register::Dst, operands::tile(rng, held, mix), held, held);
    pipeline::pack(case, Packing { wide: true, intermediate, output }, ROWS);
}
