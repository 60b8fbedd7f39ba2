//! The Tensix instruction set: one table for each group of execution units.

#[macro_use]
mod table;

pub mod control;
pub mod fpu;
pub mod pack;
pub mod sfpu;
pub mod unpack;

pub use table::{Field, Operand, Row, Unit};

const TABLES: [&[Row]; 5] = [control::ROWS, fpu::ROWS, sfpu::ROWS, unpack::ROWS, pack::ROWS];

static BY_OPCODE: [Option<&Row>; 256] = {
    let mut rows = [None; 256];
    let mut table = 0;
    while table < TABLES.len() {
        let mut index = 0;
        while index < TABLES[table].len() {
            let row = &TABLES[table][index];
            assert!(rows[row.opcode as usize].is_none(), "two instructions share an opcode");
            rows[row.opcode as usize] = Some(row);
            index += 1;
        }
        table += 1;
    }
    rows
};

/// The table row of an instruction word, if its opcode exists.
#[inline]
pub const fn row(word: u32) -> Option<&'static Row> {
    BY_OPCODE[(word >> 24) as usize]
}

/// Every instruction, in order of opcode.
pub fn rows() -> impl Iterator<Item = &'static Row> {
    BY_OPCODE.iter().flatten().copied()
}

/// The mnemonic and non-zero fields of an instruction word.
pub fn disassemble(word: u32) -> String {
    let Some(row) = row(word) else { return format!(".tensix {word:#010x}") };
    let fields = row.fields.iter().filter(|field| field.of(word) != 0).map(|field| match field.of(word) {
        small @ ..10 => format!(" {}={small}", field.name),
        large => format!(" {}={large:#x}", field.name),
    });
    std::iter::once(row.mnemonic.to_owned()).chain(fields).collect()
}
