//! Whose turn it is in a tile.
//!
//! Within a cycle, the NIUs act first, then the coprocessor, then the cores in order. Each says when it is next due,
//! and the tile always runs the earliest. Only the tile runs them: none of them runs another.

use super::Tile;
use super::coprocessor::serve_core;
use crate::bus::{NiuPort, Port, Signals};
use crate::core::{DecodeCache, State};
use crate::network::Links;
use crate::setup::Setup;
use ttsim_base::{EventMask, Fault};
use ttsim_noc::Event;
use ttsim_traces::Cycle;

/// Who acts, in the order that holds within a cycle: two NIUs, the coprocessor or an Ethernet tile's link, and up to
/// five cores.
pub(super) const ACTORS: usize = 8;
pub(super) const TENSIX: usize = 2;
pub(super) const FIRST_CORE: usize = 3;

/// A tile that logs events ends a long window after this many cycles, so that its log stays in the host's cache.
/// This must cover a slice of a polling host's wait, which ends with the window in which the machine comes to rest.
const LOGGED_CYCLES: u32 = 1024;

/// The point in a tile's time at which something happens.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub(super) cycle: Cycle,
    /// How many of the actors have had their turn in that cycle.
    pub(super) turns: usize,
}

impl Moment {
    /// The first cycle in which `actor` can see it.
    pub(super) fn seen_by(self, actor: usize) -> Cycle {
        self.cycle + u32::from(actor < self.turns)
    }
}

/// The stretch of time that a tile is asked to run.
#[derive(Clone, Copy)]
pub struct Window {
    /// Nothing can reach the tile before this cycle.
    pub end: Cycle,
    /// A message from the tile can be answered this soon, which may shorten the window.
    pub lookahead: u32,
    /// The chip stops at this cycle, so cores do not run ahead past it.
    pub stop: Cycle,
    /// Nothing outside looks at the tile before this cycle, which is no earlier than `stop`.
    pub watched: Cycle,
}

/// An actor's turn in a cycle, as one number by which turns sort.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Turn(u64);

impl Turn {
    #[inline(always)]
    fn new(cycle: Cycle, actor: usize) -> Self {
        Self(cycle.0 * ACTORS as u64 + actor as u64)
    }

    #[inline(always)]
    fn parts(self) -> (Cycle, usize) {
        (Cycle(self.0 / ACTORS as u64), self.0 as usize % ACTORS)
    }

    /// The first cycle in which `actor` comes too late to go before this turn.
    #[inline(always)]
    fn limit_of(self, actor: usize) -> Cycle {
        Cycle((self.0 + (ACTORS - 1 - actor) as u64) / ACTORS as u64)
    }
}

impl Tile {
    /// The next cycle in which the tile has work. The rounds of a spin, which only reference mode runs, do not count.
    #[inline]
    pub fn due(&self) -> Cycle {
        let spins = u64::from(self.spinning) << FIRST_CORE;
        let due = |actor: usize| self.dues[actor].0 | (spins >> actor & 1) << Cycle::NEVER.0.ilog2();
        Cycle((0..ACTORS).map(due).fold(Cycle::NEVER.0, u64::min))
    }

    /// The earliest turn of an NIU or a core.
    #[inline(always)]
    fn next_turn(&self) -> Turn {
        let turn = |actor: usize| Turn::new(self.dues[actor], actor);
        (turn(0).min(turn(1)).min(turn(3).min(turn(4)))).min(turn(5).min(turn(6)).min(turn(7)))
    }

    /// Whether anything but the cores has work.
    pub(crate) fn has_work_in_flight(&self) -> bool {
        self.dues[..FIRST_CORE].iter().any(|&due| due != Cycle::NEVER)
    }

    /// Makes everything due in cycle `now` that the fast path lets sleep. Tells whether the tile is in use at all.
    pub fn wake_all(&mut self, now: Cycle) -> bool {
        let in_use = self.dues != [Cycle::NEVER; ACTORS] || self.blocked | self.spinning != 0;
        if in_use {
            self.dues[..FIRST_CORE].fill(now);
            self.retry_blocked(Moment { cycle: now, turns: 0 });
        }
        in_use
    }

    /// Takes an arrival from a router, and returns when the NIU is due.
    #[inline]
    pub fn deliver(&mut self, noc: usize, event: Event) -> Cycle {
        self.nius[noc].deliver(event);
        self.dues[noc] = self.nius[noc].due(&self.io.nius[noc]);
        self.dues[noc]
    }

