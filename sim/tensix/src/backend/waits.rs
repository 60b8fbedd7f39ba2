//! When latched waits and `FLUSHDMA` end. `WaitGate.md`, `STALLWAIT.md`
//!
//! The hardware looks at the condition in every cycle. Here the cycle in which it will hold is worked out again
//! whenever something changes, which comes to the same.

use super::Backend;
use crate::TileBus;
use crate::sync::{Awaited, Conditions, stream_register};
use crate::unit::{BackendUnit, Issued, Refusal, Stall};
use ttsim_base::{Breach, Hang};
use ttsim_isa::tensix::control::FlushDma;
use ttsim_traces::Cycle;

impl Backend {
    pub(super) fn issue_sync(
        &mut self,
        instruction: Issued,
        now: Cycle,
        bus: &mut impl TileBus,
    ) -> Result<(), Refusal> {
        let thread = instruction.thread;
        self.sync.issue(instruction, now, self.shared.config.view(thread))?;
        if let Awaited::Units(mask) = self.sync.waits[thread].awaited
            && self.sync.waits[thread].met_at > now
            && Conditions::from_mask(mask).contains(Conditions::PACKERS)
            && self.packers.holds_output_of(thread)
        {
            let what = "STALLWAIT waits for a packer that holds back its last datums until the next PACR";
            bus.memory().1.hang(instruction.site, Hang::WaitForHeldPacker, what);
        }
        Ok(self.poll_stream(thread, now, bus)?)
    }

    /// Whether a `STREAMWAIT` has yet to be met.
    #[inline]
    pub(crate) fn awaits_stream(&self) -> bool {
        self.sync.waits.iter().any(|wait| matches!(wait.awaited, Awaited::Stream { reached: false, .. }))
    }

    /// A stream register has been written.
    #[inline]
    pub(crate) fn streams_changed(&mut self, now: Cycle) -> bool {
        let watched = self.awaits_stream();
        if watched {
            self.streams_due = self.streams_due.min(now + 1);
        }
        watched
    }

    /// Reads the register of the thread's `STREAMWAIT`, if it has one latched.
    #[inline]
    pub(super) fn poll_stream(&mut self, thread: usize, now: Cycle, bus: &mut impl TileBus) -> Result<(), Breach> {
        let wait = &mut self.sync.waits[thread];
        if let Awaited::Stream { stream, register, target, reached } = &mut wait.awaited
            && wait.met_at >= now
        {
            self.has_had_stream_wait = true;
            let value = bus.load_register(wait.site, stream_register(*stream, *register));
            *reached = value.map_err(|breach| breach.at(wait.site))? >= *target;
        }
        Ok(())
    }

    /// Works out when each wait ends, given that nothing changes from the start of the cycle `from`.
    #[inline]
    pub(crate) fn update_waits(&mut self, from: Cycle) {
        for thread in 0..3 {
            if self.sync.waits[thread].met_at >= from {
                self.sync.waits[thread].met_at = self.awaited_at(thread).max(from);
            }
        }
        self.flush_due = match self.scalar.flush {
            None => Cycle::NEVER,
            Some(flush) => {
                let conditions = Conditions::from_mask(FlushDma::decode(flush.instruction.word).condition_mask);
                self.conditions_at(conditions, flush.instruction.thread).max(flush.earliest).max(from)
            }
        };
    }

    /// Ends a `FLUSHDMA` whose conditions are met.
    #[inline]
    pub(crate) fn finish_flush(&mut self, now: Cycle) {
        if self.flush_due <= now {
            self.scalar.finish_flush(now);
            self.flush_due = Cycle::NEVER;
        }
    }

    #[inline]
    pub(super) fn awaited_at(&self, thread: usize) -> Cycle {
        match self.sync.waits[thread].awaited {
            Awaited::Units(mask) => self.conditions_at(Conditions::from_mask(mask), thread),
            Awaited::Semaphores { not_zero, below_max } => {
                when(self.sync.semaphore_stall(not_zero, below_max).is_none())
            }
            Awaited::Stream { reached, .. } => when(reached),
        }
    }

