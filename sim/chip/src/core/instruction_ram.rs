//! NCRISC's instruction RAM, which only the Mover writes and only NCRISC's frontend reads.
//! `WormholeB0/TensixTile/BabyRISCV/InstructionRAM.md`

use super::Variant;
use super::icache::{LINE_BYTES, Line};
use borsh::{BorshDeserialize, BorshSerialize};
use std::ops::Range;
use ttsim_base::Breach;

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
