//! The order in which tiles run in instant mode.
//!
//! In a window, each tile that has work takes its messages and runs until it has to wait, or for some thousand nominal
//! cycles. Then the messages that the tiles have sent are passed on, in the order of their senders. No tile sees what
//! another does in the same window, so the result does not depend on the threads. It may depend on where time is cut.

use super::{TileNumber, Workers};
use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};
use ttsim_base::Fault;
use ttsim_chip::{Chip, DecodeCache, DramChannel, HostMemory, InstantLinks, Location, Messages, Setup, Tile, Window};
use ttsim_traces::Cycle;

/// The longest window. A core that polls and cannot be parked uses all of it.
const WINDOW_CYCLES: u32 = 4096;
/// The shortest window, unless the run stops sooner.
const LEAST_CYCLES: u32 = 24;
/// With fewer tiles awake, a window is not worth sharing among threads.
const TILES_WORTH_SHARING: usize = 3;

/// A message, by its list and its index there.
#[derive(Clone, Copy)]
struct Place {
    list: u32,
    index: u32,
}

/// What one thread has done in a window.
#[derive(Default)]
struct Report {
    sent: Messages,
    /// The first cycle that none of its tiles has used.
    reached: Cycle,
    /// By tile.
    faults: Vec<(usize, Fault)>,
    with_events: Vec<usize>,
}

/// A tile that has work in a window.
struct Visit<'a> {
    index: usize,
    tile: &'a mut Tile,
    due: &'a mut Cycle,
    inbox: &'a mut Vec<Place>,
    location: Location,
}

/// Takes a visit from one end, with the location of the tile that then is next there.
fn take<'a>(left: &mut VecDeque<Visit<'a>>, front: bool) -> Option<(Visit<'a>, Location)> {
    let (visit, next) = if front { (left.pop_front()?, left.front()) } else { (left.pop_back()?, left.back()) };
    let location = next.unwrap_or(&visit).location;
    Some((visit, location))
}

/// One chip's tiles and messages.
struct Agents {
    /// By tile. One that has messages is due in `Cycle::ZERO`.
    dues: Vec<Cycle>,
    inboxes: Vec<Vec<Place>>,
    locations: Vec<Location>,
    /// What each thread's tiles sent in the last window, and then the responses of DRAM and the PCIe tile.
    in_flight: Vec<Messages>,
    /// For each thread.
    reports: Vec<Report>,
    /// Room in which to sort the messages by sender.
    order: Vec<(u16, Place)>,
    has_messages: bool,
}

pub(super) struct Instant {
    chips: Vec<Agents>,
}

impl Instant {
    pub(super) fn new(chips: &[Chip], threads: usize) -> Self {
        let agents = |chip: &Chip| Agents {
            dues: chip.tiles.iter().map(Tile::due).collect(),
            inboxes: vec![Vec::new(); chip.tiles.len()],
            locations: chip.tiles.iter().map(Tile::location).collect(),
            in_flight: (0..=threads).map(|_| Messages::default()).collect(),
            reports: (0..threads).map(|_| Report::default()).collect(),
            order: Vec::new(),
            has_messages: false,
        };
        Self { chips: chips.iter().map(agents).collect() }
    }

    pub(super) fn set_due(&mut self, tile: TileNumber, due: Cycle) {
        let agents = &mut self.chips[tile.chip.index()];
        agents.dues[tile.index] = if agents.inboxes[tile.index].is_empty() { due } else { Cycle::ZERO };
    }

    pub(super) fn due(&self, tile: TileNumber) -> Cycle {
        self.chips[tile.chip.index()].dues[tile.index]
    }

    pub(super) fn next_due(&self) -> Cycle {
        if self.has_messages() {
            return Cycle::ZERO;
        }
        self.chips.iter().flat_map(|chip| &chip.dues).copied().fold(Cycle::NEVER, Cycle::min)
    }

    pub(super) fn has_messages(&self) -> bool {
        self.chips.iter().any(|chip| chip.has_messages)
    }

    pub(super) fn plan(&self, now: Cycle, until: Cycle) -> Option<Window> {
        let start = self.next_due().max(now);
        let end = (start + WINDOW_CYCLES).min(until).max(now);
        (start < Cycle::NEVER).then_some(Window { end, lookahead: LEAST_CYCLES, stop: until, watched: until })
    }

    /// Runs a window, which ends as soon as every tile has to wait.
    pub(super) fn run(
        &mut self,
        chips: &mut [Chip],
        workers: &mut Workers,
        now: Cycle,
        window: Window,
        host: &mut dyn HostMemory,
        tiles_with_events: &mut Vec<TileNumber>,
    ) -> Result<Cycle, Fault> {
        let start = self.next_due().clamp(now, window.end);
        let mut outcome = Ok(window.end.min(start + window.lookahead));
        for (chip, agents) in chips.iter_mut().zip(&mut self.chips) {
            agents.run_tiles(chip, workers, start, window);
            let ran = agents.gather_reports(chip, tiles_with_events);
            let routed = ran.and_then(|end| agents.route(chip, end.max(start), host).map(|()| end));
            outcome = super::earlier(outcome, routed, Cycle::max);
        }
        outcome
    }
}

