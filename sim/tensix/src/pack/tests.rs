//! The packer alone, against the manual's rules and examples.

mod wormhole;

use super::fields::*;
use super::*;
use crate::adc::{Axis, PACKERS};
use crate::config::Field;
use crate::dst::DstMap;
use rand::{Rng, SeedableRng, rngs::SmallRng};
use std::array::from_fn;
use std::task::Poll;
use ttsim_base::{EventLog, L1, L1Timing};
use ttsim_isa::Simd;
use ttsim_isa::formats::DataFormat::{self, *};
use ttsim_isa::matrix::{dst_encode_bf16, dst_encode_fp32};
use ttsim_isa::tensix::pack::{ClrExpHist, Pacr, PacrSetReg};

const THREAD: usize = 2;
const OUT: u32 = 0x1000;
const UNTOUCHED: u16 = 0xEEEE;
const ONE: u16 = 0x3F80;

fn first() -> ConfigContext {
    ConfigContext::new(0)
}

fn last(read_intf_sel: u8) -> Pacr {
    Pacr { read_intf_sel, last: true, ..Pacr::default() }
}

struct Bench {
    packers: Packers,
    shared: Box<Shared>,
    l1: L1,
    events: EventLog,
    now: Cycle,
    simd: Simd,
}

impl Bench {
    /// Packs whole rows to `OUT` in every context. Dst holds BF16 that counts up from 1.0.
    fn new(input: DataFormat, output: DataFormat) -> Self {
        Self::on(Arch::Blackhole, input, output)
    }

    fn on(arch: Arch, input: DataFormat, output: DataFormat) -> Self {
        let l1 = L1::new(0x8000, arch.pick(L1Timing::BLACKHOLE, L1Timing::WORMHOLE)).unwrap();
        let packers = Packers::new(arch, arch.pick(PackTiming::BLACKHOLE, PackTiming::WORMHOLE));
        let shared = Box::new(Shared::new(arch));
        let mut bench = Self { packers, shared, l1, events: EventLog::default(), now: Cycle(100), simd: Simd::Auto };
        bench.l1.write(&mut Default::default(), Origin::HOST, OUT, &[UNTOUCHED as u8; 0x1000]).unwrap();
        for context in (0..4).map(ConfigContext::new) {
            bench.set(context.in_data_format(), input.code()).set(context.out_data_format(), output.code());
            bench.set(context.disable_zero_compress(), 1).set(context.l1_dest_addr(), OUT / 16 - 1);
            bench.set(context.reads_per_xy_plane(), 16).set(context.exp_section_size(), 1);
        }
        bench.set(DSTACC, input.code()).set(edge_mask(0), 0xFFFF).set(READ_32B_DATA, (input.bits() == 32).into());
        bench.set(INPUT.y, 2 * input.bits()).columns(0, 15);
        (0..128).for_each(|row| bench.fill(row, from_fn(|column| ONE + (16 * row + column) as u16)));
        bench
    }

    fn set(&mut self, field: Field, value: u32) -> &mut Self {
        self.shared.config.set(field, value);
        self
    }

    fn columns(&mut self, first: u32, last: u32) -> &mut Self {
        let [start, end] = self.shared.adcs.of_mut(THREAD, PACKERS);
        start.set(Axis::X, first);
        end.set(Axis::X, last);
        self
    }

    fn fill(&mut self, row: usize, bf16s: [u16; 16]) {
        let map = self.shared.dst.map(self.shared.config.view(THREAD));
        *self.shared.dst.modify16(map, row) = bf16s.map(dst_encode_bf16);
    }

    fn with<T>(&mut self, call: impl FnOnce(&mut Packers, &mut Context) -> T) -> T {
        let Self { packers, shared, l1, events, now, simd } = self;
        call(packers, &mut Context { now: *now, shared, l1, events, simd: *simd, instant: false })
    }

