//! A timing wheel.

use borsh::{BorshDeserialize, BorshSerialize};
use std::collections::BTreeMap;
use ttsim_traces::Cycle;

/// Items that fall due at given cycles. The next `64 * WORDS` cycles have a slot each; later items wait in a map.
#[derive(Clone, Debug, BorshSerialize, BorshDeserialize)]
pub(crate) struct Wheel<T, const WORDS: usize> {
    slots: [[Vec<T>; 64]; WORDS],
    occupied: [u64; WORDS],
    later: BTreeMap<Cycle, Vec<T>>,
    earliest: Cycle,
}

impl<T, const WORDS: usize> Wheel<T, WORDS> {
    const SLOTS: u64 = 64 * WORDS as u64;

    pub fn new() -> Self {
        Self {
            slots: std::array::from_fn(|_| std::array::from_fn(|_| Vec::new())),
            occupied: [0; WORDS],
            later: BTreeMap::new(),
            earliest: Cycle::NEVER,
        }
    }

    /// When the first item falls due.
    #[inline]
    pub fn earliest(&self) -> Cycle {
        self.earliest
    }

    #[inline]
    fn place(at: Cycle) -> (usize, usize) {
        let slot = (at.0 % Self::SLOTS) as usize;
        (slot / 64, slot % 64)
    }

    /// Adds an item. No item, this one included, may be due before `now`.
    #[inline]
    pub fn push(&mut self, now: Cycle, at: Cycle, item: T) {
        self.earliest = self.earliest.min(at);
        if at - now < Self::SLOTS {
            let (word, bit) = Self::place(at);
            self.occupied[word] |= 1 << bit;
            self.slots[word][bit].push(item);
        } else {
            self.push_later(at, item);
        }
    }

    #[cold]
    fn push_later(&mut self, at: Cycle, item: T) {
        self.later.entry(at).or_default().push(item);
    }

    /// Moves the items that are due at [`Wheel::earliest`] into `due`, which must be empty.
    #[inline]
    pub fn take_earliest(&mut self, due: &mut Vec<T>) {
        let now = self.earliest;
        let (word, bit) = Self::place(now);
        self.occupied[word] &= !(1 << bit);
        std::mem::swap(due, &mut self.slots[word][bit]);
        self.earliest = self.next_occupied(now);
        if !self.later.is_empty() {
            due.extend(self.later.remove(&now).unwrap_or_default());
            self.earliest = self.later.first_key_value().map_or(self.earliest, |(&at, _)| at.min(self.earliest));
        }
    }

    #[inline]
    fn next_occupied(&self, now: Cycle) -> Cycle {
        let mut at = now;
        while at - now < Self::SLOTS {
            let (word, bit) = Self::place(at);
            match self.occupied[word] >> bit {
                0 => at += 64 - bit as u32,
                ahead => return at + ahead.trailing_zeros(),
            }
        }
        Cycle::NEVER
    }
}
