//! Where `libttsim.so` is.

use std::path::{Path, PathBuf};
use std::{env, fs};
use ttsim_job::Error;

pub const LIBRARY: &str = "libttsim.so";

#[derive(clap::Args)]
pub struct Library {
    /// The simulator's library [default: libttsim.so beside this command, or in ../lib]
    #[arg(long, env = "TTSIM_LIBRARY", value_name = "FILE")]
    library: Option<PathBuf>,
}

impl Library {
    pub fn find(&self) -> Result<PathBuf, Error> {
        if let Some(path) = &self.library {
            return existing_file(path).ok_or_else(|| Error::new("no such library").within(path.display()));
        }
        let executable = env::current_exe().map_err(Error::new)?;
        let folder = executable.parent().unwrap_or(&executable);
        [".", "../lib"].into_iter().find_map(|place| existing_file(&folder.join(place).join(LIBRARY))).ok_or_else(
            || {
                Error::new(format_args!(
                    "{LIBRARY} is not in {} (`cargo install` installs no libraries); in a clone of ttsim, either run \
                 `pip install .`, which installs the command with the library, or run `cargo build --release` and \
                 copy target/release/{LIBRARY} to that folder or name it with --library or TTSIM_LIBRARY",
                    folder.display()
                ))
            },
        )
    }
}

fn existing_file(path: &Path) -> Option<PathBuf> {
    fs::canonicalize(path).ok().filter(|path| path.is_file())
}
