//! A tile in which nothing goes on but one core's heartbeat: a loop that stores a count while it polls.
//!
//! Nothing leaves such a tile, so it is not visited until a packet reaches it or something outside can look at it.
//! It then catches up, and skips whole periods of the loop on the way. Its cycles and bytes are those of a tile that
//! executes every round.

use super::Tile;
use super::idle_laps::{IdleLaps, Search};
use super::turns::{ACTORS, FIRST_CORE};
use crate::core::{DecodeCache, LoopChecks};
use crate::setup::Setup;
use ttsim_base::{EventMask, Fault};
use ttsim_traces::Cycle;

/// The classes of events that such a loop never logs.
const SILENT: EventMask = EventMask::PROGRAM
    .union(EventMask::NOTES)
    .union(EventMask::HOST)
    .union(EventMask::BREAKPOINTS)
    .union(EventMask::NOC_COMMANDS);
/// The turns after which the search for a period gives up.
const MOST_TURNS: u32 = 256;

/// A stretch of the loop after which its timing repeats.
#[derive(Clone, Copy)]
struct Period {
    cycles: u64,
    instructions: u64,
}

#[derive(Default)]
pub(super) struct Heartbeat {
    /// The index of the core, if the tile may be left behind.
    pub(super) core: Option<u8>,
    checks: LoopChecks,
    period: Option<Period>,
    /// Its loop, if that is a long one in an Ethernet tile.
    pub(super) laps: Option<Box<IdleLaps>>,
    pub(super) search: Search,
}

impl Tile {
    /// When the tile next needs a visit, if something outside looks at it in cycle `watched`.
    #[inline]
    pub fn due_by(&self, watched: Cycle) -> Cycle {
        let Some(index) = self.heartbeat.core else { return self.due() };
        let known_until = self.heartbeat.laps.as_ref().map_or(Cycle::NEVER, |idle| idle.until);
        let seen = if watched == Cycle::NEVER { watched } else { Cycle(watched.0.saturating_sub(1)) };
        self.others_due(index.into()).min(self.due().max(seen.min(known_until)))
    }

    /// Whether the tile may be behind the rest of its chip.
    #[inline]
    pub fn is_left_behind(&self) -> bool {
        self.heartbeat.core.is_some()
    }

    /// To be called before anything outside changes a tile that has caught up.
    #[inline]
    pub fn forget_heartbeat(&mut self) {
        self.heartbeat = Heartbeat { checks: std::mem::take(&mut self.heartbeat.checks), ..Heartbeat::default() };
    }

    /// The index of the one core that runs, if nothing else in the tile is due or spins.
    pub(super) fn lone_core(&self) -> Option<usize> {
        let index = self.dues[FIRST_CORE..].iter().position(|&due| due != Cycle::NEVER)?;
        (self.spinning == 0 && self.others_due(index) == Cycle::NEVER).then_some(index)
    }

    fn others_due(&self, core: usize) -> Cycle {
        (0..ACTORS)
            .filter(|&actor| actor != FIRST_CORE + core)
            .map(|actor| self.dues[actor])
            .fold(Cycle::NEVER, Cycle::min)
    }

    /// Now and then at the end of a window, finds out whether the tile can be left behind.
    #[inline(always)]
    pub(super) fn look_for_heartbeat(&mut self, setup: &Setup, code: &mut DecodeCache) {
        if self.spinning == 0 && self.heartbeat.core.is_none() && self.heartbeat.checks.is_due() {
            self.heartbeat.core = self.find_heartbeat(setup, code);
            self.heartbeat.checks.record(self.heartbeat.core.is_some());
        }
        if self.is_ethernet() {
            self.look_for_idle_laps(setup, code);
        }
    }

    #[cold]
    fn find_heartbeat(&mut self, setup: &Setup, code: &mut DecodeCache) -> Option<u8> {
        let index = self.lone_core().filter(|_| !self.io.events.wants(!SILENT) && !setup.options.plain)?;
        let (cores, _, bus) = self.split(setup);
        cores[index].counting_loop(&bus, code)?.has_heartbeat.then_some(index as u8)
    }

