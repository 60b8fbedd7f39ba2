//! From a descriptor to a chip.

use crate::error::{Error, Result, bail, ensure};
use ttsim_chip::{ChipSpec, Harvesting};
use yaml_rust2::parser::Parser;
use yaml_rust2::{Event, Yaml, YamlLoader};

const MAX_DEPTH: usize = 32;

pub(super) fn document(text: &str) -> Result<Yaml> {
    // The loader copies what an alias names and recurses, so a small file could exhaust the memory or the stack.
    let (mut parser, mut depth) = (Parser::new_from_str(text), 0);
    loop {
        match parser.next_token().map_err(Error::new)?.0 {
            Event::StreamEnd => break,
            Event::Alias(_) => bail!("aliases are not supported in a descriptor"),
            Event::SequenceStart(..) | Event::MappingStart(..) => depth += 1,
            Event::SequenceEnd | Event::MappingEnd => depth -= 1,
            _ => {}
        }
        ensure!(depth <= MAX_DEPTH, "it is nested more deeply than the limit of {MAX_DEPTH} levels");
    }
    Ok(YamlLoader::load_from_str(text).map_err(Error::new)?.into_iter().next().unwrap_or(Yaml::Null))
}

fn named(arch: &Yaml, key: &str) -> Result<ChipSpec> {
    let Some(name) = arch.as_str() else { bail!("it has no {key}") };
    ChipSpec::named(name).map_err(Error::new)
}

/// The chip of a SoC descriptor.
pub(super) fn die(document: &Yaml) -> Result<ChipSpec> {
    named(&document["arch_name"], "arch_name")
}

/// The chip of a cluster descriptor, with its harvesting.
pub(super) fn card(document: &Yaml) -> Result<ChipSpec> {
    let chips: Vec<_> = document["arch"].as_hash().into_iter().flatten().collect();
    let [(id, arch)] = chips[..] else { bail!("`arch` lists {} chips, and ttsim simulates one", chips.len()) };
    let die = named(arch, "name of a chip in `arch`")?;
    let mut entries = document["boards"][0].as_vec().into_iter().flatten();
    let board = entries.find_map(|entry| ChipSpec::on_board(entry["board_type"].as_str()?).ok());
    let mut spec = board.filter(|board| board.arch == die.arch).unwrap_or(die);

    let Some(masks) = document["harvesting"].as_hash().and_then(|chips| chips.get(id)) else {
        bail!("it has no `harvesting` for its chip")
    };
    ensure!(masks["noc_translation"].as_bool() != Some(false), "a board without noc_translation is not modelled");
    let mask = |key: &str| match (&masks[key], masks[key].as_i64().and_then(|mask| mask.try_into().ok())) {
        (Yaml::BadValue, _) => Ok(0),
        (_, mask) => mask.ok_or_else(|| Error::new(format_args!("{key} is no mask"))),
    };
    let harvesting = Harvesting {
        tensix: mask("harvest_mask")?,
        dram: mask("dram_harvesting_mask")?,
        ethernet: mask("eth_harvesting_mask")?,
        pcie: mask("pcie_harvesting_mask")?,
    };
    spec.set_harvesting(harvesting).map_err(Error::new)?;
    Ok(spec)
}
