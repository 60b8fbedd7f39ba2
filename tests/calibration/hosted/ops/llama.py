"""A Llama that decodes one token for each user, with its weights sharded over DRAM's banks."""

import math
from dataclasses import dataclass, replace
from functools import partial

import ttnn

from ...groups.launches import Trace
from ...groups.models import Shape, shape_of
from ...rows import NotBuilt, Row
from .notation import TILE, Call, Operand, Params, integers, math_modes, one_shard_a_bank
from .regions import measured, replay

GRID = 8, 4
CORES = math.prod(GRID)
EPSILON = 1e-5
# `op_model` publishes the rate at this token of the answer.
TIMED_TOKEN = 128
# One matmul of the output head has no more tiles than this for each core, so that its buffers fit in L1.
HEAD_TILES = 16


@dataclass(frozen=True)
class Settings:
    batch: int
    position: int
    page: int
    """Tokens in a page of the cache."""
    cache: ttnn.DataType = ttnn.bfloat16
    gate: ttnn.DataType = ttnn.bfloat8_b
    """The format of the gate and up weights."""


def sharded(scheme: ttnn.TensorMemoryLayout, cores: int, width: int) -> ttnn.MemoryConfig:
    """32 rows on each of the grid's first cores."""
    core_set = ttnn.num_cores_to_corerangeset(cores, ttnn.CoreCoord(*GRID), True)
    return ttnn.MemoryConfig(
        scheme, ttnn.BufferType.L1, ttnn.ShardSpec(core_set, [TILE, width], ttnn.ShardOrientation.ROW_MAJOR)
    )


