//! Sorts what the chips run into launches. An op on several chips is one launch, with a part on each.
//!
//! Nothing tells which chips an op will run on. So a launch waits until every chip has had its part, or until too many
//! later ones are waiting too.

use crate::launch::Launch;
use std::collections::VecDeque;
use ttsim_base::ChipId;
use ttsim_chip::Chip;
use ttsim_debug::Enqueued;
use ttsim_traces::Cycle;

/// The parts that may wait. Each takes up to a few hundred KB.
const MOST_PARTS: usize = 512;
/// The machine stays timed for a chip that has yet to begin a wanted launch, until the others are this many launches on.
const MOST_LEAD: usize = 16;

/// A launch that the outputs have not been given.
struct Pending {
    index: u64,
    enqueued: Enqueued,
    /// The chips that have begun it.
    chips: Vec<ChipId>,
    /// The parts that no tile can join any more.
    closed: Vec<Launch>,
}

pub(crate) struct Launches {
    /// By chip, and then in the order of their starts. A part stays here until another begins on its chip after its end,
    /// since tiles may yet join it.
    pub(crate) open: Vec<Vec<Launch>>,
    /// In the order of their indices.
    pending: VecDeque<Pending>,
}

impl Launches {
    pub(crate) fn new(chips: usize) -> Self {
        Self { open: std::iter::repeat_with(Vec::new).take(chips).collect(), pending: VecDeque::new() }
    }

    /// A chip's open parts.
    pub(crate) fn of(&mut self, chip: &Chip) -> &mut Vec<Launch> {
        &mut self.open[chip.id().index()]
    }

    fn open_parts(&self, launch: &Pending) -> impl Iterator<Item = &Launch> {
        launch.chips.iter().flat_map(|chip| &self.open[chip.index()]).filter(|part| part.index == launch.index)
    }

    /// Closes a chip's parts that have no kernel running.
    pub(crate) fn close_ended(&mut self, chip: ChipId) {
        for part in self.open[chip.index()].extract_if(.., |part| !part.is_running()) {
            if let Some(launch) = self.pending.iter_mut().find(|launch| launch.index == part.index) {
                launch.closed.push(part);
            }
        }
    }

    /// The index and the host's side of the launch that a chip begins in cycle `at`: the earliest of this `op` that the
    /// chip has not begun, or else a `new` one. Programs with no op's number belong together only if they overlap.
    pub(crate) fn join(
        &mut self,
        chip: ChipId,
        op: u32,
        at: Cycle,
        new: impl FnOnce() -> (u64, Enqueued),
    ) -> (u64, Enqueued) {
        let overlaps = |launch: &Pending| self.open_parts(launch).chain(&launch.closed).any(|part| !part.is_over(at));
        let takes = |it: &Pending| it.enqueued.op == op && !it.chips.contains(&chip) && (op != 0 || overlaps(it));
        let nth = self.pending.iter().position(takes).unwrap_or_else(|| {
            let (index, enqueued) = new();
            self.pending.push_back(Pending { index, enqueued, chips: Vec::new(), closed: Vec::new() });
            self.pending.len() - 1
        });
        let launch = &mut self.pending[nth];
        launch.chips.push(chip);
        (launch.index, launch.enqueued.clone())
    }

    /// Whether some chip may be about to begin its part of a launch that is to be timed.
    pub(crate) fn expects_wanted_part(&self) -> bool {
        self.pending.iter().rev().take(MOST_LEAD).any(|it| it.enqueued.is_wanted && it.chips.len() < self.open.len())
    }

    /// Removes the first launch with no kernel running, if it is complete or can wait no longer. Its parts are in the
    /// order of their chips, and either all or none are timed.
    pub(crate) fn take_complete(&mut self, is_end: bool) -> Option<Vec<Launch>> {
        let nth = self.pending.iter().position(|launch| is_end || !self.open_parts(launch).any(Launch::is_running))?;
        let is_full = || self.pending.iter().map(|launch| launch.chips.len()).sum::<usize>() > MOST_PARTS;
        if !(is_end || self.pending[nth].closed.len() == self.open.len() || is_full()) {
            return None;
        }
        let Pending { index, closed: mut parts, .. } = self.pending.remove(nth)?;
        self.open.iter_mut().for_each(|open| parts.extend(open.extract_if(.., |part| part.index == index)));
        parts.sort_by_key(|part| part.chip);
        if !parts.iter().all(Launch::is_timed) {
            parts.iter_mut().for_each(Launch::forget_times);
        }
        Some(parts)
    }
}
