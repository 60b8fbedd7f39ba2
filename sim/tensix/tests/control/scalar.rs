//! The Scalar Unit.

use crate::*;
use ttsim_base::Origin;
use ttsim_isa::tensix::control::*;
use ttsim_tensix::Stall;

const ROW: u32 = 0x100;

fn l1_words(rig: &Rig) -> [u32; 4] {
    std::array::from_fn(|word| u32::from_le_bytes(rig.tile.l1.peek()[16 * ROW as usize..].as_chunks().0[word]))
}

/// GPR 0 numbers a row of L1 that holds `words`.
fn rig_with(words: [u32; 4]) -> Rig {
    let mut rig = rig();
    rig.tile
        .l1
        .write(&mut Default::default(), Origin::HOST, 16 * ROW, words.map(u32::to_le_bytes).as_flattened())
        .unwrap();
    rig.set_gprs(0, &[ROW]);
    rig
}

#[test]
fn arithmetic_is_unsigned_and_wraps() {
    let cases = [
        (AddDmaReg::OPCODE, 0, 0x0001_0025),
        (SubDmaReg::OPCODE, 0, 0xFFFC_FFE1),
        (MulDmaReg::OPCODE, 0, 3 * 0x22),
        (BitwOpDmaReg::OPCODE, 0, 0x0002_0002),
        (BitwOpDmaReg::OPCODE, 1, 0xFFFF_0023),
        (BitwOpDmaReg::OPCODE, 2, 0xFFFD_0021),
        (ShiftDmaReg::OPCODE, 0, 0xFFFC_000C),
        (ShiftDmaReg::OPCODE, 1, 0x3FFF_C000),
        (CmpDmaReg::OPCODE, 0, 1),
        (CmpDmaReg::OPCODE, 1, 0),
        (CmpDmaReg::OPCODE, 2, 0),
    ];
    for (opcode, mode, expected) in cases {
        let mut rig = rig();
        rig.set_gprs(0, &[0xFFFF_0003, 0x0002_0022, 9]);
        let fields = CmpDmaReg { left_reg: 0, right: 1, result_reg: 2, mode, immediate: false }.encode() & 0xFF_FFFF;
        rig.run(0, [u32::from(opcode) << 24 | fields]).unwrap();
        assert_eq!(rig.gpr(2), expected, "opcode {opcode:#x}, mode {mode}");
    }
}

#[test]
fn an_instruction_holds_the_unit_for_the_documented_cycles() {
    let cases = [
        (set(0, 0), 1),
        (Reg2Flop::default().encode(), 2),
        (FlushDma::default().encode(), 2),
        (add(0, 63), 3),
        (AddDmaReg { right: 3, ..AddDmaReg::default() }.encode(), 3),
        (AddDmaReg { right: 4, ..AddDmaReg::default() }.encode(), 4),
        (AtCas::default().encode(), 15),
    ];
    for (word, cycles) in cases {
        assert_eq!(rig().time([word, set(0, 0)]), cycles + 1, "{word:#x}");
    }
    // On a p150, `RDCFG` and `ADDDMAREG` in turn take three cycles a pair.
    assert_eq!(rig().time([add(0, 63), NOP].repeat(11)) - rig().time([add(0, 63), NOP]), 10 * 3);
    let swap = AtSwap::default().encode();
    assert_eq!(rig().time([swap; 11]) - rig().time([swap]), 10 * 12);
}

#[test]
fn a_narrow_load_keeps_the_rest_of_its_gpr_and_steps_the_offset() {
    let cases = [(0, [1, 0x1122_3344]), (1, [!0, 0x1122_3344]), (2, [!0, 0xFFFF_1122]), (3, [!0, 0xFFFF_FF11])];
    for (size, expected) in cases {
        let mut rig = rig_with([1, 0x1122_3344, 3, 4]);
        rig.set_gprs(1, &[7 << 16, 0, 0, !0, !0]);
        rig.run(0, [LoadInd { addr_reg: 0, result_reg: 5, offset_increment: 3, offset_half_reg: 3, size }.encode()])
            .unwrap();
        assert_eq!(([rig.gpr(4), rig.gpr(5)], rig.gpr(1)), (expected, 23 << 16), "size {size}");
    }
}

#[test]
fn a_loaded_value_arrives_late_unless_the_thread_waits() {
    let load = LoadInd { result_reg: 4, offset_half_reg: 2, size: 1, ..LoadInd::default() }.encode();
    let copy = AddDmaReg { left_reg: 4, right: 0, result_reg: 5, immediate: true }.encode();
    let waits = [
        (vec![], 0),
        (vec![DmaNop {}.encode(); 7], 9),
        (vec![FlushDma { condition_mask: 1 }.encode()], 9),
        (vec![StallWait { condition_mask: 1, block_mask: 1 << 5 }.encode()], 9),
    ];
    for (wait, expected) in waits {
        let mut rig = rig_with([9; 4]);
        rig.run(0, [&[load], &wait[..], &[copy]].concat()).unwrap();
        assert_eq!(rig.gpr(5), expected, "{wait:x?}");
    }
}

