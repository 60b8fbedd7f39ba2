//! The Dst register file. `Dst.md`
//!
//! Storage is the manual's `DstBits`, so every datum here is in Dst's own bit layout: convert with
//! `ttsim_isa::matrix::dst_decode_*` and `dst_encode_*`. A 16-bit row is one aligned 256-bit vector; a 32-bit row is
//! two of them, its high halves and, eight rows on, its low halves. Row numbers wrap at 1024 and columns at 16.

mod riscv;

use crate::config::{Field, View};
use borsh::{BorshDeserialize, BorshSerialize};
use std::array::from_fn;
use std::ops::Range;
use ttsim_isa::Arch;
pub(crate) use ttsim_isa::matrix::Row16;
use ttsim_isa::matrix::{COLUMNS, LOW_HALVES, dst_decode_fp32};
use ttsim_traces::Cycle;

/// Rows of storage.
pub(crate) const DST_ROWS: usize = 1024;
/// Rows in a block, the grain of hazards.
const BLOCK_ROWS: usize = 8;

const SWIZZLE_32B: Field = Field::new(220, 0, 1).only(Arch::Blackhole);
const REMAP_ADDRS: Field = Field::new(220, 1, 1).only(Arch::Blackhole);

/// How instructions' row numbers map to rows of storage. Get it from [`Dst::map`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(crate) struct DstMap {
    /// `DEST_ACCESS_CFG_remap_addrs`.
    pub(crate) remap: bool,
    /// `DEST_ACCESS_CFG_swizzle_32b`.
    pub(crate) swizzle: bool,
    /// `Dst16b` means the high halves of `Dst32b`.
    pub(crate) high_halves: bool,
}

impl DstMap {
    #[inline]
    fn remapped(self, row: usize) -> usize {
        if self.remap { (row & 0x3C7) | (row & 0x30) >> 1 | (row & 8) << 2 } else { row % DST_ROWS }
    }

    /// The row of storage behind `Dst16b[row]`: the manual's `Adj16`.
    #[inline]
    fn row16(self, row: usize) -> usize {
        if self.high_halves { self.row32(row) } else { self.remapped(row) }
    }

    /// The row of storage behind the high halves of `Dst32b[row]`: the manual's `Adj32`.
    #[inline]
    fn row32(self, row: usize) -> usize {
        let row = self.remapped(row);
        let row = if self.swizzle { (row & 0x3F3) ^ (row & 0x18) >> 1 ^ (row & 4) << 1 } else { row };
        (row & 0x1F8) << 1 | (row & 0x207)
    }

    /// The valid bit of `Dst16b[row]`.
    #[inline]
    fn flag16(self, row: usize) -> usize {
        Self { swizzle: false, ..self }.row16(row)
    }

    /// The valid bit of `Dst32b[row]`, which swizzling does not move.
    #[inline]
    fn flag32(self, row: usize) -> usize {
        Self { swizzle: false, ..self }.row32(row)
    }

    /// The row of storage and the valid bit behind a row of `Dst32b` if `wide`, or else of `Dst16b`.
    #[inline(always)]
    pub(crate) fn locate(self, wide: bool, row: usize) -> (usize, usize) {
        if wide { (self.row32(row), self.flag32(row)) } else { (self.row16(row), self.flag16(row)) }
    }
}

#[derive(BorshSerialize, BorshDeserialize)]
#[repr(C, align(64))]
pub(crate) struct Dst {
    bits: [Row16; DST_ROWS],
    /// `DstRowValid`: a byte for each block, a bit for each row.
    valid: [u8; DST_ROWS / BLOCK_ROWS],
    /// When each block's last write leaves the pipeline.
    readable_at: [Cycle; DST_ROWS / BLOCK_ROWS],
    high_halves: bool,
    /// The half that the Matrix or Vector Unit wrote last, for `Event::DstWrite`.
    #[borsh(skip)]
    written_half: Option<u8>,
    /// Nothing has cleared or written it since power-on, for `Event::UnwrittenDst`.
    #[borsh(skip)]
    pub(crate) is_untouched: bool,
    /// The columns that the Matrix Unit's moves leave alone: the Vector Unit's `LaneConfig.BLOCK_DEST_MOV` bits.
    pub(crate) unmoved_columns: u16,
}

