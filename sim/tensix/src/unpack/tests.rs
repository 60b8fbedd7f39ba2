//! The unpackers, driven through their instructions.

mod wormhole;

use super::fields::{Fields, OVRD_DEFAULT_THROTTLE_MODE, SRCA_SET_OVRD_WITH_ADDR};
use super::*;
use crate::config::Field;
use rand::prelude::*;
use ttsim_base::{EventLog, L1, L1Timing, Site};
use ttsim_isa::formats::DataFormat::{self, *};
use ttsim_isa::matrix::{SrcRow, dst_decode_fp32};
use ttsim_isa::tensix::unpack::UnpacrNop;
use ttsim_isa::{Arch, Simd};

/// Where the tests put a tile, after its header.
const TILE: u32 = 0x1000;
const A: &Fields = &FIELDS[0];
const B: &Fields = &FIELDS[1];

struct Rig {
    unpackers: Unpackers,
    shared: Box<Shared>,
    l1: L1,
    events: EventLog,
    now: Cycle,
    simd: Simd,
}

fn unpacr(which_unpacker: usize) -> Unpacr {
    Unpacr { which_unpacker, multi_context_mode: true, ..Unpacr::default() }
}

impl Rig {
    /// Both unpackers, set up as kernels do to move `count` datums of a four-face tile.
    fn new(format: DataFormat, count: u32) -> Self {
        Self::on(Arch::Blackhole, format, count)
    }

    fn on(arch: Arch, format: DataFormat, count: u32) -> Self {
        let mut rig = Self {
            unpackers: Unpackers::new(arch.pick(UnpackTiming::BLACKHOLE, UnpackTiming::WORMHOLE)),
            shared: Box::new(Shared::new(arch)),
            l1: L1::new(0x4_0000, arch.pick(L1Timing::BLACKHOLE, L1Timing::WORMHOLE)).unwrap(),
            events: EventLog::default(),
            now: Cycle::ZERO,
            simd: Simd::Auto,
        };
        rig.shared.config.set_own(0, SRCA_SET_OVRD_WITH_ADDR, 1);
        for (index, fields) in FIELDS.iter().enumerate() {
            rig.set(&[(fields.in_data_format, format.code()), (fields.out_data_format, format.code())]);
            rig.set(&[(fields.dims[0], 256), (fields.dims[1], 1), (fields.dims[2], 4)]);
            for context in 0..4 {
                rig.set(&[(fields.disable_zero_compress[context], 1), (fields.base_address[context], TILE / 16 - 1)]);
                rig.set(&[(fields.tile_x_dim[context], 256), (fields.dest_address[context], 64)]);
            }
            rig.shared.adcs.of_mut(0, index)[1].set(Axis::X, count - 1);
        }
        rig
    }

    fn set(&mut self, values: &[(Field, u32)]) {
        values.iter().for_each(|&(field, value)| self.shared.config.set(field, value));
    }

    fn store(&mut self, address: u32, values: &[u16]) {
        self.l1.write(&mut Default::default(), Origin::HOST, address, bytemuck::cast_slice(values)).unwrap();
    }

    /// BF16 datums whose bits count from 1.
    fn with_ramp(count: u32) -> Self {
        let mut rig = Self::new(Bf16, count);
        rig.store(TILE, &Vec::from_iter(1..=4096));
        rig
    }

    fn with<T>(&mut self, action: impl FnOnce(&mut Unpackers, &mut Context) -> T) -> T {
        let Self { unpackers, shared, l1, events, now, simd } = self;
        action(unpackers, &mut Context { now: *now, shared, l1, events, simd: *simd, instant: false })
    }

    fn step_to(&mut self, cycle: Cycle) -> Result<(), Breach> {
        self.now = cycle.max(self.now + 1);
        self.with(|unpackers, context| unpackers.advance(context))
    }

    fn offer(&mut self, word: u32) -> Result<(), Refusal> {
        let instruction = Issued { word, thread: 0, site: Site::default() };
        loop {
            match self.with(|unpackers, context| unpackers.issue(instruction, context)) {
                Err(Refusal::Until(_)) => self.step_to(self.now)?,
                outcome => return outcome,
            }
        }
    }

