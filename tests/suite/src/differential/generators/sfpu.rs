//! Cases for the SFPU: registers loaded from Dst, a few random instructions, and all registers stored again.
//!
//! The modes are those that the vendor's simulator runs. Unit tests cover the rest.

use crate::differential::Case;
use crate::differential::fields::{Field, SFPU_FP32, SRC_FORMATS};
use crate::differential::operands::{self, Mix, pick};
use crate::differential::pipeline::{self, Packing, ROWS, Register};
use rand::Rng;
use rand::rngs::SmallRng;
use ttsim_isa::Arch;
use ttsim_isa::formats::DataFormat::{Bf16, Bfp8, Fp16, Fp32, Int16, Int32};
use ttsim_isa::tensix::sfpu::*;
use ttsim_isa::tensix::{disassemble, row};

const PRNG_SEED: Field = Field(186, 0, 32);
/// The mode of `SFPLOAD` and `SFPSTORE` that moves 32 bits unchanged.
const RAW_32_BITS: u8 = 4;
const REGISTERS: u8 = 8;
const ZERO: u8 = 9;
const ONE: u8 = 10;
const ENABLE_ALL_LANES: SfpEnCc = SfpEnCc { imm2: 3, vd: 0, mod1: 10 };

pub(super) fn generate(case: &mut Case, rng: &mut SmallRng) {
    let (mix, wide, format) = (Mix::random(rng), rng.random(), pick(rng, &[Fp32, Fp16, Bf16, Bfp8, Int16]));
    case.note(format!("{mix:?}, default format {}", if wide { Fp32 } else { format }));
    pipeline::unpack(case, Register::Dst, operands::tile(rng, Fp32, mix), Fp32, Fp32);
    pipeline::begin_math(case, true);
    case.configure(&[(SFPU_FP32, u32::from(wide)), (SRC_FORMATS[1], format.code()), (PRNG_SEED, rng.random())]);
    case.push(ENABLE_ALL_LANES.encode());
    for vd in 11..15 {
        let constant = operands::datum(rng, Fp32, mix);
        case.push(SfpLoadI { vd: 0, mod0: 8, imm16: constant >> 16 }.encode());
        case.push(SfpLoadI { vd: 0, mod0: 10, imm16: constant }.encode());
        case.push(SfpConfig { vd, ..Default::default() }.encode());
    }

    let mut body = block(rng, mix, 2);
    body = body.into_iter().map(case.arch.pick(for_blackhole as fn(u32) -> u32, for_wormhole)).collect();
    body.iter().for_each(|&word| case.note(disassemble(case.arch, word)));
    // Each register takes the even or the odd columns of four rows.
    for first_row in (0..ROWS as u32).step_by(2 * usize::from(REGISTERS)) {
        let places = (0..REGISTERS).map(|vd| (vd, first_row + 2 * u32::from(vd)));
        for (vd, imm10) in places.clone() {
            case.push(SfpLoad { vd, mod0: RAW_32_BITS, addr_mod: 0, imm10 }.encode());
        }
        for &word in &body {
            case.push(word);
            // An untimed simulator has none of the hazards that the hardware does not stall for.
            case.push(SfpNop {}.encode());
        }
        // Shows the flags that the body has left.
        case.push(SfpNot { vc: 7, vd: 7 }.encode());
        case.push(ENABLE_ALL_LANES.encode());
        for (vd, imm10) in places {
            case.push(SfpStore { vd, mod0: RAW_32_BITS, addr_mod: 0, imm10 }.encode());
        }
    }
    pipeline::pack(case, Packing::plain(Int32), ROWS);
}

/// Draws no random bits, since the vendor's Blackhole seeds its generators otherwise than cards do.
fn for_blackhole(word: u32) -> u32 {
    let copy = SfpMov::decode(word);
    if (word >> 24) as u8 == SfpMov::OPCODE && copy.mod1 == 8 { SfpMov { mod1: 0, ..copy }.encode() } else { word }
}

