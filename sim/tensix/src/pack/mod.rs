//! The packers, which move datums from Dst to L1. `PACR.md`, `Packers/README.md`
//!
//! Each chip has a front end of its own, `pacr` for Blackhole's one packer and `runs` for Wormhole's four. The stages
//! behind them are the same.
//!
//! An instruction latches its configuration, reads Dst and is converted in the cycle that the packer accepts it. Its
//! bytes then wait in the output streams, and reach L1 when the pipeline and L1's ports have had their time.

mod address;
mod compress;
mod fast_path;
mod fields;
mod generator;
mod latch;
mod pacr;
mod pipeline;
mod plan;
mod position;
mod reads;
mod runs;
mod set_register;
mod status;
mod stream;
#[cfg(test)]
mod tests;
mod tile;
mod variant;

use crate::adc::{Adc, Axis};
use crate::config::View;
use crate::unit::{BackendUnit, Context, Issued, Refusal, Shared, opcode};
use borsh::{BorshDeserialize, BorshSerialize};
use fields::ConfigContext;
pub(crate) use fields::late_fields;
use latch::Latch;
use pacr::ContextCounter;
use pipeline::Pipeline;
use position::TilePosition;
use set_register::SetRegister;
use status::{FinishedTile, Status};
use std::collections::VecDeque;
use stream::{Section, UNIT_BYTES};
use tile::OpenTile;
use ttsim_base::{Access, Breach, Client, Event, EventLog, EventMask, Origin, Site};
use ttsim_isa::Arch;
use ttsim_isa::formats::packing::Adder;
use ttsim_isa::tensix::pack::{PackInstruction, Pacr};
use ttsim_traces::{Cycle, parameters};
use variant::Variant;

parameters! {
    /// Timing of the packers. Their joint rate into L1 is among L1's parameters.
    pub struct PackTiming in "pack" {
        /// Cycles for a read interface (on Wormhole, a packer) to read a row of 16-bit datums.
        read_16b_cycles in 1..=100 = 1, Measured, "tenstorrent/tt-metal#51901: 16 cycles for a BF16 tile",
            wormhole = 2, Approximate, "Packers/InputAddressGenerator.md: input is fetched 16 bytes at a time";
        /// Cycles for a read interface (on Wormhole, a packer) to read a row of 32-bit datums.
        read_32b_cycles in 1..=100 = 2, Documented, "Packers/EdgeMasking.md",
            wormhole = 4, Approximate, "Packers/InputAddressGenerator.md: input is fetched 16 bytes at a time";
        /// Minimum cycles of a Blackhole pack instruction that reads Dst with a stride of 16 rows.
        strided_cycles in 1..=100 = 2, Fitted(tensix, tx_llk_case), "the fast_untilize rows";
        /// Extra cycles of an instruction that ends a tile, while the packer empties its buffers.
        flush_cycles in 0..=100 = 2, Fitted(tensix, tx_llk_case),
            "the fast_untilize rows, and Wormhole's pack_isolate rows";
        /// Cycles for a Wormhole packer to write 16 bytes.
        write_cycles in 1..=100 = 1, Documented, "WormholeB0/TensixTile/L1.md";
        /// Cycles for a Wormhole packer to accumulate 16 bytes into L1.
        accumulate_cycles in 1..=100 = 2, Documented, "WormholeB0/TensixTile/L1.md: a non-atomic accumulation";
        /// Cycles from the start of a pack instruction until its output requests access to L1.
        latency_cycles in 1..=100 = 6, Approximate,
            "tenstorrent/tt-metal#51901: 9 cycles to drain and set the next address";
        /// Output that can be queued for L1 before the packer stalls further instructions, in cycles of writing.
        backlog_cycles in 1..=100 = 4, Assumed, "not published";
        /// Maximum bytes of consecutive writes that are simulated as one burst. A burst appears in L1 at the time of
        /// its last write.
        burst_bytes in 16..=4096 = 512, Simulator,
            "the output of four BF16 instructions; fewer events make the simulation faster";
        /// Tiles whose size and zero flags the metadata FIFO holds.
        metadata_fifo_depth in 1..=64 = 4, Assumed, "not published";
    }
}

const MOST_PACKERS: usize = 4;

/// The oldest bytes of a section's stream, on their way to L1.
#[derive(Clone, Copy, Debug, BorshSerialize, BorshDeserialize)]
struct Write {
    issued: Issued,
    packer: u8,
    section: Section,
    address: u32,
    bytes: u32,
    adder: Option<Adder>,
}

impl Write {
    #[inline]
    fn is_continued_by(&self, next: &Self) -> bool {
        self.address.wrapping_add(self.bytes) == next.address
            && (self.packer, self.section, self.adder) == (next.packer, next.section, next.adder)
            && self.issued.thread == next.issued.thread
    }
}

#[derive(Clone, Copy, Debug, BorshSerialize, BorshDeserialize)]
enum Effect {
    Write(Write),
    Finish(u8, FinishedTile),
    SetRegister { site: Site, address: u32, value: u32 },
}

