"""Runs a seeded sample of Tenstorrent's low-level kernel (LLK) tests, unmodified, from TT-NN's package."""

import fnmatch
import functools
import hashlib
import os
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import builds

from .target import HERE, BadSelection, Tally, Target

MARKERS = "not quasar and not nightly and not perf and not accuracy"
# These files test the suite's own Python helpers, and never use a device.
HOST_ONLY = (
    "test_perf_*", "test_ulp*", "test_parametrize*", "test_test_config*", "test_compare_*",
    "test_ttsim_error_report*", "test_sfpu_domains*", "test_sfpu_accuracy_budget*", "test_out_of_tree*",
)  # fmt: skip
START_UP_SECONDS = 120


@functools.cache
def environment() -> Path:
    return builds.install("acceptance/llk/install")


def test_folder() -> Path:
    return environment() / "src/tt_metal/tt-llk/tests/python_tests"


@dataclass(frozen=True)
class Llk:
    target: Target
    globs: Sequence[str] = ()
    seed: str = "0"
    per_file: int = 2
    loadmacro: bool = False
    jobs: int = os.cpu_count() or 1
    timeout: float = 120

    def pytest(self, arguments: Sequence[str], variables: Mapping[str, str], timeout: float | None = None) -> str:
        command = [str(environment() / "bin/pytest"), "-q", "-o", "log_cli=false", "-p", "no:cacheprovider", *arguments]
        own = {
            "PATH": f"{environment() / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": str(HERE / "llk"),
            "CHIP_ARCH": self.target.arch,
            **({} if self.loadmacro else {"TT_METAL_DISABLE_SFPLOADMACRO": "1"}),
        }
        try:
            done = subprocess.run(
                command,
                cwd=test_folder(),
                env={**variables, **own},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                timeout=timeout,
                check=False,
            )
        except subprocess.TimeoutExpired as expired:
            return (expired.stdout or b"").decode(errors="replace") + "\nerror: timed out"
        return done.stdout.decode(errors="replace")

    def all_cases(self) -> list[str]:
        """Collecting some 60,000 cases is slow, so the list is kept."""
        cache = environment() / f"cases-{self.target.arch}.txt"
        if not cache.exists():
            files = sorted(path.name for path in test_folder().glob("test_*.py"))
            files = [name for name in files if not any(fnmatch.fnmatch(name, glob) for glob in HOST_ONLY)]
            with tempfile.TemporaryDirectory() as scratch:
                variables = {**self.target.staged(Path(scratch)), "RUNNER_TEMP": scratch}
                listing = self.pytest(["--collect-only", "--compile-producer", "-m", MARKERS, *files], variables)
            if not (cases := [line for line in listing.splitlines() if ".py::" in line]):
                raise builds.SetupFailed(f"cannot list the LLK tests:\n{listing[-2000:]}")
            cache.write_text("\n".join(cases))
        return cache.read_text().splitlines()

    def run_file(self, cases: Sequence[str]) -> dict[str, str]:
        """Returns each case's outcome. pytest is started again whenever the simulator ends its process."""
        outcomes: dict[str, str] = {}
        while pending := [case for case in cases if case not in outcomes]:
            with tempfile.TemporaryDirectory() as scratch:
                journal = Path(scratch, "journal")
                journal.touch()
                output = self.pytest(
                    ["-p", "llk_journal", "--run-simulator", f"--timeout={self.timeout:g}", *pending],
                    {**self.target.staged(Path(scratch)), "RUNNER_TEMP": scratch, "LLK_JOURNAL": str(journal)},
                    START_UP_SECONDS + self.timeout * len(pending),
                )
                last = {case: event for event, case in (it.split("\t", 1) for it in journal.read_text().splitlines())}
            seen = {case: last[case] for case in pending if case in last} or dict.fromkeys(pending, "failed")
            for case, event in seen.items():
                outcomes[case] = event if event in ("passed", "skipped") else "failed"
                print(f"{outcomes[case].upper():7} {case}", flush=True)
            if any(outcomes[case] == "failed" for case in seen):
                for line in [line for line in output.splitlines() if "error" in line.lower()][-3:]:
                    print(f"        | {line[:240]}", flush=True)
        return outcomes

    def run(self) -> Tally:
        files = sample(self.all_cases(), self.per_file, self.seed)
        if unmatched := [glob for glob in self.globs if not fnmatch.filter(files, glob)]:
            raise BadSelection(f"no test file in {test_folder()} matches {', '.join(unmatched)}")
        chosen = [it for name, it in files.items() if any(fnmatch.fnmatch(name, glob) for glob in self.globs or ["*"])]
        tally, pool = Tally(), ThreadPoolExecutor(self.jobs)
        try:
            for outcomes in pool.map(self.run_file, chosen):
                for case, outcome in outcomes.items():
                    if outcome == "skipped":
                        tally.skipped += 1
                    else:
                        tally.add(case, outcome == "passed")
        finally:
            pool.shutdown(cancel_futures=True)
        return tally


def sample(cases: Iterable[str], per_file: int, seed: str) -> dict[str, list[str]]:
    by_file = defaultdict(list)
    for case in sorted(cases, key=lambda case: hashlib.sha256(f"{seed}{case}".encode()).digest()):
        by_file[case.split("::")[0]].append(case)
    return {name: by_file[name][:per_file] for name in sorted(by_file)}
