//! From a word to an integer instruction.

use super::registers::SINK;
use super::table::{Format, Op};

/// A decoded instruction. Registers that it does not read are 0, and `rd` is [`SINK`] if it writes none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, borsh::BorshSerialize, borsh::BorshDeserialize)]
#[repr(align(8))]
pub struct Instruction {
    /// The operation.
    pub op: Op,
    /// The destination register.
    pub rd: u8,
    /// The first source register.
    pub rs1: u8,
    /// The second source register.
    pub rs2: u8,
    /// The immediate, sign-extended; its [`Format`] says where it is anything else.
    pub imm: u32,
}

/// The Tensix instruction in a word that is a `.ttinsn`.
#[inline]
pub fn inline_tensix(word: u32) -> Option<u32> {
    (word & 3 != 3).then_some(word.rotate_right(2))
}

/// Decodes a word. One that is no instruction gives [`Op::Illegal`].
#[inline]
pub fn decode(word: u32) -> Instruction {
    let op = if inline_tensix(word).is_some() { Op::Ttinsn } else { Op::of(word) };
    let field = |shift: u32| (word >> shift) as u8 & 31;
    let (rd, rs1, rs2) = (if field(7) == 0 { SINK } else { field(7) }, field(15), field(20));
    let signed = |shift: u32| ((word as i32) >> shift) as u32;
    let (rd, rs1, rs2, imm) = match op.format() {
        Format::Register | Format::Atomic => (rd, rs1, rs2, 0),
        Format::Unary => (rd, rs1, 0, 0),
        Format::Immediate | Format::Load | Format::Indirect => (rd, rs1, 0, signed(20)),
        Format::Shift => (rd, rs1, 0, u32::from(rs2)),
        Format::Store => (SINK, rs1, rs2, signed(20) & !31 | u32::from(field(7))),
        Format::Branch => {
            (SINK, rs1, rs2, signed(19) & !0xFFF | (word << 4) & 0x800 | (word >> 20) & 0x7E0 | (word >> 7) & 0x1E)
        }
        Format::Upper => (rd, 0, 0, word & !0xFFF),
        Format::Jump => {
            (rd, 0, 0, signed(11) & !0xF_FFFF | word & 0xF_F000 | (word >> 9) & 0x800 | (word >> 20) & 0x7FE)
        }
        Format::Csr => (rd, rs1, 0, word >> 20),
        Format::CsrImmediate => (rd, 0, 0, word >> 20 | u32::from(rs1) << 12),
        Format::Fence | Format::Exact | Format::Word => (SINK, 0, 0, word),
        Format::Tensix => (SINK, 0, 0, inline_tensix(word).unwrap_or(0)),
    };
    Instruction { op, rd, rs1, rs2, imm }
}

/// Decodes a word for a core that has no extension but M.
#[inline]
pub fn decode_rv32im(word: u32) -> Instruction {
    let instruction = decode(word);
    if instruction.op.is_in_rv32im() {
        instruction
    } else {
        Instruction { op: Op::Illegal, rd: SINK, rs1: 0, rs2: 0, imm: word }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_match_the_assembler() {
        let cases = [
            (0xFFF5_0513, Op::Addi, 10, 10, 0, -1),
            (0xFEB5_2E23, Op::Sw, SINK, 10, 11, -4),
            (0xFE05_1EE3, Op::Bne, SINK, 10, 0, -4),
            (0x0010_00EF, Op::Jal, 1, 0, 0, 2048),
            (0xFFDF_F06F, Op::Jal, SINK, 0, 0, -4),
            (0x4035_5513, Op::Srai, 10, 10, 0, 3),
            (0x6985_5513, Op::Grevi, 10, 10, 0, 24),
            (0x0805_4533, Op::Pack, 10, 10, 0, 0),
            (0x7C04_6073, Op::Csrrsi, SINK, 0, 0, 0x87C0),
            (0x0800_0000, Op::Ttinsn, SINK, 0, 0, 0x0200_0000),
            (0x1005_252F, Op::Illegal, SINK, 0, 0, 0x1005_252F),
        ];
        for (word, op, rd, rs1, rs2, imm) in cases {
            assert_eq!(decode(word), Instruction { op, rd, rs1, rs2, imm: imm as u32 }, "{word:#010x}");
        }
    }
}
