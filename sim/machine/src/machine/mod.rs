//! The chips, their clock, and all that can be done to them from outside.

mod run;

use crate::console::Console;
use crate::discovery;
use crate::exits::{Exits, Failure};
use crate::scheduler::{Scheduler, TileNumber};
use crate::stats;
use crate::subscribers::{Source, Subscriber, Subscribers, Subscription};
use borsh::{BorshDeserialize, BorshSerialize};
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;
use ttsim_base::{Breach, ChipId, CoreId, Event, EventMask, Fault, HostAccess, Interest, TileId};
use ttsim_chip::{
    BarRegister, Chip, ChipSpec, Cluster, DecodeCache, LinkEnd, Options, PcieTile, Registers, Setup, Speed, Start,
    Tile, TileKind, TileView,
};
use ttsim_traces::{Cycle, Stats};

/// Why [`Machine::run`] returned.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The cycle asked for has come.
    Reached,
    /// A core made the exit call with a status other than 0, or all that were started made it and their work is done.
    Exited(i32),
    /// Nothing can happen any more without a write from outside.
    Stuck,
    /// The program broke a rule, or used what is not modelled.
    Fault(Fault),
}

/// How far a run has come, and what it has given so far.
#[derive(Default, BorshSerialize, BorshDeserialize)]
struct RunState {
    /// The first cycle that has not been simulated.
    horizon: Cycle,
    /// Where the run ended, once it has.
    ended: Option<Cycle>,
    /// Whether any time has passed in instant mode.
    is_nominal: bool,
    /// Whether the run is to go over to the other speed as soon as it can.
    changes_speed: bool,
    console: Console,
    exits: Exits,
}

/// Chips that share one clock, as a booted board presents them.
pub struct Machine {
    cluster: Cluster,
    chips: Vec<Chip>,
    run: RunState,
    scheduler: Scheduler,
    subscribers: Subscribers,
    /// The tiles in which a host has started a core since time last passed.
    released: BTreeSet<TileNumber>,
    /// The bytes of the host's last access that was delivered. The tiles of a multicast share them.
    host_data: Arc<[u8]>,
    /// See [`Self::leave_idle_tiles_behind`].
    is_unwatched: bool,
    /// See [`HostPort::take_iatu_writes`](crate::HostPort::take_iatu_writes).
    pub(crate) iatu_writes: BTreeMap<(ChipId, u64), u32>,
}

impl Machine {
    /// A chip or a cluster. Every core is in reset, but for those that run the base firmware of a link.
    pub fn new(cluster: impl Into<Cluster>, options: Options) -> io::Result<Self> {
        let (cluster, mut chips) = (cluster.into(), Vec::new());
        for ((spec, socket), id) in cluster.chips().iter().zip(cluster.sockets()).zip(0..=u8::MAX) {
            chips.push(Chip::new(ChipId(id), Setup { spec: spec.clone(), options: options.clone() }, socket)?);
        }
        for link in cluster.links() {
            let [a, b] = link.ends.map(|end| cluster.tile(end));
            for (own, peer) in [(a, b), (b, a)] {
                let Chip { tiles, setup, .. } = &mut chips[own.chip.index()];
                let index = setup.spec.layout.tile_index(own.place).expect("a link ends in an Ethernet tile");
                tiles[index].connect(setup, link, peer).map_err(io::Error::other)?;
            }
        }
        for chip in &mut chips {
            for channel in 0..chip.spec().layout.ethernet.len() as u8 {
                let end = LinkEnd { chip: chip.id(), channel };
                for (address, word) in discovery::words(&cluster, end) {
                    chip.preset(cluster.tile(end).place, address, word).map_err(io::Error::other)?;
                }
            }
        }
        let (scheduler, (run, subscribers, released, host_data, iatu_writes)) =
            (Scheduler::new(&chips), Default::default());
        Ok(Self { cluster, chips, run, scheduler, subscribers, released, host_data, is_unwatched: false, iatu_writes })
    }

    /// The description of the chips and their links.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// The chips, by their numbers.
    pub fn chips(&self) -> &[Chip] {
        &self.chips
    }

    /// One of them.
    pub fn chip(&self, id: ChipId) -> &Chip {
        &self.chips[id.index()]
    }

    /// The description of the first chip.
    pub fn spec(&self) -> &ChipSpec {
        self.chip(ChipId::FIRST).spec()
    }

