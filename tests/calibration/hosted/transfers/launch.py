"""Runs the loops of `loops.cpp`, which time themselves."""

import enum
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import ttnn

from ...cards import Card, Place
from ...rows import NotBuilt

SOURCE = Path(__file__).with_name("loops.cpp").read_text()
RESULT_WORDS = 16
PAGE_BYTES = 2048


class Loop(enum.IntEnum):
    """As in the kernel."""

    FLOW = 0
    STREAM = 1
    RAW_STREAM = 2
    PAIR = 3
    ALL = 4
    MULTICAST = 5
    LOOPBACK = 6
    PAGE = 7
    PAGES = 8


@dataclass(frozen=True)
class Job:
    """What one core does. Coordinates are logical."""

    core: Place
    loop: Loop
    write: bool
    targets: Sequence[Place] = ()
    variant: int = 0
    """A flow's virtual channel, whether multicasts are linked, or whether a raw stream's channel is dynamic."""
    bank: int = 0
    offset: int = 0
    """Where its part of each bank starts."""
    extent: int = 0
    """The length of that part, or the receivers of a multicast."""


def core_set(cores: Sequence[Place]) -> ttnn.CoreRangeSet:
    return ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(*core), ttnn.CoreCoord(*core)) for core in cores])


def words(device: ttnn.MeshDevice, rows: int, columns: int, memory: ttnn.MemoryConfig) -> ttnn.Tensor:
    shape = ttnn.Shape([rows, columns])
    return ttnn.allocate_tensor_on_device(shape, ttnn.uint32, ttnn.ROW_MAJOR_LAYOUT, device, memory)


def launch(
    device: ttnn.MeshDevice,
    card: Card,
    jobs: Sequence[Job],
    size: int,
    count: int,
    *,
    ncrisc: bool = False,
    noc: int = 0,
    meet: bool = False,
) -> list[int]:
    """The cycles of each job's `count` transfers of `size` bytes. With `meet`, the cores first wait for each other."""
    places, grid = [job.core for job in jobs], device.compute_with_storage_grid_size()
    for x, y in [*places, *(target for job in jobs for target in job.targets)]:
        if x >= grid.x or y >= grid.y:
            raise NotBuilt(f"core ({x},{y}) is outside the grid of {grid.x}x{grid.y}")
    if len(set(places)) < len(places):
        raise NotBuilt("a core issues more than one flow")
    if min(size, count) < 1:
        raise NotBuilt("there is nothing to transfer")

    def packed(core: Place) -> int:
        translated = device.worker_core_from_logical_core(ttnn.CoreCoord(*core))
        return int(translated.x << 16 | translated.y)

    columns, rows = (1 + max(axis) for axis in zip(*places, strict=True))
    box = ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(0, 0), ttnn.CoreCoord(columns - 1, rows - 1))])
    shards = ttnn.ShardSpec(box, [1, RESULT_WORDS], ttnn.ShardOrientation.ROW_MAJOR)
    in_l1 = ttnn.MemoryConfig(ttnn.TensorMemoryLayout.HEIGHT_SHARDED, ttnn.BufferType.L1, shards)
    results = words(device, columns * rows, RESULT_WORDS, in_l1)
    bank_pages = 1 + max(job.offset + job.extent for job in jobs) // PAGE_BYTES
    dram = words(device, bank_pages * len(card.banks), PAGE_BYTES // 4, ttnn.DRAM_MEMORY_CONFIG)

    arguments, peers = ttnn.RuntimeArgs(), [packed(core) for core in places] if meet and len(jobs) > 1 else []
    for job in jobs:
        plan = [job.loop, job.write, size, count, job.variant, job.bank, dram.buffer_address() + job.offset, job.extent]
        lists = [len(job.targets), len(peers), *map(packed, job.targets), *peers]
        arguments[job.core[0]][job.core[1]] = [results.buffer_address(), *map(int, plan), *lists]
    cores = core_set(places)
    processor = ttnn.DataMovementProcessor.RISCV_1 if ncrisc else ttnn.DataMovementProcessor.RISCV_0
    kernel = ttnn.KernelDescriptor(
        kernel_source=SOURCE,
        source_type=ttnn.KernelDescriptor.SourceType.SOURCE_CODE,
        core_ranges=cores,
        compile_time_args=ttnn.TensorAccessorArgs(dram).get_compile_time_args(),
        runtime_args=arguments,
        config=ttnn.DataMovementConfigDescriptor(processor, ttnn.NOC.NOC_1 if noc else ttnn.NOC.NOC_0),
    )
    # Two buffers. The cores that only take part as targets use nothing at that address.
    page = ttnn.CBFormatDescriptor(buffer_index=0, data_format=ttnn.bfloat16, page_size=PAGE_BYTES)
    total = 2 * math.ceil(size / PAGE_BYTES) * PAGE_BYTES
    scratch = ttnn.CBDescriptor(total_size=total, core_ranges=cores, format_descriptors=[page])
    semaphore = ttnn.SemaphoreDescriptor(id=0, core_ranges=cores, initial_value=0)
    # A cached program would keep the arguments of an earlier row.
    device.clear_program_cache()
    ttnn.generic_op([dram, results], ttnn.ProgramDescriptor(kernels=[kernel], semaphores=[semaphore], cbs=[scratch]))

    found = results.cpu().to_numpy()
    cycles = []
    for x, y in places:
        start, _, end, _, node = map(int, found[y * columns + x][:5])
        if (place := (node & 63, node >> 6 & 63)) != card.physical((x, y)):
            raise NotBuilt(f"core ({x},{y}) is at {place}, and was at {card.physical((x, y))} on the card")
        cycles.append((end - start) % (1 << 32))
    return cycles
