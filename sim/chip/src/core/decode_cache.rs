//! Decoded instructions, shared by all cores that one host thread runs.
//!
//! Most tiles run the same code at the same addresses, so a few decoded lines serve the whole chip and stay in the
//! host's cache. A line is used only if the core has the same bytes, so no result depends on what the cache holds.
//!
//! A line that may have a breakpoint is *marked*. It is kept in a second table, so every use of it misses the first.

use super::Variant;
use std::collections::{BTreeMap, BTreeSet};
use ttsim_base::Breakpoint;
use ttsim_isa::Arch;
use ttsim_isa::rv32::Instruction;

/// What a core's frontend fetches at once.
pub(super) const LINE_BYTES: u32 = 16;
pub(super) type RawLine = [u8; LINE_BYTES as usize];
pub(super) type Line = [Instruction; 4];

/// What instant mode compares at once: a line of the host's cache.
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
    /// In the second table, a bit for each instruction that may have a breakpoint.
    candidates: u16,
}

/// Instructions, with a bit for each that may have a breakpoint.
pub(super) struct Marked<'a> {
    pub(super) instructions: &'a [Instruction],
    pub(super) candidates: u16,
}

/// The lines that are marked, and the second table.
struct Marks {
    /// The breakpoints that go by an address, as places in a table: the block, and the instruction in it.
    places: BTreeSet<(usize, usize)>,
    /// The others: the bytes of the line, which are fewer at the end of a program, and a bit for each instruction.
    contents: BTreeMap<Vec<u8>, u16>,
    blocks: Box<[Block; BLOCKS]>,
}

/// A host thread's decoded instructions.
pub struct DecodeCache {
    blocks: Box<[Block; BLOCKS]>,
    arch: Arch,
    /// The number of the present turn in instant mode, above room for the number of a block.
    turn: u64,
    marks: Option<Box<Marks>>,
}

#[inline(always)]
fn index(pc: u32) -> usize {
    // The second term keeps an instruction RAM apart from the start of L1.
    ((pc / BLOCK_BYTES) ^ pc >> 21) as usize % BLOCKS
}

fn empty_table(arch: Arch) -> Box<[Block; BLOCKS]> {
    let (raw, line) = (RawLine::default(), Variant::of(arch).decode_line(&RawLine::default()));
    let empty = Block { raw: [raw; LINES], lines: [line; LINES], compared: 0, candidates: 0 };
    let Ok(blocks) = vec![empty; BLOCKS].try_into() else { unreachable!("the lengths are equal") };
    blocks
}

impl Marks {
    /// Puts a line into the second table, and tells whether it is marked.
    #[inline]
    fn update(&mut self, arch: Arch, (index, line): (usize, usize), raw: &RawLine) -> bool {
        if self.blocks[index].raw[line] != *raw {
            self.decode(arch, (index, line), raw);
        }
        self.blocks[index].candidates >> (4 * line) & 15 != 0
    }

    #[inline(never)]
    fn decode(&mut self, arch: Arch, (index, line): (usize, usize), raw: &RawLine) {
        let by_place = (0..4).map(|nth| u16::from(self.places.contains(&(index, 4 * line + nth))) << nth);
        let by_contents = (1..=4).filter_map(|words| self.contents.get(&raw[..4 * words]).copied());
        let (candidates, block) =
            (by_place.chain(by_contents).fold(0, |all, bits| all | bits), &mut self.blocks[index]);
        (block.raw[line], block.lines[line]) = (*raw, Variant::of(arch).decode_line(raw));
        block.candidates = block.candidates & !(15 << (4 * line)) | candidates << (4 * line);
    }
}

impl DecodeCache {
    /// An empty one for chips of this kind.
    pub fn new(arch: Arch) -> Self {
        Self { blocks: empty_table(arch), arch, turn: 0, marks: None }
    }

    /// Makes it serve chips of this kind, which may decode a word in another way.
    #[inline]
    pub fn of(&mut self, arch: Arch) -> &mut Self {
        if self.arch != arch {
            self.empty_for(arch);
        }
        self
    }

    #[cold]
    fn empty_for(&mut self, arch: Arch) {
        (self.arch, self.blocks) = (arch, empty_table(arch));
        self.marks.iter_mut().for_each(|marks| marks.blocks = empty_table(arch));
    }

