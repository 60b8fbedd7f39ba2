//! Instructions that reach beyond the core, and so wait until the rest of the tile has caught up with them.
//!
//! Each is given the cycle in which it enters EX1, and either retires or gives way.

use super::csr::Cfg0;
use super::load_store::{Loaded, stalled};
use super::{Core, Pause, epoch_end};
use crate::tile::{Bus, Region};
use ttsim_base::Event;
use ttsim_isa::rv32::{AtomicOp, Instruction, Op};
use ttsim_tensix::Blocked;
use ttsim_traces::Cycle;

/// How far a core may run.
#[derive(Clone, Copy, Default)]
pub(crate) struct Limits {
    /// Something else in the tile is due in this cycle, so shared state may be touched only before it.
    pub(crate) shared: Cycle,
    /// Before this cycle only the coprocessor is due. The core steps that itself, which spares it a turn for each push.
    pub(crate) alone: Cycle,
    /// No instruction at all starts in or after this cycle.
    pub(crate) end: Cycle,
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
    /// Begins an instruction. If only the coprocessor is behind it, that catches up.
    #[inline(always)]
    pub(super) fn slot(&mut self, bus: &mut Bus, at: Cycle) -> Slot {
        self.acted_at = at;
        while self.limits.shared <= at && at < self.limits.alone {
            self.step_coprocessor(bus);
        }
        Slot { at, shared: self.limits.shared }
    }

    /// Gives way if a load or store is plainly too early, which spares the call that would find that out.
    #[inline(always)]
    pub(super) fn await_turn(&mut self, at: Cycle) -> Result<(), Pause> {
        if at < self.limits.alone || at < self.limits.shared || self.spin.is_exempt(at) {
            return Ok(());
        }
        self.acted_at = at;
        Err(Pause::Until(at))
    }

    /// After a step that the tile has to act on, nothing shared may be touched.
    #[inline(always)]
    fn step_coprocessor(&mut self, bus: &mut Bus) {
        let now = self.limits.shared;
        match bus.step_tensix(now) {
            Some(due) => self.limits.shared = due.min(self.limits.alone),
            None => self.limits.alone = now,
        }
    }

    /// The instruction may have made the coprocessor due sooner.
    #[inline(always)]
    fn mind_coprocessor(&mut self, bus: &Bus) {
        let (due, limits) = (bus.tensix_due(), &mut self.limits);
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
        let slot = self.slot(bus, at);
        let loaded = self.load(bus, self.pc, address, BYTES, slot)?;
        self.retire_load::<BYTES, SIGNED>(rd, loaded)
    }

    #[inline(always)]
    fn retire_load<const BYTES: u32, const SIGNED: bool>(&mut self, rd: usize, loaded: Loaded) -> Result<(), Pause> {
        let (spare, top) = (32 - 8 * BYTES, loaded.value << (32 - 8 * BYTES));
        self.set_late(rd, if SIGNED { (top as i32 >> spare) as u32 } else { top >> spare }, loaded.ready);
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
        if (BYTES, address) == (4, Region::PUSH) && self.kind.thread().is_some() && bus.io.l1.journal().is_none() {
            let taken = self.push(bus, value, at)?;
            return self.retire(taken + 1, false);
        }
        let slot = self.slot(bus, at);
        let stored = self.store(bus, self.pc, address, BYTES, value, slot)?;
        if Region::of(address) != Region::L1 {
            self.mind_coprocessor(bus);
        }
        self.retire(stored.next, stored.disturbed)
    }

    /// `.ttinsn`, which is a store to the first push address.
    #[inline(never)]
    pub(super) fn push_inline(&mut self, bus: &mut Bus, word: u32, may_fuse: bool, at: Cycle) -> Result<(), Pause> {
        let taken = self.push(bus, word, at)?;
        bus.io.l1.record(|| Event::Push(self.site()));
        let fuses = may_fuse && self.kind.thread().is_some() && !self.csrs.cfg0().contains(Cfg0::NO_FUSION);
        self.retire(taken + u32::from(!fuses), false)
    }

