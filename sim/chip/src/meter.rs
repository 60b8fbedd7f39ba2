//! What a profiler hears of a tile: when kernels begin and end, and what holds their cores up.
//!
//! A tile has no meter unless one is asked for, and a meter changes no result and no cycle count.

use crate::chip::Chip;
use crate::core::{CoreMeter, State};
use crate::spec::Coord;
use crate::tile::Tile;
use std::ops::Range;
use ttsim_base::{CoreKind, L1, Request};
use ttsim_tensix::Coprocessor;
use ttsim_traces::Cycle;

/// Is given a tile's marks after each window in which it made some. Those of one core are in order of time.
pub type Listener = Box<dyn FnMut(&mut Chip, Coord, &mut Vec<Mark>) + Send>;

/// How a tile's firmware lets kernels in. A kernel begins when code outside `firmware` loads the byte `open` from
/// `signals`, and ends when it returns to `firmware`.
#[derive(Clone, Debug)]
pub struct Gate {
    /// The firmware's instructions.
    pub firmware: Range<u32>,
    /// The bytes of L1 that kernels wait on.
    pub signals: Range<u32>,
    /// The value that they wait for.
    pub open: u8,
    /// The address of a word of L1 that tells launches apart, and may have changed by the end of the window.
    pub slot: u32,
}

/// The running totals of a tile's units.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Work {
    /// Cycles of work of the unpackers, the Matrix Unit, the Vector Unit and the packers.
    pub busy: [u64; 4],
    /// Accesses to L1 that found a bank taken.
    pub bank_conflicts: u64,
    /// Cycles that they waited.
    pub conflict_cycles: u64,
}

impl Work {
    pub(crate) fn of(tensix: Option<&Coprocessor>, l1: &L1) -> Self {
        let (units, banks) = (tensix.map(Coprocessor::counters).unwrap_or_default(), l1.counters());
        Self {
            busy: [units.unpack_busy, units.fpu_busy, units.sfpu_busy, units.pack_busy],
            bank_conflicts: banks.bank_conflicts,
            conflict_cycles: banks.conflict_cycles,
        }
    }
}

/// What holds a core up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delay {
    /// It goes round a loop that reads this address.
    Poll(u32),
    /// Its access to this address is stalled.
    Blocked(u32),
    /// It waits for an instruction.
    Fetch,
    /// An access of its own found a bank of L1 taken.
    Conflict,
}

/// The beginning of a kernel.
#[derive(Clone, Debug)]
pub struct Entry {
    /// When.
    pub at: Cycle,
    /// An address among the kernel's instructions.
    pub pc: u32,
    /// The word at [`Gate::slot`]; `None` for a kernel that a loader started.
    pub slot: Option<u32>,
    /// The tile's totals.
    pub work: Work,
}

/// The end of a kernel.
#[derive(Clone, Debug)]
pub struct Exit {
    /// The cycle after its last.
    pub at: Cycle,
    /// Whether it returned or made the exit call, and was not cut short.
    pub finished: bool,
    /// Its instructions' addresses, each with the cycles from its start to the next one's. Only in detail.
    pub cycles_by_pc: Vec<(u32, u64)>,
}

/// One thing that a profiler hears.
#[derive(Clone, Debug)]
pub enum Mark {
    /// BRISC has left reset, so the tile may have new firmware.
    Booted,
    /// A kernel begins.
    Entered(CoreKind, Box<Entry>),
    /// A kernel ends.
    Left(CoreKind, Box<Exit>),
    /// A kernel is held up. A core's delays do not overlap.
    Delayed(CoreKind, Range<Cycle>, Delay),
    /// A store to a stream's register while a kernel runs: the address, and the value.
    Stored(Cycle, u32, u32),
    /// A kernel's NoC command.
    Command(Cycle, Box<Request>),
    /// The tile's totals, now and then while a kernel runs. Only in detail.
    Worked(Cycle, Box<Work>),
}

#[derive(Default)]
pub(crate) struct Meter {
    pub(crate) detailed: bool,
    pub(crate) gate: Option<Gate>,
    /// Those of the cores that are in a kernel.
    pub(crate) cores: [Option<CoreMeter>; 5],
    pub(crate) next_sample: Cycle,
    pub(crate) marks: Vec<Mark>,
}

impl Meter {
    /// Whether the core is in a kernel, or may enter one.
    #[inline]
    pub(crate) fn follows(&self, core: CoreKind) -> bool {
        self.gate.is_some() || self.cores[core as usize].is_some()
    }

