//! The NIU's configuration registers, and the coordinate translation that they describe. `NoC/Coordinates.md`

use crate::spec::{FIRST_SEPARABLE, Layout, Translation};
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::Breach;
use ttsim_noc::Node;
use ttsim_traces::{Noc0Coord, TranslatedCoord};

const NIU_CFG_0: usize = 0;
const COLUMN_OPT_OUT: usize = 2;
const ROW_OPT_OUT: usize = 4;
const X_TABLE: usize = 6;
// Only with combined translation.
const COLUMN_MASK: usize = 20;
const ROW_MASK: usize = 21;
const DDR_TABLE: usize = 22;
const DDR_COLUMN_SWAP: usize = 28;

const CLOCK_DISABLE: u32 = 1 << 12;
const TRANSLATION_ENABLE: u32 = 1 << 14;
const REQUEST_FIFO_ENABLE: u32 = 1 << 16;
/// A number outside every grid.
const NOWHERE: u8 = 31;

/// How the registers hold a table of 32 entries. The table for Y follows that for X, and `NOC_ID_LOGICAL` both.
struct Format {
    entry_bits: usize,
    words: usize,
    /// What firmware puts in an entry that names no tile.
    unused: u8,
    /// The bits of `NIU_CFG_0` whose effects are not modelled.
    unmodelled: u32,
}

impl Format {
    fn of(layout: &Layout) -> Self {
        match layout.floorplan.translation {
            Translation::Combined => {
                Self { entry_bits: 5, words: 6, unused: NOWHERE, unmodelled: CLOCK_DISABLE | REQUEST_FIFO_ENABLE }
            }
            Translation::Separable => Self { entry_bits: 4, words: 4, unused: 0, unmodelled: CLOCK_DISABLE },
        }
    }

    /// The word and the lowest bit of an entry.
    fn locate(&self, table: usize, index: usize) -> (usize, usize) {
        let per_word = 32 / self.entry_bits;
        (table + index / per_word, self.entry_bits * (index % per_word))
    }

    fn entry(&self, words: &[u32], table: usize, index: usize) -> u8 {
        let (word, bit) = self.locate(table, index);
        (words[word] >> bit) as u8 & ((1 << self.entry_bits) - 1)
    }
}

#[derive(BorshSerialize, BorshDeserialize)]
pub(super) struct Configuration {
    /// From `NIU_CFG_0` on.
    pub(super) words: [u32; 32],
    /// The tables for X and Y, unpacked.
    tables: [[u8; 32]; 2],
}

impl Configuration {
    /// As a board's firmware leaves the NIU at `place`.
    pub(super) fn booted(layout: &Layout, noc: usize, place: Noc0Coord) -> Self {
        let (format, mut words) = (Format::of(layout), [0; 32]);
        let separable = layout.floorplan.translation == Translation::Separable;
        let axes =
            [(layout.width, &layout.worker_columns, COLUMN_OPT_OUT), (layout.height, &layout.worker_rows, ROW_OPT_OUT)];
        for (axis, (count, workers, opt_out)) in axes.into_iter().enumerate() {
            let on_noc = |line: u8| if noc == 0 { line } else { count - 1 - line };
            for (number, line) in (0..).zip(layout.numbered[axis]) {
                let entry = match line {
                    _ if separable && number < FIRST_SEPARABLE => number,
                    Some(line) => on_noc(line),
                    None if number < count => on_noc(number),
                    None => format.unused,
                };
                let (word, bit) = format.locate(X_TABLE + axis * format.words, number.into());
                words[word] |= u32::from(entry) << bit;
            }
            words[opt_out] = workers.iter().fold((1 << count) - 1, |mask, &line| mask & !(1 << on_noc(line)));
        }
        words[NIU_CFG_0] = TRANSLATION_ENABLE;
        words[X_TABLE + 2 * format.words] = layout.translated(place).bits();
        if !separable {
            words[ROW_MASK] = (1 << layout.worker_rows[0]) - 1;
        }
        Self::unpacked(layout, words)
    }

    fn unpacked(layout: &Layout, words: [u32; 32]) -> Self {
        let format = Format::of(layout);
        let entry = |axis: usize, number: usize| {
            let entry = format.entry(&words, X_TABLE + axis * format.words, number);
            // Wormhole's unused entries lead to the first column or row, which no program can mean.
            let unused = number >= FIRST_SEPARABLE.into() && layout.numbered[axis][number].is_none();
            if unused && entry == format.unused { NOWHERE } else { entry }
        };
        Self { words, tables: [0, 1].map(|axis| std::array::from_fn(|number| entry(axis, number))) }
    }

