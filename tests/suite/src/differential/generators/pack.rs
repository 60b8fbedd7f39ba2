//! Cases for the packer: chosen bits put straight into Dst, and packed through each conversion, with ReLU, edge masks,
//! accumulation and each pattern of reads.
//!
//! In a few corners the manual contradicts version 1.10.0 of the vendor's simulator, and the model follows the manual.
//! The cases keep out of them: [`is_disputed`] lists the values, [`random_relu`] one mode, and every tile is a whole
//! number of 128-byte groups, since that simulator lacks the zeros that end any other.

use crate::differential::Case;
use crate::differential::fields::*;
use crate::differential::operands::{self, Mix, pick};
use crate::differential::pipeline::{self, DATUMS, Packing, ROWS, Register};
use rand::Rng;
use rand::rngs::SmallRng;
use ttsim_isa::formats::DataFormat::{self, *};
use ttsim_isa::matrix::{dst_decode_fp32, dst_encode_bf16, dst_encode_fp16};
use ttsim_isa::tensix::control::SetAdcXx;
use ttsim_isa::tensix::pack::Pacr;

const RELU_MODE: Field = Field(2, 2, 4);
const RELU_THRESHOLD: Field = Field(2, 6, 16);
const Z_STRIDE: Field = Field(13, 0, 16);
const OUTPUT_Y_STRIDE: Field = Field(14, 16, 16);
const READ_UNSIGNED: Field = Field(18, 1, 1);
const ROUND_10_BITS: Field = Field(18, 3, 1);
const ROW_SETS: [Field; 2] = [Field(20, 0, 32), Field(21, 0, 32)];
const ROW_SET_SELECT: Field = Field(24, 17, 2);
const EDGE_MASK_1: Field = Field(25, 0, 16);
const ACCUMULATE: Field = Field(71, 19, 1);
const E4M3: Field = Field(71, 23, 1);
const DST_OFFSET: Field = Field(180, 0, 12);
const SWIZZLE_AND_REMAP: Field = Field(220, 0, 2);
const ADDRESS_MODIFIERS: [ThreadField; 2] = [ThreadField(37, 0, 16), ThreadField(38, 0, 16)];

/// Bits of an address modifier.
const Y_RETURN: u32 = 1 << 4;
const Y_CLEAR: u32 = 1 << 5;
const OUTPUT_Y_STEP: u32 = 1 << 6;
const Z_STEP: u32 = 1 << 12;

/// Dst's format, the intermediate one, and those that it can become in L1.
const CONVERSIONS: &[(DataFormat, DataFormat, &[DataFormat])] = &[
    (Fp32, Fp32, &[Fp32, Fp32, Fp16, Bfp8, Bfp4, Bfp2]),
    (Fp32, Fp16, &[Fp16, Fp8]),
    (Fp32, Bf16, &[Bf16]),
    (Fp32, Bfp8, &[Bfp8, Bfp4]),
    (Int32, Int32, &[Int32]),
    (Int32, Int16, &[Int16]),
    (Int32, Int8, &[Int8]),
    (Bf16, Bf16, &[Fp32, Bf16, Bf16, Bfp8, Bfp4, Bfp2]),
    (Bf16, Bfp8, &[Fp32, Bf16, Bfp8, Bfp4]),
    (Bf16, Fp16, &[Fp8]),
    (Fp16, Fp16, &[Fp32, Fp16, Fp16, Bf16, Fp8]),
    (Fp16, Bfp8a, &[Bfp8]),
    (Int16, Int16, &[Int16]),
];

#[derive(Clone, Copy, Debug)]
struct Setup {
    held: DataFormat,
    packing: Packing,
    unsigned: bool,
    /// The mode and the threshold.
    relu: (u32, u32),
    reads: Reads,
    masked: bool,
    accumulates: bool,
}

/// How the rows are fetched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Reads {
    /// Neighbouring rows, so many at a time, with Z counting faces.
    Neighbours(u32),
    /// The even rows of each four, then the odd ones.
    Interleaved,
    /// The left half of each row.
    HalfRows,
    /// The same row of so many faces at a time.
    Strided(u32),
    /// Four tiles, placed by the output's counter.
    Spread,
}