    pub(crate) fn enter(&mut self, core: CoreKind, entry: Entry) {
        self.cores[core as usize] = Some(CoreMeter::new(core, &entry, self.detailed));
        self.marks.push(Mark::Entered(core, Box::new(entry)));
    }

    pub(crate) fn leave(&mut self, core: CoreKind, at: Cycle, finished: bool) {
        if let Some(meter) = self.cores[core as usize].take() {
            meter.leave(at, finished, &mut self.marks);
        }
    }

    /// A core starts afresh. Firmware that does so ends the kernels of the other cores too.
    #[cold]
    pub(crate) fn reset(&mut self, core: CoreKind, at: Cycle) {
        self.leave(core, at, false);
        if core == CoreKind::Brisc && (self.gate.is_some() || self.cores.iter().all(Option::is_none)) {
            CoreKind::ALL.into_iter().for_each(|core| self.leave(core, at, false));
            self.marks.push(Mark::Booted);
        }
    }

    #[cold]
    pub(crate) fn stored(&mut self, at: Cycle, address: u32, value: u32) {
        if self.cores.iter().any(Option::is_some) {
            self.marks.push(Mark::Stored(at, address, value));
        }
    }

    #[cold]
    pub(crate) fn commanded(&mut self, at: Cycle, request: Option<Box<Request>>) {
        let request = request.filter(|request| self.cores[request.site.core as usize].is_some());
        self.marks.extend(request.map(|request| Mark::Command(at, request)));
    }
}

/// The chip's side of its meters.
pub(crate) struct Metering {
    listener: Listener,
    /// The tiles that have made marks in this window.
    pub(crate) marked: Vec<usize>,
}

impl Tile {
    pub(crate) fn work(&self) -> Work {
        Work::of(self.tensix.as_ref(), &self.io.l1)
    }

    pub(crate) fn has_marks(&self) -> bool {
        self.io.meter.as_ref().is_some_and(|meter| !meter.marks.is_empty())
    }
}

impl Chip {
    /// Gives each Tensix tile a meter. Cores that are out of reset are taken to begin a loader's kernel.
    pub fn start_metering(&mut self, detailed: bool, listener: Listener) {
        for tile in self.tiles.iter_mut().filter(|tile| tile.tensix.is_some()) {
            let mut meter = Meter { detailed, ..Meter::default() };
            for core in tile.cores.iter().filter(|core| !matches!(core.state, State::Reset | State::Exited(_))) {
                meter.enter(core.kind, Entry { at: self.now, pc: core.pc, slot: None, work: tile.work() });
            }
            tile.io.meter = Some(Box::new(meter));
        }
        self.metering = Some(Metering { listener, marked: (0..self.tiles.len()).collect() });
        self.pass_marks_on();
    }

    /// Says how kernels begin on a tile. Those that it now runs are forgotten.
    pub fn set_gate(&mut self, place: Coord, gate: Option<Gate>) {
        if let Some(meter) = self.tile_index(place).and_then(|index| self.tiles[index].io.meter.as_mut()) {
            (meter.gate, meter.cores) = (gate, Default::default());
        }
    }

    /// Cuts short the kernels that still run, passes the last marks on, and removes the meters.
    pub fn stop_metering(&mut self) {
        let now = self.now();
        for Tile { io, cores, .. } in &mut self.tiles {
            if let Some(meter) = &mut io.meter {
                cores.iter().for_each(|core| core.cut_short(meter, now));
            }
        }
        if let Some(metering) = &mut self.metering {
            metering.marked = (0..self.tiles.len()).collect();
        }
        self.pass_marks_on();
        self.tiles.iter_mut().for_each(|tile| tile.io.meter = None);
        self.metering = None;
    }

    /// Called between windows, when what the listener sees of other tiles does not depend on the host's threads.
    #[cold]
    pub(crate) fn pass_marks_on(&mut self) {
        let Some(mut metering) = self.metering.take() else { return };
        for index in metering.marked.drain(..) {
            let Tile { io, place, .. } = &mut self.tiles[index];
            let Some(meter) = io.meter.as_mut().filter(|meter| !meter.marks.is_empty()) else { continue };
            let (mut marks, place) = (std::mem::take(&mut meter.marks), *place);
            (metering.listener)(self, place, &mut marks);
            marks.clear();
            if let Some(meter) = &mut self.tiles[index].io.meter {
                meter.marks = marks;
            }
        }
        self.metering = Some(metering);
    }
}
