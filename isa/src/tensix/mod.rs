//! The Tensix instruction set: the execution units' tables, and look-ups across them.

#[macro_use]
mod table;

mod config;
pub mod control;
pub mod fpu;
mod misc;
pub mod pack;
mod scalar;
pub mod sfpu;
pub mod unpack;

pub use table::{Field, Row, Unit};

use crate::Arch;
use table::Operand;

const TABLES: [&[Row]; 8] =
    [control::ROWS, config::ROWS, misc::ROWS, scalar::ROWS, fpu::ROWS, sfpu::ROWS, unpack::ROWS, pack::ROWS];

const fn by_opcode(arch: Arch) -> [Option<&'static Row>; 256] {
    let mut rows = [None; 256];
    let mut table = 0;
    while table < TABLES.len() {
        let mut index = 0;
        while index < TABLES[table].len() {
            let row = &TABLES[table][index];
            if table::exists(row.only, arch) {
                assert!(rows[row.opcode as usize].is_none(), "two instructions share an opcode");
                rows[row.opcode as usize] = Some(row);
            }
            index += 1;
        }
        table += 1;
    }
    rows
}

static BY_OPCODE: [[Option<&Row>; 256]; 2] = [by_opcode(Arch::Blackhole), by_opcode(Arch::Wormhole)];

/// The table row of an instruction word, if the chip has its opcode.
#[inline]
pub const fn row(arch: Arch, word: u32) -> Option<&'static Row> {
    BY_OPCODE[arch as usize][(word >> 24) as usize]
}

/// Every instruction of a chip, in order of opcode.
pub fn rows(arch: Arch) -> impl Iterator<Item = &'static Row> {
    BY_OPCODE[arch as usize].iter().flatten().copied()
}

/// The mnemonic and non-zero fields of an instruction word.
pub fn disassemble(arch: Arch, word: u32) -> String {
    let Some(row) = row(arch, word) else { return format!(".tensix {word:#010x}") };
    let fields = row.fields(arch).filter(|field| field.of(word) != 0).map(|field| match field.of(word) {
        small @ ..10 => format!(" {}={small}", field.name),
        large => format!(" {}={large:#x}", field.name),
    });
    std::iter::once(row.mnemonic.to_owned()).chain(fields).collect()
}
