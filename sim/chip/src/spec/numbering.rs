//! The translated coordinates that a board's firmware gives the tiles. `NoC/Coordinates.md`
//!
//! The order of Blackhole's fused-off columns and of its DRAM channels is the one that tt-umd expects
//! (`blackhole_coordinate_manager.cpp`).

use super::at;
use super::floorplan::Translation;
use super::harvesting::select;
use super::layout::Layout;
use ttsim_traces::{Noc0Coord, TranslatedCoord};

/// With separable translation, lower numbers are not translated.
pub(crate) const FIRST_SEPARABLE: u8 = 16;

// The corners of the blocks of combined translation.
const DRAM: TranslatedCoord = TranslatedCoord { x: 17, y: 12 };
const PCIE: TranslatedCoord = TranslatedCoord { x: 19, y: 24 };
const ETHERNET: TranslatedCoord = TranslatedCoord { x: 20, y: 25 };

/// Pairs of physical and translated coordinates. Of two pairs for one tile, software should use the later.
pub(super) fn number(layout: &Layout) -> Vec<(Noc0Coord, TranslatedCoord)> {
    match layout.floorplan.translation {
        Translation::Combined => combined(layout),
        Translation::Separable => separable(layout),
    }
}

fn grid(columns: &[(u8, u8)], rows: &[(u8, u8)]) -> Vec<(Noc0Coord, TranslatedCoord)> {
    rows.iter().flat_map(|y| columns.iter().map(|x| (at(x.0, y.0), TranslatedCoord { x: x.1, y: y.1 }))).collect()
}

/// On each axis: the lines with no Tensix tiles, the working ones, and those that are fused off.
fn separable(layout: &Layout) -> Vec<(Noc0Coord, TranslatedCoord)> {
    let axis = |count: u8, all: &[u8], working: &[u8]| {
        let mut lines: Vec<u8> = (0..count).collect();
        lines.sort_by_key(|line| (all.contains(line), !working.contains(line)));
        lines.into_iter().zip(FIRST_SEPARABLE..).collect::<Vec<_>>()
    };
    let plan = layout.floorplan;
    grid(
        &axis(plan.width, plan.worker_columns, &layout.worker_columns),
        &axis(plan.height, plan.worker_rows, &layout.worker_rows),
    )
}

fn combined(layout: &Layout) -> Vec<(Noc0Coord, TranslatedCoord)> {
    let plan = layout.floorplan;
    let fused = plan.fuse_order.iter().rev().filter(|x| !layout.worker_columns.contains(x));
    let workers = layout.worker_columns.iter().chain(fused).copied().zip(plan.worker_columns.iter().copied());
    let others = (0..plan.width).filter(|x| !plan.worker_columns.contains(x)).map(|x| (x, x));
    let rows: Vec<_> = plan.worker_rows.iter().map(|&y| (y, y)).collect();
    let mut pairs = grid(&workers.chain(others).collect::<Vec<_>>(), &rows);

    // Both columns of DRAM share the table of rows, so the channel opposite a fused-off one moves to the end with it.
    let per_column = plan.dram.len() / 2;
    let last = (layout.harvesting.dram.trailing_zeros() as usize).min(plan.dram.len() - 1);
    let mut channels: Vec<_> = (0..plan.dram.len()).collect();
    channels.sort_by_key(|it| (it / per_column == last / per_column, it % per_column == last % per_column));
    for (x, column) in (DRAM.x..).zip(channels.chunks(per_column)) {
        let endpoints = column.iter().flat_map(|&channel| plan.dram[channel]);
        pairs.extend(endpoints.zip(DRAM.y..).map(|(place, y)| (place, TranslatedCoord { x, y })));
    }

    let ethernet = select(plan.ethernet, layout.harvesting.ethernet, false);
    pairs.extend(ethernet.zip(ETHERNET.x..).map(|(place, x)| (place, TranslatedCoord { x, ..ETHERNET })));
    pairs.push((layout.pcie, PCIE));
    pairs
}
