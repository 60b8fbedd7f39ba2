//! One cycle: the units land their effects, then each Wait Gate offers its instruction. `WaitGate.md`
//!
//! Each thread has a cycle in which to wake. Most instructions matter to no other thread, and leave the others'
//! cycles alone; after the rest, everything is planned again.

use super::{Coprocessor, events};
use crate::TileBus;
use crate::backend::Accepted;
use crate::frontend::Frontend;
use crate::unit::{Issued, Refusal, Stall, opcode};
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::Breach;
use ttsim_isa::tensix::control::AtRelM;
use ttsim_traces::Cycle;

/// A bit for each thread.
pub const ALL_THREADS: u8 = 0b111;

#[derive(BorshSerialize, BorshDeserialize)]
#[repr(C)]
pub(super) struct Thread {
    /// The first cycle that the last instruction, or the unit that refused the next one, allows.
    free: Cycle,
    /// Grows with each issue. Of two threads that want a unit, the one with the lower rank gets it.
    rank: u64,
    /// Why the next instruction was refused, if that does not end by itself. Cleared when it may have ended.
    pub(super) stall: Option<Stall>,
    pub(super) idle: bool,
    /// Whether the debug bus has taken the thread from the cores.
    pub(super) held_by_debug_bus: bool,
    pub(super) frontend: Frontend,
}

impl Thread {
    pub(super) fn new(frontend: Frontend) -> Self {
        Self { free: Cycle::ZERO, rank: 0, stall: None, idle: true, held_by_debug_bus: false, frontend }
    }
}

impl Coprocessor {
    /// Simulates the cycle `now`. Afterwards [`Self::next_event`] is later than `now`. Returns a bit for each thread
    /// for whose TRISC something may have changed.
    ///
    /// A step before `next_event` changes nothing. It polls every unit and every sleeping thread all the same, so
    /// a run that steps in every cycle checks the sleeping of a run that does not.
    #[inline(always)]
    pub fn step(&mut self, now: Cycle, bus: &mut impl TileBus) -> Result<u8, Breach> {
        if self.perf_counters.is_some() {
            self.perf_counters_at(now);
        }
        let polls = now < self.next_event;
        let advances = polls || self.backend_due <= now;
        if advances {
            if self.next_event == Cycle::NEVER && self.threads.iter().all(|thread| thread.idle) {
                return Ok(0);
            }
            self.advance(now, polls, bus)?;
        }
        let awake = (0..3).fold(0, |awake, thread| awake | u8::from(self.wakes[thread] <= now) << thread);
        let (mut waiting, mut disturbed) = (awake, false);
        while waiting != 0 {
            let thread = self.highest_priority(waiting);
            waiting &= !(1 << thread);
            if self.threads[thread].stall.is_none() && self.offers_at(thread) <= now {
                disturbed |= self.offer(thread, now, bus)?;
            }
            self.wakes[thread] = self.plan_thread(thread, now);
        }
        if disturbed {
            self.backend.write_registers(now, bus)?;
            self.plan(now);
        }
        self.find_next_event();
        Ok(if advances || disturbed { ALL_THREADS } else { awake })
    }

    /// Lands the effects that are due, and wakes the threads that they may matter to.
    #[inline(never)]
    fn advance(&mut self, now: Cycle, polls: bool, bus: &mut impl TileBus) -> Result<(), Breach> {
        if !self.soft_resets.is_empty() {
            self.apply_soft_resets(now);
        }
        self.backend.advance(now, polls, bus)?;
        self.backend.update_waits(now);
        self.backend.finish_flush(now);
        self.plan_backend(now);
        for thread in 0..3 {
            if !self.threads[thread].idle && (polls || !self.waits_for_src_bank(thread)) {
                (self.threads[thread].stall, self.wakes[thread]) = (None, now);
            }
        }
        Ok(())
    }

    /// Of some threads, the one whose turn is first.
    #[inline(always)]
    fn highest_priority(&self, threads: u8) -> usize {
        if threads & (threads - 1) == 0 {
            return usize::from(threads >> 1).min(2);
        }
        let rank = |thread: usize| if threads >> thread & 1 == 0 { u64::MAX } else { self.threads[thread].rank };
        let first = usize::from(rank(1) < rank(0));
        if rank(2) < rank(first) { 2 } else { first }
    }

