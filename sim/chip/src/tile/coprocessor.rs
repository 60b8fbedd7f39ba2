//! Stepping the coprocessor, and who has to hear of a step.
//!
//! Most steps matter to nobody else, so the tile, or the one core that is running, makes many in a row.

use super::io::{Port, Requester};
use super::settle::ones;
use super::{Bus, FIRST_CORE, Moment, Region, Signals, TENSIX, Tile};
use crate::chip::{Fault, Setup};
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::{Breach, CoreKind};
use ttsim_tensix::{ALL_THREADS, Coprocessor};
use ttsim_traces::Cycle;

/// The bits of BRISC and NCRISC. A TRISC can wait only for its own thread.
const WITHOUT_THREAD: u8 = 0b10001;

/// The cores that wait for the coprocessor.
#[derive(Default, BorshSerialize, BorshDeserialize)]
pub(super) struct Waiters {
    /// A bit for each core that a step may free, and the address at which it is blocked.
    held: u8,
    addresses: [u32; 5],
    /// Whether a spinning core reads the coprocessor.
    pub(super) polled: bool,
    /// The `observable_version` that such cores have been told of.
    version: u64,
    /// The cycle and the outcome of a step that the tile has yet to act on.
    #[borsh(skip)]
    news: Option<(Cycle, Result<(), Breach>)>,
}

impl Waiters {
    /// Learns where a core is blocked, if it is.
    #[inline(always)]
    pub(super) fn note(&mut self, core: usize, blocked_at: Option<u32>) {
        self.held &= !(1 << core);
        if let Some(address) = blocked_at
            && (address == Region::PUSH || !matches!(Region::of(address), Region::Mailbox | Region::Niu(_)))
        {
            (self.held, self.addresses[core]) = (self.held | 1 << core, address);
        }
    }

    #[inline(always)]
    pub(super) fn have_news(&self) -> bool {
        self.news.is_some()
    }

    /// The cores that may go on after a step in which `threads` have moved.
    #[inline(always)]
    fn freed(&self, tensix: &Coprocessor, now: Cycle, threads: u8) -> u8 {
        let mut freed = 0;
        for index in ones(self.held & (threads << 1 | WITHOUT_THREAD)) {
            let is_refused = match (CoreKind::ALL[index], self.addresses[index]) {
                (core, Region::PUSH) => core.thread().is_some_and(|thread| tensix.still_refuses_push(thread)),
                (core, address) => tensix.still_refuses(now, core, address),
            };
            freed |= u8::from(!is_refused) << index;
        }
        freed
    }
}

impl Bus<'_> {
    /// Steps the coprocessor, and returns when it is next due, unless the tile has to act on the step first.
    #[inline(never)]
    pub(crate) fn step_tensix(&mut self, now: Cycle) -> Option<Cycle> {
        let Self { io, tensix: Some(tensix), waiters, spec, .. } = self else { return Some(Cycle::NEVER) };
        let stepped = tensix.step(now, &mut Port { io, tensix: None, spec, now, requester: Requester::Local });
        let freed = stepped.map(|threads| waiters.freed(tensix, now, threads));
        if waiters.polled && std::mem::replace(&mut waiters.version, tensix.observable_version()) != waiters.version {
            io.signal(Signals::TENSIX);
        }
        if matches!(freed, Ok(0)) && !io.is_disturbed() && !tensix.has_icache_invalidations() {
            return Some(tensix.next_event());
        }
        waiters.news = Some((now, freed.map(drop)));
        None
    }
}

impl Tile {
    /// Steps the coprocessor from cycle `now`, up to `until` or to a step that matters to the rest of the tile.
    #[inline(always)]
    pub(super) fn run_tensix(&mut self, setup: &Setup, mut now: Cycle, until: Cycle) {
        let (_, mut bus) = self.split(setup);
        while now < until {
            if let Some(journal) = bus.io.l1.journal() {
                journal.now = now;
            }
            now = bus.step_tensix(now).unwrap_or(Cycle::NEVER);
        }
        self.dues[TENSIX] = bus.tensix_due();
    }

    /// Acts on the coprocessor's last step.
    pub(super) fn hear_of_step(&mut self, setup: &Setup) -> Result<(), Fault> {
        let (Some((cycle, stepped)), Some(tensix)) = (self.waiters.news.take(), &self.tensix) else { return Ok(()) };
        stepped.map_err(|breach| Fault { at: cycle, tile: self.place, breach })?;
        let (freed, moment) = (self.waiters.freed(tensix, cycle, ALL_THREADS), Moment { cycle, turns: TENSIX + 1 });
        self.invalidate_instruction_caches(moment);
        ones(freed).for_each(|index| self.dues[FIRST_CORE + index] = cycle);
        if self.io.is_disturbed() {
            self.settle(setup, moment);
        }
        Ok(())
    }
}
