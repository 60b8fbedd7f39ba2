"""What the groups of whole programs share: the board, the trace, and reading launches from the statistics."""

from dataclasses import dataclass
from typing import Any

from ..registry import Session
from ..rows import NotBuilt, Row

Launch = dict[str, Any]

LAUNCH = "calibration.hosted.ops:launch"
NOT_WORKLOAD = ("metric", "ideal_cycles", "grid", "mhz", "date", "recorded_before")
TRACE_REGION_BYTES = 64 << 20
P150_GRID = 13, 10
# No source says what its card had fused off. These are the columns of the one p150 for which it is known.
FUSED_COLUMNS = "7", "10"


@dataclass(frozen=True)
class Trace:
    calls: int
    replays: int


# From the start of one call or replay to the start of the next is a whole period of a longer run.
TWO_CALLS, TWO_REPLAYS = Trace(2, 1), Trace(1, 2)
# The dispatcher runs ahead of short kernels, so it takes many launches to reach a steady state.
MANY_CALLS = Trace(128, 1)


def trace_of(row: Row) -> Trace | None:
    by_group = {"fd_launch": MANY_CALLS, "fd_gap": TWO_REPLAYS}
    by_metric = {"host time per traced op": TWO_CALLS, "host time per trace replay": TWO_REPLAYS}
    return by_group.get(row.group) or by_metric.get(row.text("metric", ""))


def session(row: Row) -> Session:
    """Fast dispatch, as on the cards."""
    board = "n150" if row.arch == "wormhole" else "p100" if "p100" in row.board else "p150"
    options, variables = ["--board", board], []
    if row.grid and "in use" in row.board:
        last_core = ",".join(str(size - 1) for size in row.grid)
        variables.append(("TT_METAL_CORE_GRID_OVERRIDE_TODEPRECATE", last_core))
    if board == "p150":
        # These cards had all 14 columns, as before firmware 19.5.0, unless their grid shows otherwise.
        lacking = P150_GRID[0] - row.grid[0] if row.grid and "in use" not in row.board else 0
        options += "--harvest", f"columns={','.join(FUSED_COLUMNS[: max(lacking, 0)]) or 'none'}"
    if row.text("placement", "").startswith("bank_"):
        # The source's list of the cores nearest to the banks fits only a chip that lacks this row.
        options += "--harvest", "rows=3"
    device = (("trace_region_size", TRACE_REGION_BYTES),)
    return Session(tuple(options), tuple(variables), slow_dispatch=False, device=device)


def launches_of(region: str, stats: dict[str, Any]) -> list[Launch]:
    launches = [it for it in stats.get("launches", []) if any(around["name"] == region for around in it["regions"])]
    if not launches:
        raise NotBuilt("the statistics do not hold its launches")
    return launches


def replayed(launches: list[Launch]) -> list[Launch]:
    return [launch for launch in launches if launch["op"]["traced"]]


def end(launch: Launch) -> int:
    return int(launch["start"] + launch["cycles"])


def nanoseconds(row: Row, cycles: float) -> float:
    return cycles * 1000 / row.number("mhz")


def one_program(launches: list[Launch]) -> Launch:
    """The first launch, of which any others are replays."""
    if len(launches) - len(replayed(launches)) != 1:
        raise NotBuilt(f"TT-NN makes it of several programs: {'; '.join(', '.join(it['kernels']) for it in launches)}")
    return launches[0]


def duration(row: Row, region: str, stats: dict[str, Any]) -> float:
    """From the first kernel's start to the last one's end."""
    return nanoseconds(row, one_program(launches_of(region, stats))["cycles"])
