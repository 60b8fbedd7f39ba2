//! RISC-V instructions as text.

use super::decode::{Instruction, decode};
use super::registers::register_name;
use super::{Format, Op, float, rvv};
use crate::{Arch, tensix};

/// The instruction `word` at address `pc`, in assembler syntax. A `.ttinsn` shows as its Tensix instruction.
pub fn disassemble(arch: Arch, word: u32, pc: u32) -> String {
    if let Some(instruction) = float::Instruction::decode(word) {
        return instruction.to_string();
    }
    if let Some(instruction) = rvv::Instruction::decode(word) {
        return instruction.to_string();
    }
    let instruction = decode(word);
    let Instruction { op, imm, .. } = instruction;
    let [rd, rs1, rs2] = [instruction.rd, instruction.rs1, instruction.rs2].map(register_name);
    let (signed, target) = (imm as i32, pc.wrapping_add(imm));
    let (mnemonic, format) = alias(instruction).unwrap_or((op.mnemonic(), op.format()));
    let operands = match format {
        Format::Register => format!("{rd}, {rs1}, {rs2}"),
        Format::Unary => format!("{rd}, {rs1}"),
        Format::Immediate | Format::Shift => format!("{rd}, {rs1}, {signed}"),
        Format::Load | Format::Indirect => format!("{rd}, {signed}({rs1})"),
        Format::Store => format!("{rs2}, {signed}({rs1})"),
        Format::Branch => format!("{rs1}, {rs2}, {target:#x}"),
        Format::Upper => format!("{rd}, {:#x}", imm >> 12),
        Format::Jump => format!("{rd}, {target:#x}"),
        Format::Atomic => format!("{rd}, {rs2}, ({rs1})"),
        Format::Csr => format!("{rd}, {imm:#x}, {rs1}"),
        Format::CsrImmediate => format!("{rd}, {:#x}, {}", imm & 0xFFF, imm >> 12),
        Format::Word => format!("{word:#010x}"),
        Format::Fence | Format::Exact => return mnemonic.into(),
        Format::Tensix => return tensix::disassemble(arch, imm),
    };
    format!("{mnemonic} {operands}")
}

/// The ratified names of those forms of `grevi` and `pack` that have one.
fn alias(instruction: Instruction) -> Option<(&'static str, Format)> {
    match instruction {
        Instruction { op: Op::Grevi, imm: 24, .. } => Some(("rev8", Format::Unary)),
        Instruction { op: Op::Grevi, imm: 7, .. } => Some(("brev8", Format::Unary)),
        Instruction { op: Op::Pack, rs2: 0, .. } => Some(("zext.h", Format::Unary)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operands_come_in_the_assemblers_order() {
        let cases = [
            (0x6985_D513, "rev8 a0, a1"),
            (0x0805_C533, "zext.h a0, a1"),
            (0x00B6_252F, "amoadd.w a0, a1, (a2)"),
            (0x7C04_6573, "csrrsi a0, 0x7c0, 8"),
            (0xC000_2573, "csrrs a0, 0xc00, zero"),
            (0x00D5_1513, "slli a0, a0, 13"),
            (0xFFC5_00E7, "jalr ra, -4(a0)"),
            (0xFEB5_2E23, "sw a1, -4(a0)"),
            (0xFEB5_12E3, "bne a0, a1, 0xe4"),
            (0xFFDF_F06F, "jal zero, 0xfc"),
            (0xFFFF_F537, "lui a0, 0xfffff"),
            (0x0FF0_000F, "fence"),
            (0x1005_252F, ".word 0x1005252f"),
        ];
        for (word, text) in cases {
            assert_eq!(disassemble(Arch::Blackhole, word, 0x100), text);
        }
    }
}
