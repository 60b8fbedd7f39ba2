"""Launches a kernel that blocks, and computes for a while before it waits for that kernel."""

import time

import kernels
import ttnn

device = ttnn.open_device(device_id=0)
kernels.launch(device, "hang")
end = time.monotonic() + 3
while time.monotonic() < end:
    pass
print("computed", flush=True)
ttnn.synchronize_device(device)
