//! The events of instructions that pass the Wait Gates.

use super::Coprocessor;
use crate::frontend::{Route, Target};
use crate::sync::{Awaited, SEMAPHORES};
use crate::unit::{Issued, opcode};
use ttsim_base::{Event, EventLog, EventMask, SemaphoreUse, Site};
use ttsim_isa::tensix::control::ControlInstruction;
use ttsim_isa::tensix::pack::Pacr;
use ttsim_traces::Cycle;

/// The classes that need [`Coprocessor::emit_offer`] and [`Coprocessor::emit_issue`].
pub(super) const CLASSES: EventMask = EventMask::COPROCESSOR.union(EventMask::L1);

/// What the events so far have said of a thread.
#[derive(Clone, Copy, Default)]
pub(super) struct Reported {
    site: Site,
    /// The last use of Dst from that site.
    dst_half: Option<u8>,
    /// The `SEMWAIT` whose end is yet to be reported: its site, and the semaphores that must be posted or have room.
    wait: Option<(Site, u8, u8)>,
}

fn emit_semaphores(log: &mut EventLog, site: Site, selected: u8, what: SemaphoreUse) {
    for index in (0..SEMAPHORES as u8).filter(|index| selected >> index & 1 != 0) {
        log.push(Event::Semaphore(site, index, what));
    }
}

impl Coprocessor {
    /// Called before an instruction is offered to its unit.
    #[cold]
    pub(super) fn emit_offer(&mut self, issued: Issued, now: Cycle, log: &mut EventLog) {
        let Issued { word, thread, site } = issued;
        let reported = &mut self.reported[thread];
        if let Some((site, not_zero, below_max)) =
            reported.wait.take_if(|_| self.backend.sync.waits[thread].met_at < now)
        {
            emit_semaphores(log, site, not_zero, SemaphoreUse::FoundPosted);
            emit_semaphores(log, site, below_max, SemaphoreUse::FoundRoom);
        }
        if std::mem::replace(&mut reported.site, site) != site {
            reported.dst_half = None;
            log.push(Event::Issue(site));
        }
        self.backend.shared.dst.take_written_half();
        if matches!(Route::of(word).target(), Target::Fpu) && log.wants(EventMask::OPERANDS) {
            self.emit_operands(issued, log);
        }
    }

    /// Called after the unit has taken it.
    #[cold]
    pub(super) fn emit_issue(&mut self, Issued { word, thread, site }: Issued, log: &mut EventLog) {
        let reported = &mut self.reported[thread];
        match Route::of(word).target() {
            Target::Fpu | Target::Sfpu => {
                if let Some(half) = self.backend.shared.dst.take_written_half()
                    && reported.dst_half.replace(half) != Some(half)
                {
                    self.backend.shared.dst.is_untouched = false;
                    log.push(Event::DstWrite(site, half));
                }
            }
            Target::Pack if opcode(word) == Pacr::OPCODE => {
                let Pacr { flush, zero_write, .. } = Pacr::decode(word);
                if !flush && !zero_write && reported.dst_half.replace(0).is_none() {
                    log.push(Event::DstRead(site));
                    if std::mem::take(&mut self.backend.shared.dst.is_untouched) {
                        log.emit(EventMask::OPERANDS, || Event::UnwrittenDst(site));
                    }
                }
            }
            Target::Sync => {
                reported.dst_half = None;
                match ControlInstruction::decode(word) {
                    Some(ControlInstruction::SemInit(init)) => {
                        let what = SemaphoreUse::Init { value: init.new_value, max: init.new_max };
                        emit_semaphores(log, site, init.semaphores, what);
                    }
                    Some(ControlInstruction::SemPost(post)) => {
                        emit_semaphores(log, site, post.semaphores, SemaphoreUse::Post);
                    }
                    Some(ControlInstruction::SemGet(get)) => {
                        emit_semaphores(log, site, get.semaphores, SemaphoreUse::Get);
                    }
                    Some(ControlInstruction::SemWait(_)) => {
                        if let Awaited::Semaphores { not_zero, below_max } = self.backend.sync.waits[thread].awaited {
                            reported.wait = Some((site, not_zero, below_max));
                        }
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }
}
