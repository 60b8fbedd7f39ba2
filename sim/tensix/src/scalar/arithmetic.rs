//! Arithmetic on GPRs. `ADDDMAREG.md` and its five siblings, which have one layout.

use crate::gprs::Gprs;
use crate::unit::{Issued, opcode};
use ttsim_base::EventLog;
use ttsim_isa::tensix::control::{AddDmaReg, BitwOpDmaReg, CmpDmaReg, MulDmaReg, ShiftDmaReg, SubDmaReg};

/// Returns whether the operands came from two groups of four GPRs.
#[inline]
pub(super) fn execute(instruction: Issued, gprs: &mut Gprs, events: &mut EventLog) -> bool {
    let CmpDmaReg { left_reg, right: right_reg, result_reg, mode, immediate } = CmpDmaReg::decode(instruction.word);
    let (left, right) = (gprs[left_reg], if immediate { right_reg as u32 } else { gprs[right_reg] });
    gprs[result_reg] = match (opcode(instruction.word), mode) {
        (AddDmaReg::OPCODE, _) => left.wrapping_add(right),
        (SubDmaReg::OPCODE, _) => left.wrapping_sub(right),
        (MulDmaReg::OPCODE, _) => (left & 0xFFFF) * (right & 0xFFFF),
        (BitwOpDmaReg::OPCODE, 0) => left & right,
        (BitwOpDmaReg::OPCODE, 1) => left | right,
        (BitwOpDmaReg::OPCODE, 2) => left ^ right,
        (ShiftDmaReg::OPCODE, 0) => left.wrapping_shl(right),
        (ShiftDmaReg::OPCODE, 1) => left.wrapping_shr(right),
        (CmpDmaReg::OPCODE, 0) => (left > right).into(),
        (CmpDmaReg::OPCODE, 1) => (left < right).into(),
        (CmpDmaReg::OPCODE, 2) => (left == right).into(),
        _ => {
            events.undefined(instruction.site, "ScalarUnit.md", "an operation on GPRs has a reserved mode");
            0
        }
    };
    !immediate && left_reg / 4 != right_reg / 4
}
