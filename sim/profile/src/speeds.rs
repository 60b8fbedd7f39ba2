//! Chooses the machine's speed so that some launches are timed, and the rest run in instant mode.
//!
//! A launch is heard of only after its first window has run, which is too late to time it. So the machine turns timed
//! as soon as the launch before has no kernel running: the next go message needs a further window to arrive. Several
//! chips share one speed, so the first of them to be ready turns it timed, and the last to finish turns it back.

use crate::launch::Launch;
use crate::mesh::Launches;
use crate::outputs::Outputs;
use std::ops::RangeInclusive;
use ttsim_chip::Speed;
use ttsim_traces::Cycle;

pub(crate) struct SpeedPlan {
    /// The indices of the launches to time, and the patterns of the regions. With neither, the plan leaves the speed alone.
    wanted: Vec<RangeInclusive<u64>>,
    pub(crate) patterns: Vec<String>,
    /// Whether launches have run at the same time. The next may then begin before the last has ended.
    pub(crate) has_overlaps: bool,
}

impl SpeedPlan {
    pub(crate) fn new(outputs: &Outputs) -> Self {
        Self { wanted: outputs.timed.clone(), patterns: outputs.only.clone(), has_overlaps: false }
    }

    pub(crate) fn is_on(&self) -> bool {
        !(self.wanted.is_empty() && self.patterns.is_empty())
    }

    pub(crate) fn wants(&self, index: u64) -> bool {
        self.wanted.iter().any(|range| range.contains(&index))
    }

    /// The speed for the windows after `now`. `next` is the next launch's index,
    /// and whether it may be in a region that is to be timed.
    pub(crate) fn speed(&self, launches: &Launches, (next, is_in_region): (u64, bool), now: Cycle) -> Speed {
        let may_begin = self.has_overlaps || launches.open.iter().any(|chip| !chip.iter().any(Launch::is_running));
        // What follows a region may be a long transfer of tensors, so its last launch does not wait for the next one.
        // Nor does the last launch of a chip that has gone idle.
        let waits =
            |launch: &Launch| self.wants(launch.index) && (launches.open.len() == 1 || launch.index + 1 == next);
        let is_wanted = |launch: &Launch| waits(launch) || launch.is_wanted && !launch.is_over(now);
        let is_timed = launches.open.iter().flatten().any(is_wanted)
            || launches.expects_wanted_part()
            || may_begin && (is_in_region || self.wants(next));
        if is_timed { Speed::Timed } else { Speed::Instant }
    }
}