    fn settle(&mut self) -> Result<(), Breach> {
        while self.unpackers.next_event(&self.shared) < Cycle::NEVER {
            self.step_to(self.unpackers.next_event(&self.shared))?;
        }
        Ok(())
    }

    fn run(&mut self, words: &[u32]) {
        words.iter().for_each(|&word| self.offer(word).unwrap());
        self.settle().unwrap();
    }

    /// The first datums of a row of bank 0, as BF16.
    fn row<const N: usize>(&self, src: usize, row: usize) -> [u16; N] {
        std::array::from_fn(|column| {
            let datum = self.shared.src[src].fpu_rows()[row].get(column);
            ((datum >> 18) << 15 | (datum & 0xFF) << 7 | (datum >> 11) & 0x7F) as u16
        })
    }
}

#[test]
fn z_steps_through_the_faces_and_a_flip_hands_the_bank_over() {
    let mut rig = Rig::with_ramp(256);
    rig.set(&[(B.out_strides[1], 512)]);
    let face = Unpacr { ch0_z_inc: 2, ch1_z_inc: 1, ..unpacr(1) };
    rig.run(&[face.encode()]);
    assert!(!rig.shared.src[1].fpu_may_read());
    rig.run(&[Unpacr { flip_src: true, ..face }.encode()]);
    assert_eq!([rig.row(1, 0), rig.row(1, 15), rig.row(1, 16)], [[1, 2], [241, 242], [513, 514]]);
    assert!(rig.shared.src[1].fpu_may_read());
    assert_eq!(rig.shared.src[1].fpu_format(), Bf16 as u8);
    assert_eq!(rig.events.take_notes(), []);
}

#[test]
fn haloize_mode_transposes_each_face() {
    let mut rig = Rig::with_ramp(512);
    rig.set(&[(A.haloize_mode, 1)]);
    rig.run(&[unpacr(0).encode()]);
    assert_eq!([rig.row(0, 0), rig.row(0, 2), rig.row(0, 17)], [[1, 17], [3, 19], [258, 274]]);
}

#[test]
fn tileize_mode_reads_32_wide_datums_from_each_strided_row() {
    let mut rig = Rig::with_ramp(128);
    rig.set(&[(A.tileize_mode, 1), (A.row_stride, 16)]);
    rig.run(&[unpacr(0).encode()]);
    assert_eq!([0, 1, 2, 7].map(|row| rig.row(0, row)), [[1], [17], [129], [401]]);
}

#[test]
fn a_column_shift_drops_the_first_columns() {
    let mut rig = Rig::with_ramp(32);
    rig.set(&[(A.shift_amount[0], 14)]);
    rig.run(&[unpacr(0).encode()]);
    assert_eq!([rig.row(0, 0), rig.row(0, 1)], [[15, 16, 0], [31, 32, 0]]);
}

#[test]
fn upsampling_zeroes_or_skips_the_positions_after_each_datum() {
    for (interleave, expected) in [(0, [1, 0, 0, 0, 2, 0]), (1, [1, 2, 3, 4, 2, 6])] {
        let mut rig = Rig::with_ramp(16);
        rig.run(&[unpacr(1).encode()]);
        rig.set(&[(B.upsample_rate, 2), (B.upsample_and_interleave, interleave)]);
        rig.run(&[unpacr(1).encode()]);
        assert_eq!(rig.row(1, 0), expected);
    }
}

#[test]
fn an_address_past_the_limit_wraps_by_the_size_of_the_fifo() {
    let mut rig = Rig::with_ramp(64);
    rig.set(&[(B.base_address[0], TILE / 16 + 3), (B.fifo[0], TILE / 16 + 7), (B.fifo[1], 8)]);
    rig.run(&[unpacr(1).encode()]);
    assert_eq!([0, 1, 2, 3].map(|row| rig.row(1, row)), [[33], [49], [1], [17]]);
}

#[test]
fn block_datums_follow_their_exponents_unless_an_exponent_is_forced() {
    let mut rig = Rig::new(Bfp8, 32);
    rig.store(TILE, &[u16::from_le_bytes([0x40, 0x41])]);
    rig.store(TILE + 64, &[0xC020; 16]);
    rig.run(&[unpacr(1).encode()]);
    assert_eq!([rig.row(1, 0), rig.row(1, 1)], [[0x1F80, 0xA000], [0x2000, 0xA080]]);
    rig.set(&[(B.force_shared_exp, 1), (B.forced_shared_exp, 127)]);
    rig.run(&[unpacr(1).encode()]);
    assert_eq!(rig.row(1, 0), [0x3F80, 0x3F82]);
}

