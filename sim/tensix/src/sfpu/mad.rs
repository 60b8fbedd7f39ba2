//! The MAD sub-unit, whose results take a second cycle.

use super::lanes::{Mask, all_if, lanes_where, lanewise, merge};
use super::lreg::{INDIRECTION, STAGING, ZERO};
use super::operation::{Operation, mode_bits};
use super::{Context, Datapath};
use ttsim_isa::tensix::sfpu::{SfpAddI, SfpLut, SfpMad, SfpMul24, SfpMulI};
use ttsim_isa::vector::{self, LANES, ONE, SIGN, Vector, lut8_to_fp32, lut16_to_fp32, multiply_add_lanes};
use ttsim_traces::Cycle;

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
    /// `SFPMAD`, `SFPADD` and `SFPMUL`.
    #[inline(always)]
    pub(super) fn multiply_add(&mut self, operation: &Operation, enabled: Mask, context: &mut Context) {
        let SfpMad { va, mod1, .. } = SfpMad::decode(operation.issued.word);
        let [negate_a, negate_c, indirect_va, _] = mode_bits(mod1);
        let a = if indirect_va { &self.indirect_factor() } else { &self.lregs[va] };
        let a = negated_if(negate_a, a);
        let c = negated_if(negate_c, &self.lregs[operation.vc]);
        let result = multiply_add_lanes(context.arch(), context.simd, &a, &self.lregs[operation.vb], &c);
        self.deliver(operation, mod1, enabled, &result, context);
    }

    /// `SFPMULI`.
    #[inline(always)]
    pub(super) fn multiply_immediate(
        &mut self,
        operation: &Operation,
        i: SfpMulI,
        enabled: Mask,
        context: &mut Context,
    ) {
        let c = negated_if(i.mod1 & 2 != 0, &self.lregs[operation.vc]);
        let result = multiply_add_lanes(context.arch(), context.simd, &[i.imm16 << 16; LANES], &c, &[0; LANES]);
        self.deliver(operation, i.mod1, enabled, &result, context);
    }

    /// `SFPADDI`.
    #[inline(always)]
    pub(super) fn add_immediate(&mut self, operation: &Operation, i: SfpAddI, enabled: Mask, context: &mut Context) {
        let c = negated_if(i.mod1 & 2 != 0, &self.lregs[operation.vc]);
        let result = multiply_add_lanes(context.arch(), context.simd, &[ONE; LANES], &[i.imm16 << 16; LANES], &c);
        self.deliver(operation, i.mod1, enabled, &result, context);
    }

    /// `SFPMUL24`.
    #[inline(always)]
    pub(super) fn multiply_integers(
        &mut self,
        operation: &Operation,
        i: SfpMul24,
        enabled: Mask,
        context: &mut Context,
    ) {
        let [upper, _, indirect_va, _] = mode_bits(i.mod1);
        let a = if indirect_va { &self.indirect_factor() } else { &self.lregs[i.va] };
        let (b, c) = (&self.lregs[operation.vb], &self.lregs[operation.vc]);
        let mut result = lanewise!(|lane| vector::multiply_23(a[lane], b[lane], upper));
        if operation.vc != ZERO {
            result = lanewise!(|lane| vector::shift_add_23(result[lane], c[lane]));
        }
        self.deliver(operation, i.mod1, enabled, &result, context);
    }

    /// Sends a result to VD, or with the top bit of `mode` to the register that each lane names.
    #[inline(always)]
    fn deliver(&mut self, operation: &Operation, mode: u8, enabled: Mask, result: &Vector, context: &mut Context) {
        self.check_index_tracking(operation, enabled, context);
        if mode & 8 != 0 && operation.target != STAGING {
            self.deliver_indirectly(enabled, result, context.now);
        } else {
            self.lregs.write_late(operation.target, enabled, *result, context.now);
        }
    }

    #[inline(never)]
    fn deliver_indirectly(&mut self, mut lanes: Mask, result: &Vector, now: Cycle) {
        let names = lanewise!(|lane| self.lregs[INDIRECTION][lane] % 16);
        while lanes != 0 {
            let register = names[lanes.trailing_zeros() as usize];
            let alike = lanes & lanes_where!(|lane| names[lane] == register);
            self.lregs.write_late(register as u8, alike, *result, now);
            lanes &= !alike;
        }
    }

    #[inline(never)]
    fn indirect_factor(&self) -> Vector {
        lanewise!(|lane| self.lregs[self.lregs[INDIRECTION][lane] as u8 % 16][lane])
    }

    /// `SFPLUT` and `SFPLUTFP32`.
    #[inline(always)]
    pub(super) fn piecewise_linear(&mut self, operation: &Operation, mode: u8, enabled: Mask, context: &mut Context) {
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
        let y =
            multiply_add_lanes(context.arch(), context.simd, &slope, &lanewise!(|lane| x[lane] & !SIGN), &intercept);
        let result = lanewise!(|lane| merge(all_if(retain_sign) & SIGN, x[lane], y[lane]));
        self.deliver(operation, mode, enabled, &result, context);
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
