//! Launches on several chips.
//!
//! Such a launch has a part on each chip that it runs on, and all parts have its index. Totals count it once, with the
//! figures of its slowest chip. The time from its first start to its last end would not do: chips drift apart, and
//! each launch would be charged the whole drift again.

use crate::launch::{Gap, GapCause, LaunchStats, Spread, Summary};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// What the totals of a run say of a machine with several chips.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MeshFacts {
    /// The number of chips.
    pub chips: u32,
    /// What `--link` has changed, in the words of that option.
    pub link_changes: Vec<String>,
}

/// Makes one summary of the parts of each launch.
#[derive(Default)]
pub struct Merger {
    /// The opening of the launches so far and their last end, unless the latest of them was not timed.
    end: Option<(u32, u64)>,
}

impl Merger {
    /// The next launch, given its parts, of which there is at least one.
    ///
    /// It is as long as its slowest part, and ends when its last part does. Launches and gaps therefore add up to the
    /// time in which the last chip gets through them.
    pub fn merge(&mut self, parts: &[&Summary]) -> Summary {
        let end_of = |part: &Summary| part.measured.as_ref().map(|it| it.start.saturating_add(it.cycles));
        let first_greatest = |measure: &dyn Fn(&Summary) -> Option<u64>| {
            parts.iter().copied().rev().max_by_key(|part| measure(part)).expect("a launch has a part")
        };
        let mut whole = first_greatest(&Summary::cycles).clone();
        if whole.chip.is_none() {
            return whole;
        }
        let (last, least) = (first_greatest(&end_of), parts.iter().map(|part| part.cycles()).min().flatten());
        let earlier = self.end.take().filter(|&(opening, _)| opening == whole.opening).map(|(_, end)| end);
        whole.finished = parts.iter().all(|part| part.finished);
        whole.spread = Some(Spread { chips: parts.len() as u32, least_cycles: least.unwrap_or(0) });
        (whole.measured, whole.gap) = (whole.measured.filter(|_| least.is_some()), None);
        if let Some((measured, end)) = whole.measured.as_mut().zip(end_of(last)) {
            measured.start = end - measured.cycles;
            // A chip with no gap of its own has had no work before.
            let cause = last.gap.map_or(GapCause::Host, |gap| gap.cause);
            whole.gap = earlier.and_then(|it| measured.start.checked_sub(it)).map(|cycles| Gap { cycles, cause });
            self.end = Some((whole.opening, end.max(earlier.unwrap_or(0))));
        }
        whole
    }
}

/// The sums over one chip's timed parts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChipTotals {
    /// Their number.
    pub launches: u64,
    /// Their durations.
    pub cycles: u64,
    /// The number of launches in which it was the slowest chip.
    pub slowest: u64,
    /// The bytes that it sent in them, and the cycles that these took, by channel.
    pub sent: BTreeMap<u8, [u64; 2]>,
}

impl ChipTotals {
    pub(crate) fn of(part: &LaunchStats, whole: &Summary) -> Option<Self> {
        let cycles = part.summary.cycles()?;
        let sent = part.ethernet_links.iter().map(|it| (it.channel, [it.sent.bytes, it.sent.busy_cycles.min(cycles)]));
        Some(Self { launches: 1, cycles, slowest: (part.summary.chip == whole.chip).into(), sent: sent.collect() })
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.launches += other.launches;
        self.cycles += other.cycles;
        self.slowest += other.slowest;
        for (&channel, [bytes, cycles]) in &other.sent {
            let sum = self.sent.entry(channel).or_default();
            *sum = [sum[0] + bytes, sum[1] + cycles];
        }
    }
}
