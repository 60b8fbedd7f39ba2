//! Tells a tile's meter what holds a core up, from the times of its accesses to anything but its own RAM.
//!
//! The interpreter shows each instruction before it tries it, and again at each retry. The same load twice in a row is
//! a round of a poll, and so is all that lies in a spin: the marks are the same whether the core is parked or not.

use super::journal::RA;
use super::{Core, Pause, State};
use crate::meter::{Delay, Entry, Exit, Mark, Meter, Work};
use crate::spec::LOCAL_RAM_BASE;
use crate::tile::{Bus, Region};
use std::ops::Range;
use ttsim_base::CoreKind;
use ttsim_isa::rv32::{Instruction, Op, SINK};
use ttsim_traces::Cycle;

/// A bit for each operation that loads, and for each other one that the meter looks at.
const LOADS: u64 = 1 << Op::Lb as u8 | 1 << Op::Lh as u8 | 1 << Op::Lw as u8 | 1 << Op::Lbu as u8 | 1 << Op::Lhu as u8;
const OTHERS_TOLD: u64 =
    1 << Op::Sb as u8 | 1 << Op::Sh as u8 | 1 << Op::Sw as u8 | 1 << Op::Ttinsn as u8 | 1 << Op::Jalr as u8;
/// A longer round that reads one register does some work as well.
const LONGEST_POLL: u64 = 16;
/// The least cycles between samples of the tile's units.
const SAMPLE_CYCLES: u32 = 64;
/// Cycles are kept for the instructions in a stretch of this many.
const MOST_INSTRUCTIONS: usize = 1 << 16;

/// An instruction as it starts.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub(super) pc: u32,
    pub(super) at: Cycle,
    pub(super) retired: u64,
}

/// A delay that may still grow.
struct Pending {
    during: Range<Cycle>,
    why: Delay,
    /// A loop that reads one word of L1 is a wait only if it turns out to spin.
    is_certain: bool,
}

/// The cycles that each instruction has taken.
struct Histogram {
    /// The address of the first, divided by four.
    first: usize,
    cycles: Vec<u64>,
    /// The instruction that has started last, and when.
    last: (u32, Cycle),
}

impl Histogram {
    #[inline(always)]
    fn begin(&mut self, pc: u32, at: Cycle) {
        let (last, since) = std::mem::replace(&mut self.last, (pc, at));
        match self.cycles.get_mut((last as usize / 4).wrapping_sub(self.first)) {
            Some(cycles) => *cycles += at.since(since),
            None => self.grow(last as usize / 4, at.since(since)),
        }
    }

    #[cold]
    fn grow(&mut self, word: usize, cycles: u64) {
        let (first, end) = (self.first.min(word & !63), (self.first + self.cycles.len()).max((word | 63) + 1));
        if end - first <= MOST_INSTRUCTIONS {
            self.cycles.splice(..0, std::iter::repeat_n(0, self.first - first));
            self.cycles.resize(end - first, 0);
            (self.first, self.cycles[word - first]) = (first, cycles);
        }
    }
}

/// A core that is in a kernel.
pub(crate) struct CoreMeter {
    core: CoreKind,
    /// The last access, and its address.
    last: Step,
    address: u32,
    pending: Option<Pending>,
    /// The end of the last delay that was passed on.
    told: Cycle,
    /// L1's total of conflict cycles, less those of this core that have not been put down to a stall.
    conflicts_settled: u64,
    /// That total when the core last gave way.
    conflicts_seen: u64,
    histogram: Option<Histogram>,
}

impl CoreMeter {
    pub(crate) fn new(core: CoreKind, &Entry { at, pc, work, .. }: &Entry, detailed: bool) -> Self {
        Self {
            core,
            last: Step { pc, at, retired: u64::MAX },
            address: 0,
            pending: None,
            told: at,
            conflicts_settled: work.conflict_cycles,
            conflicts_seen: work.conflict_cycles,
            histogram: detailed.then(|| Histogram { first: pc as usize / 4, cycles: Vec::new(), last: (pc, at) }),
        }
    }

    #[inline]
    fn flush(&mut self, marks: &mut Vec<Mark>) {
        if let Some(Pending { during, why, is_certain: true }) = self.pending.take() {
            self.told = during.end;
            marks.push(Mark::Delayed(self.core, during, why));
        }
    }

