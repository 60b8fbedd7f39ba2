//! A run's totals by op and shape, by line and by region, summed as its launches come.
//!
//! Device time is the time in which kernels run, and the gaps of dispatch between them. Waits for the host are left
//! out, since their simulated length only says how the host polls.

use crate::launch::{Bottleneck, GapCause, LaunchStats, Measurements, Summary};
use crate::mesh::ChipTotals;
use crate::op::{CallSite, HostRegion, RegionId, SourceLine};
use crate::timeline::{Load, RunTimeline};
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// Deeper regions count as this deep, so that a file of any nesting is summed quickly.
const MAX_DEPTH: usize = 64;

/// The sums over some launches. All but `launches` leave out those that were not timed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sums {
    /// Their number.
    pub launches: u64,
    /// Those that were timed.
    pub timed: u64,
    /// Their durations.
    pub cycles: u64,
    /// The cycles in which a tile's FPU and SFPU worked, averaged over each launch's tiles.
    pub math_cycles: f64,
    /// The cycles in which a DRAM channel worked, averaged over the channels.
    pub dram_cycles: f64,
    /// The durations by verdict.
    pub verdicts: BTreeMap<Bottleneck, u64>,
    /// The index and the cycles of the longest.
    pub longest: Option<(u64, u64)>,
}

impl Sums {
    fn of(launch: &Summary) -> Self {
        let Some(measured @ &Measurements { cycles, .. }) = launch.measured.as_ref() else {
            return Self { launches: 1, ..Self::default() };
        };
        let load = load(measured);
        Self {
            launches: 1,
            timed: 1,
            cycles,
            math_cycles: f64::from(load.math) * cycles as f64,
            dram_cycles: f64::from(load.dram) * cycles as f64,
            verdicts: [(measured.verdict.kind, cycles)].into(),
            longest: Some((launch.index, cycles)),
        }
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.launches += other.launches;
        self.timed += other.timed;
        self.cycles = self.cycles.saturating_add(other.cycles);
        self.math_cycles += other.math_cycles;
        self.dram_cycles += other.dram_cycles;
        for (&kind, &cycles) in &other.verdicts {
            let sum = self.verdicts.entry(kind).or_default();
            *sum = sum.saturating_add(cycles);
        }
        self.longest = other.longest.into_iter().chain(self.longest).max_by_key(|&(_, cycles)| cycles);
    }

    /// The verdict of the launches that take the most cycles together.
    pub fn verdict(&self) -> Option<Bottleneck> {
        self.verdicts.iter().max_by_key(|(_, cycles)| **cycles).map(|(&kind, _)| kind)
    }
}

fn load(measured: &Measurements) -> Load {
    let busy = measured.utilisation;
    Load { kernels: 1.0, math: (busy.fpu + busy.sfpu).min(1.0) as f32, dram: busy.dram.min(1.0) as f32 }
}

/// The launches of one op with inputs of the same shapes and types.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OpTotals {
    /// As [`Summary::name`] gives it.
    pub name: String,
    /// As [`Op::shapes`](crate::Op::shapes) gives them.
    pub shapes: String,
    /// Their sums.
    pub sums: Sums,
    /// Their cycles by the line that called them.
    pub lines: Vec<(CallSite, u64)>,
}

impl OpTotals {
    /// The line that has the most of its cycles.
    pub fn line(&self) -> Option<&CallSite> {
        self.lines.iter().rev().max_by_key(|(_, cycles)| *cycles).map(|(line, _)| line)
    }
}

/// The launches of one line of the host program.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LineTotals {
    /// The line.
    pub line: SourceLine,
    /// Their sums.
    pub sums: Sums,
    /// Their cycles by the names of their ops.
    pub ops: Vec<(String, u64)>,
    /// Their cycles by the line that called this one's function.
    pub callers: Vec<(SourceLine, u64)>,
}

