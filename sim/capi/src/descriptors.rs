//! The choice of chip, from the variables and from the descriptors that tell the host stack the same.

use crate::loader::library_name;
use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use ttsim_chip::{ChipSpec, Choice};
use ttsim_job::Descriptor;
use ttsim_session::console::say;

/// Where the library is. tt-umd can load a copy from memory; then only its own variable tells where the original is.
fn libraries() -> impl Iterator<Item = PathBuf> {
    let loaded = library_name().map(|name| OsStr::from_bytes(name.to_bytes()).to_owned());
    loaded.into_iter().chain(env::var_os("TT_METAL_SIMULATOR")).map(PathBuf::from)
}

/// The library and the descriptors beside it.
pub(crate) fn own_files() -> impl Iterator<Item = PathBuf> {
    let with_descriptors = |library: PathBuf| {
        Descriptor::ALL.map(|descriptor| library.with_file_name(descriptor.file_name())).into_iter().chain([library])
    };
    libraries().flat_map(with_descriptors)
}

/// The chip that `variables` and the descriptors beside the library agree on.
pub(crate) fn choose_chip(variables: Choice) -> Result<ChipSpec, String> {
    let mut folders = libraries().map(|library| library.parent().unwrap_or(Path::new("")).to_owned());
    let names @ [soc_name, cluster_name] = Descriptor::ALL.map(Descriptor::file_name);
    let folder = folders.find(|folder| names.iter().any(|name| folder.join(name).exists()));
    let read = |descriptor: Descriptor| {
        let path = folder.as_ref().map(|folder| folder.join(descriptor.file_name())).filter(|path| path.exists());
        path.map(|path| descriptor.read(&path).map(|spec| (path, spec))).transpose().map_err(|error| error.to_string())
    };
    let (soc, cluster) = (read(Descriptor::Soc)?, read(Descriptor::Cluster)?);

    let named = variables.named_arch().map_err(|error| format!("{}: {error}", spelled(&variables)))?;
    let described = soc.iter().chain(&cluster).map(|(path, spec)| (path.display().to_string(), spec.arch));
    let mut claims = named.map(|arch| (spelled(&variables), arch)).into_iter().chain(described);
    let (first, arch) = claims.next().ok_or_else(|| {
        format!("which chip? Set TTSIM_ARCH, or put a {soc_name} beside the library, or use `ttsim exec`")
    })?;
    if let Some((other, other_arch)) = claims.find(|claim| claim.1 != arch) {
        let (arch, other_arch, all) = (arch.name(), other_arch.name(), Choice::all());
        return Err(format!("{first} means {arch}, but {other} describes {other_arch}; {all}"));
    }

    let chosen = Choice { arch: Some(arch.name().into()), ..variables.clone() }.spec();
    let chosen = chosen.map_err(|error| format!("{}: {error}", spelled(&variables)))?;
    let alike = |other: &ChipSpec| chosen.to_string() == other.to_string();
    match cluster {
        Some((_, described)) if variables.board.is_none() && variables.harvest.is_none() => Ok(described),
        Some((path, described)) if !alike(&described) => Err(format!(
            "{} means {chosen}, but {} describes {described}; {}",
            spelled(&variables),
            path.display(),
            Choice::all()
        )),
        None if soc.is_some_and(|(_, assumed)| !alike(&assumed)) => {
            say(format_args!(
                "warning: the chip is {chosen}, but no {cluster_name} tells the host so; `ttsim exec` writes one"
            ));
            Ok(chosen)
        }
        _ => Ok(chosen),
    }
}

fn spelled(Choice { arch, board, harvest }: &Choice) -> String {
    let variables = [("ARCH", arch), ("BOARD", board), ("HARVEST", harvest)];
    let set = variables.iter().filter_map(|(name, value)| Some(format!("TTSIM_{name}={}", value.as_ref()?)));
    set.collect::<Vec<_>>().join(" ")
}
