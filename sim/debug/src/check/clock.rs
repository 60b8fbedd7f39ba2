//! Vector clocks: what each core is sure to come after.

use std::collections::VecDeque;
use std::sync::Arc;
use ttsim_base::CoreKind;

const CORES: usize = CoreKind::ALL.len();

/// A core of the tile with this index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
    // No branch for each epoch, so that the host compares several at once.
    let covers = |(upper, lower): (&[u32], &[u32])| upper.iter().zip(lower).fold(true, |all, (a, b)| all & (a >= b));
    upper.as_flattened().chunks(32).zip(lower.as_flattened().chunks(32)).all(covers)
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

    /// The last epoch that it knows of a core.
    #[inline]
    pub(super) fn latest(&self, core: CoreIndex) -> u32 {
        self.of(core.tile)[core.kind.index()]
    }

    #[inline]
    pub(super) fn knows(&self, Stamp { core, epoch }: Stamp) -> bool {
        self.latest(core) >= epoch
    }

    /// Learns all that `other` knows.
    pub(super) fn join(&mut self, other: &Self) {
        raise(&mut self.own, &other.of(self.tile));
        if !Arc::ptr_eq(&self.others, &other.others) {
            self.join_groups(other);
        }
        if other.tile != self.tile {
            self.join_tile(other, other.tile);
        }
    }

    /// Where `other` knows at least as much, its groups are shared, which makes the next join quick.
    fn join_groups(&mut self, other: &Self) {
        let is_covered = |(index, ours): (usize, &Option<Arc<Group>>)| match (ours, other.group(index)) {
            (Some(ours), Some(theirs)) => Arc::ptr_eq(ours, theirs) || covers(&**theirs, &**ours),
            (ours, _) => ours.is_none(),
        };
        if self.others.iter().enumerate().all(is_covered) {
            return self.others.clone_from(&other.others);
        }
        for (index, group) in other.others.iter().enumerate() {
            group.iter().for_each(|group| self.join_group(index, group));
        }
    }

    fn join_group(&mut self, index: usize, theirs: &Arc<Group>) {
        match self.group(index) {
            Some(ours) if Arc::ptr_eq(ours, theirs) || covers(&**ours, &**theirs) => {}
            Some(ours) if !covers(&**theirs, &**ours) => {
                raise(self.group_mut(index).as_flattened_mut(), theirs.as_flattened());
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

/// The clocks that a [`History`] keeps. Earlier stores count as made with the oldest.
const MOST_CLOCKS: usize = 64;

/// What a core knew at each of its stores, since any may turn out to be a flag. Most share the last one's clock.
#[derive(Default)]
pub(super) struct History(VecDeque<Clock>);

impl History {
    /// Follows a store by the core that has this clock.
    #[inline]
    pub(super) fn end_epoch(&mut self, clock: &mut Clock, kind: CoreKind) {
        let is_same = |last: &Clock| {
            let mut own = last.own;
            own[kind.index()] = clock.epoch(kind);
            own == clock.own && Arc::ptr_eq(&last.others, &clock.others)
        };
        if !self.0.back().is_some_and(is_same) {
            if self.0.len() == MOST_CLOCKS {
                self.0.pop_front();
            }
            self.0.push_back(clock.clone());
        }
        clock.tick(kind);
    }

    /// The core's clock at one of its stores.
    pub(super) fn at(&self, Stamp { core, epoch }: Stamp) -> Clock {
        let later = self.0.partition_point(|clock| clock.epoch(core.kind) <= epoch);
        let mut clock = self.0.get(later.saturating_sub(1)).cloned().unwrap_or_else(|| Clock::on(core.tile));
        clock.own[core.kind.index()] = epoch;
        clock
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