    /// Offers an instruction until it is taken.
    fn try_issue(&mut self, word: u32) -> Result<(), Breach> {
        loop {
            self.with(Packers::advance)?;
            match self
                .with(|packers, context| packers.issue(Issued { word, thread: THREAD, ..Issued::default() }, context))
            {
                Ok(()) => return Ok(()),
                Err(Refusal::Until(cycle)) => self.now = cycle,
                Err(Refusal::Breach(breach)) => return Err(breach),
                Err(Refusal::Waits(stall)) => panic!("the packer waits for {stall:?}"),
            }
        }
    }

    fn issue(&mut self, pacr: Pacr) -> &mut Self {
        self.try_issue(pacr.encode()).unwrap();
        self
    }

    fn try_drain(&mut self) -> Result<(), Breach> {
        self.now = self.now.max(self.packers.drained_at(THREAD));
        self.with(Packers::advance)
    }

    fn bytes(&mut self, count: usize) -> Vec<u8> {
        self.try_drain().unwrap();
        self.l1.peek()[OUT as usize..][..count].to_vec()
    }

    fn halves(&mut self, count: usize) -> Vec<u16> {
        self.bytes(2 * count).as_chunks().0.iter().map(|&bytes| u16::from_le_bytes(bytes)).collect()
    }

    /// The offset past the last byte written.
    fn written(&mut self) -> usize {
        self.bytes(0x1000).iter().rposition(|&byte| byte != UNTOUCHED as u8).map_or(0, |at| at + 1)
    }

    /// The rows of Dst whose first datums start the first `count` rows in L1.
    fn rows(&mut self, count: usize) -> Vec<u16> {
        self.halves(16 * count).iter().step_by(16).map(|datum| (datum - ONE) / 16).collect()
    }
}

#[test]
fn enabled_interfaces_pack_their_rows_with_no_gap() {
    for (select, rows) in [(0, &[0, 1, 2, 3][..]), (0b0101, &[0, 2]), (0b1110, &[1, 2, 3])] {
        let mut bench = Bench::new(Bf16, Bf16);
        assert_eq!(bench.issue(last(select)).rows(rows.len()), rows);
        assert_eq!(bench.written(), 32 * rows.len());
    }
}

#[test]
fn strided_reads_are_eight_rows_apart_or_sixteen_when_remapped() {
    for (remap, rows) in [(0, [65, 73]), (1, [65, 81])] {
        let mut bench = Bench::new(Bf16, Bf16);
        bench.set(Field::new(220, 1, 1), remap).set(first().dst_offset(), 65);
        rows.into_iter().for_each(|row| bench.fill(row.into(), [ONE + 16 * row; 16]));
        assert_eq!(bench.issue(Pacr { dst_access_mode: true, ..last(0b11) }).rows(2), rows);
    }
}

#[test]
fn an_address_modifier_moves_the_next_read_and_the_next_tile() {
    let mut bench = Bench::new(Bf16, Bf16);
    bench.shared.config.write_own(THREAD, 38, 5 | 1 << 6);
    bench.set(OUTPUT.y, 32);
    let step = Pacr { addr_mod: 1, ..last(1) };
    assert_eq!(bench.issue(step).issue(step).issue(step).rows(3), [0, 5, 10]);
}

#[test]
fn a_converted_tile_moves_with_the_counters_until_it_has_read_128_bytes() {
    for (output, select, written) in [(Fp16, 0b11, 0x100 + 96), (Fp16, 0b1111, 160), (Bf16, 0b11, 96)] {
        let mut bench = Bench::new(Bf16, output);
        bench.shared.config.write_own(THREAD, 37, 1 << 6);
        bench.set(OUTPUT.y, 0x100).issue(Pacr { last: false, ..last(select) }).issue(last(1));
        assert_eq!(bench.written(), written, "{output} {select}");
    }
}

#[test]
fn a_tile_ends_with_the_zeros_of_the_manuals_examples() {
    let cases = [
        (Bf16, Bf16, &[8][..], 32),
        (Bf16, Bf16, &[7], 16),
        (Bf16, Fp32, &[8], 64),
        (Bf16, Fp32, &[4], 32),
        (Bf16, Fp32, &[16, 2], 96),
        (Bf16, Fp32, &[16, 16, 4], 192),
        (Fp32, Fp32, &[4], 32),
        (Fp32, Fp16, &[4], 32),
        (Fp16, Fp8, &[16], 16 + 32),
        (Fp16, Fp8, &[16; 5], 16 + 96),
        (Bfp8, Bfp4, &[16; 3], 16 + 32),
    ];
    for (input, output, rows, written) in cases {
        let mut bench = Bench::new(input, output);
        for (index, datums) in rows.iter().enumerate() {
            bench.columns(0, datums - 1).issue(Pacr { last: index + 1 == rows.len(), ..last(1) });
        }
        assert_eq!(bench.written(), written, "{input} to {output}, {rows:?}");
    }
}

