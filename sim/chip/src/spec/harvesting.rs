//! Which tiles of a chip are fused off.

use super::floorplan::{Floorplan, Lines};

/// What is fused off, as the masks of tt-umd's cluster descriptors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Harvesting {
    /// A bit for each Tensix column of Blackhole or row of Wormhole, in the order of NoC 0.
    pub tensix: u32,
    /// A bit for each DRAM channel.
    pub dram: u32,
    /// A bit for each Ethernet channel.
    pub ethernet: u32,
    /// A bit for each PCIe tile.
    pub pcie: u32,
}

/// The items whose bit in `mask` is set, or is clear.
pub(super) fn select<T: Copy>(items: &[T], mask: u32, set: bool) -> impl Iterator<Item = T> {
    items.iter().enumerate().filter(move |(bit, _)| (mask >> bit & 1 != 0) == set).map(|(_, &item)| item)
}

/// One of the masks, as the text form has it.
struct Part {
    key: &'static str,
    /// What the text calls each bit.
    numbers: Vec<u32>,
}

fn parts(plan: &Floorplan) -> [Part; 4] {
    let counted = |key, count: usize| Part { key, numbers: (0..count as u32).collect() };
    let key = if plan.harvests == Lines::Columns { "columns" } else { "rows" };
    [
        Part { key, numbers: plan.lines().iter().map(|&line| line.into()).collect() },
        counted("dram", plan.dram.len()),
        counted("ethernet", plan.ethernet.len()),
        counted("pcie", plan.pcie.len()),
    ]
}

fn list(numbers: impl Iterator<Item = u32>, separator: &str) -> String {
    numbers.map(|number| number.to_string()).collect::<Vec<_>>().join(separator)
}

fn number(text: &str) -> Option<u32> {
    ttsim_traces::parse::number(text).ok()
}

impl Part {
    fn all(&self) -> u32 {
        (1 << self.numbers.len()) - 1
    }

    fn bits(&self, item: &str) -> Result<u32, String> {
        let bit = || self.numbers.iter().position(|&known| Some(known) == number(item)).map(|bit| 1 << bit);
        let choices = || list(self.numbers.iter().copied(), ", ");
        match item {
            "none" => Ok(0),
            "all" => Ok(self.all()),
            _ => {
                bit().ok_or_else(|| format!("{item:?} is not valid for `{}`; the choices are: {}", self.key, choices()))
            }
        }
    }
}

impl Harvesting {
    fn masks(self) -> [u32; 4] {
        [self.tensix, self.dram, self.ethernet, self.pcie]
    }

    /// With the masks replaced that `text` gives: a Tensix mask, or lists such as `columns=7,10,dram=3`.
    pub(super) fn changed(self, plan: &Floorplan, text: &str) -> Result<Self, String> {
        let (parts, text) = (parts(plan), text.trim().to_lowercase());
        let keys = || parts.each_ref().map(|part| format!("{}=", part.key)).join(", ");
        let (mut masks, mut given, mut current) = (self.masks(), [false; 4], None);
        for (position, mut item) in text.split(',').map(str::trim).enumerate() {
            if let Some((key, first)) = item.split_once('=') {
                let index = parts.iter().position(|part| part.key == key.trim());
                let index = index.ok_or_else(|| format!("unknown key `{key}=`; the choices are: {}", keys()))?;
                if !std::mem::replace(&mut given[index], true) {
                    masks[index] = 0;
                }
                (current, item) = (Some(index), first.trim());
            }
            match (current, if item == "none" { Some(0) } else { number(item) }) {
                (Some(index), _) => masks[index] |= parts[index].bits(item)?,
                (None, Some(mask)) if position == 0 => (masks[0], given[0]) = (mask, true),
                _ => {
                    return Err(format!(
                        "expected one bit mask of Tensix {}, or lists that start with one of {}",
                        parts[0].key,
                        keys()
                    ));
                }
            }
        }
        let [tensix, dram, ethernet, pcie] = masks;
        Ok(Self { tensix, dram, ethernet, pcie })
    }

    /// The masks that differ from `other`'s, as [`Self::changed`] reads them.
    pub(super) fn difference(self, plan: &Floorplan, other: Self) -> Option<String> {
        let differing = parts(plan).into_iter().zip(self.masks()).zip(other.masks()).filter(|((_, a), b)| a != b);
        let texts = differing.map(|((part, mask), _)| match mask {
            0 => format!("{}=none", part.key),
            _ if mask == part.all() => format!("{}=all", part.key),
            _ => format!("{}={}", part.key, list(select(&part.numbers, mask, true), ",")),
        });
        texts.reduce(|earlier, text| earlier + "," + &text)
    }

    /// Checks that firmware could number such a chip.
    pub(super) fn check(self, plan: &Floorplan) -> Result<(), String> {
        let parts = parts(plan);
        if let Some((part, mask)) = parts.iter().zip(self.masks()).find(|(part, mask)| *mask > part.all()) {
            return Err(format!("the mask {mask:#x} for `{}` is wider than {} bits", part.key, part.numbers.len()));
        }
        let [lines, _, _, pcie] = parts;
        if self.tensix == lines.all() || self.pcie == pcie.all() {
            Err("at least one Tensix tile and one PCIe tile must be left".into())
        } else if self.dram.count_ones() > plan.spare_dram {
            Err(format!("no more than {} of the chip's DRAM channels can be fused off", plan.spare_dram))
        } else if !plan.spare_ethernet.contains(&self.ethernet.count_ones()) {
            Err(format!(
                "{} of the chip's Ethernet tiles must be fused off",
                list(plan.spare_ethernet.iter().copied(), " or ")
            ))
        } else {
            Ok(())
        }
    }
}
