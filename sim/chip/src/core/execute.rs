//! The interpreter: fetch, issue and the operations of EX1 that touch only the core's own state.

use super::csr::Cfg0;
use super::icache::{LINE_BYTES, Line};
use super::meter::Step;
use super::{Core, InstructionRam, Pause};
use crate::tile::Bus;
use ttsim_base::{Access, Breach, Client, CoreKind};
use ttsim_isa::rv32::{AtomicOp, Instruction, Op, grev};
use ttsim_traces::Cycle;

impl Core {
    /// Runs instructions within `limits`. Only the copy with `JOURNAL` shows them to a journal or meter.
    #[inline(never)]
    pub(super) fn execute<const JOURNAL: bool>(&mut self, bus: &mut Bus) -> Pause {
        'run: loop {
            // Makes a call that may give way. It leaves `pc` and `time` as they are to be.
            macro_rules! attempt {
                ($call:expr) => {
                    if let Err(pause) = $call {
                        return pause;
                    }
                };
            }
            let Some(&line) = self.line(bus, self.pc) else {
                attempt!(self.fetch::<JOURNAL>(bus));
                continue;
            };
            let mut rest = line[(self.pc / 4) as usize % 4..].iter();
            while let Some(instruction) = rest.next() {
                // Each arm reads just what it needs, and so the host has registers to spare.
                macro_rules! a {
                    () => {
                        self.x[usize::from(instruction.rs1)]
                    };
                }
                macro_rules! b {
                    () => {
                        self.x[usize::from(instruction.rs2)]
                    };
                }
                let Instruction { imm, .. } = instruction;
                let mut at = self.time;
                if at < self.all_ready {
                    at = self.start_after_results(instruction);
                }
                if at >= self.limits.end {
                    return Pause::Until(at);
                }
                if JOURNAL && let Some(journal) = bus.io.l1.journal() {
                    self.tell(journal, (self.pc, at), *instruction, a!(), b!());
                }
                if JOURNAL {
                    self.meter_step(bus, Step { pc: self.pc, at, retired: self.retired }, *instruction, a!());
                }

                // Ends an instruction that is not a jump. The next can start in cycle `$next`.
                macro_rules! retire {
                    ($next:expr) => {{
                        let next = $next;
                        self.step_past(next);
                        continue;
                    }};
                }
                macro_rules! result {
                    ($value:expr, ready $ready:expr, next $next:expr) => {{
                        self.set_late(instruction.rd.into(), $value, $ready);
                        retire!($next)
                    }};
                    ($value:expr, next $next:expr) => {{
                        let next = $next;
                        self.set_at_once(instruction.rd.into(), $value);
                        retire!(next)
                    }};
                    ($value:expr) => { result!($value, next at + 1) };
                }
                macro_rules! jump {
                    ($target:expr, $link:expr) => {{
                        let (pc, target): (u32, u32) = (self.pc, $target);
                        if !target.is_multiple_of(4)
                            || $link && target >= bus.io.l1.size() && !self.is_in_instruction_ram(target)
                        {
                            return self.bad_jump(bus, target, at);
                        }
                        let predicted = self.predict_taken(pc, target);
                        if $link {
                            self.set_at_once(instruction.rd.into(), pc.wrapping_add(4));
                        }
                        (self.time, self.pc) = (self.after_jump(at, target, predicted), target);
                        self.retired += 1;
                        if target <= pc
                            && let Some(round) = self.count_round(target, at)
                        {
                            attempt!(self.look_for_spin(round));
                        }
                        continue 'run;
                    }};
                }
                macro_rules! branch {
                    ($taken:expr) => {{
                        if $taken {
                            jump!(self.pc.wrapping_add(*imm), false)
                        }
                        let (entries, evicts) = (self.timing.predictor_entries, !self.variant.predicts_addresses);
                        let predicted = self.predictor.not_taken(entries, self.pc, evicts);
                        retire!(if predicted { at + 1 } else { self.mispredict(at, self.pc.wrapping_add(4)) })
                    }};
                }
                macro_rules! multiply {
                    ($value:expr) => { result!($value, ready at + self.timing.multiply_latency, next at + self.timing.multiply_cycles) };
                }
                macro_rules! divide {
                    ($value:expr, $magnitude:expr, $trivial:expr) => {
                        result!($value, next at + self.divide_cycles($magnitude, b!() <= 1 || $trivial))
                    };
                }
                macro_rules! load {
                    ($type:ty) => {{
                        const BYTES: u32 = size_of::<$type>() as u32;
                        let address = a!().wrapping_add(*imm);
                        if address.is_multiple_of(BYTES) {
                            if let Some(value) = self.load_local(bus, address) {
                                result!(value as $type as u32, ready at + self.timing.local_load_latency, next at + 1)
                            }
                            attempt!(self.await_turn(at));
                        }
                        attempt!(self.load_shared::<BYTES, { <$type>::MIN != 0 }>(bus, instruction.rd.into(), address, at))
                    }};
                }
                macro_rules! store {
                    ($bytes:expr) => {{
                        let address = a!().wrapping_add(*imm);
                        if address.is_multiple_of($bytes) {
                            if self.store_local(bus, address, $bytes, b!()) {
                                retire!(at + 1)
                            }
                            attempt!(self.await_turn(at));
                        }
                        attempt!(self.store_shared::<$bytes>(bus, address, b!(), at))
                    }};
                }
                macro_rules! atomic {
                    ($op:ident) => {
                        attempt!(self.atomic_shared(bus, AtomicOp::$op, instruction, at))
                    };
                }

                match instruction.op {
                    Op::Lui => result!(*imm),
                    Op::Auipc => result!(self.pc.wrapping_add(*imm)),
                    Op::Jal => jump!(self.pc.wrapping_add(*imm), true),
                    Op::Jalr => jump!(a!().wrapping_add(*imm) & !1, true),
                    Op::Beq => branch!(a!() == b!()),
                    Op::Bne => branch!(a!() != b!()),
                    Op::Blt => branch!(a!().cast_signed() < b!().cast_signed()),
                    Op::Bge => branch!(a!().cast_signed() >= b!().cast_signed()),
                    Op::Bltu => branch!(a!() < b!()),
                    Op::Bgeu => branch!(a!() >= b!()),
                    Op::Lb => load!(i8),
                    Op::Lh => load!(i16),
                    Op::Lw => load!(u32),
                    Op::Lbu => load!(u8),
                    Op::Lhu => load!(u16),
                    Op::Sb => store!(1),
                    Op::Sh => store!(2),
                    Op::Sw => store!(4),
                    Op::Addi => result!(a!().wrapping_add(*imm)),
                    Op::Slti => result!((a!().cast_signed() < *imm as i32).into()),
                    Op::Sltiu => result!((a!() < *imm).into()),
                    Op::Xori => result!(a!() ^ *imm),
                    Op::Ori => result!(a!() | *imm),
                    Op::Andi => result!(a!() & *imm),
                    Op::Slli => result!(a!().wrapping_shl(*imm)),
                    Op::Srli => result!(a!().wrapping_shr(*imm)),
                    Op::Srai => result!(a!().cast_signed().wrapping_shr(*imm) as u32),
                    Op::Add => result!(a!().wrapping_add(b!())),
                    Op::Sub => result!(a!().wrapping_sub(b!())),
                    Op::Sll => result!(a!().wrapping_shl(b!())),
                    Op::Srl => result!(a!().wrapping_shr(b!())),
                    Op::Sra => result!(a!().cast_signed().wrapping_shr(b!()) as u32),
                    Op::Slt => result!((a!().cast_signed() < b!().cast_signed()).into()),
                    Op::Sltu => result!((a!() < b!()).into()),
                    Op::Xor => result!(a!() ^ b!()),
                    Op::Or => result!(a!() | b!()),
                    Op::And => result!(a!() & b!()),
                    Op::Mul => multiply!(a!().wrapping_mul(b!())),
                    Op::Mulh => {
                        multiply!(((i64::from(a!().cast_signed()) * i64::from(b!().cast_signed())) >> 32) as u32)
                    }
                    Op::Mulhsu => multiply!(((i64::from(a!().cast_signed()) * i64::from(b!())) >> 32) as u32),
                    Op::Mulhu => multiply!(((u64::from(a!()) * u64::from(b!())) >> 32) as u32),
                    Op::Div => {
                        let quotient = if b!() == 0 { -1 } else { a!().cast_signed().wrapping_div(b!().cast_signed()) };
                        divide!(quotient as u32, a!().cast_signed().unsigned_abs(), (a!(), b!()) == (1 << 31, u32::MAX))
                    }
                    Op::Rem => {
                        let remainder = if b!() == 0 {
                            a!().cast_signed()
                        } else {
                            a!().cast_signed().wrapping_rem(b!().cast_signed())
                        };
                        divide!(
                            remainder as u32,
                            a!().cast_signed().unsigned_abs(),
                            (a!(), b!()) == (1 << 31, u32::MAX)
                        )
                    }
                    Op::Divu => divide!(a!().checked_div(b!()).unwrap_or(u32::MAX), a!(), false),
                    Op::Remu => divide!(a!().checked_rem(b!()).unwrap_or(a!()), a!(), false),
                    Op::Amoadd => atomic!(Add),
                    Op::Amoswap => atomic!(Swap),
                    Op::Amoxor => atomic!(Xor),
                    Op::Amoor => atomic!(Or),
                    Op::Amoand => atomic!(And),
                    Op::Amomin => atomic!(Min),
                    Op::Amomax => atomic!(Max),
                    Op::Amominu => atomic!(Minu),
                    Op::Amomaxu => atomic!(Maxu),
                    Op::Sh1add => result!((a!() << 1).wrapping_add(b!())),
                    Op::Sh2add => result!((a!() << 2).wrapping_add(b!())),
                    Op::Sh3add => result!((a!() << 3).wrapping_add(b!())),
                    Op::Xnor => result!(!(a!() ^ b!())),
                    Op::Orn => result!(a!() | !b!()),
                    Op::Andn => result!(a!() & !b!()),
                    Op::Min => result!(a!().cast_signed().min(b!().cast_signed()) as u32),
                    Op::Max => result!(a!().cast_signed().max(b!().cast_signed()) as u32),
                    Op::Minu => result!(a!().min(b!())),
                    Op::Maxu => result!(a!().max(b!())),
                    Op::Rol => result!(a!().rotate_left(b!())),
                    Op::Ror => result!(a!().rotate_right(b!())),
                    Op::Rori => result!(a!().rotate_right(*imm)),
                    Op::Pack => result!(a!() & 0xFFFF | b!() << 16),
                    Op::Clz => result!(a!().leading_zeros()),
                    Op::Ctz => result!(a!().trailing_zeros()),
                    Op::Cpop => result!(a!().count_ones()),
                    Op::SextB => result!(a!() as i8 as u32),
                    Op::SextH => result!(a!() as i16 as u32),
                    Op::OrcB => result!(u32::from_le_bytes(a!().to_le_bytes().map(|byte| 0xFF * u8::from(byte != 0)))),
                    Op::Grevi => result!(grev(a!(), *imm)),
                    Op::FenceI => {
                        let what = "fence.i, which the cores lack; it leaves the instruction cache as it is";
                        bus.io.notes.undefined(self.site(), "BabyRISCV/InstructionCache.md", what);
                        retire!(at + 1)
                    }
                    Op::Fence => attempt!(self.fence_shared(bus, at)),
                    Op::Ttinsn => {
                        // The cache fuses neighbours within one of its lines.
                        let fuses = rest.as_slice().first().is_some_and(|next| next.op == Op::Ttinsn);
                        attempt!(self.push_inline(bus, *imm, fuses, at))
                    }
                    Op::Csrrw | Op::Csrrs | Op::Csrrc | Op::Csrrwi | Op::Csrrsi | Op::Csrrci => {
                        attempt!(self.csr_shared(bus, instruction, at))
                    }
                    op @ (Op::Ecall | Op::Ebreak) => attempt!(self.call_shared(bus, op, at)),
                    Op::Extension => {
                        attempt!(self.extension_shared(bus, *imm, at));
                        continue 'run;
                    }
                    Op::Mret => return self.mret(bus, at),
                    Op::Illegal => return self.illegal(bus, *imm, at),
                }
            }
        }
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

