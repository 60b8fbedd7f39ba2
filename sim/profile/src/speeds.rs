//! Chooses the machine's speed so that some launches are timed, and the rest run at the instant speed.
//!
//! A launch is heard of only after its first window has run, which is too late to time it. So the machine turns timed
//! as soon as the launch before has no kernel running: the next go message needs a further window to arrive.

use crate::launch::Launch;
use std::ops::RangeInclusive;
use ttsim_chip::Speed;

pub(crate) struct SpeedPlan {
    /// The indices of the launches to time. With none, the plan leaves the speed alone.
    wanted: Vec<RangeInclusive<u64>>,
    /// Whether launches have run at the same time. The next may then begin before the last has ended.
    pub(crate) has_overlaps: bool,
}

impl SpeedPlan {
    pub(crate) fn new(wanted: &[RangeInclusive<u64>]) -> Self {
        Self { wanted: wanted.to_vec(), has_overlaps: false }
    }

    pub(crate) fn is_on(&self) -> bool {
        !self.wanted.is_empty()
    }

    pub(crate) fn wants(&self, index: u64) -> bool {
        self.wanted.iter().any(|range| range.contains(&index))
    }

    /// The speed for the coming windows. Tiles may still join the `open` launches, and `next` is the next one's index.
    pub(crate) fn speed(&self, open: &[Launch], next: u64) -> Speed {
        let may_begin = self.has_overlaps || !open.iter().any(Launch::is_running);
        let is_timed = open.iter().any(|launch| self.wants(launch.index)) || may_begin && self.wants(next);
        if is_timed { Speed::Timed } else { Speed::Instant }
    }
}