impl Default for Dst {
    fn default() -> Self {
        Self {
            bits: [[0; COLUMNS]; DST_ROWS],
            valid: [u8::MAX; DST_ROWS / BLOCK_ROWS],
            readable_at: [Cycle::ZERO; DST_ROWS / BLOCK_ROWS],
            high_halves: false,
            written_half: None,
            is_untouched: true,
            unmoved_columns: 0,
        }
    }
}

/// Access by row of storage and by valid bit, which [`DstMap`] gives.
impl Dst {
    /// The mapping that the configuration selects.
    #[inline]
    pub(crate) fn map(&self, config: View) -> DstMap {
        DstMap { remap: config.is(REMAP_ADDRS), swizzle: config.is(SWIZZLE_32B), high_halves: self.high_halves }
    }

    /// Follows bit 11 of `RISCV_DEBUG_REG_DBG_FEATURE_DISABLE`.
    pub(crate) fn set_16b_means_high_halves(&mut self, enabled: bool) {
        self.high_halves = enabled;
    }

    #[inline]
    pub(crate) fn has_16b_in_high_halves(&self) -> bool {
        self.high_halves
    }

    #[inline]
    pub(crate) fn is_valid(&self, flag: usize) -> bool {
        self.valid_from(flag) & 1 != 0
    }

    /// The valid bits from `flag` to the end of its block.
    #[inline]
    pub(crate) fn valid_from(&self, flag: usize) -> u8 {
        self.valid[flag % DST_ROWS / BLOCK_ROWS] >> (flag % BLOCK_ROWS)
    }

    #[inline]
    pub(crate) fn set_valid(&mut self, flag: usize, valid: bool) {
        self.set_valid_from(flag, 1, valid);
    }

    /// Sets or clears the valid bits that `rows` selects, counting from `flag` within its block.
    #[inline]
    pub(crate) fn set_valid_from(&mut self, flag: usize, rows: u8, valid: bool) {
        let (block, rows) = (&mut self.valid[flag % DST_ROWS / BLOCK_ROWS], rows << (flag % BLOCK_ROWS));
        *block = if valid { *block | rows } else { *block & !rows };
    }

    /// Sets or clears the valid bits of whole blocks.
    pub(crate) fn fill_valid(&mut self, flags: Range<usize>, valid: bool) {
        self.valid[flags.start / BLOCK_ROWS..flags.end / BLOCK_ROWS].fill(if valid { u8::MAX } else { 0 });
    }

    /// All of the storage, to be written without regard to valid bits.
    #[inline]
    pub(crate) fn storage(&mut self) -> &mut [Row16; DST_ROWS] {
        &mut self.bits
    }

    /// A row's bits, valid or not.
    #[inline]
    pub(crate) fn stored(&self, stored: usize) -> &Row16 {
        &self.bits[stored % DST_ROWS]
    }

    /// The aligned four rows that hold `stored`, and the four with their low halves, if all four are valid.
    #[inline]
    pub(crate) fn valid_quad(&self, stored: usize, flag: usize) -> Option<[&[Row16; 4]; 2]> {
        let quad = |stored: usize| &self.bits.as_chunks().0[stored % DST_ROWS / 4];
        let valid = self.valid_from(flag & !3) & 15 == 15;
        valid.then(|| [quad(stored), quad(stored + BLOCK_ROWS)])
    }

    /// The first cycle in which the Matrix Unit or a packer may read the block of this valid bit.
    #[inline]
    pub(crate) fn readable_at(&self, flag: usize) -> Cycle {
        self.readable_at[flag % DST_ROWS / BLOCK_ROWS]
    }

    /// Keeps those readers from the block of this valid bit until `cycle`.
    #[inline]
    pub(crate) fn hold_until(&mut self, flag: usize, cycle: Cycle) {
        self.readable_at[flag % DST_ROWS / BLOCK_ROWS] = cycle;
        self.written_half = Some((flag % DST_ROWS / (DST_ROWS / 2)) as u8);
    }

    /// Lets the readers at every block.
    pub(crate) fn release_blocks(&mut self) {
        self.readable_at.fill(Cycle::ZERO);
    }

    /// The half that has been written since the last call.
    pub(crate) fn take_written_half(&mut self) -> Option<u8> {
        self.written_half.take()
    }
}

/// Access by the row numbers of `Dst16b` and `Dst32b`. An invalid row reads as zeros, and any write makes it valid.
impl Dst {
    #[inline]
    pub(crate) fn read16(&self, map: DstMap, row: usize) -> &Row16 {
        if self.is_valid(map.flag16(row)) { self.stored(map.row16(row)) } else { &[0; COLUMNS] }
    }

