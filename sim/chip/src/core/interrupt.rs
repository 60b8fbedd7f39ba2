//! Entering and leaving an interrupt handler. `PIC.md#interrupt-handlers`

use super::{Core, Requests, State};
use crate::bus::Bus;
use ttsim_base::Breach;
use ttsim_traces::Cycle;

impl Core {
    /// Whether the core has yet to take a pending IRQ. Handlers do not nest.
    pub(crate) fn is_interruptible(&self) -> bool {
        self.interrupted_at.is_none()
            && self.requests & Requests::INTERRUPT.bits() == 0
            && !matches!(self.state, State::Reset | State::Exited(_))
    }

    /// Goes to a handler, if the core was asked to and an IRQ is still pending.
    #[cold]
    pub(super) fn take_interrupt(&mut self, bus: &mut Bus, now: Cycle) {
        if self.requests & Requests::INTERRUPT.bits() != 0
            && let Some(handler) = bus.io.accept_interrupt(self.kind)
        {
            self.csrs.set_restore_pc(self.pc);
            self.interrupted_at = Some(std::mem::replace(&mut self.pc, handler & !3));
            self.time = self.time.max(now) + self.timing.mispredict_bubble;
        }
    }

    /// Executes `mret`, and returns where to go on.
    #[cold]
    pub(super) fn leave_handler(&mut self, bus: &mut Bus) -> Result<u32, Breach> {
        self.spin.disturb();
        bus.io.finish_interrupt();
        self.interrupted_at.take().ok_or_else(|| Breach::rule("mret outside an interrupt handler"))
    }
}
