//! The adders in L1's ports, which give a packer `L1 += datum`. `Packers/Accumulation.md`

use super::datum::{REBIAS, from_fp16};
use super::late::{to_fp16, widen_exponent};
use crate::formats::DataFormat;
use crate::fp32::{EXPONENT, SIGN, flush_denormal};
use crate::{Arch, Simd};
use borsh::{BorshDeserialize, BorshSerialize};

const BF16_INFINITY: u16 = 0x7F80;
const FP16_MAX: u32 = 0x7FFF;

/// The addition that an output format selects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Adder {
    /// IEEE addition without denormals. Formats that have no adder of their own get this one.
    Fp32,
    /// Ties to even, with no denormals.
    Bf16,
    /// Ties to even, saturating.
    Fp16,
    /// Sign and magnitude, saturating.
    Int32,
    /// Wormhole's: the largest magnitude is an ordinary term, and a sum of -2^31 becomes zero.
    PlainInt32,
    /// Sign and magnitude, saturating.
    Int8,
    /// Saturating.
    Uint8,
}

impl Adder {
    /// The adder for `format`; `unsigned` modifies `Int8`.
    pub fn of(arch: Arch, format: DataFormat, unsigned: bool) -> Self {
        match (format, arch) {
            (DataFormat::Bf16, _) => Self::Bf16,
            (DataFormat::Fp16, _) => Self::Fp16,
            (DataFormat::Int32, Arch::Blackhole) => Self::Int32,
            (DataFormat::Int32, Arch::Wormhole) => Self::PlainInt32,
            (DataFormat::Int8, Arch::Blackhole) if unsigned => Self::Uint8,
            (DataFormat::Int8, Arch::Blackhole) => Self::Int8,
            _ => Self::Fp32,
        }
    }

    /// Adds each datum of `terms` to the one at the same place in `l1`.
    #[inline]
    pub fn accumulate(self, simd: Simd, l1: &mut [u8], terms: &[u8]) {
        #[cfg(target_arch = "x86_64")]
        if simd.avx2() {
            #[target_feature(enable = "avx2")]
            fn with_avx2(adder: Adder, l1: &mut [u8], terms: &[u8]) {
                adder.add_all(Simd::Auto, l1, terms);
            }
            use super::accumulate_avx2::{add_ordinary_bf16, add_ordinary_fp32};
            // SAFETY: `Simd::avx2` has found the instructions on this host.
            return unsafe {
                let done = match self {
                    Self::Fp32 => add_ordinary_fp32(l1, terms),
                    Self::Bf16 => add_ordinary_bf16(l1, terms),
                    _ => 0,
                };
                if done < l1.len() {
                    with_avx2(self, &mut l1[done..], &terms[done..]);
                }
            };
        }
        self.add_all(simd, l1, terms);
    }

    #[inline(always)]
    fn add_all(self, simd: Simd, l1: &mut [u8], terms: &[u8]) {
        match self {
            Self::Fp32 => words(l1, terms, add_fp32),
            Self::Bf16 if simd == Simd::Auto && all_finite(l1) && all_finite(terms) => {
                halves(l1, terms, add_finite_bf16);
            }
            Self::Bf16 => halves(l1, terms, add_bf16),
            Self::Fp16 => halves(l1, terms, add_fp16),
            Self::Int32 => words(l1, terms, |l1, term| add_sign_magnitude(l1, term, 31)),
            Self::PlainInt32 => words(l1, terms, add_plain_int32),
            Self::Int8 => pairs(l1, terms, |[l1], [term]| [add_sign_magnitude(l1.into(), term.into(), 7) as u8]),
            Self::Uint8 => pairs(l1, terms, |[l1], [term]| [l1.saturating_add(term)]),
        }
    }
}

#[inline(always)]
fn pairs<const BYTES: usize>(l1: &mut [u8], terms: &[u8], add: impl Fn([u8; BYTES], [u8; BYTES]) -> [u8; BYTES]) {
    for (sum, term) in l1.as_chunks_mut().0.iter_mut().zip(terms.as_chunks().0) {
        *sum = add(*sum, *term);
    }
}

#[inline(always)]
fn words(l1: &mut [u8], terms: &[u8], add: impl Fn(u32, u32) -> u32) {
    pairs(l1, terms, |l1, term| add(u32::from_le_bytes(l1), u32::from_le_bytes(term)).to_le_bytes());
}

