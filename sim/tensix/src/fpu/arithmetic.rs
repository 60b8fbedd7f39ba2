//! The instructions that accumulate onto Dst. `MVMUL.md`, `ELWADD.md`, `ELWMUL.md`, `GMPOOL.md`

use super::fields::{Formats, Style};
use super::{Execution, Product, SRC_A, SRC_B};
use crate::src::{SRC_ROWS, Src};
use crate::unit::{Refusal, Shared};
use std::array::from_fn;
use ttsim_base::Breach;
use ttsim_isa::matrix::{Accumulator, Arithmetic, COLUMNS, Elementwise, MaxPool, PoolFormat, Precision, SrcRow};
use ttsim_isa::tensix::fpu::{ElwAdd, GmPool};

/// Where an instruction's rows are in Dst.
struct Target {
    /// Rows of storage.
    rows: [usize; 8],
    /// The rows that start from what is stored.
    read: u8,
}

/// The aligned group of `N` rows that holds `row` in the Matrix Unit's bank.
#[inline]
pub(super) fn group<const N: usize>(src: &Src, row: usize) -> &[SrcRow; N] {
    &src.fpu_rows().as_chunks().0[row % SRC_ROWS / N]
}

impl Execution<'_, '_> {
    #[inline(always)]
    fn arithmetic(&self) -> Result<Arithmetic, Refusal> {
        let settings = &self.fpu.settings;
        if settings.has_gs_lf {
            return Err(Breach::not_modelled("ALU_ROUNDING_MODE_GS_LF, which the ISA manual does not describe,").into());
        }
        let fidelity_phase = (self.rwc().fidelity_phase + settings.arithmetic.fidelity_phase) & 3;
        // The count of instructions is a seed that does not depend on timing.
        let noise = settings.arithmetic.noise.map(|_| self.fpu.busy_cycles as u32);
        Ok(Arithmetic { fidelity_phase, noise, ..settings.arithmetic })
    }

    /// Waits for the block that holds `row`, then takes it and makes the rows in `validated` valid.
    #[inline(always)]
    fn claim_block(&mut self, wide: bool, row: usize, validated: u8) -> Result<Target, Refusal> {
        // Swizzling keeps four rows together, and no more.
        let (lower, flag) = self.map.locate(wide, row & !7);
        let upper = if self.map.swizzle { self.map.locate(wide, row & !7 | 4).0 } else { lower + 4 };
        self.await_block(flag)?;
        self.hold_block(flag, self.fpu.timing.dst_block_cycles);
        if self.fpu.settings.arithmetic.noise.is_some() {
            self.unmodelled("the Matrix Unit rounds stochastically; a card draws different random bits from ttsim's");
        }
        let dst = &mut self.context.shared.dst;
        let read = if self.fpu.reads_invalid_rows { u8::MAX } else { dst.valid_from(flag) };
        dst.set_valid_from(flag, validated, true);
        Ok(Target { rows: [lower, lower + 1, lower + 2, lower + 3, upper, upper + 1, upper + 2, upper + 3], read })
    }

    /// Takes all eight rows of a block. An address in its upper half bypasses the valid bits of the lower.
    #[inline(always)]
    fn claim_eight_rows(&mut self, wide: bool, row: usize) -> Result<Target, Refusal> {
        let bypassed = if row & 4 == 0 { 0 } else { 0x0F };
        let target = self.claim_block(wide, row, !bypassed)?;
        Ok(Target { read: target.read | bypassed, ..target })
    }

    /// Takes four rows of a block, `step` apart from `first`.
    fn claim_four_rows(
        &mut self,
        wide: bool,
        row: usize,
        [first, step]: [usize; 2],
        validated: u8,
    ) -> Result<Target, Refusal> {
        let block = self.claim_block(wide, row, validated)?;
        let read = (0..4).fold(0, |read, nth| read | (block.read >> (first + nth * step) & 1) << nth);
        Ok(Target { rows: from_fn(|nth| block.rows[first + nth % 4 * step]), read })
    }

