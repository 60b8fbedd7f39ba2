//! A tile with cores, which is of one of two kinds. A Tensix tile has five cores, the coprocessor and the queues
//! between those cores. An Ethernet tile has one or two cores of its own, and the registers of its link.

mod coprocessor;
mod heartbeat;
mod idle_laps;
mod inspect;
mod instant;
mod link;
mod settle;
mod turns;

pub use instant::InstantLinks;
pub use turns::Window;

use crate::bus::{Bus, Fifos, Io, Port, SOFT_RESET, reset_bit};
use crate::core::{Core, Variant};
use crate::niu::{Niu, NiuRegisters};
use crate::setup::Setup;
use crate::spec::{ChipSpec, LOCAL_RAM_BASE};
use arrayvec::ArrayVec;
use borsh::{BorshDeserialize, BorshSerialize};
use coprocessor::Waiters;
use heartbeat::Heartbeat;
use std::io;
use std::mem::offset_of;
use ttsim_base::{Breach, CoreKind, Distance, EventLog, Hang, NextTile, Noise, Origin, TileId};
use ttsim_isa::Simd;
use ttsim_tensix::Coprocessor;
use ttsim_traces::Cycle;
use turns::{ACTORS, Moment};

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

/// Where a tile is in the host's memory.
#[derive(Clone, Copy, Default)]
pub struct Location {
    state: usize,
    l1: usize,
}

/// What only a Tensix tile has.
#[derive(BorshSerialize, BorshDeserialize)]
#[repr(C)]
struct TensixUnits {
    coprocessor: Coprocessor,
    fifos: Fifos,
}

/// A tile with cores.
///
/// The fields keep their order, so that those of every turn share a few of the host's cache lines.
#[derive(BorshSerialize, BorshDeserialize)]
#[repr(C, align(64))]
pub struct Tile {
    /// When each actor is next due.
    dues: [Cycle; ACTORS],
    id: TileId,
    /// A bit for each core that is blocked, and for each that spins.
    blocked: u8,
    spinning: u8,
    /// For each spinning core, the bits of the signals that can end its spin.
    wake_signals: [u16; 5],
    /// The same for the least and the greatest address in L1 that it reads.
    polled: [(u32, u32); 5],
    /// The same for how often it reads L1.
    poll_rates: [u32; 5],
    /// The value of `SOFT_RESET_0` that has been acted on.
    soft_reset: u32,
    waiters: Waiters,
    /// In instant mode: the core whose turn it is, and the coprocessor's count of instructions at the last look.
    turn: u8,
    instructions_seen: u64,
    #[borsh(skip)]
    heartbeat: Heartbeat,
    pub(crate) io: Io,
    pub(crate) nius: [Niu; 2],
    /// By index. They are inline, so as to be in the tiles' huge pages.
    pub(crate) cores: ArrayVec<Core, 5>,
    tensix: Option<TensixUnits>,
}

impl Tile {
    pub(crate) fn tensix(setup @ Setup { spec, options }: &Setup, id: TileId) -> io::Result<Self> {
        let simd = if options.plain { Simd::Off } else { Simd::Auto };
        let options = ttsim_tensix::Options { simd, instant: options.instant };
        let coprocessor = Coprocessor::new(spec.arch, spec.timings.tensix, options);
        Self::new(setup, id, &CoreKind::ALL, Io::tensix, Some(TensixUnits { coprocessor, fifos: Fifos::default() }))
    }

    pub(crate) fn ethernet(setup @ Setup { spec, .. }: &Setup, id: TileId) -> io::Result<Self> {
        Self::new(setup, id, &CoreKind::ETHERNET[..spec.ethernet_local_ram_bytes.len()], Io::ethernet, None)
    }

    fn new(
        Setup { spec, options }: &Setup,
        id: TileId,
        cores: &[CoreKind],
        io: fn(&ChipSpec, [NiuRegisters; 2]) -> io::Result<Io>,
        tensix: Option<TensixUnits>,
    ) -> io::Result<Self> {
        let [(niu0, registers0), (niu1, registers1)] = [0, 1].map(|noc| Niu::with_registers(spec, noc, id));
        let io = io(spec, [registers0, registers1])?;
        let core = |&kind| {
            Core::new(kind, Variant::of(spec.arch), spec.timings.core, io.local_rams.place(kind), options.instant)
        };
        Ok(Self {
            id,
            dues: [Cycle::NEVER; ACTORS],
            blocked: 0,
            spinning: 0,
            wake_signals: [0; 5],
            polled: [(u32::MAX, 0); 5],
            poll_rates: [0; 5],
            soft_reset: io.control.get(SOFT_RESET),
            cores: cores.iter().map(core).collect(),
            waiters: Waiters::default(),
            turn: 0,
            instructions_seen: 0,
            heartbeat: Heartbeat::default(),
            io,
            nius: [niu0, niu1],
            tensix,
        })
    }

