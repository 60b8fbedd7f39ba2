"""Reductions, normalisation, ordering and attention."""

import numpy as np
import reference as ref
import ttnn
from harness import BF16, FP32, ROW_MAJOR, ULP, case, compute_config, family


def row(op, want, shape, dim, **more):
    return {"op": op, "want": want, "shape": shape, "dim": dim, **more}


@family(
    "ops",
    {
        "sum_columns_unaligned": row(ttnn.sum, np.sum, (2, 100, 50), -2),
        "sum_batches": row(ttnn.sum, np.sum, (5, 2, 32, 64), 0),
        "sum_rows_fp32": row(ttnn.sum, np.sum, (64, 256), -1, dtype=FP32, rms=0.004),
        "mean_whole_planes": row(ttnn.mean, np.mean, (2, 3, 64, 96), (-2, -1)),
        "max_rows": row(ttnn.max, np.max, (70, 130), -1, rms=0),
        "min_columns": row(ttnn.min, np.min, (96, 64), -2, rms=0),
    },
    rms=0.03,
)
def reduce(t, op, want, shape, dim, dtype=BF16):
    x = t.uniform(shape, -1, 2, dtype)
    return op(t.put(x, dtype), dim=dim, keepdim=True), want(x, axis=dim, keepdims=True)


@case("ops", rms=0.05)
def cumsum_rows(t):
    x = t.uniform((32, 64))
    return ttnn.cumsum(t.put(x), dim=-1), x.cumsum(-1)


@family(
    "ops",
    {
        "softmax_rows": {"shape": (2, 2, 64, 128), "dim": -1},
        "softmax_unaligned_fp32_dest": {"shape": (1, 1, 37, 90), "dim": -1, "fp32": True},
    },
    rtol=0.08,
)
def softmax(t, shape, dim, **modes):
    x = t.uniform(shape, -4, 4)
    return ttnn.softmax(t.put(x), dim=dim, compute_kernel_config=compute_config(**modes)), ref.softmax(x, dim)


@case("ops", rms=0.06)
def layer_norm_affine(t):
    x, gain, bias = t.uniform((64, 256), -1, 3), t.uniform((1, 256), 0.5, 1.5), t.uniform((1, 256))
    return ttnn.layer_norm(t.put(x), weight=t.put(gain), bias=t.put(bias), epsilon=1e-5), ref.layer_norm(
        x
    ) * gain + bias


@case("ops", rtol=4 * ULP)
def rms_norm_scaled(t):
    x, gain = t.uniform((64, 192), -2, 2), t.uniform((1, 192), 0.5, 1.5)
    return ttnn.rms_norm(t.put(x), weight=t.put(gain), epsilon=1e-5), ref.rms_norm(x) * gain


@case("ops")
def argmax_rows(t):
    x = t.distinct((1, 1, 24, 100))
    return ttnn.argmax(t.put(x, layout=ROW_MAJOR), dim=-1), x.argmax(-1)


@case("ops")
def topk_rows(t):
    x = t.distinct((1, 1, 32, 128))
    values, indices = ttnn.topk(t.put(x), k=32, dim=-1, largest=True, sorted=True)
    return [(values, -np.sort(-x)[..., :32]), (indices, np.argsort(-x)[..., :32])]


@case("ops")
def sort_rows(t):
    x = t.distinct((32, 128))
    values, indices = ttnn.sort(t.put(x), dim=-1)
    return [(values, np.sort(x)), (indices, np.argsort(x))]


@family(
    "ops",
    {
        "sdpa_causal": {"causal": True, "kv_heads": 2},
        "sdpa_grouped_queries": {"causal": False, "kv_heads": 1},
    },
    rms=0.3,
)
def sdpa(t, causal, kv_heads):
    q, k, v = (t.uniform((1, heads, 128, 64), -2, 2) for heads in (2, kv_heads, kv_heads))
    program = ttnn.SDPAProgramConfig(
        compute_with_storage_grid_size=ttnn.CoreCoord(2, 2), q_chunk_size=64, k_chunk_size=64
    )
    got = ttnn.transformer.scaled_dot_product_attention(
        *map(t.put, (q, k, v)), is_causal=causal, program_config=program
    )
    return got, ref.attention(q, k, v, causal)
