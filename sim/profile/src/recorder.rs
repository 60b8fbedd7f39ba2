//! Sorts the tiles' marks into launches.

use crate::files::Files;
use crate::kernels::Kernels;
use crate::launch::Launch;
use crate::outputs::{Numbering, Outputs, Profile};
use crate::tile::{Detail, TileRecord};
use ttsim_base::CoreKind;
use ttsim_chip::{Chip, ChipSpec, Coord, Entry, Mark, TileView};
use ttsim_debug::Sources;
use ttsim_traces::Stats;

pub(crate) struct Recorder {
    sources: Sources,
    kernels: Kernels,
    detail: Detail,
    /// In the order of their starts. One stays here until another begins after its end, since tiles may yet join it.
    open: Vec<Launch>,
    files: Files,
    /// The totals at a restart, which the files leave out.
    baseline: Option<Stats>,
}

impl Recorder {
    pub(crate) fn new(spec: &ChipSpec, sources: &Sources, outputs: &Outputs, numbering: Numbering) -> Self {
        Self {
            sources: sources.clone(),
            kernels: Kernels::default(),
            detail: Detail { timeline: outputs.profile.is_some(), commands: outputs.noc_trace.is_some() },
            open: Vec::new(),
            files: Files::new(spec, outputs, numbering),
            baseline: None,
        }
    }

    pub(crate) fn restart(&mut self, chip: &Chip, outputs: &Outputs, numbering: Numbering) {
        self.open.clear();
        (self.files, self.baseline) = (Files::new(chip.spec(), outputs, numbering), Some(chip.stats()));
    }

    pub(crate) fn hear(&mut self, chip: &mut Chip, place: Coord, marks: &mut Vec<Mark>) {
        let Some(view) = chip.tile(place) else { return };
        let (mut current, mut gate) = (self.open.iter().rposition(|launch| launch.has(place)), None);
        for mark in marks.drain(..) {
            match mark {
                Mark::Booted => gate = self.sources.gate(view).map(Some),
                Mark::Entered(core, entry) => {
                    current = self.enter(chip, view, current, core, &entry);
                    if current.is_none() {
                        gate = Some(None);
                    }
                }
                mark => {
                    if let Some(index) = current {
                        self.open[index].hear(chip, view, mark, &mut self.files.tracks);
                    }
                }
            }
        }
        self.files.tracks.sample_dram(chip);
        if let Some(gate) = gate {
            chip.set_gate(place, gate);
        }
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
        let place = view.place();
        let expected = current.and_then(|index| Some((index, self.open[index].tile(place)?.expects(core, entry)?)));
        let (index, kernel) = match expected {
            Some((index, ordered)) => (index, self.kernels.find(&self.sources, view, core, ordered, entry.pc)),
            None => {
                let order = self.sources.order(view, entry.slot);
                let joined = self.open.iter().rposition(|launch| launch.takes(place, order.id, entry.at));
                if joined.is_none() {
                    self.kernels.forget_places();
                }
                let kernel = self.kernels.find(&self.sources, view, core, order.kernels[core as usize], entry.pc);
                if kernel.is_system() {
                    return None;
                }
                let index = joined.unwrap_or_else(|| self.begin(chip, order.id, entry));
                let launch = &mut self.open[index];
                launch.add(place, TileRecord::new(view, order, entry, launch.origin, self.detail));
                (index, kernel)
            }
        };
        self.open[index].enter(place, core, kernel, entry.at, &mut self.files.tracks);
        Some(index)
    }

    fn begin(&mut self, chip: &Chip, id: u32, entry: &Entry) -> usize {
        for launch in self.open.extract_if(.., |launch| !launch.is_running()) {
            self.files.add(chip.spec(), &launch, &mut self.kernels);
        }
        let lane = (0..).find(|&lane| self.open.iter().all(|launch| launch.lane != lane)).unwrap_or(0);
        self.open.push(Launch::new(chip, ((self.files.numbering.next_launch)(), lane), id, entry));
        self.open.len() - 1
    }

    pub(crate) fn finish(&mut self, chip: &Chip) -> Profile {
        for mut launch in self.open.drain(..) {
            // A loader's run goes on until the work of its kernels has landed, and has no other work.
            if launch.is_loaded {
                launch.take_totals(chip);
            }
            self.files.add(chip.spec(), &launch, &mut self.kernels);
        }
        self.files.finish(self.baseline.as_ref().map_or_else(|| chip.stats(), |baseline| chip.stats().since(baseline)))
    }
}
