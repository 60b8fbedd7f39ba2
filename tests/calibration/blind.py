"""The error on workloads that were never fitted: rows that a commit simulated for the first time, run on that commit."""

import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import builds
import pages

from .publish import load_runs
from .report import TRUSTED, Result, absolute_errors
from .rows import Row

# The last commit at which no constant or mechanism had been chosen with the rows below in view.
COMMIT = "2c8effa"
CHIPS = ("blackhole", "wormhole")
# The patterns of the rows' ids, by what they time.
KINDS = {
    "A decoder layer of Llama 3.2 1B": ["op_layer.*"],
    "Single ops of three language models": ["op_profile.*.llama1b.*", "op_profile.*.north.*", "op_profile.*.llama8b.*"],
    "Matmuls of over 100 GFLOP": ["op_gemm.*.3840x*", "op_minimal.*"],
    "ReLU of one row of tiles": ["op_pipe.wh.32x*"],
    "tt-llk's benchmarks": ["tx_llk.bh.ema.*", "tx_llk.bh.bcast_*", "tx_llk_case.*"],
    "DRAM reads and writes by a line or a grid of cores": ["dram_place.*"],
    "Other patterns of DRAM traffic": ["dram_load.*", "dram_stagger.*", "dram_pairing.*"],
    "Copies from every core's L1 to every core's L1": ["noc_place.*"],
    "Launches from a trace": ["fd_launch.*"],
    "Host transfers in pages of 32 bytes": ["fd_transfer.*"],
}


def kind_of(row: Row) -> str | None:
    """None for a row that is not part of the blind test."""
    kinds = (kind for kind, globs in KINDS.items() if any(fnmatchcase(row.id, glob) for glob in globs))
    return next(kinds, None) if row.grade in TRUSTED else None


def run(folder: Path, rows: Sequence[Row], arguments: Sequence[str]) -> list[Result]:
    """That commit's own tests/silicon builds the workloads, since the current builders have seen the results too."""
    tree = builds.source_tree(COMMIT)
    builds.release(tree)
    with tempfile.TemporaryDirectory() as scratch:
        saved = Path(scratch, "run.json")
        command = [sys.executable, "-B", str(tree / "tests/silicon"), str(folder), "--json", str(saved), *arguments]
        if subprocess.run([*command, *(f"--id={row.id}" for row in rows)], check=False).returncode:
            raise builds.SetupFailed(f"tests/silicon of commit {COMMIT} failed")
        return load_runs([saved], rows)


def cells(results: Sequence[Result]) -> Iterator[str]:
    for chip in CHIPS:
        errors = absolute_errors(it for it in results if it.row.arch == chip)
        yield from [str(len(errors)), f"{statistics.fmean(errors):.1f}%", f"{max(errors):.0f}%"] if errors else [""] * 3


def table(results: Sequence[Result]) -> list[str]:
    heading = [title for chip in CHIPS for title in (f"{chip.capitalize()}: rows", "Mean error", "Worst")]
    rows = [[kind, *cells([it for it in results if kind_of(it.row) == kind])] for kind in KINDS]
    lines = pages.table(["What is timed", *heading], [*rows, ["**All**", *cells(results)]])
    if errors := absolute_errors(results):
        figures = f"the mean error is {statistics.fmean(errors):.1f}% and the median {statistics.median(errors):.1f}%"
        lines += ["", f"Over all {len(errors)} rows, on commit {COMMIT}, {figures}."]
    return lines
