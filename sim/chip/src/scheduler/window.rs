//! One window: the agents that are due run, a group on each thread if that pays, and then the networks catch up.

use super::group::{Earliest, Group, Members, run_steps};
use crate::chip::{Chip, Fault};
use crate::dram::DramChannel;
use crate::fabric::Noc;
use crate::niu::Links;
use crate::parcel::{Addressee, Parcel};
use crate::pcie::HostMemory;
use crate::spec::{Coord, Layout, TileKind};
use crate::strided::Strided;
use crate::tile::{Tile, Window};
use ttsim_noc::Event;
use ttsim_traces::Cycle;

/// With fewer agents awake, or fewer events from each network, a window is not worth sharing among threads.
const AGENTS_WORTH_SHARING: usize = 8;
const EVENTS_WORTH_SHARING: usize = 3;

/// A running mean, so that work does not move to and fro between the caches of the host's cores.
#[derive(Clone, Copy, Default)]
struct Lately(usize);

impl Lately {
    const WINDOWS: usize = 8;

    fn note(&mut self, count: usize) {
        self.0 = self.0 - self.0.div_ceil(Self::WINDOWS) + count;
    }

    fn reaches(self, count: usize) -> bool {
        self.0 >= count * Self::WINDOWS
    }
}

/// The agents by thread. Of n groups, each has every n-th tile and every n-th DRAM channel. The PCIe tile calls the
/// host, so it runs apart on the caller's thread.
pub(crate) struct Groups {
    groups: Vec<Group>,
    /// For each group and then the PCIe tile, one for each NoC.
    parcels: Vec<[Parcel; 2]>,
    /// For each NoC and router, which parcel its events go in.
    routes: [Vec<Option<(usize, Addressee)>>; 2],
    pcie_due: Cycle,
    /// How many agents were awake in the last window.
    awake: usize,
    awake_lately: Lately,
    /// Of the quieter network.
    events_lately: Lately,
}

impl Groups {
    pub(crate) fn new(count: usize, layout: &Layout, tiles: &[Tile], dram: &[DramChannel], pcie_due: Cycle) -> Self {
        let group = |first: usize| {
            let tiles = tiles.iter().skip(first).step_by(count).map(Tile::due);
            let channels = dram.iter().skip(first).step_by(count).map(DramChannel::due);
            Group::new(tiles.len(), tiles.chain(channels).collect())
        };
        let groups: Vec<_> = (0..count).map(group).collect();
        let route = |place: Coord| {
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
        let routes = [0, 1].map(|noc| {
            let nodes = layout.places().map(|Coord { x, y }| ttsim_noc::Node { x, y });
            nodes.map(|node| route(layout.place(noc, node))).collect()
        });
        let (parcels, lately) = ((0..=count).map(|_| Default::default()).collect(), Lately::default());
        Self { groups, parcels, routes, pcie_due, awake: 0, awake_lately: lately, events_lately: lately }
    }

    pub(super) fn set_due(&mut self, tile: usize, due: Cycle) {
        let count = self.groups.len();
        self.groups[tile % count].set_due(tile / count, due);
    }

    pub(super) fn earliest(&self) -> Earliest {
        let all = self.groups.iter().map(Group::earliest);
        all.fold(Earliest::NONE.with(self.pcie_due), |all, Earliest(first, second)| all.with(first).with(second))
    }

    /// Whether so many were awake in the last window that the next will hardly be longer than the least.
    pub(super) fn are_crowded(&self) -> bool {
        self.awake >= AGENTS_WORTH_SHARING
    }

    fn each<'a>(
        &'a mut self,
        tiles: &'a mut [Tile],
        dram: &'a mut [DramChannel],
    ) -> impl Iterator<Item = (&'a mut Group, Members<'a>, &'a mut [Parcel; 2])> {
        let members = Strided::deal(tiles, self.groups.len()).zip(Strided::deal(dram, self.groups.len()));
        let all = self.groups.iter_mut().zip(members).zip(&mut self.parcels);
        all.map(|((group, (tiles, channels)), parcels)| (group, Members { tiles, channels }, parcels))
    }
}

