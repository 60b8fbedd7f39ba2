//! Cases for the FPU: two tiles in Src, and a few random instructions that accumulate in Dst.

use crate::differential::Case;
use crate::differential::fields::ThreadField;
use crate::differential::operands::{self, Mix, pick};
use crate::differential::pipeline::{self, Packing, Register};
use rand::Rng;
use rand::rngs::SmallRng;
use ttsim_isa::formats::DataFormat::{Bf16, Fp16, Fp32, Tf32};
use ttsim_isa::tensix::disassemble;
use ttsim_isa::tensix::fpu::*;

/// What address modifier 1 adds to the fidelity phase.
const MOD_1_FIDELITY_INCREMENT: ThreadField = ThreadField(29, 13, 2);
/// The rows of Dst that are used: few, so that results accumulate.
const DST_ROWS: usize = 16;

pub(super) fn generate(case: &mut Case, rng: &mut SmallRng) {
    let ((stored, format), wide) = (pick(rng, &[(Bf16, Bf16), (Fp16, Fp16), (Fp32, Tf32)]), rng.random());
    for register in [Register::SrcA, Register::SrcB] {
        let mix = Mix::random(rng);
        case.note(format!("{register:?} {mix:?} {format:?}"));
        pipeline::unpack(case, register, operands::tile(rng, stored, mix), stored, format);
    }
    pipeline::begin_math(case, wide);
    case.configure_thread(MOD_1_FIDELITY_INCREMENT, 1);
    for _ in 0..rng.random_range(1..4) {
        let dst_row = 8 * rng.random_range(0..DST_ROWS / 8);
        let [broadcast_src_b_col0, broadcast_src_b_row, add_dst] = rng.random();
        let phases = rng.random_range(1..=4);
        let (word, phases) = match rng.random_range(0..4) {
            0 => (MvMul { dst_row, addr_mod: 1, ..Default::default() }.encode(), phases),
            1 => (ElwMul { dst_row, addr_mod: 1, broadcast_src_b_row, ..Default::default() }.encode(), phases),
            2 => (ElwAdd { dst_row, add_dst, broadcast_src_b_col0, ..Default::default() }.encode(), 1),
            _ => (ElwSub { dst_row, add_dst, broadcast_src_b_row, ..Default::default() }.encode(), 1),
        };
        case.note(format!("{} in {phases} phases", disassemble(word)));
        (0..phases).for_each(|_| case.push(word));
        case.push(SetRwc { fidelity: true, ..Default::default() }.encode());
    }
    let held = if wide {
        Fp32
    } else if format == Fp16 {
        Fp16
    } else {
        Bf16
    };
    case.note(format!("Dst {held:?}"));
    pipeline::pack(case, Packing::plain(held), DST_ROWS);
}
