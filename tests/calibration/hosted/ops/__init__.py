"""Launches the workloads of `ops.csv`. `groups.ops` then reads their times from the simulator's statistics."""

import itertools

import ttnn

from ...groups.ops import NOT_WORKLOAD, SEPARATOR, TRACED_CALLS, is_traced
from ...rows import NotBuilt, Row
from .calls import BUILDERS, KERNELS, Call
from .notation import Operand

_numbers = itertools.count()
# Rows that differ only in what they measure share a run.
_done: dict[tuple[str, bool], int] = {}


def launch(row: Row, device: ttnn.MeshDevice) -> int:
    """Runs the row's workload between two separators, and returns the number of that pair."""
    grid = device.compute_with_storage_grid_size()
    if row.grid not in (None, (grid.x, grid.y)):
        raise NotBuilt(f"TT-NN has {grid.x}x{grid.y} cores, but the board is {row.board}")
    params = {key: value for key, value in row.parameters.items() if key not in NOT_WORKLOAD}
    workload, traced = f"{row.group} {params}", is_traced(row)
    for key in (workload, True), (workload, traced):
        if key in _done:
            return _done[key]
    try:
        call = BUILDERS[row.group](device, params)
    except KeyError as key:
        raise NotBuilt(f"{key} is missing from params, or is not known") from None
    if params:
        raise NotBuilt(f"nothing obeys {', '.join(params)}")
    number = next(_numbers)
    separate(device)
    try:
        # Each launch starts with empty instruction caches, so the first is as good as any.
        call()
        if traced:
            replay(device, call)
    finally:
        separate(device)
        device.clear_program_cache()
    _done[workload, traced] = number
    return number


def replay(device: ttnn.MeshDevice, call: Call) -> None:
    trace = ttnn.begin_trace_capture(device)
    for _ in range(TRACED_CALLS):
        call()
    ttnn.end_trace_capture(device, trace)
    ttnn.execute_trace(device, trace)
    ttnn.release_trace(device, trace)


def separate(device: ttnn.MeshDevice) -> None:
    """Launches a kernel that does nothing, on an idle chip."""
    core = ttnn.num_cores_to_corerangeset(1, device.compute_with_storage_grid_size())
    path = str(KERNELS / f"{SEPARATOR}.cpp")
    kernel = ttnn.KernelDescriptor(path, core_ranges=core, config=ttnn.WriterConfigDescriptor())
    unused = Operand([32, 32], ttnn.bfloat16).allocate(device)
    ttnn.synchronize_device(device)
    ttnn.generic_op([unused, unused], ttnn.ProgramDescriptor([kernel], [], []))
    ttnn.synchronize_device(device)
