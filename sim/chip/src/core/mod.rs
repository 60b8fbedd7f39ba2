//! A "baby" RISC-V core. `BabyRISCV/README.md`
//!
//! Each instruction is given the cycle in which it enters EX1. Instructions that touch only the core's own state run
//! ahead of the rest of the tile; one that touches shared state waits until nothing else is due before it. That is the
//! timed mode; `instant.rs` has the other.

mod breakpoints;
mod counting;
mod csr;
mod decode_cache;
mod events;
mod execute;
mod extension;
mod fetch;
mod guest_calls;
mod icache;
mod in_order;
mod instant;
mod interrupt;
mod l0;
mod laps;
mod load_store;
mod lookahead;
mod ordering;
mod phase;
mod predictor;
mod probe;
mod shared;
mod spin;
mod timed;
mod variant;

pub(crate) use counting::LoopChecks;
pub use decode_cache::DecodeCache;
pub(crate) use laps::{Laps, Skipped};
pub(crate) use phase::Phase;
pub use probe::Registers;
pub(crate) use shared::{Limits, Push};
pub(crate) use variant::Variant;

use crate::bus::{Bus, LocalRam};
use crate::spec::CoreTiming;
use borsh::{BorshDeserialize, BorshSerialize};
use csr::Csrs;
use events::{AttemptHistory, OBSERVED};
use extension::Extensions;
use icache::InstructionCache;
use in_order::Queued;
use instant::Backoff;
use l0::L0Cache;
use load_store::LoadStoreUnit;
use predictor::Predictor;
use spin::Spin;
use std::mem::offset_of;
use ttsim_base::{Breach, CoreKind, Distance, Site};
use ttsim_traces::Cycle;

/// A core never runs ahead of its tile across a multiple of this, so a request from outside (a reset, say) can take
/// effect at the next multiple, whatever the order in which the simulator ran things.
const EPOCH: u64 = 256;

fn epoch_end(cycle: Cycle) -> Cycle {
    Cycle(cycle.0.next_multiple_of(EPOCH))
}

/// Room for any register number that a byte can hold, which spares the interpreter a bounds check.
const REGISTERS: usize = 256;

/// What a core is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(crate) enum State {
    /// Held in soft reset.
    Reset,
    Running,
    /// Going round a loop that changes nothing until a word that it reads does.
    Spinning,
    /// Stalled on an access to this address.
    Blocked(u32),
    /// It made the exit call.
    Exited(i32),
}

bitflags::bitflags! {
    /// What the rest of the tile asks of a core.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct Requests: u8 {
        /// Look at the debug interface's registers.
        const DEBUG = 0x80;
        const RESET = 1;
        const INVALIDATE = 2;
        /// A local RAM has been written by the slow path, so what the core has read of its own may be out of date.
        const LOOK_AGAIN = 0x40;
        const INTERRUPT = 4;
    }
}

/// Why a core gave way to the rest of its tile.
pub(crate) enum Pause {
    /// The instruction at `pc` is not due until this cycle.
    Until(Cycle),
    /// An instruction has finished that the tile must look at.
    Disturbed,
    /// A push is too early, or its FIFO is full. The tile can [make it](Core::push) once the coprocessor has got far enough.
    Push(Push),
    /// The access to this address cannot be made yet. With every field of one width, a pause fits two host registers.
    Blocked(u64),
    Breach(Breach),
}

impl From<Breach> for Pause {
    fn from(breach: Breach) -> Self {
        Self::Breach(breach)
    }
}

/// The fields keep their order, so that those of every turn share a few of the host's cache lines.
#[derive(BorshSerialize, BorshDeserialize)]
#[repr(C, align(64))]
pub(crate) struct Core {
    x: [u32; REGISTERS],
    /// When each register's value can be used, if that may be later than `time`.
    ready: [Cycle; REGISTERS],
    pub(crate) kind: CoreKind,
    pub(crate) state: State,
    pub(crate) pc: u32,
    /// The first cycle in which the next instruction can enter EX1.
    time: Cycle,
    /// When the tile should give it a turn again.
    pub(crate) due: Cycle,
    /// The cycle of the instruction at which the core last gave way to its tile.
    pub(crate) acted_at: Cycle,
    retired: u64,
    /// When an instruction was first blocked, and the value of `retired` that tells which.
    blocked: (Cycle, u64),
    /// The bits of [`Requests`] that have not been served.
    requests: u8,
    /// When the oldest of them was made; `Cycle::NEVER` if there is none.
    requested_at: Cycle,
    /// No register's entry in `ready` is later than this.
    all_ready: Cycle,
    #[borsh(skip)]
    pub(crate) limits: Limits,
    ram: LocalRam,
    instant: bool,
    /// In instant mode: whether pushes take the short way, and the address below which accesses to L1 do.
    pushes_straight: bool,
    plain_l1: u32,
    /// Also at that speed: the count of retired instructions at the last push.
    last_push: u64,
    queued: Queued,
    variant: Variant,
    timing: CoreTiming,
    csrs: Csrs,
    /// In an interrupt handler, where `mret` goes.
    interrupted_at: Option<u32>,
    predictor: Predictor,
    memory: LoadStoreUnit,
    l0: L0Cache,
    spin: Spin,
    backoff: Backoff,
    loop_checks: LoopChecks,
    extensions: Box<Extensions>,
    file_calls: guest_calls::FileCalls,
    /// The addresses of the stores to mailboxes that have overtaken a load, and have yet to retire.
    mailed_early: Vec<u32>,
    #[borsh(skip)]
    attempts: AttemptHistory,
    icache: InstructionCache,
}

