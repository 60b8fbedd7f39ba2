//! Tells a tile's journal what passes the Wait Gates.

use super::Coprocessor;
use crate::frontend::{Route, Target, opcode};
use crate::sync::{Awaited, SEMAPHORES};
use crate::unit::Issued;
use ttsim_base::{Client, Event, Journal, SemaphoreUse, Site};
use ttsim_isa::tensix::control::ControlInstruction;
use ttsim_isa::tensix::pack::Pacr;
use ttsim_traces::Cycle;

/// What the journal has been told of a thread.
#[derive(Clone, Copy, Default)]
pub(super) struct Told {
    site: Site,
    /// The last use of Dst from that site.
    dst_half: Option<u8>,
    /// The `SEMWAIT` whose end is yet to be told: its site, and the semaphores that must be posted or have room.
    wait: Option<(Site, u8, u8)>,
}

fn tell_semaphores(journal: &mut Journal, site: Site, selected: u8, what: SemaphoreUse) {
    for index in (0..SEMAPHORES as u8).filter(|index| selected >> index & 1 != 0) {
        journal.record(Event::Semaphore(site, index, what));
    }
}

impl Coprocessor {
    /// Called before an instruction is offered to its unit.
    #[cold]
    pub(super) fn tell_offer(&mut self, Issued { thread, site, .. }: Issued, now: Cycle, journal: &mut Journal) {
        let told = &mut self.told[thread];
        if let Some((site, not_zero, below_max)) = told.wait.take_if(|_| self.backend.sync.waits[thread].met_at < now) {
            tell_semaphores(journal, site, not_zero, SemaphoreUse::FoundPosted);
            tell_semaphores(journal, site, below_max, SemaphoreUse::FoundRoom);
        }
        if std::mem::replace(&mut told.site, site) != site {
            told.dst_half = None;
            journal.record(Event::Issue(site));
        }
        self.backend.shared.dst.take_written_half();
    }

    /// Called after the unit has taken it.
    #[cold]
    pub(super) fn tell_issue(&mut self, Issued { word, thread, site }: Issued, journal: &mut Journal) {
        let told = &mut self.told[thread];
        match Route::of(word).target() {
            Target::Fpu | Target::Sfpu => {
                if let Some(half) = self.backend.shared.dst.take_written_half()
                    && told.dst_half.replace(half) != Some(half)
                {
                    journal.record(Event::DstWrite(site, half));
                }
            }
            Target::Pack if opcode(word) == Pacr::OPCODE => {
                let Pacr { flush, zero_write, .. } = Pacr::decode(word);
                if !flush && !zero_write && told.dst_half.replace(0).is_none() {
                    journal.record(Event::DstRead(site));
                }
                if let Some(format) = self.backend.packers.output_format() {
                    journal.record(Event::Format(Client::Packer, format.code() as u8));
                }
            }
            Target::Sync => {
                told.dst_half = None;
                match ControlInstruction::decode(word) {
                    Some(ControlInstruction::SemInit(init)) => {
                        let what = SemaphoreUse::Init { value: init.new_value, max: init.new_max };
                        tell_semaphores(journal, site, init.semaphores, what);
                    }
                    Some(ControlInstruction::SemPost(post)) => {
                        tell_semaphores(journal, site, post.semaphores, SemaphoreUse::Post);
                    }
                    Some(ControlInstruction::SemGet(get)) => {
                        tell_semaphores(journal, site, get.semaphores, SemaphoreUse::Get);
                    }
                    Some(ControlInstruction::SemWait(_)) => {
                        if let Awaited::Semaphores { not_zero, below_max } = self.backend.sync.waits[thread].awaited {
                            told.wait = Some((site, not_zero, below_max));
                        }
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }
}
