//! The host's buffers over time. The host is far ahead of the chip, so each op is held to the buffers of the moment at
//! which it was enqueued.

use super::allocation::Allocation;
use super::message::{Call, Place};
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use ttsim_reports::Tensor;

/// The freed buffers that are remembered, of those that no trace has seen and of the others.
const MOST_FREED: [usize; 2] = [1 << 12, 1 << 15];
/// Those of them that an op's accesses are held against.
const RECENTLY_FREED: usize = 64;

/// When an op was enqueued, or captured into a trace.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    time: u64,
    pub(super) trace: Option<u32>,
}

#[derive(Default)]
struct Trace {
    /// The time of its last op.
    captured: u64,
    replays: Vec<u64>,
}

#[derive(Default)]
pub(super) struct Allocations {
    /// Counts the allocations, ops and so on.
    clock: u64,
    /// By the host's key.
    live: HashMap<u64, Arc<Allocation>>,
    /// Those that a call has freed, which the call's next op may still read, as `move` does.
    leaving: Vec<Arc<Allocation>>,
    /// Oldest first, as [`MOST_FREED`] divides them, with the time at which the last forgotten one was freed.
    freed: [(VecDeque<Arc<Allocation>>, u64); 2],
    traces: HashMap<u32, Trace>,
    has_any: bool,
    /// The time of the last op, and of the last that was captured.
    last_op: u64,
    last_captured: u64,
}

/// The buffers as one launch finds them.
#[derive(Default)]
pub(crate) struct Layout {
    pub(crate) live: Vec<Arc<Allocation>>,
    /// The latest last.
    pub(crate) freed: Vec<Arc<Allocation>>,
    /// For a launch from a trace, those that were allocated between its capture and this replay.
    pub(crate) later: Vec<Arc<Allocation>>,
    pub(crate) call: Option<Arc<Call>>,
}

impl Layout {
    /// Whether the op's call was given a buffer, or has made it.
    pub(crate) fn call_has(&self, allocation: &Allocation) -> bool {
        self.call.as_ref().is_none_or(|call| {
            allocation.made_by.as_ref().is_some_and(|maker| Arc::ptr_eq(maker, call))
                || call.places.iter().any(|place| place.address == allocation.place.address)
        })
    }
}

impl Allocations {
    fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    /// Whether any buffer has been told of.
    pub(super) fn has_any(&self) -> bool {
        self.has_any
    }

    pub(super) fn allocate(&mut self, key: u64, allocation: Allocation) {
        let born = self.tick();
        self.has_any = true;
        self.live.insert(key, Arc::new(Allocation { born, ..allocation }));
    }

    /// A free outside any call is final only if the host tells of its calls.
    pub(super) fn free(&mut self, key: u64, call: Option<Arc<Call>>, has_calls: bool) {
        let Some(mut allocation) = self.live.remove(&key) else { return };
        // The host also frees and allocates a new buffer as it moves its record of it.
        if allocation.born > self.last_op && allocation.tensor.is_none() {
            return;
        }
        let is_final = call.is_none() && has_calls;
        Arc::make_mut(&mut allocation).freed_by = call;
        self.leaving.push(allocation);
        if is_final || self.leaving.len() > MOST_FREED[0] {
            self.finish_frees();
        }
    }

    pub(super) fn finish_frees(&mut self) {
        for mut allocation in std::mem::take(&mut self.leaving) {
            Arc::make_mut(&mut allocation).freed = Some(self.tick());
            let kind = usize::from(allocation.born < self.last_captured);
            let (freed, forgotten) = &mut self.freed[kind];
            freed.push_back(allocation);
            if freed.len() > MOST_FREED[kind] {
                *forgotten = freed.pop_front().and_then(|oldest| oldest.freed).unwrap_or(0);
            }
        }
    }

    /// Takes what a call tells of its tensors. One that is only a view of a part of a buffer tells nothing.
    pub(super) fn describe(&mut self, tensors: &[Tensor], places: &[Place], passed_to: Option<&Arc<Call>>) {
        for (tensor, &place) in tensors.iter().zip(places) {
            let key = (
                tensor.buffer_type.starts_with("L1"),
                place.address,
                u64::from(place.pages) * u64::from(place.page_bytes),
            );
            let found = self.live.values_mut().filter(|it| (it.in_l1, it.place.address, it.bytes) == key);
            for allocation in found.map(Arc::make_mut) {
                // A view with other pages may take less room than the buffer has.
                let end = |it: &Allocation| it.range().map(|range| range.end);
                if end(allocation) <= end(&Allocation { place, ..Allocation::default() }) {
                    (allocation.place, allocation.tensor) = (place, Some(tensor.clone()));
                }
                allocation.first_passed_to = allocation.first_passed_to.take().or_else(|| passed_to.cloned());
            }
        }
    }

    pub(super) fn add_op(&mut self, trace: Option<u32>) -> Moment {
        let time = self.tick();
        self.last_op = time;
        if let Some(trace) = trace {
            self.last_captured = time;
            self.traces.entry(trace).or_default().captured = time;
        }
        self.finish_frees();
        Moment { time, trace }
    }

    pub(super) fn begin_capture(&mut self, trace: u32) {
        self.traces.remove(&trace);
    }

    pub(super) fn replay(&mut self, trace: u32) {
        let time = self.tick();
        self.traces.get_mut(&trace).into_iter().for_each(|trace| trace.replays.push(time));
    }

    pub(super) fn withdraw_replay(&mut self, trace: u32) {
        self.traces.get_mut(&trace).and_then(|trace| trace.replays.pop());
    }

    pub(super) fn is_live(&self, allocation: &Allocation) -> bool {
        self.live.values().any(|live| live.born == allocation.born)
    }

    pub(super) fn now(&self) -> Moment {
        Moment { time: self.clock, trace: None }
    }

    /// The buffers of an op, which has had so many `replays` before if it is in a trace. `None` if some are forgotten.
    pub(super) fn layout(&self, moment: Moment, replays: usize, call: Option<Arc<Call>>) -> Option<Layout> {
        let Moment { time, trace } = moment;
        if self.freed[1].1 > time || trace.is_none() && self.freed[0].1 > time {
            return None;
        }
        let all =
            || self.freed.iter().rev().flat_map(|(freed, _)| freed).chain(&self.leaving).chain(self.live.values());
        let those = |is_wanted: &dyn Fn(&Allocation) -> bool| {
            let mut those = Vec::from_iter(all().filter(|it| is_wanted(it)).cloned());
            those.sort_by_key(|it| it.born);
            those
        };
        let replay =
            trace.and_then(|trace| self.traces.get(&trace)).and_then(|it| Some((it, *it.replays.get(replays)?)));
        let later = replay.map(|(trace, at)| those(&|it| it.born > trace.captured && it.is_live_at(at)));
        let freed = self.freed[0].0.iter().rev().filter(|it| it.freed <= Some(time)).take(RECENTLY_FREED);
        Some(Layout {
            live: those(&|it| it.is_live_at(time)),
            freed: Vec::from_iter(freed.cloned()).into_iter().rev().collect(),
            later: later.unwrap_or_default(),
            call,
        })
    }
}
