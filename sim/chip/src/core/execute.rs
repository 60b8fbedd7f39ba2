//! What each instruction means, at either speed.
//!
//! All of this is inlined into the two interpreters. Each operation reads just the operands that it needs, which leaves
//! the host registers to spare.

use super::{Core, Pause};
use crate::bus::Bus;
use ttsim_isa::rv32::{AtomicOp, Instruction, Op, grev};
use ttsim_traces::Cycle;

pub(super) type Step = Result<(), Pause>;

/// A core with an instruction in EX1. A speed decides what each way of finishing it costs, and what it waits for.
pub(super) trait Pipeline {
    fn register(&self, number: u8) -> u32;

    fn pc(&self) -> u32;

    /// Retires an instruction whose result the next can use.
    fn result(&mut self, rd: u8, value: u32) -> Step;

    /// Retires a multiplication.
    fn product(&mut self, rd: u8, value: u32) -> Step;

    /// Retires a division. `trivial` is one by zero or one, or one that overflows.
    fn quotient(&mut self, rd: u8, value: u32, dividend: u32, trivial: bool) -> Step;

    /// `LINKS` tells a jump from a branch that is taken.
    fn jump<const LINKS: bool>(&mut self, rd: u8, target: u32) -> Step;

    /// Retires a branch that is not taken.
    fn fall_through(&mut self) -> Step;

    fn load<const BYTES: u32, const SIGNED: bool>(&mut self, rd: u8, address: u32) -> Step;

    fn store<const BYTES: u32>(&mut self, address: u32, value: u32) -> Step;

    /// `.ttinsn`, which is a store to the first push address.
    fn push(&mut self, word: u32) -> Step;

    fn fence(&mut self) -> Step;

    /// Leaves a rare instruction to `execute`, which is given its cycle and moves `pc` and `time` itself.
    fn call(&mut self, execute: impl FnOnce(&mut Core, &mut Bus, Cycle) -> Step) -> Step;

    /// Takes the outcome of any of the above. The interpreter's loop then needs no test of its own for a pause.
    fn finish(&mut self, step: Step);
}

#[inline(always)]
fn signed(value: u32) -> i32 {
    value.cast_signed()
}

/// A `match` whose every arm gives a [`Step`] to finish. The compiler makes a tree of comparisons of it, in which the
/// common operations come first.
macro_rules! dispatch {
    ($core:ident, $op:expr, common { $($common:pat => $step:expr,)* } rare { $($rare:pat => $rare_step:expr,)* }) => {
        match $op {
            $($common => {
                let step = $step;
                $core.finish(step)
            })*
            $($rare => {
                cold();
                let step = $rare_step;
                $core.finish(step)
            })*
        }
    };
}

/// Tells the compiler that a path is seldom taken.
#[cold]
#[inline]
fn cold() {}

