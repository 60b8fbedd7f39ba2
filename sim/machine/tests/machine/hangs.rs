//! Accesses that hang cards. Each is noted with the tile and the core that made it, and its correct twin is not.

use crate::rig::{FIRST, Rig, assemble, chip, launch, loaded, run, xy};
use ttsim_base::{CoreKind, Hang, NoteKind, Site};
use ttsim_chip::Options;
use ttsim_machine::Stop;
use ttsim_traces::TranslatedCoord;

const SECOND: TranslatedCoord = TranslatedCoord { x: 2, y: 2 };

/// Runs a chip to its end, and returns who did what.
fn notes(chip: &mut Rig) -> Vec<(TranslatedCoord, CoreKind, NoteKind)> {
    assert_eq!(run(chip), Stop::Exited(0));
    chip.take_notes().into_iter().map(|(tile, note)| (tile, note.site.core, note.kind)).collect()
}

fn by_first(core: CoreKind, hang: Hang, expected: bool) -> Vec<(TranslatedCoord, CoreKind, NoteKind)> {
    expected.then_some((FIRST, core, NoteKind::Hang(hang))).into_iter().collect()
}

#[test]
fn both_nocs_may_use_a_dram_endpoint_only_in_turn() {
    let read = |noc: u32, tile: TranslatedCoord, endpoint: u32, delay: u32| {
        let here = xy(tile.x, tile.y);
        assemble(&format!(
            ".equ NIU, {}; li a0, {delay}; 1: addi a0, a0, -1; bgtz a0, 1b
             request READ, {endpoint}, 0x100000, {here}, 0x80000, 16384; await NIU + 0x208, 1; exit",
            0xFFB2_0000 + (noc << 16)
        ))
    };
    let (endpoint, neighbour) = (xy(17, 12), xy(17, 13));
    let cases = [(1, endpoint, 0, true), (1, endpoint, 2000, false), (1, neighbour, 0, false), (0, endpoint, 0, false)];
    for (noc, second_endpoint, delay, hangs) in cases {
        for options in [Options::default(), Options { plain: true, ..Options::default() }] {
            let mut chip = chip(options);
            launch(&mut chip, FIRST, CoreKind::Brisc, &read(0, FIRST, endpoint, 0));
            launch(&mut chip, SECOND, CoreKind::Ncrisc, &read(noc, SECOND, second_endpoint, delay));
            let both = [(FIRST, CoreKind::Brisc), (SECOND, CoreKind::Ncrisc)];
            let expected = both.map(|(tile, core)| (tile, core, NoteKind::Hang(Hang::DramOnBothNocs)));
            assert_eq!(notes(&mut chip), if hangs { &expected[..] } else { &[] }, "{noc} {second_endpoint} {delay}");
        }
    }
}

#[test]
fn a_local_ram_answers_only_while_its_core_is_out_of_reset() {
    let (here, there) = (xy(FIRST.x, FIRST.y), xy(SECOND.x, SECOND.y));
    let cases = [
        (SECOND, format!("request READ, {there}, 0xFFB16000, {here}, 0x80000, 4; await READS, 1")),
        (SECOND, format!("request POSTED_WRITE, {here}, 0x80000, {there}, 0xFFB16000, 4")),
        (FIRST, "li a0, 0xFFB16000; lw a0, 0(a0)".to_owned()),
        (FIRST, "put 0xFFB16000, 1".to_owned()),
    ];
    for (owner, source) in cases {
        for in_reset in [true, false] {
            let mut chip = loaded(&format!("{source}; exit"));
            if !in_reset {
                launch(&mut chip, owner, CoreKind::Ncrisc, &assemble("exit"));
            }
            assert_eq!(notes(&mut chip), by_first(CoreKind::Brisc, Hang::LocalRamInReset, in_reset), "{source}");
        }
    }
}

#[test]
fn the_host_is_named_when_it_reads_the_local_ram_of_a_core_in_reset() {
    let mut chip = loaded("exit");
    chip.read(FIRST, 0xFFB1_4000, &mut [0; 4]).unwrap();
    assert_eq!(chip.take_notes(), []);
    chip.read(FIRST, 0xFFB1_6000, &mut [0; 4]).unwrap();
    let notes: Vec<_> = chip.take_notes().into_iter().map(|(tile, note)| (tile, note.site, note.kind)).collect();
    assert_eq!(notes, [(FIRST, Site::HOST, NoteKind::Hang(Hang::LocalRamInReset))]);
}

