//! A generator of cases for each unit.

mod fpu;
mod pack;
mod sfpu;
mod unpack;

use super::Case;
use rand::SeedableRng;
use rand::rngs::SmallRng;

/// A source of cases.
pub struct Generator {
    /// The unit that its cases exercise.
    pub unit: &'static str,
    generate: fn(&mut Case, &mut SmallRng),
}

impl Generator {
    /// The case with this seed.
    pub fn case(&self, seed: u64) -> Case {
        let mut case = Case::default();
        (self.generate)(&mut case, &mut SmallRng::seed_from_u64(seed));
        case
    }
}

/// Every generator.
pub const GENERATORS: &[Generator] = &[
    Generator { unit: "unpack", generate: unpack::generate },
    Generator { unit: "fpu", generate: fpu::generate },
    Generator { unit: "sfpu", generate: sfpu::generate },
    Generator { unit: "pack", generate: pack::generate },
];