#[derive(Default, BorshSerialize, BorshDeserialize)]
struct Packer {
    #[borsh(skip)]
    latch: Option<Box<Latch>>,
    pipeline: Pipeline,
    position: TilePosition,
    tile: OpenTile,
    status: Status,
    /// When it takes another run, on Wormhole.
    free: Cycle,
}

impl Packer {
    /// Gives the output streams the addresses of a new tile.
    #[inline(never)]
    fn place_tile(&mut self, config: View, latch: &Latch, adc: &Adc) {
        let sections = address::sections(config, latch.context, &latch.plan, adc, self.status.l1_dest_addr_offset);
        self.pipeline.streams.iter_mut().zip(sections).for_each(|(stream, address)| stream.address = address);
        self.tile.start = sections[0];
    }

    /// Reads the whole X range from L1, and returns the numbers of datums read and kept.
    /// `Packers/InputAddressGenerator.md`
    #[inline(never)]
    fn feed_from_l1(
        &mut self,
        latch: &Latch,
        adc: &Adc,
        high_bits: u32,
        site: Site,
        context: &mut Context,
    ) -> Result<(u32, u32), Breach> {
        let count = (adc[1].get(Axis::X) + 1).saturating_sub(adc[0].get(Axis::X));
        let (address, bytes) = (address::start_in_l1(latch, adc, high_bits), count << latch.plan.datum_shift);
        let input =
            context.l1.read(context.events, Origin { client: Client::Packer, site }, address, bytes as usize)?;
        let kept = self.pipeline.pack_bytes(&latch.plan, input);
        if !context.instant {
            context.l1.book(Client::Packer, Access::Read, context.now, address, bytes);
        }
        Ok((count, kept))
    }
}

#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) struct Packers {
    arch: Arch,
    timing: PackTiming,
    /// When the read interfaces are free.
    reads_end: Cycle,
    /// When the youngest instruction leaves the pipeline.
    work_end: Cycle,
    drained: [Cycle; 3],
    busy_cycles: u64,
    /// In order of time.
    effects: VecDeque<(Cycle, Effect)>,
    /// Blackhole uses only the first.
    packers: [Packer; MOST_PACKERS],
    set_register: SetRegister,
    /// For each bank of configuration. This and what follows are Blackhole's.
    context_counters: [ContextCounter; 2],
    /// Datums packed since the count was last padded, modulo 16.
    running_count: u32,
    has_packed: bool,
    holds_output_of: Option<usize>,
}

impl Packers {
    pub(crate) fn new(arch: Arch, timing: PackTiming) -> Self {
        Self {
            arch,
            timing,
            reads_end: Cycle::ZERO,
            work_end: Cycle::ZERO,
            drained: [Cycle::ZERO; 3],
            busy_cycles: 0,
            effects: VecDeque::new(),
            packers: Default::default(),
            set_register: SetRegister::default(),
            context_counters: Default::default(),
            running_count: 0,
            has_packed: false,
            holds_output_of: None,
        }
    }

    /// How many packers the chip has.
    #[inline]
    pub(crate) fn count(&self) -> usize {
        Variant::of(self.arch).packers
    }

    /// Puts the packers of `mask` through a soft reset.
    pub(crate) fn reset_packers(&mut self, mask: u32) {
        if mask.count_ones() as usize == self.count() {
            return self.reset();
        }
        let is_reset = |packer: u8| mask >> packer & 1 != 0;
        self.effects.retain(|(_, effect)| match *effect {
            Effect::Write(Write { packer, .. }) | Effect::Finish(packer, _) => !is_reset(packer),
            Effect::SetRegister { .. } => false,
        });
        (0..).zip(&mut self.packers).filter(|it| is_reset(it.0)).for_each(|(_, packer)| *packer = Packer::default());
    }

    /// Whether a card would keep the thread's last `PACR` in the pipeline until another one comes, so that a
    /// `STALLWAIT` for the packer would never end there. `PACR.md`
    pub(crate) fn holds_output_of(&self, thread: usize) -> bool {
        self.holds_output_of == Some(thread)
    }

    /// Tells the format in L1 of what a `PACR` has packed. That comes before its writes, which may land at once.
    #[cold]
    fn emit_format(&self, word: u32, log: &mut EventLog) {
        if let Some(latch) = self.packers[0].latch.as_ref().filter(|_| opcode(word) == Pacr::OPCODE) {
            log.push(Event::Format(Client::Packer, latch.plan.output.code() as u8));
        }
    }

    /// When the output that waits for L1 is little enough for another instruction to start.
    #[inline]
    fn backlog_clears_at(&self) -> Cycle {
        let in_flight = u64::from(self.timing.latency_cycles) + u64::from(self.timing.backlog_cycles);
        Cycle(self.work_end.0.saturating_sub(in_flight))
    }

