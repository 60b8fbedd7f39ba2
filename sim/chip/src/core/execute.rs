//! The interpreter: fetch, issue and the operations of EX1.

use super::csr::Cfg0;
use super::icache::{LINE_BYTES, Line};
use super::meter::Step;
use super::{Core, InstructionRam, Pause, epoch_end};
use crate::tile::Bus;
use ttsim_base::{Access, Breach, Client, CoreKind};
use ttsim_isa::rv32::{AtomicOp, Instruction, Op, grev};
use ttsim_traces::Cycle;

/// The last cycle in which an instruction that touches shared state may start is the one before `shared`.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    /// The cycle in which the instruction enters EX1.
    pub(super) at: Cycle,
    pub(super) shared: Cycle,
}

impl Slot {
    /// Gives way unless the rest of the tile has caught up with this instruction.
    #[inline]
    pub(super) fn synchronize(self) -> Result<(), Pause> {
        if self.at < self.shared { Ok(()) } else { Err(Pause::Until(self.at)) }
    }
}

impl Core {
    /// Runs instructions that start before `end`. Only the copy with `JOURNAL` shows them to a journal or meter.
    pub(super) fn execute<const JOURNAL: bool>(&mut self, bus: &mut Bus, shared: Cycle, end: Cycle) -> Pause {
        // These three change at every instruction, and stay in host registers until the loop ends.
        let (mut pc, mut time, mut retired) = (self.pc, self.time, self.retired);
        let (mut shared, mut end) = (shared, end);
        let pause = 'run: loop {
            let line: Line = match self.line(bus, pc) {
                Some(line) => *line,
                None => match self.fetch(bus, pc, Slot { at: time, shared }) {
                    Ok(arrives) => {
                        if JOURNAL {
                            self.meter_fetch(bus, time..arrives);
                        }
                        time = arrives;
                        continue;
                    }
                    Err(pause) => {
                        self.acted_at = time;
                        break pause;
                    }
                },
            };
            loop {
                let instruction = &line[(pc / 4) as usize % 4];
                let Instruction { op, rd, rs1, rs2, imm } = *instruction;
                let (rd, rs1, rs2) = (usize::from(rd), usize::from(rs1), usize::from(rs2));
                let mut at = time;
                if time < self.all_ready {
                    at = time.max(self.ready[rs1].max(self.ready[rs2]));
                    if !self.variant.forwards_freely && time + 1 < self.all_ready {
                        at = self.start_in_order(*instruction, retired, time, at);
                        time = at;
                    }
                }
                if at >= end {
                    break 'run Pause::Until(at);
                }
                let (a, b) = (self.x[rs1], self.x[rs2]);
                if JOURNAL && let Some(journal) = bus.io.l1.journal() {
                    self.tell(journal, (pc, at), *instruction, a, b);
                }
                if JOURNAL {
                    self.meter_step(bus, Step { pc, at, retired }, *instruction, a);
                }

                macro_rules! attempt {
                    ($result:expr) => {
                        match $result {
                            Ok(value) => value,
                            Err(pause) => {
                                self.acted_at = at;
                                break 'run pause;
                            }
                        }
                    };
                }
                // The instruction has made the coprocessor due in cycle `$due`.
                macro_rules! catch_up {
                    ($due:expr) => {
                        if $due < shared {
                            (shared, end) = ($due, end.min(epoch_end($due)));
                        }
                    };
                }
                // Ends an instruction that is not a jump. The next can start in cycle `$next`.
                macro_rules! retire {
                    ($next:expr $(, disturbed if $disturbed:expr)?) => {{
                        (time, pc, retired) = ($next, pc.wrapping_add(4), retired + 1);
                        $(if $disturbed {
                            self.acted_at = at;
                            break 'run Pause::Disturbed;
                        })?
                        if pc.is_multiple_of(LINE_BYTES) {
                            continue 'run;
                        }
                        continue;
                    }};
                }
                macro_rules! result {
                    ($value:expr, ready $ready:expr, next $next:expr) => {{
                        self.set_late(rd, $value, $ready);
                        retire!($next)
                    }};
                    ($value:expr, next $next:expr) => {{
                        (self.x[rd], self.ready[rd]) = ($value, Cycle::ZERO);
                        retire!($next)
                    }};
                    ($value:expr) => { result!($value, next at + 1) };
                }
                macro_rules! jump {
                    ($target:expr, $link:expr) => {{
                        let target: u32 = $target;
                        if !target.is_multiple_of(4) || $link && target >= bus.io.l1.size() {
                            attempt!(self.check_target(target, Slot { at, shared }));
                        }
                        let predicted = self.predict_taken(pc, target);
                        if $link {
                            (self.x[rd], self.ready[rd]) = (pc.wrapping_add(4), Cycle::ZERO);
                        }
                        let backward = target <= pc;
                        (time, pc, retired) = (self.after_jump(at, target, predicted), target, retired + 1);
                        if backward && self.looped(pc, at, time, retired) {
                            break 'run Pause::Disturbed;
                        }
                        continue 'run;
                    }};
                }
                macro_rules! branch {
                    ($taken:expr) => {{
                        if $taken {
                            jump!(pc.wrapping_add(imm), false)
                        }
                        let (entries, evicts) = (self.timing.predictor_entries, !self.variant.predicts_addresses);
                        let predicted = self.predictor.not_taken(entries, pc, evicts);
                        retire!(if predicted { at + 1 } else { self.mispredict(at, pc.wrapping_add(4)) })
                    }};
                }
                macro_rules! multiply {
                    ($value:expr) => { result!($value, ready at + self.timing.multiply_latency, next at + self.timing.multiply_cycles) };
                }
                macro_rules! divide {
                    ($value:expr, $magnitude:expr, $trivial:expr) => {
                        result!($value, next at + self.divide_cycles($magnitude, b <= 1 || $trivial))
                    };
                }
                macro_rules! load {
                    ($type:ty) => {{
                        let (address, bytes) = (a.wrapping_add(imm), size_of::<$type>() as u32);
                        let loaded = attempt!(self.load(bus, pc, address, bytes, Slot { at, shared }));
                        self.set_late(rd, loaded.value as $type as u32, loaded.ready);
                        retire!(loaded.next, disturbed if loaded.disturbed)
                    }};
                }
                macro_rules! store {
                    ($bytes:expr) => {{
                        let stored = attempt!(self.store(bus, pc, a.wrapping_add(imm), $bytes, b, Slot { at, shared }));
                        catch_up!(stored.shared);
                        retire!(stored.next, disturbed if stored.disturbed)
                    }};
                }
                macro_rules! atomic {
                    ($op:ident) => {{
                        let loaded = attempt!(self.atomic(bus, pc, AtomicOp::$op, a, b, Slot { at, shared }));
                        self.set_late(rd, loaded.value, loaded.ready);
                        retire!(loaded.next, disturbed if loaded.disturbed)
                    }};
                }

                let (signed_a, signed_b) = (a as i32, b as i32);
                let overflows = || signed_a == i32::MIN && signed_b == -1;
                match op {
                    Op::Lui => result!(imm),
                    Op::Auipc => result!(pc.wrapping_add(imm)),
                    Op::Jal => jump!(pc.wrapping_add(imm), true),
                    Op::Jalr => jump!(a.wrapping_add(imm) & !1, true),
                    Op::Beq => branch!(a == b),
                    Op::Bne => branch!(a != b),
                    Op::Blt => branch!(signed_a < signed_b),
                    Op::Bge => branch!(signed_a >= signed_b),
                    Op::Bltu => branch!(a < b),
                    Op::Bgeu => branch!(a >= b),
                    Op::Lb => load!(i8),
                    Op::Lh => load!(i16),
                    Op::Lw => load!(u32),
                    Op::Lbu => load!(u8),
                    Op::Lhu => load!(u16),
                    Op::Sb => store!(1),
                    Op::Sh => store!(2),
                    Op::Sw => store!(4),
                    Op::Addi => result!(a.wrapping_add(imm)),
                    Op::Slti => result!((signed_a < imm as i32).into()),
                    Op::Sltiu => result!((a < imm).into()),
                    Op::Xori => result!(a ^ imm),
                    Op::Ori => result!(a | imm),
                    Op::Andi => result!(a & imm),
                    Op::Slli => result!(a.wrapping_shl(imm)),
                    Op::Srli => result!(a.wrapping_shr(imm)),
                    Op::Srai => result!(signed_a.wrapping_shr(imm) as u32),
                    Op::Add => result!(a.wrapping_add(b)),
                    Op::Sub => result!(a.wrapping_sub(b)),
                    Op::Sll => result!(a.wrapping_shl(b)),
                    Op::Srl => result!(a.wrapping_shr(b)),
                    Op::Sra => result!(signed_a.wrapping_shr(b) as u32),
                    Op::Slt => result!((signed_a < signed_b).into()),
                    Op::Sltu => result!((a < b).into()),
                    Op::Xor => result!(a ^ b),
                    Op::Or => result!(a | b),
                    Op::And => result!(a & b),
                    Op::Mul => multiply!(a.wrapping_mul(b)),
                    Op::Mulh => multiply!(((i64::from(signed_a) * i64::from(signed_b)) >> 32) as u32),
                    Op::Mulhsu => multiply!(((i64::from(signed_a) * i64::from(b)) >> 32) as u32),
                    Op::Mulhu => multiply!(((u64::from(a) * u64::from(b)) >> 32) as u32),
                    Op::Div => {
                        let quotient = if b == 0 { -1 } else { signed_a.wrapping_div(signed_b) };
                        divide!(quotient as u32, signed_a.unsigned_abs(), overflows())
                    }
                    Op::Rem => {
                        let remainder = if b == 0 { signed_a } else { signed_a.wrapping_rem(signed_b) };
                        divide!(remainder as u32, signed_a.unsigned_abs(), overflows())
                    }
                    Op::Divu => divide!(a.checked_div(b).unwrap_or(u32::MAX), a, false),
                    Op::Remu => divide!(a.checked_rem(b).unwrap_or(a), a, false),
                    Op::Amoadd => atomic!(Add),
                    Op::Amoswap => atomic!(Swap),
                    Op::Amoxor => atomic!(Xor),
                    Op::Amoor => atomic!(Or),
                    Op::Amoand => atomic!(And),
                    Op::Amomin => atomic!(Min),
                    Op::Amomax => atomic!(Max),
                    Op::Amominu => atomic!(Minu),
                    Op::Amomaxu => atomic!(Maxu),
                    Op::Sh1add => result!((a << 1).wrapping_add(b)),
                    Op::Sh2add => result!((a << 2).wrapping_add(b)),
                    Op::Sh3add => result!((a << 3).wrapping_add(b)),
                    Op::Xnor => result!(!(a ^ b)),
                    Op::Orn => result!(a | !b),
                    Op::Andn => result!(a & !b),
                    Op::Min => result!(signed_a.min(signed_b) as u32),
                    Op::Max => result!(signed_a.max(signed_b) as u32),
                    Op::Minu => result!(a.min(b)),
                    Op::Maxu => result!(a.max(b)),
                    Op::Rol => result!(a.rotate_left(b)),
                    Op::Ror => result!(a.rotate_right(b)),
                    Op::Rori => result!(a.rotate_right(imm)),
                    Op::Pack => result!(a & 0xFFFF | b << 16),
                    Op::Clz => result!(a.leading_zeros()),
                    Op::Ctz => result!(a.trailing_zeros()),
                    Op::Cpop => result!(a.count_ones()),
                    Op::SextB => result!(a as i8 as u32),
                    Op::SextH => result!(a as i16 as u32),
                    Op::OrcB => result!(u32::from_le_bytes(a.to_le_bytes().map(|byte| 0xFF * u8::from(byte != 0)))),
                    Op::Grevi => result!(grev(a, imm)),
                    Op::FenceI => retire!(at + 1),
                    Op::Fence => retire!(attempt!(self.fence(bus, Slot { at, shared }))),
                    Op::Ttinsn => {
                        let pushed = attempt!(self.push_inline(bus, pc, imm, Slot { at, shared }));
                        catch_up!(pushed.shared);
                        // The cache fuses neighbours within one of its lines.
                        let fuses = line.get((pc / 4) as usize % 4 + 1).is_some_and(|next| next.op == Op::Ttinsn)
                            && self.kind.thread().is_some()
                            && !self.csrs.cfg0().contains(Cfg0::NO_FUSION);
                        retire!(if fuses { at } else { pushed.next })
                    }
                    Op::Csrrw | Op::Csrrs | Op::Csrrc | Op::Csrrwi | Op::Csrrsi | Op::Csrrci => {
                        attempt!(Slot { at, shared }.synchronize());
                        (self.pc, self.retired) = (pc, retired);
                        let old = attempt!(self.access_csr(bus, *instruction, at).map_err(Pause::from));
                        result!(old, next self.after_serializing(at))
                    }
                    Op::Ecall | Op::Ebreak => {
                        attempt!(Slot { at, shared }.synchronize());
                        self.pc = pc;
                        let next = attempt!(self.guest_call(bus, op, at).map_err(Pause::from));
                        retire!(next, disturbed if true)
                    }
                    Op::Extension => {
                        let step = attempt!(self.step_extension(bus, pc, imm, Slot { at, shared }));
                        catch_up!(step.shared);
                        if step.finished {
                            retire!(step.next, disturbed if step.disturbed)
                        }
                        time = step.next;
                        if step.disturbed {
                            self.acted_at = at;
                            break 'run Pause::Disturbed;
                        }
                        // Staying in the inner loop would have the compiler hoist this arm's work into every other's.
                        continue 'run;
                    }
                    Op::Mret => {
                        attempt!(Slot { at, shared }.synchronize());
                        pc = attempt!(self.leave_handler(bus).map_err(Pause::from));
                        (time, retired, self.acted_at) = (self.after_jump(at, pc, false), retired + 1, at);
                        break 'run Pause::Disturbed;
                    }
                    Op::Illegal => {
                        attempt!(Slot { at, shared }.synchronize().and(Err(self.variant.illegal(imm).into())))
                    }
                }
            }
        };
        (self.pc, self.time, self.retired) = (pc, time, retired);
        pause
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