/// What all threads share during a window.
struct Shared<'a> {
    setup: &'a Setup,
    dram: &'a [DramChannel],
    in_flight: &'a [Messages],
    start: Cycle,
    window: Window,
}

impl Shared<'_> {
    fn run_tile(&self, (visit, next): (Visit, Location), code: &mut DecodeCache, report: &mut Report) {
        let Visit { index, tile, due, inbox, .. } = visit;
        tile.set_next(next);
        report.sent.sender = index as u16;
        let links = &mut InstantLinks::new(self.dram, &mut report.sent);
        let caught_up = if tile.is_left_behind() { tile.catch_up_with(self.setup, code, self.start) } else { Ok(()) };
        let received = caught_up.and(inbox.drain(..).try_for_each(|Place { list, index }| {
            tile.receive(self.setup, self.start, self.in_flight[list as usize].get(index as usize), links)
        }));
        match received.and_then(|()| tile.run_instantly(self.setup, code, links, self.start, self.window)) {
            Ok(reached) => report.reached = report.reached.max(reached),
            Err(fault) => report.faults.push((index, fault)),
        }
        *due = tile.due_by(Cycle::NEVER);
        report.with_events.extend(tile.has_events().then_some(index));
    }
}

impl Agents {
    fn run_tiles(&mut self, chip: &mut Chip, Workers { pool, caches }: &mut Workers, start: Cycle, window: Window) {
        // A window of no length only delivers messages.
        let latest = if start < window.end { start } else { Cycle::ZERO };
        let Chip { setup, tiles, dram, .. } = chip;
        let all = tiles.iter_mut().zip(self.dues.iter_mut().zip(&mut self.inboxes)).zip(&self.locations).enumerate();
        let visit = |(index, ((tile, (due, inbox)), &location))| Visit { index, tile, due, inbox, location };
        let mut left = VecDeque::from_iter(all.map(visit).filter(|visit| *visit.due <= latest));
        let shared = Shared { setup, dram, in_flight: &self.in_flight, start, window };
        if left.len() < TILES_WORTH_SHARING || !pool.shares_next_window() {
            let code = caches[0].of(setup.spec.arch);
            while let Some(visit) = take(&mut left, true) {
                shared.run_tile(visit, code, &mut self.reports[0]);
            }
            return;
        }
        // Tiles differ much in their work, so each thread takes the next that is left. Taking from the two ends keeps
        // most tiles with the thread that had them last.
        let (left, shared) = (&Mutex::new(left), &shared);
        pool.run_all(caches.iter_mut().zip(&mut self.reports).enumerate().map(|(thread, (cache, report))| {
            let next = move || take(&mut left.lock().unwrap_or_else(PoisonError::into_inner), thread % 2 == 0);
            move || {
                while let Some(visit) = next() {
                    shared.run_tile(visit, cache.of(shared.setup.spec.arch), report);
                }
            }
        }));
    }

    /// Returns where the window ended, or the earliest fault in it.
    fn gather_reports(&mut self, chip: &mut Chip, tiles_with_events: &mut Vec<TileNumber>) -> Result<Cycle, Fault> {
        let mut with_events = Vec::from_iter(self.reports.iter_mut().flat_map(|report| report.with_events.drain(..)));
        super::return_remote_notes(chip, &mut with_events);
        tiles_with_events.extend(with_events.into_iter().map(|index| TileNumber { chip: chip.id(), index }));
        let reached =
            self.reports.iter_mut().map(|report| std::mem::take(&mut report.reached)).fold(Cycle::ZERO, Cycle::max);
        let faults = self.reports.iter_mut().flat_map(|report| report.faults.drain(..));
        faults.min_by_key(|(tile, fault)| (fault.at, *tile)).map_or(Ok(reached), |(_, fault)| Err(fault))
    }

    /// Passes on what the tiles have sent.
    fn route(&mut self, chip: &mut Chip, now: Cycle, host: &mut dyn HostMemory) -> Result<(), Fault> {
        let Self { dues, inboxes, in_flight, reports, order, has_messages, .. } = self;
        in_flight.iter_mut().for_each(Messages::clear);
        let Some((responses, sent)) = in_flight.split_last_mut() else { return Ok(()) };
        for (list, (messages, report)) in (0..).zip(sent.iter_mut().zip(reports)) {
            std::mem::swap(messages, &mut report.sent);
            let place = |index| (messages.get(index).sender(), Place { list, index: index as u32 });
            order.extend((0..messages.count()).map(place));
        }
        order.sort_by_key(|&(sender, _)| sender);
        *has_messages = false;
        let mut deliver = |tile: usize, place| {
            inboxes[tile].push(place);
            (dues[tile], *has_messages) = (Cycle::ZERO, true);
        };
        for (_, place) in order.drain(..) {
            let message = sent[place.list as usize].get(place.index as usize);
            chip.route(now, message, (responses, host), |tile| deliver(tile, place))?;
        }
        for index in 0..responses.count() {
            // A response has none of its own.
            let place = Place { list: sent.len() as u32, index: index as u32 };
            chip.route(now, responses.get(index), (&mut Messages::default(), host), |tile| deliver(tile, place))?;
        }
        Ok(())
    }
}
