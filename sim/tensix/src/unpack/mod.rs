//! The two unpackers. `Unpackers/README.md`
//!
//! They share a front end, in which an instruction latches its configuration and steps its counters. It then joins
//! its own unpacker's queue, waits there for a Src bank, and takes effect as a whole when its last row is written.

mod datums;
pub(crate) mod fields;
mod job;
mod rows;
mod settings;
#[cfg(test)]
mod tests;
mod transfer;
mod variant;

use crate::adc::Axis;
use crate::config::View;
use crate::set_register::RegisterBases;
use crate::unit::{BackendUnit, Context, Issued, Refusal, Shared, Stall};
use borsh::{BorshDeserialize, BorshSerialize};
use fields::{CONTEXT_CONTROL, FIELDS};
use job::{AwaitedBank, Job, RowPointer, Work};
use settings::{Settings, Target};
use std::collections::VecDeque;
use std::ops::Range;
use transfer::{Counters, Transfer, UNPACR_PAGE};
use ttsim_base::{Breach, Client, Origin};
use ttsim_isa::tensix::unpack::{UnpackInstruction, Unpacr};
use ttsim_traces::{Cycle, parameters};
use variant::Variant;

parameters! {
    /// Timing of the unpackers. Their rates follow from the format and `Throttle_mode`, and from L1's banks.
    pub struct UnpackTiming in "unpack" {
        /// Cycles for which an `UNPACR` blocks its thread and the unpackers' shared front end while computing its
        /// addresses.
        address_cycles in 1..=100 = 2, Documented, "UNPACR_Regular.md";
        /// Extra cycles to look up the row starts of compressed data.
        row_search_cycles in 1..=100 = 8, Assumed,
            "the time of one L1 read; UNPACR_Regular.md says only that compressed data takes longer";
        /// Cycles from computing the addresses until the first datums arrive. These cycles overlap with earlier unpacks
        /// and with waiting for a Src bank.
        fetch_cycles in 1..=100 = 6, Assumed,
            "the L1 part of a core's load latency; the overlap shows in tests/calibration/tables/tensix.csv, tx_matmul";
        /// Cycles for which an `UNPACR_NOP` occupies its unpacker.
        nop_cycles in 1..=100 = 1, Approximate, "WormholeB0/TensixTile/TensixCoprocessor/UNPACR_NOP_Nop.md";
        /// Instructions that each unpacker can queue.
        queue_depth in 1..=64 = 4, Assumed, "the smallest depth that unpacks BF16 faces at the documented rate";
    }
}

/// The configuration's version, the thread and the context that settings were decoded for.
type SettingsKey = (u64, usize, Option<usize>);

#[derive(Default, BorshSerialize, BorshDeserialize)]
struct Unpacker {
    /// Each job, with the first cycle in which its data can be there.
    queue: VecDeque<(Job, Cycle)>,
    /// When the first job lands, if it has started.
    finish: Option<Cycle>,
    /// The cycles in which that job reads through ports of L1 that the other unpacker can want too.
    shared_reads: Range<Cycle>,
    /// `SetRegAcc`, the sum that Wormhole's `UNPACR_NOP` keeps.
    register_sum: u32,
    /// For each thread.
    context_counters: [u8; 3],
    /// Whether the last `UNPACR` went to Dst.
    wrote_dst: bool,
    #[borsh(skip)]
    decoded: Option<(SettingsKey, Settings)>,
}

#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) struct Unpackers {
    timing: UnpackTiming,
    units: [Unpacker; 2],
    register_bases: RegisterBases,
    front_end_free: Cycle,
    busy_cycles: u64,
    busy_until: Cycle,
}

impl Unpackers {
    pub(crate) fn new(timing: UnpackTiming) -> Self {
        Self {
            timing,
            units: Default::default(),
            register_bases: RegisterBases::default(),
            front_end_free: Cycle::ZERO,
            busy_cycles: 0,
            busy_until: Cycle::ZERO,
        }
    }