    /// The high and the low halves of a 32-bit row.
    #[inline]
    pub(crate) fn read_halves(&self, map: DstMap, row: usize) -> [&Row16; 2] {
        let stored = map.row32(row);
        if self.is_valid(map.flag32(row)) {
            [self.stored(stored), self.stored(stored + LOW_HALVES)]
        } else {
            [&[0; COLUMNS]; 2]
        }
    }

    #[inline]
    pub(crate) fn read32(&self, map: DstMap, row: usize) -> [u32; COLUMNS] {
        let [high, low] = self.read_halves(map, row);
        from_fn(|column| u32::from(high[column]) << 16 | u32::from(low[column]))
    }

    /// A row of FP32 if `wide`, or else of BF16.
    pub(crate) fn floats(&self, map: DstMap, wide: bool, row: usize) -> [f32; COLUMNS] {
        let datums = if wide { self.read32(map, row) } else { self.read16(map, row).map(|it| u32::from(it) << 16) };
        datums.map(|datum| f32::from_bits(dst_decode_fp32(datum)))
    }

    /// Lends a row to be written. Columns left alone keep their stored bits, even if the row was invalid.
    #[inline]
    pub(crate) fn modify16(&mut self, map: DstMap, row: usize) -> &mut Row16 {
        let stored = map.row16(row);
        self.set_valid(map.flag16(row), true);
        &mut self.bits[stored % DST_ROWS]
    }

    /// Lends the high and the low halves of a 32-bit row to be written, as [`Self::modify16`] does.
    #[inline]
    pub(crate) fn modify_halves(&mut self, map: DstMap, row: usize) -> [&mut Row16; 2] {
        let stored = map.row32(row);
        self.set_valid(map.flag32(row), true);
        let (high, low) = self.bits[stored & 0x3F0..][..2 * BLOCK_ROWS].split_at_mut(BLOCK_ROWS);
        [&mut high[stored % BLOCK_ROWS], &mut low[stored % BLOCK_ROWS]]
    }

    #[inline]
    pub(crate) fn write32(&mut self, map: DstMap, row: usize, datums: &[u32; COLUMNS]) {
        let [high, low] = self.modify_halves(map, row);
        *high = from_fn(|column| (datums[column] >> 16) as u16);
        *low = from_fn(|column| datums[column] as u16);
    }

    #[inline]
    pub(crate) fn get32(&self, map: DstMap, row: usize, column: usize) -> u32 {
        let [high, low] = self.read_halves(map, row);
        u32::from(high[column % COLUMNS]) << 16 | u32::from(low[column % COLUMNS])
    }

    #[inline]
    pub(crate) fn set32(&mut self, map: DstMap, row: usize, column: usize, datum: u32) {
        let [high, low] = self.modify_halves(map, row);
        (high[column % COLUMNS], low[column % COLUMNS]) = ((datum >> 16) as u16, datum as u16);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_32_bit_row_is_two_16_bit_rows_eight_apart() {
        let (mut dst, map) = (Dst::default(), DstMap::default());
        dst.set32(map, 11, 5, 0x1234_5678);
        assert_eq!((dst.read16(map, 19)[5], dst.read16(map, 27)[5]), (0x1234, 0x5678));
    }

    #[test]
    fn an_invalid_row_reads_as_zero_until_it_is_written() {
        let (mut dst, map) = (Dst::default(), DstMap::default());
        dst.write32(map, 8, &[7; COLUMNS]);
        dst.set_valid(16, false);
        assert_eq!(dst.read32(map, 8), [0; COLUMNS]);
        dst.set32(map, 8, 0, 9);
        assert_eq!(dst.get32(map, 8, 0), 9);
    }

    #[test]
    fn swizzling_moves_a_row_but_not_its_valid_bit() {
        assert_eq!(DstMap { swizzle: true, ..DstMap::default() }.locate(true, 4), (16, 4));
    }

    #[test]
    fn remapping_and_swizzling_move_the_documented_address_bits() {
        let remap = DstMap { remap: true, ..DstMap::default() };
        assert_eq!([8, 16, 32, 71].map(|row| remap.row16(row)), [32, 8, 16, 71]);
        let swizzle = DstMap { swizzle: true, ..DstMap::default() };
        assert_eq!([4, 8, 16, 35].map(|row| swizzle.row32(row)), [16, 4, 48, 67]);
    }
}
