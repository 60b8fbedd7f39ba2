"""Unary operations on the vector unit.

The bfloat16 cases feed in every bit pattern: zeros of both signs, denormals, infinities and NaN
included. numpy judges normal inputs inside `domain`; the golden judges all 65,536.
"""

from functools import partial

import numpy as np
import reference as ref
import ttnn
from harness import FP32, ULP, every_bf16, family

ALL, POSITIVE = (-1e30, 1e30), (1e-30, 1e30)
LUT_MODE = dict.fromkeys(["blackhole", "wormhole"], "the vendor simulator refuses SFPLUTFP32 in mode 6")


def approximate(op):
    return partial(op, fast_and_approximate_mode=True)


def row(op, want, domain=ALL, **more):
    return {"op": op, "want": want, "domain": domain, **more}


def inside(x, domain, want):
    judged = (x >= domain[0]) & (x <= domain[1]) & (abs(x) >= 1e-30)
    return np.ma.array(want(np.where(judged, x, domain[1])), mask=~judged)


@family(
    "ops",
    {
        "exp_all_bf16": row(ttnn.exp, np.exp, (-80, 80)),
        "exp_approx_all_bf16": row(approximate(ttnn.exp), np.exp, (-80, 80), rtol=0.06),
        "log_all_bf16": row(ttnn.log, np.log, POSITIVE),
        "sqrt_all_bf16": row(ttnn.sqrt, np.sqrt, POSITIVE),
        "rsqrt_all_bf16": row(ttnn.rsqrt, lambda x: x**-0.5, POSITIVE),
        "rsqrt_approx_all_bf16": row(approximate(ttnn.rsqrt), lambda x: x**-0.5, POSITIVE),
        "reciprocal_all_bf16": row(ttnn.reciprocal, np.reciprocal),
        "sin_all_bf16": row(ttnn.sin, np.sin, (-100, 100), atol=1e-4),
        "atan_all_bf16": row(ttnn.atan, np.arctan),
        "tanh_all_bf16": row(ttnn.tanh, np.tanh),
        "tanh_approx_all_bf16": row(approximate(ttnn.tanh), np.tanh, atol=0.15, no_golden=LUT_MODE),
        "sigmoid_all_bf16": row(ttnn.sigmoid, ref.sigmoid, (-60, 60)),
        "gelu_all_bf16": row(ttnn.gelu, ref.gelu, atol=1e-3),
        "gelu_approx_all_bf16": row(approximate(ttnn.gelu), ref.gelu, (-99, 99), atol=0.03),
        "silu_all_bf16": row(ttnn.silu, ref.silu, (-60, 60)),
        "erf_all_bf16": row(ttnn.erf, ref.erf),
        "relu_all_bf16": row(ttnn.relu, ref.relu, rtol=0),
        "sign_all_bf16": row(ttnn.sign, np.sign, rtol=0),
        "floor_all_bf16": row(ttnn.floor, np.floor, rtol=0),
        "clamp_all_bf16": row(lambda x: ttnn.clamp(x, -0.5, 6.0), lambda x: x.clip(-0.5, 6), rtol=0),
        "power_all_bf16": row(lambda x: ttnn.pow(x, 2.5), lambda x: x**2.5, (1e-9, 1e9)),
    },
    rtol=2 * ULP,
)
def unary_bf16(t, op, want, domain):
    x = every_bf16()
    return op(t.put(x)), inside(x, domain, want)


@family(
    "ops",
    {
        "exp_fp32": row(ttnn.exp, np.exp, (-20, 20)),
        "log_fp32": row(ttnn.log, np.log, (1e-3, 1e3), rtol=1e-5, atol=1e-6),
        "reciprocal_fp32": row(ttnn.reciprocal, np.reciprocal, (-50, 50)),
        "isfinite_fp32": row(ttnn.isfinite, np.isfinite, (-1e6, 1e6), rtol=0),
    },
    rtol=1e-6,
)
def unary_fp32(t, op, want, domain):
    """Half ordinary values and half raw bit patterns, led by signalling and quiet NaNs, infinities and denormals."""
    raw = t.ints((32, 64), 0, 1 << 32).astype(np.uint32)
    edges = np.array(
        [0, 1, 0x007FFFFF, 0x00800000, 0x7F7FFFFF, 0x7F800000, 0x7F800001, 0x7FC00000, 0x7FFFFFFF], np.uint32
    )
    raw[0, :18] = np.concatenate([edges, edges | np.uint32(1 << 31)])
    x = np.concatenate([raw.view(np.float32), t.uniform((32, 64), *domain, FP32).astype(np.float32)])
    return op(t.put(x, FP32)), inside(x.astype(np.float64), domain, want)
