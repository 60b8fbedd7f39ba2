//! The order in which the parts of a chip run.
//!
//! A flit needs some cycles to cross an NIU, so nothing that a tile does can reach another sooner than two crossings
//! later. Every agent (a tile, a DRAM channel, the PCIe tile) therefore runs a window of that length alone, and then
//! the networks catch up. An agent with nothing due is not visited, time jumps to the next thing due, and an agent that
//! is the only one awake runs on until it sends something. The result does not depend on how time is cut.

use crate::chip::{Chip, Fault, Setup, Stop};
use crate::console::Console;
use crate::dram::DramChannel;
use crate::niu::Packets;
use crate::outbox::Outbox;
use crate::pcie::{HostMemory, NoHost};
use crate::spec::{Coord, Layout, TileKind};
use crate::tile::{Tile, Window};
use borsh::{BorshDeserialize, BorshSerialize};
use std::collections::BTreeSet;
use ttsim_base::{CoreKind, Note};
use ttsim_noc::{Event, Network};
use ttsim_traces::Cycle;

/// Leaves room to count a cycle's turns in the same number.
const LAST_CYCLE: Cycle = Cycle(1 << 56);
/// After the last exit call, work in flight is given this long to end.
const DRAIN_CYCLES: u32 = 1 << 20;
/// With fewer agents awake, or fewer events from each network, a window is not worth sharing among threads.
const AGENTS_WORTH_SHARING: usize = 8;
const EVENTS_WORTH_SHARING: usize = 3;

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

/// Runs an agent that works cycle by cycle. Returns where its window ended.
fn run_steps<A>(
    agent: &mut A,
    window: Window,
    due: impl Fn(&A) -> Cycle,
    mut step: impl FnMut(&mut A, Cycle) -> Result<(), Fault>,
) -> Result<Cycle, Fault> {
    let mut now = due(agent);
    // Nearly every step sends something.
    let end = window.end.min(now + window.lookahead);
    while now < end {
        step(agent, now)?;
        now = due(agent);
    }
    Ok(end)
}

/// An agent that any thread can run.
enum Movable<'a> {
    Tile(&'a mut Tile),
    Dram(&'a mut DramChannel),
}

/// A window's work for a thread, and what came of it.
struct Task<'a> {
    agent: Movable<'a>,
    ran: Result<Cycle, Fault>,
    /// When the agent is next due, if there is nothing else to take up: its state then stays in that thread's cache.
    quiet_until: Option<Cycle>,
}

