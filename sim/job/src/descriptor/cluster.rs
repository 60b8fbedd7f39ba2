//! From a cluster descriptor to chips and links. The keys are those that tt-umd's `cluster_descriptor.cpp` reads.
//!
//! Chips are numbered from 0 in the order of their IDs. Links to chips that the file does not have stay unplugged.

use super::read::named;
use crate::error::{Error, Result, bail, ensure};
use std::collections::BTreeMap;
use ttsim_base::ChipId;
use ttsim_chip::{Arch, ChipSpec, Cluster, Harvesting, Link, LinkEnd, Socket};
use yaml_rust2::Yaml;

/// A whole number. The parser takes one above `i64::MAX` for a float, and a PCI bus is written as text.
fn number<T: TryFrom<u64>>(value: &Yaml, what: &str) -> Result<T> {
    let whole = match value {
        Yaml::Integer(whole) => u64::try_from(*whole).ok(),
        Yaml::Real(text) | Yaml::String(text) => ttsim_traces::parse::number(text).ok(),
        _ => None,
    };
    let wrong = || Error::new(format_args!("{what} is missing, or is not a whole number in the allowed range"));
    whole.and_then(|whole| whole.try_into().ok()).ok_or_else(wrong)
}

struct Reader<'a> {
    document: &'a Yaml,
    /// The file's ID of each chip, in order.
    ids: Vec<u64>,
}

impl<'a> Reader<'a> {
    fn chip(&self, id: &Yaml, key: &str) -> Result<usize> {
        let id: u64 = number(id, &format!("a chip in `{key}`"))?;
        self.ids
            .binary_search(&id)
            .map_err(|_| Error::new(format_args!("`{key}` has chip {id}, which is not listed in `arch`")))
    }

