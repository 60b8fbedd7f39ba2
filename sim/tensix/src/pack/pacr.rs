//! Blackhole's front end: what a `PACR` feeds to its one packer, and where a tile starts and ends. `PACR.md`

use super::fields::ConfigContext;
use super::latch::Latch;
use super::pipeline::Selection;
use super::reads::{ALL_INTERFACES, INTERFACES, Reads};
use super::{Packers, address};
use crate::adc::{Adc, Axis, PACKERS};
use crate::unit::{Context, Issued, Refusal};
use borsh::{BorshDeserialize, BorshSerialize};
use bytemuck::cast_ref;
use ttsim_base::{Breach, Hang};
use ttsim_isa::formats::packing::DstRows;
use ttsim_isa::matrix::COLUMNS;
use ttsim_isa::tensix::pack::Pacr;

const PAGE: &str = "PACR.md";
/// `CtxtCtrl`: take the context from the counter; only reset the counter.
const COUNTED_CONTEXT: u8 = 0b01;
const RESET_CONTEXT: u8 = 0b10;
/// `RowPadZero`: pad the running count, not each row.
const PAD_COUNT: u8 = 0b100;

/// An instruction with the configuration that it latched.
struct Work<'a> {
    pacr: Pacr,
    issued: Issued,
    latch: &'a Latch,
    /// The thread whose address counters it uses.
    counters: usize,
}

impl Work<'_> {
    #[inline]
    fn pads(&self) -> bool {
        let Pacr { row_pad_zero, concat, last, .. } = self.pacr;
        [false, true, !concat || last, last][usize::from(row_pad_zero & 3)]
    }

    /// A combination of fields whose outcome on a card the manual does not know. Here each field has its usual effect.
    fn uncharacterised(&self, [start, end]: &Adc) -> Option<&'static str> {
        let (pacr, plan, pads) = (self.pacr, &self.latch.plan, self.pads());
        let zeros_by_count = pacr.zero_write && pacr.read_intf_sel == 0;
        let whole_rows = start.get(Axis::X) == 0 && (end.get(Axis::X) + 1).is_multiple_of(COLUMNS as u32);
        Some(match (pads, pacr.row_pad_zero & PAD_COUNT != 0) {
            (true, _) if pacr.zero_write => "PACR pads a ZeroWrite",
            (true, true) if plan.shares_exponents => "PACR pads the running count of a BFP tile",
            (true, false) if plan.has_wide_input() && start.get(Axis::X) % COLUMNS as u32 >= 12 => {
                "PACR pads 32-bit rows that start at column 12 or later"
            }
            _ if plan.kept != u16::MAX && (pads || zeros_by_count || plan.shares_exponents) => {
                "PACR downsamples padded rows, a counted ZeroWrite or a BFP tile"
            }
            _ if zeros_by_count && !whole_rows => "PACR writes a count of zeros that is not a whole number of rows",
            _ => return None,
        })
    }

    #[inline]
    fn ends_tile(&self) -> bool {
        self.pacr.last || self.pacr.flush
    }

    #[inline]
    fn adc<'a>(&self, context: &'a Context) -> &'a Adc {
        context.shared.adcs.of(self.counters, PACKERS)
    }

    #[inline]
    fn selection(&self, [start, end]: &Adc) -> Selection {
        let (first, last) = (start.get(Axis::X) % COLUMNS as u32, end.get(Axis::X) % COLUMNS as u32);
        let fetched = u16::MAX << first & u16::MAX >> (COLUMNS as u32 - 1 - last);
        Selection {
            fetched,
            kept: fetched & self.latch.plan.kept << first,
            pads_rows: self.pads() && self.pacr.row_pad_zero & PAD_COUNT == 0,
            counted: self.latch.counted,
        }
    }
}

/// What an instruction has fed to the pipeline.
#[derive(Default)]
struct PackedAmount {
    rows: u32,
    datums: u32,
    ends_plane: bool,
}

/// The configuration context that the next counted instruction takes.
#[derive(Clone, Copy, Debug, Default, BorshSerialize, BorshDeserialize)]
pub(super) struct ContextCounter {
    context: u8,
    /// Tiles or planes that have ended in it.
    ended: u8,
}

impl ContextCounter {
    fn step(&mut self, ends_one: bool, period: u32) {
        if ends_one && u32::from(self.ended) + 1 >= period {
            *self = Self { context: self.context.wrapping_add(1), ended: 0 };
        } else {
            self.ended += u8::from(ends_one);
        }
    }
}

