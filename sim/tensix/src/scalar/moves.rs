//! Moves between GPRs and the rest of the coprocessor: `REG2FLOP`, `STOREIND` to Src, and `SETDMAREG` from the packers.

use crate::adc::Axis;
use crate::config::Layout;
use crate::gprs::{Gprs, set_half};
use crate::src::SRC_ROWS;
use crate::unit::{Context, Issued};
use crate::unpack::fields::SRCA_SET_OVRD_WITH_ADDR;
use ttsim_isa::tensix::control::Reg2Flop;

/// `REG2FLOP_Configuration.md` and `REG2FLOP_ADC.md`
pub(super) fn reg_to_flop(fields: Reg2Flop, Issued { thread, site, .. }: Issued, gprs: &Gprs, context: &mut Context) {
    let Reg2Flop { input_reg, flop_index, thread_sel, shift8, target_sel, size_sel } = fields;
    let &Layout { thcon_base, global_base, .. } = context.shared.config.layout();
    match target_sel {
        0 if thcon_base + flop_index < global_base => {
            let config = &mut context.shared.config;
            config.store_gprs(config.bank_of(thread), thcon_base + flop_index, gprs, input_reg, size_sel == 0);
        }
        0 | 1 => {
            context.events.undefined(site, "REG2FLOP.md", "REG2FLOP targets neither THCON configuration nor an ADC")
        }
        _ => {
            let shifted = gprs[input_reg] >> (8 * shift8);
            let value = match (size_sel, shift8) {
                (1, 0) => shifted,
                (2, 0 | 2) => shifted & 0xFFFF,
                (3, _) => shifted & 0xFF,
                _ => 0,
            };
            let thread = if target_sel == 3 { thread_sel } else { thread };
            let (axis, is_return) = (Axis::ALL[flop_index & 3], flop_index >> 2 & 1 != 0);
            let (unit, channel) = (flop_index >> 3 & 3, flop_index >> 5 & 1);
            if thread < 3 && unit < 3 {
                context.shared.adcs.of_mut(thread, unit)[channel].set_one(axis, is_return, value);
            }
        }
    }
}

/// Writes four BF16 values to the unpacker's bank of SrcA (0) or SrcB (1). `STOREIND_Src.md`
pub(super) fn store_to_src(src: usize, address: u32, words: [u32; 2], instruction: Issued, context: &mut Context) {
    // SrcA's addresses start with four rows that are discarded.
    let Some(row) = (address as usize >> 2).checked_sub([4, 0][src]) else { return };
    let absolute = src == 0 && context.shared.config.view(instruction.thread).own(SRCA_SET_OVRD_WITH_ADDR) != 0;
    let src = &mut context.shared.src[src];
    let (rows, base) = if absolute { (SRC_ROWS, 0) } else { (16, src.unpacker_row[instruction.thread].into()) };
    if row >= rows {
        return context.events.undefined(instruction.site, "STOREIND_Src.md", "STOREIND writes past the end of Src");
    }
    // A low half is already in Src's order of sign, mantissa, exponent; a high half is not.
    let low = |word: u32| (word & 0xFF00) << 3 | word & 0xFF;
    let high = |word: u32| word >> 31 << 18 | (word >> 16 & 0x7F) << 11 | word >> 23 & 0xFF;
    let row = &mut src.unpacker_rows()[(base + row) % SRC_ROWS];
    for (index, datum) in words.into_iter().flat_map(|word| [low(word), high(word)]).enumerate() {
        row.set(address as usize % 4 * 4 + index, datum);
    }
}

/// The operands of a `SETDMAREG` that reads the packers' state. `SETDMAREG_Special.md`
#[derive(Clone, Copy, Debug)]
pub(crate) struct PackerQuery {
    pub(crate) input_source: u32,
    pub(crate) which_packers: u32,
    input_half_reg: usize,
    result_half_reg: usize,
    result_size: u16,
}

impl PackerQuery {
    pub(super) fn decode(result_half_reg: usize, payload: u16) -> Self {
        let (input_source, which_packers) = (u32::from(payload >> 3 & 0xF), u32::from(payload >> 7 & 0xF));
        let (input_half_reg, result_size) = (usize::from(payload & 7), payload >> 14);
        Self { input_source, which_packers, input_half_reg, result_half_reg, result_size }
    }
}

/// Writes the part of `values` that the query asks for.
pub(crate) fn write_packer_state(query: PackerQuery, values: [u32; 4], gprs: &mut Gprs) {
    /// The bits of a tile header that are not reserved.
    const HEADER_FIELDS: [u32; 4] = [0xFFFF, 0xFF_0000, u32::MAX, 0];
    let (value, result_reg) = (values[query.input_half_reg / 2], query.result_half_reg / 2);
    match query.result_size {
        0 => set_half(gprs, query.result_half_reg, (value >> (query.input_half_reg % 2 * 16)) as u16),
        1 => gprs[result_reg] = value,
        size => {
            let masks = if size == 2 { [u32::MAX; 4] } else { HEADER_FIELDS };
            for ((gpr, value), mask) in gprs[result_reg & !3..].iter_mut().zip(values).zip(masks) {
                *gpr = *gpr & !mask | value & mask;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::unit::Shared;
    use ttsim_base::{EventLog, L1, L1Timing};
    use ttsim_isa::{Simd, matrix::SrcRow};
    use ttsim_traces::Cycle;

    fn after(work: impl FnOnce(&mut Context)) -> Box<Shared> {
        let (mut shared, l1) = (Box::<Shared>::default(), &mut L1::new(16, L1Timing::BLACKHOLE).unwrap());
        let events = &mut EventLog::default();
        work(&mut Context { now: Cycle::ZERO, shared: &mut shared, l1, events, simd: Simd::Off, instant: false });
        shared
    }

    #[test]
    fn reg2flop_moves_a_part_of_a_gpr_to_a_counter_of_any_thread() {
        let packers_channel_1_y = 1 << 5 | 2 << 3 | 1;
        for (size_sel, shift8, expected) in [(0, 0, 0), (1, 0, 0x304), (2, 2, 0x102), (2, 1, 0), (3, 1, 3)] {
            let fields = Reg2Flop {
                input_reg: 0,
                flop_index: packers_channel_1_y,
                thread_sel: 2,
                shift8,
                target_sel: 3,
                size_sel,
            };
            let shared = after(|context| reg_to_flop(fields, Issued::default(), &[0x0102_0304; 64], context));
            assert_eq!(shared.adcs.of(2, 2)[1].get(Axis::Y), expected, "size {size_sel}, shift {shift8}");
        }
    }

    #[test]
    fn a_store_to_src_takes_two_layouts_of_bf16_and_skips_four_rows_of_srca() {
        let minus_1_5 = 0xBFC0;
        let expected = SrcRow::from_bf16(&std::array::from_fn(|column| if column / 4 == 2 { minus_1_5 } else { 0 }));
        for (src, row) in [(0, 1), (1, 5)] {
            let shared = after(|context| store_to_src(src, 4 * 5 + 2, [0xBFC0_C07F; 2], Issued::default(), context));
            assert!((0..16).all(|column| shared.src[src].fpu_rows()[row].get(column) == expected.get(column)));
        }
    }
}