impl Chip {
    /// Runs every agent that is due in the window. Returns where it ended, or the earliest fault in it.
    pub(super) fn run_window(
        &mut self,
        window: Window,
        may_share: bool,
        host: &mut dyn HostMemory,
    ) -> Result<Cycle, Fault> {
        let Self { setup, groups, tiles, dram, pcie, fabric, pool, .. } = self;
        if setup.options.plain {
            for (index, tile) in tiles.iter_mut().enumerate() {
                if tile.rouse(self.now) {
                    groups.set_due(index, self.now);
                }
            }
        }
        let (setup, nocs) = (&*setup, &fabric.nocs);
        let shares = may_share && groups.awake_lately.reaches(AGENTS_WORTH_SHARING);
        let tasks = groups.each(tiles, dram).map(|(group, mut members, parcels)| {
            move || {
                group.deliver(&mut members, nocs, parcels);
                group.run(setup, &mut members, &mut Links { nocs, parcels }, window);
            }
        });
        pool.run_all(shares, tasks);

        let (count, mut end, mut awake) = (groups.groups.len(), window.end, 0);
        // Faults and news are numbered by agent, since their order must not depend on the groups.
        let (mut faults, mut news) = (Vec::new(), Vec::new());
        for (first, group) in groups.groups.iter_mut().enumerate() {
            let (own_tiles, report) = (group.tiles, &mut group.report);
            let agent = |member: usize| match member.checked_sub(own_tiles) {
                None => first + member * count,
                Some(channel) => tiles.len() + first + channel * count,
            };
            (end, awake) = (end.min(report.end), awake + report.awake);
            if !(report.faults.is_empty() && report.news.is_empty()) {
                faults.extend(report.faults.drain(..).map(|(member, fault)| (agent(member), fault)));
                news.extend(report.news.drain(..).map(agent));
            }
        }
        groups.awake = awake;
        groups.awake_lately.note(awake);
        if groups.pcie_due < window.end {
            let links = &mut Links { nocs, parcels: &mut groups.parcels[count] };
            match run_steps(pcie, window, |pcie| pcie.due(), |pcie, now| pcie.step(now, links, host)) {
                Ok(reached) => end = end.min(reached),
                Err(fault) => faults.push((usize::MAX, fault)),
            }
            groups.pcie_due = pcie.due();
        }
        news.sort_unstable();
        news.into_iter().for_each(|tile| self.take_news(tile));
        faults.into_iter().min_by_key(|(agent, fault)| (fault.at, *agent)).map_or(Ok(end), |(_, fault)| Err(fault))
    }

    /// Lets the networks take their messages and catch up. What comes out of them waits in the groups' parcels.
    pub(super) fn run_networks(&mut self, until: Cycle, may_share: bool) {
        let Groups { parcels, routes, pcie_due, events_lately, .. } = &mut self.groups;
        let shares = may_share && events_lately.reaches(EVENTS_WORTH_SHARING);
        let all = self.fabric.nocs.iter_mut().zip(Strided::deal(parcels.as_flattened_mut(), 2)).zip(&*routes);
        let tasks = all.map(|((noc, mut parcels), routes)| move || catch_up(noc, &mut parcels, routes, until));
        self.pool.run_all(shares, tasks);
        events_lately.note(self.fabric.nocs[0].events.len().min(self.fabric.nocs[1].events.len()));

        for (noc, parcel) in parcels.last_mut().into_iter().flatten().enumerate() {
            if !parcel.arrivals.is_empty() {
                parcel.arrivals.drain(..).for_each(|(_, event)| self.pcie.nius[noc].0.deliver(event));
                *pcie_due = self.pcie.due();
            }
        }
    }

    /// Hands the events in the parcels to the NIUs, as each group would at the start of its next window.
    pub(super) fn deliver(&mut self) {
        for (group, mut members, parcels) in self.groups.each(&mut self.tiles, &mut self.dram) {
            group.deliver(&mut members, &self.fabric.nocs, parcels);
        }
    }
}

fn catch_up(noc: &mut Noc, parcels: &mut Strided<Parcel>, routes: &[Option<(usize, Addressee)>], until: Cycle) {
    let mut number = 0;
    while let Some(parcel) = parcels.get(number) {
        if parcel.messages() != 0 {
            noc.collect(parcel);
        }
        number += 1;
    }
    noc.events.clear();
    noc.network.advance(until, &mut noc.events);
    for &event in &noc.events {
        let (Event::Delivered { node, .. } | Event::Drained { node, .. }) = event;
        let (group, addressee) =
            routes[noc.router(node)].expect("commands are checked, and only Tensix tiles take multicasts");
        parcels.get(group).expect("each group has a parcel").arrivals.push((addressee, event));
    }
}
