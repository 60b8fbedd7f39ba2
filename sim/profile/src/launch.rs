//! One launch on one chip: its tiles, and the traffic of the whole chip while it runs.

use crate::ethernet::Ethernet;
use crate::kernels::{Kernel, Spent};
use crate::shares::share;
use crate::tile::TileRecord;
use crate::tracker::{Entry, KernelEvent};
use crate::tracks::Tracks;
use crate::traffic::Traffic;
use crate::verdict::Evidence;
use std::collections::BTreeMap;
use std::sync::Arc;
use ttsim_base::{ChipId, CoreId, CoreKind, TileId};
use ttsim_chip::{Chip, ChipSpec, Speed, TileView};
use ttsim_debug::Enqueued;
use ttsim_reports::Op;
use ttsim_reports::npe::Command;
use ttsim_reports::page::Timeline;
use ttsim_reports::{Causes, EthernetTotals, LaunchStats, LinkPort, Measurements, Summary, TileStats};
use ttsim_traces::{Cycle, Noc0Coord, Utilisation};

/// Longer than a go message takes to cross the chip, and shorter than the round trip between two launches.
const STRAGGLER_CYCLES: u32 = 400;
/// A launch's NoC trace is sorted in memory, so later commands are left out.
pub(crate) const MOST_COMMANDS: u64 = 1 << 22;
/// The order in which kernels are named: the compute kernel says most of a launch.
const NAMING: [CoreKind; 5] = [CoreKind::Trisc1, CoreKind::Trisc0, CoreKind::Trisc2, CoreKind::Ncrisc, CoreKind::Brisc];

/// Sorts tiles as statistics list them.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct RowMajor {
    y: u8,
    x: u8,
}

impl RowMajor {
    fn of(Noc0Coord { x, y }: Noc0Coord) -> Self {
        Self { y, x }
    }
}

pub(crate) struct Launch {
    pub(crate) index: u64,
    pub(crate) chip: ChipId,
    /// Whether `--timed` or `--only` names it.
    pub(crate) is_wanted: bool,
    /// What the host knows of it. The op is looked up last, when its outputs are known too.
    pub(crate) enqueued: Enqueued,
    pub(crate) op: Option<Op>,
    /// The chip's switches of speed when the launch began, for as long as all of it has been timed.
    timed_since: Option<u64>,
    /// Launches that overlap are in different lanes.
    pub(crate) lane: u32,
    id: u32,
    pub(crate) is_loaded: bool,
    /// The first start that was heard of. Another tile's may be up to a window earlier.
    pub(crate) origin: Cycle,
    end: Cycle,
    running: u32,
    finished: bool,
    tiles: BTreeMap<RowMajor, TileRecord>,
    traffic: Traffic,
    /// Whether a kernel has sent a NoC command to a linked Ethernet tile.
    addresses_links: bool,
    pub(crate) spent: Spent,
    /// The commands that a NoC trace wants.
    pub(crate) commands: u64,
}

impl Launch {
    /// `is_wanted` is `None` unless the user has chosen the launches to time. One that is left out then has no cycles,
    /// even if it happens to end before the speed has changed.
    pub(crate) fn new(
        (chip, ethernet): (&Chip, &Ethernet),
        (index, lane): (u64, u32),
        id: u32,
        first: &Entry,
        is_wanted: Option<bool>,
    ) -> Self {
        let timed_since = (chip.speed() == Speed::Timed && is_wanted != Some(false)).then(|| chip.speed_changes());
        let traffic = timed_since.map(|_| Traffic::begin(chip, ethernet)).unwrap_or_default();
        Self {
            index,
            chip: chip.id(),
            is_wanted: is_wanted == Some(true),
            enqueued: Enqueued::default(),
            op: None,
            timed_since,
            lane,
            id,
            is_loaded: first.slot.is_none(),
            origin: first.at,
            end: first.at,
            running: 0,
            finished: true,
            tiles: BTreeMap::new(),
            traffic,
            addresses_links: false,
            spent: Spent::default(),
            commands: 0,
        }
    }

    pub(crate) fn tile(&self, id: TileId) -> Option<&TileRecord> {
        self.tiles.get(&RowMajor::of(id.place))
    }

    pub(crate) fn has(&self, id: TileId) -> bool {
        self.tile(id).is_some()
    }

    pub(crate) fn is_running(&self) -> bool {
        self.running > 0
    }

