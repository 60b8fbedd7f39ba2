//! Tells a tile's journal of calls, returns and moves of the stack pointer.

use super::Core;
use ttsim_base::{Event, Journal, Site};
use ttsim_isa::rv32::{Instruction, Op, SINK};
use ttsim_traces::Cycle;

pub(super) const RA: u8 = 1;
const SP: u8 = 2;

impl Core {
    /// Called as the instruction at `pc` starts, with the values of its operands.
    #[inline]
    pub(super) fn tell(&self, journal: &mut Journal, (pc, at): (u32, Cycle), instruction: Instruction, a: u32, b: u32) {
        let (Instruction { op, rd, rs1, rs2, imm }, site) = (instruction, Site { core: self.kind, pc });
        journal.now = at;
        journal.record(match (op, rd) {
            (Op::Jal, RA) => Event::Call(site, pc.wrapping_add(imm)),
            (Op::Jalr, RA) => Event::Call(site, a.wrapping_add(imm)),
            (Op::Jalr, SINK) if rs1 == RA => Event::Return(site, a.wrapping_add(imm)),
            (Op::Addi, SP) if rs1 == SP => Event::StackMove(site, a, a.wrapping_add(imm)),
            (Op::Sub, SP) if rs1 == SP => Event::StackMove(site, a, a.wrapping_sub(b)),
            (Op::Add, SP) if rs1 == SP || rs2 == SP => Event::StackMove(site, self.x[2], a.wrapping_add(b)),
            _ => return,
        });
    }
}
