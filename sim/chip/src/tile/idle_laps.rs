//! An Ethernet tile whose core goes round a long idle loop, as a router does between packets.
//!
//! The tile is left behind like one with a heartbeat, but only up to a cycle until which its core is known to stay in
//! the loop. It then catches up by replaying laps. In timed mode its cycles and bytes are those of a tile that
//! executes every lap. The events of skipped laps are left out, as those of a spin are.

use super::Tile;
use super::turns::FIRST_CORE;
use crate::core::{DecodeCache, Laps, Phase, Skipped};
use crate::setup::Setup;
use ttsim_base::{EventMask, Fault};
use ttsim_traces::Cycle;

/// The classes of events that would show a skipped lap as lost time.
const TIMING: EventMask = EventMask::STALLS
    .union(EventMask::INSTRUCTIONS)
    .union(EventMask::RETIRED)
    .union(EventMask::COUNTERS)
    .union(EventMask::TRACEPOINTS);
/// The instructions that a core executes undisturbed before a search, which costs about as much as these.
const LEAST_PATIENCE: u64 = 8192;
const MOST_PATIENCE: u64 = 1 << 20;
/// The laps that are looked ahead: at first, and after the tile has been idle for long.
const LEAST_REACH: u32 = 256;
const MOST_REACH: u32 = 1 << 14;
const MOST_PHASES: usize = 32;
/// The last cycles before a tile is seen again are executed, for the bookings of L1 that others can meet.
const EXECUTED_CYCLES: u32 = 256;

/// Decides when to search for an idle loop.
pub(super) struct Search {
    /// The core's count of instructions at which to look again.
    next: u64,
    patience: u64,
    reach: u32,
    /// The packets that had reached the tile at the last look; `None` if something else has changed it since.
    arrivals: Option<(Cycle, Cycle)>,
}

impl Default for Search {
    fn default() -> Self {
        Self { next: 0, patience: LEAST_PATIENCE, reach: LEAST_REACH, arrivals: None }
    }
}

/// A lap that has been timed: it leads from one phase to another. Phases and paths are given by their numbers.
#[derive(Clone, Copy)]
struct TimedLap {
    from: usize,
    path: usize,
    to: usize,
    cycles: u64,
}

/// A lap that the core is executing, so that it can be timed.
#[derive(Clone, Copy)]
struct Trial {
    from: usize,
    path: usize,
    began: Cycle,
}

pub(super) struct IdleLaps {
    laps: Laps,
    /// The core stays in its loop before this cycle.
    pub(super) until: Cycle,
    /// Where it has then come to, in instant mode.
    ahead: Skipped,
    phases: Vec<Phase>,
    /// They hold while the instruction cache stays as it is after this many fills.
    timed: Vec<TimedLap>,
    cache_fills: u32,
}

impl IdleLaps {
    fn number(&mut self, phase: Phase) -> Option<usize> {
        let known = self.phases.iter().position(|known| *known == phase);
        if known.is_none() && self.phases.len() < MOST_PHASES {
            self.phases.push(phase);
            return Some(self.phases.len() - 1);
        }
        known
    }

    fn timing(&self, from: usize, path: usize) -> Option<TimedLap> {
        self.timed.iter().copied().find(|lap| (lap.from, lap.path) == (from, path))
    }
}

impl Tile {
    /// Leaves an Ethernet tile behind, if it has been idle for a while and will stay so.
    #[inline(never)]
    pub(super) fn look_for_idle_laps(&mut self, setup: &Setup, code: &mut DecodeCache) {
        let Some(index) = self.lone_core().filter(|_| !self.is_left_behind() && !setup.options.plain) else { return };
        let retired = self.cores[index].retired();
        if retired < self.heartbeat.search.next || self.io.events.wants(TIMING) {
            return;
        }
        let from_link = self.io.ethernet.as_ref().map_or(Cycle::ZERO, |ethernet| ethernet.arrivals().1);
        let arrivals = Some((self.nius[0].last_arrival.max(self.nius[1].last_arrival), from_link));
        if self.heartbeat.search.arrivals != arrivals {
            self.heartbeat.search = Search { next: retired + LEAST_PATIENCE, arrivals, ..Search::default() };
            return;
        }
        let reach = self.heartbeat.search.reach;
        let (cores, _, bus) = self.split(setup);
        let (found, time) = (Laps::find(&cores[index], &bus, code, reach), cores[index].time());
        let (search, cache_fills) = (&mut self.heartbeat.search, self.cores[index].cache_fills());
        let Some((laps, ahead)) = found else {
            search.patience = (2 * search.patience).min(MOST_PATIENCE);
            search.next = retired + search.patience;
            return;
        };
        // No instruction takes less than a cycle.
        let until = Cycle(time.0 + ahead.instructions);
        (search.patience, search.reach) = (LEAST_PATIENCE, (8 * reach).min(MOST_REACH));
        let idle = IdleLaps { laps, until, ahead, phases: Vec::new(), timed: Vec::new(), cache_fills };
        (self.heartbeat.core, self.heartbeat.laps) = (Some(index as u8), Some(Box::new(idle)));
    }

