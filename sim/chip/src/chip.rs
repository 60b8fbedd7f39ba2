//! The chip's state, and access to it between runs.

use crate::arc::ArcTile;
use crate::dram::DramChannel;
use crate::fabric::Fabric;
use crate::host::HostPort;
use crate::observe::Observed;
use crate::pcie::{NoHost, PcieTile};
use crate::pool::Pool;
use crate::scheduler::{Groups, Schedule};
use crate::spec::{ChipSpec, Coord, TileKind};
use crate::tile::{DEBUG_CONTROL, Tile};
use crate::words;
use std::{fmt, io};
use ttsim_base::{Breach, CoreKind, Note};
use ttsim_traces::Cycle;

/// How a chip is simulated. None of these changes a result, except `instant`, `jitter` and `files`.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The plain twin: step every cycle, park no core, and use scalar arithmetic.
    pub plain: bool,
    /// The coprocessor's units finish at once, which tells a fault in values from one in timing.
    pub instant: bool,
    /// Host threads to use; 0 for as many as there are cores.
    pub threads: usize,
    /// The seed of random delays in the NoC and DRAM.
    pub jitter: Option<u64>,
    /// The files that a guest may use. The chip then keeps to one thread, so that the calls come in a fixed order.
    pub files: Option<std::sync::Arc<dyn crate::GuestFiles>>,
}

/// What never changes during a run.
pub(crate) struct Setup {
    pub(crate) spec: ChipSpec,
    pub(crate) options: Options,
}

/// How a loader starts a core.
#[derive(Clone, Debug, Default)]
pub struct Start {
    /// The first instruction.
    pub entry: u32,
    /// The stack pointer.
    pub stack: u32,
    /// The global pointer.
    pub global_pointer: u32,
    /// Addresses in the core's local RAM, and what to put there.
    pub local_ram: Vec<(u32, Vec<u8>)>,
    /// The same for its instruction RAM.
    pub instruction_ram: Vec<(u32, Vec<u8>)>,
}

/// Why the chip cannot go on: enough to find the kernel's line without a second run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Fault {
    /// When.
    pub at: Cycle,
    /// The tile whose instruction is responsible.
    pub tile: Coord,
    /// What happened, with the core and PC.
    pub breach: Breach,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n  tile {}", self.breach, self.tile)?;
        if let Some(site) = self.breach.site() {
            write!(f, ", {}, pc {:#x}", site.core, site.pc)?;
        }
        write!(f, ", cycle {}", self.at)
    }
}

/// Why [`Chip::run`] returned.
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

/// A chip, as a booted board presents it.
pub struct Chip {
    pub(crate) setup: Setup,
    pub(crate) now: Cycle,
    /// The Tensix tiles, then the Ethernet tiles.
    pub(crate) tiles: Vec<Tile>,
    pub(crate) dram: Vec<DramChannel>,
    pub(crate) pcie: PcieTile,
    pub(crate) arc: ArcTile,
    pub(crate) fabric: Fabric,
    pub(crate) schedule: Schedule,
    pub(crate) groups: Groups,
    pub(crate) host: HostPort,
    pub(crate) observer: Option<crate::Observer>,
    pub(crate) metering: Option<crate::meter::Metering>,
    pub(crate) pool: Pool,
    pub(crate) observed: Observed,
}

impl Chip {
    /// A chip with every core in reset.
    pub fn new(spec: ChipSpec, options: Options) -> io::Result<Self> {
        let setup = Setup { spec, options };
        let (spec, layout) = (&setup.spec, &setup.spec.layout);
        let workers = layout.places().filter(|&place| matches!(layout.kind(place), Some(TileKind::Tensix(_))));
        let places = workers.map(|place| (place, false)).chain(layout.ethernet.iter().map(|&place| (place, true)));
        let mut tiles = Vec::with_capacity(layout.places().count());
        for (place, is_ethernet) in places {
            tiles.push(Tile::new(&setup, place, is_ethernet)?);
        }
        let dram: Vec<_> = layout.dram.iter().map(|endpoints| DramChannel::new(spec, endpoints)).collect();
        let pool = Pool::new(if setup.options.files.is_some() { 1 } else { setup.options.threads });
        let mut chip = Self {
            observed: Observed::default(),
            now: Cycle::ZERO,
            pcie: PcieTile::new(spec),
            arc: ArcTile::new(spec),
            fabric: Fabric::new(spec),
            schedule: Schedule::default(),
            groups: Groups::new(pool.threads(), layout, &tiles, &dram, Cycle::NEVER),
            host: HostPort::default(),
            observer: None,
            metering: None,
            pool,
            dram,
            tiles,
            setup,
        };
        if let Some(seed) = chip.setup.options.jitter {
            chip.seed_jitter(seed);
        }
        Ok(chip)
    }

    /// The chip's description.
    pub fn spec(&self) -> &ChipSpec {
        &self.setup.spec
    }

    /// How it is simulated.
    pub fn options(&self) -> &Options {
        &self.setup.options
    }

