//! A descriptor's YAML, and the chip that it names.

use crate::error::{Error, Result, bail, ensure};
use ttsim_chip::ChipSpec;
use yaml_rust2::parser::Parser;
use yaml_rust2::{Event, Yaml, YamlLoader};

const MAX_DEPTH: usize = 32;

pub(super) fn document(text: &str) -> Result<Yaml> {
    // The loader copies what an alias names and recurses, so a small file could exhaust the memory or the stack.
    let (mut parser, mut depth) = (Parser::new_from_str(text), 0);
    loop {
        match parser.next_token().map_err(Error::new)?.0 {
            Event::StreamEnd => break,
            Event::Alias(_) => bail!("YAML aliases are not supported in a descriptor"),
            Event::SequenceStart(..) | Event::MappingStart(..) => depth += 1,
            Event::SequenceEnd | Event::MappingEnd => depth -= 1,
            _ => {}
        }
        ensure!(depth <= MAX_DEPTH, "the YAML is nested more deeply than the limit of {MAX_DEPTH} levels");
    }
    Ok(YamlLoader::load_from_str(text).map_err(Error::new)?.into_iter().next().unwrap_or(Yaml::Null))
}

pub(super) fn named(arch: &Yaml, key: &str) -> Result<ChipSpec> {
    let Some(name) = arch.as_str() else { bail!("the descriptor has no {key}") };
    ChipSpec::named(name).map_err(Error::new)
}

/// The chip of a SoC descriptor.
pub(super) fn die(document: &Yaml) -> Result<ChipSpec> {
    named(&document["arch_name"], "arch_name")
}
