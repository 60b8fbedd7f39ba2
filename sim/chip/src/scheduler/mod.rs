//! The order in which the parts of a chip run.
//!
//! A flit needs some cycles to cross an NIU, so nothing that a tile does can reach another sooner than two crossings
//! later. Every agent (a tile, a DRAM channel, the PCIe tile) therefore runs a window of that length alone, and then
//! the networks catch up. An agent with nothing due is not visited, time jumps to the next thing due, and an agent that
//! is the only one awake runs on until it sends something. The result does not depend on how time is cut.

mod group;
mod window;

pub(crate) use window::Groups;

use crate::chip::{Chip, Stop};
use crate::console::{Calls, Console};
use crate::pcie::{HostMemory, NoHost};
use crate::spec::Coord;
use crate::tile::Window;
use borsh::{BorshDeserialize, BorshSerialize};
use group::Earliest;
use std::collections::BTreeSet;
use ttsim_base::{CoreKind, Note};
use ttsim_traces::Cycle;

/// Leaves room to count a cycle's turns in the same number.
const LAST_CYCLE: Cycle = Cycle(1 << 56);
/// After the last exit call, work in flight is given this long to end.
const DRAIN_CYCLES: u32 = 1 << 20;

/// What a run has given so far, and how it ends.
#[derive(Default, BorshSerialize, BorshDeserialize)]
pub(crate) struct Schedule {
    pub(crate) console: Console,
    notes: Vec<(Coord, Note)>,
    /// The same notes, so that each is kept once until it is taken.
    noted: BTreeSet<(Coord, Note)>,
    /// The cores that a loader started and that have not exited.
    awaited: BTreeSet<(usize, CoreKind)>,
    /// The cycle after the last awaited exit call so far.
    last_exit: Option<Cycle>,
    /// The first exit call with a status other than 0.
    pub(crate) failure: Option<(Cycle, usize, i32)>,
    /// Where the run ended, once it has.
    pub(crate) ended: Option<Cycle>,
}

impl Schedule {
    pub(crate) fn await_exit(&mut self, tile: usize, core: CoreKind) {
        self.awaited.insert((tile, core));
        self.ended = None;
    }

    pub(crate) fn add_notes(&mut self, notes: impl IntoIterator<Item = (Coord, Note)>) {
        self.notes.extend(notes.into_iter().filter(|note| self.noted.insert(note.clone())));
    }

    pub(crate) fn take_notes(&mut self) -> Vec<(Coord, Note)> {
        self.noted.clear();
        std::mem::take(&mut self.notes)
    }

    /// Whether the exit calls that end the run have been made.
    fn is_ending(&self) -> bool {
        self.failure.is_some() || self.last_exit.is_some() && self.awaited.is_empty()
    }

    fn collect_calls(&mut self, tile: usize, calls: &mut Calls) {
        calls.prints.drain(..).for_each(|(at, core, text)| self.console.print(at, (tile, core), text));
        for (at, site, status) in calls.exits.drain(..) {
            if self.awaited.remove(&(tile, site.core)) {
                self.last_exit = self.last_exit.max(Some(at + 1));
            }
            if status != 0 && self.failure.is_none_or(|first| (at + 1, tile, status) < first) {
                self.failure = Some((at + 1, tile, status));
            }
        }
    }
}

impl Chip {
    /// The tile with cores that is at `place`.
    pub(crate) fn tile_index(&self, place: Coord) -> Option<usize> {
        self.setup.spec.layout.tile_index(place)
    }

    /// When the first agent is due.
    pub(crate) fn first_due(&self) -> Cycle {
        self.groups.earliest().0
    }

    /// Takes up what has been done to a tile between two windows.
    pub(crate) fn reschedule(&mut self, index: usize) {
        self.groups.set_due(index, self.tiles[index].due());
        self.take_news(index);
    }

    /// Takes what a tile has left for the user.
    fn take_news(&mut self, index: usize) {
        if self.observer.is_some() {
            self.show_journal(index);
        }
        let (tile, schedule) = (&mut self.tiles[index], &mut self.schedule);
        if let Some(metering) = self.metering.as_mut().filter(|_| tile.has_marks()) {
            metering.marked.push(index);
        }
        schedule.collect_calls(index, &mut tile.calls);
        if tile.io.logged != 0 {
            self.observed.collect(tile);
        }
        if tile.io.notes.has_new() || !tile.io.remote_notes.is_empty() {
            schedule.add_notes(tile.io.notes.take_new().into_iter().map(|note| (tile.place, note)));
            schedule.add_notes(tile.io.remote_notes.take());
        }
    }