    fn is_in_instruction_ram(&self, pc: u32) -> bool {
        self.kind == CoreKind::Ncrisc && self.variant.instruction_ram && InstructionRam::ADDRESSES.contains(&pc)
    }

    /// For a jump to anything but an aligned address in L1.
    #[cold]
    fn check_target(&self, target: u32, slot: Slot) -> Result<(), Pause> {
        if target.is_multiple_of(4) && self.is_in_instruction_ram(target) {
            return Ok(());
        }
        slot.synchronize().and_then(|()| Err(self.bad_jump(target)))
    }

    #[cold]
    fn bad_jump(&self, target: u32) -> Pause {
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

    /// Fills the line that holds `pc`, and returns when its first instruction can start.
    #[inline(never)]
    fn fetch(&mut self, bus: &mut Bus, pc: u32, slot: Slot) -> Result<Cycle, Pause> {
        slot.synchronize()?;
        self.spin.disturb();
        let (number, l1) = (pc / LINE_BYTES, &mut bus.io.l1);
        let address = number * LINE_BYTES;
        if address >= l1.size() {
            return Err(self.bad_jump(pc));
        }
        let delay = (l1.book(Client::Core(self.kind), Access::Read, slot.at, address, LINE_BYTES) - slot.at) as u32 - 1;
        let no_prefetch = self.csrs.cfg0().contains(Cfg0::NO_PREFETCH);
        let ready = if no_prefetch { slot.at + self.timing.l1_load_latency } else { self.icache.next_fill() };
        let arrives = if ready > slot.at { ready + delay } else { slot.at };
        self.icache.fill(self.variant, number, &l1.peek()[address as usize..][..LINE_BYTES as usize], arrives);
        Ok(arrives)
    }

    /// Writes a register whose value cannot be used before cycle `ready`.
    #[inline(always)]
    pub(super) fn set_late(&mut self, register: usize, value: u32, ready: Cycle) {
        (self.x[register], self.ready[register], self.all_ready) = (value, ready, self.all_ready.max(ready));
    }

    #[inline]
    fn after_jump(&mut self, at: Cycle, target: u32, predicted: bool) -> Cycle {
        if predicted && !self.csrs.cfg0().contains(Cfg0::NO_PREDICTOR) { at + 1 } else { self.mispredict(at, target) }
    }

    /// Sends the frontend to `target`, and returns when that instruction can start if it is in the cache.
    #[inline]
    fn mispredict(&mut self, at: Cycle, target: u32) -> Cycle {
        let next = at + 1 + self.timing.mispredict_bubble;
        self.icache.restart(target, next + self.timing.l1_load_latency);
        next
    }

    pub(super) fn after_serializing(&self, at: Cycle) -> Cycle {
        at + if self.csrs.cfg0().contains(Cfg0::NO_SERIALIZING) { 1 } else { self.timing.serializing_cycles }
    }

    fn divide_cycles(&self, dividend: u32, trivial: bool) -> u32 {
        let bits = (u32::BITS - dividend.leading_zeros()).max(1).next_multiple_of(4);
        let cycles = (bits + self.timing.divide_overhead).min(self.timing.slowest_divide_cycles);
        if trivial { self.timing.trivial_divide_cycles } else { cycles }
    }
}
