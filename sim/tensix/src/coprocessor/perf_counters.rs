//! The five banks of performance counters. `docs/performance_counters/hardware_reference.md` of tt-llk
//!
//! The hardware samples its signals in every cycle. Here they change only in a step, or at a cycle that the step
//! worked out, so each step first adds the cycles for which each signal has been high since the last one.

use super::Coprocessor;
use crate::frontend::{Route, Target};
use crate::sync::{Awaited, Conditions};
use crate::unit::BackendUnit;
use borsh::{BorshDeserialize, BorshSerialize};
use std::ops::Range;
use ttsim_base::{EventLog, Site};
use ttsim_isa::Arch;
use ttsim_traces::Cycle;

const THREADS: usize = 0;
const UNPACK: usize = 1;
const PACK: usize = 2;
/// Bank 3 watches the ports of L1, which the model does not count.
const MATH: usize = 4;

/// For each bank, the offset of its three control registers, and the bits of its selector.
const BANKS: [(u32, u32); 5] = [(0x00, 6), (0x0C, 5), (0xF0, 5), (0x30, 3), (0x18, 1)];
/// Starts and stops the banks of the threads and of the math units.
const ALL: u32 = 0x3C;
/// Two for each bank: its cycles, then the count that it selects.
const OUTPUTS: Range<u32> = 0x100..0x128;
const L1_MUX: u32 = 0x218;

const START: u32 = 1;
const STOP: u32 = 2;
const FOR_ONE_PERIOD: u32 = 1;
const GRANTS: u32 = 1 << 16;

// Counts, by Blackhole's selectors. Grants are kept after the requests.
const THREAD_STALLS: usize = 24;
const SRC_WAITS: usize = 27;
const THREAD_WAITS: usize = 31;
const THREAD_INSTRUCTIONS: usize = 58;
const ANY_THREAD_STALL: usize = 61;
const MATH_STARTED: usize = 3;
const MATH_AVAILABLE: usize = 4;
const UNPACKER_BUSY: usize = 7;
const PACKER_BUSY: usize = 18;
const EITHER_MATH_UNIT: usize = 2;

/// The `STALLWAIT` conditions that the threads share counts for.
const SRC_CONDITIONS: [Conditions; 4] =
    [Conditions::SRCA_FREE, Conditions::SRCB_FREE, Conditions::SRCA_VALID, Conditions::SRCB_VALID];
/// Those that each thread counts. The gaps are for `SEMWAIT`.
const THREAD_CONDITIONS: [Conditions; 9] = [
    Conditions::SCALAR,
    Conditions::UNPACKER_0.union(Conditions::UNPACKER_1),
    Conditions::PACKERS,
    Conditions::FPU,
    Conditions::empty(),
    Conditions::empty(),
    Conditions::MOVER,
    Conditions::CONFIG,
    Conditions::SFPU,
];
const SEMAPHORE_WAITS: usize = 4;

/// Blackhole's number for a selector of the threads' bank. Wormhole has three for each wait on Src.
fn thread_selector(arch: Arch, mode: u32) -> usize {
    const WORMHOLE_THREAD_WAITS: usize = SRC_WAITS + 3 * SRC_CONDITIONS.len();
    match (arch, (mode >> 8) as usize % arch.pick(64, 128)) {
        (Arch::Wormhole, selector @ SRC_WAITS..WORMHOLE_THREAD_WAITS) => SRC_WAITS + (selector - SRC_WAITS) / 3,
        (Arch::Wormhole, selector @ WORMHOLE_THREAD_WAITS..) => THREAD_WAITS + selector - WORMHOLE_THREAD_WAITS,
        (_, selector) => selector,
    }
}

/// Where a bank keeps the count that its mode register selects, if the model has that signal.
fn selected(arch: Arch, bank: usize, mode: u32) -> Option<usize> {
    let selector =
        if bank == THREADS { thread_selector(arch, mode) } else { (mode >> 8 & ((1 << BANKS[bank].1) - 1)) as usize };
    match (bank, mode & GRANTS != 0, selector) {
        (THREADS, false, ..THREAD_INSTRUCTIONS)
        | (UNPACK, false, MATH_STARTED | MATH_AVAILABLE | UNPACKER_BUSY..=10)
        | (PACK, false, PACKER_BUSY)
        | (MATH, false, _) => Some(selector),
        (THREADS, true, ..THREAD_STALLS) => Some(THREAD_INSTRUCTIONS + selector / 8),
        (THREADS, true, SRC_WAITS) => Some(ANY_THREAD_STALL),
        (MATH, true, 1) => Some(EITHER_MATH_UNIT),
        _ => None,
    }
}

