//! The tile position generator, which selects edge masks and descaling shifts. `Packers/EdgeMasking.md`

use super::fields::*;
use super::latch::Latch;
use super::plan::Plan;
use crate::config::View;
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_isa::formats::packing::BATCH_ROWS;
use ttsim_isa::matrix::COLUMNS;

#[derive(Clone, Copy, Debug, Default, BorshSerialize, BorshDeserialize)]
pub(super) struct TilePosition {
    /// Rows read in this plane: Y, or Z if the two are transposed.
    row: u8,
    plane: u8,
    /// Datums read in this row. Only Wormhole counts them.
    column: u8,
}

impl TilePosition {
    /// Y and Z of the `nth` row that the next instruction reads.
    #[inline]
    fn coordinates(self, config: View, context: ConfigContext, nth: u32) -> (u32, u32) {
        let (row, plane) = (u32::from(self.row) + nth, u32::from(self.plane));
        let (y, z) = if config.is(context.yz_transposed()) { (plane, row) } else { (row, plane) };
        (y, z + config.get(context.z_offset()))
    }

    /// The edge masks of the `count` rows that the next instruction reads, then full ones.
    pub(super) fn edge_masks(self, config: View, latch: &Latch, count: usize) -> [u16; BATCH_ROWS] {
        let (context, mut masks) = (latch.context, [u16::MAX; BATCH_ROWS]);
        if let Some(mask) = latch.uniform_mask {
            masks[..count].fill(mask);
            return masks;
        }
        let y_start = y_start(config, context, &latch.plan);
        for (mask, nth) in masks[..count].iter_mut().zip(0..) {
            *mask = self.edge_mask(config, context, nth, y_start);
        }
        masks
    }

    /// The edge mask of the `nth` row that the next instruction reads.
    pub(super) fn edge_mask(self, config: View, context: ConfigContext, nth: u32, y_start: u32) -> u16 {
        let (y, z) = self.coordinates(config, context, nth);
        let by_face = config.is(FACE_SET_SELECT_ENABLE);
        let select =
            if by_face { face_set_mapping(config.get(context.face_set_select()), z) } else { context.row_set_select() };
        config.get(edge_mask(config.get(row_set_mapping(config.get(select), y + y_start)))) as u16
    }

    /// How far the early conversion shifts the integers of the `nth` row.
    pub(super) fn descale_shift(self, config: View, context: ConfigContext, nth: u32) -> u32 {
        let plane = self.coordinates(config, context, nth).1 * config.get(INT_DESCALE_MODE);
        config.get(INT_DESCALE_ENABLE) * config.get(int_descale_value(plane))
    }

    /// Rows until the plane ends; 0 stands for 256.
    #[inline]
    pub(super) fn rows_left(self, latch: &Latch) -> u8 {
        latch.rows_per_plane.wrapping_sub(self.row)
    }

    /// A plane ends only if a step lands exactly on its size.
    #[inline]
    pub(super) fn advance(&mut self, latch: &Latch, rows: u8) {
        *self = if self.rows_left(latch) == rows {
            Self { row: 0, plane: self.plane.wrapping_add(1), ..*self }
        } else {
            Self { row: self.row.wrapping_add(rows), ..*self }
        };
    }

    #[inline]
    pub(super) fn column(self) -> usize {
        self.column.into()
    }

    /// Steps over datums that do not go beyond the row.
    #[inline]
    pub(super) fn advance_columns(&mut self, latch: &Latch, columns: usize) {
        self.column = ((self.column() + columns) % COLUMNS) as u8;
        if self.column == 0 {
            self.advance(latch, 1);
        }
    }
}

fn y_start(config: View, context: ConfigContext, plan: &Plan) -> u32 {
    if config.is(context.dis_y_pos_start_offset()) {
        return 0;
    }
    let stride_rows = config.get(INPUT.y) >> (4 + plan.datum_shift) & 0x1FF;
    let shift = if stride_rows == 0 { 0 } else { stride_rows.trailing_zeros() };
    (config.get(context.dst_offset()) >> shift & 3) << 2 | config.get(context.start_intf_pos())
}
