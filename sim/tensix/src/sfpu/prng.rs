//! Each lane's pseudo-random generator. `VectorUnit.md#prng`

use super::lanes::{Mask, lanewise, overwrite};
use super::operation::Operation;
use super::variant::Variant;
use super::{Datapath, SeedWriter, Sfpu};
use crate::unit::Context;
use ttsim_isa::Arch;
use ttsim_isa::tensix::sfpu::SfpuInstruction;
use ttsim_isa::vector::{Vector, next_random};
use ttsim_traces::Cycle;

/// The source of `SFPMOV` that names the generator.
pub(super) const PRNG: u8 = 9;
/// How long tt-llk's `init_prng_seed` waits. Cards need some such time, but a seed takes effect at once here.
const SEEDING_CYCLES: u32 = 600;

impl Datapath {
    /// Each lane's random bits. The generators of `lanes` move on.
    #[inline(always)]
    pub(super) fn advance_prng(&mut self, lanes: Mask) -> Vector {
        let random = self.prng;
        overwrite(&mut self.prng, lanes, &lanewise!(|lane| next_random(random[lane])));
        random
    }
}

impl Sfpu {
    /// Follows a write to `PRNG_SEED_Seed_Val`. The manual omits how a seed spreads: from the last lane down, each
    /// gets it two steps further on.
    pub(crate) fn seed_prng(&mut self, arch: Arch, now: Cycle, seed: u32, writer: SeedWriter) {
        let variant = Variant::of(arch);
        if writer == SeedWriter::ConfigUnit && !variant.instructions_seed {
            return;
        }
        let mut state = (0..variant.seed_steps).fold(seed, |state, _| next_random(state));
        for lane in self.datapath.prng.iter_mut().rev() {
            *lane = state;
            state = next_random(next_random(state));
        }
        self.seeded_at = now + SEEDING_CYCLES;
    }
}

/// Notes an operation that uses random bits within [`SEEDING_CYCLES`] of a seed.
#[cold]
pub(super) fn note_early_draw(operation: &Operation, context: &mut Context) {
    let draws = match SfpuInstruction::decode(operation.issued.word) {
        Some(SfpuInstruction::SfpMov(i)) => i.mod1 & 8 != 0 && operation.vc == PRNG,
        Some(SfpuInstruction::SfpStochRnd(i)) => !matches!(i.rounding_mode, 0 | 2),
        Some(SfpuInstruction::SfpCast(i)) => i.mod1 % 4 == 1,
        _ => false,
    };
    if draws {
        let what =
            "the SFPU draws random bits within 600 cycles of being seeded; a card may not be using the new seed yet";
        context.events.unmodelled(operation.issued.site, what);
    }
}
