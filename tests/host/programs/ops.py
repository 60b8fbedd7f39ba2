"""Three launches: a matmul, the same again, and an addition."""

import numpy as np
import ttnn

device = ttnn.open_device(device_id=0)
ones = ttnn.Tensor(tensor=np.ones((64, 64), np.float32), data_type=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT)
x = ttnn.to_device(ones, device)
total = ttnn.add(ttnn.matmul(x, x), ttnn.matmul(x, x))
print(ttnn.to_dtype(total.cpu(), ttnn.float32).to_numpy().max())
ttnn.close_device(device)
