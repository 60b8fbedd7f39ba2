//! The backend in instant mode: an instruction's effects have landed before the next one issues.
//!
//! The units still stamp their work with cycles, from clocks that only count instructions. Those never meet the tile's
//! clock until the speed changes.

use super::{Backend, context};
use crate::TileBus;
use crate::frontend::Target;
use crate::sync::Conditions;
use crate::unit::{BackendUnit, Issued, Refusal};
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::Breach;
use ttsim_isa::tensix::control::FlushDma;
use ttsim_traces::Cycle;

#[derive(Default, BorshSerialize, BorshDeserialize)]
pub(super) struct Clocks {
    /// The cycle of the last instruction for any unit but the Vector Unit.
    units: Cycle,
    /// A macro of the Vector Unit counts cycles, so that unit has a clock which only its last user's instructions move.
    /// What the other threads do meanwhile then leaves no gap in the macro.
    sfpu: Cycle,
    sfpu_thread: usize,
}

impl Backend {
    #[inline]
    pub(crate) fn is_instant(&self) -> bool {
        self.options.instant
    }

    /// Changes the speed from cycle `now` on.
    pub(crate) fn set_instant(&mut self, instant: bool, now: Cycle) {
        self.options.instant = instant;
        if instant {
            (self.clocks.units, self.clocks.sfpu, self.flush_due) = (now, now, Cycle::NEVER);
            self.shared.dst.release_blocks();
        }
    }

    /// A cycle later than any that an instruction has had in instant mode.
    #[inline]
    pub(crate) fn after_clocks(&self) -> Cycle {
        self.clocks.units.max(self.clocks.sfpu) + 1
    }

    /// Executes an instruction, unless it has to wait for another. Tells whether it may have ended another's wait.
    #[inline(always)]
    pub(crate) fn issue_instantly(
        &mut self,
        target: Target,
        instruction: Issued,
        bus: &mut impl TileBus,
    ) -> Result<bool, Refusal> {
        if self.sfpu.has_outstanding_work() {
            self.step_macros(target, instruction.thread, bus)?;
        }
        let quiet = loop {
            let now = if target == Target::Sfpu {
                (self.clocks.sfpu, self.clocks.sfpu_thread) = (self.clocks.sfpu + 1, instruction.thread);
                self.clocks.sfpu
            } else {
                self.clocks.units += 1;
                self.clocks.units
            };
            match self.issue(instruction, now, bus) {
                Ok(accepted) => break accepted.quiet,
                Err(Refusal::Until(cycle)) => self.skip_to(target, cycle, bus)?,
                Err(refusal) => return Err(refusal),
            }
        };
        let is_done = match target {
            _ if quiet => true,
            Target::Sfpu => true,
            Target::Pack => self.shared.register_writes.is_empty(),
            Target::Config => self.config_unit.next_event() == Cycle::NEVER,
            Target::Scalar => self.scalar.is_at_rest(),
            Target::Sync => return Ok(true),
            _ => false,
        };
        if !is_done {
            self.land_everything(bus)?;
        }
        Ok(!is_done)
    }

    /// Makes the next offer to `target` come in `cycle`.
    #[inline(never)]
    fn skip_to(&mut self, target: Target, cycle: Cycle, bus: &mut impl TileBus) -> Result<(), Breach> {
        let last = Cycle(cycle.0.saturating_sub(1));
        if target == Target::Sfpu {
            self.clocks.sfpu = self.clocks.sfpu.max(last);
            self.advance_sfpu(bus)
        } else {
            self.clocks.units = self.clocks.units.max(last);
            self.land_everything(bus)
        }
    }

    /// Executes the Vector Unit's cycles up to and including that of its clock.
    #[inline]
    fn advance_sfpu(&mut self, bus: &mut impl TileBus) -> Result<(), Breach> {
        self.sfpu.advance(&mut context(self.clocks.sfpu + 1, self.options, &mut self.shared, bus))
    }

    /// Lets a macro take the cycle of an instruction. One that synchronises lets it finish.
    #[inline(never)]
    fn step_macros(&mut self, target: Target, thread: usize, bus: &mut impl TileBus) -> Result<(), Breach> {
        match target {
            Target::Sfpu => {}
            _ if thread != self.clocks.sfpu_thread => return Ok(()),
            Target::Sync => return self.finish_macros(bus),
            _ => self.clocks.sfpu += 1,
        }
        self.advance_sfpu(bus)
    }

    /// The thread whose macro needs further cycles, if there is one.
    #[inline]
    pub(crate) fn thread_in_macro(&self) -> Option<usize> {
        (self.sfpu.next_event(&self.shared) != Cycle::NEVER).then_some(self.clocks.sfpu_thread)
    }

    pub(crate) fn finish_macros(&mut self, bus: &mut impl TileBus) -> Result<(), Breach> {
        while self.thread_in_macro().is_some() {
            self.clocks.sfpu += 1;
            self.advance_sfpu(bus)?;
        }
        Ok(())
    }

    /// Lands all that time alone would bring, but for macros. An `ATCAS` or `ATINCGETPTR` makes one attempt.
    #[inline(never)]
    pub(crate) fn land_everything(&mut self, bus: &mut impl TileBus) -> Result<(), Breach> {
        loop {
            self.write_registers(self.clocks.units, bus)?;
            let large = self.unpackers.next_event(&self.shared).min(self.packers.next_event(&self.shared));
            let small = (self.scalar.next_request().min(self.config_unit.next_event()))
                .min(self.mover.next_event().min(self.streams_due));
            if large.min(small) == Cycle::NEVER {
                break;
            }
            let now = self.clocks.units.max(large.min(small));
            self.clocks.units = now;
            if large <= now {
                let context = &mut context(now, self.options, &mut self.shared, bus);
                self.unpackers.advance(context)?;
                self.packers.advance(context)?;
            }
            if small <= now {
                self.advance_small_units(now, bus)?;
            }
        }
        if let Some(atomic) = self.scalar.atomic {
            self.clocks.units = self.clocks.units.max(atomic.earliest);
            self.scalar.finish_attempt(&mut context(self.clocks.units, self.options, &mut self.shared, bus))?;
        }
        if let Some(flush) = self.scalar.flush {
            let conditions = Conditions::from_mask(FlushDma::decode(flush.instruction.word).condition_mask);
            if self.conditions_at(conditions, flush.instruction.thread) != Cycle::NEVER {
                self.scalar.finish_flush(self.clocks.units);
            }
        }
        Ok(())
    }

    /// Forgets the latched waits that are met, and returns a bit for the thread of each.
    #[inline]
    pub(crate) fn end_waits(&mut self) -> u8 {
        let mut ended = 0;
        for thread in 0..3 {
            if self.sync.waits[thread].met_at == Cycle::NEVER && self.awaited_at(thread) != Cycle::NEVER {
                (self.sync.waits[thread].met_at, ended) = (Cycle::ZERO, ended | 1 << thread);
            }
        }
        ended
    }
}
