//! Wormhole's four packers.

use super::*;
use ttsim_isa::tensix::pack::{PacrSetRegWormhole, PacrWormhole};

const RELATIVE: u32 = 1 << 31;

fn open(packer_mask: u8) -> PacrWormhole {
    PacrWormhole { packer_mask, ..PacrWormhole::default() }
}

fn closing(packer_mask: u8) -> PacrWormhole {
    PacrWormhole { last: true, ..open(packer_mask) }
}

impl Bench {
    /// Each packer takes a face, and writes `units` of 16 bytes after the one before it.
    fn faces(input: DataFormat, output: DataFormat, units: u32) -> Self {
        let mut bench = Self::on(Arch::Wormhole, input, output);
        for (index, own) in (0..4).map(|index| (index, ConfigContext::new(index as usize))) {
            let address = if index == 0 { RELATIVE | (OUT / 16 - 1) } else { index * units - 1 };
            bench.set(own.l1_dest_addr(), address).set(own.dst_offset(), 16 * index);
        }
        bench.columns(0, 255);
        bench
    }

    fn run(&mut self, pacr: PacrWormhole) -> &mut Self {
        self.try_issue(pacr.encode_on(Arch::Wormhole)).unwrap();
        self
    }
}

#[test]
fn each_packer_moves_its_own_face_to_an_address_counted_from_the_firsts() {
    let mut bench = Bench::faces(Bf16, Bf16, 32);
    assert_eq!(bench.run(closing(0b1111)).halves(1024), Vec::from_iter(ONE..ONE + 1024));
    assert_eq!((bench.written(), bench.events.take_notes()), (2048, vec![]));
    assert_eq!(bench.packers.special_values(0, 0, THREAD, bench.shared.config.view(THREAD)), [32 << 16 | 32; 4]);
    assert_eq!(bench.packers.read_register(0x39C, [0, 7]), Some(Poll::Ready(7 << 16 | 32)));
}

#[test]
fn an_empty_mask_means_the_first_packer_and_an_odd_one_is_noted() {
    for (mask, written, events) in [(0, 512, 0), (0b0011, 1024, 0), (0b0100, 1536, 0), (0b0101, 1536, 1)] {
        let mut bench = Bench::faces(Bf16, Bf16, 32);
        assert_eq!((bench.run(closing(mask)).written(), bench.events.take_notes().len()), (written, events));
    }
}

#[test]
fn a_run_crosses_rows_and_output_is_appended_until_a_flush_pads_it() {
    let mut bench = Bench::faces(Bf16, Bf16, 32);
    bench.set(INPUT_X_STRIDE, 2).columns(14, 16).run(open(1)).run(open(1));
    assert_eq!(bench.written(), 0);
    bench.run(PacrWormhole { flush: true, ..open(1) });
    assert_eq!(bench.halves(9), [ONE + 14, ONE + 15, ONE + 16, ONE + 14, ONE + 15, ONE + 16, 0, 0, UNTOUCHED]);
    assert_eq!(bench.columns(1, 1).run(closing(1)).halves(2), [ONE + 1, 0]);
}

#[test]
fn the_output_counters_move_the_address_in_steps_of_256_bytes() {
    let mut bench = Bench::faces(Bf16, Bf16, 32);
    bench.shared.adcs.of_mut(THREAD, PACKERS)[1].set(Axis::Z, 0x101);
    assert_eq!(bench.set(OUTPUT.z, 31).columns(0, 7).run(closing(1)).written(), 256 + 16);
}

#[test]
fn a_bfp_block_gathers_its_datums_from_several_instructions() {
    let mut bench = Bench::faces(Bf16, Bfp8, 32);
    bench.fill(0, [ONE; 16]);
    bench.fill(1, [0x4000; 16]);
    bench.columns(0, 7).run(open(1)).set(first().dst_offset(), 1).run(closing(1));
    let bytes = bench.bytes(33);
    assert_eq!((&bytes[..2], bytes[16], bytes[24], bytes[32]), (&[128, 0][..], 0x20, 0x40, UNTOUCHED as u8));
}

#[test]
fn the_tile_position_counts_datums_and_not_rows_of_dst() {
    let mut bench = Bench::faces(Bf16, Bf16, 32);
    bench.set(row_set_mapping(0, 1), 1).set(edge_mask(1), 0x0002).columns(0, 7);
    let datums = bench.run(open(1)).run(open(1)).run(closing(1)).halves(24);
    assert_eq!((datums[15], &datums[16..19]), (ONE + 7, &[0, ONE + 1, 0][..]));
}

