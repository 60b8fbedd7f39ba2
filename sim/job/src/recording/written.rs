//! What a chip has written to the host's memory and has yet to be checked.
//!
//! How a stream of data is cut into writes depends on the timings. So a recording holds what the memory contained when the
//! host next acted, and not the writes themselves.

use super::event::{PART_BYTES, WORD_BYTES, WrittenKind, WrittenRange, digest};
use borsh::{BorshDeserialize, BorshSerialize};
use std::collections::{BTreeMap, BTreeSet};

/// What each piece counts for beyond its bytes.
const PIECE_OVERHEAD_BYTES: usize = 64;
/// The most words that are known as pointers.
const MOST_POINTERS: usize = 4096;

/// What is left of one write.
#[derive(Clone, BorshSerialize, BorshDeserialize)]
struct Piece {
    data: Vec<u8>,
    /// The writes before it, and itself.
    order: u64,
    kind: WrittenKind,
}

#[derive(Clone, Default, BorshSerialize, BorshDeserialize)]
pub(super) struct Written {
    /// By address. No two overlap.
    pieces: BTreeMap<u64, Piece>,
    bytes: usize,
    writes: u64,
    last_was_data: bool,
    /// The words that have ever been written right after data.
    pointers: BTreeSet<u64>,
}

impl Written {
    /// Roughly the memory that it takes.
    pub(super) fn bytes(&self) -> usize {
        self.bytes + self.pieces.len() * PIECE_OVERHEAD_BYTES
    }

    pub(super) fn write(&mut self, address: u64, data: &[u8]) {
        let data = &data[..(address.saturating_add(data.len() as u64) - address) as usize];
        if data.is_empty() {
            return;
        }
        let is_data = data.len() > WORD_BYTES;
        if std::mem::replace(&mut self.last_was_data, is_data) && !is_data && self.pointers.len() < MOST_POINTERS {
            self.pointers.insert(address);
        }
        let kind = match (is_data, self.remove(address, data.len() as u32)) {
            (true, false) => WrittenKind::Once,
            (false, _) if self.pointers.contains(&address) => WrittenKind::Pointer,
            _ => WrittenKind::Latest,
        };
        (self.writes, self.bytes) = (self.writes + 1, self.bytes + data.len());
        self.pieces.insert(address, Piece { data: data.into(), order: self.writes, kind });
    }

    /// Forgets a range, and tells whether any of it had been written.
    pub(super) fn remove(&mut self, address: u64, bytes: u32) -> bool {
        let (end, before) = (address.saturating_add(bytes.into()), self.bytes);
        self.split(address);
        self.split(end);
        while let Some((&start, piece)) = self.pieces.range(address..end).next() {
            self.bytes -= piece.data.len();
            self.pieces.remove(&start);
        }
        self.bytes != before
    }

    /// Makes sure that no piece reaches across an address.
    fn split(&mut self, address: u64) {
        if let Some((&start, piece)) = self.pieces.range_mut(..address).next_back()
            && address - start < piece.data.len() as u64
        {
            let data = piece.data.split_off((address - start) as usize);
            piece.data.shrink_to_fit();
            let rest = Piece { data, ..*piece };
            self.pieces.insert(address, rest);
        }
    }

    /// If all of a range has been written: its digest, and the order of its last write.
    pub(super) fn find(&self, address: u64, bytes: u32) -> Option<(u32, u64)> {
        let (end, mut parts, mut order) = (address.checked_add(bytes.into())?, Vec::new(), 0);
        let mut next = address;
        while next < end {
            let (&start, piece) = self.pieces.range(..=next).next_back()?;
            let rest = piece.data.get(usize::try_from(next - start).ok()?..).filter(|rest| !rest.is_empty())?;
            let part = &rest[..rest.len().min((end - next) as usize)];
            parts.push(part);
            (next, order) = (next + part.len() as u64, order.max(piece.order));
        }
        Some((digest(&parts.concat()), order))
    }

    /// Empties it into ranges, in the order of their last writes.
    pub(super) fn take_ranges(&mut self) -> Vec<WrittenRange> {
        let (mut pieces, mut ranges) = (std::mem::take(&mut self.pieces).into_iter().peekable(), Vec::new());
        self.bytes = 0;
        while let Some((address, Piece { mut data, mut order, kind })) = pieces.next() {
            while let Some((_, next)) = pieces.next_if(|(start, next)| {
                let are_data = kind == WrittenKind::Once && next.kind == kind;
                are_data && *start == address + data.len() as u64 && data.len() + next.data.len() <= PART_BYTES
            }) {
                data.extend(next.data);
                order = order.max(next.order);
            }
            ranges.push((order, WrittenRange { address, bytes: data.len() as u32, digest: digest(&data), kind }));
        }
        ranges.sort_by_key(|&(order, _)| order);
        ranges.into_iter().map(|(_, range)| range).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{Rng, SeedableRng, rngs::SmallRng};

    #[test]
    fn it_agrees_with_a_plain_array_however_the_writes_overlap() {
        let (mut random, mut written, mut plain) = (SmallRng::seed_from_u64(0), Written::default(), [None; 96]);
        for _ in 0..3000 {
            let (start, bytes) = (random.random_range(0..64), random.random_range(1..32));
            let (range, address) = (&mut plain[start..start + bytes], start as u64);
            let wanted = range.iter().copied().collect::<Option<Vec<u8>>>().map(|data| digest(&data));
            assert_eq!(written.find(address, bytes as u32).map(|(digest, _)| digest), wanted);
            if random.random_ratio(1, 4) {
                assert_eq!(written.remove(address, bytes as u32), range.iter().any(Option::is_some));
                range.fill(None);
            } else {
                let data = Vec::from_iter(range.iter_mut().map(|byte| *byte.insert(random.random())));
                written.write(address, &data);
            }
            assert_eq!(written.bytes, plain.iter().flatten().count());
        }
    }

    #[test]
    fn a_stream_gives_the_same_ranges_however_it_is_cut() {
        let ranges = |cut: usize| {
            let mut written = Written::default();
            for start in (0..240).step_by(cut) {
                written.write(0x1000 + start as u64, &Vec::from_iter(start as u8..(start + cut) as u8));
                written.write(0, &[(start + cut) as u8]);
            }
            written.take_ranges()
        };
        assert_eq!(ranges(16), ranges(120));
        let kinds = Vec::from_iter(ranges(16).iter().map(|range| (range.kind, range.bytes)));
        assert_eq!(kinds, [(WrittenKind::Once, 240), (WrittenKind::Pointer, 1)]);
    }
}
