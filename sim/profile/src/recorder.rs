//! Sorts the kernels of all tiles into launches.

use crate::files::Files;
use crate::kernels::{Kernel, Kernels};
use crate::launch::Launch;
use crate::outputs::{Numbering, Outputs, Profile};
use crate::speeds::SpeedPlan;
use crate::tile::{Detail, TileRecord};
use crate::tracker::{Entry, KernelEvent, KernelTracker};
use std::collections::BTreeMap;
use std::sync::Arc;
use ttsim_base::{ChipId, CoreKind, Event, EventMask, TileId};
use ttsim_chip::{Chip, ChipSpec, Speed, TileView};
use ttsim_debug::{OrderedKernel, Sources};
use ttsim_machine::{Batch, Machine, Subscriber, Subscription};
use ttsim_reports::{Op, Totals};
use ttsim_traces::{Cycle, Stats};

pub(crate) struct Recorder {
    sources: Sources,
    kernels: Kernels,
    /// For each Tensix tile.
    trackers: BTreeMap<TileId, KernelTracker>,
    /// Whether any output shows the time of instructions or of units.
    detailed: bool,
    detail: Detail,
    /// In the order of their starts. One stays here until another begins after its end, since tiles may yet join it.
    open: Vec<Launch>,
    plan: SpeedPlan,
    files: Files,
    /// The totals at a restart, which the files leave out.
    baseline: Option<Stats>,
}

impl Subscriber for Recorder {
    fn receive(&mut self, batch: &mut Batch) {
        let Some((view, tracker)) = batch.view().zip(self.trackers.get_mut(&batch.tile)) else { return };
        let mut found = Vec::new();
        batch.events().for_each(|(at, event)| match event {
            Event::Host(access) => {
                self.files.gaps.host_accessed(at, batch.tile, access.writes, batch.chip.pcie.host_writes())
            }
            _ => tracker.follow(at, event, &mut found),
        });
        if found.is_empty() {
            return;
        }
        if self.take(batch.chip, view, batch.horizon, found) {
            batch.set_interest(self.trackers[&batch.tile].interest());
        }
        if let Some(speed) = self.planned_speed(batch.horizon) {
            batch.set_speed(speed);
        }
    }
}

impl Recorder {
    pub(crate) fn new(spec: &ChipSpec, sources: &Sources, outputs: &Outputs, numbering: Numbering) -> Self {
        sources.annotations().follow_launches(&outputs.only, 1);
        Self {
            sources: sources.clone(),
            kernels: Kernels::default(),
            trackers: BTreeMap::new(),
            detailed: outputs.profile.is_some() || outputs.perfetto.is_some(),
            detail: Detail { timeline: outputs.profile.is_some(), commands: outputs.noc_trace.is_some() },
            open: Vec::new(),
            plan: SpeedPlan::new(outputs),
            files: Files::new(spec, outputs, numbering),
            baseline: None,
        }
    }

    pub(crate) fn restart(&mut self, files: Files, baseline: Stats) {
        self.open.clear();
        self.sources.annotations().follow_launches(&self.plan.patterns, 1);
        (self.files, self.baseline) = (files, Some(baseline));
    }

    /// The speed that the machine should have now, if only some launches are to be timed.
    pub(crate) fn planned_speed(&self, now: Cycle) -> Option<Speed> {
        let next = || ((self.files.numbering.launches)(), self.sources.annotations().expects_wanted());
        self.plan.is_on().then(|| self.plan.speed(&self.open, next(), now))
    }

    /// Starts to listen to the first chip. Cores that are out of reset are taken to begin a loader's kernel.
    pub(crate) fn subscribe(mut self, machine: &mut Machine) -> Subscription<Self> {
        if let Some(speed) = self.planned_speed(machine.horizon()) {
            machine.set_speed(speed);
        }
        for view in machine.tiles().filter(|view| view.id().chip == ChipId::FIRST && view.logical().is_some()) {
            let (mut tracker, mut found) = (KernelTracker::new(self.detailed), Vec::new());
            tracker.adopt_started_cores(view, machine.horizon(), &mut found);
            self.trackers.insert(view.id(), tracker);
            self.take(machine.chip(view.id().chip), view, machine.horizon(), found);
        }
        let interests: Vec<_> = self.trackers.iter().map(|(&tile, tracker)| (tile, tracker.interest())).collect();
        let subscription = machine.subscribe(self, |_| EventMask::empty());
        interests.into_iter().for_each(|(tile, interest)| machine.set_interest(&subscription, tile, interest));
        subscription
    }