#[test]
fn downsampling_counts_from_the_first_datum_of_the_run() {
    let mut bench = Bench::faces(Bf16, Bf16, 32);
    bench.set(first().downsample_mask(), 0x0101).columns(3, 20);
    assert_eq!(bench.run(closing(1)).halves(4), [ONE + 3, ONE + 11, ONE + 19, 0]);
}

#[test]
fn a_zero_write_packs_as_many_datums_and_no_mask_touches_them() {
    let mut bench = Bench::faces(Bf16, Bf16, 32);
    bench.set(edge_mask(0), 0).set(EDGE_MODE, 1).columns(0, 23).run(PacrWormhole { zero_write: true, ..closing(1) });
    assert_eq!((bench.halves(24), bench.written()), (vec![0; 24], 48));
}

#[test]
fn the_early_conversion_follows_dstacc() {
    let mut bench = Bench::faces(Bf16, Bf16, 32);
    assert_eq!(bench.set(DSTACC, Bfp8.code()).run(closing(1)).halves(3), [ONE, ONE + 2, ONE + 2]);
}

#[test]
fn only_the_first_packer_reads_l1() {
    let mut bench = Bench::faces(Bf16, Bf16, 1);
    bench.l1.write(&mut Default::default(), Origin::HOST, 0, &[0x40; 16]).unwrap();
    bench.set(Field::new(58, 16, 1), 1).set(Field::new(86, 16, 1), 1).columns(0, 7);
    assert_eq!(bench.run(closing(0b0011)).halves(9)[7..], [0x4040, ONE + 256]);
}

#[test]
fn one_field_can_turn_compression_on_for_some_packers() {
    let mut bench = Bench::faces(Bf16, Bf16, 32);
    bench.set(Field::new(58, 17, 5), 0b1_1101);
    let header = |source| bench.packers.special_values(source, 0, THREAD, bench.shared.config.view(THREAD))[1] >> 20;
    assert_eq!([2, 3, 4, 5].map(header), [1, 0, 1, 1]);
}

#[test]
fn each_packer_writes_16_bytes_a_cycle_and_accumulates_at_half_that() {
    for (input, output, accumulates, cycles) in [(Bf16, Bf16, 0, 32), (Bf16, Fp32, 0, 64), (Bf16, Bf16, 1, 64)] {
        for mask in [0b0001, 0b1111] {
            let mut bench = Bench::faces(input, output, 64);
            (0..4).for_each(|index| _ = bench.set(ConfigContext::new(index).l1_acc(), accumulates));
            let before = bench.run(closing(mask)).packers.drained_at(THREAD);
            assert_eq!(bench.l1.peek()[OUT as usize], UNTOUCHED as u8);
            let cycles = cycles + u64::from(bench.packers.timing.flush_cycles);
            assert_eq!(bench.run(closing(mask)).packers.drained_at(THREAD) - before, cycles, "{output}, {mask}");
        }
    }
}

#[test]
fn an_instruction_waits_only_for_its_own_packers() {
    let mut bench = Bench::faces(Bf16, Bf16, 32);
    assert_eq!([0b0011, 0b1100, 0b0001].map(|mask| bench.run(closing(mask)).now.0), [100, 100, 134]);
}

#[test]
fn a_register_gets_ten_bits_and_their_scaled_copy() {
    let mut bench = Bench::faces(Bf16, Bf16, 32);
    assert!(bench.packers.write_register(0x38, 1 << 22 | 10 << 10) && bench.packers.write_register(0x3C, 128 << 9));
    let set = PacrSetRegWormhole { push: true, flush: true, packer_mask: 15, addr_sel: true, addr_mid: 3, value: 2 };
    bench.columns(0, 3).run(open(1)).try_issue(set.encode_on(Arch::Wormhole)).unwrap();
    assert!(bench.shared.register_writes.is_empty());
    assert_eq!(bench.written(), 16);
    assert_eq!(bench.shared.register_writes, [(Site::default(), 0xFFB4_3028, 256 << 12 | 2)]);
}

#[test]
fn a_soft_reset_drops_the_work_of_its_packer_alone() {
    let mut bench = Bench::faces(Bf16, Bf16, 32);
    bench.run(closing(0b0011)).packers.reset_packers(0b0010);
    assert_eq!(bench.written(), 512);
}
