"""Whole TT-NN operations, under fast dispatch as on the cards. `hosted.ops` launches them."""

import math
from typing import Any

from ..registry import Session, hosted_group
from ..rows import NotBuilt, Row

Launch = dict[str, Any]

SEPARATOR = "separator"
NOT_WORKLOAD = ("metric", "ideal_cycles", "grid", "mhz", "date", "recorded_before")
# From the start of one call to the start of the next is a whole period of a longer trace.
TRACED_CALLS = 2
TRACE_REGION_BYTES = 8 << 20
P150_GRID = 13, 10
# No source says what its card had fused off. These are the columns of the one p150 for which it is known.
FUSED_COLUMNS = "7", "10"


def session(row: Row) -> Session:
    board = "n150" if row.arch == "wormhole" else "p100" if "p100" in row.board else "p150"
    options, variables = ["--board", board], []
    if row.grid and "in use" in row.board:
        last_core = ",".join(str(size - 1) for size in row.grid)
        variables.append(("TT_METAL_CORE_GRID_OVERRIDE_TODEPRECATE", last_core))
    if board == "p150":
        # These cards had all 14 columns, as before firmware 19.5.0, unless their grid shows otherwise.
        lacking = P150_GRID[0] - row.grid[0] if row.grid and "in use" not in row.board else 0
        options += "--harvest", f"columns={','.join(FUSED_COLUMNS[: max(lacking, 0)]) or 'none'}"
    device = (("trace_region_size", TRACE_REGION_BYTES),)
    return Session(tuple(options), tuple(variables), slow_dispatch=False, device=device)


def operations(row: Row) -> int:
    return 2 * math.prod(row.number(key) for key in "MKN")


def gflop(row: Row) -> float:
    if "matmul" in row.text("op", ""):
        a, b = ([int(size) for size in row.text(key).split()[0].strip("[]").split(",")] for key in ("in0", "in1"))
        return 2 * math.prod(a) * b[-1] / 1e9
    if "K" not in row.parameters:
        return 0
    return operations(row) * (1 + TRACED_CALLS * is_traced(row)) / 1e9


def is_quick(row: Row) -> bool:
    """Each board has firmware of its own to compile, and other tests have compiled that of the whole chip."""
    return row.group == "op_gemm" and row.grid == P150_GRID and not is_traced(row) and gflop(row) < 10


def is_traced(row: Row) -> bool:
    return row.text("metric", "") == "host time per traced op"


def launches_of(number: int, stats: dict[str, Any], chips: int = 1) -> list[Launch]:
    """Those between a pair of separators. Each chip has launches of its own."""
    launches: list[Launch] = stats.get("launches", [])
    separators = [index for index, launch in enumerate(launches) if SEPARATOR in launch["kernels"]]
    closing = (2 * number + 1) * chips
    if len(separators) < closing + chips:
        raise NotBuilt("the statistics do not hold its launches")
    return launches[separators[closing - 1] + 1 : separators[closing]]


def math_span(launch: Launch) -> int:
    """From the first start of a TRISC1 kernel to the last end."""
    cores = [core for tile in launch["tiles"] for core in tile["cores"] if core["core"] == "trisc1"]
    return int(max(core["start"] + core["cycles"] for core in cores) - min(core["start"] for core in cores))


def value(row: Row, number: int, stats: dict[str, Any]) -> float:
    launches = launches_of(number, stats)
    if len(launches) not in (1, 1 + TRACED_CALLS) or any(it["kernels"] != launches[0]["kernels"] for it in launches):
        raise NotBuilt(f"TT-NN makes it of several programs: {'; '.join(', '.join(it['kernels']) for it in launches)}")
    cycle_ns = 1000 / row.number("mhz")
    match row.unit:
        case "ns" if is_traced(row):
            return int(launches[-1]["start"] - launches[-2]["start"]) * cycle_ns
        case "ns":
            return int(launches[0]["cycles"]) * cycle_ns
        case "percent":
            return 100 * row.number("ideal_cycles") / math_span(launches[0])
        case "TFLOP/s":
            return operations(row) / (math_span(launches[0]) * cycle_ns) / 1000
    raise NotBuilt(f"an operation is not measured in {row.unit}")


for name in "op_gemm", "op_minimal", "op_pipe", "op_profile":
    hosted_group(name, "calibration.hosted.ops:launch", session, is_quick, value, gflop)
