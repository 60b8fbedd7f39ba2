//! Cases for the FPU: tiles in Src and Dst, and a few random instructions in the modes that the vendor's simulator runs.

use crate::differential::Case;
use crate::differential::fields::{Field, SRC_FORMATS, ThreadField};
use crate::differential::operands::{self, Mix, pick};
use crate::differential::pipeline::{self, DATUMS, Packing, ROWS, Register};
use rand::Rng;
use rand::rngs::SmallRng;
use ttsim_isa::Arch;
use ttsim_isa::formats::DataFormat::{self, *};
use ttsim_isa::tensix::disassemble;
use ttsim_isa::tensix::fpu::*;

const INT8_MATH: Field = Field(1, 31, 1);
const KEEP_DENORMALS: Field = Field(2, 0, 1);
const DISABLE_IMPLIED_FORMATS: [ThreadField; 2] = [ThreadField(2, 0, 1), ThreadField(3, 0, 1)];
/// The two words of address modifier 1: for SrcA and SrcB, and for Dst and the fidelity phase.
const MOD_1: [ThreadField; 2] = [ThreadField(13, 0, 16), ThreadField(29, 0, 16)];

/// Pairs of a format in L1 and in Src.
const LONG_EXPONENT: &[(DataFormat, DataFormat)] =
    &[(Bf16, Bf16), (Fp32, Tf32), (Fp32, Bf16), (Bfp8, Bfp8), (Bfp4, Bfp4)];
const SHORT_EXPONENT: &[(DataFormat, DataFormat)] = &[(Fp16, Fp16)];
const INTEGER: &[(DataFormat, DataFormat)] = &[(Int8, Int8)];

pub(super) fn generate(case: &mut Case, rng: &mut SmallRng) {
    let wide =
        pick(rng, &[arithmetic as fn(&mut _, &mut _) -> _, arithmetic, arithmetic, max_pool, moves, moves])(case, rng);
    case.note(if wide { "32-bit Dst" } else { "16-bit Dst" });
    // The packer passes integers through bit for bit.
    pipeline::pack(case, Packing::plain(if wide { Int32 } else { Int16 }), ROWS);
}

fn fill(case: &mut Case, rng: &mut SmallRng, register: Register, (stored, held): (DataFormat, DataFormat)) {
    let mix = Mix::random(rng);
    case.note(format!("{register:?} {mix:?} {stored} as {held}"));
    pipeline::unpack(case, register, operands::tile(rng, stored, mix), stored, held);
}

/// Starts the math stage with random data in some rows of Dst, and others undefined.
fn begin(case: &mut Case, rng: &mut SmallRng, wide: bool, a_format: DataFormat) {
    let arch = case.arch;
    if wide {
        fill(case, rng, Register::Dst, (Fp32, Fp32));
        case.configure(&[(SRC_FORMATS[0], a_format.code())]);
    }
    pipeline::begin_math(case, wide);
    if !wide && !matches!(a_format, Tf32 | Int8) {
        for dst_row in (0..ROWS).step_by(8) {
            case.push(
                MovA2D { dst_row, src_row: row(rng, 8), move_8_rows: true, ..Default::default() }.encode_on(arch),
            );
        }
    }
    // The vendor's Wormhole clears no 32-bit faces.
    if rng.random() && (arch == Arch::Blackhole || !wide) {
        run(
            case,
            ZeroAcc { mode: 1, imm10: rng.random_range(0..2), use_dst32b: wide, ..Default::default() }.encode_on(arch),
        );
    }
}

fn run(case: &mut Case, word: u32) {
    case.note(disassemble(case.arch, word));
    case.push(word);
}

/// A row of a tile that is a multiple of `step`.
fn row(rng: &mut SmallRng, step: usize) -> usize {
    step * rng.random_range(0..ROWS / step)
}

