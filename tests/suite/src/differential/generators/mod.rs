//! A generator of cases for each unit.

mod fpu;
mod pack;
mod sfpu;
mod unpack;

use super::Case;
use rand::SeedableRng;
use rand::rngs::SmallRng;
use ttsim_isa::Arch;

/// A source of cases.
pub struct Generator {
    /// The unit that its cases exercise.
    pub unit: &'static str,
    /// The chips that it has cases for.
    pub chips: &'static [Arch],
    generate: fn(&mut Case, &mut SmallRng),
}

impl Generator {
    /// The case with this seed.
    pub fn case(&self, arch: Arch, seed: u64) -> Case {
        let mut case = Case::new(arch);
        (self.generate)(&mut case, &mut SmallRng::seed_from_u64(seed));
        case
    }
}

/// Every generator.
pub const GENERATORS: &[Generator] = &[
    Generator { unit: "unpack", chips: &[Arch::Blackhole], generate: unpack::generate },
    Generator { unit: "fpu", chips: &Arch::ALL, generate: fpu::generate },
    Generator { unit: "sfpu", chips: &Arch::ALL, generate: sfpu::generate },
    Generator { unit: "pack", chips: &[Arch::Blackhole], generate: pack::generate },
];
