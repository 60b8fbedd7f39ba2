//! The timestamper, the performance counters, the debug bus, the status CSRs and the tag search.

use crate::rig::{FIRST, assemble, chip, fault, launch, loaded, results, run, word};
use ttsim_base::CoreKind;
use ttsim_chip::Options;

const REGISTERS: &str = r"
    .equ DEBUG, 0xFFB12000; .equ PUSH, 0xFFE40000; .equ CONFIG, 0xFFEF0000
    .macro show index, address
        li a1, \address; lw a1, 0(a1); report \index, a1
    .endm
    .macro pause rounds
        li a1, \rounds; 98: addi a1, a1, -1; bnez a1, 98b
    .endm
    .macro bus index, daisy, group, word
        put DEBUG + 0x54, (1 << 29) | (\word << 25) | (\daisy << 16) | \group; show \index, DEBUG + 0x5C
    .endm
";

fn reports<const N: usize>(source: &str) -> [u32; N] {
    results(&mut loaded(&format!("{REGISTERS}{source}\nexit")))
}

#[test]
fn timestamps_fill_one_buffer_then_the_other_and_then_overflow() {
    let mut chip = loaded(&format!(
        "{REGISTERS} put DEBUG + 0x208, 0x800; put DEBUG + 0x20C, 0x800; put DEBUG + 0x210, 0x900; put DEBUG + 0x214, 0x900
        show 0, DEBUG + 0x1F0; put DEBUG + 0x1FC, 0xAB0; show 1, DEBUG + 0x1F0
        put DEBUG + 0x1FC, 0xCD1; show 2, DEBUG + 0x204
        put DEBUG + 0x1FC, 3; put DEBUG + 0x1FC, 0; show 3, DEBUG + 0x204
        put DEBUG + 0x204, 0x11; show 4, DEBUG + 0x204; exit"
    ));
    let [before, after, statuses @ ..] = results::<5>(&mut chip);
    assert_eq!(statuses, [1 << 14 | 1 << 8 | 1, 1 << 14 | 0x33, 0x22]);
    let [header, stamp, second, padding] = [0x8000, 0x8004, 0x9000, 0x9008].map(|at| word(&mut chip, FIRST, at));
    assert_eq!([header, second, padding], [0xAB0, 0xCD1, 0]);
    assert!((before..after).contains(&stamp));
}

#[test]
fn the_performance_counters_count_instructions_and_waits_as_in_the_plain_twin() {
    // Three SETRWC and two SFPNOP, then a SEMWAIT that holds a SETRWC until the second thread posts.
    let code = assemble(&format!(
        r"{REGISTERS}
        .macro count index, bank, output, selector
            put DEBUG + \bank + 4, \selector << 8; show \index, DEBUG + \output + 4
        .endm
        put DEBUG + 0x3C, 1; put DEBUG + 0x14, 1
        .rept 3; put PUSH, 0x37000000; .endr; .rept 2; put PUSH, 0x8F000000; .endr
        put PUSH, 0xA6200005; put PUSH, 0x37000000; pause 500; put PUSH + 0x10000, 0xA4000004; pause 50
        put DEBUG + 0x3C, 2; put PUSH, 0x37000000; pause 50
        count 0, 0, 0x100, 256; count 1, 0, 0x100, 264; count 2, 0x18, 0x120, 0; count 3, 0x18, 0x120, 1
        count 4, 0xC, 0x108, 3; count 5, 0, 0x100, 36; count 6, 0, 0x100, 35; count 7, 0, 0x100, 24
        show 8, DEBUG + 0x100; exit"
    ));
    let [fast, plain] = [false, true].map(|plain| {
        let mut chip = chip(Options { plain, ..Options::default() });
        launch(&mut chip, FIRST, CoreKind::Brisc, &code);
        results::<9>(&mut chip)
    });
    assert_eq!(fast, plain);
    let [counts @ .., waited, stalled, cycles] = fast;
    assert_eq!(counts, [7, 1, 4, 2, 5, 0]);
    assert!([waited, stalled].iter().all(|count| (1000..cycles).contains(count)), "{fast:?}");
}

#[test]
fn a_bank_of_counters_stops_after_its_period_and_says_what_it_cannot_count() {
    let source = "put DEBUG + 0x30, 100; put DEBUG + 0x34, 1; put DEBUG + 0x38, 1; pause 200
        show 0, DEBUG + 0x118; show 1, DEBUG + 0x11C; exit";
    let mut chip = loaded(&format!("{REGISTERS}{source}"));
    assert_eq!(results(&mut chip), [100, 0]);
    assert!(chip.take_notes()[0].1.to_string().contains("does not count"));
}

#[test]
fn the_debug_bus_shows_counters_and_banks_where_tt_exalens_looks() {
    // SETRWC of SrcA to 3, SrcB to 13 and Dst to 9; SETADC of unpacker 1's Y; SETDVALID of SrcB.
    let source =
        "put PUSH, 0x37000007 | (3 << 6) | (13 << 10) | (9 << 14); put PUSH, 0x50440123; put PUSH, 0x57000002; pause 9
        bus 0, 3, 2, 0; bus 1, 3, 2, 1; bus 2, 3, 2, 3; bus 3, 3, 3, 0; bus 4, 6, 2, 2; bus 5, 6, 9, 3
        bus 6, 6, 255, 2; put DEBUG + 0x48, 0x12; put DEBUG + 0x50, 0x1000; fence";
    let [words @ .., _, first, second] = reports::<10>(source);
    assert_eq!(words, [0x303, 13 << 28, 9 << 24, 9 << 2, 0x123_0123, 0x240, 0x5A5A_5A5A]);
    assert_eq!([first, second], [6, 0xA5A5_A5A5]);
    assert!(fault(&format!("{REGISTERS} bus 0, 8, 2, 0")).contains("daisy chain 8 is not modelled"));
}

