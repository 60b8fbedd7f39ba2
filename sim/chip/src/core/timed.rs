//! The interpreter of timed mode: issue, and the operations of EX1 that touch only the core's own state.

use super::csr::Cfg0;
use super::decode_cache::DecodeCache;
use super::execute::{Pipeline, Step, execute};
use super::load_store::extended;
use super::{Core, Pause};
use crate::bus::{Bus, Region};
use std::slice::Iter;
use ttsim_isa::rv32::{Instruction, Op};
use ttsim_traces::Cycle;

/// An instruction that enters EX1 in cycle `at`. A pause leaves the core's `pc` and `time` as they are to be.
struct Timed<'a, 'b> {
    core: &'a mut Core,
    bus: &'a mut Bus<'b>,
    at: Cycle,
    /// What follows it in its line. A jump empties that.
    rest: Iter<'a, Instruction>,
    pause: Option<Pause>,
}

impl Timed<'_, '_> {
    /// Retires an instruction that is not a jump. The next can start in cycle `next`.
    #[inline(always)]
    fn proceed(&mut self, next: Cycle) -> Step {
        self.core.step_past(next);
        Ok(())
    }
}

impl Pipeline for Timed<'_, '_> {
    #[inline(always)]
    fn register(&self, number: u8) -> u32 {
        self.core.x[usize::from(number)]
    }

    #[inline(always)]
    fn pc(&self) -> u32 {
        self.core.pc
    }

    #[inline(always)]
    fn result(&mut self, rd: u8, value: u32) -> Step {
        self.core.set_at_once(rd.into(), value);
        self.proceed(self.at + 1)
    }

    #[inline(always)]
    fn product(&mut self, rd: u8, value: u32) -> Step {
        self.core.set_late(rd.into(), value, self.at + self.core.timing.multiply_latency);
        self.proceed(self.at + self.core.timing.multiply_cycles)
    }

    #[inline(always)]
    fn quotient(&mut self, rd: u8, value: u32, dividend: u32, trivial: bool) -> Step {
        self.core.set_at_once(rd.into(), value);
        self.proceed(self.at + self.core.divide_cycles(dividend, trivial))
    }

    #[inline(always)]
    fn jump<const LINKS: bool>(&mut self, rd: u8, target: u32) -> Step {
        let Self { core, bus, at, rest, .. } = self;
        let pc = core.pc;
        *rest = [].iter();
        if !core.may_jump::<LINKS>(bus, target) {
            return Err(core.bad_jump(target, *at));
        }
        let predicted = core.predict_taken(pc, target);
        if LINKS {
            core.set_at_once(rd.into(), pc.wrapping_add(4));
        }
        (core.time, core.pc) = (core.after_jump(*at, target, predicted), target);
        core.retired += 1;
        if target <= pc
            && let Some(round) = core.count_round(target, *at)
        {
            core.look_for_spin(round)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn fall_through(&mut self) -> Step {
        let core = &mut *self.core;
        let (entries, evicts) = (core.timing.predictor_entries, !core.variant.predicts_addresses);
        let predicted = core.predictor.not_taken(entries, core.pc, evicts);
        let next = if predicted { self.at + 1 } else { core.mispredict(self.at, core.pc.wrapping_add(4)) };
        self.proceed(next)
    }

    #[inline(always)]
    fn load<const BYTES: u32, const SIGNED: bool>(&mut self, rd: u8, address: u32) -> Step {
        if address.is_multiple_of(BYTES) {
            if let Some(value) = self.core.load_local(self.bus, address) {
                let ready = self.at + self.core.timing.local_load_latency;
                self.core.set_late(rd.into(), extended::<BYTES, SIGNED>(value), ready);
                return self.proceed(self.at + 1);
            }
            self.core.await_turn(self.at)?;
        }
        self.core.load_shared::<BYTES, SIGNED>(self.bus, rd.into(), address, self.at)
    }

    #[inline(always)]
    fn store<const BYTES: u32>(&mut self, address: u32, value: u32) -> Step {
        if address.is_multiple_of(BYTES) {
            if self.core.store_local(self.bus, address, BYTES, value) {
                return self.proceed(self.at + 1);
            }
            if address != Region::PUSH {
                self.core.await_turn(self.at)?;
            }
        }
        self.core.store_shared::<BYTES>(self.bus, address, value, self.at)
    }

    #[inline(always)]
    fn push(&mut self, word: u32) -> Step {
        let is_followed = self.rest.as_slice().first().is_some_and(|next| next.op == Op::Ttinsn);
        self.core.push_inline(self.bus, word, is_followed, self.at)
    }

    #[inline(always)]
    fn fence(&mut self) -> Step {
        self.core.fence_shared(self.bus, self.at)
    }

    #[inline(always)]
    fn call(&mut self, execute: impl FnOnce(&mut Core, &mut Bus, Cycle) -> Step) -> Step {
        // It may take several steps.
        self.rest = [].iter();
        execute(self.core, self.bus, self.at)
    }

    #[inline(always)]
    fn finish(&mut self, step: Step) {
        if let Err(pause) = step {
            (self.pause, self.rest) = (Some(pause), [].iter());
        }
    }
}

impl Core {
    /// Runs instructions within `limits`. Only the `OBSERVED` copy emits events as they start.
    #[inline(never)]
    pub(super) fn execute<const OBSERVED: bool>(&mut self, bus: &mut Bus, code: &mut DecodeCache) -> Pause {
        loop {
            if let Err(pause) = self.execute_line::<OBSERVED>(bus, code) {
                return pause;
            }
        }
    }

    /// Runs from `pc` to a jump or to the end of its line, or else fetches that line.
    #[inline(always)]
    fn execute_line<const OBSERVED: bool>(&mut self, bus: &mut Bus, code: &mut DecodeCache) -> Step {
        let Some(raw) = self.line(bus, self.pc) else {
            self.slot(self.time).synchronize()?;
            return self.fetch::<OBSERVED>(bus);
        };
        let rest = match code.line(self.pc, raw) {
            Some(line) => line[(self.pc / 4) as usize % 4..].iter(),
            None => self.marked_line(bus, code)?.iter(),
        };
        let mut it = Timed { at: self.time, core: self, bus, rest, pause: None };
        while let Some(instruction) = it.rest.next() {
            it.at = it.core.time;
            if it.at < it.core.all_ready {
                it.at = it.core.start_after_results(instruction);
            }
            if it.at >= it.core.limits.end {
                return Err(Pause::Until(it.at));
            }
            if OBSERVED {
                it.core.emit_start(it.bus, instruction, it.at);
            }
            execute(&mut it, instruction);
        }
        it.pause.map_or(Ok(()), Err)
    }

    /// When an instruction can start while some result is still to come.
    #[inline(always)]
    fn start_after_results(&mut self, instruction: &Instruction) -> Cycle {
        let at = self.time.max(self.ready[usize::from(instruction.rs1)].max(self.ready[usize::from(instruction.rs2)]));
        if self.variant.forwards_freely || self.time + 1 >= self.all_ready {
            return at;
        }
        self.time = self.start_in_order(instruction, at);
        self.time
    }

    /// Retires an instruction that is not a jump. The next can start in cycle `next`.
    #[inline(always)]
    pub(super) fn step_past(&mut self, next: Cycle) {
        (self.pc, self.time, self.retired) = (self.pc.wrapping_add(4), next, self.retired + 1);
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
