//! The chips, work and options that a checkpoint belongs to.
//!
//! Every later release reads this, so it has only plain numbers and the names that users give.

use crate::error::{Error, Result, bail, ensure};
use borsh::{BorshDeserialize, BorshSerialize};
use std::collections::BTreeMap;
use ttsim_chip::{ChipSpec, Cluster, Harvesting};
use ttsim_machine::Machine;

#[derive(BorshSerialize, BorshDeserialize)]
pub(super) struct Identity {
    pub arch: String,
    /// tt-umd's masks of what is fused off: Tensix, DRAM, Ethernet and PCIe.
    pub harvesting: [u32; 4],
    /// A checksum of the job or the recording.
    pub work: u32,
    pub plain: bool,
    pub instant: bool,
    pub jitter: Option<u64>,
    /// The constants that `--set` changed.
    pub overrides: BTreeMap<String, u32>,
    /// The other constants. With them, `--set` may name a value that was the default then and is no longer.
    pub defaults: BTreeMap<String, u32>,
    /// If there are several chips. The file's version tells whether this and the seed of `--poison` follow the rest.
    #[borsh(skip)]
    pub wiring: Option<Wiring>,
    #[borsh(skip)]
    pub poison: Option<u64>,
}

/// The chips of a machine that has several, and its links.
#[derive(BorshSerialize, BorshDeserialize)]
pub(super) struct Wiring {
    /// Each chip's masks, and whether it is on PCIe.
    chips: Vec<([u32; 4], bool)>,
    /// The chip and the channel at each end.
    links: Vec<[[u8; 2]; 2]>,
    /// As `--link` takes them.
    changes: Vec<String>,
}

impl Wiring {
    fn of(cluster: &Cluster) -> Option<Self> {
        (cluster.chips().len() > 1).then(|| Self {
            chips: cluster.chips().iter().zip(cluster.sockets()).map(|(it, at)| (masks(it), at.is_on_pcie)).collect(),
            links: cluster.links().iter().map(|link| link.ends.map(|end| [end.chip.0, end.channel])).collect(),
            changes: cluster.link_changes().iter().map(ToString::to_string).collect(),
        })
    }

    /// Refuses as many chips that are not the same.
    fn check(&self, own: &Self) -> Result<()> {
        if let Some(chip) = self.chips.iter().zip(&own.chips).position(|(saved, own)| saved != own) {
            bail!(
                "the checkpoint was saved on a different board: chip {chip} differs in its harvesting or \
                 its PCIe connection"
            );
        }
        ensure!(
            self.links == own.links,
            "the checkpoint was saved on a different board: the links between the chips differ"
        );
        ensure!(
            self.changes == own.changes,
            "the checkpoint was saved with {}, but this run has {}",
            self.flags(),
            own.flags()
        );
        Ok(())
    }

    fn flags(&self) -> String {
        if self.changes.is_empty() { "no --link".into() } else { format!("--link {}", self.changes.join(" --link ")) }
    }
}

/// The masks of a chip. The second PCIe tile is never in use, so its bit makes no difference.
pub(super) fn masks(spec: &ChipSpec) -> [u32; 4] {
    let Harvesting { tensix, dram, ethernet, pcie } = spec.layout.harvesting;
    [tensix, dram, ethernet, pcie & 1]
}

impl Identity {
    pub fn of(machine: &Machine, work: u32) -> Self {
        let (spec, options, overrides) = (machine.spec(), machine.options(), machine.spec().overrides());
        let constants = spec.constants().into_iter().map(|it| (it.parameter.name.to_owned(), it.value));
        Self {
            arch: spec.name.into(),
            harvesting: masks(spec),
            work,
            plain: options.plain,
            instant: options.instant,
            jitter: options.jitter,
            defaults: constants.filter(|(key, _)| !overrides.contains_key(key)).collect(),
            overrides,
            wiring: Wiring::of(machine.cluster()),
            poison: options.poison,
        }
    }

