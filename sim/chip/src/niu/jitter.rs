//! Random delays, which bring out races that the usual timing hides.
//!
//! A packet may be held before it is sent and before it is taken in. Each lane stays first in, first out at both ends,
//! so nothing arrives in an order that the NoC forbids.

use super::Niu;
use rand::{Rng, SeedableRng, rngs::SmallRng};
use ttsim_traces::Cycle;

/// Where in an NIU a packet is held, or that a store is.
#[derive(Clone, Copy)]
pub(super) enum Stage {
    Request,
    Response,
    Arrival,
    Store,
}

impl Niu {
    /// `at`, or with jitter a later cycle.
    #[inline]
    pub(super) fn jittered(&self, stage: Stage, at: Cycle) -> Cycle {
        self.jitter.map_or(at, |key| at + delay(key, stage, at, self.timing.most_jitter))
    }
}

/// The cycles by which a core's stores to L1 are late, if it overtakes them in cycle `at`.
pub(crate) fn store_delay(seed: u64, at: Cycle, most: u32) -> u32 {
    delay(seed.rotate_left(40), Stage::Store, at, most)
}

/// Each order of magnitude is as likely as the next. The delay depends on nothing that the order of simulation can
/// change.
#[cold]
fn delay(key: u64, stage: Stage, at: Cycle, most: u32) -> u32 {
    let mut random = SmallRng::seed_from_u64(key ^ (at.0 << 2 | stage as u64));
    let limit = most >> random.random_range(0..=most.max(1).ilog2());
    random.random_range(0..=limit)
}
