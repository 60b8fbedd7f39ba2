"""The first things that have to work."""

import numpy as np
import ttnn
from harness import DRAM, L1, ROW_MAJOR, ULP, case, family


@case("smoke")
def open_device(t):
    t.chip.close()
    grid = t.device.compute_with_storage_grid_size()
    banks = t.device.dram_grid_size().x
    # Fast dispatch takes cores for itself, so only a lower bound on the grid holds in both modes.
    facts = np.array([banks, grid.x >= 8, grid.y >= 7], np.int32)
    return facts, [{"blackhole": 8, "wormhole": 12}[t.chip.arch], 1, 1]


@family("smoke", {"round_trip_dram": {"memory": DRAM}, "round_trip_l1": {"memory": L1}})
def round_trip(t, memory):
    tiles, words = t.uniform((96, 160)), t.ints((37, 50), 0, 1 << 32)
    return [(t.put(tiles, memory=memory), tiles), (t.put(words, ttnn.uint32, ROW_MAJOR, memory), words)]


@case("smoke", rtol=ULP, atol=ULP / 2)
def add_one_tile(t):
    a, b = t.uniform((32, 32)), t.uniform((32, 32))
    return ttnn.add(t.put(a), t.put(b)), a + b


@case("smoke", rtol=2 * ULP)
def exp_one_tile(t):
    x = t.uniform((32, 32), -4, 4)
    return ttnn.exp(t.put(x)), np.exp(x)


@case("smoke", rms=0.05)
def matmul_one_tile(t):
    a, b = t.uniform((32, 32)), t.uniform((32, 32))
    return ttnn.matmul(t.put(a), t.put(b)), a @ b


@case("smoke", rms=0.03)
def sum_rows(t):
    x = t.uniform((32, 64))
    return ttnn.sum(t.put(x), dim=-1, keepdim=True), x.sum(-1, keepdims=True)


@case("smoke", rtol=ULP, atol=ULP / 2)
def relaunch_cached_program(t):
    """The second and third launches reuse the program with new buffer addresses."""
    inputs = [(t.uniform((64, 96)), t.uniform((64, 96))) for _ in range(3)]
    return [(ttnn.add(t.put(a), t.put(b)), a + b) for a, b in inputs]
