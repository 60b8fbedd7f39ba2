//! Seeded contents. A manifest's seed must mean the same in every release, so the generator is fixed here.

use super::format::Format;
use super::shape::{Matrices, TILE};
use crate::error::{Result, ensure};
use serde::Deserialize;

/// The `random` table of a manifest's tensor.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table such as { seed = 1, low = -1, high = 1 }")]
pub(crate) struct Random {
    seed: u64,
    low: f64,
    high: f64,
    integers: bool,
    zero_blocks: f64,
    block: [usize; 2],
}

impl Default for Random {
    fn default() -> Self {
        Self { seed: 0, low: 0.0, high: 1.0, integers: false, zero_blocks: 0.0, block: [TILE; 2] }
    }
}

impl Random {
    /// The value of each element of a tensor.
    pub fn values(&self, format: Format, shape: &[usize]) -> Result<impl Fn(usize) -> f64 + use<>> {
        let Self { seed, low, high, zero_blocks, block, .. } = *self;
        let integers = self.integers || format.integers().is_some();
        let (low, high) = if integers { (low.ceil(), high.ceil()) } else { (low, high) };
        ensure!(
            low < high && (high - low).is_finite(),
            "the range from `low` = {} up to `high` = {} is empty or not finite",
            self.low,
            self.high
        );
        ensure!((0.0..=1.0).contains(&zero_blocks), "`zero_blocks` must be a fraction from 0 to 1");
        ensure!(!block.contains(&0), "`block` has no elements");
        let matrices = Matrices::of(shape)?;
        let zeroed = self.zeroed_blocks(matrices.blocks(block).iter().product());
        Ok(move |index| {
            if zeroed[matrices.locate(index, block).0] {
                return 0.0;
            }
            let value = low + (high - low) * uniform(seed, index);
            if integers { value.floor() } else { value }
        })
    }

    /// Picks exactly the share asked for, by selection sampling.
    fn zeroed_blocks(&self, count: usize) -> Vec<bool> {
        let mut wanted = (count as f64 * self.zero_blocks).round();
        let pick = |block: usize| {
            let picked = uniform(!self.seed, block) * ((count - block) as f64) < wanted;
            wanted -= f64::from(picked);
            picked
        };
        (0..count).map(pick).collect()
    }
}

/// The `index`-th output of SplitMix64, scaled to `0 <= x < 1`.
fn uniform(seed: u64, index: usize) -> f64 {
    let mut bits = seed.wrapping_add((index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    ((bits ^ bits >> 31) >> 11) as f64 / (1u64 << 53) as f64
}
