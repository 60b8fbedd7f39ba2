//! The Vector Unit (SFPU): 32 lanes of 32 bits behind five sub-units. `VectorUnit.md`
//!
//! This file times the unit; `datapath` gives the instructions their effects. Most instructions have their cycle to
//! themselves and execute as they issue. Only macros, and reads that the stalling logic overlooks, need a cycle's
//! reads and writes kept apart.

mod configure;
mod datapath;
mod fields;
mod flags;
mod format;
mod lane_config;
mod lanes;
mod load_macro;
mod load_store;
mod lreg;
mod mad;
mod operation;
mod prng;
mod round;
mod simple;
mod swap;
#[cfg(test)]
mod tests;
mod timing;
mod variant;

use crate::unit::{BackendUnit, Context, Issued, Refusal, Shared};
use borsh::{BorshDeserialize, BorshSerialize};
use datapath::Datapath;
use lane_config::{Switch, TEMPLATES};
use load_macro::Schedule;
use lreg::RegisterSet;
use operation::{Operation, SubUnit, Window};
pub use timing::SfpuTiming;
use ttsim_base::Breach;
use ttsim_isa::tensix::sfpu::{SfpConfig, SfpLoad, SfpLoadMacro, SfpNop, SfpStore, SfpSwap};
use ttsim_isa::vector::Vector;
use ttsim_traces::Cycle;
use variant::Variant;

/// What wrote a seed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SeedWriter {
    /// An instruction such as `WRCFG` or `RMWCIB`.
    ConfigUnit,
    /// A core's store, or the Mover.
    Bus,
}

/// A destination from here on names an instruction template, unless the lane's configuration forbids it.
const BACKDOOR: u8 = 12;

#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) struct Sfpu {
    datapath: Datapath,
    schedule: Schedule,
    /// The first cycle that has not executed. A cycle without an issue executes when the next one begins.
    next_cycle: Cycle,
    /// The first cycle for an instruction other than `SFPNOP`.
    free_at: Cycle,
    /// The registers that the stalling logic guards, and until when.
    guarded: RegisterSet,
    guarded_until: Cycle,
    /// The second cycle of a shuffle that nothing stalls for.
    shuffling_at: Cycle,
    /// When a card's generators are sure to have taken the last seed.
    seeded_at: Cycle,
    drained_at: [Cycle; 3],
    busy_cycles: u64,
    /// Room for the operations of a shared cycle.
    #[borsh(skip)]
    together: Vec<Operation>,
}

impl Sfpu {
    pub(crate) fn new(timing: SfpuTiming) -> Self {
        Self {
            datapath: Datapath::new(timing),
            schedule: Schedule::default(),
            next_cycle: Cycle::ZERO,
            free_at: Cycle::ZERO,
            guarded: 0,
            guarded_until: Cycle::ZERO,
            shuffling_at: Cycle::NEVER,
            seeded_at: Cycle::ZERO,
            drained_at: [Cycle::ZERO; 3],
            busy_cycles: 0,
            together: Vec::new(),
        }
    }

    /// `sfpu_cc` of the `tt_cfg_qstatus` CSR.
    pub(crate) fn any_lane_enabled(&self) -> bool {
        self.datapath.flags.enabled() != 0
    }

    /// LRegs 0 to 16, with the results that are on their way, for a debugger.
    pub(crate) fn lregs(&self) -> [Vector; 17] {
        self.datapath.lregs.settled()
    }

    /// Sets each of the general LRegs.
    pub(crate) fn fill_lregs(&mut self, mut value: impl FnMut() -> Vector) {
        (0..lreg::GENERAL).for_each(|register| self.datapath.lregs.write(register, lanes::ALL_LANES, value()));
    }

    /// Whether a macro or an exchange is under way.
    #[inline]
    pub(crate) fn has_outstanding_work(&self) -> bool {
        !self.schedule.is_empty() || self.datapath.exchange.is_some()
    }

    #[inline]
    fn runs_without_issue(&self) -> bool {
        self.datapath.exchange.is_some()
            || !self.schedule.is_empty() && self.schedule.runs_without_issue(&self.datapath.config)
    }