/// Each kind of case returns whether Dst has 32 bits.
fn arithmetic(case: &mut Case, rng: &mut SmallRng) -> bool {
    let arch = case.arch;
    let family = pick(rng, &[LONG_EXPONENT, LONG_EXPONENT, LONG_EXPONENT, SHORT_EXPONENT, SHORT_EXPONENT, INTEGER]);
    let (a, b, wide) = (pick(rng, family), pick(rng, family), family == INTEGER || rng.random());
    fill(case, rng, Register::SrcA, a);
    fill(case, rng, Register::SrcB, b);
    begin(case, rng, wide, a.1);
    case.configure(&[(INT8_MATH, (family == INTEGER).into())]);
    // Each counter gets an increment and perhaps a carriage return; the fidelity phase moves too.
    let mut modifier =
        |step, carriage_return: u32| row(rng, step) as u32 | u32::from(rng.random::<bool>()) << carriage_return;
    case.configure_thread(MOD_1[0], modifier(16, 6) | modifier(8, 6) << 8);
    case.configure_thread(MOD_1[1], modifier(8, 10) & !0x30 | 1 << 13);
    for _ in 0..rng.random_range(1..5) {
        let (dst_row, [broadcast_src_b_col0, broadcast_src_b_row, add_dst]) = (row(rng, 8) / 16 * 8, rng.random());
        let sum = ElwAdd { dst_row, broadcast_src_b_col0, broadcast_src_b_row, add_dst, ..Default::default() }
            .encode_on(arch);
        let with_opcode = |opcode: u8| u32::from(opcode) << 24 | sum & 0xFF_FFFF;
        let product = match rng.random_range(0..6) {
            0 | 1 => MvMul { dst_row, addr_mod: 1, ..Default::default() }.encode_on(arch),
            2 => GaPool { dst_row: dst_row + pick(rng, &[0, 4]), addr_mod: 1, all_16_rows: true, ..Default::default() }
                .encode_on(arch),
            3 => ElwMul { dst_row, addr_mod: 1, broadcast_src_b_col0, broadcast_src_b_row, ..Default::default() }
                .encode_on(arch),
            _ => {
                // Row reductions add with denormals kept. The manual leaves open how those would meet an old Dst.
                let keep_denormals = family != SHORT_EXPONENT && !add_dst && rng.random();
                case.configure(&[(KEEP_DENORMALS, keep_denormals.into())]);
                run(case, with_opcode(pick(rng, &[ElwAdd::OPCODE, ElwSub::OPCODE])));
                case.configure(&[(KEEP_DENORMALS, 0)]);
                continue;
            }
        };
        (0..rng.random_range(1..=4)).for_each(|_| run(case, product));
        let [dst_cr, src_b_cr] = rng.random();
        run(case, IncRwc { src_b_inc: 8, dst_inc: 8, dst_cr, ..Default::default() }.encode_on(arch));
        run(
            case,
            SetRwc { src_b: src_b_cr, src_b_cr, src_b_val: 8, dst: true, fidelity: true, ..Default::default() }
                .encode_on(arch),
        );
    }
    wide
}

fn max_pool(case: &mut Case, rng: &mut SmallRng) -> bool {
    let arch = case.arch;
    let (a, wide) = (pick(rng, LONG_EXPONENT), rng.random());
    fill(case, rng, Register::SrcA, a);
    // The vendor's simulator takes no scale but one.
    pipeline::unpack(case, Register::SrcB, 0x3F80_u16.to_le_bytes().repeat(DATUMS), Bf16, Bf16);
    begin(case, rng, wide, a.1);
    case.configure_thread(MOD_1[0], 16);
    for _ in 0..rng.random_range(1..8) {
        run(
            case,
            GmPool { dst_row: row(rng, 4) % 32, addr_mod: 1, all_16_rows: true, ..Default::default() }.encode_on(arch),
        );
    }
    wide
}

fn moves(case: &mut Case, rng: &mut SmallRng) -> bool {
    let arch = case.arch;
    let formats @ (_, format) = pick(rng, &[(Bf16, Bf16), (Fp32, Tf32), (Fp16, Fp16)]);
    let wide = format == Tf32 || (format == Bf16 && rng.random());
    fill(case, rng, Register::SrcA, formats);
    fill(case, rng, Register::SrcB, formats);
    begin(case, rng, wide, format);
    let [keep_denormals, explicit_formats]: [bool; 2] = rng.random();
    case.note(format!("keep denormals {keep_denormals}, explicit formats {explicit_formats}"));
    case.configure(&[(KEEP_DENORMALS, keep_denormals.into())]);
    if arch == Arch::Blackhole {
        DISABLE_IMPLIED_FORMATS.into_iter().for_each(|field| case.configure_thread(field, explicit_formats.into()));
    }
    for _ in 0..rng.random_range(4..24) {
        // Otherwise a move of BF16 into 32-bit Dst writes 32 bits on a card, and 16 in the vendor's simulator.
        let (use_dst32b_lo, step) = (wide && format == Bf16, pick(rng, &[4, 8]));
        let (dst_row, src_row, [broadcast_col0, move_4_rows]) = (row(rng, step), row(rng, step), rng.random());
        let word = match (rng.random_range(0..16), step) {
            (0..4, 8) => MovA2D { dst_row, src_row, move_8_rows: true, use_dst32b_lo, addr_mod: 0 }.encode_on(arch),
            (0..8, _) => {
                let (broadcast_1_row_to_8, move_4_rows) = (step == 8, step == 4);
                MovB2D {
                    dst_row,
                    src_row,
                    broadcast_col0,
                    broadcast_1_row_to_8,
                    move_4_rows,
                    use_dst32b_lo,
                    addr_mod: 0,
                }
                .encode_on(arch)
            }
            (8 | 9, _) => MovD2A { dst_row, src_row, move_4_rows: true, ..Default::default() }.encode_on(arch),
            (10 | 11, _) => {
                let use_dst32b_lo = use_dst32b_lo && rng.random();
                MovD2B { dst_row, src_row, move_4_rows, use_dst32b_lo, addr_mod: 0 }.encode_on(arch)
            }
            (12, _) => {
                MovB2A { src_a_row: dst_row, src_b_row: src_row, move_4_rows: true, addr_mod: 0 }.encode_on(arch)
            }
            (13, 8) => {
                ZeroSrc { clear_src_a: true, single_bank_matrix_unit: true, ..Default::default() }.encode_on(arch)
            }
            (14, _) if !wide => ZeroAcc { imm10: rng.random_range(0..ROWS), ..Default::default() }.encode_on(arch),
            _ => TrnspSrcB {}.encode_on(arch),
        };
        run(case, word);
    }
    wide
}
