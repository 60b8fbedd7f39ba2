//! Wormhole's front end: a `PACR` gives each of up to four packers a run of consecutive datums.
//! `WormholeB0/TensixTile/TensixCoprocessor/PACR.md`

use super::fields::ConfigContext;
use super::latch::Latch;
use super::pipeline::Selection;
use super::reads::{INTERFACES, Reads};
use super::stream::UNIT_BYTES;
use super::{MOST_PACKERS, Packer, Packers, address};
use crate::adc::{Axis, PACKERS};
use crate::dst::{Dst, DstMap};
use crate::unit::{Context, Issued, Refusal};
use bytemuck::cast_ref;
use std::ops::Range;
use ttsim_base::Breach;
use ttsim_isa::Simd;
use ttsim_isa::formats::packing::DstRows;
use ttsim_isa::matrix::COLUMNS;
use ttsim_isa::tensix::pack::PacrWormhole;
use ttsim_traces::Cycle;

const PAGE: &str = "WormholeB0/TensixTile/TensixCoprocessor/PACR.md";

/// One packer's share of an instruction.
#[derive(Clone, Default)]
struct Run {
    /// The thread whose address counters it uses.
    counters: usize,
    /// Indices into Dst, row by row. Only their number counts if the datums come from elsewhere.
    datums: Range<usize>,
    cycles: u32,
}

impl Packers {
    pub(super) fn pack_runs(
        &mut self,
        pacr: PacrWormhole,
        issued: Issued,
        context: &mut Context,
    ) -> Result<(), Refusal> {
        let mask = pacr.packer_mask.max(1);
        let selected = (0..MOST_PACKERS).filter(move |index| mask >> index & 1 != 0);
        self.wait_for_packers(mask, context.now)?;
        let mut runs: [Run; MOST_PACKERS] = Default::default();
        for index in selected.clone() {
            runs[index] = self.plan_run(index, pacr, issued, context)?;
        }
        if !mask.is_power_of_two() && !matches!(mask, 0b0011 | 0b1100 | 0b1111) {
            context.events.undefined(
                issued.site,
                PAGE,
                "PACR selects a combination of packers that do not work together",
            );
        }

        // Starting with the longest run lets all of the packers' writes land in one event.
        self.occupy(issued.thread, runs.iter().fold(1, |most, run| most.max(run.cycles)), context);
        let planned_end = self.work_end;
        let mut counters_used = 0;
        for index in selected.clone() {
            self.pack_run(index, &runs[index], pacr, issued, context)?;
            counters_used |= 1 << runs[index].counters;
        }
        if !context.instant {
            let held_back = if self.work_end > planned_end { self.backlog_clears_at() } else { Cycle::ZERO };
            selected.for_each(|index| self.packers[index].free = held_back.max(context.now + runs[index].cycles));
        }
        let shared = &mut *context.shared;
        for thread in (0..3).filter(|thread| counters_used >> thread & 1 != 0) {
            address::apply_addr_mod(
                shared.config.view(issued.thread),
                pacr.addr_mod,
                shared.adcs.of_mut(thread, PACKERS),
            );
        }
        Ok(())
    }

    /// Refuses an instruction until each packer of `mask` has read the datums of its last one.
    #[inline]
    pub(super) fn wait_for_packers(&self, mask: u8, now: Cycle) -> Result<(), Refusal> {
        let selected = self.packers.iter().enumerate().filter(|(index, _)| mask >> index & 1 != 0);
        let free = selected.fold(now, |free, (_, packer)| free.max(packer.free));
        if free > now { Err(Refusal::Until(free)) } else { Ok(()) }
    }

    /// Works out a packer's share, unless a row of it is still being written.
    #[inline]
    fn plan_run(
        &mut self,
        index: usize,
        pacr: PacrWormhole,
        issued: Issued,
        context: &mut Context,
    ) -> Result<Run, Refusal> {
        let (packer, own, shared) = (&mut self.packers[index], ConfigContext::new(index), &*context.shared);
        let config = shared.config.view(issued.thread);
        let counters =
            if pacr.ovrd_thread_id { config.get(own.addr_cnt_context()) as usize % 3 } else { issued.thread };
        let empty = Run { counters, datums: 0..0, cycles: 1 };
        if pacr.flush && !packer.tile.placed {
            return Ok(empty);
        }
        let latch = Latch::current(packer.latch.take(), &shared.config, issued, own, context.events)?;
        let latch = &**packer.latch.insert(latch);
        let (adc, plan) = (shared.adcs.of(counters, PACKERS), &latch.plan);
        if pacr.flush {
            return Ok(empty);
        }
        let Some(count) = (adc[1].get(Axis::X) + 1).checked_sub(adc[0].get(Axis::X)) else {
            context.events.undefined(issued.site, PAGE, "PACR's X range ends before it starts; ttsim packs nothing");
            return Ok(empty);
        };
        let start = address::start_datum(latch, adc);
        let datums = start..start + count as usize;
        if !pacr.zero_write && plan.l1_source.is_none() && !context.instant {
            let rows = datums.start / COLUMNS..datums.end.div_ceil(COLUMNS);
            let readable = Reads::readable_at(&shared.dst, shared.dst.map(config), plan.reads_32b, rows);
            if readable > context.now {
                return Err(Refusal::Until(readable));
            }
        }

        let timing = &self.timing;
        let rows = count.div_ceil(COLUMNS as u32);
        let reading = match plan.datum_shift {
            0 => (rows * timing.read_16b_cycles).div_ceil(2),
            1 => rows * timing.read_16b_cycles,
            _ => rows * timing.read_32b_cycles,
        };
        let units = (plan.downsampled(count) * plan.output.bits()).div_ceil(8 * UNIT_BYTES);
        let writing = units * if plan.adder.is_some() { timing.accumulate_cycles } else { timing.write_cycles };
        let flushing = if pacr.last { timing.flush_cycles } else { 0 };
        Ok(Run { counters, datums, cycles: reading.max(writing).max(1) + flushing })
    }

