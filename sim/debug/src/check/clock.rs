//! Vector clocks: what each core is sure to come after.

use std::sync::Arc;
use ttsim_base::CoreKind;

const CORES: usize = CoreKind::ALL.len();

/// A core of the tile with this index.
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

/// The tiles whose epochs are copied together. A signal changes few of them, however many chips there are.
const GROUP_TILES: usize = 32;

type Group = [[u32; CORES]; GROUP_TILES];

/// The latest known epoch of each core. Most signals stay within a tile, so the rest of the machine is shared by copies.
#[derive(Clone, Debug, Default)]
pub(super) struct Clock {
    tile: u16,
    own: [u32; CORES],
    /// By group of tiles. Missing if nothing is known, and out of date for `tile`.
    others: Arc<Vec<Option<Arc<Group>>>>,
}

fn raise(epochs: &mut [u32], to: &[u32]) {
    epochs.iter_mut().zip(to).for_each(|(epoch, to)| *epoch = (*epoch).max(*to));
}

fn covers(upper: &[[u32; CORES]], lower: &[[u32; CORES]]) -> bool {
    upper.as_flattened().iter().zip(lower.as_flattened()).fold(true, |all, (upper, lower)| all & (upper >= lower))
}

impl Clock {
    /// A clock that knows of nothing, for use on `tile`.
    pub(super) fn on(tile: u16) -> Self {
        Self { tile, ..Self::default() }
    }

    fn group(&self, index: usize) -> Option<&Arc<Group>> {
        self.others.get(index)?.as_ref()
    }

    fn of(&self, tile: u16) -> [u32; CORES] {
        if tile == self.tile {
            return self.own;
        }
        let tile = usize::from(tile);
        self.group(tile / GROUP_TILES).map(|group| group[tile % GROUP_TILES]).unwrap_or_default()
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
        if !Arc::ptr_eq(&self.others, &other.others) {
            for (index, group) in other.others.iter().enumerate() {
                group.iter().for_each(|group| self.join_group(index, group));
            }
        }
        if other.tile != self.tile {
            self.join_tile(other, other.tile);
        }
    }

    fn join_group(&mut self, index: usize, theirs: &Arc<Group>) {
        match self.group(index) {
            Some(ours) if Arc::ptr_eq(ours, theirs) => {}
            Some(ours) if !covers(&**theirs, &**ours) => {
                if !covers(&**ours, &**theirs) {
                    raise(self.group_mut(index).as_flattened_mut(), theirs.as_flattened());
                }
            }
            _ => *self.place(index) = Some(theirs.clone()),
        }
    }

    /// Learns what `other` knows of one tile, which is not this clock's own.
    pub(super) fn join_tile(&mut self, other: &Self, tile: u16) {
        let (epochs, index) = (other.of(tile), usize::from(tile));
        if !covers(&[self.of(tile)], &[epochs]) {
            raise(&mut self.group_mut(index / GROUP_TILES)[index % GROUP_TILES], &epochs);
        }
    }

    /// Learns what a clock of the same tile knows of that tile.
    pub(super) fn join_own(&mut self, other: &Self) {
        raise(&mut self.own, &other.own);
    }

    fn place(&mut self, index: usize) -> &mut Option<Arc<Group>> {
        let others = Arc::make_mut(&mut self.others);
        others.resize(others.len().max(index + 1), None);
        &mut others[index]
    }

    fn group_mut(&mut self, index: usize) -> &mut Group {
        Arc::make_mut(self.place(index).get_or_insert_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn knowledge_passes_through_a_third_tile_and_back() {
        let [mut a, mut b, mut c] = [0, 700, 3].map(Clock::on);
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
