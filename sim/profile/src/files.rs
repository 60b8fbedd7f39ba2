//! The outputs as they grow. One that fails is dropped and reported at the end, and the others go on.

use crate::kernels::Kernels;
use crate::launch::{Launch, MOST_COMMANDS};
use crate::outputs::{Error, Outputs};
use crate::tracks::Tracks;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use ttsim_chip::{ChipSpec, TileKind};
use ttsim_reports::csv::CsvFile;
use ttsim_reports::json::StatsFile;
use ttsim_reports::page::{Floor, Page, Place};
use ttsim_reports::table::{Longest, grouped};
use ttsim_reports::{Spool, npe};
use ttsim_traces::{Stats, whole_file};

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

    fn finish(&mut self, finish: impl FnOnce(&Path, T) -> io::Result<()>) -> Result<(), Error> {
        let Some((path, state)) = self.0.take() else { return Ok(()) };
        state.and_then(|contents| finish(&path, contents)).map_err(|error| Error::writing(&path, &error))
    }

    fn write(&mut self, write: impl FnOnce(T, &mut dyn Write) -> io::Result<()>) -> Result<(), Error> {
        self.finish(|path, contents| whole_file::write(path, |file| write(contents, file)))
    }
}

fn floor(spec: &ChipSpec) -> Floor {
    let place = |at| {
        let (kind, channel) = match spec.layout.kind(at) {
            Some(TileKind::Tensix(_)) => ("tensix", None),
            Some(TileKind::Dram(channel)) => ("dram", Some(channel)),
            Some(TileKind::Ethernet(_)) => ("ethernet", None),
            Some(TileKind::Pcie) => ("pcie", None),
            _ => ("other", None),
        };
        Place { kind, tile: spec.logical(at).map(Into::into), channel }
    };
    Floor { width: spec.layout.width, places: spec.layout.places().map(place).collect(), clock_mhz: spec.clock_mhz }
}

pub(crate) struct Files {
    stats: Output<StatsFile>,
    csv: Output<CsvFile>,
    page: Output<Page>,
    /// Its contents are the `tracks`.
    perfetto: Output<()>,
    pub(crate) tracks: Tracks,
    noc_trace: Output<PathBuf>,
    longest: Option<Longest>,
    /// The first launch whose NoC trace is not whole.
    cut: Option<u64>,
}

impl Files {
    pub(crate) fn new(spec: &ChipSpec, outputs: &Outputs) -> Self {
        let tracks = |path: &Path| Tracks::new(Spool::beside(path), spec.clock_mhz, spec.name);
        Self {
            stats: Output::new(outputs.stats.as_deref(), StatsFile::new),
            csv: Output::new(outputs.stats_csv.as_deref(), CsvFile::new),
            page: Output::new(outputs.profile.as_deref(), |_| Page::new(floor(spec))),
            perfetto: Output::new(outputs.perfetto.as_deref(), |_| ()),
            tracks: outputs.perfetto.as_deref().map(tracks).unwrap_or_default(),
            noc_trace: Output::new(outputs.noc_trace.as_deref(), Path::to_owned),
            longest: outputs.top.map(Longest::new),
            cut: None,
        }
    }

    pub(crate) fn add(&mut self, spec: &ChipSpec, launch: &Launch, kernels: &mut Kernels) {
        let (stats, focus) = launch.stats(spec);
        self.stats.add(|file| file.add(&stats));
        self.csv.add(|file| file.add(&stats.summary));
        self.page.add(|page| page.add(&stats, (&launch.timelines(), focus), || kernels.lines(&launch.spent)));
        self.tracks.launch(launch.lane, &stats.summary);
        self.noc_trace.add(|folder| {
            let contents =
                |file: &mut dyn Write| npe::write(&stats, |place, core| launch.commands_of(place, core), file);
            whole_file::write(&folder.join(npe::file_name(&stats)), contents)
        });
        self.longest.iter_mut().for_each(|longest| longest.add(&stats.summary));
        self.cut = self.cut.or((launch.commands > MOST_COMMANDS).then_some(stats.summary.index));
    }

    /// Writes every file that can be written. Returns what there is to tell, or the first failure.
    pub(crate) fn finish(&mut self, totals: &Stats) -> Result<Vec<String>, Error> {
        let written = [
            self.stats.write(|stats, file| stats.write(totals, file)),
            self.csv.write(|csv, file| csv.write(file)),
            self.page.write(|page, file| page.write(totals, file)),
            self.perfetto.write(|(), file| self.tracks.copy_to(file)),
            self.noc_trace.finish(|_, _| Ok(())),
        ];
        written.into_iter().collect::<Result<(), _>>()?;
        let cut =
            |index| format!("warning: the NoC trace of launch {index} ends after {} commands", grouped(MOST_COMMANDS));
        Ok(self.cut.map(cut).into_iter().chain(self.longest.as_ref().and_then(Longest::table)).collect())
    }
}
