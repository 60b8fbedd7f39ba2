use super::*;
use crate::config::Config;
use rand::{Rng, SeedableRng, rngs::SmallRng};
use std::array::from_fn;
use ttsim_base::{EventLog, L1, L1Timing};
use ttsim_isa::Simd;
use ttsim_isa::formats::DataFormat;
use ttsim_isa::matrix::{SrcRow, dst_decode_bf16, dst_decode_fp32, dst_encode_fp32};
use ttsim_isa::tensix::fpu::*;

const FP32_DST: u32 = 1 << 29;

struct Bench {
    fpu: Fpu,
    shared: Box<Shared>,
    l1: L1,
    events: EventLog,
    now: Cycle,
    simd: Simd,
}

impl Bench {
    /// A unit that owns a bank of each Src, in which `datum(src, row, column)` is held in `format`.
    fn new(format: DataFormat, datum: impl Fn(usize, usize, usize) -> f32) -> Self {
        let mut shared = Box::<Shared>::default();
        for (index, src) in shared.src.iter_mut().enumerate() {
            *src.unpacker_rows() =
                from_fn(|row| SrcRow::from_fp32(&from_fn(|column| datum(index, row, column).to_bits())));
            src.set_unpacker_format(format.code() as u8);
            src.hand_to_fpu();
        }
        let (fpu, l1) = (Fpu::new(FpuTiming::BLACKHOLE), L1::new(4096, L1Timing::BLACKHOLE).unwrap());
        Self { fpu, shared, l1, events: EventLog::default(), now: Cycle::ZERO, simd: Simd::Auto }
    }

    /// Both registers hold `16 * row + column` in their first face, and its negation in the second.
    fn numbered() -> Self {
        Self::new(DataFormat::Bf16, |_, row, column| {
            (row % 16 * 16 + column) as f32 * if row < 16 { 1.0 } else { -1.0 }
        })
    }

    /// The same registers on Wormhole, configured for `format`.
    fn on_wormhole(mut self, format: DataFormat) -> Self {
        (self.fpu, self.shared.config) = (Fpu::new(FpuTiming::WORMHOLE), Config::new(Arch::Wormhole));
        self.shared.config.write(0, 1, format.code() << 17 | format.code() << 21);
        self
    }

    fn enable_fp32_dst(&mut self) {
        self.shared.config.set(fields::FP32_ENABLED, 1);
    }

    fn invalid_rows(&self) -> Vec<usize> {
        (0..1024).filter(|&row| !self.shared.dst.is_valid(row)).collect()
    }

    /// Issues an instruction as soon as the interlocks allow.
    fn try_issue(&mut self, word: u32) -> Result<(), Refusal> {
        loop {
            let Self { fpu, shared, l1, events, now, simd } = self;
            let mut context = Context { now: *now, shared, l1, events, simd: *simd, instant: false };
            match fpu.issue(Issued { word, thread: 1, ..Issued::default() }, &mut context) {
                Err(Refusal::Until(cycle)) => *now = cycle,
                outcome => return outcome,
            }
        }
    }

    /// Runs instructions, and returns the cycle in which the last one issued.
    fn run(&mut self, words: &[u32]) -> u64 {
        words.iter().for_each(|&word| self.try_issue(word).unwrap());
        self.now.0
    }

    fn bf16(&self, row: usize, column: usize) -> f32 {
        f32::from_bits(u32::from(dst_decode_bf16(self.shared.dst.read16(DstMap::default(), row)[column])) << 16)
    }
}

fn multiply(dst_row: usize) -> u32 {
    MvMul { dst_row, ..MvMul::default() }.encode()
}

fn copy_a(src_row: usize, dst_row: usize) -> u32 {
    MovA2D { src_row, dst_row, move_8_rows: true, ..MovA2D::default() }.encode()
}

fn clear_all() -> u32 {
    ZeroAcc { mode: 3, ..ZeroAcc::default() }.encode()
}