    /// How the chips are simulated.
    pub fn options(&self) -> &Options {
        &self.chip(ChipId::FIRST).setup.options
    }

    /// The tiles that have cores.
    pub fn tiles(&self) -> impl Iterator<Item = TileView<'_>> {
        self.chips.iter().flat_map(Chip::views)
    }

    /// A tile, if it has cores.
    pub fn tile(&self, id: TileId) -> Option<TileView<'_>> {
        self.chips.get(id.chip.index())?.tile(id.place)
    }

    /// The cycle in which the run ended or, until it has, the [horizon](Self::horizon).
    pub fn now(&self) -> Cycle {
        self.run.ended.unwrap_or(self.run.horizon)
    }

    /// The first cycle that has not been simulated, even once the run has ended.
    pub fn horizon(&self) -> Cycle {
        self.run.horizon
    }

    /// The speed at which the chips run now.
    pub fn speed(&self) -> Speed {
        self.chips[0].speed()
    }

    /// Asks for a speed. The timed one begins at once, and the instant one as soon as no packet is in the NoCs.
    pub fn set_speed(&mut self, speed: Speed) {
        self.run.changes_speed = speed != self.speed();
        self.change_speed_if_due();
    }

    /// Whether any time has passed in instant mode, so that the clock is no count of real cycles.
    pub fn has_nominal_clock(&self) -> bool {
        self.run.is_nominal
    }

    /// Nothing but spins happens before this cycle.
    pub fn next_activity(&self) -> Cycle {
        self.scheduler.next_due(&self.chips).max(self.run.horizon)
    }

    /// The statistics of the run so far.
    pub fn stats(&self) -> Stats {
        stats::totals(&self.chips, self.now())
    }

    /// What the guest has printed since the last call. Lines are held back until they, or the run, end.
    pub fn take_output(&mut self) -> Vec<u8> {
        self.run.console.take(self.run.ended.is_some())
    }

    /// The same with the unfinished lines, for a caller that will not run the machine on.
    pub fn take_last_output(&mut self) -> Vec<u8> {
        self.run.console.take(true)
    }

    /// The first exit call with a status other than 0, for a host that has no other way to learn of it.
    pub(crate) fn failed_exit(&self) -> Option<Fault> {
        let Failure { at, tile, status } = self.run.exits.failure?;
        let breach = Breach::rule(format!("a core made the exit call with status {status}"));
        Some(Fault { at, tile: self.chip(tile.chip).tiles[tile.index].id(), breach })
    }

    fn chip_mut(&mut self, id: ChipId) -> Result<&mut Chip, Breach> {
        self.chips.get_mut(id.index()).ok_or_else(|| Breach::rule(format!("the machine has no chip {}", id.0)))
    }

    fn number(&self, tile: TileId) -> Option<TileNumber> {
        let index = self.chips.get(tile.chip.index())?.spec().layout.tile_index(tile.place)?;
        Some(TileNumber { chip: tile.chip, index })
    }

    fn number_of_core(&self, core: CoreId) -> Result<TileNumber, Breach> {
        let number = self.number(core.tile).filter(|_| self.tile(core.tile).is_some_and(|tile| tile.has(core.kind)));
        number.ok_or_else(|| Breach::rule(format!("the tile at {} has no {}", core.tile.place, core.kind)))
    }

    /// Brings a tile up to the present, if it has been left behind.
    pub(crate) fn catch_up_tile(&mut self, tile: TileId) {
        if let Some(number) = self.number(tile) {
            self.scheduler.catch_up_tile(&mut self.chips, number, self.run.horizon);
        }
    }

    /// Changes a tile between two windows, and delivers the events of that.
    fn change_tile<T>(&mut self, number: TileNumber, change: impl FnOnce(&mut Tile, &Setup, Cycle) -> T) -> T {
        let result = self.apply(number, change);
        self.deliver(number);
        result
    }

    /// The same for a change that may have to run a parked core first.
    fn change_core<T>(
        &mut self,
        number: TileNumber,
        change: impl FnOnce(&mut Tile, &Setup, &mut DecodeCache, Cycle) -> T,
    ) -> T {
        self.scheduler.catch_up_tile(&mut self.chips, number, self.run.horizon);
        let chip = &mut self.chips[number.chip.index()];
        let code = self.scheduler.decode_cache(chip);
        let result = change(&mut chip.tiles[number.index], &chip.setup, code, self.run.horizon);
        self.change_tile(number, |_, _, _| result)
    }

    /// The same for a host's access. If that starts a core, the events wait until time passes: a host may release a core
    /// before it has said all about the core's program.
    fn access_tile<T>(&mut self, number: TileNumber, access: impl FnOnce(&mut Tile, &Setup, Cycle) -> T) -> T {
        let result = self.apply(number, access);
        let tile = &self.chip(number.chip).tiles[number.index];
        if tile.events().has(EventMask::PROGRAM) {
            self.released.insert(number);
        } else if tile.has_events() {
            self.deliver(number);
        }
        result
    }

    fn apply<T>(&mut self, number: TileNumber, change: impl FnOnce(&mut Tile, &Setup, Cycle) -> T) -> T {
        self.scheduler.catch_up_tile(&mut self.chips, number, self.run.horizon);
        let Chip { tiles, setup, .. } = &mut self.chips[number.chip.index()];
        tiles[number.index].forget_heartbeat();
        let result = change(&mut tiles[number.index], setup, self.run.horizon);
        self.scheduler.set_due(number, tiles[number.index].due());
        result
    }

    /// Reads L1, registers or DRAM from outside. This takes no simulated time.
    pub fn read(&mut self, tile: TileId, address: u64, into: &mut [u8]) -> Result<(), Breach> {
        match self.number(tile) {
            Some(number) => self.access_tile(number, |tile, setup, now| tile.read(setup, now, address, into)),
            None => self.chip_mut(tile.chip)?.read_coreless(tile.place, address, into),
        }?;
        self.deliver_host_access(tile, address, false, into);
        Ok(())
    }

    /// Writes L1, registers or DRAM from outside. This takes no simulated time.
    pub fn write(&mut self, tile: TileId, address: u64, data: &[u8]) -> Result<(), Breach> {
        self.deliver_host_access(tile, address, true, data);
        match self.number(tile) {
            Some(number) => self.access_tile(number, |tile, setup, now| tile.write(setup, now, address, data)),
            None => self.chip_mut(tile.chip)?.write_coreless(tile.place, address, data),
        }
    }

    /// [`Self::read`] for a host program, which must see the firmware's heartbeats advance.
    pub(crate) fn read_for_host(&mut self, tile: TileId, address: u64, into: &mut [u8]) -> Result<(), Breach> {
        if let Some(count) = self.tile(tile).and_then(|tile| discovery::next_beat(tile, address, into.len())) {
            self.write(tile, address, &count.to_le_bytes())?;
        }
        self.read(tile, address, into)
    }

    pub(crate) fn pcie_mut(&mut self, chip: ChipId) -> &mut PcieTile {
        &mut self.chips[chip.index()].pcie
    }

    pub(crate) fn load_bar_register(&mut self, chip: ChipId, register: BarRegister) -> Result<u32, Breach> {
        self.chips[chip.index()].load_bar_register(register)
    }

    pub(crate) fn store_bar_register(&mut self, chip: ChipId, register: BarRegister, value: u32) -> Result<(), Breach> {
        self.chips[chip.index()].store_bar_register(register, value)
    }

    /// Starts a core as a loader does. The run then waits for its exit call.
    pub fn start(&mut self, core: CoreId, start: &Start) -> Result<(), Breach> {
        let number = self.number_of_core(core)?;
        self.change_tile(number, |tile, setup, now| tile.start(setup, core.kind, start, now))?;
        self.run.exits.expect(number, core.kind);
        self.run.ended = None;
        Ok(())
    }

    /// Writes a core's own RAM, L1 or registers, as a debugger does. The tile's caches forget what they held.
    pub fn write_as(&mut self, core: CoreId, address: u32, data: &[u8]) -> Result<(), Breach> {
        let number = self.number_of_core(core)?;
        self.change_core(number, |tile, setup, code, now| tile.write_as(setup, code, core.kind, now, address, data))
    }

    /// Sets a core's registers, if there is such a core.
    pub fn set_registers(&mut self, core: CoreId, registers: &Registers) {
        if let Ok(number) = self.number_of_core(core) {
            self.change_core(number, |tile, setup, code, now| {
                tile.set_registers(setup, code, core.kind, now, registers)
            });
        }
    }

    /// Brings a parked core up to the present, if there is such a core.
    pub fn follow_spin(&mut self, core: CoreId) {
        if let Ok(number) = self.number_of_core(core) {
            self.change_core(number, |tile, setup, code, now| tile.follow_spin(setup, code, core.kind, now));
        }
    }

    /// Has the machine hold a subscriber, and deliver to it the classes that `interest` names for each kind of tile.
    pub fn subscribe<S: Subscriber>(
        &mut self,
        subscriber: S,
        interest: impl Fn(TileKind) -> EventMask,
    ) -> Subscription<S> {
        self.catch_up();
        self.subscribers.add(&mut self.chips, subscriber, interest)
    }

    /// Changes what a subscriber wants of one tile.
    pub fn set_interest<S>(&mut self, subscription: &Subscription<S>, tile: TileId, interest: impl Into<Interest>) {
        let interest = interest.into();
        match self.number(tile).filter(|_| interest.mask.intersects(EventMask::RETIRED | EventMask::BREAKPOINTS)) {
            // A tile that is left behind would show neither in time.
            Some(number) => self.apply(number, |_, _, _| ()),
            None => self.catch_up_tile(tile),
        }
        self.subscribers.set_interest(&mut self.chips[tile.chip.index()], subscription, tile, interest);
    }

    /// Lends a subscriber out.
    pub fn subscriber<S: Subscriber>(&mut self, subscription: &Subscription<S>) -> &mut S {
        self.subscribers.get(subscription)
    }

    /// Gives a subscriber back.
    pub fn unsubscribe<S: Subscriber>(&mut self, subscription: Subscription<S>) -> S {
        self.subscribers.remove(&mut self.chips, subscription)
    }

    /// Delivers nothing more to the present subscribers, for a caller that will run the machine beyond the true run.
    pub fn mute_subscribers(&mut self) {
        self.subscribers.mute(&mut self.chips);
    }

    /// Delivers the events of the window that has just run.
    #[inline]
    fn deliver_window(&mut self) {
        for nth in 0..self.scheduler.tiles_with_events().len() {
            self.deliver(self.scheduler.tiles_with_events()[nth]);
        }
    }

    /// Empties a tile's log, and passes on what it has sent over its link.
    fn deliver(&mut self, number: TileNumber) {
        let chip = &mut self.chips[number.chip.index()];
        self.subscribers.deliver(chip, chip.tiles[number.index].id(), self.run.horizon, Source::Log(number.index));
        let log = chip.tiles[number.index].events();
        for (at, event) in if log.has(EventMask::PROGRAM) { log.events() } else { &[] } {
            match event {
                Event::Printed(core, text) => self.run.console.print(*at, (number, *core), text.to_vec()),
                Event::Exited(site, status) => self.run.exits.add(*at, number, site.core, *status),
                _ => {}
            }
        }
        chip.tiles[number.index].events_mut().clear();
        if let Some((peer, packets)) = chip.tiles[number.index].take_sent() {
            let peer = self.number(peer).expect("a link ends in an Ethernet tile");
            let due = self.chips[peer.chip.index()].tiles[peer.index].deliver_from_link(packets, self.run.horizon);
            self.scheduler.wake(peer, due);
        }
    }

    fn deliver_host_access(&mut self, tile: TileId, address: u64, writes: bool, data: &[u8]) {
        let (Some(chip), now) = (self.chips.get_mut(tile.chip.index()), self.run.horizon) else { return };
        if chip.spec().layout.kind(tile.place).is_some() && self.subscribers.want(chip, tile, EventMask::HOST) {
            if *self.host_data != *data {
                self.host_data = data.into();
            }
            let event = Event::Host(Box::new(HostAccess { address, writes, data: self.host_data.clone() }));
            self.subscribers.deliver(chip, tile, now, Source::Given(&[(now, event)]));
        }
    }

    /// Writes all that decides the rest of a run.
    pub fn save(&self, writer: &mut impl io::Write) -> io::Result<()> {
        self.run.serialize(writer)?;
        self.chips.iter().try_for_each(|chip| chip.save(writer))
    }

    /// Takes the state that [`Self::save`] wrote for a machine of the same chips and options. The caller has made sure
    /// of that, and that the bytes are intact.
    pub fn restore(&mut self, reader: &mut impl io::Read) -> io::Result<()> {
        self.run = RunState::deserialize_reader(reader)?;
        self.chips.iter_mut().try_for_each(|chip| chip.restore(reader))?;
        self.scheduler = Scheduler::new(&self.chips);
        self.subscribers.apply_all(&mut self.chips);
        Ok(())
    }
}
