//! What the host knows of each launch: its op, the lines that called it, and the regions that it was enqueued in.
//!
//! A host tells this in [`Annotation`]s, and a recording repeats them. Launch messages carry the op's number.

mod allocation;
mod allocations;
mod message;
mod ops;
mod queue;
mod regions;
#[cfg(test)]
mod tests;

pub use allocation::Allocation;
pub(crate) use allocations::Layout;
pub use message::{Annotation, Call, HostEvent, HostTimes, Place};

use crate::finding::Finding;
use allocations::Allocations;
use ops::Ops;
use queue::{Batch, Queue};
use regions::{MOST_DEPTH, MOST_PASSES, Path, Regions};
use std::collections::HashMap;
use std::ops::Range;
use ttsim_base::ChipId;
use ttsim_reports::{HostRegion, Op, RegionId};
use wildmatch::WildMatch;

/// A launch whose number is further beyond those that the host has told of is not from a call in progress.
const MOST_OPS_OF_CALL: u32 = 256;

/// Whether a region's name is one that a pattern of `--only` stands for. `*` is any text, and `?` any character.
pub fn matches_region(pattern: &str, name: &str) -> bool {
    WildMatch::new(pattern).matches(name)
}

/// The host's side of a launch that begins.
#[derive(Clone, Debug, Default)]
pub struct Enqueued {
    /// The number of its op; 0 if it has none.
    pub op: u32,
    /// The regions that it was enqueued in, outermost first.
    pub regions: Vec<RegionId>,
    /// Whether one of them is to be timed.
    pub is_wanted: bool,
}

/// What was unknown of some launch that had an op's number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Unknowns {
    /// The host's library had not logged the op.
    pub op: bool,
    /// The program has told of no call at all.
    pub calls: bool,
}

impl Unknowns {
    /// What to tell the user of a host in this process, given whether it was asked to log its ops.
    pub fn notes(self, has_op_log: bool) -> Vec<Finding> {
        let is_python = || std::env::current_exe().is_ok_and(|path| path.to_string_lossy().contains("/python"));
        let op = self.op.then_some(match has_op_log {
            true => {
                "some launches lack their op's name and inputs, because TT-Metalium's inspector is off or this version \
                 of it does not log ops"
            }
            false => {
                "launches lack their ops' names and inputs; set TT_METAL_INSPECTOR_LOG_RUNTIME_ENTRIES=1 to record them"
            }
        });
        let calls = (self.calls && is_python()).then_some(
            "launches have no Python lines, because the ttsim package was not loaded (as happens under `python -I` or \
             when PYTHONPATH is replaced); install the package, and write `import ttsim` after `import ttnn`",
        );
        op.into_iter().chain(calls).map(Finding::note).collect()
    }
}

/// A trace's ops, each batch with the regions around it that began during the capture.
#[derive(Default)]
struct Trace {
    /// The index of the first such region.
    first_region: u32,
    batches: Vec<(Range<u32>, Path)>,
}

/// All that a host has told during one opening of the device.
#[derive(Default)]
pub struct Annotations {
    /// The ops with lower numbers have been enqueued or captured.
    next_op: Option<u32>,
    ops: Ops,
    allocations: Allocations,
    regions: Regions,
    traces: HashMap<u32, Trace>,
    capturing: Option<u32>,
    /// `None` unless launches are followed, since nothing would empty it.
    queue: Option<Queue>,
    /// Those of the regions to time.
    patterns: Vec<WildMatch>,
    /// A wanted region has been entered or replayed since a launch last began.
    has_new_wanted: bool,
    has_calls: bool,
    unknowns: Unknowns,
    notes: Vec<String>,
}

