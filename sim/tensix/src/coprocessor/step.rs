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
    /// The first cycle that the last instruction, or the unit that refused the next one, allows.
    free: Cycle,
    /// Why the next one was refused, if that does not end by itself.
    pub(super) stall: Option<Stall>,
    pub(super) idle: bool,
    pub(super) frontend: Frontend,
}

impl Thread {
    pub(super) fn new(frontend: Frontend) -> Self {
        Self { free: Cycle::ZERO, stall: None, idle: true, frontend }
    }
}

impl Coprocessor {
    /// Simulates the cycle `now`. Afterwards [`Self::next_event`] is later than `now`.
    ///
    /// A step before `next_event` changes nothing. It polls every unit and every sleeping thread all the same, so
    /// a run that steps in every cycle checks the sleeping of a run that does not.
    pub fn step(&mut self, now: Cycle, bus: &mut impl TileBus) -> Result<(), Breach> {
        let polls = now < self.next_event;
        if self.next_event == Cycle::NEVER && self.threads.iter().all(|thread| thread.idle) {
            return Ok(());
        }
        if !self.soft_resets.is_empty() {
            self.apply_soft_resets(now);
        }
        if polls || self.backend_due <= now {
            self.backend.advance(now, polls, bus)?;
            self.backend.review_waits(now);
            self.backend.finish_flush(now);
            self.unaware = ALL_THREADS;
        }
        for thread in self.priority.map(usize::from) {
            let thread = thread % 3;
            if self.offers_at(thread) <= now && (polls || !self.sleeps(thread)) {
                self.offer(thread, now, bus)?;
            }
        }
        self.backend.write_registers(now, bus)?;
        self.plan(now);
        Ok(())
    }

    /// The first cycle in which the thread's gate lets its instruction try the backend.
    #[inline]
    fn offers_at(&self, thread: usize) -> Cycle {
        let (state, wait) = (&self.threads[thread], &self.backend.sync.waits[thread]);
        let head = &state.frontend.head;
        let ready = head.ready.max(state.free).max(self.backend.scalar.thread_free[thread]);
        if wait.met_at >= ready && wait.blocks.hold(head.word) { wait.met_at + 1 } else { ready }
    }

    /// Whether the thread's instruction was refused, and nothing has happened since that could change that.
    #[inline]
    fn sleeps(&self, thread: usize) -> bool {
        match self.threads[thread].stall {
            None => false,
            Some(Stall::SrcNotValid(src)) if !self.backend.shared.src[usize::from(src & 1)].fpu_may_read() => true,
            Some(_) => self.unaware >> thread & 1 == 0,
        }
    }

    #[inline]
    fn offer(&mut self, thread: usize, now: Cycle, bus: &mut impl TileBus) -> Result<(), Breach> {
        let state = &mut self.threads[thread];
        let (word, site) = (state.frontend.head.word, state.frontend.head.site);
        match self.backend.issue(Issued { word, thread, site }, now, bus) {
            Ok(free) => {
                (state.free, state.stall) = (free, None);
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
            Err(Refusal::Until(retry)) => (state.free, state.stall) = (retry, None),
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
        let mut next = if self.soft_resets.is_empty() { self.backend_due } else { now + 1 };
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
        let offer = if self.sleeps(thread) { Cycle::NEVER } else { self.offers_at(thread).max(now + 1) };
        let mops_done = frontend.mops_done_at();
        if mops_done > now { offer.min(mops_done) } else { offer }
    }

    /// Plans again after a core has changed something that a thread or a unit may be waiting for.
    pub(super) fn changed_from_outside(&mut self, now: Cycle) {
        self.unaware = ALL_THREADS;
        self.plan(now);
    }
}
