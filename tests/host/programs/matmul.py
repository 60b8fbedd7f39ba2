"""A matmul of small integers, which bfloat16 gets exactly. With `trace`, it is captured and replayed on new inputs."""

import sys

import numpy as np
import ttnn

random = np.random.default_rng(0)


def operand():
    values = random.integers(-1, 2, (64, 64)).astype(np.float32)
    return values, ttnn.Tensor(tensor=values, data_type=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT)


def check(product, expected):
    np.testing.assert_array_equal(ttnn.to_dtype(product.cpu(), ttnn.float32).to_numpy(), expected)
    print("right")


device = ttnn.open_device(device_id=0, trace_region_size=1 << 20)
(a, host_a), (b, host_b) = operand(), operand()
x, y = ttnn.to_device(host_a, device), ttnn.to_device(host_b, device)
check(ttnn.matmul(x, y), a @ b)

if "trace" in sys.argv:
    trace = ttnn.begin_trace_capture(device)
    product = ttnn.matmul(x, y)
    ttnn.end_trace_capture(device, trace)
    for _ in range(2):
        a, host_a = operand()
        ttnn.copy_host_to_device_tensor(host_a, x)
        ttnn.execute_trace(device, trace, blocking=True)
        check(product, a @ b)
    ttnn.release_trace(device, trace)
ttnn.close_device(device)
