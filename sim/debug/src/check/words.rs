//! The loads and stores of a tile's own cores: for each byte of L1, the last store and each core's last load since.

use super::calls::{Stack, Trace};
use super::clock::{CoreIndex, Stamp};
use std::ops::Range;
use ttsim_base::CoreKind;
use ttsim_traces::Cycle;

pub(super) const BLOCK_BYTES: u64 = 64;

/// Accesses by one instruction to one block, with no signal from its core between them.
#[derive(Clone, Copy)]
pub(super) struct Run {
    /// A bit for each byte.
    bytes: u64,
    at: Cycle,
    pc: u32,
    stack: Stack,
    /// The epochs of the first access and of the last.
    epochs: [u32; 2],
    core: CoreKind,
    pub(super) write: bool,
    /// The core made it itself, and not through the coprocessor.
    pub(super) is_direct: bool,
    /// It was to a page that its core had already pushed or popped.
    pub(super) is_stray: bool,
    /// It stored what was there already.
    pub(super) is_unchanged: bool,
    /// Another core had stored that too.
    pub(super) is_common: bool,
}

impl Run {
    #[inline]
    pub(super) fn new(Trace { core, pc, stack, at }: Trace, epoch: u32, write: bool, is_unchanged: bool) -> Self {
        let (core, epochs) = (core.kind, [epoch; 2]);
        Self {
            bytes: 0,
            at,
            pc,
            stack,
            epochs,
            core,
            write,
            is_direct: true,
            is_stray: false,
            is_unchanged,
            is_common: false,
        }
    }

    pub(super) fn trace(&self, tile: u16) -> Trace {
        Trace { core: CoreIndex { tile, kind: self.core }, pc: self.pc, stack: self.stack, at: self.at }
    }

    /// Whoever knows this may come after any of its accesses.
    #[inline]
    pub(super) fn first(&self, tile: u16) -> Stamp {
        Stamp { core: CoreIndex { tile, kind: self.core }, epoch: self.epochs[0] }
    }

    /// Whoever reads what it has stored may come after this.
    pub(super) fn last(&self, tile: u16) -> Stamp {
        Stamp { epoch: self.epochs[1], ..self.first(tile) }
    }

    #[inline]
    fn is_like(&self, other: &Self) -> bool {
        (self.pc, self.stack, self.core, self.write, self.is_stray)
            == (other.pc, other.stack, other.core, other.write, other.is_stray)
    }
}

/// The blocks that one word of [`Words::used`] stands for.
const PAGE_BLOCKS: usize = 64;

#[derive(Default)]
pub(super) struct Words {
    /// A bit for each block that may have runs, so that large accesses pass over the others quickly.
    used: Vec<u64>,
    pages: Vec<Option<Box<[Vec<Run>; PAGE_BLOCKS]>>>,
}

/// The bits from `range.start` up to `range.end` among the 64 that begin at `first`, of which there must be some.
#[inline]
fn bits(range: &Range<u64>, first: u64) -> u64 {
    u64::MAX << range.start.saturating_sub(first) & u64::MAX >> (first + 64).saturating_sub(range.end)
}

#[inline]
fn blocks(bytes: &Range<u64>) -> Range<u64> {
    bytes.start / BLOCK_BYTES..bytes.end.div_ceil(BLOCK_BYTES)
}

/// The indices of the blocks in `range` that are in use.
#[inline]
fn used_blocks(used: &[u64], range: &Range<u64>) -> impl Iterator<Item = usize> {
    let (blocks, is_empty) = (blocks(range), range.is_empty());
    let pages = blocks.start as usize / PAGE_BLOCKS..(blocks.end as usize).div_ceil(PAGE_BLOCKS).min(used.len());
    pages.filter(move |&page| used[page] != 0 && !is_empty).flat_map(move |page| {
        let mut left = used[page] & bits(&blocks, (page * PAGE_BLOCKS) as u64);
        std::iter::from_fn(move || {
            let lowest = std::num::NonZero::new(left)?.trailing_zeros();
            left &= left - 1;
            Some(page * PAGE_BLOCKS + lowest as usize)
        })
    })
}

impl Words {
    #[inline]
    fn block(&self, index: usize) -> &[Run] {
        let page = self.pages.get(index / PAGE_BLOCKS).and_then(Option::as_ref);
        page.map_or(&[], |page| &page[index % PAGE_BLOCKS])
    }

    #[inline]
    fn block_mut(&mut self, index: usize) -> &mut Vec<Run> {
        let page = index / PAGE_BLOCKS;
        if page >= self.pages.len() {
            self.pages.resize_with(page + 1, || None);
            self.used.resize(page + 1, 0);
        }
        self.used[page] |= 1 << (index % PAGE_BLOCKS);
        &mut self.pages[page].get_or_insert_with(|| Box::new([const { Vec::new() }; PAGE_BLOCKS]))[index % PAGE_BLOCKS]
    }

    /// Whether `range` may have any runs.
    #[inline]
    pub(super) fn may_have(&self, range: &Range<u64>) -> bool {
        used_blocks(&self.used, range).next().is_some()
    }

