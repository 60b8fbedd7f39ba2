//! `ttsim new`.

use crate::terminal::{self, Status};
use std::path::{Path, PathBuf};
use std::{fs, io};
use ttsim_job::Error;

/// The starter, the runtime and the examples, by their paths in a project.
const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/project.rs"));

#[derive(clap::Args)]
pub struct Arguments {
    /// Directory for the project; it may already exist, but no file in it is overwritten
    #[arg(value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    folder: PathBuf,
}

pub fn main(Arguments { folder }: &Arguments) -> Result<Status, Error> {
    if let Some(taken) = FILES.iter().map(|(name, _)| folder.join(name)).find(|path| path.symlink_metadata().is_ok()) {
        return Err(Error::new(format_args!("{} already exists; nothing was written", taken.display())));
    }
    for (done, (name, contents)) in FILES.iter().enumerate() {
        let path = folder.join(name);
        if let Err(error) = write(&path, contents) {
            // Half a project would stand in the way of a second try.
            FILES[..=done].iter().for_each(|(name, _)| _ = fs::remove_file(folder.join(name)));
            return Err(Error::new(error).within(format_args!("cannot write {}", path.display())));
        }
    }
    terminal::say(format_args!(
        "wrote a project to {}; in that directory, run `make` and `ttsim run kernel.toml`",
        folder.display()
    ));
    Ok(Status::SUCCESS)
}

fn write(path: &Path, contents: &[u8]) -> io::Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    fs::write(path, contents)
}
