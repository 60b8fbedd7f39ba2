"""The matrix unit: fidelities, formats, accumulation modes and the ways work is spread over cores."""

import numpy as np
import reference as ref
import ttnn
from harness import BF16, BFP4, BFP8, FP32, ROW_MAJOR, case, compute_config, family, sharded


def blocks(columns, rows, k, m, n):
    """A grid of cores that each make m x n output tiles, k tiles of the inner dimension at a time."""
    grid = ttnn.CoreCoord(columns, rows)
    sizes = {"in0_block_w": k, "out_subblock_h": 1, "out_subblock_w": min(n, 2), "per_core_M": m, "per_core_N": n}
    return {"compute_with_storage_grid_size": grid, **sizes}


def mcast_2d(*sizes, transpose=False):
    return ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(**blocks(*sizes), transpose_mcast=transpose)


def mcast_1d(*sizes, in0):
    return ttnn.MatmulMultiCoreReuseMultiCast1DProgramConfig(
        **blocks(*sizes), fuse_batch=in0 is not None, mcast_in0=in0 is not False
    )


ONE_CORE = ttnn.MatmulMultiCoreReuseProgramConfig(**blocks(1, 1, 1, 2, 2))
SECOND_CONTEXT = {"wormhole": "the vendor simulator refuses an UNPACR that names configuration context 1"}


@family(
    "ops",
    {
        "matmul_lofi": {"program": ONE_CORE, "fidelity": "LoFi", "rms": 0.2},
        "matmul_hifi2": {"program": ONE_CORE, "fidelity": "HiFi2"},
        "matmul_hifi3": {"program": ONE_CORE, "fidelity": "HiFi3"},
        "matmul_hifi4": {"program": ONE_CORE, "fidelity": "HiFi4"},
        "matmul_fp32_dest": {"program": ONE_CORE, "fp32": True, "out": FP32, "rms": 0.005},
        "matmul_packer_l1_acc": {"program": mcast_2d(2, 2, 1, 1, 1), "l1_acc": True},
        "matmul_packer_l1_acc_fp32": {
            "program": mcast_2d(2, 2, 1, 1, 1),
            "l1_acc": True,
            "fp32": True,
            "rms": 0.02,
            "no_golden": SECOND_CONTEXT,
        },
        "matmul_fp32_inputs": {
            "types": (FP32, FP32),
            "out": FP32,
            "fp32": True,
            "rms": 0.01,
            "no_golden": SECOND_CONTEXT,
        },
        "matmul_bfp8": {"types": (BFP8, BFP8), "out": BFP8, "fidelity": "HiFi2", "rms": 0.15},
        "matmul_bf16_by_bfp4": {"types": (BF16, BFP4), "fidelity": "LoFi", "rms": 0.12},
        "matmul_multi_core": {"a": (256, 128), "b": (128, 192)},
        "matmul_mcast_2d": {"a": (256, 192), "b": (192, 256), "program": mcast_2d(4, 4, 2, 2, 2)},
        "matmul_mcast_1d_in0": {"a": (32, 256), "b": (256, 512), "program": mcast_1d(4, 2, 2, 1, 2, in0=True)},
        "matmul_mcast_1d_in1": {"a": (512, 128), "b": (128, 64), "program": mcast_1d(4, 2, 2, 2, 2, in0=False)},
        "matmul_batched": {"a": (2, 3, 64, 96), "b": (2, 3, 96, 32)},
        "matmul_unaligned": {"a": (45, 77), "b": (77, 19)},
    },
    rms=0.1,
)
def matmul(t, a=(64, 128), b=(128, 64), types=(BF16, BF16), out=BF16, program=None, **modes):
    a, b = t.uniform(a, dtype=types[0]), t.uniform(b, dtype=types[1])
    options = {"dtype": out, "program_config": program, "compute_kernel_config": compute_config(**modes)}
    return ttnn.matmul(t.put(a, types[0]), t.put(b, types[1]), **options), a @ b


@case("ops", rms=0.08)
def matmul_transposed(t):
    a, b = t.uniform((96, 64)), t.uniform((128, 96))
    return ttnn.matmul(t.put(a), t.put(b), transpose_a=True, transpose_b=True), a.T @ b.T


@case("ops", rms=0.08)
def matmul_block_sharded(t):
    a, b = t.uniform((1, 1, 128, 128)), t.uniform((1, 1, 128, 128))
    memory = sharded("BLOCK", (64, 64), 2, 2)
    options = {
        "program_config": mcast_2d(2, 2, 2, 2, 2),
        "memory_config": memory,
        "compute_kernel_config": compute_config(),
    }
    return ttnn.matmul(t.put(a, memory=memory), t.put(b), **options), a @ b


@case("ops", rms=0.1)
def linear_bias_relu(t):
    x, w, bias = t.uniform((64, 160)), t.weights((160, 96)), t.uniform((1, 96))
    options = {"activation": "relu", "core_grid": ttnn.CoreGrid(x=3, y=2), "compute_kernel_config": compute_config()}
    return ttnn.linear(t.put(x), t.put(w), bias=t.put(bias), **options), ref.relu(x @ w + bias)


@case("ops", rms=0.12)
def sparse_matmul_experts(t):
    """Two groups of tokens, each routed to two of four experts; the other products stay zero."""
    tokens, experts = t.uniform((1, 2, 32, 128)), t.weights((1, 4, 128, 64))
    routing = np.array([[1, 0, 0, 1], [0, 1, 0, 1]]).reshape(1, 2, 1, 4)
    got = ttnn.sparse_matmul(
        t.put(tokens),
        t.put(experts),
        sparsity=t.put(routing, layout=ROW_MAJOR),
        nnz=4,
        program_config=mcast_1d(2, 1, 2, 1, 1, in0=None),
        compute_kernel_config=compute_config(),
    )
    return got, tokens[:, :, None, None] @ experts * routing[..., None, None]
