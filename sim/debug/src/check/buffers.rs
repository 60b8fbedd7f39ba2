//! The counts of circular buffers. A push or pop is held against what its core has seen of the other end.

use super::calls::Trace;
use super::clock::{Clock, CoreIndex, Stamp};
use super::finding::Cause;
use super::memory::{Access, Memory, Written};
use super::{Kind, State, widen};
use crate::kernels::counted_buffer;
use crate::launch::Buffer;
use crate::report::count;
use std::collections::VecDeque;
use ttsim_base::{CoreKind, Verb};
use ttsim_chip::Register;

const PUSHED: usize = 0;
const POPPED: usize = 1;
const DEEDS: [&str; 2] = ["the push", "the pop"];
const EARLIER_DEEDS: [&str; 2] = ["the last push", "the last pop"];

/// The pushes and the pops that each buffer remembers.
const RECENT_COUNTS: usize = 8;

/// A circular buffer whose counters are in use. Arrays of two are for pushes and for pops.
#[derive(Default)]
pub(super) struct Queue {
    counts: [u16; 2],
    /// The page that is next.
    positions: [u32; 2],
    /// The counts as far as each core is known to come after them.
    seen: [[u16; 2]; 5],
    /// A bit for each core that has read or written the count.
    users: [u8; 2],
    /// Its counts have gone wrong, and tell nothing any more.
    is_broken: bool,
    last: [Option<(Trace, Stamp)>; 2],
    /// The last counts, and when each was written.
    recent: [VecDeque<(u16, Stamp)>; 2],
    /// A pop of pages that were never awaited. It does no harm unless its core goes on to wait for others.
    discard: Option<(Trace, String)>,
}

impl Queue {
    pub(super) fn is_used_by(&self, core: CoreKind) -> bool {
        (self.users[PUSHED] | self.users[POPPED]) >> core.index() & 1 != 0
    }

    /// The pages that a core knows to be in the buffer.
    fn held(&self, core: CoreKind) -> i32 {
        let [pushed, popped] = self.seen[core.index()];
        (pushed.wrapping_sub(popped) as i16).into()
    }

    /// The page that is next to be popped, and how many the core knows of from there on.
    pub(super) fn front(&self, core: CoreKind) -> (u32, i32) {
        (self.positions[POPPED], self.held(core))
    }

    /// Adds what a core has learnt of one end by other signals, such as a wait for a buffer that is filled later.
    fn catch_up(&mut self, core: CoreKind, clock: &Clock, end: usize) {
        let seen = &mut self.seen[core.index()][end];
        let known = self.recent[end].iter().rfind(|(_, stamp)| clock.knows(*stamp));
        *seen = known.map(|it| it.0).filter(|count| count.wrapping_sub(*seen) as i16 > 0).unwrap_or(*seen);
    }
}

/// A tile's queues, by the indices of their buffers.
#[derive(Default)]
pub(super) struct Queues(Vec<Option<Box<Queue>>>);

impl Queues {
    #[inline]
    pub(super) fn get(&self, index: u8) -> Option<&Queue> {
        self.0.get(usize::from(index))?.as_deref()
    }

    fn get_or_insert(&mut self, index: u8) -> &mut Queue {
        self.0.resize_with(self.0.len().max(usize::from(index) + 1), || None);
        self.0[usize::from(index)].get_or_insert_default()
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
        indices.find(|&index| self.tile(tile).buffers.get(index).is_some())
    }

    /// Whether that buffer has had a push, or has two users. A core may also reserve one only to borrow its memory.
    pub(super) fn is_in_used_queue(&self, access: &Access) -> bool {
        let (Memory::L1(tile), Some(index)) = (access.memory, self.queue_at(access)) else { return false };
        let is_used = |it: &Queue| it.last[PUSHED].is_some() || (it.users[PUSHED] | it.users[POPPED]).count_ones() > 1;
        self.tile(tile).buffers.get(index).is_some_and(is_used)
    }

