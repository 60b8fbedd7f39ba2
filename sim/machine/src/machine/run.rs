//! The passing of time: windows, rounds, and the ways in which a run ends.

use super::{Machine, Stop};
use crate::exits::Failure;
use crate::scheduler::{self, TileNumber};
use std::ops::Range;
use ttsim_base::Fault;
use ttsim_chip::{Chip, HostMemory, NoHost, Speed, Window};
use ttsim_traces::Cycle;

/// Leaves room to count a cycle's turns in the same number.
const LAST_CYCLE: Cycle = Cycle(1 << 56);
/// After the last exit call, work in flight is given this long to end.
const DRAIN_CYCLES: u32 = 1 << 20;

impl Machine {
    /// How far a core can be beyond the horizon, in timed mode, after [`Batch::stop_run`](crate::Batch::stop_run):
    /// the longest round, a window, and the cycles that a core runs ahead of its tile.
    pub const MOST_LEAD: u32 = 2048;

    /// Simulates up to cycle `until`, with no host. In timed mode, runs in slices give the same result as one run.
    pub fn run(&mut self, until: Cycle) -> Stop {
        self.run.ended = None;
        let stop = self.run_with_host(until, &mut NoHost);
        if stop == Stop::Stuck {
            self.run.ended = self.chips.iter().map(Chip::stuck_since).chain(self.run.exits.last).max();
        }
        stop
    }

    /// Simulates up to cycle `until`, with a host's memory behind the PCIe tiles.
    pub fn run_with_host(&mut self, until: Cycle, host: &mut dyn HostMemory) -> Stop {
        let mut until = until.min(LAST_CYCLE);
        self.scheduler.begin_call();
        if std::mem::take(&mut self.subscribers.has_new_breakpoints) {
            self.scheduler.mark_breakpoints(&self.chips);
        }
        while let Some(tile) = self.released.pop_first() {
            self.deliver(tile);
        }
        loop {
            self.change_speed_if_due();
            let (now, holds_packets) = (self.run.horizon, self.scheduler.holds_packets());
            let pauses = holds_packets && (self.run.changes_speed || self.run.exits.failure.is_some());
            let window = self.scheduler.plan(&self.chips, now, if pauses { now } else { until });
            if !holds_packets && let Some(status) = self.exit_status(window.is_none()) {
                self.scheduler.catch_up(&mut self.chips, now);
                return Stop::Exited(status);
            }
            let Some(window) = window else { return self.rest(until) };
            if now >= until && !holds_packets {
                return Stop::Reached;
            }
            self.run.is_nominal |= self.speed() == Speed::Instant;
            let window = Window { watched: if self.is_unwatched { Cycle::NEVER } else { window.watched }, ..window };
            let ran = if self.scheduler.has_rounds(&self.chips) {
                self.run_round(window, host)
            } else {
                self.run_window(0..self.chips.len(), now, window, until, host)
            };
            let failed = self.run.exits.failure.map_or(Cycle::NEVER, |failure| failure.at);
            self.run.console.end_window(ran.as_ref().err().map_or(failed, |fault| fault.at));
            let stops = std::mem::take(&mut self.subscribers.wants_stop);
            match ran {
                Ok(end) => (self.run.horizon, until) = (end, if stops { end } else { until }),
                Err(fault) => {
                    (self.run.horizon, self.run.ended) = (self.run.horizon.max(fault.at), Some(fault.at));
                    self.catch_up();
                    return Stop::Fault(fault);
                }
            }
        }
    }

    /// Runs a window of some chips from cycle `now`, and delivers its events. Others follow it up to cycle `until`.
    #[inline]
    fn run_window(
        &mut self,
        chips: Range<usize>,
        now: Cycle,
        window: Window,
        until: Cycle,
        host: &mut dyn HostMemory,
    ) -> Result<Cycle, Fault> {
        let ran = self.scheduler.run_agents(&mut self.chips[chips.clone()], now, window, host);
        self.deliver_window();
        let may_stop = self.subscribers.wants_stop
            || self.run.changes_speed
            || self.subscribers.wanted_speed.is_some()
            || self.run.exits.end_the_run();
        match ran {
            Ok(end) => self.scheduler.run_networks(&mut self.chips[chips], end, end < until && !may_stop),
            Err(_) => self.scheduler.stop_networks(&mut self.chips[chips]),
        }
        ran
    }

