"""Runs an addition and an all-gather on two chips: once, and then in two replays of a trace. Last, one chip adds alone."""

import numpy as np
import ttnn
import ttsim

ttnn.set_fabric_config(ttnn.FabricConfig.FABRIC_1D)
mesh = ttnn.open_mesh_device(ttnn.MeshShape(1, 2), trace_region_size=1 << 20)
ones = np.ones((1, 1, 32, 64), np.float32)
mapper = ttnn.shard_tensor_to_mesh_mapper(mesh, 3)
halves = ttnn.Tensor(tensor=ones, data_type=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, mesh_mapper=mapper)
x = ttnn.to_device(halves, mesh)


def step():
    return ttnn.all_gather(x + x, 3, cluster_axis=1, topology=ttnn.Topology.Linear)


with ttsim.region("first"):
    step()
trace = ttnn.begin_trace_capture(mesh)
y = step()
ttnn.end_trace_capture(mesh, trace)
for number in range(2):
    with ttsim.region(f"replay {number}"):
        ttnn.execute_trace(mesh, trace, blocking=False)
for copy in ttnn.get_device_tensors(y.cpu()):
    np.testing.assert_array_equal(ttnn.to_dtype(copy, ttnn.float32).to_numpy(), 2 * ones)

with ttsim.region("alone"):
    half = ttnn.get_device_tensors(x)[1]
    (half + half).cpu()
ttnn.close_mesh_device(mesh)