#[test]
fn mvmul_adds_src_b_times_src_a_to_dst_under_every_mapping() {
    for access in 0..4 {
        let mut bench =
            Bench::new(DataFormat::Bf16, |src, row, column| (if src == SRC_A { column } else { row }) as f32);
        bench.shared.config.write(0, 1, FP32_DST);
        bench.shared.config.write(0, 220, access);
        bench.run(&[clear_all(), multiply(24), multiply(24)]);
        let map = bench.shared.dst.map(bench.shared.config.view(1));
        for row in 0..8 {
            let expected: [u32; 16] = from_fn(|column| ((2 * 16 * row * column) as f32).to_bits());
            assert_eq!(bench.shared.dst.read32(map, 24 + row).map(dst_decode_fp32), expected, "{map:?}");
        }
    }
}

#[test]
fn a_broadcast_mvmul_writes_even_rows_but_leaves_row_two_undefined() {
    let mut bench = Bench::new(DataFormat::Bf16, |_, _, _| 1.0);
    bench.run(&[clear_all(), MvMul { broadcast_src_b_row: true, ..MvMul::default() }.encode()]);
    assert_eq!(from_fn(|row| bench.bf16(row, 0)), [16.0, 0.0, 0.0, 0.0, 16.0, 0.0, 16.0, 0.0]);
}

#[test]
fn interlocks_hold_instructions_for_the_documented_cycles() {
    let (add, other) = (ElwAdd::default().encode(), SetRwc::default().encode());
    let (to_a, to_b) = (MovD2A::default().encode(), MovD2B::default().encode());
    let cases = [
        ("the same block", vec![multiply(0), multiply(0)], 6),
        ("the same block, without AddDst", vec![add, add], 6),
        ("six blocks in turn", (0..12).map(|nth| multiply(nth % 6 * 8)).collect(), 11),
        ("moves into Dst", vec![copy_a(0, 0), copy_a(0, 0)], 1),
        ("a product after a move", vec![copy_a(0, 64), multiply(0)], 4),
        ("a sum after a move", vec![copy_a(0, 64), add], 1),
        ("moves into SrcA", vec![to_a, MovB2A::default().encode(), other], 3),
        ("moves into SrcB", vec![to_b, to_b, other], 5),
        ("a shift of SrcB", vec![ShiftXB::default().encode(), other], 2),
    ];
    for (case, words, last_issue) in cases {
        assert_eq!(Bench::numbered().run(&words), last_issue, "{case}");
    }
}

#[test]
fn a_flip_gives_the_bank_back_and_the_next_instruction_waits() {
    let mut bench = Bench::numbered();
    bench.run(&[MvMul { flip_src_b: true, ..MvMul::default() }.encode()]);
    assert_eq!(bench.fpu.drained_at(1), Cycle(5));
    assert!(matches!(bench.try_issue(multiply(8)), Err(Refusal::Waits(Stall::SrcNotValid(1)))));
    bench.run(&[copy_a(0, 0), MovDbgB2D::default().encode()]);
}

#[test]
fn src_b_is_broadcast_by_row_and_by_column() {
    for (by_row, by_column, expected) in
        [(false, false, 0.0), (true, false, 32.0), (false, true, 5.0), (true, true, 37.0)]
    {
        let mut bench = Bench::numbered();
        bench.run(&[
            ElwSub { broadcast_src_b_row: by_row, broadcast_src_b_col0: by_column, ..ElwSub::default() }.encode()
        ]);
        assert_eq!(bench.bf16(2, 5), expected);
    }
}

#[test]
fn gmpool_reads_an_undefined_row_as_the_least_value() {
    let mut bench = Bench::new(DataFormat::Bf16, |src, row, _| if src == SRC_A { -2.0 - row as f32 } else { 1.0 });
    bench.run(&[copy_a(0, 0), clear_all(), GmPool { dst_row: 4, all_16_rows: true, ..GmPool::default() }.encode()]);
    assert_eq!(from_fn(|row| bench.bf16(4 + row, 9)), [-2.0, 0.0, 0.0, 0.0]);
}

