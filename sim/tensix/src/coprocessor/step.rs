//! One cycle: the units land their effects, then each Wait Gate offers its instruction. `WaitGate.md`

use super::{Coprocessor, TileBus};
use crate::frontend::{Frontend, opcode};
use crate::unit::{Issued, Refusal, Stall};
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::Breach;
use ttsim_isa::tensix::control::AtRelM;
use ttsim_traces::Cycle;

const ALL_THREADS: u8 = 0b111;

#[derive(BorshSerialize, BorshDeserialize)]
pub(super) struct Thread {
    /// The first cycle in which the last instruction lets the next one through.
    free: Cycle,
    /// The first cycle in which the unit may take the instruction that it has refused.
    retry: Cycle,
    /// Why it was refused, if that does not end by itself.
    pub(super) stall: Option<Stall>,
    pub(super) idle: bool,
    pub(super) frontend: Frontend,
}

impl Thread {
    pub(super) fn new(frontend: Frontend) -> Self {
        Self { free: Cycle::ZERO, retry: Cycle::ZERO, stall: None, idle: true, frontend }
    }
}

impl Coprocessor {
    /// Simulates the cycle `now`. Afterwards [`Self::next_event`] is later than `now`.
    ///
    /// A step before `next_event` changes nothing. It trusts no unit's word on that, and polls them all, so a run
    /// that steps in every cycle checks the sleeping of a run that does not.
    pub fn step(&mut self, now: Cycle, bus: &mut impl TileBus) -> Result<(), Breach> {
        let polls = now < self.next_event;
        if self.next_event == Cycle::NEVER && self.threads.iter().all(|thread| thread.idle) {
            return Ok(());
        }
        if polls || self.backend_due <= now {
            self.backend.advance(now, polls, bus)?;
            self.backend.review_waits(now);
            self.backend.finish_flush(now);
            self.unaware = ALL_THREADS;
        }
        for thread in self.priority.map(usize::from) {
            let thread = thread % 3;
            if self.gate_opens_at(thread) <= now && (polls || self.retry_at(thread) <= now) {
                self.offer(thread, now, bus)?;
            }
        }
        self.backend.write_registers(now, bus)?;
        self.plan(now);
        Ok(())
    }

    /// The first cycle in which the thread's gate lets its instruction try the backend.
    #[inline]
    pub(super) fn gate_opens_at(&self, thread: usize) -> Cycle {
        let (state, wait) = (&self.threads[thread], &self.backend.sync.waits[thread]);
        let head = &state.frontend.head;
        let ready = head.ready.max(state.free).max(self.backend.scalar.thread_free[thread]);
        if wait.met_at >= ready && wait.blocks.hold(head.word) { wait.met_at + 1 } else { ready }
    }

    /// The first cycle in which it is of use to offer the thread's instruction.
    #[inline]
    fn retry_at(&self, thread: usize) -> Cycle {
        let state = &self.threads[thread];
        let may_have_ended = match state.stall {
            None => return state.retry,
            Some(Stall::SrcNotValid(src)) => self.backend.shared.src[usize::from(src & 1)].fpu_may_read(),
            Some(_) => true,
        };
        if may_have_ended && self.unaware >> thread & 1 != 0 { Cycle::ZERO } else { Cycle::NEVER }
    }

    #[inline]
    fn offer(&mut self, thread: usize, now: Cycle, bus: &mut impl TileBus) -> Result<(), Breach> {
        let state = &mut self.threads[thread];
        let (word, site) = (state.frontend.head.word, state.frontend.head.site);
        match self.backend.issue(Issued { word, thread, site }, now, bus) {
            Ok(free) => {
                (state.free, state.retry, state.stall) = (free, Cycle::ZERO, None);
                state.frontend.pass(now);
                self.instructions += 1;
                self.unaware = ALL_THREADS;
                let ([first, second, third], thread) = (self.priority, thread as u8);
                self.priority = match () {
                    // Of two threads that wait for the mutex, the next in turn gets it. `ATRELM.md`
                    () if opcode(word) == AtRelM::OPCODE => [(thread + 1) % 3, (thread + 2) % 3, thread],
                    () if first == thread => [second, third, thread],
                    () if second == thread => [first, third, thread],
                    () => self.priority,
                };
            }
            Err(Refusal::Until(retry)) => (state.retry, state.stall) = (retry, None),
            Err(Refusal::Waits(stall)) => {
                state.stall = Some(stall);
                self.unaware &= !(1 << thread);
            }
            Err(Refusal::Breach(breach)) => return Err(breach.at(site)),
        }
        Ok(())
    }

    /// Finds the next event, now that the cycle `now` has had its effects.
    #[inline]
    fn plan(&mut self, now: Cycle) {
        self.backend.review_waits(now + 1);
        self.backend_due = self.backend.next_event().max(now + 1);
        let mut next = self.backend_due;
        for thread in 0..3 {
            if !self.threads[thread].idle {
                next = next.min(self.plan_thread(thread, now));
            }
        }
        self.next_event = next.min(Cycle::NEVER);
    }

    /// The next cycle in which the thread offers an instruction, finishes its `MOP`s or turns idle.
    #[inline]
    pub(super) fn plan_thread(&mut self, thread: usize, now: Cycle) -> Cycle {
        let frontend = &self.threads[thread].frontend;
        if frontend.is_empty() {
            let drained = frontend.drained_at().max(self.backend.drained_at(thread));
            if drained > now {
                return drained.min(Some(frontend.mops_done_at()).filter(|&done| done > now).unwrap_or(drained));
            }
            self.threads[thread].idle = true;
            self.idle_version += 1;
            return Cycle::NEVER;
        }
        let offer = self.gate_opens_at(thread).max(self.retry_at(thread)).max(now + 1);
        let mops_done = frontend.mops_done_at();
        if mops_done > now { offer.min(mops_done) } else { offer }
    }

    /// Plans again after a core has changed something that a thread or a unit may be waiting for.
    pub(super) fn changed_from_outside(&mut self, now: Cycle) {
        self.unaware = ALL_THREADS;
        self.plan(now);
    }
}
