//! The order in which the parts of a chip run.
//!
//! A flit needs some cycles to cross an NIU, so nothing that a tile does can reach another sooner than two crossings
//! later. Every agent (a tile, a DRAM channel, the PCIe tile) therefore runs a window of that length alone, and then
//! the networks catch up. An agent with nothing due is not visited, time jumps to the next thing due, and an agent that
//! is the only one awake runs on until it sends something. The result does not depend on how time is cut.

mod window;

use crate::chip::{Chip, Stop};
use crate::console::Console;
use crate::outbox::Outbox;
use crate::pcie::{HostMemory, NoHost};
use crate::spec::{Coord, Layout, TileKind};
use crate::tile::Window;
use borsh::{BorshDeserialize, BorshSerialize};
use std::collections::BTreeSet;
use ttsim_base::{CoreKind, Note};
use ttsim_noc::Event;
use ttsim_traces::Cycle;

/// Leaves room to count a cycle's turns in the same number.
const LAST_CYCLE: Cycle = Cycle(1 << 56);
/// After the last exit call, work in flight is given this long to end.
const DRAIN_CYCLES: u32 = 1 << 20;

#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
enum Agent {
    Tile(usize),
    /// A channel, and the place of its first NIU among the channel's.
    Dram(usize, usize),
    Pcie,
}

#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) struct Schedule {
    /// When each agent is next due: the tiles, the DRAM channels, the PCIe tile.
    dues: Vec<Cycle>,
    /// The agent at each place of the grid.
    agents: Vec<Option<Agent>>,
    width: usize,
    #[borsh(skip)]
    awake: Vec<usize>,
    #[borsh(skip)]
    events: [Vec<Event>; 2],
    /// How many events the quieter network gave in the last window.
    #[borsh(skip)]
    events_lately: usize,
    pub(crate) console: Console,
    notes: Vec<(Coord, Note)>,
    notes_taken: usize,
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
    pub(crate) fn new(layout: &Layout) -> Self {
        let workers = layout.worker_columns.len() * layout.worker_rows.len();
        let agent = |place: Coord| match layout.kind(place)? {
            TileKind::Tensix(index) => Some(Agent::Tile(index)),
            TileKind::Ethernet(index) => Some(Agent::Tile(workers + index)),
            TileKind::Dram(channel) => {
                layout.dram[channel].iter().position(|&end| end == place).map(|end| Agent::Dram(channel, 2 * end))
            }
            TileKind::Pcie => Some(Agent::Pcie),
            TileKind::Arc | TileKind::FusedOff | TileKind::Other => None,
        };
        Self {
            dues: vec![Cycle::NEVER; workers + layout.ethernet.len() + layout.dram.len() + 1],
            agents: layout.places().map(agent).collect(),
            width: layout.width.into(),
            awake: Vec::new(),
            events: Default::default(),
            events_lately: 0,
            console: Console::default(),
            notes: Vec::new(),
            notes_taken: 0,
            awaited: BTreeSet::new(),
            last_exit: None,
            failure: None,
            ended: None,
        }
    }

    fn agent(&self, place: Coord) -> Option<Agent> {
        self.agents[usize::from(place.y) * self.width + usize::from(place.x)]
    }

    pub(crate) fn await_exit(&mut self, tile: usize, core: CoreKind) {
        self.awaited.insert((tile, core));
        self.ended = None;
    }

    pub(crate) fn take_notes(&mut self) -> Vec<(Coord, Note)> {
        self.notes[std::mem::replace(&mut self.notes_taken, self.notes.len())..].to_vec()
    }

    /// The earliest due cycle, and the one after it, which may be the same.
    pub(crate) fn earliest_two(&self) -> (Cycle, Cycle) {
        self.dues.iter().fold((Cycle::NEVER, Cycle::NEVER), |(first, second), &due| {
            if due < second { (first.min(due), first.max(due)) } else { (first, second) }
        })
    }

    fn collect_calls(&mut self, tile: usize, outbox: &mut Outbox) {
        outbox.prints.drain(..).for_each(|(at, core, text)| self.console.print(at, (tile, core), text));
        for (at, site, status) in outbox.exits.drain(..) {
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
        match self.schedule.agent(place)? {
            Agent::Tile(index) => Some(index),
            _ => None,
        }
    }

    /// Takes up what a tile has done.
    pub(crate) fn reschedule(&mut self, index: usize) {
        if self.observer.is_some() {
            self.show_journal(index);
        }
        let (tile, schedule) = (&mut self.tiles[index], &mut self.schedule);
        if let Some(metering) = self.metering.as_mut().filter(|_| tile.has_marks()) {
            metering.marked.push(index);
        }
        schedule.dues[index] = tile.due();
        if !tile.outbox.messages.is_empty() {
            self.fabric.collect(&mut tile.outbox);
        }
        if !(tile.outbox.prints.is_empty() && tile.outbox.exits.is_empty()) {
            schedule.collect_calls(index, &mut tile.outbox);
        }
        if tile.io.logged != 0 {
            self.observed.collect(tile);
        }
        for note in tile.io.notes.take_new() {
            if !schedule.notes.iter().any(|(_, known)| known.what == note.what) {
                schedule.notes.push((tile.place, note.clone()));
            }
        }
    }

    /// Simulates up to cycle `until`, with a host's memory behind the PCIe tile.
    pub fn run_with_host(&mut self, until: Cycle, host: &mut dyn HostMemory) -> Stop {
        let until = until.min(LAST_CYCLE);
        self.pool.mind_fork();
        let crossing = self.setup.spec.timings.niu.crossing();
        loop {
            let ((first, second), network) = (self.schedule.earliest_two(), self.fabric.due());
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
                    return Stop::Fault(fault);
                }
            }
            self.run_networks(self.now + crossing, shares);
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
            || !self.fabric.packets.is_empty()
            || schedule.dues[self.tiles.len()..].iter().any(|&due| due != Cycle::NEVER)
            || self.tiles.iter().any(|tile| tile.has_work_in_flight());
        let stuck = network_due.min(schedule.earliest_two().0) == Cycle::NEVER;
        if in_flight && !stuck && self.now < last_exit + DRAIN_CYCLES {
            return None;
        }
        self.schedule.ended = Some(self.last_arrival().max(last_exit));
        for index in 0..self.tiles.len() {
            let tile = &mut self.tiles[index];
            if let Some(status) = (0..3).find_map(|thread| tile.tensix.as_ref()?.thread_status(thread)) {
                tile.io.notes.undefined(status.site, "WaitGate.md", "a Tensix instruction still waits as the run ends");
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
