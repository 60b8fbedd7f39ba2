"""A host program: prints the mean seconds of a 32x32 matmul and the wait for it. An argument is the count of them."""

import sys
import time

import numpy as np
import ttnn

WARM_UP, REPEATS = 5, int(sys.argv[1]) if sys.argv[1:] else 200

device = ttnn.open_device(device_id=0)
ones = ttnn.Tensor(tensor=np.ones((32, 32), np.float32), data_type=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT)
x = ttnn.to_device(ones, device)
for repeats in (WARM_UP, REPEATS):
    started = time.perf_counter()
    for _ in range(repeats):
        product = ttnn.matmul(x, x)
        ttnn.synchronize_device(device)
    seconds = (time.perf_counter() - started) / repeats
np.testing.assert_array_equal(ttnn.to_dtype(product.cpu(), ttnn.float32).to_numpy(), 32)
ttnn.close_device(device)
print(f"seconds: {seconds:.9f}")
