//! Instructions that reach beyond the core, and so wait until the rest of the tile has caught up with them.
//!
//! Each is given the cycle in which it enters EX1, and either retires or gives way.

use super::csr::Cfg0;
use super::load_store::{Loaded, extended};
use super::{Core, Pause, epoch_end};
use crate::bus::{Bus, Region};
use ttsim_base::{Event, EventMask};
use ttsim_isa::rv32::{AtomicOp, Instruction, Op, inline_tensix};
use ttsim_tensix::Blocked;
use ttsim_traces::Cycle;

/// How far a core may run.
#[derive(Clone, Copy, Default)]
pub(crate) struct Limits {
    /// Something else in the tile is due in this cycle, so shared state may be touched only before it.
    pub(crate) shared: Cycle,
    /// No instruction at all starts in or after this cycle.
    pub(crate) end: Cycle,
}

/// A Tensix instruction that a core wants to push, and above it a bit that says whether the core's next instruction
/// can start in the same cycle. One number fits a host register.
#[derive(Clone, Copy)]
pub(crate) struct Push(u64);

impl Push {
    #[inline(always)]
    fn new(word: u32, fuses: bool) -> Self {
        Self(u64::from(word) | u64::from(fuses) << 32)
    }
}

/// When an instruction starts, and how far its tile has got.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    /// The cycle in which the instruction enters EX1.
    pub(super) at: Cycle,
    /// See [`Limits::shared`].
    pub(super) shared: Cycle,
}

impl Slot {
    /// Gives way unless the rest of the tile has caught up with this instruction.
    #[inline]
    pub(super) fn synchronize(self) -> Result<(), Pause> {
        if self.at < self.shared { Ok(()) } else { Err(Pause::Until(self.at)) }
    }
}

impl Core {
    /// Begins an instruction.
    #[inline(always)]
    pub(super) fn slot(&mut self, at: Cycle) -> Slot {
        self.acted_at = at;
        Slot { at, shared: self.limits.shared }
    }

    /// Gives way if a load or store is plainly too early, which spares the call that would find that out.
    #[inline(always)]
    pub(super) fn await_turn(&mut self, at: Cycle) -> Result<(), Pause> {
        if at < self.limits.shared || self.spin.is_exempt(at) {
            return Ok(());
        }
        self.acted_at = at;
        Err(Pause::Until(at))
    }

    /// The instruction may have made the coprocessor due sooner.
    #[inline(always)]
    fn limit_run_ahead(&mut self, bus: &Bus) {
        let (due, limits) = (bus.unit_due(), &mut self.limits);
        (limits.shared, limits.end) = (limits.shared.min(due), limits.end.min(epoch_end(due)));
    }

    #[inline(always)]
    fn retire(&mut self, next: Cycle, disturbed: bool) -> Result<(), Pause> {
        self.step_past(next);
        if disturbed { Err(Pause::Disturbed) } else { Ok(()) }
    }

    #[inline(never)]
    pub(super) fn load_shared<const BYTES: u32, const SIGNED: bool>(
        &mut self,
        bus: &mut Bus,
        rd: usize,
        address: u32,
        at: Cycle,
    ) -> Result<(), Pause> {
        if !(address.is_multiple_of(BYTES) && self.is_plain_load(bus, address, at)) {
            return self.load_anything::<BYTES, SIGNED>(bus, rd, address, at);
        }
        self.acted_at = at;
        let loaded = self.load_l1::<true>(bus, self.site(), address, BYTES, Slot { at, shared: self.limits.shared })?;
        self.retire_load::<BYTES, SIGNED>(rd, loaded)
    }

    #[inline(never)]
    fn load_anything<const BYTES: u32, const SIGNED: bool>(
        &mut self,
        bus: &mut Bus,
        rd: usize,
        address: u32,
        at: Cycle,
    ) -> Result<(), Pause> {
        let slot = self.slot(at);
        let loaded = self.load(bus, self.pc, address, BYTES, slot)?;
        self.retire_load::<BYTES, SIGNED>(rd, loaded)
    }

    #[inline(always)]
    fn retire_load<const BYTES: u32, const SIGNED: bool>(&mut self, rd: usize, loaded: Loaded) -> Result<(), Pause> {
        self.set_late(rd, extended::<BYTES, SIGNED>(loaded.value), loaded.ready);
        self.retire(loaded.next, loaded.disturbed)
    }

    #[inline(never)]
    pub(super) fn store_shared<const BYTES: u32>(
        &mut self,
        bus: &mut Bus,
        address: u32,
        value: u32,
        at: Cycle,
    ) -> Result<(), Pause> {
        let is_push = (BYTES, address) == (4, Region::PUSH) && self.kind.thread().is_some();
        if is_push && !bus.io.events.wants(EventMask::REGISTERS) {
            return self.begin_push(bus, Push::new(value, false), at);
        }
        let slot = self.slot(at);
        let stored = self.store(bus, self.pc, address, BYTES, value, slot)?;
        if Region::of(address) != Region::L1 {
            self.limit_run_ahead(bus);
        }
        self.retire(stored.next, stored.disturbed)
    }

    /// `.ttinsn`, which may be followed by another in its line.
    #[inline(always)]
    pub(super) fn push_inline(&mut self, bus: &mut Bus, word: u32, is_followed: bool, at: Cycle) -> Result<(), Pause> {
        self.begin_push(bus, self.inline_push(word, is_followed), at)
    }

    /// The cache fuses a `.ttinsn` with one that follows in its line.
    #[inline(always)]
    fn inline_push(&self, word: u32, is_followed: bool) -> Push {
        let may_fuse = self.kind.thread().is_some() && !self.csrs.cfg0().contains(Cfg0::NO_FUSION);
        Push::new(word, may_fuse && is_followed)
    }