impl Packers {
    pub(super) fn pacr(&mut self, pacr: Pacr, issued: Issued, context: &mut Context) -> Result<(), Refusal> {
        let config = context.shared.config.view(issued.thread);
        let bank = context.shared.config.bank_of(issued.thread);
        let counters = if pacr.ovrd_thread_id { pacr.addr_cnt_context % 3 } else { issued.thread };
        let counted = pacr.ctxt_ctrl & COUNTED_CONTEXT != 0;
        let number = if counted { self.context_counters[bank].context.into() } else { pacr.cfg_context };
        let selected = ConfigContext::new(number);
        let planes_per_context = config.get(selected.auto_ctxt_inc_xys_cnt());
        let ends_plane = if pacr.ctxt_ctrl == RESET_CONTEXT {
            self.occupy(issued.thread, 1, context);
            false
        } else {
            let latch =
                Latch::current(self.packers[0].latch.take(), &context.shared.config, issued, selected, context.events)?;
            let packed = self.pack(&Work { pacr, issued, latch: &latch, counters }, context);
            self.packers[0].latch = Some(latch);
            packed?.ends_plane
        };
        let counter = &mut self.context_counters[bank];
        if !counted {
            *counter = ContextCounter::default();
        } else if planes_per_context == 0 {
            counter.step(pacr.last, 1);
        } else {
            let what =
                "with auto_ctxt_inc_xys_cnt, ttsim assumes that the packer's context advances by planes, not by tiles";
            context.events.unmodelled(issued.site, what);
            counter.step(ends_plane, planes_per_context);
        }
        let shared = &mut *context.shared;
        address::apply_addr_mod(
            shared.config.view(issued.thread),
            pacr.addr_mod,
            shared.adcs.of_mut(counters, PACKERS),
        );
        Ok(())
    }

    #[inline]
    fn pack(&mut self, work: &Work, context: &mut Context) -> Result<PackedAmount, Refusal> {
        let (pacr, issued, plan) = (work.pacr, work.issued, &work.latch.plan);
        let packed = if pacr.flush {
            if self.has_packed {
                context.events.hang(issued.site, Hang::PackerFlush, "PACR sets Flush after an earlier PACR");
            }
            PackedAmount::default()
        } else if pacr.zero_write {
            self.feed_zeros(work, context)
        } else if let Some(high_bits) = plan.l1_source {
            self.feed_from_l1(work, high_bits, context)?
        } else {
            self.feed_rows(work, context)?
        };
        if let Some(what) = work.uncharacterised(work.adc(context)) {
            context.events.undefined(issued.site, PAGE, what);
        }
        if std::mem::replace(&mut self.packers[0].tile.context, work.latch.context) != work.latch.context
            && self.packers[0].tile.rows != 0
        {
            context.events.undefined(issued.site, PAGE, "PACR changes its configuration context within a tile");
        }
        (self.has_packed, self.packers[0].tile.adder) = (true, plan.adder);
        self.count_packed(work, &packed);

        let least = if pacr.dst_access_mode { self.timing.strided_cycles } else { 1 };
        let reading = least.max(packed.rows.div_ceil(INTERFACES as u32).max(1) * self.read_cycles(plan.reads_32b));
        self.occupy(issued.thread, reading + if work.ends_tile() { self.timing.flush_cycles } else { 0 }, context);
        let holds_output = !work.ends_tile() && !pacr.zero_write && plan.has_wide_input() && packed.rows >= 3;
        self.holds_output_of = holds_output.then_some(issued.thread);

        if plan.compresses && (!pacr.concat && !pacr.flush || pacr.last) {
            self.packers[0].pipeline.end_compression_row(plan);
        }
        let packer = &mut self.packers[0];
        if !packer.tile.placed {
            packer.place_tile(context.shared.config.view(issued.thread), work.latch, work.adc(context));
            packer.tile.placed = packer.tile.has_output(plan);
        }
        if work.ends_tile() {
            if !plan.compresses {
                packer.pipeline.pack_zeros(plan, packer.tile.trailing_zeros(plan));
            }
            self.end_tile(0, work.latch, pacr.last, issued, context);
        } else if self.packers[0].tile.placed {
            self.send(0, issued, context);
        }
        Ok(packed)
    }

