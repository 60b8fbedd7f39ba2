//! Sorts the kernels of all tiles into launches.

use crate::ethernet::{self, Ethernet};
use crate::files::Files;
use crate::floorplan::mesh_facts;
use crate::kernels::{Kernel, Kernels};
use crate::launch::Launch;
use crate::mesh::Launches;
use crate::outputs::{Numbering, Outputs, Profile};
use crate::speeds::SpeedPlan;
use crate::tile::{Detail, TileRecord};
use crate::tracker::{Entry, KernelEvent, KernelTracker};
use std::collections::BTreeMap;
use std::sync::Arc;
use ttsim_base::{CoreKind, Event, EventMask, TileId};
use ttsim_chip::{Chip, Cluster, Speed, TileView};
use ttsim_debug::{Enqueued, OrderedKernel, Sources};
use ttsim_machine::{Batch, Machine, Subscriber, Subscription};
use ttsim_reports::{Op, Totals};
use ttsim_traces::{Cycle, Stats};

/// A machine's totals at some moment.
pub(crate) struct Baseline {
    counters: Stats,
    ethernet_bytes: u64,
}

impl Baseline {
    pub(crate) fn of(machine: &Machine) -> Self {
        let ethernet_bytes = machine.tiles().filter_map(TileView::link).map(|link| link.bytes).sum();
        Self { counters: machine.stats(), ethernet_bytes }
    }
}

pub(crate) struct Recorder {
    sources: Sources,
    kernels: Kernels,
    /// For each Tensix tile.
    trackers: BTreeMap<TileId, KernelTracker>,
    /// Whether any output shows the time of instructions or of units.
    detailed: bool,
    detail: Detail,
    launches: Launches,
    ethernet: Ethernet,
    plan: SpeedPlan,
    files: Files,
    /// The totals at a restart, which the files leave out.
    baseline: Option<Baseline>,
}

