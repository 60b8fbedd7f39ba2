//! `ttsim diff`.

use crate::terminal::{self, Status};
use std::fs::File;
use std::path::{Path, PathBuf};
use ttsim_job::Error;
use ttsim_reports::{json::SavedRun, table};

#[derive(clap::Args)]
pub struct Arguments {
    /// A file that --stats has written
    a: PathBuf,
    /// The one to compare with it
    b: PathBuf,
}

fn read(path: &Path) -> Result<SavedRun, Error> {
    File::open(path).and_then(SavedRun::read).map_err(|error| Error::new(error).within(path.display()))
}

pub fn main(arguments: &Arguments) -> Result<Status, Error> {
    let table = table::diff(&read(&arguments.a)?, &read(&arguments.b)?);
    terminal::output(|stdout| stdout.write_all(table.as_bytes()))
}
