//! The packer, which moves datums from Dst to L1. `PACR.md`, `Packers/README.md`
//!
//! An instruction latches its configuration, reads Dst and is converted in the cycle that the packer accepts it. Its
//! bytes then wait in the output streams, and reach L1 when the pipeline and L1's ports have had their time.

mod address;
mod compress;
mod fields;
mod latch;
mod pacr;
mod pipeline;
mod plan;
mod position;
mod reads;
mod status;
mod steady;
mod stream;
#[cfg(test)]
mod tests;
mod tile;

use crate::unit::{BackendUnit, Context, Issued, Refusal, Shared};
use borsh::{BorshDeserialize, BorshSerialize};
use latch::Latch;
use pacr::ContextCounter;
use pipeline::Pipeline;
use position::TilePosition;
use status::{FinishedTile, Status};
use std::collections::VecDeque;
use stream::{Section, Stream};
use tile::OpenTile;
use ttsim_base::{Access, Breach, Client, Origin, Site};
use ttsim_isa::formats::packing::Adder;
use ttsim_isa::tensix::pack::{PackInstruction, PacrSetReg};
use ttsim_traces::{Cycle, parameters};

parameters! {
    /// Timing of the packer. Its rate into L1 is among L1's parameters.
    pub struct PackTiming in "pack" {
        /// Cycles in which the read interfaces take a 16-bit row each.
        read_16b_cycles in 1..=100 = 1, Measured, "tenstorrent/tt-metal#51901: 16 cycles for a BF16 tile";
        /// Cycles in which the read interfaces take a 32-bit row each.
        read_32b_cycles in 1..=100 = 2, Documented, "Packers/EdgeMasking.md";
        /// Cycles from an instruction's start until its output asks for L1.
        latency_cycles in 1..=100 = 6, Fitted, "tenstorrent/tt-metal#51901: 9 cycles to drain and set the next address";
        /// Cycles of output that may wait for L1 before the packer refuses instructions.
        backlog_cycles in 1..=100 = 4, Fitted, "not published";
        /// Consecutive writes appear in L1 together, with the last of them, up to this many bytes.
        burst_bytes in 16..=4096 = 512, Fitted, "four BF16 instructions, which keeps events few";
        /// Tiles whose size and zero flags the metadata FIFO holds.
        metadata_fifo_depth in 1..=4 = 4, Fitted, "not published";
    }
}

/// The window that `PACR_SETREG` addresses, and the part of it that holds registers.
const REGISTER_WINDOW: u32 = 0xFFB0_0000;
const REGISTERS: std::ops::Range<u32> = 0xFFB1_1000..0xFFB8_0000;

/// The oldest bytes of a section's stream, on their way to L1.
#[derive(Clone, Copy, Debug, BorshSerialize, BorshDeserialize)]
struct Write {
    issued: Issued,
    section: Section,
    address: u32,
    bytes: u32,
    adder: Option<Adder>,
}

impl Write {
    #[inline]
    fn is_continued_by(&self, next: &Self) -> bool {
        self.address.wrapping_add(self.bytes) == next.address
            && (self.section, self.adder, self.issued.thread) == (next.section, next.adder, next.issued.thread)
    }
}

#[derive(Clone, Copy, Debug, BorshSerialize, BorshDeserialize)]
enum Effect {
    Write(Write),
    Finish(FinishedTile),
    SetRegister { site: Site, address: u32, value: u32 },
}

#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) struct Packers {
    timing: PackTiming,
    /// When the read interfaces are free.
    reads_end: Cycle,
    /// When the youngest instruction leaves the pipeline.
    work_end: Cycle,
    drained: [Cycle; 3],
    busy_cycles: u64,
    /// In order of time.
    effects: VecDeque<(Cycle, Effect)>,
    #[borsh(skip)]
    latch: Option<Box<Latch>>,
    pipeline: Pipeline,
    position: TilePosition,
    tile: OpenTile,
    status: Status,
    /// For each bank of configuration.
    context_counters: [ContextCounter; 2],
    /// Datums packed since the count was last padded, modulo 16.
    running_count: u32,
    has_packed: bool,
    holds_output_of: Option<usize>,
    /// What `PACR_SETREG` writes.
    register_value: u32,
}

