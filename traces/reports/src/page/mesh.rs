//! The chips of a machine and their links, as the page draws them.

use super::Place;
use serde::Serialize;
use std::collections::BTreeSet;
use ttsim_traces::Noc0Coord;

/// The search for a grid gives up after trying this many chips in places.
const MOST_TRIES: u32 = 200_000;

/// One chip of several. Each has its own harvesting.
#[derive(Clone, Debug, Serialize)]
pub struct MeshChip {
    /// Its places, row by row.
    pub places: Vec<Place>,
    /// The number of its DRAM channels.
    pub dram_channels: usize,
    /// The most that they move together.
    pub dram_bytes_per_cycle: f64,
}

/// The Ethernet tile at one end of a link.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct MeshEnd {
    /// Its chip.
    pub chip: u8,
    /// Its channel.
    pub channel: u8,
    /// Its place on NoC 0.
    pub place: Noc0Coord,
}

/// A link, with what `--link` has changed of it.
#[derive(Clone, Debug, Serialize)]
pub struct MeshLink {
    /// Its two ends.
    pub ends: [MeshEnd; 2],
    /// Its rate in Gbit/s, if that is not the chips' own.
    pub gbit: Option<u32>,
    /// The cycles that it adds to the chips' own latency.
    pub delay: u32,
    /// The cycle from which it carries nothing.
    pub down_at: Option<u64>,
}

/// Several chips on a grid.
#[derive(Clone, Debug, Serialize)]
pub struct Mesh {
    chips: Vec<MeshChip>,
    links: Vec<MeshLink>,
    /// Chips in a row.
    columns: usize,
    /// The chips' numbers, row by row.
    order: Vec<usize>,
}

impl Mesh {
    /// Puts the chips on the squarest grid whose neighbours are all linked. If there is none, they are in order.
    pub fn new(chips: Vec<MeshChip>, links: Vec<MeshLink>) -> Self {
        let mut neighbours = vec![BTreeSet::new(); chips.len()];
        for [a, b] in links.iter().map(|link| link.ends.map(|end| usize::from(end.chip))) {
            neighbours[a].insert(b);
            neighbours[b].insert(a);
        }
        let count = chips.len();
        let grid = |rows: usize| {
            let (mut order, mut tries) = (Vec::new(), MOST_TRIES);
            fill(&neighbours, count / rows, &mut order, &mut tries).then_some((count / rows, order))
        };
        let found = (1..=count.isqrt()).rev().filter(|&rows| count.is_multiple_of(rows)).find_map(grid);
        let (columns, order) = found.unwrap_or_else(|| (count.div_ceil(count.isqrt()), (0..count).collect()));
        Self { chips, links, columns, order }
    }

    /// The chips' numbers in each row.
    pub fn rows(&self) -> impl Iterator<Item = &[usize]> {
        self.order.chunks(self.columns)
    }
}

/// Extends `order` to all chips, so that each is linked to those on its left and above it. Tells whether it could.
fn fill(neighbours: &[BTreeSet<usize>], columns: usize, order: &mut Vec<usize>, tries: &mut u32) -> bool {
    let at = order.len();
    let left = (!at.is_multiple_of(columns)).then(|| order[at - 1]);
    let above = at.checked_sub(columns).map(|above| order[above]);
    for (chip, linked) in neighbours.iter().enumerate() {
        if *tries > 0 && left.iter().chain(&above).all(|other| linked.contains(other)) && !order.contains(&chip) {
            *tries -= 1;
            order.push(chip);
            if fill(neighbours, columns, order, tries) {
                return true;
            }
            order.pop();
        }
    }
    at == neighbours.len()
}
