//! A shortcut for a core's loops over memory. Once a block is known to be in bounds, to hold no signal, and to be
//! settled for the core with every transfer, pack and unpack, its accesses are held only against those of other cores.

use super::calls::Trace;
use super::clock::CoreIndex;
use super::memory::{Access, Agent, Memory, Written};
use super::words::{BLOCK_BYTES, Run};
use super::{State, overlaps, widen};
use crate::launch::Launch;
use std::ops::Range;
use ttsim_base::{CoreKind, Site};
use ttsim_traces::Cycle;

/// The bits of the cores that may store.
const WRITERS: u16 = 0xFF00;

/// For each block of L1, a bit for each core that may take the shortcut to load, and one to store.
#[derive(Default)]
pub(super) struct PrivateBlocks(Vec<u16>);

fn bit(core: CoreKind, write: bool) -> u16 {
    1 << (core.index() + 8 * usize::from(write))
}

impl PrivateBlocks {
    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    #[inline]
    pub(super) fn allows(&self, core: CoreKind, address: u32, write: bool) -> bool {
        self.0.get((u64::from(address) / BLOCK_BYTES) as usize).is_some_and(|users| users & bit(core, write) != 0)
    }
}

impl State {
    /// Takes a core's load or store by the shortcut, if it can.
    #[inline]
    pub(super) fn take_shortcut(&mut self, tile: u16, site: Site, range: &Range<u32>, write: bool, at: Cycle) -> bool {
        let (id, state) = (CoreIndex { tile, kind: site.core }, &mut self.tiles[usize::from(tile)]);
        let core = &mut state.cores[id.kind.index()];
        if !state.private.allows(id.kind, range.start, write) || !core.role.answers_for(site.pc, false) {
            return false;
        }
        let trace = Trace { core: id, pc: site.pc, stack: core.position.stack, at };
        let follows = |earlier: &Run| !earlier.is_stray && core.clock.knows(earlier.first(tile));
        let run = Run::new(trace, core.clock.epoch(id.kind), write, self.is_unchanged);
        let is_taken = state.shadow.words.add_if(&widen(range), run, core.published, follows);
        if is_taken && write {
            core.history.end_epoch(&mut core.clock, id.kind);
        }
        is_taken
    }

    /// Ends the shortcuts that a read or write of `range` conflicts with.
    pub(super) fn share(&mut self, tile: u16, range: &Range<u64>, write: bool) {
        let blocks = &mut self.tile_mut(tile).private.0;
        let (first, end) = ((range.start / BLOCK_BYTES) as usize, range.end.div_ceil(BLOCK_BYTES) as usize);
        let (end, kept) = (end.min(blocks.len()), if write { 0 } else { !WRITERS });
        blocks.get_mut(first..end).unwrap_or_default().iter_mut().for_each(|users| *users &= kept);
    }

    /// Opens the shortcut for the block of a load or store that has just been checked, if that is safe.
    pub(super) fn make_private(&mut self, access: &Access) {
        let (core, index) = (access.trace.core, access.range.start / BLOCK_BYTES);
        let block = index * BLOCK_BYTES..(index + 1) * BLOCK_BYTES;
        if access.agent == Agent::Core && self.is_settled(core, &block, access.write) {
            let tile = self.tile_mut(core.tile);
            let blocks = &mut tile.private.0;
            blocks.resize(blocks.len().max(index as usize + 1), 0);
            blocks[index as usize] |= bit(core.kind, false) | bit(core.kind, access.write);
            if access.write {
                tile.shadow.forget_bulk(&block);
            }
        }
    }

    fn is_settled(&self, core: CoreIndex, block: &Range<u64>, write: bool) -> bool {
        let (tile, clock) = (self.tile(core.tile), &self.core(core).clock);
        let Some(launch) = &tile.launch else { return false };
        let is_near = |edge: u32| (block.start.saturating_sub(BLOCK_BYTES)..=block.end).contains(&edge.into());
        let has_landed = |written: &Written| match written {
            Written::Packed(touch, _) => self.follows(core, touch),
            &Written::Transfer(id) => self.transfer(id).is_none_or(|transfer| {
                !self.was_handed_over(core, transfer) && self.has_arrived(transfer, Some(Memory::L1(core.tile)), clock)
            }),
        };
        let has_been_read = || {
            let sources = tile.shadow.leaving.within(block).chain(tile.shadow.fetched.within(block));
            let mut transfers = sources.filter_map(|&id| self.transfer(id));
            transfers.all(|transfer| !self.was_handed_over(core, transfer) && self.has_left(transfer, clock))
                && tile.shadow.read.within(block).all(|touch| self.follows(core, touch))
        };
        let is_protected = |(range, what): &(_, &str)| overlaps(range, block) && (write || *what != Launch::CODE);
        block.start >= launch.null_bytes.into()
            && tile.signals.within(block).next().is_none()
            && (block.start >= tile.protected_end.into() || !launch.protected.iter().any(is_protected))
            && !(write && launch.buffers.iter().any(|it| is_near(it.memory.start) || is_near(it.memory.end)))
            && tile.shadow.written.within(block).all(has_landed)
            && (!write || has_been_read())
    }
}
