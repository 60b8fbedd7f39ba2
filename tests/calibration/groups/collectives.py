"""Collective operations of TT-NN, under fast dispatch. `hosted.collectives` launches them."""

import math
import statistics
from pathlib import Path
from typing import Any

from ..cards import card
from ..registry import Session, hosted_group
from ..rows import NotBuilt, Row
from .fabric import BOARDS, FABRICS
from .launches import TRACE_REGION_BYTES, TWO_CALLS, launches_of

EIGHT_P150 = Path(__file__).parents[1] / "eight_p150.yaml"
L1_SMALL_BYTES = 16384


def sizes(row: Row, key: str) -> tuple[int, ...]:
    """As in `1x4x640x576`."""
    return tuple(int(size) for size in row.text(key).split("x"))


def topology(row: Row) -> str:
    """The source that names none gives ideal times, which are those of a ring with two links."""
    return row.choice("topology", "line", "ring", default="ring")


def is_traced(row: Row) -> bool:
    return row.choice("traced", "yes", "no", default="no") == "yes"


def session(row: Row) -> Session:
    if row.board.startswith("8 x p150"):
        options = "--cluster", str(EIGHT_P150)
    elif row.board in BOARDS:
        options = "--board", BOARDS[row.board]
    else:
        raise NotBuilt(f"no board stands for `{row.board}`")
    device = ("trace_region_size", TRACE_REGION_BYTES), ("l1_small_size", L1_SMALL_BYTES)
    return Session(options, slow_dispatch=False, device=device, fabric=FABRICS[topology(row)], mesh=sizes(row, "mesh"))


def value(row: Row, region: str, stats: dict[str, Any]) -> float:
    """The last call's kernel duration, as a mean over the chips."""
    chips, calls = math.prod(sizes(row, "mesh")), 1 + TWO_CALLS.calls * is_traced(row)
    launches = launches_of(region, stats)
    if len(launches) != chips * calls:
        raise NotBuilt(f"{calls} calls on {chips} chips made {len(launches)} launches")
    last = {launch["chip"]: int(launch["cycles"]) for launch in launches}
    return statistics.fmean(last.values()) * 1000 / card(row).mhz


hosted_group("op_ccl", "calibration.hosted.collectives:launch", session, finish=value)
