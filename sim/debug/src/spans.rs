//! A value for each byte of a memory, kept by ranges.

use std::collections::BTreeMap;
use std::ops::Range;

/// Past this, everything is forgotten, which can hide a finding but not make one.
const MOST_SPANS: usize = 1 << 15;

/// Ranges that do not overlap: by its end, each one's start and value.
pub(crate) struct Spans<T>(BTreeMap<u64, (u64, T)>);

impl<T> Default for Spans<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Clone> Spans<T> {
    /// The values of the bytes in `range`, in order.
    #[inline]
    pub(crate) fn within(&self, range: &Range<u64>) -> impl Iterator<Item = &T> {
        let (start, end) = (range.start, range.end);
        let spans = if self.0.is_empty() { Default::default() } else { self.0.range(start.saturating_add(1)..) };
        spans.take_while(move |(_, span)| span.0 < end).map(|(_, span)| &span.1)
    }

    pub(crate) fn retain(&mut self, keeps: impl Fn(&T) -> bool) {
        self.0.retain(|_, span| keeps(&span.1));
    }

    #[inline]
    pub(crate) fn remove(&mut self, range: &Range<u64>) {
        if !self.0.is_empty() {
            self.cut_out(range);
        }
    }

    fn cut_out(&mut self, range: &Range<u64>) {
        while let Some((&end, span)) = self.0.range_mut(range.start.saturating_add(1)..).next()
            && span.0.max(range.start) < range.end
        {
            let before = (span.0 < range.start).then(|| span.clone());
            if end > range.end {
                span.0 = range.end;
            } else {
                self.0.remove(&end);
            }
            self.0.extend(before.map(|before| (range.start, before)));
            if end >= range.end {
                break;
            }
        }
    }

    pub(crate) fn insert(&mut self, range: &Range<u64>, value: T) {
        match self.0.get_mut(&range.end) {
            _ if range.is_empty() => {}
            Some(span) if span.0 == range.start => span.1 = value,
            _ => {
                self.remove(range);
                if self.0.len() >= MOST_SPANS {
                    self.0.clear();
                }
                self.0.insert(range.end, (range.start, value));
            }
        }
    }

    /// Inserts, and takes in the range that ends where this one starts if its value is `like` this one.
    pub(crate) fn append(&mut self, range: &Range<u64>, value: T, like: impl Fn(&T) -> bool) {
        let start = self.0.get(&range.start).filter(|span| like(&span.1)).map_or(range.start, |span| span.0);
        self.insert(&(start..range.end), value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_agree_with_a_value_for_each_byte() {
        let (mut spans, mut bytes, mut seed) = (Spans::default(), [None; 64], 1_u64);
        let mut random = |limit: u64| {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (seed >> 33) % limit
        };
        for step in 0..2000 {
            let start = random(56);
            let (range, value) = (start..start + random(9), (random(4) != 0).then_some(step));
            match value {
                Some(value) => spans.insert(&range, value),
                None => spans.remove(&range),
            }
            bytes[range.start as usize..range.end as usize].fill(value);
            for (address, byte) in (0..).zip(bytes) {
                assert_eq!(spans.within(&(address..address + 1)).copied().collect::<Vec<_>>(), Vec::from_iter(byte));
            }
        }
    }
}
