"""Jobs of firmware/tests/bottlenecks.c, each bound by one resource, and the fixtures that run them."""

import json
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from conftest import RELEASE, clean_environment

FIRMWARE = Path(__file__).resolve().parents[2] / "firmware"
# It is a formula too. A file's name cannot hold a slash.
MARKUP = """=<!--<script>window.hacked=1<\\script><img src=x onerror="window.hacked=1">&amp;',\x1b[31m"""

Json = dict[str, Any]


@dataclass(frozen=True)
class Pipeline:
    """A job of firmware/tests/bottlenecks.c."""

    tiles: str = "4,0"
    rounds: int = 24
    bytes: int = 16384
    distance: int = 0
    depth: int = 2
    fidelity: int = 2
    pause: int = 0
    writes: int = 0
    batches: int = 2
    options: str = ""
    name: str = "pipeline"


BOUND = {
    "dram": Pipeline(tiles="4-7,0"),
    "link": Pipeline(tiles="4-7,0", distance=4),
    "math": Pipeline(bytes=2048, depth=4, fidelity=4),
    "buffer": Pipeline(bytes=256, depth=1, fidelity=2, pause=1500, batches=1, options="--set dram.read_latency=1000"),
}


def ttsim(folder: Path, arguments: str) -> subprocess.CompletedProcess[str]:
    command = [RELEASE / "ttsim", *arguments.split()]
    return subprocess.run(
        command, cwd=folder, env=clean_environment(), capture_output=True, text=True, timeout=300, check=False
    )


@pytest.fixture(scope="module")
def elfs(tmp_path_factory: pytest.TempPathFactory) -> Callable[[str], Path]:
    folder = tmp_path_factory.mktemp("elfs")

    def build(arch: str) -> Path:
        elf = folder / arch / "bottlenecks.elf"
        if not elf.exists():
            subprocess.run(["make", "-sC", FIRMWARE, f"ARCH={arch}", f"OUT={elf.parent}", elf], check=True)
        return elf

    return build


@pytest.fixture
def ring(elfs: Callable[[str], Path], tmp_path: Path) -> Callable[[str], Json]:
    """Runs the example of a ring all-gather on Wormholes, in the test's folder. Returns its statistics."""
    elf = elfs("wormhole").with_name("all_gather.elf")
    subprocess.run(["make", "-sC", FIRMWARE, "ARCH=wormhole", f"OUT={elf.parent}", elf], check=True)
    (tmp_path / "wormhole").symlink_to(elf.parent)
    shutil.copy(FIRMWARE / "examples/all_gather.toml", tmp_path)

    def ring(options: str) -> Json:
        done = ttsim(tmp_path, f"run -q all_gather.toml --stats s.json {options}")
        assert done.returncode == 0, done.stderr
        return json.loads((tmp_path / "s.json").read_text())

    return ring


@pytest.fixture
def run(elfs: Callable[[str], Path], tmp_path: Path) -> Callable[..., Json]:
    """Runs a pipeline in the test's folder. Returns its statistics, with the command's stderr among them."""

    def run(job: Pipeline, options: str = "", arch: str = "blackhole", status: int = 0) -> Json:
        shutil.copy(elfs(arch), tmp_path / f"{job.name}.elf")
        arguments = [job.rounds, job.bytes, job.distance, job.depth, job.fidelity, job.pause, job.writes]
        kernel = f"elf = {json.dumps(job.name + '.elf')}\ntiles = '{job.tiles}'\nargs = {arguments}"
        buffer = f"index = 0\nformat = 'bf16'\npages = {4 * job.depth * job.batches}"
        (tmp_path / "job.toml").write_text(f"version = 2\n[[kernel]]\n{kernel}\n[[cb]]\n{buffer}\n")
        done = ttsim(tmp_path, f"run -q job.toml --arch {arch} --stats s.json --stats-detail {job.options} {options}")
        assert done.returncode == status, done.stderr
        return {**json.loads((tmp_path / "s.json").read_text()), "stderr": done.stderr}

    return run
