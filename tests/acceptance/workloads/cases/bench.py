"""Speed workloads. Only what is passed to `t.timed` is measured, after a warm-up has compiled its kernels."""

import math

import numpy as np
import reference as ref
import ttnn
from harness import BF16, BFP8, DRAM, ROW_MAJOR, ULP, case, compute_config, family, sharded
from programs import grid, launch, reader, source, writer

FULL_GRID = {"blackhole": (13, 10), "wormhole": (8, 10)}


@family(
    "bench",
    {
        "bench_matmul_bf16": {"dtype": BF16, "fidelity": "HiFi4", "depth": 256, "rms": 0.15},
        "bench_matmul_bfp8_lofi": {"dtype": BFP8, "fidelity": "LoFi", "depth": 768, "rms": 0.35},
    },
)
def big_matmul(t, dtype, fidelity, depth):
    """Sized so that every core of the chip makes 4x4 output tiles; more, if dispatch has taken some cores."""
    (columns, rows), usable = FULL_GRID[t.chip.arch], t.device.compute_with_storage_grid_size()
    m, n = math.ceil(4 * rows / usable.y), math.ceil(4 * columns / usable.x)
    a, b = t.uniform((128 * rows, depth), dtype=dtype), t.uniform((depth, 128 * columns), dtype=dtype)
    program = ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(
        compute_with_storage_grid_size=usable,
        in0_block_w=4,
        out_subblock_h=math.gcd(m, 8 // n),
        out_subblock_w=n,
        per_core_M=m,
        per_core_N=n,
        transpose_mcast=False,
    )
    x, y, modes = t.put(a, dtype), t.put(b, dtype), compute_config(fidelity, l1_acc=True)
    return t.timed(lambda: ttnn.matmul(x, y, program_config=program, compute_kernel_config=modes)), a @ b


@case("bench", rtol=4 * ULP)
def bench_sfpu_chain(t):
    def chain(x):
        return ttnn.reciprocal(ttnn.add(ttnn.exp(ttnn.tanh(ttnn.sin(x))), 2.0))

    x = t.uniform((2048, 2048), -4, 4)
    big, small = t.put(x), t.put(x[:32, :32])
    return t.timed(lambda: chain(big), lambda: chain(small)), 1 / (np.exp(np.tanh(np.sin(x))) + 2)


@case("bench")
def bench_transpose_reshard(t):
    x = t.uniform((1, 1, 2048, 2048))
    start, stops = t.put(x), [sharded("HEIGHT", (64, 2048), 8, 4), sharded("BLOCK", (512, 256), 8, 4), DRAM]

    def shuffle(y, rounds):
        for _ in range(rounds):
            y = ttnn.transpose(y, -2, -1)
            for memory in stops:
                y = ttnn.to_memory_config(y, memory)
            y = ttnn.tilize(ttnn.untilize(y))
        return y

    return t.timed(lambda: shuffle(start, 7), lambda: shuffle(start, 1)), x.swapaxes(-2, -1)


@case("bench", rms=0.5)
def bench_attention(t):
    inputs = [t.uniform((1, 8, 512, 64), -2, 2) for _ in range(3)]
    q, k, v = map(t.put, inputs)
    program = ttnn.SDPAProgramConfig(
        compute_with_storage_grid_size=ttnn.CoreCoord(8, 4), q_chunk_size=128, k_chunk_size=128
    )
    got = t.timed(
        lambda: ttnn.transformer.scaled_dot_product_attention(q, k, v, is_causal=False, program_config=program)
    )
    return got, ref.attention(*inputs)


@case("bench")
def bench_riscv_many_cores(t):
    """Both data-movement cores of 56 tiles run scalar code, with the Tensix units and the NoC idle."""
    x, cores, steps = t.ints((2 * 56, 64), 0, 1 << 32), grid(8, 7), 20_000
    words = t.put(x, ttnn.uint32, ROW_MAJOR, sharded("HEIGHT", (2, 64), 8, 7))

    def mix(count):
        roles = enumerate((reader, writer))
        kernels = [
            role(source("riscv_mix"), cores, args=[words.buffer_address() + 256 * n, count]) for n, role in roles
        ]
        return launch([words, words], kernels)

    # The warm-up is a step too: generic_op may reuse a cached program, and the arguments must still take effect.
    return t.timed(lambda: mix(steps), lambda: mix(1)), ref.riscv_mix(ref.riscv_mix(x, 1), steps)
