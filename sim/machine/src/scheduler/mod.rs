//! The order in which the parts of the chips run.
//!
//! A flit needs some cycles to cross an NIU, so nothing that a tile does can reach another sooner than two crossings
//! later. Every agent (a tile, a DRAM channel, a PCIe tile) therefore runs a window of that length alone, and then
//! the networks catch up. An agent with nothing due is not visited, time jumps to the next thing due, and an agent that
//! is the only one awake runs on until it sends something. The result does not depend on how time is cut.

mod agents;
mod group;
mod pool;
mod strided;

use agents::Agents;
use borsh::{BorshDeserialize, BorshSerialize};
use group::Earliest;
use pool::Pool;
use ttsim_base::{ChipId, Fault};
use ttsim_chip::{Chip, HostMemory, NoHost, Window};
use ttsim_traces::Cycle;

/// A tile with cores, by its place in its chip's list. Wherever the order of tiles matters, it is that of these numbers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, BorshSerialize, BorshDeserialize)]
pub(crate) struct TileNumber {
    pub(crate) chip: ChipId,
    pub(crate) index: usize,
}

impl TileNumber {
    pub(crate) fn all(chips: &[Chip]) -> Vec<Self> {
        chips.iter().flat_map(|chip| (0..chip.tiles.len()).map(|index| Self { chip: chip.id(), index })).collect()
    }
}

pub(crate) struct Scheduler {
    pool: Pool,
    /// For each chip.
    agents: Vec<Agents>,
    /// The fewest cycles in which a flit crosses an NIU.
    crossing: u32,
    plain: bool,
    /// Whether the present window may use the worker threads.
    may_share: bool,
    /// Whether the networks' arrivals still wait in the inboxes.
    has_undelivered: bool,
    tiles_with_events: Vec<TileNumber>,
}

impl Scheduler {
    /// There is at least one chip, and all have the same options.
    pub(crate) fn new(chips: &[Chip]) -> Self {
        let options = &chips[0].setup.options;
        // The guest's calls for files have to come in a fixed order.
        let pool = Pool::new(if options.files.is_some() { 1 } else { options.threads });
        Self {
            agents: chips.iter().map(|chip| Agents::new(chip, pool.threads())).collect(),
            pool,
            crossing: chips.iter().map(|chip| chip.spec().niu_crossing_cycles()).fold(u32::MAX, u32::min),
            plain: options.plain,
            may_share: false,
            has_undelivered: false,
            tiles_with_events: Vec::new(),
        }
    }

    /// To be called before the first of a series of windows.
    pub(crate) fn begin_call(&mut self) {
        self.pool.drop_workers_after_fork();
    }

    /// Learns when a tile is due after it has been changed from outside.
    pub(crate) fn set_due(&mut self, tile: TileNumber, due: Cycle) {
        self.agents[tile.chip.index()].set_due(tile.index, due);
    }

    fn earliest(&self) -> Earliest {
        self.agents.iter().map(Agents::earliest).fold(Earliest::NONE, Earliest::merge)
    }

    /// When the first agent or network is due.
    pub(crate) fn next_due(&self, chips: &[Chip]) -> Cycle {
        self.earliest().0.min(networks_due(chips))
    }

    /// The window from `now`, in a run that stops at `until`; `None` if nothing is due at any time.
    #[inline]
    pub(crate) fn plan(&self, chips: &[Chip], now: Cycle, until: Cycle) -> Option<Window> {
        // The effect of undelivered arrivals is not known yet, so the window is then as short as can be.
        let Earliest(first, second) = if self.has_undelivered { Earliest(now, now) } else { self.earliest() };
        let (networks, lookahead) = (networks_due(chips), 2 * self.crossing);
        let end = (first + lookahead).max(second).min(networks + self.crossing).min(until);
        let (end, stop) = if self.plain { (now + 1, now + 1) } else { (end, until) };
        (first.min(networks) != Cycle::NEVER).then_some(Window { end, lookahead, stop })
    }

    /// Runs every agent that is due in the window from `now`. Returns where it ended, or the earliest fault in it.
    #[inline]
    pub(crate) fn run_agents(
        &mut self,
        chips: &mut [Chip],
        now: Cycle,
        window: Window,
        host: &mut dyn HostMemory,
    ) -> Result<Cycle, Fault> {
        self.may_share = self.pool.shares_next_window();
        self.tiles_with_events.clear();
        let mut outcome = Ok(window.end);
        for (chip, agents) in chips.iter_mut().zip(&mut self.agents) {
            if self.plain {
                agents.wake_all(chip, now);
            }
            let ran = agents.run(chip, window, self.may_share.then_some(&mut self.pool), host);
            let number = |index| TileNumber { chip: chip.id(), index };
            self.tiles_with_events.extend(agents.tiles_with_events.drain(..).map(number));
            outcome = match (outcome, ran) {
                (Ok(end), Ok(own)) => Ok(end.min(own)),
                (Err(first), Err(fault)) => Err(std::cmp::min_by_key(first, fault, |fault: &Fault| fault.at)),
                (Err(fault), Ok(_)) | (Ok(_), Err(fault)) => Err(fault),
            };
        }
        outcome
    }

    /// Runs one cycle of the plain twin in which nothing is due but spins, which cannot fail.
    pub(crate) fn run_spins(&mut self, chips: &mut [Chip], now: Cycle) {
        let _ = self.run_agents(chips, now, Window { end: now + 1, lookahead: 1, stop: now + 1 }, &mut NoHost);
    }

    /// The tiles that have logged events in the last window, in order.
    #[inline]
    pub(crate) fn tiles_with_events(&self) -> &[TileNumber] {
        &self.tiles_with_events
    }

    /// Lets the networks catch up with a window that ended at `end`. `goes_on` says that another is sure to follow.
    #[inline]
    pub(crate) fn run_networks(&mut self, chips: &mut [Chip], end: Cycle, goes_on: bool) {
        // On a busy chip each group takes its own arrivals in its next window, so they stay in its thread's cache.
        self.has_undelivered = goes_on && !self.plain && self.agents.iter().any(Agents::are_crowded);
        for (chip, agents) in chips.iter_mut().zip(&mut self.agents) {
            agents.run_networks(chip, end + self.crossing, self.may_share.then_some(&mut self.pool));
            if !self.has_undelivered {
                agents.deliver(chip);
            }
        }
    }

    /// After a fault, hands the networks what was sent, so that a report finds every packet in flight.
    pub(crate) fn stop_networks(&mut self, chips: &mut [Chip]) {
        self.has_undelivered = false;
        chips.iter_mut().zip(&mut self.agents).for_each(|(chip, agents)| agents.run_networks(chip, Cycle::ZERO, None));
    }
}

#[inline]
fn networks_due(chips: &[Chip]) -> Cycle {
    chips.iter().flat_map(|chip| &chip.nocs).map(|noc| noc.due()).fold(Cycle::NEVER, Cycle::min)
}
