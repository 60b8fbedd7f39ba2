//! Random operands, rich in the values at which arithmetic goes wrong.

use super::pipeline::{DATUMS, ROWS};
use rand::Rng;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use ttsim_isa::formats::DataFormat;

/// What a tile is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mix {
    /// Numbers near 1, whose sums round and cancel.
    Ordinary,
    /// Those, with a few special values, so that most long sums stay finite.
    Sprinkled,
    /// Half special values: zeros, denormals, infinities, NaNs, the ends of the range, and ties for rounding.
    Special,
    /// Any bits.
    Noise,
}

impl Mix {
    /// Any of the mixes.
    pub fn random(rng: &mut SmallRng) -> Self {
        pick(rng, &[Self::Ordinary, Self::Sprinkled, Self::Special, Self::Noise])
    }
}

/// One of `choices`.
pub fn pick<T: Copy>(rng: &mut SmallRng, choices: &[T]) -> T {
    *choices.choose(rng).expect("there is something to choose")
}

/// A tile of [`DATUMS`] datums as it lies in L1. That of a block format starts with an exponent for each row.
pub fn tile(rng: &mut SmallRng, format: DataFormat, mix: Mix) -> Vec<u8> {
    let mut bytes = Vec::new();
    if format.is_bfp() {
        let width = if format.has_short_exponent() { 5 } else { 8 };
        bytes.extend((0..ROWS).map(|_| exponent(rng, width, mix) as u8));
    }
    let (bits, start) = (format.bits() as usize, bytes.len());
    bytes.resize(start + DATUMS * bits / 8, 0);
    for index in 0..DATUMS {
        let shifted = (datum(rng, format, mix) << (index * bits % 8)).to_le_bytes();
        let place = &mut bytes[start + index * bits / 8..][..bits.div_ceil(8)];
        place.iter_mut().zip(shifted).for_each(|(byte, new)| *byte |= new);
    }
    bytes
}

/// The bits of one datum; of a block format, its sign and magnitude.
pub fn datum(rng: &mut SmallRng, format: DataFormat, mix: Mix) -> u32 {
    let exponent_bits = match format {
        DataFormat::Fp32 | DataFormat::Tf32 | DataFormat::Bf16 => 8,
        DataFormat::Fp16 | DataFormat::Fp8 => 5,
        _ => 0,
    };
    let mantissa_bits = format.bits() - 1 - exponent_bits;
    let mix = resolve(rng, mix);
    let exponent = if exponent_bits == 0 { 0 } else { exponent(rng, exponent_bits, mix) };
    let (all, noise) = ((1 << mantissa_bits) - 1, rng.random::<u32>());
    let mantissa = if mix == Mix::Special {
        let place = 1 << rng.random_range(0..mantissa_bits);
        let tie = noise & !(place - 1) | place;
        pick(rng, &[0, 0, 0, 1, all, place, tie, tie - 1, noise])
    } else {
        noise
    };
    u32::from(rng.random::<bool>()) << (format.bits() - 1) | exponent << mantissa_bits | mantissa & all
}

/// Decides whether one value of a mix is ordinary or special.
fn resolve(rng: &mut SmallRng, mix: Mix) -> Mix {
    match mix {
        Mix::Sprinkled if rng.random_ratio(1, 64) => Mix::Special,
        Mix::Special if rng.random() => Mix::Special,
        Mix::Noise => Mix::Noise,
        _ => Mix::Ordinary,
    }
}

fn exponent(rng: &mut SmallRng, bits: u32, mix: Mix) -> u32 {
    let (top, bias) = ((1 << bits) - 1, (1 << (bits - 1)) - 1);
    match mix {
        Mix::Ordinary | Mix::Sprinkled => rng.random_range(bias - 4..=bias + 4),
        Mix::Special => pick(rng, &[0, 0, 0, 1, bias, top - 1, top, top]),
        Mix::Noise => rng.random_range(0..=top),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::SeedableRng;
    use std::num::FpCategory;

    #[test]
    fn a_special_tile_has_every_category_of_float() {
        let bytes = tile(&mut SmallRng::seed_from_u64(0), DataFormat::Fp32, Mix::Special);
        let categories = Vec::from_iter(bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes).classify()));
        use FpCategory::*;
        assert!([Zero, Subnormal, Normal, Infinite, Nan].iter().all(|category| categories.contains(category)));
    }
}
