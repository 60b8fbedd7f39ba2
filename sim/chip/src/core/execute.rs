//! The interpreter: issue, and the operations of EX1 that touch only the core's own state.
//!
//! All but `execute` is inlined into it. Each operation reads just the operands that it needs, which leaves the host
//! registers to spare.

use super::csr::Cfg0;
use super::load_store::extended;
use super::{Core, Pause};
use crate::bus::{Bus, Region};
use ttsim_isa::rv32::{AtomicOp, Instruction, Op, grev};
use ttsim_traces::Cycle;

/// An instruction, and the cycle in which it enters EX1.
#[derive(Clone, Copy)]
struct Issue<'a> {
    instruction: &'a Instruction,
    at: Cycle,
}

type Step = Result<(), Pause>;

#[inline(always)]
fn signed(value: u32) -> i32 {
    value.cast_signed()
}

impl Core {
    /// Runs instructions within `limits`. Only the `OBSERVED` copy emits events as they start.
    #[inline(never)]
    pub(super) fn execute<const OBSERVED: bool>(&mut self, bus: &mut Bus) -> Pause {
        loop {
            if let Err(pause) = self.execute_line::<OBSERVED>(bus) {
                return pause;
            }
        }
    }

    /// Runs from `pc` to a jump or to the end of its line, or else fetches that line.
    #[inline(always)]
    fn execute_line<const OBSERVED: bool>(&mut self, bus: &mut Bus) -> Result<(), Pause> {
        let Some(&line) = self.line(bus, self.pc) else { return self.fetch::<OBSERVED>(bus) };
        let mut rest = &line[(self.pc / 4) as usize % 4..];
        while let Some(instruction) = rest.split_off_first() {
            let mut at = self.time;
            if at < self.all_ready {
                at = self.start_after_results(instruction);
            }
            if at >= self.limits.end {
                return Err(Pause::Until(at));
            }
            if OBSERVED {
                self.emit_start(bus, instruction, at);
            }
            self.step(bus, Issue { instruction, at }, &mut rest)?;
        }
        Ok(())
    }

