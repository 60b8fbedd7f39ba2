"""Launches a kernel of kernels.py once, and then four times in a row from a trace."""

import sys

import ttnn
from kernels import launch

device = ttnn.open_device(device_id=0, trace_region_size=1 << 20)
unused = ttnn.Tensor([0.0] * 1024, [32, 32], ttnn.bfloat16, ttnn.TILE_LAYOUT, device)
launch(device, sys.argv[1], unused)
ttnn.synchronize_device(device)
trace = ttnn.begin_trace_capture(device)
for _ in range(4):
    launch(device, sys.argv[1], unused)
ttnn.end_trace_capture(device, trace)
ttnn.execute_trace(device, trace)
ttnn.close_device(device)
