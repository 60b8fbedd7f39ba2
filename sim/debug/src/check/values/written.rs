//! Which bytes of a memory have been written.

use std::ops::Range;

const PAGE_BYTES: u64 = 2048;
const WORDS: usize = PAGE_BYTES as usize / 64;
/// The states of a page. Any higher one is this much more than the index of its bits.
const UNWRITTEN: u32 = 0;
const WRITTEN: u32 = 1;
const FIRST_MIXED: u32 = 2;

/// A state for each page, and a bit for each byte of those that are only partly written. Bytes beyond the memory count
/// as written.
pub(super) struct WrittenBytes {
    pages: Vec<u32>,
    bits: Vec<Bits>,
    /// The states whose bits no page has.
    spare: Vec<u32>,
}

struct Bits {
    words: [u64; WORDS],
    /// Those that are set.
    count: u32,
}

/// Cuts a range into units of `size`: the number of each, and the part of it that is covered.
#[inline]
fn pieces(range: &Range<u64>, size: u64) -> impl Iterator<Item = (usize, Range<u64>)> + use<> {
    let Range { start, end } = *range;
    let units = start / size..if start < end { end.div_ceil(size) } else { 0 };
    units.map(move |unit| (unit as usize, start.saturating_sub(unit * size)..(end - unit * size).min(size)))
}

#[inline]
fn mask(bits: &Range<u64>) -> u64 {
    u64::MAX >> (64 - (bits.end - bits.start)) << bits.start
}

impl WrittenBytes {
    pub(super) fn new(bytes: u64) -> Self {
        // The allocator leaves fresh zeroed memory untouched.
        Self { pages: vec![UNWRITTEN; bytes.div_ceil(PAGE_BYTES) as usize], bits: Vec::new(), spare: Vec::new() }
    }

    /// Whether the range lies in one page that is all written, as most do.
    #[inline(always)]
    fn is_plain(&self, range: &Range<u64>) -> bool {
        let page = range.start / PAGE_BYTES;
        // A host's write is seen before the chip refuses it, so it may be in the very last page. That is not plain.
        let page_end = (page + 1).wrapping_mul(PAGE_BYTES);
        range.end <= page_end && self.pages.get(page as usize).is_none_or(|&state| state == WRITTEN)
    }

    #[inline(always)]
    pub(super) fn set(&mut self, range: &Range<u64>) {
        if !self.is_plain(range) {
            self.change(range, true);
        }
    }

    pub(super) fn clear(&mut self, range: &Range<u64>) {
        self.change(range, false);
    }

    fn change(&mut self, range: &Range<u64>, is_written: bool) {
        let goal = if is_written { WRITTEN } else { UNWRITTEN };
        for (page, part) in pieces(range, PAGE_BYTES) {
            let Some(state) = self.pages.get_mut(page) else { return };
            if *state == goal {
                continue;
            }
            if part != (0..PAGE_BYTES) {
                if *state < FIRST_MIXED {
                    let (word, count) = if is_written { (0, 0) } else { (u64::MAX, PAGE_BYTES as u32) };
                    *state = self.spare.pop().unwrap_or(self.bits.len() as u32 + FIRST_MIXED);
                    match self.bits.get_mut((*state - FIRST_MIXED) as usize) {
                        Some(bits) => *bits = Bits { words: [word; WORDS], count },
                        None => self.bits.push(Bits { words: [word; WORDS], count }),
                    }
                }
                let Bits { words, count } = &mut self.bits[(*state - FIRST_MIXED) as usize];
                for (index, bits) in pieces(&part, 64) {
                    let changed = mask(&bits) & if is_written { !words[index] } else { words[index] };
                    words[index] ^= changed;
                    *count = if is_written { *count + changed.count_ones() } else { *count - changed.count_ones() };
                }
                if *count % PAGE_BYTES as u32 != 0 {
                    continue;
                }
            }
            self.spare.extend(Some(std::mem::replace(state, goal)).filter(|&state| state >= FIRST_MIXED));
        }
    }

    /// The first address in `range` that is written, or that is not.
    fn find(&self, range: &Range<u64>, is_written: bool) -> Option<u64> {
        pieces(range, PAGE_BYTES).find_map(|(page, part)| {
            let offset = match self.pages.get(page).copied().unwrap_or(WRITTEN) {
                state @ (UNWRITTEN | WRITTEN) => ((state == WRITTEN) == is_written).then_some(part.start),
                state => pieces(&part, 64).find_map(|(index, bits)| {
                    let word = self.bits[(state - FIRST_MIXED) as usize].words[index];
                    let found = mask(&bits) & if is_written { word } else { !word };
                    (found != 0).then(|| index as u64 * 64 + u64::from(found.trailing_zeros()))
                }),
            };
            Some(page as u64 * PAGE_BYTES + offset?)
        })
    }

    /// The first run of bytes in `range` that have not been written.
    #[inline(always)]
    pub(super) fn first_gap(&self, range: &Range<u64>) -> Option<Range<u64>> {
        let start = if self.is_plain(range) { None } else { self.find(range, false) }?;
        Some(start..self.find(&(start..range.end), true).unwrap_or(range.end))
    }

    /// All such runs.
    pub(super) fn gaps(&self, range: &Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let end = range.end;
        std::iter::successors(self.first_gap(range), move |gap| self.first_gap(&(gap.end..end)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gaps_agree_with_a_flag_for_each_byte() {
        const BYTES: u64 = 4 * PAGE_BYTES;
        let (mut written, mut flags, mut seed) = (WrittenBytes::new(BYTES), [false; BYTES as usize], 1_u64);
        let mut random = |limit: u64| {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (seed >> 33) % limit
        };
        for step in 0..400 {
            let (start, is_set) = (random(BYTES), random(2) == 0);
            let range = start..BYTES.min(start + random([5, 100, 5000][step % 3]));
            if is_set {
                written.set(&range)
            } else {
                written.clear(&range)
            }
            flags[range.start as usize..range.end as usize].fill(is_set);
            let from = random(BYTES);
            let expected = (from..BYTES).filter(|&address| !flags[address as usize]);
            assert!(written.gaps(&(from..BYTES + 9)).flatten().eq(expected), "step {step}");
        }
        assert!(written.bits.len() <= 4);
    }

    #[test]
    fn a_write_to_the_highest_addresses_changes_nothing() {
        let (mut written, highest) = (WrittenBytes::new(PAGE_BYTES), u64::MAX - 4..u64::MAX);
        written.set(&highest);
        assert_eq!(written.first_gap(&highest), None);
        assert_eq!(written.first_gap(&(0..PAGE_BYTES)), Some(0..PAGE_BYTES));
    }
}