    /// Whether a producer writes to a page that it has not reserved, or a consumer reads one that it has not awaited.
    pub(super) fn is_stray(&mut self, access: &Access) -> Option<bool> {
        let (core, end) = (access.trace.core, if access.write { PUSHED } else { POPPED });
        let tile = Some(self.tile_mut(core.tile)).filter(|_| access.memory == Memory::L1(core.tile))?;
        let mut buffers = tile.launch.as_ref()?.buffers_at(access.range.start);
        let buffer = buffers.next().filter(|buffer| buffer.pages > 0 && buffers.next().is_none())?;
        let queue = Some(tile.buffers.get_or_insert(buffer.index));
        let queue = queue.filter(|queue| !queue.is_broken && queue.last[end].is_some_and(|it| it.1.core == core))?;
        // The pages from the next one up to that of an address.
        let (capacity, next) = (buffer.pages as i32, queue.positions[end] as i32);
        let reach = |address: u64| {
            let page = (address as u32 - buffer.memory.start).checked_div(buffer.page_bytes)? as i32;
            Some(page.min(capacity - 1) - next + if page < next { capacity } else { 0 } + 1)
        };
        let own_pages =
            |queue: &Queue| if access.write { capacity - queue.held(core.kind) } else { queue.held(core.kind) };
        let pages = reach(access.range.start)?;
        if pages <= own_pages(queue) {
            return Some(false);
        }
        queue.catch_up(core.kind, &tile.cores[core.kind.index()].clock, 1 - end);
        // Bytes that another core has read are as good as popped. If nothing orders that read, it is a race by itself.
        if access.write && pages > own_pages(queue) && tile.shadow.is_read_by_another(core, &access.range) {
            let missing = reach(access.range.end - 1)?.max(pages) - own_pages(queue);
            let popped = &mut queue.seen[core.kind.index()][POPPED];
            *popped = popped.wrapping_add(missing as u16);
        }
        Some(pages > own_pages(queue))
    }

    pub(super) fn read_count(&mut self, core: CoreIndex, register: Register, value: u32) {
        let Some((index, end)) = counter(register) else { return };
        if self.tile(core.tile).buffers.get(index).is_none()
            && let Some(buffer) = self.tile(core.tile).launch.as_ref().and_then(|launch| launch.buffer(index))
        {
            self.share(core.tile, &widen(&buffer.memory), true);
        }
        let queue = self.tile_mut(core.tile).buffers.get_or_insert(index);
        queue.seen[core.kind.index()][end] = value as u16;
        queue.users[end] |= 1 << core.kind.index();
        if let Some((pop, what)) = queue.discard.take_if(|(pop, _)| end == PUSHED && pop.core == core) {
            let push = queue.last[PUSHED].map(|(trace, _)| (EARLIER_DEEDS[PUSHED], trace));
            self.reports.report_on(&[Cause::Buffer(index)], Kind::BufferProtocol, (DEEDS[POPPED], pop), push, || what);
        }
    }

