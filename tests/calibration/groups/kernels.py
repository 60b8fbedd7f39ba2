"""The groups that time the vendor's compute kernels on one core."""

import json
import os
import re
from pathlib import Path

from ..registry import Session, group, hosted_group
from ..rows import NotBuilt, Row
from ..tools import TESTS, Bench, Word, install, once

FORMATS = {"bf16": "Float16_b", "fp16": "Float16", "fp32": "Float32", "bfp8": "Bfp8_b"}

# Stray `SETDVALID`s outlast their launch, so each row needs a fresh chip.
hosted_group("tx_matmul", "calibration.hosted.matmul_tiles:cycles", lambda row: Session(label=row.params))


@once
def llk_environment() -> Path:
    folder = Path(os.environ.get("LLK_ENV") or Path.home() / ".cache/llk-env")
    return folder if (folder / ".complete").exists() else install(TESTS / "calibration/llk/install")


@group("tx_llk")
def llk_benchmark(row: Row, bench: Bench) -> float:
    kernel, run = row.text("kernel"), row.text("run")
    named = re.search(r"perf_\w+\.py", kernel)
    per_tile, answer = row.unit == "cycles/tile", bench.folder / "answer.json"
    request = {
        "operation": re.sub(r"^calculate|_", "", re.split(r"[ ,]", kernel.lower())[0]),
        "approximate": "approximate" in kernel,
        "format": FORMATS[row.choice("format", *FORMATS, default="bf16")],
        "counts": {key: row.number(key) for key in ("tile_cnt", "loop_factor", "iterations") if key in row.parameters},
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
        "LLK_BENCHMARK": json.dumps(request),
    }
    pytest: list[Word] = [environment / "bin/pytest", "-q", "-p", "no:cacheprovider", "-p", "calibration.llk.plugin"]
    benchmark = tests / (named[0] if named else "perf_eltwise_unary_sfpu.py")
    bench.call(bench.command("exec", row.arch, "--", *pytest, "--run-simulator", benchmark), variables)
    if not answer.exists():
        raise NotBuilt(f"{benchmark.name} skipped the case")
    cycles, tiles = json.loads(answer.read_text())
    return float(cycles / tiles if per_tile else cycles)
