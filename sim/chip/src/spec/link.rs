//! The Ethernet links between chips, and the ways to make one worse than it is.

use super::ChoiceError;
use std::fmt;
use std::str::FromStr;
use ttsim_base::ChipId;
use ttsim_traces::{Cycle, parse};

/// The Ethernet tile at one end of a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LinkEnd {
    /// Its chip.
    pub chip: ChipId,
    /// Its number among that chip's working Ethernet tiles.
    pub channel: u8,
}

impl fmt::Display for LinkEnd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.chip.0, self.channel)
    }
}

/// A link, which carries data both ways.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Link {
    /// The lesser end first.
    pub ends: [LinkEnd; 2],
    /// Its rate in Gbit/s, if that is not the chips' own.
    pub gbit: Option<u32>,
    /// Cycles that it adds to the chips' own latency.
    pub delay: u32,
    /// The cycle from which it carries nothing.
    pub down_at: Option<Cycle>,
}

impl Link {
    /// A sound link.
    pub fn new([a, b]: [LinkEnd; 2]) -> Self {
        Self { ends: [a.min(b), a.max(b)], gbit: None, delay: 0, down_at: None }
    }

    /// What has been changed of it, if anything.
    pub fn change(&self) -> Option<LinkChange> {
        let Self { ends, gbit, delay, down_at } = *self;
        let change =
            LinkChange { links: Selection::At(ends[0]), gbit, delay: Some(delay).filter(|&it| it > 0), down_at };
        (*self != Self::new(ends)).then_some(change)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Selection {
    At(LinkEnd),
    Between([ChipId; 2]),
}

/// What `--link` says, as in `0:8,gbit=10` or `0-1,down=50000`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LinkChange {
    links: Selection,
    gbit: Option<u32>,
    delay: Option<u32>,
    down_at: Option<Cycle>,
}

impl LinkChange {
    const MOST_GBIT: u64 = 10_000;
    const MOST_DELAY: u64 = 1_000_000_000;

    /// Changes a link if it is one of those meant, and tells whether it is.
    pub(super) fn apply(&self, link: &mut Link) -> bool {
        let is_meant = match self.links {
            Selection::At(end) => link.ends.contains(&end),
            Selection::Between([a, b]) => link.ends.map(|end| end.chip) == [a.min(b), a.max(b)],
        };
        if is_meant {
            (link.gbit, link.down_at) = (self.gbit.or(link.gbit), self.down_at.or(link.down_at));
            link.delay = self.delay.unwrap_or(link.delay);
        }
        is_meant
    }
}

impl FromStr for LinkChange {
    type Err = ChoiceError;

    fn from_str(text: &str) -> Result<Self, ChoiceError> {
        let usage = || {
            ChoiceError::new(
                "write CHIP:CHANNEL for one link or CHIP-CHIP for all links between two chips, then any of gbit=RATE, \
                 delay=CYCLES and down=CYCLE, as in 0:8,gbit=10 or 0-1,down=50000",
            )
        };
        let (links, settings) = text.split_once(',').ok_or_else(usage)?;
        let pair = |separator: char| {
            let (a, b) = links.split_once(separator)?;
            Some((ChipId(parse::number(a).ok()?), parse::number(b).ok()?))
        };
        let at = pair(':').map(|(chip, channel)| Selection::At(LinkEnd { chip, channel }));
        let links = at.or_else(|| pair('-').map(|(a, b)| Selection::Between([a, ChipId(b)]))).ok_or_else(usage)?;
        let mut change = Self { links, gbit: None, delay: None, down_at: None };
        for setting in settings.split(',') {
            let (key, value) = setting.split_once('=').ok_or_else(usage)?;
            let (key, value) = (key.trim().to_lowercase(), value.trim());
            let number = |least: u64, most: u64| {
                let wrong = || format!("{key} cannot be {value:?}: it must be a whole number from {least} to {most}");
                parse::number(value)
                    .ok()
                    .filter(|it| (least..=most).contains(it))
                    .ok_or_else(|| ChoiceError::new(wrong()))
            };
            match key.as_str() {
                "gbit" => change.gbit = Some(number(1, Self::MOST_GBIT)? as u32),
                "delay" => change.delay = Some(number(0, Self::MOST_DELAY)? as u32),
                "down" => change.down_at = Some(Cycle(number(0, Cycle::NEVER.0)?)),
                _ => return Err(usage()),
            }
        }
        Ok(change)
    }
}

impl fmt::Display for LinkChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.links {
            Selection::At(end) => write!(f, "{end}")?,
            Selection::Between([a, b]) => write!(f, "{}-{}", a.0, b.0)?,
        }
        self.gbit.iter().try_for_each(|gbit| write!(f, ",gbit={gbit}"))?;
        self.delay.iter().try_for_each(|delay| write!(f, ",delay={delay}"))?;
        self.down_at.iter().try_for_each(|cycle| write!(f, ",down={}", cycle.0))
    }
}