    #[inline]
    fn pack_run(
        &mut self,
        index: usize,
        run: &Run,
        pacr: PacrWormhole,
        issued: Issued,
        context: &mut Context,
    ) -> Result<(), Breach> {
        let packer = &mut self.packers[index];
        // A flush between tiles has nothing to write, whatever the configuration.
        let Some(latch) = packer.latch.take_if(|_| !pacr.flush || packer.tile.placed) else {
            if pacr.last {
                self.report_tile(index, ConfigContext::new(index), (0, 0), issued, context);
            }
            return Ok(());
        };
        let (plan, count) = (&latch.plan, run.datums.len() as u32);
        let adc = *context.shared.adcs.of(run.counters, PACKERS);
        if !packer.tile.placed {
            packer.place_tile(context.shared.config.view(issued.thread), &latch, &adc);
            packer.tile.placed = true;
        }
        match plan.l1_source {
            _ if pacr.zero_write || count == 0 => packer.pipeline.pack_zeros(plan, plan.downsampled(count)),
            Some(high_bits) => _ = packer.feed_from_l1(&latch, &adc, high_bits, issued.site, context)?,
            None => packer.feed_run(&latch, run.datums.clone(), issued.thread, context),
        }
        packer.tile.adder = plan.adder;
        if plan.compresses && (!pacr.concat && !pacr.flush || pacr.last) {
            packer.pipeline.end_compression_row(plan);
        }
        if pacr.last || pacr.flush {
            self.end_tile(index, &latch, pacr.last, issued, context);
        } else {
            self.send(index, issued, context);
        }
        self.packers[index].latch = Some(latch);
        Ok(())
    }
}

impl Packer {
    /// Feeds datums of Dst to the pipeline: whole rows four at a time, and otherwise in pieces that lie within one
    /// row of Dst and one row of the tile position.
    #[inline]
    fn feed_run(&mut self, latch: &Latch, datums: Range<usize>, thread: usize, context: &Context) {
        let (config, dst, plan) = (context.shared.config.view(thread), &context.shared.dst, &latch.plan);
        let (map, kept) = (dst.map(config), plan.kept.rotate_left(datums.start as u32));
        let is_whole = (datums.start | datums.end | self.position.column()).is_multiple_of(COLUMNS) && kept == u16::MAX;
        if is_whole && latch.takes_fast_path && context.simd == Simd::Auto && self.pipeline.takes_rows() {
            return self.feed_whole_rows(latch, datums.start / COLUMNS..datums.end / COLUMNS, dst, map);
        }
        let mut next = datums.start;
        while next < datums.end {
            let (column, left) = (next % COLUMNS, datums.end - next);
            let width = left.min(COLUMNS - column.max(self.position.column()));
            let count = if width == COLUMNS { (left / COLUMNS).min(INTERFACES) } else { 1 };
            let (mut positions, mut masks) = ([self.position; INTERFACES], [u16::MAX; INTERFACES]);
            for row in 0..count {
                positions[row] = self.position;
                masks[row] = latch.uniform_mask.unwrap_or_else(|| self.position.edge_mask(config, latch.context, 0, 0));
                self.position.advance_columns(latch, width);
            }

            let interfaces = (1 << count) - 1;
            let reads = Reads { map, wide: plan.reads_32b, start: next / COLUMNS, stride_bits: 0, interfaces };
            let mut copies = None;
            let ([high, low], ..) = reads.borrow_rows(dst, context.simd, &mut copies);
            let rows = DstRows { count, high: cast_ref(high), low: cast_ref(low), masks, masked: latch.masked };
            let fetched = u16::MAX >> (COLUMNS - width) << column;
            let selection = Selection { fetched, kept: fetched & kept, pads_rows: false, counted: latch.counted };
            let shift = |row| positions[row as usize].descale_shift(config, latch.context, 0);
            self.pipeline.pack(plan, context.simd, &rows, selection, shift);
            next += count * width;
        }
    }

    /// A shortcut of [`Self::feed_run`] for whole rows with no option set.
    #[inline]
    fn feed_whole_rows(&mut self, latch: &Latch, mut rows: Range<usize>, dst: &Dst, map: DstMap) {
        while !rows.is_empty() {
            let (count, wide, mut copies) = (rows.len().min(INTERFACES), latch.plan.reads_32b, None);
            let reads = Reads { map, wide, start: rows.start, stride_bits: 0, interfaces: (1 << count) - 1 };
            let ([high, low], ..) = reads.borrow_rows(dst, Simd::Auto, &mut copies);
            let (high, low, masks) = (cast_ref(high), cast_ref(low), [u16::MAX; INTERFACES]);
            self.pipeline.pack_rows(&latch.plan, Simd::Auto, &DstRows { count, high, low, masks, masked: 0 });
            (0..count).for_each(|_| self.position.advance(latch, 1));
            rows.start += count;
        }
    }
}
