//! A pool of values that are named by index.

use borsh::{BorshDeserialize, BorshSerialize};
use std::ops::{Index, IndexMut};

/// Values whose places are used again, so that a busy network allocates nothing.
#[derive(Clone, Debug, BorshSerialize, BorshDeserialize)]
pub(crate) struct Slab<T> {
    values: Vec<T>,
    vacant: Vec<u32>,
}

impl<T> Slab<T> {
    pub fn new() -> Self {
        Self { values: Vec::new(), vacant: Vec::new() }
    }

    #[inline]
    pub fn insert(&mut self, value: T) -> u32 {
        if let Some(id) = self.vacant.pop() {
            self[id] = value;
            return id;
        }
        self.values.push(value);
        (self.values.len() - 1) as u32
    }

    #[inline]
    pub fn remove(&mut self, id: u32) {
        self.vacant.push(id);
    }

    pub fn is_empty(&self) -> bool {
        self.values.len() == self.vacant.len()
    }
}

impl<T> Index<u32> for Slab<T> {
    type Output = T;
    #[inline]
    fn index(&self, id: u32) -> &T {
        &self.values[id as usize]
    }
}

impl<T> IndexMut<u32> for Slab<T> {
    #[inline]
    fn index_mut(&mut self, id: u32) -> &mut T {
        &mut self.values[id as usize]
    }
}
