//! Simulated time.

use borsh::{BorshDeserialize, BorshSerialize};
use std::fmt;
use std::ops::{Add, AddAssign, Sub};

/// A point in simulated time. Durations are plain integers, so two points cannot be added.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, BorshSerialize, BorshDeserialize)]
pub struct Cycle(pub u64);

impl Cycle {
    /// Power-on.
    pub const ZERO: Self = Self(0);
    /// Later than any run, with room left so that adding a latency, or counting a cycle's eighths, cannot overflow.
    pub const NEVER: Self = Self(1 << 59);

    /// The cycles from `earlier` to `self`, or zero if `earlier` is not earlier.
    #[inline]
    pub fn since(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.0)
    }
}

impl Add<u32> for Cycle {
    type Output = Self;
    #[inline]
    fn add(self, cycles: u32) -> Self {
        Self(self.0 + u64::from(cycles))
    }
}

impl AddAssign<u32> for Cycle {
    #[inline]
    fn add_assign(&mut self, cycles: u32) {
        *self = *self + cycles;
    }
}

impl Sub for Cycle {
    type Output = u64;
    #[inline]
    fn sub(self, earlier: Self) -> u64 {
        self.0 - earlier.0
    }
}

impl fmt::Display for Cycle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
