"""A pytest plugin that runs the one case of a benchmark which `LLK_BENCHMARK` describes, and saves its cycles."""

import dataclasses
import enum
import importlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

REQUEST = json.loads(os.environ["LLK_BENCHMARK"])
CHOICES: dict[str, str] = REQUEST["choices"]
"""What picks a case of the benchmark's sweep."""
COUNTS: dict[str, int] = REQUEST["counts"]
"""What replaces that case's sizes, which the sweep may lack."""
TILE = 32
# A case's choices that are in tuples or records are known by their types.
NAMES = {"DestAccumulation": "dest_acc", "DestSync": "dest_sync", "MathFidelity": "math_fidelity"}


def choices(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if hasattr(value, "input_format"):
        yield from (("in", value.input_format.name), ("out", value.output_format.name))
    elif name == "typecast_case":
        yield from zip(("in", "out", "dest_acc"), (part.name for part in value), strict=True)
    elif name == "matmul_config":
        tiles = value.tile_dimensions
        yield "in0_tile", f"{tiles.in0_tile_r_dim}x{tiles.in0_tile_c_dim}"
        yield "in1_tile", f"{tiles.in1_tile_r_dim}x{tiles.in1_tile_c_dim}"
        yield from choices("", (value.formats, value.dest_acc, value.dest_sync))
    elif isinstance(value, tuple):
        yield from (choice for part in value for choice in choices("", part))
    elif isinstance(value, enum.Enum):
        yield NAMES.get(type(value).__name__, name), value.name


def is_wanted(case: dict[str, Any]) -> bool:
    """A switch that the row does not name is off."""
    found = (choice for name, value in case.items() for choice in choices(name, value))
    return all(CHOICES.get(name, "No" if it == "Yes" else it).lower() == it.lower() for name, it in found)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Function]) -> None:
    wanted = next((item for item in items if hasattr(item, "callspec") and is_wanted(item.callspec.params)), None)
    if wanted is None:
        raise pytest.UsageError(f"the benchmark has no case with {CHOICES}")
    items[:] = [wanted]


class Report:
    """Takes the place of the benchmarks' `perf_report`."""

    def append(self, frame: Any, **_: object) -> None:
        zone = frame[frame["marker"] == REQUEST["marker"]].iloc[0]
        for name, count in COUNTS.items():
            if zone.get(name, count) != count:
                raise ValueError(f"the benchmark ran with {name}={zone[name]}, and not {count}")
        answer = [float(zone[f"mean({REQUEST['run']})"]), int(zone["tile_cnt"] * zone.get("loop_factor", 1))]
        Path(REQUEST["answer"]).write_text(json.dumps(answer))


def matrices() -> tuple[list[int], list[int]]:
    rows, inner, columns = (TILE * COUNTS[name] for name in ("rt_dim", "kt_dim", "ct_dim"))
    return [rows, inner], [inner, columns]


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call(item: pytest.Function) -> None:
    arguments: dict[str, Any] = item.funcargs
    arguments["perf_report"] = Report()
    arguments.update({name: count for name, count in COUNTS.items() if name in arguments})
    if "tile_cnt" in COUNTS:
        arguments["input_dimensions"] = [TILE * COUNTS["tile_cnt"], TILE]
    if "combos" in arguments:
        arguments["combos"] = *arguments["combos"][:-1], matrices()
    if config := arguments.get("matmul_config"):
        sweep = importlib.import_module("helpers.matmul_sweep")
        tiles = sweep.generate_tile_dims(matrices(), in0_tile_r_dim=config.tile_dimensions.in0_tile_r_dim)
        arguments["matmul_config"] = dataclasses.replace(config, tile_dimensions=tiles, dst_index=COUNTS["dst_index"])
