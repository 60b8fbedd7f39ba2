//! The counts of circular buffers. A push or pop is held against what its core has seen of the other end.

use super::calls::Trace;
use super::clock::{CoreIndex, Stamp};
use super::memory::{Access, Memory, Written};
use super::{Kind, State, widen};
use crate::kernels::counted_buffer;
use crate::launch::Buffer;
use crate::report::count;
use ttsim_base::{CoreKind, Verb};
use ttsim_chip::Register;

const PUSHED: usize = 0;
const POPPED: usize = 1;
const DEEDS: [&str; 2] = ["the push", "the pop"];
const EARLIER_DEEDS: [&str; 2] = ["the last push", "the last pop"];

/// A circular buffer whose counters are in use. Arrays of two are for pushes and for pops.
#[derive(Default)]
pub(super) struct Queue {
    counts: [u16; 2],
    /// The page that is next.
    positions: [u32; 2],
    /// The counts as each core last saw them.
    seen: [[u16; 2]; 5],
    last: [Option<(Trace, Stamp)>; 2],
    /// A bit for each core that has used a counter.
    users: u8,
}

impl Queue {
    pub(super) fn is_used_by(&self, core: CoreKind) -> bool {
        self.users >> core.index() & 1 != 0
    }
}

fn counter(register: Register) -> Option<(u8, usize)> {
    counted_buffer(register).map(|(index, pushes)| (index, if pushes { PUSHED } else { POPPED }))
}

impl State {
    /// The index of the buffer that an access starts in, if that serves as a queue and not as plain memory.
    pub(super) fn queue_at(&self, access: &Access) -> Option<u8> {
        let Memory::L1(tile) = access.memory else { return None };
        let mut indices = self.tile(tile).launch.as_ref()?.buffers_at(access.range.start).map(|buffer| buffer.index);
        indices.find(|index| self.tile(tile).buffers.contains_key(index))
    }

    /// Whether a producer writes to a page that it has not reserved, or a consumer reads one that it has not awaited.
    pub(super) fn is_stray(&self, access: &Access) -> bool {
        let (core, end) = (access.trace.core, if access.write { PUSHED } else { POPPED });
        let judge = || {
            let tile = Some(self.tile(core.tile)).filter(|_| access.memory == Memory::L1(core.tile))?;
            let mut buffers = tile.launch.as_ref()?.buffers_at(access.range.start);
            let buffer = buffers.next().filter(|buffer| buffer.pages > 0 && buffers.next().is_none())?;
            let queue =
                tile.buffers.get(&buffer.index).filter(|queue| queue.last[end].is_some_and(|it| it.1.core == core))?;
            let [pushed, popped] = queue.seen[core.kind.index()];
            let held = u32::from(pushed.wrapping_sub(popped));
            let own_pages = if access.write { buffer.pages.checked_sub(held)? } else { held };
            let page = (access.range.start as u32 - buffer.memory.start).checked_div(buffer.page_bytes)?;
            Some((page % buffer.pages + buffer.pages - queue.positions[end]) % buffer.pages >= own_pages)
        };
        judge().unwrap_or(false)
    }

    pub(super) fn read_count(&mut self, core: CoreIndex, register: Register, value: u32) {
        let Some((index, end)) = counter(register) else { return };
        if !self.tile(core.tile).buffers.contains_key(&index)
            && let Some(buffer) = self.tile(core.tile).launch.as_ref().and_then(|launch| launch.buffer(index))
        {
            self.share(core.tile, &widen(&buffer.memory), true);
        }
        let queue = self.tile_mut(core.tile).buffers.entry(index).or_default();
        (queue.seen[core.kind.index()][end], queue.users) = (value as u16, queue.users | 1 << core.kind.index());
    }

    pub(super) fn write_count(&mut self, trace: Trace, register: Register, value: u32) -> Option<()> {
        let ((index, end), core, stamp) = (counter(register)?, trace.core, self.stamp(trace.core));
        self.read_count(core, register, value);
        let tile = &mut self.tiles[usize::from(core.tile)];
        let buffer = tile.launch.as_ref()?.buffer(index).filter(|buffer| buffer.pages > 0)?.clone();
        let (queue, capacity, side) = (tile.buffers.get_mut(&index)?, buffer.pages, (DEEDS[end], trace));
        let pages = u32::from((value as u16).wrapping_sub(std::mem::replace(&mut queue.counts[end], value as u16)));
        let (first, verb) = (queue.positions[end], ["pushed to", "popped from"][end]);
        queue.positions[end] = (first + pages) % capacity;
        let what = |fault: String| format!("{} {verb} circular buffer {index} {fault}", count(pages, "page"));

        let [pushed, popped] = queue.seen[core.kind.index()];
        let held = i32::from(pushed.wrapping_sub(popped) as i16);
        let other_end = queue.last[1 - end].map(|(trace, _)| (EARLIER_DEEDS[1 - end], trace));
        let rival = queue.last[end].replace((trace, stamp));
        if let Some((rival, _)) = rival.filter(|&(_, stamp)| !tile.cores[core.kind.index()].clock.knows(stamp)) {
            self.reports.report(Kind::BufferProtocol, side, Some((EARLIER_DEEDS[end], rival)), || {
                let role = ["producers", "consumers"][end];
                format!("circular buffer {index} has two {role}, and nothing orders them")
            });
        } else if end == PUSHED && held > capacity as i32 {
            self.reports.report(Kind::BufferProtocol, side, other_end, || {
                what(format!(
                    "with no room reserved (capacity {capacity}, {pushed} pushed, {popped} known to be popped)"
                ))
            });
        } else if end == POPPED && held < 0 {
            self.reports.report(Kind::BufferProtocol, side, other_end, || {
                what(format!("with no wait for them ({popped} popped, {pushed} known to be pushed)"))
            });
        } else if first + pages > capacity {
            self.reports.report(Kind::BufferOverrun, side, None, || {
                what(format!(
                    "from page {first} on, past its end; its capacity of {capacity} must be a multiple of that"
                ))
            });
        } else {
            self.hand_over(core, &buffer, end, first..first + pages);
        }
        Some(())
    }

    /// Marks the core's own transfers that are still pending on the pages that it gives away.
    fn hand_over(&mut self, core: CoreIndex, buffer: &Buffer, end: usize, pages: std::ops::Range<u32>) {
        let address = |page: u32| u64::from(buffer.memory.start) + u64::from(page) * u64::from(buffer.page_bytes);
        let (range, shadow) = (address(pages.start)..address(pages.end), self.shadow(Memory::L1(core.tile)));
        let landing = shadow.written.within(&range).filter(|_| end == PUSHED).filter_map(|written| match written {
            Written::Transfer(id) => Some(id),
            _ => None,
        });
        let ids = landing.chain(shadow.leaving.within(&range).filter(|_| end == POPPED)).copied();
        let is_pending = |&id: &_| {
            self.transfer(id).filter(|transfer| transfer.trace.core == core).is_some_and(|transfer| match end {
                PUSHED => transfer.verb == Verb::Read && transfer.done.is_none(),
                _ => !self.has_left(transfer, &self.core(core).clock),
            })
        };
        for id in ids.filter(is_pending).collect::<Vec<_>>() {
            self.transfer_mut(id).into_iter().for_each(|transfer| transfer.handed_over = true);
        }
    }
}
