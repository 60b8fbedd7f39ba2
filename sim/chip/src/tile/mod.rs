//! A tile with cores: a Tensix tile, or an Ethernet tile, which has two of the cores and no coprocessor.
//!
//! Within a cycle, the NIUs act first, then the coprocessor, then the cores in order. Each says when it is next due,
//! and the tile always runs the earliest.

mod bus;
mod control;
mod coprocessor;
mod debug_bus;
mod debug_interface;
mod ethernet;
mod fifos;
mod inspect;
mod io;
mod pic;
mod settle;
mod streams;
mod timestamper;
mod variant;

pub(crate) use bus::{Bus, Region};
pub(crate) use debug_interface::{Actions, DEBUG_CONTROL, DebugCommand};

use crate::chip::{Fault, Setup, Start};
use crate::console::Calls;
use crate::core::{Core, Limits, State, Variant};
use crate::niu::{Links, Niu};
use crate::spec::{Coord, LOCAL_RAM_BASE};
use borsh::{BorshDeserialize, BorshSerialize};
use coprocessor::Waiters;
use fifos::{Mailboxes, PcBuf};
use io::{Io, NiuPort, Port, Requester};
use ttsim_base::{Breach, CoreKind, Hang, Origin};
use ttsim_isa::Simd;
use ttsim_noc::Event;
use ttsim_tensix::Coprocessor;
use ttsim_traces::Cycle;

bitflags::bitflags! {
    /// What has changed in a tile.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Signals: u16 {
        /// The part of L1 that spinning cores read.
        const L1 = 1 << 0;
        /// An NIU's registers.
        const NIU = 1 << 1;
        /// An NIU may have a new command.
        const COMMAND = 1 << 2;
        const STREAMS = 1 << 3;
        /// What cores can read of the coprocessor.
        const TENSIX = 1 << 4;
        /// A mailbox or PCBuf.
        const FIFOS = 1 << 5;
        const CONTROL = 1 << 6;
        const RESET = 1 << 7;
        /// A debug register that reaches into the coprocessor.
        const TENSIX_DEBUG = 1 << 8;
        /// A core's debug interface.
        const DEBUG = 1 << 14;
        /// A local RAM, through the slow path.
        const LOCAL_RAM = 1 << 9;
        /// The interrupt controller, or whether a core is in a handler.
        const INTERRUPTS = 1 << 15;
    }
}

/// Who acts, in the order that holds within a cycle: two NIUs, the coprocessor, five cores.
const ACTORS: usize = 8;
const TENSIX: usize = 2;
const FIRST_CORE: usize = 3;

/// The point in a tile's time at which something happens.
#[derive(Clone, Copy)]
struct Moment {
    cycle: Cycle,
    /// How many of the actors have had their turn in that cycle.
    turns: usize,
}

impl Moment {
    /// The first cycle in which `actor` can see it.
    fn seen_by(self, actor: usize) -> Cycle {
        self.cycle + u32::from(actor < self.turns)
    }
}

/// The stretch of time that a tile is asked to run.
#[derive(Clone, Copy)]
pub(crate) struct Window {
    /// Nothing can reach the tile before this cycle.
    pub(crate) end: Cycle,
    /// A message from the tile can be answered this soon, which may shorten the window.
    pub(crate) lookahead: u32,
    /// The chip stops at this cycle, so cores do not run ahead past it.
    pub(crate) stop: Cycle,
}

/// An actor's turn in a cycle, as one number by which turns sort.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Turn(u64);

impl Turn {
    #[inline(always)]
    fn new(cycle: Cycle, actor: usize) -> Self {
        Self(cycle.0 * ACTORS as u64 + actor as u64)
    }

    #[inline(always)]
    fn parts(self) -> (Cycle, usize) {
        (Cycle(self.0 / ACTORS as u64), self.0 as usize % ACTORS)
    }

    /// The first cycle in which `actor` comes too late to go before this turn.
    #[inline(always)]
    fn limit_of(self, actor: usize) -> Cycle {
        Cycle((self.0 + (ACTORS - 1 - actor) as u64) / ACTORS as u64)
    }
}

/// The fields keep their order, so that those of every turn share a few of the host's cache lines.
#[derive(BorshSerialize, BorshDeserialize)]
#[repr(C, align(64))]
pub(crate) struct Tile {
    /// When each actor is next due.
    dues: [Cycle; ACTORS],
    pub(crate) place: Coord,
    /// A bit for each core that is blocked, and for each that spins.
    blocked: u8,
    spinning: u8,
    /// For each spinning core, the bits of the [`Signals`] that can end its spin.
    interests: [u16; 5],
    /// The value of `SOFT_RESET_0` that has been acted on.
    soft_reset: u32,
    waiters: Waiters,
    #[borsh(skip)]
    pub(crate) calls: Calls,
    pub(crate) io: Io,
    pub(crate) nius: [Niu; 2],
    pub(crate) cores: [Core; 5],
    pub(crate) tensix: Option<Coprocessor>,
    mailboxes: Mailboxes,
    pc_bufs: [PcBuf; 3],
}

