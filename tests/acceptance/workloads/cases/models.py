"""Small whole networks with seeded weights, and the tutorial exercises that lead up to them."""

import numpy as np
import reference as ref
import ttnn
from harness import ROW_MAJOR, TILE, case, compute_config, family

NO_SHIFT = {"wormhole": "the vendor simulator refuses SFPSHFT2 in mode 6"}


def precise(t):
    """32-bit accumulation, except on Wormhole, where it would leave these cases without a golden."""
    return compute_config(fp32=t.chip.arch != "wormhole")


def dense(t, x, width, relu=False):
    """A linear layer, applied to a (device tensor, numpy array) pair."""
    weight, bias = t.weights((x[1].shape[-1], width)), t.uniform((1, width), -0.1, 0.1)
    fused = {"activation": "relu", "core_grid": ttnn.CoreGrid(x=4, y=1)} if relu else {}
    got = ttnn.linear(x[0], t.put(weight), bias=t.put(bias), compute_kernel_config=precise(t), **fused)
    want = x[1] @ weight + bias
    return got, ref.relu(want) if relu else want


def apply(op, want, *pairs):
    return op(*(p[0] for p in pairs)), want(*(p[1] for p in pairs))


def split_heads(x, heads):
    batch, length, width = x[1].shape
    shape = (batch, length, heads, width // heads)
    return ttnn.permute(ttnn.reshape(x[0], shape), (0, 2, 1, 3)), x[1].reshape(shape).swapaxes(1, 2)


def join_heads(x):
    batch, _, length, _ = x[1].shape
    return ttnn.transformer.concatenate_heads(x[0]), x[1].swapaxes(1, 2).reshape(batch, length, -1)


@case("models", rms=0.15)
def mlp_mnist(t):
    images = t.uniform((32, 784), 0, 1)
    x = t.put(images), images
    for width in (128, 64):
        x = dense(t, x, width, relu=True)
    return dense(t, x, 10)


@case("models", rms=0.1)
def small_cnn(t):
    """Two rounds of convolution, ReLU and pooling on a 16x16 colour image, then a classifier."""
    want = t.uniform((1, 16, 16, 3), 0, 1)
    got = t.put(want, layout=ROW_MAJOR)
    for filters in (16, 32):
        _, size, _, channels = want.shape
        weight = t.weights((filters, channels, 3, 3), 9 * channels)
        got = ttnn.conv2d(
            input_tensor=got,
            weight_tensor=t.host(weight),
            device=t.device,
            in_channels=channels,
            out_channels=filters,
            batch_size=1,
            input_height=size,
            input_width=size,
            kernel_size=(3, 3),
            padding=(1, 1),
            conv_config=ttnn.Conv2dConfig(activation=ttnn.UnaryWithParam(ttnn.UnaryOpType.RELU)),
            compute_config=precise(t),
        )
        got = ttnn.max_pool2d(got, 1, size, size, filters, [2, 2], [2, 2], [0, 0], [1, 1])
        want = ref.max_pool(ref.relu(ref.conv2d(want, weight, pad=1)), 2, 2)
    features = ttnn.reshape(ttnn.to_memory_config(got, ttnn.DRAM_MEMORY_CONFIG), (1, want.size))
    features = ttnn.to_layout(features, TILE), want.reshape(1, -1)
    return [features, dense(t, features, 10)]


@case("models", rms=0.2)
def multi_head_attention(t):
    """Attention spelled out as matmuls and a softmax."""
    hidden = t.uniform((2, 64, 128), -2, 2)
    q, k, v = (split_heads(dense(t, (t.put(hidden), hidden), 128), 4) for _ in range(3))
    scores = ttnn.matmul(q[0], ttnn.transpose(k[0], -2, -1), compute_kernel_config=precise(t))
    weights = ttnn.softmax(ttnn.multiply(scores, 32**-0.5), dim=-1, compute_kernel_config=precise(t))
    context = ttnn.matmul(weights, v[0], compute_kernel_config=precise(t)), ref.attention(q[1], k[1], v[1])
    return dense(t, join_heads(context), 128)


def layer_norm(x):
    return ttnn.layer_norm(x[0], epsilon=1e-5), ref.layer_norm(x[1])


def rms_norm_by_hand(x):
    mean_square = ttnn.mean(ttnn.multiply(x[0], x[0]), dim=-1, keepdim=True)
    return ttnn.multiply(x[0], ttnn.rsqrt(mean_square, fast_and_approximate_mode=True)), ref.rms_norm(x[1], 0)


@family(
    "models",
    {
        "transformer_block": {"norm": rms_norm_by_hand},
        "transformer_block_layer_norm": {"norm": layer_norm},
    },
    rms=0.15,
)
def transformer(t, norm):
    """Token embedding, then one pre-norm decoder block with causal attention and a GELU feed-forward."""
    table, tokens = t.uniform((100, 128), -2, 2), t.ints((1, 64), 0, 100)
    x = (
        ttnn.embedding(t.put(tokens, ttnn.uint32, ROW_MAJOR), t.put(table, layout=ROW_MAJOR), layout=TILE),
        table[tokens],
    )
    normed = norm(x)
    q, k, v = (split_heads(dense(t, normed, 128), 4) for _ in range(3))
    context = ttnn.transformer.scaled_dot_product_attention(q[0], k[0], v[0], is_causal=True)
    x = apply(ttnn.add, np.add, x, dense(t, join_heads((context, ref.attention(q[1], k[1], v[1], causal=True))), 128))
    return apply(ttnn.add, np.add, x, dense(t, apply(ttnn.gelu, ref.gelu, dense(t, norm(x), 256)), 128))


@case("models", rms=0.1)
def tutorial_matmul_add_gelu(t):
    a, b = t.uniform((32, 32)), t.uniform((32, 32))
    return ttnn.gelu(ttnn.add(ttnn.matmul(t.put(a), t.put(b)), 1.0)), ref.gelu(a @ b + 1)


@case("models", no_golden=NO_SHIFT)
def tutorial_rand_padding(t):
    """The values come from the chip's generator, so only their shape, range and spread are results."""
    pairs = []
    for shape, padded in (((5, 5), (32, 32)), ((100, 50), (128, 64)), ((128, 128), (128, 128))):
        tensor = ttnn.rand(shape, device=t.device, layout=TILE, seed=1)
        x = ttnn.to_dtype(tensor.cpu(), ttnn.float32).to_numpy()
        spread = x.size < 1000 or (abs(x.mean() - 0.5) < 0.1 and abs(x.std() - 12**-0.5) < 0.1)
        facts = [*x.shape, *tensor.padded_shape, x.min() >= 0 and x.max() <= 1, spread]
        pairs.append((np.array(facts, np.int32), [*shape, *padded, 1, 1]))
    return pairs


@case("models")
def game_of_life(t):
    """Four generations on a torus; neighbours are counted with two products against a band matrix."""
    board = t.ints((64, 64), 0, 2)
    band = sum(np.roll(np.eye(64), shift, 0) for shift in (-1, 0, 1))
    cells, spread = t.put(board), t.put(band)
    for _ in range(4):
        around = ttnn.matmul(ttnn.matmul(spread, cells), spread)
        cells = ttnn.add(ttnn.eq(around, 3.0), ttnn.multiply(ttnn.eq(around, 4.0), cells))
        count = sum(np.roll(board, (y, x), (0, 1)) for y in (-1, 0, 1) for x in (-1, 0, 1)) - board
        board = ((count == 3) | (count == 2) & (board == 1)).astype(int)
    return cells, board
