//! The first block of a recording: the chips that it was made on, and how they were simulated.

use crate::error::{Error, Result, ensure};
use crate::{Descriptor, Overrides};
use borsh::{BorshDeserialize, BorshSerialize};
use std::io;
use ttsim_chip::{Choice, Cluster, LinkChange, Speed};
use ttsim_machine::Machine;

#[derive(BorshSerialize, BorshDeserialize)]
pub(super) struct Header {
    /// The first chip.
    chip: Choice,
    /// As `--set` takes them.
    pub overrides: String,
    pub jitter: Option<u64>,
    /// The speed at the start.
    pub instant: bool,
    /// If there are several chips. It follows the rest. For one chip it is left out, or empty if a seed follows.
    #[borsh(skip)]
    wiring: Option<Wiring>,
    /// The seed of `--poison`, which ends the block if there is one.
    #[borsh(skip)]
    pub poison: Option<u64>,
}

#[derive(Default, BorshSerialize, BorshDeserialize)]
struct Wiring {
    /// The text of a cluster descriptor.
    descriptor: String,
    /// As `--link` takes them.
    changes: Vec<String>,
}

/// What the user says of the chips for a replay. The default takes all from the recording.
#[derive(Default)]
pub struct ReplayChips {
    /// It has to agree with the recording.
    pub choice: Choice,
    /// The chips of a cluster descriptor, which have to agree too.
    pub described: Option<Cluster>,
    /// These add to the changes that the recording was made with.
    pub links: Vec<LinkChange>,
}

impl From<&Choice> for ReplayChips {
    fn from(choice: &Choice) -> Self {
        Self { choice: choice.clone(), ..Self::default() }
    }
}

impl Header {
    pub fn of(machine: &Machine) -> Self {
        let (spec, cluster) = (machine.spec(), machine.cluster());
        let overrides = Vec::from_iter(spec.overrides().iter().map(|(key, value)| format!("{key}={value}")));
        let changes = cluster.link_changes().iter().map(ToString::to_string).collect();
        let descriptor = Descriptor::Cluster.text(cluster).filter(|_| cluster.chips().len() > 1);
        Self {
            chip: spec.choice(),
            overrides: overrides.join(","),
            jitter: machine.options().jitter,
            instant: machine.speed() == Speed::Instant,
            wiring: descriptor.map(|descriptor| Wiring { descriptor, changes }),
            poison: machine.options().poison,
        }
    }

    pub fn to_block(&self) -> io::Result<Vec<u8>> {
        let mut block = borsh::to_vec(self)?;
        match (self.wiring.as_ref(), self.poison) {
            (wiring, Some(seed)) => (wiring.unwrap_or(&Wiring::default()), seed).serialize(&mut block)?,
            (Some(wiring), None) => wiring.serialize(&mut block)?,
            (None, None) => {}
        }
        Ok(block)
    }

    pub fn from_block(mut block: &[u8]) -> io::Result<Self> {
        let header = Self::deserialize(&mut block)?;
        let wiring = (!block.is_empty()).then(|| Wiring::deserialize(&mut block)).transpose()?;
        let poison = (!block.is_empty()).then(|| u64::try_from_slice(block)).transpose()?;
        Ok(Self { wiring: wiring.filter(|wiring| !wiring.descriptor.is_empty()), poison, ..header })
    }

    /// Whether its words meant another chip in a file of this version than they do now.
    pub fn is_migrated(&self, version: u32) -> bool {
        version == 1 && self.chip.in_version_1().is_some()
    }

    /// The chips as they were recorded, with their overrides and the changes to their links. Refuses a user's choice of
    /// others.
    pub fn cluster(&self, version: u32, wanted: &ReplayChips) -> Result<Cluster> {
        let of_its_day = |choice: &Choice| choice.in_version_1().filter(|_| version == 1).unwrap_or(choice.clone());
        let recorded = match &self.wiring {
            Some(wiring) => wiring.cluster(&self.chip).map_err(|error| error.within("the file is damaged"))?,
            None => of_its_day(&self.chip).spec().map_err(Error::new)?.into(),
        };
        let choice = of_its_day(&wanted.choice.or(&self.chip).map_err(Error::new)?);
        let is_same = |other: &Cluster| match &self.wiring {
            None if wanted.described.is_none() => {
                other.chips().len() == 1 && other.first().choice() == recorded.first().choice()
            }
            _ => other.wiring() == recorded.wiring(),
        };
        let chosen = match &wanted.described {
            Some(described) => described.clone(),
            // The first chip's name does not give the others if they came from a descriptor.
            None if choice == self.chip && wanted.choice.board.is_none() && wanted.choice.harvest.is_none() => {
                recorded.clone()
            }
            None => choice.cluster().map_err(Error::new)?,
        };
        let other = if chosen.to_string() == recorded.to_string() { "a different configuration of " } else { "" };
        ensure!(is_same(&chosen), "the recording was made on {recorded}, so it cannot run on {other}{chosen}");
        Overrides::from_stored(&self.overrides)?.apply_to_all(recorded)
    }
}

impl Wiring {
    fn cluster(&self, first: &Choice) -> Result<Cluster> {
        let described = Descriptor::Cluster.parse(&self.descriptor)?;
        // A descriptor has no name for the board.
        let named = first.cluster().ok().and_then(|mut named| named.adopt_sockets(&described).then_some(named));
        let mut cluster = named.unwrap_or(described);
        for change in &self.changes {
            change.parse().and_then(|change| cluster.change_links(&change)).map_err(Error::new)?;
        }
        Ok(cluster)
    }
}