#[test]
fn each_row_of_a_bfp_tile_has_an_exponent_in_the_section_before_the_data() {
    let mut bench = Bench::new(Bf16, Bfp4);
    bench.fill(0, from_fn(|column| [ONE, 0xBF00][column % 2]));
    bench.fill(1, [0x4040; 16]);
    let bytes = bench.issue(last(0)).bytes(32);
    assert_eq!((&bytes[..5], bytes[16], bytes[24]), (&[127, 128, 127, 127, 0][..], 0xA4, 0x66));
}

#[test]
fn edge_masks_follow_the_row_and_the_face() {
    let mut bench = Bench::new(Bf16, Bf16);
    bench.set(first().reads_per_xy_plane(), 2).set(FACE_SET_SELECT_ENABLE, 1).set(face_set_mapping(0, 1), 3);
    bench.set(row_set_mapping(3, 1), 2).set(edge_mask(2), 0xFFFD).set(EDGE_MODE, 1);
    let datums = bench.issue(Pacr { last: false, ..last(0b11) }).issue(last(0b11)).halves(64);
    assert_eq!((0..64).filter(|&at| datums[at] == 0xFF80).collect::<Vec<_>>(), [49]);
}

#[test]
fn downsampling_counts_its_mask_from_the_start_of_the_x_range() {
    let mut bench = Bench::new(Bf16, Bf16);
    bench.set(first().downsample_mask(), 0x5555).columns(3, 7).issue(last(0b11));
    assert_eq!(bench.halves(7), [ONE + 3, ONE + 5, ONE + 7, ONE + 19, ONE + 21, ONE + 23, 0]);
}

#[test]
fn padding_completes_each_row_or_the_running_count() {
    let mut bench = Bench::new(Bf16, Bf16);
    let datums = bench.columns(3, 7).issue(Pacr { row_pad_zero: 1, ..last(0b11) }).halves(33);
    assert_eq!([4, 5, 16, 31, 32].map(|at| datums[at]), [ONE + 7, 0, ONE + 19, 0, UNTOUCHED]);
    let mut bench = Bench::new(Bf16, Bf16);
    let datums = bench.columns(3, 5).issue(Pacr { row_pad_zero: 5, ..last(0b11) }).halves(17);
    assert_eq!([3, 6, 15, 16].map(|at| datums[at]), [ONE + 19, 0, 0, UNTOUCHED]);
    assert_eq!(Bench::new(Bf16, Bf16).issue(Pacr { row_pad_zero: 7, ..last(0) }).written(), 256);
}

#[test]
fn a_zero_write_with_no_interface_packs_the_whole_of_x() {
    let mut bench = Bench::new(Bf16, Bf16);
    bench.columns(0, 255).issue(Pacr { zero_write: true, ..last(0) });
    assert_eq!((bench.written(), bench.bytes(512)), (512, vec![0; 512]));
}

#[test]
fn counted_contexts_step_with_each_tile_and_can_be_reset() {
    let mut bench = Bench::new(Bf16, Bf16);
    for (number, context) in (0..4).map(|number| (number as u32, ConfigContext::new(number))) {
        bench.set(context.l1_dest_addr(), OUT / 16 - 1 + 2 * number).set(context.dst_offset(), 8 * number);
    }
    let counted = Pacr { ctxt_ctrl: 1, ..last(1) };
    bench.issue(counted).issue(counted).issue(Pacr { ctxt_ctrl: 2, ..last(1) }).issue(counted);
    assert_eq!((bench.rows(2), bench.written()), (vec![0, 8], 64));
}

