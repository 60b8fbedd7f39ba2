//! Finds the identity and the cycle in a checkpoint of version 1, which is not compressed.

use super::identity::{Identity, masks};
use crate::error::{Error, Result};
use borsh::BorshDeserialize;
use std::collections::BTreeMap;
use std::io::{self, Read};
use ttsim_chip::Choice;
use ttsim_traces::Cycle;

/// The timings, which come just before the cycle.
type Timings = [u32; 103];
/// A replay's counts, awaited read, ending, further counts and messages.
type Position = ([u8; 33], Option<[u8; 18]>, Option<[u8; 9]>, [u8; 16], Vec<String>);

/// Reads the header, which names the chip as in `blackhole with dram=3 fused off`, and the options as flags.
pub(super) fn identity(file: &mut impl Read) -> Result<Identity> {
    let (chip, flags, work) = <(String, String, u32)>::deserialize_reader(file).map_err(Error::damaged)?;
    let (chip, flags) = (Vec::from_iter(chip.split(' ')), Vec::from_iter(flags.split(' ')));
    let harvest = chip.get(2).filter(|&&lists| lists != "nothing").map(|&lists| lists.into());
    let spec = Choice { arch: Some(chip[0].into()), board: None, harvest }.spec().map_err(Error::new)?;
    let values = |flag| flags.windows(2).filter(move |pair| pair[0] == flag).map(|pair| pair[1]);
    let setting = |text: &str| text.split_once('=').and_then(|(key, value)| Some((key.into(), value.parse().ok()?)));
    Ok(Identity {
        arch: spec.name.into(),
        harvesting: masks(&spec),
        work,
        // With no flags, the text is "none of --plain, --instant, --jitter and --set".
        plain: flags.contains(&"--plain"),
        instant: flags.contains(&"--instant"),
        jitter: values("--jitter").find_map(|seed| seed.parse().ok()),
        overrides: values("--set").filter_map(setting).collect(),
        defaults: BTreeMap::new(),
        wiring: None,
        poison: None,
    })
}

/// Reads on from the header.
pub(super) fn cycle(file: &mut impl Read, is_replay: bool) -> io::Result<Cycle> {
    let output_bytes = u32::deserialize_reader(file)?;
    io::copy(&mut file.take(output_bytes.into()), &mut io::sink())?;
    if is_replay {
        Position::deserialize_reader(file)?;
    }
    <(Timings, u64)>::deserialize_reader(file).map(|(_, cycle)| Cycle(cycle))
}
