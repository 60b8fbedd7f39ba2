//! Instant mode: each thread runs until it has to wait for another, and nothing waits for time.
//!
//! A push to a thread with nothing queued is executed at once. The frontends' FIFOs keep their depths, since programs
//! count on getting that far ahead.
//!
//! Programs also count on two things that take time. An `UNPACR` lasts longer than it takes its thread to issue the
//! next few, so the Matrix Unit may give back a bank of SrcB that it never waited for. And a macro's instructions keep
//! their distances. Such a run of instructions is a burst, which other threads do not get into.

use super::step::ALL_THREADS;
use super::{Coprocessor, events};
use crate::frontend::{Route, Target};
use crate::unit::{Issued, Refusal, Stall};
use crate::{Blocked, TileBus};
use ttsim_base::{Breach, Site};
use ttsim_traces::Cycle;

/// Nominal cycles between the attempts of an `ATCAS` or `ATINCGETPTR` while nothing else in the tile moves.
const ATTEMPT_CYCLES: u32 = 64;

impl Coprocessor {
    pub(crate) fn is_instant(&self) -> bool {
        self.backend.is_instant()
    }

    /// Changes the speed from cycle `now` on, which for timed mode is not before [`Self::earliest_timed_cycle`].
    pub fn set_instant(&mut self, instant: bool, now: Cycle) {
        self.backend.set_instant(instant, now);
        self.threads.iter_mut().for_each(|thread| thread.idle = false);
        self.unpacking = 0;
        (self.wakes, self.backend_due, self.next_event) = ([now; 3], now, now);
    }

    /// The first cycle that no work of instant mode has been stamped with.
    pub fn earliest_timed_cycle(&self) -> Cycle {
        self.threads.iter().map(|thread| thread.frontend.latest_stamp()).fold(self.backend.after_clocks(), Cycle::max)
    }

    /// Whether a stamp of the frontends or the units has come by cycle `now`. In instant mode, any known one has.
    #[inline]
    pub(super) fn has_come(&self, stamp: Cycle, now: Cycle) -> bool {
        stamp <= now || self.backend.is_instant() && stamp < Cycle::NEVER
    }

    /// A TRISC's [`Self::push`] followed by [`Self::run_instantly`], but quicker, and with no events.
    #[inline(always)]
    pub fn push_instantly(
        &mut self,
        site: Site,
        thread: usize,
        word: u32,
        bus: &mut impl TileBus,
    ) -> Result<(), Blocked> {
        let state = &self.threads[thread];
        if state.held_by_debug_bus {
            return Ok(());
        }
        let (was_empty, is_straight) = (state.frontend.is_empty(), state.frontend.passes_straight(word));
        if is_straight && let Some(woken) = self.offer_instantly(Issued { word, thread, site }, bus)? {
            self.threads[thread].frontend.bypass(word);
            if woken != 0 {
                self.run_threads(woken, bus)?;
            }
            return Ok(());
        }
        self.queue(site, thread, word, was_empty && !is_straight, bus)
    }

    #[inline(never)]
    fn queue(
        &mut self,
        site: Site,
        thread: usize,
        word: u32,
        may_run: bool,
        bus: &mut impl TileBus,
    ) -> Result<(), Blocked> {
        if !self.threads[thread].frontend.push(Cycle::ZERO, site, word) {
            return Err(Blocked::Retry);
        }
        let ready = if may_run { 1 << thread } else { self.interrupt_burst(thread) };
        Ok(self.run_threads(ready, bus)?)
    }

    /// Does all that can be done. This is due whenever [`Self::next_event`] is not `Cycle::NEVER`.
    pub fn run_instantly(&mut self, now: Cycle, bus: &mut impl TileBus) -> Result<(), Breach> {
        if !self.soft_resets.is_empty() {
            self.apply_soft_resets(Cycle::NEVER);
        }
        self.backend.land_everything(bus)?;
        self.backend.end_waits();
        self.run_threads(ALL_THREADS, bus)?;
        self.next_event = if self.backend.scalar.atomic.is_some() { now + ATTEMPT_CYCLES } else { Cycle::NEVER };
        (self.wakes, self.backend_due) = ([Cycle::NEVER; 3], Cycle::NEVER);
        Ok(())
    }

    /// A bit for each thread that is in a burst, and waits for its TRISC to push more.
    #[inline]
    pub fn bursts(&self) -> u8 {
        self.unpacking | self.backend.thread_in_macro().map_or(0, |thread| 1 << thread)
    }

