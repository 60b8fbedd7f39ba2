"""Calls those of TT-NN's own operations that the arguments name."""

import sys

import numpy as np
import ttnn

ROWS, TILES = ttnn.ROW_MAJOR_LAYOUT, ttnn.TILE_LAYOUT


def sharded_matmul(x):
    grid = ttnn.CoreGrid(x=2, y=2)
    memory = ttnn.create_sharded_memory_config(x.shape, grid, ttnn.ShardStrategy.BLOCK)
    blocks = {"in0_block_w": 2, "out_subblock_h": 1, "out_subblock_w": 2, "per_core_M": 2, "per_core_N": 2}
    program = ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(
        compute_with_storage_grid_size=(2, 2), transpose_mcast=False, fused_activation=None, **blocks
    )
    return ttnn.matmul(ttnn.to_memory_config(x, memory), x, program_config=program, memory_config=memory)


def dram_sharded_matmul(_):
    """Its senders count on a flush to cover the multicast that they send to themselves. Prints the wrong elements."""
    random, banks, grid = np.random.default_rng(0), device.dram_grid_size().x, ttnn.CoreGrid(x=8, y=4)
    for block in 1, 4:
        a, b = (random.integers(-1, 2, shape).astype(np.float32) for shape in [(32, 1024 * block), (1024 * block, 768)])
        places = ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(0, 0), ttnn.CoreCoord(banks - 1, 0))])
        shards = ttnn.ShardSpec(places, [len(b), 768 // banks], ttnn.ShardOrientation.ROW_MAJOR)
        memories = [
            ttnn.create_sharded_memory_config(a.shape, grid, ttnn.ShardStrategy.WIDTH),
            ttnn.MemoryConfig(ttnn.TensorMemoryLayout.WIDTH_SHARDED, ttnn.BufferType.DRAM, shards),
        ]
        factors = [ttnn.Tensor(tensor=it, data_type=ttnn.bfloat16, layout=TILES) for it in (a, b)]
        product = ttnn.matmul(
            *(ttnn.to_device(it, device, memory) for it, memory in zip(factors, memories, strict=True)),
            program_config=ttnn.MatmulMultiCoreReuseMultiCastDRAMShardedProgramConfig(
                in0_block_w=block, per_core_M=1, per_core_N=1
            ),
            memory_config=ttnn.L1_WIDTH_SHARDED_MEMORY_CONFIG,
        )
        product = ttnn.typecast(ttnn.to_memory_config(product, ttnn.DRAM_MEMORY_CONFIG), ttnn.float32)
        print((product.cpu().to(ROWS).to_numpy() != a @ b).sum())
    return product


def ones(shape, layout):
    values = np.ones(shape, np.float32)
    return ttnn.to_device(ttnn.Tensor(tensor=values, data_type=ttnn.bfloat16, layout=layout), device)


def bilinear_upsample(_):
    """Its compute kernel pops weights for which it has not waited."""
    return ttnn.upsample(ones((1, 8, 8, 32), ROWS), 2, mode="bilinear")


def conv3d(_):
    """It tilizes a buffer that has fewer rows than a tile."""
    blocks = {"C_in_block": 32, "C_out_block": 32, "compute_with_storage_grid_size": (4, 4)}
    return ttnn.experimental.conv3d(
        input_tensor=ones((1, 4, 6, 6, 32), ROWS),
        weight_tensor=ones((27 * 32, 32), TILES),
        dtype=ttnn.bfloat16,
        output_channels=32,
        kernel_size=(3, 3, 3),
        config=ttnn.Conv3dConfig(weights_dtype=ttnn.bfloat16, output_layout=ROWS, **blocks),
    )


def flash_decode(_):
    q, k, v = (ones(shape, TILES) for shape in [(1, 2, 8, 64), (2, 1, 128, 64), (2, 1, 128, 64)])
    config = ttnn.SDPAProgramConfig(compute_with_storage_grid_size=(4, 2), q_chunk_size=32, k_chunk_size=32)
    return ttnn.transformer.scaled_dot_product_attention_decode(q, k, v, cur_pos=[127, 127], program_config=config)


OPERATIONS = {
    "bilinear_upsample": bilinear_upsample,
    "conv3d": conv3d,
    "dram_sharded_matmul": dram_sharded_matmul,
    "flash_decode": flash_decode,
    "sharded_matmul": sharded_matmul,
    "rms_norm": ttnn.rms_norm,
    "exp": lambda x: ttnn.exp(x, fast_and_approximate_mode=True),
}

device = ttnn.open_device(device_id=0, l1_small_size=32768)
for name in sys.argv[1:]:
    OPERATIONS[name](ones((128, 128), TILES)).cpu()
ttnn.close_device(device)
