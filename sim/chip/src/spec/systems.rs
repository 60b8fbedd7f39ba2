//! How the products with several chips are wired, and what each of their chips lacks.
//!
//! The source is tt-umd's `cluster_descriptor_examples`. It has no QuietBox, so the channels between its two cards are
//! assumed.

use super::{Board, Harvesting, Link, LinkEnd, Socket};
use ttsim_base::ChipId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum System {
    P300,
    QuietBox,
    BlackholeGalaxy,
    N300,
    T3k,
    Galaxy,
}

/// Links on consecutive channels between two chips: each chip, and its first channel.
type Cable = [(u8, u8); 2];

const T3K_CABLES: [Cable; 10] = [
    [(0, 6), (2, 6)],
    [(0, 8), (4, 0)],
    [(0, 14), (1, 14)],
    [(1, 0), (3, 0)],
    [(1, 8), (5, 0)],
    [(2, 8), (6, 0)],
    [(2, 14), (3, 14)],
    [(3, 8), (7, 0)],
    [(4, 6), (5, 6)],
    [(6, 6), (7, 6)],
];
const T3K_ROWS: [u32; 8] = [0x220, 0x201, 0x280, 0x201, 0x240, 0x201, 0x201, 0x210];
const T3K_POSITIONS: [[u8; 2]; 8] = [[1, 0], [1, 1], [2, 0], [2, 1], [0, 0], [0, 1], [3, 0], [3, 1]];

/// The bit of the one column that each chip lacks.
const BLACKHOLE_GALAXY_COLUMNS: [u8; 32] =
    [12, 7, 7, 12, 8, 12, 0, 10, 9, 2, 11, 8, 10, 7, 7, 12, 5, 5, 9, 10, 8, 1, 4, 11, 10, 0, 2, 4, 10, 4, 0, 10];

/// Two pairs of trays, and the slots that are linked to the same slot of the other tray, each with its channel.
type TrayCables<'a> = ([[u8; 2]; 2], &'a [(u8, u8)]);

/// The cables of a Galaxy. Each of its four trays has two rows of four chips, which `chip` numbers by tray and slot.
///
/// `within` has the channels along a row, and then across the rows.
fn galaxy_cables(chip: fn(u8, u8) -> u8, within: [[u8; 2]; 2], between: [TrayCables; 2]) -> Vec<Cable> {
    let mut cables = Vec::new();
    for (tray, slot) in (0..4).flat_map(|tray| (0..8).map(move |slot| (tray, slot))) {
        let cable = |step: u8, [from, to]: [u8; 2]| [(chip(tray, slot), from), (chip(tray, slot + step), to)];
        cables.extend((slot % 4 < 3).then(|| cable(1, within[0])));
        cables.extend((slot < 4).then(|| cable(4, within[1])));
    }
    for (pairs, slots) in between {
        for trays in pairs {
            cables.extend(slots.iter().map(|&(slot, channel)| trays.map(|tray| (chip(tray, slot), channel))));
        }
    }
    cables
}

impl System {
    pub(super) fn chips(self) -> u8 {
        match self {
            Self::P300 | Self::N300 => 2,
            Self::QuietBox => 4,
            Self::T3k => 8,
            Self::BlackholeGalaxy | Self::Galaxy => 32,
        }
    }

    /// What a chip lacks, given what the first does.
    pub(super) fn harvesting(self, chip: u8, first: Harvesting) -> Harvesting {
        match (self, usize::from(chip)) {
            (Self::P300 | Self::QuietBox, 1 | 3) => Harvesting { tensix: 0x110, pcie: 1, ..first },
            (Self::BlackholeGalaxy, chip) => Harvesting { tensix: 1 << BLACKHOLE_GALAXY_COLUMNS[chip], ..first },
            (Self::N300, 1) => Harvesting { tensix: 0x5, ..first },
            (Self::T3k, chip) => Harvesting { tensix: T3K_ROWS[chip], ..first },
            _ => first,
        }
    }

    pub(super) fn socket(self, board: &Board, chip: u8) -> Socket {
        let on_card = |card: u8, location: u8| Socket::new(board, card, location);
        let in_tray = |buses: [u16; 4], tray: u8, slot: u8| Socket {
            unique_id: board.id(1 + u32::from(chip)),
            bus: Some(buses[usize::from(tray)] + u16::from(slot) + 1),
            ..on_card(0, slot + 1)
        };
        let at = |[x, y]: [u8; 2], socket: Socket| Socket {
            position: Some([x, y, 0, 0]),
            is_on_pcie: socket.location == 0,
            ..socket
        };
        match self {
            Self::P300 | Self::QuietBox => on_card(chip / 2, chip % 2),
            Self::BlackholeGalaxy => in_tray([0x00, 0x40, 0x80, 0xC0], chip / 8, chip % 8),
            Self::N300 => at([chip, 0], on_card(0, chip)),
            Self::T3k => at(T3K_POSITIONS[usize::from(chip)], on_card(chip % 4, chip / 4)),
            Self::Galaxy => in_tray([0xC0, 0x40, 0x00, 0x80], chip % 4, chip / 4),
        }
    }

    pub(super) fn links(self) -> Vec<Link> {
        let p300 = |first: u8| [[(first, 2), (first + 1, 9)], [(first, 3), (first + 1, 8)]];
        let (width, cables) = match self {
            Self::P300 => (1, p300(0).to_vec()),
            Self::QuietBox => {
                let between = [4, 5].map(|channel| [[(0, channel), (3, channel)], [(1, channel), (2, channel)]]);
                (1, [p300(0), p300(2), between[0], between[1]].concat())
            }
            Self::BlackholeGalaxy => {
                let beside = [(0, 0), (1, 0), (2, 8), (3, 8), (4, 6), (5, 6), (6, 6), (7, 6)];
                let opposite = [(0, 2), (4, 2), (3, 4), (7, 4), (2, 0), (6, 8), (7, 8)];
                let between = [([[0, 1], [2, 3]], &beside[..]), ([[0, 3], [1, 2]], &opposite[..])];
                (2, galaxy_cables(|tray, slot| 8 * tray + slot, [[4, 2], [6, 0]], between))
            }
            Self::N300 => (2, vec![[(0, 8), (1, 0)]]),
            Self::T3k => (2, T3K_CABLES.to_vec()),
            Self::Galaxy => {
                let (ends, sides) = ([(3, 8), (7, 8)], [(4, 12), (5, 12), (6, 12), (7, 12)]);
                let between = [([[0, 1], [2, 3]], &ends[..]), ([[0, 2], [1, 3]], &sides[..])];
                (4, galaxy_cables(|tray, slot| 4 * slot + tray, [[8, 4], [12, 0]], between))
            }
        };
        let link = |cable: Cable, nth| cable.map(|(chip, first)| LinkEnd { chip: ChipId(chip), channel: first + nth });
        cables.into_iter().flat_map(|cable| (0..width).map(move |nth| Link::new(link(cable, nth)))).collect()
    }
}
