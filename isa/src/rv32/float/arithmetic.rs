//! The cores' floating-point arithmetic, on raw bits. `BabyRISCV/InstructionSet.md`
//!
//! Every value of these formats, and every product of two, is exact in an `f64`.

use crate::vector::multiply_add;
use std::cmp::Ordering;

bitflags::bitflags! {
    /// The exception flags of `fcsr`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Exceptions: u32 {
        /// `NX`
        const INEXACT = 1 << 0;
        /// `UF`
        const UNDERFLOW = 1 << 1;
        /// `OF`
        const OVERFLOW = 1 << 2;
        /// `NV`
        const INVALID = 1 << 4;
    }
}

impl Exceptions {
    fn raise_if(&mut self, condition: bool, exceptions: Self) {
        if condition {
            *self |= exceptions;
        }
    }
}

/// A binary floating-point format, and how results are rounded to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Precision {
    exponent_bits: u32,
    mantissa_bits: u32,
    truncates: bool,
}

/// Two to a power that an `f64` holds as a normal number.
fn power_of_two(power: i32) -> f64 {
    f64::from_bits(((1023 + power) as u64) << 52)
}

/// `a + b`, with the last bit set if anything was lost, so that a later rounding to fewer bits is correct.
fn sum_rounded_to_odd(a: f64, b: f64) -> f64 {
    let sum = a + b;
    let part = sum - a;
    let error = (a - (sum - part)) + (b - part);
    match error.partial_cmp(&0.0) {
        Some(Ordering::Greater) if sum.to_bits() & 1 == 0 => sum.next_up(),
        Some(Ordering::Less) if sum.to_bits() & 1 == 0 => sum.next_down(),
        _ => sum,
    }
}

impl Precision {
    /// FP32.
    pub(in crate::rv32) const SINGLE: Self = Self { exponent_bits: 8, mantissa_bits: 23, truncates: false };
    /// FP16.
    pub const HALF: Self = Self { exponent_bits: 5, mantissa_bits: 10, truncates: false };

    /// BF16, rounded to nearest even or else towards zero.
    pub const fn bfloat(nearest: bool) -> Self {
        Self { exponent_bits: 8, mantissa_bits: 7, truncates: !nearest }
    }

    pub(in crate::rv32) const fn sign(self) -> u32 {
        1 << (self.exponent_bits + self.mantissa_bits)
    }

    const fn hidden_bit(self) -> u32 {
        1 << self.mantissa_bits
    }

    const fn infinity(self) -> u32 {
        self.sign() - self.hidden_bit()
    }

    const fn nan(self) -> u32 {
        self.infinity() | self.hidden_bit() >> 1
    }

    const fn bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    /// The bits of a register above a value, which are all ones.
    pub(super) const fn nan_box(self) -> u32 {
        !(self.sign() | (self.sign() - 1))
    }

    /// The value in a register, which is NaN unless it is boxed.
    pub(super) fn unboxed(self, register: u32) -> u32 {
        if !register & self.nan_box() == 0 { register & !self.nan_box() } else { self.nan() }
    }

    fn is_signalling(self, bits: u32) -> bool {
        (self.infinity() + 1..self.nan()).contains(&(bits & !self.sign()))
    }

    fn flushed(self, bits: u32) -> u32 {
        if bits & self.infinity() == 0 { bits & self.sign() } else { bits }
    }

    fn value(self, bits: u32) -> f64 {
        let (exponent, mantissa) = ((bits & self.infinity()) >> self.mantissa_bits, bits % self.hidden_bit());
        let magnitude = match (bits & !self.sign()).cmp(&self.infinity()) {
            Ordering::Greater => f64::NAN,
            Ordering::Equal => f64::INFINITY,
            Ordering::Less => {
                let significand = if exponent == 0 { mantissa } else { mantissa | self.hidden_bit() };
                f64::from(significand) * power_of_two(exponent.max(1) as i32 - self.bias() - self.mantissa_bits as i32)
            }
        };
        if bits & self.sign() == 0 { magnitude } else { -magnitude }
    }

    /// The values of operands. A signalling NaN among them is invalid.
    fn operands<const N: usize>(self, operands: [u32; N], raised: &mut Exceptions) -> [f64; N] {
        raised.raise_if(operands.iter().any(|&bits| self.is_signalling(bits)), Exceptions::INVALID);
        operands.map(|bits| self.value(bits))
    }

