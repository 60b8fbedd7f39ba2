//! Pausing before the instructions that a subscriber has named.
//!
//! The interpreters test nothing for this. The decode cache holds no line that may have a breakpoint, so such a line
//! always takes the way of a miss, which leads here. A pause is only one more cut in time, and changes no timing.

use super::decode_cache::{DecodeCache, Marked};
use super::{Core, Pause};
use crate::bus::{Bus, Signals};
use ttsim_base::{Event, Site};
use ttsim_isa::rv32::{Instruction, Op};
use ttsim_traces::Cycle;

impl Core {
    /// What timed mode may run of a marked line.
    #[inline(never)]
    pub(super) fn marked_line<'a>(&mut self, bus: &mut Bus, code: &'a DecodeCache) -> Result<&'a [Instruction], Pause> {
        self.before_breakpoint(bus, code.marked_line(self.pc), self.pc, self.time).ok_or_else(|| {
            // The instruction cannot start before the present, even if the one before it ended earlier.
            self.time = self.time.max(self.acted_at);
            self.pause_at_breakpoint(bus)
        })
    }

    /// The instructions from `pc` on that can run before the next look. `None` if the core is to pause in cycle `at`.
    #[inline]
    pub(super) fn before_breakpoint<'a>(
        &self,
        bus: &Bus,
        Marked { instructions, candidates }: Marked<'a>,
        pc: u32,
        at: Cycle,
    ) -> Option<&'a [Instruction]> {
        if candidates == 0 {
            return Some(instructions);
        }
        // Pushes that follow each other are fused, so the core pauses before the first of them.
        let is_push = |index: usize| instructions.get(index).is_some_and(|it| it.op == Op::Ttinsn);
        let mut count = candidates.trailing_zeros() as usize;
        while count > 0 && is_push(count) && is_push(count - 1) {
            count -= 1;
        }
        if count == 0 {
            count = (0..).take_while(|&index| is_push(index)).count().max(1);
            if self.should_pause(bus, pc, count as u32, at) {
                return None;
            }
        }
        Some(&instructions[..count])
    }

    /// Whether one of `count` instructions from `pc` has a breakpoint for this core that it has not yet paused at.
    #[inline(never)]
    fn should_pause(&self, bus: &Bus, pc: u32, count: u32, at: Cycle) -> bool {
        let (log, retired) = (&bus.io.events, self.retired + if self.instant { at - self.time } else { 0 });
        let has_breakpoint = |pc: u32| {
            let mut own = log.interest.breakpoints.iter().filter(|(core, _)| *core == self.kind);
            own.any(|(_, breakpoint)| breakpoint.is_at(pc, bus.io.memory_at(self.kind, pc)))
        };
        // A core that is woken finishes a round of its spin in the past, where it cannot pause.
        let may_pause = (self.instant || at < self.limits.end) && !self.spin.is_exempt(at);
        may_pause
            && log.paused_after[self.kind.index()] != Some(retired)
            && (0..count).any(|index| has_breakpoint(pc + 4 * index))
    }

    /// Ends the core's turn, and the tile's window, before the instruction at `pc`.
    #[cold]
    pub(super) fn pause_at_breakpoint(&mut self, bus: &mut Bus) -> Pause {
        let log = &mut bus.io.events;
        log.paused_after[self.kind.index()] = Some(self.retired);
        log.push_at(self.time, Event::Breakpoint(Site { core: self.kind, pc: self.pc }, self.retired));
        bus.io.signal(Signals::BREAKPOINT);
        Pause::Disturbed
    }
}
