//! Each lane's pseudo-random generator. `VectorUnit.md#prng`

use super::Datapath;
use super::lanes::{Mask, lanewise, overwrite};
use ttsim_isa::vector::{LANES, Vector, next_random};

impl Datapath {
    /// Each lane's random bits. The generators of `lanes` move on.
    #[inline(always)]
    pub(super) fn advance_prng(&mut self, lanes: Mask) -> Vector {
        let random = self.prng;
        overwrite(&mut self.prng, lanes, &lanewise!(|lane| next_random(random[lane])));
        random
    }

    /// The manual omits how a seed spreads: after 32 steps, each lane from the last down gets it two steps further on.
    pub(super) fn seed_prng(&mut self, seed: u32) {
        let mut state = (0..LANES).fold(seed, |state, _| next_random(state));
        for lane in self.prng.iter_mut().rev() {
            state = next_random(next_random(state));
            *lane = state;
        }
    }
}
