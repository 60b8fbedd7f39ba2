//! The statistics of a run.

use crate::chip::Chip;
use crate::tile::Tile;
use ttsim_tensix::TensixCounters;
use ttsim_traces::{Stats, Utilisation};

impl Chip {
    /// The statistics of the run so far.
    pub fn stats(&self) -> Stats {
        let end = self.now();
        let share = |busy: u64, units: usize| busy as f64 / (end.0.max(1) as f64 * units.max(1) as f64);
        let instructions = |tile: &Tile| tile.cores.iter().map(|core| core.instructions(end)).sum::<u64>();
        let used: Vec<_> = self
            .tiles
            .iter()
            .filter(|tile| instructions(tile) > 0)
            .filter_map(|tile| tile.tensix.as_ref())
            .map(|tensix| tensix.counters())
            .collect();
        let unit = |busy: fn(&TensixCounters) -> u64| share(used.iter().map(busy).sum(), used.len());
        let links: Vec<_> = self.link_loads().filter(|link| link.port.is_hop()).map(|link| link.flits).collect();
        let conflicts = self.tiles.iter().map(|tile| tile.io.l1.counters());
        Stats {
            version: Stats::VERSION,
            arch: self.setup.spec.name.into(),
            overrides: self.setup.spec.overrides(),
            cycles: end.0,
            instructions: self.tiles.iter().map(instructions).sum(),
            tensix_instructions: used.iter().map(|counters| counters.instructions).sum(),
            tiles: used.len() as u32,
            l1_bank_conflicts: conflicts.clone().map(|counters| counters.bank_conflicts).sum(),
            l1_conflict_cycles: conflicts.map(|counters| counters.conflict_cycles).sum(),
            noc_flit_hops: links.iter().sum(),
            utilisation: Utilisation {
                unpack: unit(|counters| counters.unpack_busy),
                fpu: unit(|counters| counters.fpu_busy),
                sfpu: unit(|counters| counters.sfpu_busy),
                pack: unit(|counters| counters.pack_busy),
                noc: share(links.iter().sum(), links.len()),
                dram: share(self.dram_loads().map(|load| load.busy_cycles).sum(), self.dram_loads().count()),
            },
        }
    }
}