    /// Marks the lines of these breakpoints, and no others.
    pub fn mark<'a>(&mut self, breakpoints: impl Iterator<Item = &'a Breakpoint>) {
        let (mut places, mut contents) = (BTreeSet::new(), BTreeMap::new());
        for breakpoint in breakpoints {
            match *breakpoint {
                Breakpoint::At(pc) => _ = places.insert((index(pc), (pc % BLOCK_BYTES / 4) as usize)),
                Breakpoint::In(ref code, offset) => {
                    let line = code.chunks(LINE_BYTES as usize).nth((offset / LINE_BYTES) as usize).unwrap_or_default();
                    *contents.entry(line.to_vec()).or_default() |= 1 << (offset % LINE_BYTES / 4);
                }
            }
        }
        let has_any = !(places.is_empty() && contents.is_empty());
        self.marks = has_any.then(|| Box::new(Marks { places, contents, blocks: empty_table(self.arch) }));
        self.blocks = empty_table(self.arch);
    }

    /// Makes the first table hold a line, unless that is marked. Tells whether it does.
    #[inline(always)]
    fn update(&mut self, (index, line): (usize, usize), raw: &RawLine) -> bool {
        self.blocks[index].raw[line] == *raw || self.decode((index, line), raw)
    }

    #[inline(never)]
    fn decode(&mut self, (index, line): (usize, usize), raw: &RawLine) -> bool {
        if self.marks.as_mut().is_some_and(|marks| marks.update(self.arch, (index, line), raw)) {
            return false;
        }
        let block = &mut self.blocks[index];
        (block.raw[line], block.lines[line]) = (*raw, Variant::of(self.arch).decode_line(raw));
        true
    }

    /// The instructions of the line around `pc`, which has the bytes `raw`. `None` if it is marked.
    #[inline(always)]
    pub(super) fn line(&mut self, pc: u32, raw: &RawLine) -> Option<&Line> {
        let (index, line) = (index(pc), (pc / LINE_BYTES) as usize % LINES);
        self.update((index, line), raw).then(|| &self.blocks[index].lines[line])
    }

    /// The same, whether or not it is marked.
    pub(super) fn any_line(&mut self, pc: u32, raw: &RawLine) -> Line {
        let arch = self.arch;
        self.line(pc, raw).copied().unwrap_or_else(|| Variant::of(arch).decode_line(raw))
    }

    /// The rest of a line for which [`Self::line`] has just returned `None`.
    #[inline]
    pub(super) fn marked_line(&self, pc: u32) -> Marked<'_> {
        let (Marked { instructions, candidates }, count) = (self.marked_block(pc), 4 - pc as usize / 4 % 4);
        Marked { instructions: &instructions[..count], candidates: candidates & !(u16::MAX << count) }
    }

    /// The rest of a block for which [`Self::block`] has just returned `None`.
    #[inline]
    pub(super) fn marked_block(&self, pc: u32) -> Marked<'_> {
        let (blocks, first) = (self.marks.as_ref().map_or(&self.blocks, |it| &it.blocks), pc % BLOCK_BYTES / 4);
        let block = &blocks[index(pc)];
        Marked { instructions: &block.lines.as_flattened()[first as usize..], candidates: block.candidates >> first }
    }

    /// Begins a core's turn in instant mode. Within it, each block is compared with memory only once: code that a
    /// core changes for itself needs an invalidation, as on the chip, and that ends the turn.
    #[inline]
    pub(super) fn begin_turn(&mut self) {
        self.turn = self.turn.wrapping_add((1 << u32::BITS) / u64::from(BLOCK_BYTES));
    }

    /// The instructions from `pc` to the end of its block or of its memory. `memory` gives the bytes from an address on.
    /// `None` if a line of the block is marked.
    #[inline(always)]
    pub(super) fn block<'a>(&mut self, pc: u32, memory: impl FnOnce(u32) -> &'a [u8]) -> Option<&[Instruction]> {
        let (index, stamp) = (index(pc), self.turn | u64::from(pc / BLOCK_BYTES));
        let first = (pc % BLOCK_BYTES / 4) as usize;
        if self.blocks[index].compared != stamp {
            if self.blocks[index].compared == !stamp {
                return None;
            }
            let lines = memory(pc - pc % BLOCK_BYTES).as_chunks().0;
            let Some(whole) = lines.first_chunk::<LINES>() else { return self.part(index, lines, first, stamp) };
            for (line, raw) in whole.iter().enumerate() {
                if !self.update((index, line), raw) {
                    self.set_block_aside(index, whole, stamp);
                    return None;
                }
            }
            self.blocks[index].compared = stamp;
        }
        Some(&self.blocks[index].lines.as_flattened()[first..])
    }

    /// Puts a block into the second table. The first remembers that for the turn, by the stamp's complement.
    #[cold]
    fn set_block_aside(&mut self, index: usize, lines: &[RawLine], stamp: u64) {
        let Some(marks) = &mut self.marks else { return };
        for line in 0..LINES {
            marks.update(self.arch, (index, line), &lines.get(line).copied().unwrap_or_default());
        }
        self.blocks[index].compared = !stamp;
    }

    /// [`Self::block`], where memory ends within the block.
    #[cold]
    fn part(&mut self, index: usize, lines: &[RawLine], first: usize, stamp: u64) -> Option<&[Instruction]> {
        self.blocks[index].compared = 0;
        if !lines.iter().enumerate().all(|(line, raw)| self.update((index, line), raw)) {
            self.set_block_aside(index, lines, stamp);
            return None;
        }
        Some(self.blocks[index].lines[..lines.len()].as_flattened().get(first..).unwrap_or_default())
    }
}
