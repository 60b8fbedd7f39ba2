//! The lanewise instructions of the simple sub-unit. Each returns the value for its destination.

use super::Datapath;
use super::lanes::{COLUMNS, Mask, all_if, lanes_where, lanewise, merge};
use super::lreg::GENERAL;
use super::operation::{Operation, mode_bits};
use super::prng::PRNG;
use ttsim_isa::tensix::sfpu::{SfpDivP2, SfpIAdd, SfpSetCc, SfpSetExp, SfpShft};
use ttsim_isa::vector::{self, EXPONENT, SIGN, Vector, negate_if_negative, order_key};

#[inline(always)]
pub(super) fn sign_extended(imm12: u32) -> u32 {
    ((imm12 << 20) as i32 >> 20) as u32
}

#[inline(always)]
fn negative(vector: &Vector) -> Mask {
    lanes_where!(|lane| vector[lane] & SIGN != 0)
}

impl Datapath {
    /// `function` of VB and VC in each lane.
    #[inline(always)]
    pub(super) fn map(&self, operation: &Operation, function: impl Fn(u32, u32) -> u32) -> Vector {
        let (b, c) = (&self.lregs[operation.vb], &self.lregs[operation.vc]);
        lanewise!(|lane| function(b[lane], c[lane]))
    }

    /// VC with the bits of `field` taken from `immediate` in an odd mode, and from VB in an even one.
    #[inline(always)]
    pub(super) fn set_field(&self, operation: &Operation, field: u32, mode: u8, immediate: u32) -> Vector {
        let from_vb = field & all_if(mode & 1 == 0);
        self.map(operation, |b, c| merge(field, merge(from_vb, b, immediate), c))
    }

    /// `SFPSETEXP`.
    #[inline(always)]
    pub(super) fn set_exponent(&self, operation: &Operation, SfpSetExp { imm8, mod1, .. }: SfpSetExp) -> Vector {
        match mod1 % 4 {
            0 => self.map(operation, |b, c| merge(EXPONENT, b << 23, c)),
            _ => self.set_field(operation, EXPONENT, mod1, imm8 << 23),
        }
    }

    /// `SFPDIVP2`.
    #[inline(always)]
    pub(super) fn scale(&self, operation: &Operation, SfpDivP2 { imm8, mod1, .. }: SfpDivP2) -> Vector {
        if mod1 & 1 == 0 {
            return self.map(operation, |_, c| merge(EXPONENT, imm8 << 23, c));
        }
        self.map(operation, |_, c| merge(EXPONENT & all_if(c & EXPONENT != EXPONENT), c.wrapping_add(imm8 << 23), c))
    }

    /// `SFPEXEXP`.
    #[inline(always)]
    pub(super) fn extract_exponent(&mut self, operation: &Operation, mod1: u8, enabled: Mask) -> Vector {
        let [biased, test_sign, _, invert] = mode_bits(mod1);
        let exponents = self.map(operation, |_, c| vector::exponent(c).wrapping_sub(if biased { 0 } else { 127 }));
        self.flag_result(operation, enabled, if test_sign { Some(negative(&exponents)) } else { None }, invert);
        exponents
    }

    /// `SFPIADD`.
    #[inline(always)]
    pub(super) fn add_integers(
        &mut self,
        operation: &Operation,
        SfpIAdd { imm12, mod1, .. }: SfpIAdd,
        enabled: Mask,
    ) -> Vector {
        let [immediate, subtract, keep_flags, invert] = mode_bits(mod1);
        let sums = match (immediate, subtract) {
            (true, _) => self.map(operation, |_, c| c.wrapping_add(sign_extended(imm12))),
            (false, true) => self.map(operation, |b, c| c.wrapping_sub(b)),
            (false, false) => self.map(operation, u32::wrapping_add),
        };
        self.flag_result(operation, enabled, if keep_flags { None } else { Some(negative(&sums)) }, invert);
        sums
    }

    /// `SFPLZ`.
    #[inline(always)]
    pub(super) fn leading_zeros(&mut self, operation: &Operation, mod1: u8, enabled: Mask) -> Vector {
        let [_, test_zero, skip_sign, invert] = mode_bits(mod1);
        let counts = self.map(operation, |_, c| (c & !(all_if(skip_sign) & SIGN)).leading_zeros());
        let nonzero = if test_zero { Some(lanes_where!(|lane| counts[lane] != u32::BITS)) } else { None };
        self.flag_result(operation, enabled, nonzero, invert);
        counts
    }

