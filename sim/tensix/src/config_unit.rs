//! The Configuration Unit. `ConfigurationUnit.md`
//!
//! Its pipeline is kept as the next cycle in which stage 0, where configuration is accessed, is free. A result that
//! takes two cycles is visible after one: units here read their configuration and GPRs at issue, the hardware's a
//! cycle or more later, and shipped kernels count on that.

use crate::config::{BANK_WORDS, Config, Field, Layout};
use crate::gprs::Gprs;
use crate::sync::{selected_stream, stream_register};
use crate::unit::{Issued, Refusal};
use borsh::{BorshDeserialize, BorshSerialize};
use std::collections::VecDeque;
use ttsim_base::{Breach, EventLog};
use ttsim_isa::Arch;
use ttsim_isa::tensix::control::{CfgShiftMask, ConfigInstruction, RdCfg, RmwCib0, SetC16, StreamWrCfg, WrCfg};
use ttsim_traces::{Cycle, parameters};

parameters! {
    /// Timing of the Configuration Unit.
    pub struct ConfigTiming in "config" {
        /// Pipeline stages of `WRCFG` before it writes the configuration.
        gpr_read_cycles in 1..=100 = 1, Documented, "BlackholeA0/TensixTile/TensixCoprocessor/ConfigurationUnit.md";
        /// Cycles for which `RDCFG` occupies the Configuration Unit and blocks its thread.
        read_cycles in 1..=100 = 1, Documented, "BlackholeA0/TensixTile/TensixCoprocessor/ConfigurationUnit.md",
            wormhole = 2, Measured,
                "tests/calibration/tables/tensix.csv, tx_issue.wh.rdcfg.1thread: 8,192 RDCFG in 16,339 cycles";
        /// Pipeline stages of `RDCFG` after it reads the configuration.
        gpr_write_cycles in 1..=100 = 1, Documented, "BlackholeA0/TensixTile/TensixCoprocessor/ConfigurationUnit.md";
        /// Pipeline stages of `STREAMWRCFG` before it writes the configuration.
        stream_read_cycles in 1..=100 = 4, Documented, "BlackholeA0/TensixTile/TensixCoprocessor/ConfigurationUnit.md";
        /// Cycles for which `CFGSHIFTMASK` has exclusive access to the configuration.
        shift_mask_cycles in 1..=100 = 2, Documented, "BlackholeA0/TensixTile/TensixCoprocessor/CFGSHIFTMASK.md";
    }
}

/// The first of the three `SCRATCH_SEC` words.
const SCRATCH: u8 = 209;

/// Whether threads take turns at `RDCFG`. Wormhole lets them all pass at once. `RDCFG.md`
const fn arbitrates_reads(arch: Arch) -> bool {
    arch.pick(true, false)
}

/// A `STREAMWRCFG` on its way.
#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
struct StreamWrite {
    at: Cycle,
    bank: usize,
    word: usize,
    value: u32,
}

#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) struct ConfigUnit {
    timing: ConfigTiming,
    free: Cycle,
    /// The cycle of the last `RDCFG`, on a chip that lets several threads issue one together.
    last_read: Cycle,
    /// The first cycle in which no stage holds an instruction of each thread.
    drained: [Cycle; 3],
    stream_writes: VecDeque<StreamWrite>,
}

impl ConfigUnit {
    pub(crate) fn new(timing: ConfigTiming) -> Self {
        Self {
            timing,
            free: Cycle::ZERO,
            last_read: Cycle::NEVER,
            drained: [Cycle::ZERO; 3],
            stream_writes: VecDeque::new(),
        }
    }

    /// Enters the pipeline `before` stages ahead of stage 0, to stay there for `cycles` and leave `after` that.
    #[inline]
    fn enter(&mut self, thread: usize, now: Cycle, [before, cycles, after]: [u32; 3]) -> Result<(), Refusal> {
        if now + before < self.free {
            return Err(Refusal::Until(Cycle(self.free.0 - u64::from(before))));
        }
        self.free = now + before + cycles;
        self.drained[thread] = self.drained[thread].max(self.free + after);
        Ok(())
    }

    /// Takes stage 0's next free cycle for a core or the Mover.
    #[inline]
    pub(crate) fn serve_request(&mut self, now: Cycle) {
        self.free = self.free.max(now) + 1;
    }

