//! The hand-over of Dst. The math thread acquires a section and commits it; the pack thread waits for it and releases it.

use super::calls::Trace;
use super::signals::SignalKey;
use super::{CoreIndex, Kind, State};
use crate::hang::DST_SEMAPHORE;
use ttsim_base::{CoreKind, SemaphoreUse};

#[derive(Default)]
pub(super) struct Handover {
    /// The sections of Dst; 0 until the kernel sets the semaphore up, and so says that it follows the protocol.
    sections: u8,
    /// Those committed and not yet released.
    committed: u8,
    /// For each core, whether it holds a section, and how it last gave one up.
    holds: [bool; 5],
    gave_up: [Option<(&'static str, Trace)>; 5],
    /// The first write to the section that the math thread holds, and the half that it went to.
    first_write: Option<(Trace, u8)>,
}

impl State {
    pub(super) fn use_semaphore(&mut self, trace: Trace, index: u8, what: SemaphoreUse) {
        let (core, key) = (trace.core, SignalKey::Semaphore(index));
        if core.kind == CoreKind::Trisc1 && what == SemaphoreUse::Post {
            // What it hands on came through SrcA and SrcB, from the unpack thread.
            let unpacked = self.snapshot(CoreIndex { kind: CoreKind::Trisc0, ..core });
            self.core_mut(core).clock.join(&unpacked);
        }
        match what {
            SemaphoreUse::FoundPosted | SemaphoreUse::FoundRoom => self.acquire(core, key),
            _ => self.release(core, key),
        }
        if index == DST_SEMAPHORE {
            self.hand_dst(trace, what);
        }
    }

    fn hand_dst(&mut self, trace: Trace, what: SemaphoreUse) {
        let (dst, core) = (&mut self.tiles[usize::from(trace.core.tile)].dst, trace.core.kind.index());
        let (deed, fault) = match what {
            SemaphoreUse::Init { value, max } => {
                (dst.sections, dst.committed, dst.first_write) = (max, value, None);
                // All of Dst is free, so the first section needs no wait.
                return dst.holds[CoreKind::Trisc1.index()] = true;
            }
            SemaphoreUse::FoundPosted | SemaphoreUse::FoundRoom => return dst.holds[core] = true,
            SemaphoreUse::Post => {
                (dst.committed, dst.first_write) = (dst.committed.saturating_add(1), None);
                let fault = !dst.holds[core] || dst.committed > dst.sections;
                ("the commit", fault.then_some("Dst is committed without an acquire since the last commit"))
            }
            SemaphoreUse::Get => {
                dst.committed = dst.committed.saturating_sub(1);
                ("the release", (!dst.holds[core]).then_some("Dst is released without waiting for a commit"))
            }
        };
        dst.holds[core] = false;
        let earlier = dst.gave_up[core]
            .replace((if what == SemaphoreUse::Post { "the last commit" } else { "the last release" }, trace));
        if let Some(fault) = fault.filter(|_| dst.sections > 0) {
            self.reports.report(Kind::DstHandover, (deed, trace), earlier, || fault.into());
        }
    }

    /// A write to a half of Dst, or a packer's read.
    pub(super) fn use_dst(&mut self, trace: Trace, written_half: Option<u8>) {
        let (dst, core) = (&mut self.tiles[usize::from(trace.core.tile)].dst, trace.core.kind.index());
        let side = (if written_half.is_some() { "the write" } else { "the pack" }, trace);
        // The rest of the section is the same mistake.
        if dst.sections > 0 && !std::mem::replace(&mut dst.holds[core], true) {
            self.reports.report(Kind::DstHandover, side, dst.gave_up[core], || {
                match written_half {
                    Some(_) => "Dst is written without an acquire, so the packer may still be reading it",
                    None => "Dst is packed without waiting for the math thread's commit",
                }
                .into()
            });
        } else if let Some(half) = written_half.filter(|_| dst.sections == 2 && trace.core.kind == CoreKind::Trisc1) {
            let (first, own) = *dst.first_write.get_or_insert((trace, half));
            if half != own {
                self.reports.report(Kind::DstHandover, side, Some(("the first write since the acquire", first)), || {
                    "the math thread writes to both halves of Dst before a commit, but one half belongs to the packer: \
                     a tile index is too large".into()
                });
            }
        }
    }
}
