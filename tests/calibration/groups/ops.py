"""Whole TT-NN operations."""

import math
from typing import Any

from ..registry import hosted_group
from ..rows import NotBuilt, Row
from .launches import LAUNCH, P150_GRID, Launch, launches_of, nanoseconds, one_program, session, trace_of


def operations(row: Row) -> int:
    return 2 * math.prod(row.number(key) for key in "MKN")


def gflop(row: Row) -> float:
    if "matmul" in row.text("op", ""):
        a, b = ([int(size) for size in row.text(key).split()[0].strip("[]").split(",")] for key in ("in0", "in1"))
        return 2 * math.prod(a) * b[-1] / 1e9
    if "K" not in row.parameters:
        return 0
    trace = trace_of(row)
    return operations(row) * (1 + (trace.calls if trace else 0)) / 1e9


def is_quick(row: Row) -> bool:
    """Each board has firmware of its own to compile, so these are few. The layer's ops share its kernels."""
    if row.group == "op_pipe":
        return row.measured < 10_000
    if row.group == "op_profile":
        return row.arch == "blackhole" and row.text("op") in ("matmul", "norm") and "width_sharded" in row.text("in0")
    return row.group == "op_gemm" and row.grid == P150_GRID and not trace_of(row) and gflop(row) < 10


def math_span(launch: Launch) -> int:
    """From the first start of a TRISC1 kernel to the last end."""
    cores = [core for tile in launch["tiles"] for core in tile["cores"] if core["core"] == "trisc1"]
    return int(max(core["start"] + core["cycles"] for core in cores) - min(core["start"] for core in cores))


def value(row: Row, region: str, stats: dict[str, Any]) -> float:
    launches = launches_of(region, stats)
    launch = one_program(launches)
    match row.unit:
        case "ns" if trace_of(row):
            return nanoseconds(row, launches[-1]["start"] - launches[-2]["start"])
        case "ns":
            return nanoseconds(row, launch["cycles"])
        case "percent":
            return 100 * row.number("ideal_cycles") / math_span(launch)
        case "TFLOP/s":
            return operations(row) / nanoseconds(row, math_span(launch)) / 1000
    raise NotBuilt(f"an operation is not measured in {row.unit}")


for name in "op_gemm", "op_minimal", "op_pipe", "op_profile", "op_sdpa_decode":
    hosted_group(name, LAUNCH, session, is_quick, value, gflop)