#[test]
fn a_store_writes_its_size_at_an_aligned_address() {
    let cases = [
        (0, [1, 0x1122_3344, 3, 4]),
        (1, [0, 0x3344_0000, 0, 0]),
        (2, [0, 0x1122_3344, 0, 0]),
        (3, [0, 0x4400_0000, 0, 0]),
    ];
    for (size, expected) in cases {
        let mut rig = rig_with([0; 4]);
        rig.set_gprs(1, &[7, 0, 0, 1, 0x1122_3344, 3, 4]);
        rig.run(0, [StoreInd { data_reg: 5, offset_half_reg: 2, size, to_l1: true, ..StoreInd::default() }.encode()])
            .unwrap();
        assert_eq!(l1_words(&rig), expected, "size {size}");
    }
}

#[test]
fn registers_of_the_tile_are_reached_in_order() {
    let mut rig = rig();
    rig.set_gprs(0, &[0x4_8000, 0x80, 77]);
    let indirect = StoreInd { data_reg: 2, offset_half_reg: 2, size: 2, ..StoreInd::default() }.encode();
    let load = LoadReg { addr_lo: 0x4_8008 / 4, result_reg: 3 }.encode();
    rig.run(0, [indirect, load, StoreReg { addr_lo: 0x1_102C / 4, data_reg: 2 }.encode()]).unwrap();
    assert_eq!((rig.gpr(3), rig.load(0, TDMA + 0x2C).unwrap()), (77, 77));
    assert!(rig.run(0, [StoreReg::default().encode()]).unwrap_err().to_string().contains("0xffb00000"));
}

#[test]
fn atincget_adds_within_its_width_and_atswap_writes_chosen_halves() {
    let mut rig = rig_with([0, 0xAB0E, 0, 0]);
    rig.set_gprs(4, &[3, 0, 0x1111_2222]);
    let increment = AtIncGet { addr_reg: 0, in_out_reg: 4, ofs: 1, int_width: 3 }.encode();
    rig.run(0, [increment, AtSwap { addr_reg: 0, data_reg: 6, mask: 0b10_0001, single_data_reg: true }.encode()])
        .unwrap();
    assert_eq!((l1_words(&rig), rig.gpr(4)), ([0, 0xAB01, 0x1111_0000, 0], 0xAB0E));
}

#[test]
fn a_store_of_a_whole_row_is_a_plain_write_even_just_after_an_atomic() {
    let time = |size| {
        let store = StoreInd { offset_half_reg: 2, size, to_l1: true, ..StoreInd::default() }.encode();
        rig().time([AtSwap::default().encode(), store])
    };
    // `TensixTile/L1.md`: a narrow write holds its bank for five cycles, and a whole one for one.
    assert_eq!(time(1) - time(0), 4);
}

#[test]
fn atcas_keeps_the_unit_until_l1_holds_its_value() {
    let mut rig = rig_with([0; 4]);
    rig.push(0, [AtCas { addr_reg: 0, ofs: 2, cmp_val: 5, set_val: 6 }.encode()]).unwrap();
    rig.push(1, [set(0, 1)]).unwrap();
    rig.run_to(rig.now + 100).unwrap();
    assert_eq!(rig.coprocessor.thread_status(0).unwrap().stall, Stall::L1Row(16 * ROW));
    assert_eq!(rig.load(1, GPRS).unwrap(), 0);
    rig.tile.l1.write(&mut Default::default(), Origin::HOST, 16 * ROW + 8, &[5]).unwrap();
    rig.settle().unwrap();
    assert_eq!((l1_words(&rig), rig.load(1, GPRS).unwrap()), ([0, 0, 6, 0], 1));
}

#[test]
fn atincgetptr_pushes_until_the_fifo_is_full() {
    let mut rig = rig_with([6, 6, 0, 0]);
    let push = AtIncGetPtr { addr_reg: 0, result_reg: 1, ofs: 1, int_width: 3, incr_log2: 1, no_incr: false }.encode();
    rig.push(0, [push; 3]).unwrap();
    rig.run_to(rig.now + 200).unwrap();
    assert_eq!((l1_words(&rig), rig.gpr(1), rig.coprocessor.thread_idle(0)), ([6, 2, 0, 0], 0, false));
}

#[test]
fn reg2flop_writes_thcon_configuration() {
    let mut rig = rig();
    rig.set_gprs(1, &[42]);
    rig.run(0, [Reg2Flop { input_reg: 1, flop_index: 12, size_sel: 1, ..Reg2Flop::default() }.encode()]).unwrap();
    assert_eq!(rig.coprocessor.config_word(0, 76), 42);
}

#[test]
fn the_special_setdmareg_can_zero_four_gprs_or_a_headers_fields() {
    for (result_size, expected) in [(2, [0; 4]), (3, [0xFFFF_0000, 0xFF00_FFFF, 0, !0])] {
        let mut rig = rig();
        rig.set_gprs(4, &[!0; 4]);
        rig.run(0, [SetDmaReg { result_half_reg: 10, special: true, new_value: result_size << 14 | 15 << 3 }.encode()])
            .unwrap();
        assert_eq!([4, 5, 6, 7].map(|index| rig.gpr(index)), expected);
    }
}

#[test]
fn brisc_sees_the_gprs_of_all_threads() {
    let mut rig = rig();
    rig.store(2, GPRS + 4, 0x1234).unwrap();
    assert_eq!(rig.coprocessor.load(rig.now, BRISC, GPRS + 4 * 129 + 1, 1, &mut rig.tile.events), Ok(0x12));
    assert!(rig.load(2, GPRS + 4 * 64).is_err());
}