    /// Runs each chip in turn to the end of a round. Returns that, or the earliest fault.
    fn run_round(&mut self, mut round: Window, host: &mut dyn HostMemory) -> Result<Cycle, Fault> {
        // The speed changes only between rounds, and only in a cycle in which no packet is in any NoC.
        if self.run.changes_speed {
            round.end = round.end.min(self.next_activity() + round.lookahead);
        }
        let (mut outcome, mut stops) = (Ok(round.end), false);
        for chip in 0..self.chips.len() {
            let mut reached = Ok(self.run.horizon);
            while let Ok(now) = reached
                && let Some(window) = self.scheduler.plan_in_round(&self.chips[chip], now, round)
            {
                reached = self.run_window(chip..chip + 1, now, window, round.end, host);
                // The chips before this one are then ahead, and wait for the others in the next round.
                if let (Ok(end), true) = (&reached, std::mem::take(&mut self.subscribers.wants_stop)) {
                    (round.end, stops) = (*end, true);
                }
            }
            outcome = scheduler::earlier(outcome, reached, Cycle::max);
        }
        self.subscribers.wants_stop = stops;
        outcome.map(|_| round.end)
    }

    /// Ends a run in which nothing is due. A tile that has been left behind with its heartbeat still runs.
    fn rest(&mut self, until: Cycle) -> Stop {
        // Such tiles are mostly Ethernet tiles, which come last.
        let mut tiles = self.chips.iter().flat_map(|chip| chip.tiles.iter().rev());
        if !(self.is_unwatched && tiles.any(|tile| tile.is_left_behind())) {
            return Stop::Stuck;
        }
        self.run.horizon = self.run.horizon.max(until);
        Stop::Reached
    }

    /// Lets idle tiles stay behind from one run to the next. An access brings its tile up to date, but
    /// [`Self::tile`] and [`Self::stats`] may show an idle loop as it was earlier, until [`Self::catch_up`].
    pub fn leave_idle_tiles_behind(&mut self) {
        self.is_unwatched = true;
    }

    /// Brings every tile that has been left behind up to the present.
    pub fn catch_up(&mut self) {
        self.scheduler.catch_up(&mut self.chips, self.run.horizon);
    }

    /// Moves the clock of a machine in which nothing is due.
    pub fn skip_to(&mut self, cycle: Cycle) {
        self.run.ended = None;
        self.run.is_nominal |= self.speed() == Speed::Instant && self.run.horizon < cycle;
        while self.options().plain && self.speed() == Speed::Timed && self.run.horizon < cycle {
            self.scheduler.run_spins(&mut self.chips, self.run.horizon);
            self.deliver_window();
            self.run.horizon += 1;
        }
        self.run.horizon = self.run.horizon.max(cycle);
    }

    /// The status with which the run has ended, if it has.
    fn exit_status(&mut self, is_stuck: bool) -> Option<i32> {
        if let Some(Failure { at, status, .. }) = self.run.exits.failure {
            self.run.ended = Some(at);
            return Some(status);
        }
        let last_exit = self.run.exits.all_made_at()?;
        let is_draining = !is_stuck && self.chips.iter().any(Chip::has_work_in_flight);
        if is_draining && self.run.horizon < last_exit + DRAIN_CYCLES {
            return None;
        }
        self.run.ended = self.chips.iter().map(Chip::last_arrival).chain([last_exit]).max();
        for tile in TileNumber::all(&self.chips) {
            self.change_tile(tile, |tile, _, _| tile.note_unfinished_work());
        }
        Some(0)
    }

    /// Makes the change of speed that a caller or a subscriber has asked for, if nothing is in flight.
    #[inline]
    pub(super) fn change_speed_if_due(&mut self) {
        if let Some(speed) = self.subscribers.wanted_speed.take() {
            self.run.changes_speed = speed != self.speed();
        }
        if self.run.changes_speed && !self.scheduler.holds_packets() && self.chips.iter().all(Chip::has_empty_networks)
        {
            if self.speed() == Speed::Instant {
                self.run.horizon = self.chips.iter().map(Chip::earliest_timed_cycle).fold(self.run.horizon, Cycle::max);
            }
            self.scheduler.catch_up(&mut self.chips, self.run.horizon);
            self.chips.iter_mut().for_each(|chip| chip.change_speed(self.run.horizon));
            self.scheduler.change_speed(&self.chips);
            self.subscribers.apply_all(&mut self.chips);
            self.run.changes_speed = false;
        }
    }
}