#[test]
fn the_noc_must_leave_a_local_ram_alone_while_it_is_cleared() {
    let here = xy(FIRST.x, FIRST.y);
    for (delay, expected) in [(0, 1), (2048, 0)] {
        let mut chip = loaded(&format!(
            "put 0x12000, 0x6F; put 0xFFB121B0, 0x7000; li a0, {delay}; 1: addi a0, a0, -1; bgtz a0, 1b
             request READ, {here}, 0xFFB16000, {here}, 0x80000, 4; await READS, 1; exit"
        ));
        assert_eq!(run(&mut chip), Stop::Exited(0));
        let notes = chip.take_notes();
        assert_eq!(notes.len(), expected, "{notes:?}");
        assert!(notes.iter().all(|(_, note)| note.what.contains("still being cleared")));
    }
}

#[test]
fn an_inline_write_is_safe_only_for_a_register() {
    for (address, hangs) in [(0x8_0000_u32, true), (0xFFB1_2070, false)] {
        let mut chip = loaded(&format!("request WRITE | 8, {}, {address}, 0, 0, 15; exit", xy(SECOND.x, SECOND.y)));
        assert_eq!(notes(&mut chip), by_first(CoreKind::Brisc, Hang::InlineWriteToL1, hangs));
    }
}

#[test]
fn a_linked_request_must_be_followed_by_one_on_the_same_route_and_channel() {
    let (here, there, linked, channel_1) = (xy(FIRST.x, FIRST.y), xy(SECOND.x, SECOND.y), 0x40, 0x2080);
    for (control, to, hangs) in [(channel_1, there, false), (channel_1, here, true), (0x80, there, true)] {
        let mut chip = loaded(&format!(
            "request WRITE | {channel_1} | {linked}, {here}, 0x80000, {there}, 0x90000, 16
             request WRITE | {control}, {here}, 0x80000, {to}, 0x90000, 16; exit"
        ));
        assert_eq!(notes(&mut chip), by_first(CoreKind::Brisc, Hang::BrokenLink, hangs), "{control:#x} {to}");
    }
}

#[test]
fn a_linked_request_must_not_be_the_last() {
    let (here, there) = (xy(FIRST.x, FIRST.y), xy(SECOND.x, SECOND.y));
    let mut chip = loaded(&format!("request WRITE | 0x40, {here}, 0x80000, {there}, 0x90000, 16; exit"));
    assert_eq!(notes(&mut chip), by_first(CoreKind::Brisc, Hang::BrokenLink, true));
}

#[test]
fn a_load_from_ttsync_must_end_before_one_from_a_semaphore_starts() {
    for (between, hangs) in [("nop", true), ("andi t1, t1, 0", false), (".rept 7; nop; .endr", false)] {
        let mut chip = chip(Options::default());
        // Twenty DMANOPs keep the thread busy.
        let source = format!(
            "li t0, 0xFFE80000; li t2, 0xFFE40000; li t3, 0x60000000; li a0, 20
             1: sw t3, 0(t2); sw t3, 0(t2); addi a0, a0, -2; bnez a0, 1b
             sw t3, 0(t2); lw t1, 4(t0); {between}; lw t2, 0x20(t0); exit"
        );
        launch(&mut chip, FIRST, CoreKind::Trisc1, &assemble(&source));
        assert_eq!(notes(&mut chip), by_first(CoreKind::Trisc1, Hang::LoadBehindTtsync, hangs), "{between}");
    }
}

#[test]
fn the_top_16_mib_of_a_dram_channel_are_reserved() {
    for (address, expected) in [(0xFEFF_FFC0_u32, 0), (0xFF00_0000, 1)] {
        let (here, dram) = (xy(FIRST.x, FIRST.y), xy(17, 12));
        let mut chip = loaded(&format!("request WRITE, {here}, 0x80000, {dram}, {address}, 64; exit"));
        assert_eq!(notes(&mut chip).len(), expected, "{address:#x}");
    }
}
