//! Livelocks: kernels that keep running, in loops that cannot end.
//!
//! Now and then one busy tile is traced for a few thousand instructions. If its loops cannot end by themselves, all tiles
//! are traced, to show that no loop can end another. Between these looks, nothing is subscribed to.

mod cause;
mod graph;
mod proof;
mod sample;

pub(super) use cause::Loop;

use super::busy::has_kernel;
use crate::sources::Sources;
use proof::{Changes, Proof};
use sample::{Sample, Trace};
use std::collections::BTreeMap;
use ttsim_base::{CoreId, EventMask, TileId, Verb};
use ttsim_chip::{Activity, Register, Speed, TileView};
use ttsim_machine::{Machine, Stop, Subscription};
use ttsim_traces::Cycle;

/// The fewest cycles between two looks. Later they are an eighth of the run apart, so a long run has few.
const LOOK_CYCLES: u64 = 1 << 20;
/// The instructions of each core in a sample; half as many if there are over `FEW_TILES`.
const STEPS: usize = 8192;
const FEW_TILES: usize = 32;
/// While packets are in flight, a sample lasts at least this long, so that any from before it have landed.
const SETTLING_CYCLES: u64 = 1 << 18;
/// A sample is given up after this long. In instant mode, a loop that polls lets much more time pass.
const SAMPLE_CYCLES: u64 = 1 << 22;
const NOMINAL_SAMPLE_CYCLES: u64 = 1 << 27;
/// Or after this long, if no core has run at all.
const SILENT_CYCLES: u64 = 1 << 16;
/// For a report, the machine runs on in slices of this length, through this many samples.
const SLICE_CYCLES: u32 = 1 << 14;
const REPORT_SAMPLES: usize = 4;

pub(super) type Loops = BTreeMap<CoreId, Loop>;

/// The tiles that are in a kernel, and the work that their coprocessors have done.
type Kernels = Vec<(TileId, [u64; 4])>;

fn kernels(sources: &Sources, machine: &Machine) -> Kernels {
    machine.tiles().filter(|&tile| has_kernel(sources, tile)).map(|tile| (tile.id(), tile.counters().busy)).collect()
}

/// A response that waits for its data is in no network yet, so the NIUs are asked too.
fn has_no_traffic(machine: &Machine) -> bool {
    machine.chips().iter().all(|chip| chip.packets_delivered().is_some() && chip.transfers().is_empty())
}

/// A sample that is being taken.
struct Look {
    sample: Subscription<Sample>,
    is_probe: bool,
    began: Cycle,
    kernels: Kernels,
}

enum Outcome {
    Pending(Look),
    Progress,
    Livelock(Loops),
}

impl Look {
    fn begin(sources: &Sources, machine: &mut Machine, is_probe: bool) -> Self {
        let kernels = kernels(sources, machine);
        let sample = Sample::new(is_probe, if is_probe || kernels.len() <= FEW_TILES { STEPS } else { STEPS / 2 });
        let tiles = kernels.iter().filter_map(|&(id, _)| machine.tile(id));
        let interests = Vec::from_iter(tiles.map(|tile| (tile.id(), sample.interest(tile))));
        let sample = machine.subscribe(sample, |_| EventMask::empty());
        interests.into_iter().for_each(|(tile, interest)| machine.set_interest(&sample, tile, interest));
        Self { sample, is_probe, began: machine.now(), kernels }
    }

    /// Ends the sample if it is complete. A probe that finds only endless loops goes on as a sample of all tiles.
    fn advance(self, sources: &Sources, machine: &mut Machine) -> Outcome {
        let cycles = machine.now().since(self.began);
        let has_settled = cycles >= SETTLING_CYCLES || has_no_traffic(machine);
        let limit = if machine.speed() == Speed::Timed { SAMPLE_CYCLES } else { NOMINAL_SAMPLE_CYCLES };
        let sample = &*machine.subscriber(&self.sample);
        let is_over = cycles >= if sample.traces.is_empty() { SILENT_CYCLES } else { limit };
        let whole = sample.traces.values().filter(|trace| sample.is_whole(trace)).count();
        let is_complete = whole > 0 && (self.is_probe || whole == sample.traces.len() && has_settled);
        if !(is_complete || is_over || sample.is_disturbed || self.kernels.is_empty()) {
            return Outcome::Pending(self);
        }
        let sample = machine.unsubscribe(self.sample);
        match (is_complete && !sample.is_disturbed).then(|| endless_loops(sources, machine, &sample)).flatten() {
            Some(_) if self.is_probe => Outcome::Pending(Self::begin(sources, machine, false)),
            Some((loops, changes))
                if self.kernels == kernels(sources, machine)
                    && has_only_own_packets(&sample)
                    && self.kernels.iter().all(|&(tile, _)| others_stay_asleep(machine, tile, &loops, &changes)) =>
            {
                Outcome::Livelock(loops)
            }
            _ => Outcome::Progress,
        }
    }
}

