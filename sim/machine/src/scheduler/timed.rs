//! The order in which the parts of the chips run in timed mode.
//!
//! A flit needs some cycles to cross an NIU, so nothing that a tile does can reach another sooner than two crossings
//! later. Every agent (a tile, a DRAM channel, a PCIe tile) therefore runs a window of that length alone, and then
//! the networks catch up. An agent with nothing due is not visited, time jumps to the next thing due, and an agent that
//! is the only one awake runs on until it sends something. The result does not depend on how time is cut.
//!
//! A link takes far longer than that. So several chips take turns, each running the windows of one round alone, and a
//! round is as long as the quickest link takes.

use super::agents::Agents;
use super::group::Earliest;
use super::pool::Pool;
use super::{TileNumber, Workers};
use ttsim_base::Fault;
use ttsim_chip::{Chip, HostMemory, Tile, Window};
use ttsim_traces::Cycle;

/// The longest round, which is that of chips with no link.
const LONGEST_ROUND: u32 = 1024;

pub(super) struct Timed {
    /// For each chip.
    agents: Vec<Agents>,
    /// The fewest cycles in which a flit crosses an NIU.
    crossing: u32,
    /// The fewest cycles in which one chip can affect another.
    round: u32,
    plain: bool,
    /// Whether the present window may use the worker threads.
    may_share: bool,
    /// Whether the arrivals of the last window's networks still wait in the inboxes.
    has_undelivered: bool,
}

impl Timed {
    pub(super) fn new(chips: &[Chip], threads: usize) -> Self {
        Self {
            agents: chips.iter().map(|chip| Agents::new(chip, threads)).collect(),
            crossing: chips.iter().map(|chip| chip.spec().niu_crossing_cycles()).fold(u32::MAX, u32::min),
            round: chips
                .iter()
                .flat_map(|chip| &chip.tiles)
                .filter_map(Tile::link_latency)
                .fold(LONGEST_ROUND, u32::min),
            plain: chips[0].setup.options.plain,
            may_share: false,
            has_undelivered: false,
        }
    }

    /// Learns when a tile is due after it has been changed from outside.
    pub(super) fn set_due(&mut self, tile: TileNumber, due: Cycle) {
        self.agents[tile.chip.index()].set_due(tile.index, due);
    }

    pub(super) fn due(&self, tile: TileNumber) -> Cycle {
        self.agents[tile.chip.index()].due(tile.index)
    }

    /// When the first agent or network is due.
    pub(super) fn next_due(&self, chips: &[Chip]) -> Cycle {
        let due = |chip: &Chip| self.agents[chip.id().index()].earliest().0.min(networks_due(chip));
        chips.iter().map(due).fold(Cycle::NEVER, Cycle::min)
    }

    /// The window from `now` or, of several chips, the round. The run stops at `until`. `None` if nothing is due at any
    /// time.
    #[inline]
    pub(super) fn plan(&self, chips: &[Chip], now: Cycle, until: Cycle) -> Option<Window> {
        let (first, end) = match chips {
            [chip] => self.window_of(chip, now),
            _ => {
                let first = self.next_due(chips);
                (first, first.max(now) + self.round)
            }
        };
        let (end, stop) = if self.plain { (now + 1, now + 1) } else { (end.min(until), until) };
        (first != Cycle::NEVER).then_some(Window { end, lookahead: 2 * self.crossing, stop, watched: stop })
    }

    /// When the first of a chip's agents or networks is due, and how far its next window can go.
    #[inline]
    fn window_of(&self, chip: &Chip, now: Cycle) -> (Cycle, Cycle) {
        // The effect of undelivered arrivals is not known yet, so the window is then as short as can be.
        let Earliest(first, second) =
            if self.has_undelivered { Earliest(now, now) } else { self.agents[chip.id().index()].earliest() };
        let networks = networks_due(chip);
        (first.min(networks), (first + 2 * self.crossing).max(second).min(networks + self.crossing))
    }

    /// A chip's window from `now` within a round, unless the chip has no more to do in that.
    #[inline]
    pub(super) fn plan_in_round(&self, chip: &Chip, now: Cycle, round: Window) -> Option<Window> {
        let (first, end) = self.window_of(chip, now);
        (now < round.end && (first < round.end || self.plain)).then_some(Window { end: end.min(round.end), ..round })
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
        for chip in chips {
            let agents = &mut self.agents[chip.id().index()];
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
        self.has_undelivered =
            goes_on && !self.plain && chips.iter().any(|it| self.agents[it.id().index()].are_crowded());
        for chip in chips {
            let agents = &mut self.agents[chip.id().index()];
            agents.run_networks(chip, end + self.crossing, self.may_share.then_some(&mut *pool));
            if !self.has_undelivered {
                agents.deliver(chip);
            }
        }
    }

    /// After a fault, hands the networks what was sent, so that a report finds every packet in flight.
    pub(super) fn stop_networks(&mut self, chips: &mut [Chip]) {
        self.has_undelivered = false;
        chips.iter_mut().for_each(|chip| self.agents[chip.id().index()].run_networks(chip, Cycle::ZERO, None));
    }
}

#[inline]
fn networks_due(chip: &Chip) -> Cycle {
    chip.nocs[0].due().min(chip.nocs[1].due())
}
