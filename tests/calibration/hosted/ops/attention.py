"""The benchmark of attention while decoding."""

from functools import partial

import ttnn

from .notation import DTYPES, Call, Operand, Params, math_modes


def decode(device: ttnn.MeshDevice, params: Params) -> Call:
    """The source gives no program, so TT-NN chooses one. Every user is at the cache's last position."""
    batch, heads, kv_heads, width, length = (
        int(params.pop(key)) for key in ("batch", "q_heads", "kv_heads", "head_dim", "cache")
    )
    query = Operand([1, batch, heads, width], ttnn.bfloat16).allocate(device)
    cache = Operand([batch, kv_heads, length, width], DTYPES[params.pop("kv_dtype")])
    return partial(
        ttnn.transformer.scaled_dot_product_attention_decode,
        query,
        cache.allocate(device),
        cache.allocate(device),
        cur_pos=[length - 1] * batch,
        compute_kernel_config=math_modes(params.pop("fidelity")),
    )
