//! Finds the gaps between launches, and whether the device spent each on dispatch or waited for the host.
//!
//! A host gives the device work by writing to a Tensix tile: to the dispatcher's queue, or to the tiles themselves
//! under slow dispatch. If it wrote nothing in a gap, the device had the next launch already. Nor did the device wait
//! for a host that only refills a full queue: one that has polled the queue's tile, and has had no answer in its memory.

use std::collections::BTreeSet;
use ttsim_base::TileId;
use ttsim_reports::{Gap, GapCause, Measurements};
use ttsim_traces::Cycle;

#[derive(Default)]
pub(crate) struct GapFinder {
    /// The last end of the launches so far, unless the latest of them was not timed.
    end: Option<u64>,
    /// The cycles since then in which the host gave work. Launches are heard of late, so some are past the next start.
    writes: BTreeSet<u64>,
    /// The tile of the host's last read, until its next write.
    polled: Option<TileId>,
    /// The cycle of the host's last write, and the chip's writes to the host's memory until then.
    last_write: Option<(Cycle, u64)>,
}

impl GapFinder {
    /// Takes an access of the host's to a Tensix tile. `answers` counts the chip's writes to the host's memory.
    pub(crate) fn host_accessed(&mut self, at: Cycle, tile: TileId, writes: bool, answers: u64) {
        if !writes {
            self.polled = Some(tile);
            return;
        }
        let polled = self.polled.take();
        let Some((last, known)) = self.last_write.replace((at, answers)) else { return };
        // Under slow dispatch the chip never answers.
        let refills = answers > 0 && answers == known && (polled == Some(tile) || at == last);
        if !refills {
            self.writes.insert(at.0);
        }
    }

    /// The gap before the next launch, which began at about `origin`.
    pub(crate) fn before(&mut self, origin: Cycle, launch: Option<&Measurements>) -> Option<Gap> {
        self.before_span(origin, launch.map(|launch| (launch.start, launch.start + launch.cycles)))
    }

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
    use ttsim_base::ChipId;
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
            assert_eq!(gaps.before_span(Cycle(10), Some((10, 100))), None, "{case}");
            let gap = gaps.before_span(Cycle(200), Some((200, 300)));
            assert_eq!(gap, Some(Gap { cycles: 100, cause: expected }), "{case}");
        }
    }

    #[test]
    fn no_gap_follows_a_launch_that_still_runs_or_was_not_timed() {
        let mut gaps = GapFinder::default();
        let spans = [Some((0, 100)), Some((50, 60)), Some((130, 140)), None, Some((900, 950))];
        let found = spans.map(|span| gaps.before_span(Cycle(0), span).map(|gap| gap.cycles));
        assert_eq!(found, [None, None, Some(30), None, None]);
    }
}
