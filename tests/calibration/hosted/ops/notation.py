"""TT-NN's tensors and configurations, from the notation of the tables."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import ttnn

Params = dict[str, str]
Call = Callable[[], object]

DTYPES = {
    "fp32": ttnn.float32,
    "bf16": ttnn.bfloat16,
    "bfp8": ttnn.bfloat8_b,
    "bfp4": ttnn.bfloat4_b,
    "int32": ttnn.int32,
    "uint32": ttnn.uint32,
}
LAYOUTS = {"tile": ttnn.TILE_LAYOUT, "row_major": ttnn.ROW_MAJOR_LAYOUT}
MEMORIES = {"dram": ttnn.DRAM_MEMORY_CONFIG, "l1": ttnn.L1_MEMORY_CONFIG}
TILE = 32
# The profiler writes a switch as 0 or 1. With these words in its name, an attribute is a number.
COUNTS = r"block|per_core|chunk|size|dim|num_|idx|index|offset|scale"


def numbers(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"-?\d+", text)]


def switch(text: str) -> bool:
    return {"0": False, "false": False, "1": True, "true": True}[text]


def whole_tiles(elements: float) -> int:
    return math.ceil(elements / TILE) * TILE


@dataclass(frozen=True)
class Shards:
    """`96x512 row_major on (0,0)-(10,6)+(0,7)-(8,7)`, or `32x64 on 32 cores`"""

    shape: tuple[int, int]
    orientation: ttnn.ShardOrientation
    cores: ttnn.CoreRangeSet

    @classmethod
    def parse(cls, text: str, device: ttnn.MeshDevice) -> "Shards | None":
        """None for a text with no shape, such as `chosen by ttnn`."""
        found = re.fullmatch(r"(\d+)x(\d+) (?:(\w+) )?on (.*)", text)
        if not found:
            return None
        if found[4].endswith("cores"):
            # The models that were profiled lay their shards out in rows of eight.
            grid = ttnn.CoreCoord(8, device.compute_with_storage_grid_size().y)
            cores = ttnn.num_cores_to_corerangeset(numbers(found[4])[0], grid, True)
        else:
            corners = [numbers(part) for part in found[4].split("+")]
            cores = ttnn.CoreRangeSet(
                [ttnn.CoreRange(ttnn.CoreCoord(*it[:2]), ttnn.CoreCoord(*it[2:])) for it in corners]
            )
        orientation = getattr(ttnn.ShardOrientation, (found[3] or "row_major").upper())
        return cls((int(found[1]), int(found[2])), orientation, cores)

    def stretched(self, shape: list[int], other: list[int]) -> "Shards":
        """Those that cut a tensor of the `other` shape into as many parts as these cut one of `shape`."""
        parts = [math.ceil(whole / part) for whole, part in zip(as_matrix(shape), self.shape, strict=True)]
        height, width = (whole_tiles(whole / count) for whole, count in zip(as_matrix(other), parts, strict=True))
        return replace(self, shape=(height, width))


@dataclass(frozen=True)
class Operand:
    """`[1,1,32,64] bf16 tile dram_interleaved`"""

    shape: list[int]
    dtype: ttnn.DataType
    layout: ttnn.Layout = ttnn.TILE_LAYOUT
    memory: ttnn.MemoryConfig = ttnn.DRAM_MEMORY_CONFIG

    @classmethod
    def parse(cls, text: str, device: ttnn.MeshDevice, shards: Shards | None) -> "Operand":
        """A sharded output with no `shards` leaves them to TT-NN."""
        shape_text, dtype, layout, place = text.split()
        shape, (buffer, scheme) = numbers(shape_text), place.upper().split("_", 1)
        fields = [getattr(ttnn.TensorMemoryLayout, scheme), getattr(ttnn.BufferType, buffer)]
        if shards and scheme != "INTERLEAVED":
            fields.append(ttnn.ShardSpec(shards.cores, list(shards.shape), shards.orientation))
        memory = one_shard_a_bank(device, shape) if place == "dram_width_sharded" else ttnn.MemoryConfig(*fields)
        return cls(shape, DTYPES[dtype], LAYOUTS[layout], memory)

    def allocate(self, device: ttnn.MeshDevice) -> ttnn.Tensor:
        """Nothing is written to it, since no cycle of these operations depends on a value."""
        return ttnn.allocate_tensor_on_device(ttnn.Shape(self.shape), self.dtype, self.layout, device, self.memory)


def as_matrix(shape: list[int]) -> tuple[int, int]:
    return math.prod(shape[:-2]) * whole_tiles(shape[-2]), whole_tiles(shape[-1])


def one_shard_a_bank(device: ttnn.MeshDevice, shape: list[int]) -> ttnn.MemoryConfig:
    """Cuts a matrix into a range of columns for each of DRAM's banks."""
    banks, (height, width) = device.dram_grid_size().x, as_matrix(shape)
    places = ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(0, 0), ttnn.CoreCoord(banks - 1, 0))])
    shards = ttnn.ShardSpec(places, [height, whole_tiles(width / banks)], ttnn.ShardOrientation.ROW_MAJOR)
    return ttnn.MemoryConfig(ttnn.TensorMemoryLayout.WIDTH_SHARDED, ttnn.BufferType.DRAM, shards)


def integers(device: ttnn.MeshDevice, values: list[int], shape: list[int]) -> ttnn.Tensor:
    return ttnn.Tensor(values, shape, ttnn.int32, ttnn.ROW_MAJOR_LAYOUT, device)


def math_modes(fidelity: str) -> ttnn.WormholeComputeKernelConfig:
    return ttnn.WormholeComputeKernelConfig(
        math_fidelity=getattr(ttnn.MathFidelity, fidelity), math_approx_mode=False, packer_l1_acc=True
    )


def attribute(key: str, text: str) -> Any:
    """A switch, a number, a list of numbers or a configuration."""
    if key == "math_fidelity":
        return getattr(ttnn.MathFidelity, text)
    if key == "fused_activation":
        return unary_chain(text)[0]
    if text.endswith(")"):
        return configuration(text)
    if text in ("true", "false") or text in ("0", "1") and not re.search(COUNTS, key):
        return switch(text)
    return numbers(text) if text.startswith("[") else int(text) if re.fullmatch(r"-?\d+", text) else float(text)


def configuration(text: str) -> Any:
    """`Class(key=value,...)`. That of a compute kernel has no class."""
    name, _, fields = text.removesuffix(")").partition("(")
    keywords: dict[str, Any] = {}
    for key, value in re.findall(r"(\w+)=((?:\(.*?\)|[^,])+)", fields):
        if key == "grid":
            keywords["compute_with_storage_grid_size"] = ttnn.CoreCoord(*numbers(value))
        else:
            keywords[key] = attribute(key, value)
    return getattr(ttnn, name or "WormholeComputeKernelConfig")(**keywords)


def unary_chain(text: str) -> list[ttnn.UnaryWithParam]:
    """`NEG>EXP(0)>RECIP`"""
    steps = [re.findall(r"[^(),]+", step) for step in text.split(">") if step]
    return [ttnn.UnaryWithParam(getattr(ttnn.UnaryOpType, name), *map(float, values)) for name, *values in steps]
