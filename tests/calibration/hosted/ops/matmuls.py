"""The benchmarks of large matrix products."""

from functools import partial

import ttnn

from .notation import DTYPES, Call, Operand, Params, numbers, switch


def factors(device: ttnn.MeshDevice, params: Params) -> list[ttnn.Tensor]:
    m, k, n = (int(params.pop(key)) for key in "MKN")
    dtype = DTYPES[params.pop("dtype")]
    return [Operand([1, 1, *shape], dtype).allocate(device) for shape in ((m, k), (k, n))]


def gemm(device: ttnn.MeshDevice, params: Params) -> Call:
    del params["fidelity"]  # The source's label for what TT-NN chooses.
    return partial(ttnn.matmul, *factors(device, params))


def minimal(device: ttnn.MeshDevice, params: Params) -> Call:
    keys = "M_block_size", "K_block_size", "N_block_size", "subblock_h", "subblock_w"
    sizes = dict(zip(keys, numbers(params.pop("blocks_M_K_N")) + numbers(params.pop("subblock")), strict=True))
    config = ttnn.MinimalMatmulConfig(**sizes, compute_with_storage_grid_size=device.compute_with_storage_grid_size())
    modes = ttnn.WormholeComputeKernelConfig(
        math_fidelity=getattr(ttnn.MathFidelity, params.pop("fidelity")),
        fp32_dest_acc_en=switch(params.pop("fp32_dest")),
        packer_l1_acc=True,
    )
    matmul = ttnn.experimental.minimal_matmul
    return partial(matmul, *factors(device, params), config=config, compute_kernel_config=modes)
