"""Layout changes, indexing and sharding. Values only move, so all but one of these are exact."""

import numpy as np
import ttnn
from harness import BF16, DRAM, FP32, ROW_MAJOR, TILE, ULP, case, family, sharded


def row(shape, op, want=np.asarray, **more):
    return {"shape": shape, "op": op, "want": want, **more}


@family(
    "ops",
    {
        "transpose_tiles": row((2, 64, 96), lambda x: ttnn.transpose(x, -2, -1), lambda x: x.swapaxes(-2, -1)),
        "transpose_fp32": row((50, 70), lambda x: ttnn.transpose(x, 0, 1), np.transpose, dtype=FP32),
        "transpose_heads": row((1, 5, 40, 64), lambda x: ttnn.transpose(x, 1, 2), lambda x: x.swapaxes(1, 2)),
        "permute_row_major": row(
            (2, 3, 20, 24), lambda x: ttnn.permute(x, (0, 2, 3, 1)), lambda x: x.transpose(0, 2, 3, 1), layout=ROW_MAJOR
        ),
        "reshape_tiles": row((6, 40, 24), lambda x: ttnn.reshape(x, (60, 96)), lambda x: x.reshape(60, 96)),
        "slice_tiles": row((2, 96, 128), lambda x: x[1:2, 32:96, 64:128], lambda x: x[1:2, 32:96, 64:128]),
        "slice_strided": row((30, 70), lambda x: x[3:29:2, 5:66:3], lambda x: x[3:29:2, 5:66:3], layout=ROW_MAJOR),
        "pad_row_major": row(
            (1, 1, 20, 30),
            lambda x: ttnn.pad(x, [(0, 0), (0, 0), (2, 3), (0, 10)], 1.5),
            lambda x: np.pad(x, [(0, 0), (0, 0), (2, 3), (0, 10)], constant_values=1.5),
            layout=ROW_MAJOR,
        ),
        "tilize_bf16": row((64, 160), ttnn.tilize, layout=ROW_MAJOR),
        "tilize_fp32": row((64, 64), ttnn.tilize, layout=ROW_MAJOR, dtype=FP32),
        "tilize_padded_3x4": row((3, 4), lambda x: ttnn.to_layout(x, TILE), layout=ROW_MAJOR),
        "untilize_bf16": row((64, 160), ttnn.untilize),
        "untilize_unpadded": row((100, 50), lambda x: ttnn.to_layout(x, ROW_MAJOR)),
    },
)
def move(t, shape, op, want, dtype=BF16, layout=TILE):
    x = t.uniform(shape, dtype=dtype)
    return op(t.put(x, dtype, layout)), want(x)


@case("ops")
def concat_widths(t):
    parts = [t.uniform((64, width)) for width in (32, 96, 64)]
    return ttnn.concat([t.put(p) for p in parts], dim=-1), np.concatenate(parts, -1)


@case("ops")
def embedding_lookup(t):
    table, ids = t.uniform((300, 64)), t.ints((2, 32), 0, 300)
    return ttnn.embedding(t.put(ids, ttnn.uint32, ROW_MAJOR), t.put(table, layout=ROW_MAJOR), layout=TILE), table[ids]


HEIGHT = sharded("HEIGHT", (32, 128), 4, 1)
WIDTH = sharded("WIDTH", (128, 32), 2, 2)
BLOCK = sharded("BLOCK", (32, 64), 2, 4)


@family(
    "ops",
    {
        "shard_height_and_back": {"route": [DRAM, HEIGHT, DRAM]},
        "shard_width_row_major": {"route": [DRAM, WIDTH, DRAM], "layout": ROW_MAJOR},
        "reshard_height_block_width": {"route": [HEIGHT, BLOCK, WIDTH]},
    },
)
def shard(t, route, layout=TILE):
    x = t.uniform((1, 1, 128, 128))
    stops = [t.put(x, layout=layout, memory=route[0])]
    for memory in route[1:]:
        stops.append(ttnn.to_memory_config(stops[-1], memory))
    return [(stop, x) for stop in stops[1:]]


@case("ops", rtol=ULP, atol=ULP / 2)
def add_block_sharded(t):
    a, b = t.uniform((1, 1, 128, 128)), t.uniform((1, 1, 128, 128))
    return ttnn.add(t.put(a, memory=BLOCK), t.put(b, memory=BLOCK), memory_config=BLOCK), a + b
