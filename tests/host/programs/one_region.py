"""One matmul in a region."""

import numpy as np
import ttnn
import ttsim

device = ttnn.open_device(device_id=0)
ones = ttnn.Tensor(tensor=np.ones((64, 64), np.float32), data_type=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT)
x = ttnn.to_device(ones, device)
with ttsim.region("square"):
    product = ttnn.matmul(x, x)
print("largest:", ttnn.to_dtype(product.cpu(), ttnn.float32).to_numpy().max())
ttnn.close_device(device)
