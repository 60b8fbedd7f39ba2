//! The state of the lanes, and what each instruction does to it.

use super::flags::Flags;
use super::lane_config::{LaneConfig, Switch};
use super::lanes::{Build, Mask, ROWS, all_if, vectorised};
use super::lreg::{GENERAL, LRegs, STAGING};
use super::operation::{Exchange, Operation, SubUnit};
use super::variant::Variant;
use super::{Context, SfpuTiming};
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_isa::tensix::sfpu::{SfpLut, SfpLutFp32, SfpuInstruction};
use ttsim_isa::vector::{HIDDEN_BIT, LANES, MANTISSA, SIGN, Vector};
use ttsim_traces::Cycle;

#[derive(BorshSerialize, BorshDeserialize)]
#[repr(C)]
pub(super) struct Datapath {
    pub(super) lregs: LRegs,
    pub(super) prng: Vector,
    pub(super) timing: SfpuTiming,
    /// When the last store leaves Dst's pipeline.
    pub(super) stores_readable_at: Cycle,
    /// A swap in a shared cycle, which has its second cycle to come.
    pub(super) exchange: Option<Exchange>,
    pub(super) flags: Flags,
    pub(super) config: LaneConfig,
    /// What a sideways shift brings into each row of lanes.
    pub(super) shifted_in: [u32; ROWS],
}

impl Datapath {
    pub(super) fn new(timing: SfpuTiming) -> Self {
        Self {
            lregs: LRegs::default(),
            prng: [0; LANES],
            timing,
            stores_readable_at: Cycle::ZERO,
            exchange: None,
            flags: Flags::default(),
            config: LaneConfig::default(),
            shifted_in: [0; ROWS],
        }
    }

    /// Executes the operations of one cycle, each on the registers and flags from before it.
    pub(super) fn execute_together(&mut self, operations: &mut [Operation], context: &mut Context) {
        // Dst is loaded before it is stored to, and the flags and the configuration change last.
        operations.sort_unstable_by_key(|operation| std::cmp::Reverse(operation.sub_unit as u8));
        let build = Build::new(context.simd);
        if self.lregs.stale(context.now) == 0 {
            self.land(build);
        }
        self.lregs.open_shared_cycle();
        if let Some(exchange) = self.exchange.take() {
            vectorised!(build, self.finish_swap(&exchange));
        }
        let mut round_is_staged = None;
        for operation in operations {
            let queued = self.lregs.queued();
            self.dispatch(operation, build, context);
            let is_staged = (self.lregs.queued() > queued).then_some(operation.target == STAGING);
            match operation.sub_unit {
                SubUnit::Round => round_is_staged = is_staged,
                SubUnit::Simple if is_staged.is_some() && is_staged == round_is_staged => {
                    let what = "the simple and round sub-units wrote in the same cycle, which is allowed only if \
                        exactly one of them writes to LReg 16";
                    operation.undefined(context, "SFPLOADMACRO.md", what);
                }
                _ => {}
            }
        }
        vectorised!(build, self.lregs.close_shared_cycle());
    }

    /// Executes an operation that has its cycle to itself, and reads no result that is still on its way.
    #[inline(always)]
    pub(super) fn execute_alone(&mut self, operation: &Operation, context: &mut Context) {
        let build = Build::new(context.simd);
        self.land(build);
        self.dispatch(operation, build, context);
    }

    #[inline(always)]
    fn land(&mut self, build: Build) {
        if self.lregs.queued() != 0 {
            vectorised!(build, self.lregs.land());
        }
    }