#[test]
fn decompression_puts_each_run_of_zeros_after_its_datum() {
    for (first, last, expected) in [(0, 7, [7, 0, 0, 8, 0, 0, 0, 9, 0]), (2, 4, [0, 8, 0, 0, 0, 0, 0, 0, 0])] {
        let mut rig = Rig::new(Bf16, last + 1);
        rig.set(&[(B.disable_zero_compress[0], 0), (B.dims[0], 8), (B.dims[1], 2), (B.dims[2], 1)]);
        rig.shared.adcs.of_mut(0, 1)[0].set(Axis::X, first);
        rig.shared.adcs.of_mut(0, 1)[0].set(Axis::Y, 1);
        // Row 1 is the last datum of one group and the first two of the next.
        rig.store(TILE, &[0, 31, 34]);
        rig.store(TILE + 16 + 62, &[7, 0, 0, 0, 0, 0, 0, 0, 0x2000, 8, 9, 10]);
        rig.store(TILE + 16 + 80 + 64, &[0x03]);
        rig.run(&[unpacr(1).encode()]);
        assert_eq!(rig.row(1, 0), expected);
    }
}

#[test]
fn fp32_reaches_dst_whole() {
    let mut rig = Rig::new(Fp32, 32);
    rig.set(&[(A.context_unpack_if_sel[0], 1), (A.dest_address[0], 64 + 9 * 16)]);
    rig.store(TILE + 68, &[0x5678, 0x9234]);
    rig.run(&[unpacr(0).encode()]);
    assert_eq!(dst_decode_fp32(rig.shared.dst.get32(Default::default(), 10, 1)), 0x9234_5678);
}

#[test]
fn the_context_counter_steps_wraps_and_resets() {
    let mut rig = Rig::with_ramp(16);
    rig.set(&[(A.context_count, 2)]);
    (0..4).for_each(|context| rig.set(&[(A.offset_address[context], 2 * context as u32)]));
    let next = |rig: &mut Rig| {
        rig.run(&[Unpacr { use_context_counter: true, ..unpacr(0) }.encode()]);
        rig.row::<1>(0, 0)[0] / 16
    };
    assert_eq!([(); 5].map(|()| next(&mut rig)), [0, 1, 2, 3, 0]);
    rig.run(&[Unpacr { increment_context_counter: true, ..Unpacr::default() }.encode()]);
    assert_eq!(next(&mut rig), 2);
    rig.shared.config.write_own(0, 41, 0x10);
    rig.unpackers.own_word_written(0, 41, rig.shared.config.view(0));
    assert_eq!(next(&mut rig), 0);
}

#[test]
fn a_context_above_three_has_its_own_base_and_formats() {
    let mut rig = Rig::with_ramp(16);
    rig.set(&[(A.ovrd_data_format, 1), (A.disable_zero_compress[5], 1), (A.base_address[5], TILE / 16 + 63)]);
    rig.set(&[(A.context_in_data_format[5], Fp32.code()), (A.context_out_data_format[5], Bf16.code())]);
    rig.shared.config.write_own(0, 41, 4);
    rig.run(&[Unpacr { context_number: 1, ..unpacr(0) }.encode()]);
    assert_eq!(rig.row(0, 0), [514, 516]);
}

#[test]
fn the_instruction_names_the_thread_whose_x_and_y_count_and_both_threads_counters_step() {
    let mut rig = Rig::with_ramp(16);
    let [start, end] = rig.shared.adcs.of_mut(2, 1);
    start.set(Axis::X, 32);
    start.set(Axis::Z, 3);
    end.set(Axis::X, 33);
    rig.run(&[Unpacr { context_adc: 2, ch0_y_inc: 1, ..unpacr(1) }.encode()]);
    assert_eq!(rig.row(1, 0), [33, 34, 0]);
    assert_eq!([0, 1, 2].map(|thread| rig.shared.adcs.of(thread, 1)[0].get(Axis::Y)), [1, 0, 1]);
}

