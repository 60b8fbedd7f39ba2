//! Assembles programs and runs them.

use std::process::Command;
use ttsim_base::CoreKind;
use ttsim_chip::{Chip, ChipSpec, Coord, Options, Start, Stop};
use ttsim_traces::Cycle;

pub const FIRST: Coord = Coord { x: 1, y: 2 };
/// Where `report` puts its values.
const RESULTS: u32 = 0x100;

const PRELUDE: &str = r"
    .option norelax
    .macro exit
        li a0, 0; li a7, 93; ecall
    .endm
    .macro put address, value
        li t5, \address; li t6, \value; sw t6, 0(t5)
    .endm
    .macro await address, value
        li t5, \address; li t6, \value
        99: fence; lw t4, 0(t5); bne t4, t6, 99b
    .endm
    .macro report index, register
        sw \register, 0x100 + 4 * (\index)(zero)
    .endm
    .macro no_l0
        csrsi 0x7c0, 8
    .endm
    .equ NIU, 0xFFB20000
    .equ ACKS, NIU + 0x204
    .equ READS, NIU + 0x208
    .equ READ, 0x10
    .equ ATOMIC, 0x11
    .equ POSTED_WRITE, 0x02
    .equ WRITE, 0x12
    .equ MULTICAST, 0x8120 | 0x80
    .macro prepare control, target_xy, target, return_xy, return, length
        await NIU + 0x40, 0
        put NIU, \target; put NIU + 8, \target_xy; put NIU + 0xC, \return; put NIU + 0x14, \return_xy
        put NIU + 0x1C, \control; put NIU + 0x20, \length
    .endm
    .macro request control, target_xy, target, return_xy, return, length
        prepare \control, \target_xy, \target, \return_xy, \return, \length
        put NIU + 0x40, 1
    .endm
";

/// Coordinates as the NIU's registers take them.
pub fn xy(x: u8, y: u8) -> u32 {
    u32::from(x) | u32::from(y) << 6
}

/// Position-independent code.
pub fn assemble(source: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.s"), format!("{PRELUDE}\n{source}\n")).unwrap();
    let steps: [(&str, &[&str]); 3] = [
        ("as", &["-march=rv32imaf_zicsr_zba_zbb_zfh_zve32f", "-mabi=ilp32", "a.s", "-o", "a.o"]),
        ("ld", &["-melf32lriscv", "-Ttext=0", "-e0", "a.o", "-o", "a.elf"]),
        ("objcopy", &["-Obinary", "a.elf", "a.bin"]),
    ];
    for (tool, arguments) in steps {
        let done = Command::new(format!("riscv64-unknown-elf-{tool}")).args(arguments).current_dir(&folder).output();
        let done = done.expect("the RISC-V binutils are installed");
        assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    }
    std::fs::read(folder.path().join("a.bin")).unwrap()
}

pub fn chip(options: Options) -> Chip {
    Chip::new(ChipSpec::named("blackhole").unwrap(), options).unwrap()
}

pub fn launch(chip: &mut Chip, tile: Coord, core: CoreKind, code: &[u8]) {
    let entry = 0x2_0000 + 0x1_0000 * core as u32;
    chip.write(tile, entry.into(), code).unwrap();
    chip.start(tile, core, &Start { entry, ..Start::default() }).unwrap();
}

/// A chip with a program on the first tile's BRISC.
pub fn loaded(source: &str) -> Chip {
    let mut chip = chip(Options::default());
    launch(&mut chip, FIRST, CoreKind::Brisc, &assemble(source));
    chip
}

pub fn run(chip: &mut Chip) -> Stop {
    chip.run(Cycle(10_000_000))
}

pub fn word(chip: &mut Chip, tile: Coord, address: u32) -> u32 {
    let mut bytes = [0; 4];
    chip.read(tile, address.into(), &mut bytes).unwrap();
    u32::from_le_bytes(bytes)
}

/// Runs a chip to its exit, and returns what the first tile reported.
pub fn results<const N: usize>(chip: &mut Chip) -> [u32; N] {
    assert_eq!(run(chip), Stop::Exited(0));
    std::array::from_fn(|index| word(chip, FIRST, RESULTS + 4 * index as u32))
}

/// The message of the fault that a program ends with.
pub fn fault(source: &str) -> String {
    match run(&mut loaded(source)) {
        Stop::Fault(fault) => fault.to_string(),
        other => panic!("{source}: {other:?}"),
    }
}
