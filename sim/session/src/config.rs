//! Every option of a session, declared once: its flag, its variable, its parser and its help.

use std::ffi::OsStr;
use std::ops::{Range, RangeInclusive};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;
use ttsim_base::{ChipId, CoreKind};
use ttsim_chip::LinkChange;
use ttsim_debug::Suppression;
use ttsim_gdb::{CoreFilter, GdbSettings, TraceSettings};
use ttsim_job::{ChipSpec, Choice, Cluster, Descriptor, Error, Folder, Options, Overrides, TileRange};
use ttsim_profile::Outputs;
use ttsim_reports::visualizer;
use ttsim_traces::{Cycle, FileRoles, parse, whole_file};

/// The variables that other subcommands use too.
pub mod variables {
    /// That of `--arch`.
    pub const ARCH: &str = "TTSIM_ARCH";
    /// That of `--gdb`.
    pub const GDB: &str = "TTSIM_GDB";
    /// That of `--gdb-notices`.
    pub const GDB_NOTICES: &str = "TTSIM_GDB_NOTICES";
    /// That of `--max-cycles`.
    pub const MAX_CYCLES: &str = "TTSIM_MAX_CYCLES";
    /// That of `--quiet`.
    pub const QUIET: &str = "TTSIM_QUIET";
    /// That of `--threads`.
    pub const THREADS: &str = "TTSIM_THREADS";
}

/// What is wanted of a session.
#[derive(clap::Args)]
#[group(skip)]
pub struct Config {
    /// The chip.
    #[command(flatten)]
    pub chip: ChipChoice,
    /// Stop with exit status 124 after N cycles (in instant mode, nominal cycles, where an instruction takes one cycle)
    #[arg(long, env = variables::MAX_CYCLES, value_name = "N", value_parser = parse::number::<u64>)]
    pub max_cycles: Option<u64>,
    /// Number of host threads to simulate with; the results do not depend on it [default: one per CPU]
    #[arg(long, env = variables::THREADS, value_name = "N", value_parser = parse::threads)]
    pub threads: Option<usize>,
    /// Use reference mode: the slow cycle-by-cycle implementation, which gives the same results
    #[arg(long, env = "TTSIM_PLAIN", value_parser = parse::switch)]
    pub plain: bool,
    /// Use instant mode: compute the same values much faster, but count no cycles
    #[arg(long, env = "TTSIM_INSTANT", value_parser = parse::switch)]
    pub instant: bool,
    /// Time only these launches, such as 3,10-20 or 500-, and run the rest in instant mode
    #[arg(long, env = "TTSIM_TIMED", value_name = "LAUNCHES", value_delimiter = ',', value_parser = launches)]
    pub timed: Vec<RangeInclusive<u64>>,
    /// Time only the regions with a matching name, such as 'token 4*', and run the rest in instant mode; may be
    /// repeated
    #[arg(long, env = "TTSIM_ONLY", value_name = "PATTERN", value_delimiter = '\n', value_parser = pattern)]
    pub only: Vec<String>,
    /// Delay NoC and DRAM traffic and stores to L1 at random, as hardware may; the same seed gives the same run
    #[arg(long, env = "TTSIM_JITTER", value_name = "SEED", value_parser = parse::number::<u64>)]
    pub jitter: Option<u64>,
    /// Fill unwritten memory with random bytes instead of zeros; the same seed gives the same bytes
    #[arg(long, env = "TTSIM_POISON", value_name = "SEED", value_parser = parse::number::<u64>)]
    pub poison: Option<u64>,
    /// Let the simulated RISC-V code read and write files in this directory, through semihosting
    #[arg(long, env = "TTSIM_FILES", value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    pub files: Option<PathBuf>,
    /// The sanitizer and the notes.
    #[command(flatten)]
    pub checking: Checking,
    /// The profiler.
    #[command(flatten)]
    pub profiling: Profiling,
    /// Other constants.
    #[command(flatten)]
    pub what_if: WhatIf,
    /// GDB and the instruction trace.
    #[command(flatten)]
    pub debugging: Debugging,
}

