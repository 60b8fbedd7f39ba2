//! The buffers of one launch, sorted for its accesses.

use crate::annotations::{Allocation, Layout};
use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

/// An allocator rounds a buffer's room in each bank up to at most this, in L1 too.
pub(super) const ALIGNMENT: u64 = 64;
/// The ops whose maps are kept. Tiles are never further apart.
const RECENT_OPS: usize = 16;

/// A buffer, and the furthest that it may reach in a bank.
pub(super) struct Extent {
    pub(super) allocation: Arc<Allocation>,
    pub(super) end: u64,
    /// Of the extents up to this one, that which reaches furthest. Buffers overlap if one is a view of another.
    cover: usize,
}

impl Extent {
    /// If its pages are not known, no bank has more of it than its whole size, but for their alignment.
    pub(super) fn likely_range(&self) -> Range<u64> {
        let (start, bytes) = (self.allocation.place.address, self.allocation.bytes);
        self.allocation.range().unwrap_or(start..self.end.min(start.saturating_add(bytes)))
    }
}

#[derive(Default)]
pub(super) struct Map {
    pub(super) layout: Layout,
    /// Those in DRAM and those in L1, by address.
    extents: [Vec<Extent>; 2],
    /// No buffer that matters has any L1 below this.
    pub(super) l1_start: u64,
    /// Whether the buffers are only inferred from the host's writes.
    pub(super) is_inferred: bool,
}

impl Map {
    pub(super) fn new(layout: Layout) -> Self {
        let extents = [false, true].map(|in_l1| {
            let mut sorted = Vec::from_iter(layout.live.iter().filter(|it| it.in_l1 == in_l1));
            sorted.sort_by_key(|it| it.place.address);
            let mut extents = Vec::<Extent>::new();
            for (index, &allocation) in sorted.iter().enumerate() {
                let mut addresses = sorted[index..].iter().map(|it| it.place.address);
                let next = addresses.find(|&it| it > allocation.place.address).unwrap_or(u64::MAX);
                let room = |end: u64| end.checked_next_multiple_of(ALIGNMENT).unwrap_or(end).min(next).max(end);
                let end = allocation.range().map_or(next, |range| room(range.end));
                let cover = extents.last().map(|last| last.cover).filter(|&cover| extents[cover].end > end);
                extents.push(Extent { allocation: allocation.clone(), end, cover: cover.unwrap_or(index) });
            }
            extents
        });
        let in_l1 = layout.live.iter().chain(&layout.freed).chain(&layout.later).filter(|it| it.in_l1);
        let l1_start = in_l1.map(|it| it.place.address).min().unwrap_or(u64::MAX);
        Self { layout, extents, l1_start, is_inferred: false }
    }

    /// Of the buffers that begin at `address` or below, the one that reaches furthest.
    pub(super) fn below(&self, in_l1: bool, address: u64) -> Option<&Extent> {
        let extents = &self.extents[usize::from(in_l1)];
        let last = extents.partition_point(|extent| extent.allocation.place.address <= address).checked_sub(1)?;
        Some(&extents[extents[last].cover])
    }
}

/// An op, and how often it has run before.
type Run = (u32, usize);

/// The maps of the last ops, which all their tiles share.
#[derive(Default)]
pub(super) struct Layouts {
    recent: VecDeque<(Run, Option<Arc<Map>>)>,
    /// How often each op of a trace has begun on each tile.
    runs: HashMap<(u32, u16), usize>,
}

impl Layouts {
    /// Counts a run of a trace's op, and returns the number of earlier ones.
    pub(super) fn count_run(&mut self, op: u32, tile: u16) -> usize {
        let runs = self.runs.entry((op, tile)).or_default();
        std::mem::replace(runs, *runs + 1)
    }

    pub(super) fn get(&mut self, key: Run, layout: impl FnOnce() -> Option<Layout>) -> Option<Arc<Map>> {
        if let Some((_, map)) = self.recent.iter().find(|(known, _)| *known == key) {
            return map.clone();
        }
        self.recent.truncate(RECENT_OPS - 1);
        self.recent.push_front((key, layout().map(|layout| Arc::new(Map::new(layout)))));
        self.recent[0].1.clone()
    }
}
