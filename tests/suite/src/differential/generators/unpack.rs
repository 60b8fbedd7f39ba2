//! Cases for the unpackers: runs of datums of any format and geometry, unpacked, brought to Dst and packed unchanged.

use crate::differential::Case;
use crate::differential::fields::*;
use crate::differential::operands::{self, Mix, pick};
use crate::differential::pipeline::{self, Packing, ROWS, Register};
use rand::Rng;
use rand::rngs::SmallRng;
use ttsim_isa::formats::DataFormat::{self, *};
use ttsim_isa::tensix::control::{SetAdcXx, SetAdcXy, SetAdcZw};
use ttsim_isa::tensix::fpu::{MovA2D, MovB2D};
use ttsim_isa::tensix::unpack::{Unpacr, UnpacrNop};

const SRC_UNSIGNED: [Field; 2] = [Field(1, 15, 1), Field(1, 16, 1)];
const KEEP_SRC_DENORMALS: Field = Field(2, 0, 1);
const FORCED_EXPONENT: Field = Field(50, 0, 8);
const ADD_OUTPUT_COUNTERS: Field = Field(50, 8, 1);
const OUTPUT_Y_STRIDE: Field = Field(56, 16, 16);
const OUTPUT_Z_STRIDES: [Field; 2] = [Field(57, 0, 16), Field(59, 0, 16)];
const FP8_IS_E4M3: Field = Field(71, 22, 1);
const TRANSPOSE: Field = Field(72, 8, 1);
const TILEIZE: Field = Field(72, 9, 1);
const TILEIZE_STRIDE: Field = Field(72, 16, 12);
const CONTEXT_1_UNCOMPRESSED: Field = Field(73, 1, 1);
const CONTEXT_1_TO_DST: Field = Field(73, 5, 1);
const FORCE_EXPONENT: Field = Field(73, 8, 1);
const BASES: [Field; 2] = [CONTEXT_0_BASE, Field(77, 0, 32)];
const DESTS: [Field; 2] = [CONTEXT_0_DEST, Field(84, 16, 16)];
const X_DIMS: [Field; 2] = [CONTEXT_0_X_DIM, Field(86, 16, 16)];
const OFFSETS: [Field; 2] = [Field(92, 0, 16), Field(93, 0, 16)];
const IGNORE_IMPLIED_FORMATS: [ThreadField; 2] = [ThreadField(2, 0, 1), ThreadField(3, 0, 1)];
const CONTEXT_OFFSETS: [ThreadField; 2] = [ThreadField(41, 0, 4), ThreadField(41, 8, 4)];

/// The format in L1, the one that it is unpacked to, and one in which Dst can take it from Src.
const TO_SRC: &[[DataFormat; 3]] = &[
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
    [Int8, Int8, Fp16],
];
const TO_DST: &[[DataFormat; 3]] = &[[Fp32, Fp32, Fp32], [Fp32, Tf32, Fp32], [Int32, Int32, Int32]];

/// Enough input for the furthest run.
const INPUT_BYTES: usize = 0x8000;

pub(super) fn generate(case: &mut Case, rng: &mut SmallRng) {
    let register =
        pick(rng, &[Register::SrcA, Register::SrcA, Register::SrcA, Register::SrcB, Register::SrcB, Register::Dst]);
    let ([from, to, held], mix) =
        (pick(rng, if register == Register::Dst { TO_DST } else { TO_SRC }), Mix::random(rng));
    case.note(format!("{mix:?} {from:?} as {to:?} to {register:?}"));

    // A whole tile goes first, so that positions which the runs leave alone show.
    pipeline::configure_unpack(case, register, operands::tile(rng, from, mix), from, to);
    choose_variants(case, rng, register, from);
    let whole_tile = Unpacr { flip_src: false, ..pipeline::unpack_instruction(register) };
    case.push(whole_tile.encode());
    if register != Register::Dst && rng.random_ratio(1, 4) {
        case.push(clear(rng, register).encode());
    }

    let input = Vec::from_iter(std::iter::repeat_with(|| operands::tile(rng, from, mix)).take(3).flatten());
    let input = case.operand(input.into_iter().cycle().take(INPUT_BYTES).collect());
    let runs = choose_geometry(case, rng, register, [from, to], input);
    let hands_over_by_clearing = register != Register::Dst && rng.random_ratio(1, 16);
    for run in 1..=runs {
        let [ch0_y_inc, ch0_z_inc, ch1_y_inc, ch1_z_inc] = [4, 4, 2, 2].map(|end| rng.random_range(0..end));
        let flip_src = run == runs && register != Register::Dst && !hands_over_by_clearing;
        case.push(Unpacr { ch0_y_inc, ch0_z_inc, ch1_y_inc, ch1_z_inc, flip_src, ..whole_tile }.encode());
    }
    if hands_over_by_clearing {
        case.push(UnpacrNop { set_dvalid: true, ..clear(rng, register) }.encode());
    }

    let packed = if register == Register::Dst { held } else { move_to_dst(case, rng, register, [to, held]) };
    pipeline::pack(case, Packing::plain(packed), ROWS);
}

fn clear(rng: &mut SmallRng, register: Register) -> UnpacrNop {
    let (which_unpacker, clear_value) = (register.unpacker(), (register == Register::SrcA && rng.random()).into());
    UnpacrNop { which_unpacker, mode: 1, clear_value, wait_like_unpacr: rng.random(), ..Default::default() }
}

