//! Decoded instructions, shared by all cores that one host thread runs.
//!
//! Most tiles run the same code at the same addresses, so a few decoded lines serve the whole chip and stay in the
//! host's cache. A line is used only if the core has the same bytes, so no result depends on what the cache holds.

use super::Variant;
use ttsim_isa::Arch;
use ttsim_isa::rv32::Instruction;

/// What a core's frontend fetches at once.
pub(super) const LINE_BYTES: u32 = 16;
pub(super) type RawLine = [u8; LINE_BYTES as usize];
pub(super) type Line = [Instruction; 4];

/// What the instant speed compares at once: a line of the host's cache.
pub(super) const BLOCK_BYTES: u32 = 64;
const LINES: usize = (BLOCK_BYTES / LINE_BYTES) as usize;
/// They cover 128 KiB of addresses, which is more than firmware and kernels usually span.
const BLOCKS: usize = 2048;

#[derive(Clone)]
#[repr(C, align(256))]
struct Block {
    raw: [RawLine; LINES],
    lines: [Line; LINES],
    /// The turn in which the whole block was last compared, and below it the block's number.
    compared: u64,
}

/// A host thread's decoded instructions.
pub struct DecodeCache {
    blocks: Box<[Block; BLOCKS]>,
    arch: Arch,
    /// The number of the present turn at the instant speed, above room for the number of a block.
    turn: u64,
}

#[inline(always)]
fn index(pc: u32) -> usize {
    // The second term keeps an instruction RAM apart from the start of L1.
    ((pc / BLOCK_BYTES) ^ pc >> 21) as usize % BLOCKS
}

impl Block {
    #[inline(always)]
    fn update(&mut self, arch: Arch, line: usize, raw: &RawLine) {
        if self.raw[line] != *raw {
            self.decode(arch, line, raw);
        }
    }

    #[inline(never)]
    fn decode(&mut self, arch: Arch, line: usize, raw: &RawLine) {
        (self.raw[line], self.lines[line]) = (*raw, Variant::of(arch).decode_line(raw));
    }

    /// The instructions from the `first` on, where memory ends within the block.
    #[cold]
    fn part(&mut self, arch: Arch, lines: &[RawLine], first: usize) -> &[Instruction] {
        self.compared = 0;
        lines.iter().enumerate().for_each(|(line, raw)| self.update(arch, line, raw));
        self.lines[..lines.len()].as_flattened().get(first..).unwrap_or_default()
    }
}

impl DecodeCache {
    /// An empty one for chips of this kind.
    pub fn new(arch: Arch) -> Self {
        let zeros = RawLine::default();
        let empty = Block { raw: [zeros; LINES], lines: [Variant::of(arch).decode_line(&zeros); LINES], compared: 0 };
        let Ok(blocks) = vec![empty; BLOCKS].try_into() else { unreachable!("the lengths are equal") };
        Self { blocks, arch, turn: 0 }
    }

    /// Makes it serve chips of this kind, which may decode a word in another way.
    #[inline]
    pub fn of(&mut self, arch: Arch) -> &mut Self {
        if self.arch != arch {
            *self = Self::new(arch);
        }
        self
    }

    /// The instructions of the line around `pc`, which has the bytes `raw`.
    #[inline(always)]
    pub(super) fn line(&mut self, pc: u32, raw: &RawLine) -> &Line {
        let (block, line) = (&mut self.blocks[index(pc)], (pc / LINE_BYTES) as usize % LINES);
        block.update(self.arch, line, raw);
        &block.lines[line]
    }

    /// Begins a core's turn at the instant speed. Within it, each block is compared with memory only once: code that a
    /// core changes for itself needs an invalidation, as on the chip, and that ends the turn.
    #[inline]
    pub(super) fn begin_turn(&mut self) {
        self.turn = self.turn.wrapping_add((1 << u32::BITS) / u64::from(BLOCK_BYTES));
    }

    /// The instructions from `pc` to the end of its block or of its memory. `memory` gives the bytes from an address on.
    #[inline(always)]
    pub(super) fn block<'a>(&mut self, pc: u32, memory: impl FnOnce(u32) -> &'a [u8]) -> &[Instruction] {
        let (block, stamp) = (&mut self.blocks[index(pc)], self.turn | u64::from(pc / BLOCK_BYTES));
        let first = (pc % BLOCK_BYTES / 4) as usize;
        if block.compared != stamp {
            let lines = memory(pc - pc % BLOCK_BYTES).as_chunks().0;
            let Some(whole) = lines.first_chunk::<LINES>() else { return block.part(self.arch, lines, first) };
            for (line, raw) in whole.iter().enumerate() {
                block.update(self.arch, line, raw);
            }
            block.compared = stamp;
        }
        &block.lines.as_flattened()[first..]
    }
}