    /// Whether it has ended so long before `now` that no further tile is expected.
    pub(crate) fn is_over(&self, now: Cycle) -> bool {
        !self.is_running() && now > self.end + STRAGGLER_CYCLES
    }

    /// Whether all of it has been timed so far.
    pub(crate) fn is_timed(&self) -> bool {
        self.timed_since.is_some()
    }

    /// Drops its times, once it has ended.
    pub(crate) fn forget_times(&mut self) {
        self.timed_since = None;
    }

    /// The kernel of its first math thread.
    pub(crate) fn compute_kernel(&self) -> Option<&Kernel> {
        self.tiles.values().find_map(|tile| Some(&*tile.cores[CoreKind::Trisc1.index()].as_ref()?.kernel))
    }

    /// Whether a tile that begins an order with this number is part of the launch.
    pub(crate) fn takes(&self, tile: TileId, id: u32, at: Cycle) -> bool {
        id == self.id && !self.has(tile) && (id != 0 || self.is_running() || at <= self.end + STRAGGLER_CYCLES)
    }

    pub(crate) fn add(&mut self, id: TileId, tile: TileRecord) {
        self.tiles.insert(RowMajor::of(id.place), tile);
    }

    /// Whether all of it has been timed, up to an event of its own that is being taken.
    fn is_still_timed(&mut self, chip: &Chip, tracks: &mut Tracks) -> bool {
        if self.timed_since.take_if(|changes| *changes != chip.speed_changes()).is_some() {
            self.tiles.values().for_each(|tile| tile.end_tracks(tracks));
        }
        self.timed_since.is_some()
    }

    pub(crate) fn enter(&mut self, chip: &Chip, core: CoreId, kernel: Arc<Kernel>, at: Cycle, tracks: &mut Tracks) {
        let tracks = if self.is_still_timed(chip, tracks) { tracks } else { &mut Tracks::default() };
        if let Some(tile) = self.tiles.get_mut(&RowMajor::of(core.tile.place)) {
            tile.enter(core.kind, kernel, at, tracks);
            self.running += 1;
        }
    }

    pub(crate) fn take(
        &mut self,
        (chip, ethernet): (&Chip, &Ethernet),
        view: TileView,
        event: KernelEvent,
        tracks: &mut Tracks,
    ) {
        let tracks = match self.is_still_timed(chip, tracks) {
            true => tracks,
            false if matches!(event, KernelEvent::Left(..)) => &mut Tracks::default(),
            false => return,
        };
        let Some(tile) = self.tiles.get_mut(&RowMajor::of(view.id().place)) else { return };
        match event {
            KernelEvent::Stalled(core, stall) => tile.stalled(view, core, stall, ethernet, tracks),
            KernelEvent::StreamWrite(at, address, value) => tile.stored(view, at, (address, value), tracks),
            KernelEvent::Counters(at, counters) => tile.sampled(at, counters, tracks),
            KernelEvent::Command(at, request) => {
                self.addresses_links |= request.ends.iter().any(|&end| ethernet.is_linked(end));
                self.commands += u64::from(tile.commanded(at, request, self.commands < MOST_COMMANDS));
            }
            KernelEvent::Left(core, exit) => {
                let Some(kernel) = tile.leave(view, core, exit.at, tracks) else { return };
                self.spent.add(core, &kernel, &exit.cycles_by_pc);
                (self.end, self.running) = (self.end.max(exit.at), self.running - 1);
                self.finished &= exit.finished;
                if !self.is_running() {
                    self.take_totals(chip, |traffic| traffic.end(chip, ethernet));
                }
            }
            KernelEvent::Booted | KernelEvent::Entered(..) => {}
        }
    }

    /// Takes all that the chip has done since the last kernel's end to be the launch's work.
    pub(crate) fn take_landed_totals(&mut self, chip: &Chip) {
        self.take_totals(chip, |traffic| traffic.land(chip));
    }

    fn take_totals(&mut self, chip: &Chip, take_traffic: impl FnOnce(&mut Traffic)) {
        if self.timed_since.is_none() {
            return;
        }
        take_traffic(&mut self.traffic);
        for tile in self.tiles.values_mut() {
            tile.last_counters = chip.tile(tile.id.place).map_or(tile.last_counters, TileView::counters);
        }
    }

    pub(crate) fn timelines(&self) -> Vec<&Timeline> {
        self.tiles.values().filter_map(|tile| tile.timeline.as_ref()).collect()
    }