    #[inline(never)]
    fn delay(&mut self, during: Range<Cycle>, why: Delay, is_certain: bool, marks: &mut Vec<Mark>) {
        if let Some(pending) = self.pending.as_mut().filter(|pending| pending.during.end == during.start) {
            // Of the words that a loop reads, a register says more than a word of L1.
            let joined = match (pending.why, why) {
                (Delay::Poll(first), Delay::Poll(_)) => Some(if is_register(first) { pending.why } else { why }),
                _ => (pending.why == why).then_some(why),
            };
            if let Some(why) = joined {
                (pending.during.end, pending.why) = (during.end, why);
                pending.is_certain |= is_certain;
                return;
            }
        }
        self.flush(marks);
        let during = during.start.max(self.told)..during.end;
        self.pending = (!during.is_empty()).then_some(Pending { during, why, is_certain });
    }

    /// `after_spin` says whether the core has spun since its last access.
    #[inline(always)]
    fn access(
        &mut self,
        step: Step,
        (address, loads): (u32, bool),
        after_spin: bool,
        conflicts: u64,
        marks: &mut Vec<Mark>,
    ) {
        let (last, before) = (std::mem::replace(&mut self.last, step), std::mem::replace(&mut self.address, address));
        let (during, instructions) = (last.at..step.at, step.retired.wrapping_sub(last.retired));
        let (why, is_certain) = if instructions == 0 {
            if !during.is_empty() {
                self.delay(during, Delay::Blocked(address), true, marks);
            }
            return;
        } else if after_spin {
            (Delay::Poll(if is_register(before) { before } else { address }), true)
        } else if loads && (step.pc, address) == (last.pc, before) && instructions <= LONGEST_POLL {
            (Delay::Poll(address), is_register(address))
        } else {
            let stalled = step.at.since(last.at).saturating_sub(instructions);
            let owed = (conflicts - self.conflicts_settled).min(stalled);
            if owed > 0 {
                self.conflicts_settled += owed;
                self.delay(Cycle(step.at.0 - owed)..step.at, Delay::Conflict, true, marks);
            }
            return;
        };
        self.conflicts_settled = conflicts;
        self.delay(during, why, is_certain, marks);
    }

    pub(crate) fn leave(mut self, at: Cycle, finished: bool, marks: &mut Vec<Mark>) {
        if let Some(pending) = &mut self.pending {
            pending.during.end = pending.during.end.min(at);
            pending.is_certain &= !pending.during.is_empty();
        }
        self.flush(marks);
        let (at, mut cycles_by_pc) = (at.max(self.told), Vec::new());
        if let Some(mut histogram) = self.histogram {
            histogram.begin(0, at);
            let spent = (histogram.first..).zip(histogram.cycles).filter(|&(_, cycles)| cycles > 0);
            cycles_by_pc.extend(spent.map(|(word, cycles)| (4 * word as u32, cycles)));
        }
        marks.push(Mark::Left(self.core, Box::new(Exit { at, finished, cycles_by_pc })));
    }
}

fn is_register(address: u32) -> bool {
    Region::of(address) != Region::L1
}

impl Core {
    /// Takes the place of [`Self::execute`] in a tile that has a meter.
    #[inline(never)]
    pub(super) fn execute_metered(&mut self, bus: &mut Bus) -> Pause {
        let (now, conflicts) = (self.acted_at, bus.io.l1.counters().conflict_cycles);
        if let Some(meter) = &mut bus.io.meter
            && let Some(core) = &mut meter.cores[self.kind as usize]
        {
            // Those that arose meanwhile are others'.
            core.conflicts_settled += conflicts - core.conflicts_seen;
            if meter.detailed && now >= meter.next_sample {
                meter.next_sample = now + SAMPLE_CYCLES;
                meter.marks.push(Mark::Worked(now, Box::new(Work::of(bus.tensix.as_deref(), &bus.io.l1))));
            }
        }
        let pause = self.execute::<true>(bus);
        if let Some(meter) = &mut bus.io.meter
            && let Some(core) = &mut meter.cores[self.kind as usize]
        {
            core.conflicts_seen = bus.io.l1.counters().conflict_cycles;
            if let State::Exited(_) = self.state {
                meter.leave(self.kind, self.acted_at + 1, true);
            }
        }
        pause
    }