    /// The instructions around `pc`, if the frontend has them at hand.
    #[inline(always)]
    pub(super) fn line<'a>(&'a self, bus: &'a Bus, pc: u32) -> Option<&'a Line> {
        let in_ram = || bus.io.instruction_ram.line(pc).filter(|_| self.kind == CoreKind::Ncrisc);
        self.icache.line(pc / LINE_BYTES).or_else(in_ram)
    }

    /// Whether the frontend foresaw that the instruction at `pc` goes to `target`.
    #[inline(always)]
    fn predict_taken(&mut self, pc: u32, target: u32) -> bool {
        target == pc.wrapping_add(4) && self.variant.predicts_addresses
            || self.predictor.taken(self.timing.predictor_entries, pc, target)
    }

    #[inline(always)]
    fn is_in_instruction_ram(&self, pc: u32) -> bool {
        self.kind == CoreKind::Ncrisc && self.variant.instruction_ram && InstructionRam::ADDRESSES.contains(&pc)
    }

    #[cold]
    fn bad_jump(&mut self, bus: &mut Bus, target: u32, at: Cycle) -> Pause {
        if let Err(pause) = self.slot(bus, at).synchronize() {
            return pause;
        }
        let rule = if !target.is_multiple_of(4) {
            "instructions are aligned to 4 bytes"
        } else if self.is_in_instruction_ram(target) {
            "the Mover has put nothing in that part of the instruction RAM"
        } else if self.variant.instruction_ram {
            "instructions can be fetched only from L1, and by NCRISC from its instruction RAM"
        } else {
            "instructions can be fetched only from L1"
        };
        Breach::rule(format!("jump to {target:#x}: {rule}")).into()
    }

