"""Gathers a tile from every chip, on the fabric that is named and in so many openings. Prints the count of copies."""

import sys

import numpy as np
import ttnn

fabric, openings = getattr(ttnn.FabricConfig, sys.argv[1]), int(sys.argv[2])
is_ring = fabric == ttnn.FabricConfig.FABRIC_1D_RING
for _ in range(openings):
    ttnn.set_fabric_config(fabric)
    count = ttnn.get_num_devices()
    mesh = ttnn.open_mesh_device(ttnn.MeshShape(1, count))
    whole = (np.arange(32 * 32 * count) % 251).astype(np.float32).reshape(1, 1, 32, -1)
    mapper = ttnn.shard_tensor_to_mesh_mapper(mesh, 3)
    parts = ttnn.Tensor(tensor=whole, data_type=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, mesh_mapper=mapper)
    topology = ttnn.Topology.Ring if is_ring else ttnn.Topology.Linear
    gathered = ttnn.all_gather(ttnn.to_device(parts, mesh), 3, cluster_axis=1, topology=topology)
    copies = ttnn.get_device_tensors(gathered.cpu())
    for copy in copies:
        np.testing.assert_array_equal(ttnn.to_dtype(copy, ttnn.float32).to_numpy(), whole)
    print(len(copies))
    ttnn.close_mesh_device(mesh)
    ttnn.set_fabric_config(ttnn.FabricConfig.DISABLED)