    /// Begins the next instruction if it is a `.ttinsn` with nothing in its way, so that the tile can make a run of
    /// pushes without resuming the interpreter for each.
    #[inline(always)]
    pub(crate) fn next_push(&mut self, bus: &Bus) -> Option<Push> {
        let (words, index) = (self.line(bus, self.pc)?.as_chunks().0, (self.pc / 4) as usize % 4);
        let tensix = |index: usize| inline_tensix(u32::from_le_bytes(*words.get(index)?));
        let word = tensix(index).filter(|_| self.time >= self.all_ready && self.time < self.limits.end)?;
        // Only the interpreter finds breakpoints.
        if bus.io.events.wants(EventMask::BREAKPOINTS) {
            return None;
        }
        let push = self.inline_push(word, tensix(index + 1).is_some());
        self.acted_at = self.time;
        Some(push)
    }

    #[inline(always)]
    fn begin_push(&mut self, bus: &mut Bus, push: Push, at: Cycle) -> Result<(), Pause> {
        self.acted_at = at;
        if at < self.limits.shared { self.push_apart(bus, push, at) } else { Err(Pause::Push(push)) }
    }

    /// Keeps [`Self::push`] out of the interpreter's loop.
    #[inline(never)]
    fn push_apart(&mut self, bus: &mut Bus, push: Push, at: Cycle) -> Result<(), Pause> {
        self.push(bus, push, at)
    }

    /// Makes a push in cycle `at`, which the tile has caught up with. If the FIFO is full, that is [`Pause::Push`].
    #[inline(always)]
    pub(crate) fn push(&mut self, bus: &mut Bus, push: Push, at: Cycle) -> Result<(), Pause> {
        self.spin.disturb();
        let site = self.site();
        bus.push(at, site, Region::PUSH, push.0 as u32).map_err(|blocked| match blocked {
            Blocked::Retry => Pause::Push(push),
            Blocked::Breach(breach) => Pause::Breach(breach),
        })?;
        bus.io.events.emit(EventMask::COPROCESSOR, || Event::Push(site));
        self.limit_run_ahead(bus);
        self.retire(at + u32::from(push.0 >> 32 == 0), false)
    }

    /// What a [`Pause::Push`] comes to if the push is not made now. The core then starts the instruction again.
    #[inline(always)]
    pub(super) fn give_up_push(&self) -> Pause {
        if self.acted_at < self.limits.shared {
            Pause::Blocked(Region::PUSH.into())
        } else {
            Pause::Until(self.acted_at)
        }
    }

    #[inline(never)]
    pub(super) fn atomic_shared(
        &mut self,
        bus: &mut Bus,
        op: AtomicOp,
        &Instruction { rd, rs1, rs2, .. }: &Instruction,
        at: Cycle,
    ) -> Result<(), Pause> {
        let slot = self.slot(at);
        let loaded = self.atomic(bus, self.pc, op, self.x[usize::from(rs1)], self.x[usize::from(rs2)], slot)?;
        self.set_late(rd.into(), loaded.value, loaded.ready);
        self.retire(loaded.next, loaded.disturbed)
    }

    #[inline(never)]
    pub(super) fn fence_shared(&mut self, bus: &mut Bus, at: Cycle) -> Result<(), Pause> {
        let slot = self.slot(at);
        let next = self.fence(bus, slot)?;
        self.retire(next, false)
    }

    #[cold]
    pub(super) fn fence_instructions(&mut self, bus: &mut Bus, at: Cycle) -> Result<(), Pause> {
        let what = "fence.i does not flush the instruction cache, because the cores do not implement it";
        bus.io.events.undefined(self.site(), "BabyRISCV/InstructionCache.md", what);
        self.retire(at + 1, false)
    }

    #[inline(never)]
    pub(super) fn csr_shared(&mut self, bus: &mut Bus, instruction: &Instruction, at: Cycle) -> Result<(), Pause> {
        self.slot(at).synchronize()?;
        let old = self.access_csr(bus, *instruction, at)?;
        self.set_at_once(instruction.rd.into(), old);
        self.retire(self.after_serializing(at), false)
    }

    #[cold]
    pub(super) fn call_shared(&mut self, bus: &mut Bus, op: Op, at: Cycle) -> Result<(), Pause> {
        self.slot(at).synchronize()?;
        let next = self.guest_call(bus, op, at)?;
        self.retire(next, true)
    }

    /// One step of a floating-point or vector instruction, which may not be its last.
    #[inline(never)]
    pub(super) fn extension_shared(&mut self, bus: &mut Bus, word: u32, at: Cycle) -> Result<(), Pause> {
        let slot = self.slot(at);
        let step = self.step_extension(bus, self.pc, word, slot)?;
        if !self.instant {
            self.limit_run_ahead(bus);
        }
        if step.finished {
            return self.retire(step.next, step.disturbed);
        }
        self.time = step.next;
        if step.disturbed { Err(Pause::Disturbed) } else { Ok(()) }
    }

    #[cold]
    pub(super) fn mret(&mut self, bus: &mut Bus, at: Cycle) -> Pause {
        match self.slot(at).synchronize().and_then(|()| Ok(self.leave_handler(bus)?)) {
            Ok(target) => {
                (self.pc, self.time, self.retired) = (target, self.after_jump(at, target, false), self.retired + 1);
                Pause::Disturbed
            }
            Err(pause) => pause,
        }
    }

    #[cold]
    pub(super) fn illegal(&mut self, word: u32, at: Cycle) -> Pause {
        self.slot(at).synchronize().err().unwrap_or_else(|| self.variant.illegal(word).into())
    }
}
