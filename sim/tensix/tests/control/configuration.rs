//! The Configuration Unit and the cores' view of configuration.

use crate::*;
use ttsim_isa::tensix::control::*;

fn write(cfg_index: usize, input_reg: usize) -> u32 {
    WrCfg { cfg_index, is_128_bit: false, input_reg }.encode()
}

fn both_banks(rig: &Rig, word: usize) -> [u32; 2] {
    [0, 1].map(|bank| rig.coprocessor.config_word(bank, word))
}

#[test]
fn a_write_goes_to_the_threads_bank_unless_the_word_is_global() {
    let mut rig = rig();
    rig.set_gprs(0, &[7]);
    rig.run(0, [SetC16 { new_value: 1, cfg_index: 0 }.encode(), write(179, 0), write(180, 0)]).unwrap();
    rig.store(2, CONFIG + 4 * (2 * 224 + 20), 9).unwrap();
    assert_eq!([179, 180, 20].map(|word| both_banks(&rig, word)), [[0, 7], [7, 7], [9, 9]]);
    assert_eq!([rig.load(1, CONFIG + 4 * 3 * 224).unwrap(), rig.coprocessor.debug_config_word(3 * 224)], [1, 1]);
    assert!(rig.store(0, CONFIG + 4 * 3 * 224, 0).is_err());
}

#[test]
fn a_wide_write_aligns_both_ends_and_rdcfg_reads_it_back() {
    let mut rig = rig();
    rig.set_gprs(4, &[1, 2, 3, 4]);
    let wide = WrCfg { cfg_index: 67, is_128_bit: true, input_reg: 5 }.encode();
    rig.run(0, [wide, RdCfg { cfg_index: 66, result_reg: 9 }.encode()]).unwrap();
    assert_eq!((both_banks(&rig, 64), rig.gpr(9)), ([1, 0], 3));
}

#[test]
fn rmwcib_changes_the_masked_bits_of_one_byte() {
    let mut rig = rig();
    rig.store(0, CONFIG + 4, 0xFFFF_FFFF).unwrap();
    rig.run(0, [RmwCib2 { index4: 1, new_value: 0x05, mask: 0x0F }.encode()]).unwrap();
    assert_eq!(rig.coprocessor.load(rig.now, BRISC, CONFIG + 6, 2, &mut rig.tile.events), Ok(0xFFF5));
}

#[test]
fn state_reset_clears_one_bank_below_the_global_words_but_not_through_rmwcib() {
    let mut rig = rig();
    [179, 180].into_iter().for_each(|word| rig.store(0, CONFIG + 4 * (2 * 224 + word), 5).unwrap());
    rig.run(0, [RmwCib0 { index4: 4, new_value: 1, mask: 1 }.encode()]).unwrap();
    assert_eq!(both_banks(&rig, 179), [5, 5]);
    rig.run(0, [write(4, 0)]).unwrap();
    assert_eq!([179, 180].map(|word| both_banks(&rig, word)), [[0, 5], [5, 5]]);
}

#[test]
fn every_write_of_the_invalidate_mask_is_reported_once() {
    let mut rig = rig();
    for _ in 0..2 {
        rig.store(0, CONFIG + 4 * 185, 0b10110).unwrap();
        assert_eq!([(); 2].map(|()| rig.coprocessor.take_icache_invalidations()), [0b10110, 0]);
    }
}

#[test]
fn cfgshiftmask_combines_a_rotated_field_of_a_scratch_word() {
    let cases = [
        (0, false, 0x1234_5C78),
        (1, true, 0x0000_0400),
        (2, true, 0x1234_5A78),
        (3, true, 0x1234_6278),
        (4, true, 0xFFFF_F7FF),
        (5, true, 0x1234_5278),
        (6, true, 0xEDCB_A587),
        (7, false, 0x1234_4478),
    ];
    for (alu_mode, keep_old_bits, expected) in cases {
        let mut rig = rig();
        rig.store(0, CONFIG + 4 * 76, 0x1234_5678).unwrap();
        rig.store(0, CONFIG + 4 * 210, 0xFC).unwrap();
        let fields =
            CfgShiftMask { cfg_index: 76, scratch_index: 3, rotate_amt: 24, mask_width: 3, alu_mode, keep_old_bits };
        rig.run(1, [fields.encode()]).unwrap();
        assert_eq!(both_banks(&rig, 76)[0], expected, "mode {alu_mode}");
    }
}

#[test]
fn the_pipeline_keeps_instructions_in_order() {
    let shift_mask = CfgShiftMask { cfg_index: 76, ..CfgShiftMask::default() }.encode();
    let (byte, stream) = (RmwCib0::default().encode(), StreamWrCfg::default().encode());
    let cases = [
        ([write(0, 0); 4], 5),
        ([byte; 4], 4),
        ([shift_mask; 4], 8),
        ([stream; 4], 8),
        ([write(0, 0), byte, write(0, 0), byte], 6),
    ];
    for (words, cycles) in cases {
        assert_eq!(rig().time(words), cycles, "{words:x?}");
    }
}

#[test]
fn streamwrcfg_copies_a_register_of_the_selected_stream() {
    let mut rig = rig();
    rig.tile.registers.insert(0xFFB4_5000 + 4 * 10, 0xABCD);
    let copy = StreamWrCfg { cfg_index: 76, reg_index: 10, stream_select: 1 }.encode();
    rig.run(0, [SetC16 { new_value: 5, cfg_index: 60 }.encode(), copy]).unwrap();
    assert_eq!(both_banks(&rig, 76), [0xABCD, 0]);
}

#[test]
fn thcon_reset_holds_its_words_at_zero_and_stops_the_scalar_unit() {
    let mut rig = rig();
    [63, 64].into_iter().for_each(|word| rig.store(0, CONFIG + 4 * word, 5).unwrap());
    rig.coprocessor.soft_reset(rig.now, 1 << 9);
    rig.run(0, [set(0, 3), write(65, 0), add(0, 1)]).unwrap();
    assert_eq!(([63, 64, 65].map(|word| both_banks(&rig, word)[0]), rig.gpr(0)), ([5, 0, 0], 3));
    rig.coprocessor.soft_reset(rig.now, 0);
    rig.settle().unwrap();
    assert_eq!(rig.gpr(0), 4);
}
