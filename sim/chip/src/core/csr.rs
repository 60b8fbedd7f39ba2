//! Control and status registers. `BabyRISCV/CSRs.md`

use super::Core;
use crate::tile::Bus;
use borsh::{BorshDeserialize, BorshSerialize};
use std::collections::BTreeMap;
use ttsim_base::Breach;
use ttsim_isa::rv32::{Instruction, Op};
use ttsim_traces::Cycle;

bitflags::bitflags! {
    /// The bits of `cfg0` that the model obeys.
    #[derive(Clone, Copy)]
    pub(super) struct Cfg0: u32 {
        /// `DisLdBufByp`
        const NO_STORE_BYPASS = 1 << 0;
        /// `DisBp`
        const NO_PREDICTOR = 1 << 1;
        /// `DisIcPrefetch`
        const NO_PREFETCH = 1 << 2;
        /// `DisLowCash`
        const NO_L0 = 1 << 3;
        /// `DisCsrSync`
        const NO_SERIALIZING = 1 << 10;
        /// `DisStMerge`
        const NO_MERGING = 1 << 12;
        /// `DisTriscCache`
        const NO_FUSION = 1 << 18;
        /// `DisLowCachePeriodicFlush`
        const NO_L0_FLUSH = 1 << 24;
    }
}

impl Cfg0 {
    const MERGE_TIMER_SHIFT: u32 = 13;
    const AT_RESET: u32 = 16 << Self::MERGE_TIMER_SHIFT;

    /// How long a store waits for another to join it.
    #[inline]
    pub(super) fn merge_cycles(self) -> u32 {
        if self.contains(Self::NO_MERGING) { 0 } else { (self.bits() >> Self::MERGE_TIMER_SHIFT) & 31 }
    }
}

const CFG0: u32 = 0x7C0;

#[derive(BorshSerialize, BorshDeserialize)]
pub(super) struct Csrs {
    cfg0: u32,
    /// What is added to the tile's clock for `mcycle`, and to the count of instructions for `minstret`.
    counter_offsets: [u64; 2],
    /// Registers that only hold what was written.
    scratch: BTreeMap<u32, u32>,
}

impl Default for Csrs {
    fn default() -> Self {
        Self { cfg0: Cfg0::AT_RESET, counter_offsets: [0; 2], scratch: BTreeMap::new() }
    }
}

impl Csrs {
    #[inline]
    pub(super) fn cfg0(&self) -> Cfg0 {
        Cfg0::from_bits_retain(self.cfg0)
    }

    pub(super) fn restart_counters(&mut self, retired: u64) {
        self.counter_offsets[1] = retired.wrapping_neg();
    }
}

impl Core {
    /// Executes a CSR instruction, and returns the register's old value.
    #[inline(never)]
    pub(super) fn access_csr(&mut self, bus: &mut Bus, instruction: Instruction, at: Cycle) -> Result<u32, Breach> {
        self.spin.disturb();
        let number = instruction.imm & 0xFFF;
        let operand = self.x[usize::from(instruction.rs1)] | instruction.imm >> 12;
        let update = |old: u32| match instruction.op {
            Op::Csrrw | Op::Csrrwi => operand,
            Op::Csrrs | Op::Csrrsi => old | operand,
            _ => old & !operand,
        };
        Ok(match number {
            CFG0 => {
                let old = self.csrs.cfg0;
                self.csrs.cfg0 = update(old);
                self.l0.flush();
                old
            }
            // `mcycle` and `minstret`, their upper halves, and their aliases.
            _ if matches!(number & !0x82, 0xB00 | 0xC00) => {
                let (which, shift) = (usize::from(number & 2 != 0), if number & 0x80 == 0 { 0 } else { 32 });
                let (count, offset) = ([at.0, self.retired][which], &mut self.csrs.counter_offsets[which]);
                let value = count.wrapping_add(*offset);
                let old = (value >> shift) as u32;
                *offset = (value ^ u64::from(old ^ update(old)) << shift).wrapping_sub(count);
                old
            }
            0x300 => 0x8000_6600,
            0x301 => 0x4020_1123,
            0x008 | 0xF14 => 0,
            0xBC0 => bus.tensix.as_ref().map_or(0, |tensix| tensix.queue_status(self.kind)),
            0xBC1 => bus.tensix.as_ref().map_or(0, |tensix| tensix.busy_status(at, self.kind)),
            0x003 | 0x009 | 0x00A | 0x320 | 0x323 | 0x324 | 0x7C1..=0x7C6 | 0xBC2..=0xBCA => {
                let register = self.csrs.scratch.entry(number).or_default();
                std::mem::replace(register, update(*register))
            }
            0xB03 | 0xB04 | 0xB83 | 0xB84 | 0xC20..=0xC22 => {
                return Err(Breach::not_modelled(format!("CSR {number:#x}")));
            }
            _ => {
                bus.io.notes.undefined(self.site(), "BabyRISCV/CSRs.md", "an access to a CSR that the core lacks");
                0
            }
        })
    }
}