/// Executes one instruction.
#[inline(always)]
pub(super) fn execute(core: &mut impl Pipeline, it: &Instruction) {
    dispatch! {
        core, it.op,
        common {
            Op::Lui | Op::Addi | Op::Add => either(core, it, u32::wrapping_add),
            Op::Andi | Op::And => either(core, it, |a, b| a & b),
            Op::Ori | Op::Or => either(core, it, |a, b| a | b),
            Op::Slli | Op::Sll => either(core, it, u32::wrapping_shl),
            Op::Srli | Op::Srl => either(core, it, u32::wrapping_shr),
            Op::Xori | Op::Xor => either(core, it, |a, b| a ^ b),
            Op::Sub => binary(core, it, u32::wrapping_sub),
            Op::Jal => core.jump::<true>(it.rd, core.pc().wrapping_add(it.imm)),
            Op::Beq | Op::Bne => branch(core, it, |a, b| (a == b) == (it.op == Op::Beq)),
            Op::Blt | Op::Bge => branch(core, it, |a, b| (signed(a) < signed(b)) == (it.op == Op::Blt)),
            Op::Bltu | Op::Bgeu => branch(core, it, |a, b| (a < b) == (it.op == Op::Bltu)),
            Op::Lw => core.load::<4, false>(it.rd, address(core, it)),
            Op::Lbu => core.load::<1, false>(it.rd, address(core, it)),
            Op::Sw => core.store::<4>(address(core, it), core.register(it.rs2)),
            Op::Fence => core.fence(),
            Op::Ttinsn => core.push(it.imm),
        }
        rare {
            Op::Auipc => core.result(it.rd, core.pc().wrapping_add(it.imm)),
            Op::Jalr => core.jump::<true>(it.rd, address(core, it) & !1),
            Op::Lb => core.load::<1, true>(it.rd, address(core, it)),
            Op::Lh => core.load::<2, true>(it.rd, address(core, it)),
            Op::Lhu => core.load::<2, false>(it.rd, address(core, it)),
            Op::Sb => core.store::<1>(address(core, it), core.register(it.rs2)),
            Op::Sh => core.store::<2>(address(core, it), core.register(it.rs2)),
            Op::Srai | Op::Sra => either(core, it, |a, b| signed(a).wrapping_shr(b) as u32),
            Op::Slti | Op::Slt => either(core, it, |a, b| (signed(a) < signed(b)).into()),
            Op::Sltiu | Op::Sltu => either(core, it, |a, b| (a < b).into()),
            Op::Mul => multiply(core, it, u32::wrapping_mul),
            Op::Mulh => multiply(core, it, |a, b| ((i64::from(signed(a)) * i64::from(signed(b))) >> 32) as u32),
            Op::Mulhsu => multiply(core, it, |a, b| ((i64::from(signed(a)) * i64::from(b)) >> 32) as u32),
            Op::Mulhu => multiply(core, it, |a, b| ((u64::from(a) * u64::from(b)) >> 32) as u32),
            Op::Div => {
                divide::<true>(core, it, |a, b| if b == 0 { !0 } else { signed(a).wrapping_div(signed(b)) as u32 })
            },
            Op::Rem => {
                divide::<true>(core, it, |a, b| if b == 0 { a } else { signed(a).wrapping_rem(signed(b)) as u32 })
            },
            Op::Divu => divide::<false>(core, it, |a, b| a.checked_div(b).unwrap_or(u32::MAX)),
            Op::Remu => divide::<false>(core, it, |a, b| a.checked_rem(b).unwrap_or(a)),
            Op::Amoadd => atomic(core, it, AtomicOp::Add),
            Op::Amoswap => atomic(core, it, AtomicOp::Swap),
            Op::Amoxor => atomic(core, it, AtomicOp::Xor),
            Op::Amoor => atomic(core, it, AtomicOp::Or),
            Op::Amoand => atomic(core, it, AtomicOp::And),
            Op::Amomin => atomic(core, it, AtomicOp::Min),
            Op::Amomax => atomic(core, it, AtomicOp::Max),
            Op::Amominu => atomic(core, it, AtomicOp::Minu),
            Op::Amomaxu => atomic(core, it, AtomicOp::Maxu),
            Op::Sh1add => binary(core, it, |a, b| (a << 1).wrapping_add(b)),
            Op::Sh2add => binary(core, it, |a, b| (a << 2).wrapping_add(b)),
            Op::Sh3add => binary(core, it, |a, b| (a << 3).wrapping_add(b)),
            Op::Xnor => binary(core, it, |a, b| !(a ^ b)),
            Op::Orn => binary(core, it, |a, b| a | !b),
            Op::Andn => binary(core, it, |a, b| a & !b),
            Op::Min => binary(core, it, |a, b| signed(a).min(signed(b)) as u32),
            Op::Max => binary(core, it, |a, b| signed(a).max(signed(b)) as u32),
            Op::Minu => binary(core, it, u32::min),
            Op::Maxu => binary(core, it, u32::max),
            Op::Rol => binary(core, it, u32::rotate_left),
            Op::Ror | Op::Rori => either(core, it, u32::rotate_right),
            Op::Pack => binary(core, it, |a, b| a & 0xFFFF | b << 16),
            Op::Clz => unary(core, it, u32::leading_zeros),
            Op::Ctz => unary(core, it, u32::trailing_zeros),
            Op::Cpop => unary(core, it, u32::count_ones),
            Op::SextB => unary(core, it, |a| a as i8 as u32),
            Op::SextH => unary(core, it, |a| a as i16 as u32),
            Op::OrcB => unary(core, it, |a| u32::from_le_bytes(a.to_le_bytes().map(|byte| 0xFF * u8::from(byte != 0)))),
            Op::Grevi => either(core, it, grev),
            Op::FenceI => core.call(Core::fence_instructions),
            Op::Csrrw | Op::Csrrs | Op::Csrrc | Op::Csrrwi | Op::Csrrsi | Op::Csrrci => {
                core.call(|core, bus, at| core.csr_shared(bus, it, at))
            },
            Op::Ecall | Op::Ebreak => core.call(|core, bus, at| core.call_shared(bus, it.op, at)),
            Op::Extension => core.call(|core, bus, at| core.extension_shared(bus, it.imm, at)),
            Op::Mret => core.call(|core, bus, at| Err(core.mret(bus, at))),
            Op::Illegal => core.call(|core, _, at| Err(core.illegal(it.imm, at))),
        }
    }
}

