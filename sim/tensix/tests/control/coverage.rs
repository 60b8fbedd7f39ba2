//! docs/coverage.md is generated from the instruction table. `TTSIM_BLESS=1` rewrites it.

use std::fmt::Write;
use ttsim_isa::Arch;
use ttsim_isa::tensix::{Row, row, rows};

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/coverage.md");

fn page() -> String {
    let [blackhole, wormhole] = Arch::ALL.map(|arch| {
        format!("{} of {arch:?}'s {}", rows(arch).filter(|row| row.missing.is_none()).count(), rows(arch).count())
    });
    let mut page = format!(
        "# Tensix instruction coverage\n\n\
         {blackhole} opcodes are modelled, and {wormhole}. In each chip's column:\n\n\
         - `yes` means that the instruction is modelled.\n\
         - `no` means that the instruction is not modelled. Executing it stops the run with exit status 125, and the \
         last column gives the reason.\n\
         - `-` means that the chip does not have the instruction.\n\n\
         The description of a modelled instruction ends with its source: a page of Tenstorrent's ISA manual, or \
         Tenstorrent's instruction list, `assembly.yaml`.\n\n\
         This page is generated from the tables in `isa/src/tensix`. To regenerate it, run\n\
         `TTSIM_BLESS=1 cargo test -p ttsim-tensix --test control coverage`.\n\n\
         | Opcode | Instruction | Unit | Blackhole | Wormhole | What it does |\n|---|---|---|---|---|---|\n"
    );
    for opcode in 0..=u32::from(u8::MAX) {
        let both = Arch::ALL.map(|arch| row(arch, opcode << 24));
        let Some(&Row { mnemonic, unit, summary, missing, .. }) = both[0].or(both[1]) else { continue };
        let [first, second] = both.map(|row| row.map_or("-", |row| if row.missing.is_some() { "no" } else { "yes" }));
        let what = summary.replace('|', "\\|") + &missing.map_or(String::new(), |why| format!(" Not modelled: {why}."));
        writeln!(page, "| `{opcode:#04x}` | `{mnemonic}` | {unit:?} | {first} | {second} | {what} |").unwrap();
    }
    page
}

/// The counts are those of each chip's `ckernel_ops.h`.
#[test]
fn the_table_lists_every_opcode_of_both_chips() {
    assert_eq!(Arch::ALL.map(|arch| rows(arch).count()), [137, 128]);
}

#[test]
fn the_coverage_page_matches_the_table() {
    if std::env::var_os("TTSIM_BLESS").is_some() {
        std::fs::write(PATH, page()).unwrap();
    }
    assert!(std::fs::read_to_string(PATH).unwrap() == page(), "docs/coverage.md is stale; rerun with TTSIM_BLESS=1");
}
