mod wormhole;

use super::{lreg::ZERO, *};
use crate::dst::DstMap;
use rand::{Rng, SeedableRng, rngs::SmallRng};
use std::array::from_fn;
use ttsim_base::{EventLog, L1, L1Timing, Site};
use ttsim_isa::matrix::{dst_decode_fp32, dst_encode_fp32};
use ttsim_isa::tensix::{self, sfpu::*};
use ttsim_isa::vector::{ONE, SIGN};
use ttsim_isa::{Arch, Simd};

const UNITY: u8 = 10;
/// Lane `i` of this register holds `2 * i`.
const RAMP: u8 = 15;
const INT32: u8 = 4;
const NOP: u32 = (SfpNop::OPCODE as u32) << 24;

struct Bench {
    sfpu: Sfpu,
    shared: Box<Shared>,
    l1: L1,
    events: EventLog,
    now: Cycle,
    simd: Simd,
}

impl Bench {
    fn new() -> Self {
        Self::on(Arch::Blackhole)
    }

    fn on(arch: Arch) -> Self {
        let (sfpu, l1) = (
            Sfpu::new(arch.pick(SfpuTiming::BLACKHOLE, SfpuTiming::WORMHOLE)),
            L1::new(4096, L1Timing::BLACKHOLE).unwrap(),
        );
        Self {
            sfpu,
            shared: Box::new(Shared::new(arch)),
            l1,
            events: EventLog::default(),
            now: Cycle::ZERO,
            simd: Simd::Auto,
        }
    }

    /// Passes a cycle, and returns whether the unit took `word` in it.
    fn cycle(&mut self, word: Option<u32>) -> bool {
        let Self { sfpu, shared, l1, events, now, simd } = self;
        let context = &mut Context { now: *now, shared, l1, events, simd: *simd, instant: false };
        *now += 1;
        sfpu.advance(context).unwrap();
        word.is_some_and(|word| sfpu.issue(Issued { word, thread: 1, site: Site::default() }, context).is_ok())
    }

    /// Issues each word as early as the unit allows, and returns the cycles taken.
    fn run(&mut self, words: &[u32]) -> u64 {
        let start = self.now;
        for &word in words {
            while !self.cycle(Some(word)) {}
        }
        self.now - start
    }

    fn idle(&mut self, cycles: usize) {
        (0..cycles).for_each(|_| _ = self.cycle(None));
    }

    fn lreg(&self, register: usize) -> Vector {
        self.sfpu.lregs()[register]
    }

    fn floats(&self, register: usize) -> [f32; 32] {
        self.lreg(register).map(f32::from_bits)
    }

    /// Writes all 32 bits of a configuration word.
    fn configure(&mut self, vd: u8, value: u32) {
        let halves =
            [(8, value >> 16), (10, value & 0xFFFF)].map(|(mod0, imm16)| SfpLoadI { vd: 0, mod0, imm16 }.encode());
        self.run(&[halves[0], halves[1], SfpConfig { vd, ..SfpConfig::default() }.encode(), NOP]);
    }

    fn set_dst(&mut self, row: usize, value: u32) {
        self.shared.dst.write32(DstMap::default(), row, &[dst_encode_fp32(value); 16]);
    }

    fn dst(&self, row: usize, column: usize) -> u32 {
        dst_decode_fp32(self.shared.dst.read32(DstMap::default(), row)[column])
    }

    fn noted_pages(&mut self) -> Vec<String> {
        let page = |kind| match kind {
            ttsim_base::NoteKind::Undefined { page } => page.into_owned(),
            other => other.warning().unwrap().to_owned(),
        };
        self.events.take_notes().into_iter().map(|note| page(note.kind)).collect()
    }
}

fn float(vd: u8, value: f32) -> u32 {
    SfpLoadI { vd, mod0: 0, imm16: value.to_bits() >> 16 }.encode()
}

fn integer(vd: u8, value: i16) -> u32 {
    SfpLoadI { vd, mod0: 4, imm16: value as u32 }.encode()
}

fn mad(vd: u8, va: u8, vb: u8, vc: u8) -> u32 {
    SfpMad { va, vb, vc, vd, mod1: 0 }.encode()
}

fn copy(vd: u8, vc: u8) -> u32 {
    SfpMov { vc, vd, mod1: 0 }.encode()
}

fn load_macro(macro_index: u8, vd_lo: u8, imm10: u32) -> u32 {
    SfpLoadMacro { macro_index, vd_lo, mod0: INT32, addr_mod: 0, imm10 }.encode()
}

