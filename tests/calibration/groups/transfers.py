"""The NoC and DRAM groups: loops that time themselves under slow dispatch, and whole programs."""

from ..cards import card
from ..registry import Session, hosted_group
from ..rows import Row
from . import launches

QUICK_BYTES = 2 << 20


def session(row: Row) -> Session:
    return Session(card(row).options, all_workers=True)


def is_quick(row: Row) -> bool:
    return row.number("cores", 1) * row.number("count") * row.number("bytes") <= QUICK_BYTES


def is_short(row: Row) -> bool:
    """Other quick rows use these two boards, whose firmware is then compiled."""
    return row.measured < 80_000 and (row.arch == "wormhole" or row.grid == launches.P150_GRID)


for name in "noc_flow", "noc_pair", "noc_mcast", "noc_all", "dram_core", "dram_stream":
    hosted_group(name, f"calibration.hosted.transfers:{name}", session, is_quick)
for name in "dram_vendor", "dram_request":
    hosted_group(name, f"calibration.hosted.transfers:{name}", session)
for name in "noc_place", "dram_place", "dram_pairing", "dram_load", "dram_stagger":
    hosted_group(name, launches.LAUNCH, launches.session, is_short, launches.duration)
