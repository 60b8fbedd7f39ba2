//! Accesses past the end of a tensor, or to one that has been freed.
//!
//! An address does not say which tensor it was meant for. But a kernel learns of its tensors from its arguments and its
//! circular buffers, so an access beyond one of those, to a place that none of them points to, is an overrun.

use super::layout::{ALIGNMENT, Extent, Map};
use crate::annotations::Allocation;
use crate::check::finding::Side;
use crate::check::memory::Memory;
use crate::check::{Kind, State, widen};
use crate::report::count;
use std::ops::Range;
use std::sync::Arc;
use ttsim_base::{Client, Site};
use ttsim_chip::TileView;
use ttsim_traces::Cycle;

/// The tensors of one tile's launch.
pub(super) struct Tensors {
    pub(super) map: Option<Arc<Map>>,
    /// [`Map::l1_start`], which most accesses are below.
    l1_start: u64,
    /// The arguments of all its kernels; `None` under a loader, whose kernels know every tensor.
    arguments: Option<Vec<u32>>,
    /// For DRAM and for L1, the last ranges that were found to be its own.
    allowed: [[Range<u64>; 4]; 2],
}

impl Default for Tensors {
    fn default() -> Self {
        Self { map: None, l1_start: u64::MAX, arguments: None, allowed: Default::default() }
    }
}

/// What is wrong with an access.
enum Fault<'a> {
    Overrun(&'a Extent, Option<&'a Allocation>),
    Freed(&'a Allocation),
}

impl Tensors {
    /// The buffer that is known to have an address of a bank.
    pub(super) fn holder(&self, memory: Memory, address: u64) -> Option<Arc<Allocation>> {
        let extent = self.map.as_ref()?.below(matches!(memory, Memory::L1(_)), address)?;
        (address < extent.end).then(|| extent.allocation.clone())
    }

    fn points_into(&self, range: Range<u64>) -> bool {
        self.arguments.iter().flatten().any(|&word| range.contains(&word.into()))
    }

    fn is_given(&self, extent: &Extent) -> bool {
        self.arguments.is_none() || self.points_into(extent.allocation.place.address..extent.end)
    }

    /// Returns the buffer that an access lies in, if it is the launch's own.
    fn judge<'a>(&self, map: &'a Map, in_l1: bool, range: &Range<u64>) -> Result<Option<&'a Extent>, Fault<'a>> {
        let below = map.below(in_l1, range.start);
        if below.is_none_or(|it| range.start >= it.likely_range().end) {
            let is_it = |it: &&Arc<Allocation>| {
                it.in_l1 == in_l1
                    && it
                        .range()
                        .is_some_and(|its| its.contains(&range.start) && self.points_into(its.start..its.start + 1))
                    && below.is_none_or(|below| below.allocation.place.address < it.place.address)
            };
            map.layout.freed.iter().rfind(is_it).map_or(Ok(()), |freed| Err(Fault::Freed(freed)))?;
        }
        let Some(extent) = below else { return Ok(None) };
        let allocation = &*extent.allocation;
        if range.end <= extent.end {
            if allocation.tensor.is_none() || self.is_given(extent) || map.layout.call_has(allocation) {
                return Ok(Some(extent));
            }
            let before = allocation.place.address.checked_sub(1).and_then(|address| map.below(in_l1, address));
            let before = before.filter(|it| it.end + ALIGNMENT > allocation.place.address && self.is_given(it));
            return before.map_or(Ok(Some(extent)), |before| Err(Fault::Overrun(before, Some(allocation))));
        }
        // A host allocates all the DRAM that kernels may use, and a loader hands out the L1 that follows its tensors.
        let reach = match (self.arguments.is_some(), in_l1) {
            (true, false) if !map.is_inferred => u64::MAX,
            (false, true) => 0,
            _ => allocation.place.page_bytes.into(),
        };
        // An inferred end has been rounded up, so the next tensor may begin before it.
        let (is_beyond, slack) = (range.start >= extent.end, if map.is_inferred { ALIGNMENT - 1 } else { 0 });
        let is_elsewhere = is_beyond && range.start - extent.end >= reach
            || (is_beyond || map.is_inferred) && self.points_into(extent.end.saturating_sub(slack)..range.end);
        if is_elsewhere || !self.is_given(extent) { Ok(None) } else { Err(Fault::Overrun(extent, None)) }
    }
}

impl State {
    /// Finds the tensors of a launch that begins, given the L1 that has its arguments.
    pub(super) fn find_tensors(
        &mut self,
        view: TileView,
        tile: u16,
        number: u32,
        arguments: Option<Range<u32>>,
    ) -> Tensors {
        let (mut host, layouts) = (self.sources.annotations(), &mut self.values.layouts);
        let map = if !self.sources.has_host() {
            layouts.get((0, 0), || Some(host.present_layout()))
        } else if arguments.is_none() {
            None
        } else if host.has_allocations() {
            let op = host.op_number(number);
            let runs = if host.is_traced(op) { layouts.count_run(op, tile) } else { 0 };
            layouts.get((op, runs), || host.layout(op, runs))
        } else {
            self.values.uploads.map(number, tile)
        };
        let Some(map) = map else { return Tensors::default() };
        let words =
            |area: Range<u32>| view.l1().get(area.start as usize..area.end as usize).unwrap_or_default().as_chunks().0;
        let arguments = arguments.map(|area| words(area).iter().copied().map(u32::from_le_bytes).collect());
        Tensors { l1_start: map.l1_start, map: Some(map), arguments, ..Tensors::default() }
    }

