"""Runs TT-NN workloads.

A case passes if its outputs agree with NumPy, have the golden checksum where there is one, and the simulator reports no
error.
"""

import contextlib
import fnmatch
import itertools
import json
import os
import re
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from builds import SetupFailed

from .target import HERE, QUIET, BadSelection, Tally, Target, python

FOLDER = HERE / "workloads"
TIERS = ("smoke", "ops", "kernels", "models", "bench")
TAIL_LINES = 12
# Printed after a crash, these would push out the lines that matter.
MPI_BACKTRACE = re.compile(r"\[[^]\s]+:\d+\] ")

# What worker.py lists of a case, or reports of its run.
Case = dict[str, Any]


@dataclass(frozen=True)
class Workloads:
    target: Target
    globs: Sequence[str] = ()
    tiers: Sequence[str] = TIERS
    dispatch: str = "slow"
    loadmacro: bool = False
    record: bool = False
    timeout: float = 300
    json: Path | None = None

    def select(self, scratch: Path) -> list[Case]:
        listing, arch = scratch / "cases.json", self.target.arch
        command: list[str | Path] = [python(), FOLDER / "worker.py", "list", listing]
        done = subprocess.run(command, cwd=scratch, env=QUIET | os.environ, capture_output=True, text=True, check=False)
        if done.returncode:
            raise SetupFailed(f"cannot load the workloads:\n{done.stderr}")
        cases = [it for it in json.loads(listing.read_text()) if it["tier"] in self.tiers and arch not in it["skip"]]
        if unmatched := [glob for glob in self.globs if not fnmatch.filter((it["name"] for it in cases), glob)]:
            raise BadSelection(f"no case matches {', '.join(unmatched)}; --list shows the cases")
        cases = [it for it in cases if any(fnmatch.fnmatch(it["name"], glob) for glob in self.globs or ["*"])]
        cases = [it for it in cases if not (self.record and arch in it["no_golden"])]
        if arch == "wormhole" and not self.loadmacro:
            excuse_missing_nop(cases)
        return sorted(cases, key=lambda it: (TIERS.index(it["tier"]), bool(it["env"])))

    def environment(self, scratch: Path) -> dict[str, str]:
        switches = {
            "TT_METAL_SLOW_DISPATCH_MODE": self.dispatch == "slow",
            "TT_METAL_DISABLE_SFPLOADMACRO": not self.loadmacro,
        }
        variables = {name: value for name, value in self.target.staged(scratch).items() if name not in switches}
        return variables | {name: "1" for name, on in switches.items() if on}

    def run_worker(self, cases: Sequence[Case], variables: dict[str, str], scratch: Path) -> Iterator[Case]:
        """Yields a result for each case in turn, and stops early if the worker dies, hangs or raises."""
        read_end, write_end = os.pipe()
        job = {
            "mode": "record" if self.record else "numpy" if self.loadmacro else "compare",
            "arch": self.target.arch,
            "names": [case["name"] for case in cases],
            "fd": write_end,
        }
        log = scratch / "worker.log"
        with log.open("wb") as output:
            worker = subprocess.Popen(
                [python(), FOLDER / "worker.py", "run", json.dumps(job)],
                cwd=scratch,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[write_end],
                start_new_session=True,
            )
        os.close(write_end)
        try:
            with open(read_end, "rb", buffering=0) as results:
                log_start = 0
                for _ in cases:
                    started = time.monotonic()
                    ready = select.select([results], [], [], self.timeout)[0]
                    if not (line := results.readline() if ready else b""):
                        why = describe_exit(worker) if ready else f"no result after {self.timeout:g} s"
                        said = [text for text in lines_of(log, log_start) if not MPI_BACKTRACE.match(text)]
                        errors = [why, *(f"| {text}" for text in said[-TAIL_LINES:])]
                        yield {"seconds": time.monotonic() - started, "errors": errors}
                        return
                    result = json.loads(line)
                    said = lines_of(log, log_start, log_start := result.pop("log_size"))
                    result["errors"] += [text for text in said if text.startswith("ttsim: error")]
                    raised = result.pop("raised", False)
                    yield result
                    if raised:
                        return
            # A simulator may write its reports on the way out.
            with contextlib.suppress(subprocess.TimeoutExpired):
                worker.wait(self.timeout)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(worker.pid, signal.SIGKILL)
            worker.wait()

    def results(self, scratch: Path) -> Generator[Case, None, None]:
        """Cases with the same variables share a worker, which is started again if a case ends it."""
        variables = self.environment(scratch)
        for own_variables, group in itertools.groupby(self.select(scratch), key=lambda it: it["env"]):
            pending = list(group)
            while pending:
                for result in self.run_worker(list(pending), variables | own_variables, scratch):
                    case = pending.pop(0)
                    yield {"name": case["name"], "tier": case["tier"], "passed": not result["errors"], **result}

    def run(self) -> Tally:
        tally, results = Tally(), []
        with tempfile.TemporaryDirectory() as scratch, contextlib.closing(self.results(Path(scratch))) as running:
            for result in running:
                show(result)
                tally.add(result["name"], result["passed"])
                results.append(result)
        if self.json:
            self.json.write_text(json.dumps({"cases": results}, indent=1) + "\n")
        return tally

    def list_cases(self) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            for case in self.select(Path(scratch)):
                why = case["no_golden"].get(self.target.arch)
                print(f"{case['tier']:<7} {case['name']}" + (f" (no golden: {why})" if why else ""))


def excuse_missing_nop(cases: Sequence[Case]) -> None:
    """Without macros, TT-NN's approximate exp lacks an SFPNOP that Wormhole needs. The goldens assume a wait there."""
    names = (FOLDER / "cases/lacks_sfpnop.txt").read_text().split()
    settings = ",".join(filter(None, [os.environ.get("TTSIM_SET"), "sfpu.missing_nop_waits=1"]))
    for case in cases:
        if case["name"] in names:
            case["env"] = {**case["env"], "TTSIM_SET": settings}


def lines_of(log: Path, start: int, end: int | None = None) -> list[str]:
    return [line[:300] for line in log.read_bytes()[start:end].decode(errors="replace").splitlines()]


def describe_exit(worker: subprocess.Popen[bytes]) -> str:
    try:
        status = worker.wait(10)
    except subprocess.TimeoutExpired:
        return "the worker stopped reporting"
    return f"the worker was killed by signal {-status}" if status < 0 else f"the worker exited with status {status}"


def show(result: Case) -> None:
    notes = [result.get("checked", "")]
    if "device_seconds" in result:
        notes.append("device {device_seconds:.2f} s, CPU {device_cpu_seconds:.2f} s, {clocks} clocks".format(**result))
    verdict = "PASS" if result["passed"] else "FAIL"
    head = f"{verdict} {result['tier']:<7} {result['name']:<40} {result['seconds']:7.2f} s"
    print(f"{head}  {'; '.join(filter(None, notes))}".rstrip(), *result["errors"], sep="\n    ", flush=True)
