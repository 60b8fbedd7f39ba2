//! The input and output address generators. `Packers/InputAddressGenerator.md`, `Packers/OutputAddressGenerator.md`

use super::fields::{AddrMod, ConfigContext, OUTPUT};
use super::generator::Generator;
use super::latch::Latch;
use super::plan::Plan;
use super::stream::UNIT_BYTES;
use super::variant::Variant;
use crate::adc::{Adc, Axis};
use crate::config::View;
use ttsim_isa::matrix::COLUMNS;

/// The row of Dst at which one of Blackhole's instructions starts.
#[inline]
pub(super) fn start_row(latch: &Latch, adc: &Adc) -> usize {
    (latch.input.address(&adc[0]) >> latch.plan.datum_shift) as usize / COLUMNS + latch.dst_offset
}

/// The datum of Dst at which a run of Wormhole's starts. Only X can reach within a unit.
#[inline]
pub(super) fn start_datum(latch: &Latch, adc: &Adc) -> usize {
    let within_unit = (UNIT_BYTES >> latch.plan.datum_shift) - 1;
    let datum =
        latch.input.address(&adc[0]) >> latch.plan.datum_shift & !within_unit | adc[0].get(Axis::X) & within_unit;
    datum as usize + latch.dst_offset * COLUMNS
}

/// The byte of L1 at which an instruction starts, given `L1_source_addr`. Only X can reach within a unit.
pub(super) fn start_in_l1(latch: &Latch, adc: &Adc, high_bits: u32) -> u32 {
    let address = high_bits << 18 | latch.input.address(&adc[0]) & 0x3_FFFF;
    (address & 0x1F_FFFF & !(UNIT_BYTES - 1)) + (adc[0].get(Axis::X) << latch.plan.datum_shift) % UNIT_BYTES
}

/// Where a tile's row starts, exponents and data go, in bytes. `offset` is the one that TDMA-RISC sets.
#[inline]
pub(super) fn sections(config: View, context: ConfigContext, plan: &Plan, adc: &Adc, offset: u16) -> [u32; 3] {
    let (variant, first) = (Variant::of(config.arch), ConfigContext::new(0));
    let past_header = |context: ConfigContext| {
        config.get(context.l1_dest_addr()).wrapping_add((!config.is(context.sub_l1_tile_header_size())).into())
    };
    let is_relative = variant.relative_addresses && context != first && past_header(first) >> 31 != 0;
    let base = past_header(context).wrapping_add(if is_relative { past_header(first) } else { 0 });
    let offset = u32::from(offset) * config.get(context.add_l1_dest_addr_offset());
    let counted = (Generator::new(config, &OUTPUT, 0).address(&adc[1]) & !15) >> variant.output_shift;
    let mut start = base.wrapping_add(offset + counted);
    if start > config.get(context.limit_address()) * 2 + 1 {
        start = start.wrapping_sub(config.get(context.fifo_size()) * 2);
    }
    let exponents = start.wrapping_add(u32::from(plan.compresses) * config.get(context.row_start_section_size()));
    // FP8 and INT8 leave room for exponents too, though they have none.
    let narrow = plan.conversion.output().bits() <= 8;
    let data = exponents.wrapping_add(u32::from(narrow) * config.get(context.exp_section_size()));
    [start, exponents, data].map(|units| (units & 0x1_FFFF) * UNIT_BYTES)
}

/// Steps both channels for the next instruction.
#[inline]
pub(super) fn apply_addr_mod(config: View, section: usize, adc: &mut Adc) {
    for (index, channel) in adc.iter_mut().enumerate() {
        let fields = AddrMod::new(section, index);
        if config.own(fields.y_clear) != 0 {
            channel.set(Axis::Y, 0);
        } else if config.own(fields.y_carriage_return) != 0 {
            channel.carriage_return(Axis::Y, config.own(fields.y_increment));
        } else {
            channel.increment(Axis::Y, config.own(fields.y_increment));
        }
        if config.own(fields.z_clear) != 0 {
            channel.set(Axis::Z, 0);
        } else {
            channel.increment(Axis::Z, config.own(fields.z_increment));
        }
    }
}
