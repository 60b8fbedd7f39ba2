//! Where `libttsim.so` is.

use std::path::{Path, PathBuf};
use std::{env, fs};
use ttsim_job::Error;

pub const LIBRARY: &str = "libttsim.so";

#[derive(clap::Args)]
pub struct Library {
    /// Path of the simulator's shared library [default: libttsim.so next to ttsim, or in ../lib]
    #[arg(long, env = "TTSIM_LIBRARY", value_name = "FILE")]
    library: Option<PathBuf>,
}

impl Library {
    /// The library's real path, or how to get it.
    pub fn find(&self) -> Result<PathBuf, Error> {
        if let Some(path) = &self.library {
            return existing_file(path).ok_or_else(|| Error::new("no such library").within(path.display()));
        }
        let executable = env::current_exe().map_err(Error::new)?;
        let folder = executable.parent().unwrap_or(&executable);
        let found = [".", "../lib"].into_iter().find_map(|place| existing_file(&folder.join(place).join(LIBRARY)));
        found.ok_or_else(|| missing(folder))
    }
}

fn missing(folder: &Path) -> Error {
    let (folder, version) = (folder.display(), env!("CARGO_PKG_VERSION"));
    Error::new(format_args!(
        "{LIBRARY} is not in {folder}, since `cargo install` installs no libraries. In a clone of ttsim {version}, run
    cargo build --release && cp target/release/{LIBRARY} '{folder}'
  or run `pip install .` there, which puts the command and the library in your Python environment.
  If the library is elsewhere, give its path with --library or TTSIM_LIBRARY"
    ))
}

fn existing_file(path: &Path) -> Option<PathBuf> {
    fs::canonicalize(path).ok().filter(|path| path.is_file())
}
