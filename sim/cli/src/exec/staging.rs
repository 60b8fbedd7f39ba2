//! The folders in which a host program finds what it needs, such as the library and the chip's descriptors.

use crate::library::LIBRARY;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::{Path, PathBuf};
use std::{env, fs, io};
use ttsim_job::{Cluster, Descriptor, Error};

/// A link to the library, in a folder that also holds the chip's descriptors, which is where the host looks for them.
pub fn stage(library: &Path, cluster: &Cluster) -> Result<PathBuf, Error> {
    let descriptors = descriptors(cluster);
    Ok(cached(cluster.first().name, &(library, &descriptors), |folder| fill(folder, library, &descriptors))?
        .join(LIBRARY))
}

/// The same in a given folder.
pub fn stage_in(folder: &Path, library: &Path, cluster: &Cluster) -> Result<(), Error> {
    fill(folder, library, &descriptors(cluster))
}

fn descriptors(cluster: &Cluster) -> Vec<(&'static str, String)> {
    Descriptor::ALL.iter().filter_map(|it| Some((it.file_name(), it.text(cluster)?))).collect()
}

/// A folder that `fill` has filled. Several processes may fill one folder at once.
///
/// The folder outlives this process, so it is a cache entry named after its `contents`. Without a usable cache it is a
/// fresh temporary folder.
pub fn cached(name: &str, contents: &impl Hash, fill: impl Fn(&Path) -> Result<(), Error>) -> Result<PathBuf, Error> {
    let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(contents);
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = cache.or_else(|| Some(env::home_dir()?.join(".cache")));
    let entry = cache.map(|cache| cache.join(format!("ttsim/{name}-{hash:016x}")));
    entry.filter(|entry| fill(entry).is_ok()).map(Ok).unwrap_or_else(|| {
        let folder = tempfile::Builder::new().prefix("ttsim-").tempdir().map_err(Error::new)?.keep();
        fill(&folder).map(|()| folder)
    })
}

fn fill(folder: &Path, library: &Path, descriptors: &[(&str, String)]) -> Result<(), Error> {
    let in_folder = |error: io::Error| Error::new(error).within(folder.display());
    fs::create_dir_all(folder).map_err(in_folder)?;
    for (name, text) in descriptors {
        ttsim_job::write_atomically(&folder.join(name), |file| file.write_all(text.as_bytes()))?;
    }
    let link = folder.join(LIBRARY);
    match std::os::unix::fs::symlink(library, &link) {
        Err(error) if !fs::read_link(&link).is_ok_and(|target| target == library) => Err(in_folder(error)),
        _ => Ok(()),
    }
}
