//! What the coprocessor tells status registers, hang reports and summaries.

use super::Coprocessor;
use crate::config::ThreadField;
use crate::frontend::{Route, Target};
use crate::sync::{STREAM_CONDITIONS, stream_register};
use crate::unit::{BackendUnit, Stall, opcode};
use ttsim_base::{CoreKind, Site};
use ttsim_isa::tensix::control::{Mop, Replay};
use ttsim_isa::vector::Vector;
use ttsim_traces::Cycle;

/// A thread that cannot go on by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ThreadStatus {
    /// The instruction that is blocked.
    pub word: u32,
    /// The push that it came from.
    pub site: Site,
    /// The push of the `STALLWAIT`, `SEMWAIT` or `STREAMWAIT` that blocks it, if one does.
    pub wait_site: Option<Site>,
    /// What it waits for.
    pub stall: Stall,
}

/// The work done so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TensixCounters {
    /// Instructions that passed a Wait Gate.
    pub instructions: u64,
    /// Cycles in which the Matrix Unit worked.
    pub fpu_busy: u64,
    /// Cycles in which the Vector Unit worked.
    pub sfpu_busy: u64,
    /// Cycles in which an unpacker worked.
    pub unpack_busy: u64,
    /// Cycles in which the packers worked.
    pub pack_busy: u64,
}

/// A unit's bits in `tt_cfg_qstatus` and `tt_cfg_bstatus`. `CSRs.md`
fn status_bits(target: Target) -> u32 {
    const TDMA: u32 = 1 << 8;
    match target {
        Target::Scalar => 1 << 2 | TDMA,
        Target::Mover => 1 << 3 | TDMA,
        Target::Unpack => 1 << 4 | TDMA,
        Target::Pack => 1 << 5 | TDMA,
        Target::Config => 1 << 6,
        Target::Sync => 1 << 7,
        Target::Misc => TDMA,
        Target::Sfpu => 1 << 9,
        Target::Fpu => 1 << 10,
        Target::Nowhere => 0,
    }
}

/// The core's own thread's bits, then those of all threads at `shift`. Other cores get the latter twice.
fn own_and_all_threads(core: CoreKind, shift: u32, bits: impl Fn(usize) -> u32) -> u32 {
    let all = bits(0) | bits(1) | bits(2);
    core.thread().map_or(all, bits) | all << shift
}

impl Coprocessor {
    /// Whether none of the thread's instructions is in flight, as of the step of the present cycle.
    #[inline]
    pub fn thread_idle(&self, thread: usize) -> bool {
        if self.backend.is_instant() {
            self.threads[thread].frontend.is_empty() && self.backend.drained_at(thread) < Cycle::NEVER
        } else {
            self.threads[thread].idle
        }
    }

    fn queued_bits(&self, thread: usize) -> u32 {
        let bits = |word: u32| match opcode(word) {
            Replay::OPCODE => u32::from(Replay::decode(word).exec || !Replay::decode(word).load),
            Mop::OPCODE => 1 << 1,
            _ => status_bits(Route::of(word).target()),
        };
        self.threads[thread].frontend.tracked_pushes().fold(0, |all, push| all | bits(push.word))
    }

    fn executing_bits(&self, now: Cycle, thread: usize) -> u32 {
        let backend = &self.backend;
        let units = [
            (Target::Scalar, !self.has_come(backend.scalar.drained_at(thread), now)),
            (Target::Mover, backend.mover.has_work_of(thread)),
            (Target::Unpack, !self.has_come(backend.unpackers.drained_at(thread), now)),
            (Target::Pack, !self.has_come(backend.packers.drained_at(thread), now)),
            (Target::Config, !self.has_come(backend.config_unit.drained_at(thread), now)),
            (Target::Sfpu, !self.has_come(backend.sfpu.drained_at(thread), now)),
            (Target::Fpu, !self.has_come(backend.fpu.drained_at(thread), now)),
        ];
        units.into_iter().filter(|&(_, busy)| busy).fold(0, |all, (unit, _)| all | status_bits(unit))
    }

    /// The core's `tt_cfg_qstatus` CSR.
    pub fn queue_status(&self, core: CoreKind) -> u32 {
        let any_lane = if self.backend.sfpu.any_lane_enabled() { 1 << 11 | 1 << 24 } else { 0 };
        own_and_all_threads(core, 13, |thread| self.queued_bits(thread)) | any_lane
    }

    /// The core's `tt_cfg_bstatus` CSR.
    pub fn busy_status(&self, now: Cycle, core: CoreKind) -> u32 {
        own_and_all_threads(core, 11, |thread| self.queued_bits(thread) | self.executing_bits(now, thread))
    }

    /// The address of the stream register that a TRISC's `tt_cfg_sstatus0` to `tt_cfg_sstatus7` CSR shows.
    pub fn stream_status_address(&self, thread: usize, index: u8) -> u32 {
        let stream = self.backend.shared.config.view(thread).own(ThreadField::new(63 + index % 4, 0, 6));
        stream_register(stream, STREAM_CONDITIONS[usize::from(index / 4 % 2)].0)
    }

    /// `RISCV_DEBUG_REG_INSTRN_BUF_STATUS`. `PushTensixInstruction.md`
    pub fn instruction_buffer_status(&self) -> u32 {
        (0..).zip(&self.threads).fold(0, |status, (bit, thread)| {
            let (room, empty) = (thread.frontend.has_room_after_mop(), thread.frontend.is_empty_after_mop());
            status | (u32::from(room) | u32::from(empty) << 4) << bit
        })
    }

    /// What the thread is stuck on, if it waits for something that time alone does not bring.
    pub fn thread_status(&self, thread: usize) -> Option<ThreadStatus> {
        let (backend, state) = (&self.backend, &self.threads[thread]);
        let (head, wait) = (&state.frontend.head, &backend.sync.waits[thread]);
        let at_gate = |stall, wait_site| ThreadStatus { word: head.word, site: head.site, wait_site, stall };
        let mut in_units = backend.scalar_stall().into_iter().chain(backend.unpackers.waiting(&backend.shared));
        let in_unit = in_units.find(|(instruction, _)| instruction.thread == thread).map(|(instruction, stall)| {
            ThreadStatus { word: instruction.word, site: instruction.site, wait_site: None, stall }
        });
        if state.frontend.is_empty() || backend.scalar.thread_free[thread] == Cycle::NEVER {
            in_unit
        } else if wait.met_at == Cycle::NEVER && wait.blocks.hold(head.word) {
            Some(at_gate(backend.latched_stall(thread), Some(wait.site)))
        } else {
            state.stall.map(|stall| at_gate(stall, None))
        }
    }

    /// LRegs 0 to 16, for a debugger.
    pub fn lregs(&self) -> [Vector; 17] {
        self.backend.sfpu.lregs()
    }

    /// The work done so far.
    pub fn counters(&self) -> TensixCounters {
        TensixCounters {
            instructions: self.instructions,
            fpu_busy: self.backend.fpu.busy_cycles(),
            sfpu_busy: self.backend.sfpu.busy_cycles(),
            unpack_busy: self.backend.unpackers.busy_cycles(),
            pack_busy: self.backend.packers.busy_cycles(),
        }
    }
}