    /// In instant mode, takes the laps that were looked ahead if their time has passed. A tile that is wanted
    /// sooner has just been slow.
    pub(super) fn skip_laps_instantly(&mut self, setup: &Setup, index: usize, idle: &IdleLaps, now: Cycle) {
        if now >= idle.until {
            let (cores, _, mut bus) = self.split(setup);
            cores[index].take_laps(&mut bus, &idle.laps, &idle.ahead);
        }
    }

    /// In timed mode, runs the core up to cycle `end`, and skips the laps whose time is known.
    pub(super) fn run_laps(
        &mut self,
        setup: &Setup,
        code: &mut DecodeCache,
        (index, idle): (usize, &mut IdleLaps),
        end: Cycle,
    ) -> Result<(), Fault> {
        let (mut trial, mut seen) = (None, self.cores[index].retired());
        let may_skip = !self.io.events.wants(TIMING);
        // A turn of one cycle executes at most one instruction, so no lap's beginning is missed.
        while may_skip && self.dues[FIRST_CORE + index] + 2 * EXECUTED_CYCLES < end {
            self.run_alone(setup, code, index, self.dues[FIRST_CORE + index] + 1)?;
            let core = &self.cores[index];
            if core.pc == idle.laps.head && core.retired() != seen {
                trial = self.begin_lap(setup, code, (index, idle), trial, end);
                seen = self.cores[index].retired();
            }
        }
        Ok(())
    }

    /// For a core at the head of its loop: notes the time of the lap that it has executed, skips what can be skipped
    /// before `end`, and returns the lap that it executes next.
    fn begin_lap(
        &mut self,
        setup: &Setup,
        code: &mut DecodeCache,
        (index, idle): (usize, &mut IdleLaps),
        trial: Option<Trial>,
        end: Cycle,
    ) -> Option<Trial> {
        let (cores, _, mut bus) = self.split(setup);
        let core = &mut cores[index];
        let first = idle.number(core.phase(&bus)?.without_quiet_branches())?;
        if std::mem::replace(&mut idle.cache_fills, core.cache_fills()) != core.cache_fills() {
            idle.timed.clear();
        } else if let Some(Trial { from, path, began }) = trial.filter(|it| idle.timing(it.from, it.path).is_none()) {
            idle.timed.push(TimedLap { from, path, to: first, cycles: core.time() - began });
        }

        let (mut walk, room) = (idle.laps.begin(core, &bus)?, end.since(core.time() + EXECUTED_CYCLES));
        let (mut skipped, mut phase, mut cycles) = ((walk.clone(), 0), first, 0);
        while let Some(lap) = idle.laps.replay(core, &bus, &mut walk.values)
            && let Some(timed) = idle.timing(phase, lap.path).filter(|timed| cycles + timed.cycles <= room)
        {
            walk.add(&lap);
            (phase, cycles) = (timed.to, cycles + timed.cycles);
            if phase == first {
                skipped = (walk.clone(), cycles);
            }
        }
        let (mut skipped, cycles) = skipped;
        if cycles > 0 {
            core.take_laps(&mut bus, &idle.laps, &skipped);
            core.keep_phase(&mut bus, cycles, skipped.instructions);
        }
        idle.laps.learn(core, &bus, code, &skipped.values);
        let next = idle.laps.replay(core, &bus, &mut skipped.values);
        let trial = next.map(|lap| Trial { from: first, path: lap.path, began: core.time() });
        self.update_core(index);
        trial
    }
}
