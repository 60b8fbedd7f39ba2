//! The Scalar Unit (ThCon): one instruction at a time, during which its thread issues nothing. `ScalarUnit.md`

mod arithmetic;
mod memory;
mod moves;
mod request;

pub(crate) use moves::{PackerQuery, write_packer_state};
pub(crate) use request::Action;

use crate::gprs::{Gprs, set_half};
use crate::unit::{Context, Issued, Refusal};
use borsh::{BorshDeserialize, BorshSerialize};
use request::Request;
use std::collections::VecDeque;
use ttsim_isa::tensix::control::{ScalarInstruction, SetDmaReg};
use ttsim_traces::{Cycle, parameters};

parameters! {
    /// Timing of the Scalar Unit.
    pub struct ScalarTiming in "scalar" {
        /// Cycles of an arithmetic instruction on GPRs.
        arithmetic_cycles in 1..=100 = 3, Measured,
            "tests/calibration/tables/tensix.csv, tx_issue.bh.adddmareg.1thread and tx_issue.wh.adddmareg.1thread; \
             TensixCoprocessor/ScalarUnit.md agrees";
        /// Extra cycles when the operands are in different groups of four GPRs.
        second_group_cycles in 0..=100 = 1, Documented, "TensixCoprocessor/ADDDMAREG.md";
        /// Final cycles of an arithmetic instruction during which its thread can already issue to another unit.
        overlap_cycles in 0..=100 = 1, Measured,
            "tests/calibration/tables/tensix.csv, tx_issue.bh.rdcfg_dep.1thread: RDCFG and ADDDMAREG take 3 cycles \
             together",
            wormhole = 0, Documented, "TensixCoprocessor/ScalarUnit.md";
        /// Cycles of `REG2FLOP`, and the minimum cycles of `FLUSHDMA`.
        flop_cycles in 1..=100 = 2, Documented, "TensixCoprocessor/ScalarUnit.md";
        /// Cycles for which a load, store or atomic occupies the Scalar Unit.
        request_cycles in 1..=100 = 3, Documented, "TensixCoprocessor/ScalarUnit.md";
        /// Cycles from the end of `scalar.request_cycles` until a register of the tile is accessed.
        register_cycles in 1..=100 = 1, Assumed, "the same as an L1 access with no conflict";
        /// Cycles from a load's access until the loaded value is in its GPR.
        response_cycles in 1..=100 = 4, Assumed,
            "shorter than the seven DMANOPs that are enough according to TensixCoprocessor/LOADIND.md";
        /// Requests that can be in flight.
        requests_in_flight in 1..=64 = 4, Assumed, "enough for a load in every third cycle";
        /// Minimum cycles between the starts of two `ATINCGET` or `ATSWAP` instructions.
        atomic_interval_cycles in 1..=100 = 12, Documented, "TensixCoprocessor/ATINCGET.md";
        /// Cycles of each attempt of `ATCAS` or `ATINCGETPTR`.
        attempt_cycles in 1..=100 = 15, Documented, "TensixCoprocessor/ATCAS.md";
    }
}

/// An instruction that keeps the unit until a condition holds: `FLUSHDMA`, `ATCAS` or `ATINCGETPTR`.
#[derive(Clone, Copy, Debug, BorshSerialize, BorshDeserialize)]
pub(crate) struct BlockingInstruction {
    pub(crate) instruction: Issued,
    /// The first cycle in which it can finish, or for an atomic, the end of the attempt.
    pub(crate) earliest: Cycle,
}

#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) struct ScalarUnit {
    timing: ScalarTiming,
    free: Cycle,
    /// The first cycle in which each thread can issue again.
    pub(crate) thread_free: [Cycle; 3],
    /// The first cycle in which the unit holds no instruction of each thread.
    finished: [Cycle; 3],
    atomic_free: Cycle,
    pub(crate) flush: Option<BlockingInstruction>,
    pub(crate) atomic: Option<BlockingInstruction>,
    /// In order of their cycles.
    requests: VecDeque<Request>,
    /// The first cycle in which each thread has no request outstanding.
    answered: [Cycle; 3],
    pub(crate) gprs: [Gprs; 3],
}