#[test]
fn a_legacy_maximum_pool_sees_zeros_in_src_a() {
    let mut bench = Bench::new(DataFormat::Bf16, |src, _, column| if src == SRC_A { column as f32 - 2.0 } else { 1.0 });
    bench.run(&[copy_a(0, 0), MPool3S2::default().encode()]);
    assert_eq!(from_fn(|column| bench.bf16(0, column)), [0.0, 0.0, 0.0, 1.0]);
}

#[test]
fn legacy_masks_and_counters_change_nothing_and_are_noted() {
    let mut bench = Bench::numbered();
    let before = borsh::to_vec(&bench.shared).unwrap();
    bench.run(&[SetAShrMV { reg_mask: 5 }.encode(), SetIBRwc { rwc_bias: 1, ..SetIBRwc::default() }.encode()]);
    assert!(borsh::to_vec(&bench.shared).unwrap() == before);
    assert_eq!(bench.events.take_notes().len(), 2);
}

#[test]
fn a_32_bit_datum_survives_a_trip_through_src_b_in_two_halves() {
    let (mut bench, map) = (Bench::new(DataFormat::Tf32, |_, _, _| 0.0), DstMap::default());
    bench.shared.config.write_own(1, 2, 1);
    bench.shared.config.write(0, 2, 1);
    bench.shared.dst.set32(map, 0, 3, dst_encode_fp32(0xC049_0F00));
    for (format, use_dst32b_lo) in [(DataFormat::Tf32, false), (DataFormat::Bf16, true)] {
        bench.shared.config.write(0, 1, FP32_DST | format.code() << 17);
        let there = MovD2B { use_dst32b_lo, ..MovD2B::default() }.encode();
        bench.run(&[there, MovB2D { use_dst32b_lo, dst_row: 9, ..MovB2D::default() }.encode()]);
    }
    assert_eq!(dst_decode_fp32(bench.shared.dst.get32(map, 9, 3)), 0xC049_0F00);
}

#[test]
fn with_fp32_enabled_a_move_of_bf16_writes_32_bit_rows() {
    let mut bench = Bench::numbered();
    bench.shared.config.write(0, 1, FP32_DST);
    bench.shared.dst.set32(DstMap::default(), 15, 3, u32::MAX);
    bench.run(&[MovB2D { src_row: 2, dst_row: 8, broadcast_1_row_to_8: true, ..MovB2D::default() }.encode()]);
    assert_eq!(dst_decode_fp32(bench.shared.dst.get32(DstMap::default(), 15, 3)), 35_f32.to_bits());
}

#[test]
fn transposes_and_shifts_move_datums_between_columns() {
    let mut bench = Bench::numbered();
    let copy_b = |src_row, dst_row| MovB2D { src_row, dst_row, ..MovB2D::default() }.encode();
    bench.run(&[
        TrnspSrcB {}.encode(),
        copy_b(18, 0),
        ShiftXB { src_row: 1, ..ShiftXB::default() }.encode(),
        copy_b(1, 1),
    ]);
    assert_eq!([bench.bf16(0, 5), bench.bf16(1, 0), bench.bf16(1, 15)], [-82.0, 17.0, 16.0]);
    for (mut bench, shifted) in [(bench, 16.0), (Bench::numbered().on_wormhole(DataFormat::Bf16), -16.0)] {
        bench.run(&[copy_a(16, 8), ShiftXA { direction: 2 }.encode(), copy_a(0, 8)]);
        assert_eq!([bench.bf16(9, 0), bench.bf16(9, 1)], [0.0, shifted]);
    }
}

#[test]
fn moves_skip_the_columns_that_the_vector_unit_blocks() {
    let mut bench = Bench::numbered();
    bench.shared.dst.unmoved_columns = 1 << 2;
    bench.run(&[copy_a(0, 0)]);
    assert_eq!(from_fn(|column| bench.bf16(1, column)), [16.0, 17.0, 0.0, 19.0]);
}

#[test]
fn zeroacc_counts_faces_from_the_half_that_the_thread_addresses() {
    let mut bench = Bench::numbered();
    bench.shared.config.write_own(1, 1, 512);
    bench.run(&[ZeroAcc { mode: 1, imm10: 2, ..ZeroAcc::default() }.encode()]);
    assert!((0..1024).filter(|&row| !bench.shared.dst.is_valid(row)).eq(544..560));
}

