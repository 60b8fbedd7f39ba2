"""With the device open, runs the command in its arguments, and then launches a matmul."""

import subprocess
import sys

import numpy as np
import ttnn

device = ttnn.open_device(device_id=0)
ones = ttnn.Tensor(tensor=np.ones((64, 64), np.float32), data_type=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT)
x = ttnn.to_device(ones, device)
subprocess.run(sys.argv[1:], check=True)
ttnn.matmul(x, x).cpu()
ttnn.close_device(device)
