"""Fast dispatch: launches, the gaps between ops, and transfers to and from the host."""

import itertools
import statistics
from dataclasses import replace
from typing import Any

from ..cards import card
from ..registry import Session, hosted_group
from ..rows import Row
from .launches import LAUNCH, end, launches_of, nanoseconds, replayed, session


def benchmark_session(row: Row) -> Session:
    """The benchmarks' grids show cards with two columns or rows fused off."""
    return replace(session(row), options=card(row).options, variables=(("TT_METAL_NULL_KERNELS", "1"),))


def period(row: Row, region: str, stats: dict[str, Any]) -> float:
    """From one launch to the next, over the second half of the trace."""
    launches = replayed(launches_of(region, stats))
    steady = launches[len(launches) // 2 :]
    return nanoseconds(row, (steady[-1]["start"] - steady[0]["start"]) / (len(steady) - 1))


def gap(row: Row, region: str, stats: dict[str, Any]) -> float:
    launches = replayed(launches_of(region, stats))
    pairs = itertools.pairwise(launches[len(launches) // 2 :])
    return nanoseconds(row, statistics.median(after["start"] - end(before) for before, after in pairs))


def gigabytes_a_second(row: Row, region: str, stats: dict[str, Any]) -> float:
    before, after = launches_of(region, stats)
    return row.number("total_bytes") / nanoseconds(row, after["start"] - end(before))


hosted_group("fd_launch", LAUNCH, benchmark_session, lambda row: row.measured < 1100, period)
hosted_group("fd_gap", LAUNCH, session, finish=gap)
hosted_group("fd_transfer", "calibration.hosted.ops.dispatch:transfer", benchmark_session, finish=gigabytes_a_second)