/// The rows `tx_sfpu` of the timings from cards, without the core's own two cycles for each 16 instructions.
#[test]
fn instructions_take_the_cycles_measured_on_cards() {
    let swap = SfpSwap { vc: 1, vd: 0, mod1: 0 }.encode();
    let cases: [(&str, &[u32], u64); 9] = [
        ("nop", &[NOP], 1),
        ("dependent moves", &[copy(0, 0)], 1),
        ("dependent integer adds", &[SfpIAdd::default().encode()], 1),
        ("dependent multiply-adds", &[mad(0, 0, UNITY, ZERO)], 2),
        ("independent multiply-adds", &[0, 1, 2, 3].map(|register| mad(register, register, UNITY, ZERO)), 4),
        ("dependent integer multiplies", &[SfpMul24 { vc: ZERO, ..SfpMul24::default() }.encode()], 2),
        ("transposes", &[SfpTransp::default().encode()], 1),
        ("swaps", &[swap], 2),
        ("swaps with a nop each", &[swap, NOP], 2),
    ];
    for (case, body, cycles) in cases {
        let mut bench = Bench::new();
        bench.run(body);
        assert_eq!(bench.run(&body.repeat(16)), 16 * cycles, "{case}");
    }
}

#[test]
fn a_read_that_the_stalling_logic_overlooks_sees_the_old_value() {
    let add_to_itself = SfpIAdd { vc: ZERO, vd: 0, mod1: 4, imm12: 0 }.encode();
    for (gap, expected, events) in [(&[][..], 7, &["missing-sfpnop"][..]), (&[NOP], ONE, &[])] {
        let mut bench = Bench::new();
        bench.run(&[&[integer(0, 7), mad(0, UNITY, UNITY, ZERO)], gap, &[add_to_itself]].concat());
        assert_eq!((bench.lreg(0)[0], bench.noted_pages() == events), (expected, true));
    }
}

#[test]
fn a_swap_straight_after_a_multiply_add_compares_the_old_value_and_moves_the_new() {
    let mut bench = Bench::new();
    bench.run(&[float(0, 8.0), float(1, 4.0), mad(0, UNITY, UNITY, ZERO), SfpSwap { vc: 1, vd: 0, mod1: 1 }.encode()]);
    bench.idle(2);
    assert_eq!([bench.floats(0)[0], bench.floats(1)[0]], [4.0, 1.0]);
}

#[test]
fn nested_conditions_split_the_lanes() {
    let below = |bound: i32| SfpIAdd { imm12: -bound as u32, vc: RAMP, vd: 1, mod1: 1 }.encode();
    let [push, otherwise, pop] =
        [SfpPushC::default().encode(), SfpCompC::default().encode(), SfpPopC::default().encode()];
    let mut bench = Bench::new();
    bench.run(&[SfpEnCc { imm2: 3, vd: 0, mod1: 10 }.encode(), push, below(32), push, below(8), integer(0, 1)]);
    bench.run(&[otherwise, integer(0, 2), pop, otherwise, integer(0, 3), pop, integer(2, 9)]);
    assert_eq!(bench.lreg(0), from_fn(|lane| 1 + u32::from(lane >= 4) + u32::from(lane >= 16)));
    assert_eq!((bench.lreg(2), bench.noted_pages().len()), ([9; 32], 0));
    bench.run(&[&[pop][..], &[push; 9]].concat());
    assert_eq!(bench.noted_pages(), ["SFPPOPC.md", "SFPPUSHC.md"]);
}

#[test]
fn a_store_and_a_load_convert_as_the_manuals_tables_say() {
    let cases = [
        ("FP16 truncates", 1, 0xBF80_3FFF, 0xBF80_2000),
        ("FP16 saturates", 1, 0x7F80_0000, 0x47FF_E000),
        ("FP16 flushes", 1, 0xB800_0000, SIGN),
        ("BF16 truncates", 2, 0x4049_FFFF, 0x4049_0000),
        ("FP32 flushes", 3, SIGN | 5, SIGN),
        ("INT32 keeps all", 4, SIGN | 5, SIGN | 5),
        ("INT8 loads eight bits", 5, SIGN | 0x3FF, SIGN | 0xFF),
        ("UINT16", 6, 0x1234_8765, 0x8765),
        ("HI16", 7, 0x1234_8765, 0x1234_0000),
        ("INT16", 8, 0x8001_F234, SIGN | 0x7234),
        ("LO16", 9, 0x1234_8765, 0x8765),
        ("ZERO", 11, 5, 0),
        ("INT8_COMP loads ten bits", 13, SIGN | 0x3FF, SIGN | 0x3FF),
        ("LO16_ONLY", 14, 0x1234_8765, 0xFFFF_8765),
        ("HI16_ONLY", 15, 0x1234_8765, 0x1234_FFFF),
    ];
    for (case, mod0, stored, loaded) in cases {
        let mut bench = Bench::new();
        bench.configure(11, stored);
        bench.run(&[integer(1, -1), SfpStore { vd: 11, mod0, addr_mod: 0, imm10: 2 }.encode()]);
        bench.run(&[SfpLoad { vd: 1, mod0, addr_mod: 0, imm10: 2 }.encode()]);
        assert_eq!(bench.lreg(1), [loaded; 32], "{case}");
    }
}

