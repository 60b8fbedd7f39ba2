"""Runs the kernels of `packets.cpp`, which time themselves, on the chips of a mesh."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import ttnn

from ...cards import Place
from ...rows import NotBuilt
from ..transfers.launch import core_set

SOURCE = Path(__file__).with_name("packets.cpp").read_text()
BOX_BYTES = 4352
AREA_WORDS = 16 + 2 * BOX_BYTES // 4
# Senders take the cores of the first row in turn. Streams end in the last of these.
CORES = 5
OPS = "write", "write_inc", "scatter"


class Role(enum.IntEnum):
    """As in the kernel."""

    PING = 0
    ANSWER = 1
    UNICASTS = 2
    MULTICASTS = 3


@dataclass(frozen=True)
class Sender:
    """A core with a connection to one router. Chips are named by their row and column in the mesh."""

    chip: Place
    path: tuple[Place, ...]
    """The chips that its packets reach, nearest first."""
    role: Role
    link: int = 0


def zeroed_areas(mesh: ttnn.MeshDevice) -> ttnn.Tensor:
    row = ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(0, 0), ttnn.CoreCoord(CORES - 1, 0))])
    shards = ttnn.ShardSpec(row, [1, AREA_WORDS], ttnn.ShardOrientation.ROW_MAJOR)
    in_l1 = ttnn.MemoryConfig(ttnn.TensorMemoryLayout.HEIGHT_SHARDED, ttnn.BufferType.L1, shards)
    zeros = ttnn.Tensor(
        tensor=np.zeros((CORES, AREA_WORDS), np.uint32),
        data_type=ttnn.uint32,
        layout=ttnn.ROW_MAJOR_LAYOUT,
        mesh_mapper=ttnn.replicate_tensor_to_mesh_mapper(mesh),
    )
    areas = ttnn.to_device(zeros, mesh, memory_config=in_l1)
    # No chip may be written to by another before it has its zeros.
    ttnn.synchronize_device(mesh)
    return areas


def chip_program(
    mesh: ttnn.MeshDevice, senders: Sequence[Sender], address: int, op: str, size: int, tail: Sequence[int]
) -> ttnn.ProgramDescriptor:
    """`senders` are those of one chip, and `tail` is the end of their plans."""
    if len(senders) >= CORES:
        raise NotBuilt(f"a chip would need {len(senders)} sending cores")
    # Connections add their semaphores to this.
    connections, arguments = ttnn.ProgramDescriptor([], [], []), ttnn.RuntimeArgs()
    for x, sender in enumerate(senders):
        here, there = (mesh.get_fabric_node_id(ttnn.MeshCoordinate(*chip)) for chip in (sender.chip, sender.path[0]))
        target = mesh.worker_core_from_logical_core(ttnn.CoreCoord(0 if sender.role <= Role.ANSWER else CORES - 1, 0))
        plan = [address, sender.role, OPS.index(op), size, len(sender.path), target.x, target.y]
        plan += [there.chip_id, there.mesh_id, *tail]
        connection = ttnn.setup_fabric_connection(here, there, sender.link, connections, ttnn.CoreCoord(x, 0))
        arguments[x][0] = [*map(int, plan), *connection]
    kernel = ttnn.KernelDescriptor(
        kernel_source=SOURCE,
        source_type=ttnn.KernelDescriptor.SourceType.SOURCE_CODE,
        core_ranges=core_set([(x, 0) for x in range(len(senders))]),
        defines=ttnn.get_fabric_kernel_defines(),
        runtime_args=arguments,
        config=ttnn.DataMovementConfigDescriptor(ttnn.DataMovementProcessor.RISCV_0, ttnn.NOC.NOC_0),
    )
    return ttnn.ProgramDescriptor([kernel], connections.semaphores, [])


def launch(
    mesh: ttnn.MeshDevice, senders: Sequence[Sender], op: str, size: int, counts: tuple[int, int]
) -> dict[Sender, tuple[int, int]]:
    """Each sender's cycles for two bursts, with so many packets for each flow."""
    if not 0 < size <= min(BOX_BYTES, ttnn.get_tt_fabric_max_payload_size_bytes()):
        raise NotBuilt(f"a packet cannot have {size} bytes")
    areas, programs = zeroed_areas(mesh), ttnn.MeshProgramDescriptor()
    by_chip = {sender.chip: [it for it in senders if it.chip == sender.chip] for sender in senders}
    for chip, own in by_chip.items():
        partners, place = sum(chip in sender.path for sender in senders), ttnn.MeshCoordinate(*chip)
        program = chip_program(mesh, own, areas.buffer_address(), op, size, [partners, *counts])
        programs[ttnn.MeshCoordinateRange(place, place)] = program
    # A cached program would keep the arguments of an earlier row.
    mesh.clear_program_cache()
    ttnn.generic_op([areas, areas], programs)
    found = [part.to_numpy() for part in ttnn.get_device_tensors(areas.cpu())]
    return {
        sender: (int(words[0]), int(words[1]))
        for (row, column), own in by_chip.items()
        for sender, words in zip(own, found[row * mesh.shape[1] + column], strict=False)
    }
