//! The instructions that clear or rearrange one register, and those that steer the counters and banks.

use super::arithmetic::group;
use super::{Execution, SRC_A, SRC_B, fields};
use crate::dst::DST_ROWS;
use crate::src::{SRC_ROWS, Src};
use ttsim_isa::formats::FACE_ROWS;
use ttsim_isa::matrix::{COLUMNS, SrcRow};
use ttsim_isa::tensix::fpu::{ClearDvalid, IncRwc, SetRwc, ShiftXA, ShiftXB, ZeroAcc, ZeroSrc};

impl Execution<'_, '_> {
    /// `ZEROACC.md`
    pub(super) fn zero_dst(&mut self, instruction: ZeroAcc) {
        const ONE_ROW: u8 = 0;
        const FACE: u8 = 1;
        const HALF: u8 = 2;
        let ZeroAcc { imm10, revert, use_dst32b: wide, mode, addr_mod } = instruction;
        if mode > 3 {
            self.undefined("ZEROACC.md", "ZEROACC with a mode above 3; ttsim uses the mode's low two bits");
        }
        if revert && !self.variant().reverts {
            self.undefined("ZEROACC.md", "ZEROACC with Revert; ttsim makes the rows valid again");
        }
        let row = self.dst_row(imm10) % DST_ROWS;
        match mode & 3 {
            ONE_ROW => {
                let rows = if addr_mod % 2 == 1 && self.variant().odd_addr_mod_clears_block { 8 } else { 1 };
                (0..rows).for_each(|nth| self.zero_row(row / rows * rows + nth, wide, revert));
                self.apply_addr_mod(addr_mod);
            }
            FACE => {
                if let Some(first) = self.first_row_of_face(imm10, row, wide) {
                    for block in [first, first + FACE_ROWS / 2] {
                        let (_, flag) = self.map.locate(wide, block);
                        self.context.shared.dst.set_valid_from(flag, u8::MAX, revert);
                    }
                }
                self.apply_addr_mod(addr_mod);
            }
            HALF => {
                let first = imm10 % 2 * DST_ROWS / 2;
                self.context.shared.dst.fill_valid(first..first + DST_ROWS / 2, revert);
            }
            _ => self.context.shared.dst.fill_valid(0..DST_ROWS, revert),
        }
    }

    fn zero_row(&mut self, row: usize, wide: bool, revert: bool) {
        const QUARTER: usize = DST_ROWS / 4;
        let (config, configured) = (self.config(), self.variant().clears_rows_of_configured_width);
        let wide =
            if configured { config.is(fields::FP32_ENABLED) || config.is(fields::INT8_MATH_ENABLED) } else { wide };
        let (_, flag) = self.map.locate(wide, row);
        self.context.shared.dst.set_valid(flag, revert);
        // An erratum: the quarter of Dst that the row's own number falls in also takes that number.
        if configured && wide && flag / QUARTER != row / QUARTER {
            self.context.shared.dst.set_valid(row, revert);
        }
    }

    /// The start of the face that `ZEROACC` names, if there is such a face. `row` is the one that the thread addresses.
    fn first_row_of_face(&self, face: usize, row: usize, wide: bool) -> Option<usize> {
        let rows = if wide { DST_ROWS / 2 } else { DST_ROWS };
        if !self.variant().clears_relative_faces {
            return Some(face % 256 * FACE_ROWS).filter(|&first| first < rows);
        }
        let upper = row >= rows / 2 && !self.config().is(fields::ZEROACC_ABSOLUTE_TILE_MODE);
        Some((face * FACE_ROWS + if upper { rows / 2 } else { 0 }) % rows)
    }

    /// `ZEROSRC.md`
    pub(super) fn zero_src(&mut self, instruction: ZeroSrc) {
        let for_a = if instruction.negative_inf_src_a { SrcRow::NEGATIVE_INFINITY } else { SrcRow::ZERO };
        let fills = [instruction.clear_src_a.then_some(for_a), instruction.clear_src_b.then_some(SrcRow::ZERO)];
        for (src, fill) in self.context.shared.src.iter_mut().zip(fills) {
            match fill {
                Some(row) if instruction.both_banks => src.fill_both_banks(row),
                Some(row) if instruction.single_bank_matrix_unit => src.fpu_rows_mut().fill(row),
                Some(row) => src.unpacker_rows().fill(row),
                None => {}
            }
        }
    }

