//! The coprocessor as the rest of the tile sees it.

mod debug_bus;
mod events;
mod inspect;
mod instant;
mod memory_map;
mod operands;
mod perf_counters;
mod poison;
mod status;
mod step;
mod tag_search;

pub use inspect::SrcContents;
pub use memory_map::semaphore_at;
pub use status::{TensixCounters, ThreadStatus};
pub use step::ALL_THREADS;

use crate::backend::Backend;
use crate::frontend::Frontend;
use crate::{Blocked, Options, TensixTiming};
use borsh::{BorshDeserialize, BorshSerialize};
use perf_counters::PerfCounters;
use std::collections::VecDeque;
use std::mem::offset_of;
use step::Thread;
use ttsim_base::{CoreKind, Distance, Site};
use ttsim_isa::Arch;
use ttsim_traces::Cycle;

/// One tile's Tensix coprocessor.
///
/// In each cycle, [`Self::step`] comes before the cores' pushes, loads and stores. Any call that takes `&mut self`
/// can bring [`Self::next_event`] forward.
#[derive(BorshSerialize, BorshDeserialize)]
#[repr(C)]
pub struct Coprocessor {
    next_event: Cycle,
    /// The parts of `next_event` that are the backend's and each thread's.
    backend_due: Cycle,
    wakes: [Cycle; 3],
    /// Counts changes to which threads are idle.
    idle_version: u64,
    instructions: u64,
    /// In instant mode, a bit for each thread whose last instruction was an unpacker's.
    unpacking: u8,
    /// Absent until their first use, so that they cost nothing.
    perf_counters: Option<Box<PerfCounters>>,
    /// Values of the soft reset register, each with the cycle of its effect.
    soft_resets: VecDeque<(Cycle, u32)>,
    threads: [Thread; 3],
    backend: Backend,
    #[borsh(skip)]
    reported: [events::Reported; 3],
}

/// The soft reset bit of TRISC0; the other two follow.
const TRISC0_RESET: u32 = 1 << 12;
const AUTO_SYNC_RESET: u32 = 1 << 23;

impl Coprocessor {
    /// A coprocessor as it is after power-on, with no unit held in reset.
    pub fn new(arch: Arch, timing: TensixTiming, options: Options) -> Self {
        Self {
            next_event: Cycle::NEVER,
            backend_due: Cycle::NEVER,
            wakes: [Cycle::NEVER; 3],
            idle_version: 0,
            instructions: 0,
            unpacking: 0,
            perf_counters: None,
            soft_resets: VecDeque::new(),
            threads: [0, 1, 2].map(|thread| Thread::new(Frontend::new(arch, thread, timing.frontend))),
            backend: Backend::new(arch, &timing, options),
            reported: Default::default(),
        }
    }

    /// The chip that it belongs to.
    #[inline]
    pub fn arch(&self) -> Arch {
        self.backend.shared.config.arch
    }

    /// Asks the host for what every step needs of the next tile's coprocessor.
    #[inline]
    pub fn prefetch(&self, next: Distance) {
        next.prefetch_bytes(self, offset_of!(Self, threads));
        self.threads.iter().for_each(|thread| next.prefetch_bytes(thread, 192));
        next.prefetch_bytes(&self.backend, 192);
    }

    /// The next cycle that needs a [`Self::step`]; `Cycle::NEVER` while only a core can change anything.
    #[inline]
    pub fn next_event(&self) -> Cycle {
        self.next_event
    }

    /// Pushes an instruction to a thread. Unless a TRISC pushes it, it enters after the MOP Expander.
    #[inline(always)]
    pub fn push(&mut self, now: Cycle, site: Site, thread: usize, word: u32) -> Result<(), Blocked> {
        let state = &mut self.threads[thread];
        if state.held_by_debug_bus {
            return Ok(());
        }
        let was_empty = state.frontend.is_empty();
        let taken = match site.core {
            CoreKind::Brisc | CoreKind::Ncrisc => state.frontend.push_after_mop(now, site, word),
            _ => state.frontend.push(now, site, word),
        };
        if !taken {
            return Err(Blocked::Retry);
        }
        let wake = if was_empty {
            self.idle_version += u64::from(std::mem::take(&mut state.idle));
            self.plan_thread(thread, now)
        } else if state.frontend.mops_done_at() > now {
            self.wakes[thread].min(state.frontend.mops_done_at())
        } else {
            return Ok(());
        };
        (self.wakes[thread], self.next_event) = (wake, self.next_event.min(wake));
        Ok(())
    }

    /// Whether [`Self::streams_changed`] would have any effect.
    #[inline]
    pub fn awaits_stream(&self) -> bool {
        self.backend.has_had_stream_wait && self.backend.awaits_stream()
    }

    /// A stream register has been written, so `STREAMWAIT` looks again.
    #[inline]
    pub fn streams_changed(&mut self, now: Cycle) {
        if self.backend.streams_changed(now) {
            self.advance_by(now + 1);
        }
    }

    #[inline]
    fn advance_by(&mut self, cycle: Cycle) {
        (self.backend_due, self.next_event) = (self.backend_due.min(cycle), self.next_event.min(cycle));
    }

    /// Whether [`Self::take_icache_invalidations`] has any.
    #[inline]
    pub fn has_icache_invalidations(&self) -> bool {
        self.backend.shared.config.icache_invalidations != 0
    }

    /// The cores, a bit for each `CoreKind`, whose instruction caches have been invalidated since the last call.
    #[inline]
    pub fn take_icache_invalidations(&mut self) -> u8 {
        std::mem::take(&mut self.backend.shared.config.icache_invalidations)
    }

    /// Takes a new value of `RISCV_DEBUG_REG_SOFT_RESET_0`, which has its effect in the next cycle.
    pub fn soft_reset(&mut self, now: Cycle, bits: u32) {
        self.soft_resets.push_back((now + 1, bits));
        self.advance_by(now + 1);
    }

    #[cold]
    fn apply_soft_resets(&mut self, now: Cycle) {
        while let Some(&(_, bits)) = self.soft_resets.front().filter(|&&(at, _)| at <= now) {
            self.soft_resets.pop_front();
            let entered = self.backend.soft_reset(bits);
            for (index, thread) in self.threads.iter_mut().enumerate() {
                if entered & TRISC0_RESET << index != 0 {
                    thread.frontend.discard_unexpanded();
                }
                if entered & AUTO_SYNC_RESET != 0 {
                    thread.frontend.reset_declarations();
                }
            }
        }
    }

    /// The one bit of `RISCV_DEBUG_REG_DBG_FEATURE_DISABLE` that the manual describes. It changes how Dst is addressed.
    pub const MODELLED_FEATURES: u32 = 1 << 11;

    /// Takes a new value of that register.
    pub fn set_feature_disable(&mut self, bits: u32) {
        self.backend.shared.dst.set_16b_means_high_halves(bits & Self::MODELLED_FEATURES != 0);
    }
}
