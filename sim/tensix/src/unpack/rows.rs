//! A transfer of whole rows, a face at a time, in loops that vectorise. `datums` is its specification.

use super::settings::{Route, Target};
use super::transfer::{HEADER_ROWS, Reader, Transfer};
use crate::src::SRC_ROWS;
use crate::unit::Shared;
use std::ops::Range;
use ttsim_base::Breach;
use ttsim_isa::Simd;
use ttsim_isa::formats::{FACE_DATUMS, FACE_ROWS, UnpackConversion, Unpacked};
use ttsim_isa::matrix::{COLUMNS, SrcRow, dst_encode_bf16, dst_encode_fp16, dst_encode_fp32, rows_from_bfp8};

/// Whether [`move_rows`] can carry out `transfer`.
#[inline]
pub(super) fn is_whole_rows(transfer: &Transfer, set_row: usize) -> bool {
    let route = &transfer.route;
    let plain = transfer.expansion.is_none()
        && !transfer.all_zero
        && (route.fifo.size, route.upsample_zeros, route.column_shift) == (0, 0, 0);
    let aligned = (transfer.count | transfer.output).is_multiple_of(COLUMNS as u32)
        && transfer.input.is_multiple_of(8)
        && transfer.exponents.is_none_or(|address| address % 16 == 0);
    let in_header = matches!(route.target, Target::SrcA { .. }) && transfer.output < HEADER_ROWS * COLUMNS as u32;
    let whole_faces = || {
        (transfer.count as usize).is_multiple_of(FACE_DATUMS)
            && transfer.row_of(transfer.output, set_row).is_multiple_of(FACE_ROWS)
    };
    plain && aligned && !in_header && (!route.transpose || whole_faces())
}

/// `move_datums` for a transfer of whole rows.
#[inline]
pub(super) fn move_rows(
    simd: Simd,
    transfer: &Transfer,
    set_row: usize,
    source: Reader,
    shared: &mut Shared,
) -> Result<bool, Breach> {
    #[cfg(target_arch = "x86_64")]
    if simd.avx2() {
        #[target_feature(enable = "avx2")]
        fn with_avx2(t: &Transfer, set_row: usize, source: Reader, s: &mut Shared) -> Result<bool, Breach> {
            move_faces(t, set_row, source, s)
        }
        // SAFETY: the host has AVX2.
        return unsafe { with_avx2(transfer, set_row, source, shared) };
    }
    let _ = simd;
    move_faces(transfer, set_row, source, shared)
}

#[inline(always)]
fn move_faces(
    transfer: &Transfer,
    set_row: usize,
    (l1, events, origin): Reader,
    shared: &mut Shared,
) -> Result<bool, Breach> {
    let route = &transfer.route;
    let bits = route.conversion.input_bits() as usize;
    let (row_bytes, input_row_bytes) = (bits * COLUMNS / 8, bits * route.input_row_datums() as usize / 8);
    let (first_row, all_rows) = (transfer.row_of(transfer.output, set_row), transfer.count as usize / COLUMNS);
    let mut address = (transfer.input / 8) as u32;
    let mut out_of_range = false;
    for face in 0..all_rows.div_ceil(FACE_ROWS) {
        let done = face * FACE_ROWS;
        let rows = (all_rows - done).min(FACE_ROWS);
        let mut exponents = [route.forced_exponent; FACE_ROWS];
        if let Some(start) = transfer.exponents {
            exponents[..rows].copy_from_slice(l1.read(events, origin, (start / 16 + done as u64) as u32, rows)?);
        }
        let mut gathered;
        let bytes = if let Some(stride) = route.row_stride {
            gathered = [0; FACE_DATUMS * size_of::<u32>()];
            for part in gathered[..rows * row_bytes].chunks_mut(input_row_bytes) {
                part.copy_from_slice(l1.read(events, origin, address, part.len())?);
                address += stride;
            }
            &gathered[..rows * row_bytes]
        } else {
            let bytes = l1.read(events, origin, address, rows * row_bytes)?;
            address += bytes.len() as u32;
            bytes
        };
        out_of_range |= route.conversion.is_short_block() && leaves_exponent_range(route.conversion, bytes, &exponents);
        let rows = first_row + done..first_row + done + rows;
        match route.conversion.output() {
            Unpacked::Fp32 => store_wide(route, bytes, rows, shared),
            _ => store_narrow(route, bytes, &exponents, rows, shared),
        }
    }
    Ok(out_of_range)
}