    /// Executes one instruction, which `rest` follows in its line. A jump empties that. A pause leaves `pc` and `time`
    /// as they are to be.
    #[inline(always)]
    fn step(&mut self, bus: &mut Bus, it: Issue, rest: &mut &[Instruction]) -> Step {
        let Issue { instruction, at } = it;
        match instruction.op {
            Op::Lui => self.result(it, instruction.imm, at + 1),
            Op::Auipc => self.result(it, self.pc.wrapping_add(instruction.imm), at + 1),
            Op::Jal => self.jump::<true>(bus, it, rest, self.pc.wrapping_add(instruction.imm)),
            Op::Jalr => self.jump::<true>(bus, it, rest, self.address(it) & !1),
            Op::Beq => self.branch(bus, it, rest, |a, b| a == b),
            Op::Bne => self.branch(bus, it, rest, |a, b| a != b),
            Op::Blt => self.branch(bus, it, rest, |a, b| signed(a) < signed(b)),
            Op::Bge => self.branch(bus, it, rest, |a, b| signed(a) >= signed(b)),
            Op::Bltu => self.branch(bus, it, rest, |a, b| a < b),
            Op::Bgeu => self.branch(bus, it, rest, |a, b| a >= b),
            Op::Lb => self.execute_load::<1, true>(bus, it),
            Op::Lh => self.execute_load::<2, true>(bus, it),
            Op::Lw => self.execute_load::<4, false>(bus, it),
            Op::Lbu => self.execute_load::<1, false>(bus, it),
            Op::Lhu => self.execute_load::<2, false>(bus, it),
            Op::Sb => self.execute_store::<1>(bus, it),
            Op::Sh => self.execute_store::<2>(bus, it),
            Op::Sw => self.execute_store::<4>(bus, it),
            Op::Addi => self.immediate(it, u32::wrapping_add),
            Op::Slti => self.immediate(it, |a, imm| (signed(a) < signed(imm)).into()),
            Op::Sltiu => self.immediate(it, |a, imm| (a < imm).into()),
            Op::Xori => self.immediate(it, |a, imm| a ^ imm),
            Op::Ori => self.immediate(it, |a, imm| a | imm),
            Op::Andi => self.immediate(it, |a, imm| a & imm),
            Op::Slli => self.immediate(it, u32::wrapping_shl),
            Op::Srli => self.immediate(it, u32::wrapping_shr),
            Op::Srai => self.immediate(it, |a, imm| signed(a).wrapping_shr(imm) as u32),
            Op::Add => self.binary(it, u32::wrapping_add),
            Op::Sub => self.binary(it, u32::wrapping_sub),
            Op::Sll => self.binary(it, u32::wrapping_shl),
            Op::Srl => self.binary(it, u32::wrapping_shr),
            Op::Sra => self.binary(it, |a, b| signed(a).wrapping_shr(b) as u32),
            Op::Slt => self.binary(it, |a, b| (signed(a) < signed(b)).into()),
            Op::Sltu => self.binary(it, |a, b| (a < b).into()),
            Op::Xor => self.binary(it, |a, b| a ^ b),
            Op::Or => self.binary(it, |a, b| a | b),
            Op::And => self.binary(it, |a, b| a & b),
            Op::Mul => self.multiply(it, u32::wrapping_mul),
            Op::Mulh => self.multiply(it, |a, b| ((i64::from(signed(a)) * i64::from(signed(b))) >> 32) as u32),
            Op::Mulhsu => self.multiply(it, |a, b| ((i64::from(signed(a)) * i64::from(b)) >> 32) as u32),
            Op::Mulhu => self.multiply(it, |a, b| ((u64::from(a) * u64::from(b)) >> 32) as u32),
            Op::Div => {
                self.divide::<true>(it, |a, b| if b == 0 { !0 } else { signed(a).wrapping_div(signed(b)) as u32 })
            }
            Op::Rem => {
                self.divide::<true>(it, |a, b| if b == 0 { a } else { signed(a).wrapping_rem(signed(b)) as u32 })
            }
            Op::Divu => self.divide::<false>(it, |a, b| a.checked_div(b).unwrap_or(u32::MAX)),
            Op::Remu => self.divide::<false>(it, |a, b| a.checked_rem(b).unwrap_or(a)),
            Op::Amoadd => self.atomic_shared(bus, AtomicOp::Add, instruction, at),
            Op::Amoswap => self.atomic_shared(bus, AtomicOp::Swap, instruction, at),
            Op::Amoxor => self.atomic_shared(bus, AtomicOp::Xor, instruction, at),
            Op::Amoor => self.atomic_shared(bus, AtomicOp::Or, instruction, at),
            Op::Amoand => self.atomic_shared(bus, AtomicOp::And, instruction, at),
            Op::Amomin => self.atomic_shared(bus, AtomicOp::Min, instruction, at),
            Op::Amomax => self.atomic_shared(bus, AtomicOp::Max, instruction, at),
            Op::Amominu => self.atomic_shared(bus, AtomicOp::Minu, instruction, at),
            Op::Amomaxu => self.atomic_shared(bus, AtomicOp::Maxu, instruction, at),
            Op::Sh1add => self.binary(it, |a, b| (a << 1).wrapping_add(b)),
            Op::Sh2add => self.binary(it, |a, b| (a << 2).wrapping_add(b)),
            Op::Sh3add => self.binary(it, |a, b| (a << 3).wrapping_add(b)),
            Op::Xnor => self.binary(it, |a, b| !(a ^ b)),
            Op::Orn => self.binary(it, |a, b| a | !b),
            Op::Andn => self.binary(it, |a, b| a & !b),
            Op::Min => self.binary(it, |a, b| signed(a).min(signed(b)) as u32),
            Op::Max => self.binary(it, |a, b| signed(a).max(signed(b)) as u32),
            Op::Minu => self.binary(it, u32::min),
            Op::Maxu => self.binary(it, u32::max),
            Op::Rol => self.binary(it, u32::rotate_left),
            Op::Ror => self.binary(it, u32::rotate_right),
            Op::Rori => self.immediate(it, u32::rotate_right),
            Op::Pack => self.binary(it, |a, b| a & 0xFFFF | b << 16),
            Op::Clz => self.unary(it, u32::leading_zeros),
            Op::Ctz => self.unary(it, u32::trailing_zeros),
            Op::Cpop => self.unary(it, u32::count_ones),
            Op::SextB => self.unary(it, |a| a as i8 as u32),
            Op::SextH => self.unary(it, |a| a as i16 as u32),
            Op::OrcB => self.unary(it, |a| u32::from_le_bytes(a.to_le_bytes().map(|byte| 0xFF * u8::from(byte != 0)))),
            Op::Grevi => self.immediate(it, grev),
            Op::FenceI => {
                let what = "fence.i, which the cores lack; it leaves the instruction cache as it is";
                bus.io.events.undefined(self.site(), "BabyRISCV/InstructionCache.md", what);
                self.proceed(at + 1)
            }
            Op::Fence => self.fence_shared(bus, at),
            Op::Ttinsn => self.push_inline(bus, instruction.imm, rest, at),
            Op::Csrrw | Op::Csrrs | Op::Csrrc | Op::Csrrwi | Op::Csrrsi | Op::Csrrci => {
                self.csr_shared(bus, instruction, at)
            }
            op @ (Op::Ecall | Op::Ebreak) => self.call_shared(bus, op, at),
            Op::Extension => {
                // It may take several steps.
                *rest = &[];
                self.extension_shared(bus, instruction.imm, at)
            }
            Op::Mret => Err(self.mret(bus, at)),
            Op::Illegal => Err(self.illegal(instruction.imm, at)),
        }
    }

