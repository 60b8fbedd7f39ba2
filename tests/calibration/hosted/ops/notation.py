"""TT-NN's tensors and configurations, from the notation of `ops.csv`."""

import math
import re
from dataclasses import dataclass
from typing import Any

import ttnn

DTYPES = {
    "fp32": ttnn.float32,
    "bf16": ttnn.bfloat16,
    "bfp8": ttnn.bfloat8_b,
    "bfp4": ttnn.bfloat4_b,
    "int32": ttnn.int32,
    "uint32": ttnn.uint32,
}
LAYOUTS = {"tile": ttnn.TILE_LAYOUT, "row_major": ttnn.ROW_MAJOR_LAYOUT}
TILE = 32


def numbers(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"-?\d+", text)]


def switch(text: str) -> bool:
    return {"0": False, "false": False, "1": True, "true": True}[text]


def whole_tiles(elements: float) -> int:
    return math.ceil(elements / TILE) * TILE


@dataclass(frozen=True)
class Shards:
    """`96x512 row_major on (0,0)-(10,6)+(0,7)-(8,7)`"""

    shape: tuple[int, int]
    orientation: ttnn.ShardOrientation
    cores: ttnn.CoreRangeSet

    @classmethod
    def parse(cls, text: str) -> "Shards":
        shape, orientation, _, ranges = text.split()
        corners = [numbers(part) for part in ranges.split("+")]
        cores = [ttnn.CoreRange(ttnn.CoreCoord(*ends[:2]), ttnn.CoreCoord(*ends[2:])) for ends in corners]
        height, width = numbers(shape)
        return cls((height, width), getattr(ttnn.ShardOrientation, orientation.upper()), ttnn.CoreRangeSet(cores))


@dataclass(frozen=True)
class Operand:
    """`[1,1,32,64] bf16 tile dram_interleaved`"""

    shape: list[int]
    dtype: ttnn.DataType
    layout: ttnn.Layout = ttnn.TILE_LAYOUT
    memory: ttnn.MemoryConfig = ttnn.DRAM_MEMORY_CONFIG

    @classmethod
    def parse(cls, text: str, out_shards: Shards | None = None, out: "Operand | None" = None) -> "Operand":
        """A sharded input is cut into as many parts as the output `out`, on the same cores."""
        shape_text, dtype, layout, place = text.split()
        shape, (buffer, scheme) = numbers(shape_text), place.upper().split("_", 1)
        memory = [getattr(ttnn.TensorMemoryLayout, scheme), getattr(ttnn.BufferType, buffer)]
        if scheme != "INTERLEAVED":
            if out_shards is None:
                raise ValueError(f"no out_shard tells how {text} is sharded")
            shard = list(out_shards.shape)
            if out is not None:
                parts = [math.ceil(whole / part) for whole, part in zip(as_matrix(out.shape), shard, strict=True)]
                shard = [whole_tiles(whole / count) for whole, count in zip(as_matrix(shape), parts, strict=True)]
            memory.append(ttnn.ShardSpec(out_shards.cores, shard, out_shards.orientation))
        return cls(shape, DTYPES[dtype], LAYOUTS[layout], ttnn.MemoryConfig(*memory))

    def allocate(self, device: ttnn.MeshDevice) -> ttnn.Tensor:
        """Nothing is written to it, since no cycle of these operations depends on a value."""
        return ttnn.allocate_tensor_on_device(ttnn.Shape(self.shape), self.dtype, self.layout, device, self.memory)


def as_matrix(shape: list[int]) -> tuple[int, int]:
    return math.prod(shape[:-2]) * whole_tiles(shape[-2]), whole_tiles(shape[-1])


def configuration(text: str | None, default_class: str = "") -> Any:
    """`Class(key=value,...)`, where the class may be left out."""
    if text is None:
        return None
    name, _, fields = text.removesuffix(")").partition("(")
    keywords: dict[str, Any] = {}
    for key, value in (field.split("=") for field in fields.split(",")):
        if key == "grid":
            keywords["compute_with_storage_grid_size"] = ttnn.CoreCoord(*numbers(value))
        elif key == "math_fidelity":
            keywords[key] = getattr(ttnn.MathFidelity, value)
        elif key == "fused_activation":
            keywords[key] = unary_chain(value)[0]
        elif re.search("block|per_core", key):
            keywords[key] = int(value)
        else:
            keywords[key] = switch(value)
    return getattr(ttnn, name or default_class)(**keywords)


def unary_chain(text: str) -> list[ttnn.UnaryWithParam]:
    """`NEG>EXP(0)>RECIP`"""
    steps = [re.findall(r"[^(),]+", step) for step in text.split(">") if step]
    return [ttnn.UnaryWithParam(getattr(ttnn.UnaryOpType, name), *map(float, values)) for name, *values in steps]