#[inline(never)]
fn leaves_exponent_range(conversion: UnpackConversion, bytes: &[u8], exponents: &[u8; FACE_ROWS]) -> bool {
    let bits = conversion.input_bits() as usize;
    // Normalising takes at most six from an exponent.
    let mut doubtful =
        bytes.chunks(bits * COLUMNS / 8).zip(exponents).filter(|&(_, exponent)| !(6..32).contains(exponent));
    doubtful.any(|(row, &exponent)| {
        let mut datums = (0..COLUMNS).map(|column| row[column * bits / 8] >> (column * bits % 8));
        datums.any(|datum| conversion.leaves_exponent_range(datum.into(), exponent))
    })
}

#[inline(always)]
fn store_wide(route: &Route, bytes: &[u8], rows: Range<usize>, shared: &mut Shared) {
    let mut face = [0; FACE_DATUMS];
    let words = bytes.as_chunks().0;
    for index in 0..words.len().min(FACE_DATUMS) {
        face[index] = u32::from_le_bytes(words[index]);
    }
    if route.transpose {
        transpose(&mut face);
    }
    if let Target::Dst(map) = route.target {
        for_each_row(&face, rows, |row, values| {
            let [high, low] = shared.dst.modify_halves(map, row);
            *high = each(values, |value| (dst_encode_fp32(value) >> 16) as u16);
            *low = each(values, |value| dst_encode_fp32(value) as u16);
        });
    } else {
        let bank = shared.src[usize::from(route.target == Target::SrcB)].unpacker_rows();
        for_each_row(&face, rows, |row, values| bank[row % SRC_ROWS] = SrcRow::from_fp32(values));
    }
}

#[inline(always)]
fn store_narrow(route: &Route, bytes: &[u8], exponents: &[u8; FACE_ROWS], rows: Range<usize>, shared: &mut Shared) {
    if route.conversion == UnpackConversion::Bfp8 && !route.transpose && !matches!(route.target, Target::Dst(_)) {
        let bank = shared.src[usize::from(route.target == Target::SrcB)].unpacker_rows();
        let place = bank[rows.start % SRC_ROWS..].get_mut(..rows.len());
        if place.is_some_and(|place| rows_from_bfp8(Simd::Auto, bytes.as_chunks().0, exponents, place)) {
            return;
        }
    }
    let mut converted;
    let unchanged = matches!(route.conversion, UnpackConversion::Bf16 | UnpackConversion::Fp16) && !route.transpose;
    let face: &[u16] = match bytemuck::try_cast_slice(bytes) {
        Ok(values) if unchanged && cfg!(target_endian = "little") => values,
        _ => {
            converted = [0; FACE_DATUMS];
            route.conversion.rows(bytes, exponents, &mut converted);
            if route.transpose {
                transpose(&mut converted);
            }
            &converted
        }
    };
    let (dst, bank) = (&mut shared.dst, shared.src[usize::from(route.target == Target::SrcB)].unpacker_rows());
    match (route.target, route.conversion.output()) {
        (Target::Dst(map), Unpacked::Bf16) => {
            for_each_row(face, rows, |row, values| *dst.modify16(map, row) = each(values, dst_encode_bf16));
        }
        (Target::Dst(map), _) => {
            for_each_row(face, rows, |row, values| *dst.modify16(map, row) = each(values, dst_encode_fp16));
        }
        (_, output) => {
            for (row, values) in rows.zip(face.as_chunks().0) {
                bank[row % SRC_ROWS] =
                    if output == Unpacked::Bf16 { SrcRow::from_bf16(values) } else { SrcRow::from_fp16(values) };
            }
        }
    }
}

// The helpers below use indices, since the standard adapters are not always inlined into code with other target
// features, and then nothing vectorises.

#[inline(always)]
#[expect(clippy::needless_range_loop)]
fn for_each_row<T>(face: &[T], rows: Range<usize>, mut store: impl FnMut(usize, &[T; COLUMNS])) {
    let values = face.as_chunks().0;
    for index in 0..(rows.end - rows.start).min(values.len()) {
        store(rows.start + index, &values[index]);
    }
}

#[inline(always)]
fn each<T: Copy>(values: &[T; COLUMNS], convert: impl Fn(T) -> u16) -> [u16; COLUMNS] {
    let mut converted = [0; COLUMNS];
    for column in 0..COLUMNS {
        converted[column] = convert(values[column]);
    }
    converted
}

/// Interleaving the two halves of a face rotates each datum's index by a bit, so four rounds swap row and column.
#[inline(always)]
fn transpose<T: Copy + Default>(face: &mut [T; FACE_DATUMS]) {
    #[inline(always)]
    fn interleave<T: Copy>(from: &[T; FACE_DATUMS], to: &mut [T; FACE_DATUMS]) {
        for index in 0..FACE_DATUMS / 2 {
            (to[2 * index], to[2 * index + 1]) = (from[index], from[FACE_DATUMS / 2 + index]);
        }
    }
    let mut other = [T::default(); FACE_DATUMS];
    for _ in 0..2 {
        interleave(face, &mut other);
        interleave(&other, face);
    }
}