    /// Fills the memories of a Tensix tile.
    pub(crate) fn poison(&mut self, noise: Noise) {
        let Some(TensixUnits { coprocessor, .. }) = &mut self.tensix else { return };
        self.io.l1.poison(noise);
        coprocessor.poison(noise.part(CoreKind::ALL.len()));
        CoreKind::ALL.into_iter().for_each(|core| noise.part(core.index()).fill(0, self.io.local_ram_mut(core)));
    }

    /// Its name.
    #[inline]
    pub fn id(&self) -> TileId {
        self.id
    }

    /// Where it is in the host's memory.
    pub fn location(&self) -> Location {
        Location { state: std::ptr::from_ref(self).addr(), l1: self.io.l1.peek().as_ptr().addr() }
    }

    /// Learns which tile the same host thread runs next.
    #[inline]
    pub fn set_next(&mut self, next: Location) {
        let own = self.location();
        let (state, l1) = (Distance::between(own.state, next.state), Distance::between(own.l1, next.l1));
        self.io.l1.next_tile = NextTile { state, l1 };
        state.prefetch_bytes(self, offset_of!(Self, io) + offset_of!(Io, l1) + 64);
    }

    /// Its log of events.
    #[inline]
    pub fn events(&self) -> &EventLog {
        &self.io.events
    }

    /// The same, to empty it or to say what it is to keep.
    #[inline]
    pub fn events_mut(&mut self) -> &mut EventLog {
        &mut self.io.events
    }

    /// Whether that log holds anything, or the tile has something for others: notes on their requests, or packets
    /// that it has sent over its link.
    #[inline]
    pub fn has_events(&self) -> bool {
        !(self.io.events.events().is_empty() && self.io.remote_notes.is_empty()) || self.has_sent()
    }

    #[inline]
    pub(crate) fn coprocessor(&self) -> Option<&Coprocessor> {
        self.tensix.as_ref().map(|units| &units.coprocessor)
    }

    #[inline(always)]
    fn split<'a>(&'a mut self, Setup { spec, options }: &'a Setup) -> (&'a mut [Core], &'a mut Waiters, Bus<'a>) {
        let Self { cores, waiters, io, tensix, .. } = self;
        let (tensix, fifos) = tensix.as_mut().map(|units| (&mut units.coprocessor, &mut units.fifos)).unzip();
        (cores, waiters, Bus { io, tensix, fifos, spec, options })
    }

    fn port<'a>(&'a mut self, setup: &'a Setup, now: Cycle) -> Port<'a> {
        self.io.events.now = now;
        let tensix = self.tensix.as_mut().map(|units| &mut units.coprocessor);
        Port::new(&mut self.io, tensix, &setup.spec, now)
    }

    /// Takes one of its cores out of reset with a loader's program.
    pub fn start(&mut self, setup: &Setup, core: CoreKind, start: &Start, now: Cycle) -> Result<(), Breach> {
        if !start.entry.is_multiple_of(4) {
            return Err(Breach::rule(format!(
                "{core} of {} cannot start at {:#x}: the entry point must be aligned to 4 bytes",
                self.id.place, start.entry
            )));
        }
        for (address, code) in &start.instruction_ram {
            self.io.instruction_ram.load(&setup.spec, core, *address, code)?;
        }
        for (address, bytes) in &start.local_ram {
            let (ram, offset) = (self.io.local_ram_mut(core), address.wrapping_sub(LOCAL_RAM_BASE) as usize);
            let outside =
                || Breach::rule(format!("{} bytes at {address:#x} are not in {core}'s local RAM", bytes.len()));
            ram.get_mut(offset..offset + bytes.len()).ok_or_else(outside)?.copy_from_slice(bytes);
        }
        self.soft_reset &= !reset_bit(core);
        self.io.control.set(SOFT_RESET, self.soft_reset);
        self.io.events.forget_notes();
        self.cores[core.index()].start(start.entry, now);
        self.cores[core.index()].set_pointers(start.stack, start.global_pointer);
        self.update_core(core.index());
        Ok(())
    }

    /// Reads for the host, between two windows.
    pub fn read(&mut self, setup: &Setup, now: Cycle, address: u64, into: &mut [u8]) -> Result<(), Breach> {
        let done = self.port(setup, now).read(Origin::HOST, address, into);
        self.settle(setup, Moment { cycle: now, turns: 0 });
        done
    }

    /// Writes for the host, between two windows.
    pub fn write(&mut self, setup: &Setup, now: Cycle, address: u64, data: &[u8]) -> Result<(), Breach> {
        let done = self.port(setup, now).write(Origin::HOST, address, data);
        self.settle(setup, Moment { cycle: now, turns: 0 });
        done
    }

    /// Notes what a run that ends now leaves unfinished.
    pub fn note_unfinished_work(&mut self) {
        if let Some(status) = (0..3).find_map(|thread| self.coprocessor()?.thread_status(thread)) {
            self.io.events.undefined(
                status.site,
                "WaitGate.md",
                "a Tensix instruction is still waiting when the run ends",
            );
        }
        for site in self.io.nius.iter().filter_map(NiuRegisters::open_link) {
            let what = "the run's last NoC request is linked, so its route is never released";
            self.io.events.hang(site, Hang::BrokenLink, what);
        }
    }
}
