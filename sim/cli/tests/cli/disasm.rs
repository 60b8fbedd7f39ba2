//! `ttsim disasm`.

use crate::support::Sandbox;

#[test]
fn a_listing_has_labels_and_both_instruction_sets() {
    let sandbox = Sandbox::new();
    // SEMPOST is 0xA4, and `.ttinsn` rotates a word left by two bits.
    sandbox.write("a.s", ".globl _start\n_start: addi a0, a0, -1\nagain: .word 0x90000012\nbne a0, zero, again\n");
    for (flags, base) in [("-nostdlib -Wl,-Ttext=0x10000", 0x10000), ("-c -mno-relax", 0)] {
        sandbox.gcc(&format!("{flags} a.s -o a.elf"));
        let listing = sandbox.ttsim("disasm a.elf").stdout;
        let branch = format!("bne a0, zero, {:#x}\n", base + 4);
        for line in [&format!("{base:08x} <_start>:"), "fff50513  addi a0, a0, -1\n", "90000012  SEMPOST ", &branch] {
            assert!(listing.contains(line), "no `{line}` in {listing}");
        }
    }
    sandbox.ttsim("disasm a.s").assert_fails(2, &["not an ELF"]);
}

#[test]
fn single_words_are_read_as_hexadecimal() {
    let sandbox = Sandbox::new();
    sandbox.ttsim("disasm --riscv 0xfff5_0513 00100073").assert_exits(0, "addi a0, a0, -1\nebreak\n");
    sandbox.ttsim("disasm --tensix 0x02000000").assert_exits(0, "NOP\n");
}
