//! The tiles and DRAM channels that one host thread runs.

use super::strided::Strided;
use ttsim_base::Fault;
use ttsim_chip::{DecodeCache, DramChannel, Links, Location, Noc, Outbox, Setup, Tile, Window};
use ttsim_noc::Event;
use ttsim_traces::Cycle;

/// An agent of a group, and which of its endpoints: a DRAM channel has three.
#[derive(Clone, Copy)]
pub(super) struct Addressee {
    pub(super) member: u16,
    pub(super) endpoint: u8,
}

/// All that passes between a group and one network, which take turns at it.
///
/// Their threads thus share a few short lists, and nothing of a tile or a router: to pass a cache line from one host
/// core to another can take as long as to run a tile for a whole window.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Queues {
    pub(super) outbox: Outbox,
    pub(super) inbox: Vec<(Addressee, Event)>,
}

impl Queues {
    pub(super) fn links<'a>(both: &'a mut [Self; 2], nocs: &'a [Noc; 2]) -> Links<'a> {
        Links { nocs, outboxes: both.each_mut().map(|queues| &mut queues.outbox) }
    }
}

/// The earliest due cycle of some agents, and the one after it, which may be the same.
#[derive(Clone, Copy)]
pub(super) struct Earliest(pub(super) Cycle, pub(super) Cycle);

impl Earliest {
    pub(super) const NONE: Self = Self(Cycle::NEVER, Cycle::NEVER);

    #[inline(always)]
    pub(super) fn with(self, due: Cycle) -> Self {
        Self(self.0.min(due), self.1.min(self.0.max(due)))
    }

    #[inline(always)]
    pub(super) fn merge(self, other: Self) -> Self {
        self.with(other.0).with(other.1)
    }
}

/// A group's agents. Its members are numbered through the tiles and then the channels.
pub(super) struct Members<'a> {
    pub(super) tiles: Strided<'a, Tile>,
    pub(super) channels: Strided<'a, DramChannel>,
}

/// What the members did in a window.
pub(super) struct Report {
    /// Where the window ended.
    pub(super) end: Cycle,
    pub(super) awake: usize,
    /// Those that met a fault.
    pub(super) faults: Vec<(usize, Fault)>,
    /// Those that have logged events or made notes.
    pub(super) with_events: Vec<usize>,
}

#[repr(align(128))]
pub(super) struct Group {
    /// Of `dues`, unless one has changed since.
    earliest: Option<Earliest>,
    pub(super) report: Report,
    /// When each member is next due.
    dues: Vec<Cycle>,
    pub(super) tiles: usize,
    locations: Vec<Location>,
    awake: Vec<usize>,
}

/// Runs an agent that works cycle by cycle. Returns where its window ended.
pub(super) fn run_steps<A>(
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

impl Group {
    pub(super) fn new(locations: Vec<Location>, dues: Vec<Cycle>) -> Self {
        let report = Report { end: Cycle::NEVER, awake: 0, faults: Vec::new(), with_events: Vec::new() };
        Self { earliest: None, report, awake: vec![0; dues.len()], dues, tiles: locations.len(), locations }
    }

    pub(super) fn set_due(&mut self, member: usize, due: Cycle) {
        if std::mem::replace(&mut self.dues[member], due) != due {
            self.earliest = None;
        }
    }

    pub(super) fn due(&self, member: usize) -> Cycle {
        self.dues[member]
    }

    pub(super) fn earliest(&self) -> Earliest {
        self.earliest.unwrap_or_else(|| self.dues.iter().copied().fold(Earliest::NONE, Earliest::with))
    }

    /// Hands what has come out of the networks to the NIUs.
    pub(super) fn deliver(&mut self, members: &mut Members, nocs: &[Noc; 2], queues: &mut [Queues; 2]) {
        for (noc, Queues { inbox, .. }) in queues.iter_mut().enumerate().filter(|(_, queues)| !queues.inbox.is_empty())
        {
            inbox.iter().for_each(|&(_, event)| nocs[noc].prefetch(event));
            for (Addressee { member, endpoint }, event) in inbox.drain(..) {
                let (member, niu) = (usize::from(member), 2 * usize::from(endpoint) + noc);
                let due = match member.checked_sub(self.tiles) {
                    None => members.tiles.get(member).map(|tile| tile.deliver(noc, event)),
                    Some(channel) => members.channels.get(channel).map(|channel| channel.deliver(niu, event)),
                };
                self.dues[member] = self.dues[member].min(due.expect("the addressee is a member"));
            }
            self.earliest = None;
        }
    }

    /// Runs every member that is due in the window, and fills in the report.
    pub(super) fn run(
        &mut self,
        setup: &Setup,
        code: &mut DecodeCache,
        members: &mut Members,
        links: &mut Links,
        window: Window,
    ) {
        (self.report.end, self.report.awake) = (window.end, 0);
        if self.earliest.is_some_and(|earliest| earliest.0 >= window.end) {
            return;
        }
        // Which members are awake is hard to predict, so this has no branch.
        let (mut count, mut earliest) = (0, Earliest::NONE);
        for (member, &due) in self.dues.iter().enumerate() {
            self.awake[count] = member;
            count += usize::from(due < window.end);
            earliest = earliest.with(std::hint::select_unpredictable(due < window.end, Cycle::NEVER, due));
        }
        let report = &mut self.report;
        for (nth, &member) in self.awake[..count].iter().enumerate() {
            let (ran, due) = if let Some(tile) = members.tiles.get(member) {
                let next = self.awake[..count].get(nth + 1).and_then(|&next| self.locations.get(next));
                tile.set_next(*next.unwrap_or(&self.locations[self.awake[0]]));
                let ran = tile.run(setup, code, links, window);
                report.with_events.extend(tile.has_events().then_some(member));
                (ran, tile.due_by(window.watched))
            } else {
                let channel = members.channels.get(member - self.tiles).expect("a member is a tile or a channel");
                let ran = run_steps(channel, window, DramChannel::due, |channel, now| channel.step(now, links));
                report.with_events.extend(channel.has_remote_notes().then_some(member));
                (ran, channel.due())
            };
            (self.dues[member], earliest) = (due, earliest.with(due));
            match ran {
                Ok(end) => report.end = report.end.min(end),
                Err(fault) => report.faults.push((member, fault)),
            }
        }
        (report.awake, self.earliest) = (count, Some(earliest));
    }
}
