//! Control and status registers. `BabyRISCV/CSRs.md`

use super::Core;
use crate::bus::Bus;
use borsh::{BorshDeserialize, BorshSerialize};
use std::collections::BTreeMap;
use ttsim_base::Breach;
use ttsim_isa::rv32::{Instruction, Op, rvv};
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
        /// `PmcClrOnRd`
        const CLEAR_COUNTERS_ON_READ = 1 << 8;
        /// `DisCsrSync`
        const NO_SERIALIZING = 1 << 10;
        /// `DisStMerge`
        const NO_MERGING = 1 << 12;
        /// `DisTriscCache`
        const NO_FUSION = 1 << 18;
        /// `DisLowCachePeriodicFlush`
        const NO_L0_FLUSH = 1 << 24;
        /// `DisTTStatusReg`
        const FROZEN_STATUS = 1 << 29;
        /// `EnBFloat`
        const BFLOAT = 1 << 30;
        /// `EnBFloatRTNE`
        const BFLOAT_NEAREST = 1 << 31;
    }
}

impl Cfg0 {
    const MERGE_TIMER_SHIFT: u32 = 13;
    pub(super) const AT_RESET: Self = Self::from_bits_retain(16 << Self::MERGE_TIMER_SHIFT);
    /// `SyncAllOps`, `DisVec128b`, `DisMultiMemLdOps`, `DisRegForwarding`, `BpHistSel` and `EnRespOrderFifo`.
    const NOT_MODELLED: u32 = 1 << 9 | 1 << 11 | 3 << 19 | 7 << 26;
    /// Every access goes to L1 by itself, and in order.
    pub(super) const STRONG_ORDER: Self = Self::NO_L0.union(Self::NO_STORE_BYPASS).union(Self::NO_MERGING);

    /// How long a store waits for another to join it.
    #[inline]
    pub(super) fn merge_cycles(self) -> u32 {
        if self.contains(Self::NO_MERGING) { 0 } else { (self.bits() >> Self::MERGE_TIMER_SHIFT) & 31 }
    }
}

const CFG0: u32 = 0x7C0;
const PMACFG0: u32 = 0x7C1;
const PMACFG1: u32 = 0x7C2;
const MCOUNTINHIBIT: u32 = 0x320;
const QUEUE_STATUS: u32 = 0xBC0;
const BUSY_STATUS: u32 = 0xBC1;
const STREAM_STATUS: u32 = 0xBC2;
const RESTORE_PC: u32 = 0xBCA;
const VLENB: u32 = 0xC22;

#[derive(BorshSerialize, BorshDeserialize)]
pub(super) struct Csrs {
    /// `cfg0` as it acts, with the bits that stand for the strong ordering of `pmacfg0` and `pmacfg1`.
    cfg0: u32,
    /// What is added to the tile's clock for `mcycle`, and to the count of instructions for `minstret`.
    counter_offsets: [u64; 2],
    /// Registers that only hold what was written.
    scratch: BTreeMap<u32, u32>,
}

impl Csrs {
    pub(super) fn new(cfg0: Cfg0) -> Self {
        Self {
            cfg0: cfg0.bits(),
            counter_offsets: [0; 2],
            scratch: BTreeMap::from([(CFG0, cfg0.bits()), (VLENB, rvv::REGISTER_BYTES)]),
        }
    }

    #[inline]
    pub(super) fn cfg0(&self) -> Cfg0 {
        Cfg0::from_bits_retain(self.cfg0)
    }

    fn get(&self, number: u32) -> u32 {
        self.scratch.get(&number).copied().unwrap_or(0)
    }

    /// Updates a register that holds what was written, and returns its old value.
    fn update(&mut self, number: u32, update: impl FnOnce(u32) -> u32) -> u32 {
        let register = self.scratch.entry(number).or_default();
        std::mem::replace(register, update(*register))
    }