impl Task<'_> {
    fn run(&mut self, setup: &Setup, packets: &Packets, window: Window) {
        match &mut self.agent {
            Movable::Tile(tile) => {
                self.ran = tile.run(setup, packets, window);
                self.quiet_until = (!tile.has_news()).then(|| tile.due());
            }
            Movable::Dram(channel) => {
                self.ran = run_steps(*channel, window, DramChannel::due, |channel, now| channel.step(now, packets));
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

    /// Runs every agent that is due in the window. Returns where it ended, or the earliest fault in it.
    fn run_window(&mut self, window: Window, shares: bool, host: &mut dyn HostMemory) -> Result<Cycle, Fault> {
        let mut awake = std::mem::take(&mut self.schedule.awake);
        if self.setup.options.plain {
            for (tile, due) in self.tiles.iter_mut().zip(&mut self.schedule.dues) {
                *due = if tile.rouse(self.now) { self.now } else { *due };
            }
        }
        // Which agents are awake is hard to predict, so this has no branch.
        awake.resize(self.schedule.dues.len(), 0);
        let mut count = 0;
        for (agent, &due) in self.schedule.dues.iter().enumerate() {
            awake[count] = agent;
            count += usize::from(due < window.end);
        }
        awake.truncate(count);

        let mut outcome: Result<Cycle, Fault> = Ok(window.end);
        let mut record = |ran: Result<Cycle, Fault>| match (&mut outcome, ran) {
            (Ok(end), Ok(reached)) => *end = reached.min(*end),
            (Err(first), Err(fault)) if first.at <= fault.at => {}
            (Err(_), Ok(_)) => {}
            (outcome, fault) => *outcome = fault,
        };
        let pcie = self.schedule.dues.len() - 1;
        let movable = &awake[..awake.partition_point(|&agent| agent < pcie)];
        if shares && movable.len() >= AGENTS_WORTH_SHARING {
            for (&agent, (ran, quiet_until)) in movable.iter().zip(self.run_on_threads(movable, window)) {
                self.take_up(agent, quiet_until);
                record(ran);
            }
        } else {
            for &index in movable {
                let agent = match index.checked_sub(self.tiles.len()) {
                    None => Movable::Tile(&mut self.tiles[index]),
                    Some(channel) => Movable::Dram(&mut self.dram[channel]),
                };
                let mut task = Task { agent, ran: Ok(window.end), quiet_until: None };
                task.run(&self.setup, &self.fabric.packets, window);
                let Task { ran, quiet_until, .. } = task;
                self.take_up(index, quiet_until);
                record(ran);
            }
        }
        if awake.last() == Some(&pcie) {
            let packets = &self.fabric.packets;
            record(run_steps(&mut self.pcie, window, |pcie| pcie.due(), |pcie, now| pcie.step(now, packets, host)));
            self.schedule.dues[pcie] = self.pcie.due();
            self.fabric.collect(&mut self.pcie.outbox);
        }
        self.schedule.awake = awake;
        outcome
    }

    /// Runs tiles and DRAM channels, which are listed in order.
    fn run_on_threads(&mut self, agents: &[usize], window: Window) -> Vec<(Result<Cycle, Fault>, Option<Cycle>)> {
        let mut rest = self.tiles.iter_mut().map(Movable::Tile).chain(self.dram.iter_mut().map(Movable::Dram));
        let (mut tasks, mut next) = (Vec::with_capacity(agents.len()), 0);
        for &index in agents {
            let agent = rest.nth(index - std::mem::replace(&mut next, index + 1));
            tasks.extend(agent.map(|agent| (index, Task { agent, ran: Ok(window.end), quiet_until: None })));
        }
        let (setup, packets) = (&self.setup, &self.fabric.packets);
        self.pool.for_each(&mut tasks, |task| task.run(setup, packets, window));
        tasks.into_iter().map(|(_, task)| (task.ran, task.quiet_until)).collect()
    }

    /// Takes up what a tile or a DRAM channel has done in a window.
    fn take_up(&mut self, agent: usize, quiet_until: Option<Cycle>) {
        match (quiet_until.filter(|_| self.observer.is_none()), agent.checked_sub(self.tiles.len())) {
            (Some(due), _) => self.schedule.dues[agent] = due,
            (None, None) => self.reschedule(agent),
            (None, Some(channel)) => {
                self.schedule.dues[agent] = self.dram[channel].due();
                self.fabric.collect(&mut self.dram[channel].outbox);
            }
        }
    }

    /// Lets the networks catch up, and hands what comes out of them to the NIUs.
    fn run_networks(&mut self, until: Cycle, shares: bool) {
        let mut all_events = std::mem::take(&mut self.schedule.events);
        let ([first, second], [first_events, second_events]) = (&mut self.fabric.networks, &mut all_events);
        let mut runs = [(0, (first, first_events)), (1, (second, second_events))];
        let advance = |(network, events): &mut (&mut Network, &mut Vec<Event>)| network.advance(until, events);
        if shares && self.schedule.events_lately >= EVENTS_WORTH_SHARING {
            self.pool.for_each(&mut runs, advance);
        } else {
            runs.iter_mut().for_each(|(_, run)| advance(run));
        }
        self.schedule.events_lately = all_events[0].len().min(all_events[1].len());
        for (noc, events) in all_events.iter_mut().enumerate() {
            for event in events.drain(..) {
                let (Event::Delivered { node, .. } | Event::Drained { node, .. }) = event;
                let (agent, (niu, registers)) = match self.schedule.agent(self.setup.spec.layout.place(noc, node)) {
                    Some(Agent::Tile(index)) => {
                        let due = self.tiles[index].deliver(noc, event);
                        self.schedule.dues[index] = due.min(self.schedule.dues[index]);
                        continue;
                    }
                    Some(Agent::Dram(channel, first)) => {
                        (self.tiles.len() + channel, &mut self.dram[channel].nius[first + noc])
                    }
                    Some(Agent::Pcie) => (self.schedule.dues.len() - 1, &mut self.pcie.nius[noc]),
                    None => unreachable!("commands are checked, and only Tensix tiles take multicasts"),
                };
                niu.deliver(event);
                self.schedule.dues[agent] = niu.due(registers).min(self.schedule.dues[agent]);
            }
        }
        self.schedule.events = all_events;
    }
}