    /// Reads Dst, unless a row is still being written.
    #[inline]
    fn feed_rows(&mut self, work: &Work, context: &mut Context) -> Result<PackedAmount, Refusal> {
        let (config, dst, latch) = (context.shared.config.view(work.issued.thread), &context.shared.dst, work.latch);
        let (adc, map) = (context.shared.adcs.of(work.counters, PACKERS), dst.map(config));
        let reads = Reads {
            map,
            wide: latch.plan.reads_32b,
            start: address::start_row(latch, adc),
            stride_bits: if work.pacr.dst_access_mode { 3 + u32::from(map.remap) } else { 0 },
            interfaces: self.interfaces(work),
        };
        let mut copies = None;
        let ([high, low], count, readable) = reads.borrow_rows(dst, context.simd, &mut copies);
        if readable > context.now && !context.instant {
            return Err(Refusal::Until(readable));
        }

        let selection = work.selection(adc);
        let mut undefined = |what| context.events.undefined(work.issued.site, PAGE, what);
        if reads.interfaces << ((reads.start >> reads.stride_bits) % INTERFACES) > ALL_INTERFACES {
            undefined("PACR reads beyond an aligned group of four rows of Dst");
        }
        if work.pacr.dst_access_mode && reads.wide && !map.swizzle {
            undefined("PACR makes a strided 32-bit read without swizzle_32b");
        }
        if selection.fetched == 0 {
            undefined("PACR's X range ends before it starts; ttsim packs nothing");
        }
        let position = self.packers[0].position;
        let unmasked = latch.uniform_mask == Some(u16::MAX);
        let masks = if unmasked { [u16::MAX; INTERFACES] } else { position.edge_masks(config, latch, count) };
        let rows = DstRows { count, high: cast_ref(high), low: cast_ref(low), masks, masked: latch.masked };
        let shift = |nth| position.descale_shift(config, latch.context, nth);
        self.packers[0].pipeline.pack(&latch.plan, context.simd, &rows, selection, shift);
        self.packers[0].position.advance(latch, count as u8);
        let ends_plane = usize::from(position.rows_left(latch)) == count;
        Ok(PackedAmount { rows: count as u32, datums: count as u32 * selection.row_len(), ends_plane })
    }

    /// Reads the whole X range from L1, whatever the read interfaces.
    #[inline(never)]
    fn feed_from_l1(&mut self, work: &Work, high_bits: u32, context: &mut Context) -> Result<PackedAmount, Breach> {
        let (adc, site) = (*work.adc(context), work.issued.site);
        context.events.unmodelled(site, "for packing from L1, ttsim follows the ISA manual's description of Wormhole");
        let (count, datums) = self.packers[0].feed_from_l1(work.latch, &adc, high_bits, site, context)?;
        Ok(PackedAmount { rows: count.div_ceil(COLUMNS as u32), datums, ends_plane: false })
    }

    /// The read interfaces that are enabled, counted from the first row's.
    #[inline]
    fn interfaces(&self, work: &Work) -> u8 {
        match self.packers[0].position.rows_left(work.latch) {
            left @ 1..=4 if work.latch.trims_to_plane => (1 << left) - 1,
            _ if work.pacr.read_intf_sel == 0 => ALL_INTERFACES,
            _ => work.pacr.read_intf_sel,
        }
    }

    #[inline(never)]
    fn feed_zeros(&mut self, work: &Work, context: &Context) -> PackedAmount {
        if work.pacr.read_intf_sel == 0 {
            let datums = work.adc(context)[1].get(Axis::X) + 1;
            self.packers[0].pipeline.pack_zeros(&work.latch.plan, datums);
            return PackedAmount { rows: datums.div_ceil(COLUMNS as u32), datums, ends_plane: false };
        }
        let row_len = work.selection(work.adc(context)).row_len();
        let rows = work.pacr.read_intf_sel.count_ones();
        (0..rows).for_each(|_| self.packers[0].pipeline.pack_zeros(&work.latch.plan, row_len));
        PackedAmount { rows, datums: rows * row_len, ends_plane: false }
    }

    /// Adds what was fed to the tile and to the running count, and pads the latter if the instruction asks.
    #[inline]
    fn count_packed(&mut self, work: &Work, packed: &PackedAmount) {
        self.packers[0].tile.rows += u64::from(packed.rows);
        self.packers[0].tile.datums += u64::from(packed.datums);
        self.running_count = (self.running_count + packed.datums) % COLUMNS as u32;
        let pads_count = work.pacr.row_pad_zero & PAD_COUNT != 0 && work.pads();
        let zeros = if pads_count && self.running_count != 0 {
            COLUMNS as u32 - std::mem::take(&mut self.running_count)
        } else if work.pacr.last && !work.pacr.flush && (pads_count || packed.datums == 0) {
            self.packers[0].tile.empty_group(&work.latch.plan)
        } else {
            return;
        };
        self.packers[0].pipeline.pack_zeros(&work.latch.plan, zeros);
        self.packers[0].tile.datums += u64::from(zeros);
    }
}