#[test]
fn a_row_search_covers_the_blobs_from_y_to_x() {
    // Blobs start at rows 0, 1 and 3, and the last ends with the plane.
    for (last_blob, rows) in [(1, 2), (2, 15)] {
        let mut rig = Rig::with_ramp(16);
        rig.set(&[(B.is_uncompressed, 1), (B.blobs_per_xy_plane, 3), (B.blobs_y_start[0], 0x310)]);
        rig.shared.adcs.of_mut(0, 1)[0].set(Axis::Y, 1);
        rig.shared.adcs.of_mut(0, 1)[0].set(Axis::X, last_blob);
        rig.run(&[Unpacr { which_unpacker: 1, row_search: true, ..Unpacr::default() }.encode()]);
        assert_eq!([0, rows - 1, rows].map(|row| rig.row(1, row)), [[17], [16 * rows as u16 + 1], [0]]);
    }
}

#[test]
fn the_row_pointer_moves_on_by_sets_until_a_flip() {
    let mut rig = Rig::with_ramp(16);
    rig.shared.config.write_own(0, 5, 0);
    rig.set(&[(A.src_reg_set_upd, 1)]);
    let face = Unpacr { ch0_z_inc: 1, ..unpacr(0) };
    rig.run(
        &[face, Unpacr { all_datums_are_zero: true, ..face }, Unpacr { flip_src: true, ..face }].map(Unpacr::encode),
    );
    assert_eq!([0, 16, 32].map(|row| rig.row(0, row)), [[1], [0], [513]]);
    assert_eq!(rig.shared.src[0].unpacker_row[0], 0);
}

#[test]
fn a_bare_hand_over_restarts_the_row_pointer_and_one_after_a_clear_does_not() {
    for (word, expected) in [(0x4300_01E9, 0), (0x4300_0121, 16)] {
        let mut rig = Rig::with_ramp(16);
        rig.shared.config.write_own(0, 5, 0);
        rig.set(&[(A.src_reg_set_upd, 1)]);
        rig.run(&[unpacr(0).encode(), word]);
        let src = &rig.shared.src[0];
        assert_eq!((src.fpu_may_read(), src.unpacker_row[0]), (true, expected), "{word:#x}");
    }
}

#[test]
fn narrow_formats_reach_dst_in_its_own_layout() {
    for (format, stored, expected) in
        [(Bf16, 0xBFC0, 0xC07F), (Fp16, 0xBE00, 0xC00F), (Int16, 0x1234, 0x1234), (Int8, 0x85, 0x80B0)]
    {
        let mut rig = Rig::new(format, 16);
        rig.set(&[(A.context_unpack_if_sel[0], 1)]);
        rig.store(TILE, &[stored]);
        rig.run(&[unpacr(0).encode()]);
        assert_eq!(rig.shared.dst.read16(Default::default(), 0)[0], expected, "{format}");
    }
}

#[test]
fn a_clear_to_one_fills_both_banks_and_its_fourth_format_only_hands_over() {
    let mut rig = Rig::new(Bf16, 16);
    let ones = UnpacrNop { mode: 1, clear_value: 2, clr_to1_fmt_ctrl: 1, both_banks: true, ..UnpacrNop::default() };
    rig.run(&[ones.encode(), UnpacrNop { clr_to1_fmt_ctrl: 3, set_dvalid: true, ..ones }.encode()]);
    assert!(rig.shared.src[0].fpu_may_read());
    assert_eq!(rig.row(0, 63), [0x3F80; 16]);
    assert_eq!(rig.shared.src[0].unpacker_rows()[0], SrcRow::from_bf16(&[0x3F80; 16]));
}

#[test]
fn a_clear_can_take_its_value_from_a_register() {
    let mut rig = Rig::new(Bf16, 16);
    rig.set(&[(Field::new(63, 0, 32), 1 << 18 | 128)]);
    rig.run(&[UnpacrNop { which_unpacker: 1, mode: 1, clear_value: 3, ..UnpacrNop::default() }.encode()]);
    assert_eq!(rig.row(1, 63), [0xC000; 16]);
}

#[test]
fn a_broadcast_fills_eight_rows_of_src_b() {
    let mut rig = Rig::with_ramp(16);
    rig.run(&[Unpacr { src_b_broadcast: true, ..unpacr(1) }.encode()]);
    assert_eq!([0, 7, 8].map(|row| rig.row(1, row)), [[1, 2], [1, 2], [0, 0]]);
}

