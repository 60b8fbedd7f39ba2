//! The outputs as they grow. One that fails is dropped and reported at the end, and the others go on.

use crate::gaps::GapFinder;
use crate::kernels::Kernels;
use crate::launch::{Launch, MOST_COMMANDS};
use crate::outputs::{Numbering, Outputs, Profile};
use crate::tracks::Tracks;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use ttsim_chip::{Arch, ChipSpec, TileKind};
use ttsim_reports::csv::CsvFile;
use ttsim_reports::json::StatsFile;
use ttsim_reports::ops_csv::OpsFile;
use ttsim_reports::page::{Change, Floorplan, Page, Place};
use ttsim_reports::table::grouped;
use ttsim_reports::top::Top;
use ttsim_reports::visualizer::{self, DeviceLog};
use ttsim_reports::{Breakdown, ChipFacts, ChipModel, HostRegion, Report, Spool, Totals, npe};
use ttsim_traces::whole_file;

/// An output's path and its contents so far, if it is wanted.
struct Output<T>(Option<(PathBuf, io::Result<T>)>);

impl<T> Output<T> {
    fn new(path: Option<&Path>, empty: impl FnOnce(&Path) -> T) -> Self {
        Self(path.map(|path| (path.into(), Ok(empty(path)))))
    }

    fn add(&mut self, add: impl FnOnce(&mut T) -> io::Result<()>) {
        if let Some((_, state)) = &mut self.0
            && let Ok(contents) = state
            && let Err(error) = add(contents)
        {
            *state = Err(error);
        }
    }
}

impl<T: Report + 'static> Output<T> {
    fn take(&mut self) -> Option<(PathBuf, io::Result<Box<dyn Report>>)> {
        self.0.take().map(|(path, state)| (path, state.map(|report| Box::new(report) as _)))
    }
}

fn floor(spec: &ChipSpec) -> Floorplan {
    let place = |at| {
        let (kind, channel) = match spec.layout.kind(at) {
            Some(TileKind::Tensix(_)) => ("tensix", None),
            Some(TileKind::Dram(channel)) => ("dram", Some(channel)),
            Some(TileKind::Ethernet(_)) => ("ethernet", None),
            Some(TileKind::Pcie) => ("pcie", None),
            _ => ("other", None),
        };
        Place { kind, tile: spec.logical(at), channel }
    };
    let constants = spec.constants().into_iter();
    let changes = constants.map(|it| Change { key: it.parameter.name, value: it.value, real: it.evidence.value });
    Floorplan {
        name: spec.board.map_or(spec.name.into(), |board| format!("{} ({})", spec.name, board.name)),
        width: spec.layout.width,
        places: spec.layout.places().map(place).collect(),
        clock_mhz: spec.clock_mhz,
        dram_channels: spec.dram_channels(),
        dram_bytes_per_cycle: spec.dram_bytes_per_cycle(),
        changes: changes.filter(|change| change.value != change.real).collect(),
        jitter: None,
    }
}

fn facts(spec: &ChipSpec) -> ChipFacts {
    let has_all_dram = spec.dram_channels() == ChipSpec::of(spec.arch).dram_channels();
    let model = match spec.arch {
        Arch::Wormhole => ChipModel::N150,
        Arch::Blackhole if has_all_dram => ChipModel::P150,
        Arch::Blackhole => ChipModel::P100,
    };
    let (columns, rows) = spec.worker_grid();
    ChipFacts { model, clock_mhz: spec.clock_mhz, tiles: u32::from(columns) * u32::from(rows) }
}

pub(crate) struct Files {
    chip: ChipFacts,
    stats: Output<StatsFile>,
    csv: Output<CsvFile>,
    /// That of `--ops-csv`, and that of `--visualizer`.
    ops: [Output<OpsFile>; 2],
    device_log: Output<DeviceLog>,
    /// Whether the device log has each core's kernels.
    has_detail: bool,
    page: Output<Page>,
    /// The seed of `--jitter`, which the page names.
    pub(crate) jitter: Option<u64>,
    /// Where the `tracks` go.
    perfetto: Option<PathBuf>,
    pub(crate) tracks: Tracks,
    noc_trace: Output<PathBuf>,
    noc_traces: Vec<PathBuf>,
    top: Option<Top>,
    pub(crate) gaps: GapFinder,
    breakdown: Breakdown,
    /// The first launch whose NoC trace is not whole.
    cut: Option<u64>,
    /// Whether a launch was not timed.
    pub(crate) has_instant: bool,
    /// The first launch that was to be timed and was not, and the number of such launches.
    missed: Option<(u64, u64)>,
    pub(crate) numbering: Numbering,
}

impl Files {
    pub(crate) fn new(spec: &ChipSpec, outputs: &Outputs, numbering: Numbering) -> Self {
        let tracks = |path: &Path| Tracks::new(Spool::beside(path), spec.clock_mhz, spec.name, numbering.opening);
        let (chip, has_detail) = (facts(spec), outputs.stats_detail);
        let (visualized, device_log) = outputs.visualizer.as_deref().map(visualizer::files).map(<(_, _)>::from).unzip();
        Self {
            chip,
            stats: Output::new(outputs.stats.as_deref(), |path| StatsFile::new(path, spec.clock_mhz, has_detail)),
            ops: [&outputs.ops_csv, &visualized].map(|path| Output::new(path.as_deref(), |it| OpsFile::new(it, chip))),
            device_log: Output::new(device_log.as_deref(), |path| DeviceLog::new(path, chip)),
            has_detail,
            csv: Output::new(outputs.stats_csv.as_deref(), CsvFile::new),
            page: Output::new(outputs.profile.as_deref(), |_| Page::new(floor(spec))),
            jitter: None,
            perfetto: outputs.perfetto.clone(),
            tracks: outputs.perfetto.as_deref().map(tracks).unwrap_or_default(),
            noc_trace: Output::new(outputs.noc_trace.as_deref(), Path::to_owned),
            noc_traces: Vec::new(),
            top: outputs.top.map(|most| Top::new(most, spec.clock_mhz)),
            gaps: GapFinder::default(),
            breakdown: Breakdown::default(),
            cut: None,
            has_instant: false,
            missed: None,
            numbering,
        }
    }

