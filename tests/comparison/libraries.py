"""Two libraries on the same tier of the TT-NN suite, in turn."""

import json
import os
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .process import Failed, Word, measure
from .results import Results, Setting, table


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

    def run(self, check: Path, arch: str, tier: str, cases: Sequence[str]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            results = Path(folder, "results.json")
            command: list[Word] = [check, "--sim", self.library, "--arch", arch, "--json", results]
            command += [*cases, "--tier", tier]
            kernels = compiled_kernels()
            usage = measure(command, self.setting.variables(), statuses=(0, 1))
            # Only the cases of the bench tier leave the compiler out of their times.
            if tier != "bench" and compiled_kernels() > kernels:
                usage = measure(command, self.setting.variables(), statuses=(0, 1))
            if not results.exists():
                raise Failed(f"{check} gave no results: {usage.stdout}")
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

    def speedup(one: Contender, group: Sequence[str]) -> float:
        return sum(map(other.median, group)) / sum(map(one.median, group))

    def row(title: str, group: Sequence[str]) -> list[str]:
        times = (f"{sum(map(one.median, group)):.2f} s, {speedup(one, group):.1f} times" for one in ours)
        return [title, f"{sum(map(other.median, group)):.2f} s", *times]

    ratios = [[speedup(one, [case]) for case in cases] for one in ours]
    rows = [row(f"`{case}`", [case]) for case in cases] if tier == "bench" else [row(f"All {len(cases)}", cases)]
    rows.append(["Geometric mean", "", *(f"{statistics.geometric_mean(it):.1f} times" for it in ratios)])
    rows.append(["Peak memory, with the host's", *(f"{one.peak_megabytes:.0f} MB" for one in everyone)])
    failures = [f"\nFailed on {one.title}: {', '.join(sorted(one.failures))}" for one in everyone if one.failures]
    detail = "\n".join([table(["Case", *(one.title for one in everyone)], rows), *failures])

    results = Results(detail, passed=not any(one.failures for one in ours))
    for one, by_case in zip(ours, ratios, strict=True):
        figures = {"summed time": speedup(one, cases)}
        if tier == "bench":
            figures = {"geometric mean": statistics.geometric_mean(by_case), "slowest case": min(by_case)}
        for name, ratio in figures.items():
            title = f"{tier.capitalize()} tier, {name}; {one.setting.describe_threads()}, times the other's speed"
            results.add_ratio(title, one.setting.speed, ratio)
    return results
