"""Runs host programs on the release build."""

import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import pytest

RELEASE = Path(__file__).resolve().parents[2] / "target/release"
PROGRAMS = Path(__file__).resolve().parent / "programs"
SLOW = {"TT_METAL_SLOW_DISPATCH_MODE": "1"}

Host = Callable[..., subprocess.CompletedProcess[str]]


def clean_environment() -> dict[str, str]:
    """The caller's variables, less the settings of the simulator and of TT-Metalium."""
    return {name: value for name, value in os.environ.items() if not name.startswith(("TTSIM_", "TT_METAL_"))}


@pytest.fixture
def host(tmp_path):
    """Runs a file of programs/ through `ttsim exec` in a folder of its own; keywords are environment variables."""

    def run(program, *arguments, options=(), **variables):
        command = [RELEASE / "ttsim", "exec", *options, "--", sys.executable, "-B", PROGRAMS / program, *arguments]
        environment = {**clean_environment(), "TT_LOGGER_LEVEL": "error", "LOGURU_LEVEL": "ERROR", **variables}
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=900, check=False
        )

    return run
