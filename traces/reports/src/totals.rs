//! The totals of a run, as `--stats` writes them.

use crate::mesh::MeshFacts;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use ttsim_traces::{Stats, Utilisation};

/// The totals of a run, as users get them: with no times if any of it ran in instant mode.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    counters: Stats,
    is_nominal: bool,
    /// With several chips, also the bytes that their links have carried.
    mesh: Option<(MeshFacts, u64)>,
}

/// [`Totals`] as files have them.
#[derive(Serialize)]
struct TotalsKeys<'a> {
    version: u32,
    arch: &'a str,
    overrides: &'a BTreeMap<String, u32>,
    #[serde(flatten)]
    mesh: Option<&'a MeshFacts>,
    cycles: Option<u64>,
    instructions: u64,
    tensix_instructions: u64,
    tiles: u32,
    l1_bank_conflicts: Option<u64>,
    l1_conflict_cycles: Option<u64>,
    noc_flit_hops: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ethernet_bytes: Option<u64>,
    utilisation: Option<Utilisation>,
}

impl Totals {
    /// The version of the statistics' format.
    pub const VERSION: u32 = 3;

    /// The totals of a machine whose clock is nominal, or is not.
    pub fn new(counters: Stats, is_nominal: bool) -> Self {
        Self { counters, is_nominal, mesh: None }
    }

    /// The same for a machine with several chips, whose links have carried this many bytes.
    #[must_use]
    pub fn on_mesh(self, mesh: MeshFacts, ethernet_bytes: u64) -> Self {
        Self { mesh: Some((mesh, ethernet_bytes)), ..self }
    }

    /// The totals of this run and a `later` one on the same chip.
    #[must_use]
    pub fn plus(&self, later: &Self) -> Self {
        let more = later.mesh.as_ref().map_or(0, |(_, bytes)| *bytes);
        let mesh = self.mesh.clone().map(|(facts, bytes)| (facts, bytes.saturating_add(more)));
        Self { counters: self.counters.plus(&later.counters), is_nominal: self.is_nominal || later.is_nominal, mesh }
    }

    /// What a file is to have.
    pub fn keys(&self) -> impl Serialize {
        let (all, timed) = (&self.counters, Some(&self.counters).filter(|_| !self.is_nominal));
        TotalsKeys {
            version: Self::VERSION,
            arch: &all.arch,
            overrides: &all.overrides,
            mesh: self.mesh.as_ref().map(|(facts, _)| facts),
            cycles: timed.map(|it| it.cycles),
            instructions: all.instructions,
            tensix_instructions: all.tensix_instructions,
            tiles: all.tiles,
            l1_bank_conflicts: timed.map(|it| it.l1_bank_conflicts),
            l1_conflict_cycles: timed.map(|it| it.l1_conflict_cycles),
            noc_flit_hops: timed.map(|it| it.noc_flit_hops),
            ethernet_bytes: self.mesh.as_ref().map(|(_, bytes)| *bytes),
            utilisation: timed.map(|it| it.utilisation),
        }
    }
}