    /// The first cycle in which the thread's gate lets its instruction try the backend.
    #[inline(always)]
    fn offers_at(&self, thread: usize) -> Cycle {
        let (state, wait) = (&self.threads[thread], &self.backend.sync.waits[thread]);
        let head = &state.frontend.head;
        let ready = head.ready.max(state.free).max(self.backend.scalar.thread_free[thread]);
        if wait.met_at >= ready && wait.blocks.hold(head.word) { wait.met_at + 1 } else { ready }
    }

    /// Whether the thread was refused for a Src bank that the FPU still lacks, which is most of its waiting.
    #[inline(always)]
    pub(super) fn waits_for_src_bank(&self, thread: usize) -> bool {
        matches!(self.threads[thread].stall, Some(Stall::SrcNotValid(src))
            if !self.backend.shared.src[usize::from(src & 1)].fpu_may_read())
    }

    /// Returns whether the backend changed in a way that can matter to a wait or to another thread.
    #[inline(always)]
    fn offer(&mut self, thread: usize, now: Cycle, bus: &mut impl TileBus) -> Result<bool, Breach> {
        let issued @ Issued { word, site, .. } = self.threads[thread].frontend.issued;
        if bus.memory().1.wants(events::CLASSES) {
            self.emit_offer(issued, now, bus.memory().1);
        }
        let state = &mut self.threads[thread];
        match self.backend.issue(issued, now, bus) {
            Ok(Accepted { thread_free, quiet }) => {
                self.instructions += 1;
                if let Some(counters) = &mut self.perf_counters {
                    counters.passed(now, thread, word);
                }
                (state.free, state.stall, state.rank) = (thread_free, None, self.instructions);
                state.frontend.pass(now);
                if bus.memory().1.wants(events::CLASSES) {
                    self.emit_issue(issued, bus.memory().1);
                }
                if quiet {
                    return Ok(self.backend.sync.waits[thread].met_at > now);
                }
                if opcode(word) == AtRelM::OPCODE {
                    // Of two threads that wait for the mutex, the next in turn gets it. `ATRELM.md`
                    self.threads[(thread + 1) % 3].rank = 0;
                    self.threads[(thread + 2) % 3].rank = 1;
                }
                return Ok(true);
            }
            Err(Refusal::Until(retry)) => (state.free, state.stall) = (retry.max(now + 1), None),
            Err(Refusal::Waits(stall)) => state.stall = Some(stall),
            Err(Refusal::Breach(breach)) => return Err(breach.at(site)),
        }
        Ok(false)
    }

    /// Plans everything again, after a change in the cycle `now` that may end a wait or a stall.
    #[inline(never)]
    fn plan(&mut self, now: Cycle) {
        self.backend.update_waits(now + 1);
        self.plan_backend(now);
        for thread in 0..3 {
            if !self.threads[thread].idle && !self.waits_for_src_bank(thread) {
                self.threads[thread].stall = None;
                self.wakes[thread] = self.plan_thread(thread, now);
            }
        }
    }

    #[inline(always)]
    fn plan_backend(&mut self, now: Cycle) {
        self.backend_due = if self.soft_resets.is_empty() { self.backend.next_event().max(now + 1) } else { now + 1 };
    }

    /// The next cycle in which the thread offers an instruction, finishes its `MOP`s or turns idle, unless it is
    /// stalled.
    #[inline(always)]
    pub(super) fn plan_thread(&mut self, thread: usize, now: Cycle) -> Cycle {
        let state = &self.threads[thread];
        let mops_done = state.frontend.mops_done_at();
        let next = match state.stall {
            _ if state.frontend.is_empty() => self.plan_idling(thread, now),
            None => self.offers_at(thread).max(now + 1),
            Some(_) => Cycle::NEVER,
        };
        if mops_done > now { next.min(mops_done) } else { next }
    }

    fn plan_idling(&mut self, thread: usize, now: Cycle) -> Cycle {
        let state = &mut self.threads[thread];
        let drained = state.frontend.drained_at().max(self.backend.drained_at(thread));
        if drained > now {
            return drained;
        }
        self.idle_version += u64::from(!std::mem::replace(&mut state.idle, true));
        Cycle::NEVER
    }

    #[inline(always)]
    fn find_next_event(&mut self) {
        let [first, second, third] = self.wakes;
        self.next_event = first.min(second).min(third).min(self.backend_due);
    }

    /// Plans again after a core has changed something that a thread or a unit may be waiting for.
    pub(super) fn replan_after_core_access(&mut self, now: Cycle) {
        if self.backend.is_instant() {
            self.next_event = now;
        } else {
            self.plan(now);
            self.find_next_event();
        }
    }
}
