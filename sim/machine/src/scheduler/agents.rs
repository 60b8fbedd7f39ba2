//! One chip's part of a window: its agents run, a group on each thread if that pays, and then its networks catch up.

use super::group::{Addressee, Earliest, Group, Members, Queues, run_steps};
use super::pool::Pool;
use super::strided::Strided;
use ttsim_base::Fault;
use ttsim_chip::{Chip, DecodeCache, DramChannel, HostMemory, Noc, PcieTile, Tile, TileKind, Window};
use ttsim_noc::Event;
use ttsim_traces::{Cycle, Noc0Coord};

/// With fewer agents awake, or fewer events from each network, a window is not worth sharing among threads.
const AGENTS_WORTH_SHARING: usize = 8;
const EVENTS_WORTH_SHARING: usize = 3;

/// An exponential average over windows, so that work does not move to and fro between the caches of the host's cores.
#[derive(Clone, Copy, Default)]
struct MovingAverage(usize);

impl MovingAverage {
    const WINDOWS: usize = 8;

    fn add(&mut self, count: usize) {
        self.0 = self.0 - self.0.div_ceil(Self::WINDOWS) + count;
    }

    fn reaches(self, count: usize) -> bool {
        self.0 >= count * Self::WINDOWS
    }
}

/// Where a router's arrivals go: the number of a group's queues, and the agent there.
type Route = Option<(usize, Addressee)>;

/// A chip's agents by thread. With four groups, group 1 has tiles 1, 5, 9 and so on, and likewise of the DRAM channels.
/// The PCIe tile calls the host, so it runs apart on the caller's thread.
pub(super) struct Agents {
    groups: Vec<Group>,
    /// For each group and then the PCIe tile, those for each NoC.
    queues: Vec<[Queues; 2]>,
    /// For each NoC and router.
    routes: [Vec<Route>; 2],
    pcie_due: Cycle,
    /// How many agents were awake in the last window.
    awake: usize,
    mean_awake: MovingAverage,
    /// Of the quieter network.
    mean_events: MovingAverage,
    /// The indices of the tiles that have logged events, in order.
    pub(super) tiles_with_events: Vec<usize>,
}

/// Runs the tasks on the pool's threads, or without one on the caller's.
#[inline]
fn run_all(pool: Option<&mut Pool>, tasks: impl Iterator<Item = impl FnMut() + Send>) {
    match pool {
        Some(pool) => pool.run_all(tasks),
        None => tasks.for_each(|mut task| task()),
    }
}

impl Agents {
    /// Deals the chip's agents out to `count` groups.
    pub(super) fn new(chip: &Chip, count: usize) -> Self {
        let layout = &chip.spec().layout;
        let group = |first: usize| {
            let tiles = chip.tiles.iter().skip(first).step_by(count);
            let channels = chip.dram.iter().skip(first).step_by(count).map(DramChannel::due);
            Group::new(tiles.clone().map(Tile::location).collect(), tiles.map(Tile::due).chain(channels).collect())
        };
        let groups: Vec<_> = (0..count).map(group).collect();
        let route = |place: Noc0Coord| {
            let (group, member, endpoint) = match layout.kind(place)? {
                TileKind::Pcie => (count, 0, 0),
                TileKind::Dram(channel) => {
                    let endpoint = layout.dram[channel].iter().position(|&end| end == place)?;
                    (channel % count, groups[channel % count].tiles + channel / count, endpoint)
                }
                _ => layout.tile_index(place).map(|tile| (tile % count, tile / count, 0))?,
            };
            Some((group, Addressee { member: member as u16, endpoint: endpoint as u8 }))
        };
        Self {
            routes: [0, 1].map(|noc| layout.routers(noc).map(route).collect()),
            groups,
            queues: (0..=count).map(|_| Default::default()).collect(),
            pcie_due: chip.pcie.due(),
            awake: 0,
            mean_awake: MovingAverage::default(),
            mean_events: MovingAverage::default(),
            tiles_with_events: Vec::new(),
        }
    }

    pub(super) fn set_due(&mut self, tile: usize, due: Cycle) {
        let count = self.groups.len();
        self.groups[tile % count].set_due(tile / count, due);
    }

    pub(super) fn due(&self, tile: usize) -> Cycle {
        self.groups[tile % self.groups.len()].due(tile / self.groups.len())
    }

    pub(super) fn earliest(&self) -> Earliest {
        self.groups.iter().map(Group::earliest).fold(Earliest::NONE.with(self.pcie_due), Earliest::merge)
    }

    /// Whether so many were awake in the last window that the next will hardly be longer than the least.
    pub(super) fn are_crowded(&self) -> bool {
        self.awake >= AGENTS_WORTH_SHARING
    }

    /// Makes every tile that is in use due in cycle `now`, as reference mode wants it.
    pub(super) fn wake_all(&mut self, chip: &mut Chip, now: Cycle) {
        for (index, tile) in chip.tiles.iter_mut().enumerate() {
            if tile.wake_all(now) {
                self.set_due(index, now);
            }
        }
    }