impl Tile {
    pub(crate) fn new(setup: &Setup, place: Coord, is_ethernet: bool) -> std::io::Result<Self> {
        let Setup { spec, options } = setup;
        let [(niu0, registers0), (niu1, registers1)] = [0, 1].map(|noc| Niu::with_registers(spec, noc, place));
        let io = Io::new(spec, [registers0, registers1], is_ethernet)?;
        let simd = if options.plain { Simd::Off } else { Simd::Auto };
        let tensix_options = ttsim_tensix::Options { simd, instant: options.instant };
        Ok(Self {
            place,
            dues: [Cycle::NEVER; ACTORS],
            blocked: 0,
            spinning: 0,
            interests: [0; 5],
            soft_reset: io.control.get(control::SOFT_RESET),
            waiters: Waiters::default(),
            io,
            nius: [niu0, niu1],
            cores: CoreKind::ALL.map(|kind| Core::new(kind, Variant::of(spec.arch), spec.timings.core)),
            tensix: (!is_ethernet).then(|| Coprocessor::new(spec.arch, spec.timings.tensix, tensix_options)),
            mailboxes: Mailboxes::default(),
            pc_bufs: Default::default(),
            calls: Calls::default(),
        })
    }

    /// The next cycle in which the tile has work. The rounds of a spin, which only the plain twin runs, do not count.
    pub(crate) fn due(&self) -> Cycle {
        let spins = u64::from(self.spinning) << FIRST_CORE;
        let due = |actor: usize| self.dues[actor].0 | (spins >> actor & 1) << Cycle::NEVER.0.ilog2();
        Cycle((0..ACTORS).map(due).fold(Cycle::NEVER.0, u64::min))
    }

    /// Whether the tile has left anything for the user.
    #[inline]
    pub(crate) fn has_news(&mut self) -> bool {
        !(self.calls.prints.is_empty() && self.calls.exits.is_empty())
            || self.io.logged != 0
            || self.io.l1.journal().is_some_and(|journal| !journal.events.is_empty())
            || self.has_marks()
            || self.io.notes.has_new()
            || !self.io.remote_notes.is_empty()
    }

    /// Notes what the run's end leaves unfinished, and tells whether there is any.
    pub(crate) fn note_unfinished_work(&mut self) -> bool {
        let Io { notes, nius, .. } = &mut self.io;
        if let Some(status) = (0..3).find_map(|thread| self.tensix.as_ref()?.thread_status(thread)) {
            notes.undefined(status.site, "WaitGate.md", "a Tensix instruction still waits as the run ends");
        }
        for site in nius.iter().filter_map(|niu| niu.open_link()) {
            notes.hang(site, Hang::BrokenLink, "a linked NoC request is the last of the run, and keeps its route");
        }
        notes.has_new()
    }

    /// The earliest turn of an NIU or a core.
    #[inline(always)]
    fn next_turn(&self) -> Turn {
        let turn = |actor: usize| Turn::new(self.dues[actor], actor);
        (turn(0).min(turn(1)).min(turn(3).min(turn(4)))).min(turn(5).min(turn(6)).min(turn(7)))
    }

    /// Whether anything but the cores has work.
    pub(crate) fn has_work_in_flight(&self) -> bool {
        self.dues[..FIRST_CORE].iter().any(|&due| due != Cycle::NEVER)
    }

    /// Makes everything due in cycle `now` that the fast path lets sleep. Tells whether the tile is in use at all.
    pub(crate) fn rouse(&mut self, now: Cycle) -> bool {
        let in_use = self.dues != [Cycle::NEVER; ACTORS] || self.blocked | self.spinning != 0;
        if in_use {
            self.dues[..FIRST_CORE].fill(now);
            self.retry_blocked(Moment { cycle: now, turns: 0 });
        }
        in_use
    }

    /// Takes news from a router, and returns when the NIU is due.
    pub(crate) fn deliver(&mut self, noc: usize, event: Event) -> Cycle {
        self.nius[noc].deliver(event);
        self.dues[noc] = self.nius[noc].due(&self.io.nius[noc]);
        self.dues[noc]
    }