/// The nearest instruction that the vendor's Wormhole runs, and runs as the manual says.
fn for_wormhole(word: u32) -> u32 {
    let SfpMad { vc, vd, mod1, .. } = SfpMad::decode(word);
    match (word >> 24) as u8 {
        _ if row(Arch::Wormhole, word).is_none() => SfpMov { vc, vd, mod1: 1 }.encode(),
        SfpMad::OPCODE | SfpAdd::OPCODE | SfpMul::OPCODE | SfpCast::OPCODE => word & !3,
        SfpAnd::OPCODE | SfpOr::OPCODE => word & !0xF00F,
        // It flushes FP32 denormals, as only Blackhole does.
        SfpStore::OPCODE if matches!(SfpStore::decode(word).mod0, 0 | 3) => {
            SfpStore { mod0: RAW_32_BITS, ..SfpStore::decode(word) }.encode()
        }
        SfpShft::OPCODE => word & !6,
        SfpShft2::OPCODE if mod1 == 4 => word & !0xF | 3,
        _ => word,
    }
}

/// Instructions with conditions nested up to `depth` deep.
fn block(rng: &mut SmallRng, mix: Mix, depth: u32) -> Vec<u32> {
    let mut words = Vec::new();
    for _ in 0..rng.random_range(1..=3 * depth + 1) {
        match rng.random_range(0..24) {
            0 | 1 if depth > 0 => {
                words.extend([SfpPushC::default().encode(), condition(rng)]);
                words.extend(block(rng, mix, depth - 1));
                words.push(SfpCompC::default().encode());
                words.extend(block(rng, mix, depth - 1));
                words.push(SfpPopC::default().encode());
            }
            2 => words.extend(indexed_swap(rng)),
            3 => words.extend(cancellation(rng)),
            4 => words.push(condition(rng)),
            5..10 => words.push(float_arithmetic(rng, mix)),
            10..14 => words.push(movement(rng)),
            _ => words.push(bit_manipulation(rng)),
        }
    }
    words
}

/// Three sources, which are sometimes constants, and a destination.
fn registers(rng: &mut SmallRng) -> [u8; 4] {
    [6, 6, 6, 0].map(|odds| if rng.random_ratio(odds, 32) { rng.random_range(8..16) } else { rng.random_range(0..8) })
}

fn condition(rng: &mut SmallRng) -> u32 {
    let [_, _, vc, vd] = registers(rng);
    match rng.random_range(0..8) {
        0 => SfpGt { vc, vd, mod1: 1 }.encode(),
        1 => SfpLe { vc, vd, mod1: 1 }.encode(),
        2 => SfpExExp { vc, vd, mod1: pick(rng, &[2, 10]) }.encode(),
        3 => SfpLz { vc, vd, mod1: 2 }.encode(),
        4 => SfpIAdd { imm12: rng.random(), vc, vd, mod1: pick(rng, &[0, 1, 2, 8, 9, 10]) }.encode(),
        5 => SfpEnCc::default().encode(),
        _ => SfpSetCc { imm1: false, vc, vd: 0, mod1: pick(rng, &[0, 2, 4, 6]) }.encode(),
    }
}

fn float_arithmetic(rng: &mut SmallRng, mix: Mix) -> u32 {
    let ([va, vb, vc, vd], imm16) = (registers(rng), operands::datum(rng, Bf16, mix));
    match rng.random_range(0..12) {
        0 => SfpMulI { imm16, vd, mod1: 0 }.encode(),
        1 => SfpAddI { imm16, vd, mod1: 0 }.encode(),
        2 => SfpAdd { va: ONE, vb, vc, vd, mod1: rng.random_range(0..4) }.encode(),
        3 => SfpMul { va, vb, vc: ZERO, vd, mod1: rng.random_range(0..2) }.encode(),
        4 => SfpLut { vd, mod0: 4 }.encode(),
        5 => SfpLutFp32 { mod1_mirror: 0, vd, mod1: 2 }.encode(),
        6 => SfpARecip { vb: 0, vc, vd, mod1: 0 }.encode(),
        7 | 8 => SfpStochRnd { vb: vc, vc, vd, mod1: pick(rng, &[1, 2, 3, 6, 7]), ..Default::default() }.encode(),
        _ => SfpMad { va, vb, vc, vd, mod1: rng.random_range(0..4) }.encode(),
    }
}

/// Subtracts a rounded product from the unrounded one, which shows how many bits the adder is given.
fn cancellation(rng: &mut SmallRng) -> [u32; 3] {
    let [va, vb, _, vd] = registers(rng);
    let negate = SfpMov { vc: vd, vd, mod1: 1 }.encode();
    [SfpMul { va, vb, vc: ZERO, vd, mod1: 0 }.encode(), negate, SfpMad { va, vb, vc: vd, vd, mod1: 0 }.encode()]
}