fn add_shares<K: Clone + PartialEq>(shares: &mut Vec<(K, u64)>, more: &[(K, u64)]) {
    for (key, cycles) in more {
        match shares.iter_mut().find(|(known, _)| known == key) {
            Some((_, sum)) => *sum = sum.saturating_add(*cycles),
            None => shares.push((key.clone(), *cycles)),
        }
    }
}

/// The gaps between launches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gaps {
    /// The number of those in which the device dispatched a launch that it had been given already.
    pub dispatches: u64,
    /// Their cycles.
    pub dispatch_cycles: u64,
    /// The number of those in which the device waited for the host.
    pub host_waits: u64,
}

impl Gaps {
    fn before(launch: &Summary) -> Self {
        match launch.gap.map(|gap| (gap.cause, gap.cycles)) {
            Some((GapCause::Dispatch, cycles)) => Self { dispatches: 1, dispatch_cycles: cycles, host_waits: 0 },
            Some((GapCause::Host, _)) => Self { host_waits: 1, ..Self::default() },
            None => Self::default(),
        }
    }

    fn add(&mut self, other: Self) {
        self.dispatches = self.dispatches.saturating_add(other.dispatches);
        self.dispatch_cycles = self.dispatch_cycles.saturating_add(other.dispatch_cycles);
        self.host_waits = self.host_waits.saturating_add(other.host_waits);
    }
}

/// One pass through a region, as the statistics list it. It includes the regions inside it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Region {
    /// The user's name for it.
    pub name: String,
    /// Its device time, from its first launch's start to its last one's end. `None` unless all its launches were timed.
    pub cycles: Option<u64>,
    /// The time that the host program spent in it, without that spent in the simulator.
    pub host_seconds: Option<f64>,
    /// The time in which it compiled kernels, which is no part of `host_seconds`.
    pub compile_seconds: Option<f64>,
    /// The opening of the device that it ran in.
    pub opening: u32,
    /// The number of regions that began before it in that opening.
    pub index: u32,
    /// The index of the region around it.
    pub parent: Option<u32>,
    /// The number of its launches.
    pub launches: u64,
    /// The index of the first of them.
    pub first_launch: Option<u64>,
    /// The device time of the run before that launch, which is its place on the [`RunTimeline`].
    pub offset: Option<u64>,
    /// The gaps between its launches.
    #[serde(flatten)]
    pub gaps: Gaps,
}

/// All passes through the regions of one name.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct RegionTotals {
    /// The name.
    pub name: String,
    /// The number of regions around the first pass.
    pub depth: usize,
    /// The number of passes. Those with no launch count only if all are such.
    pub passes: u64,
    /// Their launches.
    pub launches: u64,
    /// The number of passes that were timed. If there are any, the figures below are sums over those alone.
    pub timed: u64,
    /// Their device time.
    pub cycles: u64,
    /// The gaps between their launches.
    pub gaps: Gaps,
    /// The host's own time, if it is known for each.
    pub host_seconds: Option<f64>,
}

