//! A transfer of whole rows, a face at a time, in loops that vectorise. `datums` is its specification.

use super::settings::Target;
use super::transfer::{HEADER_ROWS, Transfer};
use crate::src::SRC_ROWS;
use crate::unit::Shared;
use ttsim_base::{Breach, L1, Origin};
use ttsim_isa::Simd;
use ttsim_isa::formats::Unpacked;
use ttsim_isa::matrix::{COLUMNS, SrcRow, dst_encode_bf16, dst_encode_fp16, dst_encode_fp32};

const FACE_ROWS: usize = 16;
const FACE_DATUMS: usize = FACE_ROWS * COLUMNS;

type Face<T> = [[T; COLUMNS]; FACE_ROWS];

/// Whether [`move_rows`] can carry out `transfer`.
#[inline]
pub(super) fn is_whole_rows(transfer: &Transfer, set_row: usize) -> bool {
    let route = &transfer.route;
    let plain = transfer.expansion.is_none()
        && !transfer.all_zero
        && (route.fifo.size, route.upsample_zeros, route.column_shift) == (0, 0, 0);
    let aligned = (transfer.count | transfer.output) % COLUMNS as u32 == 0
        && transfer.input % 8 == 0
        && transfer.exponents.is_none_or(|address| address % 16 == 0);
    let in_header = matches!(route.target, Target::SrcA { .. }) && transfer.output < HEADER_ROWS * COLUMNS as u32;
    let whole_faces =
        || transfer.count as usize % FACE_DATUMS == 0 && transfer.row_of(transfer.output, set_row) % FACE_ROWS == 0;
    plain && aligned && !in_header && (!route.transpose || whole_faces())
}

/// Carries out a transfer of whole rows. `set_row` is the issuing thread's row pointer.
#[inline]
pub(super) fn move_rows(
    simd: Simd,
    transfer: &Transfer,
    set_row: usize,
    source: (&mut L1, Origin),
    shared: &mut Shared,
) -> Result<(), Breach> {
    #[cfg(target_arch = "x86_64")]
    if simd.avx2() {
        #[target_feature(enable = "avx2")]
        fn with_avx2(t: &Transfer, set_row: usize, source: (&mut L1, Origin), s: &mut Shared) -> Result<(), Breach> {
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
    (l1, origin): (&mut L1, Origin),
    shared: &mut Shared,
) -> Result<(), Breach> {
    let route = &transfer.route;
    let bits = route.conversion.input_bits() as usize;
    let (row_bytes, input_row_bytes) = (bits * COLUMNS / 8, bits * route.input_row_datums() as usize / 8);
    let (first_row, all_rows) = (transfer.row_of(transfer.output, set_row), transfer.count as usize / COLUMNS);
    let mut address = (transfer.input / 8) as u32;
    for done in (0..all_rows).step_by(FACE_ROWS) {
        let rows = (all_rows - done).min(FACE_ROWS);
        let mut exponents = [route.forced_exponent; FACE_ROWS];
        if let Some(start) = transfer.exponents {
            exponents[..rows].copy_from_slice(l1.read(origin, (start / 16 + done as u64) as u32, rows)?);
        }
        let mut gathered;
        let bytes = if let Some(stride) = route.row_stride {
            gathered = [0; FACE_DATUMS * size_of::<u32>()];
            for part in gathered[..rows * row_bytes].chunks_mut(input_row_bytes) {
                part.copy_from_slice(l1.read(origin, address, part.len())?);
                address += stride;
            }
            &gathered[..rows * row_bytes]
        } else {
            let bytes = l1.read(origin, address, rows * row_bytes)?;
            address += bytes.len() as u32;
            bytes
        };
        match route.conversion.output() {
            Unpacked::Fp32 => store_wide(transfer, bytes, first_row + done, shared),
            kind => {
                let mut face = [[0; COLUMNS]; FACE_ROWS];
                route.conversion.rows(bytes, &exponents, &mut face);
                if route.transpose {
                    face = transposed(&face);
                }
                store_narrow(route.target, kind, &face[..rows], first_row + done, shared);
            }
        }
    }
    Ok(())
}

#[inline(always)]
fn store_wide(transfer: &Transfer, bytes: &[u8], first_row: usize, shared: &mut Shared) {
    let mut face = [[0; COLUMNS]; FACE_ROWS];
    for (value, bytes) in face.as_flattened_mut().iter_mut().zip(bytes.as_chunks().0) {
        *value = u32::from_le_bytes(*bytes);
    }
    if transfer.route.transpose {
        face = transposed(&face);
    }
    let rows = (first_row..).zip(&face[..bytes.len() / size_of::<[u32; COLUMNS]>()]);
    if let Target::Dst(map) = transfer.route.target {
        for (row, values) in rows {
            shared.dst.write32(map, row, &each(values, dst_encode_fp32));
        }
    } else {
        let bank = shared.src[usize::from(transfer.route.target == Target::SrcB)].unpacker_rows();
        for (row, values) in rows {
            bank[row % SRC_ROWS] = SrcRow::from_fp32(values);
        }
    }
}

#[inline(always)]
fn store_narrow(target: Target, kind: Unpacked, rows: &[[u16; COLUMNS]], first_row: usize, shared: &mut Shared) {
    let bank = shared.src[usize::from(target == Target::SrcB)].unpacker_rows();
    for (row, values) in (first_row..).zip(rows) {
        match (target, kind) {
            (Target::Dst(map), Unpacked::Bf16) => *shared.dst.modify16(map, row) = each(values, dst_encode_bf16),
            (Target::Dst(map), _) => *shared.dst.modify16(map, row) = each(values, dst_encode_fp16),
            (_, Unpacked::Bf16) => bank[row % SRC_ROWS] = SrcRow::from_bf16(values),
            _ => bank[row % SRC_ROWS] = SrcRow::from_fp16(values),
        }
    }
}

/// `array::map`, in a form that is sure to be inlined.
#[inline(always)]
fn each<T: Copy>(values: &[T; COLUMNS], convert: impl Fn(T) -> T) -> [T; COLUMNS] {
    let mut converted = *values;
    for value in &mut converted {
        *value = convert(*value);
    }
    converted
}

/// Interleaving the two halves of a face rotates each datum's index by a bit, so four rounds swap row and column.
#[inline(always)]
fn transposed<T: Copy>(face: &Face<T>) -> Face<T> {
    let mut face = *face;
    for _ in 0..COLUMNS.ilog2() {
        let before = face;
        let (top, bottom) = before.as_flattened().split_at(FACE_DATUMS / 2);
        for (pair, (&top, &bottom)) in face.as_flattened_mut().as_chunks_mut().0.iter_mut().zip(top.iter().zip(bottom))
        {
            *pair = [top, bottom];
        }
    }
    face
}