    /// Runs the window, and returns where it ended.
    #[inline(never)]
    pub fn run(
        &mut self,
        setup: &Setup,
        code: &mut DecodeCache,
        links: &mut Links,
        window: Window,
    ) -> Result<Cycle, Fault> {
        if self.is_left_behind() {
            self.catch_up_with(setup, code, window.end)?;
        }
        let (mut end, mut turn) = (window.end, self.next_turn());
        let mut unseen = u8::MAX;
        self.io.l1.prefetch_banks(turn.parts().0.min(self.dues[TENSIX]));
        if let Some(tensix) = self.coprocessor().filter(|_| self.dues[TENSIX] < end) {
            tensix.prefetch(self.io.l1.next_tile.state);
        }
        if self.io.events.wants(!(EventMask::PROGRAM | EventMask::NOTES)) {
            end = end.min(self.due() + window.lookahead.max(LOGGED_CYCLES));
        }
        loop {
            let limit = turn.limit_of(TENSIX).min(end);
            if self.dues[TENSIX] < limit {
                self.run_coprocessor(setup, limit);
                if self.waiters.has_effects() {
                    self.apply_coprocessor_effects(setup)?;
                    turn = self.next_turn();
                    continue;
                }
            }
            let (now, actor) = turn.parts();
            if now >= end {
                self.look_for_heartbeat(setup, code);
                return Ok(end);
            }
            self.io.events.now = now;
            self.dues[actor] = Cycle::NEVER;
            let following = self.next_turn();
            let mut cycle = now;
            if actor < TENSIX {
                let sent = links.outboxes[actor].messages();
                self.step_niu(setup, links, actor, now)?;
                if links.outboxes[actor].messages() != sent {
                    end = end.min(now + window.lookahead);
                }
            } else {
                if unseen >> actor & 1 != 0 {
                    unseen &= !(1 << actor);
                    self.cores[actor - FIRST_CORE].prefetch(self.io.l1.next_tile.state);
                }
                let others = following.limit_of(actor).min(end);
                let state;
                (cycle, state) = self.run_core(setup, code, actor - FIRST_CORE, now, [others, window.stop])?;
                if let State::Exited(_) = state {
                    end = end.min(cycle + window.lookahead);
                }
            }
            turn = if self.waiters.has_effects() {
                self.apply_coprocessor_effects(setup)?;
                self.next_turn()
            } else if self.io.is_disturbed() {
                if self.io.has_signals(Signals::BREAKPOINT) {
                    end = end.min(self.dues[actor]);
                }
                self.settle(setup, Moment { cycle, turns: actor + 1 });
                self.next_turn()
            } else {
                following.min(Turn::new(self.dues[actor], actor))
            };
        }
    }

    #[inline(never)]
    fn step_niu(&mut self, setup: &Setup, links: &mut Links, noc: usize, now: Cycle) -> Result<(), Fault> {
        let tensix = self.tensix.as_mut().map(|units| &mut units.coprocessor);
        let port = Port::new(&mut self.io, tensix, &setup.spec, now);
        self.nius[noc].step(now, NiuPort { port, noc }, links)?;
        self.dues[noc] = self.nius[noc].due(&self.io.nius[noc]);
        if self.blocked | self.spinning != 0 || self.io.pic.in_use {
            self.io.signal(Signals::NIU);
        }
        Ok(())
    }

    /// Gives a core a turn. No NIU or other core is due before `others`, and the run stops at `stop`. Returns the cycle
    /// in which the core last acted, and its state.
    #[inline(always)]
    pub(super) fn run_core(
        &mut self,
        setup: &Setup,
        code: &mut DecodeCache,
        index: usize,
        now: Cycle,
        [others, stop]: [Cycle; 2],
    ) -> Result<(Cycle, State), Fault> {
        let (tile, coprocessor) = (self.id, self.dues[TENSIX]);
        let (cores, waiters, mut bus) = self.split(setup);
        let core = &mut cores[index];
        waiters.set_blocked(index, None);
        core.acted_at = now;
        if let Some(alone) = core.begin_turn(&bus, now, [coprocessor, others, stop]) {
            let pause = core.run(&mut bus, code, now);
            let pause = serve_core(core, &mut bus, code, waiters, alone, pause);
            core.end_turn(&mut bus, now, pause).map_err(|breach| Fault { at: core.acted_at, tile, breach })?;
        }
        let (cycle, state) = (core.acted_at, core.state);
        self.dues[TENSIX] = bus.unit_due();
        if state == State::Reset {
            self.follow_reset(setup, index, now);
        }
        self.update_core(index);
        Ok((cycle, state))
    }
}