    /// The cycle in which the run ended or, until it has, the first that has not been simulated.
    pub fn now(&self) -> Cycle {
        self.schedule.ended.unwrap_or(self.now)
    }

    /// Simulates up to cycle `until`, with no host. Runs in slices give the same result as one run.
    pub fn run(&mut self, until: Cycle) -> Stop {
        self.schedule.ended = None;
        let stop = self.run_with_host(until, &mut NoHost);
        if stop == Stop::Stuck {
            self.schedule.ended = Some(self.stuck_since());
        }
        stop
    }

    /// The physical place that the host reaches at `coord` through a NoC.
    pub(crate) fn resolve(&self, noc: usize, coord: Coord) -> Result<Coord, Breach> {
        let place = self.locate(noc, coord)?;
        if self.setup.spec.layout.kind(place) == Some(TileKind::FusedOff) {
            return Err(Breach::rule(format!("bad NoC coordinate: {}", self.setup.spec.lacks(coord))));
        }
        Ok(place)
    }

    /// The same for the corner of a rectangle, which may be fused off.
    pub(crate) fn locate(&self, noc: usize, coord: Coord) -> Result<Coord, Breach> {
        let place = self.pcie.nius[noc].1.resolve(&self.setup.spec.layout, coord);
        place.ok_or_else(|| Breach::rule(format!("bad NoC coordinate: no tile is at {coord}")))
    }

    /// Reads L1, registers or DRAM at translated coordinates. This takes no simulated time.
    pub fn read(&mut self, tile: Coord, address: u64, into: &mut [u8]) -> Result<(), Breach> {
        self.read_place(self.resolve(0, tile)?, address, into)
    }

    /// Writes L1, registers or DRAM at translated coordinates. This takes no simulated time.
    pub fn write(&mut self, tile: Coord, address: u64, data: &[u8]) -> Result<(), Breach> {
        self.write_place(self.resolve(0, tile)?, address, data)
    }

    /// [`Self::read`] at a physical place.
    pub fn read_place(&mut self, place: Coord, address: u64, into: &mut [u8]) -> Result<(), Breach> {
        self.read_unlogged(place, address, into).map(|()| self.observed.log_host(place, address, false, into))
    }

    fn read_unlogged(&mut self, place: Coord, address: u64, into: &mut [u8]) -> Result<(), Breach> {
        if let Some(index) = self.tile_index(place) {
            return self.tiles[index].read(&self.setup, self.now, address, into).map(|()| self.reschedule(index));
        }
        match self.setup.spec.layout.kind(place) {
            Some(TileKind::Dram(channel)) => self.dram[channel].memory.read(address, into),
            Some(TileKind::Arc) => words::read(address, into, |address| self.arc.load(&self.setup.spec, address)),
            Some(TileKind::Pcie) => words::read(address, into, |address| self.pcie.load(address)),
            _ => Err(unreachable_by_host(place, address)),
        }
    }

    /// [`Self::write`] at a physical place.
    pub fn write_place(&mut self, place: Coord, address: u64, data: &[u8]) -> Result<(), Breach> {
        self.observed.log_host(place, address, true, data);
        if let Some(index) = self.tile_index(place) {
            self.host.owes_time |= address == DEBUG_CONTROL.into();
            return self.tiles[index].write(&self.setup, self.now, address, data).map(|()| self.reschedule(index));
        }
        match self.setup.spec.layout.kind(place) {
            Some(TileKind::Dram(channel)) => self.dram[channel].memory.write(address, data),
            Some(TileKind::Arc) => {
                words::write(address, data, |address, value| self.arc.store(&self.setup.spec, address, value))
            }
            _ => Err(unreachable_by_host(place, address)),
        }
    }

    /// Starts a core of the tile at translated coordinates, whose exit call the run then waits for.
    pub fn start(&mut self, tile: Coord, core: CoreKind, start: &Start) -> Result<(), Breach> {
        let index =
            self.tile_index(self.resolve(0, tile)?).ok_or_else(|| Breach::rule(format!("{tile} has no cores")))?;
        for (address, code) in &start.instruction_ram {
            self.tiles[index].io.instruction_ram.load(&self.setup.spec, core, *address, code)?;
        }
        self.tiles[index].start(core, start, self.now)?;
        self.schedule.await_exit(index, core);
        self.reschedule(index);
        Ok(())
    }

    /// What the guest has printed since the last call. Lines are held back until they, or the run, end.
    pub fn take_output(&mut self) -> Vec<u8> {
        self.schedule.console.take(self.schedule.ended.is_some())
    }

    /// The same with the unfinished lines, for a caller that will not run the chip on.
    pub fn take_last_output(&mut self) -> Vec<u8> {
        self.schedule.console.take(true)
    }

    /// The notes since the last call, one for each tile, instruction and text.
    pub fn take_notes(&mut self) -> Vec<(Coord, Note)> {
        self.dram.iter_mut().for_each(|channel| self.schedule.add_notes(channel.notes.take()));
        self.schedule.take_notes()
    }
}

fn unreachable_by_host(place: Coord, address: u64) -> Breach {
    Breach::not_modelled(format!("address {address:#x} of the tile at {place}"))
}