#[test]
fn wormholes_zeroacc_takes_absolute_faces_and_rows_of_the_configured_width() {
    let cleared = |wide, instruction: ZeroAcc| {
        let mut bench = Bench::numbered().on_wormhole(DataFormat::Bf16);
        bench.shared.config.set(fields::FP32_ENABLED, wide);
        bench.shared.config.write_own(1, 1, 512 * u16::from(instruction.mode));
        bench.run(&[instruction.encode_on(Arch::Wormhole)]);
        bench.invalid_rows()
    };
    let face = |imm10, use_dst32b| ZeroAcc { mode: 1, imm10, use_dst32b, ..ZeroAcc::default() };
    assert!(cleared(0, face(2, false)).into_iter().eq(32..48));
    assert!(cleared(0, face(1, true)).into_iter().eq((32..40).chain(48..56)));
    assert_eq!([cleared(0, face(0xFF, false)), cleared(0, face(32, true))], [[]; 2]);
    let row = |imm10| ZeroAcc { imm10, ..ZeroAcc::default() };
    assert_eq!([cleared(0, row(68)), cleared(1, row(68)), cleared(1, row(132))], [&[68][..], &[132], &[132, 260]]);
}

#[test]
fn wormhole_multiplies_sixteen_rows_of_src_a_from_any_multiple_of_eight() {
    let first_rows = || Bench::new(DataFormat::Bf16, |src, row, _| f32::from(src == SRC_B || row < 12));
    for (mut bench, expected) in [(first_rows(), 12.0), (first_rows().on_wormhole(DataFormat::Bf16), 4.0)] {
        bench.run(&[IncRwc { src_a_inc: 8, ..IncRwc::default() }.encode(), multiply(0)]);
        assert_eq!(bench.bf16(0, 0), expected);
    }
}

#[test]
fn wormhole_reads_src_in_the_configured_format_and_no_other() {
    let sum = |format| {
        let mut bench = Bench::new(DataFormat::Tf32, |_, _, _| 1.0 + 1.0 / 1024.0).on_wormhole(format);
        bench.enable_fp32_dst();
        bench.run(&[ElwAdd::default().encode()]);
        f32::from_bits(dst_decode_fp32(bench.shared.dst.get32(DstMap::default(), 0, 0)))
    };
    assert_eq!([DataFormat::Tf32, DataFormat::Bf16].map(sum), [2.0 + 2.0 / 1024.0, 2.0]);
}

#[test]
fn wormholes_moves_write_16_bit_rows_whatever_the_width_of_dst() {
    let mut bench = Bench::numbered().on_wormhole(DataFormat::Bf16);
    bench.enable_fp32_dst();
    bench.run(&[MovB2D { src_row: 4, dst_row: 8, move_4_rows: true, ..MovB2D::default() }.encode_on(Arch::Wormhole)]);
    assert_eq!([8, 11, 16].map(|row| bench.bf16(row, 1)), [65.0, 113.0, 0.0]);
}

#[test]
fn with_fp32_enabled_blackhole_moves_the_fields_of_fp16_as_if_they_were_those_of_tf32() {
    // The bits of FP16's 0x3C01 in Src, and what cards read back.
    let mut bench = Bench::new(DataFormat::Fp16, |_, _, _| f32::from_bits(0x0780_2000));
    bench.enable_fp32_dst();
    bench.run(&[copy_a(0, 0), MovB2D { dst_row: 8, ..MovB2D::default() }.encode()]);
    assert_eq!([0, 8].map(|row| dst_decode_fp32(bench.shared.dst.get32(DstMap::default(), row, 0))), [0x0780_2000; 2]);
}

