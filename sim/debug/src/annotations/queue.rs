//! The ops that the host has enqueued and the chip has not begun, each with the regions that it was enqueued in.
//!
//! Under fast dispatch the host is far ahead of the chip, and each replay of a trace repeats the same numbers. So a
//! launch is matched with the earliest op of its number that has not run. On several chips one op is a launch on each
//! of them, or on some, and the chips do not keep in step.

use super::regions::Path;
use std::collections::VecDeque;
use std::ops::Range;
use ttsim_base::ChipId;

/// Ops may never run, as when their kernels do not compile, so the oldest batches are dropped beyond these limits.
const MOST_WAITING: usize = 1 << 20;
const MOST_OVERTAKEN: usize = 1 << 10;
/// No chip is further behind another, since the host's queue of commands is shorter.
const MOST_BEGUN: usize = 1 << 14;

/// Ops with consecutive numbers, in the same regions.
#[derive(Clone)]
pub(super) struct Batch {
    pub(super) ids: Range<u32>,
    pub(super) regions: Path,
    /// Whether one of the regions is to be timed.
    pub(super) is_wanted: bool,
}

/// An op that some chips have begun.
struct Begun {
    id: u32,
    batch: Batch,
    chips: Vec<ChipId>,
}

#[derive(Default)]
pub(super) struct Queue {
    chips: usize,
    /// Those that other chips may yet begin, oldest first.
    begun: VecDeque<Begun>,
    /// The chips that have yet to begin the latest op, if that is wanted.
    awaited_chips: usize,
    waiting: VecDeque<Batch>,
    /// The batches in `waiting` that are wanted.
    wanted: usize,
    /// Those that a later op has passed. They are in another command queue, or will never run.
    overtaken: VecDeque<Batch>,
}

impl Queue {
    pub(super) fn new(chips: usize) -> Self {
        Self { chips, ..Self::default() }
    }

    pub(super) fn push(&mut self, batch: Batch) {
        if self.waiting.len() == MOST_WAITING {
            self.pop();
        }
        self.wanted += usize::from(batch.is_wanted);
        self.waiting.push_back(batch);
    }

    fn pop(&mut self) -> Option<Batch> {
        self.waiting.pop_front().inspect(|batch| self.wanted -= usize::from(batch.is_wanted))
    }

    /// Takes back the last batches, if they are these ops.
    pub(super) fn withdraw(&mut self, ids: impl DoubleEndedIterator<Item = Range<u32>>) {
        for ids in ids.rev() {
            if let Some(batch) = self.waiting.back().filter(|batch| batch.ids == ids) {
                self.wanted -= usize::from(batch.is_wanted);
                self.waiting.pop_back();
            }
        }
    }

    /// The batch that is expected to run next.
    pub(super) fn next(&self) -> Option<&Batch> {
        self.waiting.front()
    }

    pub(super) fn has_wanted(&self) -> bool {
        self.wanted > 0
    }

    /// Whether another chip may be about to begin a wanted op.
    pub(super) fn awaits_chips(&self) -> bool {
        self.awaited_chips > 0
    }

    /// The batch of a launch that begins on a chip.
    pub(super) fn begin(&mut self, chip: ChipId, id: u32) -> Option<Batch> {
        let known = self.begun.iter().position(|op| op.id == id && !op.chips.contains(&chip));
        if known.is_none() {
            let batch = self.take(id)?;
            self.begun.drain(..self.begun.len().saturating_sub(MOST_BEGUN));
            self.begun.push_back(Begun { id, batch, chips: Vec::new() });
        }
        let last = self.begun.len() - 1;
        let index = known.unwrap_or(last);
        self.begun[index].chips.push(chip);
        let (batch, missing) =
            (self.begun[index].batch.clone(), self.chips.saturating_sub(self.begun[index].chips.len()));
        if index == last {
            self.awaited_chips = if batch.is_wanted { missing } else { 0 };
        }
        if missing == 0 {
            self.begun.remove(index);
        }
        Some(batch)
    }

    /// Removes an op that no chip has begun, and returns its batch.
    fn take(&mut self, id: u32) -> Option<Batch> {
        let place = |batches: &VecDeque<Batch>| batches.iter().position(|batch| batch.ids.contains(&id));
        let part = |batch: &Batch, ids: Range<u32>| (!ids.is_empty()).then(|| Batch { ids, ..batch.clone() });
        if let Some(index) = place(&self.overtaken) {
            let batch = self.overtaken.remove(index)?;
            for rest in [id + 1..batch.ids.end, batch.ids.start..id].into_iter().filter_map(|ids| part(&batch, ids)) {
                self.overtaken.insert(index, rest);
            }
            return Some(batch);
        }
        for _ in 0..place(&self.waiting)? {
            let earlier = self.pop();
            self.overtaken.extend(earlier);
        }
        let batch = self.pop()?;
        self.overtaken.extend(part(&batch, batch.ids.start..id));
        self.overtaken.drain(..self.overtaken.len().saturating_sub(MOST_OVERTAKEN));
        if let Some(rest) = part(&batch, id + 1..batch.ids.end) {
            self.wanted += usize::from(rest.is_wanted);
            self.waiting.push_front(rest);
        }
        Some(batch)
    }
}