    #[inline(always)]
    pub(super) fn matrix_product(&mut self, product: Product, dst_row: usize) -> Result<(), Refusal> {
        let (unit, row) = (self.arithmetic()?, self.dst_row(dst_row));
        let (wide, is_watched) = (unit.precision.is_wide(), self.watches_block(row));
        let (target, count) = match product {
            Product::EightRows | Product::Zero => (self.claim_eight_rows(wide, row)?, 8),
            Product::FourRows => (self.claim_four_rows(wide, row, [row & 4, 1], 0x0F << (row & 4))?, 4),
            // The rows made valid are not the rows written.
            Product::Broadcast => (self.claim_four_rows(wide, row, [row & 1, 2], 0xF0 | 1 << (row & 7))?, 4),
        };
        let [a_row, b_row] = self.rwc().src_rows();
        let a_row = (a_row % SRC_ROWS) & !(self.variant().src_a_alignment - 1);
        if a_row + COLUMNS > SRC_ROWS {
            self.undefined(
                "MVMUL.md",
                "a matrix product reads past the last row of SrcA; ttsim wraps to the first row",
            );
        }
        let Shared { src: [a, b], dst, .. } = &mut *self.context.shared;
        let a: &[SrcRow; COLUMNS] = match a.fpu_rows()[a_row..].first_chunk() {
            Some(rows) => rows,
            None => &from_fn(|row| a.fpu_rows()[(a_row + row) % SRC_ROWS]),
        };
        let (a, b) = match product {
            Product::Zero => (&[SrcRow::ZERO; COLUMNS], group(b, b_row)),
            Product::Broadcast => (a, &[b.fpu_rows()[b_row % SRC_ROWS]; 8]),
            _ => (a, group(b, b_row)),
        };
        let dst = Accumulator { storage: dst.storage(), rows: &target.rows[..count], read: target.read };
        unit.matrix_product(self.context.simd, a, b, dst);
        if is_watched {
            self.emit_non_finite(row);
        }
        Ok(())
    }

    pub(super) fn elementwise(&mut self, operation: Elementwise, instruction: ElwAdd) -> Result<(), Refusal> {
        let (unit, row) = (self.arithmetic()?, self.dst_row(instruction.dst_row));
        let is_watched = self.watches_block(row);
        let target = self.claim_eight_rows(unit.precision.is_wide(), row)?;
        if unit.fidelity_phase != 0 && operation != Elementwise::Multiply && unit.precision != Precision::Int32 {
            self.undefined("ELWADD.md", "ELWADD or ELWSUB in a fidelity phase other than 0, which scales the sum down");
        }
        let [a_row, b_row] = self.rwc().src_rows();
        let Shared { src: [a, b], dst, .. } = &mut *self.context.shared;
        let one_row = &b.fpu_rows()[b_row % SRC_ROWS];
        let b = match (instruction.broadcast_src_b_row, instruction.broadcast_src_b_col0) {
            (false, false) => group(b, b_row),
            (false, true) => &group(b, b_row).each_ref().map(SrcRow::first_column_broadcast),
            (true, false) => &[*one_row; 8],
            (true, true) => &[one_row.first_column_broadcast(); 8],
        };
        let read = if instruction.add_dst { target.read } else { 0 };
        let dst = Accumulator { storage: dst.storage(), rows: &target.rows, read };
        unit.elementwise(self.context.simd, operation, group(a, a_row), b, dst);
        if is_watched {
            self.emit_non_finite(row);
        }
        self.finish([instruction.flip_src_a, instruction.flip_src_b], instruction.addr_mod);
        Ok(())
    }

    /// Pools SrcA, or `src_a_override`.
    pub(super) fn max_pool(
        &mut self,
        instruction: GmPool,
        src_a_override: Option<&[SrcRow; COLUMNS]>,
    ) -> Result<(), Refusal> {
        use PoolFormat::*;
        let Formats { style, integer, wide } = Formats::of(self.config(), &self.context.shared.src[SRC_A]);
        let src = match style {
            _ if integer => Integer,
            Style::Bf16 => Bf16,
            Style::Tf32 => Tf32,
            Style::Fp16 => Fp16,
        };
        let arg_max = instruction.arg_max;
        let dst = match (src, arg_max, wide) {
            (Integer, ..) | (Tf32, true, _) => Integer,
            (_, false, true) => Tf32,
            (Fp16, ..) => Fp16,
            _ => Bf16,
        };
        let (pool, row) = (MaxPool { src, dst, arg_max }, self.dst_row(instruction.dst_row) & !3);
        let target = self.claim_four_rows(wide, row, [row & 4, 1], 0x0F << (row & 4))?;
        let ([a_row, b_row], map) = (self.rwc().src_rows(), self.map);
        let Shared { src, dst, .. } = &mut *self.context.shared;
        for nth in 0..4 {
            // An undefined row reads as all ones, the least value.
            let old = match (target.read >> nth & 1 != 0, wide) {
                (false, _) => [u32::MAX; COLUMNS],
                (true, true) => dst.read32(map, row + nth),
                (true, false) => dst.read16(map, row + nth).map(|datum| u32::from(datum) << 16),
            };
            let new = match nth {
                0 => {
                    let rows = src_a_override.unwrap_or(group(&src[SRC_A], a_row));
                    pool.reduce(self.context.simd, &old, rows, &group::<8>(&src[SRC_B], b_row)[0])
                }
                _ if arg_max => old.map(MaxPool::next_index_phase),
                _ => [0; COLUMNS],
            };
            if wide {
                dst.write32(map, row + nth, &new);
            } else {
                *dst.modify16(map, row + nth) = new.map(|datum| (datum >> 16) as u16);
            }
        }
        self.finish([instruction.flip_src_a, instruction.flip_src_b], instruction.addr_mod);
        Ok(())
    }
}
