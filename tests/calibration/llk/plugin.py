"""A pytest plugin that runs the one case of a benchmark which `LLK_BENCHMARK` describes, and saves its cycles."""

import json
import os
from pathlib import Path
from typing import Any

import pytest

REQUEST = json.loads(os.environ["LLK_BENCHMARK"])
TILE = 32


def is_wanted(case: dict[str, Any]) -> bool:
    formats, operation = case.get("formats"), case.get("mathop")
    switches = {
        name: value.name == "Yes" for name, value in case.items() if getattr(value, "name", "") in ("Yes", "No")
    }
    wanted_on = {"approx_mode": REQUEST["approximate"], "dest_acc": REQUEST["format"] == "Float32"}
    return (
        (formats is None or formats.input_format.name == formats.output_format.name == REQUEST["format"])
        and (operation is None or operation.name.lower() == REQUEST["operation"])
        and all(on == wanted_on.get(name, False) for name, on in switches.items())
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Function]) -> None:
    items[:] = [item for item in items if hasattr(item, "callspec") and is_wanted(item.callspec.params)][:1]
    if not items:
        raise pytest.UsageError(f"the benchmark has no case for {REQUEST['operation']} in {REQUEST['format']}")


class Report:
    """Takes the place of the benchmarks' `perf_report`."""

    def append(self, frame: Any, **_: object) -> None:
        zone = frame[frame["marker"] == REQUEST["marker"]].iloc[0]
        answer = [float(zone[f"mean({REQUEST['run']})"]), int(zone["tile_cnt"] * zone["loop_factor"])]
        Path(REQUEST["answer"]).write_text(json.dumps(answer))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call(item: pytest.Function) -> None:
    counts, arguments = REQUEST["counts"], item.funcargs
    arguments["perf_report"] = Report()
    arguments.update({name: count for name, count in counts.items() if name in arguments})
    if "tile_cnt" in counts:
        arguments["input_dimensions"] = [TILE * counts["tile_cnt"], TILE]
