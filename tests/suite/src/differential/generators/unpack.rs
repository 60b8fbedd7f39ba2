//! Cases for the unpackers: a tile of each format, unpacked to Src, moved to Dst and packed unchanged.

use crate::differential::Case;
use crate::differential::operands::{self, Mix, pick};
use crate::differential::pipeline::{self, Packing, ROWS, Register};
use rand::rngs::SmallRng;
use ttsim_isa::formats::DataFormat::{self, *};
use ttsim_isa::tensix::fpu::{MovA2D, MovB2D};

/// The format in L1, the one that it is unpacked to, and Dst's.
const CONVERSIONS: &[[DataFormat; 3]] = &[
    [Fp32, Tf32, Fp32],
    [Fp32, Bf16, Bf16],
    [Fp32, Fp16, Fp16],
    [Bf16, Bf16, Bf16],
    [Fp16, Fp16, Fp16],
    [Fp8, Fp8, Fp16],
    [Bfp8, Bfp8, Bf16],
    [Bfp4, Bfp4, Bf16],
    [Bfp2, Bfp2, Bf16],
    [Int16, Int16, Int16],
];

pub(super) fn generate(case: &mut Case, rng: &mut SmallRng) {
    let ([from, to, held], mix) = (pick(rng, CONVERSIONS), Mix::random(rng));
    let register = pick(rng, &[Register::SrcA, Register::SrcB]);
    case.note(format!("{mix:?} {from:?} as {to:?} to {register:?}"));
    pipeline::unpack(case, register, operands::tile(rng, from, mix), from, to);
    pipeline::begin_math(case, held == Fp32);
    for row in (0..ROWS).step_by(if register == Register::SrcA { 8 } else { 4 }) {
        case.push(match register {
            Register::SrcA => MovA2D { dst_row: row, src_row: row, move_8_rows: true, ..Default::default() }.encode(),
            _ => MovB2D { dst_row: row, src_row: row, move_4_rows: true, ..Default::default() }.encode(),
        });
    }
    pipeline::pack(case, Packing::plain(held), ROWS);
}