#[test]
fn both_groups_of_a_core_on_the_debug_bus_show_its_pc() {
    let mut chip = loaded("nop; nop; 1: j 1b");
    let start = chip.tile(chip.id(FIRST)).unwrap().site(CoreKind::Brisc).pc;
    run(&mut chip);
    for (group, nth_word) in [(10, 0), (10, 2), (11, 1)] {
        let control: u32 = 1 << 29 | nth_word << 25 | 7 << 16 | group;
        chip.write(FIRST, 0xFFB1_2054, &control.to_le_bytes()).unwrap();
        assert_eq!(word(&mut chip, FIRST, 0xFFB1_205C), start + 8, "group {group}");
    }
}

#[test]
fn the_host_pushes_through_the_debug_bus_and_reads_dst() {
    // A core's push of another value is lost meanwhile.
    let mut chip = loaded(&format!("{REGISTERS} pause 20; put PUSH, 0x71025555; put PUSH, 0x72060006; pause 20; exit"));
    // SFPLOADI, then SFPSTORE of 16 bits to the even columns of rows 4 to 7.
    let writes = [(0xA0, 1), (0xA4, 0x7102_1234), (0xA0, 0x11), (0xA0, 1), (0xA4, 0x7206_0004), (0xA0, 0x11)];
    for (offset, value) in writes.into_iter().chain([(0x60, 1), (0x64, 0x2_3005_u32)]) {
        chip.write(FIRST, 0xFFB1_2000 + offset, &value.to_le_bytes()).unwrap();
    }
    results::<0>(&mut chip);
    assert_eq!([0xFFB1_206C, 0xFFB1_20A8].map(|address| word(&mut chip, FIRST, address)), [0x1234, 0x77]);
}

#[test]
fn a_trisc_sees_a_streams_phase_in_a_csr_until_it_freezes_it() {
    let source = "put 0xFFB40074, 5; csrr a2, 0xBC2; report 0, a2; li a2, 1 << 29; csrs 0x7C0, a2
        put 0xFFB40074, 6; csrr a2, 0xBC2; report 1, a2; exit";
    for (core, expected) in [(CoreKind::Trisc1, [5, 5]), (CoreKind::Brisc, [0, 0])] {
        let mut chip = chip(Options::default());
        launch(&mut chip, FIRST, core, &assemble(source));
        assert_eq!(results(&mut chip), expected, "{core}");
    }
}

#[test]
fn an_hpm_counter_holds_its_value_and_can_clear_on_a_read() {
    let source = "csrwi 0xB03, 7; csrr a2, 0xB03; report 0, a2; li a2, 1 << 8; csrs 0x7C0, a2
        csrr a2, 0xB03; report 1, a2; csrr a2, 0xB03; report 2, a2";
    assert_eq!(reports(source), [7, 7, 0]);
}

#[test]
fn the_tag_search_finds_invalidates_and_allocates_with_the_configuration_that_it_latched() {
    // Eight tags of 16 bits at 0x8000, of which the first four are valid.
    let source = "no_l0; put 0x8004, 0x00BB00AA; put 0x9000, 0xF; put CONFIG + 4 * 213, 0x800; put CONFIG + 4 * 214, 0xBB
        put CONFIG + 4 * 216, 0x900 << 2 | 1; put CONFIG + 4 * 217, 0x900; put CONFIG + 4 * 212, 0x800 << 1 | 1
        show 0, 0x8000; put CONFIG + 4 * 214, 0xAA; show 1, 0x8000
        put CONFIG + 4 * 219, 5 << 24; show 2, 0x8000; show 3, 0x8000; show 4, 0x9000
        put CONFIG + 4 * 219, 3; put CONFIG + 4 * 218, 1 << 17 | 0x900; show 5, 0x9000; show 6, 0x8004
        put CONFIG + 4 * 219, 1 << 25; show 7, 0x9000; put CONFIG + 4 * 218, 0; put CONFIG + 4 * 219, 0; show 8, 0x9000";
    assert_eq!(reports(source), [4, 4, 3, 0x8000_0003, 0xB, 1, 0x00BB_00AA, 0, 0]);
}

#[test]
fn ncrisc_stops_with_a_note_when_it_leaves_reset_with_no_program() {
    let mut chip = loaded(&format!(
        "{REGISTERS} put DEBUG + 0x1B0, 0x7000; pause 3000; show 0, 0xFFB1313C; put DEBUG + 0x1B0, 0x47000; exit"
    ));
    assert_eq!(results(&mut chip), [0x1_2000]);
    assert!(chip.take_notes()[0].1.to_string().contains("zeroed memory"));
}

#[test]
fn a_switch_that_is_not_modelled_gets_a_note_and_one_that_is_gets_none() {
    let cases = [
        ("li a0, 1 << 9; csrs 0x7c0, a0", Some("cfg0")),
        ("li a0, 1 << 20; csrs 0x7c0, a0", Some("cfg0")),
        ("li a0, 1 << 18 | 15; csrs 0x7c0, a0", None),
        ("put DEBUG + 0x68, 8", Some("DBG_FEATURE_DISABLE")),
        ("put DEBUG + 0x68, 1 << 11", None),
    ];
    for (source, expected) in cases {
        let mut chip = loaded(&format!("{REGISTERS}{source}; exit"));
        results::<0>(&mut chip);
        let notes: Vec<_> = chip.take_notes().iter().map(|(_, note)| note.to_string()).collect();
        assert_eq!(notes.len(), expected.iter().len(), "{source}");
        assert!(expected.is_none_or(|name| notes[0].contains(name) && notes[0].contains("not modelled")), "{source}");
    }
}
