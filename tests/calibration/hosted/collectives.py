"""Launches collective operations. `groups.collectives` then reads their times from the simulator's statistics."""

from functools import partial

import ttnn

from ..groups.collectives import is_traced, sizes, topology
from ..groups.launches import TWO_CALLS
from ..rows import Row
from .ops.notation import DTYPES, MEMORIES, Call, Operand
from .ops.regions import measured, replay

TOPOLOGIES = {"line": ttnn.Topology.Linear, "ring": ttnn.Topology.Ring}
# How many semaphores each asynchronous operation takes, beside that of its barrier.
SEMAPHORES = {"all_gather_async": 2, "reduce_scatter_minimal_async": 3}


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


def launch(row: Row, mesh: ttnn.MeshDevice) -> str:
    """Runs the row's workload in a region, and returns the region's name."""
    call = build(row, mesh)
    with measured(mesh) as name:
        call()
        if is_traced(row):
            replay(mesh, call, TWO_CALLS)
    return name
