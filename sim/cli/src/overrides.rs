//! The options that change a chip's constants.

use std::path::PathBuf;
use ttsim_job::{Error, Overrides};
use ttsim_traces::FileRoles;

#[derive(clap::Args)]
#[command(next_help_heading = "What if")]
pub struct WhatIf {
    /// Simulate another value of a constant that `ttsim timings` lists; adds to TTSIM_SET and to --settings
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<Overrides>,
    /// Take such values from a TOML file
    #[arg(long, env = Overrides::SETTINGS, value_name = "FILE")]
    settings: Option<PathBuf>,
    /// The file may be a pipe, so it is read once.
    #[arg(skip)]
    overrides: std::sync::OnceLock<Result<Overrides, Error>>,
}

impl WhatIf {
    pub fn file_roles(&self) -> FileRoles {
        let mut files = FileRoles::default();
        files.input("the file of --settings", &self.settings);
        files
    }

    pub fn overrides(&self) -> Result<Overrides, Error> {
        let read = || Ok(self.set.iter().fold(Overrides::of_environment(self.settings.as_deref())?, Overrides::then));
        self.overrides.get_or_init(read).clone()
    }
}