    #[inline(always)]
    fn rs1(&self, it: Issue) -> u32 {
        self.x[usize::from(it.instruction.rs1)]
    }

    #[inline(always)]
    fn rs2(&self, it: Issue) -> u32 {
        self.x[usize::from(it.instruction.rs2)]
    }

    #[inline(always)]
    fn address(&self, it: Issue) -> u32 {
        self.rs1(it).wrapping_add(it.instruction.imm)
    }

    /// Retires an instruction that is not a jump. The next can start in cycle `next`.
    #[inline(always)]
    fn proceed(&mut self, next: Cycle) -> Step {
        self.step_past(next);
        Ok(())
    }

    /// The same for one whose result the next instruction can use.
    #[inline(always)]
    fn result(&mut self, it: Issue, value: u32, next: Cycle) -> Step {
        self.set_at_once(it.instruction.rd.into(), value);
        self.proceed(next)
    }

    #[inline(always)]
    fn unary(&mut self, it: Issue, operation: impl FnOnce(u32) -> u32) -> Step {
        self.result(it, operation(self.rs1(it)), it.at + 1)
    }

    #[inline(always)]
    fn immediate(&mut self, it: Issue, operation: impl FnOnce(u32, u32) -> u32) -> Step {
        self.result(it, operation(self.rs1(it), it.instruction.imm), it.at + 1)
    }

    #[inline(always)]
    fn binary(&mut self, it: Issue, operation: impl FnOnce(u32, u32) -> u32) -> Step {
        self.result(it, operation(self.rs1(it), self.rs2(it)), it.at + 1)
    }

    #[inline(always)]
    fn multiply(&mut self, it: Issue, operation: impl FnOnce(u32, u32) -> u32) -> Step {
        let product = operation(self.rs1(it), self.rs2(it));
        self.set_late(it.instruction.rd.into(), product, it.at + self.timing.multiply_latency);
        self.proceed(it.at + self.timing.multiply_cycles)
    }

    #[inline(always)]
    fn divide<const SIGNED: bool>(&mut self, it: Issue, operation: impl FnOnce(u32, u32) -> u32) -> Step {
        let (a, b) = (self.rs1(it), self.rs2(it));
        let (magnitude, overflows) =
            if SIGNED { (signed(a).unsigned_abs(), (a, b) == (1 << 31, !0)) } else { (a, false) };
        self.result(it, operation(a, b), it.at + self.divide_cycles(magnitude, b <= 1 || overflows))
    }