/// What is wanted of a session under a host program.
#[derive(clap::Args)]
#[group(skip)]
pub struct HostConfig {
    /// Report a hang once the host program has waited this long with no progress on the chip; 0 disables the timeout
    /// [default: 2]
    #[arg(long, env = "TTSIM_HANG_GRACE", value_name = "SECONDS", value_parser = parse::seconds)]
    pub hang_grace: Option<Duration>,
    /// Record the host program's accesses to the device in this file, for `ttsim replay`
    #[arg(long, env = "TTSIM_RECORD", value_name = "FILE")]
    pub record: Option<PathBuf>,
    /// The options of any session.
    #[command(flatten)]
    pub session: Config,
}

/// The options that choose the chips.
#[derive(clap::Args)]
pub struct ChipChoice {
    /// Chip architecture: blackhole or wormhole [default: the board's, or blackhole]
    #[arg(long, env = variables::ARCH, value_name = "CHIP")]
    arch: Option<String>,
    /// Board: p100, p150, p300, quietbox, galaxy-blackhole, n150, n300, t3k or galaxy [default: one chip with all its
    /// Tensix tiles and DRAM]
    #[arg(long, env = "TTSIM_BOARD")]
    board: Option<String>,
    /// Parts of the chip that are fused off: a Tensix mask such as 0xc0, or lists such as columns=7,10,dram=3 or
    /// rows=3,11
    #[arg(long, env = "TTSIM_HARVEST", value_name = "TILES")]
    harvest: Option<String>,
    /// Read the chips and their links from a tt-umd cluster descriptor, instead of using --board
    #[arg(long, env = "TTSIM_CLUSTER", value_name = "FILE")]
    pub cluster: Option<PathBuf>,
    /// Slow down or disconnect Ethernet links: 0:8,gbit=10 sets channel 8 of chip 0 to 10 Gbit/s, and 0-1,down=50000
    /// cuts the links between chips 0 and 1 at cycle 50000; may be repeated
    #[arg(long, env = "TTSIM_LINK", value_name = "CHANGE", value_delimiter = ';')]
    pub link: Vec<LinkChange>,
    /// The file may be a pipe, so it is read once.
    #[arg(skip)]
    described: OnceLock<Result<Cluster, Error>>,
}

/// The options of the sanitizer and of the notes.
#[derive(clap::Args)]
#[command(next_help_heading = "Checking")]
pub struct Checking {
    /// Check for races, misused circular buffers and bad addresses; an error makes the exit status 125
    #[arg(long, env = "TTSIM_CHECK", value_parser = parse::switch)]
    pub check: bool,
    /// Like --check, but report errors as warnings, which do not change the exit status
    #[arg(long, env = "TTSIM_CHECK_WARN", value_parser = parse::switch)]
    pub check_warn: bool,
    /// Like --check, and also warn of the first NaN and the first infinity that a kernel computes
    #[arg(long, env = "TTSIM_CHECK_NAN", value_parser = parse::switch)]
    pub check_nan: bool,
    /// Hide these findings: a comma-separated list of KIND, PLACE or KIND@PLACE, where PLACE is FILE, FILE:LINE or
    /// FUNCTION()
    #[arg(long, env = "TTSIM_SUPPRESS", value_name = "LIST", value_delimiter = ',')]
    pub suppress: Vec<Suppression>,
    /// Also append errors, warnings, and reports of faults and hangs to this file
    #[arg(long, env = "TTSIM_CHECK_LOG", value_name = "FILE")]
    pub check_log: Option<PathBuf>,
    /// Print each note and known fault in TT-NN's own kernels, instead of only their count
    #[arg(long, env = "TTSIM_VENDOR_NOTES", value_parser = parse::switch)]
    pub vendor_notes: bool,
}