/// Sums passes by name, in the order in which the names first appear. A pass inside one of its own name is part of that.
pub fn region_totals(regions: &[Region]) -> Vec<RegionTotals> {
    let mut names_around = BTreeMap::<_, Vec<&str>>::new();
    let (mut places, mut groups) = (BTreeMap::new(), Vec::<(usize, Vec<&Region>)>::new());
    for region in regions {
        let parent = region.parent.and_then(|parent| names_around.get(&(region.opening, parent)));
        let mut names = parent.cloned().unwrap_or_default();
        if !names.contains(&region.name.as_str()) {
            let place = *places.entry(&region.name).or_insert(groups.len());
            groups.extend((place == groups.len()).then(|| (names.len(), Vec::new())));
            groups[place].1.push(region);
            names.extend((names.len() < MAX_DEPTH).then_some(region.name.as_str()));
        }
        names_around.insert((region.opening, region.index), names);
    }
    let sum = |(depth, mut passes): (usize, Vec<&Region>)| {
        // The pass in which a trace is captured launches nothing, and would lower the average.
        if passes.iter().any(|pass| pass.launches > 0) {
            passes.retain(|pass| pass.launches > 0);
        }
        let timed = Vec::from_iter(passes.iter().copied().filter(|pass| pass.cycles.is_some()));
        let mut gaps = Gaps::default();
        timed.iter().for_each(|pass| gaps.add(pass.gaps));
        RegionTotals {
            name: passes[0].name.clone(),
            depth,
            passes: passes.len() as u64,
            launches: passes.iter().fold(0, |sum, pass| pass.launches.saturating_add(sum)),
            timed: timed.len() as u64,
            cycles: timed.iter().filter_map(|pass| pass.cycles).fold(0, u64::saturating_add),
            gaps,
            host_seconds: (if timed.is_empty() { &passes } else { &timed }).iter().map(|pass| pass.host_seconds).sum(),
        }
    };
    groups.into_iter().map(sum).collect()
}

/// The totals of a run. Its size grows with the number of different ops, lines and regions, and not with the launches.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Breakdown {
    /// Over all launches.
    pub all: Sums,
    /// Between all launches.
    pub gaps: Gaps,
    /// The load over the run's device time.
    pub timeline: RunTimeline,
    /// By chip, if there are several.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub chips: BTreeMap<u8, ChipTotals>,
    /// By name, and then by shapes.
    ops: BTreeMap<String, BTreeMap<String, OpTotals>>,
    /// By file, and then by line.
    lines: BTreeMap<String, BTreeMap<u32, LineTotals>>,
    /// By opening, and then by index.
    regions: BTreeMap<u32, BTreeMap<u32, Region>>,
    /// The opening of the launches so far, and the cycle in which the last of them ended.
    end: Option<(u32, u64)>,
}

impl Breakdown {
    /// Takes a launch into account. Those of one opening come in the order of their starts, unless they overlap.
    pub fn add(&mut self, launch: &Summary) {
        let (sums, gaps) = (Sums::of(launch), Gaps::before(launch));
        let (name, line) = (launch.name(), launch.op.as_ref().and_then(|op| op.call_site()));
        let shapes = launch.op.as_ref().map(|op| op.shapes()).unwrap_or_default();
        self.all.add(&sums);
        self.gaps.add(gaps);
        if let Some(CallSite { line, caller }) = line.clone() {
            let callers = Vec::from_iter(caller.map(|caller| (caller, sums.cycles)));
            self.add_line(&LineTotals { line, sums: sums.clone(), ops: vec![(name.clone(), sums.cycles)], callers });
        }
        self.add_op(&OpTotals { name, shapes, lines: Vec::from_iter(line.map(|line| (line, sums.cycles))), sums });

        self.timeline.push(launch.index, gaps.dispatch_cycles, Load::default());
        let offset = self.timeline.cycles();
        let cycles = launch.measured.as_ref().map(|measured| {
            let cycles = self.cycles_past_end(launch.opening, measured);
            self.timeline.push(launch.index, cycles, load(measured));
            cycles
        });
        let mut parent = None;
        for id in &launch.regions {
            let region = self.region(launch.opening, id, parent);
            let gaps = if region.launches == 0 { Gaps::default() } else { gaps };
            region.launches += 1;
            region.first_launch.get_or_insert(launch.index);
            region.offset = region.offset.or(cycles.map(|_| offset));
            region.gaps.add(gaps);
            let add = |(sum, cycles): (u64, u64)| sum.saturating_add(cycles).saturating_add(gaps.dispatch_cycles);
            region.cycles = region.cycles.zip(cycles).map(add);
            parent = Some(id.index);
        }
    }

