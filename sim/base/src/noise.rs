//! What memory holds before it is first written, if that is not to be zeros.

use borsh::{BorshDeserialize, BorshSerialize};

/// Noise repeats after so many words, so that a checkpoint can compress it. No page's size shares a factor with this.
const PERIOD_WORDS: u64 = 8191;

/// Random bytes that depend only on a seed, their memory and their address, and so on no order of accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Noise {
    seed: u64,
    /// Where the memory starts in the sequence.
    start: u64,
}

/// SplitMix64's output function.
fn mix(value: u64) -> u64 {
    let value = value.wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let value = (value ^ value >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let value = (value ^ value >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
    value ^ value >> 31
}

impl Noise {
    /// The noise of a seed.
    pub fn new(seed: u64) -> Self {
        Self { seed: mix(seed), start: 0 }
    }

    /// That of one of several memories.
    pub fn part(self, index: usize) -> Self {
        Self { start: mix(self.start << 32 ^ index as u64) % PERIOD_WORDS, ..self }
    }

    /// The word with this index.
    pub fn word(self, index: usize) -> u64 {
        mix(self.seed.wrapping_add((self.start + index as u64) % PERIOD_WORDS))
    }

    /// Copies the bytes from `address` on.
    pub fn fill(self, address: usize, bytes: &mut [u8]) {
        let (head, rest) = bytes.split_at_mut((address.wrapping_neg() % 8).min(bytes.len()));
        head.copy_from_slice(&self.word(address / 8).to_le_bytes()[address % 8..][..head.len()]);
        let ((words, tail), first) = (rest.as_chunks_mut(), address.div_ceil(8));
        words.iter_mut().zip(first..).for_each(|(word, index)| *word = self.word(index).to_le_bytes());
        tail.copy_from_slice(&self.word(first + words.len()).to_le_bytes()[..tail.len()]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_depends_on_its_seed_memory_and_address_and_not_on_the_access() {
        let bytes = |noise: Noise, range: std::ops::Range<usize>| {
            let mut bytes = vec![0; range.len()];
            noise.fill(range.start, &mut bytes);
            bytes
        };
        let whole = bytes(Noise::new(0), 0..40);
        for range in [0..0, 3..5, 3..8, 5..29, 8..17, 39..40] {
            assert_eq!(bytes(Noise::new(0), range.clone()), whole[range]);
        }
        for other in [Noise::new(1), Noise::new(0).part(0), Noise::new(0).part(1)] {
            assert_ne!(bytes(other, 0..40), whole);
        }
    }
}