    /// Runs a tile that has been left behind up to cycle `end`, or until something else in it is due.
    #[cold]
    pub fn catch_up_with(&mut self, setup: &Setup, code: &mut DecodeCache, end: Cycle) -> Result<(), Fault> {
        let Some(index) = self.heartbeat.core.map(usize::from) else { return Ok(()) };
        if let Some(idle) = self.heartbeat.laps.take() {
            return self.catch_up_by_laps(setup, code, (index, idle), end);
        }
        let (others, is_observed) = (self.others_due(index), self.io.events.wants(!SILENT));
        let end = end.min(others);
        if self.heartbeat.period.is_none() && !is_observed {
            self.heartbeat.period = self.find_period(setup, code, index, end)?;
        }
        if let Some(period) = self.heartbeat.period.filter(|_| !is_observed) {
            self.skip_periods(setup, code, index, period, end);
        }
        while self.dues[FIRST_CORE + index] < end {
            self.run_alone(setup, code, index, end)?;
        }
        if others != Cycle::NEVER || is_observed {
            self.forget_heartbeat();
        }
        Ok(())
    }

    fn catch_up_by_laps(
        &mut self,
        setup: &Setup,
        code: &mut DecodeCache,
        (index, mut idle): (usize, Box<IdleLaps>),
        end: Cycle,
    ) -> Result<(), Fault> {
        let (others, is_instant) = (self.others_due(index), self.cores[index].is_instant());
        let has_ended = end > idle.until || is_instant;
        if is_instant {
            self.skip_laps_instantly(setup, index, &idle, end);
            self.update_core(index);
        } else {
            let end = end.min(others).min(idle.until);
            self.run_laps(setup, code, (index, &mut idle), end)?;
            while self.dues[FIRST_CORE + index] < end {
                self.run_alone(setup, code, index, end)?;
            }
        }
        if others != Cycle::NEVER || is_instant && end < idle.until {
            self.forget_heartbeat();
        } else if has_ended {
            self.heartbeat.core = None;
        } else {
            self.heartbeat.laps = Some(idle);
        }
        Ok(())
    }

    /// Runs the core a cycle at a time, until it is back in a phase that it has had.
    fn find_period(
        &mut self,
        setup: &Setup,
        code: &mut DecodeCache,
        index: usize,
        end: Cycle,
    ) -> Result<Option<Period>, Fault> {
        let mut mark = None;
        for turn in 1..=MOST_TURNS {
            let now = self.dues[FIRST_CORE + index];
            if now >= end {
                return Ok(None);
            }
            let (cores, _, bus) = self.split(setup);
            let (phase, retired) = (cores[index].phase(&bus), cores[index].retired());
            match &mark {
                Some((marked, at, before)) if Some(marked) == phase.as_ref() && retired > *before => {
                    return Ok(Some(Period { cycles: now - *at, instructions: retired - before }));
                }
                _ if turn.is_power_of_two() => mark = phase.map(|phase| (phase, now, retired)),
                _ => {}
            }
            self.run_alone(setup, code, index, now + 1)?;
        }
        self.heartbeat.core = None;
        self.heartbeat.checks.give_up();
        Ok(None)
    }

    /// Leaves two periods to be executed before `end`. They make the stores, and the bookings of L1 that others can meet.
    fn skip_periods(&mut self, setup: &Setup, code: &mut DecodeCache, index: usize, period: Period, end: Cycle) {
        let (cores, _, mut bus) = self.split(setup);
        let core = &mut cores[index];
        let periods = (end.since(core.due.max(bus.io.l1.booked_until())) / period.cycles).saturating_sub(2);
        if periods >= 2
            && let Some(counting) = core.counting_loop(&bus, code)
            && period.instructions.is_multiple_of(counting.instructions())
        {
            let rounds = periods * (period.instructions / counting.instructions());
            core.skip_to_same_phase(&mut bus, &counting, rounds, periods * period.cycles);
            self.update_core(index);
        }
    }

    pub(super) fn run_alone(
        &mut self,
        setup: &Setup,
        code: &mut DecodeCache,
        index: usize,
        end: Cycle,
    ) -> Result<(), Fault> {
        let now = self.dues[FIRST_CORE + index];
        self.io.events.now = now;
        self.run_core(setup, code, index, now, [end, end]).map(drop)
    }
}
