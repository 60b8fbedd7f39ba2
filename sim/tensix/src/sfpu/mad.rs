//! The MAD sub-unit, whose results take a second cycle.

use super::lanes::{Mask, all_if, lanes_where, lanewise, merge};
use super::lreg::{GENERAL, INDIRECTION, STAGING};
use super::operation::{Operation, mode_bits};
use super::{Context, Datapath};
use ttsim_isa::tensix::sfpu::{SfpAddI, SfpLut, SfpLutFp32, SfpMad, SfpMul24, SfpMulI};
use ttsim_isa::vector::{self, LANES, ONE, SIGN, Vector, lut8_to_fp32, lut16_to_fp32, multiply_add_lanes};

/// The LReg that the piecewise linear functions take as their argument.
const LUT_INPUT: u8 = 3;
/// The first of the three LRegs that hold their slopes, and of those that hold their intercepts.
const SLOPES: u8 = 0;
const INTERCEPTS: u8 = 4;

#[inline(always)]
fn negated_if(negate: bool, vector: &Vector) -> Vector {
    lanewise!(|lane| vector[lane] ^ all_if(negate) & SIGN)
}

#[inline(always)]
fn below(float: u32, bound: f32) -> bool {
    ((float & !SIGN) as i32) < bound.to_bits() as i32
}

impl Datapath {
    /// Executes any instruction of this sub-unit.
    #[inline(always)]
    pub(super) fn mad(&mut self, operation: &Operation, enabled: Mask, context: &mut Context) {
        let word = operation.issued.word;
        let SfpMad { va, mod1, .. } = SfpMad::decode(word);
        let mode = if operation.opcode() == SfpLut::OPCODE { SfpLut::decode(word).mod0 } else { mod1 };
        let [negate_a, negate_c, indirect_va, indirect_vd] = mode_bits(mode);
        let (b, c) = (&self.lregs[operation.vb], &self.lregs[operation.vc]);
        let immediate = [SfpMulI::decode(word).imm16 << 16; LANES];
        let result = match operation.opcode() {
            SfpMulI::OPCODE => multiply_add_lanes(context.simd, &immediate, &negated_if(negate_c, c), &[0; LANES]),
            SfpAddI::OPCODE => multiply_add_lanes(context.simd, &immediate, &[ONE; LANES], &negated_if(negate_c, c)),
            SfpLut::OPCODE | SfpLutFp32::OPCODE => self.piecewise_linear(operation, mode, context),
            SfpMul24::OPCODE => {
                let (a, upper) = (self.factor(va, indirect_va), mode & 1 != 0);
                let product = lanewise!(|lane| vector::multiply_23(a[lane], b[lane], upper));
                lanewise!(|lane| vector::shift_add_23(product[lane], c[lane]))
            }
            _ => {
                let a = negated_if(negate_a, &self.factor(va, indirect_va));
                multiply_add_lanes(context.simd, &a, b, &negated_if(negate_c, c))
            }
        };
        if indirect_vd && operation.target != STAGING {
            let names = self.lregs[INDIRECTION];
            for register in 0..GENERAL {
                let lanes = lanes_where!(|lane| names[lane] % 16 == register.into());
                self.lregs.write_late(register, enabled & lanes, result, context.now);
            }
        } else {
            self.lregs.write_late(operation.target, enabled, result, context.now);
        }
    }

    #[inline(always)]
    fn factor(&self, va: u8, indirect: bool) -> Vector {
        if indirect {
            lanewise!(|lane| self.lregs[self.lregs[INDIRECTION][lane] as u8 % 16][lane])
        } else {
            self.lregs[va]
        }
    }

    /// `SFPLUT` and `SFPLUTFP32`.
    #[inline(always)]
    fn piecewise_linear(&self, operation: &Operation, mode: u8, context: &Context) -> Vector {
        let [last_split_at_four, fp16, retain_sign, three_pieces] = mode_bits(mode);
        let x = &self.lregs[LUT_INPUT];
        let (first, second) = (self.piece(SLOPES), self.piece(INTERCEPTS));
        let (slope, intercept) = if operation.opcode() == SfpLut::OPCODE {
            (lanewise!(|lane| lut8_to_fp32(first[lane] >> 8)), lanewise!(|lane| lut8_to_fp32(first[lane])))
        } else if !fp16 {
            (first, second)
        } else if three_pieces {
            (lanewise!(|lane| lut16_to_fp32(first[lane] >> 16)), lanewise!(|lane| lut16_to_fp32(first[lane])))
        } else {
            // Six pieces alternate between the low and the high halves of the registers.
            let last = if last_split_at_four { 4.0 } else { 3.0 };
            let shifts = lanewise!(|lane| {
                let past = |bound| !below(x[lane], bound);
                all_if(past(0.5) ^ past(1.0) ^ past(1.5) ^ past(2.0) ^ past(last)) & 16
            });
            (
                lanewise!(|lane| lut16_to_fp32(first[lane] >> shifts[lane])),
                lanewise!(|lane| lut16_to_fp32(second[lane] >> shifts[lane])),
            )
        };
        let y = multiply_add_lanes(context.simd, &slope, &lanewise!(|lane| x[lane] & !SIGN), &intercept);
        lanewise!(|lane| merge(all_if(retain_sign) & SIGN, x[lane], y[lane]))
    }

    /// One of three registers in each lane, for an argument below 1, below 2, or larger.
    #[inline(always)]
    fn piece(&self, first: u8) -> Vector {
        let (x, small, middle, large) =
            (&self.lregs[LUT_INPUT], &self.lregs[first], &self.lregs[first + 1], &self.lregs[first + 2]);
        lanewise!(|lane| {
            merge(
                all_if(below(x[lane], 1.0)),
                small[lane],
                merge(all_if(below(x[lane], 2.0)), middle[lane], large[lane]),
            )
        })
    }
}
