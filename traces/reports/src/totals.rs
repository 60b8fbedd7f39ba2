//! The totals of a run, as `--stats` writes them.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use ttsim_traces::{Stats, Utilisation};

/// The totals of a run, as users get them: with no times if any of it ran at the instant speed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    counters: Stats,
    is_nominal: bool,
}

/// [`Totals`] as files have them.
#[derive(Serialize)]
struct TotalsKeys<'a> {
    version: u32,
    arch: &'a str,
    overrides: &'a BTreeMap<String, u32>,
    cycles: Option<u64>,
    instructions: u64,
    tensix_instructions: u64,
    tiles: u32,
    l1_bank_conflicts: Option<u64>,
    l1_conflict_cycles: Option<u64>,
    noc_flit_hops: Option<u64>,
    utilisation: Option<Utilisation>,
}

impl Totals {
    /// The version of the statistics' format.
    pub const VERSION: u32 = 3;

    /// The totals of a machine whose clock is nominal, or is not.
    pub fn new(counters: Stats, is_nominal: bool) -> Self {
        Self { counters, is_nominal }
    }

    /// The totals of this run and a `later` one on the same chip.
    #[must_use]
    pub fn plus(&self, later: &Self) -> Self {
        Self::new(self.counters.plus(&later.counters), self.is_nominal || later.is_nominal)
    }

    /// What a file is to have.
    pub fn keys(&self) -> impl Serialize {
        let (all, timed) = (&self.counters, Some(&self.counters).filter(|_| !self.is_nominal));
        TotalsKeys {
            version: Self::VERSION,
            arch: &all.arch,
            overrides: &all.overrides,
            cycles: timed.map(|it| it.cycles),
            instructions: all.instructions,
            tensix_instructions: all.tensix_instructions,
            tiles: all.tiles,
            l1_bank_conflicts: timed.map(|it| it.l1_bank_conflicts),
            l1_conflict_cycles: timed.map(|it| it.l1_conflict_cycles),
            noc_flit_hops: timed.map(|it| it.noc_flit_hops),
            utilisation: timed.map(|it| it.utilisation),
        }
    }
}
