"""Runs ops in regions, and never waits for the device until the end. Lines that tests look for end in a comment."""

import os
import time
import zlib
from contextlib import suppress

import numpy as np
import ttnn
import ttsim

PAUSE = 0.3


def square(x):
    return ttnn.matmul(x, x)  # helper


@ttsim.region("block")
def block(x):
    y = square(x)  # caller
    with ttsim.region("residual"):
        return y + x  # operator


with ttsim.region("all"):
    with ttsim.region("open"):
        device = ttnn.open_device(device_id=0, trace_region_size=1 << 20)
    values = np.eye(64, dtype=np.float32) / 2
    x = ttnn.to_device(ttnn.Tensor(tensor=values, data_type=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT), device)
    for step in range(3):
        with ttsim.region(f"step {step}, eager"):
            results = [block(x)]
    with suppress(KeyError), ttsim.region("fails"):
        (_,) = (square(x) for _ in range(1))  # generator
        time.sleep(PAUSE)
        raise KeyError
    if "TT_METAL_SLOW_DISPATCH_MODE" not in os.environ:
        with ttsim.region("capture"):
            trace = ttnn.begin_trace_capture(device)
            results.append(block(x))
            ttnn.end_trace_capture(device, trace)
        for replay in range(3):
            with ttsim.region(f"replay {replay}"):
                ttnn.execute_trace(device, trace, blocking=False)
square(x)
print([zlib.crc32(ttnn.to_dtype(result.cpu(), ttnn.float32).to_numpy().tobytes()) for result in results])
ttnn.close_device(device)