impl Packers {
    pub(crate) fn new(timing: PackTiming) -> Self {
        Self {
            timing,
            reads_end: Cycle::ZERO,
            work_end: Cycle::ZERO,
            drained: [Cycle::ZERO; 3],
            busy_cycles: 0,
            effects: VecDeque::new(),
            latch: None,
            pipeline: Pipeline::default(),
            position: TilePosition::default(),
            tile: OpenTile::default(),
            status: Status::default(),
            context_counters: Default::default(),
            running_count: 0,
            has_packed: false,
            holds_output_of: None,
            register_value: 0,
        }
    }

    /// Whether a card would keep the thread's last `PACR` in the pipeline until another one comes, so that a
    /// `STALLWAIT` for the packer would never end there. `PACR.md`
    pub(crate) fn holds_output_of(&self, thread: usize) -> bool {
        self.holds_output_of == Some(thread)
    }

    /// The format in L1 of what the last `PACR` packed.
    pub(crate) fn output_format(&self) -> Option<ttsim_isa::formats::DataFormat> {
        self.latch.as_ref().map(|latch| latch.plan.output)
    }

    #[inline]
    fn read_cycles(&self, wide: bool) -> u32 {
        if wide { self.timing.read_32b_cycles } else { self.timing.read_16b_cycles }
    }

    /// Any instruction, once the packer is free for it.
    #[inline(never)]
    fn execute(&mut self, issued: Issued, context: &mut Context) -> Result<(), Refusal> {
        match PackInstruction::decode(issued.word) {
            Some(PackInstruction::ClrExpHist(_)) => self.pipeline.histogram = Default::default(),
            Some(PackInstruction::Pacr(pacr)) => self.pacr(pacr, issued, context)?,
            Some(PackInstruction::PacrSetReg(fields)) => self.set_register(fields, issued, context)?,
            None => return Err(Breach::rule(format!("{:#010x} is no instruction of the packer", issued.word)).into()),
        }
        Ok(())
    }

    /// Starts an instruction that holds the read interfaces for `cycles`.
    #[inline]
    fn occupy(&mut self, thread: usize, cycles: u32, context: &Context) {
        if context.instant {
            (self.reads_end, self.work_end, self.drained[thread]) = (context.now, context.now, context.now);
        } else {
            self.reads_end = context.now + cycles;
            self.work_until(self.reads_end + self.timing.latency_cycles, thread, context.now);
        }
    }

    #[inline]
    fn work_until(&mut self, end: Cycle, thread: usize, now: Cycle) {
        self.busy_cycles += end.since(self.work_end.max(now));
        self.work_end = self.work_end.max(end);
        self.drained[thread] = self.work_end;
    }

    /// Makes `effect` the last thing that the youngest instruction does.
    #[inline]
    fn queue(&mut self, effect: Effect) {
        self.effects.push_back((self.work_end, effect));
    }

    /// Sends the whole units in the output buffers to L1.
    #[inline]
    fn send(&mut self, issued: Issued, context: &mut Context) {
        self.send_section(Section::Data, self.tile.adder, issued, context);
        self.send_section(Section::Exponents, None, issued, context);
        self.send_section(Section::RowStarts, None, issued, context);
    }

    #[inline(always)]
    fn send_section(&mut self, section: Section, adder: Option<Adder>, issued: Issued, context: &mut Context) {
        if let Some((address, bytes)) = self.pipeline.stream(section).send() {
            self.start_write(Write { issued, section, address, bytes, adder }, context);
        }
    }

