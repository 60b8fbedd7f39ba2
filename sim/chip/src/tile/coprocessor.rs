//! Stepping the coprocessor, and waking the cores that wait for it.
//!
//! Most steps matter to no other part of the tile, so the tile makes many in a row. While one core is the only other
//! actor, the tile alternates between the two without choosing a turn each time.

use super::Tile;
use super::settle::ones;
use super::turns::{FIRST_CORE, Moment, TENSIX};
use crate::bus::{Bus, Port, Region, Signals};
use crate::core::{Core, DecodeCache, Pause, Push};
use crate::setup::Setup;
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::{Breach, CoreKind, Fault};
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
    effects: Option<(Cycle, Result<(), Breach>)>,
}

impl Waiters {
    /// Learns where a core is blocked, if it is.
    #[inline(always)]
    pub(super) fn set_blocked(&mut self, core: usize, blocked_at: Option<u32>) {
        self.held &= !(1 << core);
        if let Some(address) = blocked_at
            && (address == Region::PUSH || !matches!(Region::of(address), Region::Mailbox | Region::Niu(_)))
        {
            (self.held, self.addresses[core]) = (self.held | 1 << core, address);
        }
    }

    #[inline(always)]
    pub(super) fn has_effects(&self) -> bool {
        self.effects.is_some()
    }

    /// Whether a spinning core has yet to be told of a change in the coprocessor.
    #[inline(always)]
    pub(super) fn has_news(&mut self, tensix: &Coprocessor) -> bool {
        self.polled && std::mem::replace(&mut self.version, tensix.observable_version()) != self.version
    }

    /// The cores that may go on after a step in which `threads` have moved.
    #[inline(always)]
    fn freed(&self, tensix: &Coprocessor, now: Cycle, threads: u8) -> u8 {
        let mut freed = 0;
        for index in ones(self.held & (threads << 1 | WITHOUT_THREAD)) {
            let is_refused = match (CoreKind::ALL[index], self.addresses[index]) {
                (core, Region::PUSH) => core.thread().is_some_and(|thread| tensix.still_blocks_push(thread)),
                (core, address) => tensix.still_blocks(now, core, address),
            };
            freed |= u8::from(!is_refused) << index;
        }
        freed
    }
}

/// Steps the coprocessor, and returns when it is next due, unless the tile has to act on the step first.
#[inline(never)]
fn step(bus: &mut Bus, waiters: &mut Waiters, now: Cycle) -> Option<Cycle> {
    let Bus { io, tensix: Some(tensix), spec, .. } = bus else { return step_link(bus, waiters, now) };
    io.events.now = now;
    let stepped = tensix.step(now, &mut Port::new(io, None, spec, now));
    let freed = stepped.map(|threads| waiters.freed(tensix, now, threads));
    if waiters.has_news(tensix) {
        io.signal(Signals::TENSIX);
    }
    if matches!(freed, Ok(0)) && !io.is_disturbed() && !tensix.has_icache_invalidations() {
        return Some(tensix.next_event());
    }
    waiters.effects = Some((now, freed.map(drop)));
    None
}

/// The same for the link that an Ethernet tile has in the coprocessor's place.
#[cold]
fn step_link(bus: &mut Bus, waiters: &mut Waiters, now: Cycle) -> Option<Cycle> {
    bus.io.events.now = now;
    let stepped = Port::new(bus.io, None, bus.spec, now).step_link(false);
    if stepped.is_ok() && !bus.io.is_disturbed() {
        return Some(bus.io.link_due());
    }
    waiters.effects = Some((now, stepped));
    None
}

/// A core and the coprocessor, while nothing else in the tile is due.
struct Pair<'a, 'b> {
    core: &'a mut Core,
    bus: &'a mut Bus<'b>,
    waiters: &'a mut Waiters,
    /// Something else may be due from this cycle on.
    alone: Cycle,
}