    /// Simulates up to cycle `until`, with a host's memory behind the PCIe tile.
    pub fn run_with_host(&mut self, until: Cycle, host: &mut dyn HostMemory) -> Stop {
        let until = until.min(LAST_CYCLE);
        self.pool.mind_fork();
        let crossing = self.setup.spec.timings.niu.crossing();
        let mut undelivered = false;
        loop {
            let (Earliest(first, second), network) = match undelivered {
                true => (Earliest(self.now, self.now), self.fabric.due()),
                false => (self.groups.earliest(), self.fabric.due()),
            };
            if let Some(status) = self.exit_status(network) {
                return Stop::Exited(status);
            }
            if first.min(network) == Cycle::NEVER {
                return Stop::Stuck;
            }
            if self.now >= until {
                return Stop::Reached;
            }
            let lookahead = 2 * crossing;
            let window = if self.setup.options.plain {
                Window { end: self.now + 1, lookahead, stop: self.now + 1 }
            } else {
                Window {
                    end: (first + lookahead).max(second).min(network + crossing).min(until),
                    lookahead,
                    stop: until,
                }
            };
            let shares = self.pool.shares_next_window();
            let ran = self.run_window(window, shares, host);
            if self.metering.is_some() {
                self.pass_marks_on();
            }
            let failed = self.schedule.failure.map_or(Cycle::NEVER, |failure| failure.0);
            self.schedule.console.end_window(ran.as_ref().err().map_or(failed, |fault| fault.at));
            match ran {
                Ok(end) => self.now = end,
                Err(fault) => {
                    (self.now, self.schedule.ended) = (self.now.max(fault.at), Some(fault.at));
                    self.run_networks(Cycle::ZERO, false);
                    return Stop::Fault(fault);
                }
            }
            self.run_networks(self.now + crossing, shares);
            // On a busy chip each group takes its own events, which then stay in its thread's cache. Their effect on
            // the next window is not known yet, so that is as short as can be, whatever the count of threads.
            undelivered = self.groups.are_crowded()
                && self.now < until
                && !(self.schedule.is_ending() || self.setup.options.plain);
            if !undelivered {
                self.deliver();
            }
        }
    }

    /// Moves the clock of a chip on which nothing is due.
    pub fn skip_to(&mut self, cycle: Cycle) {
        self.schedule.ended = None;
        while self.setup.options.plain && self.now < cycle {
            let end = self.now + 1;
            // Only spins run, and they cannot fail.
            self.now = self.run_window(Window { end, lookahead: 1, stop: end }, false, &mut NoHost).unwrap_or(end);
        }
        self.now = self.now.max(cycle);
    }

    /// The status with which the run has ended, if it has.
    fn exit_status(&mut self, network_due: Cycle) -> Option<i32> {
        let schedule = &mut self.schedule;
        if let Some((at, _, status)) = schedule.failure {
            schedule.ended = Some(at);
            return Some(status);
        }
        let last_exit = schedule.last_exit.filter(|_| schedule.awaited.is_empty())?;
        let in_flight = network_due != Cycle::NEVER
            || !self.fabric.is_empty()
            || self.dram.iter().map(|channel| channel.due()).fold(self.pcie.due(), Cycle::min) != Cycle::NEVER
            || self.tiles.iter().any(|tile| tile.has_work_in_flight());
        let stuck = network_due.min(self.first_due()) == Cycle::NEVER;
        if in_flight && !stuck && self.now < last_exit + DRAIN_CYCLES {
            return None;
        }
        self.schedule.ended = Some(self.last_arrival().max(last_exit));
        for index in 0..self.tiles.len() {
            if self.tiles[index].note_unfinished_work() {
                self.reschedule(index);
            }
        }
        Some(0)
    }

    /// The cycle since which a stuck chip has done nothing new.
    pub(crate) fn stuck_since(&self) -> Cycle {
        let cores = self.tiles.iter().flat_map(|tile| &tile.cores).filter_map(|core| core.waiting_since());
        cores.chain(self.schedule.last_exit).fold(self.last_arrival(), Cycle::max)
    }

    /// The last cycle in which a packet arrived anywhere.
    fn last_arrival(&self) -> Cycle {
        let others = self.dram.iter().flat_map(|channel| &channel.nius).chain(&self.pcie.nius).map(|(niu, _)| niu);
        let nius = self.tiles.iter().flat_map(|tile| &tile.nius).chain(others);
        nius.map(|niu| niu.last_arrival).max().unwrap_or_default()
    }
}