/// The options of the statistics, the profile and the traces.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Profiling")]
pub struct Profiling {
    /// Write the statistics of the run and of each launch to this file, as JSON
    #[arg(long, env = "TTSIM_STATS", value_name = "FILE")]
    stats: Option<PathBuf>,
    /// Add figures for each tile, core and link to the statistics (a large launch grows from under 5 KB to about 175
    /// KB)
    #[arg(long, env = "TTSIM_STATS_DETAIL", value_parser = parse::switch)]
    stats_detail: bool,
    /// Write one row per launch to this file, as CSV
    #[arg(long, env = "TTSIM_STATS_CSV", value_name = "FILE")]
    stats_csv: Option<PathBuf>,
    /// Write one row per timed launch to this file, as CSV for tt-perf-report
    #[arg(long, env = "TTSIM_OPS_CSV", value_name = "FILE")]
    ops_csv: Option<PathBuf>,
    /// Write a performance report for ttnn-visualizer to this directory
    #[arg(long, env = "TTSIM_VISUALIZER", value_name = "DIR")]
    visualizer: Option<PathBuf>,
    /// At the end, print each region's time and the N ops, Python lines and launches that took the most cycles
    #[arg(long, env = "TTSIM_TOP", value_name = "N", value_parser = parse::number::<usize>)]
    top: Option<usize>,
    /// Write a profile to this file, as one HTML page
    #[arg(long, env = "TTSIM_PROFILE", value_name = "FILE")]
    profile: Option<PathBuf>,
    /// Write a Perfetto trace to this file
    #[arg(long, env = "TTSIM_PERFETTO", value_name = "FILE")]
    perfetto: Option<PathBuf>,
    /// Write each launch's NoC commands to a file in this directory, in tt-npe's format
    #[arg(long, env = "TTSIM_NOC_TRACE", value_name = "DIR")]
    noc_trace: Option<PathBuf>,
}

/// The options that change a chip's constants.
#[derive(clap::Args)]
#[command(next_help_heading = "Changing the chip's constants")]
pub struct WhatIf {
    /// Override a constant that `ttsim timings` lists, such as noc.hop_cycles=5; may be repeated, and is applied after
    /// --settings and TTSIM_SET
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<Overrides>,
    /// Read overrides of constants from a TOML file
    #[arg(long, env = Overrides::SETTINGS, value_name = "FILE")]
    settings: Option<PathBuf>,
    /// The file may be a pipe, so it is read once.
    #[arg(skip)]
    overrides: OnceLock<Result<Overrides, Error>>,
}

/// The options of the GDB server and the instruction trace.
#[derive(clap::Args)]
#[command(next_help_heading = "Debuggers")]
pub struct Debugging {
    /// Wait for GDB on this port of 127.0.0.1 before the first instruction; 0 picks a free port
    #[arg(long, env = variables::GDB, value_name = "PORT", value_parser = port)]
    pub gdb: Option<u16>,
    /// Show GDB only the cores of these chips, such as 1 or 0,4-7 [default: all]
    #[arg(long, env = "TTSIM_GDB_CHIPS", value_name = "CHIPS", value_delimiter = ',', value_parser = chips)]
    gdb_chips: Option<Vec<RangeInclusive<u64>>>,
    /// Show GDB only the cores of these tiles, as COLUMNS,ROWS: 3,2 or 0-3,0-1 [default: all]
    #[arg(long, env = "TTSIM_GDB_TILES", value_name = "RANGE")]
    gdb_tiles: Option<TileRange>,
    /// The file through which `ttsim debug` learns the port
    #[arg(long, env = variables::GDB_NOTICES, value_name = "FILE", hide = true)]
    gdb_notices: Option<PathBuf>,
    /// Trace every executed instruction to stderr; each --trace-* option implies --trace
    #[arg(long, env = "TTSIM_TRACE", value_parser = parse::switch)]
    trace: bool,
    /// Write the instruction trace to this file instead of stderr
    #[arg(long, env = "TTSIM_TRACE_FILE", value_name = "FILE")]
    pub trace_file: Option<PathBuf>,
    /// Trace only these chips, such as 1 or 0,4-7
    #[arg(long, env = "TTSIM_TRACE_CHIPS", value_name = "CHIPS", value_delimiter = ',', value_parser = chips)]
    trace_chips: Option<Vec<RangeInclusive<u64>>>,
    /// Trace only these tiles, as COLUMNS,ROWS: 3,2 or 0-3,0-1
    #[arg(long, env = "TTSIM_TRACE_TILES", value_name = "RANGE")]
    trace_tiles: Option<TileRange>,
    /// Trace only these cores, such as brisc,trisc1
    #[arg(long, env = "TTSIM_TRACE_CORES", value_name = "CORES", value_delimiter = ',', value_parser = core)]
    trace_cores: Option<Vec<CoreKind>>,
    /// Trace only these cycles, such as 1000-2000 or 1000-
    #[arg(long, env = "TTSIM_TRACE_CYCLES", value_name = "RANGE", value_parser = cycles)]
    trace_cycles: Option<Range<Cycle>>,
}

