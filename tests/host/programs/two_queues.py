"""Writes inputs through one command queue and computes through the other. Each has a thread that polls for results."""

import numpy as np
import ttnn

COMPUTE, WRITE = 0, 1

device = ttnn.open_device(device_id=0, num_command_queues=2)
values = np.random.default_rng(0).integers(-2, 3, (64, 64)).astype(np.float32)
source = ttnn.Tensor(tensor=values, data_type=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT)
x = ttnn.to_device(source, device)
results = [ttnn.matmul(x, x).cpu()]
for _ in range(6):
    ttnn.wait_for_event(WRITE, ttnn.record_event(device, COMPUTE))
    ttnn.copy_host_to_device_tensor(source, x, WRITE)
    ttnn.wait_for_event(COMPUTE, ttnn.record_event(device, WRITE))
    results.append(ttnn.matmul(x, x).cpu(blocking=False))
ttnn.synchronize_device(device)
for result in results:
    np.testing.assert_array_equal(ttnn.to_dtype(result, ttnn.float32).to_numpy(), values @ values)
ttnn.close_device(device)
print("right")
