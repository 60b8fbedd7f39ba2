//! A transfer, one datum at a time. This covers every mode, and is the specification of `rows`.

use super::settings::Target;
use super::transfer::{GROUP_DATUMS, HEADER_ROWS, Reader, Transfer, WORD_BITS, wrap_exponents};
use crate::src::SRC_ROWS;
use crate::unit::Shared;
use ttsim_base::{Breach, EventLog, L1, Origin};
use ttsim_isa::formats::Unpacked;
use ttsim_isa::matrix::{COLUMNS, SrcRow, dst_encode_bf16, dst_encode_fp16, dst_encode_fp32};

/// `bits` bits of L1, which do not straddle a byte unless they are whole bytes.
fn read_bits(l1: &L1, events: &mut EventLog, origin: Origin, address: u64, bits: u32) -> Result<u32, Breach> {
    let bytes = l1.read(events, origin, (address / 8) as u32, bits.div_ceil(8) as usize)?;
    let value = bytes.iter().rev().fold(0, |value, &byte| value << 8 | u32::from(byte));
    Ok((value >> (address % 8)) & (u32::MAX >> (32 - bits)))
}

/// Carries out `transfer`, and tells whether an exponent left its range. `set_row` is the issuing thread's row pointer.
pub(super) fn move_datums(
    transfer: &Transfer,
    set_row: usize,
    (l1, events, origin): Reader,
    shared: &mut Shared,
) -> Result<bool, Breach> {
    let &Transfer { ref route, mut input, mut exponents, mut expansion, mut output, .. } = transfer;
    let (bits, row_datums) = (route.conversion.input_bits(), route.input_row_datums());
    let (mut skip, mut wanted) = expansion.map_or((0, u32::MAX), |expansion| (expansion.skip, expansion.take));
    let mut out_of_range = false;
    for read in 1..=transfer.count {
        let stored = read_bits(l1, events, origin, input, bits)?;
        input += u64::from(bits);
        if read % row_datums == 0 {
            if let Some(stride) = route.row_stride {
                input = input.wrapping_add(u64::from(stride) * 8).wrapping_sub(u64::from(row_datums * bits));
            }
            input = route.fifo.wrap(input);
        }

        let mut exponent = route.forced_exponent;
        if let Some(address) = &mut exponents {
            exponent = read_bits(l1, events, origin, *address / 16 * 8, 8)? as u8;
            *address += 1;
            if *address % (2 * WORD_BITS) == 0 {
                *address = wrap_exponents(route, *address);
            }
        }

        let mut zeros = 0;
        if let Some(expansion) = &mut expansion {
            zeros = read_bits(l1, events, origin, expansion.run_lengths, 4)?;
            expansion.run_lengths += 4;
            if expansion.run_lengths % WORD_BITS == 0 {
                input += WORD_BITS;
                expansion.run_lengths = route.fifo.wrap(expansion.run_lengths + u64::from(GROUP_DATUMS * bits));
            }
        }

        out_of_range |= !transfer.all_zero && route.conversion.leaves_exponent_range(stored, exponent);
        let (value, zeros) = if transfer.all_zero { (0, 0) } else { (route.conversion.datum(stored, exponent), zeros) };
        for value in (0..=zeros).map(|index| if index == 0 { value } else { 0 }) {
            if skip > 0 {
                skip -= 1;
                continue;
            }
            if wanted == 0 {
                return Ok(out_of_range);
            }
            wanted -= 1;
            write(transfer, set_row, shared, output, value);
            if !route.interleave {
                (1..=route.upsample_zeros).for_each(|gap| write(transfer, set_row, shared, output + u32::from(gap), 0));
            }
            output += 1 + u32::from(route.upsample_zeros);
        }
        if wanted == 0 {
            break;
        }
    }
    Ok(out_of_range)
}

fn write(transfer: &Transfer, set_row: usize, shared: &mut Shared, position: u32, value: u32) {
    let route = &transfer.route;
    let (row, mut column) = (transfer.row_of(position, set_row), position as usize % COLUMNS);
    let kind = route.conversion.output();
    if let Target::Dst(map) = route.target {
        match kind {
            Unpacked::Fp32 => shared.dst.set32(map, row, column, dst_encode_fp32(value)),
            Unpacked::Bf16 => shared.dst.modify16(map, row)[column] = dst_encode_bf16(value as u16),
            Unpacked::Fp16 => shared.dst.modify16(map, row)[column] = dst_encode_fp16(value as u16),
        }
        return;
    }
    let to_src_b = route.target == Target::SrcB;
    if !to_src_b && position < HEADER_ROWS * COLUMNS as u32 || column < route.column_shift.into() {
        return;
    }
    column -= usize::from(route.column_shift);
    let (row, column) = if route.transpose { (row - row % COLUMNS + column, row % COLUMNS) } else { (row, column) };
    let encoded = match kind {
        Unpacked::Fp32 => SrcRow::from_fp32(&[value; COLUMNS]),
        Unpacked::Bf16 => SrcRow::from_bf16(&[value as u16; COLUMNS]),
        Unpacked::Fp16 => SrcRow::from_fp16(&[value as u16; COLUMNS]),
    };
    shared.src[usize::from(to_src_b)].unpacker_rows()[row % SRC_ROWS].set(column, encoded.get(0));
}