fn bit_manipulation(rng: &mut SmallRng) -> u32 {
    let ([va, vb, vc, vd], flag) = (registers(rng), rng.random::<bool>());
    let (mod1, immediate) = (u8::from(flag), if flag { rng.random() } else { 0 });
    match rng.random_range(0..18) {
        0 => SfpAbs { vc, vd, mod1 }.encode(),
        1 => SfpAnd { vb: vb * mod1, vc, vd, mod1 }.encode(),
        2 => SfpOr { vb: vb * mod1, vc, vd, mod1 }.encode(),
        3 => SfpXor { vc, vd }.encode(),
        4 => SfpNot { vc, vd }.encode(),
        5 => SfpLz { vc, vd, mod1: 4 * mod1 }.encode(),
        6 => SfpExExp { vc, vd, mod1 }.encode(),
        7 => SfpExMan { vc, vd, mod1 }.encode(),
        8 => SfpSetExp { imm8: immediate, vc, vd, mod1: if flag { 1 } else { pick(rng, &[0, 2]) } }.encode(),
        9 => SfpSetMan { imm12: 0, vc, vd, mod1 }.encode(),
        10 => SfpSetSgn { imm1: immediate % 2 == 1, vc, vd, mod1 }.encode(),
        11 => SfpDivP2 { imm8: rng.random_range(0..128), vc, vd, mod1 }.encode(),
        12 => SfpIAdd { imm12: immediate, vc, vd, mod1: if flag { 5 } else { pick(rng, &[4, 6]) } }.encode(),
        13 => {
            SfpShft { imm12: immediate, vc, vd, mod1: pick(rng, if flag { &[1, 3, 5, 7] } else { &[0, 2] }) }.encode()
        }
        14 => SfpMul24 { va, vb, vc: ZERO, vd, mod1 }.encode(),
        15 => SfpCast { vc, vd, mod1: 3 * mod1 }.encode(),
        16 => SfpShft2 { imm12: vb.into(), vc, vd, mod1: 5 }.encode(),
        _ if flag => SfpGt { vc, vd, mod1: 8 }.encode(),
        _ => SfpLe { vc, vd, mod1: 8 }.encode(),
    }
}

fn movement(rng: &mut SmallRng) -> u32 {
    let ([_, _, vc, vd], imm10) = (registers(rng), rng.random_range(0..ROWS as u32) & !1);
    match rng.random_range(0..11) {
        0 => SfpMov { vc, vd, mod1: rng.random_range(0..3) }.encode(),
        1 => SfpMov { vc: 9, vd, mod1: 8 }.encode(),
        2 => SfpLoadI { vd, mod0: pick(rng, &[0, 1, 2, 4, 8, 10]), imm16: rng.random() }.encode(),
        3 => SfpTransp::default().encode(),
        4 => SfpShft2 { imm12: 0, vc, vd, mod1: pick(rng, &[3, 4]) }.encode(),
        5 | 6 => SfpSwap { vc, vd, mod1: pick(rng, &[0, 1, 2, 3, 9]) }.encode(),
        7 | 8 => SfpLoad { vd, mod0: pick(rng, &[0, 0, 2, 3, 6, 12, 14, 15]), addr_mod: 0, imm10 }.encode(),
        _ => SfpStore { vd: vc % 12, mod0: pick(rng, &[0, 0, 2, 3, 6, 7, 9, 12, 14, 15]), addr_mod: 0, imm10 }.encode(),
    }
}

/// A swap under a lane configuration. The vendor's simulator sets that only with every lane enabled.
fn indexed_swap(rng: &mut SmallRng) -> [u32; 5] {
    let (vc, vd) = (rng.random_range(0..4), rng.random_range(0..4));
    let lane_config = |imm16| SfpConfig { imm16, vd: 15, mod1: 1 }.encode();
    [
        ENABLE_ALL_LANES.encode(),
        // It also orders the indices of equal negative values the other way from `SFPSWAP.md`.
        SfpSetSgn { imm1: false, vc, vd: vc, mod1: 1 }.encode(),
        lane_config(pick(rng, &[0x004, 0x100, 0x104])),
        SfpSwap { vc, vd, mod1: pick(rng, &[0, 1, 2, 3, 9]) }.encode(),
        lane_config(0),
    ]
}
