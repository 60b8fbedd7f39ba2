"""Launches collective operations. `groups.collectives` then reads their times from the simulator's statistics."""

import itertools
from functools import partial

import ttnn

from ..groups.collectives import is_traced, sizes, topology
from ..rows import Row
from .ops import replay, separate
from .ops.calls import Call
from .ops.notation import DTYPES, Operand

MEMORIES = {"DRAM": ttnn.DRAM_MEMORY_CONFIG, "L1": ttnn.L1_MEMORY_CONFIG}
TOPOLOGIES = {"line": ttnn.Topology.Linear, "ring": ttnn.Topology.Ring}
# How many semaphores each asynchronous operation takes, beside that of its barrier.
SEMAPHORES = {"all_gather_async": 2, "reduce_scatter_minimal_async": 3}

_numbers = itertools.count()


def memory(row: Row, key: str) -> ttnn.MemoryConfig:
    return MEMORIES[row.choice(key, *MEMORIES, default=row.text("memory", "DRAM"))]


def build(row: Row, mesh: ttnn.MeshDevice) -> Call:
    op, dim, axis = row.choice("op", "all_gather", *SEMAPHORES), row.number("dim", 1), row.number("cluster_axis", 1)
    if "in" in row.parameters:
        shape = list(sizes(row, "in"))
    else:
        shape = list(sizes(row, "out"))
        shape[dim] //= mesh.shape[axis]
    tensor = Operand(shape, DTYPES[row.choice("dtype", *DTYPES)], memory=memory(row, "in_memory")).allocate(mesh)
    keywords = {"dim": dim, "cluster_axis": axis, "memory_config": memory(row, "out_memory")}
    if op == "all_gather":
        return partial(ttnn.all_gather, tensor, **keywords)
    grid = mesh.compute_with_storage_grid_size()
    cores = ttnn.num_cores_to_corerangeset(grid.x * grid.y, grid)
    barrier, *semaphores = (ttnn.create_global_semaphore(mesh, cores, 0) for _ in range(1 + SEMAPHORES[op]))
    return partial(
        getattr(ttnn.experimental, op),
        tensor,
        multi_device_global_semaphore=semaphores,
        barrier_semaphore=barrier,
        num_links=row.number("links"),
        topology=TOPOLOGIES[topology(row)],
        **keywords,
    )


def launch(row: Row, mesh: ttnn.MeshDevice) -> int:
    """Runs the row's workload between two separators, and returns the number of that pair."""
    call, number = build(row, mesh), next(_numbers)
    separate(mesh)
    try:
        call()
        if is_traced(row):
            replay(mesh, call)
    finally:
        separate(mesh)
        mesh.clear_program_cache()
    return number
