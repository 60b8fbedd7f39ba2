//! The chips of a cluster and their links, as text.

use std::collections::{BTreeMap, BTreeSet};
use ttsim_chip::{Cluster, LinkEnd};

/// The search for a mesh of one shape gives up after placing this many chips.
const MOST_STEPS: u32 = 100_000;
/// The most chips in a row of the drawing.
const MOST_COLUMNS: usize = 16;

/// For each chip, its neighbours, each with the pairs of channels that lead there.
type Neighbours = Vec<BTreeMap<usize, Vec<[u8; 2]>>>;

fn neighbours(cluster: &Cluster) -> Neighbours {
    let mut all = vec![BTreeMap::<_, Vec<_>>::new(); cluster.chips().len()];
    for [own, far] in cluster.links().iter().flat_map(|link| [link.ends, [link.ends[1], link.ends[0]]]) {
        let LinkEnd { chip, channel } = far;
        all[own.chip.index()].entry(chip.index()).or_default().push([own.channel, channel]);
    }
    all.iter_mut().flat_map(BTreeMap::values_mut).for_each(|channels| channels.sort_unstable());
    all
}

/// Fills a mesh row by row, so that each chip is linked to the one on its left and the one above it.
fn fill(neighbours: &Neighbours, columns: usize, placed: &mut Vec<usize>, steps: &mut u32) -> bool {
    let cell = placed.len();
    if cell == neighbours.len() {
        return true;
    }
    let left = (!cell.is_multiple_of(columns)).then(|| placed[cell - 1]);
    let beside = Vec::from_iter(left.into_iter().chain(cell.checked_sub(columns).map(|above| placed[above])));
    let mut candidates = BTreeSet::from_iter(0..neighbours.len());
    candidates
        .retain(|chip| beside.iter().all(|&other| neighbours[other].contains_key(chip)) && !placed.contains(chip));
    for chip in candidates {
        placed.push(chip);
        *steps += 1;
        if *steps < MOST_STEPS && fill(neighbours, columns, placed, steps) {
            return true;
        }
        placed.pop();
    }
    false
}

/// The chips row by row, and the length of a row, if they form a mesh. The squarest one is taken.
fn mesh(neighbours: &Neighbours) -> Option<(Vec<usize>, usize)> {
    let count = neighbours.len();
    let shapes = (1..=MOST_COLUMNS).filter(|&columns| count.is_multiple_of(columns) && columns * columns >= count);
    shapes.into_iter().find_map(|columns| {
        let mut placed = Vec::new();
        fill(neighbours, columns, &mut placed, &mut 0).then_some((placed, columns))
    })
}

fn picture(neighbours: &Neighbours, chips: &[usize], columns: usize) -> String {
    let links = |a: usize, b: usize| neighbours[a][&b].len();
    let mut lines = Vec::new();
    for (row, own) in chips.chunks(columns).enumerate() {
        if let Some(above) = chips.chunks(columns).nth(row.wrapping_sub(1)) {
            lines.push(String::from_iter(above.iter().zip(own).map(|(&a, &b)| format!("  |{:<6}", links(a, b)))));
        }
        let to_next = |column: usize| own.get(column + 1).map(|&next| format!("{:-^5}", links(own[column], next)));
        let cell = |(column, chip)| format!("{:>4}{}", format!("[{chip}]"), to_next(column).unwrap_or_default());
        lines.push(String::from_iter(own.iter().enumerate().map(cell)));
    }
    String::from_iter(lines.iter().map(|line| line.trim_end().to_owned() + "\n"))
}

fn table(cluster: &Cluster, neighbours: &Neighbours) -> String {
    let mut text = format!("{:6}{:8}{:8}Links (local channels > remote chip:channels)\n", "Chip", "Host", "Tensix");
    for (chip, (spec, socket)) in cluster.chips().iter().zip(cluster.sockets()).enumerate() {
        let links = neighbours[chip].iter().map(|(other, pairs)| {
            let [own, far] = [0, 1].map(|end| Vec::from_iter(pairs.iter().map(|pair| pair[end].to_string())).join(","));
            format!("{own} > {other}:{far}")
        });
        let ((columns, rows), host) = (spec.worker_grid(), if socket.is_on_pcie { "PCIe" } else { "remote" });
        let line = format!("{chip:<6}{host:8}{:8}{}", format!("{columns}x{rows}"), Vec::from_iter(links).join("   "));
        text += &(line.trim_end().to_owned() + "\n");
    }
    text
}

pub fn draw(cluster: &Cluster) -> String {
    let neighbours = neighbours(cluster);
    let picture = mesh(&neighbours).map(|(chips, columns)| {
        picture(&neighbours, &chips, columns) + "The number between two chips is how many links join them.\n\n"
    });
    let changes = cluster.link_changes().into_iter().map(|change| format!("Changed: --link {change}\n"));
    picture.unwrap_or_default() + &table(cluster, &neighbours) + &String::from_iter(changes)
}