    /// Executes any of the unit's instructions but `STREAMWRCFG`, and returns when the thread may issue another.
    #[inline]
    pub(crate) fn issue(
        &mut self,
        instruction: Issued,
        now: Cycle,
        config: &mut Config,
        gprs: &mut Gprs,
        events: &mut EventLog,
    ) -> Result<Cycle, Refusal> {
        use ConfigInstruction as I;
        let Issued { word, thread, site } = instruction;
        let decoded = I::decode(word).expect("only the Configuration Unit's opcodes are routed to it");
        let joins_read = self.last_read == now && matches!(decoded, I::RdCfg(_));
        if joins_read {
            events.undefined(site, "RDCFG.md", "two threads issued RDCFG in one cycle, and a card executes only one");
        }
        let (bank, &Layout { bank_words, thread_words, .. }) = (config.bank_of(thread), config.layout());
        let mut exists = |index: usize, words: usize| {
            if index >= words {
                events.undefined(
                    site,
                    "BackendConfiguration.md",
                    "an instruction's index is past the end of the configuration",
                );
            }
            index < words
        };
        match decoded {
            I::SetC16(SetC16 { new_value, cfg_index }) => {
                self.drained[thread] = self.drained[thread].max(now + 1);
                if exists(cfg_index, thread_words) {
                    config.write_own(thread, cfg_index, new_value);
                }
            }
            I::WrCfg(WrCfg { cfg_index, is_128_bit, input_reg }) => {
                self.enter(thread, now, [self.timing.gpr_read_cycles, 1, 0])?;
                if exists(cfg_index, bank_words) {
                    config.store_gprs(bank, cfg_index, gprs, input_reg, is_128_bit);
                }
            }
            I::RdCfg(RdCfg { cfg_index, result_reg }) => {
                if !joins_read {
                    self.enter(thread, now, [0, self.timing.read_cycles, self.timing.gpr_write_cycles])?;
                }
                self.last_read = if arbitrates_reads(config.arch) { Cycle::NEVER } else { now };
                gprs[result_reg] = if exists(cfg_index, bank_words) { config.word(bank, cfg_index) } else { 0 };
                return Ok(now + self.timing.read_cycles);
            }
            I::CfgShiftMask(operation) => {
                self.enter(thread, now, [0, self.timing.shift_mask_cycles, 0])?;
                if exists(operation.cfg_index, bank_words) {
                    let scratch = if operation.scratch_index < 3 { operation.scratch_index } else { thread };
                    let scratch = config.view(thread).get(Field::new(SCRATCH + scratch as u8, 0, 32));
                    let value = shift_mask(operation, config.word(bank, operation.cfg_index), scratch);
                    config.store(bank, operation.cfg_index, value);
                }
            }
            I::StreamWrCfg(_) => unreachable!("it goes to `issue_stream_write`"),
            I::RmwCib0(_) | I::RmwCib1(_) | I::RmwCib2(_) | I::RmwCib3(_) => {
                self.enter(thread, now, [0, 1, 0])?;
                let RmwCib0 { index4, new_value, mask } = RmwCib0::decode(word);
                let shift = 8 * ((word >> 24) - u32::from(RmwCib0::OPCODE));
                if exists(index4, bank_words) {
                    config.store_bits(bank, index4, mask << shift, new_value << shift);
                }
            }
        }
        Ok(now + 1)
    }

    /// Starts a `STREAMWRCFG`; `read` loads a register of the tile.
    pub(crate) fn issue_stream_write(
        &mut self,
        Issued { word, thread, .. }: Issued,
        now: Cycle,
        config: &Config,
        read: impl FnOnce(u32) -> Result<u32, Breach>,
    ) -> Result<(), Refusal> {
        let StreamWrCfg { cfg_index, reg_index, stream_select } = StreamWrCfg::decode(word);
        if cfg_index >= BANK_WORDS {
            return Err(Breach::rule(format!(
                "STREAMWRCFG writes word {cfg_index}, but a configuration bank has only {BANK_WORDS} words"
            ))
            .into());
        }
        self.enter(thread, now, [self.timing.stream_read_cycles, 1, 0])?;
        let value = read(stream_register(selected_stream(config.view(thread), stream_select), reg_index))?;
        let at = now + self.timing.stream_read_cycles;
        self.stream_writes.push_back(StreamWrite { at, bank: config.bank_of(thread), word: cfg_index, value });
        Ok(())
    }

    pub(crate) fn advance(&mut self, now: Cycle, config: &mut Config) {
        while let Some(&write) = self.stream_writes.front().filter(|write| write.at <= now) {
            self.stream_writes.pop_front();
            config.store(write.bank, write.word, write.value);
        }
    }

    #[inline]
    pub(crate) fn next_event(&self) -> Cycle {
        self.stream_writes.front().map_or(Cycle::NEVER, |write| write.at)
    }

    #[inline]
    pub(crate) fn drained_at(&self, thread: usize) -> Cycle {
        self.drained[thread]
    }
}

/// `CFGSHIFTMASK.md`
fn shift_mask(operation: CfgShiftMask, old: u32, scratch: u32) -> u32 {
    let mask = u32::MAX >> (31 - operation.mask_width);
    let operand = (scratch & mask).rotate_right(operation.rotate_amt);
    let old = if operation.keep_old_bits { old } else { old & !mask.rotate_right(operation.rotate_amt) };
    match operation.alu_mode {
        0 => old | operand,
        1 => old & operand,
        2 => old ^ operand,
        3 => old.wrapping_add(operand),
        4 => old | !operand,
        5 => old & !operand,
        6 => old ^ !operand,
        _ => old.wrapping_sub(operand),
    }
}