    pub(crate) fn commands_of(&self, place: Noc0Coord, core: &str) -> &[Command] {
        let core = CoreKind::ALL.into_iter().position(|kind| kind.name() == core);
        core.and_then(|core| self.tiles.get(&RowMajor::of(place))?.cores[core].as_ref())
            .map_or(&[], |core| &core.commands)
    }

    fn kernel_names(&self) -> Vec<String> {
        let mut names = Vec::new();
        for core in
            NAMING.into_iter().flat_map(|core| self.tiles.values().flat_map(move |tile| &tile.cores[core.index()]))
        {
            if !names.contains(&core.kernel.name) {
                names.push(core.kernel.name.clone());
            }
        }
        names
    }

    /// Its statistics, and the place among their tiles of the one that tells most. `is_mesh` says that the machine
    /// has several chips.
    pub(crate) fn stats(&self, spec: &ChipSpec, is_mesh: bool) -> (LaunchStats, usize) {
        let (index, kernels, tile_count) = (self.index, self.kernel_names(), self.tiles.len() as u32);
        let mut summary = Summary { index, kernels, finished: self.finished, tile_count, ..Summary::default() };
        (summary.op, summary.regions) = (self.op.clone(), self.enqueued.regions.clone());
        summary.chip = is_mesh.then_some(self.chip.0);
        if self.timed_since.is_none() {
            return (LaunchStats { summary, ..LaunchStats::default() }, 0);
        }
        let starts = self.tiles.values().flat_map(|tile| tile.cores.iter().flatten()).map(|core| core.start);
        let start = starts.fold(self.origin, Cycle::min);
        let cycles = self.end.since(start);
        let tiles: Vec<_> = self.tiles.values().map(|tile| tile.stats(cycles)).collect();
        let (links, dram) = (self.traffic.links(), self.traffic.controllers(start..self.end, spec.clock_mhz));
        let mut causes = Causes::new();
        for (&cause, cycles) in tiles.iter().flat_map(|tile| &tile.cores).flat_map(|core| &core.causes) {
            *causes.entry(cause).or_default() += cycles;
        }
        let unit = |busy: fn(&TileStats) -> u64| share(tiles.iter().map(busy).sum(), cycles, tiles.len());
        let hops = links.iter().filter(|link| matches!(link.port, LinkPort::X | LinkPort::Y));
        let ethernet_links = self.traffic.ethernet_links();
        let busy = ethernet_links.iter().flat_map(|link| [link.sent.busy_cycles, link.received.busy_cycles]);
        let wait = tiles.iter().flat_map(|tile| &tile.cores).filter_map(|core| core.ethernet_wait_cycles).max();
        // What only passes through the chip, or is left over from an earlier launch, does not limit this one.
        let ethernet = if self.addresses_links || wait.is_some() { &ethernet_links[..] } else { &[] };
        let (channels, clock_mhz) = (spec.dram_channels(), spec.clock_mhz);
        let evidence = Evidence { cycles, clock_mhz, tiles: &tiles, links: &links, dram: &dram, channels, ethernet };
        let (verdict, focus) = evidence.verdict(self.finished);
        summary.measured = Some(Measurements {
            start: start.0,
            cycles,
            verdict,
            utilisation: Utilisation {
                unpack: unit(|tile| tile.busy.unpack),
                fpu: unit(|tile| tile.busy.fpu),
                sfpu: unit(|tile| tile.busy.sfpu),
                pack: unit(|tile| tile.busy.pack),
                noc: share(hops.map(|link| link.flits).sum(), cycles, self.traffic.hops()),
                dram: share(dram.iter().map(|channel| channel.busy_cycles).sum(), cycles, dram.len()),
            },
            hottest_link: share(links.iter().map(|link| link.flits).max().unwrap_or(0), cycles, 1),
            dram_read_bytes: dram.iter().map(|channel| channel.read_bytes).sum(),
            dram_written_bytes: dram.iter().map(|channel| channel.written_bytes).sum(),
            l1_bank_conflicts: tiles.iter().map(|tile| tile.l1_bank_conflicts).sum(),
            causes,
            ethernet: is_mesh.then(|| EthernetTotals {
                sent_bytes: ethernet_links.iter().map(|link| link.sent.bytes).sum(),
                received_bytes: ethernet_links.iter().map(|link| link.received.bytes).sum(),
                hottest_link: share(busy.max().unwrap_or(0), cycles, 1),
                wait: share(wait.unwrap_or(0), cycles, 1),
            }),
        });
        (LaunchStats { summary, tiles, links, dram, ethernet_links }, focus)
    }
}