impl Core {
    pub(crate) fn new(kind: CoreKind, variant: Variant, timing: CoreTiming, ram: LocalRam, instant: bool) -> Self {
        let icache = match kind {
            CoreKind::Trisc1 | CoreKind::Ncrisc | CoreKind::Erisc0 | CoreKind::Erisc1 => {
                InstructionCache::new(timing.small_icache_sets, timing.small_prefetch_tenths)
            }
            _ => InstructionCache::new(timing.icache_sets, timing.prefetch_tenths),
        };
        Self {
            kind,
            state: State::Reset,
            pc: 0,
            time: Cycle::ZERO,
            due: Cycle::NEVER,
            acted_at: Cycle::ZERO,
            retired: 0,
            blocked: (Cycle::ZERO, u64::MAX),
            requests: 0,
            requested_at: Cycle::NEVER,
            all_ready: Cycle::ZERO,
            x: [0; REGISTERS],
            ready: [Cycle::ZERO; REGISTERS],
            limits: Limits::default(),
            ram,
            instant,
            pushes_straight: false,
            plain_l1: 0,
            last_push: 0,
            queued: Queued::NONE,
            variant,
            timing,
            csrs: Csrs::new(variant.cfg0_at_reset()),
            interrupted_at: None,
            predictor: Predictor::default(),
            memory: LoadStoreUnit::default(),
            l0: L0Cache::new(kind),
            icache,
            backoff: Backoff::default(),
            loop_checks: LoopChecks::default(),
            spin: Spin::default(),
            extensions: Box::default(),
            file_calls: Default::default(),
            mailed_early: Vec::new(),
            attempts: AttemptHistory::default(),
        }
    }

    /// Leaves reset, with the first instruction at `pc` in cycle `at`.
    pub(crate) fn start(&mut self, pc: u32, at: Cycle) {
        let retired = self.retired;
        *self = Self {
            state: State::Running,
            pc,
            time: at,
            due: at,
            retired,
            ..Self::new(self.kind, self.variant, self.timing, self.ram, self.instant)
        };
        self.icache.restart(pc, at + self.timing.l1_load_latency);
        self.csrs.restart_counters(retired);
    }

    /// Asks the host for what every turn needs of the same core in the next tile.
    #[inline(always)]
    pub(crate) fn prefetch(&self, next: Distance) {
        next.prefetch_bytes(&self.x, 32 * size_of::<u32>());
        if self.instant {
            next.prefetch_bytes(&self.kind, offset_of!(Self, queued) - offset_of!(Self, kind));
            next.prefetch_bytes(&self.spin, 128);
        } else {
            next.prefetch_bytes(&self.ready, 32 * size_of::<Cycle>());
            next.prefetch_bytes(&self.kind, offset_of!(Self, spin) + 64 - offset_of!(Self, kind));
            next.prefetch(&self.icache);
        }
    }

    pub(crate) fn is_instant(&self) -> bool {
        self.instant
    }

    /// Sets `sp` and `gp`, as a loader does.
    pub(crate) fn set_pointers(&mut self, stack: u32, global: u32) {
        (self.x[2], self.x[3]) = (stack, global);
    }

    pub(crate) fn integer_registers(&self) -> [u32; 32] {
        std::array::from_fn(|register| self.x[register])
    }

    pub(crate) fn site(&self) -> Site {
        Site { core: self.kind, pc: self.pc }
    }

    /// Since when the core has been blocked, or known to spin.
    pub(crate) fn waiting_since(&self) -> Option<Cycle> {
        match self.state {
            State::Spinning => Some(self.spin.since()),
            State::Blocked(_) => Some(self.blocked.0),
            _ => None,
        }
    }

    /// The last cycle in which the core is known to have got further: when it began to wait or exited. For one that runs
    /// on, or `loops`, that is when it last fetched code which was not in its cache.
    pub(crate) fn progressed_at(&self, loops: bool) -> Cycle {
        match self.state {
            State::Reset => Cycle::ZERO,
            State::Exited(_) => self.time,
            _ if loops && self.instant => Cycle::ZERO,
            _ => self.waiting_since().filter(|_| !loops).unwrap_or(self.icache.last_fill),
        }
    }

