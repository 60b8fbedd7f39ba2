//! Where Wormhole's unit differs.

use super::*;

fn bench() -> Bench {
    Bench::on(Arch::Wormhole)
}

#[test]
fn a_missing_gap_after_a_multiply_add_is_noted_and_either_waited_for_or_reads_the_old_value() {
    let noted = &["missing-sfpnop"][..];
    let cases = [(1, &[][..], 4, ONE, noted), (0, &[], 3, 7, noted), (0, &[NOP], 4, ONE, &[])];
    for (missing_nop_waits, gap, cycles, expected, events) in cases {
        let mut bench = Bench { sfpu: Sfpu::new(SfpuTiming { missing_nop_waits, ..SfpuTiming::WORMHOLE }), ..bench() };
        let words = [&[integer(0, 7), mad(0, UNITY, UNITY, ZERO)], gap, &[copy(1, 0)]].concat();
        assert_eq!(bench.run(&words), cycles);
        assert_eq!((bench.lreg(1)[0], bench.noted_pages() == events), (expected, true));
    }
}

#[test]
fn a_register_that_is_named_but_not_read_needs_no_gap() {
    let mut bench = bench();
    bench.run(&[mad(0, UNITY, UNITY, ZERO), SfpStochRnd { vc: 1, vd: 1, ..SfpStochRnd::default() }.encode()]);
    assert_eq!((bench.lreg(0)[0], bench.noted_pages().len()), (ONE, 0));
}

#[test]
fn a_swap_stalls_the_next_instruction_and_a_shuffle_does_not() {
    let mut bench = bench();
    assert_eq!(bench.run(&[SfpSwap::default().encode(), copy(2, 1)]), 3);
    assert_eq!(bench.run(&[SfpShft2 { imm12: 0, vc: RAMP, vd: 0, mod1: 3 }.encode(), copy(2, 1)]), 2);
    assert_eq!(bench.noted_pages(), ["SFPSHFT2.md"]);
}

#[test]
fn a_sideways_shift_brings_in_the_lanes_of_the_last_rotation() {
    let shuffle = |vc, vd, mod1| SfpShft2 { imm12: 0, vc, vd, mod1 }.encode();
    let mut bench = bench();
    bench.run(&[shuffle(RAMP, ZERO, 3), NOP, shuffle(UNITY, 0, 4), NOP]);
    bench.run(&[shuffle(ZERO, ZERO, 3), NOP, shuffle(UNITY, 1, 4), NOP]);
    assert_eq!([0, 1, 8].map(|lane| bench.lreg(0)[lane]), [14, ONE, 30]);
    assert_eq!([0, 1, 8].map(|lane| bench.lreg(1)[lane]), [0, ONE, 0]);
}

#[test]
fn the_modes_that_came_with_blackhole_are_ignored() {
    let cases = [
        ("no negation", SfpMad { va: UNITY, vb: UNITY, vc: UNITY, vd: 0, mod1: 3 }.encode(), 0x4000_0000),
        ("no third register", SfpOr { vb: UNITY, vc: ZERO, vd: 0, mod1: 1 }.encode(), -8_i32 as u32),
        ("no arithmetic shift", SfpShft { imm12: -1_i32 as u32, vc: ZERO, vd: 0, mod1: 7 }.encode(), 0x7FFF_FFFC),
        ("no cast between integers", SfpCast { vc: 1, vd: 0, mod1: 2 }.encode(), ONE),
    ];
    for (case, word, expected) in cases {
        let mut bench = bench();
        bench.run(&[integer(0, -8), integer(1, 1), word]);
        assert_eq!(bench.lreg(0)[0], expected, "{case}");
    }
}

#[test]
fn stores_and_loads_convert_to_and_from_twos_complement() {
    let minus_five = -5_i32 as u32;
    let cases = [
        ("FP32 keeps denormals", [3, 3], SIGN | 5, SIGN | 5),
        ("INT8 loads seven bits", [5, 5], SIGN | 0x3FF, SIGN | 0x7F),
        ("INT32_SM stores a magnitude", [12, 4], minus_five, SIGN | 5),
        ("INT32_SM loads a complement", [4, 12], SIGN | 5, minus_five),
        ("INT8_COMP stores a magnitude", [13, 5], minus_five, SIGN | 5),
        ("INT8_COMP loads a complement", [5, 13], SIGN | 0x3FF, -0x3FF_i32 as u32),
    ];
    for (case, [store, load], stored, loaded) in cases {
        let mut bench = bench();
        bench.configure(11, stored);
        bench.run(&[SfpStore { vd: 11, mod0: store, addr_mod: 0, imm10: 2 }.encode_on(Arch::Wormhole)]);
        bench.run(&[SfpLoad { vd: 1, mod0: load, addr_mod: 0, imm10: 2 }.encode_on(Arch::Wormhole)]);
        assert_eq!(bench.lreg(1), [loaded; 32], "{case}");
    }
}

#[test]
fn looking_at_a_full_stack_copies_its_top_to_its_bottom() {
    let [push, pop] = [SfpPushC::default().encode(), SfpPopC::default().encode()];
    let (disable_all, look) = (SfpEnCc { imm2: 1, vd: 0, mod1: 10 }.encode(), SfpPopC { vd: 0, mod1: 1 }.encode());
    for (arch, enabled) in [(Arch::Blackhole, true), (Arch::Wormhole, false)] {
        let mut bench = Bench::on(arch);
        bench.run(&[&[push, disable_all][..], &[push; 7], &[look], &[pop; 8]].concat());
        assert_eq!(bench.sfpu.any_lane_enabled(), enabled, "{arch:?}");
    }
}

#[test]
fn by_default_a_missing_gap_reads_the_old_value() {
    let mut bench = bench();
    bench.run(&[integer(0, 7), mad(0, UNITY, UNITY, ZERO), copy(1, 0)]);
    assert_eq!((bench.lreg(1)[0], bench.events.take_notes()[0].kind.warning()), (7, Some("missing-sfpnop")));
}
