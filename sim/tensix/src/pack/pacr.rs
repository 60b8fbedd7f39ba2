//! Blackhole's front end: one packer with four read interfaces, each of which takes a row of Dst. `PACR.md`

use super::fields::{ConfigContext, EDGE_MODE, ENABLE_ACC_STATS};
use super::pipeline::Selection;
use super::plan::Plan;
use super::status::FinishedTile;
use super::stream::{Section, UNIT_BYTES};
use super::tile::OpenTile;
use super::{Effect, Packers, address};
use crate::adc::{Adc, Axis, PACKERS};
use crate::config::View;
use crate::unit::{Context, Issued, Refusal};
use ttsim_base::Breach;
use ttsim_isa::formats::packing::DstRow;
use ttsim_isa::matrix::COLUMNS;
use ttsim_isa::tensix::pack::Pacr;

const PAGE: &str = "PACR.md";
const INTERFACES: usize = 4;
const ALL_INTERFACES: u8 = 0b1111;
/// `CtxtCtrl`: take the context from the counter; only reset the counter.
const COUNTED_CONTEXT: u8 = 0b01;
const RESET_CONTEXT: u8 = 0b10;
/// `RowPadZero`: pad the running count, not each row.
const PAD_COUNT: u8 = 0b100;

/// An instruction with the configuration and counters that it latched.
struct Work<'a> {
    pacr: Pacr,
    issued: Issued,
    context: ConfigContext,
    plan: &'a Plan,
    adc: Adc,
}

impl Work<'_> {
    #[inline]
    fn pads(&self) -> bool {
        let Pacr { row_pad_zero, concat, last, .. } = self.pacr;
        [false, true, !concat || last, last][usize::from(row_pad_zero & 3)]
    }

    #[inline]
    fn ends_tile(&self) -> bool {
        self.pacr.last || self.pacr.flush
    }

    #[inline]
    fn selection(&self, context: &Context, config: View) -> Selection {
        let [first, last] = self.adc.map(|channel| channel.get(Axis::X) % COLUMNS as u32);
        let fetched = u16::MAX << first & u16::MAX >> (COLUMNS as u32 - 1 - last);
        let counting = |thread| context.shared.config.view(thread).own(ENABLE_ACC_STATS) != 0;
        Selection {
            fetched,
            kept: fetched & self.plan.kept << first,
            pads_rows: self.pads() && self.pacr.row_pad_zero & PAD_COUNT == 0,
            masked: self.plan.conversion.masked(config.is(EDGE_MODE)),
            counts_exponents: counting(0) | counting(1) | counting(2),
        }
    }
}

/// What an instruction has fed to the pipeline.
#[derive(Default)]
struct Fed {
    rows: u32,
    datums: u32,
}

impl Packers {
    pub(super) fn pacr(&mut self, pacr: Pacr, issued: Issued, context: &mut Context) -> Result<(), Refusal> {
        let config = context.shared.config.view(issued.thread);
        let bank = context.shared.config.bank_of(issued.thread);
        let counters = if pacr.ovrd_thread_id { pacr.addr_cnt_context % 3 } else { issued.thread };
        let counted = pacr.ctxt_ctrl & COUNTED_CONTEXT != 0;
        let selected = ConfigContext::new(if counted { self.context_counters[bank].into() } else { pacr.cfg_context });
        if counted && config.is(selected.auto_ctxt_inc_xys_cnt()) {
            return Err(
                Breach::not_modelled("stepping the packer's context by planes, which has no description,").into()
            );
        }
        if pacr.ctxt_ctrl == RESET_CONTEXT {
            self.occupy(issued.thread, 1, context);
        } else {
            let plan = match self.plan {
                Some(plan) if plan.is_current(config, selected) => plan,
                _ => *self.plan.insert(Plan::decode(config, selected, issued.site, context.notes)?),
            };
            let adc = *context.shared.adcs.of(counters, PACKERS);
            self.pack(&Work { pacr, issued, context: selected, plan: &plan, adc }, context)?;
        }
        let counter = &mut self.context_counters[bank];
        *counter = if counted { counter.wrapping_add(pacr.last.into()) } else { 0 };
        let shared = &mut *context.shared;
        address::apply_addr_mod(
            shared.config.view(issued.thread),
            pacr.addr_mod,
            shared.adcs.of_mut(counters, PACKERS),
        );
        Ok(())
    }

