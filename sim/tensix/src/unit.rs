//! What the wait gates and the backend units agree on.

use crate::{adc::Adcs, config::Config, dst::Dst, rwc::Rwcs, src::Src};
use borsh::{BorshDeserialize, BorshSerialize};
use std::fmt;
use ttsim_base::{Breach, EventLog, L1, Site};
use ttsim_isa::{Arch, Simd};
use ttsim_traces::Cycle;

/// An instruction at a wait gate.
#[derive(Clone, Copy, Debug, Default, BorshSerialize, BorshDeserialize)]
pub(crate) struct Issued {
    pub(crate) word: u32,
    pub(crate) thread: usize,
    /// The push that it came from, through any expander.
    pub(crate) site: Site,
}

/// What a thread or a unit waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Stall {
    /// No unpacker has handed over the FPU's bank of SrcA (0) or SrcB (1).
    SrcNotValid(u8),
    /// The FPU has not given back the unpacker's bank of SrcA (0) or SrcB (1).
    SrcNotFree(u8),
    /// The unit is occupied, or an earlier result is not ready.
    UnitBusy,
    /// `SEMWAIT`: the semaphore is zero.
    SemaphoreZero(u8),
    /// `SEMWAIT`: the semaphore is at its maximum.
    SemaphoreAtMax(u8),
    /// `ATGETM`: another thread holds the mutex.
    Mutex {
        /// The instruction's index of the mutex.
        index: u8,
        /// The thread that holds it.
        holder: u8,
    },
    /// `STREAMWAIT`: the stream's register is below the target.
    Stream {
        /// The stream's number.
        stream: u8,
        /// The value awaited.
        target: u32,
    },
    /// `ATCAS` or `ATINCGETPTR` keeps the Scalar Unit until the row of L1 at this address changes.
    L1Row(u32),
    /// The unit is held in soft reset.
    SoftReset,
}

impl fmt::Display for Stall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |src| if src == 0 { "SrcA" } else { "SrcB" };
        match *self {
            Self::SrcNotValid(src) => write!(f, "no unpacker has handed over a bank of {}", name(src)),
            Self::SrcNotFree(src) => write!(f, "the FPU has not given back a bank of {}", name(src)),
            Self::UnitBusy => write!(f, "a unit is busy"),
            Self::SemaphoreZero(index) => write!(f, "Tensix semaphore {index} is zero"),
            Self::SemaphoreAtMax(index) => write!(f, "Tensix semaphore {index} is at its maximum"),
            Self::Mutex { index, holder } => write!(f, "thread {holder} holds Tensix mutex {index}"),
            Self::Stream { stream, target } => write!(f, "stream {stream} has not reached {target}"),
            Self::L1Row(address) => write!(f, "the Scalar Unit polls L1 at {address:#x}"),
            Self::SoftReset => write!(f, "a unit is held in soft reset"),
        }
    }
}

/// Why a unit does not take an instruction.
#[derive(Debug)]
pub(crate) enum Refusal {
    /// Offering it before this cycle is useless.
    Until(Cycle),
    /// Only another instruction's effect can end the wait.
    Waits(Stall),
    /// The run stops.
    Breach(Breach),
}

impl Refusal {
    /// The unit is occupied until `free`, which may not be known yet.
    #[inline]
    pub(crate) fn busy_until(free: Cycle) -> Self {
        if free == Cycle::NEVER { Self::Waits(Stall::UnitBusy) } else { Self::Until(free) }
    }
}

impl From<Breach> for Refusal {
    fn from(breach: Breach) -> Self {
        Self::Breach(breach)
    }
}

/// The state that several units use.
#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) struct Shared {
    pub(crate) config: Config,
    pub(crate) adcs: Adcs,
    pub(crate) rwcs: Rwcs,
    /// SrcA, then SrcB.
    pub(crate) src: [Src; 2],
    pub(crate) dst: Dst,
    /// Stores to the tile's registers that units have finished; the coprocessor passes them on in the same cycle.
    pub(crate) register_writes: Vec<(Site, u32, u32)>,
}

impl Shared {
    pub(crate) fn new(arch: Arch) -> Self {
        Self {
            config: Config::new(arch),
            adcs: Adcs::default(),
            rwcs: Rwcs::default(),
            src: Default::default(),
            dst: Dst::default(),
            register_writes: Vec::new(),
        }
    }
}

#[cfg(test)]
impl Default for Shared {
    fn default() -> Self {
        Self::new(Arch::Blackhole)
    }
}

/// Everything that a unit may touch in one cycle.
pub(crate) struct Context<'a> {
    pub(crate) now: Cycle,
    pub(crate) shared: &'a mut Shared,
    pub(crate) l1: &'a mut L1,
    pub(crate) events: &'a mut EventLog,
    pub(crate) simd: Simd,
    /// Instant mode: effects land as soon as they can, and book no banks.
    pub(crate) instant: bool,
}

impl Context<'_> {
    #[inline(always)]
    pub(crate) fn arch(&self) -> Arch {
        self.shared.config.arch
    }
}

/// A backend unit. In each cycle that the coprocessor steps, `advance` comes before any `issue`.
///
/// Stepping a cycle in which nothing is due, or offering a refused instruction again, changes nothing: the plain
/// twin does both in every cycle, and must count the same cycles as the fast path.
pub(crate) trait BackendUnit {
    /// Takes an instruction, or refuses it and changes nothing.
    fn issue(&mut self, instruction: Issued, context: &mut Context) -> Result<(), Refusal>;

    /// Lands the effects that are due, and starts queued work.
    fn advance(&mut self, context: &mut Context) -> Result<(), Breach>;

    /// The next cycle in which `advance` has work, given the shared state as it is; `Cycle::NEVER` for none.
    /// A cycle in the past means as soon as possible.
    fn next_event(&self, shared: &Shared) -> Cycle;

    /// The first cycle in which the unit holds none of the thread's instructions; `Cycle::NEVER` while that is
    /// not yet known. `STALLWAIT` and TTSync ask this.
    fn drained_at(&self, thread: usize) -> Cycle;

    /// Cycles of work so far.
    fn busy_cycles(&self) -> u64;

    /// Drops queued work and returns to the state after a soft reset.
    fn reset(&mut self);
}

#[inline]
pub(crate) const fn opcode(word: u32) -> u8 {
    (word >> 24) as u8
}
