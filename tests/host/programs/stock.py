"""Calls the one of TT-NN's own operations that the argument names."""

import sys

import numpy as np
import ttnn

OPERATIONS = {"rms_norm": ttnn.rms_norm, "exp": lambda x: ttnn.exp(x, fast_and_approximate_mode=True)}

device = ttnn.open_device(device_id=0)
ones = ttnn.Tensor(tensor=np.ones((32, 64), np.float32), data_type=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT)
OPERATIONS[sys.argv[1]](ttnn.to_device(ones, device)).cpu()
ttnn.close_device(device)