    /// Fills the line that holds `pc`, and lets `time` pass until its first instruction can start.
    #[inline(never)]
    fn fetch<const JOURNAL: bool>(&mut self, bus: &mut Bus) -> Result<(), Pause> {
        let slot = self.slot(bus, self.time);
        slot.synchronize()?;
        self.spin.disturb();
        let (number, l1) = (self.pc / LINE_BYTES, &mut bus.io.l1);
        let address = number * LINE_BYTES;
        if address >= l1.size() {
            return Err(self.bad_jump(bus, self.pc, slot.at));
        }
        let delay = (l1.book(Client::Core(self.kind), Access::Read, slot.at, address, LINE_BYTES) - slot.at) as u32 - 1;
        let no_prefetch = self.csrs.cfg0().contains(Cfg0::NO_PREFETCH);
        let ready = if no_prefetch { slot.at + self.timing.l1_load_latency } else { self.icache.next_fill() };
        let arrives = if ready > slot.at { ready + delay } else { slot.at };
        self.icache.fill(self.variant, number, &l1.peek()[address as usize..][..LINE_BYTES as usize], arrives);
        if JOURNAL {
            self.meter_fetch(bus, slot.at..arrives);
        }
        self.time = arrives;
        Ok(())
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

    #[inline(always)]
    pub(super) fn after_jump(&mut self, at: Cycle, target: u32, predicted: bool) -> Cycle {
        if predicted && !self.csrs.cfg0().contains(Cfg0::NO_PREDICTOR) { at + 1 } else { self.mispredict(at, target) }
    }

    /// Sends the frontend to `target`, and returns when that instruction can start if it is in the cache.
    #[inline(always)]
    fn mispredict(&mut self, at: Cycle, target: u32) -> Cycle {
        let next = at + 1 + self.timing.mispredict_bubble;
        self.icache.restart(target, next + self.timing.l1_load_latency);
        next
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
