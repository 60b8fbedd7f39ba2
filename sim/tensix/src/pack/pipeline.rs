//! One packer's stages, from rows of Dst to the output buffers. `Packers/README.md`
//!
//! Which rows are read, and where a tile ends, is the business of a chip's front end.

use super::compress::{COUNT_BITS, Compressor, Group};
use super::plan::Plan;
use super::stream::{Section, Stream};
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_isa::Simd;
use ttsim_isa::formats::packing::{Conversion, DstRows, Packed};
use ttsim_isa::matrix::COLUMNS;

/// `Packers/ExponentHistogram.md`
#[derive(Debug, Default, BorshSerialize, BorshDeserialize)]
pub(super) struct Histogram {
    pub(super) bins: [u8; 32],
    pub(super) max_exponent: u8,
}

/// What an instruction takes from each row. A mask has a bit for each column.
#[derive(Clone, Copy, Debug)]
pub(super) struct Selection {
    /// The columns in the X range.
    pub(super) fetched: u16,
    /// Those of them that downsampling keeps.
    pub(super) kept: u16,
    /// Zeros make each row up to 16 datums.
    pub(super) pads_rows: bool,
    /// The columns whose exponents the histogram's bins count.
    pub(super) counted: u16,
}

impl Selection {
    /// The datums that each row adds to the tile.
    #[inline]
    pub(super) fn row_len(&self) -> u32 {
        if self.pads_rows || self.kept == u16::MAX { COLUMNS as u32 } else { self.kept.count_ones() }
    }
}

#[derive(Debug, Default, BorshSerialize, BorshDeserialize)]
pub(super) struct Pipeline {
    /// By [`Section`].
    pub(super) streams: [Stream; 3],
    pub(super) histogram: Histogram,
    compressor: Compressor,
    /// Fewer than 16 datums that wait for the rest of their block.
    block: Vec<u32>,
    /// The source of stochastic rounding. The hardware's generator is not published; this one is congruential.
    noise: u64,
}

impl Pipeline {
    #[inline]
    pub(super) fn stream(&mut self, section: Section) -> &mut Stream {
        &mut self.streams[section as usize]
    }

    /// Packs rows of Dst. `shift` gives the descaling of the row with an index.
    #[inline]
    pub(super) fn pack(
        &mut self,
        plan: &Plan,
        simd: Simd,
        rows: &DstRows,
        selection: Selection,
        shift: impl Fn(u32) -> u32,
    ) {
        let whole = selection.kept == u16::MAX && selection.counted == 0 && self.takes_rows();
        if whole && plan.works_on_rows && simd == Simd::Auto {
            self.pack_rows(plan, simd, rows);
        } else {
            (0..rows.count).for_each(|row| self.pack_datums(plan, rows, row, selection, shift(row as u32)));
        }
    }

    /// Whether the output ends on a byte and on a block.
    #[inline]
    pub(super) fn takes_rows(&self) -> bool {
        self.streams[Section::Data as usize].ends_on_a_byte() && self.block.is_empty()
    }

    /// Packs whole rows at once, where the plan works on rows and the pipeline takes them.
    #[inline(always)]
    pub(super) fn pack_rows(&mut self, plan: &Plan, simd: Simd, rows: &DstRows) {
        let [_, exponents, data] = &mut self.streams;
        let packed = Packed { data: data.room(), exponents: exponents.room() };
        let largest = plan.conversion.convert_rows(simd, rows, packed);
        data.extend(rows.count * plan.row_bytes);
        exponents.extend(rows.count * usize::from(plan.shares_exponents));
        self.histogram.max_exponent = self.histogram.max_exponent.max(largest);
    }

    /// The specification: one row, a datum at a time.
    fn pack_datums(&mut self, plan: &Plan, rows: &DstRows, row: usize, selection: Selection, shift: u32) {
        let (conversion, high, low) = (&plan.conversion, &rows.high[row * COLUMNS..], &rows.low[row * COLUMNS..]);
        let (mut datums, mut len) = ([0; COLUMNS], 0);
        for column in (0..COLUMNS).filter(|column| selection.fetched >> column & 1 != 0) {
            let datum = conversion.early(high[column], low[column], shift, self.draw(plan.stochastic_early));
            let datum = if rows.masks[row] >> column & 1 != 0 { datum } else { rows.masked };
            let datum = conversion.activate(datum, column);

            let exponent = Conversion::exponent(datum);
            let bin = &mut self.histogram.bins[usize::from(exponent & 31)];
            *bin = bin.saturating_add((selection.counted >> column & 1) as u8);
            self.histogram.max_exponent = self.histogram.max_exponent.max(exponent);

            if selection.kept >> column & 1 != 0 {
                datums[len] = conversion.late(datum);
                len += 1;
            }
        }
        self.output(plan, &datums[..selection.row_len() as usize]);
    }

