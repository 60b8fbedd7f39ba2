//! Floating-point arithmetic in AVX2, bit for bit as `float` specifies it.

mod equal_rows;
mod fixed_point;
mod fma;
#[cfg(test)]
mod tests;
mod zero_rows;

use super::{Accumulator, Arithmetic, COLUMNS, SrcRow};
pub(super) use fixed_point::elementwise;
use std::arch::x86_64::*;
use std::mem::MaybeUninit;
use std::ops::Range;

type Row = __m256i;

/// Room for an array that [`fill`] makes.
#[inline]
const fn room<T, const N: usize>() -> [MaybeUninit<T>; N] {
    [const { MaybeUninit::uninit() }; N]
}

/// `from_fn`, in place: copying or first clearing these arrays is a large part of an instruction's time.
#[inline(always)]
fn fill<T, const N: usize>(room: &mut [MaybeUninit<T>; N], mut value: impl FnMut(usize) -> T) -> &[T; N] {
    let mut index = 0;
    while index < N {
        room[index].write(value(index));
        index += 1;
    }
    // SAFETY: every element has just been written, and `MaybeUninit<T>` has the layout of `T`.
    unsafe { &*room.as_ptr().cast() }
}

/// Likewise `map`, for at most `N` items.
#[inline(always)]
fn fill_from<'a, S, T, const N: usize>(
    room: &'a mut [MaybeUninit<T>; N],
    items: &[S],
    mut value: impl FnMut(&S) -> T,
) -> &'a mut [T] {
    let room = &mut room[..items.len()];
    for index in 0..items.len() {
        room[index].write(value(&items[index]));
    }
    // SAFETY: as in `fill`.
    unsafe { std::slice::from_raw_parts_mut(room.as_mut_ptr().cast(), room.len()) }
}

#[inline]
#[target_feature(enable = "avx2")]
fn splat(value: i16) -> Row {
    _mm256_set1_epi16(value)
}

/// Some of the rows of `dst`.
#[inline]
fn part<'a>(dst: &'a mut Accumulator, rows: Range<usize>) -> Accumulator<'a> {
    Accumulator { storage: dst.storage, read: (u32::from(dst.read) >> rows.start) as u8, rows: &dst.rows[rows] }
}

/// Gives each row of the result to the cheapest form that is exact for it.
#[target_feature(enable = "avx2,fma")]
pub(super) fn matrix_product(unit: &Arithmetic, a: &[SrcRow; COLUMNS], b: &[SrcRow; 8], dst: &mut Accumulator) {
    let (live, count) = (zero_rows::live_rows(unit, a, b), dst.rows.len());
    match live & !(u32::MAX << count) {
        0 => zero_rows::normalise(unit.precision, part(dst, 0..count)),
        live => with_live_rows(unit, a, b, live.trailing_zeros() as usize..live.ilog2() as usize + 1, dst),
    }
}

/// Rows of zeros between the first and the last `live` row are multiplied, which costs less than picking them out.
#[inline(never)]
#[target_feature(enable = "avx2,fma")]
fn with_live_rows(
    unit: &Arithmetic,
    a: &[SrcRow; COLUMNS],
    b: &[SrcRow; 8],
    live: Range<usize>,
    dst: &mut Accumulator,
) {
    for rows in [0..live.start, live.end..dst.rows.len()] {
        if !rows.is_empty() {
            zero_rows::normalise(unit.precision, part(dst, rows));
        }
    }
    let wide = unit.precision.is_wide();
    let distinct = live.start..equal_rows::first_repeat(wide, b, dst, live.clone());
    let done = fma::matrix_product(unit, a, &b[distinct.clone()], part(dst, distinct.clone()));
    let rest = distinct.start + done..distinct.end;
    if !rest.is_empty() {
        fixed_point::matrix_product(*unit, a, &b[rest.clone()], part(dst, rest));
    }
    if distinct.end < live.end {
        equal_rows::repeat(wide, dst, distinct.end..live.end);
    }
}
