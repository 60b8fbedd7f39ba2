//! A look at a tile that changes nothing, for whoever has to explain it.

use crate::bus::{LinkStatus, Region, Register};
use crate::core::{Core, Registers, State};
use crate::spec::ChipSpec;
use crate::tile::Tile;
use ttsim_base::{CoreId, CoreKind, Site, TileCounters, TileId};
use ttsim_tensix::{Coprocessor, ThreadStatus};
use ttsim_traces::{Cycle, LogicalCoord};

/// What a core is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity<'a> {
    /// It is in reset or has made the exit call, or the tile has no such core.
    Stopped,
    /// It is executing instructions.
    Running,
    /// It goes round a loop that reads these addresses and finds these values.
    Spinning(&'a [(u32, u32)]),
    /// Its access to this address is stalled.
    Blocked(u32),
}

/// A tile with cores.
#[derive(Clone, Copy)]
pub struct TileView<'a> {
    tile: &'a Tile,
    /// The chip's description.
    pub spec: &'a ChipSpec,
}

impl<'a> TileView<'a> {
    pub(crate) fn new(tile: &'a Tile, spec: &'a ChipSpec) -> Self {
        Self { tile, spec }
    }

    /// Its name.
    pub fn id(self) -> TileId {
        self.tile.id()
    }

    /// Its column and row, if it is a Tensix tile.
    pub fn logical(self) -> Option<LogicalCoord> {
        self.spec.logical(self.id().place)
    }

    /// Its cores.
    pub fn cores(self) -> impl Iterator<Item = CoreId> + use<'a> {
        self.tile.cores.iter().map(move |core| self.id().core(core.kind))
    }

    fn core(self, kind: CoreKind) -> Option<&'a Core> {
        self.tile.cores.get(kind.index()).filter(|core| core.kind == kind)
    }

    /// Whether it has such a core.
    pub fn has(self, core: CoreKind) -> bool {
        self.core(core).is_some()
    }

    /// All of its L1.
    pub fn l1(self) -> &'a [u8] {
        self.tile.io.l1.peek()
    }

    /// The first address and the bytes of the memory that holds a site's instruction: L1, or an instruction RAM.
    pub fn code_memory(self, site: Site) -> (u32, &'a [u8]) {
        self.tile.io.memory_at(site.core, site.pc)
    }

    /// What a core is doing.
    pub fn activity(self, core: CoreKind) -> Activity<'a> {
        let Some(core) = self.core(core) else { return Activity::Stopped };
        match core.state {
            State::Running => Activity::Running,
            State::Spinning => Activity::Spinning(core.watches()),
            State::Blocked(address) => Activity::Blocked(address),
            _ => Activity::Stopped,
        }
    }

    /// A core's next instruction.
    pub fn site(self, core: CoreKind) -> Site {
        Site { core, pc: self.core(core).map_or(0, |core| core.pc) }
    }

    /// A core's registers, if it has ever left reset. Those of a parked core are as it was last seen.
    pub fn registers(self, core: CoreKind) -> Option<Registers> {
        self.core(core).filter(|core| core.has_started()).map(Core::registers)
    }

    /// The instructions that a core has executed, which are those before its [registers](Self::registers).
    pub fn retired(self, core: CoreKind) -> u64 {
        self.core(core).map_or(0, Core::retired)
    }

    /// The cycles that one round takes, if a core spins or is about to.
    pub fn spin_period(self, core: CoreKind) -> Option<u64> {
        self.core(core)?.spin_period()
    }

    /// The word of L1 or the register around `address`, if reading it has no effect.
    pub fn peek(self, address: u32) -> Option<u32> {
        self.tile.io.peek(address & !3)
    }

    /// The word that a core would load from `address`, if that has no effect.
    pub fn word(self, core: CoreKind, address: u32) -> Option<u32> {
        let in_ram = self.tile.io.ram_word(core, address);
        in_ram.or_else(|| self.peek(address)).or_else(|| self.coprocessor()?.peek(core, address & !3))
    }

    /// The word that a core's L0 cache holds for `address`, which L1 may no longer have.
    pub fn cached_word(self, core: CoreKind, address: u32) -> Option<u32> {
        self.core(core)?.cached_word(address)
    }

    /// The last cycle in which a core is known to have got further: when it began to wait, or exited. For a core that
    /// `loops` without ever coming to rest, it is when that last fetched code which was not in its cache.
    pub fn progressed_at(self, core: CoreKind, loops: bool) -> Cycle {
        self.core(core).map_or(Cycle::ZERO, |core| core.progressed_at(loops))
    }

    /// The last cycle in which a packet arrived over a NoC.
    pub fn last_arrival(self) -> Cycle {
        self.tile.nius[0].last_arrival.max(self.tile.nius[1].last_arrival)
    }

    /// The running totals of its units.
    pub fn counters(self) -> TileCounters {
        self.tile.io.counters(self.coprocessor())
    }

    /// The instructions that its cores have retired by cycle `now`.
    pub fn instructions(self, now: Cycle) -> u64 {
        self.tile.cores.iter().map(|core| core.instructions(now)).sum()
    }

    /// Its coprocessor, if it is a Tensix tile.
    pub fn coprocessor(self) -> Option<&'a Coprocessor> {
        self.tile.coprocessor()
    }

    /// Its link, if it is an Ethernet tile that has one.
    pub fn link(self) -> Option<LinkStatus> {
        self.tile.io.ethernet.as_ref()?.status()
    }

    /// What a thread of the coprocessor is stuck on.
    pub fn thread(self, thread: usize) -> Option<ThreadStatus> {
        self.coprocessor()?.thread_status(thread)
    }

    /// What `address` is.
    pub fn register(self, address: u32) -> Register {
        match Region::of(address) {
            Region::Streams => self.tile.io.streams.describe(address),
            Region::Niu(noc) => match self.tile.io.nius[noc].counts(address & 0xFFFF) {
                Some(progress) => Register::Counter(noc as u8, progress),
                None => Register::Niu(noc as u8),
            },
            Region::Mailbox => Register::Mailbox(CoreKind::ALL[(address >> 12 & 3) as usize]),
            Region::Push => Register::Push,
            Region::PcBuf => ttsim_tensix::semaphore_at(address).map_or(Register::PcBuf, Register::Semaphore),
            _ if self.tile.io.ethernet.as_ref().is_some_and(|it| it.is_transmitter(address)) => Register::Transmitter,
            _ => Register::Other,
        }
    }

    /// The value of a [`Register::StreamSize`] or [`Register::StreamStart`].
    pub fn stream_register(self, register: Register) -> Option<u32> {
        self.tile.io.streams.value(register)
    }

    /// The last store to a [`Register::StreamSize`] or [`Register::StreamStart`].
    pub fn last_store(self, register: Register) -> Option<Site> {
        self.tile.io.streams.last_store(register)
    }

    /// The last multicast that the tile sent on a NoC, and the number of tiles that it reached.
    pub fn last_multicast(self, noc: u8) -> Option<(Site, usize)> {
        self.tile.io.nius.get(usize::from(noc))?.last_multicast(&self.spec.layout)
    }

    /// A number that grows whenever a core gets further; `None` while anything in the tile is at work.
    pub fn resting_point(self) -> Option<u64> {
        (self.tile.due() == Cycle::NEVER).then(|| self.instructions(Cycle::ZERO))
    }
}
