"""Prints the compute grid and the number of DRAM banks, and multiplies matrices with a tile of the product on each core."""

import numpy as np
import ttnn

device = ttnn.open_device(device_id=0)
grid = device.compute_with_storage_grid_size()
print(f"{grid.x}x{grid.y}", ttnn.get_memory_view(device, ttnn.BufferType.DRAM).num_banks)

random = np.random.default_rng(0)
a, b = (random.integers(-1, 2, shape).astype(np.float32) for shape in [(32 * grid.y, 64), (64, 32 * grid.x)])
x, y = (
    ttnn.to_device(ttnn.Tensor(tensor=it, data_type=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT), device) for it in (a, b)
)
multicasts = ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(
    compute_with_storage_grid_size=grid,
    in0_block_w=2,
    out_subblock_h=1,
    out_subblock_w=1,
    per_core_M=1,
    per_core_N=1,
    transpose_mcast=False,
    fused_activation=None,
)
product = ttnn.matmul(x, y, program_config=multicasts)
np.testing.assert_array_equal(ttnn.to_dtype(product.cpu(), ttnn.float32).to_numpy(), a @ b)
print("right")
ttnn.close_device(device)