    fn each_group<'a>(
        &'a mut self,
        tiles: &'a mut [Tile],
        dram: &'a mut [DramChannel],
    ) -> impl Iterator<Item = (&'a mut Group, Members<'a>, &'a mut [Queues; 2])> {
        let members = Strided::deal(tiles, self.groups.len()).zip(Strided::deal(dram, self.groups.len()));
        let all = self.groups.iter_mut().zip(members).zip(&mut self.queues);
        all.map(|((group, (tiles, channels)), queues)| (group, Members { tiles, channels }, queues))
    }

    /// Runs every agent that is due in the window. Returns where it ended, or the earliest fault in it.
    pub(super) fn run(
        &mut self,
        chip: &mut Chip,
        window: Window,
        pool: Option<&mut Pool>,
        caches: &mut [DecodeCache],
        host: &mut dyn HostMemory,
    ) -> Result<Cycle, Fault> {
        let Chip { setup, tiles, dram, pcie, nocs, .. } = chip;
        let (setup, nocs) = (&*setup, &*nocs);
        let pool = pool.filter(|_| self.mean_awake.reaches(AGENTS_WORTH_SHARING));
        let tasks = self.each_group(tiles, dram).zip(caches).map(|((group, mut members, queues), cache)| {
            move || {
                group.deliver(&mut members, nocs, queues);
                group.run(setup, cache.of(setup.spec.arch), &mut members, &mut Queues::links(queues, nocs), window);
            }
        });
        run_all(pool, tasks);

        let (count, mut end, mut awake) = (self.groups.len(), window.end, 0);
        // Faults and events are numbered by agent, since their order must not depend on the groups.
        let mut faults = Vec::new();
        for (first, group) in self.groups.iter_mut().enumerate() {
            let (own_tiles, report) = (group.tiles, &mut group.report);
            let agent = |member: usize| match member.checked_sub(own_tiles) {
                None => first + member * count,
                Some(channel) => tiles.len() + first + channel * count,
            };
            (end, awake) = (end.min(report.end), awake + report.awake);
            if !(report.faults.is_empty() && report.with_events.is_empty()) {
                faults.extend(report.faults.drain(..).map(|(member, fault)| (agent(member), fault)));
                self.tiles_with_events.extend(report.with_events.drain(..).map(agent));
            }
        }
        self.awake = awake;
        self.mean_awake.add(awake);
        if self.pcie_due < window.end {
            let links = &mut Queues::links(&mut self.queues[count], nocs);
            match run_steps(pcie, window, PcieTile::due, |pcie, now| pcie.step(now, links, host)) {
                Ok(reached) => end = end.min(reached),
                Err(fault) => faults.push((usize::MAX, fault)),
            }
            self.pcie_due = pcie.due();
        }
        if !self.tiles_with_events.is_empty() {
            super::return_remote_notes(chip, &mut self.tiles_with_events);
        }
        faults.into_iter().min_by_key(|(agent, fault)| (fault.at, *agent)).map_or(Ok(end), |(_, fault)| Err(fault))
    }

    /// Lets the networks empty the outboxes and run to `until`. What comes out of them waits in the groups' inboxes.
    pub(super) fn run_networks(&mut self, chip: &mut Chip, until: Cycle, pool: Option<&mut Pool>) {
        let pool = pool.filter(|_| self.mean_events.reaches(EVENTS_WORTH_SHARING));
        let all = chip.nocs.iter_mut().zip(Strided::deal(self.queues.as_flattened_mut(), 2)).zip(&self.routes);
        run_all(pool, all.map(|((noc, mut queues), routes)| move || run_network(noc, &mut queues, routes, until)));
        self.mean_events.add(chip.nocs[0].arrivals().len().min(chip.nocs[1].arrivals().len()));

        for (noc, Queues { inbox, .. }) in self.queues.last_mut().into_iter().flatten().enumerate() {
            if !inbox.is_empty() {
                inbox.drain(..).for_each(|(_, event)| chip.pcie.deliver(noc, event));
                self.pcie_due = chip.pcie.due();
            }
        }
    }

    /// Hands what is in the inboxes to the NIUs, as each group would at the start of its next window.
    pub(super) fn deliver(&mut self, chip: &mut Chip) {
        for (group, mut members, queues) in self.each_group(&mut chip.tiles, &mut chip.dram) {
            group.deliver(&mut members, &chip.nocs, queues);
        }
    }
}

fn run_network(noc: &mut Noc, queues: &mut Strided<Queues>, routes: &[Route], until: Cycle) {
    let mut number = 0;
    while let Some(Queues { outbox, .. }) = queues.get(number) {
        if outbox.messages() != 0 {
            noc.collect(outbox);
        }
        number += 1;
    }
    noc.advance(until);
    for &event in noc.arrivals() {
        let (Event::Delivered { node, .. } | Event::Drained { node, .. }) = event;
        let (group, addressee) =
            routes[noc.router(node)].expect("commands are checked, and only Tensix tiles take multicasts");
        queues.get(group).expect("each group has queues").inbox.push((addressee, event));
    }
}
