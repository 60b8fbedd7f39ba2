//! The `TTSIM_*` variables.

use crate::descriptors;
use std::env;
use std::fmt::Display;
use std::path::PathBuf;
use std::time::Duration;
use ttsim_chip::{ChipSpec, Choice, Options};
use ttsim_debug::Suppression;
use ttsim_job::{Folder, Overrides, Recorder};
use ttsim_profile::Outputs;
use ttsim_traces::typed;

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
        let files = path(Folder::VARIABLE).as_deref().map(Folder::allow).transpose();
        let hang_grace = parsed("TTSIM_HANG_GRACE", typed::seconds)?.unwrap_or(HANG_GRACE);
        Ok(Self {
            spec: overridden(descriptors::choose_chip(Choice { arch, board, harvest })?)?,
            options: Options {
                plain: switch("TTSIM_PLAIN")?,
                instant: switch("TTSIM_INSTANT")?,
                threads: parsed("TTSIM_THREADS", typed::threads)?.unwrap_or(Options::default().threads),
                jitter: parsed("TTSIM_JITTER", typed::number)?,
                files: files.map_err(|error| error.to_string())?,
            },
            outputs: Outputs::from_variables(env::var_os).map_err(|error| error.to_string())?,
            record: path(Recorder::VARIABLE),
            check: switch("TTSIM_CHECK")?,
            suppress: parsed("TTSIM_SUPPRESS", |list| list.split(',').map(str::parse).collect())?.unwrap_or_default(),
            check_log: path("TTSIM_CHECK_LOG"),
            max_cycles: parsed("TTSIM_MAX_CYCLES", typed::number)?,
            hang_grace: Some(hang_grace).filter(|grace| !grace.is_zero()),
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

/// What `parse` makes of a variable, if that is set.
fn parsed<T, E: Display>(name: &str, parse: impl Fn(&str) -> Result<T, E>) -> Result<Option<T>, String> {
    variable(name).map(|value| parse(&value).map_err(|why| format!("{name} is {value:?}; {why}"))).transpose()
}

fn switch(name: &str) -> Result<bool, String> {
    Ok(parsed(name, typed::switch)?.unwrap_or(false))
}
