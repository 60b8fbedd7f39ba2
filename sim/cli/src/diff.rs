//! `ttsim diff`.

use crate::terminal::{self, Status};
use std::path::{Path, PathBuf};
use ttsim_job::{Error, open_regular};
use ttsim_reports::{json::SavedRun, table};

#[derive(clap::Args)]
pub struct Arguments {
    /// A file that --stats has written
    a: PathBuf,
    /// The one to compare with it
    b: PathBuf,
}

fn read(path: &Path) -> Result<SavedRun, Error> {
    let run = open_regular(path).and_then(|file| SavedRun::read(file).map_err(Error::new));
    run.map_err(|error| error.within(path.display()))
}

pub fn main(arguments: &Arguments) -> Result<Status, Error> {
    let table = table::diff(&read(&arguments.a)?, &read(&arguments.b)?);
    terminal::output(|stdout| stdout.write_all(table.as_bytes()))
}