#[test]
fn a_block_datum_whose_exponent_leaves_five_bits_is_noted() {
    for (exponent, datum, events) in [(6, 0x01, 0), (5, 0x01, 1), (0, 0x80, 0), (0, 0x40, 0), (32, 0x40, 1)] {
        for simd in [Simd::Off, Simd::Auto] {
            let mut rig = Rig { simd, ..Rig::new(Bfp8a, 16) };
            rig.store(TILE, &[exponent]);
            rig.store(TILE + 64, &[datum]);
            rig.run(&[unpacr(0).encode()]);
            assert_eq!(rig.events.take_notes().len(), events, "{exponent} {datum:#x} {simd:?}");
        }
    }
}

#[test]
fn a_message_is_freed_only_after_the_unpack_before_it() {
    let mut rig = Rig::with_ramp(1024);
    rig.offer(unpacr(0).encode()).unwrap();
    rig.offer(UnpacrNop { mode: 3, stream_id: 9, msg_clr_cnt: 1, ..UnpacrNop::default() }.encode()).unwrap();
    assert_eq!((rig.shared.register_writes.len(), rig.row(0, 0)), (0, [0]));
    rig.settle().unwrap();
    assert_eq!(rig.shared.register_writes, [(Site::default(), 0xFFB4_9428, 1)]);
}

#[test]
fn an_undefined_conversion_is_noted_and_a_format_that_does_not_exist_stops_the_run() {
    let mut rig = Rig::with_ramp(16);
    rig.set(&[(A.out_data_format, Fp16.code())]);
    rig.run(&[unpacr(0).encode()]);
    assert_eq!((rig.events.take_notes().len(), rig.row(0, 0)), (1, [1, 2]));
    rig.set(&[(A.in_data_format, 12)]);
    assert!(
        matches!(rig.offer(unpacr(0).encode()), Err(Refusal::Breach(why)) if why.to_string().contains("format 12"))
    );
}

#[test]
fn a_third_unpack_waits_for_a_bank_with_the_configuration_that_it_latched() {
    let mut rig = Rig::with_ramp(16);
    rig.run(&[Unpacr { flip_src: true, ch0_z_inc: 1, ..unpacr(0) }.encode(); 3]);
    rig.set(&[(A.base_address[0], 0)]);
    assert_eq!(Vec::from_iter(rig.unpackers.waiting(&rig.shared).map(|(_, stall)| stall)), [Stall::SrcNotFree(0)]);
    assert_eq!((rig.unpackers.drained_at(0), rig.row(0, 0)), (Cycle::NEVER, [1]));
    rig.shared.src[0].hand_to_unpacker();
    rig.settle().unwrap();
    assert_eq!((rig.unpackers.drained_at(0), rig.row(0, 0)), (Cycle::ZERO, [513]));
}

#[test]
fn a_clear_waits_for_the_matrix_units_bank_unless_told_to_wait_for_its_own() {
    let clear = UnpacrNop { mode: 1, clear_value: 1, set_dvalid: true, ..UnpacrNop::default() };
    for (wait_like_unpacr, waiting) in [(false, 1), (true, 0)] {
        let mut rig = Rig::new(Bf16, 16);
        rig.run(&[UnpacrNop { wait_like_unpacr, ..clear }.encode(); 2]);
        assert_eq!(rig.unpackers.waiting(&rig.shared).count(), waiting);
        assert_eq!(rig.shared.src[0].fpu_rows()[63], SrcRow::from_bits(&[0x7_FFFF; 16]));
    }
}

#[test]
fn a_tile_takes_its_bytes_at_the_rate_of_its_format_and_throttle() {
    let cases = [(Bf16, None, 16), (Fp32, None, 32), (Int8, None, 8), (Bfp2, None, 16), (Bf16, Some(0), 128)];
    for (format, throttle, cycles) in cases {
        let mut rig = Rig::new(format, 1024);
        if let Some(mode) = throttle {
            rig.set(&[(OVRD_DEFAULT_THROTTLE_MODE, 1), (A.throttle_mode, mode)]);
        }
        rig.run(&[unpacr(0).encode(); 10]);
        assert_eq!((rig.now, rig.unpackers.busy_cycles()), (Cycle(2 + 6 + 10 * cycles), 10 * cycles), "{format}");
    }
}

