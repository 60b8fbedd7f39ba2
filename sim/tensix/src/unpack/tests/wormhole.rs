//! What differs on Wormhole.

use super::*;
use ttsim_isa::tensix::unpack::UnpacrNopWormhole;

fn nop(which_unpacker: usize, fields: u32) -> u32 {
    UnpacrNopWormhole { which_unpacker, ..UnpacrNopWormhole::default() }.encode_on(Arch::Wormhole) | fields
}

fn ramp(count: u32) -> Rig {
    let mut rig = Rig::on(Arch::Wormhole, Bf16, count);
    rig.store(TILE, &Vec::from_iter(1..=4096));
    rig
}

#[test]
fn tileize_mode_reads_16_datums_from_each_strided_row() {
    let mut rig = ramp(64);
    rig.set(&[(A.tileize_mode, 1), (A.row_stride, 16)]);
    rig.run(&[unpacr(0).encode()]);
    assert_eq!([0, 1, 3].map(|row| rig.row(0, row)), [[1], [129], [385]]);
}

#[test]
fn the_output_counter_z_has_eight_bits() {
    let mut rig = ramp(16);
    rig.set(&[(B.out_strides[1], 34)]);
    rig.shared.adcs.of_mut(0, 1)[1].set(Axis::Z, 0x100);
    rig.run(&[unpacr(1).encode()]);
    assert_eq!((rig.row(1, 0), rig.events.take_notes()), ([1], vec![]));
}

#[test]
fn rows_past_the_end_of_src_a_are_noted() {
    let mut rig = ramp(1024 + 32);
    rig.run(&[unpacr(0).encode()]);
    assert!(rig.events.take_notes()[0].what.contains("past the last row"));
}

#[test]
fn two_unpackers_get_the_speeds_of_the_manuals_table() {
    const FACES: u64 = 64;
    let table = [[[1, 1], [2, 1], [4, 1]], [[1, 2], [1, 1], [2, 1]], [[1, 4], [1, 2], [2, 2]]];
    for (second, first) in (0..3).flat_map(|second| (0..3).map(move |first| (second, first))) {
        let (mut rig, speeds) = (ramp(256), table[second][first]);
        rig.set(&[(A.throttle_mode, first as u32), (B.throttle_mode, second as u32)]);
        // Each gets work in proportion to its speed, so that both should end together.
        for _ in 0..FACES {
            (0..2).for_each(|unit| (0..speeds[unit]).for_each(|_| rig.offer(unpacr(unit).encode()).unwrap()));
        }
        rig.settle().unwrap();
        let cycles_per_round = rig.now.0 as f64 / FACES as f64;
        assert!((32.0..36.0).contains(&cycles_per_round), "x{} and x{}: {cycles_per_round}", 1 << first, 1 << second);
    }
}

#[test]
fn one_unpacker_reads_up_to_64_bytes_a_cycle() {
    for (throttle, cycles) in [(0, 32), (1, 16), (2, 8)] {
        let mut rig = ramp(256);
        rig.set(&[(A.throttle_mode, throttle)]);
        rig.run(&[unpacr(0).encode(); 10]);
        assert_eq!(rig.unpackers.busy_cycles(), 10 * cycles);
    }
}

#[test]
fn only_src_a_is_cleared_to_minus_infinity_and_a_hand_over_is_an_instruction_of_its_own() {
    let mut rig = ramp(16);
    rig.run(&[unpacr(1).encode(), nop(0, 5), nop(1, 5)]);
    assert_eq!((rig.row(0, 63), rig.row(1, 0), rig.shared.src[0].fpu_may_read()), ([0xFFFF], [0], false));
    rig.shared.config.set_own(0, A.src_set_base, 2);
    rig.run(&[nop(0, 7)]);
    assert_eq!((rig.shared.src[0].fpu_may_read(), rig.shared.src[0].unpacker_row[0]), (true, 32));
}

#[test]
fn a_clear_waits_for_the_fpus_bank_unless_told_to_wait_like_unpacr() {
    for (fields, waiting) in [(0x01, 1), (0x11, 0)] {
        let mut rig = ramp(16);
        rig.run(&[nop(0, 7), nop(0, fields)]);
        assert_eq!(rig.unpackers.waiting(&rig.shared).count(), waiting);
    }
}

#[test]
fn register_writes_free_messages_or_carry_a_value_or_its_running_sum() {
    let mut rig = ramp(16);
    rig.shared.config.set_own(0, B.clear_stream_id, 5);
    rig.unpackers.set_register_bases((1 << 20 | 8) << 8);
    let (write, add) = (|value: u32| nop(0, 2 << 16 | value << 4 | 4), 8);
    rig.run(&[nop(1, 0), nop(1, 6 << 16 | 1 << 4 | 3)]);
    rig.run(&[write(9), write(3) | add, write(4) | add, write(0) | add, write(1) | add]);
    let writes = Vec::from_iter(rig.shared.register_writes.iter().map(|&(_, address, value)| (address, value)));
    assert_eq!(writes[..2], [(0xFFB4_5058, 1), (0xFFB4_6058, 1)]);
    assert_eq!(writes[2..], [9, 3, 7, 1].map(|value| (0xFFB4_2020, value)));
}
