"""A decoder layer and a whole Llama. `hosted.ops.llama` launches them."""

from dataclasses import dataclass
from typing import Any

from ..cards import card
from ..registry import hosted_group
from ..rows import NotBuilt, Row
from .launches import LAUNCH, end, launches_of, nanoseconds, replayed, session

# A matmul works on a whole tile of users, however few there are.
TILE_ROWS = 32


@dataclass(frozen=True)
class Shape:
    layers: int
    width: int
    hidden: int
    heads: int
    kv_heads: int = 8
    vocabulary: int = 128_256

    @property
    def head(self) -> int:
        return self.width // self.heads

    @property
    def qkv_width(self) -> int:
        return (self.heads + 2 * self.kv_heads) * self.head


# From each model's `config.json`.
SHAPES = {
    "Llama 3.2 1B": Shape(layers=16, width=2048, hidden=8192, heads=32),
    "Llama 3.2 3B": Shape(layers=28, width=3072, hidden=8192, heads=24),
    "Llama 3.1 8B": Shape(layers=32, width=4096, hidden=14336, heads=32),
}


def shape_of(model: str) -> Shape:
    if model not in SHAPES:
        raise NotBuilt(f"`model={model}` is none of {', '.join(SHAPES)}")
    return SHAPES[model]


def gflop(row: Row) -> float:
    shape = shape_of(row.text("model"))
    columns = shape.layers * (shape.qkv_width + shape.width + 3 * shape.hidden) + shape.vocabulary
    return 2 * TILE_ROWS * shape.width * columns / 1e9


def milliseconds(row: Row, region: str, stats: dict[str, Any]) -> float:
    """From the start of one replay to the start of the next."""
    launches = replayed(launches_of(region, stats))
    return nanoseconds(row, launches[len(launches) // 2]["start"] - launches[0]["start"]) / 1e6


def tokens_a_second(row: Row, region: str, stats: dict[str, Any]) -> float:
    """By the device's time alone."""
    launches = launches_of(region, stats)
    return card(row).mhz * 1e6 / (end(launches[-1]) - int(launches[0]["start"]))


hosted_group("op_layer", LAUNCH, session, lambda _: True, milliseconds)
hosted_group("op_model", "calibration.hosted.ops.llama:token", session, finish=tokens_a_second, gflop=gflop)