    /// An access by a core, an unpacker or a packer.
    #[inline(always)]
    pub(super) fn check_own_tensors(
        &mut self,
        tile: u16,
        site: Site,
        at: Cycle,
        by: Client,
        range: &Range<u32>,
        write: bool,
    ) {
        if u64::from(range.end) > self.values.tile(tile).launch.tensors.l1_start {
            let (deed, pushed) = match by {
                Client::Core(_) => (if write { "the store" } else { "the load" }, false),
                _ => (if write { "the pack" } else { "the unpack" }, true),
            };
            if let Some(trace) = self.kernel_trace(tile, site, at, pushed) {
                self.check_tensors(Memory::L1(tile), &widen(range), write, (deed, trace));
            }
        }
    }

    #[inline]
    pub(super) fn check_tensors(&mut self, memory: Memory, range: &Range<u64>, write: bool, side: Side<'static>) {
        let (in_l1, (_, in_bank)) = (matches!(memory, Memory::L1(_)), self.values.in_bank(memory, range));
        let tensors = &self.values.tile(side.1.core.tile).launch.tensors;
        let Some(map) = tensors.map.as_ref().filter(|_| !in_l1 || range.end > tensors.l1_start) else { return };
        let is_allowed =
            tensors.allowed[usize::from(in_l1)].iter().any(|it| it.start <= in_bank.start && in_bank.end <= it.end);
        if write && !map.layout.later.is_empty() {
            self.note_overwrites(memory, range, side);
        } else if !write {
            self.check_overwritten(memory, range, Some(side));
        }
        if !is_allowed {
            self.judge_tensors(memory, range, write, side);
        }
    }

    #[inline(never)]
    fn judge_tensors(&mut self, memory: Memory, range: &Range<u64>, write: bool, side: Side) -> Option<()> {
        let (own, in_l1, (_, in_bank)) =
            (side.1.core.tile, matches!(memory, Memory::L1(_)), self.values.in_bank(memory, range));
        let mut buffer = None;
        if let Memory::L1(tile) = memory {
            // An Ethernet tile has no tensors, and the bounds of a circular buffer are checked by themselves.
            (range.start < self.l1_bytes && !self.tile(tile).is_ethernet).then_some(())?;
            let mut buffers =
                [own, tile].into_iter().filter_map(|tile| self.tile(tile).launch.as_ref()).flat_map(|it| &it.buffers);
            buffer = buffers.find_map(|buffer| Some(widen(&buffer.memory)).filter(|it| it.contains(&range.start)));
        }
        let tensors = &mut self.values.tile(own).launch.tensors;
        let map = tensors.map.clone()?;
        let verdict = match buffer {
            Some(buffer) => Ok(Some(buffer)),
            None => tensors.judge(&map, in_l1, &in_bank).map(|found| found.map(Extent::likely_range)),
        };
        let fault = match verdict {
            Ok(found) => {
                let allowed = &mut tensors.allowed[usize::from(in_l1)];
                allowed.rotate_right(usize::from(found.is_some()));
                allowed[0] = found?;
                return None;
            }
            Err(fault) => Some(fault).filter(|_| !map.is_inferred || self.values.has_users_kernel(own))?,
        };
        let access = || {
            let place = match memory {
                Memory::Dram(_, channel) => format!(" of DRAM channel {channel}"),
                Memory::L1(tile) => if tile == own { "" } else { " of another tile" }.into(),
            };
            let (verb, bytes) = (if write { "write" } else { "read" }, count(range.end - range.start, "byte"));
            format!("a {verb} of {bytes} at {:#x}{place}", range.start)
        };
        match fault {
            Fault::Freed(freed) => self.reports.report(Kind::TensorFreed, side, None, || {
                format!("{} accesses {} that has been freed{}", access(), freed.noun(), freed.lines("the tensor"))
            }),
            Fault::Overrun(Extent { allocation, end, .. }, victim) => {
                self.reports.report(Kind::TensorOverrun, side, None, || {
                    let past = format!("{} ends {} past", access(), count(in_bank.end - end, "byte"));
                    if map.is_inferred {
                        let start = allocation.place.address;
                        return format!(
                            "{past} the tensors that the host has just written at {start:#x}..{end:#x} of each bank"
                        );
                    }
                    let (into, lines) = victim
                        .map(|it| (", inside the next allocation", it.lines("the next allocation")))
                        .unwrap_or_default();
                    format!("{past} {}{into}{}{lines}", allocation.noun(), allocation.lines("the tensor"))
                })
            }
        }
        None
    }
}