impl Pair<'_, '_> {
    /// Makes the step that holds the core back. Tells whether the two are still alone after it.
    #[inline(always)]
    fn step(&mut self) -> bool {
        let due = step(self.bus, self.waiters, self.core.limits.shared);
        due.map(|due| self.core.limits.shared = due.min(self.alone)).is_some()
    }

    /// Brings the coprocessor up to an instruction that starts in cycle `at`, and tells whether that could be done.
    #[inline(always)]
    fn catch_up(&mut self, at: Cycle) -> bool {
        while self.core.limits.shared <= at {
            if at >= self.alone || !self.step() {
                return false;
            }
        }
        true
    }

    /// The cycle in which a TRISC's full FIFO has room again, if the two are alone until then.
    #[inline(always)]
    fn await_room(&mut self) -> Option<Cycle> {
        let thread = self.core.kind.thread()?;
        while self.core.limits.shared < self.alone {
            let now = self.core.limits.shared;
            if !self.step() {
                break;
            }
            if !self.bus.tensix.as_ref()?.still_blocks_push(thread) {
                return Some(now);
            }
        }
        None
    }

    /// Makes the core's push as soon as it can be made.
    #[inline(always)]
    fn push(&mut self, push: Push) -> Result<(), Pause> {
        let mut at = self.core.acted_at;
        if !self.catch_up(at) {
            return Err(Pause::Until(at));
        }
        loop {
            match self.core.push(self.bus, push, at) {
                Err(Pause::Push(_)) => at = self.await_room().ok_or(Pause::Blocked(Region::PUSH.into()))?,
                done => return done,
            }
        }
    }
}

/// Steps the coprocessor for a core that has paused for it, and resumes the core, for as long as both stay before
/// cycle `alone`. Returns the pause that ends the core's turn, which is no [`Pause::Push`].
#[inline(always)]
pub(super) fn serve_core(
    core: &mut Core,
    bus: &mut Bus,
    code: &mut DecodeCache,
    waiters: &mut Waiters,
    alone: Cycle,
    mut pause: Pause,
) -> Pause {
    let mut pair = Pair { core, bus, waiters, alone };
    loop {
        match pause {
            Pause::Push(push) => {
                if let Err(pause) = pair.push(push) {
                    return pause;
                }
                if let Some(next) = pair.core.next_push(pair.bus) {
                    pause = Pause::Push(next);
                    continue;
                }
            }
            Pause::Until(at) if at < alone.min(pair.core.limits.end) && pair.catch_up(at) => {}
            pause => return pause,
        }
        pause = pair.core.resume(pair.bus, code);
    }
}

impl Tile {
    /// Steps the coprocessor up to cycle `until`, or to a step that matters to the rest of the tile.
    #[inline(always)]
    pub(super) fn run_coprocessor(&mut self, setup: &Setup, until: Cycle) {
        let mut now = self.dues[TENSIX];
        let (_, waiters, mut bus) = self.split(setup);
        while now < until {
            now = step(&mut bus, waiters, now).unwrap_or(Cycle::NEVER);
        }
        self.dues[TENSIX] = bus.unit_due();
    }

    /// Lets the cores that the coprocessor may have freed or invalidated go on in cycle `now`.
    #[inline(always)]
    pub(super) fn wake_after_step(&mut self, now: Cycle) {
        let freed = self.coprocessor().map_or(0, |tensix| self.waiters.freed(tensix, now, ALL_THREADS));
        self.invalidate_instruction_caches(Moment { cycle: now, turns: TENSIX + 1 });
        ones(freed).for_each(|index| self.dues[FIRST_CORE + index] = now);
    }

    /// Acts on the coprocessor's last step.
    pub(super) fn apply_coprocessor_effects(&mut self, setup: &Setup) -> Result<(), Fault> {
        let Some((cycle, stepped)) = self.waiters.effects.take() else { return Ok(()) };
        stepped.map_err(|breach| Fault { at: cycle, tile: self.id, breach })?;
        self.wake_after_step(cycle);
        if self.io.is_disturbed() {
            self.settle(setup, Moment { cycle, turns: TENSIX + 1 });
        }
        Ok(())
    }
}