    /// Packs datums from L1, which join after ReLU, and returns how many of them downsampling keeps.
    pub(super) fn pack_bytes(&mut self, plan: &Plan, bytes: &[u8]) -> u32 {
        let (size, mut total) = (1 << plan.datum_shift, 0);
        for row in bytes.chunks(COLUMNS * size) {
            let (mut datums, mut len) = ([0; COLUMNS], 0);
            for (_, stored) in row.chunks(size).enumerate().filter(|(column, _)| plan.kept >> column & 1 != 0) {
                let stored = stored.iter().rfold(0, |value, &byte| value << 8 | u32::from(byte));
                datums[len] = plan.conversion.late(Conversion::read_l1(plan.input, stored));
                len += 1;
            }
            self.output(plan, &datums[..len]);
            total += len as u32;
        }
        total
    }

    /// Packs zeros that do not come from Dst, as rows of up to 16.
    #[inline]
    pub(super) fn pack_zeros(&mut self, plan: &Plan, count: u32) {
        for done in (0..count as usize).step_by(COLUMNS) {
            self.output(plan, &[0; COLUMNS][..COLUMNS.min(count as usize - done)]);
        }
    }

    fn draw(&mut self, stochastic: bool) -> Option<u32> {
        stochastic.then(|| {
            self.noise = self.noise.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            (self.noise >> 32) as u32
        })
    }

    fn output(&mut self, plan: &Plan, datums: &[u32]) {
        if !plan.compresses && !plan.gathers_blocks {
            return self.encode_block(plan, datums);
        }
        for &datum in datums {
            if !plan.compresses {
                self.block.push(datum);
                if self.block.len() == COLUMNS {
                    self.end_block(plan);
                }
            } else if let Some(group) = self.compressor.push(datum) {
                self.encode_group(plan, &group);
            }
        }
    }

    fn end_block(&mut self, plan: &Plan) {
        let mut block = std::mem::take(&mut self.block);
        self.encode_block(plan, &block);
        block.clear();
        self.block = block;
    }

    /// Encodes up to 16 datums, which in a BFP format share an exponent.
    fn encode_block(&mut self, plan: &Plan, datums: &[u32]) {
        let Some(shared) = datums.iter().copied().map(Conversion::exponent).max() else { return };
        let format = plan.conversion.output();
        if plan.shares_exponents {
            self.stream(Section::Exponents).push(shared.into(), 8);
        }
        for &datum in datums {
            let code = plan.conversion.encode(datum, shared, self.draw(plan.stochastic_late));
            self.stream(Section::Data).push(code, format.bits());
        }
    }

    fn encode_group(&mut self, plan: &Plan, group: &Group) {
        group.datums.chunks(COLUMNS).for_each(|block| self.encode_block(plan, block));
        let data = self.stream(Section::Data);
        data.pad();
        group.zeros_after.iter().for_each(|&count| data.push(count.into(), COUNT_BITS));
    }

    /// Ends a row of the compressed stream.
    pub(super) fn end_compression_row(&mut self, plan: &Plan) {
        if self.compressor.rows == 0 {
            self.stream(Section::RowStarts).push(0, u16::BITS);
        }
        if let Some(group) = self.compressor.end_row() {
            self.encode_group(plan, &group);
        }
        let next_start = self.compressor.kept;
        self.stream(Section::RowStarts).push(next_start.into(), u16::BITS);
    }

    /// Completes the tile's output, and returns its all-zero flags.
    #[inline]
    pub(super) fn end_tile(&mut self, plan: &Plan) -> u32 {
        let mut all_zero_flags = 0;
        if !self.block.is_empty() {
            self.end_block(plan);
        }
        if plan.compresses {
            let compressor = std::mem::take(&mut self.compressor);
            if compressor.group.len != 0 {
                self.encode_group(plan, &compressor.group);
            }
            all_zero_flags = compressor.all_zero_flags;
        }
        self.streams.iter_mut().for_each(Stream::pad);
        all_zero_flags
    }
}
