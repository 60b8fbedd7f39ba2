//! docs/coverage.md is generated from the instruction table. `TTSIM_BLESS=1` rewrites it.

use std::fmt::Write;
use ttsim_isa::{Arch, tensix::rows};

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/coverage.md");

fn page() -> String {
    let (all, modelled) =
        (rows(Arch::Blackhole).count(), rows(Arch::Blackhole).filter(|row| row.missing.is_none()).count());
    let mut page = format!(
        "# Tensix instruction coverage\n\n\
         {modelled} of Blackhole's {all} opcodes are modelled. Any other stops the run with exit status 125 and the \
         reason below.\nThe last column ends with the page of the manual.\n\n\
         This page is generated from the tables in `isa/src/tensix`, by\n\
         `TTSIM_BLESS=1 cargo test -p ttsim-tensix --test control coverage`.\n\n\
         | Opcode | Instruction | Unit | Modelled | What it does |\n|---|---|---|---|---|\n"
    );
    for row in rows(Arch::Blackhole) {
        let modelled = row.missing.map_or("yes".into(), |why| format!("no: {why}"));
        let (opcode, mnemonic, summary) = (row.opcode, row.mnemonic, row.summary.replace('|', "\\|"));
        writeln!(page, "| `{opcode:#04x}` | `{mnemonic}` | {:?} | {modelled} | {summary} |", row.unit).unwrap();
    }
    page
}

#[test]
fn the_table_lists_all_137_opcodes() {
    assert_eq!(rows(Arch::Blackhole).count(), 137);
}

#[test]
fn the_coverage_page_matches_the_table() {
    if std::env::var_os("TTSIM_BLESS").is_some() {
        std::fs::write(PATH, page()).unwrap();
    }
    assert!(std::fs::read_to_string(PATH).unwrap() == page(), "docs/coverage.md is stale; rerun with TTSIM_BLESS=1");
}
