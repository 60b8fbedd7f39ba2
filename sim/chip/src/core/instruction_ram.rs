//! NCRISC's instruction RAM, which only the Mover writes and only NCRISC's frontend reads.
//! `WormholeB0/TensixTile/BabyRISCV/InstructionRAM.md`

use super::Variant;
use super::icache::{LINE_BYTES, Line};
use crate::spec::ChipSpec;
use borsh::{BorshDeserialize, BorshSerialize};
use std::ops::Range;
use ttsim_base::{Breach, CoreKind};

impl ChipSpec {
    /// The addresses of a Tensix core's instruction RAM, which are none for most.
    pub fn instruction_ram(&self, core: CoreKind) -> Range<u32> {
        if core == CoreKind::Ncrisc && Variant::of(self.arch).instruction_ram {
            InstructionRam::ADDRESSES
        } else {
            0..0
        }
    }
}

/// It takes host memory only up to the last line written.
#[derive(Default, BorshSerialize, BorshDeserialize)]
pub(crate) struct InstructionRam {
    bytes: Vec<u8>,
    lines: Vec<Line>,
}

impl InstructionRam {
    pub(crate) const ADDRESSES: Range<u32> = 0xFFC0_0000..0xFFC0_4000;

    /// Takes whole lines.
    pub(crate) fn write(&mut self, variant: Variant, offset: u32, bytes: &[u8]) -> Result<(), Breach> {
        let end = offset as usize + bytes.len();
        if !variant.instruction_ram || end > Self::ADDRESSES.len() {
            return Err(Breach::rule("the Mover wrote outside NCRISC's instruction RAM"));
        }
        let lines = end.div_ceil(LINE_BYTES as usize).max(self.lines.len());
        self.bytes.resize(lines * LINE_BYTES as usize, 0);
        self.bytes[offset as usize..end].copy_from_slice(bytes);
        self.lines.resize(lines, [variant.decode(0); 4]);
        for (index, &word) in (offset as usize / 4..).zip(bytes.as_chunks().0) {
            self.lines[index / 4][index % 4] = variant.decode(u32::from_le_bytes(word));
        }
        Ok(())
    }

    /// Does for a loader what firmware has the Mover do.
    pub(crate) fn load(&mut self, spec: &ChipSpec, core: CoreKind, address: u32, code: &[u8]) -> Result<(), Breach> {
        if !(spec.instruction_ram(core).contains(&address) && address.is_multiple_of(4)) {
            return Err(Breach::rule(format!("{address:#x} is no word of an instruction RAM of {core}")));
        }
        self.write(Variant::of(spec.arch), address - Self::ADDRESSES.start, code)
    }

    fn index(address: u32) -> usize {
        (address.wrapping_sub(Self::ADDRESSES.start) / LINE_BYTES) as usize
    }

    #[inline]
    pub(super) fn line(&self, pc: u32) -> Option<&Line> {
        self.lines.get(Self::index(pc))
    }

    /// All that has been written, for a debugger.
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}
