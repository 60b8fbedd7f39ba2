"""A host program: prints the mean seconds of a matmul of each size on every chip, with the fabric idle if asked."""

import sys
import time

import numpy as np
import ttnn

REPEATS = {32: 100, 512: 5}

if sys.argv[1:] == ["fabric"]:
    ttnn.set_fabric_config(ttnn.FabricConfig.FABRIC_1D)
mesh = ttnn.open_mesh_device()
mapper = ttnn.replicate_tensor_to_mesh_mapper(mesh)
for size, repeats in REPEATS.items():
    values = np.random.default_rng(0).random((size, size), np.float32)
    host = ttnn.Tensor(tensor=values, data_type=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, mesh_mapper=mapper)
    x = ttnn.to_device(host, mesh)
    for count in (1, repeats):
        started = time.perf_counter()
        for _ in range(count):
            ttnn.matmul(x, x)
            ttnn.synchronize_device(mesh)
    print(f"seconds for {size}: {(time.perf_counter() - started) / repeats:.9f}")
ttnn.close_mesh_device(mesh)