#[test]
fn counted_contexts_can_step_by_planes() {
    let mut bench = Bench::new(Bf16, Bf16);
    for (number, context) in (0..4).map(|number| (number as u32, ConfigContext::new(number))) {
        bench.set(context.dst_offset(), 8 * number);
        bench.set(context.reads_per_xy_plane(), 1).set(context.auto_ctxt_inc_xys_cnt(), 2);
    }
    (0..5).for_each(|nth| _ = bench.issue(Pacr { ctxt_ctrl: 1, last: nth == 4, ..last(1) }));
    assert_eq!(bench.rows(5), [0, 0, 8, 8, 16]);
}

#[test]
fn datums_from_l1_skip_the_early_conversion_and_relu_but_not_the_late_conversion() {
    let cases: [(_, _, &[u16], _); 5] = [
        (Bf16, Bf16, &[0x8001, 0x7FC1], [0x8001, 0x7FC1]),
        (Fp32, Bf16, &[0xFFFF, 0xBF80, 0, 0x4000], [0xBF80, 0x4000]),
        (Int16, Int16, &[0x92B4, 1], [0x92B4, 1]),
        (Fp8, Fp16, &[0xBC3D], [0x3D00, 0xBC00]),
        (Bfp8, Bf16, &[0x80C1], [0x8041, 0x8000]),
    ];
    for (input, output, stored, expected) in cases {
        let mut bench = Bench::new(input, output);
        // The run starts one datum into its unit.
        bench
            .l1
            .write(&mut Default::default(), Origin::HOST, 0x400 + input.bits() / 8, bytemuck::cast_slice(stored))
            .unwrap();
        bench.set(first().source_interface_selection(), 1).set(INPUT.base, 0x400).set(APPLY_RELU, 1).columns(1, 2);
        assert_eq!(bench.issue(last(0)).halves(2), expected, "{input}");
    }
}

#[test]
fn an_address_past_the_limit_wraps_by_the_fifo_size() {
    let mut bench = Bench::new(Bf16, Bf16);
    bench.set(first().l1_dest_addr(), OUT / 16 + 63).set(first().limit_address(), OUT / 32 + 31);
    assert_eq!(bench.set(first().fifo_size(), 32).issue(last(1)).written(), 32);
}

#[test]
fn accumulation_adds_to_what_l1_holds() {
    let mut bench = Bench::new(Bf16, Bf16);
    bench.issue(last(1)).set(first().l1_acc(), 1).issue(last(1)).issue(last(1));
    assert_eq!(bench.halves(1), [0x4040]);
}

#[test]
fn descaling_takes_its_shift_from_the_plane() {
    let mut bench = Bench::new(Int8, Int8);
    bench.set(READ_32B_DATA, 1).set(INT_DESCALE_ENABLE, 1).set(INT_DESCALE_MODE, 1).set(first().exp_section_size(), 0);
    bench.set(first().z_offset(), 5).set(int_descale_value(5), 3);
    bench.shared.dst.write32(DstMap::default(), 0, &[dst_encode_fp32(100); 16]);
    assert_eq!(bench.issue(last(1)).bytes(1), [13]);
}

#[test]
fn compression_counts_zeros_and_keeps_the_ends_of_each_row() {
    let mut bench = Bench::new(Bf16, Bf16);
    bench.set(first().disable_zero_compress(), 0).set(first().row_start_section_size(), 1);
    bench.fill(0, from_fn(|column| if column == 3 { ONE } else { 0 }));
    bench.fill(1, [0; 16]);
    let halves = bench.issue(Pacr { last: false, ..last(1) }).issue(last(0b10)).halves(48);
    assert_eq!((&halves[..4], &halves[8..13]), (&[0, 3, 5, 0][..], &[0, ONE, 0, 0, 0][..]));
    assert_eq!(halves[40..42], [0xE0B2, 0]);
    let header = bench.packers.special_values(2, 0, THREAD, bench.shared.config.view(THREAD));
    assert_eq!(header, [7, Bf16.code() << 16, 0b10, 0]);
}

