//! The Python package and its start-up hook, which travel with the command.

use super::staging;
use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;
use std::{env, fs};
use ttsim_job::Error;

/// The files of `python/`, by their paths in it.
const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/python.rs"));
/// The folder of the hook. The other files go to [`PACKAGES`], which the hook adds to the end of Python's path.
const STARTUP: &str = "startup";
const PACKAGES: &str = "packages";
const SEARCH_PATH: &str = "PYTHONPATH";

/// Has the command's Python processes run the hook when they start.
pub fn supply(command: &mut Command) -> Result<(), Error> {
    let folder = staging::cached("python", &FILES, |folder| {
        // PYTHONPATH has no way to quote its separator.
        env::join_paths([folder]).map_err(|error| Error::new(error).within(folder.display()))?;
        FILES.iter().try_for_each(|(name, contents)| write(folder, name, contents))
    })?;
    let mut paths = folder.join(STARTUP).into_os_string();
    // An empty entry would stand for the present directory.
    if let Some(earlier) = env::var_os(SEARCH_PATH).filter(|paths| !paths.is_empty()) {
        paths.extend([OsStr::new(":"), &earlier]);
    }
    command.env(SEARCH_PATH, paths);
    Ok(())
}

/// A file that is right is left alone, so that Python's compiled copy of it stays valid.
fn write(folder: &Path, name: &str, contents: &[u8]) -> Result<(), Error> {
    let path = if Path::new(name).starts_with(STARTUP) { folder.join(name) } else { folder.join(PACKAGES).join(name) };
    if fs::read(&path).is_ok_and(|found| found == contents) {
        return Ok(());
    }
    let parent = path.parent().unwrap_or(folder);
    fs::create_dir_all(parent).map_err(|error| Error::new(error).within(parent.display()))?;
    ttsim_job::write_atomically(&path, |file| file.write_all(contents))
}
