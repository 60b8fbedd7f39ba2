//! The chips, their clock, and all that can be done to them from outside.

use crate::console::Console;
use crate::exits::{Exits, Failure};
use crate::scheduler::{Scheduler, TileNumber};
use crate::stats;
use crate::subscribers::{Source, Subscriber, Subscribers, Subscription};
use borsh::{BorshDeserialize, BorshSerialize};
use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;
use ttsim_base::{Breach, ChipId, CoreId, Event, EventMask, Fault, HostAccess, Interest, TileId};
use ttsim_chip::{
    BarRegister, Chip, ChipSpec, DecodeCache, HostMemory, NoHost, Options, Registers, Setup, Speed, Start, Tile,
    TileKind, TileView, Window,
};
use ttsim_traces::{Cycle, Stats};

/// Leaves room to count a cycle's turns in the same number.
const LAST_CYCLE: Cycle = Cycle(1 << 56);
/// After the last exit call, work in flight is given this long to end.
const DRAIN_CYCLES: u32 = 1 << 20;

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
    /// Whether any time has passed at the instant speed.
    is_nominal: bool,
    /// Whether the run is to go over to the other speed as soon as it can.
    changes_speed: bool,
    console: Console,
    exits: Exits,
}

/// Chips that share one clock, as a booted board presents them.
pub struct Machine {
    chips: Vec<Chip>,
    run: RunState,
    scheduler: Scheduler,
    subscribers: Subscribers,
    /// The tiles in which a host has started a core since time last passed.
    released: BTreeSet<TileNumber>,
    /// The bytes of the host's last access that was delivered. The tiles of a multicast share them.
    host_data: Arc<[u8]>,
    /// See [`Self::unwatched`].
    unwatched_until: Cycle,
}

impl Machine {
    /// One chip, with every core in reset.
    pub fn new(spec: ChipSpec, options: Options) -> io::Result<Self> {
        Self::of_chips(vec![spec], options)
    }