impl Config {
    /// The chosen chips, with the overrides.
    pub fn cluster(&self) -> Result<Cluster, Error> {
        self.what_if.overrides()?.apply_to_all(self.chip.cluster()?)
    }

    /// How to simulate it.
    pub fn chip_options(&self) -> Result<Options, Error> {
        let threads = self.threads.unwrap_or(Options::default().threads);
        let files = self.files.as_deref().map(Folder::allow).transpose()?;
        // A plan chooses the speed before any time passes.
        let instant = self.instant && !self.plans_speed();
        Ok(Options { plain: self.plain, instant, jitter: self.jitter, poison: self.poison, threads, files })
    }

    /// Whether `--timed` or `--only` chooses the speed.
    pub fn plans_speed(&self) -> bool {
        !(self.timed.is_empty() && self.only.is_empty())
    }

    /// What is wanted of the profiler.
    pub(crate) fn outputs(&self) -> Outputs {
        let Profiling { stats, stats_detail, stats_csv, ops_csv, visualizer, top, profile, perfetto, noc_trace } =
            self.profiling.clone();
        Outputs {
            stats,
            stats_detail,
            stats_csv,
            ops_csv,
            visualizer,
            profile,
            perfetto,
            noc_trace,
            top,
            timed: self.timed.clone(),
            only: self.only.clone(),
        }
    }

    /// The files that the options name.
    pub fn file_roles(&self) -> FileRoles {
        let (outputs, mut files) = (&self.profiling, self.what_if.file_roles());
        files.input("the file of --cluster", &self.chip.cluster);
        files.output("--stats", &outputs.stats).output("--stats-csv", &outputs.stats_csv);
        files.output("--profile", &outputs.profile).output("--perfetto", &outputs.perfetto);
        files.output("--ops-csv", &outputs.ops_csv).output("--visualizer", self.visualizer_files());
        files.output_folder("--noc-trace", &outputs.noc_trace, ttsim_reports::npe::is_file_name);
        files.output("--trace-file", &self.debugging.trace_file).log("--check-log", &self.checking.check_log);
        files
    }

    fn visualizer_files(&self) -> impl Iterator<Item = PathBuf> {
        self.profiling.visualizer.as_deref().into_iter().flat_map(visualizer::files)
    }

    /// The files that a session replaces.
    fn output_files(&self) -> impl Iterator<Item = &Path> {
        let Profiling { stats, stats_csv, ops_csv, profile, perfetto, .. } = &self.profiling;
        [stats, stats_csv, ops_csv, profile, perfetto, &self.debugging.trace_file]
            .into_iter()
            .filter_map(Option::as_deref)
    }

    /// Makes the folders of outputs, and fails if a session on these chips could not start or write its outputs, so
    /// that a long run does not end in that discovery.
    pub fn check(&self, cluster: &Cluster) -> Result<(), Error> {
        self.debugging.settings(cluster)?;
        for folder in [&self.profiling.noc_trace, &self.profiling.visualizer].into_iter().flatten() {
            let made = std::fs::create_dir_all(folder).and_then(|()| whole_file::check(&folder.join("noc_trace.json")));
            made.map_err(|error| Error::new(error).within(format_args!("cannot write {}", folder.display())))?;
        }
        self.visualizer_files().try_for_each(|path| ttsim_job::check_writable(&path))?;
        if let Some(folder) = self.profiling.visualizer.as_deref().filter(|it| visualizer::has_another_report(it)) {
            return Err(Error::new(
                "this directory holds a report that ttsim did not write; give --visualizer another directory",
            )
            .within(folder.display()));
        }
        self.output_files().try_for_each(ttsim_job::check_writable)
    }
}