    fn list(&self, key: &str) -> Result<&'a [Yaml]> {
        match &self.document[key] {
            Yaml::Array(items) => Ok(items),
            Yaml::BadValue | Yaml::Null => Ok(&[]),
            _ => bail!("`{key}` must be a list"),
        }
    }

    /// The entries of a map from chips, by the chips' numbers.
    fn by_chip(&self, key: &str) -> Result<BTreeMap<usize, &'a Yaml>> {
        match &self.document[key] {
            Yaml::Hash(entries) => entries.iter().map(|(id, value)| Ok((self.chip(id, key)?, value))).collect(),
            Yaml::BadValue | Yaml::Null => Ok(BTreeMap::new()),
            _ => bail!("`{key}` must be a map with chip IDs as keys"),
        }
    }

    /// For each chip that is on a card: the card's ID and type, and the chip's place in its list.
    fn cards(&self) -> Result<BTreeMap<usize, (u64, &'a str, u8)>> {
        let mut cards = BTreeMap::new();
        for card in self.list("boards")? {
            let field =
                |key: &str| card.as_vec().into_iter().flatten().map(|entry| &entry[key]).find(|it| !it.is_badvalue());
            let id = number(field("board_id").unwrap_or(&Yaml::BadValue), "a `board_id`")?;
            let kind = field("board_type").and_then(Yaml::as_str).unwrap_or("unknown");
            let is_word = kind.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
            ensure!(is_word && !kind.is_empty(), "{kind:?} is not a valid `board_type`");
            let chips = field("chips").and_then(Yaml::as_vec).into_iter().flatten();
            let mut chips = chips.map(|chip| self.chip(chip, "boards")).collect::<Result<Vec<_>>>()?;
            chips.sort_unstable();
            for (chip, place) in chips.into_iter().zip(0..=u8::MAX) {
                ensure!(cards.insert(chip, (id, kind, place)).is_none(), "`boards` has chip {} twice", self.ids[chip]);
            }
        }
        Ok(cards)
    }

    fn chips(&self) -> Result<Vec<(ChipSpec, Socket)>> {
        let (cards, harvesting, mut chips) = (self.cards()?, self.by_chip("harvesting")?, Vec::new());
        for (chip, arch) in self.by_chip("arch")? {
            let within = |error: Error| error.within(format_args!("chip {}", self.ids[chip]));
            let (die, card) = (named(arch, "name of a chip in `arch`").map_err(within)?, cards.get(&chip));
            let board = card.and_then(|(_, kind, _)| ChipSpec::on_board(kind).ok());
            if let Some(board) = board.as_ref().filter(|board| board.arch != die.arch) {
                bail!("chip {} is a {}, but its board has a {}", self.ids[chip], die.name, board.name);
            }
            // A board's name stands for all of its chips, so it fits only where there is one.
            let is_alone =
                |spec: &ChipSpec| self.ids.len() == 1 && spec.choice().cluster().is_ok_and(|it| it.chips().len() == 1);
            let mut spec = board.filter(is_alone).unwrap_or(die);
            let Some(masks) = harvesting.get(&chip) else {
                bail!("`harvesting` has no entry for chip {}", self.ids[chip])
            };
            harvest(&mut spec, masks).map_err(within)?;
            let mut socket = Socket::alone(&spec, chip as u8);
            if let Some(&(id, kind, place)) = card {
                (socket.card_id, socket.card, socket.location) = (id, kind.into(), place);
            }
            chips.push((spec, socket));
        }
        self.place(&mut chips).map(|()| chips)
    }

    /// Fills in the rest of how a host knows the chips.
    fn place(&self, chips: &mut [(ChipSpec, Socket)]) -> Result<()> {
        for (chip, value) in self.by_chip("chip_unique_ids")? {
            chips[chip].1.unique_id = number(value, "an ID in `chip_unique_ids`")?;
        }
        for (chip, value) in self.by_chip("chip_to_bus_id")? {
            chips[chip].1.bus = Some(number(value, "a bus in `chip_to_bus_id`")?);
        }
        // A Galaxy is one board, on which each tray has the same locations.
        for (chip, value) in self.by_chip("asic_locations")? {
            chips[chip].1.location = number(value, "a location in `asic_locations`")?;
        }
        for (chip, value) in self.by_chip("chips")? {
            let [x, y, rack, shelf] = [0, 1, 2, 3].map(|index| number(&value[index], "a coordinate in `chips`"));
            chips[chip].1.position = Some([x?, y?, rack?, shelf?]);
        }
        let mut on_pcie = Vec::new();
        for entry in self.list("chips_with_mmio")? {
            let id = entry.as_hash().and_then(|pair| pair.keys().next()).unwrap_or(entry);
            on_pcie.push(self.chip(id, "chips_with_mmio")?);
        }
        ensure!(
            !on_pcie.is_empty() || chips.len() == 1,
            "`chips_with_mmio` has no chip, so the host cannot reach any chip"
        );
        for (chip, (spec, socket)) in chips.iter_mut().enumerate() {
            // Only Wormhole's firmware serves remote chips.
            socket.is_on_pcie = on_pcie.contains(&chip) || on_pcie.is_empty() || spec.arch != Arch::Wormhole;
            let id = self.ids[chip];
            ensure!(
                socket.is_on_pcie || socket.position.is_some(),
                "chip {id} is not on PCIe, so it needs coordinates in `chips`"
            );
        }
        Ok(())
    }

    fn links(&self) -> Result<Vec<Link>> {
        let key = "ethernet_connections";
        let end = |end: &Yaml| -> Result<LinkEnd> {
            let channel = number(&end["chan"], &format!("a `chan` in `{key}`"))?;
            Ok(LinkEnd { chip: ChipId(self.chip(&end["chip"], key)? as u8), channel })
        };
        self.list(key)?.iter().map(|link| Ok(Link::new([end(&link[0])?, end(&link[1])?]))).collect()
    }
}

fn harvest(spec: &mut ChipSpec, masks: &Yaml) -> Result<()> {
    ensure!(masks["noc_translation"].as_bool() != Some(false), "a board without noc_translation is not modelled");
    let mask = |key: &str| match &masks[key] {
        Yaml::BadValue => Ok(0),
        mask => number(mask, key).map_err(|_| Error::new(format_args!("{key} is not a valid bit mask"))),
    };
    let harvesting = Harvesting {
        tensix: mask("harvest_mask")?,
        dram: mask("dram_harvesting_mask")?,
        ethernet: mask("eth_harvesting_mask")?,
        pcie: mask("pcie_harvesting_mask")?,
    };
    spec.set_harvesting(harvesting).map_err(Error::new)
}

pub(super) fn read(document: &Yaml) -> Result<Cluster> {
    let ids = document["arch"].as_hash().into_iter().flat_map(|chips| chips.keys());
    let mut ids = ids.map(|id| number(id, "a chip in `arch`")).collect::<Result<Vec<u64>>>()?;
    let (count, most) = (ids.len(), Cluster::MOST_CHIPS);
    ensure!((1..=most).contains(&count), "`arch` lists {count} chips; the number must be from 1 to {most}");
    ids.sort_unstable();
    ensure!(ids.windows(2).all(|pair| pair[0] != pair[1]), "`arch` lists a chip twice");
    let reader = Reader { document, ids };
    Cluster::new(reader.chips()?, reader.links()?).map_err(Error::new)
}