    #[inline(always)]
    fn dispatch(&mut self, operation: &Operation, build: Build, context: &mut Context) {
        use SfpuInstruction as I;
        let mut enabled = operation.lanes & self.flags.enabled() & !self.config.masked_rows();
        macro_rules! result {
            ($value:expr) => {{
                self.check_index_tracking(operation, enabled, context);
                vectorised!(build, {
                    let value = $value;
                    self.lregs.write(operation.target, enabled, value);
                })
            }};
        }
        let Some(instruction) = I::decode(operation.issued.word) else { return };
        match instruction {
            I::SfpNop(_) => {}
            I::SfpLoad(_) | I::SfpLoadMacro(_) => vectorised!(build, self.load(operation, enabled, context)),
            I::SfpLoadI(i) => vectorised!(build, self.load_immediate(operation, i, enabled, context)),
            I::SfpStore(_) => vectorised!(build, self.store(operation, enabled, context)),

            I::SfpMad(_) | I::SfpAdd(_) | I::SfpMul(_) => {
                vectorised!(build, self.multiply_add(operation, enabled, context))
            }
            I::SfpMulI(i) => vectorised!(build, self.multiply_immediate(operation, i, enabled, context)),
            I::SfpAddI(i) => vectorised!(build, self.add_immediate(operation, i, enabled, context)),
            I::SfpMul24(i) => vectorised!(build, self.multiply_integers(operation, i, enabled, context)),
            I::SfpLut(SfpLut { mod0: mode, .. }) | I::SfpLutFp32(SfpLutFp32 { mod1: mode, .. }) => {
                vectorised!(build, self.piecewise_linear(operation, mode, enabled, context));
            }

            I::SfpShft2(i) => vectorised!(build, self.shuffle(operation, i, enabled, context)),
            I::SfpStochRnd(i) => result!(self.round(operation, i, enabled)),

            I::SfpSwap(i) => vectorised!(build, self.swap(operation, i.mod1, enabled)),
            I::SfpTransp(_) => vectorised!(build, self.transpose(enabled)),
            I::SfpConfig(i) => self.configure(operation, i, context),

            I::SfpSetCc(i) => vectorised!(build, self.test(operation, i, enabled)),
            I::SfpGt(i) => vectorised!(build, self.compare(operation, i.mod1, false, enabled)),
            I::SfpLe(i) => vectorised!(build, self.compare(operation, i.mod1, true, enabled)),
            I::SfpEnCc(i) => self.flags.enable(operation.lanes, i.imm2, i.mod1),
            I::SfpCompC(_) => self.flags.complement(operation.lanes),
            I::SfpPushC(i) => vectorised!(build, {
                if !self.flags.push(operation.lanes, i.mod1) {
                    let what = "SFPPUSHC pushed onto a full stack or modified an empty stack";
                    operation.undefined(context, "SFPPUSHC.md", what);
                }
            }),
            I::SfpPopC(i) => vectorised!(build, {
                if i.mod1 != 0 && Variant::of(context.arch()).corrupts_full_stack {
                    self.flags.copy_top_to_bottom_if_full(operation.lanes);
                }
                if !self.flags.pop(operation.lanes, i.mod1) {
                    operation.undefined(context, "SFPPOPC.md", "SFPPOPC popped an empty stack");
                }
            }),

            I::SfpMov(i) => {
                enabled |= operation.lanes & all_if(i.mod1 == 2);
                result!(self.moved(operation, i.mod1, enabled));
            }
            I::SfpAnd(_) => result!(self.map(operation, |b, c| b & c)),
            I::SfpOr(_) => result!(self.map(operation, |b, c| b | c)),
            I::SfpXor(_) => result!(self.map(operation, |b, c| b ^ c)),
            I::SfpNot(_) => result!(self.map(operation, |_, c| !c)),
            I::SfpShft(i) => result!(self.shift(operation, i)),
            I::SfpLz(i) => result!(self.leading_zeros(operation, i.mod1, enabled)),
            I::SfpIAdd(i) => result!(self.add_integers(operation, i, enabled)),
            I::SfpAbs(i) => result!(self.absolute(operation, i.mod1 & 1 != 0)),
            I::SfpExExp(i) => result!(self.extract_exponent(operation, i.mod1, enabled)),
            I::SfpExMan(i) => result!(self.map(operation, |_, c| c & MANTISSA | HIDDEN_BIT & all_if(i.mod1 & 1 == 0))),
            I::SfpSetExp(i) => result!(self.set_exponent(operation, i)),
            I::SfpSetMan(i) => result!(self.set_field(operation, MANTISSA, i.mod1, i.imm12 << 11)),
            I::SfpSetSgn(i) => result!(self.set_field(operation, SIGN, i.mod1, all_if(i.imm1))),
            I::SfpDivP2(i) => result!(self.scale(operation, i)),
            I::SfpCast(i) => result!(self.cast(operation, i.mod1, enabled)),
            I::SfpARecip(i) => result!(self.approximate(operation, i.mod1)),
        }
    }

    /// Erratum TEN-2932: while indices are tracked, the hardware corrupts results bound for the LRegs that hold them.
    #[inline(always)]
    pub(super) fn check_index_tracking(&self, operation: &Operation, enabled: Mask, context: &mut Context) {
        if enabled & self.config.lanes_with(Switch::EnableDestIndex) != 0 && matches!(operation.target, 4..GENERAL) {
            operation.undefined(
                context,
                "SFPCONFIG.md",
                "a result was written to one of LRegs 4 to 7 while ENABLE_DEST_INDEX was set",
            );
        }
    }
}