impl HostConfig {
    /// The files that the options name, and those that the words of the host's `command` do, as in `python model.py`
    /// or `--weights=w.npy`. Any of those that exists may be an input, and so may the file behind stdin.
    pub fn file_roles(&self, command: &[impl AsRef<OsStr>]) -> FileRoles {
        let words = command.iter().map(|word| word.as_ref().as_bytes());
        let paths = words.flat_map(|word| word.splitn(2, |&byte| byte == b'=').skip(1).chain([word]));
        let paths = paths.map(|path| Path::new(OsStr::from_bytes(path)));
        let inputs = paths.filter(|path| path.is_file() && !whole_file::is_descriptor(path));
        let mut files = self.session.file_roles();
        files.output("--record", &self.record).input("which the command names", inputs);
        files.input("which the command may read", Some(Path::new("/dev/stdin")).filter(|stdin| stdin.is_file()));
        files
    }

    /// Every file that a session replaces, and the folders that it fills.
    pub(crate) fn outputs(&self) -> Vec<&Path> {
        let Profiling { noc_trace, visualizer, .. } = &self.session.profiling;
        let others = [noc_trace, visualizer, &self.record].into_iter().filter_map(Option::as_deref);
        self.session.output_files().chain(others).collect()
    }

    /// [`Config::check`], for the recording too.
    pub fn check(&self, cluster: &Cluster) -> Result<(), Error> {
        self.session.check(cluster)?;
        self.record.as_deref().map_or(Ok(()), ttsim_job::check_writable)
    }
}

impl Checking {
    /// Whether the sanitizer is wanted.
    pub fn is_on(&self) -> bool {
        self.check || self.check_warn || self.check_nan
    }
}

impl ChipChoice {
    /// The options as they were given.
    pub fn choice(&self) -> Choice {
        Choice { arch: self.arch.clone(), board: self.board.clone(), harvest: self.harvest.clone() }
    }

    /// The chips that `--cluster` describes, if it is given.
    pub fn described(&self) -> Result<Option<Cluster>, Error> {
        let Some(path) = &self.cluster else { return Ok(None) };
        if self.board.is_some() || self.harvest.is_some() {
            return Err(Error::new(
                "--cluster (TTSIM_CLUSTER) already describes the chips, so it cannot be used with --board or --harvest",
            ));
        }
        let cluster = self.described.get_or_init(|| Descriptor::Cluster.read(path)).clone()?;
        match self.choice().named_arch().map_err(Error::new)?.filter(|&arch| arch != cluster.first().arch) {
            Some(arch) => {
                Err(Error::new(format_args!("the file describes {cluster}, not {}", arch.name()))
                    .within(path.display()))
            }
            None => Ok(Some(cluster)),
        }
    }

    /// The same chips with the links that `--link` has changed.
    pub fn change_links(&self, mut cluster: Cluster) -> Result<Cluster, Error> {
        self.link.iter().try_for_each(|change| cluster.change_links(change)).map_err(Error::new).map(|()| cluster)
    }

    /// The chips that the options name, with their links.
    pub fn cluster(&self) -> Result<Cluster, Error> {
        self.change_links(self.described()?.map_or_else(|| self.choice().cluster().map_err(Error::new), Ok)?)
    }

    /// The first of them.
    pub fn spec(&self) -> Result<ChipSpec, Error> {
        Ok(self.cluster()?.first().clone())
    }
}

impl WhatIf {
    /// The file that the options name.
    pub fn file_roles(&self) -> FileRoles {
        let mut files = FileRoles::default();
        files.input("the file of --settings", &self.settings);
        files
    }

    /// Those of the file, then of `TTSIM_SET`, then of each `--set`.
    pub fn overrides(&self) -> Result<Overrides, Error> {
        let read = || {
            let overrides = self.set.iter().fold(Overrides::of_environment(self.settings.as_deref())?, Overrides::then);
            overrides.retired().for_each(|key| crate::console::say(format_args!("warning: {key}")));
            Ok(overrides)
        };
        self.overrides.get_or_init(read).clone()
    }
}

