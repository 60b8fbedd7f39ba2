//! Vector clocks: what each core is sure to come after.

use std::sync::Arc;
use ttsim_base::CoreKind;

const CORES: usize = CoreKind::ALL.len();

/// A core of the worker with this index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct CoreIndex {
    pub(super) tile: u16,
    pub(super) kind: CoreKind,
}

/// A stretch of one core's work, between two of its signals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Stamp {
    pub(super) core: CoreIndex,
    pub(super) epoch: u32,
}

/// The latest known epoch of each core. Most signals stay within a tile, so the rest of the chip is shared by copies.
#[derive(Clone, Debug, Default)]
pub(super) struct Clock {
    tile: u16,
    own: [u32; CORES],
    /// By tile. Empty if nothing is known, and out of date for `tile`.
    others: Arc<Vec<[u32; CORES]>>,
}

fn raise(epochs: &mut [u32], to: &[u32]) {
    epochs.iter_mut().zip(to).for_each(|(epoch, to)| *epoch = (*epoch).max(*to));
}

fn covers(upper: &[[u32; CORES]], lower: &[[u32; CORES]]) -> bool {
    let pairs = upper.as_flattened().iter().zip(lower.as_flattened());
    upper.len() >= lower.len() && pairs.fold(true, |all, (upper, lower)| all & (upper >= lower))
}

impl Clock {
    /// A clock that knows of nothing, for use on `tile`.
    pub(super) fn on(tile: u16) -> Self {
        Self { tile, ..Self::default() }
    }

    fn of(&self, tile: u16) -> [u32; CORES] {
        if tile == self.tile { self.own } else { self.others.get(usize::from(tile)).copied().unwrap_or_default() }
    }

    pub(super) fn epoch(&self, kind: CoreKind) -> u32 {
        self.own[kind.index()]
    }

    pub(super) fn tick(&mut self, kind: CoreKind) {
        self.own[kind.index()] = self.own[kind.index()].saturating_add(1);
    }

    pub(super) fn knows(&self, Stamp { core, epoch }: Stamp) -> bool {
        self.of(core.tile)[core.kind.index()] >= epoch
    }

    /// Learns all that `other` knows.
    pub(super) fn join(&mut self, other: &Self) {
        raise(&mut self.own, &other.of(self.tile));
        if !Arc::ptr_eq(&self.others, &other.others) && !other.others.is_empty() {
            if covers(&other.others, &self.others) {
                self.others = other.others.clone();
            } else if !covers(&self.others, &other.others) {
                raise(self.room(other.others.len()).as_flattened_mut(), other.others.as_flattened());
            }
        }
        if other.tile != self.tile && !covers(&[self.of(other.tile)], &[other.own]) {
            let tile = usize::from(other.tile);
            raise(&mut self.room(tile + 1)[tile], &other.own);
        }
    }

    /// Learns what a clock of the same tile knows of that tile.
    pub(super) fn join_own(&mut self, other: &Self) {
        raise(&mut self.own, &other.own);
    }

    fn room(&mut self, tiles: usize) -> &mut [[u32; CORES]] {
        let others = Arc::make_mut(&mut self.others);
        others.resize(others.len().max(tiles), [0; CORES]);
        others
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn knowledge_passes_through_a_third_tile_and_back() {
        let [mut a, mut b, mut c] = [0, 7, 3].map(Clock::on);
        let stamp = |epoch| Stamp { core: CoreIndex { tile: 0, kind: CoreKind::Ncrisc }, epoch };
        a.tick(CoreKind::Ncrisc);
        b.join(&a);
        a.tick(CoreKind::Ncrisc);
        c.join(&b);
        let mut neighbour = Clock::on(0);
        neighbour.join(&c);
        for clock in [b, c, neighbour] {
            assert!(clock.knows(stamp(1)) && !clock.knows(stamp(2)));
        }
    }
}
