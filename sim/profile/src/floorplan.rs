//! The machine, as the outputs describe it.

use ttsim_chip::{Arch, ChipSpec, Cluster, Link, LinkEnd, TileKind};
use ttsim_reports::page::{Change, Floorplan, Mesh, MeshChip, MeshEnd, MeshLink, Place};
use ttsim_reports::{ChipFacts, ChipModel, MeshFacts};

fn places(spec: &ChipSpec) -> Vec<Place> {
    let place = |at| {
        let (kind, channel) = match spec.layout.kind(at) {
            Some(TileKind::Tensix(_)) => ("tensix", None),
            Some(TileKind::Dram(channel)) => ("dram", Some(channel)),
            Some(TileKind::Ethernet(_)) => ("ethernet", None),
            Some(TileKind::Pcie) => ("pcie", None),
            _ => ("other", None),
        };
        Place { kind, tile: spec.logical(at), channel }
    };
    spec.layout.places().map(place).collect()
}

fn mesh(cluster: &Cluster) -> Mesh {
    let chip = |spec: &ChipSpec| MeshChip {
        places: places(spec),
        dram_channels: spec.dram_channels(),
        dram_bytes_per_cycle: spec.dram_bytes_per_cycle(),
    };
    let end = |end: LinkEnd| MeshEnd { chip: end.chip.0, channel: end.channel, place: cluster.tile(end).place };
    let link = |&Link { ends, gbit, delay, down_at }: &Link| MeshLink {
        ends: ends.map(end),
        gbit,
        delay,
        down_at: down_at.map(|cycle| cycle.0),
    };
    Mesh::new(cluster.chips().iter().map(chip).collect(), cluster.links().iter().map(link).collect())
}

pub(crate) fn floor(cluster: &Cluster) -> Floorplan {
    let (spec, count) = (cluster.first(), cluster.chips().len());
    let constants = spec.constants().into_iter();
    let changes = constants.map(|it| Change { key: it.parameter.name, value: it.value, real: it.evidence.value });
    let name = if count == 1 { spec.name.into() } else { format!("{count} {} chips", spec.name) };
    Floorplan {
        name: spec.board.map_or(name.clone(), |board| format!("{name} ({})", board.name)),
        width: spec.layout.width,
        places: places(spec),
        clock_mhz: spec.clock_mhz,
        dram_channels: spec.dram_channels(),
        dram_bytes_per_cycle: spec.dram_bytes_per_cycle(),
        changes: changes.filter(|change| change.value != change.real).collect(),
        jitter: None,
        mesh: (count > 1).then(|| mesh(cluster)),
    }
}

pub(crate) fn facts(cluster: &Cluster) -> ChipFacts {
    let spec = cluster.first();
    let has_all_dram = spec.dram_channels() == ChipSpec::of(spec.arch).dram_channels();
    let model = match spec.arch {
        Arch::Wormhole => ChipModel::N150,
        Arch::Blackhole if has_all_dram => ChipModel::P150,
        Arch::Blackhole => ChipModel::P100,
    };
    let ((columns, rows), count) = (spec.worker_grid(), cluster.chips().len() as u32);
    ChipFacts { model, clock_mhz: spec.clock_mhz, tiles: u32::from(columns) * u32::from(rows), count }
}

/// `None` for one chip.
pub(crate) fn mesh_facts(cluster: &Cluster) -> Option<MeshFacts> {
    let link_changes = cluster.link_changes().iter().map(ToString::to_string).collect();
    Some(MeshFacts { chips: cluster.chips().len() as u32, link_changes }).filter(|mesh| mesh.chips > 1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use ttsim_chip::Choice;

    #[test]
    fn the_page_lays_each_board_out_as_a_grid_whose_neighbours_are_linked() {
        let boards = [("p300", 2), ("n300", 2), ("quietbox", 2), ("t3k", 4), ("galaxy", 8), ("galaxy-blackhole", 8)];
        for (board, columns) in boards {
            let cluster = Choice { board: Some(board.into()), ..Choice::default() }.cluster().unwrap();
            let rows = Vec::from_iter(mesh(&cluster).rows().map(<[_]>::to_vec));
            assert_eq!((rows[0].len(), rows.concat().len()), (columns, cluster.chips().len()), "{board}");
            let beside = rows.iter().flat_map(|row| row.windows(2)).map(|pair| (pair[0], pair[1]));
            let below = rows.windows(2).flat_map(|pair| pair[0].iter().copied().zip(pair[1].iter().copied()));
            for (a, b) in beside.chain(below) {
                let joins = |link: &Link| link.ends.map(|end| end.chip.index()) == [a.min(b), a.max(b)];
                assert!(cluster.links().iter().any(joins), "{board}: {a} and {b}");
            }
        }
    }
}