    /// Takes one chip's part of a `whole` launch into account.
    pub fn add_part(&mut self, part: &LaunchStats, whole: &Summary) {
        if let Some(chip) = part.summary.chip
            && let Some(totals) = ChipTotals::of(part, whole)
        {
            self.chips.entry(chip).or_default().add(&totals);
        }
    }

    /// The cycles by which a launch outlasts those before it. Time in which several run counts once.
    fn cycles_past_end(&mut self, opening: u32, &Measurements { start, cycles, .. }: &Measurements) -> u64 {
        let earlier = self.end.filter(|&(known, _)| known == opening).map_or(0, |(_, end)| end);
        let end = start.saturating_add(cycles).max(earlier);
        self.end = Some((opening, end));
        end - start.max(earlier)
    }

    /// Takes in what the host tells of a region, before or after its launches.
    pub fn add_region(&mut self, opening: u32, host: &HostRegion) {
        let region = self.region(opening, &host.id, host.parent);
        (region.host_seconds, region.compile_seconds) = (host.host_seconds, host.compile_seconds);
    }

    /// Takes the totals of another opening of the device into account, as if it had followed.
    pub fn append(&mut self, later: &Self) {
        self.all.add(&later.all);
        self.gaps.add(later.gaps);
        later.chips.iter().for_each(|(&chip, totals)| self.chips.entry(chip).or_default().add(totals));
        later.ops.values().flat_map(BTreeMap::values).for_each(|op| self.add_op(op));
        later.lines.values().flat_map(BTreeMap::values).for_each(|line| self.add_line(line));
        for mut region in later.regions() {
            region.offset = region.offset.map(|offset| offset + self.timeline.cycles());
            self.regions.entry(region.opening).or_default().insert(region.index, region);
        }
        self.timeline.append(&later.timeline);
    }

    fn add_op(&mut self, op: &OpTotals) {
        let empty = || OpTotals { name: op.name.clone(), shapes: op.shapes.clone(), ..OpTotals::default() };
        let totals = self.ops.entry(op.name.clone()).or_default().entry(op.shapes.clone()).or_insert_with(empty);
        totals.sums.add(&op.sums);
        add_shares(&mut totals.lines, &op.lines);
    }

    fn add_line(&mut self, LineTotals { line, sums, ops, callers }: &LineTotals) {
        let empty = || LineTotals { line: line.clone(), ..LineTotals::default() };
        let totals = self.lines.entry(line.file.clone()).or_default().entry(line.line).or_insert_with(empty);
        totals.sums.add(sums);
        add_shares(&mut totals.ops, ops);
        add_shares(&mut totals.callers, callers);
    }

    fn region(&mut self, opening: u32, id: &RegionId, parent: Option<u32>) -> &mut Region {
        let index = id.index;
        let empty = || Region { name: id.name.clone(), cycles: Some(0), opening, index, parent, ..Region::default() };
        self.regions.entry(opening).or_default().entry(index).or_insert_with(empty)
    }

    /// The run's device time.
    pub fn cycles(&self) -> u64 {
        self.timeline.cycles()
    }

    /// The totals by op and shape, the dearest first. A launch with no op counts under its kernels' names.
    pub fn ops(&self) -> Vec<&OpTotals> {
        let mut ops = Vec::from_iter(self.ops.values().flat_map(BTreeMap::values));
        ops.sort_by_key(|op| Reverse((op.sums.cycles, op.sums.launches)));
        ops
    }

    /// The totals by line, the dearest first. Launches with no line are left out.
    pub fn lines(&self) -> Vec<&LineTotals> {
        let mut lines = Vec::from_iter(self.lines.values().flat_map(BTreeMap::values));
        lines.sort_by_key(|line| Reverse((line.sums.cycles, line.sums.launches)));
        lines
    }

    /// Each pass through a region, in order. [`region_totals`] sums them by name.
    pub fn regions(&self) -> Vec<Region> {
        self.regions.values().flat_map(BTreeMap::values).cloned().collect()
    }
}