#[test]
fn blackhole_aligns_the_four_rows_that_a_move_reads_but_not_those_that_it_writes_to_src() {
    for (arch, named, first) in [(Arch::Blackhole, 7, 7), (Arch::Blackhole, 62, 62), (Arch::Wormhole, 7, 4)] {
        let moves = [
            (SRC_A, MovD2A { dst_row: 11, src_row: named, move_4_rows: true, ..MovD2A::default() }.encode_on(arch)),
            (SRC_B, MovD2B { dst_row: 11, src_row: named, move_4_rows: true, ..MovD2B::default() }.encode_on(arch)),
            (SRC_A, MovB2A { src_b_row: 11, src_a_row: named, move_4_rows: true, addr_mod: 0 }.encode_on(arch)),
        ];
        for (src, word) in moves {
            let mut bench = Bench::new(DataFormat::Bf16, |src, row, _| (100 * src + row) as f32);
            if arch == Arch::Wormhole {
                bench = bench.on_wormhole(DataFormat::Bf16);
            }
            let sources = &bench.shared.src;
            let mut expected = sources[src].fpu_rows().to_vec();
            (0..4).for_each(|nth| expected[(first + nth) % 64] = sources[SRC_B].fpu_rows()[8 + nth]);
            bench.run(&[
                MovB2D { src_row: 8, dst_row: 8, move_4_rows: true, ..MovB2D::default() }.encode_on(arch),
                word,
            ]);
            assert_eq!(bench.shared.src[src].fpu_rows()[..], expected, "{arch:?} {word:#x}");
        }
    }
}

#[test]
fn blackholes_zeroacc_of_one_row_takes_a_16_bit_row_or_with_an_odd_addr_mod_its_block() {
    for (imm10, addr_mod, expected) in [(9, 0, 9..10), (0, 2, 0..1), (0, 1, 0..8), (0, 5, 0..8), (15, 1, 8..16)] {
        let mut bench = Bench::numbered();
        bench.enable_fp32_dst();
        bench.run(&[ZeroAcc { imm10, addr_mod, ..ZeroAcc::default() }.encode()]);
        assert_eq!(bench.invalid_rows(), Vec::from_iter(expected), "{imm10} {addr_mod}");
    }
}

#[test]
fn zeroacc_with_revert_is_undefined_only_on_wormhole() {
    let wormhole = Bench::numbered().on_wormhole(DataFormat::Bf16);
    for (arch, mut bench, notes) in [(Arch::Blackhole, Bench::numbered(), 0), (Arch::Wormhole, wormhole, 1)] {
        bench.run(&[ZeroAcc { mode: 3, revert: true, ..ZeroAcc::default() }.encode_on(arch)]);
        assert_eq!(bench.events.take_notes().len(), notes);
    }
}

#[test]
fn random_programs_leave_the_same_state_with_and_without_simd() {
    Arch::ALL.into_iter().for_each(compare_random_programs);
}

fn compare_random_programs(arch: Arch) {
    let opcodes: Vec<u8> = ttsim_isa::tensix::rows(arch).map(|row| row.opcode).collect();
    let [scalar, vector] = [Simd::Off, Simd::Auto].map(|simd| {
        let (mut bench, mut rng) = (Bench { simd, ..Bench::numbered() }, SmallRng::seed_from_u64(2));
        bench.shared.config = Config::new(arch);
        for _ in 0..20_000 {
            bench.shared.config.write(0, [0, 1, 2, 6, 220][rng.random_range(0..5)], rng.random::<u32>() & !(1 << 13));
            bench.shared.config.write_own(1, rng.random_range(1..56), rng.random());
            for src in bench.shared.src.iter_mut().filter(|src| !src.fpu_may_read()) {
                src.unpacker_rows().fill_with(|| SrcRow::from_bits(&from_fn(|_| rng.random())));
                src.hand_to_fpu();
            }
            let word = u32::from(opcodes[rng.random_range(0..opcodes.len())]) << 24 | rng.random::<u32>() >> 8;
            // Refusals are among the outcomes under test.
            _ = bench.try_issue(word);
        }
        (bench.fpu.busy_cycles(), borsh::to_vec(&bench.shared).unwrap())
    });
    assert!(scalar.0 > 1000 && scalar == vector);
}