    /// Called as an instruction starts, with the value of its first operand.
    #[inline(always)]
    pub(super) fn meter_step(&self, bus: &mut Bus, step: Step, instruction: Instruction, a: u32) {
        let Some(meter) = &mut bus.io.meter else { return };
        if meter.detailed
            && let Some(CoreMeter { histogram: Some(histogram), .. }) = &mut meter.cores[self.kind as usize]
        {
            histogram.begin(step.pc, step.at);
        }
        // A mask is much cheaper here than a second jump on the operation.
        if (LOADS | OTHERS_TOLD) >> (instruction.op as u32).min(63) & 1 == 0 {
            return;
        }
        match (instruction.op, a.wrapping_add(instruction.imm)) {
            (Op::Ttinsn, _) => self.meter_access(bus, step.pc, step.at, step.retired, (Region::PUSH, false)),
            (Op::Jalr, target) if (instruction.rd, instruction.rs1) == (SINK, RA) => {
                self.meter_return(meter, step, target)
            }
            (op, address) if op != Op::Jalr && address >> 16 != LOCAL_RAM_BASE >> 16 => {
                self.meter_access(bus, step.pc, step.at, step.retired, (address, LOADS >> op as u32 & 1 != 0));
            }
            _ => {}
        }
    }

    /// The step comes in parts, which the interpreter has in registers.
    #[inline(never)]
    fn meter_access(&self, bus: &mut Bus, pc: u32, at: Cycle, retired: u64, (address, loads): (u32, bool)) {
        let step = Step { pc, at, retired };
        let (Some(meter), l1) = (bus.io.meter.as_deref_mut(), &bus.io.l1) else { return };
        if let Some(core) = &mut meter.cores[self.kind as usize] {
            let after_spin = self.spin.is_exempt(core.last.at);
            core.access(step, (address, loads), after_spin, l1.counters().conflict_cycles, &mut meter.marks);
        } else if let Some(gate) = &meter.gate
            && loads
            && gate.signals.contains(&address)
            && !gate.firmware.contains(&step.pc)
            && !self.spin.is_exempt(step.at)
            && l1.peek().get(address as usize) == Some(&gate.open)
        {
            let slot = l1.peek().get(gate.slot as usize..).and_then(|bytes| bytes.first_chunk());
            let slot = Some(slot.map_or(0, |&word| u32::from_le_bytes(word)));
            meter.enter(self.kind, Entry { at: step.at, pc: step.pc, slot, work: Work::of(bus.tensix.as_deref(), l1) });
        }
    }

    #[inline]
    fn meter_return(&self, meter: &mut Meter, step: Step, target: u32) {
        if meter.gate.as_ref().is_some_and(|gate| gate.firmware.contains(&target) && !gate.firmware.contains(&step.pc))
        {
            meter.leave(self.kind, step.at + 1, true);
        }
    }

    /// The core has waited for an instruction.
    #[cold]
    pub(super) fn meter_fetch(&self, bus: &mut Bus, during: Range<Cycle>) {
        if let Some(meter) = bus.io.meter.as_deref_mut().filter(|_| !during.is_empty())
            && let Some(core) = &mut meter.cores[self.kind as usize]
        {
            core.conflicts_settled = bus.io.l1.counters().conflict_cycles;
            core.delay(during, Delay::Fetch, true, &mut meter.marks);
        }
    }

    /// Ends the kernel that the core is in, with the wait that it is in.
    pub(crate) fn cut_short(&self, meter: &mut Meter, now: Cycle) {
        let Some(core) = &mut meter.cores[self.kind as usize] else { return };
        let why = match self.state {
            State::Blocked(address) => Some(Delay::Blocked(address)),
            State::Spinning if !self.watches().is_empty() => Some(Delay::Poll(core.address)),
            _ => None,
        };
        if let Some(why) = why.filter(|_| core.last.at < now) {
            core.delay(core.last.at..now, why, true, &mut meter.marks);
        }
        meter.leave(self.kind, now, false);
    }
}