    /// Ends a thread's burst, once its TRISC has stopped pushing.
    pub fn end_burst(&mut self, thread: usize, bus: &mut impl TileBus) -> Result<(), Breach> {
        (self.unpacking, self.next_event) = (self.unpacking & !(1 << thread), Cycle::ZERO);
        if self.backend.thread_in_macro() == Some(thread) { self.backend.finish_macros(bus) } else { Ok(()) }
    }

    /// The instructions that have passed a Wait Gate.
    #[inline]
    pub fn instructions(&self) -> u64 {
        self.instructions
    }

    /// Runs the threads whose bits are set, and those that they wake, until each is empty or has to wait. The lowest
    /// goes first, since it feeds the others.
    #[inline(never)]
    fn run_threads(&mut self, mut ready: u8, bus: &mut impl TileBus) -> Result<(), Breach> {
        let is_observed = bus.memory().1.wants(events::CLASSES);
        while ready != 0 {
            let thread = (ready.trailing_zeros() as usize).min(2);
            let head = &self.threads[thread].frontend.head;
            if head.ready == Cycle::NEVER {
                ready &= !(1 << thread);
                continue;
            }
            let issued = Issued { word: head.word, thread, site: head.site };
            if is_observed && !self.is_held_at_gate(issued) {
                self.emit_offer(issued, self.backend.after_clocks(), bus.memory().1);
            }
            match self.offer_instantly(issued, bus)? {
                Some(woken) => {
                    self.threads[thread].frontend.pass(Cycle::ZERO);
                    if is_observed {
                        self.emit_issue(issued, bus.memory().1);
                    }
                    ready |= woken;
                }
                None => ready = (ready | self.interrupt_burst(thread)) & !(1 << thread),
            }
        }
        Ok(())
    }

    /// Ends any burst of unpacks of a thread that has to wait or does something else. Returns the threads to try again.
    #[inline(always)]
    fn interrupt_burst(&mut self, thread: usize) -> u8 {
        let was_unpacking = self.unpacking >> thread & 1 != 0;
        self.unpacking &= !(1 << thread);
        if was_unpacking { ALL_THREADS & !(1 << thread) } else { 0 }
    }

    #[inline(always)]
    fn is_held_at_gate(&self, Issued { word, thread, .. }: Issued) -> bool {
        let wait = &self.backend.sync.waits[thread];
        wait.met_at == Cycle::NEVER && wait.blocks.hold(word) || self.backend.scalar.thread_free[thread] == Cycle::NEVER
    }

    /// Executes an instruction if it need not wait, and then returns a bit for each thread that may now go on.
    #[inline(always)]
    fn offer_instantly(&mut self, issued: Issued, bus: &mut impl TileBus) -> Result<Option<u8>, Breach> {
        let thread = issued.thread;
        if self.is_held_at_gate(issued) {
            let waits_for_scalar_unit = self.backend.scalar.thread_free[thread] == Cycle::NEVER;
            self.threads[thread].stall = waits_for_scalar_unit.then_some(Stall::UnitBusy);
            return Ok(None);
        }
        let target = Route::of(issued.word).target_on(self.arch());
        if self.unpacking & !(1 << thread) != 0 && target == Target::Fpu {
            self.threads[thread].stall = Some(Stall::UnitBusy);
            return Ok(None);
        }
        match self.backend.issue_instantly(target, issued, bus) {
            Ok(may_end_waits) => {
                (self.instructions, self.threads[thread].stall) = (self.instructions + 1, None);
                let woken = if may_end_waits { self.woken_threads() } else { 0 };
                if target == Target::Unpack {
                    self.unpacking |= 1 << thread;
                    Ok(Some(woken))
                } else {
                    Ok(Some(woken | self.interrupt_burst(thread)))
                }
            }
            Err(Refusal::Waits(stall)) => {
                self.threads[thread].stall = Some(stall);
                Ok(None)
            }
            Err(Refusal::Breach(breach)) => Err(breach.at(issued.site)),
            Err(Refusal::Until(_)) => unreachable!("the backend skips such waits"),
        }
    }

    /// The threads with an instruction that may no longer have to wait.
    #[inline(never)]
    fn woken_threads(&mut self) -> u8 {
        if self.backend.scalar.atomic.is_some() {
            self.next_event = Cycle::ZERO;
        }
        let ended = self.backend.end_waits();
        (0..3).fold(0, |woken, thread| {
            let state = &self.threads[thread];
            let may_pass = ended >> thread & 1 != 0 || state.stall.is_some() && !self.waits_for_src_bank(thread);
            woken | u8::from(may_pass && !state.frontend.is_empty()) << thread
        })
    }
}