    /// Stalls for the results that the hardware knows to be late. Returns whether a late one is read all the same.
    #[inline]
    fn reads_stale_value(&self, operation: &Operation, context: &mut Context) -> Result<bool, Refusal> {
        let guarded = if context.now < self.guarded_until { self.guarded } else { 0 };
        let stale = self.datapath.lregs.stale(context.now);
        if guarded | stale == 0 {
            return Ok(false);
        }
        let (seen, overlooked) = operation.reads();
        if !Variant::of(context.arch()).stalls && !context.instant {
            let reads_stale_value = (seen | overlooked) & stale != 0;
            if reads_stale_value || self.shuffling_at == context.now {
                self.note_missing_gap(operation, guarded & stale, context);
                // A macro's or a shuffle's results keep to their cycles, so only a plain pair can be moved apart.
                let is_plain_pair = self.shuffling_at != context.now && !self.has_outstanding_work();
                let waits = self.datapath.timing.missing_nop_waits != 0;
                if waits && is_plain_pair && operation.certain_reads() & guarded & stale != 0 {
                    return Err(Refusal::Until(self.guarded_until));
                }
            }
            return Ok(reads_stale_value);
        }
        if guarded & if context.instant { seen | overlooked } else { seen } != 0 {
            return Err(Refusal::Until(self.guarded_until));
        }
        if guarded & stale & overlooked != 0 && operation.vd < BACKDOOR {
            let what = "an SFPU instruction read a result one cycle early, and the hardware does not stall for this \
                dependency";
            context.events.stale_sfpu_read(operation.issued.site, what);
        }
        Ok((seen | overlooked) & stale != 0)
    }

    /// Notes an instruction that needed an `SFPNOP` before it, given the registers whose results are late.
    #[inline(never)]
    fn note_missing_gap(&self, operation: &Operation, late: RegisterSet, context: &mut Context) {
        let (reads_late, shuffling) = (operation.certain_reads() & late != 0, self.shuffling_at == context.now);
        match (reads_late, shuffling) {
            _ if operation.vd >= BACKDOOR && operation.opcode() != SfpConfig::OPCODE => {}
            (true, _) => context.events.stale_sfpu_read(
                operation.issued.site,
                "an SFPU instruction needs an SFPNOP before it; without the SFPNOP, a card reads the old value of a \
                 register",
            ),
            (false, true) if operation.collides_with_shuffle() => {
                operation.undefined(
                    context,
                    "SFPSHFT2.md",
                    "an SFPU instruction issued in a shuffle's second cycle, which must stay free for the shuffle's \
                     result",
                );
            }
            _ => {}
        }
    }

    /// Latches what the operation takes from outside the unit, and diverts one that is a template.
    #[inline]
    fn prepare(&mut self, operation: &mut Operation, word: u32, context: &mut Context) {
        let opcode = operation.opcode();
        if matches!(opcode, SfpLoad::OPCODE | SfpStore::OPCODE | SfpLoadMacro::OPCODE) {
            operation.window = Window::latch(operation, context);
        }
        if opcode == SfpLoadMacro::OPCODE {
            operation.vd = operation.window.address as u8 % 2 * 4 + SfpLoadMacro::decode(operation.issued.word).vd_lo;
        } else if operation.vd >= BACKDOOR && opcode != SfpConfig::OPCODE {
            let config = &mut self.datapath.config;
            operation.lanes = config.lanes_with(Switch::DisableBackdoorLoad);
            config.change(TEMPLATES + operation.vd - BACKDOOR, !operation.lanes, |_, _| word);
        }
    }

    /// Executes the past cycles in which nothing was issued.
    #[inline(never)]
    fn catch_up(&mut self, context: &mut Context) {
        let now = context.now;
        while self.next_cycle < now && self.runs_without_issue() {
            context.now = self.next_cycle;
            self.shared_cycle(None, context);
            self.busy_cycles += u64::from(self.next_cycle >= self.free_at);
            self.next_cycle += 1;
        }
        context.now = now;
    }

