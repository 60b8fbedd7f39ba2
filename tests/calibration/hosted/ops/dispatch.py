"""The benchmarks of fast dispatch."""

from functools import partial

import numpy as np
import ttnn

from ...rows import Row
from .notation import TILE, Call, Operand, Params, numbers
from .pages import KERNELS, data_movement
from .regions import measured

BUFFER_BYTES = 16
PROCESSORS = {
    "brisc": partial(data_movement, writes=True, noc=0),
    "ncrisc": partial(data_movement, writes=False, noc=1),
    "trisc": ttnn.ComputeConfigDescriptor,
}


def columns_of(first: int, last: int, rows: int) -> ttnn.CoreRangeSet:
    return ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(first, 0), ttnn.CoreCoord(last, rows - 1))])


def program(device: ttnn.MeshDevice, params: Params) -> Call:
    """As in the source, the session has TT-Metalium leave out the kernels' bodies, and wait in their place."""
    columns, rows = numbers(params.pop("cores"))
    names = params.pop("kernels").replace("all", "+".join(PROCESSORS)).split("+")
    own, common, buffers, semaphores, cycles = (
        int(params.pop(key, "0")) for key in ("args", "common_args", "cbs", "semaphores", "kernel_cycles")
    )
    defines = [("KERNEL_BYTES", params.pop("kernel_bytes")), *([("KERNEL_RUN_TIME", str(cycles))] if cycles else [])]
    # The first group is wide, and each of the others is one column.
    wide = columns - int(params.pop("groups", "1"))
    kernels = []
    for number, (first, last) in enumerate([(0, wide), *((x, x) for x in range(wide + 1, columns))]):
        arguments = ttnn.RuntimeArgs()
        for x in range(first, last + 1 if own else first):
            for y in range(rows):
                arguments[x][y] = [0] * own
        kernels += [
            ttnn.KernelDescriptor(
                str(KERNELS / "padded.cpp"),
                core_ranges=columns_of(first, last, rows),
                defines=[*defines, ("GROUP", str(number))],
                runtime_args=arguments,
                common_runtime_args=[0] * common,
                config=PROCESSORS[name](),
            )
            for name in names
        ]
    cores = columns_of(0, columns - 1, rows)
    formats = [ttnn.CBFormatDescriptor(index, ttnn.bfloat16, BUFFER_BYTES) for index in range(buffers)]
    descriptor = ttnn.ProgramDescriptor(
        kernels,
        [ttnn.SemaphoreDescriptor(id=index, core_ranges=cores, initial_value=0) for index in range(semaphores)],
        [ttnn.CBDescriptor(BUFFER_BYTES, cores, [page]) for page in formats],
    )
    unused = Operand([TILE, TILE], ttnn.bfloat16).allocate(device)
    return partial(ttnn.generic_op, [unused, unused], descriptor)


def transfer(row: Row, device: ttnn.MeshDevice) -> str:
    """Moves a buffer between two empty launches, in a region. Returns the region's name."""
    row.choice("buffer", "dram")
    shape = [row.number("total_bytes") // row.number("page_bytes"), row.number("page_bytes") // 4]
    buffer = Operand(shape, ttnn.uint32, ttnn.ROW_MAJOR_LAYOUT).allocate(device)
    data = ttnn.Tensor(tensor=np.zeros(shape, np.uint32), data_type=ttnn.uint32, layout=ttnn.ROW_MAJOR_LAYOUT)
    moves = {"read": buffer.cpu, "write": partial(ttnn.copy_host_to_device_tensor, data, buffer)}
    move = moves[row.choice("op", *moves)]
    mark = program(device, {"cores": "1x1", "kernels": "brisc", "kernel_bytes": "32"})
    mark()
    with measured(device) as name:
        mark()
        move()
        mark()
    return name