#[test]
fn the_histogram_counts_one_exponent_in_eight_until_it_is_cleared() {
    let mut bench = Bench::new(Bf16, Bf16);
    bench.shared.config.set_own(0, ENABLE_ACC_STATS, 1);
    let read = |bench: &mut Bench, source| bench.packers.special_values(source, 0, 0, bench.shared.config.view(0));
    bench.issue(last(0b11));
    assert_eq!([read(&mut bench, 7), read(&mut bench, 9)], [[0, 0, 0, 4 << 24], [127, 0, 0, 0]]);
    bench.try_issue(ClrExpHist {}.encode()).unwrap();
    assert_eq!([read(&mut bench, 7), read(&mut bench, 9)], [[0; 4]; 2]);
}

#[test]
fn a_finished_tile_shows_in_the_size_registers_and_the_fifo() {
    let mut bench = Bench::new(Bf16, Bf16);
    bench.set(first().enable_out_fifo(), 1).set(first().add_tile_header_size(), 1).issue(last(0)).issue(last(1));
    assert_eq!(bench.packers.read_register(0x30, [0; 2]), Some(Poll::Pending));
    bench.try_drain().unwrap();
    let reads = [0x98, 0x18, 0x9C, 0x30, 0x34, 0x30].map(|offset| bench.packers.read_register(offset, [0; 2]).unwrap());
    assert_eq!(reads, [2, 0, 12, 8, 0, 2].map(Poll::Ready));
}

#[test]
fn a_register_write_follows_the_data_before_it() {
    let mut bench = Bench::new(Bf16, Bf16);
    assert!(bench.packers.write_register(0x38, 1 << 20 | 10));
    let load_high_half = PacrSetReg { mode_sel: true, ..PacrSetReg::default() }.encode() | 0xABCD << 3 | 4;
    let push = PacrSetReg { push: true, flush: true, stream_id: 3, ..PacrSetReg::default() }.encode();
    [last(0).encode(), load_high_half, push].into_iter().for_each(|word| bench.try_issue(word).unwrap());
    assert!(bench.shared.register_writes.is_empty());
    assert_eq!(bench.written(), 128);
    assert_eq!(bench.shared.register_writes, [(Site::default(), 0xFFB4_3028, 0xABCD_0000)]);
}

#[test]
fn a_tile_takes_16_cycles_as_bf16_and_32_as_fp32_and_is_not_in_l1_before() {
    for (format, accumulates, cycles) in [(Bf16, 0, 16), (Bf16, 1, 16), (Fp32, 0, 32)] {
        let mut bench = Bench::new(format, format);
        bench.set(first().l1_acc(), accumulates).issue(last(0));
        assert_eq!(bench.l1.peek()[OUT as usize], UNTOUCHED as u8);
        let before = bench.packers.drained_at(THREAD);
        (0..16).for_each(|index| _ = bench.issue(Pacr { last: index == 15, ..last(0) }));
        let flush = u64::from(bench.packers.timing.flush_cycles);
        assert_eq!(bench.packers.drained_at(THREAD) - before, cycles + flush, "{format}");
    }
}

/// On a p150, fast untilize takes 63 cycles more for each further 32 such instructions.
#[test]
fn an_instruction_that_reads_rows_16_apart_takes_two_cycles() {
    let mut bench = Bench::new(Bf16, Bf16);
    let strided = Pacr { last: false, dst_access_mode: true, ..last(0) };
    let first = bench.issue(strided).now;
    assert_eq!((0..32).map(|_| bench.issue(strided).now).last(), Some(first + 64));
}

#[test]
fn a_read_waits_for_a_write_to_its_block_of_dst() {
    let mut bench = Bench::new(Bf16, Bf16);
    bench.shared.dst.hold_until(7, Cycle(104));
    assert_eq!(bench.issue(last(1)).now, Cycle(104));
}

#[test]
fn a_tile_outside_l1_and_a_nameless_format_stop_the_run() {
    let mut bench = Bench::new(Bf16, Bf16);
    bench.set(first().l1_dest_addr(), 0x1_F000).issue(last(0));
    assert!(bench.try_drain().unwrap_err().to_string().contains("past the end of L1"));
    let breach = bench.set(first().out_data_format(), 12).try_issue(last(0).encode()).unwrap_err();
    assert!(breach.to_string().contains("Out_data_format is 12"));
}

