//! The events that the interpreter emits as instructions start. Only its observed copy calls these.

use super::{Core, DecodeCache, Pause};
use crate::bus::{Bus, FIRST_REGISTER, Region};
use crate::spec::LOCAL_RAM_BASE;
use ttsim_base::{Attempt, Event, EventLog, EventMask, Snapshot};
use ttsim_isa::rv32::{Instruction, Op, SINK};
use ttsim_traces::Cycle;

const RA: u8 = 1;
const SP: u8 = 2;
/// RISC-V's second link register, through which some of libgcc's functions return.
const T0: u8 = 5;
/// The least cycles between two `Event::Counters` of a tile.
const SAMPLE_CYCLES: u32 = 64;

/// A bit for each operation that loads, that makes any other access, and that may be a call or move the stack.
const LOADS: u64 = bits(&[Op::Lb, Op::Lh, Op::Lw, Op::Lbu, Op::Lhu]);
const ACCESSES: u64 = LOADS | bits(&[Op::Sb, Op::Sh, Op::Sw, Op::Ttinsn]);
const JUMPS: u64 = bits(&[Op::Jal, Op::Jalr]);

const fn bits(ops: &[Op]) -> u64 {
    match ops {
        [] => 0,
        [op, rest @ ..] => 1 << *op as u8 | bits(rest),
    }
}

/// The classes for which a core has to run the observed copy of the interpreter.
pub(super) const OBSERVED: EventMask = EventMask::CALLS
    .union(EventMask::STACK)
    .union(EventMask::L1)
    .union(EventMask::REGISTERS)
    .union(EventMask::COPROCESSOR)
    .union(EventMask::STALLS)
    .union(EventMask::TRACEPOINTS)
    .union(EventMask::INSTRUCTIONS)
    .union(EventMask::COUNTERS);

/// What a core keeps only to fill in an [`Attempt`].
#[derive(Default)]
pub(super) struct AttemptHistory {
    last_at: Cycle,
    /// L1's total of conflict cycles when the core last gave way, and the part of it that other units have met.
    conflicts_seen: u64,
    others_conflicts: u64,
}

impl Core {
    /// Takes the place of [`Self::execute`] while any class of [`OBSERVED`] is asked for.
    #[inline(never)]
    pub(super) fn execute_observed(&mut self, bus: &mut Bus, code: &mut DecodeCache) -> Pause {
        let (history, now) = (&mut self.attempts, self.acted_at);
        history.others_conflicts += bus.io.l1.counters().conflict_cycles - history.conflicts_seen;
        if bus.io.events.wants(EventMask::COUNTERS) && now >= bus.io.next_sample {
            bus.io.next_sample = now + SAMPLE_CYCLES;
            let counters = Box::new(bus.counters());
            bus.io.events.push_at(now, Event::Counters(counters));
        }
        let pause =
            if self.instant { self.execute_instantly::<true>(bus, code) } else { self.execute::<true>(bus, code) };
        self.attempts.conflicts_seen = bus.io.l1.counters().conflict_cycles;
        pause
    }

    /// Called as an instruction starts in cycle `at`, and again at each retry.
    #[inline(always)]
    pub(super) fn emit_start(&mut self, bus: &mut Bus, instruction: &Instruction, at: Cycle) {
        let log = &mut bus.io.events;
        log.now = at;
        if log.wants(EventMask::INSTRUCTIONS) {
            log.push_at(at, Event::Instruction(self.site()));
        }
        // A mask is much cheaper here than a second jump on the operation.
        let op = 1 << (instruction.op as u32).min(63);
        if op & ACCESSES != 0 {
            let address = match instruction.op {
                Op::Ttinsn => Region::PUSH,
                _ => self.x[usize::from(instruction.rs1)].wrapping_add(instruction.imm),
            };
            let is_traced = log.wants(EventMask::TRACEPOINTS) && op & LOADS != 0 && address < FIRST_REGISTER;
            if is_traced || log.wants(EventMask::STALLS) && address >> 16 != LOCAL_RAM_BASE >> 16 {
                self.emit_attempt(bus, address, op & LOADS != 0, at);
            }
        } else if op & JUMPS != 0 || instruction.rd == SP {
            self.emit_frame_change(log, *instruction);
        }
    }

    #[inline(never)]
    fn emit_frame_change(&self, log: &mut EventLog, Instruction { op, rd, rs1, rs2, imm }: Instruction) {
        let (site, [a, b]) = (self.site(), [rs1, rs2].map(|register| self.x[usize::from(register)]));
        let event = match (op, rd) {
            (Op::Jal, RA | T0) => Event::Call(site, self.pc.wrapping_add(imm)),
            (Op::Jalr, RA | T0) => Event::Call(site, a.wrapping_add(imm)),
            (Op::Jalr, SINK) if rs1 == RA || rs1 == T0 => Event::Return(site, a.wrapping_add(imm)),
            (Op::Addi, SP) if rs1 == SP => Event::StackMove(site, a, a.wrapping_add(imm)),
            (Op::Sub, SP) if rs1 == SP => Event::StackMove(site, a, a.wrapping_sub(b)),
            (Op::Add, SP) if rs1 == SP || rs2 == SP => Event::StackMove(site, self.x[2], a.wrapping_add(b)),
            _ => return,
        };
        log.emit(event.class(), || event);
    }

    fn own_conflict_cycles(&self, bus: &Bus) -> u32 {
        (bus.io.l1.counters().conflict_cycles - self.attempts.others_conflicts) as u32
    }

    #[inline(never)]
    fn emit_attempt(&mut self, bus: &mut Bus, address: u32, loads: bool, at: Cycle) {
        let after_spin = self.spin.is_exempt(std::mem::replace(&mut self.attempts.last_at, at));
        let (core, pc, retired, conflict_cycles) =
            (self.kind, self.pc, self.retired as u32, self.own_conflict_cycles(bus));
        let attempt = Attempt { core, loads, after_spin, pc, address, retired, conflict_cycles };
        if bus.io.events.wants(EventMask::STALLS) {
            bus.io.events.push_at(at, Event::Attempt(attempt));
        }
        if loads && bus.io.events.interest.tracepoints.iter().any(|tracepoint| tracepoint.loads.contains(&address)) {
            self.emit_snapshots(bus, attempt, at);
        }
    }

    #[cold]
    fn emit_snapshots(&self, bus: &mut Bus, attempt: Attempt, at: Cycle) {
        let Some(&byte) = bus.io.l1.peek().get(attempt.address as usize).filter(|_| !self.spin.is_exempt(at)) else {
            return;
        };
        for tracepoint in bus.io.events.interest.tracepoints.clone() {
            if tracepoint.loads.contains(&attempt.address) {
                let word = bus.io.ram_word(self.kind, tracepoint.collects).unwrap_or(0);
                let snapshot = Snapshot { attempt, byte, word, counters: bus.counters() };
                bus.io.events.push_at(at, Event::TracepointHit(Box::new(snapshot)));
            }
        }
    }

    /// The core waits for an instruction from cycle `at` until it `arrives`.
    #[inline]
    pub(super) fn emit_fetch(&self, bus: &mut Bus, at: Cycle, arrives: Cycle) {
        if at < arrives && bus.io.events.wants(EventMask::STALLS) {
            let conflict_cycles = self.own_conflict_cycles(bus);
            bus.io.events.push_at(at, Event::FetchStall(self.kind, arrives, conflict_cycles));
        }
    }
}
