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


def python(program: str, *arguments: str) -> list[str]:
    """The command that runs a file of programs/."""
    return [sys.executable, "-B", str(PROGRAMS / program), *arguments]


def host_environment(**variables: str) -> dict[str, str]:
    return {**clean_environment(), "TT_LOGGER_LEVEL": "error", "LOGURU_LEVEL": "ERROR", **variables}


@pytest.fixture
def execute(tmp_path):
    """Runs a command in a folder of its own; keywords are environment variables."""

    def execute(command, **variables):
        environment = host_environment(**variables)
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=900, check=False
        )

    return execute


@pytest.fixture
def host(execute):
    """Runs a file of programs/ through `ttsim exec`."""

    def host(program, *arguments, options=(), **variables):
        return execute([RELEASE / "ttsim", "exec", *options, "--", *python(program, *arguments)], **variables)

    return host


@pytest.fixture
def without_exec(execute):
    """The variables with which a host finds the library by itself."""
    staged = execute([RELEASE / "ttsim", "exec", "--", "printenv", "TT_METAL_SIMULATOR"])
    return {"TT_METAL_SIMULATOR": staged.stdout.strip()}
