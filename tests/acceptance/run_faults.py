"""Runs faulty kernels under the sanitizer, or their correct twins.

A faulty case passes if its run ends by itself, the output names a line marked `fault site`, and a headline of the report
matches the case's `says`. A twin passes if its numbers are right, it exits with 0, and the simulator reports nothing.
"""

import re
import runpy
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .target import HERE, BadSelection, Tally, Target, python

FOLDER = HERE / "faults"
COLOUR = re.compile(r"\x1b\[[0-9;]*m")
BUILD_FAILED = re.compile(r"(?:trisc\d|brisc|ncrisc) build failed|Failed to generate binaries")
COMPILER_MESSAGE = re.compile(
    r":\d+:\d+: +(?:fatal error:|error:|warning:|note:|required from|in .constexpr.)"
    r"|^(?:In file included| +) from \S+:\d+[,:]$"
    r"|^ +inlined from ['‘].*:\d+:\d+[,:]$"
)
HOST_STACK_FRAME = " --- "


@dataclass(frozen=True)
class Faults:
    target: Target
    names: Sequence[str] = ()
    twins: bool = False
    timeout: float = 120

    def select(self) -> dict[str, Any]:
        every = runpy.run_path(str(FOLDER / "cases.py"))["CASES"]
        cases = {name: case for name, case in every.items() if case.get("only", self.target.arch) == self.target.arch}
        if unknown := [name for name in self.names if name not in cases]:
            raise BadSelection(f"{self.target.arch} has no case {', '.join(unknown)}; it has {', '.join(cases)}")
        return {name: cases[name] for name in self.names or cases}

    def execute(self, name: str) -> tuple[int | None, list[str]]:
        """The exit status, which is None after a timeout, and the lines of output."""
        command: list[str | Path] = [python(), "-u", FOLDER / "host.py", name, "twin" if self.twins else "fault"]
        with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as log:
            variables = {"TT_METAL_SLOW_DISPATCH_MODE": "1", **replace(self.target, check=True).staged(Path(scratch))}
            try:
                status = subprocess.run(
                    command,
                    env=variables,
                    cwd=scratch,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    timeout=self.timeout,
                    check=False,
                ).returncode
            except subprocess.TimeoutExpired:
                status = None
            log.seek(0)
            return status, COLOUR.sub("", log.read().decode(errors="replace")).splitlines()

    def run(self) -> Tally:
        tally = Tally()
        for name, case in self.select().items():
            status, lines = self.execute(name)
            if status is None:
                passed, why = False, f"still running after {self.timeout:g} s"
            elif self.twins:
                passed, why = judge_twin(status, lines)
            else:
                passed, why = judge_fault(FOLDER / "kernels" / f"{name}.cpp", case.get("says", ""), status, lines)
            tally.add(name, passed)
            shown = [] if passed else [it for it in lines if it.strip() and not it.startswith(HOST_STACK_FRAME)][-20:]
            print(f"{'PASS' if passed else 'FAIL'} {name}: {why}", *shown, sep="\n    | ", flush=True)
        return tally


def judge_fault(kernel: Path, cause: str, status: int, lines: Sequence[str]) -> tuple[bool, str]:
    source = kernel.read_text().splitlines()
    sites = [f"{kernel.name}:{number}" for number, text in enumerate(source, 1) if text.endswith("// fault site")]
    if any(BUILD_FAILED.search(line) for line in lines):
        return False, "a kernel did not compile"
    report = "\n".join(line for line in lines if line.startswith("ttsim:") or not COMPILER_MESSAGE.search(line))
    for site in sites:
        if re.search(rf"(?<![\w.-]){re.escape(site)}(?!\d)", report):
            headlines = "\n".join(line for line in lines if line.startswith("ttsim:")).replace(kernel.stem, "")
            if not re.search(cause, headlines, re.IGNORECASE):
                return False, f"named {site}, but no headline matches {cause!r}"
            return True, f"named {site}"
    return False, f"exited with {status} without naming {' or '.join(sites)}"


def judge_twin(status: int, lines: Sequence[str]) -> tuple[bool, str]:
    if any(line.startswith(("ttsim: error", "ttsim: warning")) for line in lines):
        return False, "the simulator complained about a correct program"
    if status != 0 or "host: right numbers" not in lines:
        return False, f"exited with {status}; expected right numbers and status 0"
    return True, "right numbers"