#[test]
fn a_store_fills_alternate_columns_of_the_rows_that_are_not_masked() {
    let mut bench = Bench::new();
    bench.run(&[copy(1, RAMP), SfpConfig { imm16: 2 << 12, vd: 15, mod1: 1 }.encode()]);
    bench.run(&[SfpStore { vd: 1, mod0: INT32, addr_mod: 0, imm10: 6 }.encode()]);
    assert_eq!([(4, 3), (4, 2), (5, 3), (7, 15)].map(|(row, column)| bench.dst(row, column)), [2, 0, 0, 62]);
}

#[test]
fn the_stack_mode_pops_in_the_reverse_order_of_its_pushes() {
    let mut bench = Bench::new();
    bench.shared.config.set_own(1, fields::SFPU_STACK_INCR, 2);
    let push = SfpStore { mod0: 10, ..SfpStore::default() }.encode();
    let pop = |vd| SfpLoad { vd, mod0: 10, ..SfpLoad::default() }.encode();
    bench.run(&[integer(0, 5), push, integer(0, 6), push, pop(1), pop(2)]);
    assert_eq!([bench.lreg(1), bench.lreg(2)], [[6; 32], [5; 32]]);
}

#[test]
fn captured_indices_follow_their_values_through_a_swap() {
    let mut bench = Bench::new();
    bench.set_dst(0, 9);
    bench.set_dst(4, 3);
    let load = |vd, imm10| SfpLoad { vd, mod0: INT32, addr_mod: 0, imm10 }.encode();
    bench.run(&[SfpConfig { imm16: 0xC, vd: 15, mod1: 1 }.encode(), load(0, 0), load(1, 6)]);
    bench.run(&[SfpSwap { vc: 1, vd: 0, mod1: 1 }.encode()]);
    assert_eq!([0, 1, 4, 5].map(|register| bench.lreg(register)[1]), [3, 9, 0x43, 0x02]);
}

#[test]
fn shuffles_move_lanes_as_the_diagrams_show() {
    let after = |word, register| {
        let mut bench = Bench::new();
        bench.run(&[copy(0, RAMP), word]);
        [0, 1, 8, 31].map(|lane| bench.lreg(register)[lane] / 2)
    };
    let shuffle = |mod1| SfpShft2 { imm12: 0, vc: 0, vd: 5, mod1 }.encode();
    assert_eq!(after(shuffle(1), 3), [8, 9, 16, 0]);
    assert_eq!(after(shuffle(2), 3), [7, 0, 15, 30]);
    assert_eq!(after(shuffle(4), 5), [0, 0, 0, 30]);
    assert_eq!(after(SfpTransp::default().encode(), 2), [16, 17, 0, 0]);
}

#[test]
fn indirect_modes_take_registers_from_lreg_7_lane_by_lane() {
    let mut bench = Bench::new();
    bench.run(&[
        copy(7, RAMP),
        float(1, 3.0),
        float(2, 5.0),
        SfpMad { va: 0, vb: 1, vc: UNITY, vd: 0, mod1: 12 }.encode(),
    ]);
    assert_eq!(
        [bench.floats(0)[0], bench.floats(2)[0], bench.floats(2)[1], bench.floats(2)[9]],
        [1.0, 5.0, 16.0, 16.0]
    );
}

#[test]
fn the_six_piece_tables_differ_in_their_last_split() {
    for (mod1, x, y) in [(2, 2.5, 2.5), (2, -3.5, 7.0), (3, 3.5, 3.5), (7, -4.0, -8.0)] {
        let mut bench = Bench::new();
        bench.configure(11, 0x4000_3C00);
        bench.run(&[copy(2, 11), integer(6, -1), float(3, x), SfpLutFp32 { mod1_mirror: 0, vd: 1, mod1 }.encode()]);
        assert_eq!(bench.floats(1), [y; 32]);
    }
}

/// Macro 0 doubles on the MAD sub-unit at once, and stores after `store_delay`.
fn doubling_macro(store_delay: u32, delay_kinds: u32) -> Bench {
    let mut bench = Bench::new();
    (0..12).for_each(|row| bench.set_dst(row, (row as f32).to_bits()));
    bench.run(&[SfpMulI { imm16: 0x4000, vd: 12, mod1: 0 }.encode()]);
    bench.configure(4, (store_delay << 3 | 3) << 24 | 4 << 8);
    bench.configure(8, delay_kinds << 8 | 0x10);
    bench
}