impl Debugging {
    pub(crate) fn settings(&self, cluster: &Cluster) -> Result<ttsim_gdb::Settings, Error> {
        let debugged = core_filter(cluster, "--gdb", self.gdb_chips.as_deref(), self.gdb_tiles)?;
        let traced = core_filter(cluster, "--trace", self.trace_chips.as_deref(), self.trace_tiles)?;
        let cores = CoreFilter { kinds: self.trace_cores.clone(), ..traced };
        let is_narrowed =
            self.trace_cycles.is_some() || cores.chips.is_some() || cores.tiles.is_some() || cores.kinds.is_some();
        let cycles = self.trace_cycles.clone().unwrap_or(Cycle::ZERO..Cycle::NEVER);
        Ok(ttsim_gdb::Settings {
            gdb: self.gdb.map(|port| GdbSettings { port, cores: debugged, notices: self.gdb_notices.clone() }),
            trace: (self.trace || self.trace_file.is_some() || is_narrowed).then_some(TraceSettings { cores, cycles }),
        })
    }
}

/// The cores that a tool's options for chips and for tiles choose.
fn core_filter(
    cluster: &Cluster,
    tool: &str,
    chips: Option<&[RangeInclusive<u64>]>,
    tiles: Option<TileRange>,
) -> Result<CoreFilter, Error> {
    let last = cluster.chips().len() as u64 - 1;
    let mut named = chips.into_iter().flatten().flat_map(|range| [*range.start(), *range.end()]);
    if let Some(chip) = named.find(|&chip| chip > last && chip != u64::MAX) {
        return Err(Error::new(format_args!("{tool}-chips: there is no chip {chip}; the last is chip {last}")));
    }
    let is_chosen = |chip: &ChipId| chips.is_none_or(|chips| chips.iter().any(|range| range.contains(&chip.0.into())));
    let (chosen, mut places) = (Vec::from_iter((0..=last as u8).map(ChipId).filter(is_chosen)), Vec::new());
    for &chip in &chosen {
        let on_chip = tiles.map(|tiles| tiles.places(&cluster.chips()[chip.index()])).transpose();
        let on_chip = on_chip.map_err(|error| Error::new(error).within(format_args!("{tool}-tiles")))?;
        places.extend(on_chip.into_iter().flatten().map(|place| chip.tile(place)));
    }
    Ok(CoreFilter { chips: chips.map(|_| chosen), tiles: tiles.map(|_| places), kinds: None })
}

fn chips(text: &str) -> Result<RangeInclusive<u64>, &'static str> {
    span(text).filter(|span| *span.start() < u64::MAX).ok_or("expected chip numbers, such as 1 or 0,4-7")
}

fn port(text: &str) -> Result<u16, &'static str> {
    parse::number(text).map_err(|_| "a port must be a number from 0 to 65535")
}

fn core(name: &str) -> Result<CoreKind, String> {
    let all = || CoreKind::ALL.into_iter().chain(CoreKind::ETHERNET);
    let core = all().find(|core| core.name().eq_ignore_ascii_case(name.trim()));
    core.ok_or_else(|| format!("the cores are {}", Vec::from_iter(all().map(CoreKind::name)).join(", ")))
}

/// One number, or the first and the last. With no last, it goes on to the end.
fn span(text: &str) -> Option<RangeInclusive<u64>> {
    let (first, last) = text.trim().split_once('-').unwrap_or((text, text));
    let (first, last) =
        (parse::number(first).ok()?, if last.is_empty() { u64::MAX } else { parse::number(last).ok()? });
    (first <= last).then_some(first..=last)
}

fn cycles(text: &str) -> Result<Range<Cycle>, &'static str> {
    let span = span(text).ok_or("expected a range of cycles, such as 1000-2000, or 1000- for the rest of the run")?;
    let [first, last] = [span.start(), span.end()].map(|&cycle| Cycle(cycle).min(Cycle::NEVER));
    Ok(first..last + 1)
}

fn launches(text: &str) -> Result<RangeInclusive<u64>, &'static str> {
    span(text).ok_or("expected launch indices, such as 3,10-20, or 500- for the rest of the run")
}

fn pattern(text: &str) -> Result<String, &'static str> {
    (!text.is_empty()).then(|| text.into()).ok_or("expected a region name; * matches any text and ? any one character")
}