    pub(super) fn store(&mut self, layout: &Layout, word: usize, value: u32) -> Result<(), Breach> {
        if word == NIU_CFG_0 && value & Format::of(layout).unmodelled != 0 {
            return Err(Breach::not_modelled("NIU_CFG_0's tile clock disable or request FIFO"));
        }
        self.words[word] = value;
        if word >= X_TABLE {
            *self = Self::unpacked(layout, self.words);
        }
        Ok(())
    }

    pub(super) fn accepts_multicast(&self, node: Node) -> bool {
        (self.words[COLUMN_OPT_OUT] >> node.x | self.words[ROW_OPT_OUT] >> node.y) & 1 == 0
    }

    /// The router that software means by `coord`, if there is one.
    #[inline]
    pub(super) fn resolve(&self, layout: &Layout, coord: TranslatedCoord) -> Option<Node> {
        let TranslatedCoord { mut x, mut y } = coord;
        if self.words[NIU_CFG_0] & TRANSLATION_ENABLE != 0 {
            // The hardware would drop the top bit and reach some other tile, which no program can mean.
            (x, y) = (*self.tables[0].get(usize::from(x))?, *self.tables[1].get(usize::from(y))?);
            if layout.floorplan.translation == Translation::Combined {
                let bit = |word: usize, bit: u8| self.words[word] >> bit & 1 != 0;
                let is_ddr = |x: u8| x == 9 && bit(DDR_TABLE + 5, 10) || x == 0 && bit(DDR_TABLE + 5, 11);
                if bit(DDR_COLUMN_SWAP, coord.y) && is_ddr(coord.x ^ 9) {
                    x = coord.x ^ 9;
                } else if bit(ROW_MASK, coord.y) {
                    x = coord.x;
                }
                if is_ddr(coord.x) {
                    y = Format::of(layout).entry(&self.words, DDR_TABLE, coord.y.into());
                } else if bit(COLUMN_MASK, coord.x) {
                    y = coord.y;
                }
            }
        }
        (x < layout.width && y < layout.height).then_some(Node { x, y })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spec::{ChipSpec, TileKind};

    fn reached(layout: &Layout, noc: usize, (x, y): (u8, u8)) -> Option<(u8, u8)> {
        let node = Configuration::booted(layout, noc, layout.arc).resolve(layout, TranslatedCoord { x, y })?;
        Some(layout.place(noc, node)).map(|place| (place.x, place.y))
    }

    #[test]
    fn translated_coordinates_name_the_same_tile_on_both_nocs() {
        let layout = ChipSpec::named("blackhole").unwrap().layout;
        let cases = [((1, 2), (1, 2)), ((17, 14), (0, 11)), ((18, 21), (9, 5)), ((19, 24), (2, 0)), ((25, 25), (4, 1))];
        for noc in 0..2 {
            for (translated, place) in cases {
                assert_eq!(reached(&layout, noc, translated), Some(place), "{translated:?} on NoC {noc}");
            }
            assert_eq!([(1, 42), (1, 31)].map(|coord| reached(&layout, noc, coord)), [None; 2]);
        }
    }

    #[test]
    fn every_working_tile_of_every_board_is_reached_by_its_translated_coordinates() {
        for layout in ["p100", "p150", "n150"].map(|board| ChipSpec::on_board(board).unwrap().layout) {
            let works = |&place: &Noc0Coord| !matches!(layout.kind(place), Some(TileKind::FusedOff | TileKind::Other));
            for place in layout.places().filter(works) {
                let TranslatedCoord { x, y } = layout.translated(place);
                assert_eq!([0, 1].map(|noc| reached(&layout, noc, (x, y))), [Some((place.x, place.y)); 2]);
            }
        }
    }

    #[test]
    fn wormhole_leaves_low_coordinates_to_each_noc_and_packs_eight_entries_in_a_word() {
        let layout = ChipSpec::named("wormhole").unwrap().layout;
        assert_eq!([0, 1].map(|noc| reached(&layout, noc, (1, 1))), [Some((1, 1)), Some((8, 10))]);
        assert_eq!([(10, 1), (26, 18), (18, 28)].map(|coord| reached(&layout, 0, coord)), [None; 3]);
        let words = Configuration::booted(&layout, 0, Noc0Coord { x: 1, y: 1 }).words;
        assert_eq!(words[X_TABLE..][..4], [0x7654_3210, 0xFEDC_BA98, 0x7643_2150, 0x98]);
        assert_eq!(words[0x38 / 4], 18 << 6 | 18);
    }
}
