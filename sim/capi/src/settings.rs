//! The `TTSIM_*` variables.

use crate::descriptors;
use std::env;
use std::path::PathBuf;
use std::time::Duration;
use ttsim_chip::{ChipSpec, Choice, Options};
use ttsim_debug::Suppression;
use ttsim_job::{Overrides, Recorder};
use ttsim_profile::Outputs;

const HANG_GRACE: Duration = Duration::from_secs(2);

pub(crate) struct Settings {
    pub(crate) spec: ChipSpec,
    pub(crate) options: Options,
    pub(crate) outputs: Outputs,
    pub(crate) record: Option<PathBuf>,
    pub(crate) max_cycles: Option<u64>,
    pub(crate) check: bool,
    pub(crate) suppress: Vec<Suppression>,
    pub(crate) check_log: Option<PathBuf>,
    /// How long the host may wait on a launch in which nothing moves; `None` for ever.
    pub(crate) hang_grace: Option<Duration>,
}

impl Settings {
    pub(crate) fn from_environment() -> Result<Self, String> {
        let [arch, board, harvest] = ["TTSIM_ARCH", "TTSIM_BOARD", "TTSIM_HARVEST"].map(variable);
        let threads = number("TTSIM_THREADS")?.unwrap_or(0) as usize;
        Ok(Self {
            spec: overridden(descriptors::choose_chip(Choice { arch, board, harvest })?)?,
            options: Options {
                plain: switch("TTSIM_PLAIN")?,
                instant: switch("TTSIM_INSTANT")?,
                threads,
                jitter: number("TTSIM_JITTER")?,
            },
            outputs: Outputs::from_variables(env::var_os).map_err(|error| error.to_string())?,
            record: path(Recorder::VARIABLE),
            check: switch("TTSIM_CHECK")?,
            suppress: suppressions("TTSIM_SUPPRESS")?,
            check_log: path("TTSIM_CHECK_LOG"),
            max_cycles: number("TTSIM_MAX_CYCLES")?,
            hang_grace: Some(seconds("TTSIM_HANG_GRACE")?.unwrap_or(HANG_GRACE)).filter(|grace| !grace.is_zero()),
        })
    }
}

fn variable(name: &str) -> Option<String> {
    env::var_os(name).filter(|value| !value.is_empty()).map(|value| value.to_string_lossy().into_owned())
}

fn path(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from)
}

fn overridden(spec: ChipSpec) -> Result<ChipSpec, String> {
    let overrides = Overrides::of_environment(path(Overrides::SETTINGS).as_deref());
    overrides.and_then(|overrides| overrides.apply(spec)).map_err(|error| error.to_string())
}

fn suppressions(name: &str) -> Result<Vec<Suppression>, String> {
    let list = variable(name).map_or(Ok(Vec::new()), |list| list.split(',').map(str::parse).collect());
    list.map_err(|error| format!("{name}: {error}"))
}

fn switch(name: &str) -> Result<bool, String> {
    match variable(name).map(|value| value.to_lowercase()).as_deref() {
        None | Some("0" | "false" | "no" | "off") => Ok(false),
        Some("1" | "true" | "yes" | "on") => Ok(true),
        Some(value) => Err(format!("{name} is {value:?}; it must be 0 or 1")),
    }
}

fn number(name: &str) -> Result<Option<u64>, String> {
    let parse = |value: String| {
        value.replace('_', "").parse().map_err(|_| format!("{name} is {value:?}; it must be a whole number"))
    };
    variable(name).map(parse).transpose()
}

fn seconds(name: &str) -> Result<Option<Duration>, String> {
    let parse = |value: String| {
        let time = value.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        time.ok_or_else(|| format!("{name} is {value:?}; it must be a number of seconds"))
    };
    variable(name).map(parse).transpose()
}