    /// Takes the register of TDMA-RISC whose high 24 bits hold `SetRegBase`.
    pub(crate) fn set_register_bases(&mut self, register: u32) {
        self.register_bases = RegisterBases(register >> 8);
    }

    /// Each unpacker's `SetRegAcc`.
    pub(crate) fn register_sums(&self) -> [u32; 2] {
        self.units.each_ref().map(|unit| unit.register_sum)
    }

    /// The first cycle in which the thread that issued the latest instruction may issue another of any kind.
    #[inline]
    pub(crate) fn releases_thread_at(&self) -> Cycle {
        self.front_end_free
    }

    /// As [`BackendUnit::drained_at`], for one unpacker.
    #[inline]
    pub(crate) fn unpacker_drained_at(&self, unpacker: usize, thread: usize) -> Cycle {
        let unit = &self.units[unpacker];
        match unit.queue.iter().rposition(|(job, _)| job.instruction.thread == thread) {
            None => Cycle::ZERO,
            Some(0) => unit.finish.unwrap_or(Cycle::NEVER),
            Some(_) => Cycle::NEVER,
        }
    }

    /// The instructions that are stuck at the head of a queue, and what each waits for.
    pub(crate) fn waiting(&self, shared: &Shared) -> impl Iterator<Item = (Issued, Stall)> {
        (0..).zip(self.units.iter().zip(&shared.src)).filter_map(|(index, (unit, src))| {
            let (job, _) = unit.queue.front()?;
            (unit.finish.is_none() && !job.may_start(src)).then_some((job.instruction, Stall::SrcNotFree(index)))
        })
    }

    /// Acts on a write to one of a thread's own words: some bits there reset or step the context counters.
    #[inline]
    pub(crate) fn own_word_written(&mut self, thread: usize, word: usize, view: View) {
        if word != usize::from(CONTEXT_CONTROL.place(view.arch).word) {
            return;
        }
        for (index, (unit, fields)) in self.units.iter_mut().zip(&FIELDS).enumerate() {
            let counter = &mut unit.context_counters[thread];
            if view.own(fields.context_counter_reset) != 0 {
                *counter = 0;
            } else if view.own(fields.context_counter_increment) != 0 {
                *counter = next_context(view, index, *counter);
            }
        }
    }

    /// Starts an unpacker's first job if it can, and lands each job that is due.
    #[inline]
    fn run(&mut self, index: usize, context: &mut Context) -> Result<(), Breach> {
        let [first, second] = &mut self.units;
        let (unit, other) = if index == 0 { (first, second) } else { (second, first) };
        while let Some((job, ready)) = unit.queue.front() {
            let finish = match unit.finish {
                Some(finish) => finish,
                None if !job.may_start(&context.shared.src[index]) => break,
                None if context.instant => context.now,
                None => {
                    let start = context.now.max(*ready);
                    let mut finish = match &job.work {
                        Work::Move(transfer) => transfer.book(context.l1, Client::Unpacker(index as u8), start),
                        _ => start + self.timing.nop_cycles,
                    };
                    let mut busy_until = finish;
                    if Variant::of(context.arch()).shares_ports && job.needs_shared_ports() {
                        finish += other.share_ports(start..finish);
                        (unit.shared_reads, busy_until) = (start..finish, finish.max(other.shared_reads.end));
                    }
                    self.busy_cycles += busy_until.since(start.max(self.busy_until));
                    self.busy_until = self.busy_until.max(busy_until);
                    *unit.finish.insert(finish)
                }
            };
            if finish > context.now {
                break;
            }
            let landed = job.land(index, context);
            unit.finish = None;
            unit.queue.pop_front();
            landed?;
        }
        Ok(())
    }
}