    #[inline]
    fn read_cycles(&self, wide: bool) -> u32 {
        if wide { self.timing.read_32b_cycles } else { self.timing.read_16b_cycles }
    }

    #[inline(never)]
    fn execute(&mut self, issued: Issued, context: &mut Context) -> Result<(), Refusal> {
        match PackInstruction::decode_on(self.arch, issued.word) {
            Some(PackInstruction::ClrExpHist(_)) => {
                self.packers.iter_mut().for_each(|packer| packer.pipeline.histogram = Default::default());
            }
            Some(PackInstruction::Pacr(pacr)) => self.pacr(pacr, issued, context)?,
            Some(PackInstruction::PacrSetReg(fields)) => self.set_loaded_register(fields, issued, context)?,
            Some(PackInstruction::PacrWormhole(pacr)) => self.pack_runs(pacr, issued, context)?,
            Some(PackInstruction::PacrSetRegWormhole(fields)) => self.set_scaled_register(fields, issued, context)?,
            None => return Err(Breach::rule(format!("{:#010x} is not a packer instruction", issued.word)).into()),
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

    /// Sends the whole units in a packer's output buffers to L1.
    #[inline]
    fn send(&mut self, index: usize, issued: Issued, context: &mut Context) {
        self.send_section(index, Section::Data, self.packers[index].tile.adder, issued, context);
        self.send_section(index, Section::Exponents, None, issued, context);
        self.send_section(index, Section::RowStarts, None, issued, context);
    }

    #[inline(always)]
    fn send_section(
        &mut self,
        index: usize,
        section: Section,
        adder: Option<Adder>,
        issued: Issued,
        context: &mut Context,
    ) {
        if let Some((address, bytes)) = self.packers[index].pipeline.stream(section).send() {
            self.start_write(Write { issued, packer: index as u8, section, address, bytes, adder }, context);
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
            Some(Effect::Write(Write { issued, packer, section, address, bytes, adder })) => {
                let data = self.packers[usize::from(packer)].pipeline.stream(section).land(bytes as usize);
                let l1 = context.l1.modify(
                    context.events,
                    Origin { client: Client::Packer, site: issued.site },
                    address,
                    data.len(),
                )?;
                match adder {
                    Some(adder) => adder.accumulate(context.simd, l1, data),
                    None => l1.copy_from_slice(data),
                }
            }
            Some(Effect::Finish(packer, tile)) => {
                self.packers[usize::from(packer)].status.record(tile, self.timing.metadata_fifo_depth);
            }
            Some(Effect::SetRegister { site, address, value }) => {
                context.shared.register_writes.push((site, address, value));
            }
            None => {}
        }
        Ok(())
    }

    /// Empties a packer's buffers, so that its next instruction starts at a fresh address.
    #[inline(never)]
    fn end_tile(&mut self, index: usize, latch: &Latch, last: bool, issued: Issued, context: &mut Context) {
        let all_zero_flags = self.packers[index].pipeline.end_tile(&latch.plan);
        self.send(index, issued, context);
        let packer = &mut self.packers[index];
        let bytes = packer.pipeline.stream(Section::Data).address.wrapping_sub(packer.tile.start);
        (packer.tile, packer.position) = Default::default();
        if last {
            self.report_tile(index, latch.context, (bytes, all_zero_flags), issued, context);
        }
    }

    /// Makes a tile's size and flags known, once it is in L1.
    fn report_tile(
        &mut self,
        index: usize,
        own: ConfigContext,
        (bytes, all_zero_flags): (u32, u32),
        issued: Issued,
        context: &Context,
    ) {
        let config = context.shared.config.view(issued.thread);
        let tile = FinishedTile {
            thread: issued.thread,
            size: (bytes / UNIT_BYTES) as u16,
            all_zero_flags: if config.is(own.disable_pack_zero_flags()) { 0 } else { all_zero_flags },
            counts_header: config.is(own.add_tile_header_size()),
            enters_fifo: config.is(own.enable_out_fifo()),
        };
        self.queue(Effect::Finish(index as u8, tile));
    }
}

impl BackendUnit for Packers {
    fn issue(&mut self, issued: Issued, context: &mut Context) -> Result<(), Refusal> {
        // Where there are several packers, an instruction waits only for those that it names.
        let is_single = self.count() == 1;
        let free = self.reads_end.max(self.backlog_clears_at());
        if is_single && free > context.now {
            return Err(Refusal::Until(free));
        }
        if !is_single || self.continue_tile(issued, context).is_none() {
            self.execute(issued, context)?;
        }
        if context.events.wants(EventMask::L1) {
            if context.shared.config.take_stored(fields::ConfigContext::new(0).in_data_format()) {
                context.events.emit(EventMask::OPERANDS, || Event::Configured(Client::Packer));
            }
            self.emit_format(issued.word, context.events);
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
        *self = Self { busy_cycles: self.busy_cycles, ..Self::new(self.arch, self.timing) };
    }
}