    #[inline(always)]
    fn split<'a>(&'a mut self, setup: &'a Setup) -> (&'a mut [Core; 5], Bus<'a>) {
        let Self { cores, io, tensix, waiters, mailboxes, pc_bufs, calls, .. } = self;
        let Setup { spec, options } = setup;
        (cores, Bus { io, tensix: tensix.as_mut(), waiters, mailboxes, pc_bufs, calls, spec, options })
    }

    fn host_port<'a>(&'a mut self, setup: &'a Setup, now: Cycle) -> Port<'a> {
        Port { io: &mut self.io, tensix: self.tensix.as_mut(), spec: &setup.spec, now, requester: Requester::Host }
    }

    /// Runs the window, and returns where it ended.
    #[inline(never)]
    pub(crate) fn run(&mut self, setup: &Setup, links: &mut Links, window: Window) -> Result<Cycle, Fault> {
        let (mut end, mut turn) = (window.end, self.next_turn());
        loop {
            let limit = turn.limit_of(TENSIX).min(end);
            if self.dues[TENSIX] < limit {
                self.run_tensix(setup, self.dues[TENSIX], limit);
                if self.waiters.have_news() {
                    self.hear_of_step(setup)?;
                    turn = self.next_turn();
                    continue;
                }
            }
            let (now, actor) = turn.parts();
            if now >= end {
                return Ok(end);
            }
            if let Some(journal) = self.io.l1.journal() {
                journal.now = now;
            }
            self.dues[actor] = Cycle::NEVER;
            let following = self.next_turn();
            let mut cycle = now;
            if actor < TENSIX {
                let sent = links.parcels[actor].messages();
                self.step_niu(setup, links, actor, now)?;
                if links.parcels[actor].messages() != sent {
                    end = end.min(now + window.lookahead);
                }
            } else {
                let limits =
                    Limits { shared: self.dues[TENSIX], alone: following.limit_of(actor).min(end), end: window.stop };
                cycle = self.step_core(setup, actor - FIRST_CORE, now, limits)?;
                if !self.calls.exits.is_empty() {
                    end = end.min(cycle + window.lookahead);
                }
            }
            turn = if self.waiters.have_news() {
                self.hear_of_step(setup)?;
                self.next_turn()
            } else if self.io.is_disturbed() {
                self.settle(setup, Moment { cycle, turns: actor + 1 });
                self.next_turn()
            } else {
                following.min(Turn::new(self.dues[actor], actor))
            };
        }
    }

    #[inline(never)]
    fn step_niu(&mut self, setup: &Setup, links: &mut Links, noc: usize, now: Cycle) -> Result<(), Fault> {
        let port = Port {
            io: &mut self.io,
            tensix: self.tensix.as_mut(),
            spec: &setup.spec,
            now,
            requester: Requester::Local,
        };
        self.nius[noc].step(now, NiuPort { port, noc }, links)?;
        self.dues[noc] = self.nius[noc].due(&self.io.nius[noc]);
        if self.blocked | self.spinning != 0 || self.io.pic.in_use {
            self.io.signal(Signals::NIU);
        }
        Ok(())
    }

    /// Returns the cycle in which the core last acted.
    #[inline(always)]
    fn step_core(&mut self, setup: &Setup, index: usize, now: Cycle, limits: Limits) -> Result<Cycle, Fault> {
        self.waiters.note(index, None);
        let tile = self.place;
        let (cores, mut bus) = self.split(setup);
        let core = &mut cores[index];
        core.acted_at = now;
        core.run(&mut bus, now, limits).map_err(|breach| Fault { at: core.acted_at, tile, breach })?;
        let (cycle, state, tensix_due) = (core.acted_at, core.state, bus.tensix_due());
        self.dues[TENSIX] = tensix_due;
        if state == State::Reset {
            self.follow_reset(setup, index, now);
        }
        self.note_core(index);
        Ok(cycle)
    }

    /// Takes a core out of reset with a program of the loader's.
    pub(crate) fn start(&mut self, core: CoreKind, start: &Start, now: Cycle) -> Result<(), Breach> {
        let ram = self.io.local_ram_mut(core);
        if ram.is_empty() || !start.entry.is_multiple_of(4) {
            return Err(Breach::rule(format!("{core} of {} cannot start at {:#x}", self.place, start.entry)));
        }
        for (address, bytes) in &start.local_ram {
            let offset = address.wrapping_sub(LOCAL_RAM_BASE) as usize;
            let outside =
                || Breach::rule(format!("{} bytes at {address:#x} are not in {core}'s local RAM", bytes.len()));
            ram.get_mut(offset..offset + bytes.len()).ok_or_else(outside)?.copy_from_slice(bytes);
        }
        self.soft_reset &= !control::reset_bit(core);
        self.io.control.set(control::SOFT_RESET, self.soft_reset);
        self.cores[core as usize].start(start.entry, now);
        self.cores[core as usize].set_pointers(start.stack, start.global_pointer);
        self.note_core(core as usize);
        Ok(())
    }

    /// Reads for the host, between two windows.
    pub(crate) fn read(&mut self, setup: &Setup, now: Cycle, address: u64, into: &mut [u8]) -> Result<(), Breach> {
        let done = self.host_port(setup, now).read(Origin::HOST, address, into);
        self.settle(setup, Moment { cycle: now, turns: 0 });
        done
    }

    /// Writes for the host, between two windows.
    pub(crate) fn write(&mut self, setup: &Setup, now: Cycle, address: u64, data: &[u8]) -> Result<(), Breach> {
        let done = self.host_port(setup, now).write(Origin::HOST, address, data);
        self.settle(setup, Moment { cycle: now, turns: 0 });
        done
    }

    /// The word at `address`, if it can be read without effect.
    pub(crate) fn peek(&self, address: u32) -> Option<u32> {
        self.io.peek(address & !3)
    }
}