    pub(crate) fn add(&mut self, spec: &ChipSpec, launch: &Launch, kernels: &mut Kernels) {
        let (mut stats, focus) = launch.stats(spec);
        stats.summary.opening = self.numbering.opening;
        stats.summary.gap = self.gaps.before(launch.origin, stats.summary.measured.as_ref());
        self.breakdown.add(&stats.summary);
        self.stats.add(|file| file.add(&stats));
        self.csv.add(|file| file.add(&stats.summary));
        self.page.add(|page| page.add(&stats, (&launch.timelines(), focus), || kernels.lines(&launch.spent)));
        self.tracks.launch(launch.lane, launch.origin, &stats.summary);
        self.top.iter_mut().for_each(|top| top.add(&stats.summary));
        self.ops.iter_mut().for_each(|ops| ops.add(|file| file.add(&stats)));
        if self.has_detail {
            self.device_log.add(|log| log.add(&stats));
        }
        if stats.summary.measured.is_none() {
            self.has_instant = true;
            if launch.is_wanted {
                self.missed.get_or_insert((launch.index, 0)).1 += 1;
            }
            return;
        }
        self.noc_trace.add(|folder| {
            let contents =
                |file: &mut dyn Write| npe::write(&stats, |place, core| launch.commands_of(place, core), file);
            let path = folder.join(npe::file_name(&stats));
            whole_file::write(&path, contents).map(|()| self.noc_traces.push(path))
        });
        self.cut = self.cut.or((launch.commands > MOST_COMMANDS).then_some(stats.summary.index));
    }

    fn warnings(&self) -> Vec<String> {
        let cut = |index| format!("the NoC trace of launch {index} ends after {} commands", grouped(MOST_COMMANDS));
        let missed = |(first, count)| {
            let more = if count > 1 { format!("; the same holds for {} more", grouped(count - 1)) } else { "".into() };
            format!(
                "launch {first} began before the speed could switch for --timed or --only, so it has no \
                 cycles{more}. Time the launch before it too, and run one process at a time"
            )
        };
        let has_no_trace = self.has_instant && self.noc_trace.0.is_some() && self.noc_traces.is_empty();
        let no_trace = has_no_trace.then(|| "only timed launches have a NoC trace, and none was timed".into());
        let ops = self.ops.iter().find_map(|ops| ops.0.as_ref()?.1.as_ref().ok());
        let has_no_ops = ops.is_some() && self.has_instant && self.breakdown.all.timed == 0;
        let no_ops = has_no_ops.then(|| "only timed launches have a row in the file of ops, and none was timed".into());
        let unmodelled = ops.and_then(OpsFile::unmodelled).map(|index| {
            format!(
                "the math fidelity of launch {index} is not known. The file of ops names such launches in lower case, \
                 so that tt-perf-report lists them without its model"
            )
        });
        [self.cut.map(cut), self.missed.map(missed), no_trace, no_ops, unmodelled].into_iter().flatten().collect()
    }

    /// Adds the topology to the NoC traces, if there are any. Returns a warning if that name is taken.
    fn write_topology(&mut self) -> Option<String> {
        let mut warning = None;
        self.noc_trace.add(|folder| {
            if !self.noc_traces.is_empty() && !npe::write_topology(folder, self.chip)? {
                let path = folder.join(npe::TOPOLOGY);
                warning = Some(format!("{} is not ours and was kept, so tt-npe may take another chip", path.display()));
            }
            Ok(())
        });
        warning
    }

    pub(crate) fn finish(&mut self, totals: Totals, regions: &[HostRegion]) -> Profile {
        regions.iter().for_each(|region| self.breakdown.add_region(self.numbering.opening, region));
        self.stats.add(|file| {
            file.set_regions(self.breakdown.regions());
            Ok(())
        });
        self.page.add(|page| {
            page.finish(self.numbering.opening, regions, self.jitter);
            Ok(())
        });
        let warnings = Vec::from_iter(self.write_topology().into_iter().chain(self.warnings()));
        self.top.iter_mut().for_each(|top| top.set_breakdown(self.breakdown.clone()));
        let mut perfetto = Output::new(self.perfetto.as_deref(), |_| std::mem::take(&mut self.tracks));
        let noc_failure = self.noc_trace.0.take().and_then(|(folder, state)| Some((folder, Err(state.err()?))));
        let reports = [self.stats.take(), self.csv.take(), self.page.take(), perfetto.take(), noc_failure];
        let for_other_tools = [self.ops[0].take(), self.ops[1].take(), self.device_log.take()];
        Profile {
            totals,
            reports: reports.into_iter().chain(for_other_tools).flatten().collect(),
            noc_traces: std::mem::take(&mut self.noc_traces),
            top: self.top.take(),
            warnings,
        }
    }
}
