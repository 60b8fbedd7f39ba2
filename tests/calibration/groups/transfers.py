"""The NoC and DRAM groups, under slow dispatch. `hosted.transfers` launches them."""

from ..cards import card
from ..registry import Session, hosted_group
from ..rows import Row

QUICK_BYTES = 2 << 20


def session(row: Row) -> Session:
    return Session(card(row).options, all_workers=True)


def is_quick(row: Row) -> bool:
    return row.number("cores", 1) * row.number("count") * row.number("bytes") <= QUICK_BYTES


for name in "noc_flow", "noc_pair", "noc_mcast", "noc_all", "dram_core", "dram_stream":
    hosted_group(name, f"calibration.hosted.transfers:{name}", session, is_quick)
hosted_group("dram_vendor", "calibration.hosted.transfers:dram_vendor", session)
