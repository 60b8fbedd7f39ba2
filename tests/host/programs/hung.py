"""Launches a kernel that hangs, says so, and waits for it."""

import kernels
import ttnn

device = ttnn.open_device(device_id=0)
kernels.launch(device, "hang")
print("launched", flush=True)
ttnn.synchronize_device(device)