/// The value of a context counter after `context`.
fn next_context(view: View, unpacker: usize, context: u8) -> u8 {
    let fields = &FIELDS[unpacker];
    let count = if view.is(fields.context_count_non_log2_en) {
        view.get(fields.context_count_non_log2) + 1
    } else {
        1 << view.get(fields.context_count)
    };
    if u32::from(context) + 1 >= count { 0 } else { context + 1 }
}

impl Unpacker {
    /// Makes room for the other unpacker, which alone would read during `reads`. While both read, each goes at half
    /// speed, so both end later by the cycles that they have in common; returns those.
    #[inline]
    fn share_ports(&mut self, reads: Range<Cycle>) -> u32 {
        let common = reads.end.min(self.shared_reads.end).since(reads.start.max(self.shared_reads.start)) as u32;
        if common != 0 {
            self.shared_reads.end += common;
            self.finish = Some(self.shared_reads.end);
        }
        common
    }

    /// The front end's work for an `UNPACR`.
    #[inline]
    fn latch(&mut self, instruction: Issued, unpacr: Unpacr, context: &mut Context) -> Result<Job, Breach> {
        let (Issued { thread, site, .. }, index) = (instruction, unpacr.which_unpacker);
        let Shared { config, adcs, dst, .. } = &mut *context.shared;
        let view = config.view(thread);
        let counter = &mut self.context_counters[thread];
        if unpacr.increment_context_counter {
            *counter = next_context(view, index, *counter);
        }
        // Row starts are read afresh each time, so there is no cache to flush.
        if unpacr.increment_context_counter || unpacr.flush_cache {
            return Ok(Job::idle(instruction));
        }
        if unpacr.src_b_broadcast {
            context
                .events
                .unmodelled(site, "ttsim assumes that UNPACR's SrcB broadcast copies the first row to the next seven");
        }

        let undefined = &mut |what| context.events.undefined(site, UNPACR_PAGE, what);
        let (mut which_context, mut which_adc) = (None, thread);
        if unpacr.multi_context_mode {
            let number = if unpacr.use_context_counter { *counter } else { unpacr.context_number };
            let mut number = (number + view.own(FIELDS[index].context_offset) as u8) % 8;
            if index == 1 && number >= 2 {
                undefined("UNPACR selects a context that unpacker 1 does not have");
                number %= 2;
            }
            if unpacr.use_context_counter {
                *counter = next_context(view, index, number);
            }
            which_context = Some(usize::from(number));
            match unpacr.context_adc {
                3 => undefined("UNPACR selects the counters of thread 3, but only threads 0 to 2 exist"),
                other => which_adc = other,
            }
        }

        let key = (config.version(), thread, which_context);
        let (_, settings) = match &mut self.decoded {
            Some(decoded) if decoded.0 == key => decoded,
            stale => stale.insert((key, Settings::decode(view, index, which_context, undefined)?)),
        };
        let counters = Counters { row: adcs.of(which_adc, index), plane: adcs.of(thread, index) };
        let source = (&*context.l1, &mut *context.events, Origin { client: Client::Unpacker(index as u8), site });
        let mut transfer = Transfer::plan(settings, unpacr, counters, source)?;
        self.wrote_dst = false;
        if let Target::Dst(map) = &mut transfer.route.target {
            // A debug register has a say in the mapping, so it cannot be kept with the settings.
            *map = dst.map(view);
            self.wrote_dst = true;
        }

        for owner in [Some(thread), (which_adc != thread).then_some(which_adc)].into_iter().flatten() {
            let [input, output] = adcs.of_mut(owner, index);
            input.increment(Axis::Y, unpacr.ch0_y_inc);
            input.increment(Axis::Z, unpacr.ch0_z_inc);
            output.increment(Axis::Y, unpacr.ch1_y_inc);
            output.increment(Axis::Z, unpacr.ch1_z_inc);
        }
        Ok(Job {
            instruction,
            awaited_bank: AwaitedBank::UnpackerBank,
            work: Work::Move(transfer),
            hand_over: unpacr.flip_src.then_some(settings.out_format as u8),
            row_pointer: match (unpacr.flip_src, settings.advances_set) {
                (true, _) => RowPointer::Set(settings.set_base),
                (false, true) => RowPointer::Advance(16 + settings.set_base),
                (false, false) => RowPointer::Advance(0),
            },
        })
    }
}

