//! The instruction RAM of NCRISC or of an Ethernet tile's core, which only that core's frontend reads. The Mover or
//! the Ethernet tile's copy logic writes it. `BabyRISCV/InstructionRAM.md`

use crate::spec::{ChipSpec, INSTRUCTION_RAM};
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::{Breach, CoreKind};

/// The Mover writes rows of this many bytes.
const ROW_BYTES: usize = ttsim_base::ROW_BYTES as usize;

/// It takes host memory only up to the last row written.
#[derive(Default, BorshSerialize, BorshDeserialize)]
pub(crate) struct InstructionRam {
    bytes: Vec<u8>,
}

impl InstructionRam {
    /// Takes whole rows.
    pub(crate) fn write(&mut self, spec: &ChipSpec, offset: u32, bytes: &[u8]) -> Result<(), Breach> {
        let end = offset as usize + bytes.len();
        if !spec.has_instruction_ram || end > INSTRUCTION_RAM.len() {
            return Err(Breach::rule("the Mover wrote outside NCRISC's instruction RAM"));
        }
        self.bytes.resize(end.next_multiple_of(ROW_BYTES).max(self.bytes.len()), 0);
        self.bytes[offset as usize..end].copy_from_slice(bytes);
        Ok(())
    }

    /// Takes all of its bytes.
    pub(crate) fn replace(&mut self, bytes: &[u8]) {
        self.bytes = bytes.into();
    }

    /// Does for a loader what firmware has the Mover do.
    pub(crate) fn load(&mut self, spec: &ChipSpec, core: CoreKind, address: u32, code: &[u8]) -> Result<(), Breach> {
        if !(spec.instruction_ram(core).contains(&address) && address.is_multiple_of(4)) {
            return Err(Breach::rule(format!(
                "{address:#x} is not a word-aligned address in an instruction RAM of {core}"
            )));
        }
        self.write(spec, address - INSTRUCTION_RAM.start, code)
    }

    /// What has been written from `address` on.
    #[inline]
    pub(crate) fn from(&self, address: u32) -> &[u8] {
        self.bytes.get(address.wrapping_sub(INSTRUCTION_RAM.start) as usize..).unwrap_or_default()
    }

    /// All that has been written, for a debugger.
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}