    pub fn is_on(&self, spec: &ChipSpec) -> bool {
        self.arch == spec.name && self.harvesting == masks(spec)
    }

    /// Refuses a run on other chips, of other work, or with other options.
    pub fn check(&self, machine: &Machine, work: u32) -> Result<()> {
        let own = Self::of(machine, work);
        match (&self.wiring, &own.wiring) {
            (None, None) if self.is_on(machine.spec()) => {}
            (Some(saved), Some(wiring)) if self.arch == own.arch && saved.chips.len() == wiring.chips.len() => {
                saved.check(wiring)?
            }
            _ => bail!("the checkpoint was saved on {}, but this run is on {}", self.chips()?, machine.cluster()),
        }
        // A key that has since been retired cannot be given any more.
        let saved_hold = self.overrides.iter().all(|(key, &value)| own.value(key).is_none_or(|own| own == value));
        let own_held = own.overrides.iter().all(|(key, &value)| self.value(key) == Some(value));
        let options = |it: &Self| (it.plain, it.instant, it.jitter, it.poison);
        ensure!(
            saved_hold && own_held && options(self) == options(&own),
            "the checkpoint was saved with {}, but this run has {}",
            self.flags(),
            own.flags()
        );
        // This comes last, since in version 1 the checksum changes with the clock too.
        ensure!(
            self.work == work,
            "the checkpoint was saved by another job: the programs, tiles, arguments or tensors differ"
        );
        Ok(())
    }

    fn value(&self, key: &str) -> Option<u32> {
        self.overrides.get(key).or_else(|| self.defaults.get(key)).copied()
    }

    /// Its chips, as a [`Cluster`] is shown.
    fn chips(&self) -> Result<String> {
        let ([tensix, dram, ethernet, pcie], mut spec) =
            (self.harvesting, ChipSpec::named(&self.arch).map_err(Error::new)?);
        spec.set_harvesting(Harvesting { tensix, dram, ethernet, pcie }).map_err(Error::new)?;
        let several = |it: &Wiring| format!("{} {} chips with {} links", it.chips.len(), spec.name, it.links.len());
        Ok(self.wiring.as_ref().map_or_else(|| spec.to_string(), several))
    }

    fn flags(&self) -> String {
        let flags = [
            self.plain.then(|| "--plain".to_owned()),
            self.instant.then(|| "--instant".to_owned()),
            self.jitter.map(|seed| format!("--jitter {seed}")),
            self.poison.map(|seed| format!("--poison {seed}")),
        ];
        let overrides = self.overrides.iter().map(|(key, value)| format!("--set {key}={value}"));
        let flags = flags.into_iter().flatten().chain(overrides).reduce(|earlier, flag| earlier + " " + &flag);
        flags.unwrap_or_else(|| "none of --plain, --instant, --jitter, --poison and --set".into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Overrides;

    fn chip(overrides: &str) -> Machine {
        let spec = overrides.parse::<Overrides>().unwrap().apply(ChipSpec::named("wormhole").unwrap()).unwrap();
        Machine::new(spec, Default::default()).unwrap()
    }

    #[test]
    fn the_same_flags_are_accepted_after_a_default_has_changed_or_a_key_is_retired() {
        let key = "dram.read_latency";
        let mut other_default = Identity::of(&chip(""), 0);
        let default = other_default.defaults.insert(key.into(), 777).unwrap();
        other_default.overrides.insert("dram.retired".into(), 1);
        for (overrides, accepted) in [("", true), ("dram.read_latency=777", true), ("dram.read_latency=778", false)] {
            assert_eq!(other_default.check(&chip(overrides), 0).is_ok(), accepted, "{overrides}");
        }

        other_default.overrides.insert(key.into(), default);
        assert!(other_default.check(&chip(&format!("{key}={default}")), 0).is_ok());
        other_default.overrides.insert(key.into(), default + 1);
        assert!(other_default.check(&chip(""), 0).is_err());
    }
}