#[test]
fn macros_overlap_and_store_a_late_result_only_after_a_gap() {
    for (store_delay, factor) in [(2, 2.0), (1, 1.0)] {
        let mut bench = doubling_macro(store_delay, 0);
        assert_eq!(bench.run(&[load_macro(0, 0, 0), load_macro(0, 1, 4), load_macro(0, 2, 8)]), 3);
        bench.idle(4);
        assert_eq!([1, 6, 11].map(|row| f32::from_bits(bench.dst(row, 0))), [1.0, 6.0, 11.0].map(|x| x * factor));
    }
}

#[test]
fn a_delay_in_instructions_keeps_the_unit_busy_until_they_come() {
    let mut bench = doubling_macro(2, 0b1000);
    bench.run(&[load_macro(0, 0, 0)]);
    bench.idle(20);
    assert_eq!(
        (bench.dst(1, 0), bench.sfpu.drained_at(1), bench.sfpu.next_event(&bench.shared)),
        (ONE, Cycle::NEVER, Cycle::NEVER)
    );
    bench.run(&[NOP, NOP]);
    bench.idle(2);
    assert_eq!(f32::from_bits(bench.dst(1, 0)), 2.0);
    assert!(bench.sfpu.drained_at(1) < Cycle::NEVER);
}

#[test]
fn a_scheduled_instruction_displaces_one_issued_to_its_sub_unit() {
    let mut bench = doubling_macro(2, 0);
    bench.run(&[load_macro(0, 0, 0), mad(5, UNITY, UNITY, ZERO), NOP, NOP]);
    assert_eq!(bench.lreg(5), [0; 32]);
    assert_eq!(bench.noted_pages(), ["SFPLOADMACRO.md"]);
}

#[test]
fn columns_may_hold_different_macros() {
    let mut bench = doubling_macro(2, 0);
    bench.run(&[
        SfpLoadI { vd: 0, mod0: 0, imm16: 0x1300 }.encode(),
        SfpConfig { imm16: 4, vd: 4, mod1: 8 }.encode(),
        NOP,
    ]);
    bench.run(&[load_macro(0, 0, 0), NOP, NOP, NOP]);
    assert_eq!([0, 2, 4].map(|column| f32::from_bits(bench.dst(1, column))), [2.0, 1.0, 2.0]);
}

#[test]
fn random_programs_give_the_same_state_with_and_without_simd() {
    for seed in 0..120 {
        let arch = Arch::ALL[seed as usize % 2];
        let opcodes: Vec<u32> =
            tensix::rows(arch).filter(|row| row.unit == tensix::Unit::Sfpu).map(|row| row.opcode.into()).collect();
        let [plain, fast] = [Simd::Off, Simd::Auto].map(|simd| {
            let (mut bench, mut random) = (Bench { simd, ..Bench::on(arch) }, SmallRng::seed_from_u64(seed));
            bench.sfpu.seed_prng(arch, Cycle::ZERO, random.random(), SeedWriter::Bus);
            (0..512).for_each(|row| bench.shared.dst.write32(DstMap::default(), row, &from_fn(|_| random.random())));
            for _ in 0..1000 {
                let word = opcodes[random.random_range(0..opcodes.len())] << 24 | random.random_range(0..1 << 24);
                bench.run(&[word]);
                bench.idle(random.random_range(0..5) / 3);
            }
            borsh::to_vec(&(&bench.sfpu, &bench.shared.dst)).unwrap()
        });
        assert!(plain == fast, "seed {seed}");
    }
}

#[test]
fn a_seed_spreads_over_the_lanes_as_on_blackhole_cards() {
    let draw = SfpMov { vc: 9, vd: 0, mod1: 8 }.encode();
    let mut bench = Bench::new();
    bench.sfpu.seed_prng(Arch::Blackhole, bench.now, 0, SeedWriter::Bus);
    bench.run(&[NOP; 600]);
    bench.run(&[draw]);
    let first = bench.lreg(0);
    assert_eq!((&first[..2], bench.events.take_notes()), (&[0xF173_CC27, 0xC5CF_309E][..], vec![]));

    bench.sfpu.seed_prng(Arch::Blackhole, bench.now, 0, SeedWriter::ConfigUnit);
    bench.run(&[draw]);
    assert_eq!(bench.lreg(0), first.map(ttsim_isa::vector::next_random));

    bench.sfpu.seed_prng(Arch::Blackhole, bench.now, 0, SeedWriter::Bus);
    bench.run(&[draw]);
    assert_eq!((bench.lreg(0), bench.events.take_notes().len()), (first, 1));
}