    #[inline]
    fn pack(&mut self, work: &Work, context: &mut Context) -> Result<(), Refusal> {
        let Work { pacr, issued, plan, .. } = *work;
        if plan.compresses && context.shared.config.view(issued.thread).is(work.context.concat_mask()) {
            return Err(Breach::not_modelled("compressing with pack_concat_mask, which has no description,").into());
        }
        let fed = if pacr.flush {
            if self.has_packed {
                context.notes.undefined(issued.site, PAGE, "PACR sets Flush after an earlier PACR, which hangs a card");
            }
            Fed::default()
        } else if pacr.zero_write {
            self.feed_zeros(work, context)
        } else {
            self.feed_rows(work, context)?
        };
        (self.has_packed, self.tile.adder) = (true, plan.adder);
        self.count(work, &fed);

        let cycles_per_read = if plan.reads_32b { self.timing.read_32b_cycles } else { self.timing.read_16b_cycles };
        self.occupy(issued.thread, fed.rows.div_ceil(INTERFACES as u32).max(1) * cycles_per_read, context);
        let holds_output = !work.ends_tile() && !pacr.zero_write && plan.input.bits() == 32 && fed.rows >= 3;
        self.holds_output_of = holds_output.then_some(issued.thread);

        if plan.compresses && (!pacr.concat && !pacr.flush || pacr.last) {
            self.pipeline.end_compression_row(plan);
        }
        if !self.tile.placed {
            self.place_tile(work, context.shared.config.view(issued.thread));
        }
        if work.ends_tile() {
            self.end_tile(work, context);
        } else if self.tile.placed {
            self.send(issued, context);
        }
        Ok(())
    }

    /// Reads Dst, unless a row is still being written.
    #[inline]
    fn feed_rows(&mut self, work: &Work, context: &mut Context) -> Result<Fed, Refusal> {
        let (config, dst, plan) = (context.shared.config.view(work.issued.thread), &context.shared.dst, work.plan);
        let map = dst.map(config);
        let start = address::start_row(config, work.context, plan, &work.adc);
        let stride_bits = if work.pacr.dst_access_mode { 3 + u32::from(map.remap) } else { 0 };
        let interfaces = self.interfaces(work, config);
        let masks = self.position.edge_masks(config, work.context, plan);

        let mut rows = [DstRow { halves: [&[0; COLUMNS]; 2], mask: 0 }; INTERFACES];
        let (mut count, mut readable) = (0, context.now);
        for interface in (0..INTERFACES).filter(|interface| interfaces >> interface & 1 != 0) {
            let row = start + (interface << stride_bits);
            let (stored, halves) = if plan.reads_32b {
                (map.row32(row), dst.read_halves(map, row))
            } else {
                (map.row16(row), [dst.read16(map, row), &[0; COLUMNS]])
            };
            readable = readable.max(dst.readable_at(stored));
            rows[count] = DstRow { halves, mask: masks[count] };
            count += 1;
        }
        if readable > context.now && !context.instant {
            return Err(Refusal::Until(readable));
        }

        let selection = work.selection(context, config);
        let mut undefined = |what| context.notes.undefined(work.issued.site, PAGE, what);
        if interfaces << ((start >> stride_bits) % INTERFACES) > ALL_INTERFACES {
            undefined("PACR reads beyond an aligned group of four rows of Dst");
        }
        if work.pacr.dst_access_mode && plan.reads_32b && !map.swizzle {
            undefined("PACR makes a strided 32-bit read without swizzle_32b");
        }
        if selection.fetched == 0 {
            undefined("PACR's X range ends before it starts; it packs nothing here");
        }
        let position = self.position;
        let shift = |nth| position.descale_shift(config, work.context, nth);
        self.pipeline.pack(plan, context.simd, &rows[..count], selection, shift);
        self.position.advance(config, work.context, count as u8);
        Ok(Fed { rows: count as u32, datums: count as u32 * selection.row_len() })
    }