impl Subscriber for Recorder {
    fn receive(&mut self, batch: &mut Batch) {
        let Some((view, tracker)) = batch.view().zip(self.trackers.get_mut(&batch.tile)) else {
            return self.receive_ethernet(batch);
        };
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
    /// An Ethernet tile either has a link, or may be a dispatcher.
    fn receive_ethernet(&mut self, batch: &Batch) {
        if !self.ethernet.receive(batch, &mut self.files.tracks) {
            for (at, event) in batch.events() {
                if let Event::Host(access) = event {
                    self.files.gaps.host_accessed(at, batch.tile, access.writes, batch.chip.pcie.host_writes());
                }
            }
        }
    }

    pub(crate) fn new(cluster: &Cluster, sources: &Sources, outputs: &Outputs, numbering: Numbering) -> Self {
        sources.annotations().follow_launches(&outputs.only, cluster.chips().len());
        Self {
            sources: sources.clone(),
            kernels: Kernels::default(),
            trackers: BTreeMap::new(),
            detailed: outputs.profile.is_some() || outputs.perfetto.is_some(),
            detail: Detail { timeline: outputs.profile.is_some(), commands: outputs.noc_trace.is_some() },
            launches: Launches::new(cluster.chips().len()),
            ethernet: Ethernet::new(cluster),
            plan: SpeedPlan::new(outputs),
            files: Files::new(cluster, outputs, numbering),
            baseline: None,
        }
    }

    pub(crate) fn restart(&mut self, files: Files, baseline: Baseline) {
        self.launches = Launches::new(self.launches.open.len());
        self.sources.annotations().follow_launches(&self.plan.patterns, self.launches.open.len());
        (self.files, self.baseline) = (files, Some(baseline));
    }

    /// The speed that the machine should have now, if only some launches are to be timed.
    pub(crate) fn planned_speed(&self, now: Cycle) -> Option<Speed> {
        let next = || ((self.files.numbering.launches)(), self.sources.annotations().expects_wanted());
        self.plan.is_on().then(|| self.plan.speed(&self.launches, next(), now))
    }

    /// Starts to listen. Cores that are out of reset are taken to begin a loader's kernel, unless they run firmware, as
    /// in a replay that is resumed.
    pub(crate) fn subscribe(mut self, machine: &mut Machine) -> Subscription<Self> {
        if let Some(speed) = self.planned_speed(machine.horizon()) {
            machine.set_speed(speed);
        }
        for view in machine.tiles().filter(|view| view.logical().is_some()) {
            let (mut tracker, mut found) = (KernelTracker::new(self.detailed), Vec::new());
            match self.sources.launch_protocol(view) {
                Some(_) => found.push(KernelEvent::Booted),
                None => tracker.adopt_started_cores(view, machine.horizon(), &mut found),
            }
            self.trackers.insert(view.id(), tracker);
            self.take(machine.chip(view.id().chip), view, machine.horizon(), found);
        }
        let mut interests: Vec<_> = self.trackers.iter().map(|(&tile, tracker)| (tile, tracker.interest())).collect();
        if machine.chips().len() > 1 {
            let others = machine.tiles().filter(|view| view.coprocessor().is_none());
            interests.extend(others.map(|view| (view.id(), ethernet::interest(view))));
        }
        let subscription = machine.subscribe(self, |_| EventMask::empty());
        interests.into_iter().for_each(|(tile, interest)| machine.set_interest(&subscription, tile, interest));
        subscription
    }

    /// Takes what a tile's tracker has found. Tells whether the tracker now needs other events.
    fn take(&mut self, chip: &Chip, view: TileView, now: Cycle, found: Vec<KernelEvent>) -> bool {
        let (mut current, mut protocol) =
            (self.launches.of(chip).iter().rposition(|launch| launch.has(view.id())), None);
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
                        self.launches.of(chip)[index].take((chip, &self.ethernet), view, event, &mut self.files.tracks);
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
        let expected =
            current.and_then(|index| Some((index, self.launches.of(chip)[index].tile(place)?.expects(core, entry)?)));
        let (index, kernel) = match expected {
            Some((index, ordered)) => (index, self.kernel(view, core, ordered, entry)),
            None => {
                let order = self.sources.order(view, entry.slot);
                let joined = self.launches.of(chip).iter().rposition(|launch| launch.takes(place, order.id, entry.at));
                if joined.is_none() {
                    self.kernels.forget_places();
                }
                let kernel = self.kernel(view, core, order.kernels[core.index()], entry);
                if kernel.is_system() {
                    return None;
                }
                let index = joined.unwrap_or_else(|| self.begin(chip, order.id, entry));
                let launch = &mut self.launches.of(chip)[index];
                launch.add(place, TileRecord::new(view, order, entry, launch.origin, self.detail));
                (index, kernel)
            }
        };
        self.launches.of(chip)[index].enter(chip, place.core(core), kernel, entry.at, &mut self.files.tracks);
        Some(index)
    }

    /// In instant mode a short kernel has ended before it is heard of, and the firmware has marked its order done.
    fn kernel(&mut self, view: TileView, core: CoreKind, ordered: Option<OrderedKernel>, entry: &Entry) -> Arc<Kernel> {
        let ordered = ordered.or_else(|| self.sources.ordered_kernel(view, entry.slot?, core));
        self.kernels.find(&self.sources, view, core, ordered, entry.pc)
    }

    fn begin(&mut self, chip: &Chip, id: u32, entry: &Entry) -> usize {
        self.launches.close_ended(chip.id());
        self.add_complete(false);
        self.ethernet.forget_signals(chip.id(), entry.at);
        let open = self.launches.of(chip);
        let lane = (0..).find(|&lane| open.iter().all(|launch| launch.lane != lane)).unwrap_or(0);
        self.plan.has_overlaps |= !open.is_empty();
        let enqueued = self.sources.annotations().begin_launch(chip.id(), id);
        let (index, enqueued) = self.launches.join(chip.id(), enqueued.op, entry.at, || {
            let index = (self.files.numbering.next_launch)();
            (index, Enqueued { is_wanted: enqueued.is_wanted || self.plan.wants(index), ..enqueued })
        });
        let is_wanted = self.plan.is_on().then_some(enqueued.is_wanted);
        let mut launch = Launch::new((chip, &self.ethernet), (index, lane), id, entry, is_wanted);
        launch.enqueued = enqueued;
        let open = self.launches.of(chip);
        open.push(launch);
        open.len() - 1
    }

    /// Gives the launches that are complete their ops, and hands them to the outputs. At the run's end all are.
    fn add_complete(&mut self, is_end: bool) {
        while let Some(mut parts) = self.launches.take_complete(is_end) {
            for part in &mut parts {
                let op = self.sources.annotations().op(part.enqueued.op);
                part.op = op.map(|op| {
                    let fidelity = part.compute_kernel().and_then(|kernel| self.kernels.math_fidelity(kernel));
                    Op { math_fidelity: fidelity.map(String::from), ..op }
                });
            }
            self.files.add(&parts, &mut self.kernels);
        }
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
        // A loader's run goes on until the work of its kernels has landed, and has no other work.
        for launch in self.launches.open.iter_mut().flatten().filter(|launch| launch.is_loaded) {
            launch.take_landed_totals(machine.chip(launch.chip));
        }
        self.add_complete(true);
        let Baseline { mut counters, mut ethernet_bytes } = Baseline::of(machine);
        if let Some(earlier) = &self.baseline {
            (counters, ethernet_bytes) = (counters.since(&earlier.counters), ethernet_bytes - earlier.ethernet_bytes);
        }
        let mut totals = Totals::new(counters, machine.has_nominal_clock() || self.files.has_instant);
        if let Some(mesh) = mesh_facts(machine.cluster()) {
            totals = totals.on_mesh(mesh, ethernet_bytes);
        }
        self.files.jitter = machine.options().jitter;
        self.files.finish(totals, self.sources.annotations().regions())
    }
}
