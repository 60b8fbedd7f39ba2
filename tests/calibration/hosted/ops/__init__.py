"""Launches whole programs. `groups.launches` then reads their times from the simulator's statistics."""

import ttnn

from ...groups.launches import NOT_WORKLOAD, Trace, trace_of
from ...rows import NotBuilt, Row
from . import attention, dispatch, llama, matmuls, pages, profiled
from .notation import Params
from .regions import measured, replay

BUILDERS = {
    "op_gemm": matmuls.gemm,
    "op_minimal": matmuls.minimal,
    "op_pipe": pages.pipe,
    "op_profile": profiled.operation,
    "op_sdpa_decode": attention.decode,
    "op_layer": llama.layer,
    "dram_place": pages.place,
    "noc_place": pages.place,
    "dram_pairing": pages.pairing,
    "dram_load": pages.load,
    "dram_stagger": pages.stagger,
    "fd_launch": dispatch.program,
    "fd_gap": llama.layer,
}

# Rows that differ only in what they measure share a run.
_done: dict[tuple[str, Trace | None], str] = {}


def launch(row: Row, device: ttnn.MeshDevice) -> str:
    """Runs the row's workload in a region, and returns the region's name.

    A builder takes from `params` each key that it obeys, so that what is left shows a row that it has not understood.
    """
    grid = device.compute_with_storage_grid_size()
    if row.grid not in (None, (grid.x, grid.y)):
        raise NotBuilt(f"TT-NN has {grid.x}x{grid.y} cores, but the board is {row.board}")
    params: Params = {key: value for key, value in row.parameters.items() if key not in NOT_WORKLOAD}
    build, trace = BUILDERS[row.group], trace_of(row)
    workload = f"{build.__name__} {params}"
    for (done, its_trace), name in _done.items():
        if done == workload and trace in (None, its_trace):
            return name
    try:
        call = build(device, params)
    except KeyError as key:
        raise NotBuilt(f"{key} is missing from params, or is not known") from None
    if params:
        raise NotBuilt(f"nothing obeys {', '.join(params)}")
    with measured(device) as name:
        # Each launch starts with empty instruction caches, so the first is as good as any.
        call()
        if trace:
            replay(device, call, trace)
    _done[workload, trace] = name
    return name
