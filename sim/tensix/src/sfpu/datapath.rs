//! The state of the lanes, and what each instruction does to it.

use super::flags::Flags;
use super::lane_config::{LaneConfig, Switch};
use super::lanes::{Mask, all_if, compiled_for};
use super::lreg::{GENERAL, LRegs};
use super::operation::{Operation, SubUnit};
use super::swap::Exchange;
use super::{Context, SfpuTiming};
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_isa::tensix::sfpu::{SfpSwap, SfpuInstruction};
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
        }
    }

    /// Executes the operations of one cycle, each on the registers and flags from before it.
    pub(super) fn execute_together(&mut self, operations: &mut [Operation], context: &mut Context) {
        // Dst is loaded before it is stored to, and the flags and the configuration change last.
        operations.sort_unstable_by_key(|operation| std::cmp::Reverse(operation.sub_unit as u8));
        compiled_for(
            context.simd,
            #[inline(always)]
            || {
                self.lregs.open_shared_cycle(context.now);
                if let Some(exchange) = self.exchange.take() {
                    self.finish_swap(&exchange);
                }
                let mut round_target = None;
                for operation in operations {
                    let queued = self.lregs.queued();
                    self.execute(operation, context);
                    let writes_to = (self.lregs.queued() > queued).then_some(operation.target < GENERAL);
                    match operation.sub_unit {
                        SubUnit::Round => round_target = writes_to,
                        SubUnit::Simple if writes_to.is_some() && writes_to == round_target => {
                            let what = "the simple and round sub-units wrote in one cycle, and not just one to LReg 16";
                            operation.undefined(context, "SFPLOADMACRO.md", what);
                        }
                        _ => {}
                    }
                }
                self.lregs.close_shared_cycle();
            },
        );
    }

    /// Executes an operation, alone in its cycle unless a shared one is open.
    #[inline(never)]
    pub(super) fn execute(&mut self, operation: &Operation, context: &mut Context) {
        compiled_for(
            context.simd,
            #[inline(always)]
            || {
                if !self.lregs.in_shared_cycle() {
                    self.lregs.land();
                }
                self.dispatch(operation, operation.lanes & self.flags.enabled() & !self.config.masked_rows(), context);
            },
        );
    }

    #[inline(always)]
    fn dispatch(&mut self, operation: &Operation, mut enabled: Mask, context: &mut Context) {
        use SfpuInstruction as I;
        let Some(instruction) = I::decode(operation.issued.word) else { return };
        let value = match instruction {
            I::SfpNop(_) => return,
            I::SfpLoad(_) | I::SfpLoadMacro(_) => return self.load(operation, enabled, context),
            I::SfpLoadI(fields) => return self.load_immediate(operation, fields, enabled, context),
            I::SfpStore(_) => return self.store(operation, enabled, context),
            I::SfpMad(_)
            | I::SfpAdd(_)
            | I::SfpMul(_)
            | I::SfpAddI(_)
            | I::SfpMulI(_)
            | I::SfpMul24(_)
            | I::SfpLut(_)
            | I::SfpLutFp32(_) => {
                self.check_index_tracking(operation, enabled, context);
                return self.mad(operation, enabled, context);
            }
            I::SfpShft2(fields) => {
                self.check_index_tracking(operation, enabled, context);
                return self.shuffle(operation, fields, enabled, context);
            }
            I::SfpSwap(SfpSwap { mod1, .. }) => return self.swap(operation, mod1, enabled),
            I::SfpTransp(_) => return self.transpose(enabled),
            I::SfpConfig(fields) => return self.configure(operation, fields, context),

            I::SfpSetCc(fields) => return self.test(operation, fields, enabled),
            I::SfpGt(fields) => return self.compare(operation, fields.mod1, false, enabled),
            I::SfpLe(fields) => return self.compare(operation, fields.mod1, true, enabled),
            I::SfpEnCc(fields) => return self.flags.enable(operation.lanes, fields.imm2, fields.mod1),
            I::SfpCompC(_) => return self.flags.complement(operation.lanes),
            I::SfpPushC(fields) => {
                if !self.flags.push(operation.lanes, fields.mod1) {
                    operation.undefined(
                        context,
                        "SFPPUSHC.md",
                        "SFPPUSHC pushed onto a full stack or changed an empty one",
                    );
                }
                return;
            }
            I::SfpPopC(fields) => {
                if !self.flags.pop(operation.lanes, fields.mod1) {
                    operation.undefined(context, "SFPPOPC.md", "SFPPOPC popped an empty stack");
                }
                return;
            }

            I::SfpMov(fields) => {
                enabled |= operation.lanes & all_if(fields.mod1 == 2);
                self.moved(operation, fields.mod1, enabled)
            }
            I::SfpAnd(_) => self.map(operation, |b, c| b & c),
            I::SfpOr(_) => self.map(operation, |b, c| b | c),
            I::SfpXor(_) => self.map(operation, |b, c| b ^ c),
            I::SfpNot(_) => self.map(operation, |_, c| !c),
            I::SfpShft(fields) => self.shift(operation, fields),
            I::SfpLz(fields) => self.leading_zeros(operation, fields.mod1, enabled),
            I::SfpIAdd(fields) => self.add_integers(operation, fields, enabled),
            I::SfpAbs(fields) => self.absolute(operation, fields.mod1 & 1 != 0),
            I::SfpExExp(fields) => self.extract_exponent(operation, fields.mod1, enabled),
            I::SfpExMan(fields) => self.map(operation, |_, c| c & MANTISSA | HIDDEN_BIT & all_if(fields.mod1 & 1 == 0)),
            I::SfpSetExp(fields) => self.set_exponent(operation, fields),
            I::SfpSetMan(fields) => {
                self.set_field(operation, MANTISSA, (fields.mod1 & 1 != 0).then_some(fields.imm12 << 11))
            }
            I::SfpSetSgn(fields) => {
                self.set_field(operation, SIGN, (fields.mod1 & 1 != 0).then_some(all_if(fields.imm1)))
            }
            I::SfpDivP2(fields) => self.scale(operation, fields),
            I::SfpCast(fields) => self.cast(operation, fields.mod1, enabled),
            I::SfpARecip(fields) => self.approximate(operation, fields.mod1),
            I::SfpStochRnd(fields) => self.round(operation, fields, enabled),
        };
        self.lregs.write(operation.target, enabled, value);
        self.check_index_tracking(operation, enabled, context);
    }

    /// Erratum TEN-2932: while indices are tracked, the hardware corrupts results bound for the LRegs that hold them.
    #[inline(always)]
    fn check_index_tracking(&self, operation: &Operation, enabled: Mask, context: &mut Context) {
        if enabled & self.config.lanes_with(Switch::EnableDestIndex) != 0 && matches!(operation.target, 4..GENERAL) {
            operation.undefined(
                context,
                "SFPCONFIG.md",
                "a result went to LReg 4 to 7 while ENABLE_DEST_INDEX was set",
            );
        }
    }
}