    /// `LINKS` tells a jump from a branch that is taken.
    #[inline(always)]
    fn jump<const LINKS: bool>(&mut self, bus: &Bus, it: Issue, rest: &mut &[Instruction], target: u32) -> Step {
        let pc = self.pc;
        *rest = &[];
        if !target.is_multiple_of(4) || LINKS && target >= bus.io.l1.size() && !self.is_in_instruction_ram(target) {
            return Err(self.bad_jump(target, it.at));
        }
        let predicted = self.predict_taken(pc, target);
        if LINKS {
            self.set_at_once(it.instruction.rd.into(), pc.wrapping_add(4));
        }
        (self.time, self.pc) = (self.after_jump(it.at, target, predicted), target);
        self.retired += 1;
        if target <= pc
            && let Some(round) = self.count_round(target, it.at)
        {
            self.look_for_spin(round)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn branch(
        &mut self,
        bus: &Bus,
        it: Issue,
        rest: &mut &[Instruction],
        condition: impl FnOnce(u32, u32) -> bool,
    ) -> Step {
        if condition(self.rs1(it), self.rs2(it)) {
            return self.jump::<false>(bus, it, rest, self.pc.wrapping_add(it.instruction.imm));
        }
        let (entries, evicts) = (self.timing.predictor_entries, !self.variant.predicts_addresses);
        let predicted = self.predictor.not_taken(entries, self.pc, evicts);
        let next = if predicted { it.at + 1 } else { self.mispredict(it.at, self.pc.wrapping_add(4)) };
        self.proceed(next)
    }

    #[inline(always)]
    fn execute_load<const BYTES: u32, const SIGNED: bool>(&mut self, bus: &mut Bus, it: Issue) -> Step {
        let (address, rd) = (self.address(it), it.instruction.rd.into());
        if address.is_multiple_of(BYTES) {
            if let Some(value) = self.load_local(bus, address) {
                self.set_late(rd, extended::<BYTES, SIGNED>(value), it.at + self.timing.local_load_latency);
                return self.proceed(it.at + 1);
            }
            self.await_turn(it.at)?;
        }
        self.load_shared::<BYTES, SIGNED>(bus, rd, address, it.at)
    }

    #[inline(always)]
    fn execute_store<const BYTES: u32>(&mut self, bus: &mut Bus, it: Issue) -> Step {
        let address = self.address(it);
        if address.is_multiple_of(BYTES) {
            if self.store_local(bus, address, BYTES, self.rs2(it)) {
                return self.proceed(it.at + 1);
            }
            if address != Region::PUSH {
                self.await_turn(it.at)?;
            }
        }
        self.store_shared::<BYTES>(bus, address, self.rs2(it), it.at)
    }

    /// When an instruction can start while some result is still to come.
    #[inline(always)]
    fn start_after_results(&mut self, instruction: &Instruction) -> Cycle {
        let at = self.time.max(self.ready[usize::from(instruction.rs1)].max(self.ready[usize::from(instruction.rs2)]));
        if self.variant.forwards_freely || self.time + 1 >= self.all_ready {
            return at;
        }
        self.time = self.start_in_order(instruction, at);
        self.time
    }

    /// Retires an instruction that is not a jump. The next can start in cycle `next`.
    #[inline(always)]
    pub(super) fn step_past(&mut self, next: Cycle) {
        (self.pc, self.time, self.retired) = (self.pc.wrapping_add(4), next, self.retired + 1);
    }

    #[inline(always)]
    pub(super) fn set_at_once(&mut self, register: usize, value: u32) {
        (self.x[register], self.ready[register]) = (value, Cycle::ZERO);
    }

    /// Writes a register whose value cannot be used before cycle `ready`.
    #[inline(always)]
    pub(super) fn set_late(&mut self, register: usize, value: u32, ready: Cycle) {
        (self.x[register], self.ready[register], self.all_ready) = (value, ready, self.all_ready.max(ready));
    }

    pub(super) fn after_serializing(&self, at: Cycle) -> Cycle {
        at + if self.csrs.cfg0().contains(Cfg0::NO_SERIALIZING) { 1 } else { self.timing.serializing_cycles }
    }

    #[inline(always)]
    fn divide_cycles(&self, dividend: u32, trivial: bool) -> u32 {
        let bits = (u32::BITS - dividend.leading_zeros()).max(1).next_multiple_of(4);
        let cycles = (bits + self.timing.divide_overhead).min(self.timing.slowest_divide_cycles);
        if trivial { self.timing.trivial_divide_cycles } else { cycles }
    }
}
