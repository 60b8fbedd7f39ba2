//! The choice of chips, from the variables and from the descriptors that tell the host stack the same.

use crate::loader::library_name;
use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use ttsim_chip::{Choice, Cluster};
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

/// The chips that `variables`, those of `TTSIM_CLUSTER` and the descriptors beside the library agree on.
pub(crate) fn choose_chips(variables: Choice, own: Option<Cluster>) -> Result<Cluster, String> {
    let mut folders = libraries().map(|library| library.parent().unwrap_or(Path::new("")).to_owned());
    let names @ [soc_name, cluster_name] = Descriptor::ALL.map(Descriptor::file_name);
    let folder = folders.find(|folder| names.iter().any(|name| folder.join(name).exists()));
    let read = |descriptor: Descriptor| {
        let path = folder.as_ref().map(|folder| folder.join(descriptor.file_name())).filter(|path| path.exists());
        path.map(|path| descriptor.read_beside_library(&path).map(|chips| (path, chips)))
            .transpose()
            .map_err(|error| error.to_string())
    };
    let (soc, cluster) = (read(Descriptor::Soc)?, read(Descriptor::Cluster)?);

    let given = if own.is_some() { "TTSIM_CLUSTER".into() } else { spelled(&variables) };
    let named = variables.named_arch().map_err(|error| format!("{given}: {error}"))?;
    let named = named.or(own.as_ref().map(|own| own.first().arch));
    let described = soc.iter().chain(&cluster).map(|(path, chips)| (path.display().to_string(), chips.first().arch));
    let mut claims = named.map(|arch| (given.clone(), arch)).into_iter().chain(described);
    let (first, arch) = claims.next().ok_or_else(|| {
        format!("no chip is selected; use `ttsim exec`, set TTSIM_ARCH, or put a {soc_name} beside the library")
    })?;
    if let Some((other, other_arch)) = claims.find(|claim| claim.1 != arch) {
        let (arch, other_arch, all) = (arch.name(), other_arch.name(), Choice::all());
        return Err(format!("{first} selects {arch}, but {other} describes {other_arch}; {all}"));
    }

    let is_open = own.is_none() && variables.board.is_none() && variables.harvest.is_none();
    let chosen = own.map_or_else(|| Choice { arch: Some(arch.name().into()), ..variables }.cluster(), Ok);
    let mut chosen = chosen.map_err(|error| format!("{given}: {error}"))?;
    match cluster {
        Some((_, described)) if is_open => Ok(described),
        Some((path, described)) if !chosen.adopt_sockets(&described) => {
            let others = if chosen.to_string() == described.to_string() { ", configured differently" } else { "" };
            Err(format!(
                "{given} selects {chosen}, but {} describes {described}{others}; {}",
                path.display(),
                Choice::all()
            ))
        }
        None if soc.is_some_and(|(_, assumed)| assumed.wiring() != chosen.wiring()) => {
            let what = if chosen.chips().len() == 1 { "chip is" } else { "machine has" };
            say(format_args!(
                "warning: the {what} {chosen}, but the host program has no {cluster_name} that describes it; \
                 `ttsim exec` writes one"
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