    /// From 1 to 256 chips, with every core in reset. No link joins them.
    pub fn of_chips(specs: Vec<ChipSpec>, options: Options) -> io::Result<Self> {
        if !(1..=256).contains(&specs.len()) {
            return Err(io::Error::other(format!("a machine has 1 to 256 chips, not {}", specs.len())));
        }
        let chip = |(spec, id)| Chip::new(ChipId(id), Setup { spec, options: options.clone() });
        let chips = specs.into_iter().zip(0..=u8::MAX).map(chip).collect::<io::Result<Vec<_>>>()?;
        let (scheduler, (run, subscribers, released, host_data)) = (Scheduler::new(&chips), Default::default());
        Ok(Self { chips, run, scheduler, subscribers, released, host_data, unwatched_until: Cycle::ZERO })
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

    /// Whether any time has passed at the instant speed, so that the clock is no count of real cycles.
    pub fn has_nominal_clock(&self) -> bool {
        self.run.is_nominal
    }

    /// Makes the change of speed that a caller or a subscriber has asked for, if nothing is in flight.
    #[inline]
    fn change_speed_if_due(&mut self) {
        if let Some(speed) = self.subscribers.wanted_speed.take() {
            self.run.changes_speed = speed != self.speed();
        }
        if self.run.changes_speed && !self.scheduler.holds_packets() && self.chips.iter().all(Chip::has_empty_networks)
        {
            if self.speed() == Speed::Instant {
                self.run.horizon = self.chips.iter().map(Chip::earliest_timed_cycle).fold(self.run.horizon, Cycle::max);
            }
            self.scheduler.catch_up(&mut self.chips, self.run.horizon);
            self.chips.iter_mut().for_each(|chip| chip.change_speed(self.run.horizon));
            self.scheduler.change_speed(&self.chips);
            self.subscribers.apply_all(&mut self.chips);
            self.run.changes_speed = false;
        }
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

    /// Simulates up to cycle `until`, with no host. At the timed speed, runs in slices give the same result as one run.
    pub fn run(&mut self, until: Cycle) -> Stop {
        self.run.ended = None;
        let stop = self.run_with_host(until, &mut NoHost);
        if stop == Stop::Stuck {
            self.run.ended = self.chips.iter().map(Chip::stuck_since).chain(self.run.exits.last).max();
        }
        stop
    }

    /// Simulates up to cycle `until`, with a host's memory behind the PCIe tiles.
    pub fn run_with_host(&mut self, until: Cycle, host: &mut dyn HostMemory) -> Stop {
        let until = until.min(LAST_CYCLE);
        self.scheduler.begin_call();
        while let Some(tile) = self.released.pop_first() {
            self.deliver(tile);
        }
        loop {
            self.change_speed_if_due();
            let (now, holds_packets) = (self.run.horizon, self.scheduler.holds_packets());
            let pauses = holds_packets && (self.run.changes_speed || self.run.exits.failure.is_some());
            let window = self.scheduler.plan(&self.chips, now, if pauses { now } else { until });
            if !holds_packets && let Some(status) = self.exit_status(window.is_none()) {
                self.scheduler.catch_up(&mut self.chips, now);
                return Stop::Exited(status);
            }
            let Some(window) = window else { return Stop::Stuck };
            if now >= until && !holds_packets {
                return Stop::Reached;
            }
            self.run.is_nominal |= self.speed() == Speed::Instant;
            let window = Window { watched: window.watched.max(self.unwatched_until), ..window };
            let ran = self.scheduler.run_agents(&mut self.chips, self.run.horizon, window, host);
            self.deliver_window();
            let failed = self.run.exits.failure.map_or(Cycle::NEVER, |failure| failure.at);
            self.run.console.end_window(ran.as_ref().err().map_or(failed, |fault| fault.at));
            match ran {
                Ok(end) => {
                    self.run.horizon = end;
                    let may_change = self.run.changes_speed || self.subscribers.wanted_speed.is_some();
                    let goes_on = end < until && !may_change && !self.run.exits.end_the_run();
                    self.scheduler.run_networks(&mut self.chips, end, goes_on);
                }
                Err(fault) => {
                    (self.run.horizon, self.run.ended) = (self.run.horizon.max(fault.at), Some(fault.at));
                    self.scheduler.stop_networks(&mut self.chips);
                    self.scheduler.catch_up(&mut self.chips, self.run.horizon);
                    return Stop::Fault(fault);
                }
            }
        }
    }

    /// Makes several runs, to cycle `until` at most, between which the caller looks at no tile. Tiles can then be left
    /// behind from one run to the next.
    pub(crate) fn unwatched<T>(&mut self, until: Cycle, runs: impl FnOnce(&mut Self) -> T) -> T {
        self.unwatched_until = until;
        let result = runs(self);
        self.unwatched_until = Cycle::ZERO;
        self.scheduler.catch_up(&mut self.chips, self.run.horizon);
        result
    }

    /// Moves the clock of a machine in which nothing is due.
    pub fn skip_to(&mut self, cycle: Cycle) {
        self.run.ended = None;
        self.run.is_nominal |= self.speed() == Speed::Instant && self.run.horizon < cycle;
        while self.options().plain && self.speed() == Speed::Timed && self.run.horizon < cycle {
            self.scheduler.run_spins(&mut self.chips, self.run.horizon);
            self.deliver_window();
            self.run.horizon += 1;
        }
        self.run.horizon = self.run.horizon.max(cycle);
    }

    /// The status with which the run has ended, if it has.
    fn exit_status(&mut self, is_stuck: bool) -> Option<i32> {
        if let Some(Failure { at, status, .. }) = self.run.exits.failure {
            self.run.ended = Some(at);
            return Some(status);
        }
        let last_exit = self.run.exits.all_made_at()?;
        let is_draining = !is_stuck && self.chips.iter().any(Chip::has_work_in_flight);
        if is_draining && self.run.horizon < last_exit + DRAIN_CYCLES {
            return None;
        }
        self.run.ended = self.chips.iter().map(Chip::last_arrival).chain([last_exit]).max();
        for tile in TileNumber::all(&self.chips) {
            self.change_tile(tile, |tile, _, _| tile.note_unfinished_work());
        }
        Some(0)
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
        self.subscribers.add(&mut self.chips, subscriber, interest)
    }

    /// Changes what a subscriber wants of one tile.
    pub fn set_interest<S>(&mut self, subscription: &Subscription<S>, tile: TileId, interest: impl Into<Interest>) {
        self.subscribers.set_interest(&mut self.chips[tile.chip.index()], subscription, tile, interest.into());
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

    /// Empties a tile's log.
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
