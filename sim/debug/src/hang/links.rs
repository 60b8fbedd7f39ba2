//! Links that are down and have lost packets.

use crate::report::{count, cycle_name, tile_name};
use ttsim_chip::TileView;
use ttsim_machine::Machine;

fn lost_packets(tile: TileView) -> u64 {
    tile.link().map_or(0, |link| link.lost)
}

pub(super) fn has_lost_packets(machine: &Machine) -> bool {
    machine.tiles().any(|tile| lost_packets(tile) > 0)
}

/// A sentence on each such link.
pub(super) fn failed_links(machine: &Machine) -> Vec<String> {
    let cluster = machine.cluster();
    let failed = cluster.links().iter().filter_map(|link| {
        let ends = link.ends.map(|end| cluster.tile(end));
        let lost: u64 = ends.iter().filter_map(|&end| machine.tile(end)).map(lost_packets).sum();
        let ([a, b], since) = (ends.map(|end| tile_name(cluster, end)), link.down_at.filter(|_| lost > 0)?);
        let (since, lost) = (cycle_name(machine, since), count(lost, "packet"));
        Some(format!("the link between {a} and {b} has been down since {since}, and has lost {lost}"))
    });
    failed.collect()
}