pub(super) fn generate(case: &mut Case, rng: &mut SmallRng) {
    let (setup, mix) = (random_setup(rng), Mix::random(rng));
    case.note(format!("{mix:?} {setup:x?}"));
    let Setup { held, packing, unsigned, relu, reads, masked, accumulates } = setup;
    pipeline::configure_unpack(case, Register::Dst, dst_contents(rng, &setup, mix), Int32, Int32);
    case.configure(&[(SWIZZLE_AND_REMAP, if matches!(reads, Reads::Strided(_)) { 3 } else { 0 })]);
    case.push(pipeline::unpack_instruction(Register::Dst).encode());

    let mut output = pipeline::blank_output(packing.output, ROWS);
    if accumulates {
        let sums = operands::tile(rng, packing.output, mix);
        output[..sums.len()].copy_from_slice(&sums);
    }
    pipeline::configure_pack(case, packing, ROWS, output);
    case.configure(&[
        (RELU_MODE, relu.0),
        (RELU_THRESHOLD, relu.1),
        (READ_UNSIGNED, unsigned.into()),
        (ROUND_10_BITS, (packing.intermediate == Fp16 && held != Fp16).into()),
        (ACCUMULATE, accumulates.into()),
        (E4M3, (packing.output == Fp8).into()),
        (Z_STRIDE, 256 * packing.intermediate.bits() / 8),
        (OUTPUT_Y_STRIDE, 256 * packing.output.bits() / 8),
        (DST_OFFSET, if packing.wide { 0 } else { 4 * rng.random_range(0..=16) }),
    ]);
    if masked {
        let masks = [PACK_EDGE_MASK_0, EDGE_MASK_1].map(|field| (field, pick(rng, &[0, 1, 0xFFFF, 0xFFFF])));
        let row_sets = ROW_SETS.map(|field| (field, rng.random::<u32>() & 0x5555_5555));
        let select = [(ROW_SET_SELECT, rng.random_range(0..2)), (PACK_READS_PER_PLANE, 4 * rng.random_range(1..=4))];
        case.configure(&[masks, row_sets, select].concat());
    }
    push_reads(case, reads);
}

fn random_setup(rng: &mut SmallRng) -> Setup {
    let (held, intermediate, outputs) = pick(rng, CONVERSIONS);
    let packing = Packing { wide: held.bits() == 32, intermediate, output: pick(rng, outputs) };
    let reads = match rng.random_range(0..8) {
        0 => Reads::Interleaved,
        1 if packing.output.bits() > 8 => Reads::HalfRows,
        2 if packing.wide => Reads::Strided(pick(rng, &[1, 2, 4])),
        3 if !packing.output.is_bfp() => Reads::Spread,
        _ => Reads::Neighbours(pick(rng, &[1, 2, 4, 4])),
    };
    Setup {
        held,
        packing,
        unsigned: intermediate == Int8 && rng.random(),
        relu: random_relu(rng, held, intermediate),
        reads,
        masked: reads != Reads::HalfRows && rng.random_ratio(1, 4),
        accumulates: matches!(packing.output, Fp32 | Bf16 | Fp16) && rng.random(),
    }
}

fn random_relu(rng: &mut SmallRng, held: DataFormat, intermediate: DataFormat) -> (u32, u32) {
    let modes = match (held, intermediate) {
        (_, Int8 | Int16) => 0..=0,
        // From BF16 to FP16 the manual reads a threshold as BF16, and the vendor's simulator as FP16.
        (Int32, _) | (Bf16, Fp16) => 0..=1,
        _ if rng.random() => 0..=0,
        _ => 1..=3,
    };
    // A threshold that clamps can become a disputed value itself, so it stays near 1.
    let threshold = operands::datum(rng, if held == Fp16 { Fp16 } else { Bf16 }, Mix::Ordinary) & 0x7FFF;
    (rng.random_range(modes), threshold)
}