    pub(super) fn write_count(&mut self, trace: Trace, register: Register, value: u32) -> Option<()> {
        let ((index, end), core, stamp) = (counter(register)?, trace.core, self.stamp(trace.core));
        let expected = self.tile(core.tile).buffers.get(index).map_or(0, |queue| queue.seen[core.kind.index()][end]);
        self.read_count(core, register, value);
        let tile = &mut self.tiles[usize::from(core.tile)];
        let buffer = tile.launch.as_ref()?.buffer(index).filter(|buffer| buffer.pages > 0)?.clone();
        let (queue, clock) = (tile.buffers.get_or_insert(index), &tile.cores[core.kind.index()].clock);
        let (value, capacity) = (value as u16, buffer.pages);
        let before = std::mem::replace(&mut queue.counts[end], value);
        let (first, pages) = (queue.positions[end], u32::from(value.wrapping_sub(before)));
        queue.positions[end] = (first + pages) % capacity;
        if queue.recent[end].len() == RECENT_COUNTS {
            queue.recent[end].pop_front();
        }
        queue.recent[end].push_back((value, stamp));
        if end == POPPED {
            tile.padding.pop(index);
        }
        let is_overdrawn = |queue: &Queue| {
            if end == PUSHED { queue.held(core.kind) > capacity as i32 } else { queue.held(core.kind) < 0 }
        };
        if is_overdrawn(queue) {
            queue.catch_up(core.kind, clock, 1 - end);
        }

        let ([pushed, popped], verb, roles) =
            (queue.seen[core.kind.index()], ["pushed to", "popped from"][end], ["producers", "consumers"][end]);
        let what = |fault: String| format!("{} {verb} circular buffer {index} {fault}", count(pages, "page"));
        let other_end = queue.last[1 - end].map(|(trace, _)| (EARLIER_DEEDS[1 - end], trace));
        let rival = queue.last[end].replace((trace, stamp)).filter(|(rival, _)| rival.core != core);
        let (kind, other, what) = match rival {
            _ if queue.is_broken => return None,
            Some((rival, stamp)) if !clock.knows(stamp) => {
                let what = format!("circular buffer {index} has two {roles} that are not synchronised with each other");
                (Kind::BufferProtocol, Some((EARLIER_DEEDS[end], rival)), what)
            }
            Some((rival, _)) if expected != before && pages as i16 <= 0 => {
                queue.is_broken = true;
                let what = format!(
                    "circular buffer {index} has two {roles}, and each keeps its own page count: this core changes the \
                     shared count from {before} to {value}"
                );
                (Kind::BufferProtocol, Some((EARLIER_DEEDS[end], rival)), what)
            }
            _ if is_overdrawn(queue) && end == PUSHED => {
                let fault = format!(
                    "without reserving room first (capacity {capacity}, {pushed} pushed, {popped} known to be popped)"
                );
                (Kind::BufferProtocol, other_end, what(fault))
            }
            _ if is_overdrawn(queue) => {
                let what = || {
                    what(format!("without waiting for the data first ({popped} popped, {pushed} known to be pushed)"))
                };
                if queue.users[PUSHED] >> core.kind.index() & 1 == 0 {
                    queue.discard.get_or_insert_with(|| (trace, what()));
                    return None;
                }
                (Kind::BufferProtocol, other_end, what())
            }
            _ if first + pages > capacity => {
                let fault = format!(
                    "starting at page {first}, which runs past the buffer's end; the capacity of {capacity} must be a \
                     multiple of the pages in each push or pop"
                );
                (Kind::BufferOverrun, None, what(fault))
            }
            _ => {
                self.hand_over(core, &buffer, end, first..first + pages);
                return Some(());
            }
        };
        self.reports.report_on(&[Cause::Buffer(index)], kind, (DEEDS[end], trace), other, || what);
        Some(())
    }

    /// Marks the core's own transfers that are still pending on the pages that it gives away.
    fn hand_over(&mut self, core: CoreIndex, buffer: &Buffer, end: usize, pages: std::ops::Range<u32>) {
        let address = |page: u32| u64::from(buffer.memory.start) + u64::from(page) * u64::from(buffer.page_bytes);
        let (range, shadow) = (address(pages.start)..address(pages.end), self.shadow(Memory::L1(core.tile)));
        let landing = (end == PUSHED).then(|| shadow.written.within(&range).filter_map(Written::transfer));
        let leaving = (end == POPPED).then(|| shadow.leaving.within(&range).copied());
        let ids = landing.into_iter().flatten().chain(leaving.into_iter().flatten());
        let is_pending = |&id: &_| {
            self.transfer(id).filter(|transfer| transfer.trace.core == core).is_some_and(|transfer| match end {
                PUSHED => transfer.verb == Verb::Read && transfer.done.is_none(),
                _ => !self.has_left(transfer, &self.core(core).clock),
            })
        };
        for id in ids.filter(is_pending).collect::<Vec<_>>() {
            self.transfer_mut(id).into_iter().for_each(|transfer| transfer.handed_over = true);
        }
        self.share(core.tile, &range, true);
    }
}
