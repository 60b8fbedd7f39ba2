//! Cases for the SFPU: registers loaded from Dst, a few random instructions, and all registers stored again.

use crate::differential::Case;
use crate::differential::operands::{self, Mix};
use crate::differential::pipeline::{self, Packing, ROWS, Register};
use rand::Rng;
use rand::rngs::SmallRng;
use ttsim_isa::formats::DataFormat::{Fp32, Int32};
use ttsim_isa::tensix::disassemble;
use ttsim_isa::tensix::sfpu::*;

/// The mode of `SFPLOAD` and `SFPSTORE` that moves 32 bits unchanged.
const RAW_32_BITS: u8 = 4;
const REGISTERS: u8 = 8;

pub(super) fn generate(case: &mut Case, rng: &mut SmallRng) {
    let mix = Mix::random(rng);
    case.note(format!("{mix:?}"));
    pipeline::unpack(case, Register::Dst, operands::tile(rng, Fp32, mix), Fp32, Fp32);
    pipeline::begin_math(case, true);
    let body = Vec::from_iter((0..rng.random_range(1..4)).map(|_| instruction(rng)));
    body.iter().for_each(|&word| case.note(disassemble(word)));
    // Each register takes the even or the odd columns of four rows.
    for first_row in (0..ROWS as u32).step_by(2 * usize::from(REGISTERS)) {
        let places = (0..REGISTERS).map(|vd| (vd, first_row + 2 * u32::from(vd)));
        for (vd, imm10) in places.clone() {
            case.push(SfpLoad { vd, mod0: RAW_32_BITS, addr_mod: 0, imm10 }.encode());
        }
        for &word in &body {
            case.push(word);
            case.push(SfpNop {}.encode());
        }
        for (vd, imm10) in places {
            case.push(SfpStore { vd, mod0: RAW_32_BITS, addr_mod: 0, imm10 }.encode());
        }
    }
    pipeline::pack(case, Packing::plain(Int32), ROWS);
}

fn instruction(rng: &mut SmallRng) -> u32 {
    let [va, vb, vc, vd] = [(); 4].map(|()| rng.random_range(0..REGISTERS));
    match rng.random_range(0..6) {
        0 => SfpMad { va, vb, vc, vd, mod1: 0 }.encode(),
        1 => SfpMulI { imm16: rng.random::<u16>().into(), vd, mod1: 0 }.encode(),
        2 => SfpAddI { imm16: rng.random::<u16>().into(), vd, mod1: 0 }.encode(),
        3 => SfpAbs { vc, vd, mod1: rng.random_range(0..2) }.encode(),
        4 => SfpExExp { vc, vd, mod1: rng.random_range(0..2) }.encode(),
        _ => SfpXor { vc, vd }.encode(),
    }
}
