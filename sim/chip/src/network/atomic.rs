//! Atomic requests, which work on 16 aligned bytes of L1. `NoC/Atomics.md`

use borsh::{BorshDeserialize, BorshSerialize};
use half::{bf16, f16};
use ttsim_base::Breach;
use ttsim_isa::rv32::AtomicOp;

/// The contents of `NOC_AT_LEN_BE` and `NOC_AT_DATA`.
#[derive(Clone, Copy, Debug, BorshSerialize, BorshDeserialize)]
pub(crate) struct Atomic {
    pub(crate) operation: u32,
    pub(crate) data: u32,
}

impl Atomic {
    /// Refuses an operation that the chip does not have.
    pub(crate) fn check(self, has_arithmetic: bool) -> Result<(), Breach> {
        if self.operation >> 15 & 1 != 0 && !has_arithmetic {
            return Err(self.unknown());
        }
        self.apply(&mut [0; 4])
    }

    pub(crate) fn apply(self, words: &mut [u32; 4]) -> Result<(), Breach> {
        use AtomicOp::{Add, And, Max, Maxu, Min, Minu, Or, Xor};
        let field = |shift: u32, width: u32| (self.operation >> shift) & ((1 << width) - 1);
        let word = &mut words[field(0, 2) as usize];
        match field(12, 4) {
            0 => {}
            1 => {
                let mask = u32::MAX >> (31 - field(2, 5));
                *word = word.wrapping_add(self.data) & mask | *word & !mask;
            }
            3 => {
                for (word, halves) in words.iter_mut().zip((2..10).step_by(2).map(|shift| field(shift, 2))) {
                    let mask = [0, 0xFFFF, 0xFFFF_0000, u32::MAX][halves as usize];
                    *word = self.data & mask | *word & !mask;
                }
            }
            4 if *word == field(2, 4) => *word = field(6, 4),
            4 => {}
            6 if field(2, 1) == 1 => *word = self.data,
            7 => words[field(2, 2) as usize] = self.data,
            9 => {
                let add = parallel_addition(field(0, 4)).ok_or_else(|| self.unknown())?;
                *words = words.map(|word| add(word, self.data));
            }
            10 if field(8, 4) == 3 => *word = self.data,
            10 if field(11, 1) == 1 => {
                *word = [Add, Xor, Or, And, Min, Max, Minu, Maxu][field(8, 3) as usize].apply(*word, self.data);
            }
            _ => return Err(self.unknown()),
        }
        Ok(())
    }

    fn unknown(self) -> Breach {
        Breach::rule(format!(
            "NOC_AT_LEN_BE is {:#x}, which is not an atomic operation that NoC/Atomics.md lists",
            self.operation
        ))
    }
}

/// The addition of one word to another in a format.
fn parallel_addition(format: u32) -> Option<fn(u32, u32) -> u32> {
    fn lanes(a: u32, b: u32, bits: usize, add: impl Fn(u32, u32) -> u32) -> u32 {
        let mask = (1 << bits) - 1;
        (0..32).step_by(bits).fold(0, |sum, shift| sum | (add(a >> shift & mask, b >> shift & mask) & mask) << shift)
    }
    /// Adds two floats whose exponents are under the mask `exponent`, with denormals as zeros.
    fn flushed(a: u32, b: u32, exponent: u32, add: impl Fn(u32, u32) -> u32) -> u32 {
        let flush = |bits: u32| if bits & exponent == 0 { bits & exponent.next_power_of_two() } else { bits };
        flush(add(flush(a), flush(b)))
    }
    Some(match format {
        0 | 8 => |a, b| flushed(a, b, 0x7F80_0000, |a, b| (f32::from_bits(a) + f32::from_bits(b)).to_bits()),
        1 | 9 => |a, b| {
            let add = |a: u32, b: u32| (f16::from_bits(a as u16) + f16::from_bits(b as u16)).to_bits().into();
            lanes(a, b, 16, |a, b| flushed(a, b, 0x7C00, add))
        },
        2 | 10 => |a, b| {
            let add = |a: u32, b: u32| (bf16::from_bits(a as u16) + bf16::from_bits(b as u16)).to_bits().into();
            lanes(a, b, 16, |a, b| flushed(a, b, 0x7F80, add))
        },
        4 | 12 | 13 => u32::wrapping_add,
        7 => |a, b| lanes(a, b, 8, |a, b| (a + b).min(0xFF)),
        15 => |a, b| lanes(a, b, 8, |a, b| a + b),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_operation_changes_what_the_manual_says() {
        const ONE: u32 = 0x3F80_0000;
        let cases = [
            ("increment wraps in its width", 0x1000 | 3 << 2 | 1, 3, [0, 0xAE, 0, 0], [0, 0xA1, 0, 0]),
            ("compare and swap, equal", 0x4000 | 9 << 6 | 5 << 2, 0, [5, 5, 0, 0], [9, 5, 0, 0]),
            ("compare and swap, unequal", 0x4000 | 9 << 6 | 5 << 2, 0, [0x15, 0, 0, 0], [0x15, 0, 0, 0]),
            ("swap by mask", 0x3000 | 0b1001 << 2, 0xAAAA_BBBB, [0; 4], [0xBBBB, 0xAAAA_0000, 0, 0]),
            ("swap by index", 0x7000 | 2 << 2, 7, [1; 4], [1, 1, 7, 1]),
            ("signed minimum", 0xA800 | 4 << 8 | 3, u32::MAX, [1; 4], [1, 1, 1, u32::MAX]),
            ("fp32 addition flushes denormals", 0x9000, 1, [1, ONE, 0, 0], [0, ONE, 0, 0]),
            ("bf16 addition", 0x9002, 0x3F80_4000, [0x3F80_3F80; 4], [0x4000_4040; 4]),
            ("u8 addition saturates", 0x9007, 0x01F0_0000, [0x0120_0005; 4], [0x02FF_0005; 4]),
        ];
        for (case, operation, data, mut words, expected) in cases {
            Atomic { operation, data }.apply(&mut words).unwrap();
            assert_eq!(words, expected, "{case}");
        }
        assert!(Atomic { operation: 0xF000, data: 0 }.apply(&mut [0; 4]).is_err());
    }
}
