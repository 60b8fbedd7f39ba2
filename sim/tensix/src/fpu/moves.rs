//! The moves between Dst, SrcA and SrcB. `MOVA2D.md`, `MOVB2D.md`, `MOVD2A.md`, `MOVD2B.md`, `MOVB2A.md`

use super::fields::{self, Formats, Style};
use super::{Execution, SRC_A, SRC_B};
use crate::src::SRC_ROWS;
use crate::unit::{Refusal, Shared};
use ttsim_isa::matrix::{COLUMNS, LOW_HALVES, Row16, SrcRow};
use ttsim_isa::tensix::fpu::{MovA2D, MovB2A, MovB2D, MovD2A};

const ZEROS: &Row16 = &[0; COLUMNS];

fn moved_columns(unmoved: u16) -> impl Iterator<Item = usize> {
    (0..COLUMNS).filter(move |column| unmoved >> column & 1 == 0)
}

#[inline(always)]
fn write_dst(row: &mut Row16, new: Row16, unmoved: u16) {
    match unmoved {
        0 => *row = new,
        _ => moved_columns(unmoved).for_each(|column| row[column] = new[column]),
    }
}

#[inline]
fn write_src(row: &mut SrcRow, new: SrcRow, unmoved: u16) {
    match unmoved {
        0 => *row = new,
        _ => moved_columns(unmoved).for_each(|column| row.set(column, new.get(column))),
    }
}

#[inline(always)]
fn flushed(row: SrcRow, keep_denormals: bool) -> SrcRow {
    if keep_denormals { row } else { row.without_denormals() }
}

#[inline(always)]
fn narrowed(row: SrcRow, style: Style) -> Row16 {
    if style == Style::Fp16 { row.to_dst_fp16() } else { row.to_dst_bf16() }
}

impl Execution<'_, '_> {
    /// The first of the aligned `count` rows of a Src that an instruction's field names.
    #[inline]
    fn src_row(&mut self, src: usize, field: usize, count: usize) -> usize {
        let row = ((field + self.rwc().src[src].get()) % SRC_ROWS) & !(count - 1);
        self.fpu.last_src_a_row = if src == SRC_A { row } else { self.rwc().src[SRC_A].get() } as u8;
        row
    }

    /// The rows of a Src that a move of `count` rows writes.
    #[inline]
    fn written_src_rows(&mut self, src: usize, field: usize, count: usize) -> impl Iterator<Item = usize> + use<> {
        let first = self.src_row(src, field, if self.variant().aligns_src_writes { count } else { 1 });
        (first..first + count).map(|row| row % SRC_ROWS)
    }

    pub(super) fn move_src_a_to_dst(&mut self, instruction: MovA2D) {
        let count = if instruction.move_8_rows { 8 } else { 1 };
        let first = self.src_row(SRC_A, instruction.src_row, count);
        self.move_to_dst(SRC_A, instruction.dst_row, count, instruction.use_dst32b_lo, |rows, nth| rows[first + nth]);
        self.apply_addr_mod(instruction.addr_mod);
    }

    pub(super) fn move_src_b_to_dst(&mut self, instruction: MovB2D) {
        let (count, src_count) = match (instruction.broadcast_1_row_to_8, instruction.move_4_rows) {
            (true, _) => (8, 1),
            (false, true) => (4, 4),
            (false, false) => (1, 1),
        };
        let first = self.src_row(SRC_B, instruction.src_row, src_count);
        let kept = fields::truncation(self.config(), SRC_B);
        self.move_to_dst(SRC_B, instruction.dst_row, count, instruction.use_dst32b_lo, |rows, nth| {
            let row = rows[first + (nth & (src_count - 1))].truncated(kept);
            if instruction.broadcast_col0 { row.first_column_broadcast() } else { row }
        });
        self.apply_addr_mod(instruction.addr_mod);
    }

