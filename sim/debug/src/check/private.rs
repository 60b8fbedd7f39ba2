//! A shortcut for a core's loops over memory that nobody else is using: once a block has been found harmless for a
//! core, its loads and stores there are not looked at, until something else touches the block.

use super::clock::CoreIndex;
use super::memory::{Access, Agent, Memory, Written};
use super::signals::SignalKey;
use super::{State, overlaps};
use std::ops::Range;
use ttsim_base::CoreKind;

const BLOCK_BYTES: u64 = 64;
/// Set if the block's one reader may write to it too.
const WRITABLE: u8 = 1 << 7;

/// For each block of L1, a bit for each core that may read it unseen. Blocks past the end have none.
#[derive(Default)]
pub(super) struct PrivateBlocks(Vec<u8>);

impl PrivateBlocks {
    #[inline]
    pub(super) fn allows(&self, core: CoreKind, address: u32, write: bool) -> bool {
        let needed = 1 << core.index() | if write { WRITABLE } else { 0 };
        self.0.get((u64::from(address) / BLOCK_BYTES) as usize).is_some_and(|users| users & needed == needed)
    }
}

fn bytes_of(block: u64) -> Range<u64> {
    block * BLOCK_BYTES..(block + 1) * BLOCK_BYTES
}

impl State {
    /// Ends the shortcuts that a read or write of `range` conflicts with.
    pub(super) fn share(&mut self, tile: u16, range: &Range<u64>, write: bool) {
        let known = self.tile(tile).private.0.len() as u64;
        for block in range.start / BLOCK_BYTES..range.end.div_ceil(BLOCK_BYTES).min(known) {
            let users = &mut self.tile_mut(tile).private.0[block as usize];
            if *users & WRITABLE != 0 {
                // Any of the stores that were not looked at may have been a flag.
                let core = CoreIndex { tile, kind: CoreKind::ALL[std::mem::take(users).trailing_zeros() as usize] };
                let (clock, written) = (self.snapshot(core), &mut self.tile_mut(tile).shadow.written);
                let last = written.within(&bytes_of(block)).find_map(|written| match written {
                    Written::Stored(touch, _) if touch.side.1.core == core => Some(*touch),
                    _ => None,
                });
                last.into_iter()
                    .for_each(|touch| written.insert(&bytes_of(block), Written::Stored(touch, clock.clone())));
            } else if write {
                *users = 0;
            }
        }
    }

    /// Opens the shortcut for the block of a load or store that has just been checked, if that is safe.
    pub(super) fn make_private(&mut self, access: &Access) {
        let (core, block) = (access.trace.core, access.range.start / BLOCK_BYTES);
        if access.agent == Agent::Core && self.is_harmless(core, &bytes_of(block), access.write) {
            let blocks = &mut self.tile_mut(core.tile).private.0;
            blocks.resize(blocks.len().max(block as usize + 1), 0);
            let users = &mut blocks[block as usize];
            *users = 1 << core.kind.index() | if access.write { WRITABLE } else { *users };
        }
    }

    fn is_harmless(&self, core: CoreIndex, block: &Range<u64>, write: bool) -> bool {
        let (tile, clock) = (self.tile(core.tile), &self.core(core).clock);
        let Some(launch) = &tile.launch else { return false };
        let is_near = |edge: u32| (block.start.saturating_sub(BLOCK_BYTES)..=block.end).contains(&edge.into());
        let is_settled = |written: &Written| match written {
            Written::Packed(touch, _) | Written::Stored(touch, _) => clock.knows(touch.stamp),
            &Written::Transfer(id) => self.transfer(id).is_none_or(|transfer| {
                !transfer.handed_over && self.has_arrived(transfer, Some(Memory::L1(core.tile)), clock)
            }),
        };
        let mut leaving = tile.shadow.leaving.within(block).filter_map(|&id| self.transfer(id));
        block.start >= launch.null_bytes.into()
            && !launch.protected.iter().any(|(range, _)| overlaps(range, block))
            && !launch.buffers.iter().any(|buffer| is_near(buffer.memory.start) || is_near(buffer.memory.end))
            && tile.signals.range(SignalKey::word(block.start)..SignalKey::word(block.end)).next().is_none()
            && tile.shadow.written.within(block).all(is_settled)
            && (!write || leaving.all(|transfer| self.has_left(transfer, clock)))
    }
}
