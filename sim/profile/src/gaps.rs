//! Finds the gaps between launches, and whether the device spent each on dispatch or waited for the host.
//!
//! A host gives the device work by writing to a Tensix tile: to the dispatcher's queue, or to the tiles themselves
//! under slow dispatch. If it wrote nothing in a gap, the device had the next launch already. Nor did the device wait
//! for a host that only refills a full queue: one that has polled the queue's tile, and has had no answer in its memory.
//!
//! Each of several chips has its own gaps, and its dispatcher may be on an Ethernet tile. A host refills all their queues
//! at once, after it has polled only one.

use std::collections::{BTreeMap, BTreeSet};
use ttsim_base::{ChipId, TileId};
use ttsim_reports::{Gap, GapCause, Measurements};
use ttsim_traces::Cycle;

#[derive(Default)]
struct ChipGaps {
    /// The last end of the launches so far, unless the latest of them was not timed.
    end: Option<u64>,
    /// The cycles since then in which the host gave work. Launches are heard of late, so some are past the next start.
    writes: BTreeSet<u64>,
    /// The chip's writes to the host's memory until the host last wrote to it.
    answers: Option<u64>,
}

#[derive(Default)]
pub(crate) struct GapFinder {
    chips: BTreeMap<ChipId, ChipGaps>,
    /// The tile of the host's last read, until its next write.
    polled: Option<TileId>,
    /// The cycle of the host's last write, if that refilled a queue.
    refilled_at: Option<Cycle>,
}

impl GapFinder {
    /// Takes an access of the host's to a tile that can take work. `answers` counts its chip's writes to the host's memory.
    pub(crate) fn host_accessed(&mut self, at: Cycle, tile: TileId, writes: bool, answers: u64) {
        if !writes {
            self.polled = Some(tile);
            return;
        }
        let (polled, chip) = (self.polled.take(), self.chips.entry(tile.chip).or_default());
        let Some(known) = chip.answers.replace(answers) else { return };
        // Under slow dispatch the chip never answers.
        let refills = answers > 0 && answers == known && (polled == Some(tile) || self.refilled_at == Some(at));
        self.refilled_at = refills.then_some(at);
        if !refills {
            chip.writes.insert(at.0);
        }
    }

    /// The gap before a chip's next launch, which began at about `origin`.
    pub(crate) fn before(&mut self, chip: ChipId, origin: Cycle, launch: Option<&Measurements>) -> Option<Gap> {
        let span = launch.map(|launch| (launch.start, launch.start + launch.cycles));
        self.chips.entry(chip).or_default().before_span(origin, span)
    }
}

impl ChipGaps {
    fn before_span(&mut self, origin: Cycle, span: Option<(u64, u64)>) -> Option<Gap> {
        let gap = self.end.zip(span).filter(|&(end, (start, _))| end <= start).map(|(end, (start, _))| {
            let has_waited = self.writes.range(end..=start).next().is_some();
            Gap { cycles: start - end, cause: if has_waited { GapCause::Host } else { GapCause::Dispatch } }
        });
        self.end = span.map(|(_, end)| end.max(self.end.unwrap_or(0)));
        self.writes = self.writes.split_off(&self.end.unwrap_or(origin.0));
        gap
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ttsim_traces::Noc0Coord;

    #[test]
    fn a_gap_is_the_hosts_only_if_the_host_gave_work_in_it_to_a_device_that_had_none() {
        let [queue, other] = [1, 2].map(|x| TileId { chip: ChipId::FIRST, place: Noc0Coord { x, y: 2 } });
        let (read, write) = (|at, tile| (at, tile, false), |at| (at, queue, true));
        for (case, accesses, answers, expected) in [
            ("all was queued", vec![write(50), read(150, other), write(250)], [1, 1], GapCause::Dispatch),
            ("a full queue is refilled", vec![read(140, queue), write(150), write(150)], [1, 1], GapCause::Dispatch),
            ("the host had to have a result", vec![read(140, queue), write(150)], [1, 2], GapCause::Host),
            ("a watcher let time pass", vec![read(140, other), write(150)], [1, 1], GapCause::Host),
            ("slow dispatch", vec![read(140, queue), write(150)], [0, 0], GapCause::Host),
        ] {
            let mut gaps = GapFinder::default();
            gaps.host_accessed(Cycle(0), queue, true, answers[0]);
            accesses.into_iter().for_each(|(at, tile, writes)| gaps.host_accessed(Cycle(at), tile, writes, answers[1]));
            let gaps = gaps.chips.get_mut(&ChipId::FIRST).unwrap();
            assert_eq!(gaps.before_span(Cycle(10), Some((10, 100))), None, "{case}");
            let gap = gaps.before_span(Cycle(200), Some((200, 300)));
            assert_eq!(gap, Some(Gap { cycles: 100, cause: expected }), "{case}");
        }
    }

    #[test]
    fn a_host_that_polls_one_chips_queue_refills_those_of_all() {
        let queues = [0, 1].map(|chip| ChipId(chip).tile(Noc0Coord { x: 1, y: 2 }));
        for (polls, expected) in [(true, 0), (false, 1)] {
            let mut gaps = GapFinder::default();
            queues.into_iter().for_each(|queue| gaps.host_accessed(Cycle(0), queue, true, 1));
            polls.then(|| gaps.host_accessed(Cycle(140), queues[0], false, 1));
            queues.into_iter().for_each(|queue| gaps.host_accessed(Cycle(150), queue, true, 1));
            assert_eq!(Vec::from_iter(gaps.chips.values().map(|chip| chip.writes.len())), [expected; 2]);
        }
    }

    #[test]
    fn no_gap_follows_a_launch_that_still_runs_or_was_not_timed() {
        let mut gaps = ChipGaps::default();
        let spans = [Some((0, 100)), Some((50, 60)), Some((130, 140)), None, Some((900, 950))];
        let found = spans.map(|span| gaps.before_span(Cycle(0), span).map(|gap| gap.cycles));
        assert_eq!(found, [None, None, Some(30), None, None]);
    }
}