#[test]
fn what_the_manual_leaves_open_is_noted_and_an_ordinary_tile_is_not() {
    let open = Pacr { last: false, ..last(0) };
    let cases = [
        (last(0), None),
        (Pacr { flush: true, ..open }, Some("Flush")),
        (Pacr { cfg_context: 1, ..open }, Some("context")),
        (Pacr { zero_write: true, row_pad_zero: 1, ..open }, Some("ZeroWrite")),
    ];
    for (second, topic) in cases {
        let mut bench = Bench::new(Bf16, Bf16);
        let notes = bench.issue(open).issue(second).events.take_notes();
        assert_eq!(notes.len(), usize::from(topic.is_some()), "{notes:?}");
        assert!(notes.iter().zip(topic).all(|(note, topic)| note.what.contains(topic)), "{notes:?}");
    }
}

/// Random but mostly usable configuration, operands and instructions; returns all that a program could observe.
fn random_run(arch: Arch, seed: u64, simd: Simd) -> (Vec<u8>, Vec<Result<(), Breach>>, Cycle, u8) {
    let mut random = SmallRng::seed_from_u64(seed);
    let any_formats = from_fn(|_| DataFormat::ALL[random.random_range(0..DataFormat::ALL.len())]);
    let [input, output] = if random.random_ratio(1, 5) { [Bf16; 2] } else { any_formats };
    let mut bench = Bench { simd, ..Bench::on(arch, input, output) };
    for row in 0..64 {
        let (base, spread): (u16, u16) = (random.random(), [0xFFFF, 0xFF07, 0x8000, 0][random.random_range(0..4)]);
        let base = [base, base | 0xFF, base & 0xFF00, base & 0xFF07 | 0x70][random.random_range(0..4)];
        *bench.shared.dst.modify16(DstMap::default(), row) = from_fn(|_| base ^ random.random::<u16>() & spread);
    }
    (0..4).for_each(|_| bench.shared.dst.set_valid(random.random_range(0..64), false));
    bench.set(Field::new(220, 0, 2), random.random());
    let context = first();
    let often = [READ_32B_DATA, READ_RAW, READ_UNSIGNED, ROUND_10B_MANT, APPLY_RELU, RELU_THRESHOLD, EDGE_MODE];
    let also = [edge_mask(1), whole_row_set(0), context.l1_acc(), context.lf8_4b_exp(), context.exp_threshold()];
    for field in often.into_iter().chain(also).chain([context.exp_threshold_en()]) {
        if random.random() {
            bench.set(field, random.random());
        }
    }
    bench.shared.config.write_own(THREAD, arch.pick(37, 31), random.random::<u16>() & 0xFFFC);
    bench.columns(0, arch.pick(15, [15, 23, 63, 127][random.random_range(0..4)]));
    let wild = seed.is_multiple_of(4);
    let mut results = Vec::new();
    for _ in 0..12 {
        let mut word =
            Pacr { last: random.random_ratio(1, 8), ..last(random.random::<u8>() * u8::from(random.random::<bool>())) }
                .encode();
        if wild {
            word ^= random.random::<u32>() >> 8 & random.random::<u32>();
            bench.set(Field::new(random.random_range(0..200), 0, 32), random.random());
            bench.set(
                Field::new(arch.pick(70, 58) + random.random_range(0..2), random.random_range(0..32), 1),
                random.random(),
            );
            bench.columns(random.random_range(0..4), random.random_range(0..20));
        }
        results.push(bench.try_issue(word));
    }
    results.push(bench.try_drain());
    (bench.l1.peek().to_vec(), results, bench.now, bench.packers.packers[0].pipeline.histogram.max_exponent)
}

#[test]
fn whole_rows_give_the_bytes_and_cycles_of_single_datums() {
    for (arch, seed) in Arch::ALL.into_iter().flat_map(|arch| (0..2000).map(move |seed| (arch, seed))) {
        assert!(random_run(arch, seed, Simd::Auto) == random_run(arch, seed, Simd::Off), "{arch:?}, seed {seed}");
    }
}