    /// Executes a cycle's scheduled operations, and the one `issued` in it.
    fn shared_cycle(&mut self, issued: Option<Operation>, context: &mut Context) {
        self.together.clear();
        self.schedule.tick(issued.is_some(), &self.datapath.config, &mut self.together);
        let exchange = self.datapath.exchange.as_ref().map(|exchange| &exchange.operation);
        for operation in self.together.iter().chain(exchange) {
            self.drained_at[operation.issued.thread] = context.now + self.datapath.timing.drain_cycles;
        }
        if let Some(mut operation) = issued {
            let rivals = self.together.iter().filter(|scheduled| scheduled.sub_unit == operation.sub_unit);
            let taken = rivals.fold(0, |lanes, scheduled| lanes | scheduled.lanes) & operation.lanes;
            if taken != 0 {
                operation.undefined(
                    context,
                    "SFPLOADMACRO.md",
                    "an SFPU instruction was discarded, because a macro was using the same sub-unit",
                );
                operation.lanes &= !taken;
            }
            if operation.lanes != 0 {
                self.together.push(operation);
            }
        }
        self.datapath.execute_together(&mut self.together, context);
    }
}

impl BackendUnit for Sfpu {
    #[inline(never)]
    fn issue(&mut self, instruction: Issued, context: &mut Context) -> Result<(), Refusal> {
        let (mut operation, now) = (Operation::new(context.arch(), instruction), context.now);
        let earliest = if operation.opcode() == SfpNop::OPCODE { self.next_cycle } else { self.free_at };
        if now < earliest {
            return Err(Refusal::Until(earliest));
        }
        let reads_stale_value = self.reads_stale_value(&operation, context)?;
        self.prepare(&mut operation, instruction.word, context);
        if now < self.seeded_at && !context.instant {
            prng::note_early_draw(&operation, context);
        }
        if reads_stale_value || self.has_outstanding_work() {
            self.shared_cycle(Some(operation), context);
        } else {
            self.datapath.execute_alone(&operation, context);
        }
        if operation.opcode() == SfpLoadMacro::OPCODE {
            self.schedule.start(&operation, &self.datapath.config, context);
        }

        let timing = &self.datapath.timing;
        if operation.sub_unit == SubUnit::Mad {
            (self.guarded, self.guarded_until) = (operation.presumed_writes(), now + timing.mad_cycles);
        }
        let mut blocks = operation.opcode() == SfpSwap::OPCODE;
        if operation.is_shuffle() {
            blocks = Variant::of(context.arch()).stalls || context.instant;
            if !blocks {
                (self.guarded, self.guarded_until) = (self.datapath.lregs.stale(now + 1), now + 2);
                self.shuffling_at = now + 1;
            }
        }
        if now >= self.free_at {
            let cycles = if blocks { timing.shuffle_cycles.max(1) } else { 1 };
            self.free_at = now + cycles;
            self.busy_cycles += u64::from(cycles);
        }
        self.next_cycle = now + 1;
        self.drained_at[instruction.thread] = now + if context.instant { 1 } else { timing.drain_cycles };
        Ok(())
    }

    #[inline]
    fn advance(&mut self, context: &mut Context) -> Result<(), Breach> {
        if self.next_cycle < context.now && self.has_outstanding_work() {
            self.catch_up(context);
        }
        Ok(())
    }

    #[inline]
    fn next_event(&self, _: &Shared) -> Cycle {
        if self.runs_without_issue() { self.next_cycle + 1 } else { Cycle::NEVER }
    }

    #[inline]
    fn drained_at(&self, thread: usize) -> Cycle {
        let exchanging = self.datapath.exchange.is_some_and(|exchange| exchange.operation.issued.thread == thread);
        if exchanging || self.schedule.holds_work_of(thread) { Cycle::NEVER } else { self.drained_at[thread] }
    }

    fn busy_cycles(&self) -> u64 {
        self.busy_cycles
    }

    fn reset(&mut self) {
        *self = Self { busy_cycles: self.busy_cycles, ..Self::new(self.datapath.timing) };
    }
}