#[test]
fn faces_follow_each_other_without_a_gap() {
    let mut rig = Rig::new(Bf16, 256);
    rig.run(&[unpacr(0).encode(); 40]);
    assert_eq!(rig.now, Cycle(2 + 6 + 40 * 4));
}

/// Src, Dst and the time after `scenario`, with and without the row path.
fn both_forms(arch: Arch, scenario: impl Fn(&mut Rig)) -> [Vec<u8>; 2] {
    [Simd::Off, Simd::Auto].map(|simd| {
        let mut rig = Rig { simd, ..Rig::on(arch, Bf16, 16) };
        scenario(&mut rig);
        borsh::to_vec(&(&rig.shared.src, &rig.shared.dst, rig.now, rig.events.take_notes())).unwrap()
    })
}

#[test]
fn whole_rows_equal_single_datums() {
    for seed in 0..900 {
        let [datums, rows] = both_forms(Arch::ALL[seed as usize % 2], |rig| {
            let mut rng = SmallRng::seed_from_u64(seed);
            rng.fill(rig.l1.modify(&mut Default::default(), Origin::HOST, TILE, 0x6000).unwrap());
            let index = rng.random_range(0..2);
            let (fields, input) = (&FIELDS[index], *DataFormat::ALL.choose(&mut rng).unwrap());
            let output = if input == Fp32 { *[Fp32, Tf32, Bf16, Fp16].choose(&mut rng).unwrap() } else { input };
            rig.set(&[(fields.in_data_format, input.code()), (fields.out_data_format, output.code())]);
            let Fields { haloize_mode, tileize_mode, lf8_4b_exp, src_unsigned, force_shared_exp, .. } = *fields;
            let to_dst = fields.context_unpack_if_sel[0];
            for switch in [haloize_mode, tileize_mode, lf8_4b_exp, src_unsigned, force_shared_exp, to_dst] {
                rig.set(&[(switch, rng.random_ratio(1, 3).into())]);
            }
            let rows = if rng.random() { 16 } else { 1 };
            let mut some_rows = |most: u32| 16 * rows * rng.random_range(0..=most / rows);
            let (first, count, position) = (some_rows(16), 16 * rows + some_rows(64), some_rows(64));
            rig.set(&[(A.dest_address[0], 64 + position), (B.out_base, 4 * position)]);
            rig.set(&[(fields.forced_shared_exp, rng.random_range(0..256))]);
            if rig.shared.config.view(0).is(tileize_mode) {
                rig.set(&[(fields.row_stride, rng.random_range(0..16))]);
            }
            let [start, end] = rig.shared.adcs.of_mut(0, index);
            start.set(Axis::X, first);
            end.set(Axis::X, first + count - 1);
            rig.run(&[unpacr(index).encode()]);
        });
        assert!(datums == rows, "seed {seed}");
    }
}

#[test]
fn random_instructions_and_configuration_never_panic_or_tell_the_forms_apart() {
    for seed in 0..450 {
        let [datums, rows] = both_forms(Arch::ALL[seed as usize % 2], |rig| {
            let mut rng = SmallRng::seed_from_u64(seed);
            rng.fill(rig.l1.modify(&mut Default::default(), Origin::HOST, 0, 0x2000).unwrap());
            for _ in 0..8 {
                for _ in 0..12 {
                    let value = rng.random::<u32>() >> rng.random_range(0..32);
                    rig.shared.config.write(0, rng.random_range(40..156), value);
                }
                let adc = rig.shared.adcs.of_mut(0, rng.random_range(0..2));
                let value = rng.random::<u32>() >> rng.random_range(14..32);
                adc[rng.random_range(0..2)].set(*Axis::ALL.choose(&mut rng).unwrap(), value);
                let word = rng.random_range(0x4200_0000..0x4400_0000) & rng.random_range(0xFFFF_0000..=u32::MAX);
                if matches!(rig.offer(word), Err(Refusal::Breach(_))) || rig.settle().is_err() {
                    // A run that stops may stop part of the way through a face.
                    return *rig.shared = Shared::default();
                }
            }
        });
        assert!(datums == rows, "seed {seed}");
    }
}