    /// The runs in `range`, each with the first of its bytes there.
    #[inline]
    pub(super) fn within(&self, range: &Range<u64>) -> impl Iterator<Item = (u64, &Run)> {
        used_blocks(&self.used, range).flat_map(move |index| {
            let first = index as u64 * BLOCK_BYTES;
            let wanted = bits(range, first);
            let runs = self.block(index).iter().filter(move |run| run.bytes & wanted != 0);
            runs.map(move |run| (first + u64::from((run.bytes & wanted).trailing_zeros()), run))
        })
    }

    /// Adds an access. No other core knows of its core's epochs after `published`.
    pub(super) fn add(&mut self, range: &Range<u64>, access: Run, published: u32) {
        for index in blocks(range) {
            let access = Run { bytes: bits(range, index * BLOCK_BYTES), ..access };
            add(self.block_mut(index as usize), access, published);
        }
    }

    /// The same if it lies in one block, and `follows` all that it conflicts with. Tells whether it does.
    #[inline]
    pub(super) fn add_if(
        &mut self,
        range: &Range<u64>,
        access: Run,
        published: u32,
        follows: impl Fn(&Run) -> bool,
    ) -> bool {
        let index = range.start / BLOCK_BYTES;
        let (runs, bytes) = (self.block_mut(index as usize), bits(range, index * BLOCK_BYTES));
        let conflicts = |run: &&Run| run.bytes & bytes != 0 && run.core != access.core && (run.write || access.write);
        let is_safe = range.end <= (index + 1) * BLOCK_BYTES && runs.iter().filter(conflicts).all(follows);
        if is_safe {
            add(runs, Run { bytes, ..access }, published);
        }
        is_safe
    }

    #[inline]
    pub(super) fn remove(&mut self, range: &Range<u64>) {
        if self.may_have(range) {
            self.retain(range, |_| false);
        }
    }

    /// Forgets the accesses before this cycle.
    pub(super) fn remove_before(&mut self, at: Cycle) {
        self.retain(&(0..(self.used.len() * PAGE_BLOCKS) as u64 * BLOCK_BYTES), |run| run.at >= at);
    }

    fn retain(&mut self, range: &Range<u64>, keeps: impl Fn(&Run) -> bool) {
        for index in Vec::from_iter(used_blocks(&self.used, range)) {
            let (runs, bytes) = (self.block_mut(index), bits(range, index as u64 * BLOCK_BYTES));
            runs.iter_mut().filter(|run| !keeps(run)).for_each(|run| run.bytes &= !bytes);
            runs.retain(|run| run.bytes != 0);
            if runs.is_empty() {
                *runs = Vec::new();
                self.used[index / PAGE_BLOCKS] &= !(1 << (index % PAGE_BLOCKS));
            }
        }
    }
}

#[inline]
fn add(runs: &mut Vec<Run>, mut access: Run, published: u32) {
    let is_shared =
        |run: &Run| run.write && run.bytes & access.bytes != 0 && (run.core != access.core || run.is_common);
    access.is_common = access.write && access.is_unchanged && runs.iter().any(is_shared);
    let (mut index, mut is_added) = (0, false);
    while let Some(run) = runs.get_mut(index) {
        if access.write || !run.write && run.core == access.core {
            run.bytes &= !access.bytes;
        }
        if run.bytes == 0 {
            runs.swap_remove(index);
            continue;
        }
        if !is_added && run.is_like(&access) && run.epochs[0] > published {
            (run.bytes, run.epochs[1], is_added) = (run.bytes | access.bytes, access.epochs[1], true);
            run.is_unchanged &= access.is_unchanged;
            run.is_common &= access.is_common;
        }
        index += 1;
    }
    if !is_added {
        runs.push(access);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_byte_keeps_its_last_store_and_the_loads_since() {
        let (mut words, mut bytes, mut seed) = (Words::default(), [[None; 3]; 200], 1_u64);
        let mut random = |limit: u64| {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (seed >> 33) % limit
        };
        // The bytes lie on both sides of a page's end.
        let base = 4000;
        for epoch in 1..2000 {
            let (start, pc, action) = (random(130), 4 * random(3) as u32, random(4) as usize);
            let end = start + 1 + if action == 3 { random(70) } else { random(4) };
            let (range, expected) = (base + start..base + end, &mut bytes[start as usize..end as usize]);
            if action >= 2 {
                expected.fill([None; 3]);
            }
            if action == 3 {
                words.remove(&range);
            } else {
                let core = CoreIndex { tile: 0, kind: CoreKind::ALL[action % 2] };
                let trace = Trace { core, pc, stack: Stack::default(), at: Cycle::ZERO };
                words.add(&range, Run::new(trace, epoch, action == 2, false), epoch / 16 * 16);
                expected.iter_mut().for_each(|byte| byte[action] = Some(pc));
            }
            for (address, expected) in (base..).zip(bytes) {
                let mut found = [None; 3];
                for (_, run) in words.within(&(address..address + 1)) {
                    assert!(found[if run.write { 2 } else { run.core.index() }].replace(run.pc).is_none());
                }
                assert_eq!(found, expected);
            }
        }
    }
}
