//! Mutations that keep an input's steps whole, which those of libFuzzer seldom do.

use rand::{Rng, SeedableRng, rngs::SmallRng};

/// The inputs of most targets are one byte and then steps of this size. The others do not mind.
const STEP_BYTES: usize = 8;

/// Makes a few changes, which the seed decides.
pub fn mutate(input: &mut Vec<u8>, seed: u64) {
    let mut random = SmallRng::seed_from_u64(seed);
    for _ in 0..1 << random.random_range(0..3) {
        input.resize(input.len().max(1 + STEP_BYTES), 0);
        let mut place = || 1 + STEP_BYTES * random.random_range(0..(input.len() - 1) / STEP_BYTES);
        let (at, other) = (place(), place());
        let (step, byte) = (at..at + STEP_BYTES, at + random.random_range(0..STEP_BYTES));
        // Most fields of an instruction or register work with few of their bits set.
        let sparse = (0..random.random_range(1..4)).fold(u64::MAX, |bits, _| bits & random.random::<u64>());
        match random.random_range(0..10) {
            0 => drop(input.drain(step)),
            1 => drop(input.splice(at..at, input[other..][..STEP_BYTES].to_vec())),
            2 | 3 => drop(input.splice(at..at, (sparse & !0xFFFF | u64::from(random.random::<u16>())).to_le_bytes())),
            4 => input[step][4..7].copy_from_slice(&sparse.to_le_bytes()[..3]),
            5 => input[step][4..7].fill(0xFF),
            6 => input[0] ^= 1 << random.random_range(0..8),
            7 => input[byte] = random.random(),
            _ => input[byte] ^= 1 << random.random_range(0..8),
        }
    }
}