def by_columns(width: int) -> ttnn.MemoryConfig:
    return sharded(ttnn.TensorMemoryLayout.WIDTH_SHARDED, CORES, width // CORES)


def by_user(batch: int, width: int) -> ttnn.MemoryConfig:
    return sharded(ttnn.TensorMemoryLayout.HEIGHT_SHARDED, batch, width)


def largest_divisor(number: int, limit: int) -> int:
    return max(divisor for divisor in range(1, limit + 1) if number % divisor == 0)


class Linear:
    def __init__(self, device: ttnn.MeshDevice, rows: int, columns: int, dtype: ttnn.DataType = ttnn.bfloat8_b) -> None:
        shape = [1, 1, rows, columns]
        self.weights = Operand(shape, dtype, memory=one_shard_a_bank(device, shape)).allocate(device)

    def __call__(self, x: ttnn.Tensor, memory: ttnn.MemoryConfig = ttnn.L1_WIDTH_SHARDED_MEMORY_CONFIG) -> ttnn.Tensor:
        program = ttnn.MatmulMultiCoreReuseMultiCastDRAMShardedProgramConfig(
            in0_block_w=largest_divisor(x.memory_config().shard_spec.shape[1] // TILE, 8),
            per_core_M=1,
            per_core_N=math.ceil(self.weights.shape[-1] / (TILE * CORES)),
        )
        modes = math_modes("LoFi" if self.weights.dtype == ttnn.bfloat4_b else "HiFi2")
        return ttnn.linear(
            x,
            self.weights,
            dtype=ttnn.bfloat16,
            program_config=program,
            compute_kernel_config=modes,
            memory_config=memory,
        )


class Norm:
    def __init__(self, device: ttnn.MeshDevice, width: int) -> None:
        self.gain = Operand([1, 1, width // TILE, TILE], ttnn.bfloat16, ttnn.ROW_MAJOR_LAYOUT).allocate(device)
        tiles = width // (TILE * CORES)
        self.program = ttnn.LayerNormShardedMultiCoreProgramConfig(
            compute_with_storage_grid_size=GRID,
            subblock_w=largest_divisor(tiles, 4),
            block_h=1,
            block_w=tiles,
            inplace=False,
        )

    def __call__(self, x: ttnn.Tensor) -> ttnn.Tensor:
        keywords = {"program_config": self.program, "compute_kernel_config": math_modes("HiFi2")}
        return ttnn.rms_norm(x, epsilon=EPSILON, weight=self.gain, memory_config=x.memory_config(), **keywords)


class Users:
    """What all layers share: each user's position, pages and rotation."""

    def __init__(self, device: ttnn.MeshDevice, shape: Shape, settings: Settings) -> None:
        self.settings, batch = settings, settings.batch
        self.pages = batch * (settings.position // settings.page + 1)
        self.positions = integers(device, [settings.position] * batch, [batch])
        self.table = integers(device, list(range(self.pages)), [batch, self.pages // batch])
        self.memory = by_user(batch, shape.head)
        wave = Operand([1, batch, 1, shape.head], ttnn.bfloat16, memory=self.memory)
        swap = Operand([1, 1, batch * TILE, TILE], ttnn.bfloat16, memory=by_user(batch, TILE))
        self.rotation = [operand.allocate(device) for operand in (wave, wave, swap)]


class Layer:
    def __init__(self, device: ttnn.MeshDevice, shape: Shape, users: Users) -> None:
        self.shape, self.users, settings = shape, users, users.settings
        self.first_norm, self.second_norm = Norm(device, shape.width), Norm(device, shape.width)
        self.qkv, self.out = Linear(device, shape.width, shape.qkv_width), Linear(device, shape.width, shape.width)
        self.gate, self.up = (Linear(device, shape.width, shape.hidden, settings.gate) for _ in range(2))
        self.down = Linear(device, shape.hidden, shape.width)
        cache = Operand([users.pages, shape.kv_heads, settings.page, shape.head], settings.cache)
        self.keys, self.values = cache.allocate(device), cache.allocate(device)

    def attend(self, x: ttnn.Tensor) -> ttnn.Tensor:
        shape, users = self.shape, self.users
        qkv = ttnn.sharded_to_interleaved(self.qkv(x), ttnn.L1_MEMORY_CONFIG)
        qkv = ttnn.reshape(qkv, (1, 1, users.settings.batch, shape.qkv_width), (1, 1, TILE, shape.qkv_width))
        q, k, v = ttnn.experimental.nlp_create_qkv_heads_decode(
            qkv, num_heads=shape.heads, num_kv_heads=shape.kv_heads, memory_config=users.memory
        )
        q, k = (ttnn.experimental.rotary_embedding_llama(it, *users.rotation, is_decode_mode=True) for it in (q, k))
        for cache, new in (self.keys, k), (self.values, v):
            ttnn.experimental.paged_update_cache(cache, new, update_idxs_tensor=users.positions, page_table=users.table)
        program = ttnn.SDPAProgramConfig(
            compute_with_storage_grid_size=(8, 8), q_chunk_size=0, k_chunk_size=0, exp_approx_mode=False
        )
        context = ttnn.transformer.paged_scaled_dot_product_attention_decode(
            q,
            self.keys,
            self.values,
            users.table,
            cur_pos_tensor=users.positions,
            program_config=program,
            compute_kernel_config=math_modes("HiFi2"),
            memory_config=ttnn.DRAM_MEMORY_CONFIG,
        )
        context = ttnn.to_memory_config(context, users.memory)
        return self.out(ttnn.experimental.nlp_concat_heads_decode(context, num_heads=shape.heads))

    def __call__(self, x: ttnn.Tensor) -> ttnn.Tensor:
        narrow, wide = by_columns(self.shape.width), by_columns(self.shape.hidden)
        x = ttnn.add(x, ttnn.to_memory_config(self.attend(self.first_norm(x)), narrow), memory_config=narrow)
        h = self.second_norm(x)
        silu = [ttnn.UnaryOpType.SILU]
        h = ttnn.multiply(self.gate(h, wide), self.up(h, wide), input_tensor_a_activations=silu, memory_config=wide)
        return ttnn.add(x, self.down(h, narrow), memory_config=narrow)


class Model:
    def __init__(self, device: ttnn.MeshDevice, shape: Shape, settings: Settings) -> None:
        self.shape, users = shape, Users(device, shape, settings)
        self.tokens = Operand([1, TILE], ttnn.uint32, ttnn.ROW_MAJOR_LAYOUT).allocate(device)
        self.table = Operand([shape.vocabulary, shape.width], ttnn.bfloat16, ttnn.ROW_MAJOR_LAYOUT).allocate(device)
        self.layers = [Layer(device, shape, users) for _ in range(shape.layers)]
        self.norm, step = Norm(device, shape.width), HEAD_TILES * TILE * CORES
        parts = [min(step, shape.vocabulary - start) for start in range(0, shape.vocabulary, step)]
        self.head = [Linear(device, shape.width, columns) for columns in parts]

    def __call__(self, layers: int) -> ttnn.Tensor:
        x = ttnn.unsqueeze_to_4D(ttnn.embedding(self.tokens, self.table, layout=ttnn.TILE_LAYOUT))
        x = ttnn.to_memory_config(x, by_columns(self.shape.width))
        for each in self.layers[:layers]:
            x = each(x)
        x = self.norm(x)
        parts = [ttnn.sharded_to_interleaved(part(x), ttnn.L1_MEMORY_CONFIG) for part in self.head]
        return ttnn.untilize(ttnn.concat(parts, -1, memory_config=ttnn.DRAM_MEMORY_CONFIG))


def layer(device: ttnn.MeshDevice, params: Params) -> Call:
    """The source's users are at position 0 of a cache with one page each."""
    if (params.pop("part"), params.pop("mode")) != ("one decoder layer", "decode"):
        raise NotBuilt("only one decoder layer that decodes is understood")
    shape, settings = shape_of(params.pop("model")), Settings(int(params.pop("batch")), position=0, page=64)
    x = Operand([1, 1, TILE, shape.width], ttnn.bfloat16, memory=by_columns(shape.width)).allocate(device)
    return partial(Layer(device, shape, Users(device, shape, settings)), x)


def token(row: Row, device: ttnn.MeshDevice) -> str:
    """Replays one token from a trace in a region, and returns the region's name."""
    shape, position = shape_of(row.text("model")), row.number("prompt_tokens") + TIMED_TOKEN - 1
    settings = Settings(row.number("batch"), position, page=32, cache=ttnn.bfloat8_b)
    if row.choice("precision", "performance", "accuracy") == "performance":
        settings = replace(settings, gate=ttnn.bfloat4_b)
    model = Model(device, shape, settings)
    # One layer has all the programs that must be compiled.
    model(layers=1)
    with measured(device) as name:
        replay(device, partial(model, shape.layers), Trace(calls=1, replays=1))
    return name