/// The loop of each core with a whole trace, and what they all change. `None` if any may end.
fn endless_loops(sources: &Sources, machine: &Machine, sample: &Sample) -> Option<(Loops, Changes)> {
    let traces = sample.traces.iter().filter(|(_, trace)| sample.is_whole(trace));
    let proofs: Vec<_> =
        traces.map(|(&core, it)| Proof::new(machine.tile(core.tile)?, core, it)).collect::<Option<_>>()?;
    let mut changes = Changes::default();
    loop {
        let known = changes.count();
        let results: Vec<_> = proofs.iter().map(|proof| proof.run(&mut changes)).collect::<Option<_>>()?;
        if changes.count() == known {
            let describe = |(proof, varying): (&Proof, Vec<bool>)| {
                (proof.core, cause::describe(proof, &varying, &sources.launch(proof.tile)))
            };
            return Some((proofs.iter().zip(results).map(describe).collect(), changes));
        }
    }
}

/// Whether all that has landed in the tiles belongs to the transfers of the loops.
fn has_only_own_packets(sample: &Sample) -> bool {
    let mut destinations = BTreeMap::<TileId, Vec<_>>::new();
    for (core, Trace { transfers, .. }) in &sample.traces {
        for transfer in transfers {
            let far = transfer.ends.iter().filter(|_| transfer.verb != Verb::Read).map(|&end| (end, &transfer.far));
            let near = (transfer.verb != Verb::Write).then_some((core.tile, &transfer.near));
            far.chain(near).for_each(|(tile, range)| destinations.entry(tile).or_default().push(range));
        }
    }
    // An atomic writes the whole row of its word.
    sample.landings.iter().all(|&(tile, start, end)| {
        let mut ranges = destinations.get(&tile).into_iter().flatten();
        ranges.any(|range| range.start & !15 <= start.into() && u64::from(end) <= range.end.next_multiple_of(16))
    })
}

/// Whether the tile's other cores wait for nothing that a loop changes.
fn others_stay_asleep(machine: &Machine, id: TileId, loops: &Loops, changes: &Changes) -> bool {
    let Some(tile) = machine.tile(id) else { return false };
    let uses_noc = tile.cores().any(|core| loops.get(&core).is_some_and(|it| it.uses_noc));
    let may_change = |&(address, _): &(u32, u32)| {
        uses_noc && matches!(tile.register(address), Register::Counter(..))
            || changes.touch(Some(id), &(address.into()..u64::from(address) + 4), None)
    };
    tile.cores().filter(|core| !loops.contains_key(core)).all(|core| match tile.activity(core.kind) {
        Activity::Stopped | Activity::Blocked(_) => true,
        Activity::Spinning(watched) => !watched.iter().any(may_change),
        Activity::Running => false,
    })
}

/// Looks for a livelock between the slices of a run.
#[derive(Default)]
pub struct LivelockWatch {
    last_look: Cycle,
    look: Option<Look>,
}

impl LivelockWatch {
    /// Whether the kernels will never get any further, unless a host or a debugger writes to the chip. The looks are
    /// timed by the machine's clock, so a run has the same verdict each time.
    pub fn has_found_one(&mut self, sources: &Sources, machine: &mut Machine) -> bool {
        let is_due = machine.now().since(self.last_look) >= LOOK_CYCLES.max(machine.now().0 / 8);
        self.go_on(sources, machine, is_due).is_some_and(|loops| !loops.is_empty())
    }

    /// Forgets a look that has begun, since the host has acted.
    pub fn disturb(&mut self, machine: &mut Machine) {
        self.look.take().map(|look| machine.unsubscribe(look.sample));
    }

    /// Goes on with a look, or begins one if it `is_due`. Returns the result of one that ends: no loops if there is progress.
    pub(super) fn go_on(&mut self, sources: &Sources, machine: &mut Machine, is_due: bool) -> Option<Loops> {
        let outcome = match self.look.take() {
            Some(look) => look.advance(sources, machine),
            None if is_due => Outcome::Pending(Look::begin(sources, machine, true)),
            None => return None,
        };
        self.last_look = machine.now();
        match outcome {
            Outcome::Pending(look) => self.look.replace(look).and(None),
            Outcome::Progress => Some(Loops::new()),
            Outcome::Livelock(loops) => Some(loops),
        }
    }
}

/// Runs a hung machine on, to find the loops of the cores that are not asleep.
pub(super) fn find_loops(sources: &Sources, machine: &mut Machine) -> Loops {
    let is_awake = |tile: TileView| tile.resting_point().is_none() && has_kernel(sources, tile);
    if !machine.tiles().any(is_awake) && has_no_traffic(machine) {
        return Loops::new();
    }
    let (mut watch, mut samples) = (LivelockWatch::default(), 0);
    while samples < REPORT_SAMPLES {
        match watch.go_on(sources, machine, true) {
            Some(loops) if !loops.is_empty() => return loops,
            ended => samples += usize::from(ended.is_some()),
        }
        if machine.run(machine.now() + SLICE_CYCLES) != Stop::Reached {
            break;
        }
    }
    watch.disturb(machine);
    Loops::new()
}