    /// Asks for something in cycle `at`. The core obeys at its next access to shared state or the next epoch.
    pub(crate) fn request(&mut self, requests: Requests, at: Cycle) {
        self.requests |= requests.bits();
        self.requested_at = self.requested_at.min(at);
        match self.state {
            State::Running | State::Spinning => {
                if self.state == State::Spinning {
                    self.wake(at);
                }
                self.due = self.due.min(if self.instant { at } else { epoch_end(at) });
            }
            State::Blocked(_) => self.due = at,
            State::Reset | State::Exited(_) => self.serve_requests(at),
        }
    }

    #[cold]
    fn serve_requests(&mut self, at: Cycle) {
        let requests = Requests::from_bits_truncate(std::mem::take(&mut self.requests));
        self.requested_at = Cycle::NEVER;
        self.time = self.time.max(at);
        self.spin.disturb();
        if requests.contains(Requests::INVALIDATE) {
            self.icache.invalidate();
        }
        if requests.contains(Requests::RESET) {
            (self.state, self.due) = (State::Reset, Cycle::NEVER);
        }
    }

    /// Begins a turn in the tile's present, `now`. The coprocessor is due in cycle `coprocessor`, nothing else before
    /// `others`, and the run stops at `stop`.
    ///
    /// Returns `None` if the core has nothing to run. Otherwise the tile may serve the core's pauses itself, and
    /// [resume](Self::resume) it, before the cycle returned.
    #[inline(always)]
    pub(crate) fn begin_turn(
        &mut self,
        bus: &Bus,
        now: Cycle,
        [coprocessor, others, stop]: [Cycle; 3],
    ) -> Option<Cycle> {
        if self.spin.is_suspected() && self.confirm_spin(bus, now) {
            return None;
        }
        if let State::Blocked(_) = self.state {
            (self.state, self.time) = (State::Running, now);
        }
        let end = stop.min(epoch_end(coprocessor.min(others).min(self.requested_at)));
        let alone = others.min(end).min(self.requested_at);
        self.limits = Limits { shared: coprocessor.min(alone), end };
        // An observer has to see each wait for the coprocessor as a retry.
        Some(if self.is_probed(bus) | bus.io.events.wants(OBSERVED) { Cycle::ZERO } else { alone })
    }

    /// Runs the first instructions of a turn.
    #[inline(always)]
    pub(crate) fn run(&mut self, bus: &mut Bus, code: &mut DecodeCache, now: Cycle) -> Pause {
        if self.is_probed(bus) {
            self.execute_probed(bus, code, now, self.limits.shared, self.limits.end)
        } else {
            self.interpret(bus, code)
        }
    }

    /// Runs further instructions of a turn in which nobody observes the core.
    #[inline(always)]
    pub(crate) fn resume(&mut self, bus: &mut Bus, code: &mut DecodeCache) -> Pause {
        self.execute::<false>(bus, code)
    }

    #[inline(always)]
    fn interpret(&mut self, bus: &mut Bus, code: &mut DecodeCache) -> Pause {
        if bus.io.events.wants(OBSERVED) { self.execute_observed(bus, code) } else { self.execute::<false>(bus, code) }
    }

    /// Stalls on an access to `address`, and returns when the core is due by itself.
    #[inline(always)]
    fn block(&mut self, address: u32) -> Cycle {
        self.spin.disturb();
        if self.blocked.1 != self.retired {
            self.blocked = (self.acted_at, self.retired);
        }
        self.state = State::Blocked(address);
        Cycle::NEVER
    }

    /// Ends the turn that began in cycle `now`, and leaves in `due` when to go on.
    #[inline(always)]
    pub(crate) fn end_turn(&mut self, bus: &mut Bus, now: Cycle, pause: Pause) -> Result<(), Breach> {
        let deadline = epoch_end(self.requested_at);
        self.due = match pause {
            // Nothing stood in the way of this instruction but the request.
            Pause::Until(cycle) if cycle.min(deadline) <= now => {
                self.take_interrupt(bus, now);
                self.serve_requests(now);
                if self.state == State::Reset { Cycle::NEVER } else { now }
            }
            Pause::Until(cycle) => cycle.min(deadline),
            Pause::Disturbed if matches!(self.state, State::Exited(_)) => Cycle::NEVER,
            Pause::Disturbed => self.time,
            Pause::Blocked(address) => self.block(address as u32),
            Pause::Push(_) => unreachable!("the tile makes a push or gives it up"),
            Pause::Breach(breach) => return Err(breach.at(self.site())),
        };
        Ok(())
    }
}
