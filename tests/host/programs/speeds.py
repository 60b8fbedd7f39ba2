"""A chain of operations, one launch each. Prints a CRC-32 of every result.

With a seed, it chooses each launch's speed at random, and prints a second line with a 0 for timed or a 1 for instant.
With `unsynchronized` too, it does not wait for the launches before it switches.
"""

import ctypes
import os
import random
import sys
import zlib

import numpy as np
import ttnn

LAUNCHES = 12

set_speed = ctypes.CDLL(os.environ["TT_METAL_SIMULATOR"]).libttsim_set_speed
chooser = random.Random(int(sys.argv[1])) if sys.argv[1:] else None
speeds = [chooser.randrange(2) for _ in range(LAUNCHES)] if chooser else []

device = ttnn.open_device(device_id=0)
values = np.random.default_rng(0).normal(0, 0.2, (64, 64)).astype(np.float32)
weights = ttnn.to_device(ttnn.Tensor(tensor=values, data_type=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT), device)
operations = [lambda x: ttnn.matmul(x, weights), lambda x: ttnn.add(x, weights), lambda x: ttnn.transpose(x, 0, 1)]
results = [weights]
for index in range(LAUNCHES):
    if speeds:
        if "unsynchronized" not in sys.argv:
            ttnn.synchronize_device(device)
        set_speed(speeds[index])
    results.append(operations[index % len(operations)](results[-1]))
print(*(zlib.crc32(ttnn.to_dtype(result.cpu(), ttnn.float32).to_numpy().tobytes()) for result in results))
print(*speeds)
ttnn.close_device(device)