impl Annotations {
    /// Takes in the host's next message.
    pub fn add(&mut self, Annotation { next_op, event, .. }: Annotation) {
        // Another thread may tell of an op's number before the op is logged.
        if let HostEvent::Op { name, inputs, .. } = &event
            && let Some(logged) = next_op.and_then(|id| self.ops.missing_log(id))
        {
            *logged = Some((name.clone(), inputs.clone()));
            return;
        }
        next_op.into_iter().for_each(|next_op| self.advance(next_op));
        match event {
            HostEvent::Begin { key, name } => {
                self.regions.begin(key, &name);
                self.has_new_wanted |= self.capturing.is_none() && self.wants_name(&name);
            }
            HostEvent::End { key, times } => self.regions.end(key, times),
            HostEvent::Call(call) => {
                self.has_calls = true;
                self.ops.call(call);
                if let Some(call) = self.ops.present_call() {
                    self.allocations.describe(&call.inputs, &call.places, Some(&call));
                }
            }
            HostEvent::Return { key, outputs, places } => {
                self.allocations.finish_frees();
                self.allocations.describe(&outputs, &places, None);
                self.ops.finish_call(key, outputs);
            }
            HostEvent::Allocate { key, in_l1, address, bytes } => {
                let (place, made_by) = (Place { address, ..Place::default() }, self.ops.present_call());
                self.allocations.allocate(key, Allocation { in_l1, place, bytes, made_by, ..Allocation::default() });
            }
            HostEvent::Free { key } => self.allocations.free(key, self.ops.present_call(), self.has_calls),
            HostEvent::Op { name, inputs, trace } => {
                let Some(id) = next_op.filter(|&id| id < u32::MAX) else { return };
                self.ops.insert(id, Some((name, inputs)), trace);
                self.ops.set_moment(id, self.allocations.add_op(trace));
                // Another command queue may be at work during a capture.
                self.enqueue(id..id + 1, trace);
                self.next_op = Some(id + 1);
            }
            HostEvent::Capture { trace } => {
                self.capturing = Some(trace);
                self.allocations.begin_capture(trace);
                self.traces
                    .insert(trace, Trace { first_region: self.regions.passes.len() as u32, batches: Vec::new() });
            }
            HostEvent::Captured { .. } => self.capturing = None,
            HostEvent::Replay { trace } => {
                self.allocations.replay(trace);
                self.replay(trace);
            }
            HostEvent::ReplayFailed { trace } => {
                self.allocations.withdraw_replay(trace);
                if let Some((queue, trace)) = self.queue.as_mut().zip(self.traces.get(&trace)) {
                    queue.withdraw(trace.batches.iter().map(|(ids, _)| ids.clone()));
                }
            }
            HostEvent::Only { .. } => {}
            HostEvent::Note { text } => {
                // The program explains by itself why it tells of no calls.
                self.has_calls = true;
                self.notes.push(text);
            }
        }
    }

    /// Takes the ops below `next_op` that the library has not logged to have been enqueued just now.
    fn advance(&mut self, next_op: u32) {
        if let Some(first) = self.next_op.replace(next_op).filter(|&first| first < next_op) {
            self.ops.enqueue(first..next_op, self.capturing);
            self.enqueue(first..next_op, self.capturing);
        }
    }

    fn enqueue(&mut self, ids: Range<u32>, trace: Option<u32>) {
        let open = self.regions.open.clone();
        let Some(trace) = trace else { return self.push(ids, open) };
        // Of a capture that the program has not announced, no replay will be announced either.
        let Some(Trace { first_region, batches }) = self.traces.get_mut(&trace) else { return };
        let inner: Path = open.iter().filter(|region| region.index >= *first_region).cloned().collect();
        match batches.last_mut() {
            Some((last, regions)) if last.end == ids.start && *regions == inner => last.end = ids.end,
            _ => batches.push((ids, inner)),
        }
    }

    fn push(&mut self, ids: Range<u32>, regions: Path) {
        let is_wanted = self.wants(&regions);
        self.queue
            .iter_mut()
            .for_each(|queue| queue.push(Batch { ids: ids.clone(), regions: regions.clone(), is_wanted }));
    }

    /// Each replay is a new pass through the regions in the trace, inside those that are open now.
    fn replay(&mut self, trace: u32) {
        let Some(trace) = self.traces.get(&trace).filter(|_| self.queue.is_some()) else { return };
        let mut passes = HashMap::new();
        for (ids, inner) in trace.batches.clone() {
            let mut path = self.regions.open.to_vec();
            for captured in inner.iter() {
                let pass = passes.entry(captured.index).or_insert_with(|| self.regions.add(&captured.name, &path));
                path.extend(pass.clone());
            }
            self.has_new_wanted |= self.wants(&path);
            self.push(ids, path.into());
        }
    }

    fn wants_name(&self, name: &str) -> bool {
        self.patterns.iter().any(|pattern| pattern.matches(name))
    }

    fn wants(&self, regions: &[RegionId]) -> bool {
        regions.iter().any(|region| self.wants_name(&region.name))
    }