    /// The flags that go with a result are dropped if the result is.
    #[inline(always)]
    fn flag_result(&mut self, operation: &Operation, enabled: Mask, flags: Option<Mask>, invert: bool) {
        self.flags.update(enabled & all_if(operation.vd < GENERAL), flags, invert);
    }

    /// `SFPSHFT`.
    #[inline(always)]
    pub(super) fn shift(&self, operation: &Operation, SfpShft { imm12, mod1, .. }: SfpShft) -> Vector {
        let [immediate, arithmetic, shift_vc, _] = mode_bits(mod1);
        if immediate {
            let bits = &self.lregs[if shift_vc { operation.vc } else { operation.vb }];
            lanewise!(|lane| vector::shift(bits[lane], sign_extended(imm12), arithmetic))
        } else {
            self.map(operation, |b, c| vector::shift(b, c, arithmetic))
        }
    }

    /// `SFPABS`, which leaves a NaN its sign.
    #[inline(always)]
    pub(super) fn absolute(&self, operation: &Operation, float: bool) -> Vector {
        if float {
            self.map(operation, |_, c| if c & !SIGN > EXPONENT { c } else { c & !SIGN })
        } else {
            self.map(operation, |_, c| negate_if_negative(c))
        }
    }

    /// `SFPMOV`.
    #[inline(always)]
    pub(super) fn moved(&mut self, operation: &Operation, mod1: u8, enabled: Mask) -> Vector {
        match mode_bits(mod1) {
            [.., true] if operation.vc == PRNG => self.advance_prng(enabled),
            [.., true] => lanewise!(|lane| self.config.word(operation.vc)[lane % COLUMNS]),
            [negate, ..] => self.map(operation, |_, c| c ^ all_if(negate) & SIGN),
        }
    }

    /// `SFPCAST`.
    #[inline(always)]
    pub(super) fn cast(&mut self, operation: &Operation, mod1: u8, enabled: Mask) -> Vector {
        match mod1 % 4 {
            0 => self.map(operation, |_, c| vector::integer_to_float(c)),
            1 => {
                let random = self.advance_prng(enabled);
                lanewise!(|lane| vector::integer_to_float_stochastic(self.lregs[operation.vc][lane], random[lane]))
            }
            2 => self.absolute(operation, false),
            _ => self.map(operation, |_, c| c & SIGN | negate_if_negative(c)),
        }
    }

    /// `SFPARECIP`.
    #[inline(always)]
    pub(super) fn approximate(&self, operation: &Operation, mod1: u8) -> Vector {
        if mod1 >= 2 {
            return self.map(operation, |_, c| c & SIGN | vector::approximate_exponential(c & !SIGN));
        }
        let reciprocals = self.map(operation, |_, c| vector::approximate_reciprocal(c & !SIGN));
        let (b, c) = (&self.lregs[operation.vb], &self.lregs[operation.vc]);
        if mod1 == 0 {
            lanewise!(|lane| c[lane] & SIGN | reciprocals[lane])
        } else {
            lanewise!(|lane| merge(all_if(b[lane] & SIGN != 0), reciprocals[lane], c[lane]))
        }
    }

    /// `SFPSETCC`, which has no destination.
    #[inline(always)]
    pub(super) fn test(&mut self, operation: &Operation, SfpSetCc { imm1, mod1, .. }: SfpSetCc, enabled: Mask) {
        let ([immediate, nonzero, invert, clear], c) = (mode_bits(mod1), &self.lregs[operation.vc]);
        let condition = if clear || immediate {
            all_if(imm1 && !clear)
        } else {
            let tested = SIGN | all_if(nonzero);
            lanes_where!(|lane| c[lane] & tested != 0) ^ all_if(invert)
        };
        self.flags.set_condition(enabled, condition);
    }

    /// `SFPGT`, or its inverse `SFPLE`. Writes the destination itself, in the mode that has one.
    #[inline(always)]
    pub(super) fn compare(&mut self, operation: &Operation, mod1: u8, inverse: bool, enabled: Mask) {
        let [set_flags, fold_into_stack, or, set_vd] = mode_bits(mod1);
        let results = self.map(operation, |b, c| all_if((order_key(b) > order_key(c)) != inverse));
        if set_vd {
            self.lregs.write(operation.target, enabled, results);
        }
        let holds = negative(&results);
        self.flags.update(enabled & all_if(set_flags), Some(holds), false);
        self.flags.fold_into_top(operation.lanes & all_if(fold_into_stack), holds, or);
    }
}
