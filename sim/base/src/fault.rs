//! Guest mistakes, as values.

use crate::{ChipId, Site, TileId};
use borsh::{BorshDeserialize, BorshSerialize};
use std::fmt;
use ttsim_traces::Cycle;

/// Whose limit a [`Breach`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Blame {
    /// The program broke a rule of the hardware.
    Program,
    /// The program used hardware that the simulator does not model.
    NotModelled,
}

/// A reason to stop the run. It is one pointer wide, so that results on hot paths stay small.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, BorshSerialize, BorshDeserialize)]
#[error("{}{}", .0.what, if .0.blame == Blame::NotModelled { " is not modelled" } else { "" })]
pub struct Breach(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
struct Details {
    blame: Blame,
    what: String,
    site: Option<Site>,
    fix: Option<String>,
}

impl Breach {
    /// The program broke a rule. `what` says what it did and what the rule is.
    #[cold]
    pub fn rule(what: impl Into<String>) -> Self {
        Self(Box::new(Details { blame: Blame::Program, what: what.into(), site: None, fix: None }))
    }

    /// The program used `what`, a noun phrase, and the model lacks it.
    #[cold]
    pub fn not_modelled(what: impl Into<String>) -> Self {
        Self(Box::new(Details { blame: Blame::NotModelled, what: what.into(), site: None, fix: None }))
    }

    /// Names the instruction responsible, unless one is named already.
    #[cold]
    pub fn at(mut self, site: Site) -> Self {
        self.0.site.get_or_insert(site);
        self
    }

    /// Adds how such a fault is usually mended.
    #[cold]
    pub fn with_fix(mut self, fix: &str) -> Self {
        self.0.fix = Some(fix.into());
        self
    }

    /// How such a fault is usually mended, unless the rule says it all.
    pub fn fix(&self) -> Option<&str> {
        self.0.fix.as_deref()
    }

    /// The instruction responsible, if a core's was.
    pub fn site(&self) -> Option<Site> {
        self.0.site
    }

    /// Whose limit this is.
    pub fn blame(&self) -> Blame {
        self.0.blame
    }
}

/// Why a run cannot go on: enough to find the kernel's line without a second run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Fault {
    /// When.
    pub at: Cycle,
    /// The tile whose instruction is responsible.
    pub tile: TileId,
    /// What happened, with the core and PC.
    pub breach: Breach,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n  tile {}", self.breach, self.tile.place)?;
        if self.tile.chip != ChipId::FIRST {
            write!(f, " on chip {}", self.tile.chip.0)?;
        }
        if let Some(site) = self.breach.site() {
            write!(f, ", {}, pc {:#x}", site.core, site.pc)?;
        }
        write!(f, ", cycle {}", self.at)
    }
}
