"""Binary and ternary elementwise operations, integers and type conversion."""

import numpy as np
import reference as ref
import ttnn
from harness import BF16, BFP4, BFP8, FP32, L1, ULP, case, every_bf16, family, to_bf16

I32, U32, U16, U8 = ttnn.int32, ttnn.uint32, ttnn.uint16, ttnn.uint8
SHAPE = (64, 96)
SPECIALS = [
    0.0,
    -0.0,
    np.inf,
    -np.inf,
    np.nan,
    2.0**-130,
    -(2.0**-127),
    2.0**-126,
    2.0**127,
    -(2.0**127),
    1,
    -1,
    3,
    0.375,
]


def row(op, want, **more):
    return {"op": op, "want": want, **more}


@family(
    "ops",
    {
        "add_bcast_row": row(ttnn.add, np.add, b=(1, 96)),
        "sub_bcast_column": row(ttnn.subtract, np.subtract, b=(64, 1)),
        "mul_bcast_scalar": row(ttnn.multiply, np.multiply, b=(1, 1)),
        "add_bcast_both_ways": row(ttnn.add, np.add, a=(2, 1, 40, 1), b=(1, 3, 1, 50)),
        "div_bf16": row(ttnn.divide, np.divide, atol=0),
        "maximum_bf16": row(ttnn.maximum, np.maximum, rtol=0, atol=0),
        "greater_bf16": row(ttnn.gt, np.greater, rtol=0, atol=0),
        "mul_fp32": row(ttnn.multiply, np.multiply, dtype=FP32, rtol=2.0**-22, atol=0),
        "add_bfp8": row(ttnn.add, np.add, dtype=BFP8, atol=2.0**-6),
        "mul_bfp4": row(ttnn.multiply, np.multiply, dtype=BFP4, atol=0.13),
    },
    rtol=ULP,
    atol=ULP / 2,
)
def binary(t, op, want, a=SHAPE, b=SHAPE, dtype=BF16):
    a, b = t.uniform(a, dtype=dtype), t.uniform(b, dtype=dtype)
    return op(t.put(a, dtype), t.put(b, dtype)), want(a, b)


@family(
    "ops",
    {
        "add_specials_bf16": row(ttnn.add, np.add, dtype=BF16),
        "mul_specials_bf16": row(ttnn.multiply, np.multiply, dtype=BF16),
        "add_specials_fp32": row(ttnn.add, np.add, dtype=FP32),
    },
    rtol=ULP,
)
def binary_specials(t, op, want, dtype):
    """Every pairing of the awkward values. The chip is not IEEE there, so numpy judges only ordinary ones."""
    values = np.concatenate([SPECIALS, t.uniform((32 - len(SPECIALS),), -100, 100, dtype)])
    a, b = np.meshgrid(values, values)
    ordinary = (abs(a) > 1e-30) & (abs(a) < 1e30) & (abs(b) > 1e-30) & (abs(b) < 1e30)
    return op(t.put(a, dtype), t.put(b, dtype)), np.ma.array(want(a, b), mask=~ordinary)


@case("ops", rtol=ULP, atol=ULP)
def add_fused_relu_in_l1(t):
    a, b = t.uniform((100, 50)), t.uniform((100, 50))
    relu = ttnn.UnaryWithParam(ttnn.UnaryOpType.RELU)
    return ttnn.add(t.put(a, memory=L1), t.put(b), activations=[relu], memory_config=L1), ref.relu(a + b)


@case("ops")
def where_bf16(t):
    condition, a, b = t.ints(SHAPE, 0, 2), t.uniform(SHAPE), t.uniform(SHAPE)
    return ttnn.where(t.put(condition), t.put(a), t.put(b)), np.where(condition, a, b)


@family(
    "ops",
    {
        "add_int32_wraps": row(ttnn.add, lambda a, b: (a + b).astype(np.int32)),
        "mul_int32_wraps": row(ttnn.multiply, lambda a, b: (a * b).astype(np.int32)),
        "less_int32": row(ttnn.lt, np.less),
        "shift_right_int32": row(ttnn.bitwise_right_shift, np.right_shift, b=(0, 32)),
        "xor_uint32": row(ttnn.bitwise_xor, np.bitwise_xor, dtype=U32, a=(0, 1 << 32), b=(0, 1 << 32)),
        "add_uint16": row(ttnn.add, np.add, dtype=U16, a=(0, 1 << 15), b=(0, 1 << 15)),
    },
)
def integer(t, op, want, dtype=I32, a=(1 - (1 << 31), 1 << 31), b=(1 - (1 << 31), 1 << 31)):
    a, b = t.ints(SHAPE, *a), t.ints(SHAPE, *b)
    return op(t.put(a, dtype), t.put(b, dtype)), want(a, b)


@family(
    "ops",
    {
        "typecast_fp32_to_bf16": {"source": FP32, "target": BF16, "want": to_bf16},
        "typecast_fp32_to_int32": {"source": FP32, "target": I32, "span": (-1e6, 1e6), "want": np.trunc},
        "typecast_int32_to_fp32": {"source": I32, "target": FP32, "span": (-(1 << 30), 1 << 30), "rtol": 2.0**-23},
        "typecast_uint16_to_bf16": {"source": U16, "target": BF16, "span": (0, 1 << 16), "rtol": ULP},
        "typecast_fp32_to_uint8": {"source": FP32, "target": U8, "span": (0, 255), "want": np.trunc},
        "typecast_bf16_to_bfp8": {"source": BF16, "target": BFP8, "atol": 1 / 8},
        "typecast_bf16_to_bfp4": {"source": BF16, "target": BFP4, "atol": 2},
        "typecast_bfp8_to_bf16": {"source": BFP8, "target": BF16},
    },
)
def typecast(t, source, target, span=(-8, 8), want=np.asarray):
    x = t.ints(SHAPE, *span) if source in (I32, U16) else t.uniform(SHAPE, *span, source)
    return ttnn.typecast(t.put(x, source), target), want(x)


@case("ops")
def typecast_every_bf16_to_fp32(t):
    x = every_bf16()[::2]
    return ttnn.typecast(t.put(x[:, ::2]), FP32), np.ma.array(x, mask=~(abs(x) >= 2.0**-126))[:, ::2]
