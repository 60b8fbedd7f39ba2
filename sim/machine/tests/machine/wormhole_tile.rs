//! Wormhole as a host sees it, its tiles' registers, and tiles that are fused off. `WormholeB0/`

use crate::rig::{Rig, assemble, launch, run, word, xy};
use ttsim_base::CoreKind;
use ttsim_chip::{ChipSpec, Options};
use ttsim_machine::Stop;
use ttsim_traces::TranslatedCoord;

const FIRST: TranslatedCoord = TranslatedCoord { x: 1, y: 1 };

fn on(board: &str) -> Rig {
    Rig::new(ChipSpec::on_board(board).unwrap(), Options::default())
}

fn bar(chip: &Rig, number: u32) -> u64 {
    u64::from(chip.chip(ttsim_base::ChipId::FIRST).config_word(0x10 + 4 * number) & !15)
        | u64::from(chip.chip(ttsim_base::ChipId::FIRST).config_word(0x14 + 4 * number)) << 32
}

fn aim(chip: &mut Rig, window: u64, bits: u64) {
    chip.bar_write(bar(chip, 0) + 0x1FC0_0000 + 8 * window, &bits.to_le_bytes()).unwrap();
}

fn bar_word(chip: &mut Rig, number: u32, offset: u64) -> u32 {
    let mut bytes = [0; 4];
    chip.bar_read(bar(chip, number) + offset, &mut bytes).unwrap();
    u32::from_le_bytes(bytes)
}

#[test]
fn windows_of_three_sizes_reach_dram_and_a_multicast_passes_over_a_fused_row() {
    let mut chip = on("n150");
    assert_eq!(chip.chip(ttsim_base::ChipId::FIRST).config_word(0), 0x401E_1E52);
    aim(&mut chip, 1, 16 | u64::from(xy(0, 0)) << 16);
    aim(&mut chip, 157, 8 | u64::from(xy(0, 11)) << 15);
    aim(&mut chip, 185, 1 | u64::from(xy(16, 18)) << 12);
    chip.bar_write(bar(&chip, 0) + (1 << 20) + 8, &[7]).unwrap();
    assert_eq!([bar_word(&mut chip, 0, 0x09E0_0008), bar_word(&mut chip, 4, 8)], [7, 7]);

    aim(&mut chip, 0, u64::from(xy(1, 7) << 12 | xy(1, 9)) << 16 | 1 << 41);
    chip.bar_write(bar(&chip, 0) + 0x40, &[6]).unwrap();
    assert_eq!([22, 23, 24, 25].map(|y| word(&mut chip, TranslatedCoord { x: 18, y }, 0x40)), [0, 6, 6, 0]);
}

#[test]
fn arc_tells_which_fuse_is_blown() {
    const RESET_UNIT: u64 = 0x1FF3_0000;
    let mut chip = on("n150");
    for (offset, value) in [(0x74, 0xAA57_u32), (0x100, 1 << 16)] {
        chip.bar_write(bar(&chip, 0) + RESET_UNIT + offset, &value.to_le_bytes()).unwrap();
    }
    // Row 8 is the seventh on the die.
    assert_eq!([0x74, 0x6C].map(|offset| bar_word(&mut chip, 0, RESET_UNIT + offset)), [0x57, 1 << 6]);
}

#[test]
fn arc_reports_the_clock_of_its_power_state_and_refuses_an_unknown_message() {
    const RESET_UNIT: u64 = 0x1FF3_0000;
    let mut chip = on("n150");
    let mut send = |code: u32| {
        for (offset, value) in [(0x74, 0xAA00 | code), (0x100, 1 << 16)] {
            chip.bar_write(bar(&chip, 0) + RESET_UNIT + offset, &value.to_le_bytes()).ok()?;
        }
        Some(bar_word(&mut chip, 0, RESET_UNIT + 0x6C))
    };
    // Go idle, get the clock, go busy, get the clock, and read the flash memory.
    assert_eq!([0x54, 0x34, 0x52, 0x34, 0x2A].map(&mut send), [Some(0), Some(500), Some(0), Some(1000), None]);
}

#[test]
fn a_core_starts_where_the_coprocessors_configuration_says_and_keeps_its_ram() {
    let mut chip = on("n150");
    let counts_its_starts = "li a0, 0xFFB00000; lw a1, 0(a0); addi a1, a1, 1; sw a1, 0(a0); report 0, a1; 1: j 1b";
    chip.write(FIRST, 0x8000, &assemble(counts_its_starts)).unwrap();
    let source = "put 0xFFEF0000 + 4 * 162, 0x8000; put 0xFFEF0000 + 4 * 163, 1; await 0xFFEF0000 + 4 * 163, 1
        put 0xFFB121B0, 0x7000; await 0x100, 1; put 0xFFB121B0, 0x47000; put 0xFFB121B0, 0x7000; await 0x100, 2; exit";
    launch(&mut chip, FIRST, CoreKind::Brisc, &assemble(source));
    assert_eq!(run(&mut chip), Stop::Exited(0));
}

#[test]
fn a_stream_counts_in_wormholes_registers() {
    let mut chip = on("n150");
    for (register, value) in [(4, 5_u32), (34, 3 << 6)] {
        chip.write(FIRST, 0xFFB4_1000 + 4 * register, &value.to_le_bytes()).unwrap();
    }
    assert_eq!([4, 64].map(|register| word(&mut chip, FIRST, 0xFFB4_1000 + 4 * register)), [5, 8]);
}

#[test]
fn what_only_blackhole_maps_is_a_fault() {
    // The slow path, a reset PC, a snapshot of a PC, and Dst.
    for address in [0xFFB1_4000_u32, 0xFFB1_2228, 0xFFB1_3138, 0xFFBD_8000] {
        let mut chip = on("n150");
        launch(&mut chip, FIRST, CoreKind::Trisc0, &assemble(&format!("li a0, {address}; lw a0, 0(a0); exit")));
        assert!(matches!(run(&mut chip), Stop::Fault(_)), "{address:#x}");
    }
}

#[test]
fn an_access_to_a_fused_off_tile_is_a_fault() {
    let (mut chip, here) = (on("p100"), xy(1, 2));
    for (x, y) in [(15, 2), (18, 21), (1, 1)] {
        let breach = chip.read(TranslatedCoord { x, y }, 0, &mut [0]).unwrap_err();
        assert!(breach.to_string().contains(&format!("({x},{y}) is fused off")), "{breach}");
    }
    let source = format!("request READ, {}, 0x100, {here}, 0x100, 4; await READS, 1; exit", xy(16, 5));
    launch(&mut chip, crate::rig::FIRST, CoreKind::Brisc, &assemble(&source));
    assert!(matches!(run(&mut chip), Stop::Fault(fault) if fault.to_string().contains("(16,5) is fused off")));
}
