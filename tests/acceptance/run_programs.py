"""Runs the suites that are host programs of their own, under `ttsim exec`: the pretrained models and the mesh cases."""

import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import builds

from .target import HERE, Tally, Target, python

MODELS = ("smollm2", "resnet18")
# The chip of each board, and how many it has.
BOARDS = {
    "p300": ("blackhole", 2),
    "quietbox": ("blackhole", 4),
    "galaxy-blackhole": ("blackhole", 32),
    "n300": ("wormhole", 2),
    "t3k": ("wormhole", 8),
    "galaxy": ("wormhole", 32),
}


def execute(
    target: Target, options: Sequence[str], program: Sequence[str | Path], variables: Mapping[str, str]
) -> tuple[Tally, str]:
    """Shows the program's stdout as it comes, and returns it with the count of its PASS and FAIL lines."""
    command = [target.library.with_name("ttsim"), "exec", *options, "--", python(), *program]
    tally, lines = Tally(), []
    with tempfile.TemporaryDirectory() as scratch:
        environment = {**target.variables(), **variables}
        with subprocess.Popen(command, cwd=scratch, env=environment, stdout=subprocess.PIPE, text=True) as host:
            for line in host.stdout or ():
                lines.append(line)
                if verdict := re.match(r"(PASS|FAIL) ([^:(]+)", line):
                    tally.add(verdict[2].strip(), verdict[1] == "PASS")
                if not re.match(r"\d+ passed, ", line):
                    print(line, end="", flush=True)
    # Such as an error of the sanitizer's, or a crash after the last check.
    if host.returncode and not tally.failed:
        tally.add(f"exit status {host.returncode}", False)
    return tally, "".join(lines)


@dataclass
class Model:
    target: Target
    name: str
    arguments: Sequence[str] = ()
    checksums: Sequence[str] = ()
    """Those of the outputs, once it has run."""

    def run(self) -> Tally:
        builds.install("acceptance/models/install")
        tally, output = execute(self.target, [], [HERE / "models/host.py", self.name, *self.arguments], {})
        self.checksums = re.findall(r"CRC-32 (\w+)", output)
        return tally


@dataclass(frozen=True)
class Mesh:
    target: Target
    board: str
    cases: Sequence[str] = ()
    dispatch: str = "fast"

    def run(self) -> Tally:
        program: list[str | Path] = [HERE / "mesh/host.py", "--devices", str(BOARDS[self.board][1]), *self.cases]
        variables = {"TT_METAL_SLOW_DISPATCH_MODE": "1"} if self.dispatch == "slow" else {}
        return execute(self.target, ["--board", self.board], program, variables)[0]