impl BackendUnit for Unpackers {
    fn issue(&mut self, instruction: Issued, context: &mut Context) -> Result<(), Refusal> {
        let Some(decoded) = UnpackInstruction::decode_on(context.arch(), instruction.word) else {
            return Err(Breach::rule("the instruction is not an unpacker instruction").into());
        };
        let index = match decoded {
            UnpackInstruction::Unpacr(unpacr) => unpacr.which_unpacker,
            UnpackInstruction::UnpacrNop(nop) => nop.which_unpacker,
            UnpackInstruction::UnpacrNopWormhole(nop) => nop.which_unpacker,
        };
        let (unit, timing) = (&mut self.units[index], &self.timing);
        if context.now < self.front_end_free {
            return Err(Refusal::Until(self.front_end_free));
        }
        if unit.queue.len() >= timing.queue_depth.max(1) as usize {
            return Err(unit.finish.map_or(Refusal::Waits(Stall::SrcNotFree(index as u8)), Refusal::Until));
        }

        let job = match decoded {
            UnpackInstruction::Unpacr(unpacr) => unit.latch(instruction, unpacr, context),
            UnpackInstruction::UnpacrNop(nop) => {
                Job::of_nop(instruction, nop, context.shared.config.view(instruction.thread), context.events)
            }
            UnpackInstruction::UnpacrNopWormhole(nop) => {
                let (registers, view) =
                    ((self.register_bases, &mut unit.register_sum), context.shared.config.view(instruction.thread));
                Ok(Job::of_wormhole_nop(instruction, nop, registers, view, context.events))
            }
        };
        let job = job.map_err(|breach| breach.at(instruction.site))?;
        if unit.wrote_dst && job.hand_over.is_some() && !matches!(job.work, Work::Fill { .. }) {
            let what =
                "SrcA is handed to the Matrix Unit after an UNPACR to Dst, so later unpacks write to the wrong bank";
            context.events.undefined(instruction.site, "SrcASrcB.md", what);
        }
        let (front_end_cycles, fetch_cycles) = match &job.work {
            _ if context.instant => (0, 0),
            Work::Move(Transfer { expansion: None, .. }) => (timing.address_cycles, timing.fetch_cycles),
            Work::Move(_) => (timing.address_cycles + timing.row_search_cycles, timing.fetch_cycles),
            _ => (1, 0),
        };
        self.front_end_free = context.now + front_end_cycles;
        unit.queue.push_back((job, self.front_end_free + fetch_cycles));
        if unit.queue.len() == 1 {
            self.run(index, context)?;
        }
        Ok(())
    }

    #[inline]
    fn advance(&mut self, context: &mut Context) -> Result<(), Breach> {
        self.run(0, context)?;
        self.run(1, context)
    }

    #[inline]
    fn next_event(&self, shared: &Shared) -> Cycle {
        let of = |index: usize| {
            let unit = &self.units[index];
            let starts = || unit.queue.front().is_some_and(|(job, _)| job.may_start(&shared.src[index]));
            unit.finish.unwrap_or_else(|| if starts() { Cycle::ZERO } else { Cycle::NEVER })
        };
        of(0).min(of(1))
    }

    fn drained_at(&self, thread: usize) -> Cycle {
        self.unpacker_drained_at(0, thread).max(self.unpacker_drained_at(1, thread))
    }

    fn busy_cycles(&self) -> u64 {
        self.busy_cycles
    }

    fn reset(&mut self) {
        self.units = Default::default();
        self.front_end_free = Cycle::ZERO;
    }
}
