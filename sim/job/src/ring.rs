//! The order in which a job's chips follow each other, and the link from each to the next.

use crate::error::{Error, Result, ensure};
use std::collections::BTreeSet;
use ttsim_base::ChipId;
use ttsim_chip::{Cluster, LinkEnd};

/// The search for a ring gives up after so many steps.
const MOST_STEPS: u32 = 100_000;

/// Two chips or more, each linked to the one after it and the last to the first.
#[derive(Clone, Debug)]
pub(crate) struct Ring {
    /// For each chip in turn, its end of the link to the next, and then the other end.
    hops: Vec<[LinkEnd; 2]>,
}

impl Ring {
    /// The ring through these chips. Each hop takes the first link that no earlier hop has, if there is one.
    pub fn through(cluster: &Cluster, order: &[ChipId]) -> Result<Self> {
        ensure!(order.len() >= 2, "a ring needs at least two chips");
        let mut hops: Vec<[LinkEnd; 2]> = Vec::new();
        for (place, &from) in order.iter().enumerate() {
            crate::range::check_chip(cluster, from.index())?;
            ensure!(!order[..place].contains(&from), "the ring has chip {} twice", from.0);
        }
        for (&from, &to) in order.iter().zip(order.iter().cycle().skip(1)) {
            let links = directed_links(cluster).filter(|ends| ends.map(|end| end.chip) == [from, to]);
            let hop = links.min_by_key(|&[near, far]| hops.contains(&[far, near]));
            let unlinked = format_args!("no link joins chips {} and {}; `ttsim info` lists the links", from.0, to.0);
            hops.push(hop.ok_or(Error::new(unlinked))?);
        }
        Ok(Self { hops })
    }

    /// A ring through every chip, which starts at the first.
    pub fn find(cluster: &Cluster) -> Option<Self> {
        let mut neighbours = vec![BTreeSet::new(); cluster.chips().len()];
        for [near, far] in directed_links(cluster) {
            neighbours[near.chip.index()].insert(far.chip);
        }
        let mut search = Search { visited: vec![false; neighbours.len()], neighbours, path: Vec::new(), steps: 0 };
        search.extend(ChipId::FIRST).then(|| Self::through(cluster, &search.path).ok())?
    }

    pub fn order(&self) -> impl ExactSizeIterator<Item = ChipId> {
        self.hops.iter().map(|[from, _]| from.chip)
    }

    /// A chip's end of its link to the next chip, if it is in the ring.
    pub fn next(&self, chip: ChipId) -> Option<LinkEnd> {
        self.hops.iter().map(|hop| hop[0]).find(|end| end.chip == chip)
    }

    /// The same for the previous chip.
    pub fn previous(&self, chip: ChipId) -> Option<LinkEnd> {
        self.hops.iter().map(|hop| hop[1]).find(|end| end.chip == chip)
    }
}

/// Each link, once from each end.
pub(crate) fn directed_links(cluster: &Cluster) -> impl Iterator<Item = [LinkEnd; 2]> {
    cluster.links().iter().flat_map(|link| [link.ends, [link.ends[1], link.ends[0]]])
}

/// A depth-first search for a Hamiltonian cycle.
struct Search {
    neighbours: Vec<BTreeSet<ChipId>>,
    visited: Vec<bool>,
    path: Vec<ChipId>,
    steps: u32,
}

impl Search {
    fn open_neighbours(&self, chip: ChipId) -> impl Iterator<Item = ChipId> {
        self.neighbours[chip.index()].iter().copied().filter(|it| !self.visited[it.index()])
    }

    /// The neighbours by which the path could still go on from a chip, or close.
    fn ways_on(&self, chip: ChipId) -> usize {
        self.open_neighbours(chip).count() + usize::from(self.neighbours[chip.index()].contains(&ChipId::FIRST))
    }

    /// Adds a chip to the path, and tells whether a ring follows from that. If none does, the path is as it was.
    fn extend(&mut self, chip: ChipId) -> bool {
        (self.visited[chip.index()], self.steps) = (true, self.steps + 1);
        self.path.push(chip);
        if self.path.len() == self.visited.len() && self.neighbours[chip.index()].contains(&ChipId::FIRST) {
            return true;
        }
        let mut choices = Vec::from_iter(self.open_neighbours(chip).map(|next| (self.ways_on(next), next)));
        choices.sort_unstable();
        // A neighbour with one way on can only be entered from here.
        if chip != ChipId::FIRST && choices.first().is_some_and(|&(ways, _)| ways <= 1) {
            choices.truncate(1);
        }
        let can_close = self.open_neighbours(ChipId::FIRST).next().is_some();
        if can_close && choices.into_iter().any(|(_, next)| self.steps < MOST_STEPS && self.extend(next)) {
            return true;
        }
        self.visited[chip.index()] = false;
        self.path.pop();
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ttsim_chip::{Choice, Link, Socket};

    fn cluster(board: &str) -> Cluster {
        Choice { board: Some(board.into()), ..Choice::default() }.cluster().unwrap()
    }

    #[test]
    fn every_board_has_a_ring_through_all_its_chips_that_uses_no_tile_twice() {
        for board in ["n300", "p300", "quietbox", "t3k", "galaxy", "galaxy-blackhole"] {
            let cluster = cluster(board);
            let ring = Ring::find(&cluster).expect(board);
            assert_eq!(BTreeSet::from_iter(ring.order()).len(), cluster.chips().len(), "{board}");
            assert_eq!(BTreeSet::from_iter(ring.hops.as_flattened()).len(), 2 * cluster.chips().len(), "{board}");
            assert!(ring.hops.iter().all(|hop| directed_links(&cluster).any(|link| link == *hop)), "{board}");
        }
    }

    #[test]
    fn a_mesh_of_the_most_chips_has_a_ring_unless_its_size_is_odd() {
        for (side, has_ring) in [(16_u8, true), (15, false)] {
            let (spec, last) = (cluster("galaxy").first().clone(), (u16::from(side).pow(2) - 1) as u8);
            let chips = (0..=last).map(|chip| (spec.clone(), Socket::alone(&spec, chip))).collect();
            let link = |from, to, channel| {
                Link::new(
                    [(from, channel), (to, channel + 1)].map(|(chip, channel)| LinkEnd { chip: ChipId(chip), channel }),
                )
            };
            let across = (0..last).filter(|chip| chip % side < side - 1).map(|chip| link(chip, chip + 1, 0));
            let down = (0..=last - side).map(|chip| link(chip, chip + side, 2));
            assert_eq!(Ring::find(&Cluster::new(chips, across.chain(down).collect()).unwrap()).is_some(), has_ring);
        }
    }

    #[test]
    fn one_chip_or_a_line_of_chips_has_no_ring() {
        let whole = cluster("quietbox");
        let chips = whole.chips().iter().cloned().zip(whole.sockets().iter().cloned()).collect();
        let links = whole.links().iter().filter(|link| link.ends.map(|end| end.chip.0) != [0, 3]).copied().collect();
        assert!(Ring::find(&Cluster::new(chips, links).unwrap()).is_none() && Ring::find(&cluster("n150")).is_none());
    }
}
