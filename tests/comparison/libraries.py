"""Two libraries on the same tier of the TT-NN suite, in turn."""

import json
import os
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import builds

from .process import Failed, Word, measure
from .results import Results, Setting


def compiled_kernels() -> int:
    """The size of TT-Metalium's cache of kernels."""
    cache = Path(os.environ.get("TT_METAL_CACHE", Path.home() / ".cache"))
    return sum(1 for _ in cache.glob("tt-metal-cache*/*/kernels/*/*"))


@dataclass
class Contender:
    """A library with one setting, and what it has taken so far."""

    title: str
    library: Path
    setting: Setting
    seconds: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    failures: set[str] = field(default_factory=set)
    peak_megabytes: float = 0

    def run(self, arch: str, tier: str, cases: Sequence[str]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            results = Path(folder, "results.json")
            command: list[Word] = [sys.executable, "-B", builds.TESTS / "accept", "ttnn", "--sim", self.library]
            command += ["--arch", arch, "--json", results, "--tier", tier, *cases]
            kernels = compiled_kernels()
            usage = measure(command, self.setting.variables(), statuses=(0, 1))
            # Only the cases of the bench tier leave the compiler out of their times.
            if tier != "bench" and compiled_kernels() > kernels:
                usage = measure(command, self.setting.variables(), statuses=(0, 1))
            if not results.exists():
                raise Failed(f"tests/accept gave no results: {usage.stdout}")
            for case in json.loads(results.read_text())["cases"]:
                if case["passed"]:
                    self.seconds[case["name"]].append(case.get("device_seconds", case["seconds"]))
                else:
                    self.failures.add(case["name"])
        self.peak_megabytes = max(self.peak_megabytes, usage.peak_megabytes)

    def median(self, case: str) -> float:
        return statistics.median(self.seconds[case])


def compare(other: Contender, ours: Sequence[Contender], tier: str) -> Results:
    """Only the cases that all have passed are compared."""
    everyone = [other, *ours]
    cases = [case for case in other.seconds if not any(case in one.failures for one in everyone)]
    if not cases:
        raise Failed("no case has passed on both libraries")

    failures = [f"failed on {one.title}: {', '.join(sorted(one.failures))}" for one in everyone if one.failures]
    results = Results(details=failures, passed=not any(one.failures for one in ours))
    for one in everyone:
        total = sum(map(one.median, cases))
        results.details.append(f"{one.title}: {total:.2f} s for {len(cases)} cases, {one.peak_megabytes:.0f} MB")
    for one in ours:
        mode = one.setting.mode
        if tier == "bench":
            ratios = {case: other.median(case) / one.median(case) for case in cases}
            for case, ratio in ratios.items():
                results.add_ratio(f"`{case}`", mode, ratio)
            results.add_ratio("**Geometric mean of the benchmarks**", mode, statistics.geometric_mean(ratios.values()))
        else:
            ratio = sum(map(other.median, cases)) / sum(map(one.median, cases))
            results.add_ratio("The short cases of the `ops` tier that both pass, summed", mode, ratio)
    return results
