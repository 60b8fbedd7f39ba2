//! The order in which the parts of the chips run at the timed speed.
//!
//! A flit needs some cycles to cross an NIU, so nothing that a tile does can reach another sooner than two crossings
//! later. Every agent (a tile, a DRAM channel, a PCIe tile) therefore runs a window of that length alone, and then
//! the networks catch up. An agent with nothing due is not visited, time jumps to the next thing due, and an agent that
//! is the only one awake runs on until it sends something. The result does not depend on how time is cut.

use super::agents::Agents;
use super::group::Earliest;
use super::pool::Pool;
use super::{TileNumber, Workers};
use ttsim_base::Fault;
use ttsim_chip::{Chip, HostMemory, Window};
use ttsim_traces::Cycle;

pub(super) struct Timed {
    /// For each chip.
    agents: Vec<Agents>,
    /// The fewest cycles in which a flit crosses an NIU.
    crossing: u32,
    plain: bool,
    /// Whether the present window may use the worker threads.
    may_share: bool,
    /// Whether the networks' arrivals still wait in the inboxes.
    has_undelivered: bool,
}

impl Timed {
    pub(super) fn new(chips: &[Chip], threads: usize) -> Self {
        Self {
            agents: chips.iter().map(|chip| Agents::new(chip, threads)).collect(),
            crossing: chips.iter().map(|chip| chip.spec().niu_crossing_cycles()).fold(u32::MAX, u32::min),
            plain: chips[0].setup.options.plain,
            may_share: false,
            has_undelivered: false,
        }
    }

    /// Learns when a tile is due after it has been changed from outside.
    pub(super) fn set_due(&mut self, tile: TileNumber, due: Cycle) {
        self.agents[tile.chip.index()].set_due(tile.index, due);
    }

    fn earliest(&self) -> Earliest {
        self.agents.iter().map(Agents::earliest).fold(Earliest::NONE, Earliest::merge)
    }

    /// When the first agent or network is due.
    pub(super) fn next_due(&self, chips: &[Chip]) -> Cycle {
        self.earliest().0.min(networks_due(chips))
    }

    /// The window from `now`, in a run that stops at `until`; `None` if nothing is due at any time.
    #[inline]
    pub(super) fn plan(&self, chips: &[Chip], now: Cycle, until: Cycle) -> Option<Window> {
        // The effect of undelivered arrivals is not known yet, so the window is then as short as can be.
        let Earliest(first, second) = if self.has_undelivered { Earliest(now, now) } else { self.earliest() };
        let (networks, lookahead) = (networks_due(chips), 2 * self.crossing);
        let end = (first + lookahead).max(second).min(networks + self.crossing).min(until);
        let (end, stop) = if self.plain { (now + 1, now + 1) } else { (end, until) };
        (first.min(networks) != Cycle::NEVER).then_some(Window { end, lookahead, stop, watched: stop })
    }

    /// Runs every agent that is due in the window from `now`. Returns where it ended, or the earliest fault in it.
    #[inline]
    pub(super) fn run_agents(
        &mut self,
        chips: &mut [Chip],
        workers: &mut Workers,
        now: Cycle,
        window: Window,
        host: &mut dyn HostMemory,
        tiles_with_events: &mut Vec<TileNumber>,
    ) -> Result<Cycle, Fault> {
        self.may_share = workers.pool.shares_next_window();
        let mut outcome = Ok(window.end);
        for (chip, agents) in chips.iter_mut().zip(&mut self.agents) {
            if self.plain {
                agents.wake_all(chip, now);
            }
            let ran = agents.run(chip, window, self.may_share.then_some(&mut workers.pool), &mut workers.caches, host);
            let number = |index| TileNumber { chip: chip.id(), index };
            tiles_with_events.extend(agents.tiles_with_events.drain(..).map(number));
            outcome = super::earlier(outcome, ran, Cycle::min);
        }
        outcome
    }

    /// Lets the networks catch up with a window that ended at `end`. `goes_on` says that another is sure to follow.
    #[inline]
    pub(super) fn run_networks(&mut self, chips: &mut [Chip], pool: &mut Pool, end: Cycle, goes_on: bool) {
        // On a busy chip each group takes its own arrivals in its next window, so they stay in its thread's cache.
        self.has_undelivered = goes_on && !self.plain && self.agents.iter().any(Agents::are_crowded);
        for (chip, agents) in chips.iter_mut().zip(&mut self.agents) {
            agents.run_networks(chip, end + self.crossing, self.may_share.then_some(&mut *pool));
            if !self.has_undelivered {
                agents.deliver(chip);
            }
        }
    }

    /// After a fault, hands the networks what was sent, so that a report finds every packet in flight.
    pub(super) fn stop_networks(&mut self, chips: &mut [Chip]) {
        self.has_undelivered = false;
        chips.iter_mut().zip(&mut self.agents).for_each(|(chip, agents)| agents.run_networks(chip, Cycle::ZERO, None));
    }
}

#[inline]
fn networks_due(chips: &[Chip]) -> Cycle {
    chips.iter().flat_map(|chip| &chip.nocs).map(|noc| noc.due()).fold(Cycle::NEVER, Cycle::min)
}
