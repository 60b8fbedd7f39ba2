//! The PCI configuration space: a type 0 header with three 64-bit memory BARs, and no capabilities.

use super::bars::{BARS, BARS_STRIDE};
use crate::spec::ChipSpec;
use ttsim_base::ChipId;

const VENDOR_ID: u32 = 0x1E52;
const PROCESSING_ACCELERATOR: u32 = 0x1200_0000;
/// The command register's bits for memory space and bus mastering, which a booted host has set.
const ENABLED: u32 = 0b110;
const MEMORY_64_BIT: u32 = 4;
/// The index of the first BAR's low word.
const FIRST_BAR: usize = 4;
const HEADER_WORDS: usize = 16;

/// The header of one chip. A host's writes can move the BARs; the other writable fields only hold their values.
#[derive(Clone, Default)]
pub struct ConfigSpace {
    words: [u32; HEADER_WORDS],
    /// The bits of each word that a write changes.
    writable: [u32; HEADER_WORDS],
}

impl ConfigSpace {
    /// As a booted host leaves it.
    pub fn new(spec: &ChipSpec, chip: ChipId) -> Self {
        let mut space = Self::default();
        let (revision, bar_4_bytes) = spec.arch.pick((0, 32 << 30), (1, 32 << 20));
        let product = (spec.board_id() >> 36) as u32;
        let mut set = |index: usize, word, writable| (space.words[index], space.writable[index]) = (word, writable);
        set(0, u32::from(spec.pci_device_id) << 16 | VENDOR_ID, 0);
        // The command register, the cache line size, the subsystem, and the interrupt line.
        set(1, ENABLED, 0x0546);
        set(2, PROCESSING_ACCELERATOR | revision, 0);
        set(3, 0, 0xFF);
        set(11, product << 16 | VENDOR_ID, 0);
        set(15, 0, 0xFF);
        for (bar, bytes) in [512 << 20, 1 << 20, bar_4_bytes].into_iter().enumerate() {
            let (base, mask) = (BARS[bar] + u64::from(chip.0) * BARS_STRIDE, u64::wrapping_neg(bytes));
            set(FIRST_BAR + 2 * bar, base as u32 | MEMORY_64_BIT, mask as u32);
            set(FIRST_BAR + 2 * bar + 1, (base >> 32) as u32, (mask >> 32) as u32);
        }
        space
    }

    /// The word that holds a byte. All beyond the header read as zero.
    pub fn read(&self, offset: u32) -> u32 {
        self.words.get(offset as usize / 4).copied().unwrap_or(0)
    }

    /// Writes that word. As PCI requires, read-only bits ignore the write.
    pub fn write(&mut self, offset: u32, value: u32) {
        let index = offset as usize / 4;
        if let Some(word) = self.words.get_mut(index) {
            *word = *word & !self.writable[index] | value & self.writable[index];
        }
    }

    /// The present physical address and the size of BARs 0, 2 and 4.
    pub fn bars(&self) -> [(u64, u64); 3] {
        [0, 1, 2].map(|bar| {
            let pair = |words: &[u32]| u64::from(words[0]) | u64::from(words[1]) << 32;
            let [base, mask] = [&self.words, &self.writable].map(|words| pair(&words[FIRST_BAR + 2 * bar..]));
            (base & mask, mask.wrapping_neg())
        })
    }

    /// If a physical address is in one of the BARs, the address of the same byte in the first chip's unmoved BARs.
    pub fn decode(&self, address: u64) -> Option<u64> {
        let mut offsets =
            self.bars().into_iter().map(|(base, bytes)| address.checked_sub(base).filter(|&it| it < bytes));
        BARS.into_iter().find_map(|unmoved| Some(unmoved + offsets.next()??))
    }
}
