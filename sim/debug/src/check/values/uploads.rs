//! The tensors of a host that tells of none. Under slow dispatch it writes them to DRAM itself, and what it has written
//! since the last op is sure to be allocated during the next.

use super::layout::{ALIGNMENT, Map};
use crate::annotations::{Allocation, Layout, Place};
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

const MOST_RANGES: usize = 256;

#[derive(Default)]
pub(super) struct Uploads {
    /// The addresses that have been written in any bank, each with the size of the last write.
    ranges: Vec<(Range<u64>, u64)>,
    /// The op that has followed: its number, its tiles and its map.
    next_op: Option<(u32, BTreeSet<u16>, Arc<Map>)>,
}

impl Uploads {
    pub(super) fn add(&mut self, range: Range<u64>) {
        self.next_op = None;
        let bytes = range.end - range.start;
        // A write that the chip is about to refuse may have any address. Nothing continues one at the very top.
        let reach = |known: &Range<u64>| known.start..known.end.wrapping_add(ALIGNMENT);
        match self.ranges.iter_mut().rfind(|(known, _)| reach(known).contains(&range.start)) {
            Some((known, last)) => (known.end, *last) = (known.end.max(range.end), bytes),
            None => {
                self.ranges.drain(..self.ranges.len().saturating_sub(MOST_RANGES));
                self.ranges.push((range, bytes));
            }
        }
    }

    /// The map for a launch that begins on a tile.
    pub(super) fn map(&mut self, number: u32, tile: u16) -> Option<Arc<Map>> {
        if !self.ranges.is_empty() {
            let live = self.ranges.drain(..).map(|(range, page_bytes)| {
                let (bytes, mut allocation) = (range.end - range.start, Allocation::default());
                let bank_pages = u32::try_from(bytes.div_ceil(ALIGNMENT)).unwrap_or(0);
                let (page_bytes, page_stride) = (page_bytes as u32, ALIGNMENT as u32);
                allocation.place =
                    Place { address: range.start, page_bytes, page_stride, bank_pages, ..Place::default() };
                Arc::new(allocation)
            });
            let mut map = Map::new(Layout { live: live.collect(), ..Layout::default() });
            map.is_inferred = true;
            self.next_op = Some((number, BTreeSet::new(), Arc::new(map)));
        }
        self.next_op.take_if(|(op, tiles, _)| *op != number || !tiles.insert(tile));
        self.next_op.as_ref().map(|(.., map)| map.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_to_the_highest_addresses_leaves_the_other_tensors_alone() {
        let mut uploads = Uploads::default();
        for range in [0x1000..0x1800, u64::MAX - 4..u64::MAX, 0x1800..0x2000] {
            uploads.add(range);
        }
        let map = uploads.map(0, 0).unwrap();
        assert_eq!(map.below(false, 0x1FFF).unwrap().likely_range(), 0x1000..0x2000);
    }
}
