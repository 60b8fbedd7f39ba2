//! `ttsim exec`.

use crate::library::{LIBRARY, Library};
use crate::options::{Simulation, anchored};
use crate::terminal::{self, Status};
use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs, io};
use ttsim_job::{ChipSpec, Descriptor, Error, Recorder};
use ttsim_traces::typed;

const HANG_GRACE: &str = "TTSIM_HANG_GRACE";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    simulation: Simulation,
    #[command(flatten)]
    library: Library,
    /// Call a launch hung once the host has waited this long with nothing moving; 0 for never [default: 2]
    #[arg(long, env = HANG_GRACE, value_name = "SECONDS", value_parser = typed::seconds)]
    hang_grace: Option<Duration>,
    /// Save the host's side of a slow-dispatch run to this file, for `ttsim replay`
    #[arg(long, env = Recorder::VARIABLE, value_name = "FILE", help_heading = None)]
    record: Option<PathBuf>,
    /// The host program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

/// Becomes the host program, so that its exit status and signals are the command's own. Returns only on failure.
pub fn main(arguments: &Arguments) -> Result<Status, Error> {
    let (library, simulation) = (arguments.library.find()?, &arguments.simulation);
    // The library would find these mistakes too, but only after the host has started up.
    let spec = simulation.spec()?;
    simulation.chip_options()?;
    let mut files = simulation.file_roles();
    files.input("the simulator's library", [&library]).output("--record", &arguments.record);
    files.check().map_err(Error::new)?;
    simulation.profiling.outputs().check().map_err(Error::new)?;
    simulation.debugging.settings(&spec)?;
    arguments.record.as_deref().map(ttsim_job::check_writable).transpose()?;

    let mut command = Command::new(&arguments.command[0]);
    command.args(&arguments.command[1..]).env("TT_METAL_SIMULATOR", stage(&library, &spec)?);
    for (name, value) in simulation.variables()?.into_iter().chain([(Recorder::VARIABLE, anchored(&arguments.record)?)])
    {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command.envs(arguments.hang_grace.map(|grace| (HANG_GRACE, grace.as_secs_f64().to_string())));
    let failure = command.exec();
    terminal::error(format_args!("cannot run {}: {failure}", arguments.command[0].display()));
    Ok(if failure.kind() == io::ErrorKind::NotFound { Status::NOT_FOUND } else { Status::CANNOT_EXECUTE })
}

/// A link to the library, in a folder that also holds the chip's descriptors, which is where the host looks for them.
///
/// The folder outlives this process, so it is a cache entry named after its contents. Without a usable cache it is a
/// fresh temporary folder.
fn stage(library: &Path, spec: &ChipSpec) -> Result<PathBuf, Error> {
    let descriptors: Vec<_> = Descriptor::ALL.iter().filter_map(|it| Some((it.file_name(), it.text(spec)?))).collect();
    let mut contents = DefaultHasher::new();
    (library, &descriptors).hash(&mut contents);
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = cache.or_else(|| Some(env::home_dir()?.join(".cache")));
    let entry = cache.map(|cache| cache.join(format!("ttsim/{}-{:016x}", spec.name, contents.finish())));
    entry.and_then(|entry| fill(&entry, library, &descriptors).ok()).map(Ok).unwrap_or_else(|| {
        let folder = tempfile::Builder::new().prefix("ttsim-").tempdir().map_err(Error::new)?;
        fill(&folder.keep(), library, &descriptors)
    })
}

/// Several processes may fill one folder at once.
fn fill(folder: &Path, library: &Path, descriptors: &[(&str, String)]) -> Result<PathBuf, Error> {
    let in_folder = |error: io::Error| Error::new(error).within(folder.display());
    fs::create_dir_all(folder).map_err(in_folder)?;
    for (name, text) in descriptors {
        ttsim_job::write_atomically(&folder.join(name), |file| file.write_all(text.as_bytes()))?;
    }
    let link = folder.join(LIBRARY);
    match std::os::unix::fs::symlink(library, &link) {
        Err(error) if !fs::read_link(&link).is_ok_and(|target| target == library) => Err(in_folder(error)),
        _ => Ok(link),
    }
}
