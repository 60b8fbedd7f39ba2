//! The tile position generator, which selects edge masks and descaling shifts. `Packers/EdgeMasking.md`

use super::fields::*;
use super::plan::Plan;
use crate::config::View;
use borsh::{BorshDeserialize, BorshSerialize};

#[derive(Clone, Copy, Debug, Default, BorshSerialize, BorshDeserialize)]
pub(super) struct TilePosition {
    /// Rows read in this plane: Y, or Z if the two are transposed.
    row: u8,
    plane: u8,
}

impl TilePosition {
    /// Y and Z of the `nth` row that the next instruction reads.
    #[inline]
    fn coordinates(self, config: View, context: ConfigContext, nth: u32) -> (u32, u32) {
        let (row, plane) = (u32::from(self.row) + nth, u32::from(self.plane));
        let (y, z) = if config.is(context.yz_transposed()) { (plane, row) } else { (row, plane) };
        (y, z + config.get(context.z_offset()))
    }

    /// The edge masks of the rows that the next instruction reads, in the order that it reads them.
    #[inline]
    pub(super) fn edge_masks(self, config: View, context: ConfigContext, plan: &Plan) -> [u16; 4] {
        if let Some(mask) = plan.forced_mask {
            return [mask; 4];
        }
        let by_face = config.is(FACE_SET_SELECT_ENABLE);
        let row_set = config.get(context.row_set_select());
        if !by_face && !config.is(whole_row_set(row_set)) {
            return [config.get(edge_mask(0)) as u16; 4];
        }
        let y_start = y_start(config, context, plan);
        [0, 1, 2, 3].map(|nth| {
            let (y, z) = self.coordinates(config, context, nth);
            let face_set = config.get(context.face_set_select());
            let row_set = if by_face { config.get(face_set_mapping(face_set, z)) } else { row_set };
            config.get(edge_mask(config.get(row_set_mapping(row_set, y + y_start)))) as u16
        })
    }

    /// How far the early conversion shifts the integers of the `nth` row.
    pub(super) fn descale_shift(self, config: View, context: ConfigContext, nth: u32) -> u32 {
        let plane = self.coordinates(config, context, nth).1 * config.get(INT_DESCALE_MODE);
        config.get(INT_DESCALE_ENABLE) * config.get(int_descale_value(plane))
    }

    /// Rows until the plane ends; 0 stands for 256.
    #[inline]
    pub(super) fn rows_left(self, config: View, context: ConfigContext) -> u8 {
        (config.get(context.reads_per_xy_plane()) as u8).wrapping_sub(self.row)
    }

    /// A plane ends only if a step lands exactly on its size.
    #[inline]
    pub(super) fn advance(&mut self, config: View, context: ConfigContext, rows: u8) {
        *self = if self.rows_left(config, context) == rows {
            Self { row: 0, plane: self.plane.wrapping_add(1) }
        } else {
            Self { row: self.row.wrapping_add(rows), ..*self }
        };
    }
}

fn y_start(config: View, context: ConfigContext, plan: &Plan) -> u32 {
    if config.is(context.dis_y_pos_start_offset()) {
        return 0;
    }
    let stride_rows = config.get(INPUT.y) >> (4 + plan.datum_shift()) & 0x1FF;
    let shift = if stride_rows == 0 { 0 } else { stride_rows.trailing_zeros() };
    (config.get(context.dst_offset()) >> shift & 3) << 2 | config.get(context.start_intf_pos())
}