    /// Returns the cycle in which the FIFO took the word.
    #[inline(always)]
    fn push(&mut self, bus: &mut Bus, word: u32, mut at: Cycle) -> Result<Cycle, Pause> {
        self.slot(bus, at).synchronize()?;
        self.spin.disturb();
        while let Err(blocked) = bus.push(at, self.site(), Region::PUSH, word) {
            let room = if blocked == Blocked::Retry { self.await_room(bus) } else { None };
            at = room.ok_or_else(|| stalled(blocked, Region::PUSH))?;
        }
        self.mind_coprocessor(bus);
        Ok(at)
    }

    /// The cycle in which a TRISC's full FIFO has room again, if nothing else in the tile acts before.
    #[inline(always)]
    fn await_room(&mut self, bus: &mut Bus) -> Option<Cycle> {
        let thread = self.kind.thread()?;
        while self.limits.shared < self.limits.alone {
            let now = self.limits.shared;
            self.step_coprocessor(bus);
            if now < self.limits.alone && !bus.tensix.as_ref()?.still_refuses_push(thread) {
                return Some(now);
            }
        }
        None
    }

    #[inline(never)]
    pub(super) fn atomic_shared(
        &mut self,
        bus: &mut Bus,
        op: AtomicOp,
        &Instruction { rd, rs1, rs2, .. }: &Instruction,
        at: Cycle,
    ) -> Result<(), Pause> {
        let slot = self.slot(bus, at);
        let loaded = self.atomic(bus, self.pc, op, self.x[usize::from(rs1)], self.x[usize::from(rs2)], slot)?;
        self.set_late(rd.into(), loaded.value, loaded.ready);
        self.retire(loaded.next, loaded.disturbed)
    }

    #[inline(never)]
    pub(super) fn fence_shared(&mut self, bus: &mut Bus, at: Cycle) -> Result<(), Pause> {
        let slot = self.slot(bus, at);
        let next = self.fence(bus, slot)?;
        self.retire(next, false)
    }

    #[inline(never)]
    pub(super) fn csr_shared(&mut self, bus: &mut Bus, instruction: &Instruction, at: Cycle) -> Result<(), Pause> {
        self.slot(bus, at).synchronize()?;
        let old = self.access_csr(bus, *instruction, at)?;
        self.set_at_once(instruction.rd.into(), old);
        self.retire(self.after_serializing(at), false)
    }

    #[cold]
    pub(super) fn call_shared(&mut self, bus: &mut Bus, op: Op, at: Cycle) -> Result<(), Pause> {
        self.slot(bus, at).synchronize()?;
        let next = self.guest_call(bus, op, at)?;
        self.retire(next, true)
    }

    /// One step of a floating-point or vector instruction, which may not be its last.
    #[inline(never)]
    pub(super) fn extension_shared(&mut self, bus: &mut Bus, word: u32, at: Cycle) -> Result<(), Pause> {
        let slot = self.slot(bus, at);
        let step = self.step_extension(bus, self.pc, word, slot)?;
        self.mind_coprocessor(bus);
        if step.finished {
            return self.retire(step.next, step.disturbed);
        }
        self.time = step.next;
        if step.disturbed { Err(Pause::Disturbed) } else { Ok(()) }
    }

    #[cold]
    pub(super) fn mret(&mut self, bus: &mut Bus, at: Cycle) -> Pause {
        match self.slot(bus, at).synchronize().and_then(|()| Ok(self.leave_handler(bus)?)) {
            Ok(target) => {
                (self.pc, self.time, self.retired) = (target, self.after_jump(at, target, false), self.retired + 1);
                Pause::Disturbed
            }
            Err(pause) => pause,
        }
    }

    #[cold]
    pub(super) fn illegal(&mut self, bus: &mut Bus, word: u32, at: Cycle) -> Pause {
        self.slot(bus, at).synchronize().err().unwrap_or_else(|| self.variant.illegal(word).into())
    }
}