    /// Takes what a tile's tracker has found. Tells whether the tracker now needs other events.
    fn take(&mut self, chip: &Chip, view: TileView, now: Cycle, found: Vec<KernelEvent>) -> bool {
        let (mut current, mut protocol) = (self.open.iter().rposition(|launch| launch.has(view.id())), None);
        for event in found {
            match event {
                KernelEvent::Booted => protocol = self.sources.launch_protocol(view).map(Some),
                KernelEvent::Entered(core, entry) => {
                    current = self.enter(chip, view, current, core, &entry);
                    if current.is_none() {
                        protocol = Some(None);
                    }
                }
                event => {
                    if let Some(index) = current {
                        self.open[index].take(chip, view, event, &mut self.files.tracks);
                    }
                }
            }
        }
        self.files.tracks.sample_dram(chip, now);
        let Some((protocol, tracker)) = protocol.zip(self.trackers.get_mut(&view.id())) else { return false };
        tracker.set_protocol(protocol);
        true
    }

    /// Returns the launch that the kernel is part of; `None` if the tile dispatches launches and runs none.
    fn enter(
        &mut self,
        chip: &Chip,
        view: TileView,
        current: Option<usize>,
        core: CoreKind,
        entry: &Entry,
    ) -> Option<usize> {
        let place = view.id();
        let expected = current.and_then(|index| Some((index, self.open[index].tile(place)?.expects(core, entry)?)));
        let (index, kernel) = match expected {
            Some((index, ordered)) => (index, self.kernel(view, core, ordered, entry)),
            None => {
                let order = self.sources.order(view, entry.slot);
                let joined = self.open.iter().rposition(|launch| launch.takes(place, order.id, entry.at));
                if joined.is_none() {
                    self.kernels.forget_places();
                }
                let kernel = self.kernel(view, core, order.kernels[core.index()], entry);
                if kernel.is_system() {
                    return None;
                }
                let index = joined.unwrap_or_else(|| self.begin(chip, order.id, entry));
                let launch = &mut self.open[index];
                launch.add(place, TileRecord::new(view, order, entry, launch.origin, self.detail));
                (index, kernel)
            }
        };
        self.open[index].enter(chip, place.core(core), kernel, entry.at, &mut self.files.tracks);
        Some(index)
    }

    /// At the instant speed a short kernel has ended before it is heard of, and the firmware has marked its order done.
    fn kernel(&mut self, view: TileView, core: CoreKind, ordered: Option<OrderedKernel>, entry: &Entry) -> Arc<Kernel> {
        let ordered = ordered.or_else(|| self.sources.ordered_kernel(view, entry.slot?, core));
        self.kernels.find(&self.sources, view, core, ordered, entry.pc)
    }

    fn begin(&mut self, chip: &Chip, id: u32, entry: &Entry) -> usize {
        for launch in Vec::from_iter(self.open.extract_if(.., |launch| !launch.is_running())) {
            self.close(chip, launch);
        }
        let lane = (0..).find(|&lane| self.open.iter().all(|launch| launch.lane != lane)).unwrap_or(0);
        let index = (self.files.numbering.next_launch)();
        self.plan.has_overlaps |= !self.open.is_empty();
        let enqueued = self.sources.annotations().begin_launch(ChipId::FIRST, id);
        let is_wanted = self.plan.is_on().then(|| enqueued.is_wanted || self.plan.wants(index));
        let mut launch = Launch::new(chip, (index, lane), id, entry, is_wanted);
        launch.enqueued = enqueued;
        self.open.push(launch);
        self.open.len() - 1
    }

    /// Gives a launch its op, and hands it to the outputs.
    fn close(&mut self, chip: &Chip, mut launch: Launch) {
        let op = self.sources.annotations().op(launch.enqueued.op);
        launch.op = op.map(|op| {
            let fidelity = launch.compute_kernel().and_then(|kernel| self.kernels.math_fidelity(kernel));
            Op { math_fidelity: fidelity.map(String::from), ..op }
        });
        self.files.add(chip.spec(), &launch, &mut self.kernels);
    }

    /// Cuts short the kernels that still run.
    pub(crate) fn finish(mut self, machine: &Machine) -> Profile {
        for view in machine.tiles() {
            let mut found = Vec::new();
            if let Some(tracker) = self.trackers.get_mut(&view.id()) {
                tracker.cut_short(view, machine.now(), &mut found);
            }
            if !found.is_empty() {
                self.take(machine.chip(view.id().chip), view, machine.horizon(), found);
            }
        }
        let chip = machine.chip(ChipId::FIRST);
        for mut launch in std::mem::take(&mut self.open) {
            // A loader's run goes on until the work of its kernels has landed, and has no other work.
            if launch.is_loaded {
                launch.take_landed_totals(chip);
            }
            self.close(chip, launch);
        }
        let counters = self.baseline.as_ref().map_or_else(|| machine.stats(), |earlier| machine.stats().since(earlier));
        self.files.jitter = machine.options().jitter;
        self.files.finish(
            Totals::new(counters, machine.has_nominal_clock() || self.files.has_instant),
            self.sources.annotations().regions(),
        )
    }
}
