"""Hand-written TT-Metalium programs. The device code is in kernels/."""

import os
from pathlib import Path

import numpy as np
import reference as ref
import ttnn
from harness import FP32, ROW_MAJOR, TILE, ULP, case, family, sharded
from programs import accessors, cb, compute, grid, launch, noc_xy, pipeline, reader, semaphores, source, writer

U32 = ttnn.uint32
ONE = grid(1, 1)


def words_per_core(t, values, columns, rows):
    """A uint32 matrix whose rows are dealt out evenly over a grid, at the same L1 address on every core."""
    shard = (len(values) // (columns * rows), values.shape[1])
    return t.put(values, U32, ROW_MAJOR, sharded("HEIGHT", shard, columns, rows))


@case("kernels")
def dram_loopback(t):
    x = t.uniform((128, 256))
    a, out = t.put(x), t.blank(x.shape)
    args = [a.buffer_address(), out.buffer_address(), 32]
    return launch(
        [a, out], [writer(source("loopback"), ONE, args=args, constants=accessors(a, out))], [cb(0, ONE, 4)]
    ), x


@case("kernels")
def add_two_integers_riscv(t):
    x, y = t.ints((1, 1), 0, 1 << 31), t.ints((1, 1), 0, 1 << 31)
    tensors = [t.put(v, U32, ROW_MAJOR) for v in (x, y, 0 * x)]
    args = [tensor.buffer_address() for tensor in tensors]
    return launch(
        tensors, [writer(source("riscv_add"), ONE, args=args, constants=accessors(tensors[0]))], [cb(0, ONE)]
    ), x + y


@case("kernels")
def add_two_int32_sfpu(t):
    x, y = (t.ints((32, 32), -(1 << 30), 1 << 30) for _ in range(2))
    inputs = [t.put(v, ttnn.int32) for v in (x, y)]
    return pipeline(inputs, t.blank(x.shape, ttnn.int32), ONE, source("sfpu_loop", "sfpu_add_int")), x + y


@case("kernels")
def add_two_integers_compute(t):
    """Whole numbers small enough for bfloat16, added on the matrix unit."""
    x, y = t.ints((32, 32), -100, 100), t.ints((32, 32), -100, 100)
    defines = {"OP_INIT": "add_init", "OP": "add_tiles"}
    return pipeline([t.put(x), t.put(y)], t.blank(x.shape), ONE, source("fpu_binary"), defines=defines), x + y


@family(
    "kernels",
    {
        "eltwise_add_one_core": {"op": "add", "want": np.add, "shape": (64, 128), "cores": ONE},
        "eltwise_mul_streamed_12_cores": {
            "op": "mul",
            "want": np.multiply,
            "shape": (224, 288),
            "cores": grid(4, 3, 1, 2),
        },
    },
    rtol=ULP,
    atol=ULP / 2,
)
def eltwise_binary(t, op, want, shape, cores):
    x, y = t.uniform(shape), t.uniform(shape)
    defines = {"OP_INIT": f"{op}_init", "OP": f"{op}_tiles"}
    return pipeline([t.put(x), t.put(y)], t.blank(shape), cores, source("fpu_binary"), defines=defines), want(x, y)


@case("kernels", rtol=ULP)
def add_one_sfpu(t):
    x = t.uniform((256, 256), -4, 4)
    return pipeline([t.put(x)], t.blank(x.shape), ONE, source("sfpu_loop", "sfpu_add_one")), x + 1


@case("kernels", rtol=ULP)
def sfpi_piecewise(t):
    x = t.uniform((64, 64), -4, 4)
    want = np.select([x < -1.5, x >= 1.25], [x / 4, np.minimum(x + 2, 5)], x * x)
    return pipeline([t.put(x)], t.blank(x.shape), ONE, source("sfpu_loop", "sfpu_piecewise")), want


@case("kernels")
def sfpi_mandelbrot(t):
    re, im = np.meshgrid(np.arange(96) / 32 - 2, np.arange(64) / 32 - 1)
    z, steps, close_call = np.zeros(re.shape, complex), np.zeros(re.shape), np.zeros(re.shape, bool)
    for _ in range(12):
        close_call |= abs(abs(z) - 2) < 1e-3
        steps += abs(z) < 2
        z = np.where(abs(z) < 2, z * z + re + 1j * im, z)
    text = source("sfpu_loop", "sfpu_mandelbrot")
    got = pipeline([t.put(re, FP32), t.put(im, FP32)], t.blank(re.shape, FP32), grid(3, 1), text)
    return got, np.ma.array(steps, mask=close_call)


@family(
    "kernels",
    {
        "l1_direct_add_4_cores": {"shape": (128, 64), "columns": 2, "rows": 2},
        "l1_direct_add_65536_one_core": {"shape": (512, 128), "columns": 1, "rows": 1},
        "l1_direct_add_65536_16_cores": {"shape": (512, 128), "columns": 4, "rows": 4},
    },
    rtol=ULP,
    atol=ULP / 2,
)
def l1_direct_add(t, shape, columns, rows):
    shard = (shape[0] // (columns * rows), shape[1])
    memory = sharded("HEIGHT", shard, columns, rows)
    x, y = t.uniform(shape), t.uniform(shape)
    tensors = [t.put(x, memory=memory), t.put(y, memory=memory), t.blank(shape, layout=TILE, memory=memory)]
    cbs = [ttnn.cb_descriptor_from_sharded_tensor(n, tensor) for n, tensor in zip((0, 1, 16), tensors)]
    add = compute(source("l1_direct_add"), grid(columns, rows), args=[shard[0] * shard[1] // 1024])
    return launch(tensors, [add], cbs), x + y


@family("kernels", {"custom_matmul_one_core": {"cores": ONE}, "custom_matmul_8_cores": {"cores": grid(4, 2)}}, rms=0.08)
def custom_matmul(t, cores):
    a, b = t.uniform((96, 128)), t.uniform((128, 160))
    texts = source("matmul_compute"), source("matmul_reader")
    return pipeline([t.put(a), t.put(b)], t.blank((96, 160)), cores, *texts, read_args=[4, 5], compute_args=[4]), a @ b


@case("kernels")
def core_to_core_ring(t):
    x, cores = t.ints((6 * 4, 256), 0, 1 << 32), grid(3, 2)
    a, out = words_per_core(t, x, 3, 2), words_per_core(t, 0 * x, 3, 2)
    where = [noc_xy(t.device, n % 3, n // 3) for n in range(6)]

    def args(n):
        return [a.buffer_address(), out.buffer_address(), 4, 1024, *where[(n + 1) % 6], *where[n - 1]]

    got = launch([a, out], [writer(source("noc_ring"), cores, args=args)], [cb(0, cores)], semaphores(2, cores))
    return got, np.roll(x, 4, axis=0)


@case("kernels")
def multicast_to_rectangle(t):
    """Eight columns, so that the rectangle spans a column of the chip that has no Tensix cores."""
    x, cores = t.ints((8 * 3, 128), 0, 1 << 31), grid(8, 3)
    a, out = words_per_core(t, x, 8, 3), words_per_core(t, 0 * x, 8, 3)
    common, text = [a.buffer_address(), out.buffer_address(), 128], source("noc_multicast")
    corners = [*noc_xy(t.device, 0, 1), *noc_xy(t.device, 7, 2)]
    kernels = [
        reader(text, ONE, args=[*common, *corners, 16], defines={"SENDER": "1"}),
        reader(text, grid(8, 2, 0, 1), args=[*common, *noc_xy(t.device, 0, 0)]),
    ]
    return launch([a, out], kernels, [cb(0, cores)], semaphores(2, cores)), np.concatenate([0 * x[:8], x[8:] + x[0]])


UNALIGNED_ATOMIC = dict.fromkeys(
    ["blackhole", "wormhole"], "the vendor simulator has atomics only at multiples of 16 bytes"
)


@family(
    "kernels",
    {"noc_atomic_sums": {"step": 4}, "noc_atomic_sums_every_word": {"step": 1, "no_golden": UNALIGNED_ATOMIC}},
)
def noc_atomics(t, step):
    """Both data-movement cores of 16 tiles add into one tile, one over each NoC."""
    x, cores = t.ints((16, 16), 0, 1 << 32), grid(4, 4)
    a, out = words_per_core(t, x, 4, 4), words_per_core(t, 0 * x[:1], 1, 1)
    args = [a.buffer_address(), out.buffer_address(), 16, *noc_xy(t.device, 0, 0), step]
    kernels = [role(source("noc_atomics"), cores, args=args) for role in (reader, writer)]
    return launch([a, out], kernels), 2 * x.sum(0, keepdims=True) % (1 << 32) * (np.arange(16) % step == 0)


@case("kernels")
def riscv_arithmetic(t):
    x = t.ints((4, 64), 0, 1 << 32)
    a = words_per_core(t, x, 2, 2)
    return launch([a, a], [reader(source("riscv_mix"), grid(2, 2), args=[a.buffer_address(), 500])]), ref.riscv_mix(
        x, 500
    )


@case("kernels", env={"TT_METAL_DPRINT_CORES": "0,0", "TT_METAL_DPRINT_FILE": "dprint.txt"})
def hello_world_dprint(t):
    """All five RISC-V cores of one tile print a line; their order is not part of the result."""
    unused, text = t.blank((32, 32)), source("hello_data_movement")
    kernels = [
        reader(text, ONE, args=[1]),
        writer(text, ONE, args=[2]),
        compute(source("hello_compute"), ONE, args=[3]),
    ]
    launch([unused, unused], kernels)
    t.chip.close()
    printed = Path(os.environ["TT_METAL_DPRINT_FILE"]).read_text()
    senders = ["data movement 1", "data movement 2", "unpack 3", "math 4", "pack 5"]
    return np.array([printed.count(f"hello from {sender}\n") for sender in senders], np.int32), [1] * 5
