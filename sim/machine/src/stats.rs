//! The statistics of a run.

use ttsim_chip::{Chip, TileView};
use ttsim_traces::{Cycle, Stats, Utilisation};

/// The totals of all chips, in a run that has come to cycle `end`.
pub(crate) fn totals(chips: &[Chip], end: Cycle) -> Stats {
    let (spec, tiles) = (chips[0].spec(), || chips.iter().flat_map(Chip::views));
    let share = |busy: u64, units: usize| busy as f64 / (end.0.max(1) as f64 * units.max(1) as f64);
    let used: Vec<_> = tiles().filter(|tile| tile.instructions(end) > 0).filter_map(TileView::coprocessor).collect();
    let used: Vec<_> = used.into_iter().map(|tensix| tensix.counters()).collect();
    let unit = |busy: &mut dyn Iterator<Item = u64>| share(busy.sum(), used.len());
    let hops = chips.iter().flat_map(Chip::link_loads).filter(|link| link.port.is_hop());
    let hops: Vec<_> = hops.map(|link| link.flits).collect();
    let dram: Vec<_> = chips.iter().flat_map(Chip::dram_loads).map(|load| load.busy_cycles).collect();
    Stats {
        arch: spec.name.into(),
        overrides: spec.overrides(),
        cycles: end.0,
        instructions: tiles().map(|tile| tile.instructions(end)).sum(),
        tensix_instructions: used.iter().map(|counters| counters.instructions).sum(),
        tiles: used.len() as u32,
        l1_bank_conflicts: tiles().map(|tile| tile.counters().bank_conflicts).sum(),
        l1_conflict_cycles: tiles().map(|tile| tile.counters().conflict_cycles).sum(),
        noc_flit_hops: hops.iter().sum(),
        utilisation: Utilisation {
            unpack: unit(&mut used.iter().map(|counters| counters.unpack_busy)),
            fpu: unit(&mut used.iter().map(|counters| counters.fpu_busy)),
            sfpu: unit(&mut used.iter().map(|counters| counters.sfpu_busy)),
            pack: unit(&mut used.iter().map(|counters| counters.pack_busy)),
            noc: share(hops.iter().sum(), hops.len()),
            dram: share(dram.iter().sum(), dram.len()),
        },
    }
}
