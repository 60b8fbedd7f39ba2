//! The choice of chip, from the variables and from the descriptors that tell the host stack the same.

use crate::device::say;
use std::env;
use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use ttsim_chip::{ChipSpec, Choice, Harvesting};
use yaml_rust2::parser::Parser;
use yaml_rust2::{Event, Yaml, YamlLoader};

const SOC: &str = "soc_descriptor.yaml";
const CLUSTER: &str = "cluster_descriptor.yaml";
const LIMIT_BYTES: u64 = 1 << 20;
const DEEPEST: usize = 32;

/// The chip that `variables` and the descriptors beside the library agree on.
pub(crate) fn choose_chip(variables: Choice) -> Result<ChipSpec, String> {
    // tt-umd can load a copy of the library from memory; then only its own variable tells where the original is.
    let libraries = library_path().into_iter().chain(env::var_os("TT_METAL_SIMULATOR").map(PathBuf::from));
    let mut folders = libraries.map(|library| library.parent().unwrap_or(Path::new("")).to_owned());
    let folder = folders.find(|folder| [SOC, CLUSTER].iter().any(|name| folder.join(name).exists()));
    let [soc, cluster] = [SOC, CLUSTER].map(|name| Some(folder.as_ref()?.join(name)).filter(|path| path.exists()));
    let soc = soc.map(|path| describe(path, die)).transpose()?;
    let cluster = cluster.map(|path| describe(path, card)).transpose()?;

    let named = variables.named_arch().map_err(|error| format!("{}: {error}", spelled(&variables)))?;
    let described = soc.iter().chain(&cluster).map(|(path, spec)| (path.display().to_string(), spec.arch));
    let mut claims = named.map(|arch| (spelled(&variables), arch)).into_iter().chain(described);
    let (first, arch) = claims
        .next()
        .ok_or_else(|| format!("which chip? Set TTSIM_ARCH, or put a {SOC} beside the library, or use `ttsim exec`"))?;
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
                "warning: the chip is {chosen}, but no {CLUSTER} tells the host so; `ttsim exec` writes one"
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

/// The path by which the host loaded this library.
fn library_path() -> Option<PathBuf> {
    // SAFETY: all zeros is a valid `Dl_info`, and on success `dli_fname` is a C string that lives as long as the library.
    let name = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let found = libc::dladdr(library_path as *const libc::c_void, &raw mut info) != 0 && !info.dli_fname.is_null();
        found.then(|| CStr::from_ptr(info.dli_fname))?
    };
    Some(OsStr::from_bytes(name.to_bytes()).into())
}

fn describe(path: PathBuf, chip: fn(&Yaml) -> Result<ChipSpec, String>) -> Result<(PathBuf, ChipSpec), String> {
    let spec =
        read(&path).and_then(|document| chip(&document)).map_err(|error| format!("{}: {error}", path.display()))?;
    Ok((path, spec))
}

fn read(path: &Path) -> Result<Yaml, String> {
    if !path.metadata().is_ok_and(|file| file.is_file() && file.len() <= LIMIT_BYTES) {
        return Err("a descriptor must be a file of at most 1 MiB".into());
    }
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(LIMIT_BYTES).read_to_end(&mut bytes))
        .map_err(|error| error.to_string())?;
    let text = String::from_utf8_lossy(&bytes);
    let text = text.trim_start_matches('\u{feff}');
    // The loader copies what an alias names and recurses, so a small file could exhaust the memory or the stack.
    let (mut parser, mut depth) = (Parser::new_from_str(text), 0);
    loop {
        match parser.next_token().map_err(|error| error.to_string())?.0 {
            Event::StreamEnd => break,
            Event::Alias(_) => return Err("aliases are not supported in a descriptor".into()),
            Event::SequenceStart(..) | Event::MappingStart(..) if depth == DEEPEST => {
                return Err("it is nested too deeply".into());
            }
            Event::SequenceStart(..) | Event::MappingStart(..) => depth += 1,
            Event::SequenceEnd | Event::MappingEnd => depth -= 1,
            _ => {}
        }
    }
    let documents = YamlLoader::load_from_str(text).map_err(|error| error.to_string())?;
    Ok(documents.into_iter().next().unwrap_or(Yaml::Null))
}

fn named(arch: &Yaml, key: &str) -> Result<ChipSpec, String> {
    ChipSpec::named(arch.as_str().ok_or_else(|| format!("it has no {key}"))?).map_err(|error| error.to_string())
}

/// The chip of a SoC descriptor.
fn die(document: &Yaml) -> Result<ChipSpec, String> {
    named(&document["arch_name"], "arch_name")
}

/// The chip of a cluster descriptor, with its harvesting.
fn card(document: &Yaml) -> Result<ChipSpec, String> {
    let chips: Vec<_> = document["arch"].as_hash().into_iter().flatten().collect();
    let [(id, arch)] = chips[..] else {
        return Err(format!("`arch` lists {} chips, and ttsim simulates one", chips.len()));
    };
    let die = named(arch, "name of a chip in `arch`")?;
    let entries = document["boards"][0].as_vec().into_iter().flatten();
    let board = entries.filter_map(|entry| ChipSpec::on_board(entry["board_type"].as_str()?).ok()).next();
    let mut spec = board.filter(|board| board.arch == die.arch).unwrap_or(die);

    let Some(masks) = document["harvesting"].as_hash().and_then(|chips| chips.get(id)) else {
        return Err("it has no `harvesting` for its chip".into());
    };
    if masks["noc_translation"].as_bool() == Some(false) {
        return Err("a board without noc_translation is not modelled".into());
    }
    let mask = |key: &str| match &masks[key] {
        Yaml::BadValue => Ok(0),
        value => value.as_i64().and_then(|mask| mask.try_into().ok()).ok_or_else(|| format!("{key} is no mask")),
    };
    let harvesting = Harvesting {
        tensix: mask("harvest_mask")?,
        dram: mask("dram_harvesting_mask")?,
        ethernet: mask("eth_harvesting_mask")?,
        pcie: mask("pcie_harvesting_mask")?,
    };
    spec.set_harvesting(harvesting).map_err(|error| error.to_string())?;
    Ok(spec)
}
