//! One window: the agents that are due run, on several threads if that pays, and then the networks catch up.

use super::Agent;
use crate::chip::{Chip, Fault, Setup};
use crate::dram::DramChannel;
use crate::niu::Packets;
use crate::pcie::HostMemory;
use crate::tile::{Tile, Window};
use ttsim_noc::{Event, Network};
use ttsim_traces::Cycle;

/// With fewer agents awake, or fewer events from each network, a window is not worth sharing among threads.
const AGENTS_WORTH_SHARING: usize = 8;
const EVENTS_WORTH_SHARING: usize = 3;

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
    /// Runs every agent that is due in the window. Returns where it ended, or the earliest fault in it.
    pub(super) fn run_window(
        &mut self,
        window: Window,
        shares: bool,
        host: &mut dyn HostMemory,
    ) -> Result<Cycle, Fault> {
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
    pub(super) fn run_networks(&mut self, until: Cycle, shares: bool) {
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
                let (agent, due) = match self.schedule.agent(self.setup.spec.layout.place(noc, node)) {
                    Some(Agent::Tile(index)) => (index, self.tiles[index].deliver(noc, event)),
                    Some(Agent::Dram(channel, first)) => {
                        (self.tiles.len() + channel, self.dram[channel].deliver(first + noc, event))
                    }
                    Some(Agent::Pcie) => {
                        self.pcie.nius[noc].0.deliver(event);
                        (self.schedule.dues.len() - 1, self.pcie.due())
                    }
                    None => unreachable!("commands are checked, and only Tensix tiles take multicasts"),
                };
                self.schedule.dues[agent] = due.min(self.schedule.dues[agent]);
            }
        }
        self.schedule.events = all_events;
    }
}
