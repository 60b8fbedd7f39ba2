//! The counters of a machine.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A machine's counters. Those of time mean nothing once it has used instant mode.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stats {
    /// The chip.
    pub arch: String,
    /// The constants that differ from the real chip's, with the values that were simulated.
    #[serde(default)]
    pub overrides: BTreeMap<String, u32>,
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
    /// The totals of this run and a `later` one on the same chip.
    #[must_use]
    pub fn plus(&self, later: &Self) -> Self {
        self.combined(later, u64::saturating_add, 1.0)
    }

    /// The totals since an `earlier` moment of the same run.
    #[must_use]
    pub fn since(&self, earlier: &Self) -> Self {
        self.combined(earlier, u64::saturating_sub, -1.0)
    }

    fn combined(&self, other: &Self, count: fn(u64, u64) -> u64, sign: f64) -> Self {
        let (cycles, tiles) = (count(self.cycles, other.cycles), self.tiles.max(other.tiles));
        let share = |mine: f64, others: f64| {
            ((mine * self.cycles as f64 + sign * others * other.cycles as f64) / cycles.max(1) as f64).max(0.0)
        };
        let [my_tiles, other_tiles] = [self, other].map(|run| f64::from(run.tiles) / f64::from(tiles.max(1)));
        let unit = |mine: f64, others: f64| share(mine * my_tiles, others * other_tiles);
        let (a, b) = (self.utilisation, other.utilisation);
        Self {
            cycles,
            instructions: count(self.instructions, other.instructions),
            tensix_instructions: count(self.tensix_instructions, other.tensix_instructions),
            tiles,
            l1_bank_conflicts: count(self.l1_bank_conflicts, other.l1_bank_conflicts),
            l1_conflict_cycles: count(self.l1_conflict_cycles, other.l1_conflict_cycles),
            noc_flit_hops: count(self.noc_flit_hops, other.noc_flit_hops),
            utilisation: Utilisation {
                unpack: unit(a.unpack, b.unpack),
                fpu: unit(a.fpu, b.fpu),
                sfpu: unit(a.sfpu, b.sfpu),
                pack: unit(a.pack, b.pack),
                noc: share(a.noc, b.noc),
                dram: share(a.dram, b.dram),
            },
            ..self.clone()
        }
    }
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
