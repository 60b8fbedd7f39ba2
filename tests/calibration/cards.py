"""Where the tiles were on the cards whose NoC and DRAM were timed."""

from dataclasses import dataclass

from .rows import NotBuilt, Row

Place = tuple[int, int]


@dataclass(frozen=True)
class Card:
    options: tuple[str, ...]
    """For `ttsim exec`."""
    size: Place
    """Routers in a row and in a column."""
    columns: tuple[int, ...]
    rows: tuple[int, ...]
    banks: tuple[Place, ...]
    """The endpoint by which NoC 0 reaches each of Metalium's DRAM banks."""
    mhz: int

    def logical(self, place: Place) -> Place:
        if place[0] not in self.columns or place[1] not in self.rows:
            raise NotBuilt(f"the card has no core at {place}")
        return self.columns.index(place[0]), self.rows.index(place[1])

    def physical(self, core: Place) -> Place:
        return self.columns[core[0]], self.rows[core[1]]


CARDS = {
    "blackhole": Card(
        ("--board", "p150", "--harvest", "columns=7,10"),
        (17, 12),
        (1, 2, 3, 4, 5, 6, 11, 12, 13, 14, 15, 16),
        (2, 3, 4, 5, 6, 7, 8, 9, 10, 11),
        ((0, 11), (0, 2), (0, 9), (0, 5), (9, 11), (9, 3), (9, 8), (9, 6)),
        1350,
    ),
    "wormhole": Card(
        ("--harvest", "rows=3,11"),
        (10, 12),
        (1, 2, 3, 4, 6, 7, 8, 9),
        (1, 2, 4, 5, 7, 8, 9, 10),
        ((0, 11), (0, 1), (0, 5), (0, 7), (5, 1), (5, 11), (5, 2), (5, 9), (5, 8), (5, 3), (5, 5), (5, 7)),
        1000,
    ),
}


def card(row: Row) -> Card:
    """The vendor does not say what was fused off on its cards, so those rows too run on the ones that are known."""
    if row.arch not in CARDS:
        raise NotBuilt(f"no {row.arch} card is known")
    return CARDS[row.arch]
