//! The statistics of a run, as `--stats` writes them.

use serde::{Deserialize, Serialize};

/// The totals of a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stats {
    /// The version of this format.
    pub version: u32,
    /// The chip.
    pub arch: String,
    /// The constants that differ from the real chip's, with the values that were simulated.
    #[serde(default)]
    pub overrides: std::collections::BTreeMap<String, u32>,
    /// Simulated cycles.
    pub cycles: u64,
    /// RISC-V instructions retired on all cores, those of polling loops included.
    pub instructions: u64,
    /// Tensix instructions that passed a wait gate.
    pub tensix_instructions: u64,
    /// Tensix tiles on which a core ran.
    pub tiles: u32,
    /// Accesses to L1 that found a bank taken.
    pub l1_bank_conflicts: u64,
    /// Cycles that they waited.
    pub l1_conflict_cycles: u64,
    /// Flits times the links that they crossed, on both NoCs.
    pub noc_flit_hops: u64,
    /// How busy the chip was.
    pub utilisation: Utilisation,
}

impl Stats {
    /// The version that this release writes.
    pub const VERSION: u32 = 1;
}

/// The share of the run's cycles, from 0 to 1, in which each kind of unit worked.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Utilisation {
    /// The unpackers, over the tiles on which a core ran.
    pub unpack: f64,
    /// The Matrix Unit, over the same tiles.
    pub fpu: f64,
    /// The Vector Unit, over the same tiles.
    pub sfpu: f64,
    /// The packers, over the same tiles.
    pub pack: f64,
    /// All links of both NoCs.
    pub noc: f64,
    /// All DRAM channels.
    pub dram: f64,
}
