//! Results that wait behind a slow load. `WormholeB0/TensixTile/BabyRISCV/README.md#integer-unit`
//!
//! Every instruction passes through Wormhole's Load/Store Unit, and they leave it in order, one in a cycle. A result
//! can be used by the next instruction as it enters that unit, and otherwise not until it leaves.

use super::Core;
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_isa::rv32::{Instruction, SINK};
use ttsim_traces::Cycle;

/// The last instruction to have queued behind a load. It leaves in the cycle `all_ready`.
#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
pub(super) struct Queued {
    /// The count of retired instructions that includes it.
    retired: u64,
    /// A whole word, since the host stalls if it loads a word from where it has just stored a byte.
    rd: u32,
}

impl Queued {
    pub(super) const NONE: Self = Self { retired: 0, rd: SINK as u32 };

    /// Its destination, if it is the last of `retired` instructions.
    pub(super) fn destination(self, retired: u64) -> u8 {
        if self.retired == retired { self.rd as u8 } else { SINK }
    }

    pub(super) fn skip(&mut self, instructions: u64) {
        self.retired += instructions;
    }
}

impl Core {
    /// When the next instruction can start, if its operands alone would let it at `at`. If the core gives way, it must
    /// ask again from the cycle returned.
    #[inline(always)]
    pub(super) fn start_in_order(&mut self, instruction: &Instruction, mut at: Cycle) -> Cycle {
        let Self { retired, time, .. } = *self;
        if self.queued.retired == retired + 1 {
            return time;
        }
        let (previous, leaves) = (self.queued.destination(retired), self.all_ready);
        let is_forwarded = at == time && self.ready[usize::from(previous)] <= time;
        if !is_forwarded && (instruction.rs1 == previous || instruction.rs2 == previous) {
            at = at.max(leaves);
        }
        if leaves > at + 1 {
            (self.ready[usize::from(previous)], self.all_ready) = (leaves, leaves + 1);
            self.queued = Queued { retired: retired + 1, rd: instruction.rd.into() };
        }
        at
    }
}