#[inline(always)]
fn address(core: &impl Pipeline, it: &Instruction) -> u32 {
    core.register(it.rs1).wrapping_add(it.imm)
}

#[inline(always)]
fn unary(core: &mut impl Pipeline, it: &Instruction, operation: impl FnOnce(u32) -> u32) -> Step {
    core.result(it.rd, operation(core.register(it.rs1)))
}

/// An operation whose second operand is a register or an immediate. Whichever of them it lacks reads as zero.
#[inline(always)]
fn either(core: &mut impl Pipeline, it: &Instruction, operation: impl FnOnce(u32, u32) -> u32) -> Step {
    core.result(it.rd, operation(core.register(it.rs1), core.register(it.rs2) | it.imm))
}

#[inline(always)]
fn binary(core: &mut impl Pipeline, it: &Instruction, operation: impl FnOnce(u32, u32) -> u32) -> Step {
    core.result(it.rd, operation(core.register(it.rs1), core.register(it.rs2)))
}

#[inline(always)]
fn multiply(core: &mut impl Pipeline, it: &Instruction, operation: impl FnOnce(u32, u32) -> u32) -> Step {
    core.product(it.rd, operation(core.register(it.rs1), core.register(it.rs2)))
}

#[inline(always)]
fn divide<const SIGNED: bool>(
    core: &mut impl Pipeline,
    it: &Instruction,
    operation: impl FnOnce(u32, u32) -> u32,
) -> Step {
    let (a, b) = (core.register(it.rs1), core.register(it.rs2));
    let (magnitude, overflows) = if SIGNED { (signed(a).unsigned_abs(), (a, b) == (1 << 31, !0)) } else { (a, false) };
    core.quotient(it.rd, operation(a, b), magnitude, b <= 1 || overflows)
}

#[inline(always)]
fn branch(core: &mut impl Pipeline, it: &Instruction, condition: impl FnOnce(u32, u32) -> bool) -> Step {
    if condition(core.register(it.rs1), core.register(it.rs2)) {
        core.jump::<false>(it.rd, core.pc().wrapping_add(it.imm))
    } else {
        core.fall_through()
    }
}

#[inline(always)]
fn atomic(core: &mut impl Pipeline, it: &Instruction, op: AtomicOp) -> Step {
    core.call(|core, bus, at| core.atomic_shared(bus, op, it, at))
}