#[inline(always)]
fn halves(l1: &mut [u8], terms: &[u8], add: impl Fn(u16, u16) -> u16) {
    pairs(l1, terms, |l1, term| add(u16::from_le_bytes(l1), u16::from_le_bytes(term)).to_le_bytes());
}

#[inline(always)]
fn all_finite(bf16s: &[u8]) -> bool {
    let mut largest = 0;
    for &bytes in bf16s.as_chunks().0 {
        largest = largest.max(u16::from_le_bytes(bytes) & BF16_INFINITY);
    }
    largest != BF16_INFINITY
}

#[inline(always)]
fn flushed_sum(a: u32, b: u32) -> f32 {
    f32::from_bits(flush_denormal(a)) + f32::from_bits(flush_denormal(b))
}

/// Drops the low `bits` bits, to nearest with ties to even.
#[inline(always)]
fn round_to_even(value: u32, bits: u32) -> u32 {
    (value + ((1 << (bits - 1)) - 1) + ((value >> bits) & 1)) >> bits
}

#[inline(always)]
fn add_fp32(l1: u32, term: u32) -> u32 {
    let sum = flushed_sum(l1, term);
    if sum.is_nan() { 0x7FC0_0000 } else { flush_denormal(sum.to_bits()) }
}

/// FP32 has more than twice BF16's precision, so rounding to it first changes no sum.
#[inline(always)]
fn add_finite_bf16(l1: u16, term: u16) -> u16 {
    round_to_even(flush_denormal(flushed_sum(u32::from(l1) << 16, u32::from(term) << 16).to_bits()), 16) as u16
}

/// A NaN counts as a large finite number: beyond any other in L1, and at its face value as a term.
fn add_bf16(l1: u16, term: u16) -> u16 {
    let infinite = |bits: u16| bits & 0x7FFF == BF16_INFINITY;
    let value = |bits: u16| {
        let exponent = i32::from(bits >> 7 & 0xFF);
        let magnitude = if exponent == 0 { 0.0 } else { f64::from(0x80 | bits & 0x7F) * 2_f64.powi(exponent - 134) };
        if bits & 0x8000 == 0 { magnitude } else { -magnitude }
    };
    if infinite(term) {
        if l1 == term ^ 0x8000 { 0x7FC0 } else { term }
    } else if l1 & 0x7FFF >= BF16_INFINITY {
        l1 & 0x8000 | BF16_INFINITY
    } else {
        round_to_even(flush_denormal(((value(l1) + value(term)) as f32).to_bits()), 16) as u16
    }
}

#[inline(always)]
fn add_fp16(l1: u16, term: u16) -> u16 {
    let sum = flushed_sum(widen_exponent(from_fp16(l1)), widen_exponent(from_fp16(term))).to_bits();
    let magnitude = match sum & !SIGN {
        0 if l1 & 0x7C00 >= 30 << 10 => FP16_MAX,
        0 => 0,
        // The exponent wraps, so that an underflow by more than one binade looks like an overflow.
        1..REBIAS => FP16_MAX,
        magnitude if magnitude & EXPONENT == REBIAS => 0,
        magnitude => round_to_even(magnitude - REBIAS, 13).min(FP16_MAX),
    };
    (to_fp16(sum & SIGN) | magnitude) as u16
}

#[inline(always)]
fn add_plain_int32(l1: u32, term: u32) -> u32 {
    let value = |bits: u32| if bits & SIGN == 0 { i64::from(bits) } else { -i64::from(bits & !SIGN) };
    let sum = value(l1) + value(term);
    let magnitude = sum.unsigned_abs().min((!SIGN).into()) as u32;
    if sum == i32::MIN.into() { 0 } else { u32::from(sum < 0) << 31 | magnitude }
}

/// The largest magnitude acts as an infinity.
#[inline(always)]
fn add_sign_magnitude(l1: u32, term: u32, magnitude_bits: u32) -> u32 {
    let largest = (1 << magnitude_bits) - 1;
    let value = |bits: u32| if bits > largest { -((bits & largest) as i32) } else { bits as i32 };
    let sum = value(l1).saturating_add(value(term));
    if term & largest == largest {
        term
    } else if l1 & largest == largest {
        l1
    } else {
        u32::from(sum < 0) << magnitude_bits | sum.unsigned_abs().min(largest)
    }
}