    pub(super) fn set_restore_pc(&mut self, pc: u32) {
        self.scratch.insert(RESTORE_PC, pc);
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
        let in_handler = self.interrupted_at.is_some();
        let update = |old: u32| match instruction.op {
            // A bug in the hardware. `PIC.md`
            _ if in_handler => old,
            Op::Csrrw | Op::Csrrwi => operand,
            Op::Csrrs | Op::Csrrsi => old | operand,
            _ => old & !operand,
        };
        let masked = |register: &mut u32, bits: u32| std::mem::replace(register, update(*register) & bits);
        Ok(match number {
            CFG0 | PMACFG0 | PMACFG1 => {
                let old = self.csrs.update(number, update);
                self.apply_configuration(bus, at);
                old
            }
            // `mcycle` and `minstret`, their upper halves, and their aliases.
            _ if matches!(number & !0x82, 0xB00 | 0xC00) => {
                let (which, shift) = (usize::from(number & 2 != 0), if number & 0x80 == 0 { 0 } else { 32 });
                let (count, offset) = ([at.0, self.retired][which], &mut self.csrs.counter_offsets[which]);
                self.backoff.has_read_clock |= self.instant && (which, shift) == (0, 0);
                let value = count.wrapping_add(*offset);
                let old = (value >> shift) as u32;
                *offset = (value ^ u64::from(old ^ update(old)) << shift).wrapping_sub(count);
                old
            }
            0x300 => 0x8000_6600,
            0x301 => 0x4020_1123,
            0x008 | 0xF14 => 0,
            QUEUE_STATUS..RESTORE_PC if self.shows_status(number) => self.status(bus, number, at)?,
            VLENB | MCOUNTINHIBIT | 0x323 | 0x324 | 0x7C3..=0x7C6 | QUEUE_STATUS..=RESTORE_PC => {
                self.csrs.update(number, update)
            }
            // `mhpmcounter3` and `mhpmcounter4`, and their upper halves. Event 0 is none, and no other is published.
            0xB03 | 0xB04 | 0xB83 | 0xB84 => {
                let counter = number & 31;
                if self.csrs.get(MCOUNTINHIBIT + counter) != 0 && self.csrs.get(MCOUNTINHIBIT) >> counter & 1 == 0 {
                    bus.io.events.unmodelled(self.site(), "ttsim does not count the event that an mhpmcounter selects");
                }
                let clears = self.csrs.cfg0().contains(Cfg0::CLEAR_COUNTERS_ON_READ);
                self.csrs.update(number, |old| update(if clears { 0 } else { old }))
            }
            0x003 => masked(&mut self.extensions.fcsr, 0xFF),
            0x009 => masked(&mut self.extensions.vector.saturated, 1),
            0x00A => masked(&mut self.extensions.vector.rounding, 3),
            0xC20 => masked(&mut self.extensions.vector.length, 0xFF),
            0xC21 => masked(&mut self.extensions.vector.vtype, 0xFF),
            _ => {
                bus.io.events.undefined(
                    self.site(),
                    "BabyRISCV/CSRs.md",
                    "an access to a CSR that the core does not have",
                );
                0
            }
        })
    }

    /// Acts on a write to `cfg0`, `pmacfg0` or `pmacfg1`.
    fn apply_configuration(&mut self, bus: &mut Bus, at: Cycle) {
        let mut cfg0 = Cfg0::from_bits_retain(self.csrs.get(CFG0));
        if cfg0.bits() & Cfg0::NOT_MODELLED != 0 {
            let what = "bit 9, 11, 19, 20 or 26 to 28 of cfg0 is set, which has no effect on ttsim's timing";
            bus.io.events.unmodelled(self.site(), what);
        }
        if (self.csrs.get(PMACFG0) | self.csrs.get(PMACFG1)) & 1 != 0 {
            // As with a fence before each access.
            cfg0 |= Cfg0::STRONG_ORDER;
        }
        if cfg0.contains(Cfg0::FROZEN_STATUS) {
            for number in QUEUE_STATUS..RESTORE_PC {
                if self.shows_status(number) {
                    let value = self.status(bus, number, at).unwrap_or(0);
                    self.csrs.scratch.insert(number, value);
                }
            }
        }
        self.csrs.cfg0 = cfg0.bits();
        self.l0.flush();
    }

    /// Whether the hardware keeps a `tt_cfg_*status*` register up to date.
    fn shows_status(&self, number: u32) -> bool {
        !self.csrs.cfg0().contains(Cfg0::FROZEN_STATUS) && (number < STREAM_STATUS || self.kind.thread().is_some())
    }

    fn status(&self, bus: &Bus, number: u32, at: Cycle) -> Result<u32, Breach> {
        let Some(tensix) = &bus.tensix else { return Ok(0) };
        match (number, self.kind.thread()) {
            (QUEUE_STATUS, _) => Ok(tensix.queue_status(self.kind)),
            (BUSY_STATUS, _) | (_, None) => Ok(tensix.busy_status(at, self.kind)),
            (_, Some(thread)) => bus
                .peek(self.kind, tensix.stream_status_address(thread, (number - STREAM_STATUS) as u8))
                .ok_or_else(|| Breach::not_modelled(format!("the stream register behind CSR {number:#x}"))),
        }
    }
}
