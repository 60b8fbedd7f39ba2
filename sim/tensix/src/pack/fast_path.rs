//! A shortcut for Blackhole's commonest `PACR`: four whole, neighbouring rows in the middle of a tile, with no option set.
//! `pacr.rs` is its specification.

use super::fields::ConfigContext;
use super::reads::{ALL_INTERFACES, INTERFACES, Reads};
use super::{Packers, address};
use crate::adc::{Axis, PACKERS};
use crate::unit::{Context, Issued};
use bytemuck::cast_ref;
use ttsim_isa::Simd;
use ttsim_isa::formats::packing::DstRows;
use ttsim_isa::matrix::COLUMNS;
use ttsim_isa::tensix::pack::Pacr;

impl Packers {
    /// Runs the instruction if it is such a one and can start now; otherwise changes nothing.
    #[inline]
    pub(super) fn continue_tile(&mut self, issued: Issued, context: &mut Context) -> Option<()> {
        let (Issued { word, thread, .. }, shared) = (issued, &mut *context.shared);
        let Pacr { addr_mod, concat, read_intf_sel, .. } = Pacr::decode(word);
        let is_plain = word == Pacr { addr_mod, concat, read_intf_sel, ..Pacr::default() }.encode()
            && matches!(read_intf_sel, 0 | ALL_INTERFACES);
        let latch = self.packers[0].latch.as_deref().filter(|latch| {
            is_plain && latch.takes_fast_path && latch.is_current(&shared.config, thread, ConfigContext::new(0))
        })?;
        let (config, adc) = (shared.config.view(thread), shared.adcs.of_mut(thread, PACKERS));
        let whole_rows = adc[0].get(Axis::X) == 0 && adc[1].get(Axis::X) == COLUMNS as u32 - 1;
        if !(whole_rows
            && self.packers[0].tile.placed
            && self.packers[0].tile.context == latch.context
            && self.packers[0].pipeline.takes_rows()
            && context.simd == Simd::Auto)
        {
            return None;
        }
        let (map, wide, start) = (shared.dst.map(config), latch.plan.reads_32b, address::start_row(latch, adc));
        let reads = Reads { map, wide, start, stride_bits: 0, interfaces: ALL_INTERFACES };
        let ([high, low], _) = reads.in_place(&shared.dst).filter(|&(_, readable)| readable <= context.now)?;

        let (high, low, masks) = (cast_ref(high), cast_ref(low), [u16::MAX; INTERFACES]);
        self.packers[0].pipeline.pack_rows(
            &latch.plan,
            Simd::Auto,
            &DstRows { count: INTERFACES, high, low, masks, masked: 0 },
        );
        self.packers[0].position.advance(latch, INTERFACES as u8);
        self.packers[0].tile.rows += INTERFACES as u64;
        self.packers[0].tile.datums += (INTERFACES * COLUMNS) as u64;
        self.packers[0].tile.adder = latch.plan.adder;
        self.holds_output_of = latch.plan.has_wide_input().then_some(thread);
        self.context_counters[shared.config.bank_of(thread)] = Default::default();
        address::apply_addr_mod(config, addr_mod, adc);
        self.occupy(thread, self.read_cycles(wide), context);
        self.send(0, issued, context);
        Some(())
    }
}