    fn start_write(&mut self, write: Write, context: &mut Context) {
        if !context.instant {
            let access = if write.adder.is_some() { Access::Accumulate } else { Access::Write };
            let ready = context.now + self.timing.latency_cycles;
            let end = context.l1.book(Client::Packer, access, ready, write.address, write.bytes);
            self.work_until(end, write.issued.thread, context.now);
        }
        match self.effects.back_mut() {
            Some((due, Effect::Write(burst)))
                if burst.is_continued_by(&write) && burst.bytes + write.bytes <= self.timing.burst_bytes =>
            {
                (*due, burst.bytes) = (self.work_end, burst.bytes + write.bytes);
            }
            _ => self.queue(Effect::Write(write)),
        }
    }

    /// Lands the oldest effect.
    #[inline(never)]
    fn land(&mut self, context: &mut Context) -> Result<(), Breach> {
        match self.effects.pop_front().map(|(_, effect)| effect) {
            Some(Effect::Write(Write { issued, section, address, bytes, adder })) => {
                let data = self.pipeline.stream(section).land(bytes as usize);
                let l1 =
                    context.l1.modify(Origin { client: Client::Packer, site: issued.site }, address, data.len())?;
                match adder {
                    Some(adder) => adder.accumulate(context.simd, l1, data),
                    None => l1.copy_from_slice(data),
                }
            }
            Some(Effect::Finish(tile)) => self.status.record(tile, self.timing.metadata_fifo_depth),
            Some(Effect::SetRegister { site, address, value }) => {
                context.shared.register_writes.push((site, address, value));
            }
            None => {}
        }
        Ok(())
    }

    /// The encoding is Blackhole's own, from `assembly.yaml`: the value is loaded beforehand, in halves.
    fn set_register(&mut self, fields: PacrSetReg, issued: Issued, context: &mut Context) -> Result<(), Breach> {
        let base = self.status.set_reg_base(fields.addr_sel);
        if fields.mode_sel {
            let (high, half) = PacrSetReg::value_half(issued.word);
            let shift = if high { 16 } else { 0 };
            self.register_value = self.register_value & !(0xFFFF << shift) | u32::from(half) << shift;
        } else if fields.push && base.is_none() {
            return Err(Breach::not_modelled("PACR_SETREG with an AddrSel above 1, whose base has no description,"));
        }
        self.occupy(issued.thread, 1, context);
        if fields.mode_sel || !fields.flush {
            return Ok(());
        }
        if self.tile.datums != 0 {
            self.tile.placed = true;
            self.pipeline.streams.iter_mut().for_each(Stream::pad);
            self.send(issued, context);
        }
        if let Some(base) = base.filter(|_| fields.push) {
            let address = REGISTER_WINDOW + base + (fields.stream_id << 12);
            if REGISTERS.contains(&address) {
                self.queue(Effect::SetRegister { site: issued.site, address, value: self.register_value });
            } else if address < REGISTERS.start {
                context.notes.undefined(issued.site, "PACR_SETREG.md", "PACR_SETREG writes below the tile's registers");
            }
        }
        Ok(())
    }
}

impl BackendUnit for Packers {
    fn issue(&mut self, issued: Issued, context: &mut Context) -> Result<(), Refusal> {
        let in_flight = u64::from(self.timing.latency_cycles) + u64::from(self.timing.backlog_cycles);
        let free = self.reads_end.max(Cycle(self.work_end.0.saturating_sub(in_flight)));
        if free > context.now {
            return Err(Refusal::Until(free));
        }
        if self.continue_tile(issued, context).is_none() {
            self.execute(issued, context)?;
        }
        if context.instant {
            self.advance(context)?;
        }
        Ok(())
    }

    #[inline]
    fn advance(&mut self, context: &mut Context) -> Result<(), Breach> {
        while self.next_event(context.shared) <= context.now {
            self.land(context)?;
        }
        Ok(())
    }

    #[inline]
    fn next_event(&self, _: &Shared) -> Cycle {
        self.effects.front().map_or(Cycle::NEVER, |&(due, _)| due)
    }

    #[inline]
    fn drained_at(&self, thread: usize) -> Cycle {
        self.drained[thread]
    }

    fn busy_cycles(&self) -> u64 {
        self.busy_cycles
    }

    fn reset(&mut self) {
        *self = Self { busy_cycles: self.busy_cycles, ..Self::new(self.timing) };
    }
}
