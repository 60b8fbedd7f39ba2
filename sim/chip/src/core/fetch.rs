//! The frontend: where instructions come from, and what a change of course costs.

use super::csr::Cfg0;
use super::decode_cache::{LINE_BYTES, RawLine};
use super::{Core, Pause, icache};
use crate::bus::Bus;
use crate::spec::INSTRUCTION_RAM;
use ttsim_base::{Access, Breach, Client, CoreKind};
use ttsim_traces::Cycle;

impl Core {
    /// The line around `pc`, if the frontend has it at hand.
    #[inline(always)]
    pub(super) fn line<'a>(&'a self, bus: &'a Bus, pc: u32) -> Option<&'a RawLine> {
        if pc >= icache::REACH {
            return self.code_from(bus, pc - pc % LINE_BYTES).first_chunk();
        }
        self.icache.line(pc / LINE_BYTES, bus.io.l1.next_tile.state)
    }

    /// The bytes from `address` on, in the memory from which the core would fetch it.
    #[inline(always)]
    pub(super) fn code_from<'a>(&self, bus: &'a Bus, address: u32) -> &'a [u8] {
        match bus.io.l1.peek().get(address as usize..) {
            Some(bytes) => bytes,
            None if self.kind.may_have_instruction_ram() => bus.io.instruction_ram.from(address),
            None => &[],
        }
    }

    /// Whether a jump or a branch, as `LINKS` tells, can go to `target`.
    #[inline(always)]
    pub(super) fn may_jump<const LINKS: bool>(&self, bus: &Bus, target: u32) -> bool {
        target.is_multiple_of(4) && (!LINKS || target < bus.io.l1.size() || self.is_in_instruction_ram(target))
    }

    /// Whether the frontend foresaw that the instruction at `pc` goes to `target`.
    #[inline(always)]
    pub(super) fn predict_taken(&mut self, pc: u32, target: u32) -> bool {
        target == pc.wrapping_add(4) && self.variant.predicts_addresses
            || self.predictor.taken(self.timing.predictor_entries, pc, target)
    }

    #[inline(always)]
    pub(super) fn is_in_instruction_ram(&self, pc: u32) -> bool {
        self.kind.may_have_instruction_ram() && self.variant.instruction_ram && INSTRUCTION_RAM.contains(&pc)
    }

    #[cold]
    pub(super) fn bad_jump(&mut self, target: u32, at: Cycle) -> Pause {
        if let Err(pause) = self.slot(at).synchronize() {
            return pause;
        }
        let rule = if !target.is_multiple_of(4) {
            "instructions must be aligned to 4 bytes"
        } else if self.is_in_instruction_ram(target) {
            match self.kind {
                CoreKind::Ncrisc => "the Mover has not copied any code to that part of the instruction RAM",
                _ => "nothing has been copied to the instruction RAM",
            }
        } else if self.variant.instruction_ram {
            "instructions can be fetched only from L1, and by NCRISC from its instruction RAM"
        } else {
            "instructions can be fetched only from L1"
        };
        Breach::rule(format!("jump to {target:#x}: {rule}"))
            .with_fix("look for a function pointer that was never set, or a local array that has overwritten the stack")
            .into()
    }

    /// Fills the line that holds `pc`, and lets `time` pass until its first instruction can start. The tile has
    /// caught up with the core.
    #[inline(never)]
    pub(super) fn fetch<const OBSERVED: bool>(&mut self, bus: &mut Bus) -> Result<(), Pause> {
        let at = self.time;
        self.spin.disturb();
        let (number, l1) = (self.pc / LINE_BYTES, &mut bus.io.l1);
        let address = number * LINE_BYTES;
        if address >= l1.size() {
            return Err(self.bad_jump(self.pc, at));
        }
        let delay = (l1.book(Client::Core(self.kind), Access::Read, at, address, LINE_BYTES) - at) as u32 - 1;
        let no_prefetch = self.csrs.cfg0().contains(Cfg0::NO_PREFETCH);
        let ready = if no_prefetch { at + self.timing.l1_load_latency } else { self.icache.next_fill() };
        let arrives = if ready > at { ready + delay } else { at };
        let raw = &l1.peek().as_chunks().0[number as usize];
        l1.next_tile.l1.prefetch(raw);
        self.icache.fill(number, raw, arrives);
        if OBSERVED {
            self.emit_fetch(bus, at, arrives);
        }
        self.time = arrives;
        Ok(())
    }

    #[inline(always)]
    pub(super) fn after_jump(&mut self, at: Cycle, target: u32, predicted: bool) -> Cycle {
        if predicted && !self.csrs.cfg0().contains(Cfg0::NO_PREDICTOR) { at + 1 } else { self.mispredict(at, target) }
    }

    /// Sends the frontend to `target`, and returns when that instruction can start if it is in the cache.
    #[inline(always)]
    pub(super) fn mispredict(&mut self, at: Cycle, target: u32) -> Cycle {
        let next = at + 1 + self.timing.mispredict_bubble;
        self.icache.restart(target, next + self.timing.l1_load_latency);
        next
    }
}
