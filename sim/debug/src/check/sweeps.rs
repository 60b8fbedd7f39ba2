//! A shortcut for packers and unpackers, which go through a page in many small accesses. If the whole page is clear
//! at the first, the others only extend a range. That is recorded when anything else comes to the page.

use super::State;
use super::clock::Stamp;
use super::memory::{Access, Memory};
use std::ops::Range;

/// One instruction's way through a page of a circular buffer.
pub(super) struct Sweep {
    first: Access,
    stamp: Stamp,
    in_queue: bool,
    page: Range<u64>,
    /// Block formats have their exponents apart from their data.
    parts: [Range<u64>; 2],
}

impl Sweep {
    #[inline]
    fn extend(&mut self, access: &Access, stamp: Stamp) -> Option<()> {
        let (first, range) = (&self.first, &access.range);
        let is_same = (first.trace.line(), first.agent, first.write, self.stamp)
            == (access.trace.line(), access.agent, access.write, stamp);
        if !is_same || range.start < self.page.start || self.page.end < range.end {
            return None;
        }
        let part = self.parts.iter_mut().find(|part| part.end == range.start || part.start == part.end)?;
        *part = if part.start == part.end { range.clone() } else { part.start..range.end };
        Some(())
    }
}

impl State {
    /// An access by one of the two unpackers, or by the packer as the third unit.
    #[inline]
    pub(super) fn sweep(&mut self, unit: usize, access: Access) {
        let (tile, stamp) = (access.trace.core.tile, self.stamp(access.trace.core));
        if self.tile_mut(tile).sweeps[unit].as_mut().and_then(|sweep| sweep.extend(&access, stamp)).is_some() {
            return;
        }
        self.end_sweep(tile, unit);
        let Some((page, in_queue)) = self.clear_page(&access) else { return self.access(&access) };
        self.check_bounds(&access);
        self.check_format(&access);
        self.share(tile, &page, access.write);
        let parts = [access.range.clone(), 0..0];
        self.tile_mut(tile).sweeps[unit] = Some(Sweep { first: access, stamp, in_queue, page, parts });
    }

    /// The page that holds an access, if the same access to all of it would be no finding; and whether it is a queue's.
    fn clear_page(&mut self, access: &Access) -> Option<(Range<u64>, bool)> {
        let (tile, range) = (access.trace.core.tile, &access.range);
        let buffer = self.tile(tile).launch.as_ref()?.buffers_at(range.start).next().filter(|_| !range.is_empty())?;
        let start = range.start - u64::from((range.start as u32 - buffer.memory.start).checked_rem(buffer.page_bytes)?);
        let page = start..(start + u64::from(buffer.page_bytes)).min(buffer.memory.end.into());
        if range.end >= page.end || page.end > self.l1_bytes {
            return None;
        }
        self.end_sweeps(tile, &page);
        let (in_queue, mut verdicts) = (self.queue_at(access).is_some(), Vec::new());
        self.judge(&Access { range: page.clone(), ..*access }, in_queue, &mut verdicts);
        (verdicts.is_empty() && !(in_queue && self.is_stray(access) == Some(true))).then_some((page, in_queue))
    }

    /// Records the sweeps through any of these bytes.
    #[inline]
    pub(super) fn end_sweeps(&mut self, tile: u16, range: &Range<u64>) {
        for unit in 0..self.tile(tile).sweeps.len() {
            let sweep = self.tile(tile).sweeps[unit].as_ref();
            if sweep.is_some_and(|it| it.page.start < range.end && range.start < it.page.end) {
                self.end_sweep(tile, unit);
            }
        }
    }

    fn end_sweep(&mut self, tile: u16, unit: usize) -> Option<()> {
        let Sweep { first, stamp, in_queue, parts: [a, b], .. } = self.tile_mut(tile).sweeps[unit].take()?;
        let parts = if a.end == b.start { [a.start..b.end, 0..0] } else { [a, b] };
        for range in parts.into_iter().filter(|part| !part.is_empty()) {
            let access = Access { range, memory: Memory::L1(tile), ..first };
            if access.write {
                self.check_overrun(tile, &access);
            }
            self.record(&access, stamp, in_queue, false);
        }
        Some(())
    }
}
