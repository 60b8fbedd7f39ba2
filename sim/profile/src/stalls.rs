//! Works out what holds a core up, from the times of its attempts to reach anything but its own RAM.
//!
//! The same load twice in a row is a round of a poll, and so is all that lies in a spin. The stalls are therefore the
//! same whether or not the simulator has parked the core.

use std::ops::Range;
use ttsim_base::Attempt;
use ttsim_chip::{Register, TileView};
use ttsim_reports::Cause;
use ttsim_traces::Cycle;

/// A longer round that reads one register does some work as well.
const LONGEST_POLL: u32 = 16;

/// What holds a core up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    /// It goes round a loop that reads this address.
    Poll(u32),
    /// Its access to this address is stalled.
    Blocked(u32),
    /// It waits for an instruction.
    Fetch,
    /// An access of its own found a bank of L1 taken.
    Conflict,
}

impl Reason {
    /// What it means in a kernel.
    pub(crate) fn cause(self, tile: TileView) -> Cause {
        let (address, polls) = match self {
            Self::Fetch => return Cause::CacheMiss,
            Self::Conflict => return Cause::L1Conflict,
            Self::Poll(address) => (address, true),
            Self::Blocked(address) => (address, false),
        };
        match (tile.register(address), (address as usize) < tile.l1().len(), polls) {
            (Register::StreamSize(index), ..) => Cause::Data(index),
            (Register::StreamStart(index), ..) => Cause::Space(index),
            (Register::Counter(..), ..) => Cause::NocBarrier,
            (Register::Niu(_) | Register::Transmitter, ..) => Cause::NocIssue,
            (Register::Mailbox(_), ..) => Cause::Mailbox,
            (Register::Push, ..) => Cause::TensixFifo,
            (Register::Semaphore(_) | Register::PcBuf, ..) | (Register::Other, false, false) => Cause::TensixSync,
            (Register::Stream, ..) | (Register::Other, true, true) => Cause::Semaphore,
            // A loop on the wall clock is the kernel's own doing, and a full store queue is part of running.
            (Register::Other, ..) => Cause::Running,
        }
    }
}

/// A stretch of time in which a core is held up. Those of one core do not overlap.
pub(crate) struct Stall {
    pub(crate) during: Range<Cycle>,
    pub(crate) reason: Reason,
}

/// Follows one core through one kernel. Each method passes the stalls that have become final to `found`.
pub(crate) struct StallFinder {
    /// The last attempt, and its cycle. Before the first, that is the kernel's start.
    last: Option<Attempt>,
    last_at: Cycle,
    /// A stall that may still grow, and whether it is certain: a loop that reads one word of L1 is a wait only if it
    /// turns out to spin.
    pending: Option<(Stall, bool)>,
    /// The end of the last stall that was passed on.
    reported_until: Cycle,
    /// The core's conflict cycles that have been put down to a stall, or have caused none.
    conflicts_settled: u32,
}

fn is_register(address: u32) -> bool {
    address >= ttsim_chip::FIRST_REGISTER
}

impl StallFinder {
    pub(crate) fn new(start: Cycle, conflict_cycles: u32) -> Self {
        Self { last: None, last_at: start, pending: None, reported_until: start, conflicts_settled: conflict_cycles }
    }

    #[inline]
    fn flush(&mut self, found: &mut impl FnMut(Stall)) {
        if let Some((stall, true)) = self.pending.take() {
            self.reported_until = stall.during.end;
            found(stall);
        }
    }

    fn add(&mut self, during: Range<Cycle>, reason: Reason, is_certain: bool, found: &mut impl FnMut(Stall)) {
        if let Some((pending, was_certain)) = self.pending.as_mut().filter(|it| it.0.during.end == during.start) {
            // Of the words that a loop reads, a register says more than a word of L1.
            let joined = match (pending.reason, reason) {
                (Reason::Poll(first), Reason::Poll(_)) => {
                    Some(if is_register(first) { pending.reason } else { reason })
                }
                _ => (pending.reason == reason).then_some(reason),
            };
            if let Some(reason) = joined {
                (pending.during.end, pending.reason) = (during.end, reason);
                *was_certain |= is_certain;
                return;
            }
        }
        self.flush(found);
        let during = during.start.max(self.reported_until)..during.end;
        self.pending = (!during.is_empty()).then_some((Stall { during, reason }, is_certain));
    }

    #[inline]
    pub(crate) fn attempt(&mut self, at: Cycle, attempt: Attempt, found: &mut impl FnMut(Stall)) {
        let (during, last) = (std::mem::replace(&mut self.last_at, at)..at, self.last.replace(attempt));
        let Some(last) = last else { return };
        let (address, instructions) = (attempt.address, attempt.retired.wrapping_sub(last.retired));
        let (reason, is_certain) = if attempt.after_spin && instructions != 0 {
            (Reason::Poll(if is_register(last.address) { last.address } else { address }), true)
        } else if instructions == 0 {
            if !during.is_empty() {
                self.add(during, Reason::Blocked(address), true, found);
            }
            return;
        } else if attempt.loads && (attempt.pc, address) == (last.pc, last.address) && instructions <= LONGEST_POLL {
            (Reason::Poll(address), is_register(address))
        } else {
            let stalled = at.since(during.start).saturating_sub(instructions.into());
            let owed = u64::from(attempt.conflict_cycles.wrapping_sub(self.conflicts_settled)).min(stalled);
            if owed > 0 {
                self.conflicts_settled = self.conflicts_settled.wrapping_add(owed as u32);
                self.add(Cycle(at.0 - owed)..at, Reason::Conflict, true, found);
            }
            return;
        };
        self.conflicts_settled = attempt.conflict_cycles;
        self.add(during, reason, is_certain, found);
    }

    /// The core has waited for an instruction.
    pub(crate) fn fetch(&mut self, during: Range<Cycle>, conflict_cycles: u32, found: &mut impl FnMut(Stall)) {
        self.conflicts_settled = conflict_cycles;
        self.add(during, Reason::Fetch, true, found);
    }

    /// The run ends in cycle `now`, with the core blocked at an address, or else spinning on its last attempt's.
    pub(crate) fn still_waits(&mut self, now: Cycle, blocked_at: Option<u32>, found: &mut impl FnMut(Stall)) {
        if self.last_at < now {
            let polled = self.last.map_or(0, |last| last.address);
            self.add(self.last_at..now, blocked_at.map_or(Reason::Poll(polled), Reason::Blocked), true, found);
        }
    }

    /// Ends the kernel in cycle `at`, and returns that cycle, or the end of a stall that was passed on if that is later.
    pub(crate) fn finish(mut self, at: Cycle, found: &mut impl FnMut(Stall)) -> Cycle {
        if let Some((pending, is_certain)) = &mut self.pending {
            pending.during.end = pending.during.end.min(at);
            *is_certain &= !pending.during.is_empty();
        }
        self.flush(found);
        at.max(self.reported_until)
    }
}