    /// Rounds as IEEE 754 does, with denormals.
    pub(in crate::rv32) fn round(self, value: f64, raised: &mut Exceptions) -> u32 {
        let sign = if value.is_sign_negative() { self.sign() } else { 0 };
        if !value.is_finite() {
            return if value.is_nan() { self.nan() } else { sign | self.infinity() };
        }
        let least = 1 - self.bias();
        let exponent = ((value.abs().to_bits() >> 52) as i32 - 1023).max(least);
        let scaled = value.abs() * power_of_two(self.mantissa_bits as i32 - exponent);
        let whole = |scaled: f64| if self.truncates { scaled.trunc() } else { scaled.round_ties_even() };
        let bits = (((exponent - least) as u64) << self.mantissa_bits) + whole(scaled) as u64;
        if bits >= self.infinity().into() {
            *raised |= Exceptions::OVERFLOW | Exceptions::INEXACT;
            return sign | (self.infinity() - u32::from(self.truncates));
        }
        if whole(scaled) != scaled {
            *raised |= Exceptions::INEXACT;
            raised.raise_if(whole(2.0 * scaled) < f64::from(2 * self.hidden_bit()), Exceptions::UNDERFLOW);
        }
        sign | bits as u32
    }

    /// `a * b + c`, with denormals counting as zeros. In FP32 it is only partly fused.
    pub(in crate::rv32) fn multiply_add(self, a: u32, b: u32, c: u32, raised: &mut Exceptions) -> u32 {
        let [x, y, z] = self.operands([a, b, c].map(|bits| self.flushed(bits)), raised);
        let exact = sum_rounded_to_odd(x * y, z);
        let result = match self {
            Self::SINGLE => multiply_add(a, b, c),
            _ => self.flushed(self.round(exact, raised)),
        };
        let value = self.value(result);
        if exact.is_nan() {
            raised.raise_if(!x.is_nan() && !y.is_nan() && ((x * y).is_nan() || !z.is_nan()), Exceptions::INVALID);
        } else if value != exact {
            *raised |= Exceptions::INEXACT;
            raised.raise_if(value.is_infinite(), Exceptions::OVERFLOW);
            raised.raise_if(value == 0.0, Exceptions::UNDERFLOW);
        }
        result
    }

    pub(in crate::rv32) fn add(self, a: u32, b: u32, raised: &mut Exceptions) -> u32 {
        self.multiply_add(a, (self.bias() as u32) << self.mantissa_bits, b, raised)
    }

    pub(in crate::rv32) fn multiply(self, a: u32, b: u32, raised: &mut Exceptions) -> u32 {
        self.multiply_add(a, b, self.sign(), raised)
    }

    /// The magnitude of `a` with the sign of `b`.
    pub(in crate::rv32) fn with_sign(self, a: u32, b: u32) -> u32 {
        a & !self.sign() | b & self.sign()
    }

    /// The operand that is `wanted` (less or greater), or the one that is not NaN.
    pub(in crate::rv32) fn extreme(self, wanted: Ordering, a: u32, b: u32, raised: &mut Exceptions) -> u32 {
        match self.operands([a, b], raised) {
            [x, y] if x.is_nan() && y.is_nan() => self.nan(),
            [x, y] if y.is_nan() || (!x.is_nan() && x.total_cmp(&y) == wanted) => a,
            _ => b,
        }
    }

    pub(in crate::rv32) fn equal(self, a: u32, b: u32, raised: &mut Exceptions) -> bool {
        let [x, y] = self.operands([a, b], raised);
        x == y
    }

    /// Whether the operands are ordered and `test` holds. Any NaN is invalid.
    pub(in crate::rv32) fn compare(self, test: fn(Ordering) -> bool, a: u32, b: u32, raised: &mut Exceptions) -> bool {
        let order = self.value(a).partial_cmp(&self.value(b));
        raised.raise_if(order.is_none(), Exceptions::INVALID);
        order.is_some_and(test)
    }

    /// The one bit that `fclass` gives.
    pub(in crate::rv32) fn class(self, bits: u32) -> u32 {
        let magnitude = bits & !self.sign();
        if magnitude > self.infinity() {
            return if self.is_signalling(bits) { 1 << 8 } else { 1 << 9 };
        }
        let rank = [1, self.hidden_bit(), self.infinity()].into_iter().filter(|&least| magnitude >= least).count();
        if bits & self.sign() == 0 { 1 << (4 + rank) } else { 1 << (3 - rank) }
    }

    pub(super) fn convert(self, from: Self, bits: u32, raised: &mut Exceptions) -> u32 {
        let [value] = from.operands([bits], raised);
        self.round(value, raised)
    }

    /// The nearest integer of `width` bits.
    pub(in crate::rv32) fn integer(self, bits: u32, width: u32, signed: bool, raised: &mut Exceptions) -> u32 {
        let least = if signed { -power_of_two(width as i32 - 1) } else { 0.0 };
        let (value, most) = (self.value(bits), least + power_of_two(width as i32) - 1.0);
        let nearest = value.round_ties_even();
        // `min` turns a NaN into the greatest integer.
        let result = nearest.min(most).max(least);
        raised.raise_if(result != value, if result == nearest { Exceptions::INEXACT } else { Exceptions::INVALID });
        result as i64 as u32
    }
}
