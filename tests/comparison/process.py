"""Runs a program, and measures it."""

import os
import subprocess
import tempfile
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

Word = str | Path
# The variables that would change what is measured, by how they begin.
SETTINGS = ("TTSIM_", "TT_METAL_SLOW_DISPATCH_MODE")


class Failed(Exception):
    """A measurement could not be made."""


@dataclass(frozen=True)
class Usage:
    seconds: float
    peak_megabytes: float
    stdout: str
    cpu_seconds: float = 0.0


def measure(
    command: Sequence[Word],
    variables: Mapping[str, str] | None = None,
    statuses: Collection[int] = (0,),
    folder: Path | None = None,
) -> Usage:
    """The peak is that of the largest process among the program and its children."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(SETTINGS)}
    environment = {**inherited, **(variables or {})}
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+", errors="replace") as stderr:
        started = time.perf_counter()
        try:
            child = subprocess.Popen(command, cwd=folder, env=environment, stdout=stdout, stderr=stderr)
        except OSError as error:
            raise Failed(f"cannot start {command[0]}: {error.strerror}") from None
        _, status, resources = os.wait4(child.pid, 0)
        seconds, child.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
        stdout.seek(0)
        stderr.seek(0)
        if child.returncode not in statuses:
            said = stdout.read()[-1000:] + stderr.read()[-2000:]
            raise Failed(f"{command[0]} ended with status {child.returncode}:\n{said}")
        return Usage(seconds, resources.ru_maxrss / 1024, stdout.read(), resources.ru_utime + resources.ru_stime)