    /// The read interfaces that are enabled, counted from the first row's.
    #[inline]
    fn interfaces(&self, work: &Work, config: View) -> u8 {
        match self.position.rows_left(config, work.context) {
            left @ 1..=4 if config.is(work.context.auto_set_last_pacr_intf_sel()) => (1 << left) - 1,
            _ if work.pacr.read_intf_sel == 0 => ALL_INTERFACES,
            _ => work.pacr.read_intf_sel,
        }
    }

    fn feed_zeros(&mut self, work: &Work, context: &Context) -> Fed {
        if work.pacr.read_intf_sel == 0 {
            let datums = work.adc[1].get(Axis::X) + 1;
            self.pipeline.pack_zeros(work.plan, datums);
            return Fed { rows: datums.div_ceil(COLUMNS as u32), datums };
        }
        let row_len = work.selection(context, context.shared.config.view(work.issued.thread)).row_len();
        let rows = work.pacr.read_intf_sel.count_ones();
        (0..rows).for_each(|_| self.pipeline.pack_zeros(work.plan, row_len));
        Fed { rows, datums: rows * row_len }
    }

    /// Adds what was fed to the tile and to the running count, and pads the latter if the instruction asks.
    #[inline]
    fn count(&mut self, work: &Work, fed: &Fed) {
        self.tile.rows += u64::from(fed.rows);
        self.tile.datums += u64::from(fed.datums);
        self.running_count = (self.running_count + fed.datums) % COLUMNS as u32;
        let pads_count = work.pacr.row_pad_zero & PAD_COUNT != 0 && work.pads();
        let zeros = if pads_count && self.running_count != 0 {
            COLUMNS as u32 - std::mem::take(&mut self.running_count)
        } else if work.pacr.last && !work.pacr.flush && (pads_count || fed.datums == 0) {
            self.tile.empty_group(work.plan)
        } else {
            return;
        };
        self.pipeline.pack_zeros(work.plan, zeros);
        self.tile.datums += u64::from(zeros);
    }

    fn place_tile(&mut self, work: &Work, config: View) {
        let sections = address::sections(config, work.context, work.plan, &work.adc, self.status.l1_dest_addr_offset);
        self.pipeline.streams.iter_mut().zip(sections).for_each(|(stream, address)| stream.address = address);
        self.tile.start = sections[0];
        self.tile.placed = self.tile.has_output(work.plan);
    }

    fn end_tile(&mut self, work: &Work, context: &mut Context) {
        if !work.plan.compresses {
            self.pipeline.pack_zeros(work.plan, self.tile.trailing_zeros(work.plan));
        }
        let all_zero_flags = self.pipeline.end_tile(work.plan);
        self.send(work.issued, context);
        if work.pacr.last {
            let config = context.shared.config.view(work.issued.thread);
            let end = self.pipeline.stream(Section::Data).address;
            self.queue(Effect::Finish(FinishedTile {
                thread: work.issued.thread,
                size: (end.wrapping_sub(self.tile.start) / UNIT_BYTES) as u16,
                all_zero_flags: if config.is(work.context.disable_pack_zero_flags()) { 0 } else { all_zero_flags },
                counts_header: config.is(work.context.add_tile_header_size()),
                enters_fifo: config.is(work.context.enable_out_fifo()),
            }));
        }
        (self.tile, self.position) = (OpenTile::default(), Default::default());
    }
}