    pub(crate) fn conditions_at(&self, conditions: Conditions, thread: usize) -> Cycle {
        each(conditions).fold(Cycle::ZERO, |at, condition| at.max(self.condition_at(condition, thread)))
    }

    #[inline]
    fn condition_at(&self, condition: Conditions, thread: usize) -> Cycle {
        let [src_a, src_b] = &self.shared.src;
        match condition {
            Conditions::SCALAR => self.scalar.answered_at(thread),
            Conditions::UNPACKER_0 => self.unpackers.unpacker_drained_at(0, thread),
            Conditions::UNPACKER_1 => self.unpackers.unpacker_drained_at(1, thread),
            Conditions::PACKERS => self.packers.drained_at(thread),
            Conditions::FPU => self.fpu.drained_at(thread),
            Conditions::SRCA_FREE => when(src_a.unpacker_may_write()),
            Conditions::SRCB_FREE => when(src_b.unpacker_may_write()),
            Conditions::SRCA_VALID => when(src_a.fpu_may_read()),
            Conditions::SRCB_VALID => when(src_b.fpu_may_read()),
            Conditions::MOVER => when(!self.mover.is_busy()),
            Conditions::SFPU => self.sfpu.drained_at(thread),
            Conditions::CONFIG => (0..3).fold(Cycle::ZERO, |at, any| at.max(self.config_unit.drained_at(any))),
            _ => Cycle::ZERO,
        }
    }

    /// What keeps the thread's latched wait from ending.
    pub(crate) fn latched_stall(&self, thread: usize) -> Stall {
        match self.sync.waits[thread].awaited {
            Awaited::Units(mask) => self.conditions_stall(Conditions::from_mask(mask), thread),
            Awaited::Semaphores { not_zero, below_max } => {
                self.sync.semaphore_stall(not_zero, below_max).unwrap_or(Stall::UnitBusy)
            }
            Awaited::Stream { stream, target, .. } => Stall::Stream { stream: stream as u8, target },
        }
    }

    /// What keeps the Scalar Unit's present instruction from ending.
    pub(crate) fn scalar_stall(&self) -> Option<(Issued, Stall)> {
        let flush = self.scalar.flush.map(|flush| flush.instruction).map(|flush| {
            let conditions = Conditions::from_mask(FlushDma::decode(flush.word).condition_mask);
            (flush, self.conditions_stall(conditions, flush.thread))
        });
        let atomic = self.scalar.atomic.map(|atomic| atomic.instruction);
        flush.or(atomic.map(|atomic| (atomic, Stall::L1Row(self.scalar.polled_row(atomic)))))
    }

    fn conditions_stall(&self, conditions: Conditions, thread: usize) -> Stall {
        // An unpacker whose end is not in sight is waiting for a bank.
        let stuck = |src: u8| self.unpackers.waiting(&self.shared).any(|(_, stall)| stall == Stall::SrcNotFree(src));
        let stall = |condition| match condition {
            Conditions::UNPACKER_0 => stuck(0).then_some(Stall::SrcNotFree(0)),
            Conditions::UNPACKER_1 => stuck(1).then_some(Stall::SrcNotFree(1)),
            Conditions::SRCA_FREE => Some(Stall::SrcNotFree(0)),
            Conditions::SRCB_FREE => Some(Stall::SrcNotFree(1)),
            Conditions::SRCA_VALID => Some(Stall::SrcNotValid(0)),
            Conditions::SRCB_VALID => Some(Stall::SrcNotValid(1)),
            _ => None,
        };
        let mut unmet = each(conditions).filter(|&condition| self.condition_at(condition, thread) == Cycle::NEVER);
        unmet.find_map(stall).unwrap_or(Stall::UnitBusy)
    }
}

#[inline]
fn when(holds: bool) -> Cycle {
    if holds { Cycle::ZERO } else { Cycle::NEVER }
}

/// Visits the set bits only, which `Conditions::iter` does not.
#[inline]
fn each(conditions: Conditions) -> impl Iterator<Item = Conditions> {
    let mut bits = conditions.bits();
    std::iter::from_fn(move || {
        let lowest = bits & bits.wrapping_neg();
        bits ^= lowest;
        (lowest != 0).then_some(Conditions::from_bits_retain(lowest))
    })
}
