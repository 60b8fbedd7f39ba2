"""The groups that time the vendor's compute kernels on one core."""

import json
import os
import re
from pathlib import Path

from builds import TESTS

from ..registry import Session, group, hosted_group
from ..rows import NotBuilt, Row
from ..tools import Bench, Word, install, once

FORMATS = {"bf16": "Float16_b", "fp16": "Float16", "fp32": "Float32", "bfp8": "Bfp8_b"}

# Stray `SETDVALID`s outlast their launch, so each row needs a fresh chip.
hosted_group("tx_matmul", "calibration.hosted.matmul_tiles:cycles", lambda row: Session(label=row.params))


@once
def llk_environment() -> Path:
    folder = Path(os.environ.get("LLK_ENV") or Path.home() / ".cache/llk-env")
    return folder if (folder / ".complete").exists() else install("acceptance/llk/install")


@group("tx_llk")
def llk_kernel(row: Row, bench: Bench) -> float:
    """A row that names a kernel, and leaves the other choices to the benchmark."""
    kernel, data_format = row.text("kernel"), FORMATS[row.choice("format", *FORMATS, default="bf16")]
    choices = {
        "mathop": re.sub(r"^calculate|_", "", re.split(r"[ ,]", kernel.lower())[0]),
        "in": data_format,
        "out": data_format,
        "approx_mode": "Yes" if "approximate" in kernel else "No",
        "dest_acc": "Yes" if data_format == "Float32" else "No",
    }
    named = re.search(r"perf_\w+\.py", kernel)
    return llk_benchmark(row, bench, named[0] if named else "perf_eltwise_unary_sfpu.py", choices)


@group("tx_llk_case")
def llk_case(row: Row, bench: Bench) -> float:
    return llk_benchmark(row, bench, row.text("test"), row.parameters)


def llk_benchmark(row: Row, bench: Bench, name: str, choices: dict[str, str]) -> float:
    run, per_tile, answer = row.text("run"), row.unit == "cycles/tile", bench.folder / "answer.json"
    request = {
        "choices": choices,
        "counts": {key: int(value) for key, value in row.parameters.items() if value.isdigit()},
        "marker": row.text("marker", "TILE_LOOP" if per_tile else "KERNEL"),
        "run": run,
        "answer": str(answer),
    }
    environment = llk_environment()
    tests = environment / "src/tt_metal/tt-llk/tests/python_tests"
    variables = {
        "PATH": f"{environment / 'bin'}:{os.environ['PATH']}",
        "PYTHONPATH": f"{TESTS}:{tests}",
        "CHIP_ARCH": row.arch,
        "RUNNER_TEMP": str(bench.folder),
        "LLK_PERF_RUN_TYPES": run,
        # As the vendor's scripts for these benchmarks have it.
        "TT_LLK_DISABLE_ASSERTS": "1",
        "LLK_BENCHMARK": json.dumps(request),
    }
    pytest: list[Word] = [environment / "bin/pytest", "-q", "-p", "no:cacheprovider", "-p", "calibration.llk.plugin"]
    bench.call(bench.command("exec", row.arch, "--", *pytest, "--run-simulator", tests / name), variables)
    if not answer.exists():
        raise NotBuilt(f"{name} skipped the case")
    cycles, tiles = json.loads(answer.read_text())
    return float(cycles / tiles if per_tile else cycles)
