//! Reads of up to four rows of Dst, one for each of Blackhole's read interfaces. `PACR.md`

use crate::dst::{Dst, DstMap, Row16};
use std::ops::Range;
use ttsim_isa::Simd;
use ttsim_isa::formats::packing::BATCH_ROWS;
use ttsim_isa::matrix::COLUMNS;
use ttsim_traces::Cycle;

pub(super) const INTERFACES: usize = BATCH_ROWS;
pub(super) const ALL_INTERFACES: u8 = 0b1111;

/// The rows of Dst that an instruction's read interfaces take.
#[derive(Clone, Copy)]
pub(super) struct Reads {
    pub(super) map: DstMap,
    pub(super) wide: bool,
    pub(super) start: usize,
    /// The logarithm of the distance between the interfaces' rows.
    pub(super) stride_bits: u32,
    /// A bit for each interface that is enabled, counted from that of `start`.
    pub(super) interfaces: u8,
}

/// The high and the low halves of the rows read.
pub(super) type Halves = [[Row16; INTERFACES]; 2];

impl Reads {
    /// The cycle from which all of `rows` may be read.
    #[inline]
    pub(super) fn readable_at(dst: &Dst, map: DstMap, wide: bool, rows: Range<usize>) -> Cycle {
        let quads = rows.start / INTERFACES..rows.end.div_ceil(INTERFACES);
        quads.fold(Cycle::ZERO, |at, quad| at.max(dst.readable_at(map.locate(wide, quad * INTERFACES).1)))
    }

    /// Lends the rows where they lie, or else as `copies`, with their number and the cycle from which they may be read.
    #[inline(always)]
    pub(super) fn borrow_rows<'a>(
        self,
        dst: &'a Dst,
        simd: Simd,
        copies: &'a mut Option<Halves>,
    ) -> ([&'a [Row16; INTERFACES]; 2], usize, Cycle) {
        if let Some((halves, readable)) = self.in_place(dst).filter(|_| simd == Simd::Auto) {
            return (halves, INTERFACES, readable);
        }
        let copies = copies.insert([[[0; COLUMNS]; INTERFACES]; 2]);
        let (count, readable) = self.gather(dst, copies);
        (copies.each_ref(), count, readable)
    }

    /// Lends the usual four neighbouring rows where they lie, with the cycle from which they may be read.
    #[inline]
    pub(super) fn in_place(self, dst: &Dst) -> Option<([&[Row16; INTERFACES]; 2], Cycle)> {
        if self.interfaces != ALL_INTERFACES || self.stride_bits != 0 || !self.start.is_multiple_of(INTERFACES) {
            return None;
        }
        let (stored, flag) = self.map.locate(self.wide, self.start);
        let [high, low] = dst.valid_quad(stored, flag)?;
        Some(([high, if self.wide { low } else { &[[0; COLUMNS]; INTERFACES] }], dst.readable_at(flag)))
    }

    /// Copies any rows, and returns their number and the cycle from which they may be read.
    fn gather(self, dst: &Dst, [high, low]: &mut Halves) -> (usize, Cycle) {
        let (mut count, mut readable) = (0, Cycle::ZERO);
        for interface in (0..INTERFACES).filter(|interface| self.interfaces >> interface & 1 != 0) {
            let row = self.start + (interface << self.stride_bits);
            if self.wide {
                let halves = dst.read_halves(self.map, row);
                (high[count], low[count]) = (*halves[0], *halves[1]);
            } else {
                high[count] = *dst.read16(self.map, row);
            }
            (count, readable) = (count + 1, readable.max(dst.readable_at(self.map.locate(self.wide, row).1)));
        }
        (count, readable)
    }
}
