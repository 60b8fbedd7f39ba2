//! NCRISC's instruction RAM, which only the Mover writes and only NCRISC's frontend reads.
//! `WormholeB0/TensixTile/BabyRISCV/InstructionRAM.md`

use crate::spec::{ChipSpec, INSTRUCTION_RAM};
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::{Breach, CoreKind};
use ttsim_isa::rv32::{Instruction, decode_rv32im};

/// What a core's frontend fetches at once, from here or from L1.
pub(crate) const LINE_BYTES: u32 = 16;
pub(crate) type Line = [Instruction; 4];

/// It takes host memory only up to the last line written.
#[derive(Default, BorshSerialize, BorshDeserialize)]
pub(crate) struct InstructionRam {
    bytes: Vec<u8>,
    lines: Vec<Line>,
}

impl InstructionRam {
    /// Takes whole lines.
    pub(crate) fn write(&mut self, spec: &ChipSpec, offset: u32, bytes: &[u8]) -> Result<(), Breach> {
        let end = offset as usize + bytes.len();
        if !spec.has_instruction_ram || end > INSTRUCTION_RAM.len() {
            return Err(Breach::rule("the Mover wrote outside NCRISC's instruction RAM"));
        }
        let lines = end.div_ceil(LINE_BYTES as usize).max(self.lines.len());
        self.bytes.resize(lines * LINE_BYTES as usize, 0);
        self.bytes[offset as usize..end].copy_from_slice(bytes);
        self.lines.resize(lines, [decode_rv32im(0); 4]);
        for (index, &word) in (offset as usize / 4..).zip(bytes.as_chunks().0) {
            self.lines[index / 4][index % 4] = decode_rv32im(u32::from_le_bytes(word));
        }
        Ok(())
    }

    /// Does for a loader what firmware has the Mover do.
    pub(crate) fn load(&mut self, spec: &ChipSpec, core: CoreKind, address: u32, code: &[u8]) -> Result<(), Breach> {
        if !(spec.instruction_ram(core).contains(&address) && address.is_multiple_of(4)) {
            return Err(Breach::rule(format!("{address:#x} is no word of an instruction RAM of {core}")));
        }
        self.write(spec, address - INSTRUCTION_RAM.start, code)
    }

    fn index(address: u32) -> usize {
        (address.wrapping_sub(INSTRUCTION_RAM.start) / LINE_BYTES) as usize
    }

    #[inline]
    pub(crate) fn line(&self, pc: u32) -> Option<&Line> {
        self.lines.get(Self::index(pc))
    }

    /// All that has been written, for a debugger.
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}
