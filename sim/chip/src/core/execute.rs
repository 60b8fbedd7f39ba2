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
        // These three change at every instruction. They stay in host registers only if no call has to preserve them.
        let (mut pc, mut time, mut retired) = (self.pc, self.time, self.retired);
        // Makes a call that works on the core's own copies of the three.
        macro_rules! aside {
            ($call:expr) => {{
                (self.pc, self.time, self.retired) = (pc, time, retired);
                if let Err(pause) = $call {
                    return pause;
                }
                (pc, time, retired) = (self.pc, self.time, self.retired);
            }};
        }
        'run: loop {
            let Some(&line) = self.line(bus, pc) else {
                aside!(self.fetch::<JOURNAL>(bus));
                continue;
            };
            loop {
                let instruction = &line[(pc / 4) as usize % 4];
                let Instruction { op, rd, rs1, rs2, imm } = *instruction;
                let (rd, rs1, rs2) = (usize::from(rd), usize::from(rs1), usize::from(rs2));
                let mut at = time;
                if time < self.all_ready {
                    at = time.max(self.ready[rs1].max(self.ready[rs2]));
                    if !self.variant.forwards_freely && time + 1 < self.all_ready {
                        at = self.start_in_order(instruction, retired, time, at);
                        time = at;
                    }
                }
                if at >= self.limits.end {
                    (self.pc, self.time, self.retired) = (pc, time, retired);
                    return Pause::Until(at);
                }
                let (a, b) = (self.x[rs1], self.x[rs2]);
                if JOURNAL && let Some(journal) = bus.io.l1.journal() {
                    self.tell(journal, (pc, at), *instruction, a, b);
                }
                if JOURNAL {
                    self.meter_step(bus, Step { pc, at, retired }, *instruction, a);
                }

                macro_rules! go_on {
                    () => {{
                        if pc.is_multiple_of(LINE_BYTES) {
                            continue 'run;
                        }
                        continue;
                    }};
                }
                // Ends an instruction that is not a jump. The next can start in cycle `$next`.
                macro_rules! retire {
                    ($next:expr) => {{
                        (time, pc, retired) = ($next, pc.wrapping_add(4), retired + 1);
                        go_on!()
                    }};
                }
                // Leaves such an instruction to `shared.rs`.
                macro_rules! shared {
                    ($call:expr) => {{
                        aside!($call);
                        go_on!()
                    }};
                }
                macro_rules! result {
                    ($value:expr, ready $ready:expr, next $next:expr) => {{
                        self.set_late(rd, $value, $ready);
                        retire!($next)
                    }};
                    ($value:expr, next $next:expr) => {{
                        self.set_at_once(rd, $value);
                        retire!($next)
                    }};
                    ($value:expr) => { result!($value, next at + 1) };
                }
                macro_rules! jump {
                    ($target:expr, $link:expr) => {{
                        let target: u32 = $target;
                        if !target.is_multiple_of(4)
                            || $link && target >= bus.io.l1.size() && !self.is_in_instruction_ram(target)
                        {
                            (self.pc, self.time, self.retired) = (pc, time, retired);
                            return self.bad_jump(bus, target, at);
                        }
                        let predicted = self.predict_taken(pc, target);
                        if $link {
                            self.set_at_once(rd, pc.wrapping_add(4));
                        }
                        let backward = target <= pc;
                        (time, pc, retired) = (self.after_jump(at, target, predicted), target, retired + 1);
                        if backward && let Some(round) = self.count_round(pc, at) {
                            aside!(self.look_for_spin(round));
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
                        const BYTES: u32 = size_of::<$type>() as u32;
                        let address = a.wrapping_add(imm);
                        if address.is_multiple_of(BYTES)
                            && let Some(value) = self.load_local(bus, address)
                        {
                            result!(value as $type as u32, ready at + self.timing.local_load_latency, next at + 1)
                        }
                        shared!(self.load_shared::<BYTES, { <$type>::MIN != 0 }>(bus, rd, address, at))
                    }};
                }
                macro_rules! store {
                    ($bytes:expr) => {{
                        let address = a.wrapping_add(imm);
                        if address.is_multiple_of($bytes) && self.store_local(bus, address, $bytes, b) {
                            retire!(at + 1)
                        }
                        shared!(self.store_shared::<$bytes>(bus, address, b, at))
                    }};
                }
                macro_rules! atomic {
                    ($op:ident) => {
                        shared!(self.atomic_shared(bus, AtomicOp::$op, instruction, at))
                    };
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
                    Op::Fence => shared!(self.fence_shared(bus, at)),
                    Op::Ttinsn => {
                        // The cache fuses neighbours within one of its lines.
                        let fuses = line.get((pc / 4) as usize % 4 + 1).is_some_and(|next| next.op == Op::Ttinsn);
                        shared!(self.push_inline(bus, imm, fuses, at))
                    }
                    Op::Csrrw | Op::Csrrs | Op::Csrrc | Op::Csrrwi | Op::Csrrsi | Op::Csrrci => {
                        shared!(self.csr_shared(bus, instruction, at))
                    }
                    Op::Ecall | Op::Ebreak => shared!(self.call_shared(bus, op, at)),
                    Op::Extension => {
                        aside!(self.extension_shared(bus, imm, at));
                        continue 'run;
                    }
                    Op::Mret | Op::Illegal => {
                        (self.pc, self.time, self.retired) = (pc, time, retired);
                        return if op == Op::Mret { self.mret(bus, at) } else { self.illegal(bus, imm, at) };
                    }
                }
            }
        }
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
