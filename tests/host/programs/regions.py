"""Two tokens of a tiny model, the second replayed from a trace. Each has two matmuls of one shape and an addition."""

import numpy as np
import ttnn
import ttsim

device = ttnn.open_device(device_id=0, trace_region_size=1 << 20)
ones = ttnn.Tensor(tensor=np.ones((64, 64), np.float32), data_type=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT)
x = ttnn.to_device(ones, device)


def step() -> ttnn.Tensor:
    products = [ttnn.matmul(x, x) for _ in range(2)]
    return ttnn.add(*products)


with ttsim.region("token 1"):
    step().cpu()
trace = ttnn.begin_trace_capture(device)
total = step()
ttnn.end_trace_capture(device, trace)
with ttsim.region("=Matmul, traced"):
    ttnn.execute_trace(device, trace)
    total.cpu()
ttnn.close_device(device)