impl ScalarUnit {
    pub(crate) fn new(timing: ScalarTiming) -> Self {
        Self {
            timing,
            free: Cycle::ZERO,
            thread_free: [Cycle::ZERO; 3],
            finished: [Cycle::ZERO; 3],
            atomic_free: Cycle::ZERO,
            flush: None,
            atomic: None,
            requests: VecDeque::new(),
            answered: [Cycle::ZERO; 3],
            gprs: [[0; 64]; 3],
        }
    }

    /// Takes an instruction. A `SETDMAREG` that reads the packers' state comes back, for the caller to answer.
    #[inline]
    pub(crate) fn issue(&mut self, instruction: Issued, context: &mut Context) -> Result<Option<PackerQuery>, Refusal> {
        use ScalarInstruction as I;
        let (now, thread) = (context.now, instruction.thread);
        if self.free > now {
            return Err(Refusal::busy_until(self.free));
        }
        let gprs = &mut self.gprs[thread];
        let (mut query, mut overlap) = (None, 0);
        let decoded = I::decode(instruction.word).expect("only the Scalar Unit's opcodes are routed to it");
        let free = match decoded {
            I::DmaNop(_) => now + 1,
            I::SetDmaReg(SetDmaReg { result_half_reg, special, new_value }) => {
                if special {
                    query = Some(PackerQuery::decode(result_half_reg, new_value));
                } else {
                    set_half(gprs, result_half_reg, new_value);
                }
                now + 1
            }
            I::Reg2Flop(fields) => {
                moves::reg_to_flop(fields, instruction, gprs, context);
                now + self.timing.flop_cycles
            }
            I::FlushDma(_) => {
                self.flush = Some(BlockingInstruction { instruction, earliest: now + self.timing.flop_cycles });
                Cycle::NEVER
            }
            I::AddDmaReg(_)
            | I::SubDmaReg(_)
            | I::MulDmaReg(_)
            | I::BitwOpDmaReg(_)
            | I::ShiftDmaReg(_)
            | I::CmpDmaReg(_) => {
                let two_groups = arithmetic::execute(instruction, gprs, context.events);
                overlap = self.timing.overlap_cycles;
                now + self.timing.arithmetic_cycles + if two_groups { self.timing.second_group_cycles } else { 0 }
            }
            I::LoadInd(_)
            | I::StoreInd(_)
            | I::LoadReg(_)
            | I::StoreReg(_)
            | I::AtIncGet(_)
            | I::AtSwap(_)
            | I::AtCas(_)
            | I::AtIncGetPtr(_) => self.issue_access(decoded, instruction, context)?,
        };
        self.occupy(thread, if context.instant && free != Cycle::NEVER { now + 1 } else { free });
        self.thread_free[thread] = Cycle(self.free.0.saturating_sub(overlap.into())).max(now + 1);
        Ok(query)
    }

    /// Keeps the unit and the thread until `cycle`.
    #[inline]
    fn occupy(&mut self, thread: usize, cycle: Cycle) {
        (self.free, self.thread_free[thread], self.finished[thread]) = (cycle, cycle, cycle);
    }

    /// Ends the `FLUSHDMA`, so that the next instruction can issue in this cycle.
    pub(crate) fn finish_flush(&mut self, now: Cycle) {
        if let Some(flush) = self.flush.take() {
            self.occupy(flush.instruction.thread, now);
        }
    }

    /// The next cycle in which a request lands or an atomic's attempt ends.
    #[inline]
    pub(crate) fn next_event(&self) -> Cycle {
        self.atomic.map_or(self.next_request(), |atomic| atomic.earliest.min(self.next_request()))
    }

    /// The next cycle in which a request lands.
    #[inline]
    pub(crate) fn next_request(&self) -> Cycle {
        self.requests.front().map_or(Cycle::NEVER, |request| request.at)
    }

    /// Whether it has no request in flight, and no instruction that waits for a condition.
    #[inline]
    pub(crate) fn is_at_rest(&self) -> bool {
        self.requests.is_empty() && self.free != Cycle::NEVER
    }

    /// The first cycle in which the thread has no memory request outstanding.
    #[inline]
    pub(crate) fn answered_at(&self, thread: usize) -> Cycle {
        self.answered[thread]
    }

    #[inline]
    pub(crate) fn drained_at(&self, thread: usize) -> Cycle {
        self.answered[thread].max(self.finished[thread])
    }

    /// Aborts what is in flight. The GPRs stay.
    pub(crate) fn reset(&mut self) {
        *self = Self { gprs: self.gprs, ..Self::new(self.timing) };
    }
}
