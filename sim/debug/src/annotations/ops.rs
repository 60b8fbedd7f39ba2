//! The op behind each number that a launch message may carry.

use super::allocations::Moment;
use super::message::Call;
use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use ttsim_chip::Cluster;
use ttsim_reports::{Op, Tensor};

/// The ops that are remembered, of those that run once and of those in traces. A host is never as far ahead of the
/// chip as the first number, since its queue of commands is shorter.
const MOST_OPS: [usize; 2] = [1 << 14, 1 << 18];
/// The calls in progress that are remembered. Each thread of the host has at most one.
const MOST_CALLS: usize = 256;
/// With its own profiler on, TT-Metalium's fast dispatch puts the device's number in this many low bits of an op's.
const DEVICE_BITS: u32 = 10;

#[derive(Default)]
struct Entry {
    /// The library's name for the op, and its inputs.
    logged: Option<(String, Vec<Tensor>)>,
    call: Option<Arc<Call>>,
    outputs: Vec<Tensor>,
    traced: bool,
    /// Known if the library logged the op before the program told of any later step.
    moment: Option<Moment>,
}

#[derive(Default)]
pub(super) struct Ops {
    entries: HashMap<u32, Entry>,
    /// The keys of `entries`, oldest first, as [`MOST_OPS`] divides them.
    ages: [VecDeque<u32>; 2],
    /// The calls in progress, the latest last, each with the last op that it has enqueued.
    calls: Vec<(Arc<Call>, Option<u32>)>,
    /// How far launch messages shift an op's number, once the first has been seen.
    shift: Option<u32>,
}

impl Ops {
    pub(super) fn call(&mut self, call: Call) {
        self.calls.drain(..self.calls.len().saturating_sub(MOST_CALLS));
        self.calls.push((Arc::new(call), None));
    }

    /// The latest call in progress.
    pub(super) fn present_call(&self) -> Option<Arc<Call>> {
        self.calls.last().map(|(call, _)| call.clone())
    }

    pub(super) fn set_moment(&mut self, id: u32, moment: Moment) {
        self.entries.entry(id).and_modify(|entry| entry.moment = Some(moment));
    }

    pub(super) fn moment(&self, id: u32) -> Option<(Moment, Option<Arc<Call>>)> {
        self.entries.get(&id).and_then(|entry| Some((entry.moment?, entry.call.clone())))
    }

    /// What a call returns is taken to be the work of its last op.
    pub(super) fn finish_call(&mut self, key: u64, outputs: Vec<Tensor>) {
        let index = self.calls.iter().rposition(|(call, _)| call.key == key);
        if let Some(entry) = index.and_then(|index| self.entries.get_mut(&self.calls.remove(index).1?)) {
            entry.outputs = outputs;
        }
    }

    /// Gives ops that have no entry yet to the latest call in progress.
    pub(super) fn enqueue(&mut self, ids: Range<u32>, trace: Option<u32>) {
        if !self.calls.is_empty() {
            ids.take(MOST_OPS[0]).for_each(|id| self.insert(id, None, trace));
        }
    }

    pub(super) fn insert(&mut self, id: u32, logged: Option<(String, Vec<Tensor>)>, trace: Option<u32>) {
        let call = self.calls.last_mut().map(|(call, last)| {
            *last = Some(id);
            call.clone()
        });
        let kind = usize::from(trace.is_some());
        if self.entries.insert(id, Entry { logged, call, traced: trace.is_some(), ..Entry::default() }).is_none() {
            self.ages[kind].push_back(id);
        }
        if self.ages[kind].len() > MOST_OPS[kind] {
            self.ages[kind].pop_front().and_then(|oldest| self.entries.remove(&oldest));
        }
    }

    /// The op's number, given the one in a launch message.
    pub(super) fn decode(&mut self, id: u32) -> u32 {
        let is_known = |id| self.entries.contains_key(&id);
        let has_device = id % (1 << DEVICE_BITS) < Cluster::MOST_CHIPS as u32;
        let is_shifted = || has_device && !is_known(id) && is_known(id >> DEVICE_BITS);
        id >> *self.shift.get_or_insert_with(|| if is_shifted() { DEVICE_BITS } else { 0 })
    }

    /// The entry's place for what the library logs, if that has yet to come.
    pub(super) fn missing_log(&mut self, id: u32) -> Option<&mut Option<(String, Vec<Tensor>)>> {
        self.entries.get_mut(&id).map(|entry| &mut entry.logged).filter(|logged| logged.is_none())
    }

    pub(super) fn is_logged(&self, id: u32) -> bool {
        self.entries.get(&id).is_some_and(|entry| entry.logged.is_some())
    }

    pub(super) fn get(&self, id: u32) -> Option<Op> {
        let Entry { logged, call, outputs, traced, .. } = self.entries.get(&id)?;
        let call = call.as_deref().cloned().unwrap_or_default();
        let (name, inputs) = match logged {
            Some((name, inputs)) => (name.clone(), with_details(inputs, call.inputs)),
            None => (call.name.clone()?, call.inputs),
        };
        let mut stack = call.stack.into_iter();
        Some(Op {
            name,
            id: id.into(),
            call: call.name,
            inputs,
            outputs: outputs.clone(),
            attributes: call.attributes,
            source: stack.next(),
            callers: stack.collect(),
            traced: *traced,
            ..Op::default()
        })
    }
}

/// The library logs an op's own inputs, with a padding that is only inferred. So an argument of the call stands for
/// an input that is just like it.
fn with_details(logged: &[Tensor], mut arguments: Vec<Tensor>) -> Vec<Tensor> {
    let mut detailed = |input: &Tensor| {
        let is_it = |it: &Tensor| {
            (&it.shape, &it.dtype, &it.layout) == (&input.shape, &input.dtype, &input.layout)
                && (&it.buffer_type, &it.memory_layout) == (&input.buffer_type, &input.memory_layout)
        };
        arguments.iter().position(is_it).map_or_else(|| input.clone(), |index| arguments.remove(index))
    };
    logged.iter().map(&mut detailed).collect()
}
