//! The calls that led to an instruction: by the ELF's call frame information, or else by a search of the code.

use crate::code::Code;
use crate::image::{Frame, Reader};
use gimli::{BaseAddresses, CfaRule, DebugFrame, RegisterRule, SectionId, UnwindContext, UnwindSection};
use ttsim_isa::rv32::{Op, decode};

const RA: usize = 1;
const SP: usize = 2;
/// Deeper callers are left out.
pub(crate) const MOST_CALLERS: usize = 16;
/// More than L1 holds. An ELF may claim any size for its code.
const MOST_SEARCHED_WORDS: usize = 1 << 19;

impl Code {
    /// The frames at `pc` and at each of the calls that led there, given the core's registers and its view of memory.
    pub(crate) fn backtrace(&self, pc: u32, mut x: [u32; 32], word: impl Fn(u32) -> Option<u32>) -> Vec<Frame> {
        let mut table = DebugFrame::from(self.image.section(SectionId::DebugFrame));
        table.set_address_size(4);
        let call = |&pc: &u32| {
            let stack = x[SP];
            x = unwind(&table, pc.wrapping_sub(self.offset), x, &word)?;
            Some(x[RA].wrapping_sub(4)).filter(|&call| self.contains(call) && (call, x[SP]) != (pc, stack))
        };
        std::iter::successors(Some(pc), call).take(1 + MOST_CALLERS).flat_map(|pc| self.frames(pc)).collect()
    }

    /// The direct calls to the function that holds `pc`, for when the core has moved on.
    pub(crate) fn calls_to(&self, pc: u32, word: impl Fn(u32) -> Option<u32>) -> Vec<u32> {
        let Some((function, _)) = self.image.function(pc.wrapping_sub(self.offset)) else { return Vec::new() };
        let (start, bytes) = (function.start.wrapping_add(self.offset), function.len() as u32);
        let calls =
            |&at: &u32| word(at).map(decode).is_some_and(|it| it.op == Op::Jal && at.wrapping_add(it.imm) == start);
        let everywhere = self.text().flat_map(|text| text.step_by(4)).take(MOST_SEARCHED_WORDS);
        everywhere.filter(|at| at.wrapping_sub(start) >= bytes).filter(calls).collect()
    }
}

/// The registers as they were when the function at `pc` was entered.
fn unwind(table: &DebugFrame<Reader>, pc: u32, x: [u32; 32], word: impl Fn(u32) -> Option<u32>) -> Option<[u32; 32]> {
    let (bases, mut context) = (BaseAddresses::default(), UnwindContext::new());
    let row = table.unwind_info_for_address(&bases, &mut context, pc.into(), DebugFrame::cie_from_offset).ok()?;
    let CfaRule::RegisterAndOffset { register, offset } = *row.cfa() else { return None };
    let mut before = x;
    before[SP] = x.get(usize::from(register.0))?.wrapping_add(offset as u32);
    for (register, rule) in row.registers().filter(|(register, _)| register.0 < 32) {
        before[usize::from(register.0)] = match *rule {
            RegisterRule::Offset(offset) => word(before[SP].wrapping_add(offset as u32))?,
            RegisterRule::Register(other) => *x.get(usize::from(other.0))?,
            _ => continue,
        };
    }
    Some(before)
}
