//! The NIU's configuration registers, and the coordinate translation that they describe. `NoC/Coordinates.md`

use crate::spec::{Coord, Layout};
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::Breach;
use ttsim_noc::Node;

const NIU_CFG_0: usize = 0;
const COLUMN_OPT_OUT: usize = 2;
const ROW_OPT_OUT: usize = 4;
const X_TABLE: usize = 6;
const Y_TABLE: usize = 12;
const ID_LOGICAL: usize = 18;
const COLUMN_MASK: usize = 20;
const ROW_MASK: usize = 21;
const DDR_TABLE: usize = 22;
const DDR_COLUMN_SWAP: usize = 28;

const TRANSLATION_ENABLE: u32 = 1 << 14;
/// What the tables hold for a coordinate that names no tile.
const NOWHERE: u8 = 31;

/// The words from `NIU_CFG_0` on.
#[derive(BorshSerialize, BorshDeserialize)]
pub(super) struct Configuration(pub(super) [u32; 32]);

impl Configuration {
    /// As a board's firmware leaves the NIU at `place`.
    pub(super) fn booted(layout: &Layout, noc: usize, place: Coord) -> Self {
        let (mut columns, mut rows) = ([NOWHERE; 32], [NOWHERE; 32]);
        let diagonal = (0..layout.width).map(|x| Coord { x, y: x % layout.height });
        for (physical, translated) in diagonal.map(|place| (place, place)).chain(layout.translations()) {
            let node = layout.node(noc, physical);
            (columns[usize::from(translated.x)], rows[usize::from(translated.y)]) = (node.x, node.y);
        }
        let mut words = [0; 32];
        for (table, entries) in [(X_TABLE, columns), (Y_TABLE, rows)] {
            for (index, entry) in entries.into_iter().enumerate() {
                words[table + index / 6] |= u32::from(entry) << (5 * (index % 6));
            }
        }
        words[NIU_CFG_0] = TRANSLATION_ENABLE;
        words[ROW_MASK] = (1 << layout.worker_rows[0]) - 1;
        words[ID_LOGICAL] = layout.translated(place).bits();
        words[COLUMN_OPT_OUT] = (1 << layout.width) - 1;
        words[ROW_OPT_OUT] = (1 << layout.height) - 1;
        for &x in layout.worker_columns {
            words[COLUMN_OPT_OUT] &= !(1 << layout.node(noc, Coord { x, y: 0 }).x);
        }
        for &y in layout.worker_rows {
            words[ROW_OPT_OUT] &= !(1 << layout.node(noc, Coord { x: 0, y }).y);
        }
        Self(words)
    }

    pub(super) fn store(&mut self, word: usize, value: u32) -> Result<(), Breach> {
        const CLOCK_DISABLE: u32 = 1 << 12;
        const REQUEST_FIFO_ENABLE: u32 = 1 << 16;
        if word == NIU_CFG_0 && value & (CLOCK_DISABLE | REQUEST_FIFO_ENABLE) != 0 {
            return Err(Breach::not_modelled("NIU_CFG_0's tile clock disable or request FIFO"));
        }
        self.0[word] = value;
        Ok(())
    }

    pub(super) fn accepts_multicast(&self, node: Node) -> bool {
        (self.0[COLUMN_OPT_OUT] >> node.x | self.0[ROW_OPT_OUT] >> node.y) & 1 == 0
    }

    /// The router that software means by `coord`, if there is one.
    pub(super) fn resolve(&self, layout: &Layout, coord: Coord) -> Option<Node> {
        let Coord { mut x, mut y } = coord;
        if self.0[NIU_CFG_0] & TRANSLATION_ENABLE != 0 {
            // The hardware would drop the top bit and reach some other tile, which no program can mean.
            if x >= 32 || y >= 32 {
                return None;
            }
            let bit = |word: usize, bit: u8| self.0[word] >> bit & 1 != 0;
            let entry =
                |table: usize, index: u8| (self.0[table + usize::from(index / 6)] >> (5 * (index % 6))) as u8 & 31;
            let is_ddr = |x: u8| x == 9 && bit(DDR_TABLE + 5, 10) || x == 0 && bit(DDR_TABLE + 5, 11);
            if bit(DDR_COLUMN_SWAP, coord.y) && is_ddr(coord.x ^ 9) {
                x ^= 9;
            } else if !bit(ROW_MASK, coord.y) {
                x = entry(X_TABLE, coord.x);
            }
            if is_ddr(coord.x) {
                y = entry(DDR_TABLE, coord.y);
            } else if !bit(COLUMN_MASK, coord.x) {
                y = entry(Y_TABLE, coord.y);
            }
        }
        (x < layout.width && y < layout.height).then_some(Node { x, y })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ChipSpec;

    #[test]
    fn translated_coordinates_name_the_same_tile_on_both_nocs() {
        let layout = ChipSpec::named("blackhole").unwrap().layout;
        let cases = [((1, 2), (1, 2)), ((17, 14), (0, 11)), ((18, 21), (9, 5)), ((19, 24), (2, 0)), ((25, 25), (4, 1))];
        for noc in 0..2 {
            let configuration = Configuration::booted(layout, noc, Coord { x: 1, y: 2 });
            let place = |(x, y)| configuration.resolve(layout, Coord { x, y }).map(|node| layout.place(noc, node));
            for (translated, (x, y)) in cases {
                assert_eq!(place(translated), Some(Coord { x, y }), "{translated:?} on NoC {noc}");
            }
            assert_eq!(place((1, 42)), None);
            assert_eq!(place((1, 31)), None);
        }
    }
}