/// The selector for the cycles in which thread 0 has an instruction like this at its gate.
fn availability(word: u32) -> Option<usize> {
    match Route::of(word).target() {
        Target::Config => Some(0),
        Target::Sync => Some(3),
        Target::Scalar => Some(6),
        Target::Mover => Some(12),
        Target::Fpu | Target::Sfpu => Some(15),
        Target::Unpack => Some(18),
        Target::Pack => Some(21),
        Target::Misc | Target::Nowhere => None,
    }
}

#[derive(Clone, BorshSerialize, BorshDeserialize)]
struct Bank {
    /// The period, the mode, and the start and stop bits.
    registers: [u32; 3],
    /// The cycles that it counts.
    window: Range<Cycle>,
    counts: [u32; 64],
}

impl Bank {
    /// Acts on the bits that have risen.
    fn control(&mut self, now: Cycle, risen: u32) {
        let [period, mode, _] = self.registers;
        if risen & START != 0 {
            self.window = now + 1..if mode & 0xFF == FOR_ONE_PERIOD { now + 1 + period } else { Cycle::NEVER };
            self.counts.fill(0);
        }
        if risen & STOP != 0 {
            self.window.end = self.window.end.min(now + 1);
        }
    }

    /// Counts the cycles of a signal.
    fn add_cycles(&mut self, count: usize, high: Range<Cycle>) {
        let cycles = high.end.min(self.window.end).since(high.start.max(self.window.start));
        self.counts[count] = self.counts[count].wrapping_add(cycles as u32);
    }

    fn add(&mut self, count: usize, at: Cycle, amount: u64) {
        if self.window.contains(&at) {
            self.counts[count] = self.counts[count].wrapping_add(amount as u32);
        }
    }
}

#[derive(Clone, BorshSerialize, BorshDeserialize)]
pub(super) struct PerfCounters {
    banks: [Bank; 5],
    all: u32,
    l1_mux: u32,
    /// The first cycle that has not been counted.
    counted_to: Cycle,
    /// The Matrix and Vector Units' totals by then.
    math_busy: [u64; 2],
}

impl Default for PerfCounters {
    fn default() -> Self {
        let bank = |_| Bank { registers: [0; 3], window: Cycle::ZERO..Cycle::ZERO, counts: [0; 64] };
        Self { banks: std::array::from_fn(bank), all: 0, l1_mux: 0, counted_to: Cycle::ZERO, math_busy: [0; 2] }
    }
}

impl PerfCounters {
    /// An instruction has passed a Wait Gate.
    #[cold]
    pub(super) fn passed(&mut self, now: Cycle, thread: usize, word: u32) {
        self.banks[THREADS].add(THREAD_INSTRUCTIONS + thread, now, 1);
        if let Some(first) = availability(word) {
            self.banks[THREADS].add(first + thread, now, 1);
        }
        if Route::of(word).target() == Target::Fpu {
            self.banks[UNPACK].add(MATH_STARTED, now, 1);
            self.banks[UNPACK].add(MATH_AVAILABLE, now, 1);
        }
    }

    fn register(&mut self, offset: u32) -> Option<&mut u32> {
        match offset {
            ALL => Some(&mut self.all),
            L1_MUX => Some(&mut self.l1_mux),
            _ => bank_register(offset).map(|(bank, register)| &mut self.banks[bank].registers[register]),
        }
    }
}

fn bank_register(offset: u32) -> Option<(usize, usize)> {
    let bank = BANKS.iter().position(|&(first, _)| (first..first + 12).contains(&offset))?;
    Some((bank, (offset - BANKS[bank].0) as usize / 4))
}

impl Coprocessor {
    /// Whether the tile control register at `offset` belongs to the performance counters.
    pub fn is_perf_register(offset: u32) -> bool {
        matches!(offset, ALL | L1_MUX) || OUTPUTS.contains(&offset) || bank_register(offset).is_some()
    }

    /// Reads such a register. A count that the model lacks reads zero, with a note.
    pub fn load_perf_register(&mut self, now: Cycle, site: Site, offset: u32, events: &mut EventLog) -> u32 {
        let arch = self.arch();
        if self.backend.is_instant() && OUTPUTS.contains(&offset) {
            events.unmodelled(site, "the performance counters read zero in instant mode");
            return 0;
        }
        let perf = self.perf_counters_at(now);
        if !OUTPUTS.contains(&offset) {
            return perf.register(offset).map_or(0, |register| *register);
        }
        let index = (offset - OUTPUTS.start) as usize / 8;
        let bank = &perf.banks[index];
        if offset.is_multiple_of(8) {
            return now.min(bank.window.end).since(bank.window.start) as u32;
        }
        selected(arch, index, bank.registers[1]).map(|count| bank.counts[count]).unwrap_or_else(|| {
            events.unmodelled(
                site,
                "ttsim does not count the event that a performance counter selects, so the counter reads zero",
            );
            0
        })
    }

