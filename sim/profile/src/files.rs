//! The outputs as they grow. One that fails is dropped and reported at the end, and the others go on.

use crate::floorplan::{facts, floor, mesh_facts};
use crate::gaps::GapFinder;
use crate::kernels::Kernels;
use crate::launch::{Launch, MOST_COMMANDS};
use crate::outputs::{Numbering, Outputs, Profile};
use crate::tracks::Tracks;
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use ttsim_chip::Cluster;
use ttsim_reports::csv::CsvFile;
use ttsim_reports::json::StatsFile;
use ttsim_reports::ops_csv::OpsFile;
use ttsim_reports::page::{Page, Part};
use ttsim_reports::table::grouped;
use ttsim_reports::top::Top;
use ttsim_reports::visualizer::{self, DeviceLog};
use ttsim_reports::{Breakdown, ChipFacts, HostRegion, LaunchStats, Merger, Report, Spool, Totals, npe};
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

pub(crate) struct Files {
    cluster: Cluster,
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
    merger: Merger,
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
    pub(crate) fn new(cluster: &Cluster, outputs: &Outputs, numbering: Numbering) -> Self {
        let tracks = |path: &Path| Tracks::new(Spool::beside(path), cluster, numbering.opening);
        let (spec, chip, has_detail) = (cluster.first(), facts(cluster), outputs.stats_detail);
        let (visualized, device_log) = outputs.visualizer.as_deref().map(visualizer::files).map(<(_, _)>::from).unzip();
        Self {
            cluster: cluster.clone(),
            chip,
            stats: Output::new(outputs.stats.as_deref(), |path| StatsFile::new(path, spec.clock_mhz, has_detail)),
            ops: [&outputs.ops_csv, &visualized].map(|path| Output::new(path.as_deref(), |it| OpsFile::new(it, chip))),
            device_log: Output::new(device_log.as_deref(), |path| DeviceLog::new(path, chip)),
            has_detail,
            csv: Output::new(outputs.stats_csv.as_deref(), |path| CsvFile::new(path, chip.count > 1)),
            page: Output::new(outputs.profile.as_deref(), |_| Page::new(floor(cluster))),
            jitter: None,
            perfetto: outputs.perfetto.clone(),
            tracks: outputs.perfetto.as_deref().map(tracks).unwrap_or_default(),
            noc_trace: Output::new(outputs.noc_trace.as_deref(), Path::to_owned),
            noc_traces: Vec::new(),
            top: outputs.top.map(|most| Top::new(most, spec.clock_mhz, mesh_facts(cluster))),
            gaps: GapFinder::default(),
            merger: Merger::default(),
            breakdown: Breakdown::default(),
            cut: None,
            has_instant: false,
            missed: None,
            numbering,
        }
    }

    /// Adds a launch, given its part on each chip that it ran on.
    pub(crate) fn add(&mut self, parts: &[Launch], kernels: &mut Kernels) {
        let measure = |part: &Launch| {
            let (mut stats, focus) = part.stats(&self.cluster.chips()[part.chip.index()], self.chip.count > 1);
            stats.summary.opening = self.numbering.opening;
            stats.summary.gap = self.gaps.before(part.chip, part.origin, stats.summary.measured.as_ref());
            (stats, focus)
        };
        let (stats, focuses): (Vec<_>, Vec<_>) = parts.iter().map(measure).unzip();
        let whole = self.merger.merge(&Vec::from_iter(stats.iter().map(|stats| &stats.summary)));
        self.breakdown.add(&whole);
        self.top.iter_mut().for_each(|top| top.add(&whole));
        self.page.add(|page| {
            let shown = parts.iter().zip(&stats).zip(focuses);
            let shown = shown.map(|((part, stats), focus)| Part { stats, timelines: part.timelines(), focus });
            page.add(&whole, &Vec::from_iter(shown), |nth| kernels.lines(&parts[nth].spent))
        });
        let spans = stats.iter().filter_map(|it| it.summary.measured.as_ref()).map(|it| it.start..it.start + it.cycles);
        let span = spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
        for (part, stats) in parts.iter().zip(&stats) {
            self.breakdown.add_part(stats, &whole);
            self.add_part(part, stats, span.as_ref());
        }
        self.has_instant |= span.is_none();
        if span.is_none() && parts[0].is_wanted {
            self.missed.get_or_insert((whole.index, 0)).1 += 1;
        }
    }

    /// Adds to the outputs that tell chips apart. `span` has the cycles of all parts, if the launch was timed.
    fn add_part(&mut self, part: &Launch, stats: &LaunchStats, span: Option<&Range<u64>>) {
        self.stats.add(|file| file.add(stats));
        self.csv.add(|file| file.add(&stats.summary));
        self.tracks.launch(part.chip, part.lane, part.origin, &stats.summary);
        self.ops.iter_mut().for_each(|ops| ops.add(|file| file.add(stats)));
        if self.has_detail {
            self.device_log.add(|log| log.add(stats));
        }
        let Some(span) = span else { return };
        self.noc_trace.add(|folder| {
            let contents =
                |file: &mut dyn Write| npe::write(stats, span, |place, core| part.commands_of(place, core), file);
            let path = folder.join(npe::file_name(stats));
            whole_file::write(&path, contents).map(|()| self.noc_traces.push(path))
        });
        self.cut = self.cut.or((part.commands > MOST_COMMANDS).then_some(stats.summary.index));
    }

    fn warnings(&self) -> Vec<String> {
        let cut = |index| {
            format!("the NoC trace of launch {index} is truncated at the limit of {} commands", grouped(MOST_COMMANDS))
        };
        let missed = |(first, count)| {
            let more = if count > 1 { format!("; the same applies to {} more", grouped(count - 1)) } else { "".into() };
            format!(
                "launch {first} began before --timed or --only could switch to timed mode, so it has no cycle \
                 count{more}. Time the previous launch too, and run one process at a time"
            )
        };
        let has_no_trace = self.has_instant && self.noc_trace.0.is_some() && self.noc_traces.is_empty();
        let no_trace = has_no_trace
            .then(|| "no NoC trace was written: only timed launches have a NoC trace, and none was timed".into());
        let ops = self.ops.iter().find_map(|ops| ops.0.as_ref()?.1.as_ref().ok());
        let has_no_ops = ops.is_some() && self.has_instant && self.breakdown.all.timed == 0;
        let no_ops = has_no_ops
            .then(|| "the ops CSV file has no rows: only timed launches have a row, and none was timed".into());
        let unmodelled = ops.and_then(OpsFile::unmodelled).map(|index| {
            format!(
                "the math fidelity of launch {index} is not known. The ops CSV file names such launches in lower case, \
                 so that tt-perf-report lists them without applying its performance model"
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
                warning = Some(format!(
                    "{} was not written by ttsim and was left unchanged, so tt-npe may model a different chip",
                    path.display()
                ));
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
