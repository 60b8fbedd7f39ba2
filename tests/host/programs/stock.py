"""Calls the one of TT-NN's own operations that the argument names."""

import sys

import numpy as np
import ttnn


def sharded_matmul(x):
    grid = ttnn.CoreGrid(x=2, y=2)
    memory = ttnn.create_sharded_memory_config(x.shape, grid, ttnn.ShardStrategy.BLOCK)
    blocks = {"in0_block_w": 2, "out_subblock_h": 1, "out_subblock_w": 2, "per_core_M": 2, "per_core_N": 2}
    program = ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(
        compute_with_storage_grid_size=(2, 2), transpose_mcast=False, fused_activation=None, **blocks
    )
    return ttnn.matmul(ttnn.to_memory_config(x, memory), x, program_config=program, memory_config=memory)


OPERATIONS = {
    "sharded_matmul": sharded_matmul,
    "rms_norm": ttnn.rms_norm,
    "exp": lambda x: ttnn.exp(x, fast_and_approximate_mode=True),
}

device = ttnn.open_device(device_id=0)
ones = ttnn.Tensor(tensor=np.ones((128, 128), np.float32), data_type=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT)
OPERATIONS[sys.argv[1]](ttnn.to_device(ones, device)).cpu()
ttnn.close_device(device)