    /// Writes such a register.
    pub fn store_perf_register(&mut self, now: Cycle, offset: u32, value: u32) {
        let perf = self.perf_counters_at(now);
        let Some(register) = perf.register(offset) else { return };
        let risen = value & !std::mem::replace(register, value);
        if offset == ALL {
            [THREADS, MATH].into_iter().for_each(|bank| perf.banks[bank].control(now, risen));
        } else if let Some((bank, 2)) = bank_register(offset) {
            perf.banks[bank].control(now, risen);
        }
    }

    /// The counters, made at their first use, with the cycles before `now` counted.
    #[cold]
    pub(super) fn perf_counters_at(&mut self, now: Cycle) -> &mut PerfCounters {
        let mut perf = self.perf_counters.take().unwrap_or_default();
        let span = perf.counted_to..now.max(perf.counted_to);
        let totals = [self.backend.fpu.busy_cycles(), self.backend.sfpu.busy_cycles()];
        for (unit, total) in totals.into_iter().enumerate() {
            let cycles = total - std::mem::replace(&mut perf.math_busy[unit], total);
            perf.banks[MATH].add(unit, span.start, cycles);
            perf.banks[MATH].add(EITHER_MATH_UNIT, span.start, cycles);
        }
        perf.counted_to = span.end;
        self.count_signals(&mut perf.banks, &span);
        self.perf_counters.insert(perf)
    }

    fn count_signals(&self, banks: &mut [Bank; 5], span: &Range<Cycle>) {
        let from = |start: Cycle| start.max(span.start)..span.end;
        let until = |end: Cycle| span.start..end.min(span.end);
        let (backend, heads) = (&self.backend, self.threads.each_ref().map(|thread| thread.frontend.head));
        let (mut any_stall, mut fpu_stall) = (Cycle::NEVER, Cycle::NEVER);
        for (thread, head) in heads.iter().enumerate() {
            for first in availability(head.word).into_iter().chain([THREAD_STALLS]) {
                banks[THREADS].add_cycles(first + thread, from(head.ready));
            }
            any_stall = any_stall.min(head.ready);
            if Route::of(head.word).target() == Target::Fpu {
                fpu_stall = fpu_stall.min(head.ready);
            }
            let mut ends = THREAD_CONDITIONS.map(|conditions| self.awaits_until(thread, conditions));
            let wait = &backend.sync.waits[thread];
            if let Awaited::Semaphores { not_zero, below_max } = wait.awaited {
                let end = |semaphores| if semaphores == 0 { Cycle::ZERO } else { wait.met_at };
                (ends[SEMAPHORE_WAITS], ends[SEMAPHORE_WAITS + 1]) = (end(not_zero), end(below_max));
            }
            for (count, end) in (THREAD_WAITS + ends.len() * thread..).zip(ends) {
                banks[THREADS].add_cycles(count, until(end));
            }
        }
        let latest = |end: &dyn Fn(usize) -> Cycle| end(0).max(end(1)).max(end(2));
        for (count, conditions) in (SRC_WAITS..).zip(SRC_CONDITIONS) {
            banks[THREADS].add_cycles(count, until(latest(&|thread| self.awaits_until(thread, conditions))));
        }
        banks[THREADS].add_cycles(ANY_THREAD_STALL, from(any_stall));
        banks[UNPACK].add_cycles(MATH_AVAILABLE, from(fpu_stall));
        for index in 0..4 {
            let end = backend.unpackers.unpacker_drained_at(index % 2, index / 2);
            banks[UNPACK].add_cycles(UNPACKER_BUSY + index, until(end));
        }
        banks[PACK].add_cycles(PACKER_BUSY, until(latest(&|thread| backend.packers.drained_at(thread))));
    }

    /// When the thread's latched `STALLWAIT` stops waiting for any of `conditions`.
    fn awaits_until(&self, thread: usize, conditions: Conditions) -> Cycle {
        let wait = &self.backend.sync.waits[thread];
        let Awaited::Units(mask) = wait.awaited else { return Cycle::ZERO };
        self.backend.conditions_at(Conditions::from_mask(mask) & conditions, thread).min(wait.met_at)
    }
}