/// Whether `Packers/FormatConversion.md` or `Packers/ReLU.md` contradicts the vendor's simulator on this datum.
fn is_disputed(setup: &Setup, datum: u32) -> bool {
    let Setup { held, packing: Packing { intermediate, output, .. }, unsigned, relu: (mode, threshold), .. } = *setup;
    let top = datum >> (held.bits() - 16);
    match (held, intermediate, output) {
        // The largest denormal rounds up to a normal before it could be flushed.
        (Bf16, Bfp8, _) => top & 0x7FFF == 0x7F,
        // The binade below E4M3's least normal keeps its mantissa.
        (Fp16, _, Fp8) if top >> 10 & 31 == 8 => true,
        (_, _, Fp8) if held != Fp16 => (119..=120).contains(&(top >> 7 & 0xFF)),
        // An unsigned byte drops the sign where the vendor's simulator clamps, and zero has no sign.
        (_, Int8, _) => datum >> 31 != 0 && (unsigned || datum << 1 == 0),
        // The left half of an FP16 row keeps a datum that equals the threshold.
        (Fp16, Fp16, _) => mode == 2 && top == threshold && threshold & 7 != 0,
        _ => false,
    }
}

/// A tile of INT32 that leaves datums of the held format in Dst: two to a word if they have 16 bits.
fn dst_contents(rng: &mut SmallRng, setup: &Setup, mix: Mix) -> Vec<u8> {
    let mut datum = || loop {
        let mut datum = operands::datum(rng, setup.held, mix);
        if setup.packing.intermediate == Int8 && rng.random() {
            datum &= 0x8000_01FF;
        } else if setup.relu.0 > 1 && rng.random_ratio(1, 8) {
            datum = (setup.relu.1 << (setup.held.bits() - 16)) + rng.random_range(0..3) - 1;
            // A clamp of FP32 compares 19 bits.
            datum += if setup.held == Fp32 { pick(rng, &[0, 0, 0x2000, 0x8000]) } else { 0 };
        }
        if !is_disputed(setup, datum) {
            break datum;
        }
    };
    let encode = if setup.held == Fp16 { dst_encode_fp16 } else { dst_encode_bf16 };
    let words = (0..DATUMS).map(|_| match setup.packing.wide {
        true => datum(),
        false => dst_decode_fp32(u32::from(encode(datum() as u16)) << 16 | u32::from(encode(datum() as u16))),
    });
    words.flat_map(u32::to_le_bytes).collect()
}

fn push_reads(case: &mut Case, reads: Reads) {
    let contiguous = |rows: u32| (1 << rows) - 1;
    // The two modifiers, how often the second is used, the interfaces of even and odd instructions, and their number.
    let (modifiers, period, interfaces, count) = match reads {
        Reads::Neighbours(rows) => ([rows, Y_CLEAR | Z_STEP], 16 / rows, [contiguous(rows) % 15; 2], 64 / rows),
        Reads::Interleaved => ([0, 4 | Y_RETURN], 2, [0b0101, 0b1010], 32),
        Reads::HalfRows => ([1, 1], 1, [1; 2], 64),
        Reads::Strided(faces) => ([1, 1], 1, [contiguous(faces) % 15; 2], 16),
        Reads::Spread => ([4, 4 | OUTPUT_Y_STEP], 4, [0; 2], 16),
    };
    ADDRESS_MODIFIERS.into_iter().zip(modifiers).for_each(|(field, value)| case.configure_thread(field, value));
    if reads == Reads::HalfRows {
        case.push(SetAdcXx { x0: 0, x1: 7, units: pipeline::PACKER_COUNTERS }.encode());
    }
    for number in 1..=count {
        let ends_period = number.is_multiple_of(period);
        let pacr = Pacr {
            last: number == count || reads == Reads::Spread && ends_period,
            addr_mod: ends_period.into(),
            read_intf_sel: interfaces[(number as usize - 1) % 2] as u8,
            dst_access_mode: matches!(reads, Reads::Strided(_)),
            ..Pacr::default()
        };
        case.push(pacr.encode());
    }
}
