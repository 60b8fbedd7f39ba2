//! The debuggers' options, by the names of their variables.

use std::ffi::OsString;
use std::fmt::Display;
use std::ops::Range;
use std::path::PathBuf;
use ttsim_base::CoreKind;
use ttsim_chip::{ChipSpec, Coord, CoreId};
use ttsim_job::{Error, TileRange};
use ttsim_traces::{Cycle, typed};

/// Which tools to use, and on what.
pub struct Settings {
    pub(crate) gdb: Option<GdbSettings>,
    pub(crate) trace: Option<TraceSettings>,
}

pub(crate) struct GdbSettings {
    pub(crate) port: u16,
    pub(crate) cores: CoreFilter,
}

pub(crate) struct TraceSettings {
    /// `None` for stderr.
    pub(crate) file: Option<PathBuf>,
    pub(crate) cores: CoreFilter,
    pub(crate) cycles: Range<Cycle>,
}

/// Where a part is `None`, any will do.
pub(crate) struct CoreFilter {
    tiles: Option<Vec<Coord>>,
    kinds: Option<Vec<CoreKind>>,
}

impl CoreFilter {
    pub(crate) fn has(&self, core: CoreId) -> bool {
        self.tiles.as_ref().is_none_or(|tiles| tiles.contains(&core.tile))
            && self.kinds.as_ref().is_none_or(|kinds| kinds.contains(&core.kind))
    }
}

impl Settings {
    /// The port on which to wait for GDB.
    pub const GDB: &str = "TTSIM_GDB";
    /// The tiles that GDB sees.
    pub const GDB_TILES: &str = "TTSIM_GDB_TILES";
    /// Whether to trace.
    pub const TRACE: &str = "TTSIM_TRACE";
    /// Where the trace goes.
    pub const TRACE_FILE: &str = "TTSIM_TRACE_FILE";
    /// The tiles to trace.
    pub const TRACE_TILES: &str = "TTSIM_TRACE_TILES";
    /// The cores to trace.
    pub const TRACE_CORES: &str = "TTSIM_TRACE_CORES";
    /// The cycles to trace.
    pub const TRACE_CYCLES: &str = "TTSIM_TRACE_CYCLES";

    /// Reads the settings through `variable`, which looks one up by name.
    pub fn parse(spec: &ChipSpec, variable: impl Fn(&'static str) -> Option<OsString>) -> Result<Self, Error> {
        let value = |name| (name, variable(name).filter(|value| !value.is_empty()));
        let tiles = |name| parsed(value(name), |text| text.parse::<TileRange>()?.places(spec));
        let port =
            parsed(value(Self::GDB), |text| typed::number(text).map_err(|_| "a port is a number from 0 to 65535"))?;
        let debugged = CoreFilter { tiles: tiles(Self::GDB_TILES)?, kinds: None };

        let cores = CoreFilter { tiles: tiles(Self::TRACE_TILES)?, kinds: parsed(value(Self::TRACE_CORES), kinds)? };
        let (file, cycles) = (value(Self::TRACE_FILE).1.map(PathBuf::from), parsed(value(Self::TRACE_CYCLES), cycles)?);
        let implied = file.is_some() || cycles.is_some() || cores.tiles.is_some() || cores.kinds.is_some();
        let traces = parsed(value(Self::TRACE), typed::switch)? == Some(true) || implied;
        Ok(Self {
            gdb: port.map(|port| GdbSettings { port, cores: debugged }),
            trace: traces.then(|| TraceSettings { file, cores, cycles: cycles.unwrap_or(Cycle::ZERO..Cycle::NEVER) }),
        })
    }
}

/// An error names both the flag and the variable.
fn parsed<T, E: Display>(
    (name, value): (&str, Option<OsString>),
    parse: impl Fn(&str) -> Result<T, E>,
) -> Result<Option<T>, Error> {
    let Some(text) = value.as_deref().map(|value| value.to_string_lossy()) else { return Ok(None) };
    let flag = name.trim_start_matches("TTSIM_").to_lowercase().replace('_', "-");
    parse(text.trim()).map(Some).map_err(|cause| Error::new(format_args!("--{flag} ({name}) is {text:?}: {cause}")))
}

fn kinds(text: &str) -> Result<Vec<CoreKind>, String> {
    let kind = |name: &str| CoreKind::ALL.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(name.trim()));
    let kinds: Option<_> = text.split(',').map(kind).collect();
    kinds.ok_or_else(|| format!("the cores are {}", CoreKind::ALL.map(CoreKind::name).join(", ")))
}

fn cycles(text: &str) -> Result<Range<Cycle>, &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let cycle = |text: &str| typed::number(text).ok().map(|cycle| Cycle(cycle).min(Cycle::NEVER));
    match (cycle(first), if last.is_empty() { Some(Cycle::NEVER) } else { cycle(last) }) {
        (Some(first), Some(last)) if first <= last => Ok(first..last + 1),
        _ => Err("write the first cycle and the last, as in 1000-2000, or 1000- to go on to the end"),
    }
}