    /// Prepares for a call of [`Self::begin_launch`] for each launch on any of so many `chips` from now on, and forgets
    /// the regions that have ended. Regions that match one of the `patterns` are to be timed.
    pub fn follow_launches(&mut self, patterns: &[String], chips: usize) {
        self.regions.restart();
        self.queue = Some(Queue::new(chips));
        self.patterns = patterns.iter().map(|pattern| WildMatch::new(pattern)).collect();
    }

    /// Tells where the launch that begins on a chip with this number in its message was enqueued. One that the host
    /// has not announced is taken to belong to the regions that are open now.
    pub fn begin_launch(&mut self, chip: ChipId, id: u32) -> Enqueued {
        let op = self.op_number(id);
        let batch = self.queue.as_mut().and_then(|queue| queue.begin(chip, op));
        let regions = batch.map_or_else(|| self.regions.open.to_vec(), |batch| batch.regions.to_vec());
        self.has_new_wanted = false;
        if op != 0 {
            self.unknowns.op |= !self.ops.is_logged(op);
            self.unknowns.calls |= !self.has_calls;
        }
        Enqueued { op, is_wanted: self.wants(&regions), regions }
    }

    /// The number of the op in a launch message. A call that is in progress may not have told of it yet.
    pub(crate) fn op_number(&mut self, id: u32) -> u32 {
        let op = if id == 0 { 0 } else { self.ops.decode(id) };
        if op != 0 && self.next_op.and_then(|next| op.checked_sub(next)).is_some_and(|ahead| ahead < MOST_OPS_OF_CALL) {
            self.advance(op.saturating_add(1));
        }
        op
    }

    /// Whether the next launch may be in a region that is to be timed.
    pub fn expects_wanted(&self) -> bool {
        if self.queue.as_ref().is_some_and(Queue::awaits_chips) {
            return true;
        }
        let is_open = || self.capturing.is_none() && self.wants(&self.regions.open);
        let Some((queue, next)) = self.queue.as_ref().and_then(|queue| Some((queue, queue.next()?))) else {
            return is_open();
        };
        // Until a launch shows that the chip is at work on the earlier ops, they may be some that will never run.
        next.is_wanted || self.has_new_wanted && (queue.has_wanted() || is_open())
    }

    /// The op with a number that [`Self::begin_launch`] has given. Its outputs are known once its call has returned.
    pub fn op(&self, number: u32) -> Option<Op> {
        self.ops.get(number)
    }

    /// Adds the tensor of a manifest's that has this index.
    pub fn add_tensor(&mut self, index: usize, tensor: Allocation) {
        self.allocations.allocate(index as u64, tensor);
    }

    /// Whether any buffer has been told of.
    pub(crate) fn has_allocations(&self) -> bool {
        self.allocations.has_any()
    }

    /// Whether the host still has a buffer.
    pub(crate) fn is_live(&self, allocation: &Allocation) -> bool {
        self.allocations.is_live(allocation)
    }

    /// The buffers that there are now.
    pub(crate) fn present_layout(&self) -> Layout {
        self.allocations.layout(self.allocations.now(), 0, None).unwrap_or_default()
    }

    /// Whether an op is in a trace.
    pub(crate) fn is_traced(&self, op: u32) -> bool {
        self.ops.moment(op).is_some_and(|(moment, _)| moment.trace.is_some())
    }

    /// The buffers of an op that has run so many times before, if they are known.
    pub(crate) fn layout(&self, op: u32, runs: usize) -> Option<Layout> {
        let (moment, call) = self.ops.moment(op)?;
        self.allocations.layout(moment, runs, call)
    }

    /// Every pass through a region so far.
    pub fn regions(&self) -> &[HostRegion] {
        &self.regions.passes
    }

    /// What was unknown of the launches so far.
    pub fn unknowns(&self) -> Unknowns {
        self.unknowns
    }

    /// What the user is to be told, and has not been.
    pub fn take_notes(&mut self) -> Vec<String> {
        if std::mem::take(&mut self.regions.has_lost_any) {
            self.notes.push(format!(
                "some regions are left out: the limits are {MOST_PASSES} passes in total and a nesting depth of \
                 {MOST_DEPTH}"
            ));
        }
        std::mem::take(&mut self.notes)
    }
}