    /// `TRNSPSRCB.md`
    pub(super) fn transpose_src_b(&mut self) {
        let face = &mut self.context.shared.src[SRC_B].fpu_rows_mut().as_chunks_mut().0[1];
        *face = SrcRow::transposed(face);
    }

    /// `SHIFTXA.md`
    pub(super) fn shift_src_a(&mut self, instruction: ShiftXA) {
        const RIGHT: u8 = 2;
        const LEFT: u8 = 3;
        let (rotation, vacated) = match instruction.direction {
            RIGHT => (COLUMNS - 1, 0),
            LEFT => (1, COLUMNS - 1),
            _ => return self.undefined("SHIFTXA.md", "SHIFTXA with a reserved direction; ttsim moves nothing"),
        };
        let first = if self.variant().shifts_last_face { self.fpu.last_src_a_row.into() } else { 0 };
        let kept = fields::truncation(self.config(), SRC_A);
        let src = &mut self.context.shared.src[SRC_A];
        let mut face = group::<FACE_ROWS>(src, first).map(|row| row.truncated(kept));
        for row in &mut face {
            row.rotate_left(rotation);
            row.set(vacated, 0);
        }
        src.fpu_rows_mut()[..FACE_ROWS].copy_from_slice(&face);
    }

    /// `SHIFTXB.md`
    pub(super) fn shift_src_b(&mut self, instruction: ShiftXB) {
        let row = (instruction.src_row + self.rwc().src[SRC_B].get()) % SRC_ROWS;
        let row = &mut self.context.shared.src[SRC_B].fpu_rows_mut()[row];
        row.rotate_left(1);
        if instruction.shift_in_zero {
            row.set(COLUMNS - 1, 0);
        }
        self.apply_addr_mod(instruction.addr_mod);
    }

    /// `CLEARDVALID.md`
    pub(super) fn clear_dvalid(&mut self, instruction: ClearDvalid) {
        let sources = self.context.shared.src.iter_mut();
        if instruction.reset {
            return sources.for_each(Src::reset_ownership);
        }
        for (src, _) in sources.zip([instruction.flip_src_a, instruction.flip_src_b]).filter(|&(_, flip)| flip) {
            src.hand_to_unpacker();
            if !instruction.keep_reading_same_src {
                src.flip_fpu_bank();
            }
        }
    }

    /// `SETRWC.md`
    pub(super) fn set_counters(&mut self, i: SetRwc) {
        let rwc = &mut self.context.shared.rwcs[self.instruction.thread];
        let sources = [(i.src_a, i.src_a_cr, i.src_a_val), (i.src_b, i.src_b_cr, i.src_b_val)];
        for (counter, (chosen, from_carriage, value)) in rwc.src.iter_mut().zip(sources) {
            if chosen {
                counter.set(value + if from_carriage { counter.carriage() } else { 0 });
            }
        }
        if i.dst_c_to_cr {
            rwc.dst.set(i.dst_val + rwc.dst.get());
        } else if i.dst {
            rwc.dst.set(i.dst_val + if i.dst_cr { rwc.dst.carriage() } else { 0 });
        }
        if i.fidelity {
            rwc.fidelity_phase = 0;
        }
        if i.sp {
            rwc.sp = ((i.dst_val << 8 | i.src_b_val << 4 | i.src_a_val) % DST_ROWS) as u16;
        }
        self.flip_banks([i.flip_src_a, i.flip_src_b]);
    }

    /// `INCRWC.md`
    pub(super) fn step_counters(&mut self, instruction: IncRwc) {
        let rwc = &mut self.context.shared.rwcs[self.instruction.thread];
        rwc.src[SRC_A].step(instruction.src_a_inc, instruction.src_a_cr);
        rwc.src[SRC_B].step(instruction.src_b_inc, instruction.src_b_cr);
        rwc.dst.step(instruction.dst_inc, instruction.dst_cr);
    }
}
