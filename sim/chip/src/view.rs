//! A look at a chip that changes nothing, and the journals of its tiles: what reports and checkers work from.

use crate::chip::Chip;
use crate::core::State;
use crate::niu::Progress;
use crate::spec::{ChipSpec, Coord};
use crate::tile::{Region, Tile};
use ttsim_base::{CoreKind, Event, Site};
use ttsim_tensix::ThreadStatus;
use ttsim_traces::Cycle;

/// Is shown each tile's events, after those of any other tile that can have caused them.
pub type Observer = Box<dyn FnMut(TileView, &[(Cycle, Event)]) + Send>;

/// What an address outside L1 and local RAM is, as far as software synchronises through it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Register {
    /// `STREAM_REMOTE_DEST_BUF_SIZE` of this stream.
    StreamSize(u8),
    /// `STREAM_REMOTE_DEST_BUF_START` of this stream.
    StreamStart(u8),
    /// Any other register of a stream.
    Stream,
    /// A counter of the NIU on this NoC.
    Counter(u8, Progress),
    /// Any other register of that NIU.
    Niu(u8),
    /// The Tensix semaphore with this index.
    Semaphore(u8),
    /// The mailbox to or from this core.
    Mailbox(CoreKind),
    /// The coprocessor's instruction FIFO.
    Push,
    /// A PCBuf or TTSync.
    PcBuf,
    /// None of those.
    Other,
}

/// What a core is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity<'a> {
    /// It is in reset, or has made the exit call.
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
    /// Its physical coordinates on NoC 0.
    pub fn place(self) -> Coord {
        self.tile.place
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
        let core = &self.tile.cores[core as usize];
        match core.state {
            State::Running => Activity::Running,
            State::Spinning => Activity::Spinning(core.watches()),
            State::Blocked(address) => Activity::Blocked(address),
            _ => Activity::Stopped,
        }
    }

    /// A core's next instruction.
    pub fn site(self, core: CoreKind) -> Site {
        self.tile.cores[core as usize].site()
    }

    /// A core's integer registers.
    pub fn registers(self, core: CoreKind) -> [u32; 32] {
        self.tile.cores[core as usize].integer_registers()
    }

    /// The word that a core would load from `address`, if that has no effect.
    pub fn word(self, core: CoreKind, address: u32) -> Option<u32> {
        let in_ram = self.tile.io.ram_word(core, address);
        in_ram.or_else(|| self.tile.peek(address)).or_else(|| self.tile.tensix.as_ref()?.peek(core, address & !3))
    }

    /// The running totals of its units.
    pub fn work(self) -> crate::Work {
        self.tile.work()
    }

    /// What a thread of the coprocessor is stuck on.
    pub fn thread(self, thread: usize) -> Option<ThreadStatus> {
        self.tile.tensix.as_ref()?.thread_status(thread)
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
        let instructions = self.tile.cores.iter().map(|core| core.instructions(Cycle::ZERO));
        (self.tile.due() == Cycle::NEVER).then(|| instructions.sum())
    }
}

impl Chip {
    /// The tiles that have cores.
    pub fn tiles(&self) -> impl Iterator<Item = TileView<'_>> {
        self.tiles.iter().map(|tile| TileView { tile, spec: &self.setup.spec })
    }

    /// The tile with cores at these physical coordinates.
    pub fn tile(&self, place: Coord) -> Option<TileView<'_>> {
        Some(TileView { tile: &self.tiles[self.tile_index(place)?], spec: &self.setup.spec })
    }

    /// The packets that have entered a NoC so far; `None` while any is in flight.
    pub fn packets_delivered(&self) -> Option<u64> {
        self.fabric.is_empty().then(|| self.fabric.nocs.iter().map(|noc| noc.packets.inserted).sum())
    }

    /// Makes the Tensix tiles keep journals, and shows them to `observer` in place of any earlier one.
    pub fn observe(&mut self, observer: Observer) {
        for tile in self.tiles.iter_mut().filter(|tile| tile.tensix.is_some()) {
            tile.io.l1.keep_journal();
        }
        self.observer = Some(observer);
    }

    #[cold]
    pub(crate) fn show_journal(&mut self, index: usize) {
        let (tile, Some(observer)) = (&mut self.tiles[index], &mut self.observer) else { return };
        let Some(journal) = tile.io.l1.journal().filter(|journal| !journal.events.is_empty()) else { return };
        let mut events = std::mem::take(&mut journal.events);
        observer(TileView { tile, spec: &self.setup.spec }, &events);
        events.clear();
        if let Some(journal) = tile.io.l1.journal() {
            journal.events = events;
        }
    }
}