    /// TF32 is written as 32 bits.
    #[inline]
    fn move_to_dst(
        &mut self,
        src: usize,
        dst_row: usize,
        count: usize,
        low_halves: bool,
        read: impl Fn(&[SrcRow], usize) -> SrcRow,
    ) {
        let Formats { style, wide, integer } = Formats::of(self.config(), &self.context.shared.src[src]);
        let widened = wide && !low_halves && self.variant().widens_moves && self.config().is(fields::FP32_ENABLED);
        let style = if widened && !integer { Style::Tf32 } else { style };
        let both_halves = style == Style::Tf32 || widened;
        let (first, map) = (self.dst_row(dst_row) & !(count - 1), self.map);
        let keep_denormals = self.config().is(fields::ZERO_FLAG_DISABLED_SRC);
        if style == Style::Tf32 && low_halves {
            self.undefined("MOVA2D.md", "a move of TF32 to the low halves of Dst corrupts the data (erratum TEN-4245)");
        }
        let (stored, flag) = self.map.locate(both_halves || low_halves, first);
        self.hold_block(flag, self.fpu.timing.move_to_dst_cycles);
        let Shared { src: sources, dst, .. } = &mut *self.context.shared;
        let (rows, unmoved) = (sources[src].fpu_rows(), dst.unmoved_columns);
        if !both_halves && !low_halves && !map.high_halves {
            dst.set_valid_from(flag, u8::MAX >> (8 - count), true);
            for (nth, row) in dst.storage()[stored..][..count].iter_mut().enumerate() {
                write_dst(row, narrowed(flushed(read(rows, nth), keep_denormals), style), unmoved);
            }
            return;
        }
        for nth in 0..count {
            let (new, was_valid) = (flushed(read(rows, nth), keep_denormals), dst.is_valid(flag + nth));
            let [high, low] = dst.modify_halves(map, first + nth);
            if both_halves {
                write_dst(high, narrowed(new, style), unmoved);
                write_dst(low, if style == Style::Tf32 { new.to_dst_low_halves() } else { *ZEROS }, unmoved);
            } else if low_halves {
                write_dst(low, narrowed(new, style), unmoved);
                if !was_valid && !self.fpu.reads_invalid_rows {
                    write_dst(high, *ZEROS, unmoved);
                }
            } else {
                write_dst(high, narrowed(new, style), unmoved);
            }
        }
    }

    pub(super) fn move_dst_to_src(&mut self, src: usize, instruction: MovD2A) -> Result<(), Refusal> {
        let Formats { style, wide, .. } = Formats::of(self.config(), &self.context.shared.src[src]);
        let count = if instruction.move_4_rows { 4 } else { 1 };
        let (stored, flag) = self.map.locate(wide, self.dst_row(instruction.dst_row) & !(count - 1));
        self.await_block(flag)?;
        if !wide && (instruction.use_dst32b_lo || style == Style::Tf32) {
            self.undefined("MOVD2A.md", "a move of TF32 or of low halves from a 16-bit Dst; ttsim makes a 16-bit move");
        }
        let written = self.written_src_rows(src, instruction.src_row, count);
        let Shared { src: sources, dst, .. } = &mut *self.context.shared;
        let rows = sources[src].fpu_rows_mut();
        for (nth, row) in written.enumerate() {
            let readable = self.fpu.reads_invalid_rows || dst.is_valid(flag + nth);
            let high = if readable { dst.stored(stored + nth) } else { ZEROS };
            let low = if readable && wide { dst.stored(stored + nth + LOW_HALVES) } else { ZEROS };
            let from_low = wide && instruction.use_dst32b_lo;
            let chosen = if from_low { low } else { high };
            let new = match style {
                Style::Bf16 => SrcRow::from_dst_tf32(chosen, ZEROS),
                Style::Fp16 => SrcRow::from_dst_fp16(chosen),
                // The thirteen bits that TF32 drops.
                Style::Tf32 if from_low => SrcRow::from_bits(&low.map(|half| u32::from(half & 0x1FFF))),
                Style::Tf32 => SrcRow::from_dst_tf32(high, low),
            };
            write_src(&mut rows[row], new, dst.unmoved_columns);
        }
        self.apply_addr_mod(instruction.addr_mod);
        Ok(())
    }

    pub(super) fn move_src_b_to_src_a(&mut self, instruction: MovB2A) {
        let count = if instruction.move_4_rows { 4 } else { 1 };
        let is_aligned = (instruction.src_a_row + self.rwc().src[SRC_A].get()).is_multiple_of(count);
        if !is_aligned && self.variant().aligns_src_writes {
            self.undefined("MOVB2A.md", "MOVB2A of four rows to a misaligned row of SrcA; ttsim rounds the row down");
        }
        let from = self.src_row(SRC_B, instruction.src_b_row, count);
        let written = self.written_src_rows(SRC_A, instruction.src_a_row, count);
        let keep_denormals = self.config().is(fields::ZERO_FLAG_DISABLED_SRC);
        let kept = fields::truncation(self.config(), SRC_B);
        let Shared { src: [a, b], dst, .. } = &mut *self.context.shared;
        let rows = a.fpu_rows_mut();
        for (row, new) in written.zip(&b.fpu_rows()[from..]) {
            write_src(&mut rows[row], flushed(*new, keep_denormals).truncated(kept), dst.unmoved_columns);
        }
        self.apply_addr_mod(instruction.addr_mod);
    }
}
