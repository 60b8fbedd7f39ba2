"""The workloads that time TT-Metalium's fabric, with its own routers."""

from collections import Counter
from itertools import pairwise

import ttnn

from ...cards import Place, card
from ...rows import NotBuilt, Row
from .launch import OPS, Role, Sender, launch

SAMPLES = 64
# Packets on the busiest link. The growth of the time between these bursts stands for the sources' 20,000 a flow.
BURSTS = 192, 1216


def lines(mesh: ttnn.MeshDevice) -> list[list[Place]]:
    """The mesh's rows, then its columns."""
    rows, columns = mesh.shape
    across = [[(row, column) for column in range(columns)] for row in range(rows)]
    return [line for line in (*across, *map(list, zip(*across, strict=True))) if len(line) > 1]


def ring(mesh: ttnn.MeshDevice) -> list[Place]:
    rows, columns = mesh.shape
    if rows != 2 or columns < 2:
        raise NotBuilt(f"no ring is known in a mesh of {rows}x{columns}")
    return [(0, column) for column in range(columns)] + [(1, column) for column in reversed(range(columns))]


def paths(mesh: ttnn.MeshDevice, fabric: str) -> list[list[Place]]:
    """For each chip and direction: the chip, and then all others that lie that way."""
    if fabric == "ring":
        return [way[at:] + way[:at] for way in (ring(mesh), ring(mesh)[::-1]) for at in range(len(way))]
    return [way[at:] for line in lines(mesh) for way in (line, line[::-1]) for at in range(len(way) - 1)]


def ping(row: Row, mesh: ttnn.MeshDevice) -> float:
    if row.number("hops") != 1:
        raise NotBuilt("only neighbours are pinged")
    near, far, *_ = lines(mesh)[0]
    asks, answers = Sender(near, (far,), Role.PING), Sender(far, (near,), Role.ANSWER)
    cycles = launch(mesh, [asks, answers], row.choice("op", *OPS), row.number("bytes"), (SAMPLES, 0))
    return (cycles[asks][0] - cycles[answers][0]) / SAMPLES * 1000 / card(row).mhz


def stream(row: Row, mesh: ttnn.MeshDevice) -> float:
    """The rate of the busiest link."""
    pattern = row.choice("pattern", "one_sender", "neighbours", "multicast")
    role = Role.MULTICASTS if pattern == "multicast" else Role.UNICASTS
    senders = [
        Sender(chip, tuple(others[:1] if pattern == "neighbours" else others), role, link)
        for chip, *others in paths(mesh, row.choice("fabric", "line", "ring"))
        for link in range(row.number("links", 1))
        if pattern != "one_sender" or chip == (0, 0)
    ]
    flows: Counter[tuple[tuple[Place, Place], int]] = Counter()
    for sender in senders:
        for passed, hop in enumerate(pairwise((sender.chip, *sender.path))):
            flows[hop, sender.link] += 1 if role == Role.MULTICASTS else len(sender.path) - passed
    size, busiest = row.number("bytes"), max(flows.values())
    few, many = (packets // busiest for packets in BURSTS)
    cycles = launch(mesh, senders, row.choice("op", *OPS, default="write"), size, (few, many))
    short, long = (max(times[burst] for times in cycles.values()) for burst in (0, 1))
    return busiest * (many - few) * size / (long - short) * card(row).mhz / 1000