/// Picks among the meanings of a format.
fn choose_variants(case: &mut Case, rng: &mut SmallRng, register: Register, from: DataFormat) {
    let unpacker = register.unpacker();
    match from {
        Int8 => case.configure(&[(SRC_UNSIGNED[unpacker], rng.random_range(0..2))]),
        Fp8 => case.configure(&[(FP8_IS_E4M3.of_unpacker(unpacker), rng.random_range(0..2))]),
        _ if from.is_bfp() && unpacker == 0 && rng.random_ratio(1, 4) => {
            case.configure(&[(FORCE_EXPONENT, 1), (FORCED_EXPONENT, rng.random_range(0..256))]);
        }
        _ => {}
    }
}

/// Configures both contexts, selects one, and sets the counters. Gives the number of runs that fit.
fn choose_geometry(
    case: &mut Case,
    rng: &mut SmallRng,
    register: Register,
    [from, to]: [DataFormat; 2],
    input: u32,
) -> u32 {
    let (unpacker, context) = (register.unpacker(), rng.random_range(0..2));
    let transpose = register == Register::SrcA && rng.random_ratio(1, 3);
    let tileize = unpacker == 0 && from.bits() >= 8 && rng.random_ratio(1, 3);
    // These modes, and block formats, must start on a 16-byte boundary.
    let grain = if transpose || tileize || from.is_bfp() { (128 / from.bits()).max(16) } else { pick(rng, &[1, 16]) };
    let (runs, first) = (rng.random_range(1..=3), grain * rng.random_range(0..4));
    let any_count = 2 * rng.random_range(1..=128);
    let count = pick(rng, &[16, 32, 64, 128, 256, 256, any_count]);
    case.note(format!("context {context}, transpose {transpose}, tileize {tileize}, {runs} x {count} from {first}"));

    let x_dim = |rng: &mut SmallRng| grain * rng.random_range(1..=64 / grain.min(32));
    let mut own = vec![
        (TILE_X_DIM, x_dim(rng)),
        (TILE_Y_DIM, rng.random_range(1..4)),
        (TILE_Z_DIM, rng.random_range(0..4)),
        (CONTEXT_1_UNCOMPRESSED, 1),
    ];
    own.extend(BASES.map(|base| (base, input / 16 + rng.random_range(0..16))));
    // Bursts of up to eight rows must be aligned.
    let mut some_rows = |most: u32| 8 * 16 * rng.random_range(0..=most / 8);
    let datum_bytes = to.bits().div_ceil(8);
    case.configure(&[(OUTPUT_Z_STRIDES[unpacker], some_rows(16) * datum_bytes)]);
    if unpacker == 0 {
        own.push((OUTPUT_Y_STRIDE, some_rows(16) * datum_bytes));
        own.extend(DESTS.map(|dest| (dest, 4 * 16 + some_rows(24))));
        own.extend(X_DIMS.map(|field| (field, x_dim(rng))));
        own.extend(OFFSETS.map(|offset| (offset, rng.random_range(0..16))));
        own.extend([
            (ADD_OUTPUT_COUNTERS, rng.random_ratio(3, 4).into()),
            (CONTEXT_1_TO_DST, (register == Register::Dst).into()),
            (TRANSPOSE, transpose.into()),
            (TILEIZE, tileize.into()),
            (TILEIZE_STRIDE, if tileize { rng.random_range(0..40) } else { 0 }),
        ]);
    }
    case.configure(&Vec::from_iter(own.into_iter().map(|(field, value)| (field.of_unpacker(unpacker), value))));
    case.configure_thread(CONTEXT_OFFSETS[unpacker], context);

    let (units, [y0, z0, w0]) = (1 << unpacker, [4, 4, 2].map(|end| rng.random_range(0..end)));
    case.push(SetAdcXx { x0: first, x1: first + count - 1, units }.encode());
    case.push(SetAdcXy { mask: 0b0010, y0, units, ..Default::default() }.encode());
    case.push(SetAdcZw { mask: 0b0011, z0, w0, units, ..Default::default() }.encode());
    runs
}

/// Moves a bank to Dst, as the format that came with it or as TF32, which shows all 19 bits. Gives Dst's format.
fn move_to_dst(case: &mut Case, rng: &mut SmallRng, register: Register, [to, held]: [DataFormat; 2]) -> DataFormat {
    // The vendor's simulator moves only some formats.
    let movable = to != Int8 && (register == Register::SrcA || !matches!(to, Fp8 | Bfp2));
    let as_tf32 = !movable || rng.random();
    pipeline::begin_math(case, as_tf32 || held == Fp32);
    if as_tf32 {
        case.note("moved as TF32");
        case.configure(&[(SRC_FORMATS[0], Tf32.code()), (SRC_FORMATS[1], Tf32.code()), (KEEP_SRC_DENORMALS, 1)]);
        IGNORE_IMPLIED_FORMATS.into_iter().for_each(|field| case.configure_thread(field, 1));
    }
    for row in (0..ROWS).step_by(if register == Register::SrcA { 8 } else { 4 }) {
        case.push(match register {
            Register::SrcA => MovA2D { dst_row: row, src_row: row, move_8_rows: true, ..Default::default() }.encode(),
            _ => MovB2D { dst_row: row, src_row: row, move_4_rows: true, ..Default::default() }.encode(),
        });
    }
    if as_tf32 { Fp32 } else { held }
}
